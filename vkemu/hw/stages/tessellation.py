"""The two shaders around the tessellator. Between them a patch is in the ring, as:

| its number of primitives | its own slots, ending with its levels | each vertex slot, for all its vertices |
"""

from vkemu.hw.geometry.unit import Elements, count_inputs, fetch_elements
from vkemu.hw.jit.kernel import address_of, at, call, copy_bytes, kernel, zero_bytes
from vkemu.hw.memory.port import has_faulted
from vkemu.hw.queries import add_statistic
from vkemu.hw.records.draws import DrawState
from vkemu.hw.records.geometry import Chunk, Slice
from vkemu.hw.records.graphics import Batch, Worker
from vkemu.hw.records.shader_core import Lanes
from vkemu.hw.records.stages import Records, StageState
from vkemu.hw.spec.immediates import Slot, System
from vkemu.hw.spec.limits import WAVE_LANES
from vkemu.hw.spec.stages import Stage
from vkemu.hw.spec.state import Statistic
from vkemu.hw.stages.geometry_shader import pass_primitives_on, primitives_in
from vkemu.hw.stages.records import keep_exports, run_stage, shade_into_records, stages_of, use_records

_LEVELS = 6


@kernel
def _move_patch(worker: Worker, stages: StageState, ring: int, records: Records, first: int, to_ring: bool) -> None:
    """Its vertices are the records from `first` on, and its own record follows. The tessellator gets its levels."""
    words, vertices = at(worker.batch, Batch).staging.ring, stages.packet.tessellation.output_vertices
    place, own_count = ring + 1, stages.patch_slots.count
    for index in range(own_count + stages.control_slots.count):
        is_own = index < own_count
        slot = stages.patch_slots.slots[index] if is_own else stages.control_slots.slots[index - own_count]
        column = records.slots[slot].words
        for record in range(first + vertices * is_own, first + vertices + is_own):
            if to_ring:
                words[place] = column[record]
            else:
                column[record] = words[place]
            place += 1
    patch = worker.stage_work.tessellator.patch
    patch.state = stages.packet.tessellation
    copy_bytes(address_of(patch.outer), address_of(words) + 4 * (ring + 1 + own_count - _LEVELS), 4 * _LEVELS)


@kernel
def _run_control_wave(worker: Worker, stages: StageState, first_id: int, patches: int) -> None:
    inputs, outputs = worker.core.inputs, worker.stage_work.records[1]
    read, written = stages.packet.tessellation.input_vertices, stages.packet.tessellation.output_vertices
    for lane in range(patches * written):
        patch, invocation = divmod(lane, written)
        inputs[Slot.INVOCATION.value].lanes[lane] = invocation
        inputs[Slot.PRIMITIVE_ID.value].lanes[lane] = first_id + patch
        inputs[Slot.VERTICES.value].lanes[lane] = patch * read
        inputs[Slot.FIRST_OUTPUT.value].lanes[lane] = patch * (written + 1)
        inputs[Slot.PATCH.value].lanes[lane] = patch * (written + 1) + written
    for level in range(_LEVELS):
        zero_bytes(address_of(outputs.slots[Slot.OUTER_LEVELS.value + level]), 4 * patches * (written + 1))
    words = read * stages.vertex_slots.count + stages.ring_words
    run_stage(worker, Stage.TESSELLATION_CONTROL.value, patches * written, 4 * patches * words)


