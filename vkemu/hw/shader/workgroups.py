"""Runs a dispatch. A worker takes whole workgroups, and runs their waves in turn from barrier to barrier."""

from vkemu.hw.jit.kernel import address_of, at, call, kernel
from vkemu.hw.memory.port import has_faulted, report_fault
from vkemu.hw.records.common import Longs
from vkemu.hw.records.graphics import Batch, Worker
from vkemu.hw.records.shader_core import ShaderCore
from vkemu.hw.spec.immediates import System
from vkemu.hw.spec.limits import WAVE_LANES
from vkemu.hw.spec.registers import Client, FaultKind
from vkemu.hw.work_item import begin_item, take_items


@kernel
def run_workgroup(worker: Worker, shader: int, group_lanes: int) -> None:
    """A shader returns the place of the barrier that it has come to, or 0 at its end."""
    core, wave_count = worker.core, (group_lanes + WAVE_LANES - 1) // WAVE_LANES
    for index in range(wave_count):
        worker.waves[index].resume = worker.waves[index].executed = 0
    worker.counters.shader_waves += wave_count
    meeting = -1
    while meeting and not has_faulted(core.port):
        for index in range(wave_count):
            lanes = (1 << min(group_lanes - index * WAVE_LANES, WAVE_LANES)) - 1
            core.wave = address_of(worker.waves[index])
            core.system[System.WAVE.value], core.system[System.LIVE.value] = index, lanes
            place = call(shader, core, lanes)
            if has_faulted(core.port):
                return
            if index and place != meeting:
                report_fault(core.port, FaultKind.DIVERGENT_BARRIER.value, 0)
            meeting = place


@kernel
def place_workgroup(core: ShaderCore, counts: Longs, number: int) -> None:
    for axis in range(3):
        core.system[System.GROUP_X.value + axis] = number % counts.items[axis]
        core.system[System.GROUP_COUNT_X.value + axis] = counts.items[axis]
        number //= counts.items[axis]


def run_compute(worker: Worker) -> int:
    """Called again after it has yielded, it goes on with the workgroups that nobody has taken."""
    batch, core = at(worker.batch, Batch), worker.core
    grid = batch.grid
    core.user_data, core.port.command = address_of(grid.user_data), grid.command
    share = grid.share
    while not has_faulted(core.port):
        first = take_items(worker, batch, share)
        if first >= grid.group_count:
            break
        begin_item(worker, batch, Client.SHADER_CORE.value)
        for group in range(first, min(first + share, grid.group_count)):
            place_workgroup(core, at(address_of(grid.groups), Longs), group)
            for axis in range(3):
                core.system[System.GROUP_X.value + axis] += grid.base[axis]
            worker.counters.compute_workgroups += 1
            run_workgroup(worker, grid.shader, grid.lanes)
        if core.instructions >= worker.yield_at:
            break
    return 0
