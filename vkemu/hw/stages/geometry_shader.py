"""Whole primitives with their numbers and their neighbours, and the geometry shader that takes them."""

import numpy as np

from vkemu.hw.geometry.unit import Elements, assemble, count_inputs, fetch_elements, reuse_vertices
from vkemu.hw.jit.kernel import address_of, at, call, copy_bytes, kernel, zero_bytes
from vkemu.hw.memory.port import has_faulted, report_fault
from vkemu.hw.queries import add_statistic
from vkemu.hw.records.draws import DrawState
from vkemu.hw.records.geometry import Chunk, Slice
from vkemu.hw.records.graphics import Worker
from vkemu.hw.records.shader_core import Lanes
from vkemu.hw.records.stages import Records, StageState
from vkemu.hw.spec.immediates import Slot
from vkemu.hw.spec.limits import WAVE_LANES
from vkemu.hw.spec.primitives import STRIP_NEIGHBOURS
from vkemu.hw.spec.registers import FaultKind
from vkemu.hw.spec.stages import Stage
from vkemu.hw.spec.state import Statistic, Topology
from vkemu.hw.stages.records import run_stage, shade_into_records, stages_of, use_records

_NEIGHBOURS = np.array(STRIP_NEIGHBOURS, np.int64)


@kernel
def primitives_in(piece: Slice, stages: StageState) -> int:
    """Of those whose invocations it has."""
    return (piece.skip + piece.count + stages.invocations - 1) // stages.invocations


@kernel
def pass_primitives_on(worker: Worker, chunk: Chunk, piece: Slice, side: int, stride: int) -> None:
    """Their vertices are in one set of records, at `worker.corners`. Primitive n's id is in record n."""
    stages, work = stages_of(worker), worker.stage_work
    count, records = piece.count, work.records[side]
    if has_faulted(worker.port):
        return
    if stages.packet.geometry:
        use_records(worker, records, work.records[1 - side])
        count, records = call(stages.units.run_geometry_shader, worker, piece, stride), work.records[1 - side]
    else:
        copy_bytes(address_of(work.corners), address_of(worker.corners), 12 * count)
        for primitive in range(count):
            work.owners[primitive] = primitive
    call(stages.units.export_primitives, worker, chunk, records, count)


@kernel
def _assemble_with_neighbours(worker: Worker, state: DrawState, piece: Slice) -> int:
    """Like `assemble`, with every element of each primitive."""
    step, span = state.pipeline.step, state.pipeline.span
    is_strip = state.raster.topology == Topology.TRIANGLE_STRIP_WITH_ADJACENCY.value
    before = step * (is_strip and piece.first > 0)
    after = is_strip and piece.first + piece.count < piece.strip_primitives
    first = piece.start + piece.first * step - before
    fetch_elements(worker, state, first, before + (piece.count - 1) * step + span + after)
    elements = at(address_of(worker.staging), Elements).vertices
    for primitive in range(piece.count):
        number = piece.first + primitive
        row = 2 * (0 if number == 0 else 2 - number % 2) + (number == piece.strip_primitives - 1)
        for corner in range(span):
            element = _NEIGHBOURS[row, corner] if is_strip else corner
            worker.corners[span * primitive + corner] = elements[before + primitive * step + element]
    return reuse_vertices(worker, address_of(worker.corners), span * piece.count)


def run_vertex_slice(worker: Worker, chunk: Chunk, piece: Slice) -> int:
    state, stages, work = at(worker.draw, DrawState), stages_of(worker), worker.stage_work
    work.output = piece
    whole, stride = work.output, 3
    whole.count = primitives_in(piece, stages)
    if stages.packet.geometry and state.raster.topology >= Topology.LINE_LIST_WITH_ADJACENCY.value:
        vertex_count, stride = _assemble_with_neighbours(worker, state, whole), state.pipeline.span
    else:
        vertex_count = assemble(worker, state, whole)
    shade_into_records(worker, piece, vertex_count)
    for primitive in range(whole.count):
        work.records[0].slots[Slot.PRIMITIVE_ID.value].words[primitive] = piece.earlier + piece.first + primitive
    whole.first, whole.count = whole.first + (piece.skip > 0), whole.count - (piece.skip > 0)  # That one was counted.
    count_inputs(worker, state, whole, vertex_count)
    pass_primitives_on(worker, chunk, piece, 0, stride)
    return 0


@kernel
def _cut_strips(worker: Worker, first: int, end: int, corners: int, made: int) -> int:
    """Add the primitives among one invocation's vertices to those that have been made. Returns the new count."""
    work, cuts, start = worker.stage_work, at(worker.core.records[1], Records).slots[Slot.CUT.value].words, first
    for last in range(first, end):
        start = last if cuts[last] else start
        lead = last - corners + 1
        if lead >= start:
            is_swapped = corners == 3 and (lead - start) % 2 == 1
            work.corners[3 * made] = lead
            work.corners[3 * made + 1] = lead + (corners > 1) + is_swapped
            work.corners[3 * made + 2] = last - is_swapped if corners == 3 else lead
            made += 1
    return made


def run_geometry_shader(worker: Worker, piece: Slice, stride: int) -> int:
    """Returns how many primitives it has left in `stage_work.corners`."""
    stages, core, made = stages_of(worker), worker.core, 0
    most, counts = stages.packet.amplification.vertices, core.outputs[Slot.COUNTS.value]
    ids = at(core.records[0], Records).slots[Slot.PRIMITIVE_ID.value].words
    for first in range(0, piece.count, WAVE_LANES):
        lanes = min(piece.count - first, WAVE_LANES)
        for lane in range(lanes):
            primitive, invocation = divmod(piece.skip + first + lane, stages.invocations)
            core.inputs[Slot.INVOCATION.value].lanes[lane] = invocation
            core.inputs[Slot.PRIMITIVE_ID.value].lanes[lane] = ids[primitive]
            core.inputs[Slot.FIRST_OUTPUT.value].lanes[lane] = (first + lane) * most
            for corner in range(stride):
                core.inputs[Slot.VERTICES.value + corner].lanes[lane] = worker.corners[stride * primitive + corner]
        zero_bytes(address_of(counts), Lanes.SIZE)
        run_stage(worker, Stage.GEOMETRY.value, lanes, 4 * lanes * most * stages.exported_slots.count)
        for lane in range(lanes):
            if counts.lanes[lane] > most:
                report_fault(core.port, FaultKind.EXCESS_OUTPUT.value, 0)
            if has_faulted(core.port):
                return 0
            start = (first + lane) * most
            made = _cut_strips(worker, start, start + counts.lanes[lane], stages.packet.amplification.corners, made)
    queries = at(worker.draw, DrawState).queries
    add_statistic(worker.port, queries, Statistic.GEOMETRY_SHADER_INVOCATIONS.value, piece.count)
    add_statistic(worker.port, queries, Statistic.GEOMETRY_SHADER_PRIMITIVES.value, made)
    worker.counters.geometry_invocations += piece.count
    return made
