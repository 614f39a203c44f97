"""Set-up of points and lines, and of triangles that are drawn as those. Each becomes a rectangle of two triangles."""

import math

from vkemu.hw.jit.kernel import at, kernel
from vkemu.hw.raster.setup import (
    depth_bias,
    end_primitive,
    faces_front,
    is_culled,
    load_polygon,
    queue_triangle,
    twice_area,
)
from vkemu.hw.records.draws import DrawState
from vkemu.hw.records.geometry import HALF_PIXEL, Chunk, ClipVertex, Polygon, Slice
from vkemu.hw.records.graphics import Worker
from vkemu.hw.spec.limits import MAX_LINE_WIDTH
from vkemu.hw.spec.state import Fill


@kernel
def _widen_line(rectangle: Polygon, start: ClipVertex, end: ClipVertex, width: float) -> None:
    """Each corner has the values of its end, so they are constant across the line."""
    along_x, along_y = end.x - start.x, end.y - start.y
    half = (min(width, MAX_LINE_WIDTH) if width > 1 else 1.0) * HALF_PIXEL
    scale = half / max(math.sqrt(along_x * along_x + along_y * along_y), 1.0)
    across_x, across_y = math.floor(-along_y * scale + 0.5), math.floor(along_x * scale + 0.5)
    for corner in range(4):
        rectangle.vertices[corner] = end if corner & 2 else start
        side = 1 if corner & 1 else -1
        rectangle.vertices[corner].x += side * across_x
        rectangle.vertices[corner].y += side * across_y


@kernel
def _widen_point(rectangle: Polygon, centre: ClipVertex, size: float, is_sprite: bool) -> None:
    half = math.floor(size * HALF_PIXEL + 0.5)
    for corner in range(4):
        rectangle.vertices[corner] = centre
        vertex = rectangle.vertices[corner]
        vertex.x += half if corner & 1 else -half
        vertex.y += half if corner & 2 else -half
        if is_sprite:
            vertex.values[4], vertex.values[5] = corner & 1, corner >> 1


@kernel
def _comes_before(one: ClipVertex, other: ClipVertex) -> bool:
    """Along a line. If it is very long, all that can be seen of it may have one share of its end."""
    return (one.values[4], one.x, one.y) < (other.values[4], other.x, other.y)


@kernel
def _ends_first(polygon: Polygon, count: int) -> None:
    """A clipped line comes back as a flat polygon. Leave its two ends in the first two places."""
    vertices, low, high = polygon.vertices, 0, 0
    for index in range(count):
        low = index if _comes_before(vertices[index], vertices[low]) else low
        high = index if _comes_before(vertices[high], vertices[index]) else high
    vertices[count] = vertices[high]
    vertices[0] = vertices[low]
    vertices[1] = vertices[count]


def set_up_shapes(worker: Worker, chunk: Chunk, piece: Slice) -> int:
    """Like `set_up_triangles`."""
    state, polygon, rectangle = at(worker.draw, DrawState), worker.polygons[0], worker.polygons[1]
    corners, vertices, clipped = state.pipeline.corners, polygon.vertices, 0
    draws_points = corners == 1 or (corners == 3 and state.raster.fill == Fill.POINT.value)
    for number in range(piece.count):
        count = load_polygon(worker, number, corners)
        shapes, is_front, bias = min(count, 1), True, 0.0
        clipped += shapes
        if corners == 2 and count:
            _ends_first(polygon, count)
        elif corners == 3 and count:
            area, largest, widest = 0, 0, 1
            for last in range(2, count):
                part = twice_area(vertices[0], vertices[last - 1], vertices[last])
                area += part
                largest, widest = (abs(part), last) if abs(part) > largest else (largest, widest)
            is_front = area != 0 and faces_front(state, area)  # With no area, it faces back.
            shapes = 0 if is_culled(state, is_front) else count
            bias = depth_bias(worker, state, vertices[0], vertices[widest - 1], vertices[widest])
        for shape in range(shapes):
            if draws_points:
                size = worker.vertices.point_size[worker.corners[3 * number]] if corners == 1 else 1.0
                _widen_point(rectangle, vertices[shape], size, corners == 1)
            else:
                after = 1 if corners == 2 else (shape + 1) % count
                _widen_line(rectangle, vertices[shape], vertices[after], state.raster.line_width)
            for half in range(2):
                queue_triangle(worker, rectangle, (half, half + 1, half + 2), number, is_front, bias)
        end_primitive(worker, chunk, piece, number)
    return clipped
