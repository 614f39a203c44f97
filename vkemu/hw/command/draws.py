"""Cuts draws into slices, and packs the slices into the batch's chunks."""

from vkemu.hw.geometry.indices import index_at, indices_inside, read_indices
from vkemu.hw.jit.kernel import address_of, at, call, kernel
from vkemu.hw.memory.port import has_faulted, report_fault
from vkemu.hw.records.common import Longs, Port
from vkemu.hw.records.draws import DrawState
from vkemu.hw.records.geometry import CHUNK_LOAD, LEAST_SLICE_LOAD, Chunk
from vkemu.hw.records.graphics import BATCH_CHUNKS, DRAW_STATES, Batch, CommandProcessor
from vkemu.hw.spec.registers import FaultKind
from vkemu.hw.spec.shader_stages import MAX_MESH_GROUP_COUNT, MAX_MESH_GROUPS

_INDICES_AT_ONCE = 64


@kernel
def open_chunk(batch: Batch) -> Chunk:
    """The last chunk if it has room, or else a new one."""
    if batch.chunk_count == 0 or batch.chunks[batch.chunk_count - 1].load >= CHUNK_LOAD:
        batch.chunks[batch.chunk_count].slice_count = batch.chunks[batch.chunk_count].load = 0
        batch.chunk_count += 1
    return batch.chunks[batch.chunk_count - 1]


@kernel
def is_full(batch: Batch) -> bool:
    return batch.chunk_count == BATCH_CHUNKS and batch.chunks[BATCH_CHUNKS - 1].load >= CHUNK_LOAD


@kernel
def _strip_end(processor: CommandProcessor, state: DrawState, start: int) -> int:
    """The place of the next restart index, or the end of the draw."""
    draw, size, raw = state.draw, state.indices.index_size, address_of(processor.staging)
    end = start + indices_inside(state.indices, draw.first + start, draw.count - start)
    for first in range(start, end if draw.indexed and state.raster.restart else 0, _INDICES_AT_ONCE):
        count = min(end - first, _INDICES_AT_ONCE)
        read_indices(processor.port, state.indices, draw.first + first, count, raw)
        for element in range(count):
            if index_at(raw, size, element) == (1 << 8 * size) - 1:
                return first + element
    return draw.count


@kernel
def strip_primitives(processor: CommandProcessor, state: DrawState) -> int:
    progress = processor.progress
    return max((progress.end - progress.start - state.pipeline.span) // state.pipeline.step + 1, 0)


@kernel
def count_groups(port: Port, counts: Longs) -> int:
    """Of tasks or meshes, from their three counts. Too many are a fault."""
    x, y, z = counts.items[0], counts.items[1], counts.items[2]
    if max(x, y, z) > MAX_MESH_GROUP_COUNT or x * y * z > MAX_MESH_GROUPS:
        report_fault(port, FaultKind.EXCESS_WORKGROUPS.value, 0)
        return 0
    return x * y * z


@kernel
def _add_strip(processor: CommandProcessor, batch: Batch, state: DrawState) -> bool:
    if state.pipeline.run_slice or batch.staging.count:
        return call(processor.stage_strip, processor, state) != 0
    progress, weight, primitives = processor.progress, state.pipeline.weight, strip_primitives(processor, state)
    while progress.primitive < primitives:
        if is_full(batch):
            return False
        chunk = open_chunk(batch)
        piece = chunk.slices[chunk.slice_count]
        piece.draw, piece.view_index, piece.instance = batch.draw_count - 1, progress.view_index, progress.instance
        piece.start, piece.first = progress.start, progress.primitive
        piece.count = min(primitives - piece.first, (CHUNK_LOAD - chunk.load + weight - 1) // weight)
        chunk.slice_count += 1
        chunk.load += max(piece.count * weight, LEAST_SLICE_LOAD)
        progress.primitive += piece.count
    return True


def add_draw(processor: CommandProcessor, source: DrawState) -> int:
    """Returns 0 if the batch filled up first. Called again after it has run, the draw goes on from there."""
    batch, progress, draw = at(processor.batch, Batch), processor.progress, source.draw
    if draw.count < source.pipeline.span or draw.instance_count == 0:
        return 1
    if batch.draw_count == DRAW_STATES or is_full(batch):
        return 0
    batch.draws[batch.draw_count] = source
    state, views = batch.draws[batch.draw_count], source.subpass.view_mask or 1
    batch.draw_count += 1
    while views >> progress.view_index and not has_faulted(processor.port):
        if not views >> progress.view_index & 1 or progress.instance == draw.instance_count:
            progress.view_index += 1
            progress.instance = 0
            continue
        progress.end = progress.end or _strip_end(processor, state, progress.start)
        if not _add_strip(processor, batch, state):
            return 0
        progress.earlier += progress.primitive
        progress.start, progress.end, progress.primitive = progress.end + 1, 0, 0
        if progress.start >= draw.count:
            progress.start = progress.earlier = 0
            progress.instance += 1
    progress.view_index = 0
    return 1
