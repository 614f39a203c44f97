"""A GPU address space, and the allocations that are mapped in it."""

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


class AddressSpace:
    """The first large page is never mapped, nor is the page after each allocation, so that strays fault."""

    def __init__(self, memory: PhysicalMemory, tracer: Tracer | None) -> None:
        self._memory, self._tracer, self._lock = memory, tracer, threading.Lock()
        self.tables = PageTables(memory)
        self._low = RangeAllocator(LARGE_PAGE_SIZE, HANDLE_LIMIT - LARGE_PAGE_SIZE)
        self._high = RangeAllocator(HANDLE_LIMIT, (1 << ADDRESS_BITS) - HANDLE_LIMIT)
        self._allocations: set[Allocation] = set()
        self._freed: deque[Allocation] = deque()

    def allocate(self, size: int, heap: Heap, label: str, *, low: bool = False) -> Allocation:
        """With `low`, the address fits 32 bits."""
        size, alignment = round_up(size, PAGE_SIZE), LARGE_PAGE_SIZE if size >= LARGE_PAGE_SIZE else PAGE_SIZE
        with self._lock:
            self._reclaim()
            physical = self._memory.allocate(heap, size, alignment, label)
            address = (self._low if low else self._high).allocate(size + PAGE_SIZE, alignment)
            if address is None:
                self._memory.free(physical, size)
                raise OutOfMemoryError(f"the GPU's address space has no room for {label!r} ({size} bytes)")
            allocation = Allocation(label, address, physical, size, self._memory.view(physical, size))
            self._allocations.add(allocation)
            try:
                self.tables.map(address, physical, size)
            except OutOfMemoryError:
                self.free(allocation)
                raise
        if self._tracer:
            self._tracer.record("kmd", "map", f"{label!r}: {size} bytes at {address:#x} -> {heap.value} {physical:#x}")
        return allocation

    def free(self, allocation: Allocation) -> None:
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
            allocation = self._freed.popleft()
            self._allocations.remove(allocation)
            self.tables.unmap(allocation.address, allocation.size)
            self._memory.free(allocation.physical, allocation.size)
            ranges = self._low if allocation.address < HANDLE_LIMIT else self._high
            ranges.free(allocation.address, allocation.size + PAGE_SIZE)
