"""Launches a wave of fragments: `routine(worker, first, count, sample)` takes up to eight quads of the queue.

It fills `worker.fragments` and the shader's inputs, and returns the lanes that have a sample. All four
pixels of a quad get values, covered or not. The uncovered ones are the helper lanes that derivatives need.
"""

import operator
from collections.abc import Callable
from functools import reduce

from vkemu.hw.backend.quads import lane_offsets, per_lane
from vkemu.hw.geometry.vertex_export import varying_locations
from vkemu.hw.jit.lanes import F32, I32, I64, U32, Value, join
from vkemu.hw.jit.routine import Reference, Routine, load
from vkemu.hw.raster.depth import at_sample, depth_at, evaluate_plane
from vkemu.hw.raster.stamps import QUAD_SHIFTS
from vkemu.hw.records.draws import DrawState, InterpolateKey
from vkemu.hw.records.geometry import Primitive
from vkemu.hw.records.graphics import Worker
from vkemu.hw.spec.immediates import Slot, System
from vkemu.hw.spec.limits import WAVE_LANES, WAVE_QUADS
from vkemu.hw.spec.primitives import SAMPLE_PLACES

# Given how to find four floats from a primitive, gives each of the four for every lane.
Fetch = Callable[[Callable[[Reference], Value]], list[Value]]


def generate(key: InterpolateKey) -> str:
    routine = Routine(Worker, int, int, int)
    worker, first, count, sample = routine.arguments
    queue, last, sample = worker.queue, first + count - 1, sample.to(I32)
    is_used: Value = routine.constant(range(WAVE_QUADS), I32) < count.to(I32)

    def taken(column: Reference) -> Value:
        """Idle lanes repeat the last quad."""
        quads: Value = column.vector(first, WAVE_QUADS)
        return is_used.select(quads, column[last])

    positions = taken(queue.positions)
    worker.fragments.positions.assign(positions)
    alive, quad_shifts = is_used.select(queue.alive.vector(first, WAVE_QUADS), 0), routine.constant(QUAD_SHIFTS, U32)
    masks = [((alive >> 4 * each & 15) << quad_shifts).fold(operator.or_) for each in range(key.samples)]
    for index, mask in enumerate(masks):
        worker.fragments.alive[index] = mask
    lanes = reduce(operator.or_, masks)
    give_sample(key, worker, sample)
    place, shift = _PLACE_TABLES[key.samples], []
    if key.per_sample:
        lanes = worker.fragments.alive[sample]
        with routine.when(lanes.equals(0)):
            routine.leave()
        shift = [((routine.constant(each, I32) >> 4 * sample & 15) - 8).to(F32) * (1 / 16) for each in place]
    _give_coverage(key, worker, _by_sample(routine, key, taken(queue.covered) if key.samples > 1 else alive), sample)

    corners = per_lane(positions.view(I32))
    pixels = [(corners >> 16 * axis & 0xFFFF) + lane_offsets(routine, axis) for axis in (0, 1)]
    interpolate_quads(routine, key, queue.primitives, (first, last), pixels, shift)
    return routine.finish(lanes)


def give_sample(key: InterpolateKey, worker: Reference, sample: Value | int) -> None:
    worker.core.system[System.SAMPLE] = sample
    worker.core.system[System.SAMPLE_XS], worker.core.system[System.SAMPLE_YS] = _PLACE_TABLES[key.samples]


def interpolate_quads(
    routine: Routine,
    key: InterpolateKey,
    primitives: Reference,
    ends: tuple[Value, Value],
    pixels: list[Value],
    shift: list[Value],
) -> None:
    """`ends` are the places in `primitives` of the wave's first and last quad."""
    worker, (first, last) = routine.arguments[0], ends

    def primitive(place: Value) -> Reference:
        return Reference(worker.binned + primitives[place].to(I64), Primitive)

    # The queue is in primitive order, so the first and the last quad tell whether a wave has just one.
    with routine.either(primitives[first].equals(primitives[last])) as (one, several):
        with one:
            only = primitive(first)
            _interpolate(key, worker, pixels, shift, lambda find: _broadcast(find(only)))
        with several:
            each = [primitive((first + quad).minimum(last)) for quad in range(WAVE_QUADS)]
            _interpolate(key, worker, pixels, shift, lambda find: _transpose([find(one) for one in each]))


_PLACE_TABLES = {
    count: [sum(place[axis] << 4 * sample for sample, place in enumerate(places)) for axis in (0, 1)]
    for count, places in SAMPLE_PLACES.items()
}


def _by_sample(routine: Routine, key: InterpolateKey, quad_masks: Value) -> list[Value]:
    """For each sample, whether each lane has it."""
    bits = routine.constant([1 << lane % 4 for lane in range(WAVE_LANES)], U32)
    return [(per_lane(quad_masks) & bits << 4 * sample).differs(0) for sample in range(key.samples)]


