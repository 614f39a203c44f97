"""Checks the parts of images that transfers take."""

from collections.abc import Sequence
from typing import NamedTuple

from vkemu.api.accesses import ResourceAccess
from vkemu.api.base import brief, whole_number
from vkemu.api.formats import format_layout
from vkemu.api.image import Image
from vkemu.errors import ValidationError
from vkemu.umd.transfers import Box, Region
from vkemu.umd.vk import Access, ImageAspect, ImageUsage, PipelineStage

_LARGEST = (1 << 31) - 1


def _numbers(call: str, values: Sequence[int], lengths: tuple[int, int], form: str, low: int = 0) -> list[int]:
    if not hasattr(values, "__len__") or len(values) not in lengths:
        raise ValidationError(f"{call}: {form}, not {brief(values)}.")
    return [whole_number(call, f"each number in {brief(values)}", each, low, _LARGEST) for each in values]


class ImagePart(NamedTuple):
    """A box in one level of an image. Unless the image is a volume, z counts layers."""

    image: Image
    level: int
    box: Box

    def __str__(self) -> str:
        return f"level {self.level} of {self.image}"

    def region(self, call: str, usage: ImageUsage, aspect: ImageAspect) -> Region:
        return Region(self.image._planes[aspect], self.image._address_for(call, usage), self.level, self.box)

    def access(self, stage: PipelineStage, access: Access, aspects: ImageAspect) -> ResourceAccess:
        box, levels = self.box.upright(), range(self.level, self.level + 1)
        return ResourceAccess(
            self.image, levels, stage, access, None, range(box.z, box.z + box.depth), aspects, box=box
        )

    def overlaps(self, other: "ImagePart") -> bool:
        return self[:2] == other[:2] and self.box.upright().overlaps(other.box.upright())


def _extent(image: Image, level: int) -> tuple[int, ...]:
    return tuple(max(side >> level, 1) for side in (*image.size, 1, 1)[:3])


def checked_part(
    call: str,
    image: Image,
    level: int,
    base_layer: int,
    layer_count: int | None,
    region: Sequence[int] | None,
    *,
    is_blit: bool = False,
) -> ImagePart:
    """By default, the whole level. A blit's region can run backwards, and can cut through compressed blocks."""
    (level,), layers = image._levels(call, level, 1), image._layers(call, base_layer, layer_count)
    extent = _extent(image, level)
    box, given = Box(0, 0, 0, *extent), list[int]()
    if region is not None:
        form = "a region is (x, y, width, height) or (x, y, z, width, height, depth)"
        given = _numbers(call, region, (4, 6), form, -_LARGEST if is_blit else 0)
        box = Box(*given) if len(given) == 6 else Box(given[0], given[1], 0, given[2], given[3], extent[2])
    upright, part = box.upright(), ImagePart(image, level, box)
    if not all(0 <= upright[axis] < upright[axis] + upright[axis + 3] <= extent[axis] for axis in range(3)):
        size = "x".join(map(str, extent[: max(len(image.size), 2)]))
        raise ValidationError(
            f"{call}: the region {tuple(given)} is empty or leaves {part} ({size}). Give one that lies inside it."
        )
    side, edges = 1 if is_blit else format_layout(image.format).block_side, (box.x + box.width, box.y + box.height)
    if (
        box.x % side
        or box.y % side
        or any(edge % side and edge != end for edge, end in zip(edges, extent[:2], strict=True))
    ):
        raise ValidationError(
            f"{call}: the region {tuple(given)} cuts through the {side}x{side} blocks of {part}. "
            "Start it on a block, and end it on one or at the level's edge."
        )
    return part if image._is_volume else part._replace(box=box._replace(z=layers.start, depth=len(layers)))


def copied_part(
    call: str, source: ImagePart, image: Image, level: int, base_layer: int, offset: Sequence[int]
) -> ImagePart:
    """Where a copy lands: as many elements and slices as the source has."""
    corner = [*_numbers(call, offset, (2, 3), "an offset is (x, y) or (x, y, z)"), 0][:3]
    (level,), depth = image._levels(call, level, 1), source.box.depth
    old_side, new_side = (format_layout(each.format).block_side for each in (source.image, image))
    sizes = []
    for start, size, end in zip(corner, source.box[3:5], _extent(image, level), strict=False):
        size = -(-size // old_side) * new_side
        sizes.append(end - start if end < start + size < end + new_side else size)  # The last block may stick out.
    depth, layer_count = (depth, 1) if image._is_volume else (1, depth)
    return checked_part(call, image, level, base_layer, layer_count, (*corner, *sizes, depth))
