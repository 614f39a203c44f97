"""Images, their views, and samplers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakKeyDictionary

from numpy.typing import NDArray

from vkemu.api.base import DeviceObject, brief, member, usable, whole_number
from vkemu.api.formats import ATTACHMENT_FEATURES, FEATURES_FOR_USAGE, format_features, format_layout
from vkemu.api.memory import DeviceMemory, Resource
from vkemu.errors import UnsupportedError, ValidationError
from vkemu.hw.spec.descriptors import MAX_RESOURCE_BYTES
from vkemu.hw.spec.limits import MAX_SAMPLES, MAX_SLICES, MAX_SURFACE_SIZE
from vkemu.umd import descriptors
from vkemu.umd.images import IMAGE_ALIGNMENT, lay_out_image, planes_of
from vkemu.umd.vk import (
    ComponentSwizzle,
    Format,
    ImageAspect,
    ImageCreate,
    ImageLayout,
    ImageTiling,
    ImageUsage,
    ImageViewType,
    MemoryProperty,
)

if TYPE_CHECKING:
    from vkemu.api.device import Device

ATTACHMENT_USAGES = ImageUsage.COLOR_ATTACHMENT | ImageUsage.DEPTH_STENCIL_ATTACHMENT | ImageUsage.INPUT_ATTACHMENT
OFFERED_FLAGS = (
    ImageCreate.MUTABLE_FORMAT
    | ImageCreate.CUBE_COMPATIBLE
    | ImageCreate.TYPE_2D_ARRAY_COMPATIBLE
    | ImageCreate.BLOCK_TEXEL_VIEW_COMPATIBLE
    | ImageCreate.EXTENDED_USAGE
    | ImageCreate.ALIAS
)
_CUBES = ImageViewType.CUBE, ImageViewType.CUBE_ARRAY
_VIEW_TYPES = {  # By the image's dimensions. The first is the default for one layer, and the second for more.
    1: (ImageViewType.TYPE_1D, ImageViewType.TYPE_1D_ARRAY),
    2: (ImageViewType.TYPE_2D, ImageViewType.TYPE_2D_ARRAY, *_CUBES),
    3: (ImageViewType.TYPE_3D, ImageViewType.TYPE_2D_ARRAY, ImageViewType.TYPE_2D),
}
_ALIASED_LAYOUTS: WeakKeyDictionary[DeviceMemory, dict[object, dict[ImageLayout, int]]] = WeakKeyDictionary()


def _part(call: str, base_name: str, base: int, count_name: str, count: int | None, total: int) -> range:
    base = whole_number(call, base_name, base, 0, total - 1)
    return range(base, total if count is None else base + whole_number(call, count_name, count, 1, total - base))


class SubresourceLayout(NamedTuple):
    """In bytes, from where a linear image is bound."""

    offset: int
    size: int
    row_pitch: int


class Image(Resource):
    """Of one, two or three dimensions."""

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
        samples: int = 1,
        flags: ImageCreate | int = 0,
        *,
        tiling: ImageTiling = ImageTiling.OPTIMAL,
        initial_layout: ImageLayout = ImageLayout.UNDEFINED,
    ) -> None:
        super().__init__(device, label)
        call = "create_image"
        if not isinstance(size, (tuple, list)) or not 1 <= len(size) <= 3:
            raise ValidationError(
                f"{call}: size must be (width,), (width, height) or (width, height, depth), not {brief(size)}."
            )
        self._is_volume = len(size) == 3
        longest = MAX_SLICES if self._is_volume else MAX_SURFACE_SIZE
        self.size = tuple(whole_number(call, "each side", side, 1, longest) for side in size)
        self.format, self.usage = member(call, Format, format), member(call, ImageUsage, usage)
        self.mip_levels = whole_number(call, "mip_levels", mip_levels, 1, max(self.size).bit_length())
        self.array_layers = whole_number(call, "array_layers", array_layers, 1, 1 if self._is_volume else MAX_SLICES)
        self.samples = whole_number(call, "samples", samples, 1, MAX_SAMPLES)
        self.flags = member(call, ImageCreate, flags)
        self.tiling = member(call, ImageTiling, tiling)
        self._check_tiling(call)
        self._planes, total = lay_out_image(
            self.format,
            self.size,
            self.mip_levels,
            self.array_layers,
            self.samples,
            self.usage,
            device._driver.compiler.profile,
            is_linear=self.tiling is ImageTiling.LINEAR,
        )
        self.aspects = ImageAspect(sum(self._planes))
        if total > MAX_RESOURCE_BYTES:
            raise UnsupportedError("images of 2 GiB or more")
        self._check_samples(call)
        self._check_flags(call)
        self._check_transience(call)
        if ImageCreate.EXTENDED_USAGE not in self.flags:
            self._check_features(call, self, self.format, self.usage)
        layout = member(call, ImageLayout, initial_layout)
        if layout not in (ImageLayout.UNDEFINED, ImageLayout.PREINITIALIZED):
            raise ValidationError(
                f"{call}: {self} cannot start in {brief(layout)}. Give it UNDEFINED or PREINITIALIZED, and a barrier.",
                rule="VUID-VkImageCreateInfo-initialLayout-00993",
            )
        self._own_layouts: dict[ImageLayout, int] = {layout: -1}
        self._set_up_memory(total, IMAGE_ALIGNMENT, memory, transient=ImageUsage.TRANSIENT_ATTACHMENT in self.usage)

    def subresource_layout(self) -> SubresourceLayout:
        """Where the rows of a linear image are."""
        if self.tiling is not ImageTiling.LINEAR:
            raise ValidationError(
                f"{self} has optimal tiling, so the host cannot find its texels. Copy them, or use ImageTiling.LINEAR.",
                rule="VUID-vkGetImageSubresourceLayout-image-07790",
            )
        chain = self._planes[ImageAspect.COLOR]
        return SubresourceLayout(chain.start, chain.height * chain.row_pitch, chain.row_pitch)

    def map(self) -> NDArray[Any]:
        """A linear image's own memory, which must be host-visible, by row, column and channel or packed word."""
        offset, size, pitch = usable(self.device, "map", self, Image).subresource_layout()
        texel = format_layout(self.format)
        rows = self._bound_memory("map").map()[self.memory_offset + offset :][:size].view(texel.channel_dtype)
        return rows.reshape(size // pitch, pitch // texel.size, -1)[:, : self.size[0]]

    @property
    def _layouts(self) -> dict[ImageLayout, int]:
        """Once all submitted work has run: see `accesses.Layouts`. Equal aliases share contents, and so this too."""
        if ImageCreate.ALIAS not in self.flags or self.memory is None:
            return self._own_layouts
        shape = self.size, self.format, self.usage, self.mip_levels, self.array_layers, self.samples, self.flags
        place = self.memory_offset, self.tiling, shape
        return _ALIASED_LAYOUTS.setdefault(self.memory, {}).setdefault(place, self._own_layouts)

    @_layouts.setter
    def _layouts(self, layouts: dict[ImageLayout, int]) -> None:
        self._layouts.update(dict.fromkeys(self._layouts, 0) | layouts)

    def _check_tiling(self, call: str) -> None:
        if self.tiling is ImageTiling.OPTIMAL:
            return
        lacks = {
            "in three dimensions": self._is_volume,
            "of several levels, layers or samples": max(self.mip_levels, self.array_layers, self.samples) > 1,
            "as attachments": self.usage & (ATTACHMENT_USAGES | ImageUsage.FRAGMENT_SHADING_RATE_ATTACHMENT),
            f"of {brief(self.format)}": not format_features(self.format, self.tiling).image,
        }
        if lack := next((what for what, is_asked in lacks.items() if is_asked), None):
            raise UnsupportedError(f"linear images {lack}")

    def _check_samples(self, call: str) -> None:
        if self.samples.bit_count() != 1:
            raise ValidationError(f"{call}: {self} cannot have {self.samples} samples. Give it 1, 2, 4 or 8.")
        can_be_drawn_to = len(self.size) == 2 and format_features(self.format).image & ATTACHMENT_FEATURES
        if self.samples > 1 and (not can_be_drawn_to or self.mip_levels > 1):
            raise ValidationError(
                f"{call}: with {self.samples} samples, {self} needs two dimensions, one mip level and a format that "
                f"can be an attachment. It has {len(self.size)}, {self.mip_levels} and {brief(self.format)}.",
                rule="VUID-VkImageCreateInfo-samples-02257",
            )

    def _check_flags(self, call: str) -> None:
        if unknown := self.flags & ~OFFERED_FLAGS:
            raise UnsupportedError(brief(unknown))
        is_square = len(self.size) == 2 and self.size[0] == self.size[1]
        needs = {
            ImageCreate.CUBE_COMPATIBLE: (
                is_square and self.array_layers >= 6 and self.samples == 1,
                "two equal sides, six layers or more, and one sample",
            ),
            ImageCreate.TYPE_2D_ARRAY_COMPATIBLE: (self._is_volume, "three dimensions"),
            ImageCreate.BLOCK_TEXEL_VIEW_COMPATIBLE: (
                format_layout(self.format).is_compressed and ImageCreate.MUTABLE_FORMAT in self.flags,
                "a compressed format, and ImageCreate.MUTABLE_FORMAT",
            ),
        }
        for flag, (is_met, need) in needs.items():
            if flag in self.flags and not is_met:
                self.device._report(
                    f"{call}: {brief(flag)} needs {need}, but {self} has size {self.size}, {self.array_layers} "
                    f"layers, {self.samples} samples and {brief(self.format)}."
                )

    def _check_transience(self, call: str) -> None:
        others = self.usage & ~ImageUsage.TRANSIENT_ATTACHMENT
        if ImageUsage.TRANSIENT_ATTACHMENT in self.usage and (not others or others not in ATTACHMENT_USAGES):
            self.device._report(
                f"{call}: {self} is transient, so it serves as an attachment and as nothing else, but its usage is "
                f"{brief(self.usage)}. Leave out TRANSIENT_ATTACHMENT, or add to it only {brief(ATTACHMENT_USAGES)}."
            )

    def _check_features(self, call: str, owner: DeviceObject, format: Format, usage: ImageUsage) -> None:
        for use, features in FEATURES_FOR_USAGE.items():
            if use in usage and not format_features(format).image & features:
                self.device._report(
                    f"{call}: {owner} has {brief(format)}, which cannot serve as {brief(use)}. "
                    "Choose a format by device.format_properties."
                )

    def _levels(self, call: str, base: int, count: int | None) -> range:
        return _part(call, f"the mip level of {self}", base, f"level_count for {self}", count, self.mip_levels)

    def _layers(self, call: str, base: int, count: int | None, total: int | None = None) -> range:
        names = f"the array layer of {self}", f"layer_count for {self}"
        return _part(call, names[0], base, names[1], count, total or self.array_layers)

    def _aspects(self, call: str, aspect: ImageAspect | None) -> ImageAspect:
        """All of them by default."""
        chosen = self.aspects if aspect is None else member(call, ImageAspect, aspect)
        if not chosen or chosen not in self.aspects:
            raise ValidationError(
                f"{call}: {self} has {brief(self.format)}, so its aspects are {brief(self.aspects)}, "
                f"not {brief(chosen)}. Use one that it has."
            )
        return chosen

    def _address_for(self, call: str, usage: ImageUsage) -> int:
        if usage not in self.usage:
            self.device._report(f"{call}: {self} was created without {brief(usage)}. Add that to its usage.")
        return self._address(call)


class ImageView(DeviceObject):
    """Some of an image's aspects, levels and layers. A 2D view of a 3D image counts its slices as layers."""

    def __init__(
        self,
        device: Device,
        image: Image,
        base_mip_level: int,
        level_count: int | None,
        label: str | None,
        base_array_layer: int = 0,
        layer_count: int | None = None,
        view_type: ImageViewType | None = None,
        format: Format | None = None,
        aspect: ImageAspect | None = None,
        components: Sequence[ComponentSwizzle] | None = None,
        usage: ImageUsage | None = None,
    ) -> None:
        call = "create_image_view"
        self.image = usable(device, call, image, Image)
        super().__init__(device, label or image.label)
        self.format = image.format if format is None else member(call, Format, format)
        self.aspects, self.levels = image._aspects(call, aspect), image._levels(call, base_mip_level, level_count)
        self.components = self._swizzle(call, components)
        self.usage = image.usage if usage is None else member(call, ImageUsage, usage)
        if self.usage not in image.usage:
            device._report(f"{call}: {image} has only {brief(image.usage)}, so no view can have {brief(self.usage)}.")
        chain = image._planes[min(self.aspects)]
        given = None if view_type is None else member(call, ImageViewType, view_type)
        width, height, slices = chain.extent(self.levels[0])
        is_sliced = image._is_volume and given not in (None, ImageViewType.TYPE_3D)
        if layer_count is None and given is not None and "ARRAY" not in given.name:
            layer_count = 6 if given is ImageViewType.CUBE else 1
        self.layers = image._layers(call, base_array_layer, layer_count, slices if is_sliced else None)
        self.view_type = _VIEW_TYPES[len(image.size)][len(self.layers) > 1] if given is None else given
        self._type_was_given = given is not None
        self._check_type(call, is_sliced)
        shows_blocks = self.format is not image.format and self._check_format(call)
        self.size = chain.elements(self.levels[0]) if shows_blocks else (width, height)
        image._bound_memory(call)

    def _swizzle(self, call: str, components: Sequence[ComponentSwizzle] | None) -> tuple[ComponentSwizzle, ...]:
        """With each IDENTITY spelt out."""
        given = [ComponentSwizzle.IDENTITY] * 4 if components is None else components
        if not isinstance(given, (list, tuple)) or len(given) != 4:
            raise ValidationError(f"{call}: components must be four of ComponentSwizzle, not {brief(given)}.")
        pairs = zip(given, descriptors.UNSWIZZLED, strict=True)
        return tuple(member(call, ComponentSwizzle, each) or own for each, own in pairs)

    def _require_flag(self, call: str, flag: ImageCreate, purpose: str) -> None:
        if flag not in self.image.flags:
            self.device._report(f"{call}: for {purpose}, create {self.image} with {brief(flag)} among its flags.")

    def _check_type(self, call: str, is_sliced: bool) -> None:
        image, kind, count = self.image, self.view_type, len(self.layers)
        if kind not in _VIEW_TYPES[len(image.size)] or (kind in _CUBES and image.samples > 1):
            raise ValidationError(
                f"{call}: {image}, of size {image.size} and {image.samples} samples, has no view of {brief(kind)}. "
                "Leave view_type out for the image's own."
            )
        step = 6 if kind in _CUBES else 1
        if count % step or (count > step and "ARRAY" not in kind.name):
            wanted = f"a multiple of {step}" if "ARRAY" in kind.name else step
            raise ValidationError(f"{call}: for {brief(kind)} of {image}, layer_count must be {wanted}, not {count}.")
        if kind in _CUBES:
            self._require_flag(call, ImageCreate.CUBE_COMPATIBLE, brief(kind))
        if is_sliced:
            self._require_flag(call, ImageCreate.TYPE_2D_ARRAY_COMPATIBLE, brief(kind))
            self._require_one_level(call, "slices")

    def _require_one_level(self, call: str, parts: str) -> None:
        if len(self.levels) > 1:
            raise ValidationError(
                f"{call}: a view of the {parts} of {self.image} has one mip level, not {len(self.levels)}. "
                "Give level_count=1."
            )

    def _check_format(self, call: str) -> bool:
        """For a format that is not the image's own. Returns whether the view shows each block as a texel."""
        image, own, new = self.image, format_layout(self.image.format), format_layout(self.format)
        families = {each.name.rsplit("_", 2)[0] for each in (image.format, self.format)}
        are_colors = image.aspects is ImageAspect.COLOR and ImageAspect.COLOR in planes_of(self.format)
        if not are_colors or own.size != new.size or (new.is_compressed and len(families) > 1):
            raise ValidationError(
                f"{call}: {image} has {brief(image.format)}, which cannot be seen as {brief(self.format)}. "
                f"Only colour formats can stand for each other, with elements of one size (here {own.size} and "
                f"{new.size} bytes) and, if both are compressed, of one kind."
            )
        self._require_flag(call, ImageCreate.MUTABLE_FORMAT, f"a view in {brief(self.format)}")
        if shows_blocks := own.is_compressed and not new.is_compressed:
            self._require_flag(call, ImageCreate.BLOCK_TEXEL_VIEW_COMPATIBLE, "a view of its blocks")
            self._require_one_level(call, "blocks")
        return shows_blocks

    def _address_for(self, call: str, usage: ImageUsage) -> int:
        self.image._check_features(call, self, self.format, usage)
        if usage not in self.usage and usage in self.image.usage:
            self.device._report(f"{call}: {self} was created without {brief(usage)}. Add that to its usage.")
        if self.components != descriptors.UNSWIZZLED and usage is not ImageUsage.SAMPLED:
            self.device._report(f"{call}: {self} is swizzled, so it cannot serve as {brief(usage)}. Make a plain view.")
        return self.image._address_for(call, usage)

    def _descriptor(self, call: str, usage: ImageUsage, levels: range) -> bytes:
        if len(self.aspects) > 1:
            self.device._report(
                f"{call}: a shader reads one aspect, but {self} has {brief(self.aspects)}. Create it with `aspect`.",
                "VUID-VkDescriptorImageInfo-imageView-01976",
            )
        aspect = min(self.aspects)
        chain, address, format = self.image._planes[aspect], self._address_for(call, usage), planes_of(self.format)
        return descriptors.encode_image(
            chain, address, format[aspect], self.view_type, levels, self.layers, self.components
        )

    def _dependencies(self) -> list[DeviceObject]:
        return [self.image]


class Sampler(DeviceObject):
    def __init__(self, device: Device, descriptor: bytes, label: str | None) -> None:
        super().__init__(device, label)
        self._descriptor = descriptor
