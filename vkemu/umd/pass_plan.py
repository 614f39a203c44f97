"""Cuts a render pass into *groups* of subpasses, each of which is one pass of the hardware.

An immediate-mode GPU gains nothing from a long pass, so each subpass is a group. A tiler keeps a group's
attachments on the chip, so that a subpass can read what the one before wrote with no trip to memory.

Here an attachment is a *plane*: a combined depth and stencil attachment is two.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from vkemu.hw.spec.formats import LAYOUTS, TexelFormat
from vkemu.hw.spec.limits import MAX_ATTACHMENTS
from vkemu.hw.spec.profile import Profile
from vkemu.hw.spec.state import Resolve
from vkemu.umd.barriers import FRAMEBUFFER_STAGES, Masks
from vkemu.umd.vk import AttachmentLoadOp, AttachmentStoreOp, ImageAspect, ImageLayout, PipelineStage

_SMALLEST_TILE_SIDE = 8


class Plane(NamedTuple):
    aspect: ImageAspect
    format: TexelFormat
    samples: int
    load_op: AttachmentLoadOp
    store_op: AttachmentStoreOp
    initial_layout: ImageLayout
    final_layout: ImageLayout
    may_alias: bool
    attachment: int


class PlaneResolve(NamedTuple):
    source: int
    destination: int
    mode: Resolve


class RatePlane(NamedTuple):
    """A shading-rate attachment. It is read from memory, and is none of the hardware's attachments."""

    plane: int
    texel_side: int


class SubpassPlanes(NamedTuple):
    """Planes go by their index in the pass."""

    colors: Sequence[int | None]
    depth: int | None
    stencil: int | None
    resolve_targets: Sequence[int]  # With any plane that is not resolved itself, but whose partner is.
    resolves: Sequence[PlaneResolve]
    layouts: Mapping[int, ImageLayout]  # Of every plane that it uses, inputs included.
    view_mask: int
    inputs: Sequence[int]
    rates: RatePlane | None = None

    @property
    def drawn(self) -> list[int]:
        return [plane for plane in (*self.colors, self.depth, self.stencil) if plane is not None]


class Dependency(NamedTuple):
    """None is the work outside the pass."""

    source: int | None
    destination: int | None
    masks: Masks
    by_region: bool


class Slots(NamedTuple):
    """The hardware attachments that a subpass draws to: each is its index plus 1, or 0 for none."""

    colors: tuple[int, ...]
    depth: int
    stencil: int
    view_mask: int

    def used(self) -> list[int]:
        return [slot for slot in (*self.colors, self.depth, self.stencil) if slot]


@dataclass(frozen=True)
class Group:
    subpasses: range
    planes: Sequence[int]  # The hardware's attachments. An input that is not among them is read from memory.
    color_bits: int  # For each pixel.
    tile: tuple[int, int]
    cause: str | None  # Why a tiler could not go on with the group before.


class PassPlan:
    def __init__(
        self,
        profile: Profile,
        planes: Sequence[Plane],
        subpasses: Sequence[SubpassPlanes],
        dependencies: Sequence[Dependency],
    ) -> None:
        self.profile, self.planes, self.subpasses, self.dependencies = profile, planes, subpasses, dependencies
        self.groups = [self._group(range(1), None)]
        for index in range(1, len(subpasses)):
            merged = self._group(range(self.groups[-1].subpasses.start, index + 1), self.groups[-1].cause)
            cause = self._obstacle(merged) if profile.tiled else None
            if profile.tiled and cause is None:
                self.groups[-1] = merged
            else:
                self.groups.append(self._group(range(index, index + 1), cause))
        # For each plane, the subpass after which it takes its final layout, in that order. -1 is before the first.
        self.retirements = dict(sorted(enumerate(map(self._retirement, range(len(planes)))), key=lambda each: each[1]))

    def _retirement(self, plane: int) -> int:
        """A change of layout may write, so it must be over before another attachment takes the memory."""
        return self.last_use(plane) if self.planes[plane].may_alias else len(self.subpasses) - 1

    def last_use(self, plane: int) -> int:
        """The subpass, or -1 if none uses it."""
        return max((index for index, each in enumerate(self.subpasses) if plane in each.layouts), default=-1)

    def group_of(self, subpass: int) -> Group:
        return next(group for group in self.groups if subpass in group.subpasses)

    def slots(self, index: int) -> Slots:
        subpass, planes = self.subpasses[index], self.group_of(index).planes
        depth, stencil, *colors = (
            0 if plane is None else planes.index(plane) + 1
            for plane in (subpass.depth, subpass.stencil, *subpass.colors)
        )
        return Slots(tuple(colors), depth, stencil, subpass.view_mask)

    def _group(self, indices: range, cause: str | None) -> Group:
        subpasses = self.subpasses[indices.start : indices.stop]
        # Resolve targets come last, so that a secondary buffer can find the others without knowing of them.
        listed = [plane for each in subpasses for plane in each.drawn]
        listed += [plane for each in subpasses for plane in each.resolve_targets]
        colors = [
            self.planes[plane] for plane in {plane for each in subpasses for plane in each.colors} if plane is not None
        ]
        bits = sum(8 * LAYOUTS[each.format].size for each in colors)
        tile = self._tile(sum(LAYOUTS[each.format].size * each.samples for each in colors))
        return Group(indices, list(dict.fromkeys(listed)), bits, tile, cause)

    def _tile(self, pixel_bytes: int) -> tuple[int, int]:
        width = height = 1 << self.profile.tile_size.bit_length() - 1
        while width * height * pixel_bytes > self.profile.tile_bytes and width > _SMALLEST_TILE_SIDE:
            width, height = (width, height // 2) if width == height else (height, height)
        return width, height

    def _obstacle(self, merged: Group) -> str | None:
        """What keeps the last subpass of a group from joining the others."""
        first, last = merged.subpasses[0], merged.subpasses[-1]
        if self.subpasses[first].view_mask != self.subpasses[last].view_mask:
            return "its view mask differs"
        for each in self.dependencies:
            if each.destination == last and each.source in merged.subpasses[:-1]:
                if not each.by_region:
                    return f"its dependency on subpass {each.source} is not by region"
                if each.masks.dst_stage & ~(FRAMEBUFFER_STAGES | PipelineStage.BOTTOM_OF_PIPE):
                    return f"its geometry, which is binned before any tile is drawn, waits for subpass {each.source}"
        if merged.color_bits > self.profile.subpass_bits:
            return f"colour would take {merged.color_bits} bits a pixel, and the tile has {self.profile.subpass_bits}"
        if len(merged.planes) > MAX_ATTACHMENTS:
            return f"there would be {len(merged.planes)} attachments, and a pass has {MAX_ATTACHMENTS}"
        used = {plane for index in merged.subpasses for plane in self.subpasses[index].layouts}
        if len({self.planes[plane].attachment for plane in used if self.planes[plane].may_alias}) > 1:
            return "attachments may share memory"
        return None
