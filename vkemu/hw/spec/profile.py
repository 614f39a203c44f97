"""GPU profiles: the parameters that set one device apart from another, read from TOML."""

import difflib
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from enum import IntEnum
from pathlib import Path
from typing import Any

from vkemu.errors import InputError
from vkemu.files import read_text
from vkemu.hw.spec.binary import REGISTERS_PER_FILE
from vkemu.hw.spec.limits import MAX_SHARED_BYTES
from vkemu.hw.spec.rings import Preemption

DEFAULT_PROFILE = "desktop"
_FOLDER = Path(__file__).with_name("profiles")
_MAX_FILE_BYTES = 1 << 20


def _parameter(key: str, low: int, high: int) -> Any:
    return field(metadata={"key": key, "range": (low, high)})


def _switch(key: str) -> Any:
    return field(metadata={"key": key})


def _choice(key: str, kind: type[IntEnum]) -> Any:
    return field(metadata={"key": key, "choices": [each.name.lower() for each in kind]})


@dataclass(frozen=True)
class Profile:
    name: str
    description: str
    vram_mib: int = _parameter("memory.vram_mib", 4, 1 << 18)
    system_mib: int = _parameter("memory.system_mib", 4, 1 << 18)
    unified: bool = _switch("memory.unified")
    migration_kib: int = _parameter("memory.migration_kib", 4, 2048)
    prefetch_pages: int = _parameter("memory.prefetch_pages", 0, 512)
    ring_kib: int = _parameter("scheduler.ring_kib", 1, 1024)
    preemption: str = _choice("scheduler.preemption", Preemption)
    time_slice: int = _parameter("scheduler.time_slice", 1, 1 << 40)
    vector_registers: int = _parameter("shader.vector_registers", 16, REGISTERS_PER_FILE)
    scalar_registers: int = _parameter("shader.scalar_registers", 16, REGISTERS_PER_FILE)
    instruction_budget: int = _parameter("shader.instruction_budget", 1, 1 << 40)
    simds_per_core: int = _parameter("core.simds", 1, 16)
    wave_slots: int = _parameter("core.wave_slots", 1, 64)
    simd_registers: int = _parameter("core.simd_registers", REGISTERS_PER_FILE, 1 << 14)
    register_step: int = _parameter("core.register_step", 1, 64)
    core_shared_bytes: int = _parameter("core.shared_bytes", MAX_SHARED_BYTES, 1 << 20)
    shared_step: int = _parameter("core.shared_step", 4, 4096)
    tiled: bool = _switch("backend.tiled")
    hiz: bool = _switch("backend.hiz")
    compression: bool = _switch("compression.enabled")
    texture_unit_decompresses: bool = _switch("compression.texture_unit")
    copy_unit_decompresses: bool = _switch("compression.copy_unit")
    tile_size: int = _parameter("tile.size", 8, 64)
    tile_bytes: int = _parameter("tile.memory_bytes", 256, 1 << 24)
    subpass_bits: int = _parameter("tile.subpass_bits", 0, 1 << 16)
    parameter_kib: int = _parameter("tile.parameter_kib", 1, 1 << 20)
    hidden_surface_removal: bool = _switch("tile.hidden_surface_removal")
    transaction_elimination: bool = _switch("tile.transaction_elimination")

    @property
    def heap_bytes(self) -> tuple[int, int]:
        """Of VRAM, and of the system memory that follows it."""
        return 0 if self.unified else self.vram_mib << 20, self.system_mib << 20

    def parameters(self) -> dict[str, int | str]:
        """The values by the keys that files and `--set` use."""
        return {key: getattr(self, parameter.name) for key, parameter in _PARAMETERS.items()}


_PARAMETERS = {each.metadata["key"]: each for each in fields(Profile) if each.metadata}


def profile_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def load_profile(gpu: str | os.PathLike[str], settings: Mapping[str, object] | None = None) -> Profile:
    """Load a built-in profile by name, or a file by path, and override its keys with `settings`."""
    if not isinstance(gpu, (str, os.PathLike)):
        raise InputError(f"a GPU is given by a profile's name or by a .toml file, not by {gpu!r}")
    if not isinstance(settings, Mapping | None):
        raise InputError(f"settings must be a dict of a profile's keys and their values, not {settings!r}")
    path = _FOLDER / f"{gpu}.toml" if gpu in profile_names() else Path(gpu)
    if path.suffix.lower() != ".toml" and not os.path.exists(path):
        raise InputError(f"no GPU is named {str(gpu)!r}. Use {', '.join(profile_names())}, or a .toml file.")
    own = _read(path)
    description = own.pop("description", "")
    if not isinstance(description, str):
        raise InputError(f"{path}: description must be text in quotes, not {description!r}")
    defaults = _read(_FOLDER / f"{DEFAULT_PROFILE}.toml")
    values = {parameter.name: defaults[key] for key, parameter in _PARAMETERS.items()}
    for origin, overrides in ((str(path), own), ("setting", settings or {})):
        for key, value in overrides.items():
            _check(origin, key, value)
            values[_PARAMETERS[key].name] = value
    return Profile(path.stem, description, **values)


def _check(origin: str, key: str, value: object) -> None:
    if key not in _PARAMETERS:
        close = difflib.get_close_matches(key, _PARAMETERS, n=1)
        hint = f"Did you mean {close[0]}?" if close else f"The keys are {', '.join(_PARAMETERS)}."
        raise InputError(f"{origin}: unknown key {key!r}. {hint}")
    if choices := _PARAMETERS[key].metadata.get("choices"):
        if value not in choices:
            raise InputError(f"{origin}: {key} must be one of {', '.join(map(repr, choices))}, not {value!r}")
        return
    if "range" not in _PARAMETERS[key].metadata:
        if type(value) is not bool:
            raise InputError(f"{origin}: {key} must be true or false, not {value!r}")
        return
    low, high = _PARAMETERS[key].metadata["range"]
    if type(value) is not int or not low <= value <= high:
        raise InputError(f"{origin}: {key} must be a whole number from {low} to {high}, not {value!r}")


def _read(path: Path) -> dict[str, Any]:
    try:
        return _flatten(tomllib.loads(read_text(path, _MAX_FILE_BYTES)))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None


def _flatten(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= _flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat
