"""Fills the inputs of a wave of fragments: `routine(worker, first)` takes eight quads of the queue.

All four pixels of a quad get values, covered or not. The uncovered ones are the helper lanes that
derivatives need.
"""

from collections.abc import Callable

from vkemu.hw.backend.quads import Quads
from vkemu.hw.geometry.vertex_export import varying_locations
from vkemu.hw.jit.lanes import F32, I32, I64, Value, join
from vkemu.hw.jit.routine import Reference, Routine, load
from vkemu.hw.raster.depth import evaluate_plane
from vkemu.hw.records.graphics import Primitive, Worker
from vkemu.hw.spec.binary import Varyings
from vkemu.hw.spec.immediates import Slot
from vkemu.hw.spec.limits import WAVE_LANES, WAVE_QUADS

# Given how to find four floats from a primitive, gives each of the four for every lane.
Fetch = Callable[[Callable[[Reference], Value]], list[Value]]


def generate(key: Varyings) -> str:
    routine = Routine(Worker, int)
    worker, first = routine.arguments
    quads, batch = Quads(routine, worker, first), worker.batch
    offsets = worker.queue.primitives

    def primitive(quad: int) -> Reference:
        return Reference(batch + offsets[first + quad].to(I64), Primitive)

    # The queue is in primitive order, so the first and the last quad tell whether a wave has just one.
    with routine.either(offsets[first].equals(offsets[first + WAVE_QUADS - 1])) as (one, several):
        with one:
            only = primitive(0)
            _interpolate(key, worker, quads, lambda find: _broadcast(find(only)))
        with several:
            each = [primitive(quad) for quad in range(WAVE_QUADS)]
            _interpolate(key, worker, quads, lambda find: _transpose([find(one) for one in each]))
    return routine.finish()


def _broadcast(address: Value) -> list[Value]:
    return [load(address + 4 * part, F32) for part in range(4)]


def _transpose(addresses: list[Value]) -> list[Value]:
    rows = join([load(address, F32, 4) for address in addresses])
    return [rows.pick([lane & ~3 | part for lane in range(WAVE_LANES)]) for part in range(4)]


def _interpolate(key: Varyings, worker: Reference, quads: Quads, fetch: Fetch) -> None:
    inputs, batch = worker.core.inputs, worker.batch

    def give(slot: int, value: Value) -> None:
        inputs[slot].lanes.assign(value.spread(WAVE_LANES))

    *inverse_w_plane, origin = fetch(lambda primitive: primitive.inverse_w.host)
    *plane_1, is_front = fetch(lambda primitive: primitive.weight_1.host)
    pixel_x, pixel_y = quads.pixels()
    x, y = (pixel_x - (origin.view(I32) & 0xFFFF)).to(F32), (pixel_y - (origin.view(I32) >> 16)).to(F32)

    def plane(coefficients: list[Value]) -> Value:
        return evaluate_plane(coefficients[0], coefficients[1], coefficients[2], x, y)

    inverse_w = plane(inverse_w_plane)
    over_w = [plane(plane_1), plane(fetch(lambda primitive: primitive.weight_2.host))]
    w = 1 / inverse_w
    perspective = [each * w for each in over_w]
    if key.no_perspective:
        # Each vertex's weight in screen space is its weight over w, times its own w.
        clip_w = fetch(lambda primitive: primitive.clip_w.host)
        screen = [over_w[0] * clip_w[0], over_w[1] * clip_w[1]]

    for rank, location in enumerate(varying_locations(key)):

        def vertex(corner: int, offset: int = 16 * rank) -> list[Value]:
            return fetch(lambda primitive: batch + primitive.vertices[corner].to(I64) + offset)

        values = vertex(0)  # The provoking vertex, which is all that a flat varying takes.
        if not key.flat >> location & 1:
            weight_1, weight_2 = screen if key.no_perspective >> location & 1 else perspective
            corners = zip(values, vertex(1), vertex(2), strict=True)
            values = [weight_2.fma(at_2 - at_0, weight_1.fma(at_1 - at_0, at_0)) for at_0, at_1, at_2 in corners]
        for component, value in enumerate(values):
            give(4 * location + component, value)

    if key.position:
        depth = plane(fetch(lambda primitive: primitive.depth.host))
        for component, value in enumerate((pixel_x.to(F32) + 0.5, pixel_y.to(F32) + 0.5, depth, inverse_w)):
            give(Slot.POSITION + component, value)
    if key.front_facing:
        give(Slot.FRONT_FACING, is_front)
