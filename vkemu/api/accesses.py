"""What each recorded command does to which resource. Submission checks image layouts against it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from vkemu.api.base import brief
from vkemu.api.image import Image
from vkemu.api.memory import Resource
from vkemu.umd.vk import Access, ImageLayout, PipelineStage

_READ_ONLY = (
    ImageLayout.SHADER_READ_ONLY_OPTIMAL,
    ImageLayout.READ_ONLY_OPTIMAL,
    ImageLayout.DEPTH_READ_ONLY_OPTIMAL,
    ImageLayout.DEPTH_STENCIL_READ_ONLY_OPTIMAL,
)
# GENERAL serves for everything too.
LAYOUTS_FOR = {
    Access.SHADER_SAMPLED_READ: _READ_ONLY,
    Access.TRANSFER_READ: (ImageLayout.TRANSFER_SRC_OPTIMAL,),
    Access.TRANSFER_WRITE: (ImageLayout.TRANSFER_DST_OPTIMAL,),
}


class ResourceAccess(NamedTuple):
    resource: Resource
    part: range  # Bytes of a buffer, or mip levels of an image.
    stage: PipelineStage
    access: Access
    transition: tuple[ImageLayout, ImageLayout] | None = None


class Command(NamedTuple):
    id: int
    name: str
    accesses: tuple[ResourceAccess, ...]


def follow_layouts(commands: Iterable[Command], layouts: dict[Image, list[ImageLayout]]) -> Iterator[str]:
    """Play the commands' transitions into `layouts`, and describe each use of an image in a wrong one."""
    previous: tuple[ResourceAccess, ...] = ()
    for command in commands:
        if command.accesses is previous:  # Draws that share their bindings share the tuple.
            continue
        previous = command.accesses
        for image, levels, _, access, transition in command.accesses:
            if not isinstance(image, Image):
                continue
            current = layouts.setdefault(image, list(image._layouts))
            for level in levels:
                allowed = transition[:1] if transition else (*LAYOUTS_FOR.get(access, ()), ImageLayout.GENERAL)
                if current[level] not in allowed and ImageLayout.UNDEFINED not in allowed:
                    yield (
                        f"command #{command.id} ({command.name}) needs level {level} of {image} in "
                        f"{brief(allowed[0])}, "
                        f"but it will be in {brief(current[level])}. Add an ImageBarrier that changes its layout."
                    )
                if transition:
                    current[level] = transition[1]
