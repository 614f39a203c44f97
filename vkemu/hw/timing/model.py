"""Builds the native model that a profile describes, and gives Python its few operations."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vkemu.hw.library import library
from vkemu.hw.memory.host import HostMemory, HostStruct
from vkemu.hw.ports import unit
from vkemu.hw.records.common import Path
from vkemu.hw.records.hierarchy import LEDGER_PAGES, LINE_BYTES, Cache, LedgerPage, Level, Line
from vkemu.hw.records.timing import (
    GROUP_WAVES,
    LOG_PAGE_BYTES,
    LOG_PAGES,
    NEVER,
    RATE_BITS,
    Core,
    CoreUnit,
    Issue,
    Model,
    Resident,
    Simd,
    TimedCounters,
    Units,
)
from vkemu.hw.spec import profile as profiles
from vkemu.hw.spec.descriptors import DESCRIPTOR_SIZE
from vkemu.hw.spec.layout import Struct
from vkemu.hw.spec.paging import PAGE_SIZE
from vkemu.hw.spec.profile import Profile, Replacement, SharedCache
from vkemu.hw.spec.rings import EngineKind
from vkemu.hw.spec.sync_packets import Caches

_COPY_UNITS = len(EngineKind) - 1  # The paging engine's works past the caches.


class Moved(NamedTuple):
    size: int
    cycles: int


class _Placed(NamedTuple):
    address: int
    profile: profiles.Cache


def _rate(per_cycle: int, latency: int = 0) -> tuple[int, int, int]:
    return 0, round((1 << RATE_BITS) / per_cycle), latency


class TimingModel:
    def __init__(self, profile: Profile, memory: HostMemory) -> None:
        self._profile, self._struct, self._blocks = profile, HostStruct(Model), list[HostMemory]()
        self.address, self.fields = self._struct.address, self._struct.fields
        model, ledger = self.fields, self.fields["ledger"]
        model["units"] = tuple(map(library().unit, Units.FIELDS))
        model["memory"], model["system_start"] = memory.address, profile.heap_bytes[0]
        model["link_start"] = NEVER if profile.unified else profile.heap_bytes[0]
        self._logs, self._ledger = map(self._reserve, (LOG_PAGES * LOG_PAGE_BYTES, LEDGER_PAGES * LedgerPage.SIZE))
        model["log_pool"], ledger["pages"] = self._logs.address, self._ledger.address
        ledger["directory"] = self._reserve(4 * (memory.bytes.size // PAGE_SIZE)).address
        frames = self._reserve(8 * (memory.bytes.size // PAGE_SIZE))
        model["frames_due"], self.frames_due = frames.address, frames.bytes.view(np.int64)
        self._copy_parameters()
        self._build_cores()
        self._build_caches()

    @property
    def now(self) -> int:
        return int(self.fields["now"])

    def copy_unit(self, engine: int) -> int:
        return int(self.fields["cores"]) + (self._profile.cores + engine) * Core.SIZE

    def cache_addresses(self, kind: Caches) -> list[int]:
        return [each.address for each in self._caches[kind]]

    def call(self, name: str, *arguments: int) -> int:
        return unit(name, 1 + len(arguments))(self.address, *arguments)

    def charge_tally(self) -> int:
        """The cycles until what has been tallied outside any work item is done."""
        return self.call("charge_tally", int(self.fields["core"]), self.now) - self.now

    def flush(self, kind: Caches) -> Moved:
        """Even a clean cache must be asked, and answer."""
        size = sum(self.call("flush_cache", each.address) for each in self._caches[kind])
        return Moved(size, max([self.charge_tally(), *(each.profile.latency for each in self._caches[kind])]))

    def invalidate(self, kind: Caches) -> Moved:
        """Caches of one kind work side by side. Each takes a cycle for as many lines as a set has."""
        sizes = [(self.call("invalidate_cache", each.address), each.profile) for each in self._caches[kind]]
        times = (cache.latency + size // (LINE_BYTES * cache.ways) for size, cache in sizes)
        return Moved(sum(size for size, _ in sizes), max(times, default=0))

    def invalidate_tlbs(self) -> None:
        self._cores["tlb"]["entries"]["end"][:, : self._profile.tlb_entries] = 0

    def shrink(self) -> None:
        """Give the pools' pages back to the host. The model has just been settled."""
        model, ledger = self.fields, self.fields["ledger"]
        self._ledger.wipe(0, int(ledger["pages_ever_used"]) * LedgerPage.SIZE)
        ledger["pages_ever_used"] = 0
        if not model["log_pages_used"]:
            self._logs.wipe(0, int(model["log_pages_ever_used"]) * LOG_PAGE_BYTES)
            model["log_pages_ever_used"] = model["free_log_page"] = 0

    def _reserve(self, size: int) -> HostMemory:
        self._blocks.append(HostMemory(size))
        self._blocks[-1].commit(0, size)
        return self._blocks[-1]

    def _array(self, kind: type[Struct], count: int) -> tuple[int, NDArray[Any]]:
        block = self._reserve(count * kind.SIZE)
        return block.address, block.bytes.view(kind.dtype())

    def _copy_parameters(self) -> None:
        model, profile = self.fields, self._profile
        for name in (
            "wave_slots",
            "simd_registers",
            "register_step",
            "shared_step",
            "regions_per_core",
            "tlb_entries",
            "tlb_miss_cycles",
            "matrix_cycles",
        ):
            model[name] = getattr(profile, name)
        model["shared_bytes"], model["is_tiled"] = profile.core_shared_bytes, profile.tiled
        model["has_scoreboard"] = profile.dependencies == "scoreboard"
        model["issue_cycles"] = 1
        model["issue_cycles"][Issue.ALU : Issue.ACCESS] = (
            profile.alu_cycles,
            profile.transcendental_cycles,
            profile.wide_cycles,
        )
        rates: tuple[int, ...] = profile.vertex_rate, profile.set_up_rate, profile.raster_rate, profile.blend_rate
        rates += (profile.tessellator_rate,)
        model["fixed_units"] = list(map(_rate, rates))
        shared = profile.color_cache, profile.depth_cache, profile.l2_cache, profile.last_cache
        model["levels"][Level.COLOR : Level.DRAM] = [_rate(each.bytes_per_cycle, each.latency) for each in shared]
        model["levels"][Level.DRAM] = _rate(profile.dram_rate, profile.dram_latency)
        model["levels"][Level.LINK_IN :] = _rate(profile.link_rate, profile.link_latency)

    def _build_cores(self) -> None:
        model, profile = self.fields, self._profile
        count, per_core = profile.cores, profile.simds_per_core
        model["cores"], self._cores = self._array(Core, count + _COPY_UNITS)
        model["core_count"], model["core"], cores = count + _COPY_UNITS, self.copy_unit(0), self._cores
        model["shader_cores"], cores["index"] = count, np.arange(len(cores))
        first_simd, simds = self._array(Simd, count * per_core)
        slots = max(profile.wave_slots, -(-GROUP_WAVES // per_core))  # The largest workgroup must fit somehow.
        first_wave = self._reserve(len(simds) * slots * Resident.SIZE).address
        simds["waves"][:, :slots] = first_wave + Resident.SIZE * np.arange(len(simds) * slots).reshape(-1, slots)
        simds["wake"] = cores["wake"] = NEVER
        cores["simds"][:count], cores["simd_count"][:count] = (
            first_simd + np.arange(count) * per_core * Simd.SIZE,
            per_core,
        )
        rates, vector, scalar = cores["rates"], profile.vector_cache, profile.scalar_cache
        rates[:, CoreUnit.VECTOR] = _rate(vector.bytes_per_cycle, vector.latency)
        rates[:, CoreUnit.SCALAR] = _rate(scalar.bytes_per_cycle, scalar.latency)
        rates[:, CoreUnit.TEXTURE] = _rate(profile.texture_rate, profile.texture_latency)
        rates[:, CoreUnit.SHARED] = _rate(1, profile.shared_latency)
        rates[:, CoreUnit.TRAVERSAL] = _rate(profile.ray_rate, profile.ray_latency)
        rates[count:, CoreUnit.VECTOR] = _rate(profile.copy_rate)
        descriptors = profile.descriptor_cache
        cores["descriptor_latency"] = max(descriptors.latency, DESCRIPTOR_SIZE // descriptors.bytes_per_cycle)

    def _build_caches(self) -> None:
        """From the last level up, so that each knows the one below it."""
        profile, cores = self._profile, self._cores
        first, records = self._array(Cache, 3 * len(cores) + 4)
        places: Iterator[int] = reversed(range(len(records)))
        self._caches: dict[Caches, list[_Placed]] = {kind: [] for kind in Caches}

        def build(kind: Caches | None, name: str, cache: profiles.Cache, level: Level, below: int) -> int:
            if not cache.kib:
                return below
            record, lines = records[index := next(places)], cache.kib * 1024 // LINE_BYTES
            record["ways"] = min(cache.ways, lines)
            record["sets"], record["guess_mask"] = lines // record["ways"], (2 << (lines - 1).bit_length()) - 1
            record["below"], record["level"], record["counters"] = below, level, TimedCounters.FIELDS[f"{name}_hits"][0]
            record["replacement"] = Replacement[cache.replacement.upper()]
            record["writes_back"] = isinstance(cache, SharedCache) and cache.write_policy == "write_back"
            sizes = lines * LINE_BYTES * (kind is not None), lines * Line.SIZE, 4 * (int(record["guess_mask"]) + 1)
            start = self._reserve(sum(sizes)).address
            record["data"], record["lines"], record["guesses"] = (
                start * bool(sizes[0]),
                start + sizes[0],
                start + sum(sizes[:2]),
            )
            address = first + index * Cache.SIZE
            if kind:
                self._caches[kind].append(_Placed(address, cache))
                self.fields["caches"], self.fields["cache_count"] = address, self.fields["cache_count"] + 1
            return address

        last = build(None, "llc", profile.last_cache, Level.LAST, 0)
        l2 = build(Caches.L2, "l2", profile.l2_cache, Level.L2, last)
        paths, behind = cores["paths"], l2 if profile.back_end_behind_l2 else last
        paths[:] = l2
        paths[:, Path.COLOR] = build(Caches.COLOR, "color", profile.color_cache, Level.COLOR, behind)
        paths[:, Path.DEPTH] = build(Caches.DEPTH, "depth", profile.depth_cache, Level.DEPTH, behind)
        for own in paths[: profile.cores]:
            own[Path.VECTOR] = build(Caches.VECTOR, "l0", profile.vector_cache, Level.CORE, l2)
            own[Path.SCALAR] = build(Caches.SCALAR, "scalar", profile.scalar_cache, Level.CORE, l2)
            own[Path.DESCRIPTOR] = build(Caches.DESCRIPTOR, "descriptor", profile.descriptor_cache, Level.CORE, l2)
