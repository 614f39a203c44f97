"""Task and mesh workgroups. Between them a task is in the ring, as:

| its number of mesh workgroups | their three counts | its payload |
"""

from vkemu.hw.command.draws import count_groups
from vkemu.hw.jit.kernel import address_of, at, call, copy_bytes, kernel, zero_bytes
from vkemu.hw.memory.port import has_faulted, report_fault
from vkemu.hw.records.common import Longs
from vkemu.hw.records.geometry import Chunk, Slice
from vkemu.hw.records.graphics import Batch, Worker
from vkemu.hw.records.stages import TASK_HEADER_WORDS, StageState
from vkemu.hw.shader.workgroups import place_workgroup
from vkemu.hw.spec.immediates import Slot
from vkemu.hw.spec.registers import FaultKind
from vkemu.hw.spec.shader_stages import COUNTS_RECORD, FIRST_PRIMITIVE_RECORD
from vkemu.hw.spec.stages import Stage
from vkemu.hw.stages.records import run_stage, stages_of, use_records


@kernel
def _run_group(worker: Worker, stage: int, groups: Longs, number: int) -> None:
    records = worker.stage_work.records[0]
    use_records(worker, records, records)
    place_workgroup(worker.core, groups, number)
    for axis in range(3):
        records.slots[Slot.COUNTS.value + axis].words[COUNTS_RECORD] = 0
    run_stage(worker, stage, stages_of(worker).needs[stage].lanes, 0)


@kernel
def _count(worker: Worker, axis: int) -> int:
    return worker.stage_work.records[0].slots[Slot.COUNTS.value + axis].words[COUNTS_RECORD]


def run_tasks(worker: Worker, piece: Slice) -> int:
    stages, core = stages_of(worker), worker.core
    for member in range(piece.count):
        _run_group(worker, Stage.TASK.value, at(address_of(stages.groups), Longs), piece.first + member)
        if has_faulted(core.port):
            break
        task = at(
            address_of(at(worker.batch, Batch).staging.ring) + 4 * (piece.ring + member * stages.ring_words), Longs
        )
        for axis in range(3):
            task.items[1 + axis] = _count(worker, axis)
        task.items[0] = count_groups(core.port, at(address_of(task) + 4, Longs))
        payload_bytes = stages.packet.amplification.payload_bytes if task.items[0] else 0
        copy_bytes(address_of(task) + 4 * TASK_HEADER_WORDS, address_of(core.shared), payload_bytes)
        worker.counters.mesh_task_workgroups += 1
    return 0


@kernel
def _list_primitives(worker: Worker, stages: StageState) -> int:
    """Put those that the shader has not culled in `stage_work.corners`, and return their number."""
    work, most, kept = worker.stage_work, stages.packet.amplification, 0
    slots, vertices, primitives = work.records[0].slots, _count(worker, 0), _count(worker, 1)
    is_legal = vertices <= most.vertices and primitives <= most.primitives
    for record in range(FIRST_PRIMITIVE_RECORD, FIRST_PRIMITIVE_RECORD + primitives * is_legal):
        if not (stages.packet.extras.cull and slots[Slot.CULL.value].words[record]):
            for corner in range(3):
                index = slots[Slot.INDICES.value + corner * (corner < most.corners)].words[record]
                work.corners[3 * kept + corner] = index
                is_legal &= index < vertices
            work.owners[kept], kept = record, kept + 1
    if not is_legal:
        report_fault(worker.core.port, FaultKind.EXCESS_OUTPUT.value, 0)
        return 0
    worker.counters.mesh_vertices += vertices
    worker.counters.mesh_primitives_culled += primitives - kept
    return kept


def run_mesh_slice(worker: Worker, chunk: Chunk, piece: Slice) -> int:
    stages, work = stages_of(worker), worker.stage_work
    work.output, most = piece, stages.packet.amplification
    task = address_of(at(worker.batch, Batch).staging.ring) + 4 * piece.ring
    groups = at(task + 4 if stages.packet.task else address_of(stages.groups), Longs)
    for number in range(piece.first, piece.first + piece.count):
        if stages.packet.task:
            copy_bytes(address_of(worker.core.shared), task + 4 * TASK_HEADER_WORDS, most.payload_bytes)
        zero_bytes(address_of(work.records[0].slots[Slot.CULL.value]) + 4 * FIRST_PRIMITIVE_RECORD, 4 * most.primitives)
        _run_group(worker, Stage.MESH.value, groups, number)
        if has_faulted(worker.port):
            break
        worker.counters.mesh_workgroups += 1
        call(stages.units.export_primitives, worker, chunk, work.records[0], _list_primitives(worker, stages))
    return 0
