"""Render passes: checks their descriptions, and hands them to the driver as planes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from vkemu.api.base import DeviceObject, brief, items, listed, member, switch, whole_number
from vkemu.api.formats import format_features
from vkemu.api.pass_rules import (
    DEPTH_STENCIL,
    Role,
    checked_samples,
    default_layout,
    is_read_only,
    layout_serves,
    resolve_modes,
)
from vkemu.api.subpasses import Attachment, AttachmentReference, Reference, Subpass, SubpassDependency
from vkemu.errors import ValidationError
from vkemu.hw.spec.limits import MAX_COLOR_TARGETS, MAX_VIEWS
from vkemu.hw.spec.state import Resolve
from vkemu.umd.images import planes_of
from vkemu.umd.pass_plan import FRAMEBUFFER_STAGES, Dependency, PassPlan, Plane, PlaneResolve, SubpassPlanes
from vkemu.umd.pipeline_state import RenderingFormats
from vkemu.umd.translate import to_hardware
from vkemu.umd.vk import (
    Access,
    AttachmentLoadOp,
    AttachmentStoreOp,
    Format,
    FormatFeature,
    ImageAspect,
    ImageLayout,
    ImageUsage,
    PipelineStage,
    ResolveMode,
)

if TYPE_CHECKING:
    from vkemu.api.device import Device

_NO_CONTENTS = (ImageLayout.UNDEFINED, ImageLayout.PREINITIALIZED)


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
        self._planes: list[Plane] = []
        self._planes_of = [self._add_planes(index, (aspects or {}).get(index)) for index in range(len(self._formats))]
        self.subpasses = listed(call, "subpasses", [self._only_subpass()] if subpasses is None else subpasses, Subpass)
        whole_number(call, "the number of subpasses", len(self.subpasses), 1)
        self.dependencies = listed(call, "dependencies", dependencies, SubpassDependency)
        readers = [_SubpassReader(self, index) for index in range(len(self.subpasses))]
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
            own = default_layout(Role.COLOR if aspect is ImageAspect.COLOR else Role.DEPTH_STENCIL, aspect)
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
            store_op = member(call, AttachmentStoreOp, chosen(aspect, "store_op"))
            may_alias = switch(call, "may_alias", attachment.may_alias)
            found[aspect] = len(self._planes)
            self._planes.append(
                Plane(format, self._samples[index], load_ops[aspect], store_op, initial, final, may_alias)
            )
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
        for access in (given.src_access, given.dst_access):
            member(call, Access, access)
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
        return Dependency(source, destination, source_stages, destination_stages, by_region)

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


class _SubpassReader:
    """Checks one subpass, and finds its planes and its formats."""

    def __init__(self, owner: RenderPass, index: int) -> None:
        self._owner, self._index, self._call = owner, index, owner._call
        self._uses: list[tuple[Role, AttachmentReference]] = []
        call, subpass = self._call, owner.subpasses[index]
        colors = [self._use(Role.COLOR, each) for each in items(call, "colors", subpass.colors)]
        whole_number(call, "the number of colour attachments", len(colors), 0, MAX_COLOR_TARGETS)
        tested = self._use(Role.DEPTH_STENCIL, subpass.depth_stencil)
        self.inputs = [self._use(Role.INPUT, each) for each in items(call, "inputs", subpass.inputs)]
        samples = sorted({owner._samples[each] for each in (*colors, tested) if each is not None})
        if len(samples) > 1:
            raise ValidationError(
                f"{call}: subpass {index} of {owner} draws to attachments of {samples[0]} and of {samples[1]} samples. "
                "They must all have the same number."
            )
        targets = items(call, "resolves", subpass.resolves)
        targets = items(call, "resolves", targets, len(colors)) if targets else (None,) * len(colors)
        pairs = [(color, self._use(Role.COLOR, each)) for color, each in zip(colors, targets, strict=True)]
        pairs.append((tested, self._use(Role.DEPTH_STENCIL, subpass.depth_stencil_resolve)))
        self._check_roles(subpass)
        view_mask = whole_number(call, "view_mask", subpass.view_mask, 0, (1 << MAX_VIEWS) - 1)
        depth, stencil = (self._plane(tested, aspect) for aspect in DEPTH_STENCIL)
        self.planes = SubpassPlanes(
            [self._plane(each, ImageAspect.COLOR) for each in colors],
            depth,
            stencil,
            [plane for _, target in pairs if target is not None for plane in owner._planes_of[target].values()],
            [each for source, target in pairs if target is not None for each in self._resolves(source, target)],
            self._layouts(),
            view_mask,
        )
        self.formats = RenderingFormats(
            colors=tuple(None if each is None else owner._formats[each] for each in colors),
            depth=None if depth is None or tested is None else owner._formats[tested],
            stencil=None if stencil is None or tested is None else owner._formats[tested],
            samples=samples[0] if samples else None,
            view_mask=view_mask,
        )

    def _refuse(self, problem: str) -> ValidationError:
        return ValidationError(f"{self._call}: in subpass {self._index} of {self._owner}, {problem}")

    def _report(self, problem: str) -> None:
        self._owner.device._report(str(self._refuse(problem)))

    def _plane(self, attachment: int | None, aspect: ImageAspect) -> int | None:
        return None if attachment is None else self._owner._planes_of[attachment].get(aspect)

    def _use(self, role: Role, given: Reference) -> int | None:
        if given is None:
            return None
        owner, reference = self._owner, given if isinstance(given, AttachmentReference) else AttachmentReference(given)
        index = whole_number(self._call, "an attachment's index", reference.attachment, 0, len(owner.attachments) - 1)
        needed = FormatFeature.COLOR_ATTACHMENT if owner._is_color(index) else FormatFeature.DEPTH_STENCIL_ATTACHMENT
        is_right_kind = role is Role.INPUT or (role is Role.COLOR) == owner._is_color(index)
        if not is_right_kind or needed not in format_features(owner._formats[index]).optimal_tiling:
            raise self._refuse(
                f"attachment {index} has {brief(owner._formats[index])}, which cannot serve as {brief(role.value)}."
            )
        owner._usages[index] |= role.value
        self._uses.append((role, reference))
        return index

    def _check_roles(self, subpass: Subpass) -> None:
        written = [each.attachment for role, each in self._uses if role is not Role.INPUT]
        for index in written:
            if written.count(index) > 1:
                raise self._refuse(f"attachment {index} is written through two slots. Use it in one.")
        for each in items(self._call, "preserve", subpass.preserve):
            index = whole_number(self._call, "an attachment's index", each, 0, len(self._owner.attachments) - 1)
            if any(reference.attachment == index for _, reference in self._uses):
                self._report(f"attachment {index} is both used and preserved. Take it out of preserve.")

    def _layouts(self) -> dict[int, ImageLayout]:
        layouts = {}
        for index in dict.fromkeys(reference.attachment for _, reference in self._uses):
            roles, references = zip(*(use for use in self._uses if use[1].attachment == index), strict=True)
            for aspect, plane in self._owner._planes_of[index].items():
                given = [
                    each.stencil_layout
                    if aspect is ImageAspect.STENCIL and each.stencil_layout is not None
                    else each.layout
                    for each in references
                ]
                named = sorted({member(self._call, ImageLayout, each) for each in given if each is not None})
                default = default_layout(roles[0], aspect) if len(set(roles)) == 1 else ImageLayout.GENERAL
                layouts[plane] = layout = named[0] if named else default
                if len(named) > 1:
                    self._report(f"attachment {index} is in both {brief(named[0])} and {brief(named[1])}. Choose one.")
                for role in roles:
                    if not layout_serves(layout, role, aspect):
                        self._report(
                            f"attachment {index} cannot serve as {brief(role.value)} in {brief(layout)}. "
                            f"Use {brief(default)}."
                        )
        return layouts

    def _resolves(self, source: int | None, target: int) -> Iterator[PlaneResolve]:
        owner, subpass = self._owner, self._owner.subpasses[self._index]
        if source is None:
            raise self._refuse(f"attachment {target} is to take the resolve of an unused slot. Make it None.")
        if owner._samples[source] == 1 or owner._samples[target] > 1:
            raise self._refuse(
                f"attachment {source} of {owner._samples[source]} samples is resolved to attachment {target} of "
                f"{owner._samples[target]}. A resolve goes from several samples to one."
            )
        for aspect, destination in owner._planes_of[target].items():
            plane, format = self._plane(source, aspect), owner._planes[destination].format
            if plane is None or owner._planes[plane].format != format:
                raise self._refuse(
                    f"attachment {source} of {brief(owner._formats[source])} is resolved to attachment {target} of "
                    f"{brief(owner._formats[target])}. They must have the same format."
                )
            allowed = resolve_modes(format)
            given = {ImageAspect.DEPTH: subpass.depth_resolve_mode, ImageAspect.STENCIL: subpass.stencil_resolve_mode}
            mode = member(self._call, ResolveMode, given.get(aspect, allowed[0]))
            if mode is ResolveMode.NONE:
                continue
            if mode not in allowed:
                raise self._refuse(
                    f"the {brief(aspect)} of attachment {source} cannot be resolved by {brief(mode)}. "
                    f"Use one of {brief(list(allowed))}."
                )
            yield PlaneResolve(plane, destination, to_hardware(Resolve, mode))
