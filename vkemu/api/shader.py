"""Shader modules."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from vkemu.api.base import DeviceObject, as_bytes
from vkemu.errors import InputError, UnsupportedError
from vkemu.hw.spec.binary import Stage
from vkemu.umd.compiler.ir import Constant, Shader
from vkemu.umd.compiler.spirv.control_flow import translate
from vkemu.umd.compiler.spirv.module import MAX_MODULE_BYTES, Module

if TYPE_CHECKING:
    from vkemu.api.device import Device


class ShaderModule(DeviceObject):
    def __init__(self, device: Device, code: bytes | str | os.PathLike[str], label: str | None) -> None:
        if isinstance(code, (str, os.PathLike)):
            label = label or Path(code).name
            try:
                with open(code, "rb") as file:
                    code = file.read(MAX_MODULE_BYTES + 1)
            except OSError as error:
                raise InputError(f"cannot read the shader {str(code)[:200]!r}: {error.strerror}") from None
        super().__init__(device, label)
        with self._named_in_errors():
            self._module = Module(as_bytes("create_shader_module", code).tobytes())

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

    Give a Python float for a float constant, and an int or a bool for the others.
    """

    module: ShaderModule
    name: str = "main"
    _: KW_ONLY
    specialization: Mapping[int, float] = field(default_factory=dict)

    def _translate(self, stage: Stage) -> Shader:
        numbers = {
            key: getattr(value, "item", lambda value=value: value)() for key, value in self.specialization.items()
        }
        with self.module._named_in_errors():
            return translate(
                self.module._module, stage, self.name, {key: Constant.of(n).bits for key, n in numbers.items()}
            )
