"""Makes SPIR-V from GLSL with glslang, and from SPIR-V assembly with spirv-as. Optimises it with spirv-opt."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from vkemu.errors import InputError
from vkemu.files import read_text, write_whole

_RAY_SUFFIXES = frozenset({"rgen", "rahit", "rchit", "rmiss", "rint", "rcall"})
STAGE_SUFFIXES = _RAY_SUFFIXES | {"vert", "frag", "comp", "geom", "tesc", "tese", "mesh", "task"}
_PACKAGES = {
    "glslangValidator": ("glslang-tools", "glslang"),
    "spirv-as": ("spirv-tools", "spirv-tools"),
    "spirv-dis": ("spirv-tools", "spirv-tools"),
    "spirv-opt": ("spirv-tools", "spirv-tools"),
}
_VULKAN_OF_SPIRV = {"1.0": "1.0", "1.1": "1.1", "1.2": "1.1", "1.3": "1.1", "1.4": "1.2", "1.5": "1.2", "1.6": "1.3"}
_SPIRV_OF_VULKAN = {
    "vulkan1.0": "1.0",
    "vulkan1.1": "1.3",
    "vulkan1.1spv1.4": "1.4",
    "vulkan1.2": "1.5",
    "vulkan1.3": "1.6",
}
_MATRICES = "GL_KHR_cooperative_matrix"
_NEEDED_VERSIONS = {"GL_EXT_ray_": "1.4", "GL_EXT_mesh_shader": "1.4", "GL_KHR_shader_subgroup": "1.3"}
_NEEDED_VERSIONS[_MATRICES] = "1.3"
_INCLUDE = re.compile(r'^([ \t]*#[ \t]*include[ \t]*)["<]([^">\n]+)[">]', re.MULTILINE)
_OF_THE_SOURCE = re.compile(
    r'^ *Op(?:Source|SourceContinued|Line|NoLine)\b[^"\n]*(?:"(?:[^"\\]|\\.)*+")?\n', re.M | re.S
)
_TIME_LIMIT = 120  # Seconds.


def spirv_version(environment: str) -> str:
    version = _SPIRV_OF_VULKAN.get(environment, re.sub("^spi?r?v", "", environment))
    if version not in _VULKAN_OF_SPIRV:
        raise InputError(f"{environment!r} is no target environment. Use spv1.0 to spv1.6, or vulkan1.0 to vulkan1.3.")
    return version


def default_environment(text: str, otherwise: str) -> str:
    """The extensions for ray tracing and mesh shaders need SPIR-V 1.4, and those for subgroups and matrices 1.3."""
    needs = [version for name, version in _NEEDED_VERSIONS.items() if re.search(rf"#\s*extension\s+{name}", text)]
    return f"spv{max(needs)}" if needs and spirv_version(otherwise) < max(needs) else otherwise


def compile_glsl(source: Path, environment: str = "spv1.0", *, debug: bool = False) -> bytes:
    """A suffix such as `.vert` or `.frag.glsl` gives the stage. With `debug`, the module keeps its source lines."""
    stage = next((each[1:] for each in map(str.lower, reversed(source.suffixes)) if each[1:] in STAGE_SUFFIXES), None)
    if stage is None:
        raise InputError(
            f"the name {source.name} does not tell the stage. End it in .vert, .frag, .comp, .rgen or the like."
        )
    return compile_glsl_text(read_text(source), stage, environment, source, debug=debug)


def build_shader(source: Path) -> None:
    """Write its SPIR-V beside it, with its source lines."""
    write_whole(f"{source}.spv", compile_glsl(source, default_environment(read_text(source), "spv1.0"), debug=True))


def build_stale_shaders(folder: Path) -> None:
    """Those whose SPIR-V is missing, or older than they or their includes are."""
    for source in sorted(each for each in folder.iterdir() if each.suffix[1:] in STAGE_SUFFIXES):
        binary, files = Path(f"{source}.spv"), glsl_files(read_text(source), source).values()
        if not binary.exists() or binary.stat().st_mtime_ns < max(each.path.stat().st_mtime_ns for each in files):
            build_shader(source)


def compile_glsl_text(
    text: str, stage: str, environment: str, origin: Path, first_line: int = 1, *, debug: bool = False
) -> bytes:
    """Errors name `origin`, where the text starts at `first_line`. Includes are found beside it."""
    version = spirv_version(environment)
    options = [
        "-V",
        "-S",
        stage,
        "--target-env",
        f"vulkan{_VULKAN_OF_SPIRV[version]}",
        "--target-env",
        f"spirv{version}",
    ]
    options += ["--quiet", f"-I{origin.absolute().parent}", *(["-g"] if debug else [])]
    files = glsl_files(text, origin)
    texts = {name: each.for_glslang for name, each in files.items()}
    spirv, messages = _run("glslangValidator", options, texts, _glslang_for(texts.values()))
    if spirv is not None:
        return spirv
    first = re.search(r"^ERROR: (?:(.*?):(\d+): (?:'' : +)?)?(.*(?:\n +\S.*)*)", messages, re.MULTILINE)
    file, line, problem = first.groups() if first else (None, None, messages)
    problem, main = " ".join(problem.split()), next(iter(files))
    if file is None or line is None:  # Such as a function with no body, which only linking finds.
        raise InputError(f"{origin}:{first_line}: {problem}")
    file = file.removeprefix("./")
    if file in (main, "0"):
        raise InputError(f"{origin}:{int(line) + first_line - 1}: {problem}")
    raise InputError(f"{files[file].path if file in files else file}:{line}: {problem}")


def _glslang_for(texts: Iterable[str]) -> str | None:
    """Some systems' glslang is too old for cooperative matrices. `make conda-packages` puts one beside Python."""
    if not any(_MATRICES in text for text in texts):
        return None
    return shutil.which("glslangValidator", path=Path(sys.prefix, "conda", "bin"))


