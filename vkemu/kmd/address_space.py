"""A GPU address space, and the allocations that are mapped in it."""

import contextlib
import threading
from collections import deque
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vkemu.errors import OutOfMemoryError
from vkemu.hw.spec.descriptors import HANDLE_LIMIT
from vkemu.hw.spec.layout import round_up
from vkemu.hw.spec.paging import ADDRESS_BITS, LARGE_PAGE_SIZE, PAGE_SIZE
from vkemu.kmd.page_tables import PageTables
from vkemu.kmd.physical import Heap, PhysicalMemory
from vkemu.kmd.ranges import RangeAllocator
from vkemu.trace import Tracer


@dataclass(frozen=True, eq=False)
class Allocation:
    label: str
    address: int  # Virtual.
    physical: int
    size: int
    bytes: NDArray[np.uint8]  # The host's view.


@dataclass(eq=False)
class Reservation:
    """Addresses that get memory only when the GPU first touches them."""

    label: str
    address: int
    size: int
    backing: Allocation | None = None


class AddressSpace:
    """The first large page is never mapped, nor is the page after each allocation, so that strays fault."""

    def __init__(self, memory: PhysicalMemory, tracer: Tracer | None) -> None:
        self._memory, self._tracer, self._lock = memory, tracer, threading.Lock()
        self.tables = PageTables(memory)
        self._low = RangeAllocator(LARGE_PAGE_SIZE, HANDLE_LIMIT - LARGE_PAGE_SIZE)
        self._high = RangeAllocator(HANDLE_LIMIT, (1 << ADDRESS_BITS) - HANDLE_LIMIT)
        self._allocations: set[Allocation] = set()
        self._reservations: set[Reservation] = set()
        self._freed: deque[Allocation | Reservation] = deque()

    def allocate(self, size: int, heap: Heap, label: str, *, low: bool = False) -> Allocation:
        """With `low`, the address fits 32 bits."""
        with self._lock:
            reserved = self._reserve(size, label, low)
            try:
                return self._back(reserved, heap)
            except OutOfMemoryError:
                self.free(reserved)
                raise

    def reserve(self, size: int, label: str) -> Reservation:
        with self._lock:
            reserved = self._reserve(size, label, low=False)
            self._reservations.add(reserved)
        return reserved

    def commit(self, address: int) -> None:
        """Back the reservation that an address is in, if there is one and memory allows."""
        with self._lock, contextlib.suppress(OutOfMemoryError):
            for each in self._reservations:
                if each.backing is None and 0 <= address - each.address < each.size:
                    self._back(each, Heap.VRAM)

    def _reserve(self, size: int, label: str, low: bool) -> Reservation:
        self._reclaim()
        size = round_up(size, PAGE_SIZE)
        address = (self._low if low else self._high).allocate(size + PAGE_SIZE, _alignment(size))
        if address is None:
            raise OutOfMemoryError(f"the GPU's address space has no room for {label!r} ({size} bytes)")
        return Reservation(label, address, size)

    def _back(self, reserved: Reservation, heap: Heap) -> Allocation:
        label, address, size = reserved.label, reserved.address, reserved.size
        physical = self._memory.allocate(heap, size, _alignment(size), label)
        reserved.backing = Allocation(label, address, physical, size, self._memory.view(physical, size))
        self._allocations.add(reserved.backing)
        self.tables.map(address, physical, size)
        if self._tracer:
            self._tracer.record("kmd", "map", f"{label!r}: {size} bytes at {address:#x} -> {heap.value} {physical:#x}")
        return reserved.backing

    def free(self, allocation: Allocation | Reservation) -> None:
        """The garbage collector may call this at any point, so it only queues; the next allocation reclaims."""
        self._freed.append(allocation)

    def describe(self, address: int) -> str:
        """Where an address is, in terms of the nearest allocation."""
        with self._lock:
            below = [each for each in self._allocations if each.address <= address]
        if not below:
            return "below every allocation"
        nearest = max(below, key=lambda each: each.address)
        return f"{address - nearest.address} bytes from the start of {nearest.label!r}, which has {nearest.size}"

    def _reclaim(self) -> None:
        while self._freed:
            freed = self._freed.popleft()
            self._reservations.discard(freed)
            if allocation := freed.backing if isinstance(freed, Reservation) else freed:
                self._allocations.remove(allocation)
                self.tables.unmap(allocation.address, allocation.size)
                self._memory.free(allocation.physical, allocation.size)
            ranges = self._low if freed.address < HANDLE_LIMIT else self._high
            ranges.free(freed.address, freed.size + PAGE_SIZE)


def _alignment(size: int) -> int:
    return LARGE_PAGE_SIZE if size >= LARGE_PAGE_SIZE else PAGE_SIZE
