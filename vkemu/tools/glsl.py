"""Compiles GLSL to SPIR-V with glslang."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from vkemu.errors import InputError

_HOW_TO_INSTALL = (
    "apt install glslang-tools (Debian, Ubuntu), brew install glslang (macOS), or the Vulkan SDK (Windows)"
)


def compile_glsl(source: Path) -> bytes:
    """The file's suffix, such as `.vert` or `.frag`, gives the stage."""
    compiler = shutil.which("glslangValidator") or shutil.which("glslang")
    if compiler is None:
        raise InputError(f"compiling {source} needs glslangValidator on the PATH. Get it with: {_HOW_TO_INSTALL}.")
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "shader.spv")
        command = [compiler, "-V", "--quiet", "-o", str(output), str(source.absolute())]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        if result.returncode:
            raise InputError(f"{source} does not compile:\n{(result.stdout + result.stderr).strip()}")
        return output.read_bytes()