class GlslFile(NamedTuple):
    path: Path
    text: str
    for_glslang: str  # Its includes name the clean copies.


def glsl_files(text: str, origin: Path) -> dict[str, GlslFile]:
    """The shader and then all that it may include, by the plain names that glslang knows them by.

    An include that cannot be found is left as it is: glslang reports it, unless the preprocessor skips it.
    """
    pending, names, files = [(origin, text)], {os.path.realpath(origin): _plain_name(origin, 0)}, {}

    def redirect(folder: Path, include: re.Match[str]) -> str:
        path = next(filter(os.path.isfile, (folder / include[2], origin.parent / include[2])), None)
        if path is None:
            return include[0]
        if (real := os.path.realpath(path)) not in names:
            names[real] = _plain_name(path, len(names))
            pending.append((path, read_text(path)))
        return f'{include[1]}"{names[real]}"'

    for path, own in pending:
        files[names[os.path.realpath(path)]] = GlslFile(path, own, _INCLUDE.sub(partial(redirect, path.parent), own))
    return files


def _plain_name(path: Path, number: int) -> str:
    name = re.sub(r"[^\w.]", "_", path.name, flags=re.ASCII)[-60:].lstrip(".") or "shader"
    return f"{number}-{name}" if number else name


def assemble_spirv(text: str, environment: str, origin: str, first_line: int = 1) -> bytes:
    spirv, messages = _run("spirv-as", ["--target-env", f"spv{spirv_version(environment)}"], {"shader.spvasm": text})
    if spirv is None:
        place = re.match(r"error: (\d+): \d+: (.*)", messages)
        raise InputError(
            f"{origin}:{int(place[1]) + first_line - 1}: {place[2]}" if place else f"{origin}: {messages.strip()}"
        )
    return spirv


def disassemble_spirv(spirv: bytes) -> str:
    """Without the source text and its line numbers."""
    text, messages = _run("spirv-dis", ["--no-header", "--no-indent"], {"shader.spv": spirv})
    if text is None:
        raise InputError(f"spirv-dis failed: {' '.join(messages.split())[:300]}")
    return re.sub(_OF_THE_SOURCE, "", text.decode(errors="replace").replace("\r\n", "\n"))


def optimise_spirv(spirv: bytes, flags: list[str], environment: str) -> bytes:
    """The flags may come from a script, so they can name passes, but no file."""
    for flag in flags:
        if not re.fullmatch(r"-Os?|--[a-z][a-z0-9-]*(=[\w:,.-]*)?", flag):
            raise InputError(f"{flag!r} is not a pass of spirv-opt")
    options = [f"--target-env=spv{spirv_version(environment)}", *flags]
    optimised, messages = _run("spirv-opt", options, {"shader.spv": spirv})
    if optimised is None:
        raise InputError(f"spirv-opt {' '.join(flags)} failed: {' '.join(messages.split())[:300]}")
    return optimised


def _run(
    tool: str, options: list[str], files: Mapping[str, str | bytes], program: str | None = None
) -> tuple[bytes | None, str]:
    """The tool gets clean copies under plain names, so neither encodings nor paths matter. It runs on the first."""
    program = program or shutil.which(tool) or (shutil.which("glslang") if tool == "glslangValidator" else None)
    if program is None:
        debian, brew = _PACKAGES[tool]
        raise InputError(
            f"{tool} is not on the PATH. Get it with `apt install {debian}`, `brew install {brew}`, or the Vulkan SDK."
        )
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "-output")
        for name, source in files.items():
            Path(folder, name).write_bytes(source.encode(errors="replace") if isinstance(source, str) else source)
        try:
            command = [program, *options, "-o", str(output), next(iter(files))]
            result = subprocess.run(command, cwd=folder, capture_output=True, timeout=_TIME_LIMIT, check=False)
        except subprocess.TimeoutExpired:
            raise InputError(f"{tool} did not finish within {_TIME_LIMIT} seconds") from None
        messages = (result.stdout + result.stderr).decode(errors="replace")
        return output.read_bytes() if result.returncode == 0 and output.exists() else None, messages
