"""Takes a shaded wave of vertices: `routine(worker, first, varyings)`.

Positions go to `worker.vertices`, with their window coordinates and the planes that they are
outside. The varyings that the fragment shader reads go to the address `varyings`, vertex by vertex.
"""

from vkemu.hw.geometry.planes import AT_EYE, FIRST_CLIP_DISTANCE, FIRST_CULL_DISTANCE, GUARD_HIGH, GUARD_LOW, NOT_FINITE
from vkemu.hw.jit.lanes import F32, I32, U32, Value, join
from vkemu.hw.jit.routine import Reference, Routine, store
from vkemu.hw.records.draws import DrawState, ExportKey
from vkemu.hw.records.graphics import Worker
from vkemu.hw.spec.binary import Varyings
from vkemu.hw.spec.immediates import Slot
from vkemu.hw.spec.limits import MAX_DISTANCES, MAX_LOCATIONS, MAX_POINT_SIZE, MAX_SLICES, SUBPIXEL_BITS, WAVE_LANES


def varying_locations(key: Varyings) -> list[int]:
    """The locations that a shaded vertex stores, in order, at 16 bytes each."""
    distances = [(Slot.DISTANCES + first) // 4 for first in range(0, MAX_DISTANCES, 4) if key.distances]
    identity = [Slot.PRIMITIVE_ID // 4] * bool(key.identity)
    return [location for location in range(MAX_LOCATIONS) if key.locations >> location & 1] + distances + identity


def generate(key: ExportKey) -> str:
    routine = Routine(Worker, int, int)
    worker, first, varyings = routine.arguments

    vertices, viewport = worker.vertices, Reference(worker.draw, DrawState).viewport

    def exported(slot: int, count: int = 4) -> list[Value]:
        return [worker.core.outputs[slot + component].lanes.vector().view(F32) for component in range(count)]

    position, distances = exported(Slot.POSITION), exported(Slot.DISTANCES, MAX_DISTANCES)
    _store_position(vertices, first, position, viewport)
    vertices.outside.assign(_outside(key, position, distances, viewport), first)
    for index in range(key.clip_distances):
        vertices.distances[index].values.assign(distances[index], first)
    size = exported(Slot.POINT_SIZE, 1)[0] if key.point_size else routine.constant(1, F32, WAVE_LANES)
    vertices.point_size.assign(size.clamp(1, MAX_POINT_SIZE), first)
    if key.layer:
        vertices.layer.assign(exported(Slot.LAYER, 1)[0].view(U32).minimum(MAX_SLICES), first)

    locations = varying_locations(key.varyings)
    for rank, location in enumerate(locations):
        components = join(exported(4 * location))
        by_vertex = components.pick([part * WAVE_LANES + lane for lane in range(WAVE_LANES) for part in range(4)])
        for lane in range(WAVE_LANES):
            store(varyings + 16 * (lane * len(locations) + rank), by_vertex.pick(range(4 * lane, 4 * lane + 4)))
    return routine.finish()


def _outside(key: ExportKey, clip: list[Value], distances: list[Value], viewport: Reference) -> Value:
    x, y, z, w = clip
    beyond = {} if key.clamp_depth else {0: z < 0, 1: z > w}
    for axis, value in enumerate((x, y)):
        scaled = value.fma(viewport.scale[axis], w * viewport.offset[axis])
        beyond |= {2 + 2 * axis: scaled < w * GUARD_LOW, 3 + 2 * axis: scaled > w * GUARD_HIGH}
    beyond |= {FIRST_CLIP_DISTANCE + index: distances[index] < 0 for index in range(key.clip_distances)}
    beyond |= {FIRST_CULL_DISTANCE + index: distances[-1 - index] < 0 for index in range(key.cull_distances)}
    is_finite = x.fma(0, y.fma(0, z.fma(0, w * 0))).equals(0)  # Infinity times zero is NaN.
    outside: Value = (~is_finite).to(U32) * NOT_FINITE | (w <= 0).to(U32) * AT_EYE
    for plane, is_beyond in beyond.items():
        outside |= is_beyond.to(U32) << plane
    return outside


def _store_position(vertices: Reference, first: Value, clip: list[Value], viewport: Reference) -> None:
    for component, value in enumerate(clip):
        vertices.clip[component].values.assign(value, first)
    inverse_w = 1 / clip[3]
    window = [(clip[axis] * inverse_w).fma(viewport.scale[axis], viewport.offset[axis]) for axis in range(3)]
    for snapped, value in zip((vertices.x, vertices.y), window, strict=False):
        snapped.assign((value.clamp(GUARD_LOW, GUARD_HIGH) * (1 << SUBPIXEL_BITS)).apply("rint").to(I32), first)
    vertices.z.assign(window[2], first)
    vertices.inverse_w.assign(inverse_w, first)
