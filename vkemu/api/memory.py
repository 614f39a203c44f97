"""Memory heaps and types, allocations, and what buffers and images share in being bound to them."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vkemu.api.base import DeviceObject, brief, member, traced, usable, whole_number
from vkemu.errors import ValidationError
from vkemu.kmd.address_space import Reservation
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


# Only a tiler can draw to an attachment that has no memory.
LAZY_MEMORY = MemoryType(MemoryProperty.DEVICE_LOCAL | MemoryProperty.LAZILY_ALLOCATED, 0)


def find_memory_type(types: Sequence[MemoryType], properties: MemoryProperty) -> int:
    wanted = member("find_memory_type", MemoryProperty, properties)
    for index, memory_type in enumerate(types):
        if wanted in memory_type.properties:
            return index
    raise ValidationError(f"no memory type has {brief(wanted)}. See `device.memory_types`.")


class DeviceMemory(DeviceObject):
    def __init__(self, device: Device, size: int, memory_type: int, label: str | None) -> None:
        super().__init__(device, label)
        self.size = whole_number("allocate_memory", "size", size, 1, MAX_ALLOCATION_BYTES)
        types, space = device.memory_types, device._driver.kernel.user_space
        self.type = types[whole_number("allocate_memory", "memory_type", memory_type, 0, len(types) - 1)]
        self._allocation = (
            space.reserve(self.size, self.label)
            if self.type is LAZY_MEMORY
            else space.allocate(self.size, HEAPS[self.type.heap_index], self.label)
        )
        self._free = weakref.finalize(self, space.free, self._allocation)

    @property
    def committed(self) -> int:
        """How many bytes really have memory. That is 0 for lazily allocated memory, until the GPU needs it."""
        return 0 if isinstance(self._allocation, Reservation) and not self._allocation.backing else self.size

    def map(self) -> NDArray[np.uint8]:
        """The memory itself, as bytes. The array keeps it allocated, until `destroy`."""
        usable(self.device, "map", self, DeviceMemory)
        if MemoryProperty.HOST_VISIBLE not in self.type.properties:
            self.device._report(
                f"map: {self} is not host-visible. Allocate it with MemoryProperty.HOST_VISIBLE, "
                "or copy it to a buffer that is.",
                "VUID-vkMapMemory-memory-00682",
            )
        if isinstance(self._allocation, Reservation):
            raise ValidationError(f"map: {self} is lazily allocated, so there is nothing to map.")
        return np.asarray(_Mapping(self, self._allocation.bytes))

    def _release(self) -> None:
        self._free()


class _Mapping:
    """Becomes an array's base, and so ties the allocation's life to the array's."""

    def __init__(self, memory: DeviceMemory, contents: NDArray[np.uint8]) -> None:
        self.memory = memory
        self.__array_interface__ = contents[: memory.size].__array_interface__


class Resource(DeviceObject):
    """A buffer or an image."""

    def __init__(self, device: Device, label: str | None) -> None:
        super().__init__(device, label)
        self.memory: DeviceMemory | None = None
        self.memory_offset = 0
        self._owns_memory = False

    def _set_up_memory(
        self, size: int, alignment: int, properties: MemoryProperty | None, *, transient: bool = False
    ) -> None:
        """A transient attachment that asks only for device-local memory gets the lazy kind, where there is one."""
        types = [each for each in self.device.memory_types if transient or each is not LAZY_MEMORY]
        self.memory_requirements = MemoryRequirements(size, alignment, (1 << len(types)) - 1)
        if properties == MemoryProperty.DEVICE_LOCAL and LAZY_MEMORY in types:
            properties = LAZY_MEMORY.properties
        if properties is not None:
            self.memory = DeviceMemory(self.device, size, find_memory_type(types, properties), self.label)
            self._owns_memory = True

    @traced
    def bind_memory(self, memory: DeviceMemory, offset: int = 0) -> None:
        """For a resource that was created with `memory=None`."""
        device, (size, alignment, type_bits) = self.device, self.memory_requirements
        usable(device, "bind_memory", memory, DeviceMemory)
        offset = whole_number("bind_memory", "offset", offset, high=MAX_ALLOCATION_BYTES)
        if self.memory is not None:
            device._report(f"bind_memory: {self} is bound already. Create it with memory=None to bind it yourself.")
        if not type_bits >> device.memory_types.index(memory.type) & 1:
            device._report(f"bind_memory: {memory} is lazily allocated, but {self} is not a transient attachment.")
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
