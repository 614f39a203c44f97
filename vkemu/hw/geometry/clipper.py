"""Clips one triangle or line, by Sutherland and Hodgman's method, in double precision.

New vertices carry no varyings, only their shares of the primitive's own vertices.
"""

import math

from vkemu.hw.geometry.planes import FIRST_CLIP_DISTANCE, GUARD_HIGH, GUARD_LOW
from vkemu.hw.jit.kernel import address_of, at, copy_bytes, kernel, lowest_bit
from vkemu.hw.records.draws import DrawState
from vkemu.hw.records.geometry import ClipVertex, Polygon
from vkemu.hw.records.graphics import Worker
from vkemu.hw.spec.limits import SUBPIXEL_BITS
from vkemu.hw.spec.state import ViewportTransform


@kernel
def _distance(vertex: ClipVertex, plane: int, viewport: ViewportTransform) -> float:
    """Positive inside the plane."""
    if plane >= FIRST_CLIP_DISTANCE:
        return vertex.values[plane]
    z, w = vertex.values[2], vertex.values[3]
    if plane < 2:
        return w - z if plane else z
    axis = plane // 2 - 1
    scaled = vertex.values[axis] * viewport.scale[axis] + w * viewport.offset[axis]
    return w * GUARD_HIGH - scaled if plane & 1 else scaled - w * GUARD_LOW


@kernel
def _put_on_plane(vertex: ClipVertex, plane: int, viewport: ViewportTransform) -> None:
    """Between two ends that are very far away, rounding leaves nothing of the coordinate that the plane fixes."""
    w, axis = vertex.values[3], plane // 2 - 1
    if plane < 2:
        vertex.values[2] = w * plane
    elif plane < FIRST_CLIP_DISTANCE and viewport.scale[axis] != 0:
        edge = GUARD_HIGH if plane & 1 else GUARD_LOW
        vertex.values[axis] = w * (edge - viewport.offset[axis]) / viewport.scale[axis]


@kernel
def _cut(source: Polygon, count: int, result: Polygon, plane: int, state: DrawState) -> int:
    kept, viewport = 0, state.viewport
    for index in range(count):
        here, after = source.vertices[index], source.vertices[(index + 1) % count]
        here_distance, after_distance = _distance(here, plane, viewport), _distance(after, plane, viewport)
        if here_distance >= 0:
            result.vertices[kept] = here
            kept += 1
        if (here_distance >= 0) != (after_distance >= 0):
            # This is symmetric in the two ends, so triangles that share the edge get the same point.
            for part in range(6 + state.pipeline.clip_distances):
                mixed = here.values[part] * after_distance - after.values[part] * here_distance
                result.vertices[kept].values[part] = mixed / (after_distance - here_distance)
            _put_on_plane(result.vertices[kept], plane, viewport)
            result.vertices[kept].original = -1
            kept += 1
    return min(kept, count + 1)


def clip_primitive(worker: Worker, primitive: int, count: int) -> int:
    """Leaves a convex polygon in `worker.polygons[0]`, and returns its number of vertices. A line's is flat."""
    state, vertices, polygon, spare = (
        at(worker.draw, DrawState),
        worker.vertices,
        worker.polygons[0],
        worker.polygons[1],
    )
    viewport, planes = state.viewport, state.pipeline.clip_planes
    for corner in range(count):
        vertex, place = polygon.vertices[corner], worker.corners[3 * primitive + corner]
        for part in range(4):
            vertex.values[part] = vertices.clip[part].values[place]
        for part in range(state.pipeline.clip_distances):
            vertex.values[FIRST_CLIP_DISTANCE + part] = vertices.distances[part].values[place]
        vertex.original = place
    while planes:
        count = _cut(polygon, count, spare, lowest_bit(planes), state)
        copy_bytes(address_of(polygon), address_of(spare), count * ClipVertex.SIZE)
        planes &= planes - 1

    for index in range(count):
        vertex = polygon.vertices[index]
        if not vertex.values[3] > 0:
            return 0
        vertex.inverse_w = 1 / vertex.values[3]
        vertex.z = vertex.values[2] * vertex.inverse_w * viewport.scale[2] + viewport.offset[2]
        if vertex.original >= 0:  # Keep the very position that unclipped neighbours use.
            vertex.x, vertex.y = vertices.x[vertex.original], vertices.y[vertex.original]
        else:
            vertex.x, vertex.y = _snap(vertex, 0, viewport), _snap(vertex, 1, viewport)
    return count


@kernel
def _snap(vertex: ClipVertex, axis: int, viewport: ViewportTransform) -> int:
    window = vertex.values[axis] * vertex.inverse_w * viewport.scale[axis] + viewport.offset[axis]
    bounded = min(window, GUARD_HIGH) if window > GUARD_LOW else GUARD_LOW
    return math.floor(bounded * (1 << SUBPIXEL_BITS) + 0.5)
