"""Framebuffers: the views that a render pass's attachments are."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from vkemu.api.accesses import ResourceAccess
from vkemu.api.base import DeviceObject, brief, items, listed, usable, whole_number
from vkemu.api.image import ImageView
from vkemu.api.pass_rules import ClearValue, clear_numbers, is_read_only
from vkemu.api.render_pass import RenderPass
from vkemu.api.shading_rates import check_coverage
from vkemu.errors import ValidationError
from vkemu.hw.spec.limits import MAX_SLICES, MAX_SURFACE_SIZE
from vkemu.hw.spec.state import Surface
from vkemu.umd.barriers import RATE_USE, TEST_STAGES
from vkemu.umd.pass_lowering import BoundPlane
from vkemu.umd.vk import Access, AttachmentLoadOp, ImageAspect, ImageLayout, ImageViewType, PipelineStage
from vkemu.umd.window import Rect

if TYPE_CHECKING:
    from vkemu.api.device import Device


class Framebuffer(DeviceObject):
    """By default, as large as its smallest view. Shading rates do not count."""

    def __init__(
        self,
        device: Device,
        render_pass: RenderPass,
        views: Sequence[ImageView] | None,
        size: Sequence[int] | None,
        layers: int,
        label: str | None,
        *,
        call: str = "create_framebuffer",
    ) -> None:
        super().__init__(device, label)
        self.render_pass = usable(device, call, render_pass, RenderPass)
        self.imageless, given = views is None, () if views is None else listed(call, "views", views, ImageView)
        self.views = tuple(usable(device, call, view, ImageView) for view in given)
        sizes = [view.size for index, view in enumerate(self.views) if index not in render_pass._rate_attachments]
        if size is None and not sizes:
            raise ValidationError(f"{call}: {self} has no attachments to take its size from. Give it one.")
        sides = items(call, "size", size, 2) if size is not None else map(min, zip(*sizes, strict=True))
        width, height = (whole_number(call, "each side", side, 1, MAX_SURFACE_SIZE) for side in sides)
        self.size, self.layers = (width, height), whole_number(call, "layers", layers, 1, MAX_SLICES)
        if not self.imageless:
            self._check_fit(call, render_pass)

    def _for(self, call: str, render_pass: RenderPass, views: Sequence[ImageView] | None) -> Framebuffer:
        """One that fits the pass: itself, or if it is imageless, one of the views."""
        if self.imageless != (views is not None):
            fix = "is imageless. Give `views`" if self.imageless else "has its own views. Leave `views` out"
            raise ValidationError(f"{call}: {self} {fix}.")
        if self.imageless:
            return Framebuffer(self.device, render_pass, views, self.size, self.layers, self.label, call=call)
        if render_pass is not self.render_pass:
            self._check_fit(call, render_pass)
        return self

    def _check_fit(self, call: str, render_pass: RenderPass) -> None:
        wanted = list(zip(render_pass._formats, render_pass._samples, strict=True))
        given = [(view.format, view.image.samples) for view in self.views]
        if wanted != given:
            first, second = (
                ", ".join(f"{format.name} x{samples}" if samples > 1 else format.name for format, samples in each)
                for each in (wanted, given)
            )
            raise ValidationError(
                f"{call}: {render_pass} needs views of [{first}], not of [{second}] as in {brief(list(self.views))}. "
                "Give one view for each attachment, in order, with its format and samples."
            )
        if render_pass._view_mask and self.layers > 1:
            self.device._report(
                f"{call}: {render_pass} has a view mask, so layers must be 1, not {self.layers}.",
                "VUID-VkFramebufferCreateInfo-renderPass-02531",
            )
        layers = render_pass._view_mask.bit_length() or self.layers
        for index, (view, usages) in enumerate(zip(self.views, render_pass._usages, strict=True)):
            is_small = view.size[0] < self.size[0] or view.size[1] < self.size[1] or len(view.layers) < layers
            if is_small and index not in render_pass._rate_attachments:
                raise ValidationError(
                    f"{call}: {self} needs {self.size[0]}x{self.size[1]} pixels in {layers} layers, but {view} has "
                    f"{view.size[0]}x{view.size[1]} in {len(view.layers)}. Use a larger view."
                )
            if len(view.levels) > 1:
                self.device._report(f"{call}: {view} has {len(view.levels)} mip levels. Create it with level_count=1.")
            if view.view_type is ImageViewType.TYPE_3D and view._type_was_given:
                self.device._report(f"{call}: {view} is three-dimensional. Draw to a 2D array view of its slices.")
            for usage in usages:
                view._address_for(call, usage)
        unaliased = (view for view, each in zip(self.views, render_pass.attachments, strict=True) if not each.may_alias)
        for one, other in itertools.combinations(unaliased, 2):
            is_same_level = one.image is other.image and one.levels[0] == other.levels[0]
            if is_same_level and abs(one.layers[0] - other.layers[0]) < layers:
                self.device._report(
                    f"{call}: two attachments are the same part of {one.image}. Use another image, or may_alias=True."
                )

    def _check_rates(self, call: str, render_pass: RenderPass, area: Rect) -> None:
        for subpass in render_pass._plan.subpasses:
            if subpass.rates:
                view = self.views[render_pass._planes[subpass.rates.plane].attachment]
                layers = render_pass._view_mask.bit_length() or self.layers
                check_coverage(call, view, subpass.rates.texel_side, area, layers)

    def _bind(self, call: str, render_pass: RenderPass, clear_values: Sequence[ClearValue]) -> list[BoundPlane]:
        bound, values = [], items(call, "clear_values", clear_values)
        homes = self._homes(render_pass)
        for index, (view, planes) in enumerate(zip(self.views, render_pass._planes_of, strict=True)):
            for aspect, plane in planes.items():
                given = values[index] if index < len(values) else None
                if aspect is ImageAspect.STENCIL and ImageAspect.DEPTH in planes and not _is_pair(given):
                    given = None  # The lone number is the depth.
                clears = render_pass._planes[plane].load_op is AttachmentLoadOp.CLEAR
                clear = clear_numbers(call, given, aspect) if clears else ()
                surface = _surface(call, view, aspect, view.layers[0])
                surface.format = render_pass._planes[plane].format
                extents = list(self._extents(call, render_pass, view, aspect))
                bound.append(BoundPlane(surface, extents, clear, homes[plane], len(view.layers)))
        return bound

    def _homes(self, render_pass: RenderPass) -> list[int]:
        """For each plane, the first that is the same subresources. All slices of a volume's level are one."""
        parts = [
            (view.image, aspect, view.levels[0], 0 if view.image._is_volume else view.layers[0])
            for view, planes in zip(self.views, render_pass._planes_of, strict=True)
            for aspect in planes
        ]
        return list(map(parts.index, parts))

    def _layer_runs(self, render_pass: RenderPass, view: ImageView) -> Iterator[range]:
        """The layers of the image whose layout the pass changes."""
        # Only shading rates can have fewer layers than the pass, and then their one serves every view.
        mask, first = render_pass._view_mask if len(view.layers) > 1 else 0, view.layers[0]
        if not mask:
            yield view.layers[: self.layers]
        for is_drawn, run in itertools.groupby(range(mask.bit_length()), lambda number: mask >> number & 1):
            if is_drawn and (numbers := list(run)):
                yield range(first + numbers[0], first + numbers[-1] + 1)

    def _extents(
        self, call: str, render_pass: RenderPass, view: ImageView, aspect: ImageAspect
    ) -> Iterator[tuple[Surface, int]]:
        chain = view.image._planes[aspect]  # A level of a volume has one layout.
        runs = [range(chain.extent(view.levels[0])[2])] if chain.is_volume else self._layer_runs(render_pass, view)
        for layers in runs:
            yield _surface(call, view, aspect, layers[0]), len(layers) * view.image.samples

    def _transitions(
        self, render_pass: RenderPass, current: dict[int, ImageLayout], wanted: Mapping[int, ImageLayout]
    ) -> Iterator[ResourceAccess]:
        """The accesses that take planes to new layouts. Updates `current`, which goes by their homes."""
        homes = self._homes(render_pass)
        for number, layout in wanted.items():
            plane = render_pass._planes[number]
            transition, current[homes[number]] = (current.get(homes[number], plane.initial_layout), layout), layout
            view, has_rates = self.views[plane.attachment], plane.attachment in render_pass._rate_attachments
            stage, access = RATE_USE if has_rates else _use_in(layout, plane.aspect)
            for layers in self._layer_runs(render_pass, view):
                yield ResourceAccess(view.image, view.levels[:1], stage, access, transition, layers, plane.aspect)

    def _dependencies(self) -> list[DeviceObject]:
        return list(self.views)


def _is_pair(value: object) -> bool:
    return isinstance(value, Sequence) or bool(getattr(value, "ndim", 0))


def _surface(call: str, view: ImageView, aspect: ImageAspect, layer: int) -> Surface:
    """An attachment has all the planes of its image, whichever aspect its view shows to shaders."""
    image = view.image
    return image._planes[aspect].surface(image._address(call), view.levels[0], layer * image.samples)


def _use_in(layout: ImageLayout, aspect: ImageAspect) -> tuple[PipelineStage, Access]:
    if aspect is not ImageAspect.COLOR:
        writes = Access.NONE if is_read_only(layout, aspect) else Access.DEPTH_STENCIL_ATTACHMENT_WRITE
        return TEST_STAGES, Access.DEPTH_STENCIL_ATTACHMENT_READ | writes
    if is_read_only(layout, aspect):
        return PipelineStage.FRAGMENT_SHADER, Access.INPUT_ATTACHMENT_READ
    return PipelineStage.COLOR_ATTACHMENT_OUTPUT, Access.COLOR_ATTACHMENT_READ | Access.COLOR_ATTACHMENT_WRITE
