"""Clips one triangle, by Sutherland and Hodgman's method, in double precision.

New vertices carry no varyings, only their shares of the triangle's own three vertices.
"""

import math

from vkemu.hw.geometry.planes import GUARD_HIGH, GUARD_LOW, PLANE_COUNT
from vkemu.hw.jit.kernel import at, kernel
from vkemu.hw.records.graphics import MAX_CLIPPED_VERTICES, ClipVertex, DrawState, Polygon, Worker
from vkemu.hw.spec.limits import SUBPIXEL_BITS
from vkemu.hw.spec.state import ViewportTransform


@kernel
def _distance(vertex: ClipVertex, plane: int, viewport: ViewportTransform) -> float:
    """Positive inside the plane."""
    z, w = vertex.values[2], vertex.values[3]
    if plane < 2:
        return w - z if plane else z
    axis = plane // 2 - 1
    scaled = vertex.values[axis] * viewport.scale[axis] + w * viewport.offset[axis]
    return w * GUARD_HIGH - scaled if plane & 1 else scaled - w * GUARD_LOW


@kernel
def _cut(source: Polygon, count: int, result: Polygon, plane: int, viewport: ViewportTransform) -> int:
    kept = 0
    for index in range(count):
        here, after = source.vertices[index], source.vertices[(index + 1) % count]
        here_distance, after_distance = _distance(here, plane, viewport), _distance(after, plane, viewport)
        if here_distance >= 0:
            result.vertices[kept] = here
            kept += 1
        if (here_distance >= 0) != (after_distance >= 0):
            # This is symmetric in the two ends, so triangles that share the edge get the same point.
            for part in range(6):
                mixed = here.values[part] * after_distance - after.values[part] * here_distance
                result.vertices[kept].values[part] = mixed / (after_distance - here_distance)
            result.vertices[kept].original = -1
            kept += 1
    return min(kept, MAX_CLIPPED_VERTICES)


def clip_triangle(worker: Worker, triangle: int) -> int:
    """Leaves a convex polygon in `worker.polygons[0]`, and returns its number of vertices."""
    viewport, vertices, polygon = at(worker.draw, DrawState).viewport, worker.vertices, worker.polygons[0]
    for corner in range(3):
        vertex, place = polygon.vertices[corner], worker.corners[3 * triangle + corner]
        for part in range(4):
            vertex.values[part] = vertices.clip[part].values[place]
        vertex.values[4] = 1.0 if corner == 1 else 0.0
        vertex.values[5] = 1.0 if corner == 2 else 0.0
        vertex.original = place
    count = 3
    for plane in range(PLANE_COUNT):
        count = _cut(worker.polygons[plane & 1], count, worker.polygons[~plane & 1], plane, viewport)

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
