"""The taps that fill heat maps. Each takes the arguments of the routine that it stands in for."""

from vkemu.hw.backend.coarse_shading import first_pixel
from vkemu.hw.jit.kernel import address_of, at, call, kernel, lowest_bit, zero_bytes
from vkemu.hw.memory.port import has_faulted, report_fault
from vkemu.hw.records.common import Longs, Port, RoutineKind
from vkemu.hw.records.draws import DrawState, Pipeline
from vkemu.hw.records.geometry import Primitive
from vkemu.hw.records.graphics import Batch, Worker
from vkemu.hw.records.inspection import Map, Pipelines, Taps
from vkemu.hw.records.pixels import REGION_BITS
from vkemu.hw.records.rays import TraversalKey
from vkemu.hw.records.shader_core import Lanes, ShaderCore
from vkemu.hw.records.timing import Model
from vkemu.hw.spec.immediates import Slot, System
from vkemu.hw.spec.limits import WAVE_LANES
from vkemu.hw.spec.registers import FaultKind

_CORE = Worker.FIELDS["core"][0]


@kernel
def _taps(port: Port) -> Taps:
    return at(at(port.probes, Model).taps, Taps)


@kernel
def _real_pipeline(worker: Worker, primitive: Primitive) -> Pipeline:
    return at(_taps(worker.port).pipelines, Pipelines).items[primitive.draw]


@kernel
def _add(heat: Map, x: int, y: int, amount: int) -> None:
    """A helper lane can lie just past the edge. What it does counts at the edge."""
    if heat.cells:
        at(heat.cells, Longs).items[min(y, heat.height - 1) * heat.width + min(x, heat.width - 1)] += amount


@kernel
def _pixel_of(worker: Worker, lane: int) -> tuple[int, int]:
    """What a coarse fragment does counts at its first."""
    if at(worker.draw, DrawState).pipeline.shade_coarse:
        return first_pixel(worker.fragments.coarse, lane)
    corner = worker.fragments.positions[lane >> 2]
    return (corner & 0xFFFF) + (lane & 1), (corner >> 16) + (lane >> 1 & 1)


def tap_scan(worker: Worker, primitive: Primitive, left: int, top: int, right: int, bottom: int, blocks: int) -> int:
    taps, worker.tile.hidden = _taps(worker.port), 0
    passed = call(_real_pipeline(worker, primitive).scan, worker, primitive, left, top, right, bottom, blocks)
    taps.primitives += 1
    hidden = worker.tile.hidden
    while hidden:
        block, hidden = lowest_bit(hidden), hidden & hidden - 1
        _add(taps.hiz, (left >> REGION_BITS << 3) + (block & 7), (top >> REGION_BITS << 3) + (block >> 3), 1)
    return passed


def tap_interpolate(worker: Worker, first: int, count: int, sample: int) -> int:
    primitive = at(worker.binned + worker.queue.primitives[first], Primitive)
    live = lanes = call(_real_pipeline(worker, primitive).interpolate, worker, first, count, sample)
    if at(worker.draw, DrawState).pipeline.shade_coarse:  # It comes here once for every eight quads of its pixels.
        lanes = worker.fragments.coarse.live if first == worker.fragments.coarse.first else 0
    while lanes:
        x, y = _pixel_of(worker, lowest_bit(lanes))
        _add(_taps(worker.port).overdraw, x, y, 1)
        lanes &= lanes - 1
    return live


@kernel
def _place_of(worker: Worker, taps: Taps, lane: int) -> tuple[int, int]:
    """Its pixel, its launch id or its global invocation id."""
    grid, core = at(worker.batch, Batch).grid, worker.core
    if not grid.group_count:
        return _pixel_of(worker, lane)
    if grid.is_rays:
        return core.inputs[Slot.LAUNCH_ID.value].lanes[lane], core.inputs[Slot.LAUNCH_ID.value + 1].lanes[lane]
    index, width, height = core.system[System.WAVE.value] * WAVE_LANES + lane, taps.workgroup[0], taps.workgroup[1]
    left, top = core.system[System.GROUP_X.value] * width, core.system[System.GROUP_Y.value] * height
    return left + index % width, top + index // width % height


def tap_traversal(core: ShaderCore, lanes: int, is_traced: int) -> int:
    """The traversal unit takes one ray at a time anyway, so it does the same if it is given them one by one."""
    worker, taps, total = at(address_of(core) - _CORE, Worker), _taps(core.port), 0
    if not taps.traversal:
        key, taps.traversal_key.is_timed = taps.traversal_key, 1
        find_routine = core.port.services.find_routine
        taps.traversal = call(find_routine, core.port, RoutineKind.TRAVERSAL.value, key, TraversalKey.SIZE)
    if not taps.has_opened_steps:
        call(taps.open_steps)
    if not taps.traversal:
        report_fault(core.port, FaultKind.HOST_FAILURE.value, 0)
    elif not lanes:
        return call(taps.traversal, core, 0, is_traced)
    while lanes and not has_faulted(core.port):
        steps = call(taps.traversal, core, lanes & -lanes, is_traced)
        x, y = _place_of(worker, taps, lowest_bit(lanes))
        _add(taps.steps, x, y, steps)
        total, lanes = total + steps, lanes & lanes - 1
    if has_faulted(core.port):  # As the unit itself does, so that no shader waits for more.
        zero_bytes(address_of(core.operands[0]), Lanes.SIZE)
    return total
