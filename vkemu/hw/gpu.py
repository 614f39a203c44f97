"""The device as a kernel driver sees it: memory, registers, doorbells and interrupts."""

import contextlib
import itertools
import logging
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from queue import SimpleQueue

from vkemu.errors import ValidationError
from vkemu.hw.batches import named
from vkemu.hw.debug_port import DebugPort
from vkemu.hw.engine import Engine
from vkemu.hw.memory.host import HostMemory
from vkemu.hw.ring_context import RingContext
from vkemu.hw.spec.debug import DebugRegister
from vkemu.hw.spec.inspection import Inspection, InspectionRequest
from vkemu.hw.spec.profile import Profile
from vkemu.hw.spec.registers import Activity, FaultKind, Interrupt, Register
from vkemu.hw.spec.reports import Report
from vkemu.hw.spec.rings import EngineKind, RingDescriptor
from vkemu.hw.timing.timeline import Timeline
from vkemu.hw.workers import available_cores
from vkemu.trace import TraceDepth, Tracer

_log = logging.getLogger("vkemu")


@dataclass
class _PageRequest:
    ring: int
    address: int
    command: int
    reply: SimpleQueue[int] = field(default_factory=SimpleQueue)


class Gpu:
    """Physical memory is VRAM, then system memory. The device's threads call `interrupt_handler`."""

    def __init__(self, profile: Profile, *, threads: int | None = None, tracer: Tracer | None = None) -> None:
        self.profile, self.threads, self.tracer = profile, threads or available_cores(), tracer
        if tracer:
            tracer.clock_mhz = profile.clock_mhz
        self.memory = HostMemory(sum(profile.heap_bytes), huge_pages=True)
        self.interrupt_handler: Callable[[Interrupt, int], None] = lambda cause, source: None
        self.lock, self.holds = threading.RLock(), Counter[int]()
        self.debug = DebugPort(self)
        self._kernel_page_table = 0
        self.engines: dict[int, Engine] = {}  # Each is built when it gets its first ring.
        self._rings: dict[int, RingContext] = {}
        self._requests: dict[int, _PageRequest] = {}
        self._request_numbers = itertools.count(1)
        self.is_powered = False  # While it is not, an engine's thread ends whenever it has no work.
        self.is_timed = False
        self.timeline: Timeline | None = None  # From when it is first in timed mode.

    def read_register(self, register: Register, index: int = 0) -> int:
        if register is Register.ADVANCE:
            return bool(self.is_timed and self.timeline and self.timeline.advance(index))
        if register is Register.CLOCK:
            return self.timeline.host_time if self.timeline else 0
        group, _, name = register.name.lower().partition("_")
        with self.lock:
            if register is Register.TIMED:
                return self.is_timed
            if register is Register.RING_ACTIVITY:
                return self._activity(lambda ring: ring.number == index)
            if register is Register.SPACE_ACTIVITY:
                return self._activity(lambda ring: ring.page_table == index)
            if register is Register.PAGE_REQUEST:
                return next(iter(self._requests), 0)
            if group == "request":
                return int(getattr(self._requests[index], name))
            if group == "fault" and (ring := self.engines[index].halted_by):
                return ring.number if register is Register.FAULT_RING else int(ring.fault[name])
            return 0

    def write_register(self, register: Register, value: int, index: int = 0) -> None:
        if register is Register.POWER:
            self._power_off()
        elif register is Register.INVALIDATE_TLBS:
            self.invalidate()
        elif register is Register.TIMED:
            self._switch_mode(is_timed=bool(value))
        else:
            with self.lock:
                self._write(register, value, index)
            if self.is_timed and self.timeline:
                self._tell_timeline(self.timeline, register, value, index)

    def counters(self, ring: int) -> dict[str, int]:
        if (context := self._rings.get(ring)) is None:
            return {}
        totals = Counter(named(context.counters) | {"scheduler.preemptions": context.preemptions})
        if self.timeline and ring in self.timeline.rings:
            totals.update(self.timeline.rings[ring].counters())
        return dict(totals)

    def inspect(
        self, request: InspectionRequest, page_table: int | None = None
    ) -> contextlib.AbstractContextManager[Inspection]:
        """Watch the work that starts in a `with` block: one address space's, or all. The GPU must be in timed mode."""
        if not (self.is_timed and self.timeline):
            raise ValidationError("inspect: the inspection unit works only in timed mode.")
        return self.timeline.inspector.inspecting(request, page_table)

    def take_reports(self) -> Iterator[Report]:
        """Of the submissions that have ended in timed mode."""
        with contextlib.suppress(IndexError):  # Any thread may take them.
            while self.timeline:
                yield self.timeline.reports.popleft()

    def _switch_mode(self, *, is_timed: bool) -> None:
        if is_timed and not self.timeline:
            self.timeline = Timeline(self)
        if self.timeline and is_timed != self.is_timed:
            self.timeline.shrink()
            with self.lock:
                self.is_timed = is_timed
                for ring in self._rings.values() if is_timed else ():
                    if ring.engine is not EngineKind.PAGING:
                        self.timeline.clock_lead += max(ring.fast_clock - self.timeline.clock, 0)
                for engine in self.engines.values():
                    engine.reconnect(self.timeline.clock)
                    for ring in engine.rings if is_timed and engine.kind is not EngineKind.PAGING else ():
                        self.timeline.add_ring(ring)

    def _tell_timeline(self, timeline: Timeline, register: Register, value: int, index: int) -> None:
        """The part of a write that needs the timeline's lock, which comes before this one's."""
        if register is Register.HOLD_SPACE:
            timeline.settle()
        elif register is Register.HOST_WORK:
            timeline.pass_host_work(value)
        elif register is Register.DOORBELL and (ring := self._rings.get(index)) and ring.engine is EngineKind.PAGING:
            timeline.page(self.engines[EngineKind.PAGING])

    def _write(self, register: Register, value: int, index: int) -> None:
        if register is Register.DOORBELL and (ring := self._rings.get(index)):
            if not (self.is_timed and self.timeline):
                self.engines[ring.engine].ring_doorbell(ring, value)
            elif ring.engine is EngineKind.PAGING:
                ring.write_pointer = value
            else:
                self.timeline.ring_doorbell(index, value)
        elif register is Register.POLL:
            self.poll()
        elif register is Register.MAP_RING:
            if ring := self._rings.pop(index, None):
                self.engines[ring.engine].remove(ring)
                if self.timeline:
                    self.timeline.remove_ring(index)
            if value:
                self._map_ring(index, RingDescriptor.decode(self.memory.bytes[value:][: RingDescriptor.SIZE].tobytes()))
        elif register is Register.HOLD_SPACE:
            self.holds[index] += 1
            for engine in self.engines.values():
                if engine.executing and engine.executing.page_table == index:
                    engine.workers.allow(0)
        elif register is Register.PAGE_REPLY:
            self._requests.pop(index).reply.put(value)
        elif register is Register.ENGINE_RESET:
            self.engines[index].halted_by = None
            self.engines[index].wake()
        elif register is Register.KERNEL_PAGE_TABLE:
            self._kernel_page_table = value

    def _map_ring(self, number: int, descriptor: RingDescriptor) -> None:
        if descriptor.engine not in self.engines:
            self.engines[descriptor.engine] = Engine(self, EngineKind(descriptor.engine))
        engine = self.engines[descriptor.engine]
        self.is_powered |= engine.kind is not EngineKind.PAGING
        shared = self.profile, self.memory, engine.ports, engine.workers, self
        self._rings[number] = RingContext(number, descriptor, self._kernel_page_table, *shared)
        engine.rings.append(self._rings[number])
        self._rings[number].clock_start = self.timeline.clock if self.timeline else 0
        if self.is_timed and self.timeline and engine.kind is not EngineKind.PAGING:
            self.timeline.add_ring(self._rings[number])

    def _activity(self, is_chosen: Callable[[RingContext], bool]) -> Activity:
        """A ring that has faulted counts as ready until it is unmapped: the driver has yet to hear of it."""
        if any(each.executing and is_chosen(each.executing) for each in self.engines.values()):
            return Activity.EXECUTING | Activity.READY
        rings, timed = filter(is_chosen, self._rings.values()), self.timeline and self.timeline.activity(is_chosen)
        is_ready = timed or any(each.is_ready or each.has_faulted for each in rings)
        return (Activity.READY if is_ready else Activity(0)) | (timed or Activity(0))

    def _power_off(self) -> None:
        self.debug.write_register(DebugRegister.HALT, 0)
        with self.lock:
            self.is_powered = False
            threads = [engine.power_off() for engine in self.engines.values()]
        for thread in filter(None, threads):
            thread.join()
        if self.timeline:
            self.timeline.wait_until_stopped()
            self.timeline.shrink()

    # What the engines call.

    def interrupt(self, cause: Interrupt, ring: RingContext) -> None:
        is_fault = cause is Interrupt.FAULT
        with contextlib.ExitStack() as stack:
            try:
                if tracer := ring.trace.tracer:
                    detail = f"{cause.name} from " + (f"the {ring.trace.track}" if is_fault else f"ring {ring.number}")
                    stack.enter_context(tracer.within(ring.trace.record("interrupt", detail, depth=TraceDepth.PACKET)))
            finally:
                self.interrupt_handler(cause, ring.engine if is_fault else ring.number)

    def poll(self) -> None:
        """The caller has the lock."""
        for engine in self.engines.values():
            if any(ring.is_stalled for ring in engine.rings):
                engine.wake()

    def invalidate(self) -> None:
        for engine in list(self.engines.values()):
            engine.ports.invalidate_tlbs()

    def release(self, page_table: int) -> None:
        with self.lock:
            self.holds -= Counter([page_table])
            for engine in self.engines.values():
                engine.wake()

    def request_page(self, ring: RingContext, address: int, command: int) -> int:
        """Hold the calling unit until the kernel driver replies."""
        try:
            return self._await_page(ring, address, command)
        except BaseException:  # It must not unwind into native code.
            _log.exception("the emulated GPU failed")
            ring.fail(FaultKind.HOST_FAILURE)
            return 0

    def _await_page(self, ring: RingContext, address: int, command: int) -> int:
        request = _PageRequest(ring.number, address, command)
        if ring.trace.tracer:
            ring.trace.record("hold", f"a unit on ring {ring.number} has no page at {address:#x}", command)
        with self.lock:
            self._requests[next(self._request_numbers)] = request
        self.interrupt(Interrupt.PAGE_REQUEST, ring)
        reply = request.reply.get()
        if ring.trace.tracer and reply:
            ring.trace.record("resume", f"at {address:#x}", command)
        return reply
