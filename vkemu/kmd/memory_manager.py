"""Allocates and frees for every address space of one GPU, and answers its page requests."""

import contextlib
import gc
import logging
import threading
import time
from collections import deque
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vkemu.errors import DeviceLostError, OutOfMemoryError
from vkemu.hw.gpu import Gpu
from vkemu.hw.spec.layout import round_up
from vkemu.hw.spec.packets import ReleaseSpace
from vkemu.hw.spec.paging import PAGE_SIZE
from vkemu.hw.spec.registers import Activity, Register
from vkemu.kmd.address_space import AddressSpace, Allocation, Placement
from vkemu.kmd.managed import ManagedPages
from vkemu.kmd.pager import Pager
from vkemu.kmd.physical import Heap, PhysicalMemory
from vkemu.kmd.unbroken import listener_refusal, unbroken
from vkemu.kmd.usage_trace import trace_usage

_log = logging.getLogger("vkemu")
_POLL_SECONDS = 0.0005
_LISTENER_SECONDS = 5.0  # A thread that keeps the lock from a listener for this long is waiting for that listener.


class Budget(NamedTuple):
    budget: int
    usage: int


class _Window:
    """Becomes an array's base, and so pins the allocation for as long as the array or any view of it lives."""

    def __init__(self, contents: NDArray[np.uint8], owner: object) -> None:
        self._contents, self._owner, self.__array_interface__ = contents, owner, contents.__array_interface__


