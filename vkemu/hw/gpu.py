"""The device as a kernel driver sees it: memory, registers, doorbells and interrupts."""

import itertools
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from queue import SimpleQueue

from vkemu.hw.batches import named
from vkemu.hw.engine import Engine
from vkemu.hw.memory.host import HostMemory
from vkemu.hw.ring_context import RingContext
from vkemu.hw.spec.profile import Profile
from vkemu.hw.spec.registers import Activity, Interrupt, Register
from vkemu.hw.spec.rings import EngineKind, RingDescriptor
from vkemu.hw.workers import available_cores
from vkemu.trace import Tracer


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
        self.memory = HostMemory(sum(profile.heap_bytes), huge_pages=True)
        self.interrupt_handler: Callable[[Interrupt, int], None] = lambda cause, source: None
        self.lock, self.holds = threading.RLock(), Counter[int]()
        self._kernel_page_table = 0
        self._engines: dict[int, Engine] = {}  # Each is built when it gets its first ring.
        self._rings: dict[int, RingContext] = {}
        self._requests: dict[int, _PageRequest] = {}
        self._request_numbers = itertools.count(1)
        self.is_powered = False  # While it is not, an engine's thread ends whenever it has no work.

    def read_register(self, register: Register, index: int = 0) -> int:
        group, _, name = register.name.lower().partition("_")
        with self.lock:
            if register is Register.RING_ACTIVITY:
                return self._activity(lambda ring: ring.number == index)
            if register is Register.SPACE_ACTIVITY:
                return self._activity(lambda ring: ring.page_table == index)
            if register is Register.PAGE_REQUEST:
                return next(iter(self._requests), 0)
            if group == "request":
                return int(getattr(self._requests[index], name))
            if group == "fault" and (ring := self._engines[index].halted_by):
                return ring.number if register is Register.FAULT_RING else int(ring.fault[name])
            return 0

    def write_register(self, register: Register, value: int, index: int = 0) -> None:
        if register is Register.POWER:
            self._power_off()
        elif register is Register.INVALIDATE_TLBS:
            self.invalidate()
        else:
            with self.lock:
                self._write(register, value, index)

    def counters(self, ring: int) -> dict[str, int]:
        """Of a ring that is mapped."""
        context = self._rings[ring]
        return named(context.counters) | {"scheduler.preemptions": context.preemptions}

    def _write(self, register: Register, value: int, index: int) -> None:
        if register is Register.DOORBELL and (ring := self._rings.get(index)):
            self._engines[ring.engine].ring_doorbell(ring, value)
        elif register is Register.POLL:
            self.poll()
        elif register is Register.MAP_RING:
            if ring := self._rings.pop(index, None):
                self._engines[ring.engine].remove(ring)
            if value:
                self._map_ring(index, RingDescriptor.decode(self.memory.bytes[value:][: RingDescriptor.SIZE].tobytes()))
        elif register is Register.HOLD_SPACE:
            self.holds[index] += 1
            for engine in self._engines.values():
                if engine.executing and engine.executing.page_table == index:
                    engine.workers.allow(0)
        elif register is Register.PAGE_REPLY:
            self._requests.pop(index).reply.put(value)
        elif register is Register.ENGINE_RESET:
            self._engines[index].halted_by = None
            self._engines[index].wake()
        elif register is Register.KERNEL_PAGE_TABLE:
            self._kernel_page_table = value

    def _map_ring(self, number: int, descriptor: RingDescriptor) -> None:
        if descriptor.engine not in self._engines:
            self._engines[descriptor.engine] = Engine(self, EngineKind(descriptor.engine))
        engine = self._engines[descriptor.engine]
        self.is_powered |= engine.kind is not EngineKind.PAGING
        shared = self.profile, self.memory, engine.ports, engine.workers, self.tracer
        self._rings[number] = RingContext(number, descriptor, self._kernel_page_table, *shared)
        engine.rings.append(self._rings[number])

    def _activity(self, is_chosen: Callable[[RingContext], bool]) -> Activity:
        """A ring that has faulted counts as ready until it is unmapped: the driver has yet to hear of it."""
        if any(each.executing and is_chosen(each.executing) for each in self._engines.values()):
            return Activity.EXECUTING | Activity.READY
        rings = filter(is_chosen, self._rings.values())
        return Activity.READY if any(each.is_ready or each.has_faulted for each in rings) else Activity(0)

    def _power_off(self) -> None:
        with self.lock:
            self.is_powered = False
            threads = [engine.power_off() for engine in self._engines.values()]
        for thread in filter(None, threads):
            thread.join()

    # What the engines call.

    def interrupt(self, cause: Interrupt, source: int) -> None:
        try:
            if self.tracer:
                name = f"the {EngineKind(source).name.lower()} engine" if cause is Interrupt.FAULT else f"ring {source}"
                self.tracer.record("hw", "interrupt", f"{cause.name} from {name}")
        finally:
            self.interrupt_handler(cause, source)

    def poll(self) -> None:
        """The caller has the lock."""
        for engine in self._engines.values():
            if any(ring.is_stalled for ring in engine.rings):
                engine.wake()

    def invalidate(self) -> None:
        for engine in list(self._engines.values()):
            engine.ports.invalidate_tlbs()

    def release(self, page_table: int) -> None:
        with self.lock:
            self.holds -= Counter([page_table])
            for engine in self._engines.values():
                engine.wake()

    def request_page(self, ring: int, address: int, command: int) -> int:
        """Hold the calling unit until the kernel driver replies."""
        request = _PageRequest(ring, address, command)
        if self.tracer:
            self.tracer.record("hw", "hold", f"a unit on ring {ring} has no page at {address:#x}", command)
        with self.lock:
            self._requests[next(self._request_numbers)] = request
        self.interrupt(Interrupt.PAGE_REQUEST, ring)
        reply = request.reply.get()
        if self.tracer and reply:
            self.tracer.record("hw", "resume", f"at {address:#x}", command)
        return reply
