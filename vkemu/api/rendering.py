"""Dynamic rendering, which builds a render pass of one subpass and a framebuffer for it."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING

from vkemu.api.base import brief, instance, items, member, usable, whole_number
from vkemu.api.framebuffer import Framebuffer
from vkemu.api.image import ImageView
from vkemu.api.pass_rules import ClearValue, Role, clear_numbers, default_layout, resolve_modes
from vkemu.api.render_pass import RenderPass
from vkemu.api.shading_rates import ShadingRateAttachment
from vkemu.api.subpasses import Attachment, AttachmentReference, Subpass
from vkemu.errors import ValidationError
from vkemu.umd.images import planes_of
from vkemu.umd.vk import AttachmentLoadOp, AttachmentStoreOp, ImageAspect, ImageLayout, ResolveMode

if TYPE_CHECKING:
    from vkemu.api.device import Device

_CALL = "begin_rendering"


@dataclass(frozen=True)
class RenderingAttachment:
    """One of colour, depth and stencil. The image must be in `layout` already; None is the optimal one.

    With a `resolve_view`, the mode defaults to the average for colour that is not integer, and else to sample zero.
    """

    view: ImageView
    _: KW_ONLY
    layout: ImageLayout | None = None
    load_op: AttachmentLoadOp = AttachmentLoadOp.CLEAR
    store_op: AttachmentStoreOp = AttachmentStoreOp.STORE
    clear_value: ClearValue = None
    resolve_view: ImageView | None = None
    resolve_layout: ImageLayout | None = None
    resolve_mode: ResolveMode | None = None


class RenderingBuilder:
    """A pass that is suspended stores everything and resolves nothing, and the one that resumes it loads."""

    def __init__(self, device: Device, *, suspending: bool, resuming: bool) -> None:
        self._device, self._suspending, self._resuming = device, suspending, resuming
        self._parts: list[dict[ImageAspect, RenderingAttachment]] = []  # For each attachment of the pass.
        self.clear_values: list[ClearValue] = []

    def build(
        self,
        colors: Sequence[RenderingAttachment | None],
        depth: RenderingAttachment | None,
        stencil: RenderingAttachment | None,
        area: Sequence[int] | None,
        layers: int,
        view_mask: int,
        shading_rate: ShadingRateAttachment | None,
    ) -> Framebuffer:
        slots = [self._checked({ImageAspect.COLOR: each}) for each in items(_CALL, "colors", colors)]
        slots.append(self._checked({ImageAspect.DEPTH: depth, ImageAspect.STENCIL: stencil}))
        *drawn, tested = map(self._add, slots)
        *resolves, tested_resolve = (self._add(self._resolve_targets(each)) for each in slots)
        modes = {aspect: each.resolve_mode for aspect, each in slots[-1].items()}
        has_pixels = bool(self._parts)
        subpass = Subpass(
            colors=drawn,
            depth_stencil=tested,
            resolves=resolves,
            depth_stencil_resolve=tested_resolve,
            depth_resolve_mode=modes.get(ImageAspect.DEPTH) or ResolveMode.NONE,
            stencil_resolve_mode=modes.get(ImageAspect.STENCIL) or ResolveMode.NONE,
            view_mask=view_mask,
            shading_rate=self._add_rates(shading_rate),
            shading_rate_texel_size=shading_rate.texel_size if shading_rate else (),
        )
        views = [next(iter(parts.values())).view for parts in self._parts]
        label = f"rendering to {views[0].label}" if has_pixels else "rendering"
        aspects = {index: ImageAspect(sum(parts)) for index, parts in enumerate(self._parts)}
        attachments = list(map(self._attachment, self._parts))
        render_pass = RenderPass(self._device, attachments, [subpass], (), label, call=_CALL, aspects=aspects)
        size = None
        if not has_pixels:
            x, y, width, height = (whole_number(_CALL, "each number of area", n) for n in items(_CALL, "area", area, 4))
            size = x + width, y + height
        return Framebuffer(self._device, render_pass, views, size, 1 if view_mask else layers, label, call=_CALL)

    def _checked(self, given: dict[ImageAspect, RenderingAttachment | None]) -> dict[ImageAspect, RenderingAttachment]:
        """The parts of one slot, with their defaults filled in."""
        parts = {}
        for aspect, each in given.items():
            if each is None:
                continue
            view = usable(
                self._device, _CALL, instance(_CALL, "an attachment", each, RenderingAttachment).view, ImageView
            )
            if aspect not in planes_of(view.format):
                raise ValidationError(
                    f"{_CALL}: {view} has {brief(view.format)}, which has no {brief(aspect)}. Give a view that has."
                )
            own = default_layout(Role.COLOR if aspect is ImageAspect.COLOR else Role.DEPTH_STENCIL, aspect)
            usual = resolve_modes(planes_of(view.format)[aspect])[0]
            mode = usual if each.resolve_view is not None else ResolveMode.NONE
            mode = mode if each.resolve_mode is None else member(_CALL, ResolveMode, each.resolve_mode)
            if mode and aspect is ImageAspect.COLOR and mode is not usual:
                raise ValidationError(f"{_CALL}: {view} cannot be resolved by {brief(mode)}. Use {brief(usual)}.")
            parts[aspect] = dataclasses.replace(
                each,
                layout=own if each.layout is None else each.layout,
                load_op=AttachmentLoadOp.LOAD if self._resuming else member(_CALL, AttachmentLoadOp, each.load_op),
                store_op=AttachmentStoreOp.STORE if self._suspending else each.store_op,
                resolve_layout=own if each.resolve_layout is None else each.resolve_layout,
                resolve_mode=ResolveMode.NONE if self._suspending else mode,
            )
        return parts

    def _resolve_targets(self, parts: dict[ImageAspect, RenderingAttachment]) -> dict[ImageAspect, RenderingAttachment]:
        return self._checked(
            {
                aspect: RenderingAttachment(
                    usable(self._device, _CALL, each.resolve_view, ImageView),
                    layout=each.resolve_layout,
                    load_op=AttachmentLoadOp.DONT_CARE,
                )
                for aspect, each in parts.items()
                if each.resolve_mode
            }
        )

    def _add(self, parts: dict[ImageAspect, RenderingAttachment]) -> AttachmentReference | None:
        if not parts:
            return None
        first, last = parts[min(parts)], parts[max(parts)]
        if first.view is not last.view:
            raise ValidationError(
                f"{_CALL}: depth has {first.view} and stencil has {last.view}. Give both one view.",
                rule="VUID-VkRenderingInfo-pDepthAttachment-06085",
            )
        cleared = [
            clear_numbers(_CALL, each.clear_value if each.load_op is AttachmentLoadOp.CLEAR else None, aspect)
            for aspect, each in parts.items()
        ]
        self.clear_values.append(cleared[0] if ImageAspect.COLOR in parts else (cleared[0][0], cleared[-1][0]))
        self._parts.append(parts)
        return AttachmentReference(len(self._parts) - 1, first.layout, stencil_layout=last.layout)

    def _add_rates(self, given: ShadingRateAttachment | None) -> AttachmentReference | None:
        if given is None:
            return None
        view, layout = instance(_CALL, "shading_rate", given, ShadingRateAttachment).view, given.layout
        layout = ImageLayout.FRAGMENT_SHADING_RATE_ATTACHMENT_OPTIMAL if layout is None else layout
        read = RenderingAttachment(view, layout=layout, load_op=AttachmentLoadOp.LOAD, store_op=AttachmentStoreOp.NONE)
        return self._add(self._checked({ImageAspect.COLOR: read}))

    def _attachment(self, parts: dict[ImageAspect, RenderingAttachment]) -> Attachment:
        first, last = parts[min(parts)], parts[max(parts)]
        return Attachment(
            first.view.format,
            samples=first.view.image.samples,
            load_op=first.load_op,
            store_op=first.store_op,
            initial_layout=first.layout,
            final_layout=first.layout,
            stencil_load_op=last.load_op,
            stencil_store_op=last.store_op,
            stencil_initial_layout=last.layout,
            stencil_final_layout=last.layout,
        )
