"""Rebuild the SPIR-V in tests/producers, which other compilers than glslang make from the sources beside it.

    pip install slangpy wgpu
    python scripts/build_producer_shaders.py

Slang is the library inside slangpy, which takes slangc's options. naga is inside wgpu, which hands its output only to a
Vulkan driver: that must be a recent Mesa one, such as conda-forge's mesa-lavapipe, which can dump what it is given.
"""

import ctypes
import hashlib
import importlib.util
import json
import os
import tempfile
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[1] / "tests/producers"
RECORD = FOLDER / "sources.json"
SLANG_OPTIONS = {"slang-O0": "-O0 -profile spirv_1_3", "slang-O3": "-O3 -profile spirv_1_6"}
DEBUG_BUILD = "control.hlsl", "slang-g2", "-O0 -g2"
GRAPHICS_STAGES = {
    "picture": ["vertex", "fragment"],
    "patches": ["vertex", "hull", "domain", "geometry", "fragment"],
    "meshlets": ["amplification", "mesh", "fragment"],
}
WGPU_FEATURES = ["subgroup", "shader-int64"]


def sources() -> list[Path]:
    return sorted(path for path in FOLDER.iterdir() if path.suffix in (".hlsl", ".slang", ".wgsl"))


def hashes() -> dict[str, str]:
    return {path.name: hashlib.sha256(path.read_bytes()).hexdigest()[:16] for path in sources()}


def entry_points(source: Path) -> dict[str, str]:
    """Each one's stage."""
    return {stage: stage for stage in GRAPHICS_STAGES.get(source.stem, ())} or {"main": "compute"}


class Slang:
    def __init__(self) -> None:
        package = Path(importlib.util.find_spec("slangpy").origin).parent
        self.library = library = ctypes.CDLL(str(next(package.glob("*slang-compiler*"))))
        for function in (library.spCreateSession, library.spCreateCompileRequest):
            function.restype = ctypes.c_void_p
        library.spGetDiagnosticOutput.restype = library.spGetBuildTagString.restype = ctypes.c_char_p
        self.session = ctypes.c_void_p(library.spCreateSession(None))
        self.version = library.spGetBuildTagString().decode()

    def compile(self, source: Path, options: str) -> bytes:
        """One module with all the entry points."""
        library, words = self.library, [source.name, "-target", "spirv", "-fvk-use-entrypoint-name", *options.split()]
        for name, stage in entry_points(source).items():
            words += ["-entry", name, "-stage", stage]
        arguments = (ctypes.c_char_p * len(words))(*map(str.encode, words))
        request = ctypes.c_void_p(library.spCreateCompileRequest(self.session))
        if library.spProcessCommandLineArguments(request, arguments, len(words)) < 0 or library.spCompile(request) < 0:
            raise SystemExit(library.spGetDiagnosticOutput(request).decode())
        blob = ctypes.c_void_p()
        library.spGetTargetCodeBlob(request, 0, ctypes.byref(blob))
        methods = ctypes.cast(blob, ctypes.POINTER(ctypes.POINTER(ctypes.c_void_p)))[0]
        # After the three methods that every COM object has, a blob gives its address and its size.
        address, size = (ctypes.CFUNCTYPE(ctypes.c_size_t, ctypes.c_void_p)(methods[at])(blob) for at in (3, 4))
        return ctypes.string_at(address, size)


class Naga:
    def __init__(self, dumps: Path) -> None:
        os.environ |= {"MESA_SPIRV_DUMP_PATH": str(dumps), "WGPU_BACKEND_TYPE": "Vulkan"}
        import wgpu

        self.dumps = dumps
        self.device = wgpu.gpu.request_adapter_sync().request_device_sync(required_features=WGPU_FEATURES)
        self.version = ".".join(map(str, wgpu.backends.wgpu_native.lib_version_info))

    def compile(self, source: Path) -> dict[str, bytes]:
        """A module for each stage, by Mesa's suffix for it."""
        earlier, module = set(self.dumps.iterdir()), self.device.create_shader_module(code=source.read_text())
        if "main" in entry_points(source):
            self.device.create_compute_pipeline(layout="auto", compute={"module": module})
        else:
            fragment = {"module": module, "targets": [{"format": "rgba32float"}]}
            self.device.create_render_pipeline(layout="auto", vertex={"module": module}, fragment=fragment)
        return {path.suffix: path.read_bytes() for path in set(self.dumps.iterdir()) - earlier}


def main() -> None:
    os.chdir(FOLDER)  # So that debug information names no folder.
    with tempfile.TemporaryDirectory() as dumps:
        slang, naga = Slang(), Naga(Path(dumps))
        for source in sources():
            if source.suffix == ".wgsl":
                for suffix, binary in naga.compile(source).items():
                    Path(f"{source.stem}.naga{suffix.replace('.comp', '')}.spv").write_bytes(binary)
            else:
                for name, options in SLANG_OPTIONS.items():
                    Path(f"{source.stem}.{name}.spv").write_bytes(slang.compile(source, options))
    source, name, options = DEBUG_BUILD
    Path(f"{Path(source).stem}.{name}.spv").write_bytes(slang.compile(Path(source), options))
    record = {"slang": slang.version, "wgpu-native": naga.version, "sources": hashes()}
    RECORD.write_text(json.dumps(record, indent=2) + "\n")


if __name__ == "__main__":
    main()
