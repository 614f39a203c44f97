"""The heaps and the types of memory that a profile offers."""

from collections.abc import Sequence
from typing import NamedTuple

from vkemu.api.base import brief, member
from vkemu.errors import ValidationError
from vkemu.hw.spec.profile import Profile
from vkemu.kmd.physical import Heap
from vkemu.umd.vk import MemoryHeapFlag, MemoryProperty


class MemoryHeap(NamedTuple):
    size: int
    flags: MemoryHeapFlag


class MemoryType(NamedTuple):
    properties: MemoryProperty
    heap_index: int


class MemoryBudget(NamedTuple):
    """In bytes, of one heap: what the device could have with nothing evicted, and what it has."""

    budget: int
    usage: int


HOST_MEMORY = MemoryProperty.HOST_VISIBLE | MemoryProperty.HOST_COHERENT
_LOCAL, _CACHED = MemoryProperty.DEVICE_LOCAL, MemoryProperty.HOST_VISIBLE | MemoryProperty.HOST_CACHED
# Only a tiler can draw to an attachment that has no memory.
LAZY_MEMORY = MemoryType(_LOCAL | MemoryProperty.LAZILY_ALLOCATED, 0)
_UNIFIED_TYPES = MemoryType(_LOCAL, 0), MemoryType(_LOCAL | HOST_MEMORY, 0), MemoryType(_LOCAL | _CACHED, 0)
_DISCRETE_TYPES = (
    MemoryType(_LOCAL, 0),
    MemoryType(HOST_MEMORY, 1),
    MemoryType(_LOCAL | HOST_MEMORY, 0),  # VRAM through a resizable BAR.
    MemoryType(_CACHED, 1),
)


def heaps_of(profile: Profile) -> tuple[Heap, ...]:
    return (Heap.SYSTEM,) if profile.unified else (Heap.VRAM, Heap.SYSTEM)


def memory_heaps_of(profile: Profile) -> tuple[MemoryHeap, ...]:
    sizes = dict(zip(Heap, profile.heap_bytes, strict=True))
    return tuple(MemoryHeap(sizes[heap], MemoryHeapFlag(index == 0)) for index, heap in enumerate(heaps_of(profile)))


def memory_types_of(profile: Profile) -> tuple[MemoryType, ...]:
    snooped = MemoryType(MemoryProperty(_LOCAL * profile.unified) | HOST_MEMORY | _CACHED, len(heaps_of(profile)) - 1)
    lazy = [LAZY_MEMORY] if profile.tiled else []
    return *(_UNIFIED_TYPES if profile.unified else _DISCRETE_TYPES), *lazy, snooped


def find_memory_type(types: Sequence[MemoryType], properties: MemoryProperty, type_bits: int = -1) -> int:
    wanted = member("find_memory_type", MemoryProperty, properties)
    for index, memory_type in enumerate(types):
        if wanted in memory_type.properties and type_bits >> index & 1:
            return index
    raise ValidationError(f"no memory type has {brief(wanted)}. See `device.memory_types`.")
