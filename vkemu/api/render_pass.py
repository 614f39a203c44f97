"""Render passes: checks their descriptions, and hands them to the driver as planes."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from vkemu.api.base import DeviceObject, brief, listed, member, switch, usable, whole_number
from vkemu.api.pass_rules import (
    Role,
    checked_formats,
    checked_samples,
    default_layout,
    is_read_only,
)
from vkemu.api.subpass_reader import SubpassReader
from vkemu.api.subpasses import Attachment, Subpass, SubpassDependency
from vkemu.errors import ValidationError
from vkemu.umd.barriers import FRAMEBUFFER_STAGES, Masks
from vkemu.umd.images import plane_layout, planes_of
from vkemu.umd.pass_plan import Dependency, PassPlan, Plane, Slots
from vkemu.umd.pipeline_state import RenderingFormats
from vkemu.umd.vk import (
    Access,
    AttachmentLoadOp,
    AttachmentStoreOp,
    Format,
    ImageAspect,
    ImageLayout,
    ImageUsage,
    PipelineStage,
)

if TYPE_CHECKING:
    from vkemu.api.device import Device

_NO_CONTENTS = (ImageLayout.UNDEFINED, ImageLayout.PREINITIALIZED)


class SubpassFacts(NamedTuple):
    """What the commands in a subpass are checked against. A secondary command buffer knows this much, too."""

    name: str
    number: int
    formats: RenderingFormats
    slots: Slots
    allows_barriers: bool


class RenderPass(DeviceObject):
    """Without `subpasses` it has one, which draws to every attachment: the colour ones in the order listed."""

    def __init__(
        self,
        device: Device,
        attachments: Sequence[Attachment],
        subpasses: Sequence[Subpass] | None,
        dependencies: Sequence[SubpassDependency],
        label: str | None,
        *,
        call: str = "create_render_pass",
        aspects: Mapping[int, ImageAspect] | None = None,
    ) -> None:
        """`aspects` limits attachments to some of their planes, as dynamic rendering can."""
        super().__init__(device, label)
        self._call = call
        self.attachments = listed(call, "attachments", attachments, Attachment)
        self._formats = [member(call, Format, each.format) for each in self.attachments]
        self._samples = [checked_samples(call, each.samples) for each in self.attachments]
        self._usages = [ImageUsage(0)] * len(self.attachments)
        given = None if subpasses is None else listed(call, "subpasses", subpasses, Subpass)
        rates = [getattr(each.shading_rate, "attachment", each.shading_rate) for each in given or ()]
        self._rate_attachments = {whole_number(call, "an attachment's index", n) for n in rates if n is not None}
        self._planes: list[Plane] = []
        self._planes_of = [self._add_planes(index, (aspects or {}).get(index)) for index in range(len(self._formats))]
        self.subpasses = (self._only_subpass(),) if given is None else given
        whole_number(call, "the number of subpasses", len(self.subpasses), 1)
        self.dependencies = listed(call, "dependencies", dependencies, SubpassDependency)
        readers = [SubpassReader(self, index) for index in range(len(self.subpasses))]
        self._subpass_formats = [each.formats for each in readers]
        self._inputs = [each.inputs for each in readers]
        self._plan = PassPlan(
            device._driver.compiler.profile,
            self._planes,
            [each.planes for each in readers],
            list(map(self._dependency, self.dependencies)),
        )
        self._view_mask = 0  # The views that any subpass draws.
        for subpass in self._plan.subpasses:
            self._view_mask |= subpass.view_mask
        if self._view_mask and not all(each.view_mask for each in self._plan.subpasses):
            raise ValidationError(
                f"{call}: only some subpasses of {self} have a view mask. Give one to all of them, or to none.",
                rule="VUID-VkRenderPassCreateInfo2-viewMask-03058",
            )
        self._check_first_uses()

    def _facts(self, call: str, subpass: int) -> SubpassFacts:
        index = whole_number(call, f"the subpass of {self}", subpass, 0, len(self.subpasses) - 1)
        depends_on_itself = any(each.source == each.destination == index for each in self._plan.dependencies)
        formats, slots = self._subpass_formats[index], self._plan.slots(index)
        return SubpassFacts(f"subpass {index} of {self}", index, formats, slots, depends_on_itself)

    def _report(self, problem: str, rule: str | None = None) -> None:
        self.device._report(f"{self._call}: in {self}, {problem}", rule)

    def _is_color(self, attachment: int) -> bool:
        return ImageAspect.COLOR in self._planes_of[attachment]

    def _only_subpass(self) -> Subpass:
        colors = [index for index in range(len(self.attachments)) if self._is_color(index)]
        others = [index for index in range(len(self.attachments)) if index not in colors]
        whole_number(self._call, "the number of depth attachments", len(others), 0, 1)
        return Subpass(colors=colors, depth_stencil=others[0] if others else None)

    def _add_planes(self, index: int, only: ImageAspect | None) -> dict[ImageAspect, int]:
        call, attachment, found = self._call, self.attachments[index], {}
        formats = {key: value for key, value in planes_of(self._formats[index]).items() if not only or key in only}

        def chosen(aspect: ImageAspect, name: str) -> object:
            own = getattr(attachment, f"stencil_{name}") if aspect is ImageAspect.STENCIL else None
            return getattr(attachment, name) if own is None else own

        load_ops = {aspect: member(call, AttachmentLoadOp, chosen(aspect, "load_op")) for aspect in formats}
        keeps = not {AttachmentLoadOp.LOAD, AttachmentLoadOp.NONE}.isdisjoint(load_ops.values())
        for aspect, format in formats.items():
            role = Role.COLOR if aspect is ImageAspect.COLOR else Role.DEPTH_STENCIL
            own = default_layout(Role.SHADING_RATE if index in self._rate_attachments else role, aspect)
            initial, final = (
                member(call, ImageLayout, default if given is None else given)
                for given, default in (
                    (chosen(aspect, "initial_layout"), own if keeps else ImageLayout.UNDEFINED),
                    (chosen(aspect, "final_layout"), own),
                )
            )
            if final in _NO_CONTENTS or (load_ops[aspect] is AttachmentLoadOp.LOAD and initial is _NO_CONTENTS[0]):
                self._report(
                    f"attachment {index} is loaded from, or left in, ImageLayout.UNDEFINED. Give it a real layout."
                )
            for layout in (initial, final):
                if plane_layout(layout, aspect) is None:
                    self._report(
                        f"{brief(layout)} is no layout for {brief(aspect)} of attachment {index}. Choose another."
                    )
            store_op = member(call, AttachmentStoreOp, chosen(aspect, "store_op"))
            may_alias = switch(call, "may_alias", attachment.may_alias)
            found[aspect] = len(self._planes)
            samples, load_op = self._samples[index], load_ops[aspect]
            self._planes.append(Plane(aspect, format, samples, load_op, store_op, initial, final, may_alias, index))
        return found

    def _dependency(self, given: SubpassDependency) -> Dependency:
        call, last = self._call, len(self.subpasses) - 1
        source, destination = (
            None if each is None else whole_number(call, "each subpass of a dependency", each, 0, last)
            for each in (given.src_subpass, given.dst_subpass)
        )
        source_stages, destination_stages = (
            member(call, PipelineStage, stages)
            if stages is not None
            else (PipelineStage.ALL_COMMANDS if subpass is None else FRAMEBUFFER_STAGES)
            for subpass, stages in ((source, given.src_stage), (destination, given.dst_stage))
        )
        before, after = (member(call, Access, each) for each in (given.src_access, given.dst_access))
        by_region = switch(call, "by_region", given.by_region)
        if source is None and destination is None:
            self._report(
                "a dependency names no subpass. Use a pipeline barrier for that.",
                "VUID-VkSubpassDependency2-srcSubpass-03085",
            )
        elif source is not None and destination is not None and source > destination:
            self._report(
                f"subpass {destination} depends on the later subpass {source}. Swap them.",
                "VUID-VkSubpassDependency2-srcSubpass-03084",
            )
        elif source == destination and source_stages & FRAMEBUFFER_STAGES and not by_region:
            self._report(
                f"the fragments of subpass {source} depend on each other. That needs by_region=True.",
                "VUID-VkSubpassDependency2-srcSubpass-02245",
            )
        return Dependency(source, destination, Masks(source_stages, before, destination_stages, after), by_region)

    def _check_first_uses(self) -> None:
        for index, planes in enumerate(self._planes_of):
            for aspect, plane in planes.items():
                first = next((each for each in self._plan.subpasses if plane in each.layouts), None)
                if first is None or self._planes[plane].load_op is not AttachmentLoadOp.CLEAR:
                    continue
                if plane not in (*first.drawn, *first.resolve_targets) or is_read_only(first.layouts[plane], aspect):
                    self._report(
                        f"attachment {index} is to be cleared, but its first subpass only reads it. "
                        "Give it AttachmentLoadOp.LOAD.",
                        "VUID-VkRenderPassCreateInfo2-pAttachments-02522",
                    )


def subpass_facts(
    device: Device, call: str, render_pass: RenderPass | None, subpass: int, rendering: RenderingFormats | None
) -> SubpassFacts:
    """Of the pass that a pipeline or a secondary command buffer is made for."""
    if (render_pass is None) == (rendering is None):
        raise ValidationError(f"{call}: give it either a render_pass, or the formats for dynamic rendering.")
    if render_pass is not None:
        return usable(device, call, render_pass, RenderPass)._facts(call, subpass)
    formats = checked_formats(call, rendering)
    numbers = itertools.count(1)  # As a plan numbers the attachments of a lone subpass.
    *colors, depth, stencil = (
        next(numbers) if each else 0 for each in (*formats.colors, formats.depth, formats.stencil)
    )
    slots = Slots(tuple(colors), depth, stencil, formats.view_mask)
    return SubpassFacts("dynamic rendering", 0, formats, slots, allows_barriers=False)
