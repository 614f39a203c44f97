"""What all the stages do: run a wave or a workgroup on records, and fill those from what a wave has exported."""

from vkemu.hw.geometry.unit import shade_vertices
from vkemu.hw.jit.kernel import address_of, at, call, copy_bytes, kernel
from vkemu.hw.memory.port import has_faulted
from vkemu.hw.records.common import Probes
from vkemu.hw.records.draws import DrawState
from vkemu.hw.records.geometry import Slice
from vkemu.hw.records.graphics import Worker
from vkemu.hw.records.shader_core import Lanes
from vkemu.hw.records.stages import Records, SlotList, StageState
from vkemu.hw.shader.workgroups import run_workgroup
from vkemu.hw.spec.limits import WAVE_LANES


@kernel
def stages_of(worker: Worker) -> StageState:
    return at(at(worker.draw, DrawState).pipeline.stages, StageState)


@kernel
def use_records(worker: Worker, inputs: Records, outputs: Records) -> None:
    worker.core.records[0], worker.core.records[1] = address_of(inputs), address_of(outputs)


@kernel
def run_stage(worker: Worker, stage: int, lanes: int, record_bytes: int) -> None:
    """So many lanes, as one workgroup. Its records take room in the core, beside what its header asks for."""
    stages, work = stages_of(worker), worker.stage_work
    if has_faulted(worker.port):
        return
    needs, work.shader = stages.needs[stage], stages.shaders[stage]
    if worker.port.probes:
        waves = (lanes + WAVE_LANES - 1) // WAVE_LANES
        begin_group = at(worker.port.probes, Probes).begin_group
        call(begin_group, worker, waves, needs.registers, needs.shared_bytes + record_bytes)
    run_workgroup(worker, work.shader, lanes)
    work.shader = 0


@kernel
def keep_exports(worker: Worker, slots: SlotList, records: Records, first: int) -> None:
    for index in range(slots.count):
        slot = slots.slots[index]
        copy_bytes(address_of(records.slots[slot]) + 4 * first, address_of(worker.core.outputs[slot]), Lanes.SIZE)


@kernel
def shade_into_records(worker: Worker, piece: Slice, count: int) -> None:
    """Run the vertex shader on `worker.vertices.index`, into the worker's first set of records."""
    state = at(worker.draw, DrawState)
    for first in range(0, count, WAVE_LANES):
        if not has_faulted(worker.port):
            shade_vertices(worker, state, piece, first, count)
            keep_exports(worker, stages_of(worker).vertex_slots, worker.stage_work.records[0], first)
