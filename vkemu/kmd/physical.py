"""The two heaps of physical memory."""

import threading
from enum import Enum

import numpy as np
from numpy.typing import NDArray

from vkemu.errors import OutOfMemoryError
from vkemu.hw.gpu import Gpu
from vkemu.kmd.ranges import RangeAllocator


class Heap(Enum):
    VRAM = "VRAM"
    SYSTEM = "system memory"


class PhysicalMemory:
    def __init__(self, gpu: Gpu) -> None:
        self._memory, self._lock = gpu.memory, threading.Lock()
        self.sizes = {Heap.VRAM: gpu.profile.vram_mib << 20, Heap.SYSTEM: gpu.profile.system_mib << 20}
        starts = {Heap.VRAM: 0, Heap.SYSTEM: self.sizes[Heap.VRAM]}
        self._free = {heap: RangeAllocator(starts[heap], self.sizes[heap]) for heap in Heap}

    def allocate(self, heap: Heap, size: int, alignment: int, label: str) -> int:
        with self._lock:
            address = self._free[heap].allocate(size, alignment)
        if address is None:
            raise OutOfMemoryError(
                f"{label!r} needs {size} contiguous bytes of {heap.value}, "
                f"which has {self._free[heap].free_bytes} of {self.sizes[heap]} free"
            )
        try:
            self._memory.commit(address, size)
        except OutOfMemoryError:
            self.free(address, size)
            raise
        return address

    def free(self, address: int, size: int) -> None:
        with self._lock:
            self._free[Heap.VRAM if address < self.sizes[Heap.VRAM] else Heap.SYSTEM].free(address, size)

    def view(self, address: int, size: int) -> NDArray[np.uint8]:
        """The host's window on a range."""
        return self._memory.bytes[address : address + size]
