"""All that an engine keeps for one ring. Switching rings is pointing the workers at another of these."""

import numpy as np
from numpy.typing import NDArray

from vkemu.hw.batches import BatchRunner
from vkemu.hw.memory.host import HostMemory, HostStruct
from vkemu.hw.ports import Ports, unit
from vkemu.hw.records.common import Fault
from vkemu.hw.records.draws import DepthPath
from vkemu.hw.records.graphics import CommandProcessor, Stop
from vkemu.hw.spec.packet import PACKETS, Header, Packet
from vkemu.hw.spec.packets import SignalValue, WaitValue
from vkemu.hw.spec.profile import Profile
from vkemu.hw.spec.registers import Client, FaultKind
from vkemu.hw.spec.rings import Preemption, RingDescriptor, RingStatus
from vkemu.hw.workers import COUNTER_NAMES, Workers, counters_in
from vkemu.trace import Tracer

_PACKET_BUDGET, _PREEMPTIBLE_PACKET_BUDGET = 1 << 16, 8
_PACKETS, _DRAWS, _COPIED, _INSTRUCTIONS = map(
    COUNTER_NAMES.index, ("command_packets", "command_draws", "copy_bytes", "shader_wave_instructions")
)
_INTERRUPT_OFFSET, _ENDS_OFFSET = (SignalValue.FIELDS[name][0] for name in ("interrupt", "ends_submission"))
_DEPTH_PATHS = {
    DepthPath.NO_TEST: "none: neither depth nor stencil is tested",
    DepthPath.EARLY: "early Z: the shader cannot change the outcome",
    DepthPath.EARLY_BY_REQUEST: "early Z: the shader asks for early_fragment_tests",
    DepthPath.LATE_FOR_DEPTH_EXPORT: "late Z: the shader exports depth",
    DepthPath.LATE_FOR_SIDE_EFFECTS: "late Z: the shader writes memory",
    DepthPath.LATE_FOR_DISCARD: "late Z: the shader may discard samples, and depth or stencil is written",
}


