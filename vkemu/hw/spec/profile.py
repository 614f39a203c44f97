"""GPU profiles: the parameters that set one device apart from another, read from TOML."""

# ruff: noqa: RUF009 - `_cache` makes a field, as its neighbours do

import difflib
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from enum import IntEnum
from fractions import Fraction
from functools import lru_cache
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from vkemu.errors import InputError
from vkemu.files import read_text
from vkemu.hw.spec.binary import REGISTERS_PER_FILE
from vkemu.hw.spec.limits import CACHE_LINE_BYTES, MAX_CORES, MAX_SHARED_BYTES
from vkemu.hw.spec.rings import Preemption
from vkemu.hw.spec.sizes import names_in_bytes, parse_size, quote_sizes, size_text, unit_in

DEFAULT_PROFILE = "desktop"
_FOLDER = Path(__file__).with_name("profiles")
_MAX_FILE_BYTES = 1 << 20


def _parameter(key: str, low: int, high: int) -> Any:
    return field(metadata={"key": key, "range": (low, high)})


def _switch(key: str) -> Any:
    return field(metadata={"key": key})


def _choice(key: str, kind: type[IntEnum]) -> Any:
    return field(metadata={"key": key, "choices": [each.name.lower() for each in kind]})


def _cache(name: str, kind: type["Cache"]) -> Any:
    return field(metadata={"group": f"cache.{name}.", "kind": kind})


def _cycles(key: str) -> Any:
    return _parameter(key, 1, 1 << 20)


def _rate(key: str) -> Any:
    return _parameter(key, 1, 1 << 16)


class Replacement(IntEnum):
    LRU = 0
    FIFO = 1
    RANDOM = 2


class WritePolicy(IntEnum):
    WRITE_BACK = 0
    WRITE_THROUGH = 1


class Dependencies(IntEnum):
    """How a wave learns that a load has come back."""

    COUNTERS = 0
    SCOREBOARD = 1


@dataclass(frozen=True)
class Cache:
    kib: int = _parameter("kib", 1, 1 << 12)
    ways: int = _parameter("ways", 1, 64)
    latency: int = _cycles("latency")
    bytes_per_cycle: int = _rate("bytes_per_cycle")
    replacement: str = _choice("replacement", Replacement)


@dataclass(frozen=True)
class SharedCache(Cache):
    """All cores have the one. It takes writes, and with a size of 0 it is left out."""

    kib: int = _parameter("kib", 0, 1 << 18)
    write_policy: str = _choice("write_policy", WritePolicy)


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
    # The rest are for timed mode.
    clock_mhz: int = _parameter("clock.mhz", 1, 100_000)
    submit_cycles: int = _parameter("host.submit_cycles", 0, 1 << 30)
    kernel_cycles: int = _parameter("host.kernel_cycles", 0, 1 << 30)
    poll_cycles: int = _parameter("host.poll_cycles", 1, 1 << 30)
    fault_cycles: int = _parameter("host.fault_cycles", 0, 1 << 30)
    packet_cycles: int = _cycles("command.packet_cycles")
    switch_cycles: int = _parameter("command.switch_cycles", 0, 1 << 30)
    cores: int = _parameter("core.count", 1, MAX_CORES)
    alu_cycles: int = _parameter("core.alu_cycles", 1, 256)
    transcendental_cycles: int = _parameter("core.transcendental_cycles", 1, 256)
    wide_cycles: int = _parameter("core.wide_cycles", 1, 256)
    matrix_cycles: int = _parameter("core.matrix_cycles", 1, 4096)
    dependencies: str = _choice("core.dependencies", Dependencies)
    shared_latency: int = _cycles("core.shared_latency")
    texture_latency: int = _cycles("core.texture_latency")
    texture_rate: int = _rate("core.samples_per_cycle")
    ray_latency: int = _cycles("ray.test_latency")
    ray_rate: int = _rate("ray.tests_per_cycle")
    vertex_rate: int = _rate("geometry.vertices_per_cycle")
    tessellator_rate: int = _rate("geometry.tessellated_points_per_cycle")
    set_up_rate: int = _rate("geometry.primitives_per_cycle")
    raster_rate: int = _rate("raster.pixels_per_cycle")
    blend_rate: int = _rate("backend.pixels_per_cycle")
    regions_per_core: int = _parameter("backend.regions_per_core", 1, 64)
    back_end_behind_l2: bool = _switch("backend.behind_l2")
    copy_rate: int = _rate("copy.bytes_per_cycle")
    tlb_entries: int = _parameter("tlb.entries", 1, 256)
    tlb_miss_cycles: int = _parameter("tlb.miss_cycles", 0, 1 << 20)
    dram_latency: int = _cycles("dram.latency")
    dram_rate: int = _rate("dram.bytes_per_cycle")
    link_latency: int = _cycles("link.latency")
    link_rate: int = _rate("link.bytes_per_cycle")
    vector_cache: Cache = _cache("l0", Cache)
    scalar_cache: Cache = _cache("scalar", Cache)
    descriptor_cache: Cache = _cache("descriptor", Cache)
    color_cache: SharedCache = _cache("color", SharedCache)
    depth_cache: SharedCache = _cache("depth", SharedCache)
    l2_cache: SharedCache = _cache("l2", SharedCache)
    last_cache: SharedCache = _cache("llc", SharedCache)

    @property
    def heap_bytes(self) -> tuple[int, int]:
        """Of VRAM, and of the system memory that follows it."""
        return 0 if self.unified else self.vram_mib << 20, self.system_mib << 20

    def parameters(self) -> dict[str, int | str]:
        """The values by the keys that files and `--set` use."""
        return {key: attrgetter(parameter.path)(self) for key, parameter in _PARAMETERS.items()}

    def changed(self, settings: Mapping[str, object]) -> "Profile":
        """Raises InputError at an unknown key, a value out of range, or values that make no sense together."""
        _override(values := self.parameters(), settings, "setting")
        return Profile(self.name, self.description, **dict(_arguments(Profile, values)))


