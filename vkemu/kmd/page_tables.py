"""Writes one address space's page tables, in VRAM, in the format of `hw.spec.paging`."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from vkemu.hw.spec import paging
from vkemu.hw.spec.paging import ENTRY_SIZE, LARGE_PAGE_SIZE, PAGE_BITS, PAGE_SIZE, TABLE_ENTRIES
from vkemu.kmd.physical import Heap, PhysicalMemory


class PageTables:
    """Addresses and sizes are multiples of the small page size."""

    def __init__(self, memory: PhysicalMemory) -> None:
        self._memory = memory
        self.root = self._new_table(paging.ROOT_ENTRIES)

    def map(self, virtual: int, physical: int, size: int) -> None:
        """Map a contiguous range, with large pages where both addresses allow."""
        for start, length in _pieces(virtual, size):
            middle, index = self._middle_entry(start)
            frame, pages_left = physical + start - virtual, virtual + size - start >> PAGE_BITS
            pages = np.arange(length >> PAGE_BITS)
            runs = np.minimum(pages_left - pages, paging.MAX_RUN) << paging.RUN_SHIFT
            entries = runs | frame + (pages << PAGE_BITS) | paging.VALID | paging.WRITABLE
            if length == LARGE_PAGE_SIZE and frame % LARGE_PAGE_SIZE == 0 and not middle[index]:
                middle[index] = entries[0] | paging.LARGE
            else:
                self._child(middle, index)[(start >> PAGE_BITS) % TABLE_ENTRIES + pages] = entries

    def unmap(self, virtual: int, size: int) -> None:
        """Undo one `map`. Emptied tables stay, for the next mapping there."""
        for start, length in _pieces(virtual, size):
            middle, index = self._middle_entry(start)
            if middle[index] & paging.LARGE:
                middle[index] = 0
            elif middle[index]:
                self._child(middle, index)[(start >> PAGE_BITS) % TABLE_ENTRIES :][: length >> PAGE_BITS] = 0

    def _middle_entry(self, virtual: int) -> tuple[NDArray[np.int64], int]:
        middle = self._child(self._entries(self.root, paging.ROOT_ENTRIES), virtual >> paging.ROOT_SHIFT)
        return middle, (virtual >> paging.LARGE_PAGE_BITS) % TABLE_ENTRIES

    def _child(self, table: NDArray[np.int64], index: int) -> NDArray[np.int64]:
        if not table[index]:
            table[index] = self._new_table(TABLE_ENTRIES) | paging.VALID
        return self._entries(int(table[index]) & paging.FRAME_MASK, TABLE_ENTRIES)

    def _new_table(self, count: int) -> int:
        address = self._memory.allocate(Heap.VRAM, count * ENTRY_SIZE, PAGE_SIZE, "a page table")
        self._entries(address, count)[:] = 0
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
