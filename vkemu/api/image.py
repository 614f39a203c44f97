"""Images, their views, and samplers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from vkemu.api.base import DeviceObject, brief, member, usable, whole_number
from vkemu.api.memory import Resource
from vkemu.errors import UnsupportedError, ValidationError
from vkemu.hw.spec.descriptors import MAX_RESOURCE_BYTES, Shape
from vkemu.hw.spec.formats import LAYOUTS, FormatLayout, TexelFormat
from vkemu.hw.spec.limits import MAX_SLICES, MAX_SURFACE_SIZE
from vkemu.hw.spec.state import Surface
from vkemu.umd.images import IMAGE_ALIGNMENT, MipChain
from vkemu.umd.translate import to_hardware
from vkemu.umd.vk import Format, ImageLayout, ImageUsage, MemoryProperty

if TYPE_CHECKING:
    from vkemu.api.device import Device


def format_layout(format: Format) -> FormatLayout:
    return LAYOUTS[to_hardware(TexelFormat, format)]


class Image(Resource):
    """Of one, two or three dimensions, with optimal tiling."""

    def __init__(
        self,
        device: Device,
        size: Sequence[int],
        format: Format,
        usage: ImageUsage,
        mip_levels: int,
        array_layers: int,
        memory: MemoryProperty | None,
        label: str | None,
    ) -> None:
        super().__init__(device, label)
        call = "create_image"
        if not isinstance(size, (tuple, list)) or not 1 <= len(size) <= 3:
            raise ValidationError(
                f"{call}: size must be (width,), (width, height) or (width, height, depth), not {brief(size)}."
            )
        is_volume = len(size) == 3
        self.size = tuple(
            whole_number(call, "each side", side, 1, MAX_SLICES if is_volume else MAX_SURFACE_SIZE) for side in size
        )
        self.format, self.usage = member(call, Format, format), member(call, ImageUsage, usage)
        self.mip_levels = whole_number(call, "mip_levels", mip_levels, 1, max(self.size).bit_length())
        self.array_layers = whole_number(call, "array_layers", array_layers, 1, 1 if is_volume else MAX_SLICES)
        layout, (width, height, depth) = format_layout(self.format), (*self.size, 1, 1)[:3]
        shape = Shape.VOLUME if is_volume else Shape.ARRAY if self.array_layers > 1 else Shape.FLAT
        self._chain = MipChain(
            to_hardware(TexelFormat, self.format), width, height, depth * self.array_layers, shape, self.mip_levels
        )
        if not layout.fits_surface:
            raise UnsupportedError(f"images of {brief(self.format)}")
        if self._chain.offset(self.mip_levels) > MAX_RESOURCE_BYTES:
            raise UnsupportedError("images of 2 GiB or more")
        wrong = ImageUsage.COLOR_ATTACHMENT if layout.is_depth else ImageUsage.DEPTH_STENCIL_ATTACHMENT
        if wrong in self.usage:
            device._report(f"{call}: {self} has {brief(self.format)}, which cannot serve as {brief(wrong)}.")
        self._layouts = [ImageLayout.UNDEFINED] * self.mip_levels  # Once all submitted work has run.
        self._set_up_memory(self._chain.offset(self.mip_levels), IMAGE_ALIGNMENT, memory)

    def _levels(self, call: str, base: int, count: int | None) -> range:
        base = whole_number(call, f"the mip level of {self}", base, 0, self.mip_levels - 1)
        most = self.mip_levels - base
        return range(base, base + (most if count is None else whole_number(call, "level_count", count, 1, most)))

    def _address_for(self, call: str, usage: ImageUsage) -> int:
        if usage not in self.usage:
            self.device._report(f"{call}: {self} was created without {brief(usage)}. Add that to its usage.")
        return self._address(call)

    def _surface(self, call: str, usage: ImageUsage, level: int) -> Surface:
        return self._chain.surface(self._address_for(call, usage), level)


class ImageView(DeviceObject):
    def __init__(
        self, device: Device, image: Image, base_mip_level: int, level_count: int | None, label: str | None
    ) -> None:
        self.image = usable(device, "create_image_view", image, Image)
        super().__init__(device, label or image.label)
        self.levels = image._levels("create_image_view", base_mip_level, level_count)
        self.size = image._chain.extent(self.levels[0])[:2]
        image._bound_memory("create_image_view")

    def _dependencies(self) -> list[DeviceObject]:
        return [self.image]


class Sampler(DeviceObject):
    def __init__(self, device: Device, descriptor: bytes, label: str | None) -> None:
        super().__init__(device, label)
        self._descriptor = descriptor
