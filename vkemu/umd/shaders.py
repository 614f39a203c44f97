"""One entry point on its way to a binary, through the pipeline cache.

The cache is a folder with two kinds of entry: what an entry point needs (its interface, as JSON), and
its binary for one layout. Keys cover the SPIR-V, the settings and the compiler's source and grammar, so
entries never go stale: those of another version are just not found, and stay for that version.
"""

import dataclasses
import hashlib
import json
from collections.abc import Callable, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Protocol

from vkemu import disk_cache
from vkemu.errors import UnsupportedError
from vkemu.hw.spec.binary import Stage
from vkemu.hw.spec.limits import MAX_SHADER_BYTES
from vkemu.hw.spec.profile import Profile
from vkemu.umd.compiler.driver import compile_shader
from vkemu.umd.compiler.emit import CompiledShader
from vkemu.umd.compiler.interface import Interface, Placement, Resource
from vkemu.umd.compiler.ir import Shader
from vkemu.umd.compiler.spirv.declarations import Specialization
from vkemu.umd.compiler.spirv.entry_point import translate
from vkemu.umd.compiler.spirv.module import GRAMMAR, Module
from vkemu.umd.vk import DescriptorType

Placements = Mapping[tuple[int, int], Placement]


class ShaderSource(Protocol):
    @property
    def interface(self) -> Interface: ...

    def binary(self, placements: Placements) -> bytes: ...


@dataclasses.dataclass(frozen=True)
class Assembled:
    compiled: CompiledShader

    @property
    def interface(self) -> Interface:
        return self.compiled.interface

    def binary(self, placements: Placements) -> bytes:
        return encode_binary(self.compiled)


@dataclasses.dataclass(frozen=True)
class CompilerSettings:
    profile: Profile
    cache: Path | None
    optimise: bool = True


class SpirvEntryPoint:
    def __init__(
        self, module: Module, stage: Stage, name: str, specialization: Specialization, settings: CompilerSettings
    ) -> None:
        self._arguments, self._settings = (module, stage, name, specialization), settings
        self.was_compiled = False  # Whether its binary had to be, for want of it in the cache.
        self._key = repr((module.digest, stage.name, name, sorted(specialization.items()), _compiler_version()))

    @cached_property
    def interface(self) -> Interface:
        return _interface_from_json(self._cached("interface", lambda: _interface_to_json(self._shader.interface)))

    def binary(self, placements: Placements) -> bytes:
        profile, optimise = self._settings.profile, self._settings.optimise

        def build() -> CompiledShader:
            self.was_compiled = True
            return compile_shader(self._shader, placements, profile, optimise=optimise)

        return self._binary(placements, build)

    def keep(self, placements: Placements, compiled: CompiledShader) -> None:
        """Put in the cache what the caller has compiled itself, from the same arguments and settings."""
        self._cached("interface", lambda: _interface_to_json(compiled.interface))
        self._binary(placements, lambda: compiled)

    def _binary(self, placements: Placements, build: Callable[[], CompiledShader]) -> bytes:
        profile = self._settings.profile
        used = [placements[each.set, each.binding] for each in self.interface.resources]
        limits = profile.scalar_registers, profile.vector_registers, profile.simd_registers, profile.simds_per_core
        return self._cached((used, limits, self._settings.optimise), lambda: encode_binary(build()))

    @cached_property
    def _shader(self) -> Shader:
        return translate(*self._arguments)

    def _cached(self, detail: object, build: Callable[[], bytes]) -> bytes:
        folder, key = self._settings.cache, hashlib.sha256(f"{self._key}{detail}".encode()).digest()
        if folder is None:
            return build()
        if (data := disk_cache.read(folder, key)) is None:
            data = build()
            disk_cache.write(folder, key, data)
        return data


@cache
def _compiler_version() -> bytes:
    return disk_cache.source_digest(__name__) + hashlib.sha256(GRAMMAR.read_text("utf-8").encode()).digest()


def encode_binary(compiled: CompiledShader) -> bytes:
    if len(binary := compiled.program.encode()) > MAX_SHADER_BYTES:
        raise UnsupportedError(f"shader binaries larger than {MAX_SHADER_BYTES} bytes")
    return binary


def _interface_to_json(interface: Interface) -> bytes:
    return json.dumps(vars(interface), default=sorted).encode()


def _interface_from_json(data: bytes) -> Interface:
    fields = json.loads(data)
    fields["resources"] = [Resource(*each)._replace(type=DescriptorType(each[3])) for each in fields["resources"]]
    for name in ("inputs", "outputs", "patch_inputs", "patch_outputs", "primitive_outputs"):
        fields[name] = {int(location): kind for location, kind in fields[name].items()}
    for name, kind in (("flat", set), ("no_perspective", set), ("built_ins", set), ("workgroup_size", tuple)):
        fields[name] = kind(fields[name])
    return Interface(**fields)
