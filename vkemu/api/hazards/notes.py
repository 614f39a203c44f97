"""What a command does about ordering, beyond its accesses. Recording keeps one of these with it."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from vkemu.umd.vk import PipelineStage

if TYPE_CHECKING:
    from vkemu.api.accesses import ResourceAccess
    from vkemu.api.barriers import MemoryBarrier
    from vkemu.api.framebuffer import Framebuffer
    from vkemu.api.render_pass import RenderPass
    from vkemu.api.sync import DeviceEvent
    from vkemu.umd.vk import ImageAspect
    from vkemu.umd.window import Rect


class Barriers(NamedTuple):
    """Each comes with the part of a resource that it is limited to, if it is."""

    barriers: list[tuple[MemoryBarrier, ResourceAccess | None]]
    event: DeviceEvent | None = None


class EventSet(NamedTuple):
    """With no barriers, it waits for all earlier work."""

    event: DeviceEvent
    barriers: list[tuple[MemoryBarrier, ResourceAccess | None]]


class Boundary(NamedTuple):
    """Between two subpasses of a run of a pass. None is the outside."""

    render_pass: RenderPass
    framebuffer: Framebuffer
    area: Rect
    leaves: int | None
    enters: int | None
    resumes: bool = False


class Drawing(NamedTuple):
    """A draw, or a clear inside a pass: the aspects of the subpass's attachments that it can write."""

    aspects: ImageAspect
    geometry_stages: PipelineStage = PipelineStage.VERTEX_SHADER  # Its shaders before the rasteriser.


class Presenting:
    """The display reads an image."""


Note: TypeAlias = Barriers | EventSet | Boundary | Drawing | Presenting


def geometry_stages(note: Note | None) -> PipelineStage:
    return note.geometry_stages if isinstance(note, Drawing) else PipelineStage.VERTEX_SHADER