def run_control(worker: Worker, piece: Slice) -> int:
    """A wave has whole patches. As on real GPUs, their vertices are not reused from one to the next."""
    state, stages, work = at(worker.draw, DrawState), stages_of(worker), worker.stage_work
    read, written = stages.packet.tessellation.input_vertices, stages.packet.tessellation.output_vertices
    worker.core.system[System.PATCH_VERTICES.value] = read
    use_records(worker, work.records[0], work.records[1])
    for first in range(0, piece.count, WAVE_LANES // written):
        patches = min(piece.count - first, WAVE_LANES // written)
        fetch_elements(worker, state, piece.start + (piece.first + first) * read, patches * read)
        elements = at(address_of(worker.staging), Elements).vertices
        copy_bytes(address_of(worker.vertices.index), address_of(elements), 4 * patches * read)
        shade_into_records(worker, piece, patches * read)
        _run_control_wave(worker, stages, piece.earlier + piece.first + first, patches)
        if has_faulted(worker.port):
            return 0
        for patch in range(patches):
            ring = piece.ring + (first + patch) * stages.ring_words
            _move_patch(worker, stages, ring, work.records[1], patch * (written + 1), True)
            primitives = call(stages.units.count_tessellated, work.tessellator)
            at(worker.batch, Batch).staging.ring[ring] = primitives
            worker.counters.tessellation_patches_discarded += primitives == 0
    count_inputs(worker, state, piece, piece.count * read)
    worker.counters.tessellation_patches += piece.count
    add_statistic(worker.port, state.queries, Statistic.TESSELLATION_CONTROL_SHADER_PATCHES.value, piece.count)
    return 0


@kernel
def _tessellate_slice(worker: Worker, stages: StageState, piece: Slice) -> None:
    """The slice starts inside one patch, and goes on through the next ones."""
    work, words, vertices = (
        worker.stage_work,
        at(worker.batch, Batch).staging.ring,
        stages.packet.tessellation.output_vertices,
    )
    tessellator, wanted = work.tessellator, primitives_in(piece, stages)
    tessellator.point_count = made = record = 0
    ring, first, patch_id = piece.ring, piece.first, piece.start
    while made < wanted:
        count, known = min(words[ring] - first, wanted - made), tessellator.point_count
        if count:
            _move_patch(worker, stages, ring, work.records[0], record, False)
            call(stages.units.tessellate, tessellator, first, count, address_of(worker.corners) + 12 * made)
            work.records[0].slots[Slot.PRIMITIVE_ID.value].words[record + vertices] = patch_id
            for point in range(known, tessellator.point_count):
                work.patches[point] = record + vertices
            for primitive in range(made, made + count):
                work.records[1].slots[Slot.PRIMITIVE_ID.value].words[primitive] = patch_id
            made, record = made + count, record + vertices + 1
        ring, first, patch_id = ring + stages.ring_words, 0, patch_id + 1


def run_patch_slice(worker: Worker, chunk: Chunk, piece: Slice) -> int:
    stages, work, inputs = stages_of(worker), worker.stage_work, worker.core.inputs
    work.output = piece
    _tessellate_slice(worker, stages, piece)
    vertices, points = stages.packet.tessellation.output_vertices, work.tessellator.point_count
    worker.core.system[System.PATCH_VERTICES.value] = vertices
    worker.counters.tessellation_points += points
    use_records(worker, work.records[0], work.records[1])
    for first in range(0, points, WAVE_LANES):
        if has_faulted(worker.port):
            return 0
        lanes = min(points - first, WAVE_LANES)
        for axis in range(3):
            coordinates = address_of(work.tessellator.points[axis]) + 4 * first
            copy_bytes(address_of(inputs[Slot.TESS_COORD.value + axis]), coordinates, Lanes.SIZE)
        for lane in range(lanes):
            own = work.patches[first + lane]
            inputs[Slot.PATCH.value].lanes[lane], inputs[Slot.VERTICES.value].lanes[lane] = own, own - vertices
            inputs[Slot.PRIMITIVE_ID.value].lanes[lane] = work.records[0].slots[Slot.PRIMITIVE_ID.value].words[own]
        patches = (work.patches[first + lanes - 1] - work.patches[first]) // (vertices + 1) + 1
        run_stage(worker, Stage.TESSELLATION_EVALUATION.value, lanes, 4 * patches * stages.ring_words)
        keep_exports(worker, stages.evaluation_slots, work.records[1], first)
    queries = at(worker.draw, DrawState).queries
    add_statistic(worker.port, queries, Statistic.TESSELLATION_EVALUATION_SHADER_INVOCATIONS.value, points)
    pass_primitives_on(worker, chunk, piece, 1, 3)
    return 0
