"""Takes primitives from the last stage's records to set-up. Only the vertices that they use are exported."""

from vkemu.hw.geometry.unit import set_up_slice
from vkemu.hw.jit.kernel import address_of, at, call, kernel
from vkemu.hw.records.common import Longs
from vkemu.hw.records.draws import DrawState
from vkemu.hw.records.geometry import Chunk
from vkemu.hw.records.graphics import Worker
from vkemu.hw.records.stages import RECORDS, Records, SlotList, StageState
from vkemu.hw.spec.immediates import Slot
from vkemu.hw.spec.limits import WAVE_LANES
from vkemu.hw.stages.records import stages_of

_NO_OWNER = RECORDS - 1


@kernel
def _viewport_of(worker: Worker, stages: StageState, records: Records, primitive: int) -> int:
    if not stages.last_viewport:
        return 0
    work = worker.stage_work
    record = work.owners[primitive] if stages.packet.mesh else work.corners[3 * primitive]
    index = records.slots[Slot.VIEWPORT.value].words[record]
    return index if index <= stages.last_viewport else 0


@kernel
def _collect(worker: Worker, stages: StageState, first: int, end: int) -> int:
    """Fill `worker.corners`, and `worker.vertices.index` with records. Returns how many of those there are.

    A primitive's own slots ride on its provoking vertex, so two primitives that have any cannot share that.
    """
    work, chosen, count = worker.stage_work, worker.vertices.index, 0
    has_own_slots = stages.primitive_slots.count > 0
    for primitive in range(first, end):
        for corner in range(3):
            record, is_carrier = work.corners[3 * primitive + corner], has_own_slots and corner == 0
            place = work.places[record]
            if place >= count or chosen[place] != record or (is_carrier and work.provoked[place] != _NO_OWNER):
                place, count = count, count + 1
                chosen[place], work.places[record], work.provoked[place] = record, place, _NO_OWNER
            if is_carrier:
                work.provoked[place] = work.owners[primitive]
            worker.corners[3 * (primitive - first) + corner] = place
    return count


@kernel
def _gather(worker: Worker, slots: SlotList, records: Records, numbers: Longs, lanes: int) -> None:
    for index in range(slots.count):
        column, output = records.slots[slots.slots[index]].words, worker.core.outputs[slots.slots[index]].lanes
        for lane in range(lanes):
            output[lane] = column[numbers.items[lane]]


def export_primitives(worker: Worker, chunk: Chunk, records: Records, count: int) -> int:
    """Those in `stage_work.corners`, in runs that have one viewport."""
    work, stages, own_state, first = worker.stage_work, stages_of(worker), worker.draw, 0
    piece, own_draw = work.output, work.output.draw
    while first < count:
        viewport, end = _viewport_of(worker, stages, records, first), first + 1
        while end < count and _viewport_of(worker, stages, records, end) == viewport:
            end += 1
        worker.draw, piece.draw, piece.count = own_state + viewport * DrawState.SIZE, own_draw + viewport, end - first
        state, varyings = at(worker.draw, DrawState), address_of(chunk.varyings) + chunk.varying_bytes
        for lane in range(WAVE_LANES):
            worker.core.outputs[Slot.VIEWPORT.value].lanes[lane] = viewport
        vertex_count = 0 if state.raster.discard else _collect(worker, stages, first, end)
        for vertex in range(0, vertex_count, WAVE_LANES):
            lanes, offset = min(vertex_count - vertex, WAVE_LANES), 4 * vertex
            _gather(
                worker, stages.exported_slots, records, at(address_of(worker.vertices.index) + offset, Longs), lanes
            )
            _gather(worker, stages.primitive_slots, records, at(address_of(work.provoked) + offset, Longs), lanes)
            call(state.pipeline.vertex_export, worker, vertex, varyings + vertex * state.pipeline.vertex_stride)
        set_up_slice(worker, state, chunk, piece, vertex_count)
        piece.first, first = piece.first + piece.count, end
    worker.draw, piece.draw = own_state, own_draw
    return 0
