"""Shader modules."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from vkemu.api.base import DeviceObject, as_bytes, brief, instance
from vkemu.errors import InputError, UnsupportedError, ValidationError
from vkemu.files import read_bytes
from vkemu.hw.spec.binary import Stage
from vkemu.umd.compiler.assembly import assemble
from vkemu.umd.compiler.spirv.declarations import Specialization
from vkemu.umd.compiler.spirv.module import MAX_MODULE_BYTES, Module
from vkemu.umd.shaders import Assembled, ShaderSource, SpirvEntryPoint

if TYPE_CHECKING:
    from vkemu.api.device import Device


class ShaderModule(DeviceObject):
    """SPIR-V or assembly. It is compiled when a pipeline is made from it."""

    def __init__(
        self, device: Device, code: bytes | str | os.PathLike[str] | None, assembly: str | None, label: str | None
    ) -> None:
        call = "create_shader_module"
        if (code is None) == (assembly is None):
            raise ValidationError(f"{call}: give it either SPIR-V or assembly.")
        if isinstance(code, (str, os.PathLike)):
            label, code = label or Path(code).name, read_bytes(code, MAX_MODULE_BYTES)
        super().__init__(device, label)
        with self._named_in_errors():
            self._code = (
                Module(as_bytes(call, code).tobytes())
                if assembly is None
                else assemble(instance(call, "assembly", assembly, str))
            )

    @contextmanager
    def _named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{self}: {error}") from None
        except UnsupportedError as error:
            raise UnsupportedError(f"{error.feature}, which {self} needs") from None


@dataclass(frozen=True)
class EntryPoint:
    """One function of a module, with values for its specialisation constants by their ids.

    A number is converted to the constant's type; bytes are taken as they are.
    """

    module: ShaderModule
    name: str = "main"
    _: KW_ONLY
    specialization: Mapping[int, float | bytes] = field(default_factory=dict)

    def _source(self, stage: Stage) -> ShaderSource:
        code = self.module._code
        if not isinstance(code, Module):
            if code.program.header.stage is not stage:
                raise ValidationError(f"{self.module} is {code.program.header.stage.a_shader}, not {stage.a_shader}.")
            return Assembled(code)
        return SpirvEntryPoint(code, stage, self.name, self._constants(), self.module.device._driver.compiler)

    def _constants(self) -> Specialization:
        given = instance("EntryPoint", "specialization", self.specialization, Mapping)  # type: ignore[type-abstract]
        constants = {key: value.item() if isinstance(value, np.generic) else value for key, value in given.items()}
        if not all(isinstance(key, int) and isinstance(value, (int, float, bytes)) for key, value in constants.items()):
            raise ValidationError(f"specialization must map ids to numbers or bytes, not {brief(constants)}.")
        return constants
