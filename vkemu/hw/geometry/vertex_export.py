"""Takes a shaded wave of vertices: `routine(worker, first, varyings)`.

Positions go to `worker.vertices`, with their window coordinates and the planes that they are
outside. The varyings that the fragment shader reads go to the address `varyings`, vertex by vertex.
"""

import math

from vkemu.hw.geometry.planes import AT_EYE, GUARD_HIGH, GUARD_LOW, NOT_FINITE
from vkemu.hw.jit.lanes import F32, I32, U32, Value, join
from vkemu.hw.jit.routine import Reference, Routine, store
from vkemu.hw.records.graphics import DrawState, Worker
from vkemu.hw.spec.binary import Varyings
from vkemu.hw.spec.immediates import Slot
from vkemu.hw.spec.limits import MAX_LOCATIONS, SUBPIXEL_BITS, WAVE_LANES


def varying_locations(key: Varyings) -> list[int]:
    """The locations that a shaded vertex stores, in order, at 16 bytes each."""
    return [location for location in range(MAX_LOCATIONS) if key.locations >> location & 1]


def generate(key: Varyings) -> str:
    routine = Routine(Worker, int, int)
    worker, first, varyings = routine.arguments

    def exported(slot: int) -> list[Value]:
        return [worker.core.outputs[slot + component].lanes.vector().view(F32) for component in range(4)]

    _store_positions(worker.vertices, first, exported(Slot.POSITION), Reference(worker.draw, DrawState).viewport)
    locations = varying_locations(key)
    for rank, location in enumerate(locations):
        components = join(exported(4 * location))
        by_vertex = components.pick([part * WAVE_LANES + lane for lane in range(WAVE_LANES) for part in range(4)])
        for lane in range(WAVE_LANES):
            store(varyings + 16 * (lane * len(locations) + rank), by_vertex.pick(range(4 * lane, 4 * lane + 4)))
    return routine.finish()


def _store_positions(vertices: Reference, first: Value, clip: list[Value], viewport: Reference) -> None:
    x, y, z, w = clip
    for component, value in enumerate(clip):
        vertices.clip[component].values.assign(value, first)

    beyond = [z < 0, z > w]
    for axis, value in enumerate((x, y)):
        scaled = value.fma(viewport.scale[axis], w * viewport.offset[axis])
        beyond += [scaled < w * GUARD_LOW, scaled > w * GUARD_HIGH]
    magnitude = x.apply("fabs") + y.apply("fabs") + z.apply("fabs") + w.apply("fabs")
    outside = (~(magnitude < math.inf)).to(U32) * NOT_FINITE | (w <= 0).to(U32) * AT_EYE
    for plane, is_beyond in enumerate(beyond):
        outside |= is_beyond.to(U32) << plane
    vertices.outside.assign(outside, first)

    inverse_w = 1 / w
    window = [(clip[axis] * inverse_w).fma(viewport.scale[axis], viewport.offset[axis]) for axis in range(3)]
    for snapped, value in zip((vertices.x, vertices.y), window, strict=False):
        snapped.assign((value.clamp(GUARD_LOW, GUARD_HIGH) * (1 << SUBPIXEL_BITS)).apply("rint").to(I32), first)
    vertices.z.assign(window[2], first)
    vertices.inverse_w.assign(inverse_w, first)
