"""Runs what a command processor has gathered: a dispatch, rays, or draws through geometry and a pixel back end."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vkemu.hw.inspection.events import FastItems, record_amplification
from vkemu.hw.memory.host import HostStruct
from vkemu.hw.ports import unit
from vkemu.hw.records.graphics import DRAW_STATES, Batch, Configuration
from vkemu.hw.ring_trace import RingTrace
from vkemu.hw.spec.profile import Profile
from vkemu.hw.workers import COUNTER_NAMES, Workers
from vkemu.trace import TraceDepth

_BATCHES, _PARTIAL_RENDERS = map(COUNTER_NAMES.index, ("command_batches", "tile_partial_renders"))


def named(counters: NDArray[np.int64]) -> dict[str, int]:
    return {name.replace("_", ".", 1): total for name, total in zip(COUNTER_NAMES, counters.tolist(), strict=True)}


class Phase(NamedTuple):
    """Work items that can run side by side."""

    name: str
    unit: str
    items: int
    command: int


class BatchRunner:
    def __init__(
        self,
        profile: Profile,
        workers: Workers,
        counters: NDArray[np.int64],
        has_faulted: Callable[[], bool],
        trace: RingTrace,
    ) -> None:
        self._workers, self._counters, self._has_faulted, self._trace = workers, counters, has_faulted, trace
        self._is_tiled, self._struct = profile.tiled, HostStruct(Batch)
        self.address, self.fields = self._struct.address, self._struct.fields
        self.parameters, self._grid, self._staging = (self.fields[name] for name in ("parameters", "grid", "staging"))
        self._items, self._is_between_rounds = FastItems(trace, workers, self.fields), False
        for switch in Configuration.FIELDS:
            self.fields["configuration"][switch] = getattr(profile, switch)
        self.fields["configuration"]["hidden_surface_removal"] &= profile.tiled

    @property
    def is_in_dispatch(self) -> bool:
        return bool(self._grid["group_count"])

    @property
    def is_unfinished(self) -> bool:
        """It must run again before the next packet. Another ring may come first."""
        return self._is_between_rounds or self.is_in_dispatch

    @property
    def has_staged_draws(self) -> bool:
        return bool(self._staging["count"])

    def run(self) -> None:
        """A batch of draws, one round of the distributor, or as much of a dispatch as the workers are allowed."""
        if self._is_tiled and not self.is_in_dispatch:
            self._workers.prepare_tiler()
        for name, unit_name, items, command in self.phases():
            code, tracer = unit(unit_name), self._trace.tracer
            since = tracer.now() if tracer else 0
            if tracer and tracer.filter.depth >= TraceDepth.TILE:
                counted = self._items.run(name, code, items, tracer.filter.depth)
            else:
                counted = self._workers.run(code, items)
            self._counters += counted
            if tracer and counted.any():
                data = {key: total for key, total in named(counted).items() if total}
                work = " ".join(f"{key}={total}" for key, total in data.items())
                self._trace.record(name, work, command, since=since, data=data)

    def phases(self) -> Iterator[Phase]:
        """The caller runs each before it asks for the next."""
        batch = self.fields
        if groups := int(self._grid["group_count"]):
            name = "rays" if self._grid["is_rays"] else "compute"
            yield Phase(name, f"run_{name}", groups - int(batch["next_item"]["value"]), int(self._grid["command"]))
            self._grid["group_count"] *= batch["next_item"]["value"] < groups
            return
        if is_staged := bool(self._staging["state_count"]):
            yield from self._distribute()
            if self._is_between_rounds:
                return
        yield from self._draw_chunks()
        if is_staged:
            for name in ("state_count", "ring_used", "next", "member", "part"):
                self._staging[name] = 0
        batch["draw_count"] *= bool(batch["binned_count"])
        batch["pass_is_open"], batch["is_closing"] = not batch["is_closing"], 0

    def _distribute(self) -> Iterator[Phase]:
        """Cut what has been staged into chunks. If they are not the last, draw them."""
        batch, staging = self.fields, self._staging
        if items := int(staging["first_stage_count"]):
            yield self._phase("amplification", "run_first_stages", items)
            if self._trace.tracer and not self._has_faulted():
                record_amplification(self._trace, batch)
            staging["first_stage_count"] = 0
        self._is_between_rounds = not (self._has_faulted() or unit("distribute")(self.address))
        if self._is_between_rounds:
            is_closing, batch["is_closing"] = int(batch["is_closing"]), 0
            yield from self._draw_chunks()
            batch["is_closing"] = is_closing
        else:
            staging["count"] = 0

    def _draw_chunks(self) -> Iterator[Phase]:
        batch = self.fields
        if chunks := int(batch["chunk_count"]):
            yield self._phase("geometry", "run_geometry", chunks)
        self._counters[_BATCHES] += bool(chunks or not batch["renders"])
        if self._is_tiled:
            yield from self._run_tiler(chunks)
        elif chunks or not batch["renders"]:
            batch["binned_count"] = chunks
            yield from self._render("pixels", "run_immediate")
        batch["chunk_count"] = 0

    def _run_tiler(self, chunks: int) -> Iterator[Phase]:
        batch, is_closing = self.fields, int(self.fields["is_closing"])
        self.parameters["end_chunk"] = batch["is_closing"] = 0
        while self.parameters["end_chunk"] < chunks and not self._has_faulted():
            yield self._phase("binning", "write_chunks", unit("place_chunks")(self.address))
            if self.parameters["end_chunk"] < chunks:
                yield from self._render_partly("the parameter buffer is full")
        batch["is_closing"] = is_closing
        if is_closing:
            yield from self._render("tiles", "run_tiles")
        elif batch["draw_count"] == DRAW_STATES and batch["binned_count"] and not self.has_staged_draws:
            yield from self._render_partly("the draw states are used up")

    def _render_partly(self, reason: str) -> Iterator[Phase]:
        self._counters[_PARTIAL_RENDERS] += 1
        if self._trace.tracer:
            self._trace.record("partial render", reason, int(self.fields["framebuffer"]["command"]))
        yield from self._render("tiles", "run_tiles")

    def _render(self, name: str, unit_name: str) -> Iterator[Phase]:
        batch, bits = self.fields, int(self.fields["bin_bits"])
        left, top, right, bottom = (
            int(batch["framebuffer"]["area"][side]) for side in ("left", "top", "right", "bottom")
        )
        columns, rows = (right - 1 >> bits) + 1 - (left >> bits), (bottom - 1 >> bits) + 1 - (top >> bits)
        yield self._phase(name, unit_name, columns * rows * int(batch["framebuffer"]["layers"]))
        batch["renders"] += 1
        batch["binned_count"] = self.parameters["used"] = 0

    def _phase(self, name: str, unit_name: str, items: int) -> Phase:
        batch = self.fields
        batch["next_item"]["value"] = 0
        is_one_draw = self._trace.tracer and batch["draw_count"] == 1
        return Phase(
            name, unit_name, items, int((batch["draws"][0]["draw"] if is_one_draw else batch["framebuffer"])["command"])
        )
