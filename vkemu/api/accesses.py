"""What each recorded command does to which resource. Submission checks image layouts against it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple, TypeAlias

from vkemu.api.base import brief
from vkemu.api.hazards.notes import Note
from vkemu.api.image import Image
from vkemu.api.memory import Resource
from vkemu.umd.images import plane_layout
from vkemu.umd.transfers import Box
from vkemu.umd.vk import Access, ImageAspect, ImageCreate, ImageLayout, PipelineStage

# An image's subresources that are in each layout, as a mask with a bit for each plane, level and layer.
Layouts: TypeAlias = dict[ImageLayout, int]

_READ_ONLY, _DEPTH_STENCIL = ImageLayout.SHADER_READ_ONLY_OPTIMAL, ImageLayout.DEPTH_STENCIL_ATTACHMENT_OPTIMAL
# Their synonyms serve too, and GENERAL serves for everything.
LAYOUTS_FOR = {
    Access.SHADER_SAMPLED_READ: (_READ_ONLY,),
    Access.INPUT_ATTACHMENT_READ: (_READ_ONLY,),
    Access.COLOR_ATTACHMENT_READ: (ImageLayout.COLOR_ATTACHMENT_OPTIMAL,),
    Access.COLOR_ATTACHMENT_WRITE: (ImageLayout.COLOR_ATTACHMENT_OPTIMAL,),
    Access.DEPTH_STENCIL_ATTACHMENT_READ: (_DEPTH_STENCIL, _READ_ONLY),
    Access.DEPTH_STENCIL_ATTACHMENT_WRITE: (_DEPTH_STENCIL,),
    Access.FRAGMENT_SHADING_RATE_ATTACHMENT_READ: (ImageLayout.FRAGMENT_SHADING_RATE_ATTACHMENT_OPTIMAL,),
    Access.TRANSFER_READ: (ImageLayout.TRANSFER_SRC_OPTIMAL,),
    Access.TRANSFER_WRITE: (ImageLayout.TRANSFER_DST_OPTIMAL,),
}


class ResourceAccess(NamedTuple):
    resource: Resource
    part: range  # Bytes of a buffer, or mip levels of an image.
    stage: PipelineStage
    access: Access
    transition: tuple[ImageLayout, ImageLayout] | None = None
    layers: range | None = None  # All of them, by default. A volume is one layer, whatever this says.
    aspects: ImageAspect | None = None
    handover: tuple[int, int] | None = None  # The two queue families of an ownership transfer.
    box: Box | None = None  # The texels of an image, if it is known to be only some.

    @property
    def changes_layout(self) -> bool:
        return self.transition is not None and self.transition[0] is not self.transition[1]

    @property
    def discards(self) -> bool:
        return self.transition is not None and self.transition[0] is ImageLayout.UNDEFINED is not self.transition[1]


class Command(NamedTuple):
    id: int
    name: str
    accesses: tuple[ResourceAccess, ...]
    note: Note | None = None
    label: str = ""  # Its debug labels, with slashes between them.
    transfer: int = 0  # If it is one of a transfer's several regions, the id of the first.

    @property
    def title(self) -> str:
        return f"{self.name} {self.label!r}" if self.label else self.name


def subresources_of(image: Image, use: ResourceAccess) -> Iterator[tuple[ImageAspect, list[range]]]:
    """For each plane that is used, the numbers of each level's layers. They count by plane, level and layer."""
    layers = range(image.array_layers) if use.layers is None or image._is_volume else use.layers
    for plane, aspect in enumerate(image._planes):
        if use.aspects is None or aspect in use.aspects:
            firsts = ((plane * image.mip_levels + level) * image.array_layers for level in use.part)
            yield aspect, [range(first + layers.start, first + layers.stop) for first in firsts]


def follow_layouts(commands: Iterable[Command], layouts: dict[Image, Layouts]) -> Iterator[str]:
    """Play the commands' transitions into `layouts`, and describe each use of an image in a wrong one."""
    for command in commands:
        for use in command.accesses:
            if isinstance(image := use.resource, Image):
                for problem in _follow(image, use, layouts.get(image) or _start(image, layouts)):
                    yield f"command #{command.id} ({command.name}) {problem}"


def _start(image: Image, layouts: dict[Image, Layouts]) -> Layouts:
    others = layouts.items() if ImageCreate.ALIAS in image.flags else ()
    layouts[image] = next((known for each, known in others if each._layouts is image._layouts), dict(image._layouts))
    return layouts[image]


def _follow(image: Image, use: ResourceAccess, current: Layouts) -> Iterator[str]:
    if use.transition and not (use.changes_layout or use.access or use.handover):
        return  # Vulkan ignores a barrier's layouts when they are equal.
    allowed = use.transition[:1] if use.transition else _layouts_for(use.access)
    for aspect, levels in subresources_of(image, use):
        used = sum((1 << len(layers)) - 1 << layers.start for layers in levels)
        for layout, members in current.items():
            if (found := members & used) and not _serves(layout, allowed, aspect):
                yield (
                    f"needs {_name_first(image, aspect, found)} in {brief(allowed[0])}, "
                    f"but it will be in {brief(layout)}. Add an ImageBarrier that changes its layout."
                )
        if use.transition:
            for layout in current:
                current[layout] &= ~used
            current[use.transition[1]] = current.get(use.transition[1], 0) | used


@cache
def _layouts_for(access: Access) -> tuple[ImageLayout, ...]:
    """Those that suit every kind of access in the mask."""
    first, *others = [LAYOUTS_FOR.get(each, ()) for each in access] or [()]
    return *(layout for layout in first if all(layout in each for each in others)), ImageLayout.GENERAL


@cache
def _serves(layout: ImageLayout, allowed: tuple[ImageLayout, ...], aspect: ImageAspect) -> bool:
    meanings = {plane_layout(each, aspect) or each for each in allowed}
    return ImageLayout.UNDEFINED in allowed or (plane_layout(layout, aspect) or layout) in meanings


def _name_first(image: Image, aspect: ImageAspect, subresources: int) -> str:
    level, layer = divmod((subresources & -subresources).bit_length() - 1, image.array_layers)
    name = f"level {level % image.mip_levels} of {image}"
    if image.array_layers > 1:
        name = f"layer {layer} of {name}"
    return f"the {str(aspect.name).lower()} of {name}" if len(image._planes) > 1 else name
