"""The graphics engine: a command processor, the batch that it fills, and the workers that run it."""

import ctypes
import logging
from collections.abc import Callable
from functools import cache
from typing import Any

from vkemu.hw.library import library, native
from vkemu.hw.memory.host import HostMemory, HostStruct
from vkemu.hw.records.common import Counters, Fault
from vkemu.hw.records.draws import DepthPath
from vkemu.hw.records.graphics import DRAW_STATES, Batch, CommandProcessor, Configuration, Stop
from vkemu.hw.spec.packet import FIRST_USER_OPCODE, PACKETS, Header
from vkemu.hw.spec.profile import Profile
from vkemu.hw.spec.registers import Client, FaultKind
from vkemu.hw.workers import Workers
from vkemu.trace import Tracer

_log = logging.getLogger("vkemu")
_PACKET_BUDGET = 1 << 16
_DEPTH_PATHS = {
    DepthPath.NO_TEST: "none: neither depth nor stencil is tested",
    DepthPath.EARLY: "early Z: the shader cannot change the outcome",
    DepthPath.EARLY_BY_REQUEST: "early Z: the shader asks for early_fragment_tests",
    DepthPath.LATE_FOR_DEPTH_EXPORT: "late Z: the shader exports depth",
    DepthPath.LATE_FOR_SIDE_EFFECTS: "late Z: the shader writes memory",
    DepthPath.LATE_FOR_DISCARD: "late Z: the shader may discard samples, and depth or stencil is written",
}


@cache
def _unit(name: str, argument_count: int = 1) -> Callable[..., int]:
    return native(library().unit(name), argument_count)


