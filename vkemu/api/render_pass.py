"""Render passes, of one subpass that uses every attachment, and framebuffers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from vkemu.api.accesses import ResourceAccess
from vkemu.api.base import DeviceObject, brief, listed, member, usable, whole_number
from vkemu.api.image import ImageView, format_layout
from vkemu.errors import ValidationError
from vkemu.hw.spec.limits import MAX_COLOR_TARGETS
from vkemu.umd.encoder import BoundAttachment
from vkemu.umd.vk import Access, AttachmentLoadOp, AttachmentStoreOp, Format, ImageLayout, ImageUsage, PipelineStage

if TYPE_CHECKING:
    from vkemu.api.device import Device

ClearValue: TypeAlias = Sequence[float] | float | None


@dataclass(frozen=True)
class Attachment:
    """A layout that is None means the one for an attachment of this kind; at the start, UNDEFINED unless it loads."""

    format: Format
    _: KW_ONLY
    load_op: AttachmentLoadOp = AttachmentLoadOp.CLEAR
    store_op: AttachmentStoreOp = AttachmentStoreOp.STORE
    initial_layout: ImageLayout | None = None
    final_layout: ImageLayout | None = None


class RenderPass(DeviceObject):
    """Colour attachments take the fragment shader's locations in the order that they are listed."""

    def __init__(self, device: Device, attachments: Sequence[Attachment], label: str | None) -> None:
        super().__init__(device, label)
        call = "create_render_pass"
        self.attachments = listed(call, "attachments", attachments, Attachment)
        self._formats = [member(call, Format, each.format) for each in self.attachments]
        self._is_depth = [format_layout(each).is_depth for each in self._formats]
        self._color_formats = [each for each, depth in zip(self._formats, self._is_depth, strict=True) if not depth]
        whole_number(call, "the number of attachments", len(self.attachments), 1)
        whole_number(call, "the number of depth attachments", sum(self._is_depth), 0, 1)
        whole_number(call, "the number of colour attachments", len(self._color_formats), 0, MAX_COLOR_TARGETS)
        self._transitions = [self._transition(*pair) for pair in zip(self.attachments, self._is_depth, strict=True)]

    def _transition(self, attachment: Attachment, is_depth: bool) -> tuple[ImageLayout, ImageLayout]:
        call = "create_render_pass"
        own = ImageLayout.DEPTH_STENCIL_ATTACHMENT_OPTIMAL if is_depth else ImageLayout.COLOR_ATTACHMENT_OPTIMAL
        member(call, AttachmentStoreOp, attachment.store_op)
        loads = member(call, AttachmentLoadOp, attachment.load_op) is AttachmentLoadOp.LOAD
        initial, final = (
            member(call, ImageLayout, default if given is None else given)
            for given, default in (
                (attachment.initial_layout, own if loads else ImageLayout.UNDEFINED),
                (attachment.final_layout, own),
            )
        )
        if final is ImageLayout.UNDEFINED or (loads and initial is ImageLayout.UNDEFINED):
            self.device._report(f"{call}: an attachment of {self} is loaded from, or left in, ImageLayout.UNDEFINED.")
        return initial, final


class Framebuffer(DeviceObject):
    """As large as its smallest view."""

    def __init__(self, device: Device, render_pass: RenderPass, views: Sequence[ImageView], label: str | None) -> None:
        super().__init__(device, label)
        call = "create_framebuffer"
        self.render_pass = usable(device, call, render_pass, RenderPass)
        self.views = tuple(usable(device, call, view, ImageView) for view in listed(call, "views", views, ImageView))
        if [view.image.format for view in self.views] != render_pass._formats:
            wanted, given = (
                ", ".join(each.name for each in formats)
                for formats in (render_pass._formats, [v.image.format for v in self.views])
            )
            raise ValidationError(f"{call}: {render_pass} needs views of [{wanted}], not of [{given}].")
        self.size = min(view.size[0] for view in self.views), min(view.size[1] for view in self.views)
        self._surfaces = []
        for view, is_depth in zip(self.views, render_pass._is_depth, strict=True):
            if len(view.levels) > 1:
                device._report(f"{call}: {view} has {len(view.levels)} mip levels. Create it with level_count=1.")
            usage = ImageUsage.DEPTH_STENCIL_ATTACHMENT if is_depth else ImageUsage.COLOR_ATTACHMENT
            self._surfaces.append(view._surfaces(call, usage)[min(view.aspects)])

    def _bind(
        self, call: str, clear_values: Sequence[ClearValue]
    ) -> tuple[list[BoundAttachment], BoundAttachment | None]:
        colors, depth, render_pass = [], None, self.render_pass
        for index, (attachment, is_depth) in enumerate(
            zip(render_pass.attachments, render_pass._is_depth, strict=True)
        ):
            given = clear_values[index] if index < len(clear_values) else None
            clear = _clear_value(call, given, is_depth) if attachment.load_op == AttachmentLoadOp.CLEAR else None
            if is_depth:
                depth = BoundAttachment(self._surfaces[index], clear)
            else:
                colors.append(BoundAttachment(self._surfaces[index], clear))
        return colors, depth

    def _accesses(self) -> list[ResourceAccess]:
        """The pass's use of its attachments. Each is in its final layout only once the pass ends."""
        tests = PipelineStage.EARLY_FRAGMENT_TESTS | PipelineStage.LATE_FRAGMENT_TESTS
        uses = {
            True: (tests, Access.DEPTH_STENCIL_ATTACHMENT_READ | Access.DEPTH_STENCIL_ATTACHMENT_WRITE),
            False: (
                PipelineStage.COLOR_ATTACHMENT_OUTPUT,
                Access.COLOR_ATTACHMENT_READ | Access.COLOR_ATTACHMENT_WRITE,
            ),
        }
        rows = zip(self.views, self.render_pass._is_depth, self.render_pass._transitions, strict=True)
        return [
            ResourceAccess(view.image, view.levels[:1], *uses[is_depth], transition)
            for view, is_depth, transition in rows
        ]

    def _dependencies(self) -> list[DeviceObject]:
        return [self.render_pass, *self.views]


def _clear_value(call: str, given: ClearValue, is_depth: bool) -> list[float]:
    if given is None:
        return [float(is_depth), 0.0, 0.0, 0.0]
    try:
        values = np.array(given, np.float64)
        if values.shape == (() if is_depth else (4,)) and (not is_depth or 0 <= values <= 1):
            return [float(each) for each in np.resize(values, 4)]
    except (TypeError, ValueError):
        pass
    wanted = "a depth from 0 to 1" if is_depth else "four numbers (red, green, blue, alpha)"
    raise ValidationError(f"{call}: a clear value must be {wanted}, not {brief(given)}.")
