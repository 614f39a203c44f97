"""Triangle set-up: culls, finds edge functions and interpolation planes, and bins by region.

Positions are in sub-pixels, 256 to a pixel, with y down. Pixel (x, y) is sampled at its centre,
(256 x + 128, 256 y + 128). A centre exactly on an edge belongs to the triangle only if that is a top
or a left edge, so triangles that share an edge cover each pixel once.
"""

from vkemu.hw.geometry.planes import NOT_FINITE, PLANE_COUNT
from vkemu.hw.jit.kernel import address_of, at, call, kernel, zero_bytes
from vkemu.hw.records.graphics import (
    REGION_BITS,
    Batch,
    Chunk,
    ClipVertex,
    DrawState,
    Edge,
    Plane,
    Primitive,
    Slice,
    Worker,
)
from vkemu.hw.spec.limits import MAX_SURFACE_SIZE, SUBPIXEL_BITS
from vkemu.hw.spec.state import ViewportTransform

PIXEL = 1 << SUBPIXEL_BITS
HALF_PIXEL = PIXEL // 2


@kernel
def _set_edge(edge: Edge, x0: int, y0: int, x1: int, y1: int, sign: int) -> None:
    a, b = (y0 - y1) * sign, (x1 - x0) * sign
    is_top_or_left = (a > 0) | ((a == 0) & (b > 0))
    edge.a = a
    edge.b = b
    # From one pixel to the next the function moves by a multiple of 256, so flooring c loses nothing.
    edge.c = (a * (HALF_PIXEL - x0) + b * (HALF_PIXEL - y0) - 1 + is_top_or_left) >> SUBPIXEL_BITS


@kernel
def _set_plane(plane: Plane, at_0: float, at_1: float, at_2: float, shares: tuple[float, ...]) -> None:
    """`shares` are the planes of the screen-space weights of vertices 1 and 2."""
    rise_1, rise_2 = at_1 - at_0, at_2 - at_0
    plane.value = at_0 + rise_1 * shares[0] + rise_2 * shares[3]
    plane.dx = rise_1 * shares[1] + rise_2 * shares[4]
    plane.dy = rise_1 * shares[2] + rise_2 * shares[5]


@kernel
def _bin(batch: Batch, chunk: Chunk, primitive: Primitive) -> None:
    index, box, area = chunk.primitive_count, primitive.bounds, batch.framebuffer.area
    word, bit = chunk.bins[index >> 6], 1 << (index & 63)
    if bit == 1:
        zero_bytes(address_of(word.columns), 8 * ((area.right >> REGION_BITS) + 1))
        zero_bytes(address_of(word.rows), 8 * ((area.bottom >> REGION_BITS) + 1))
    column, row = box.left >> REGION_BITS, box.top >> REGION_BITS
    while column << REGION_BITS < box.right:
        word.columns[column] |= bit
        column += 1
    while row << REGION_BITS < box.bottom:
        word.rows[row] |= bit
        row += 1
    chunk.bounds.left = min(chunk.bounds.left, box.left)
    chunk.bounds.top = min(chunk.bounds.top, box.top)
    chunk.bounds.right = max(chunk.bounds.right, box.right)
    chunk.bounds.bottom = max(chunk.bounds.bottom, box.bottom)
    chunk.primitive_count = index + 1


@kernel
def _in_viewport(position: int, viewport: ViewportTransform, axis: int) -> int:
    """The nearest pixel that can be seen. Far outside, 1/w can be so large that a plane loses its precision."""
    reach = abs(viewport.scale[axis])
    pixel = min(max(position / PIXEL, viewport.offset[axis] - reach), viewport.offset[axis] + reach)
    return min(max(int(pixel), 0), MAX_SURFACE_SIZE - 1)


