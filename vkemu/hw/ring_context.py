"""All that an engine keeps for one ring. Switching rings is pointing the workers at another of these."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from vkemu.hw.batches import BatchRunner
from vkemu.hw.memory.host import HostMemory, HostStruct
from vkemu.hw.ports import Ports, unit
from vkemu.hw.records.common import Fault
from vkemu.hw.records.draws import DepthPath, RatePath
from vkemu.hw.records.graphics import COPIED_BYTES_IN_WORK, PACKET_WORK, CommandProcessor, Stop
from vkemu.hw.ring_trace import RingTrace
from vkemu.hw.spec.limits import PARAMETER_RESERVE
from vkemu.hw.spec.packet import PACKETS, Header, Packet
from vkemu.hw.spec.packets import SignalValue, WaitValue
from vkemu.hw.spec.paging import PHYSICAL
from vkemu.hw.spec.profile import Profile
from vkemu.hw.spec.registers import Client, FaultKind
from vkemu.hw.spec.rings import Preemption, RingDescriptor, RingStatus
from vkemu.hw.spec.shading_rates import RATES, fragment_size
from vkemu.hw.workers import COUNTER_NAMES, Workers, counters_in
from vkemu.trace import Traced, TraceDepth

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
_FINE_RATES = {
    RatePath.FINE_FOR_SAMPLE_SHADING: "the shader runs for each sample",
    RatePath.FINE_FOR_SAMPLE_MASK: "the shader reads or writes its sample mask",
}


def _rate_of(state: Any) -> str:
    path, table = RatePath(state["pipeline"]["rate_path"]), int(state["pipeline"]["rates"])
    if path in _FINE_RATES:
        return f"1x1: {_FINE_RATES[path]}"
    rates = sorted({table >> 4 * texel & RATES - 1 for texel in range(1 if path is RatePath.FIXED else RATES)})
    sizes, side = (
        ["{}x{}".format(*fragment_size(each)) for each in rates],
        1 << int(state["rate_attachment"]["texel_bits"]),
    )
    return f"{' or '.join(sizes)} pixels" + (
        f", by the attachment for each {side}x{side}" if path is not RatePath.FIXED else ""
    )


class _Timed(Protocol):
    @property
    def work(self) -> int: ...

    def now(self) -> int: ...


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
        gpu: Traced,
    ) -> None:
        self.number, self.engine, self.trace = number, descriptor.engine, RingTrace(gpu, number, descriptor)
        self.priority, self.page_table = descriptor.priority, descriptor.page_table
        self._kernel_page_table, self.parameter_buffer = (
            kernel_page_table,
            (descriptor.parameters, descriptor.parameter_bytes),
        )
        self.clock_start, self._simds = 0, profile.cores * profile.simds_per_core
        self._sealed: HostMemory | None = None
        self.after_packet: Callable[[], None] | None = None  # What `step` gives `fetch` as `between`.
        self.write_pointer = self.last_turn = self.preemptions = self.submissions_ended = 0
        self.is_stalled = self._is_busy = self.has_ended_submission = False
        self._status = memory.bytes[descriptor.status :][: RingStatus.SIZE].view(np.int64)
        self._struct, self._fault = HostStruct(CommandProcessor), HostStruct(Fault)
        self.processor, self.fault = self._struct.fields, self._fault.fields
        self.processor_address, self.fault_address = self._struct.address, self._fault.address
        self.port_address = self._struct.address + CommandProcessor.FIELDS["port"][0]
        self.fetch_counters, fault = counters_in(self._struct), self.fault
        self.batch_counters, self._past_counters = np.zeros((2, len(COUNTER_NAMES)), np.int64)
        self._new_batch = partial(
            BatchRunner, profile, workers, self.batch_counters, lambda: bool(fault["reports"]), self.trace
        )
        processor, self.batch = self.processor, self._new_batch()
        processor["engine"], processor["is_kernel"] = descriptor.engine, descriptor.is_kernel
        processor["ring_base"], processor["ring_size"] = descriptor.address, descriptor.length
        self.connect(ports)

    def connect(self, ports: Ports, timed: _Timed | None = None) -> None:
        """To those of fast mode or of timed mode. The ring is idle."""
        self._ports, self._timed, processor = ports, timed, self.processor
        self.trace.clock = timed.now if timed else lambda: None
        self._past_counters += self.fetch_counters + self.batch_counters
        self.fetch_counters[:] = self.batch_counters[:] = 0
        self._connect(processor["kernel_port"], Client.COMMAND_PROCESSOR, self._kernel_page_table, is_direct=True)
        self._connect(processor["fetch_port"], Client.COMMAND_PROCESSOR, self.page_table, is_direct=True)
        self._connect(processor["port"], Client.COMMAND_PROCESSOR, self.page_table)
        self._connect(processor["copy_port"], Client.COPY_UNIT, self.page_table)
        self._use_batch()

    def swap_batch(self, spare: BatchRunner | None) -> BatchRunner:
        """Go on with another. Returns the one that it had."""
        old, self.batch = self.batch, spare or self._new_batch()
        for name in ("attachments", "framebuffer", "bin_bits"):
            self.batch.fields[name] = old.fields[name]
        self._use_batch()
        return old

    def _use_batch(self) -> None:
        parameters = self.batch.parameters
        self.processor["batch"], self.batch.fields["page_table"] = self.batch.address, self.page_table
        parameters["address"], parameters["size"] = self.parameter_buffer
        self._connect(parameters["port"], Client.GEOMETRY_UNIT, self._kernel_page_table, is_direct=True)
        if self._sealed:
            port = parameters["port"]
            port["page_table"], port["memory"], port["memory_size"] = (
                PHYSICAL,
                self._sealed.address,
                self._sealed.bytes.size,
            )

    def seal_parameters(self) -> None:
        """Move the parameter buffer to memory of its own, which nothing else can reach. The ring is idle."""
        size = self.parameter_buffer[1]
        self._sealed, self.parameter_buffer = HostMemory(size + PARAMETER_RESERVE), (0, size)
        self._sealed.commit(0, size + PARAMETER_RESERVE)
        self._use_batch()

    def _connect(self, port: Any, client: Client, page_table: int, *, is_direct: bool = False) -> None:
        self._ports.connect(port, client, is_direct=is_direct)
        port["page_table"], port["fault"] = page_table, self._fault.address

    def attach(self, workers: Workers) -> None:
        workers.attach(self.batch.address, self._fault.address)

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
        return self._is_busy or self.processor["read_pointer"] < self.write_pointer

    @property
    def reported_pointer(self) -> int:
        """The read pointer in its status."""
        return int(self._status[0])

    @property
    def is_in_packet(self) -> bool:
        """It has started one, and needs only time to finish it."""
        return bool(self.processor["holding"] and not self.is_stalled) or self.batch.is_unfinished

    @property
    def has_finished_packet(self) -> bool:
        """The one that was fetched last."""
        return not (self.processor["holding"] or self.batch.is_unfinished or self.has_faulted)

    @property
    def counters(self) -> NDArray[np.int64]:
        """Of what it has run in fast mode."""
        return self._past_counters + self.fetch_counters + self.batch_counters

    @property
    def work(self) -> int:
        """Time slices are measured in this, so that they do not depend on the host's speed."""
        if self._timed:
            return self._timed.work
        return int(self.batch_counters[_INSTRUCTIONS]) + self._fetch_work

    @property
    def _fetch_work(self) -> int:
        return int(PACKET_WORK * self.fetch_counters[_PACKETS] + self.fetch_counters[_COPIED] // COPIED_BYTES_IN_WORK)

    @property
    def fast_clock(self) -> int:
        """What a timestamp gives in fast mode: the ring's work, with every SIMD taking a share of the shaders'."""
        return self._shader_clock + self._fetch_work

    @property
    def _shader_clock(self) -> int:
        return self.clock_start + int(self.batch_counters[_INSTRUCTIONS]) // self._simds

    @property
    def packet(self) -> Packet:
        """The one that was fetched last."""
        data = self.processor["packet"].tobytes()
        return PACKETS[Header.decode(data).opcode].decode(data)

    @property
    def signal_interrupts(self) -> bool:
        return bool(self.processor["packet"][_INTERRUPT_OFFSET])

    @property
    def place(self) -> Preemption:
        """The coarsest kind of preemption that could leave the ring where it is now."""
        processor = self.processor
        if self.batch.is_unfinished or (processor["holding"] and any(processor["progress"].tobytes())):
            return Preemption.WORKGROUP
        return Preemption.SUBMISSION if self.has_ended_submission else Preemption.DRAW

    def step(self, *, is_preemptible: bool, is_single: bool = False) -> Stop:
        """Run packets up to the end of a batch, or to some other stop. No translation outlives a step."""
        stop = (
            Stop.BATCH
            if self.batch.is_unfinished
            else self.fetch(is_preemptible=is_preemptible, is_single=is_single, between=self.after_packet)
        )
        if stop is Stop.BATCH:
            self.batch.run()
        self.end_step(stop)
        return stop

    def fetch(
        self, *, is_preemptible: bool, is_single: bool = False, between: Callable[[], None] | None = None
    ) -> Stop:
        """It calls `between` after each packet that gives it no reason to stop."""
        self.processor["write_pointer"], self.processor["is_preemptible"] = self.write_pointer, is_preemptible
        self.processor["clock"] = self._shader_clock
        budget = 1 if is_single else _PREEMPTIBLE_PACKET_BUDGET if is_preemptible else _PACKET_BUDGET
        run = self._run_traced if self.trace.tracer else self.run_packets
        if between is None:
            return run(budget)
        for _ in range(budget):
            if (stop := run(1)) is not Stop.BUDGET:
                break
            between()
        return stop

    def end_step(self, stop: Stop) -> None:
        processor = self.processor
        is_in_buffer = processor["buffer_address"] < processor["buffer_end"] or processor["return_end"]
        self._is_busy = bool(is_in_buffer or processor["holding"] or self.batch.is_unfinished)
        self.has_ended_submission = stop is Stop.SIGNAL and bool(processor["packet"][_ENDS_OFFSET])
        self.submissions_ended += self.has_ended_submission
        self.is_stalled = stop is Stop.WAIT
        wait = WaitValue.decode(processor["packet"].tobytes()) if self.is_stalled else None
        self._status[:] = processor["read_pointer"], wait.address if wait else 0, wait.value if wait else 0

    def run_packets(self, budget: int) -> Stop:
        return Stop(unit("run_commands", 2)(self._struct.address, budget))

    def _run_traced(self, budget: int) -> Stop:
        """Packet by packet, recording the bytes that the processor fetched."""
        processor, stop = self.processor, Stop.BUDGET
        while budget and stop is Stop.BUDGET:
            packets, draws, read_pointer = (
                self.fetch_counters[_PACKETS],
                self.fetch_counters[_DRAWS],
                processor["read_pointer"],
            )
            stop, budget = self.run_packets(1), budget - 1
            if self.fetch_counters[_PACKETS] > packets:
                self._trace_packet(int(read_pointer) if processor["read_pointer"] > read_pointer else None)
            if self.fetch_counters[_DRAWS] > draws:
                state = processor["registers"]["state"]
                path = _DEPTH_PATHS[DepthPath(state["pipeline"]["depth_path"])]
                detail = ("HiZ, then " if state["pipeline"]["uses_hiz"] else "") + path
                self.trace.record("depth", detail, int(state["draw"]["command"]), depth=TraceDepth.PACKET)
                if state["pipeline"]["rate_path"]:
                    self.trace.record("rate", _rate_of(state), int(state["draw"]["command"]), depth=TraceDepth.PACKET)
        return stop

    def _trace_packet(self, place: int | None) -> None:
        header, address = Header.decode(self.processor["packet"].tobytes()), int(self.processor["packet_address"])
        try:
            packet = self.packet
        except ValueError:  # A field holds none of its values.
            packet = None
        self.trace.fetched(packet, PACKETS[header.opcode].__name__, header.command, address, place)
