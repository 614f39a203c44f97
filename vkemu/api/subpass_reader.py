"""Checks one subpass of a render pass, and finds its planes and its formats."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from vkemu.api.base import brief, items, member, whole_number
from vkemu.api.formats import format_features
from vkemu.api.pass_rules import (
    DEPTH_STENCIL,
    Role,
    default_layout,
    layout_serves,
    resolve_modes,
)
from vkemu.api.shading_rates import checked_texel_side
from vkemu.api.subpasses import AttachmentReference, Reference, Subpass
from vkemu.errors import ValidationError
from vkemu.hw.spec.limits import MAX_COLOR_TARGETS, MAX_VIEWS
from vkemu.hw.spec.state import Resolve
from vkemu.umd.pass_plan import PlaneResolve, RatePlane, SubpassPlanes
from vkemu.umd.pipeline_state import RenderingFormats
from vkemu.umd.vk import (
    FormatFeature,
    ImageAspect,
    ImageLayout,
    ResolveMode,
)

if TYPE_CHECKING:
    from vkemu.api.render_pass import RenderPass


class SubpassReader:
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
        rates = self._plane(self._use(Role.SHADING_RATE, subpass.shading_rate), ImageAspect.COLOR)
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
            [plane for each in self.inputs if each is not None for plane in owner._planes_of[each].values()],
            None if rates is None else RatePlane(rates, checked_texel_side(call, subpass.shading_rate_texel_size)),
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
        is_right_kind = role is Role.INPUT or (role is not Role.DEPTH_STENCIL) == owner._is_color(index)
        if role is Role.SHADING_RATE:
            needed = FormatFeature.FRAGMENT_SHADING_RATE_ATTACHMENT
            whole_number(self._call, "the samples of a shading-rate attachment", owner._samples[index], 1, 1)
        elif index in owner._rate_attachments:
            raise self._refuse(f"attachment {index} is used as {brief(role.value)}, but it has shading rates. Use two.")
        if not is_right_kind or needed not in format_features(owner._formats[index]).image:
            raise self._refuse(
                f"attachment {index} has {brief(owner._formats[index])}, which cannot serve as {brief(role.value)}. "
                "Choose a format by device.format_properties."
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
            yield PlaneResolve(plane, destination, Resolve[str(mode.name)])