class _Parameter(NamedTuple):
    path: str  # Of attributes, from the profile.
    metadata: Mapping[str, Any]


def _parameters_of(kind: type[Profile | Cache], prefix: str = "", path: str = "") -> Iterator[tuple[str, _Parameter]]:
    for each in fields(kind):
        if "group" in each.metadata:
            yield from _parameters_of(each.metadata["kind"], each.metadata["group"], f"{each.name}.")
        elif each.metadata:
            yield prefix + each.metadata["key"], _Parameter(path + each.name, each.metadata)


def _arguments(kind: type[Profile | Cache], values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for each in fields(kind):
        if group := each.metadata.get("group"):
            yield each.name, each.metadata["kind"](**dict(_arguments(each.metadata["kind"], values, group)))
        elif each.metadata:
            yield each.name, values[prefix + each.metadata["key"]]


_PARAMETERS = dict(_parameters_of(Profile))
_SIZE_UNITS = {key: unit for key in _PARAMETERS if (unit := unit_in(key))}
_NAMES_IN_BYTES = {name: key for key in _SIZE_UNITS for name in names_in_bytes(key) if name not in _PARAMETERS}
_SIZE_UNITS["core.shared_step"] = 1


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
    values = _defaults()
    _override(values, _once_each(own, str(path)), str(path))
    return Profile(path.stem, description, **dict(_arguments(Profile, values))).changed(settings or {})


def stored_profile(name: str, description: str, parameters: Mapping[str, object]) -> Profile:
    """From the `parameters()` of a GPU that has run, perhaps in an earlier release. Any combination stands."""
    values = _defaults() | dict(checked_setting(key, value) for key, value in parameters.items())
    return Profile(name, description, **dict(_arguments(Profile, values)))


def own_key(name: str) -> str:
    """The key that a size's other names stand for."""
    return _NAMES_IN_BYTES.get(name, name)


def size_unit(key: str) -> int | None:
    """For a key that is a size, the bytes that a bare 1 stands for."""
    return 1 if key in _NAMES_IN_BYTES else _SIZE_UNITS.get(key)


def checked_setting(name: str, value: object, origin: str = "setting") -> tuple[str, int | str]:
    """The key and the value as `Profile.parameters` has them, whichever name and unit they came in."""
    key = own_key(name)
    if key not in _PARAMETERS:
        close = difflib.get_close_matches(str(name).lower(), [*_PARAMETERS, *_NAMES_IN_BYTES], n=1)
        hint = f"Did you mean {close[0]}?" if close else f"The keys are {', '.join(_PARAMETERS)}."
        raise InputError(f"{origin}: unknown key {name!r}. {hint}")
    metadata = _PARAMETERS[key].metadata
    if choices := metadata.get("choices"):
        if not isinstance(value, str) or value not in choices:
            raise InputError(f"{origin}: {key} must be one of {', '.join(map(repr, choices))}, not {value!r}")
        return key, value
    if "range" not in metadata:
        if type(value) is not bool:
            raise InputError(f"{origin}: {key} must be true or false, not {value!r}")
        return key, value
    if key in _SIZE_UNITS:
        return key, _checked_size(key, name, value, origin)
    low, high = metadata["range"]
    if type(value) is not int or not low <= value <= high:
        raise InputError(f"{origin}: {key} must be a whole number from {low} to {high}, not {value!r}")
    return key, value


def _checked_size(key: str, name: str, value: object, origin: str) -> int:
    unit, bare, (low, high) = _SIZE_UNITS[key], size_unit(name) or 1, _PARAMETERS[key].metadata["range"]

    def fits(size: int | Fraction) -> bool:
        return size % unit == 0 and low * unit <= size <= high * unit

    if isinstance(value, str) and re.fullmatch("[0-9]{1,25}", value.strip()):  # In quotes, as its "4 MiB" was.
        value = int(value)
    size = value * bare if type(value) is int else parse_size(value) if isinstance(value, str) else None
    if size is not None and fits(size):
        return size // unit
    allowed = f"from {size_text(low * unit)} to {size_text(high * unit)}"
    if bare == unit:
        allowed = f"a whole number from {low} to {high}, or a size {allowed}"
    steps, hint = (f" in steps of {size_text(unit)}" if unit > 1 else ""), ""
    if type(value) is int and fits(value):
        hint = f". If that is in bytes, write {size_text(value)}, or give it to {names_in_bytes(key)[1]}."
    elif type(value) is int and fits(value * unit):
        hint = f". That is in bytes. Did you mean {size_text(value * unit)}?"
    raise InputError(f"{origin}: {name} must be {allowed}{steps}, not {value!r}{hint}")


def _once_each(table: Mapping[str, object], origin: str) -> Mapping[str, object]:
    names: dict[str, str] = {}
    for name in table:
        if (first := names.setdefault(own_key(name), name)) != name:
            raise InputError(f"{origin}: {first} and {name} are the same size. Keep one.")
    return table


def _override(values: dict[str, Any], overrides: Mapping[str, object], origin: str) -> None:
    given = dict(checked_setting(name, value, origin) for name, value in overrides.items())
    values |= given
    # Ways that are only inherited give way: a cache with fewer lines than that is fully associative.
    for cache in (key.removesuffix(".ways") for key in given if key.endswith(".ways")):
        size, ways = values[f"{cache}.kib"] << 10, values[f"{cache}.ways"]
        if 0 < size < ways * CACHE_LINE_BYTES:
            raise InputError(
                f"{origin}: {cache} has {size_text(size)}, less than {ways} ways of {CACHE_LINE_BYTES}-byte lines. "
                f"{cache}.ways must be from 1 to {size // CACHE_LINE_BYTES}, "
                f"or {cache}.kib at least {-(-ways * CACHE_LINE_BYTES // 1024)}."
            )
    step = values["core.shared_step"]
    least = -(-MAX_SHARED_BYTES // step) * step
    if given.keys() & {"core.shared_step", "core.shared_bytes"} and values["core.shared_bytes"] < least:
        raise InputError(
            f"{origin}: the largest workgroup would fit no core. With a core.shared_step of {step}, "
            f"core.shared_bytes must be from {least} to {_PARAMETERS['core.shared_bytes'].metadata['range'][1]}."
        )


def _defaults() -> dict[str, Any]:
    return _read(_FOLDER / f"{DEFAULT_PROFILE}.toml")


def _read(path: Path) -> dict[str, Any]:
    text = read_text(path, _MAX_FILE_BYTES)
    try:
        return _flatten(_parse(text))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None


@lru_cache(maxsize=8)
def _parse(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return tomllib.loads(quote_sizes(text))


def _flatten(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= _flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat
