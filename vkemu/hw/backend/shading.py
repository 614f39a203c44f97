"""Turns queued quads into waves, and takes each through the fragment shader, the late tests and blending."""

from vkemu.hw.jit.kernel import address_of, at, call, count_bits, kernel, zero_bytes
from vkemu.hw.memory.port import has_faulted
from vkemu.hw.queries import add_statistic, add_to_counter
from vkemu.hw.records.draws import DrawState
from vkemu.hw.records.geometry import Primitive
from vkemu.hw.records.graphics import Batch, Worker
from vkemu.hw.records.pixels import QuadQueue
from vkemu.hw.records.shader_core import Lanes
from vkemu.hw.spec.immediates import System
from vkemu.hw.spec.limits import WAVE_QUADS
from vkemu.hw.spec.state import Statistic
from vkemu.hw.work_item import begin_draw


@kernel
def draw_of(worker: Worker, quad: int) -> DrawState:
    return at(worker.batch, Batch).draws[at(worker.binned + worker.queue.primitives[quad], Primitive).draw]


@kernel
def move_quad(queue: QuadQueue, source: int, destination: int) -> None:
    queue.primitives[destination], queue.positions[destination] = queue.primitives[source], queue.positions[source]
    queue.alive[destination], queue.covered[destination] = queue.alive[source], queue.covered[source]


@kernel
def run_shader(worker: Worker, state: DrawState, live: int, quads: int) -> None:
    counters = worker.counters
    worker.core.system[System.LIVE.value] = live
    call(state.pipeline.fragment_shader, worker.core, (1 << 4 * quads) - 1)
    counters.shader_waves += 1
    counters.raster_quads_shaded += quads
    counters.raster_fragments_shaded += count_bits(live)
    worker.shaded_fragments += count_bits(live)


@kernel
def retire_sample(worker: Worker, state: DrawState, sample: int) -> None:
    pipeline = state.pipeline
    lanes = worker.fragments.alive[sample] & worker.core.system[System.LIVE.value]
    if pipeline.late_tests:
        lanes = call(pipeline.late_tests, worker, lanes, sample)
    for index in range(pipeline.blend_count):
        plane = worker.planes[state.subpass.colors[pipeline.blend_targets[index]] - 1]
        call(pipeline.blends[index], worker, plane, lanes, sample)
    worker.counters.backend_pixels_written += pipeline.blend_count * count_bits(lanes)
    worker.passed_samples += pipeline.counts_late * count_bits(lanes)


@kernel
def _run_wave(worker: Worker, state: DrawState, first: int, count: int) -> None:
    pipeline, samples = state.pipeline, state.subpass.samples
    for turn in range(samples if pipeline.per_sample else 1):
        live = call(pipeline.interpolate, worker, first, count, turn)
        if not live:
            continue
        run_shader(worker, state, live, count)
        for sample in range(turn, turn + 1 if pipeline.per_sample else samples):
            retire_sample(worker, state, sample)


@kernel
def report_to_queries(worker: Worker, state: DrawState) -> None:
    add_to_counter(worker.port, state.queries.occlusion, worker.passed_samples)
    add_statistic(worker.port, state.queries, Statistic.FRAGMENT_SHADER_INVOCATIONS.value, worker.shaded_fragments)
    worker.passed_samples = worker.shaded_fragments = 0


def shade_quads(worker: Worker, state: DrawState, first: int, end: int, may_leave: int) -> int:
    """Shade part of the queue, which is all of one draw. The blocks that it writes must be resident.

    Returns where it stopped, which with `may_leave` is before a wave that is not full.
    """
    begin_draw(worker, state)
    worker.core.system[System.VIEW.value] = worker.tile.layer if state.subpass.view_mask else 0
    # What a shader leaves unwritten must not depend on which shader ran here before.
    for index in range(state.pipeline.blend_count):
        zero_bytes(address_of(worker.core.outputs[4 * state.pipeline.blend_targets[index]]), 4 * Lanes.SIZE)
    if state.pipeline.shade_coarse:
        end = call(state.pipeline.shade_coarse, worker, state, first, end, may_leave)
    else:
        end -= end - first & WAVE_QUADS - 1 if may_leave else 0
        while first < end and not has_faulted(worker.port):
            _run_wave(worker, state, first, min(end - first, WAVE_QUADS))
            first += WAVE_QUADS
    report_to_queries(worker, state)
    return end
