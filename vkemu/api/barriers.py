"""Barriers, as in synchronization2. The defaults are the widest: always enough, and never the cheapest."""

from dataclasses import dataclass, field, replace
from enum import Enum

from vkemu.api.base import member
from vkemu.api.buffer import Buffer
from vkemu.api.gpu import QueueFamily
from vkemu.api.image import Image
from vkemu.umd.barriers import Masks
from vkemu.umd.vk import Access, ImageAspect, ImageLayout, PipelineStage


@dataclass(frozen=True, kw_only=True)
class MemoryBarrier:
    """For all of memory. The default masks are the widest: always enough, and never the cheapest."""

    src_stage: PipelineStage = PipelineStage.ALL_COMMANDS
    src_access: Access = Access.MEMORY_WRITE
    dst_stage: PipelineStage = PipelineStage.ALL_COMMANDS
    dst_access: Access = Access.MEMORY_READ | Access.MEMORY_WRITE


@dataclass(frozen=True, kw_only=True)
class ResourceBarrier(MemoryBarrier):
    """With two families, it transfers ownership. Record it on the first to release, and on the second to acquire."""

    src_queue_family: QueueFamily | None = None
    dst_queue_family: QueueFamily | None = None


@dataclass(frozen=True, kw_only=True)
class BufferBarrier(ResourceBarrier):
    """For `size` bytes of a buffer, by default all the rest. With two families, it transfers ownership."""

    buffer: Buffer = field(kw_only=False)
    offset: int = 0
    size: int | None = None


@dataclass(frozen=True, kw_only=True)
class ImageBarrier(ResourceBarrier):
    """Changes the layout of some levels and layers, by default all. With two families, it transfers ownership."""

    image: Image = field(kw_only=False)
    old_layout: ImageLayout
    new_layout: ImageLayout
    base_mip_level: int = 0
    level_count: int | None = None
    base_array_layer: int = 0
    layer_count: int | None = None
    aspect: ImageAspect | None = None


class Visibility(Enum):
    """What `CommandBuffer.barrier` does about memory, as in Metal 4."""

    NONE = 0  # Nothing: the later work only waits.
    DEVICE = 1  # All that the earlier stages wrote is visible to the later ones.


def stage_barrier(call: str, after: PipelineStage, before: PipelineStage, visibility: Visibility) -> MemoryBarrier:
    barrier = MemoryBarrier(src_stage=member(call, PipelineStage, after), dst_stage=member(call, PipelineStage, before))
    if member(call, Visibility, visibility) is Visibility.NONE:
        return replace(barrier, src_access=Access.NONE, dst_access=Access.NONE)
    return barrier


def checked_masks(call: str, barrier: MemoryBarrier) -> Masks:
    return Masks(
        member(call, PipelineStage, barrier.src_stage),
        member(call, Access, barrier.src_access),
        member(call, PipelineStage, barrier.dst_stage),
        member(call, Access, barrier.dst_access),
    )
