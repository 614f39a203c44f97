"""Cuts draws into slices, and packs the slices into the batch's chunks."""

from vkemu.hw.jit.kernel import at, call, kernel
from vkemu.hw.memory.port import has_faulted
from vkemu.hw.records.graphics import (
    BATCH_CHUNKS,
    BATCH_DRAWS,
    CHUNK_TRIANGLES,
    Batch,
    Chunk,
    CommandProcessor,
    DrawState,
)
from vkemu.hw.spec.limits import WAVE_LANES
from vkemu.hw.spec.packets import Draw
from vkemu.hw.spec.state import Topology


@kernel
def _record_state(processor: CommandProcessor, batch: Batch, draw: Draw) -> DrawState:
    registers = processor.registers
    batch.draws[batch.draw_count] = registers.state
    state, area, scissor = batch.draws[batch.draw_count], batch.framebuffer.area, registers.scissor
    state.draw = draw
    state.bounds.left, state.bounds.right = max(scissor.left, area.left), min(scissor.right, area.right)
    state.bounds.top, state.bounds.bottom = max(scissor.top, area.top), min(scissor.bottom, area.bottom)
    batch.draw_count += 1
    return state


@kernel
def _open_chunk(batch: Batch) -> Chunk:
    """The last chunk if it has room, or else a new one."""
    if batch.chunk_count == 0 or batch.chunks[batch.chunk_count - 1].load >= CHUNK_TRIANGLES:
        batch.chunks[batch.chunk_count].slice_count = batch.chunks[batch.chunk_count].load = 0
        batch.chunk_count += 1
    return batch.chunks[batch.chunk_count - 1]


@kernel
def _is_full(batch: Batch) -> bool:
    return batch.chunk_count == BATCH_CHUNKS and batch.chunks[BATCH_CHUNKS - 1].load >= CHUNK_TRIANGLES


@kernel
def add_draw(processor: CommandProcessor, draw: Draw) -> bool:
    """Returns False if the batch filled up first. Called again after it has run, the draw goes on from there."""
    batch, registers = at(processor.batch, Batch), processor.registers
    is_list = registers.state.raster.topology == Topology.TRIANGLE_LIST.value
    triangles = draw.count // 3 if is_list else draw.count - 2
    if triangles <= 0 or draw.instance_count == 0:
        return True
    if batch.draw_count == BATCH_DRAWS or _is_full(batch):
        return False
    if not registers.pipeline_is_bound:
        call(processor.port.services.bind_pipeline, processor)
        registers.pipeline_is_bound = 1
    if has_faulted(processor.port):
        return True
    _record_state(processor, batch, draw)
    while processor.next_instance < draw.instance_count:
        if _is_full(batch):
            return False
        chunk = _open_chunk(batch)
        piece = chunk.slices[chunk.slice_count]
        piece.draw, piece.instance, piece.first = batch.draw_count - 1, processor.next_instance, processor.next_triangle
        piece.count = min(triangles - piece.first, CHUNK_TRIANGLES - chunk.load)
        chunk.slice_count += 1
        chunk.load += max(piece.count, WAVE_LANES // 4)  # However short a slice is, it costs a wave.
        processor.next_triangle += piece.count
        if processor.next_triangle == triangles:
            processor.next_instance += 1
            processor.next_triangle = 0
    return True
