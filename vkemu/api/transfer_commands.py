"""Copies and barriers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from vkemu.api.accesses import ResourceAccess
from vkemu.api.barriers import BufferBarrier, ImageBarrier, MemoryBarrier
from vkemu.api.base import brief, member, whole_number
from vkemu.api.buffer import Buffer
from vkemu.api.image import Image, format_layout
from vkemu.api.recording import Recording, command
from vkemu.api.rectangles import checked_rect
from vkemu.errors import ValidationError
from vkemu.hw.spec.state import Surface
from vkemu.umd.compression import lower_transition
from vkemu.umd.images import plane_layout
from vkemu.umd.vk import Access, BufferUsage, ImageLayout, ImageUsage, PipelineStage

_READ, _WRITE = (PipelineStage.COPY, Access.TRANSFER_READ), (PipelineStage.COPY, Access.TRANSFER_WRITE)


def _surface_transitions(call: str, access: ResourceAccess) -> Iterator[tuple[Surface, int, ImageLayout, ImageLayout]]:
    """For each plane and level: the first surface, the number of slices, and the old and the new layout."""
    image, levels, _, _, transition, layers, aspects = access
    assert isinstance(image, Image) and transition and layers and aspects
    for aspect in aspects:
        chain, (old, new) = image._planes[aspect], (plane_layout(each, aspect) or each for each in transition)
        for level in levels:
            slices = chain.extent(level)[2] if chain.is_volume else len(layers) * image.samples
            yield chain.surface(image._address(call), level, layers.start * image.samples), slices, old, new


class TransferCommands(Recording):
    @command(in_pass=False)
    def pipeline_barrier(self, *barriers: MemoryBarrier) -> None:
        call, accesses = "pipeline_barrier", []
        source = destination = PipelineStage.NONE
        for barrier in barriers:
            if not isinstance(barrier, MemoryBarrier):
                raise ValidationError(
                    f"{call}: expected a MemoryBarrier, BufferBarrier or ImageBarrier, not {brief(barrier)}."
                )
            source |= member(call, PipelineStage, barrier.src_stage)
            destination |= member(call, PipelineStage, barrier.dst_stage)
            if isinstance(barrier, BufferBarrier):
                self._use(call, barrier.buffer, Buffer)._range(call, BufferUsage(0), barrier.offset, barrier.size)
            elif isinstance(barrier, ImageBarrier):
                accesses.append(self._transition(call, barrier))
        self._accesses = tuple(accesses)
        self._encoder.barrier(source, destination)
        for access in accesses:
            for surface, slices, old, new in _surface_transitions(call, access):
                if old is not new and (tracer := self.device._driver.tracer):
                    detail = f"{slices} slices from {surface.address:#x}: {old.name} to {new.name}"
                    tracer.record("umd", "transition", detail, self._encoder.command)
                for packet in lower_transition(self.device._driver.compiler.profile, surface, slices, old, new):
                    self._encoder.emit(packet)

    def _transition(self, call: str, barrier: ImageBarrier) -> ResourceAccess:
        image = self._use(call, barrier.image, Image)
        levels = image._levels(call, barrier.base_mip_level, barrier.level_count)
        layers = image._layers(call, barrier.base_array_layer, barrier.layer_count)
        aspects = image._aspects(call, barrier.aspect)
        old, new = member(call, ImageLayout, barrier.old_layout), member(call, ImageLayout, barrier.new_layout)
        if new in (ImageLayout.UNDEFINED, ImageLayout.PREINITIALIZED):
            self.device._report(
                f"{call}: {image} cannot be changed to {brief(new)}.", "VUID-VkImageMemoryBarrier2-newLayout-01198"
            )
        if any(plane_layout(new, aspect) is None for aspect in aspects):
            self.device._report(
                f"{call}: {brief(new)} is no layout for {brief(aspects)} of {image}. Choose another, or another aspect."
            )
        return ResourceAccess(image, levels, barrier.dst_stage, Access.NONE, (old, new), layers, aspects)

    @command(in_pass=False)
    def copy_buffer(
        self, src: Buffer, dst: Buffer, *, size: int | None = None, src_offset: int = 0, dst_offset: int = 0
    ) -> None:
        """By default, all of `src` from its offset on."""
        call = "copy_buffer"
        source, size = self._use(call, src, Buffer)._range(call, BufferUsage.TRANSFER_SRC, src_offset, size)
        destination, _ = self._use(call, dst, Buffer)._range(call, BufferUsage.TRANSFER_DST, dst_offset, size)
        if abs(source - destination) < size:
            self.device._report(
                f"{call}: the ranges of {src} and {dst} overlap.", "VUID-vkCmdCopyBuffer-pRegions-00117"
            )
        self._accesses = (
            ResourceAccess(src, range(src_offset, src_offset + size), *_READ),
            ResourceAccess(dst, range(dst_offset, dst_offset + size), *_WRITE),
        )
        self._encoder.copy_buffer(source, destination, size)

    @command(in_pass=False)
    def copy_buffer_to_image(
        self,
        buffer: Buffer,
        image: Image,
        *,
        mip_level: int = 0,
        region: Sequence[int] | None = None,
        buffer_offset: int = 0,
        row_length: int = 0,
    ) -> None:
        """`region` is (x, y, width, height), in every slice. Rows are `row_length` texels apart; 0 is packed."""
        self._copy_image(buffer, image, mip_level, region, buffer_offset, row_length, to_image=True)

    @command(in_pass=False)
    def copy_image_to_buffer(
        self,
        image: Image,
        buffer: Buffer,
        *,
        mip_level: int = 0,
        region: Sequence[int] | None = None,
        buffer_offset: int = 0,
        row_length: int = 0,
    ) -> None:
        """The inverse of `copy_buffer_to_image`."""
        self._copy_image(buffer, image, mip_level, region, buffer_offset, row_length, to_image=False)

    def _copy_image(
        self,
        buffer: Buffer,
        image: Image,
        level: int,
        region: Sequence[int] | None,
        offset: int,
        row_length: int,
        *,
        to_image: bool,
    ) -> None:
        call = "copy_buffer_to_image" if to_image else "copy_image_to_buffer"
        levels = self._use(call, image, Image)._levels(call, level, 1)
        image_address = image._address_for(call, ImageUsage.TRANSFER_DST if to_image else ImageUsage.TRANSFER_SRC)
        chain = image._planes[min(image.aspects)]
        width, height, slices = chain.extent(levels[0])
        rect = checked_rect(call, region, (width, height), f"level {level} of {image}")
        texel = format_layout(image.format).size
        pitch = texel * whole_number(call, "row_length", row_length or rect.width, rect.width, (1 << 28) - 1)
        size = pitch * (rect.height * slices - 1) + texel * rect.width
        usage = BufferUsage.TRANSFER_SRC if to_image else BufferUsage.TRANSFER_DST
        address, _ = self._use(call, buffer, Buffer)._range(call, usage, offset, size)
        self._accesses = (
            ResourceAccess(buffer, range(offset, offset + size), *(_READ if to_image else _WRITE)),
            ResourceAccess(image, levels, *(_WRITE if to_image else _READ)),
        )
        for index in range(slices):
            surface = chain.surface(image_address, levels[0], index)
            self._encoder.copy_surface(surface, rect, address + index * pitch * rect.height, pitch, to_surface=to_image)
