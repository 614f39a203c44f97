"""A context: what the kernel driver keeps for one device, as it would for a process. It is lost alone."""

from __future__ import annotations

import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vkemu.errors import DeadlockError, DeviceLostError
from vkemu.hw.spec.limits import PARAMETER_RESERVE
from vkemu.hw.spec.paging import PAGE_SIZE
from vkemu.hw.spec.registers import Activity, Register
from vkemu.hw.spec.reports import Report
from vkemu.hw.spec.rings import EngineKind, RingDescriptor
from vkemu.kmd import waits
from vkemu.kmd.address_space import Allocation, Placement
from vkemu.kmd.pause import STANDSTILL
from vkemu.kmd.physical import Heap
from vkemu.kmd.ring import STATUS_BYTES, Ring

if TYPE_CHECKING:
    from vkemu.kmd.driver import KernelDriver
    from vkemu.kmd.queues import RingQueue

_FENCE_OFFSET = STATUS_BYTES - 16  # A queue's fence follows its ring's status.
_PAGING_COUNTERS = "paging.bytes_in", "paging.bytes_out", "paging.faults"


class _MappedRing(NamedTuple):
    queue: RingQueue
    allocations: list[Allocation]


class Context:
    def __init__(self, driver: KernelDriver) -> None:
        self.driver, self.memory, self._gpu = driver, driver.memory, driver.gpu
        self.space = self.memory.open_space()
        self.rings: dict[int, _MappedRing] = {}
        self.lost: DeviceLostError | None = None
        # The layers above know what these are called, and messages are the better for it.
        self.name_value: Callable[[int, int], str | None] = lambda address, value: None
        self.name_command: Callable[[int], str | None] = lambda command: None
        self.on_report: Callable[[RingQueue, Report], None] = lambda queue, report: None
        self.reports: deque[Report] = deque(maxlen=1024)  # Another context's wait may run this one's work.
        self._reporting = threading.RLock()
        self._past_counters, self._lock = Counter[str](), threading.RLock()
        self._running: set[int] = set()  # The rings that the hardware has.

    def allocate(self, size: int, placement: Placement, label: str, *, low: bool = False) -> Allocation:
        return self.memory.allocate(self.space, size, placement, label, low=low)

    def map_ring(self, queue: RingQueue, priority: int, *, is_kernel: bool) -> tuple[Ring, int, NDArray[np.uint8]]:
        """Give a queue a ring with its doorbell. Returns that, and its fence's address and bytes."""
        memory, profile, number = self.memory, self._gpu.profile, self.driver.next_ring_number()
        space, size, owned = memory.kernel if is_kernel else self.space, profile.ring_kib << 10, list[Allocation]()
        descriptor = RingDescriptor(
            engine=queue.engine, is_kernel=is_kernel, priority=priority, page_table=self.space.tables.root
        )
        try:
            owned.append(memory.allocate(space, size, Placement.SYSTEM, f"ring {number}"))
            owned.append(memory.allocate(memory.kernel, PAGE_SIZE, Placement.SYSTEM, f"descriptor of ring {number}"))
            if profile.tiled and queue.engine is EngineKind.GRAPHICS:
                descriptor.parameter_bytes = min(profile.parameter_kib << 10, memory.physical.sizes[Heap.SYSTEM] // 4)
                length = descriptor.parameter_bytes + PARAMETER_RESERVE
                owned.append(memory.allocate(memory.kernel, length, Placement.SYSTEM, "parameter buffer"))
                descriptor.parameters = owned[-1].address
            storage, record = owned[:2]
            assert storage.physical is not None and record.physical is not None
            descriptor.address, descriptor.length = storage.address + STATUS_BYTES, size - STATUS_BYTES
            descriptor.status, contents = storage.physical, memory.map(storage)[:size]
            memory.map(record)[: descriptor.SIZE] = np.frombuffer(descriptor.encode(), np.uint8)
            with self._lock:
                self.raise_if_lost()
                self.rings[number] = _MappedRing(queue, owned)
                self._running.add(number)
                self._gpu.write_register(Register.MAP_RING, record.physical, number)
        except BaseException:
            self._stop_ring(number)
            self.rings.pop(number, None)
            for each in owned:
                memory.free(each)
            raise
        self.trace("queue", f"{queue.name} has ring {number}, on the {queue.engine.name.lower()} engine")
        doorbell = partial(self._gpu.write_register, Register.DOORBELL, index=number)
        ring = Ring(number, contents, doorbell, "kmd" if is_kernel else "umd", self._gpu)
        return ring, storage.address + _FENCE_OFFSET, contents[_FENCE_OFFSET:STATUS_BYTES]

    def unmap_ring(self, number: int) -> None:
        """Abandon its work, and free its memory."""
        self._stop_ring(number)
        while self._gpu.read_register(Register.RING_ACTIVITY, number) & Activity.EXECUTING:
            time.sleep(waits.POLL_SECONDS)
        if mapped := self.rings.pop(number, None):
            for each in mapped.allocations:
                self.memory.free(each)

    def poll(self) -> None:
        """The host has written a value that a ring may be waiting for."""
        self._gpu.write_register(Register.POLL, 1)
        self.driver.wake_waiters()

    def wait(
        self, is_done: Callable[[], bool], goal: object, timeout: float | None = None, *, is_polled: bool = False
    ) -> bool:
        """Returns False if the time ran out. `goal` says what is awaited. With `is_polled`, no interrupt will tell."""

        def has_ended() -> bool:
            if is_done():
                return True
            self.raise_if_lost()
            return False

        def diagnose() -> str | None:
            stalls = STANDSTILL if self.driver.pause else self._stalls()
            return None if stalls is None or self.lost or is_done() else f"The host is waiting for {goal}. {stalls}"

        if timeout is None and self.memory.is_in_listener and not has_ended():
            raise DeadlockError(
                f"a tracer's listener cannot wait for {goal}: the GPU stops at its next event until it returns."
            )
        if timeout is None and (pause := self.driver.pause) and not has_ended():
            pause.refuse_wait(goal)
        run_gpu = partial(self._run_gpu, has_ended, self._deadline(timeout)) if self.driver.takes_turns else None
        return waits.wait(self.driver.changed, has_ended, diagnose, timeout, is_polled=is_polled, run_gpu=run_gpu)

    @property
    def is_stalled(self) -> bool:
        """Whether none of its queues can go on without the host."""
        return self._stalls() is not None

    def let_time_pass(self) -> None:
        """The host asks how far the GPU has got. If the two take turns, only that makes it get any further."""
        if self.driver.takes_turns:
            self._run_gpu(lambda: False, self._deadline(0))

    @property
    def host_cycles(self) -> int:
        return self._gpu.read_register(Register.CLOCK)

    def spend_host_cycles(self, cycles: int) -> None:
        self.driver.pass_host_work(cycles)
        self.hand_on_reports()

    def _deadline(self, timeout: float | None) -> int:
        """In timed mode, a time-out is in the GPU's seconds, so that no result depends on the host's speed."""
        if timeout is None:
            return waits.FOREVER
        profile, now = self._gpu.profile, self._gpu.read_register(Register.CLOCK)
        return int(min(now + max(timeout * profile.clock_mhz * 1e6, profile.poll_cycles), waits.FOREVER))

    def _run_gpu(self, is_done: Callable[[], bool], deadline: int) -> bool:
        """Returns False if it came to the deadline first."""
        try:
            while not is_done() and self.driver.advance(deadline):
                if self._gpu.read_register(Register.CLOCK) >= deadline:
                    return is_done()
                self.hand_on_reports()
            return True
        finally:
            self.hand_on_reports()

    def hand_on_reports(self) -> None:
        with self._reporting:
            while self.reports and not self.memory.is_in_listener:
                if mapped := self.rings.get((report := self.reports.popleft()).ring):
                    self.on_report(mapped.queue, report)

    def counters(self) -> dict[str, int]:
        with self._lock:
            totals = self._past_counters.copy()
            for number in self._running:
                totals.update(self._gpu.counters(number))
        return dict(totals) | {name: self.space.counters[name] for name in _PAGING_COUNTERS}

    def raise_if_lost(self) -> None:
        if self.lost:
            raise DeviceLostError(str(self.lost), command=self.lost.command)

    def lose(self, reason: str, command: int = 0) -> None:
        """Take all its rings off the engines, abandoning their work."""
        with self._lock:
            self.lost = self.lost or DeviceLostError(reason, command=command)
            for number in list(self._running):
                self._stop_ring(number)
        self.driver.wake_waiters()

    def close(self) -> None:
        self.driver.close_context(self)

    def trace(self, name: str, detail: str) -> None:
        if self._gpu.tracer:
            self._gpu.tracer.record("kmd", name, detail)

    def describe_wait(self, address: int, value: int) -> str:
        value %= 1 << 64
        place = f"{value} at {address:#x} ({self.memory.describe(self.space, address)})"
        return self.name_value(address, value) or place

    def _stop_ring(self, number: int) -> None:
        with self._lock:
            if number in self._running:
                self._running.remove(number)
                self._past_counters.update(self._gpu.counters(number))
                self._gpu.write_register(Register.MAP_RING, 0, number)

    def _stalls(self) -> str | None:
        """What each queue waits for, if none of them can go on by itself."""
        if not self.memory.pager.is_idle or self._gpu.read_register(Register.SPACE_ACTIVITY, self.space.tables.root):
            return None
        sentences = []
        for queue, _ in list(self.rings.values()):
            queue.read_fence()  # Its interrupt may be on the way.
            if (status := queue.ring.status).wait_address:
                awaited = self.describe_wait(status.wait_address, status.wait_value)
                sentences.append(f"{queue.name} is waiting for {awaited}.")
        return " ".join(sentences) or "Every queue is idle."
