"""Triangle set-up: clips, culls, and queues what is left for `equations` to make primitives of."""

from vkemu.hw.geometry.binning import next_primitive
from vkemu.hw.geometry.planes import ALL_PLANES, NEEDS_CLIPPING, NOT_FINITE
from vkemu.hw.jit.kernel import address_of, at, call, kernel
from vkemu.hw.jit.vectors import prefetch_lines
from vkemu.hw.records.draws import DrawState
from vkemu.hw.records.geometry import PIXEL, SET_UP_BACKLOG, Chunk, ClipVertex, Polygon, Primitive, Slice
from vkemu.hw.records.graphics import Worker
from vkemu.hw.spec.layout import F32, I32, Struct


class _Float(Struct):
    value: F32


class _FloatBits(Struct):
    value: I32


@kernel
def twice_area(v0: ClipVertex, v1: ClipVertex, v2: ClipVertex) -> int:
    """Positive if clockwise."""
    return (v1.x - v0.x) * (v2.y - v0.y) - (v2.x - v0.x) * (v1.y - v0.y)


@kernel
def faces_front(state: DrawState, area: int) -> bool:
    return (area > 0) == (state.raster.front_is_clockwise != 0)


@kernel
def is_culled(state: DrawState, is_front: bool) -> bool:
    return (state.raster.cull_front if is_front else state.raster.cull_back) != 0


@kernel
def depth_bias(worker: Worker, state: DrawState, v0: ClipVertex, v1: ClipVertex, v2: ClipVertex) -> float:
    raster, step = state.raster, state.pipeline.depth_step
    area = twice_area(v0, v1, v2) if raster.bias_constant != 0 or raster.bias_slope != 0 else 0
    if area == 0:
        return 0.0
    across = (v1.z - v0.z) * (v2.y - v0.y) - (v2.z - v0.z) * (v1.y - v0.y)
    down = (v2.z - v0.z) * (v1.x - v0.x) - (v1.z - v0.z) * (v2.x - v0.x)
    if step == 0:  # A float's step is the last place of the greatest depth.
        greatest = at(address_of(worker.staging), _Float)
        greatest.value = max(abs(v0.z), abs(v1.z), abs(v2.z))
        at(address_of(greatest), _FloatBits).value &= 0x7F800000
        step = greatest.value * 2.0**-23
    bias = max(abs(across), abs(down)) * PIXEL / abs(area) * raster.bias_slope + step * raster.bias_constant
    limit = raster.bias_clamp
    return min(bias, limit) if limit > 0 else max(bias, limit) if limit < 0 else bias


@kernel
def load_polygon(worker: Worker, number: int, corners: int) -> int:
    """Put what is visible of a primitive in `worker.polygons[0]`, and return its number of vertices."""
    vertices, some_outside, all_outside = worker.vertices, 0, ALL_PLANES
    for corner in range(corners):
        vertex, place = worker.polygons[0].vertices[corner], worker.corners[3 * number + corner]
        some_outside |= vertices.outside[place]
        all_outside &= vertices.outside[place]
        vertex.x, vertex.y = vertices.x[place], vertices.y[place]
        vertex.z, vertex.inverse_w = vertices.z[place], vertices.inverse_w[place]
        vertex.values[4] = 1.0 if corner == 1 else 0.0
        vertex.values[5] = 1.0 if corner == 2 else 0.0
    if all_outside or some_outside & NOT_FINITE:
        return 0
    if some_outside & NEEDS_CLIPPING:
        worker.counters.geometry_triangles_clipped += corners == 3
        return call(worker.port.services.clip_primitive, worker, number, corners)
    return corners


@kernel
def _queue_corner(
    worker: Worker, corner: int, position: tuple[int, int, float, float], shares: tuple[float, float]
) -> None:
    queued, at_end = worker.triangles.corners[corner], worker.triangles.count
    queued.x[at_end], queued.y[at_end], queued.z[at_end], queued.inverse_w[at_end] = position
    queued.share_1[at_end], queued.share_2[at_end] = shares


@kernel
def _end_triangle(worker: Worker, number: int, is_front: bool, bias: float) -> None:
    queue, at_end = worker.triangles, worker.triangles.count
    queue.number[at_end], queue.is_front[at_end], queue.bias[at_end] = number, -1 if is_front else 0, bias
    queue.count = at_end + 1


