"""Memory heaps and types, allocations, and what buffers and images share in being bound to them."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vkemu.api.base import DeviceObject, brief, member, traced, usable, whole_number
from vkemu.errors import ValidationError
from vkemu.kmd.physical import Heap
from vkemu.umd.vk import MemoryHeapFlag, MemoryProperty

if TYPE_CHECKING:
    from vkemu.api.device import Device

MAX_ALLOCATION_BYTES = 1 << 62


class MemoryHeap(NamedTuple):
    size: int
    flags: MemoryHeapFlag


class MemoryType(NamedTuple):
    properties: MemoryProperty
    heap_index: int


class MemoryRequirements(NamedTuple):
    size: int
    alignment: int
    memory_type_bits: int


HEAPS = (Heap.VRAM, Heap.SYSTEM)
HOST_MEMORY = MemoryProperty.HOST_VISIBLE | MemoryProperty.HOST_COHERENT
MEMORY_TYPES = (
    MemoryType(MemoryProperty.DEVICE_LOCAL, 0),
    MemoryType(HOST_MEMORY, 1),
    MemoryType(MemoryProperty.DEVICE_LOCAL | HOST_MEMORY, 0),  # VRAM through a resizable BAR.
)


def find_memory_type(properties: MemoryProperty) -> int:
    wanted = member("find_memory_type", MemoryProperty, properties)
    for index, memory_type in enumerate(MEMORY_TYPES):
        if wanted in memory_type.properties:
            return index
    raise ValidationError(f"no memory type has {brief(wanted)}. See `device.memory_types`.")


class DeviceMemory(DeviceObject):
    def __init__(self, device: Device, size: int, memory_type: int, label: str | None) -> None:
        super().__init__(device, label)
        self.size = whole_number("allocate_memory", "size", size, 1, MAX_ALLOCATION_BYTES)
        self.type = MEMORY_TYPES[whole_number("allocate_memory", "memory_type", memory_type, 0, len(MEMORY_TYPES) - 1)]
        space = device._driver.kernel.user_space
        self._allocation = space.allocate(self.size, HEAPS[self.type.heap_index], self.label)
        self._free = weakref.finalize(self, space.free, self._allocation)

    def map(self) -> NDArray[np.uint8]:
        """The memory itself, as bytes. The array keeps it allocated, until `destroy`."""
        usable(self.device, "map", self, DeviceMemory)
        if MemoryProperty.HOST_VISIBLE not in self.type.properties:
            self.device._report(
                f"map: {self} is not host-visible. Allocate it with MemoryProperty.HOST_VISIBLE, "
                "or copy it to a buffer that is.",
                "VUID-vkMapMemory-memory-00682",
            )
        return np.asarray(_Mapping(self))

    def _release(self) -> None:
        self._free()


class _Mapping:
    """Becomes an array's base, and so ties the allocation's life to the array's."""

    def __init__(self, memory: DeviceMemory) -> None:
        self.memory = memory
        self.__array_interface__ = memory._allocation.bytes[: memory.size].__array_interface__


class Resource(DeviceObject):
    """A buffer or an image."""

    def __init__(self, device: Device, label: str | None) -> None:
        super().__init__(device, label)
        self.memory: DeviceMemory | None = None
        self.memory_offset = 0
        self._owns_memory = False

    def _set_up_memory(self, size: int, alignment: int, properties: MemoryProperty | None) -> None:
        self.memory_requirements = MemoryRequirements(size, alignment, (1 << len(MEMORY_TYPES)) - 1)
        if properties is not None:
            self.memory = DeviceMemory(self.device, size, find_memory_type(properties), self.label)
            self._owns_memory = True

    @traced
    def bind_memory(self, memory: DeviceMemory, offset: int = 0) -> None:
        """For a resource that was created with `memory=None`."""
        device, (size, alignment, _) = self.device, self.memory_requirements
        usable(device, "bind_memory", memory, DeviceMemory)
        offset = whole_number("bind_memory", "offset", offset, high=MAX_ALLOCATION_BYTES)
        if self.memory is not None:
            device._report(f"bind_memory: {self} is bound already. Create it with memory=None to bind it yourself.")
        if offset % alignment:
            device._report(f"bind_memory: {self} needs an offset that is a multiple of {alignment}, not {offset}.")
        if offset + size > memory.size:
            device._report(
                f"bind_memory: {self} needs bytes {offset}..{offset + size}, but {memory} has {memory.size}."
            )
        self.memory, self.memory_offset, self._owns_memory = memory, offset, False

    def _bound_memory(self, call: str) -> DeviceMemory:
        if self.memory is None:
            raise ValidationError(f"{call}: {self} has no memory. Call its bind_memory first.")
        return usable(self.device, call, self.memory, DeviceMemory)

    def _address(self, call: str) -> int:
        return self._bound_memory(call)._allocation.address + self.memory_offset

    def _dependencies(self) -> list[DeviceObject]:
        return [self.memory] if self.memory else []

    def _release(self) -> None:
        if self.memory and self._owns_memory:
            self.memory.destroy()