class MemoryManager:
    """A unit may be held for a page, which takes the lock. So nothing waits for an engine's work while it has that."""

    def __init__(self, gpu: Gpu) -> None:
        self.gpu, self._lock, self.physical = gpu, threading.RLock(), PhysicalMemory(gpu)
        self.has_vram = not gpu.profile.unified
        self.kernel = AddressSpace(self.physical)
        gpu.write_register(Register.KERNEL_PAGE_TABLE, self.kernel.tables.root)
        self.pager = Pager(gpu, self.physical, self.kernel)
        self.managed = ManagedPages(gpu, self.physical, self.pager)
        self.spaces: list[AddressSpace] = []
        self._freed: deque[Allocation] = deque()
        self._unmapped: list[Allocation] = []  # Their memory is not free yet: a unit or the host may still point at it.
        self._has_warned_of_capture = False

    @property
    def is_in_listener(self) -> bool:
        """If so, nothing can be paged until this thread has left the listener."""
        return bool(self.gpu.tracer and self.gpu.tracer.is_listening)

    @contextlib.contextmanager
    def settled(self) -> Iterator[None]:
        """Hold the lock, with nothing moving, and all that has been freed taken back."""
        if self.is_in_listener:
            with self._locked_by_listener():
                yield
            return
        with self._lock:
            self.pager.settle()
            self._reclaim()
            yield

    @contextlib.contextmanager
    def _locked_by_listener(self) -> Iterator[None]:
        assert self.gpu.tracer
        is_moving = self.gpu.tracer.puts_errors_off or not self.pager.is_idle
        if is_moving or not self._lock.acquire(timeout=_LISTENER_SECONDS):
            raise listener_refusal()
        try:
            if not self.pager.is_idle:
                raise listener_refusal()
            yield
        finally:
            self._lock.release()

    def open_space(self) -> AddressSpace:
        with self.settled():
            self.spaces.append(AddressSpace(self.physical))
            return self.spaces[-1]

    def close_space(self, space: AddressSpace) -> None:
        """Its rings are gone, and their work has ended."""
        with self.settled():
            self._freed += (each for each in space.allocations if not each.outlives_context)
            for each in space.allocations:
                if each.pages and each.outlives_context:
                    self.managed.send_home(self.managed.pages_of(each, 0, each.size))
            self._reclaim()
            space.is_closed = True
            self.spaces.remove(space)
            space.tables.release()

    def allocate(
        self, space: AddressSpace, size: int, placement: Placement, label: str, *, low: bool = False
    ) -> Allocation:
        """With `low`, the address fits 32 bits. The memory is zero."""
        size = round_up(size, PAGE_SIZE)
        if self.physical.recorder and placement in (Placement.LAZY, Placement.MANAGED):  # A replay serves no faults.
            if placement is Placement.MANAGED and self.has_vram and not self._has_warned_of_capture:
                self._has_warned_of_capture = True
                _log.warning("while a device captures, managed memory such as %r is resident, and never faults", label)
            placement = Placement.LOCAL if size <= self.physical.sizes[Heap.VRAM] else Placement.SYSTEM
        if not self.has_vram and placement is not Placement.LAZY:
            placement = Placement.SYSTEM
        try:
            return self._allocate(space, size, placement, label, low)
        except OutOfMemoryError:
            if self.is_in_listener:
                raise
            gc.collect()  # Objects that the program has dropped may still hold memory.
            self._outwait_stale_translations()
        return self._allocate(space, size, placement, label, low)

    def free(self, allocation: Allocation) -> None:
        """The garbage collector may call this at any point, so it only queues."""
        self._freed.append(allocation)

    def map(self, allocation: Allocation, owner: object = None) -> NDArray[np.uint8]:
        """The host's window on it, which keeps `owner` alive. Managed pages come home for it."""
        if self.is_in_listener:
            with contextlib.nullcontext() if allocation.placement is Placement.SYSTEM else self.settled():
                return self._open_window(allocation, owner)
        with self._lock:
            self.pager.settle()
            return self._open_window(allocation, owner)

    def _open_window(self, allocation: Allocation, owner: object) -> NDArray[np.uint8]:
        if allocation.physical is None or allocation.is_freed:
            raise DeviceLostError(f"{allocation.label!r} has no memory: it has been freed, or its device closed")
        if allocation.pages:
            self.managed.send_home(self.managed.pages_of(allocation, 0, allocation.size))
        window = _Window(self.physical.view(allocation.physical, allocation.size, is_drivers=owner is None), owner)
        allocation.windows.add(window)
        return np.asarray(window)

    def prefetch(self, allocation: Allocation, start: int, size: int) -> None:
        with self.settled():
            if allocation.placement is Placement.MANAGED and not (allocation.is_freed or allocation.space.is_closed):
                self.managed.prefetch(self.managed.pages_of(allocation, start, size))

    def serve_request(self, space: AddressSpace, address: int) -> bool:
        """Returns whether the access should be tried again."""
        with self._lock:
            self.pager.settle()
            allocation = space.find(address)
            if allocation is None or allocation.is_freed:
                return False
            if allocation.placement is Placement.MANAGED:
                self.managed.serve_fault(allocation, address - allocation.address)
                self.pager.settle()
            elif allocation.physical is None:
                with contextlib.suppress(OutOfMemoryError):
                    self._back(allocation)
            return allocation.physical is not None

    def vram_bytes(self, allocation: Allocation) -> int:
        with contextlib.nullcontext() if self.is_in_listener else self._lock:
            if allocation.placement is Placement.MANAGED:
                return sum(page.size for page in list(self.managed.resident) if page.allocation is allocation)
            physical = allocation.physical
            return allocation.size if physical is not None and self.physical.heap_of(physical) is Heap.VRAM else 0

    def budget(self, space: AddressSpace, heap: Heap) -> Budget:
        """A context can count on what it has, and on what nobody has."""
        with contextlib.nullcontext() if self.is_in_listener else self.settled():
            return Budget(space.usage[heap] + self.physical.holes[heap].free_bytes, space.usage[heap])

    def describe(self, space: AddressSpace, address: int) -> str:
        with contextlib.nullcontext() if self.is_in_listener else self._lock:
            return space.describe(address)

    @contextlib.contextmanager
    def paused(self, spaces: Collection[AddressSpace]) -> Iterator[None]:
        """Like `settled`, with no unit at work in the spaces. They go on after the paging that the block queues."""
        roots = [space.tables.root for space in spaces]
        with unbroken(self.gpu.tracer) as answer_ctrl_c:
            for root in roots:
                self.gpu.write_register(Register.HOLD_SPACE, 1, root)
            try:
                while any(map(self._is_executing, spaces)):  # Without the lock: a unit may need it for a page.
                    answer_ctrl_c()
                    time.sleep(_POLL_SECONDS)
                with self.settled():
                    yield
            finally:
                with self._lock:
                    self.pager.queue(ReleaseSpace(page_table=root) for root in roots)
                    self.pager.flush()

    def _is_executing(self, space: AddressSpace) -> bool:
        """The kernel's own allocations are freed only after the ring that used them has stopped."""
        activity = self.gpu.read_register(Register.SPACE_ACTIVITY, space.tables.root)
        return bool(activity & Activity.EXECUTING) and not space.is_closed

    def _allocate(self, space: AddressSpace, size: int, placement: Placement, label: str, low: bool) -> Allocation:
        with self.settled():
            if space.is_closed:
                raise DeviceLostError("the device is closed")
            largest = Heap.VRAM if placement is Placement.LOCAL else Heap.SYSTEM
            if size > self.physical.sizes[largest]:
                raise self.physical.shortage(size, label, largest)
            allocation = space.add(size, placement, label, low=low)
            try:
                space.tables.prepare(allocation.address, size, small_pages=placement is Placement.MANAGED)
                if placement is not Placement.LAZY:
                    self._back(allocation)
            except BaseException:
                self.free(allocation) if allocation.physical is not None else space.remove(allocation)
                raise
            return allocation

    def _back(self, allocation: Allocation) -> None:
        space, size, placement = allocation.space, allocation.size, allocation.placement
        prefers_vram = self.has_vram and placement in (Placement.LOCAL, Placement.LAZY)
        heaps = [Heap.VRAM, Heap.SYSTEM] if prefers_vram else [Heap.SYSTEM]
        physical = allocation.physical = self.physical.allocate(size, allocation.label, *heaps)
        heap = self.physical.heap_of(physical)
        space.usage[heap] += size
        if placement is Placement.LOCAL and heap is Heap.SYSTEM:
            space.displaced.add(allocation)
        if placement is not Placement.MANAGED:
            space.tables.apply(space.tables.mapping(allocation.address, physical, size))
            if self.gpu.tracer:
                place = f"{allocation.address:#x} -> {heap.value} {physical:#x}"
                trace_usage(self.gpu, space, "map", f"{allocation.label!r}: {size} bytes at {place}")

    def _reclaim(self) -> None:
        while self._freed:
            allocation = self._freed.popleft()
            if not allocation.is_freed:
                allocation.is_freed, space = True, allocation.space
                if allocation.pages:
                    self.managed.send_home(self.managed.pages_of(allocation, 0, allocation.size), keep_contents=False)
                elif not space.is_closed:
                    space.tables.apply(space.tables.unmapping(allocation.address, allocation.size))
                space.remove(allocation)
                self._unmapped.append(allocation)
        if self._unmapped:
            busy = {space for space in {each.space for each in self._unmapped} if self._is_executing(space)}
            unmapped, self._unmapped, freed = self._unmapped, [], []
            for each in unmapped:
                if each.space in busy or each.windows:
                    self._unmapped.append(each)
                elif each.physical is not None:
                    each.space.usage[self.physical.heap_of(each.physical)] -= each.size
                    self.physical.free(each.physical, each.size)
                    each.physical = None
                    freed.append(each)
            for each in freed if self.gpu.tracer else ():
                trace_usage(self.gpu, each.space, "free", f"{each.label!r}: {each.size} bytes")

    def _outwait_stale_translations(self) -> None:
        """Take back what was freed under running work."""
        with self.settled():
            spaces = {each.space for each in self._unmapped if not each.windows}
        for space in spaces:
            with self.paused([space]):
                pass
