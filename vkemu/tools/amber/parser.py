"""Parses a whole script. Its resources, pipelines and commands have modules of their own."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from vkemu.errors import InputError, UnsupportedError
from vkemu.files import read_text
from vkemu.tools import glsl
from vkemu.tools.amber import parse_commands, parse_pipelines, parse_rays, parse_resources
from vkemu.tools.amber.requirements import EXTENSIONS, FEATURES
from vkemu.tools.amber.script import GRAPHICS_STAGES, Script, Shader
from vkemu.tools.amber.tokens import Reader, at_line

_STAGES = {name: stage for stage, name in GRAPHICS_STAGES.items()} | {"compute": "comp"}
_STAGES |= {"ray_generation" if name == "raygen" else name: stage for stage, name in parse_rays.GROUP_FIELDS.items()}
_PASS_THROUGH = "#version 450\nlayout(location = 0) in vec4 position;\nvoid main() { gl_Position = position; }"


def parse(path: Path, environment: str) -> Script:
    text = read_text(path)
    if not text.lstrip().startswith("#!amber"):
        raise InputError("line 1: an AmberScript file starts with #!amber")
    script, reader = Script(path), Reader(text)
    declarations: dict[str, Callable[[Script, Reader], None]] = {
        "SHADER": partial(_shader, environment=environment),
        "DEVICE_FEATURE": partial(_require, offered=FEATURES),
        "DEVICE_EXTENSION": partial(_require, offered=EXTENSIONS),
        "INSTANCE_EXTENSION": partial(_require, offered=EXTENSIONS),
        **parse_rays.STATEMENTS,
        **parse_resources.STATEMENTS,
        **parse_pipelines.STATEMENTS,
    }
    while reader.next_line():
        with at_line(reader.line):
            if reader.peek() in declarations:
                reader.choice(declarations)(script, reader)
            else:
                script.commands.append(parse_commands.command(script, reader))
    parse_pipelines.complete_attachments(script)
    return script


def _require(script: Script, reader: Reader, offered: frozenset[str]) -> None:
    if (name := reader.word()) not in offered:
        raise UnsupportedError(name)


def _shader(script: Script, reader: Reader, environment: str) -> None:
    stage, name, line = reader.choice(_STAGES), parse_resources.new_name(reader, script.shaders), reader.line
    if reader.peek() in ("HLSL", "SPIRV-HEX", "OPENCL-C"):
        raise UnsupportedError(f"shaders in {reader.peek()}")
    language = reader.keyword("GLSL", "SPIRV-ASM", "PASSTHROUGH")
    own_environment = reader.word() if reader.accept("TARGET_ENV") else None
    origin, first_line = script.path, line + 1
    if language == "PASSTHROUGH":
        text = _PASS_THROUGH
    elif reader.accept("FILE"):
        origin, first_line = script.path.parent / reader.word(), 1
        text = read_text(origin)
    else:
        text = reader.raw_to_end()
    script.files += [each.path for each in glsl.glsl_files(text, origin).values() if each.path != script.path]
    if stage in parse_rays.GROUP_FIELDS and glsl.spirv_version(environment) < "1.4":
        environment = "spv1.4"
    environment = own_environment or glsl.default_environment(text, environment)

    def build() -> bytes:
        if language == "SPIRV-ASM":
            return glsl.assemble_spirv(text, environment, str(origin), first_line)
        return glsl.compile_glsl_text(text, stage, environment, origin, first_line, debug=True)

    script.shaders[name] = Shader(name, stage, line, environment, cache(build))