class Engine:
    def __init__(
        self,
        profile: Profile,
        memory: HostMemory,
        threads: int,
        tracer: Tracer | None,
        request_page: Callable[[int], None],
    ) -> None:
        self._library, self._memory, self._tracer, self._is_tiled = library(), memory, tracer, profile.tiled
        self._request_page = ctypes.CFUNCTYPE(None, ctypes.c_int64)(request_page)
        self._run_commands = _unit("run_commands", 2)
        self._processor, self._batch, self._fault = HostStruct(CommandProcessor), HostStruct(Batch), HostStruct(Fault)
        self.processor, self.fault = self._processor.fields, self._fault.fields
        self.parameters = self._batch.fields["parameters"]
        self._workers = Workers(threads)

        for switch in Configuration.FIELDS:
            self._batch.fields["configuration"][switch] = getattr(profile, switch)
        self._batch.fields["configuration"]["hidden_surface_removal"] &= profile.tiled
        self._connect(self.parameters["port"], Client.GEOMETRY_UNIT)
        self.processor["batch"] = self._batch.address
        self._connect(self.processor["kernel_port"], Client.COMMAND_PROCESSOR)
        self._connect(self.processor["port"], Client.COMMAND_PROCESSOR)
        self._connect(self.processor["copy_port"], Client.COPY_UNIT)
        for state in self._workers.states:
            worker = state.fields
            worker["batch"] = self._batch.address
            worker["shade_visible"] = self._library.unit("shade_visible") if profile.tiled else 0
            worker["core"]["instruction_budget"] = profile.instruction_budget
            self._connect(worker["port"], Client.GEOMETRY_UNIT)
            self._connect(worker["core"]["port"], Client.SHADER_CORE)

    def _connect(self, port: Any, client: Client) -> None:
        port["services"], port["fault"], port["client"] = self._library.services, self._fault.address, client
        port["memory"], port["memory_size"] = self._memory.address, self._memory.bytes.size
        port["request_page"] = ctypes.cast(self._request_page, ctypes.c_void_p).value

    def run(self) -> Stop:
        """Go on until the ring is empty, a fence is signalled, or something faults."""
        while True:
            stop = self._step_traced(self._tracer) if self._tracer else self._step(_PACKET_BUDGET)
            if stop is Stop.BATCH:
                try:
                    self._run_batch()
                except Exception:  # Units compile when first used. Were this thread to die, every wait would hang.
                    _log.exception("the emulated GPU failed")
                    self.fault["kind"], self.fault["reports"] = FaultKind.HOST_FAILURE, 1
            elif stop is not Stop.BUDGET:
                return stop

    def abort(self) -> None:
        """Stop the running work soon, and for good. Any thread may call this."""
        self.fault["kind"], self.fault["reports"] = FaultKind.ABORTED, 1
        for state in self._workers.states:
            state.fields["core"]["instruction_budget"] = 0

    def reset(self) -> None:
        """Forget the fault, and with it the rest of the indirect buffer."""
        self.processor["holding"] = self.processor["buffer_end"] = self.processor["buffer_address"] = 0
        self.processor["return_end"] = self.parameters["used"] = 0
        batch = self._batch.fields
        batch["draw_count"] = batch["chunk_count"] = batch["binned_count"] = batch["grid"]["group_count"] = 0
        batch["pass_is_open"] = batch["is_closing"] = 0
        for name in Fault.FIELDS:
            self.fault[name] = 0

    def close(self) -> None:
        self._workers.close()

    def counters(self) -> dict[str, int]:
        workers = [state.fields for state in self._workers.states]
        totals = {
            name: sum(int(each["counters"][name]) for each in (self.processor, *workers)) for name in Counters.FIELDS
        }
        totals["shader_wave_instructions"] = sum(int(each["core"]["instructions"]) for each in workers)
        totals["texture_wave_samples"] = sum(int(each["core"]["samples"]) for each in workers)
        return {name.replace("_", ".", 1): total for name, total in totals.items()}

    def _step(self, budget: int) -> Stop:
        return Stop(self._run_commands(self._processor.address, budget))

    def _step_traced(self, tracer: Tracer) -> Stop:
        """Run one packet, and record the bytes that the processor fetched, if it fetched any."""
        before, draws = (int(self.processor["counters"][name]) for name in ("command_packets", "command_draws"))
        stop = self._step(1)
        if self.processor["counters"]["command_packets"] > before:
            data = self.processor["packet"].tobytes()
            header = Header.decode(data)
            place = "the ring" if header.opcode < FIRST_USER_OPCODE else "the indirect buffer"
            detail = f"{PACKETS[header.opcode].__name__} at {self.processor['packet_address']:#x} in {place}"
            tracer.record("hw", "packet", detail, header.command)
        if self.processor["counters"]["command_draws"] > draws:
            state = self.processor["registers"]["state"]
            path = _DEPTH_PATHS[DepthPath(state["pipeline"]["depth_path"])]
            tracer.record(
                "hw", "depth", "HiZ, then " * bool(state["pipeline"]["uses_hiz"]) + path, int(state["draw"]["command"])
            )
        return stop

    def _run_batch(self) -> None:
        batch = self._batch.fields
        if groups := int(batch["grid"]["group_count"]):
            self.processor["counters"]["command_batches"] += 1
            self._run_phase("compute", "run_compute", groups, batch["grid"])
            batch["grid"]["group_count"] = 0
            return
        if chunks := int(batch["chunk_count"]):
            self._run_phase("geometry", "run_geometry", chunks)
        self.processor["counters"]["command_batches"] += bool(chunks or not batch["renders"])
        if self._is_tiled:
            self._run_tiler(chunks)
        elif chunks or not batch["renders"]:
            batch["binned_count"] = chunks
            self._render("pixels", "run_immediate")
        batch["draw_count"] *= bool(batch["binned_count"])
        batch["pass_is_open"], batch["is_closing"], batch["chunk_count"] = not batch["is_closing"], 0, 0

    def _run_tiler(self, chunks: int) -> None:
        batch, is_closing = self._batch.fields, int(self._batch.fields["is_closing"])
        self.parameters["end_chunk"] = batch["is_closing"] = 0
        while self.parameters["end_chunk"] < chunks and not self.fault["reports"]:
            self._run_phase("binning", "write_chunks", _unit("place_chunks")(self._batch.address))
            if self.parameters["end_chunk"] < chunks:
                self._render_partly("the parameter buffer is full")
        batch["is_closing"] = is_closing
        if is_closing:
            self._render("tiles", "run_tiles")
        elif batch["draw_count"] == DRAW_STATES and batch["binned_count"]:
            self._render_partly("the draw states are used up")

    def _render_partly(self, reason: str) -> None:
        self.processor["counters"]["tile_partial_renders"] += 1
        if self._tracer:
            self._tracer.record("hw", "partial render", reason, int(self._batch.fields["framebuffer"]["command"]))
        self._render("tiles", "run_tiles")

    def _render(self, name: str, unit: str) -> None:
        batch = self._batch.fields
        area, bits = batch["framebuffer"]["area"], int(batch["bin_bits"])
        bins = ((int(area["right"]) >> bits) + 1) * ((int(area["bottom"]) >> bits) + 1)
        self._run_phase(name, unit, bins * int(batch["framebuffer"]["layers"]))
        batch["renders"] += 1
        batch["binned_count"] = self.parameters["used"] = 0

    def _run_phase(self, name: str, unit: str, items: int, cause: Any = None) -> None:
        batch, before = self._batch.fields, self.counters() if self._tracer else {}
        batch["next_item"]["value"] = 0
        self._workers.run(_unit(unit), items)
        if self._tracer:
            work = [f"{key}={total - before[key]}" for key, total in self.counters().items() if total != before[key]]
            if cause is None:
                cause = batch["draws"][0]["draw"] if batch["draw_count"] == 1 else batch["framebuffer"]
            if work:
                self._tracer.record("hw", name, " ".join(work), int(cause["command"]))
