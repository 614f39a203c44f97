"""A GPU address space, and the allocations that are in it."""

from __future__ import annotations

import bisect
import weakref
from collections import Counter
from dataclasses import dataclass, field
from enum import Enum
from operator import attrgetter
from typing import TYPE_CHECKING

from vkemu.errors import OutOfMemoryError
from vkemu.hw.spec.descriptors import HANDLE_LIMIT
from vkemu.hw.spec.paging import ADDRESS_BITS, LARGE_PAGE_SIZE, PAGE_SIZE
from vkemu.kmd.page_tables import PageTables
from vkemu.kmd.physical import Heap, PhysicalMemory, alignment_for
from vkemu.kmd.ranges import RangeAllocator

if TYPE_CHECKING:
    from vkemu.kmd.queues import KernelQueue

DEFAULT_PRIORITY = 0.5
_ADDRESS = attrgetter("address")


class Placement(Enum):
    SYSTEM = "in system memory"
    LOCAL = "in VRAM while there is room, and in system memory otherwise"
    LAZY = "nowhere until the GPU touches it"
    MANAGED = "at home in system memory, but for the pages that the GPU has touched"


@dataclass(eq=False)
class Allocation:
    space: AddressSpace
    label: str
    address: int  # Virtual.
    size: int
    placement: Placement
    physical: int | None = None  # Of managed memory, its home.
    priority: float = DEFAULT_PRIORITY
    last_use: int = 0  # The number of the latest submission, on the whole GPU, that listed it.
    last_user: tuple[KernelQueue, int] | None = None
    is_always_listed: bool = False  # Shaders can reach it by a pointer or through a heap.
    outlives_context: bool = False
    is_freed: bool = False
    pages: dict[int, int] = field(default_factory=dict)  # Managed pages that are mapped: by offset, where they are.
    windows: weakref.WeakSet[object] = field(default_factory=weakref.WeakSet)  # The host's. Each pins it.


class AddressSpace:
    """The first large page is never mapped, nor is the page after each allocation, so that strays fault."""

    def __init__(self, memory: PhysicalMemory) -> None:
        self.tables, self.counters = PageTables(memory), Counter[str]()
        self.allocations: list[Allocation] = []  # By address.
        self.displaced: set[Allocation] = set()  # Those that would rather be in VRAM.
        self.usage = dict.fromkeys(Heap, 0)
        self.last_use, self.is_closed = 0, False
        self.last_user: tuple[KernelQueue, int] | None = None
        self._low = RangeAllocator(LARGE_PAGE_SIZE, HANDLE_LIMIT - LARGE_PAGE_SIZE)
        self._high = RangeAllocator(HANDLE_LIMIT, (1 << ADDRESS_BITS) - HANDLE_LIMIT)

    def add(self, size: int, placement: Placement, label: str, *, low: bool) -> Allocation:
        """With `low`, the address fits 32 bits."""
        address = (self._low if low else self._high).allocate(size + PAGE_SIZE, alignment_for(size))
        if address is None:
            raise OutOfMemoryError(f"the GPU's address space has no room for {label!r} ({size} bytes)")
        allocation = Allocation(self, label, address, size, placement)
        bisect.insort(self.allocations, allocation, key=_ADDRESS)
        return allocation

    def remove(self, allocation: Allocation) -> None:
        del self.allocations[bisect.bisect_left(self.allocations, allocation.address, key=_ADDRESS)]
        self.displaced.discard(allocation)
        (self._low if allocation.address < HANDLE_LIMIT else self._high).free(
            allocation.address, allocation.size + PAGE_SIZE
        )

    def find(self, address: int) -> Allocation | None:
        nearest = self._nearest(address)
        return nearest if nearest and 0 <= address - nearest.address < nearest.size else None

    def describe(self, address: int) -> str:
        """Where an address is, in terms of the nearest allocation."""
        nearest = self._nearest(address)
        if nearest is None:
            return "in an empty address space"
        offset = address - nearest.address
        side = "before" if offset < 0 else "from"
        return f"{abs(offset)} bytes {side} the start of {nearest.label!r}, which has {nearest.size}"

    def _nearest(self, address: int) -> Allocation | None:
        index = bisect.bisect(self.allocations, address, key=_ADDRESS)
        neighbours = self.allocations[max(index - 1, 0) : index + 1]
        return min(
            neighbours, key=lambda each: max(each.address - address, address - each.address - each.size), default=None
        )
