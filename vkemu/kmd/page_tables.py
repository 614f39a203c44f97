"""One address space's page tables, in the format of `hw.spec.paging`.

A change comes out as `WriteEntries` packets. The host applies them, or the paging engine does, after its copies.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from vkemu.hw.spec import paging
from vkemu.hw.spec.packets import WriteEntries
from vkemu.hw.spec.paging import ENTRY_SIZE, LARGE_PAGE_SIZE, PAGE_BITS, PAGE_SIZE, TABLE_ENTRIES
from vkemu.kmd.physical import Heap, PhysicalMemory


class PageTables:
    """Addresses and sizes are multiples of the small page size. Emptied tables stay, for the next mapping there."""

    def __init__(self, memory: PhysicalMemory) -> None:
        self._memory = memory
        self._tables: list[tuple[int, int]] = []
        self._middles: dict[int, int] = {}  # By their place in the root.
        self._leaves: dict[int, int] = {}  # By the number of the large page that they stand for.
        self.root = self._new_table(paging.ROOT_ENTRIES)

    def prepare(self, virtual: int, size: int, *, small_pages: bool) -> None:
        """Make the tables that a range needs, so that mapping it later cannot run out of memory."""
        for start, length in _pieces(virtual, size):
            if (index := start >> paging.ROOT_SHIFT) not in self._middles:
                self._middles[index] = self._link(self.root + index * ENTRY_SIZE)
            if (small_pages or length < LARGE_PAGE_SIZE) and start // LARGE_PAGE_SIZE not in self._leaves:
                self._leaves[start // LARGE_PAGE_SIZE] = self._link(self._middle_entry(start))

    def mapping(self, virtual: int, physical: int, size: int, flags: int = 0) -> Iterator[WriteEntries]:
        """Map a prepared range to a contiguous one, which is aligned for large pages if the range has any."""
        for start, length in _pieces(virtual, size):
            run = min(virtual + size - start >> PAGE_BITS, paging.MAX_RUN)
            first = run << paging.RUN_SHIFT | physical + start - virtual | paging.VALID | paging.WRITABLE | flags
            address, count, size_flag = self._entries_for(start, length)
            yield WriteEntries(
                address=address, first=first | size_flag, step=PAGE_SIZE - (1 << paging.RUN_SHIFT), count=count
            )

    def unmapping(self, virtual: int, size: int) -> Iterator[WriteEntries]:
        for start, length in _pieces(virtual, size):
            address, count, _ = self._entries_for(start, length)
            yield WriteEntries(address=address, first=0, step=0, count=count)

    def apply(self, changes: Iterable[WriteEntries]) -> None:
        for each in changes:
            self._entries(each.address, each.count)[:] = each.first + each.step * np.arange(each.count)

    def release(self) -> None:
        while self._tables:
            self._memory.free(*self._tables.pop())

    def _entries_for(self, start: int, length: int) -> tuple[int, int, int]:
        """Where a piece's entries are, how many it has, and their flag of size."""
        leaf = self._leaves.get(start // LARGE_PAGE_SIZE)
        if leaf is None:
            return self._middle_entry(start), 1, paging.LARGE
        return leaf + (start >> PAGE_BITS) % TABLE_ENTRIES * ENTRY_SIZE, length >> PAGE_BITS, 0

    def _middle_entry(self, virtual: int) -> int:
        return self._middles[virtual >> paging.ROOT_SHIFT] + virtual // LARGE_PAGE_SIZE % TABLE_ENTRIES * ENTRY_SIZE

    def _link(self, entry: int) -> int:
        table = self._new_table(TABLE_ENTRIES)
        self._entries(entry, 1)[0] = table | paging.VALID
        return table

    def _new_table(self, count: int) -> int:
        """Tables never move, so they keep to the top of a heap, out of the way of what does."""
        address = self._memory.allocate(count * ENTRY_SIZE, "a page table", Heap.VRAM, Heap.SYSTEM, from_top=True)
        self._tables.append((address, count * ENTRY_SIZE))
        return address

    def _entries(self, address: int, count: int) -> NDArray[np.int64]:
        return self._memory.view(address, count * ENTRY_SIZE).view(np.int64)


def _pieces(start: int, size: int) -> Iterator[tuple[int, int]]:
    """Cut a range wherever it crosses into another large page."""
    end = start + size
    while start < end:
        length = min(end - start, LARGE_PAGE_SIZE - start % LARGE_PAGE_SIZE)
        yield start, length
        start += length
