"""What the geometry unit works on, and what it leaves for the pixel back end."""

from typing import Annotated

from vkemu.hw.spec.layout import F32, F64, I32, I64, U16, U32, Struct
from vkemu.hw.spec.limits import (
    MAX_DISTANCES,
    MAX_LOCATIONS,
    MAX_SURFACE_SIZE,
    PARAMETER_RESERVE,
    SUBPIXEL_BITS,
    WAVE_LANES,
)
from vkemu.hw.spec.shader_stages import MAX_MESH_PRIMITIVES
from vkemu.hw.spec.state import Rectangle

CHUNK_LOAD = 1024  # In plain triangles.
CHUNK_VERTICES = 3 * CHUNK_LOAD
PIECES_PER_LOAD = 7  # Six planes can cut a triangle into so many.
LEAST_SLICE_LOAD = WAVE_LANES // 4  # However short a slice is, it costs a wave.
MAX_CLIPPED_VERTICES = 9 + MAX_DISTANCES  # Each plane may add one to a triangle's three.
# One mesh workgroup cannot be split, and in wireframe each of its clipped edges is two triangles.
CHUNK_PRIMITIVES = max(CHUNK_LOAD * PIECES_PER_LOAD, MAX_MESH_PRIMITIVES * 2 * MAX_CLIPPED_VERTICES) + 64
SMALLEST_BIN_BITS = 5
VERTEX_CACHE_ENTRIES = 2048
PIXEL = 1 << SUBPIXEL_BITS
HALF_PIXEL = PIXEL // 2
SET_UP_LANES, SET_UP_BACKLOG = 8, 64
LISTED_BACKLOG = 1024  # Of a tile's primitives, before they are drawn.

_TRIANGLE_SLOTS = SET_UP_BACKLOG + 6 * SET_UP_LANES  # One more primitive can be 34 triangles.
_VERTEX_SLOTS = CHUNK_VERTICES + WAVE_LANES
_MOST_VARYING_BYTES = _VERTEX_SLOTS * (MAX_LOCATIONS + MAX_DISTANCES // 4 + 1) * 16
_MOST_BIN_BYTES = 2 * (MAX_SURFACE_SIZE >> SMALLEST_BIN_BITS) * CHUNK_PRIMITIVES // 8


class Plane(Struct):
    """value + dx * (x - origin_x) + dy * (y - origin_y), for the centre of pixel (x, y)."""

    value: F32
    dx: F32
    dy: F32


class Edge(Struct):
    """The centre of pixel (x, y) is inside where c + 256 * (a * x + b * y) >= 0. The fill rule is folded into c."""

    c: I64
    a: I32
    b: I32


class Primitive(Struct):
    """A triangle after set-up; a line or a point is two. Each plane is loaded with the word after it, as one vector."""

    edges: Annotated[list[Edge], 3]
    inverse_w: Plane
    origin: U32  # x | y << 16: the pixel in the viewport nearest to the first vertex.
    weight_1: Plane  # The share of vertex 1 in the varyings, over w. For a point, the two weights are its coordinates.
    is_front: U32
    weight_2: Plane
    draw: U16
    layer: U16
    depth: Plane
    depth_bias: F32  # Added last. Folded into the plane, one unit of it could be rounded away.
    vertices: Annotated[list[I32], 3]  # Where the varyings are, in bytes from the primitive.
    clip_w: Annotated[list[F32], 2]  # Of vertices 1 and 2.
    bounds: Rectangle
    tag: U32  # Its number in its slice. Only the inspection unit reads this, and may put a number of its own here.


class Slice(Struct):
    """Consecutive primitives of one strip or list, in one instance and view of a draw.

    Or those of a patch, or a task's mesh workgroups: then `start` is the patch's or the task's number. With a geometry
    shader, `count` is of its invocations. The fields after that are set only if the draw was staged.
    """

    draw: U16
    view_index: U16
    instance: U32
    start: U32  # The element at which the strip begins.
    first: U32
    count: U32
    skip: U32  # The invocations of the first primitive that an earlier slice has.
    earlier: U32  # The primitives of the instance's earlier strips.
    strip_primitives: U32
    ring: U32  # Where its first patch or task is.


class BinnedChunk(Struct):
    """Leads to a chunk's output, on the chip or in the parameter buffer. Places are in bytes from this header.

        | primitives, last first | varyings | words of each column of bins | words of each row |

    Only the bins in `bounds` are there. Bit n of a column's or a row's words says that primitive n's box touches it.
    """

    bounds: Rectangle
    primitive_count: I32
    varyings: I32
    bins: I32
    end: I32
    next: I32


class Chunk(Struct):
    """One worker's share of a batch's geometry."""

    slice_count: I64
    load: I64
    varying_bytes: I64
    destination: I64  # Its place in the parameter buffer.
    header: BinnedChunk
    slices: Annotated[list[Slice], CHUNK_LOAD]
    primitives: Annotated[list[Primitive], CHUNK_PRIMITIVES]
    varyings: Annotated[list[I64], (_MOST_VARYING_BYTES + _MOST_BIN_BYTES) // 8]


class Coordinates(Struct):
    values: Annotated[list[F32], _VERTEX_SLOTS]


class ShadedVertices(Struct):
    """The positions of a slice's distinct vertices."""

    index: Annotated[list[U32], _VERTEX_SLOTS]
    outside: Annotated[list[U32], _VERTEX_SLOTS]  # A bit for each plane that it is beyond.
    x: Annotated[list[I32], _VERTEX_SLOTS]  # In sub-pixels.
    y: Annotated[list[I32], _VERTEX_SLOTS]
    z: Annotated[list[F32], _VERTEX_SLOTS]
    inverse_w: Annotated[list[F32], _VERTEX_SLOTS]
    point_size: Annotated[list[F32], _VERTEX_SLOTS]
    layer: Annotated[list[U32], _VERTEX_SLOTS]
    clip: Annotated[list[Coordinates], 4]
    distances: Annotated[list[Coordinates], MAX_DISTANCES]


class ClipVertex(Struct):
    x: I64
    y: I64
    z: F64
    inverse_w: F64
    original: I64  # Its place among the shaded vertices, or -1 if the clipper made it.
    # The clip position, the shares of the primitive's vertices 1 and 2, and the clip distances.
    values: Annotated[list[F64], 6 + MAX_DISTANCES]


class Polygon(Struct):
    # Rounding can make a sliver cross a plane more than twice; the clipper drops the excess.
    vertices: Annotated[list[ClipVertex], 2 * MAX_CLIPPED_VERTICES]


class Corners(Struct):
    """One of each triangle. The fields are as in `ClipVertex`."""

    x: Annotated[list[I32], _TRIANGLE_SLOTS]
    y: Annotated[list[I32], _TRIANGLE_SLOTS]
    z: Annotated[list[F64], _TRIANGLE_SLOTS]
    inverse_w: Annotated[list[F64], _TRIANGLE_SLOTS]
    share_1: Annotated[list[F64], _TRIANGLE_SLOTS]
    share_2: Annotated[list[F64], _TRIANGLE_SLOTS]


class Triangles(Struct):
    """Those that have been clipped and culled, and wait for their equations."""

    count: I64
    latest_kept: I64  # The number of the slice's latest primitive that has turned out visible, plus one.
    corners: Annotated[list[Corners], 3]
    is_front: Annotated[list[I32], _TRIANGLE_SLOTS]
    bias: Annotated[list[F32], _TRIANGLE_SLOTS]
    number: Annotated[list[U32], _TRIANGLE_SLOTS]


assert Chunk.SIZE <= PARAMETER_RESERVE
