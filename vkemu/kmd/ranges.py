"""A first-fit allocator of address ranges, physical or virtual."""

import bisect

from vkemu.hw.spec.layout import round_up


class RangeAllocator:
    def __init__(self, start: int, size: int) -> None:
        self._holes = [(start, start + size)]  # Sorted, and never touching.

    @property
    def free_bytes(self) -> int:
        return sum(end - start for start, end in self._holes)

    def copy(self) -> "RangeAllocator":
        twin = RangeAllocator(0, 0)
        twin._holes = self._holes.copy()
        return twin

    def allocate(self, size: int, alignment: int, *, from_top: bool = False) -> int | None:
        for start, end in reversed(self._holes) if from_top else self._holes:
            address = end - size & -alignment if from_top else round_up(start, alignment)
            if start <= address <= end - size:
                self.take(address, size)
                return address
        return None

    def take(self, address: int, size: int) -> None:
        """Allocate one range, which is free."""
        index = bisect.bisect(self._holes, (address + 1,)) - 1
        start, end = self._holes[index]
        pieces = ((start, address), (address + size, end))
        self._holes[index : index + 1] = [(low, high) for low, high in pieces if low < high]

    def free(self, address: int, size: int) -> None:
        start, end = address, address + size
        first = last = bisect.bisect(self._holes, (start, end))
        if first and self._holes[first - 1][1] == start:
            first -= 1
            start = self._holes[first][0]
        if last < len(self._holes) and self._holes[last][0] == end:
            end = self._holes[last][1]
            last += 1
        self._holes[first:last] = [(start, end)]
