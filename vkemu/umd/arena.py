"""Carves the driver's own small objects out of larger allocations: shaders, descriptor sets, packets."""

import threading
import weakref
from collections import deque

import numpy as np
from numpy.typing import NDArray

from vkemu.hw.spec.layout import round_up
from vkemu.kmd.address_space import Allocation, Placement
from vkemu.kmd.context import Context
from vkemu.kmd.ranges import RangeAllocator

_SLAB_BYTES = 256 << 10
_ALIGNMENT = 64


class Piece:
    """Host-writable GPU memory with a 32-bit address. It returns to its arena when nothing refers to it."""

    def __init__(self, address: int, contents: NDArray[np.uint8]) -> None:
        self.address, self.size, self.bytes = address, len(contents), contents

    def read(self) -> bytearray:
        return bytearray(self.bytes.tobytes())

    def write(self, data: bytes | bytearray, offset: int = 0) -> None:
        self.bytes[offset : offset + len(data)] = np.frombuffer(data, np.uint8)


class Uploads:
    """Small pieces that all last as long as this does. One costs far less than a piece of the arena's own."""

    def __init__(self, arena: "Arena") -> None:
        self._arena, self._blocks, self._used = arena, list[Piece](), 0

    def store(self, data: bytes | bytearray) -> Piece:
        if not self._blocks or self._used + len(data) > self._blocks[-1].size:
            size = min(_ALIGNMENT << 2 * len(self._blocks) + 2, _SLAB_BYTES // 4)
            self._blocks.append(self._arena.store(bytes(max(size, len(data)))))
            self._used = 0
        block, start = self._blocks[-1], self._used
        self._used += round_up(len(data), _ALIGNMENT)
        block.write(data, start)
        return Piece(block.address + start, block.bytes[start : start + len(data)])


class Arena:
    def __init__(self, context: Context, label: str) -> None:
        self._context, self._label, self._lock = context, label, threading.Lock()
        self._slabs: dict[Allocation, RangeAllocator] = {}
        self._windows: dict[Allocation, NDArray[np.uint8]] = {}
        self._returned: deque[tuple[Allocation, int, int]] = deque()

    def store(self, data: bytes | bytearray) -> Piece:
        size = round_up(max(len(data), 1), _ALIGNMENT)
        with self._lock:
            self._reclaim()
            slab, offset = self._place(size)
            piece = Piece(slab.address + offset, self._windows[slab][offset : offset + len(data)])
        weakref.finalize(piece, self._returned.append, (slab, offset, size))
        piece.write(data)
        return piece

    def _place(self, size: int) -> tuple[Allocation, int]:
        while True:
            for slab, ranges in self._slabs.items():
                if (offset := ranges.allocate(size, _ALIGNMENT)) is not None:
                    return slab, offset
            slab = self._context.allocate(max(size, _SLAB_BYTES), Placement.SYSTEM, self._label, low=True)
            self._windows[slab] = self._context.memory.map(slab)
            self._slabs[slab] = RangeAllocator(0, slab.size)

    def _reclaim(self) -> None:
        while self._returned:
            slab, offset, size = self._returned.popleft()
            self._slabs[slab].free(offset, size)
            if len(self._slabs) > 1 and self._slabs[slab].free_bytes == slab.size:
                del self._slabs[slab], self._windows[slab]
                self._context.memory.free(slab)
