"""The commands between two images, and those that clear one."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from vkemu.api.accesses import ResourceAccess
from vkemu.api.base import brief, member, whole_number
from vkemu.api.formats import format_features, format_layout
from vkemu.api.image import Image
from vkemu.api.recording import Recording, command
from vkemu.api.regions import ImagePart, checked_part, copied_part
from vkemu.errors import ValidationError
from vkemu.umd import transfers
from vkemu.umd.transfers import Region
from vkemu.umd.vk import Access, Filter, FormatFeature, ImageAspect, ImageUsage, PipelineStage


def _mismatch(call: str, src: Image, dst: Image, need: str) -> ValidationError:
    a, b = (f"{each} has {brief(each.format)} and {each.samples} samples" for each in (src, dst))
    return ValidationError(f"{call}: {need}, but {a}, and {b}.")


def _kind(image: Image) -> object:
    """A blit converts between formats of one kind."""
    if image.aspects is not ImageAspect.COLOR:
        return image.format
    return format_layout(image.format).numeric if format_layout(image.format).is_integer else float


class ImageCommands(Recording):
    @command(in_pass=False)
    def copy_image(
        self,
        src: Image,
        dst: Image,
        *,
        src_mip_level: int = 0,
        dst_mip_level: int = 0,
        src_base_array_layer: int = 0,
        dst_base_array_layer: int = 0,
        layer_count: int | None = None,
        src_region: Sequence[int] | None = None,
        dst_offset: Sequence[int] = (0, 0),
        aspect: ImageAspect | None = None,
    ) -> None:
        """Copy bits. A compressed block counts as one texel of its size, and a volume's slice as a layer."""
        call = "copy_image"
        src, dst = self._use(call, src, Image), self._use(call, dst, Image)
        are_colors = src.aspects is dst.aspects is ImageAspect.COLOR
        if src.format is not dst.format and not are_colors:
            raise _mismatch(call, src, dst, "depth and stencil are copied only within one format")
        if format_layout(src.format).size != format_layout(dst.format).size or src.samples != dst.samples:
            raise _mismatch(call, src, dst, "texels must have the same size and samples (blit_image converts)")
        source = checked_part(call, src, src_mip_level, src_base_array_layer, layer_count, src_region)
        destination = copied_part(call, source, dst, dst_mip_level, dst_base_array_layer, dst_offset)
        for regions in self._between(call, source, destination, aspect, PipelineStage.COPY):
            transfers.copy_image(self._encoder, *regions, resolve=False)

    @command(in_pass=False)
    def resolve_image(
        self,
        src: Image,
        dst: Image,
        *,
        dst_mip_level: int = 0,
        src_base_array_layer: int = 0,
        dst_base_array_layer: int = 0,
        layer_count: int | None = None,
        src_region: Sequence[int] | None = None,
        dst_offset: Sequence[int] = (0, 0),
    ) -> None:
        """Write the mean of each texel's samples; of an integer format, sample 0."""
        call = "resolve_image"
        src, dst = self._use(call, src, Image), self._use(call, dst, Image)
        if src.format is not dst.format or src.aspects is not ImageAspect.COLOR or not src.samples > dst.samples == 1:
            raise _mismatch(call, src, dst, "it goes from several samples to one, in one colour format")
        source = checked_part(call, src, 0, src_base_array_layer, layer_count, src_region)
        destination = copied_part(call, source, dst, dst_mip_level, dst_base_array_layer, dst_offset)
        for regions in self._between(call, source, destination, None, PipelineStage.RESOLVE):
            transfers.copy_image(self._encoder, *regions, resolve=True)

    @command(in_pass=False)
    def blit_image(
        self,
        src: Image,
        dst: Image,
        *,
        src_mip_level: int = 0,
        dst_mip_level: int = 0,
        src_base_array_layer: int = 0,
        dst_base_array_layer: int = 0,
        layer_count: int | None = None,
        src_region: Sequence[int] | None = None,
        dst_region: Sequence[int] | None = None,
        filter: Filter = Filter.NEAREST,
        aspect: ImageAspect | None = None,
    ) -> None:
        """Stretch one region over the other, and convert its format. A negative size runs backwards, and so flips."""
        call = "blit_image"
        src, dst = self._use(call, src, Image), self._use(call, dst, Image)
        if _kind(src) != _kind(dst) or max(src.samples, dst.samples) > 1:
            need = "both need one sample, and to be both UINT, both SINT, both other colours or of one depth format"
            raise _mismatch(call, src, dst, need)
        if FormatFeature.BLIT_DST not in format_features(dst.format).image:
            raise ValidationError(
                f"{call}: {dst} has {brief(dst.format)}, which lacks FormatFeature.BLIT_DST. Use copy_image."
            )
        linear = member(call, Filter, filter) is Filter.LINEAR
        if linear and _kind(src) is not float:
            self.device._report(f"{call}: {src} has {brief(src.format)}, so it needs Filter.NEAREST.")
        source = checked_part(call, src, src_mip_level, src_base_array_layer, layer_count, src_region, is_blit=True)
        layers = 1 if src._is_volume else source.box.depth
        destination = checked_part(call, dst, dst_mip_level, dst_base_array_layer, layers, dst_region, is_blit=True)
        for regions in self._between(call, source, destination, aspect, PipelineStage.BLIT):
            transfers.blit_image(self._encoder, *regions, linear=linear)

    def _between(
        self, call: str, source: ImagePart, destination: ImagePart, aspect: ImageAspect | None, stage: PipelineStage
    ) -> list[tuple[Region, Region]]:
        """Notes the accesses, and gives the two regions in each plane."""
        aspects = source.image._aspects(call, aspect)
        if source.overlaps(destination):
            self.device._report(f"{call}: the two regions of {source} overlap. Go through another image.")
        self._accesses = (
            source.access(stage, Access.TRANSFER_READ, aspects),
            destination.access(stage, Access.TRANSFER_WRITE, aspects),
        )
        return [
            (
                source.region(call, ImageUsage.TRANSFER_SRC, each),
                destination.region(call, ImageUsage.TRANSFER_DST, each),
            )
            for each in aspects
        ]

    @command(in_pass=False)
    def clear_color_image(
        self,
        image: Image,
        color: Sequence[float],
        *,
        base_mip_level: int = 0,
        level_count: int | None = None,
        base_array_layer: int = 0,
        layer_count: int | None = None,
    ) -> None:
        """`color` is red, green, blue and alpha."""
        call = "clear_color_image"
        if format_layout(self._use(call, image, Image).format).is_compressed:
            raise ValidationError(f"{call}: {image} has {brief(image.format)}, which is compressed. Copy blocks to it.")
        values = {ImageAspect.COLOR: _clear_value(call, image, color, (4,), "four numbers (red, green, blue, alpha)")}
        self._clear(
            call, image, values, image._levels(call, base_mip_level, level_count), base_array_layer, layer_count
        )

    @command(in_pass=False)
    def clear_depth_stencil_image(
        self,
        image: Image,
        *,
        depth: float | None = None,
        stencil: int | None = None,
        base_mip_level: int = 0,
        level_count: int | None = None,
        base_array_layer: int = 0,
        layer_count: int | None = None,
    ) -> None:
        """An aspect whose value is not given stays as it is."""
        call, values = "clear_depth_stencil_image", {}
        levels = self._use(call, image, Image)._levels(call, base_mip_level, level_count)
        if depth is not None:
            given = _clear_value(call, image, depth, (), "a depth from 0 to 1")
            values[ImageAspect.DEPTH] = [each + 0.0 for each in given]  # Depths compare by their bits, so no -0.
            if not 0 <= depth <= 1:
                self.device._report(f"{call}: the depth for {image} must be from 0 to 1, not {depth}.")
        if stencil is not None:
            values[ImageAspect.STENCIL] = [whole_number(call, "stencil", stencil) & 0xFF] * 4
        if not values:
            raise ValidationError(f"{call}: give a depth for {image}, a stencil value, or both.")
        self._clear(call, image, values, levels, base_array_layer, layer_count)

    def _clear(
        self,
        call: str,
        image: Image,
        values: dict[ImageAspect, list[float]],
        levels: range,
        base_layer: int,
        layer_count: int | None,
    ) -> None:
        aspects, layers = image._aspects(call, ImageAspect(sum(values))), image._layers(call, base_layer, layer_count)
        self._accesses = (
            ResourceAccess(image, levels, PipelineStage.CLEAR, Access.TRANSFER_WRITE, None, layers, aspects),
        )
        for level in levels:
            part = checked_part(call, image, level, base_layer, layer_count, None)
            for aspect, value in values.items():
                transfers.clear(self._encoder, part.region(call, ImageUsage.TRANSFER_DST, aspect), value)


def _clear_value(call: str, image: Image, given: object, shape: tuple[int, ...], wanted: str) -> list[float]:
    try:
        if (values := np.array(given)).shape == shape and values.dtype.kind in "biuf":
            return [float(each) for each in np.resize(values, 4)]
    except ValueError:
        pass
    raise ValidationError(f"{call}: the value for {image} must be {wanted}, not {brief(given)}.")
