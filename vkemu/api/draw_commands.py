"""The commands of a render pass: its own state, and drawing."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from vkemu.api.accesses import ResourceAccess
from vkemu.api.base import member, whole_number
from vkemu.api.bind_commands import BindCommands
from vkemu.api.buffer import Buffer
from vkemu.api.recording import command
from vkemu.api.rectangles import checked_rect
from vkemu.api.render_pass import ClearValue, Framebuffer
from vkemu.errors import ValidationError
from vkemu.hw.spec.limits import MAX_SURFACE_SIZE, MAX_VERTEX_BUFFERS
from vkemu.umd.encoder import Rect, Viewport
from vkemu.umd.vk import Access, BufferUsage, ImageLayout, IndexType, PipelineStage

_INDEX_SIZES = {IndexType.UINT16: 2, IndexType.UINT32: 4}
_IN_PASS = ImageLayout.ATTACHMENT_OPTIMAL


class DrawCommands(BindCommands):
    def _reset(self) -> None:
        super()._reset()
        self._vertex_buffers: dict[int, ResourceAccess] = {}
        self._index_buffer: ResourceAccess | None = None
        self._index_size = 0

    @command(in_pass=False)
    def begin_render_pass(
        self, framebuffer: Framebuffer, *, clear_values: Sequence[ClearValue] = (), area: Sequence[int] | None = None
    ) -> None:
        """`clear_values` go by attachment: RGBA or a depth. Missing ones are transparent black, and depth 1."""
        call = "begin_render_pass"
        self._use(call, framebuffer, Framebuffer)
        self._encoder.begin_pass(
            checked_rect(call, area, framebuffer.size, framebuffer), *framebuffer._bind(call, clear_values)
        )
        self._framebuffer, self._checked = framebuffer, {}
        self._accesses = tuple(
            each._replace(transition=(each.transition[0], _IN_PASS))
            for each in framebuffer._accesses()
            if each.transition
        )

    @command(in_pass=True)
    def end_render_pass(self) -> None:
        assert self._framebuffer
        self._encoder.end_pass()
        uses = self._framebuffer._accesses()
        self._accesses = tuple(
            each._replace(transition=(_IN_PASS, each.transition[1])) for each in uses if each.transition
        )
        self._framebuffer = None

    @contextmanager
    def render_pass(
        self, framebuffer: Framebuffer, *, clear_values: Sequence[ClearValue] = (), area: Sequence[int] | None = None
    ) -> Iterator[None]:
        """`begin_render_pass` and `end_render_pass` around a block."""
        self.begin_render_pass(framebuffer, clear_values=clear_values, area=area)
        yield
        self.end_render_pass()

    @command()
    def bind_vertex_buffers(
        self, *buffers: Buffer, first_binding: int = 0, offsets: Sequence[int] | None = None
    ) -> None:
        call = "bind_vertex_buffers"
        first_binding = whole_number(call, "first_binding", first_binding, 0, MAX_VERTEX_BUFFERS - len(buffers))
        offsets = [0] * len(buffers) if offsets is None else offsets
        whole_number(call, "the number of offsets", len(offsets), len(buffers), len(buffers))
        for binding, (buffer, offset) in enumerate(zip(buffers, offsets, strict=True), first_binding):
            address, size = self._use(call, buffer, Buffer)._range(call, BufferUsage.VERTEX_BUFFER, offset)
            self._encoder.bind_vertex_buffer(binding, address, size)
            stage, access = PipelineStage.VERTEX_ATTRIBUTE_INPUT, Access.VERTEX_ATTRIBUTE_READ
            self._vertex_buffers[binding] = ResourceAccess(buffer, range(offset, offset + size), stage, access)
            self._checked = {}

    @command()
    def bind_index_buffer(self, buffer: Buffer, *, index_type: IndexType = IndexType.UINT32, offset: int = 0) -> None:
        call = "bind_index_buffer"
        address, size = self._use(call, buffer, Buffer)._range(call, BufferUsage.INDEX_BUFFER, offset)
        self._index_size = _INDEX_SIZES[member(call, IndexType, index_type)]
        if offset % self._index_size:
            self.device._report(f"{call}: the offset {offset} into {buffer} must be a multiple of {self._index_size}.")
        self._encoder.bind_index_buffer(address, size, self._index_size)
        self._index_buffer = ResourceAccess(
            buffer, range(offset, offset + size), PipelineStage.INDEX_INPUT, Access.INDEX_READ
        )
        self._checked = {}

    @command()
    def set_viewport(
        self, x: float, y: float, width: float, height: float, *, min_depth: float = 0.0, max_depth: float = 1.0
    ) -> None:
        """Until this is called, the viewport is each pass's area. A negative height flips y."""
        viewport = Viewport(*map(float, (x, y, width, height, min_depth, max_depth)))
        if not all(abs(each) <= 2 * MAX_SURFACE_SIZE for each in viewport) or width <= 0:
            raise ValidationError(
                f"set_viewport: {viewport} must have a positive width, and no number beyond {2 * MAX_SURFACE_SIZE}."
            )
        if not (0 <= min_depth <= 1 and 0 <= max_depth <= 1):
            self.device._report(f"set_viewport: the depths {min_depth} and {max_depth} must be from 0 to 1.")
        self._encoder.set_viewport(viewport)

    @command()
    def set_scissor(self, x: int, y: int, width: int, height: int) -> None:
        """Until this is called, the scissor is each pass's area."""
        numbers = (
            whole_number("set_scissor", "each of x, y, width and height", each) for each in (x, y, width, height)
        )
        self._encoder.set_scissor(Rect(*numbers))

    @command(in_pass=True)
    def draw(
        self, vertex_count: int, *, instance_count: int = 1, first_vertex: int = 0, first_instance: int = 0
    ) -> None:
        self._draw("draw", vertex_count, first_vertex, instance_count, first_instance, None)

    @command(in_pass=True)
    def draw_indexed(
        self,
        index_count: int,
        *,
        instance_count: int = 1,
        first_index: int = 0,
        vertex_offset: int = 0,
        first_instance: int = 0,
    ) -> None:
        vertex_offset = whole_number("draw_indexed", "vertex_offset", vertex_offset, -(1 << 31), (1 << 31) - 1)
        self._draw("draw_indexed", index_count, first_index, instance_count, first_instance, vertex_offset)

    def _draw(
        self, call: str, count: int, first: int, instances: int, first_instance: int, vertex_offset: int | None
    ) -> None:
        count, first, instances, first_instance = (
            whole_number(call, "each count and each first element", each)
            for each in (count, first, instances, first_instance)
        )
        indexed = vertex_offset is not None
        if call not in self._checked:
            self._checked[call] = tuple(self._check_bindings(call, indexed))
        if indexed and self._index_buffer and (first + count) * self._index_size > len(self._index_buffer.part):
            held = len(self._index_buffer.part) // self._index_size
            self.device._report(
                f"{call}: indices {first}..{first + count} overrun {self._index_buffer.resource}, which has {held}."
            )
        self._accesses = self._checked[call]
        self._encoder.draw(count, first, instances, first_instance, vertex_offset)

    def _check_bindings(self, call: str, indexed: bool) -> Iterator[ResourceAccess]:
        pipeline, report = self._graphics, self.device._report
        if pipeline is None or self._framebuffer is None:
            raise ValidationError(f"{call}: no pipeline is bound in {self}. Call bind_pipeline first.")
        if pipeline._formats != self._framebuffer.render_pass._formats:
            report(
                f"{call}: {pipeline} was made for other attachment formats than those of "
                f"{self._framebuffer.render_pass}."
            )
        if indexed and self._index_buffer:
            yield self._index_buffer
        elif indexed:
            report(f"{call}: no index buffer is bound in {self}. Call bind_index_buffer first.")
        for binding in pipeline._vertex_bindings:
            if binding in self._vertex_buffers:
                yield self._vertex_buffers[binding]
            else:
                report(
                    f"{call}: {pipeline} reads vertex binding {binding}, where no buffer is bound. "
                    "Call bind_vertex_buffers."
                )
        yield from self._shader_accesses(call, pipeline)
