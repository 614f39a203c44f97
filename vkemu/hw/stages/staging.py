"""Keeps amplification within bounded memory, and in order.

How much a patch or a task makes is known only once its shader has run. So the command processor *stages* such a draw,
and all that follow it in the batch. The workers run the control and task shaders into a ring. The *distributor* then
cuts what they asked for into chunks, in as many *rounds* as it takes. Another ring can come between two.
"""

from vkemu.hw.command.draws import is_full, open_chunk, strip_primitives
from vkemu.hw.command.viewports import aim
from vkemu.hw.geometry.unit import begin_slice
from vkemu.hw.jit.kernel import address_of, at, call, kernel
from vkemu.hw.memory.port import has_faulted
from vkemu.hw.records.draws import DrawState
from vkemu.hw.records.geometry import CHUNK_LOAD, LEAST_SLICE_LOAD, Slice
from vkemu.hw.records.graphics import DRAW_STATES, Batch, CommandProcessor, Worker
from vkemu.hw.records.stages import RING_WORDS, STAGED_DRAWS, STAGED_SLICES, StageState
from vkemu.hw.spec.registers import Client
from vkemu.hw.work_item import begin_item, take_items


@kernel
def _keep_state(processor: CommandProcessor, batch: Batch, state: DrawState) -> bool:
    """Each further viewport gets a copy of the draw's state, after it. Returns False if there is no room."""
    staging, registers = batch.staging, processor.registers
    last_viewport = registers.last_viewport if processor.stages.packet.extras.viewport else 0
    if batch.draw_count + last_viewport > DRAW_STATES:
        batch.draw_count = DRAW_STATES
        return False
    if staging.state_count == STAGED_DRAWS:
        return False
    staging.states[staging.state_count] = processor.stages
    staging.states[staging.state_count].last_viewport = last_viewport
    state.pipeline.stages = address_of(staging.states[staging.state_count])
    staging.state_count += 1
    for index in range(1, last_viewport + 1):
        batch.draws[batch.draw_count] = state
        copy, packet = batch.draws[batch.draw_count], registers.viewports[index]
        copy.viewport = packet.transform
        aim(copy, packet.scissor, batch.framebuffer.area)
        batch.draw_count += 1
    return True


@kernel
def _ring_words(state: DrawState) -> int:
    return at(state.pipeline.stages, StageState).ring_words if state.pipeline.stages else 0


def stage_strip(processor: CommandProcessor, state: DrawState) -> int:
    """Returns 0 if the batch filled up first."""
    batch, progress = at(processor.batch, Batch), processor.progress
    staging, primitives = batch.staging, strip_primitives(processor, state)
    if state.pipeline.run_slice and not state.pipeline.stages and not _keep_state(processor, batch, state):
        return 0
    words = _ring_words(state)
    while progress.primitive < primitives:
        count = min(primitives - progress.primitive, processor.stages.members if words else primitives)
        if staging.count == STAGED_SLICES or staging.ring_used + count * words > RING_WORDS:
            return 0
        piece = staging.slices[staging.count]
        piece.draw = (address_of(state) - address_of(batch.draws)) // DrawState.SIZE
        piece.view_index, piece.instance, piece.start = progress.view_index, progress.instance, progress.start
        piece.first, piece.count, piece.skip = progress.primitive, count, 0
        piece.earlier, piece.strip_primitives, piece.ring = progress.earlier, primitives, staging.ring_used
        staging.first_stages[staging.first_stage_count] = staging.count
        staging.first_stage_count += words != 0
        staging.count, staging.ring_used = staging.count + 1, staging.ring_used + count * words
        progress.primitive += count
    return 1


def run_first_stages(worker: Worker) -> int:
    """Take staged slices of patches or tasks until the batch has none left."""
    batch = at(worker.batch, Batch)
    while not has_faulted(worker.port):
        item = take_items(worker, batch, 1)
        if item >= batch.staging.first_stage_count:
            break
        begin_item(worker, batch, Client.GEOMETRY_UNIT.value)
        piece = batch.staging.slices[batch.staging.first_stages[item]]
        state = batch.draws[piece.draw]
        begin_slice(worker, state, piece)
        call(at(state.pipeline.stages, StageState).units.run_first_stage, worker, piece)
    return 0


@kernel
def _room_for(batch: Batch, weight: int) -> int:
    """How many parts fit the last chunk, which may be a new one. An empty chunk has room for any one part."""
    while not is_full(batch):
        chunk = open_chunk(batch)
        if chunk.load + weight <= CHUNK_LOAD or not chunk.load:
            return max((CHUNK_LOAD - chunk.load) // weight, 1)
        chunk.load = CHUNK_LOAD
    return 0


@kernel
def _distribute_slice(batch: Batch, staged: Slice, state: DrawState) -> bool:
    """A *part* is a primitive, an invocation of the geometry shader, or a mesh workgroup."""
    staging, stages, words = batch.staging, at(state.pipeline.stages, StageState), _ring_words(state)
    weight, invocations = state.pipeline.weight, 1
    if state.pipeline.stages:
        weight, invocations = max(weight * stages.primitives_each, stages.least_weight), stages.invocations
    joined = 0  # The chunk whose last slice the next patch can join.
    while staging.member < (staged.count if words else 1):
        ring = staged.ring + staging.member * words
        parts = (staging.ring[ring] if words else staged.count) * invocations
        while staging.part < parts:
            count = min(parts - staging.part, _room_for(batch, weight))
            if not count:
                return False
            chunk = batch.chunks[batch.chunk_count - 1]
            if joined != address_of(chunk):
                chunk.slices[chunk.slice_count] = staged
                piece = chunk.slices[chunk.slice_count]
                piece.first, piece.skip, piece.count = staging.part // invocations, staging.part % invocations, 0
                if words:
                    piece.start, piece.ring = staged.earlier + staged.first + staging.member, ring
                chunk.slice_count += 1
                chunk.load += max(LEAST_SLICE_LOAD - count * weight, 0)
            chunk.slices[chunk.slice_count - 1].count += count
            chunk.load += count * weight
            staging.part += count
            joined = address_of(chunk) if words and stages.packet.control else 0
        staging.member, staging.part = staging.member + 1, 0
    return True


def distribute(batch: Batch) -> int:
    """Returns 0 if the chunks filled up first. Called again after they have run, it goes on from there."""
    staging = batch.staging
    while staging.next < staging.count:
        staged = staging.slices[staging.next]
        if not _distribute_slice(batch, staged, batch.draws[staged.draw]):
            return 0
        staging.next, staging.member = staging.next + 1, 0
    return 1