class RingContext:
    def __init__(
        self,
        number: int,
        descriptor: RingDescriptor,
        kernel_page_table: int,
        profile: Profile,
        memory: HostMemory,
        ports: Ports,
        workers: Workers,
        tracer: Tracer | None,
    ) -> None:
        self.number, self.engine, self._tracer = number, descriptor.engine, tracer
        self.priority, self.page_table = descriptor.priority, descriptor.page_table
        self.write_pointer = self.last_turn = self.preemptions = 0
        self.is_stalled = self._is_busy = self._has_ended_submission = False
        self._status = memory.bytes[descriptor.status :][: RingStatus.SIZE].view(np.int64)
        self._struct, self._fault = HostStruct(CommandProcessor), HostStruct(Fault)
        self._processor, self.fault = self._struct.fields, self._fault.fields
        self._fetched, self._worked = counters_in(self._struct), np.zeros(len(COUNTER_NAMES), np.int64)
        fault = self.fault
        self._batch = BatchRunner(profile, workers, self._worked, lambda: bool(fault["reports"]), tracer)

        processor, parameters = self._processor, self._batch.parameters
        processor["batch"], self._batch.fields["page_table"] = self._batch.address, self.page_table
        processor["engine"], processor["is_kernel"] = descriptor.engine, descriptor.is_kernel
        processor["ring_base"], processor["ring_size"] = descriptor.address, descriptor.length
        parameters["address"], parameters["size"] = descriptor.parameters, descriptor.parameter_bytes
        for port, client, page_table in (
            (processor["kernel_port"], Client.COMMAND_PROCESSOR, kernel_page_table),
            (processor["port"], Client.COMMAND_PROCESSOR, self.page_table),
            (processor["copy_port"], Client.COPY_UNIT, self.page_table),
            (parameters["port"], Client.GEOMETRY_UNIT, kernel_page_table),
        ):
            ports.connect(port, client)
            port["page_table"], port["fault"] = page_table, self._fault.address

    def attach(self, workers: Workers) -> None:
        workers.attach(self._batch.address, self._fault.address)

    def fail(self, kind: FaultKind) -> None:
        """Every unit stops soon after. Any thread may call this."""
        self.fault["kind"], self.fault["reports"] = kind, 1

    @property
    def has_faulted(self) -> bool:
        return bool(self.fault["reports"])

    @property
    def is_ready(self) -> bool:
        if self.has_faulted:
            return False
        if self.is_stalled:
            return unit("has_arrived")(self._struct.address) != 0
        return self._is_busy or self._processor["read_pointer"] < self.write_pointer

    @property
    def counters(self) -> NDArray[np.int64]:
        return self._fetched + self._worked

    @property
    def work(self) -> int:
        """Time slices are measured in this, so that they do not depend on the host's speed."""
        return int(self._worked[_INSTRUCTIONS] + 16 * self._fetched[_PACKETS] + self._fetched[_COPIED] // 128)

    @property
    def packet(self) -> Packet:
        """The one that was fetched last."""
        data = self._processor["packet"].tobytes()
        return PACKETS[Header.decode(data).opcode].decode(data)

    @property
    def signal_interrupts(self) -> bool:
        return bool(self._processor["packet"][_INTERRUPT_OFFSET])

    @property
    def place(self) -> Preemption:
        """The coarsest kind of preemption that could leave the ring where it is now."""
        processor = self._processor
        if self._batch.is_in_dispatch or (processor["holding"] and any(processor["progress"].tobytes())):
            return Preemption.WORKGROUP
        return Preemption.SUBMISSION if self._has_ended_submission else Preemption.DRAW

    def step(self, *, is_preemptible: bool) -> Stop:
        """Run packets up to the end of a batch, or to some other stop. No translation outlives a step."""
        processor, stop = self._processor, Stop.BATCH
        processor["write_pointer"], processor["is_preemptible"] = self.write_pointer, is_preemptible
        if not self._batch.is_in_dispatch:
            budget = _PREEMPTIBLE_PACKET_BUDGET if is_preemptible else _PACKET_BUDGET
            stop = self._run_traced(self._tracer, budget) if self._tracer else self._run_packets(budget)
        if stop is Stop.BATCH:
            self._batch.run()
        is_in_buffer = processor["buffer_address"] < processor["buffer_end"] or processor["return_end"]
        self._is_busy = bool(is_in_buffer or processor["holding"] or self._batch.is_in_dispatch)
        self._has_ended_submission = stop is Stop.SIGNAL and bool(processor["packet"][_ENDS_OFFSET])
        self.is_stalled = stop is Stop.WAIT
        wait = WaitValue.decode(processor["packet"].tobytes()) if self.is_stalled else None
        self._status[:] = processor["read_pointer"], wait.address if wait else 0, wait.value if wait else 0
        return stop

    def _run_packets(self, budget: int) -> Stop:
        return Stop(unit("run_commands", 2)(self._struct.address, budget))

    def _run_traced(self, tracer: Tracer, budget: int) -> Stop:
        """Packet by packet, recording the bytes that the processor fetched."""
        processor, stop = self._processor, Stop.BUDGET
        while budget and stop is Stop.BUDGET:
            packets, draws, read_pointer = self._fetched[_PACKETS], self._fetched[_DRAWS], processor["read_pointer"]
            stop, budget = self._run_packets(1), budget - 1
            if self._fetched[_PACKETS] > packets:
                header = Header.decode(processor["packet"].tobytes())
                place = f"ring {self.number}" if processor["read_pointer"] > read_pointer else "the indirect buffer"
                detail = f"{PACKETS[header.opcode].__name__} at {processor['packet_address']:#x} in {place}"
                tracer.record("hw", "packet", detail, header.command)
            if self._fetched[_DRAWS] > draws:
                state = processor["registers"]["state"]
                path = _DEPTH_PATHS[DepthPath(state["pipeline"]["depth_path"])]
                detail = "HiZ, then " * bool(state["pipeline"]["uses_hiz"]) + path
                tracer.record("hw", "depth", detail, int(state["draw"]["command"]))
        return stop
