"""Barriers, as in synchronization2. The defaults are the widest: always enough, and never the cheapest."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from vkemu.api.base import member
from vkemu.api.buffer import Buffer
from vkemu.api.gpu import QueueFamily
from vkemu.api.image import Image
from vkemu.umd.vk import Access, ImageAspect, ImageLayout, PipelineStage


@dataclass(frozen=True, kw_only=True)
class MemoryBarrier:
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
    buffer: Buffer = field(kw_only=False)
    offset: int = 0
    size: int | None = None


@dataclass(frozen=True, kw_only=True)
class ImageBarrier(ResourceBarrier):
    image: Image = field(kw_only=False)
    old_layout: ImageLayout
    new_layout: ImageLayout
    base_mip_level: int = 0
    level_count: int | None = None
    base_array_layer: int = 0
    layer_count: int | None = None
    aspect: ImageAspect | None = None


def joined_stages(call: str, barriers: Iterable[MemoryBarrier]) -> tuple[PipelineStage, PipelineStage]:
    """Check their masks. Returns all their source stages, and all their destination stages."""
    source = destination = PipelineStage.NONE
    for barrier in barriers:
        source |= member(call, PipelineStage, barrier.src_stage)
        destination |= member(call, PipelineStage, barrier.dst_stage)
        for mask in (barrier.src_access, barrier.dst_access):
            member(call, Access, mask)
    return source, destination