@kernel
def _set_up(primitive: Primitive, state: DrawState, v0: ClipVertex, v1: ClipVertex, v2: ClipVertex) -> bool:
    """Returns whether the triangle may cover a pixel."""
    x0, y0, x1, y1, x2, y2 = v0.x, v0.y, v1.x, v1.y, v2.x, v2.y
    area = (x1 - x0) * (y2 - y0) - (x2 - x0) * (y1 - y0)  # Twice the area; positive if clockwise.
    is_front = (area > 0) == (state.raster.front_is_clockwise != 0)
    if area == 0 or (state.raster.cull_front if is_front else state.raster.cull_back):
        return False
    left = max((min(x0, x1, x2) + HALF_PIXEL - 1) >> SUBPIXEL_BITS, state.bounds.left)
    top = max((min(y0, y1, y2) + HALF_PIXEL - 1) >> SUBPIXEL_BITS, state.bounds.top)
    right = min((max(x0, x1, x2) + HALF_PIXEL - 1) >> SUBPIXEL_BITS, state.bounds.right)
    bottom = min((max(y0, y1, y2) + HALF_PIXEL - 1) >> SUBPIXEL_BITS, state.bounds.bottom)
    if left >= right or top >= bottom:
        return False
    box = primitive.bounds
    box.left, box.top, box.right, box.bottom = left, top, right, bottom
    primitive.is_front = -1 if is_front else 0
    sign = 1 if area > 0 else -1
    _set_edge(primitive.edges[0], x0, y0, x1, y1, sign)
    _set_edge(primitive.edges[1], x1, y1, x2, y2, sign)
    _set_edge(primitive.edges[2], x2, y2, x0, y0, sign)

    # Planes start from the primitive's own origin, so a pixel's values do not depend on who draws it.
    origin_x, origin_y = _in_viewport(x0, state.viewport, 0), _in_viewport(y0, state.viewport, 1)
    primitive.origin = origin_x | origin_y << 16
    away_x, away_y = (origin_x * PIXEL + HALF_PIXEL - x0) / PIXEL, (origin_y * PIXEL + HALF_PIXEL - y0) / PIXEL
    scale = PIXEL / area
    dx_1, dy_1, dx_2, dy_2 = (y2 - y0) * scale, (x0 - x2) * scale, (y0 - y1) * scale, (x1 - x0) * scale
    shares = (dx_1 * away_x + dy_1 * away_y, dx_1, dy_1, dx_2 * away_x + dy_2 * away_y, dx_2, dy_2)
    w0, w1, w2 = v0.inverse_w, v1.inverse_w, v2.inverse_w
    _set_plane(primitive.depth, v0.z, v1.z, v2.z, shares)
    _set_plane(primitive.inverse_w, w0, w1, w2, shares)
    _set_plane(primitive.weight_1, v0.values[4] * w0, v1.values[4] * w1, v2.values[4] * w2, shares)
    _set_plane(primitive.weight_2, v0.values[5] * w0, v1.values[5] * w1, v2.values[5] * w2, shares)
    return True


def set_up_triangles(worker: Worker, chunk: Chunk, piece: Slice) -> int:
    """Append the slice's visible triangles to the chunk's primitives."""
    batch, state, vertices = at(worker.batch, Batch), at(worker.draw, DrawState), worker.vertices
    polygon, before = worker.polygons[0].vertices, chunk.primitive_count
    varyings = address_of(chunk.varyings) + chunk.varying_bytes - worker.batch
    for triangle in range(piece.count):
        some_outside, all_outside = 0, (1 << PLANE_COUNT) - 1
        for corner in range(3):
            vertex, place = polygon[corner], worker.corners[3 * triangle + corner]
            some_outside |= vertices.outside[place]
            all_outside &= vertices.outside[place]
            vertex.x, vertex.y = vertices.x[place], vertices.y[place]
            vertex.z, vertex.inverse_w = vertices.z[place], vertices.inverse_w[place]
            vertex.values[4] = 1.0 if corner == 1 else 0.0
            vertex.values[5] = 1.0 if corner == 2 else 0.0
        if all_outside or some_outside & NOT_FINITE:
            continue
        count = 3
        if some_outside:
            worker.counters.geometry_triangles_clipped += 1
            count = call(worker.port.services.clip_triangle, worker, triangle)
        for last in range(2, count):
            primitive = chunk.primitives[chunk.primitive_count]
            if _set_up(primitive, state, polygon[0], polygon[last - 1], polygon[last]):
                primitive.draw = piece.draw
                for corner in range(3):
                    place = worker.corners[3 * triangle + corner]
                    primitive.vertices[corner] = varyings + place * state.pipeline.vertex_stride
                    if corner:
                        primitive.clip_w[corner - 1] = vertices.clip[3].values[place]
                _bin(batch, chunk, primitive)
    worker.counters.geometry_primitives_binned += chunk.primitive_count - before
    return 0
