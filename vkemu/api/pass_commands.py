"""The commands that begin, advance and end a render pass, and those that work on its attachments."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from vkemu.api.accesses import ResourceAccess
from vkemu.api.barriers import BufferBarrier, ImageBarrier, MemoryBarrier, checked_masks
from vkemu.api.base import brief, instance, switch, whole_number
from vkemu.api.bind_commands import BindCommands
from vkemu.api.framebuffer import Framebuffer
from vkemu.api.hazards.notes import Barriers, Boundary, Drawing
from vkemu.api.image import Image, ImageView
from vkemu.api.pass_rules import DEPTH_STENCIL, ClearValue, clear_numbers, is_read_only
from vkemu.api.recording import command
from vkemu.api.rectangles import checked_rect
from vkemu.api.render_pass import RenderPass
from vkemu.api.rendering import RenderingAttachment, RenderingBuilder
from vkemu.api.shading_rates import ShadingRateAttachment
from vkemu.errors import ValidationError
from vkemu.hw.spec.limits import MAX_SLICES
from vkemu.umd.barrier_encoder import Barrier
from vkemu.umd.images import planes_of
from vkemu.umd.pass_lowering import PassLowering, clear_texel
from vkemu.umd.vk import Access, ImageAspect, ImageLayout
from vkemu.umd.window import EVERYWHERE, Rect


@dataclass
class _Run:
    """A pass that this buffer began."""

    render_pass: RenderPass
    framebuffer: Framebuffer
    lowering: PassLowering
    layouts: dict[int, ImageLayout]  # Those that have changed by now.
    ender: str  # The command that ends it.


def _reads_memory(access: ResourceAccess, image: Image, level: int, layers: range, aspect: ImageAspect) -> bool:
    if access.resource is not image or Access.INPUT_ATTACHMENT_READ in access.access:
        return False
    has_layer = image._is_volume or access.layers is None or layers.start in access.layers
    return level in access.part and has_layer and aspect in (access.aspects or aspect)


class PassCommands(BindCommands):
    def _reset(self) -> None:
        super()._reset()
        self._run: _Run | None = None
        # What a secondary buffer does to the pass that it inherits, for `execute_commands` to check.
        self._written_aspects = ImageAspect.NONE
        self._cleared: list[tuple[Rect | None, range]] = []

    @command(in_pass=False)
    def begin_render_pass(
        self,
        framebuffer: Framebuffer,
        *,
        clear_values: Sequence[ClearValue] = (),
        area: Sequence[int] | None = None,
        render_pass: RenderPass | None = None,
        views: Sequence[ImageView] | None = None,
    ) -> None:
        """`clear_values` go by attachment: RGBA, a depth, or (depth, stencil). Missing ones are 0, and depth 1.

        `render_pass` defaults to the one that the framebuffer was made for. `views` is for an imageless one.
        """
        call = "begin_render_pass"
        if self.secondary:
            raise ValidationError(f"{call}: {self} is secondary. Begin the pass in the buffer that runs it.")
        self._use(call, framebuffer, Framebuffer)
        chosen = self._use(call, framebuffer.render_pass if render_pass is None else render_pass, RenderPass)
        framebuffer = self._use(call, framebuffer._for(call, chosen, views), Framebuffer)
        self._begin(call, chosen, framebuffer, clear_values, area, "end_render_pass")

    @command(in_pass=True)
    def next_subpass(self) -> None:
        run, index = self._leave("next_subpass", "end_render_pass", is_last=False)
        self._enter(run, index + 1)

    @command(in_pass=True)
    def end_render_pass(self) -> None:
        self._end("end_render_pass")

    @contextmanager
    def render_pass(
        self,
        framebuffer: Framebuffer,
        *,
        clear_values: Sequence[ClearValue] = (),
        area: Sequence[int] | None = None,
        render_pass: RenderPass | None = None,
        views: Sequence[ImageView] | None = None,
    ) -> Iterator[None]:
        """`begin_render_pass` and `end_render_pass` around a block."""
        self.begin_render_pass(framebuffer, clear_values=clear_values, area=area, render_pass=render_pass, views=views)
        yield
        self.end_render_pass()

    @command(in_pass=False)
    def begin_rendering(
        self,
        *,
        colors: Sequence[RenderingAttachment | None] = (),
        depth: RenderingAttachment | None = None,
        stencil: RenderingAttachment | None = None,
        area: Sequence[int] | None = None,
        layers: int = 1,
        view_mask: int = 0,
        suspending: bool = False,
        resuming: bool = False,
        shading_rate: ShadingRateAttachment | None = None,
    ) -> None:
        """Start a pass with no `RenderPass` or `Framebuffer`. `area` defaults to the size of the smallest view."""
        call = "begin_rendering"
        builder = RenderingBuilder(
            self.device, suspending=switch(call, "suspending", suspending), resuming=switch(call, "resuming", resuming)
        )
        built = builder.build(colors, depth, stencil, area, layers, view_mask, shading_rate)
        framebuffer = self._use(call, built, Framebuffer)
        if resuming:  # The two halves are passes of their own, and no barrier may be recorded between them.
            self._encoder.barrier(Barrier([checked_masks(call, MemoryBarrier())]))
        self._begin(call, framebuffer.render_pass, framebuffer, builder.clear_values, area, "end_rendering")
        if resuming and isinstance(self._note, Boundary):
            self._note = self._note._replace(resumes=True)

    @command(in_pass=True)
    def end_rendering(self) -> None:
        self._end("end_rendering")

    @contextmanager
    def rendering(self, **arguments: Any) -> Iterator[None]:
        """`begin_rendering`, with its arguments, and `end_rendering` around a block."""
        self.begin_rendering(**arguments)
        yield
        self.end_rendering()

    def _begin(
        self,
        call: str,
        render_pass: RenderPass,
        framebuffer: Framebuffer,
        clear_values: Sequence[ClearValue],
        area: Sequence[int] | None,
        ender: str,
    ) -> None:
        rect = checked_rect(call, area, framebuffer.size, framebuffer)
        framebuffer._check_rates(call, render_pass, rect)
        planes = framebuffer._bind(call, render_pass, clear_values)
        lowering = PassLowering(render_pass._plan, planes, rect, framebuffer.layers)
        self._run = _Run(render_pass, framebuffer, lowering, {}, ender)
        self._enter(self._run, 0)

    def _enter(self, run: _Run, index: int) -> None:
        self._subpass, self._checked = run.render_pass._facts("next_subpass", index), {}
        wanted = run.lowering.plan.subpasses[index].layouts
        self._accesses = tuple(run.framebuffer._transitions(run.render_pass, run.layouts, wanted))
        self._note = Boundary(run.render_pass, run.framebuffer, run.lowering.area, index - 1 if index else None, index)
        self._encoder.begin_subpass(run.lowering, index, self._subpass.formats.samples)

    def _leave(self, call: str, ender: str, *, is_last: bool) -> tuple[_Run, int]:
        assert self._subpass
        run, index = self._run, self._subpass.number
        if run is None:
            raise ValidationError(f"{call}: {self} inherits its subpass. Do this in the buffer that runs it.")
        if run.ender != ender:
            raise ValidationError(f"{call}: the pass in {self} was begun the other way. Call {run.ender}.")
        if is_last != (index == len(run.render_pass.subpasses) - 1):
            fix = "Call next_subpass first" if is_last else "Call end_render_pass"
            raise ValidationError(
                f"{call}: {self} is in {self._subpass.name}, which has {len(run.render_pass.subpasses)}. {fix}."
            )
        self._require_ended(call)
        self._encoder.end_subpass(run.lowering, index)
        return run, index

    def _end(self, call: str) -> None:
        run, index = self._leave(call, call, is_last=True)
        self._note = Boundary(run.render_pass, run.framebuffer, run.lowering.area, index, None)
        final = {plane: run.render_pass._planes[plane].final_layout for plane in run.lowering.plan.retirements}
        self._accesses = tuple(run.framebuffer._transitions(run.render_pass, run.layouts, final))
        self._run = self._subpass = None

    @command(in_pass=True)
    def clear_attachments(
        self,
        *,
        colors: Mapping[int, ClearValue] | None = None,
        depth: float | None = None,
        stencil: int | None = None,
        region: Sequence[int] | None = None,
        base_array_layer: int = 0,
        layer_count: int = 1,
    ) -> None:
        """Fill `region`, by default the pass's area, whatever the pipeline and the scissor. `colors` go by slot."""
        call, subpass = "clear_attachments", self._subpass
        assert subpass
        formats, slots = subpass.formats, subpass.slots
        clears = [
            (slot, format, aspect, clear_numbers(call, value, aspect))
            for slot, format, aspect, value in (
                (slots.depth, formats.depth, ImageAspect.DEPTH, depth),
                (slots.stencil, formats.stencil, ImageAspect.STENCIL, stencil),
            )
            if value is not None
        ]
        given: Mapping[Any, Any] = {} if colors is None else instance(call, "colors", colors, Mapping)  # type: ignore[type-abstract]
        for key, color in given.items():
            index = whole_number(call, f"a colour slot of {subpass.name}", key, 0, len(slots.colors) - 1)
            numbers = clear_numbers(call, color, ImageAspect.COLOR)
            clears.append((slots.colors[index], formats.colors[index], ImageAspect.COLOR, numbers))
        rect = None if region is None else checked_rect(call, region, EVERYWHERE[2:], "the largest framebuffer")
        first = whole_number(call, "base_array_layer", base_array_layer, 0, MAX_SLICES - 1)
        layers = range(first, first + whole_number(call, "layer_count", layer_count, 1, MAX_SLICES - first))
        self._note_clear(call, rect, layers)
        self._note = Drawing(ImageAspect(sum({aspect for slot, _, aspect, _ in clears if slot})))
        self._note_writes(call, self._note.aspects)
        for slot, format, aspect, numbers in clears:
            if format is not None:  # As in Vulkan, clearing an unused slot does nothing.
                texel = clear_texel(planes_of(format)[aspect], numbers)
                self._encoder.clear_rectangle(
                    slot, rect or (self._run.lowering.area if self._run else EVERYWHERE), layers, texel
                )

    def _note_clear(self, call: str, rect: Rect | None, layers: range) -> None:
        if self._run is None:
            self._cleared.append((rect, layers))
            return
        area, framebuffer = self._run.lowering.area, self._run.framebuffer
        if not area.contains(rect or area) or layers.stop > framebuffer.layers:
            raise ValidationError(
                f"{call}: a clear of {tuple(rect or area)} in layers {layers.start}..{layers.stop} leaves the pass, "
                f"which has the area {tuple(area)} and layers 0..{framebuffer.layers} of {framebuffer}. Clear less."
            )

    def _note_writes(self, call: str, aspects: ImageAspect) -> None:
        assert self._subpass
        if self._run is None:
            self._written_aspects |= aspects
            return
        planes = self._run.lowering.plan.subpasses[self._subpass.number]
        for aspect, plane in zip(DEPTH_STENCIL, (planes.depth, planes.stencil), strict=True):
            if aspect in aspects and plane is not None and is_read_only(planes.layouts[plane], aspect):
                self.device._report(
                    f"{call}: this writes {brief(aspect)}, which {self._subpass.name} has in "
                    f"{brief(planes.layouts[plane])}. Turn the writes off, or use a layout that allows them."
                )

    def _first_layer(self, layers: range) -> range:
        """The first of a view's layers that the subpass draws."""
        assert self._subpass
        mask = self._subpass.formats.view_mask or 1
        return layers[(mask & -mask).bit_length() - 1 :][:1]

    def _as_drawn(self, access: ResourceAccess) -> ResourceAccess:
        """An input is read only in the layers that are drawn. Those have one layout, and the others may not have it."""
        is_input = Access.INPUT_ATTACHMENT_READ in access.access
        return access._replace(layers=self._first_layer(access.layers)) if is_input and access.layers else access

    def _check_inputs(self, call: str, accesses: Iterable[ResourceAccess]) -> None:
        reads = [each for each in accesses if Access.INPUT_ATTACHMENT_READ in each.access]
        if reads and self._run and self._subpass:
            views, inputs = self._run.framebuffer.views, self._run.render_pass._inputs[self._subpass.number]
            given = [views[index] for index in inputs if index is not None]
            parts = [(view.image, view.levels[:1], self._first_layer(view.layers)) for view in given]
            for each in reads:
                if (each.resource, each.part, each.layers) not in parts:
                    is_among = any(view.image is each.resource for view in given)
                    read = f"another level or layer of {each.resource}" if is_among else each.resource
                    self.device._report(
                        f"{call}: a shader reads {read} as an input "
                        f"attachment, but the inputs of {self._subpass.name} are {brief(given)}. "
                        "Write one of those to its descriptor."
                    )

    def _check_tile_reads(self, call: str, accesses: Sequence[ResourceAccess]) -> None:
        """Memory is stale while a tile holds what an earlier subpass wrote, and only inputs are read from the tile."""
        if not (self._run and self._subpass and self._subpass.number):
            return
        plan, views, number = self._run.lowering.plan, self._run.framebuffer.views, self._subpass.number
        for index in range(plan.group_of(number).subpasses.start, number):
            subpass = plan.subpasses[index]
            for plane in (*subpass.drawn, *subpass.resolve_targets):
                view, aspect = views[plan.planes[plane].attachment], plan.planes[plane].aspect
                if not is_read_only(subpass.layouts[plane], aspect) and any(
                    _reads_memory(each, view.image, view.levels[0], self._first_layer(view.layers), aspect)
                    for each in accesses
                ):
                    self.device._report(
                        f"{call}: a shader reads {view.image} from memory, but {self._subpass.name} shares the tile "
                        f"with subpass {index}, which draws to it. Read it as an input attachment, or add "
                        f"SubpassDependency({index}, {number}, by_region=False)."
                    )

    def _barrier_in_pass(self, call: str, barriers: Sequence[MemoryBarrier]) -> None:
        subpass, report = self._subpass, self.device._report
        assert subpass
        if not subpass.allows_barriers:
            report(
                f"{call}: inside {subpass.name}, this needs a SubpassDependency of that subpass on itself.",
                "VUID-vkCmdPipelineBarrier2-None-07889",
            )
        for barrier in barriers:
            instance(call, "each barrier", barrier, MemoryBarrier)
            if isinstance(barrier, BufferBarrier):
                report(f"{call}: inside a render pass, use a MemoryBarrier in place of that for {barrier.buffer}.")
            elif isinstance(barrier, ImageBarrier) and barrier.old_layout != barrier.new_layout:
                report(f"{call}: the layout of {barrier.image} cannot change inside a render pass. Do that outside.")
        self._note = Barriers([(each, None) for each in barriers])
        self._encoder.barrier_in_pass([checked_masks(call, each) for each in barriers])
