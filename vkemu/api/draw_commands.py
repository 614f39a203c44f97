"""Vertex and index buffers, and the commands that draw."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from vkemu.api.accesses import ResourceAccess
from vkemu.api.base import brief, items, member, whole_number
from vkemu.api.buffer import Buffer
from vkemu.api.graphics_pipeline import GraphicsPipeline
from vkemu.api.hazards.notes import Drawing
from vkemu.api.pass_rules import format_difference
from vkemu.api.recording import command
from vkemu.api.state_commands import StateCommands
from vkemu.errors import ValidationError
from vkemu.hw.spec.limits import MAX_VERTEX_BUFFERS
from vkemu.hw.spec.shader_stages import MAX_MESH_GROUP_COUNT, MAX_MESH_GROUPS
from vkemu.umd.vk import Access, BufferUsage, DynamicState, ImageAspect, IndexType, PipelineBindPoint, PipelineStage

_INDEX_SIZES = {IndexType.UINT8: 1, IndexType.UINT16: 2, IndexType.UINT32: 4}
_RECORD_BYTES = {False: 16, True: 20}  # Of an indirect draw, by whether it is indexed.
_MESH_RECORD_BYTES = 12


class DrawCommands(StateCommands):
    def _unbind(self) -> None:
        super()._unbind()
        self._vertex_buffers: dict[int, ResourceAccess] = {}
        self._index_buffer: ResourceAccess | None = None
        self._index_size = 0

    @command()
    def bind_vertex_buffers(
        self,
        *buffers: Buffer,
        first_binding: int = 0,
        offsets: Sequence[int] | None = None,
        sizes: Sequence[int | None] | None = None,
        strides: Sequence[int] | None = None,
    ) -> None:
        """Each list has a number for each buffer. `strides` is for pipelines whose strides are dynamic."""
        call, count = "bind_vertex_buffers", len(buffers)
        first_binding = whole_number(call, "first_binding", first_binding, 0, MAX_VERTEX_BUFFERS - count)
        offsets = [0] * count if offsets is None else items(call, "offsets", offsets, count)
        sizes = [None] * count if sizes is None else items(call, "sizes", sizes, count)
        for binding, stride in enumerate(
            () if strides is None else items(call, "strides", strides, count), first_binding
        ):
            self._set(DynamicState.VERTEX_INPUT_BINDING_STRIDE, stride, [binding], call)
        for binding, (buffer, offset, wanted) in enumerate(zip(buffers, offsets, sizes, strict=True), first_binding):
            address, size = self._use(call, buffer, Buffer)._range(
                call, BufferUsage.VERTEX_BUFFER, offset, wanted, least=0
            )
            self._encoder.bind_vertex_buffer(binding, address, size)
            stage, access = PipelineStage.VERTEX_ATTRIBUTE_INPUT, Access.VERTEX_ATTRIBUTE_READ
            self._vertex_buffers[binding] = ResourceAccess(buffer, range(offset, offset + size), stage, access)
            self._checked = {}

    @command()
    def bind_index_buffer(self, buffer: Buffer, *, index_type: IndexType = IndexType.UINT32, offset: int = 0) -> None:
        call = "bind_index_buffer"
        address, size = self._use(call, buffer, Buffer)._range(call, BufferUsage.INDEX_BUFFER, offset)
        if (index_type := member(call, IndexType, index_type)) is IndexType.NONE:
            raise ValidationError(
                f"{call}: IndexType.NONE is for acceleration structures. Give the type of the indices in {buffer}."
            )
        index_size = _INDEX_SIZES[index_type]
        if offset % index_size:
            self.device._report(f"{call}: the offset {offset} into {buffer} must be a multiple of {index_size}.")
        self._encoder.bind_index_buffer(address, size, index_size)
        self._index_buffer = ResourceAccess(
            buffer, range(offset, offset + size), PipelineStage.INDEX_INPUT, Access.INDEX_READ
        )
        self._index_size, self._checked = index_size, {}

    @command(in_pass=True)
    def draw(
        self, vertex_count: int, *, instance_count: int = 1, first_vertex: int = 0, first_instance: int = 0
    ) -> None:
        self._draw("draw", [(first_vertex, vertex_count, 0)], instance_count, first_instance, indexed=False)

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
        draws = [(first_index, index_count, vertex_offset)]
        self._draw("draw_indexed", draws, instance_count, first_instance, indexed=True)

    @command(in_pass=True)
    def draw_multi(self, draws: Sequence[Sequence[int]], *, instance_count: int = 1, first_instance: int = 0) -> None:
        """Each draw is (first_vertex, vertex_count). Shaders see its place in the list as `gl_DrawID`."""
        call = "draw_multi"
        rows = [(*items(call, "each draw", each, 2), 0) for each in items(call, "draws", draws)]
        self._draw(call, rows, instance_count, first_instance, indexed=False)

    @command(in_pass=True)
    def draw_multi_indexed(
        self, draws: Sequence[Sequence[int]], *, instance_count: int = 1, first_instance: int = 0
    ) -> None:
        """Each draw is (first_index, index_count, vertex_offset)."""
        call = "draw_multi_indexed"
        rows = [items(call, "each draw", each, 3) for each in items(call, "draws", draws)]
        self._draw(call, rows, instance_count, first_instance, indexed=True)

    @command(in_pass=True)
    def draw_indirect(self, buffer: Buffer, *, offset: int = 0, draw_count: int = 1, stride: int = 16) -> None:
        """Each record is four 32-bit words: vertex count, instance count, first vertex and first instance."""
        self._draw_indirect("draw_indirect", buffer, offset, draw_count, stride, None, indexed=False)

    @command(in_pass=True)
    def draw_indexed_indirect(self, buffer: Buffer, *, offset: int = 0, draw_count: int = 1, stride: int = 20) -> None:
        """Each record is five words: index count, instance count, first index, vertex offset and first instance."""
        self._draw_indirect("draw_indexed_indirect", buffer, offset, draw_count, stride, None, indexed=True)

    @command(in_pass=True)
    def draw_indirect_count(
        self,
        buffer: Buffer,
        count_buffer: Buffer,
        *,
        max_draw_count: int,
        offset: int = 0,
        count_offset: int = 0,
        stride: int = 16,
    ) -> None:
        """`draw_indirect`, as many times as a 32-bit word of `count_buffer` says when the command runs."""
        counter = count_buffer, count_offset
        self._draw_indirect("draw_indirect_count", buffer, offset, max_draw_count, stride, counter, indexed=False)

    @command(in_pass=True)
    def draw_indexed_indirect_count(
        self,
        buffer: Buffer,
        count_buffer: Buffer,
        *,
        max_draw_count: int,
        offset: int = 0,
        count_offset: int = 0,
        stride: int = 20,
    ) -> None:
        """Like `draw_indirect_count`, with the records of `draw_indexed_indirect`."""
        call, counter = "draw_indexed_indirect_count", (count_buffer, count_offset)
        self._draw_indirect(call, buffer, offset, max_draw_count, stride, counter, indexed=True)

    @command(in_pass=True)
    def draw_mesh_tasks(self, x: int, y: int = 1, z: int = 1) -> None:
        """Run so many workgroups of the task shader, or of the mesh shader if the pipeline has no task shader."""
        call = "draw_mesh_tasks"
        groups = [whole_number(call, "each number of workgroups", each, 0, MAX_MESH_GROUP_COUNT) for each in (x, y, z)]
        whole_number(call, "the number of workgroups in all", math.prod(groups), 0, MAX_MESH_GROUPS)
        self._accesses = self._draw_accesses(call, indexed=False)
        self._encoder.draw_mesh_tasks(groups)

    @command(in_pass=True)
    def draw_mesh_tasks_indirect(
        self, buffer: Buffer, *, offset: int = 0, draw_count: int = 1, stride: int = _MESH_RECORD_BYTES
    ) -> None:
        """Each record is three 32-bit words: the numbers of workgroups."""
        self._draw_indirect("draw_mesh_tasks_indirect", buffer, offset, draw_count, stride, None, indexed=False)

    @command(in_pass=True)
    def draw_mesh_tasks_indirect_count(
        self,
        buffer: Buffer,
        count_buffer: Buffer,
        *,
        max_draw_count: int,
        offset: int = 0,
        count_offset: int = 0,
        stride: int = _MESH_RECORD_BYTES,
    ) -> None:
        """Like `draw_indirect_count`, with the records of `draw_mesh_tasks_indirect`."""
        call, counter = "draw_mesh_tasks_indirect_count", (count_buffer, count_offset)
        self._draw_indirect(call, buffer, offset, max_draw_count, stride, counter, indexed=False)

    def _draw(
        self, call: str, draws: Sequence[Sequence[int]], instances: int, first_instance: int, *, indexed: bool
    ) -> None:
        instances = whole_number(call, "instance_count", instances)
        first_instance = whole_number(call, "first_instance", first_instance)
        checked = [
            (
                whole_number(call, "the first element", first),
                whole_number(call, "the count", count),
                whole_number(call, "vertex_offset", offset, -(1 << 31), (1 << 31) - 1) if indexed else None,
            )
            for first, count, offset in draws
        ]
        self._accesses = self._draw_accesses(call, indexed)
        if indexed and self._index_buffer:
            held = len(self._index_buffer.part) // self._index_size
            for first, count, _ in checked:
                if first + count > held:
                    self.device._report(
                        f"{call}: indices {first}..{first + count} overrun {self._index_buffer.resource}, "
                        f"which has {held}. Draw fewer, or bind a larger buffer."
                    )
        for index, (first, count, offset) in enumerate(checked):
            self._encoder.draw(count, first, instances, first_instance, offset, index)

    def _draw_indirect(
        self,
        call: str,
        buffer: Buffer,
        offset: int,
        count: int,
        stride: int,
        counter: tuple[Buffer, int] | None,
        *,
        indexed: bool,
    ) -> None:
        count, stride = whole_number(call, "the number of draws", count), whole_number(call, "stride", stride)
        is_mesh = _is_for_mesh(call)
        record = _MESH_RECORD_BYTES if is_mesh else _RECORD_BYTES[indexed]
        if count > 1 and (stride % 4 or stride < record):
            raise ValidationError(
                f"{call}: the stride {stride} must be a multiple of 4, and at least {record}, in {brief(buffer)}."
            )
        address, records = self._indirect(call, buffer, offset, (count - 1) * stride + record if count else 1)
        count_address, counted = self._indirect(call, *counter, 4) if counter else (0, records)
        self._accesses = (*{records: None, counted: None}, *self._draw_accesses(call, indexed))
        if is_mesh:
            self._encoder.draw_mesh_tasks_indirect(address, count, stride, count_address)
        else:
            self._encoder.draw_indirect(address, count, stride, count_address, indexed=indexed)

    def _indirect(self, call: str, buffer: Buffer, offset: int, size: int) -> tuple[int, ResourceAccess]:
        """Words that the command processor reads."""
        address, size = self._use(call, buffer, Buffer)._range(call, BufferUsage.INDIRECT_BUFFER, offset, size)
        if offset % 4:
            self.device._report(f"{call}: the offset {offset} into {buffer} must be a multiple of 4.")
        part = range(offset, offset + size)
        return address, ResourceAccess(buffer, part, PipelineStage.DRAW_INDIRECT, Access.INDIRECT_COMMAND_READ)

    def _draw_accesses(self, call: str, indexed: bool) -> tuple[ResourceAccess, ...]:
        """Checks what has changed since the last draw."""
        if (pipeline := self._graphics) is None:
            raise ValidationError(f"{call}: no pipeline is bound in {self}. Call bind_pipeline first.")
        self._points.load(PipelineBindPoint.GRAPHICS)
        if self._state_has_changed or call not in self._checked:
            self._check_state(call, pipeline)
        if call not in self._checked:
            _check_kind(call, pipeline)
            self._check_subpass(call, pipeline)
            accesses = tuple(map(self._as_drawn, self._check_bindings(call, pipeline, indexed)))
            self._check_inputs(call, accesses)
            self._check_tile_reads(call, accesses)
            self._checked[call] = accesses
        self._note = self._drawing
        return self._checked[call]

    def _check_state(self, call: str, pipeline: GraphicsPipeline) -> None:
        encoder, (writes, changes) = self._encoder, pipeline._static_writes
        if encoder.dynamic or pipeline._fixed.dynamic:
            for problem in pipeline._dynamic_problems(encoder.dynamic, encoder.settings):
                self.device._report(f"{call}: in {pipeline}, {problem}")
            writes, changes = pipeline._written_aspects(encoder.settings)
        if writes:
            self._note_writes(call, writes)
        aspects = changes | ImageAspect.COLOR if pipeline._writes_color else changes
        self._drawing = Drawing(aspects, pipeline._geometry_stages)
        self._state_has_changed = False

    def _check_subpass(self, call: str, pipeline: GraphicsPipeline) -> None:
        assert self._subpass
        difference = format_difference(pipeline._fixed.formats, self._subpass.formats)
        if pipeline._subpass != self._subpass.number:
            difference = f"subpass {pipeline._subpass}"
        if difference:
            self.device._report(
                f"{call}: {pipeline} does not fit {self._subpass.name}: it was made for {difference}. "
                "Create a pipeline for this subpass."
            )

    def _check_bindings(self, call: str, pipeline: GraphicsPipeline, indexed: bool) -> Iterator[ResourceAccess]:
        report = self.device._report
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


def _is_for_mesh(call: str) -> bool:
    return call.startswith("draw_mesh_tasks")


def _check_kind(call: str, pipeline: GraphicsPipeline) -> None:
    if pipeline._stages.has_mesh and not _is_for_mesh(call):
        raise ValidationError(f"{call}: {pipeline} has a mesh shader, which takes no vertices. Call draw_mesh_tasks.")
    if _is_for_mesh(call) and not pipeline._stages.has_mesh:
        raise ValidationError(f"{call}: {pipeline} has no mesh shader. Bind a pipeline that has one, or call draw.")
