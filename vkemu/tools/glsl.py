"""Makes SPIR-V from GLSL with glslang, and from SPIR-V assembly with spirv-as. Optimises it with spirv-opt."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from vkemu.errors import InputError
from vkemu.files import read_text

STAGE_SUFFIXES = frozenset({"vert", "frag", "comp", "geom", "tesc", "tese", "mesh", "task", "rgen", "rchit", "rmiss"})
_PACKAGES = {
    "glslangValidator": ("glslang-tools", "glslang"),
    "spirv-as": ("spirv-tools", "spirv-tools"),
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
_TIME_LIMIT = 120  # Seconds.


def spirv_version(environment: str) -> str:
    version = _SPIRV_OF_VULKAN.get(environment, re.sub("^spi?r?v", "", environment))
    if version not in _VULKAN_OF_SPIRV:
        raise InputError(f"{environment!r} is no target environment. Use spv1.0 to spv1.6, or vulkan1.0 to vulkan1.3.")
    return version


def compile_glsl(source: Path, environment: str = "spv1.0", *, debug: bool = False) -> bytes:
    """A suffix such as `.vert` or `.frag.glsl` gives the stage. With `debug`, the module keeps its source lines."""
    stage = next((each[1:] for each in map(str.lower, reversed(source.suffixes)) if each[1:] in STAGE_SUFFIXES), None)
    if stage is None:
        raise InputError(f"the name {source.name} does not tell the stage. End it in .vert, .frag or .comp.")
    return compile_glsl_text(read_text(source), stage, environment, source, debug=debug)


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
    options += ["--quiet", f"-I{origin.absolute().parent}", *["-g"] * debug]
    name = re.sub(r"[^\w.]", "_", origin.name, flags=re.ASCII)[-60:].lstrip(".") or "shader"
    spirv, messages = _run("glslangValidator", options, name, text)
    if spirv is None:
        places = re.findall(r"^ERROR: (.*?):(\d+): (?:'' : +)?(.*)", messages, re.MULTILINE)
        file, line, problem = places[0] if places else (name, 1, " ".join(messages.split()))
        raise InputError(
            f"{origin}:{int(line) + first_line - 1}: {problem.strip()}"
            if file in (name, "0")
            else f"{file}:{line}: {problem.strip()}"
        )
    return spirv


def assemble_spirv(text: str, environment: str, origin: str, first_line: int = 1) -> bytes:
    spirv, messages = _run("spirv-as", ["--target-env", f"spv{spirv_version(environment)}"], "shader.spvasm", text)
    if spirv is None:
        place = re.match(r"error: (\d+): \d+: (.*)", messages)
        raise InputError(
            f"{origin}:{int(place[1]) + first_line - 1}: {place[2]}" if place else f"{origin}: {messages.strip()}"
        )
    return spirv


def optimise_spirv(spirv: bytes, flags: list[str], environment: str) -> bytes:
    """The flags may come from a script, so they can name passes, but no file."""
    for flag in flags:
        if not re.fullmatch(r"-Os?|--[a-z][a-z0-9-]*(=[\w:,.-]*)?", flag):
            raise InputError(f"{flag!r} is not a pass of spirv-opt")
    options = [f"--target-env=spv{spirv_version(environment)}", *flags]
    optimised, messages = _run("spirv-opt", options, "shader.spv", spirv)
    if optimised is None:
        raise InputError(f"spirv-opt {' '.join(flags)} failed: {' '.join(messages.split())[:300]}")
    return optimised


def _run(tool: str, options: list[str], name: str, source: str | bytes) -> tuple[bytes | None, str]:
    """The tool gets a clean copy under a plain name, so neither the file's encoding nor its path matters."""
    program = shutil.which(tool) or (shutil.which("glslang") if tool == "glslangValidator" else None)
    if program is None:
        debian, brew = _PACKAGES[tool]
        raise InputError(
            f"{tool} is not on the PATH. Get it with `apt install {debian}`, `brew install {brew}`, or the Vulkan SDK."
        )
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "-output")
        Path(folder, name).write_bytes(source.encode(errors="replace") if isinstance(source, str) else source)
        try:
            command = [program, *options, "-o", str(output), name]
            result = subprocess.run(command, cwd=folder, capture_output=True, timeout=_TIME_LIMIT, check=False)
        except subprocess.TimeoutExpired:
            raise InputError(f"{tool} did not finish within {_TIME_LIMIT} seconds") from None
        messages = (result.stdout + result.stderr).decode(errors="replace")
        return output.read_bytes() if result.returncode == 0 and output.exists() else None, messages