def _give_coverage(key: InterpolateKey, worker: Reference, covered: list[Value], sample: Value) -> None:
    inputs = worker.core.inputs
    mask = reduce(operator.or_, (each.to(U32) << index for index, each in enumerate(covered)))
    if key.varyings.sample_mask:
        inputs[Slot.SAMPLE_MASK].lanes.assign(mask & 1 << sample if key.per_sample else mask)
    for axis in range(2 * key.varyings.centroid):
        offset = centre = (mask & 0).to(F32)
        if not key.per_sample:  # The first covered sample, unless all are covered.
            for is_covered, place in reversed(list(zip(covered, SAMPLE_PLACES[key.samples], strict=True))):
                offset = is_covered.select((place[axis] - 8) / 16, offset)
        inputs[Slot.CENTROID + axis].lanes.assign(mask.equals((1 << key.samples) - 1).select(centre, offset))


def _broadcast(address: Value) -> list[Value]:
    return [load(address + 4 * part, F32) for part in range(4)]


def _transpose(addresses: list[Value]) -> list[Value]:
    rows = join([load(address, F32, 4) for address in addresses])
    return [rows.pick([lane & ~3 | part for lane in range(WAVE_LANES)]) for part in range(4)]


def _interpolate(
    state: InterpolateKey, worker: Reference, pixels: list[Value], shift: list[Value], fetch: Fetch
) -> None:
    """`shift` leads from the pixels' centres to a sample or to a coarse fragment's centre, unless it is empty."""
    key, inputs = state.varyings, worker.core.inputs

    def give(slot: int, value: Value) -> None:
        inputs[slot].lanes.assign(value.spread(WAVE_LANES))

    *inverse_w_plane, origin = fetch(lambda primitive: primitive.inverse_w.host)
    *plane_1, is_front = fetch(lambda primitive: primitive.weight_1.host)
    *plane_2, draw_and_layer = fetch(lambda primitive: primitive.weight_2.host)
    depth_plane = fetch(lambda primitive: primitive.depth.host)
    x, y = (pixels[0] - (origin.view(I32) & 0xFFFF)).to(F32), (pixels[1] - (origin.view(I32) >> 16)).to(F32)
    if state.for_late_tests:
        worker.fragments.front = is_front.view(I32).spread(WAVE_LANES).differs(0).bits()
        for sample in range(state.samples):
            worker.fragments.depths[sample].lanes.assign(at_sample(depth_plane, x, y, state.samples, sample))
    window = [pixel.to(F32) + 0.5 for pixel in pixels]
    if shift:
        x, y, window = x + shift[0], y + shift[1], [window[0] + shift[0], window[1] + shift[1]]

    def plane(coefficients: list[Value]) -> Value:
        return evaluate_plane(coefficients[0], coefficients[1], coefficients[2], x, y)

    inverse_w = plane(inverse_w_plane)
    over_w = [plane(plane_1), plane(plane_2)]
    w = 1 / inverse_w
    perspective = [each * w for each in over_w]
    if key.no_perspective:
        # Each vertex's weight in screen space is its weight over w, times its own w.
        clip_w = fetch(lambda primitive: primitive.clip_w.host)
        screen = [over_w[0] * clip_w[0], over_w[1] * clip_w[1]]

    for rank, location in enumerate(varying_locations(key)):

        def vertex(corner: int, offset: int = 16 * rank) -> list[Value]:
            return fetch(lambda primitive: primitive.host + primitive.vertices[corner].to(I64) + offset)

        values = vertex(0)  # The provoking vertex, which is all that a flat varying takes.
        if not key.flat >> location & 1 and location != Slot.PRIMITIVE_ID // 4:
            weight_1, weight_2 = screen if key.no_perspective >> location & 1 else perspective
            corners = zip(values, vertex(1), vertex(2), strict=True)
            values = [weight_2.fma(at_2 - at_0, weight_1.fma(at_1 - at_0, at_0)) for at_0, at_1, at_2 in corners]
        for component, value in enumerate(values):
            give(4 * location + component, value)

    if key.position:
        limits = Reference(worker.draw, DrawState).depth_range
        z = depth_at(depth_plane, x, y).clamp(limits[0], limits[1])
        for component, value in enumerate((*window, z, inverse_w)):
            give(Slot.POSITION + component, value)
    if key.front_facing:
        give(Slot.FRONT_FACING, is_front)
    if key.layer:
        give(Slot.LAYER, draw_and_layer.view(U32) >> 16)
    for axis in range(2 * key.point_coord):
        give(Slot.POINT_COORD + axis, perspective[axis])
