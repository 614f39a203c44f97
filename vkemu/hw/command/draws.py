"""Cuts draws into slices, and packs the slices into the batch's chunks."""

from vkemu.hw.geometry.indices import index_at, indices_inside, read_indices
from vkemu.hw.geometry.topology import span_of, step_of
from vkemu.hw.jit.kernel import address_of, at, kernel
from vkemu.hw.memory.port import has_faulted
from vkemu.hw.records.draws import DrawState
from vkemu.hw.records.geometry import CHUNK_LOAD, Chunk
from vkemu.hw.records.graphics import BATCH_CHUNKS, DRAW_STATES, Batch, CommandProcessor
from vkemu.hw.spec.limits import WAVE_LANES

_INDICES_AT_ONCE = 64


@kernel
def _open_chunk(batch: Batch) -> Chunk:
    """The last chunk if it has room, or else a new one."""
    if batch.chunk_count == 0 or batch.chunks[batch.chunk_count - 1].load >= CHUNK_LOAD:
        batch.chunks[batch.chunk_count].slice_count = batch.chunks[batch.chunk_count].load = 0
        batch.chunk_count += 1
    return batch.chunks[batch.chunk_count - 1]


@kernel
def _is_full(batch: Batch) -> bool:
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
def _add_strip(processor: CommandProcessor, batch: Batch, state: DrawState) -> bool:
    progress, topology, weight = processor.progress, state.raster.topology, state.pipeline.weight
    primitives = (progress.end - progress.start - span_of(topology)) // step_of(topology) + 1
    while progress.primitive < primitives:
        if _is_full(batch):
            return False
        chunk = _open_chunk(batch)
        piece = chunk.slices[chunk.slice_count]
        piece.draw, piece.view_index, piece.instance = batch.draw_count - 1, progress.view_index, progress.instance
        piece.start, piece.first = progress.start, progress.primitive
        piece.count = min(primitives - piece.first, (CHUNK_LOAD - chunk.load + weight - 1) // weight)
        chunk.slice_count += 1
        chunk.load += max(piece.count * weight, WAVE_LANES // 4)  # However short a slice is, it costs a wave.
        progress.primitive += piece.count
    return True


def add_draw(processor: CommandProcessor, source: DrawState) -> int:
    """Returns 0 if the batch filled up first. Called again after it has run, the draw goes on from there."""
    batch, progress, draw = at(processor.batch, Batch), processor.progress, source.draw
    if draw.count < span_of(source.raster.topology) or draw.instance_count == 0:
        return 1
    if batch.draw_count == DRAW_STATES or _is_full(batch):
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
        progress.start, progress.end, progress.primitive = progress.end + 1, 0, 0
        if progress.start >= draw.count:
            progress.start = 0
            progress.instance += 1
    progress.view_index = 0
    return 1
