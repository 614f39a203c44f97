"""The graphics engine: a command processor, the batch that it fills, and the workers that run it."""

from typing import Any

from vkemu.hw.library import library, native
from vkemu.hw.memory.host import HostMemory, HostStruct
from vkemu.hw.records.common import Counters, Fault
from vkemu.hw.records.graphics import REGION_SIZE, Batch, CommandProcessor, Stop
from vkemu.hw.spec.packet import FIRST_USER_OPCODE, PACKETS, Header
from vkemu.hw.spec.profile import Profile
from vkemu.hw.spec.registers import Client, FaultKind
from vkemu.hw.workers import Workers
from vkemu.trace import Tracer

_PACKET_BUDGET = 1 << 16


class Engine:
    def __init__(self, profile: Profile, memory: HostMemory, threads: int, tracer: Tracer | None) -> None:
        self._library, self._memory, self._tracer = library(), memory, tracer
        self._run_commands = native(self._library.addresses["run_commands"], 2)
        self._run_geometry = native(self._library.addresses["run_geometry"], 1)
        self._run_pixels = native(self._library.addresses["run_pixels"], 1)
        self._run_compute = native(self._library.addresses["run_compute"], 1)
        self._processor, self._batch, self._fault = HostStruct(CommandProcessor), HostStruct(Batch), HostStruct(Fault)
        self.processor, self.fault = self._processor.fields, self._fault.fields
        self._workers = Workers(threads)

        self.processor["batch"] = self._batch.address
        self._connect(self.processor["kernel_port"], Client.COMMAND_PROCESSOR)
        self._connect(self.processor["port"], Client.COMMAND_PROCESSOR)
        self._connect(self.processor["copy_port"], Client.COPY_UNIT)
        for state in self._workers.states:
            worker = state.fields
            worker["batch"] = self._batch.address
            worker["core"]["instruction_budget"] = profile.instruction_budget
            self._connect(worker["port"], Client.GEOMETRY_UNIT)
            self._connect(worker["core"]["port"], Client.SHADER_CORE)

    def _connect(self, port: Any, client: Client) -> None:
        port["services"], port["fault"], port["client"] = self._library.services, self._fault.address, client
        port["memory"], port["memory_size"] = self._memory.address, self._memory.bytes.size

    def run(self) -> Stop:
        """Go on until the ring is empty, a fence is signalled, or something faults."""
        while True:
            stop = self._step_traced(self._tracer) if self._tracer else self._step(_PACKET_BUDGET)
            if stop is Stop.BATCH:
                self._run_batch()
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
        self._empty_batch()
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
        before = int(self.processor["counters"]["command_packets"])
        stop = self._step(1)
        if self.processor["counters"]["command_packets"] > before:
            data = self.processor["packet"].tobytes()
            header = Header.decode(data)
            place = "the ring" if header.opcode < FIRST_USER_OPCODE else "the indirect buffer"
            detail = f"{PACKETS[header.opcode].__name__} at {self.processor['packet_address']:#x} in {place}"
            tracer.record("hw", "packet", detail, header.command)
        return stop

    def _run_batch(self) -> None:
        batch = self._batch.fields
        area = batch["framebuffer"]["area"]
        regions = (int(area["right"]) // REGION_SIZE + 1) * (int(area["bottom"]) // REGION_SIZE + 1)
        self.processor["counters"]["command_batches"] += 1
        phases = [("geometry", self._run_geometry, int(batch["chunk_count"])), ("pixels", self._run_pixels, regions)]
        if groups := int(batch["grid"]["group_count"]):
            phases = [("compute", self._run_compute, groups)]
        for name, unit, items in phases:
            before = self.counters() if self._tracer else {}
            batch["next_item"]["value"] = 0
            self._workers.run(unit, items)
            if self._tracer:
                self._trace_work(self._tracer, name, before)
        self._empty_batch()

    def _trace_work(self, tracer: Tracer, name: str, before: dict[str, int]) -> None:
        batch = self._batch.fields
        work = [f"{key}={total - before[key]}" for key, total in self.counters().items() if total != before[key]]
        cause = batch["draws"][0]["draw"] if batch["draw_count"] == 1 else batch["framebuffer"]
        cause = batch["grid"] if name == "compute" else cause
        if work:
            tracer.record("hw", name, " ".join(work), int(cause["command"]))

    def _empty_batch(self) -> None:
        batch = self._batch.fields
        batch["draw_count"] = batch["chunk_count"] = batch["clear"] = batch["grid"]["group_count"] = 0