@kernel
def queue_triangle(
    worker: Worker, polygon: Polygon, corners: tuple[int, int, int], number: int, is_front: bool, bias: float
) -> None:
    """Three of a polygon's vertices, as a part of the slice's primitive `number`."""
    for corner in range(3):
        vertex = polygon.vertices[corners[corner]]
        _queue_corner(
            worker, corner, (vertex.x, vertex.y, vertex.z, vertex.inverse_w), (vertex.values[4], vertex.values[5])
        )
    _end_triangle(worker, number, is_front, bias)


@kernel
def _complete(worker: Worker, primitive: Primitive, piece: Slice, varyings: int) -> None:
    pipeline, vertices, number = at(worker.draw, DrawState).pipeline, worker.vertices, primitive.tag
    place_0, place_1, place_2 = (
        worker.corners[3 * number],
        worker.corners[3 * number + 1],
        worker.corners[3 * number + 2],
    )
    stride, start = pipeline.vertex_stride, varyings - address_of(primitive)
    primitive.draw, primitive.layer = (
        piece.draw,
        vertices.layer[place_0] if pipeline.exports_layer else piece.view_index,
    )
    primitive.vertices[0], primitive.vertices[1] = start + place_0 * stride, start + place_1 * stride
    primitive.vertices[2] = start + place_2 * stride
    primitive.clip_w[0], primitive.clip_w[1] = vertices.clip[3].values[place_1], vertices.clip[3].values[place_2]


@kernel
def end_primitive(worker: Worker, chunk: Chunk, piece: Slice, number: int) -> None:
    """Once enough triangles wait, and after the slice's last primitive, add the visible ones to the chunk."""
    queue, is_last = worker.triangles, number == piece.count - 1
    if queue.count < SET_UP_BACKLOG and not is_last:
        return
    first, varyings = address_of(next_primitive(chunk)), address_of(chunk.varyings) + chunk.varying_bytes
    count, latest, kept = call(worker.port.services.find_equations, worker, first), queue.latest_kept, 0
    for index in range(count):
        primitive = at(first - index * Primitive.SIZE, Primitive)
        kept, latest = kept + (primitive.tag + 1 != latest), primitive.tag + 1
        _complete(worker, primitive, piece, varyings)
    chunk.header.primitive_count += count
    worker.counters.geometry_primitives_culled += piece.count * is_last - kept
    queue.count, queue.latest_kept = 0, 0 if is_last else latest


@kernel
def _queue_whole(worker: Worker, state: DrawState, number: int) -> bool:
    """The usual triangle, which is inside every plane. Returns False if it is not that."""
    vertices, corners = worker.vertices, worker.corners
    places = corners[3 * number], corners[3 * number + 1], corners[3 * number + 2]
    if vertices.outside[places[0]] | vertices.outside[places[1]] | vertices.outside[places[2]]:
        return False
    x = vertices.x[places[0]], vertices.x[places[1]], vertices.x[places[2]]
    y = vertices.y[places[0]], vertices.y[places[1]], vertices.y[places[2]]
    is_front = faces_front(state, (x[1] - x[0]) * (y[2] - y[0]) - (x[2] - x[0]) * (y[1] - y[0]))
    if not is_culled(state, is_front):
        for corner in range(3):
            position = x[corner], y[corner], vertices.z[places[corner]], vertices.inverse_w[places[corner]]
            _queue_corner(worker, corner, position, (1.0 * (corner == 1), 1.0 * (corner == 2)))
        _end_triangle(worker, number, is_front, 0.0)
    return True


def set_up_triangles(worker: Worker, chunk: Chunk, piece: Slice) -> int:
    """Append the slice's visible triangles to the chunk's primitives. Returns how many came out of clipping."""
    state, polygon, clipped = at(worker.draw, DrawState), worker.polygons[0], 0
    has_bias = state.raster.bias_constant != 0 or state.raster.bias_slope != 0
    for number in range(piece.count):
        prefetch_lines(address_of(next_primitive(chunk)) - worker.triangles.count * Primitive.SIZE, Primitive.SIZE)
        if not has_bias and _queue_whole(worker, state, number):
            clipped += 1
        else:
            for last in range(2, load_polygon(worker, number, 3)):
                v0, v1, v2 = polygon.vertices[0], polygon.vertices[last - 1], polygon.vertices[last]
                is_front, clipped = faces_front(state, twice_area(v0, v1, v2)), clipped + 1
                if not is_culled(state, is_front):
                    bias = depth_bias(worker, state, v0, v1, v2)
                    queue_triangle(worker, polygon, (0, last - 1, last), number, is_front, bias)
        end_primitive(worker, chunk, piece, number)
    return clipped
