"""The state of the graphics engine."""

from enum import IntEnum
from typing import Annotated

from vkemu.hw.records.common import STAGING_BYTES, Counters, Port, Word
from vkemu.hw.records.shader_core import ShaderCore, Wave
from vkemu.hw.spec import packets
from vkemu.hw.spec.binary import Varyings
from vkemu.hw.spec.formats import TexelFormat
from vkemu.hw.spec.layout import F32, F64, I32, I64, U8, U32, Address, Struct
from vkemu.hw.spec.limits import (
    MAX_COLOR_TARGETS,
    MAX_LOCATIONS,
    MAX_SHADER_BYTES,
    MAX_SURFACE_SIZE,
    MAX_VERTEX_BUFFERS,
    MAX_WORKGROUP_LANES,
    USER_DATA_WORDS,
    WAVE_LANES,
    WAVE_QUADS,
)
from vkemu.hw.spec.state import BlendState, BufferRange, DepthState, Rectangle, ViewportTransform

# A batch is the work between two meetings of all workers. A chunk is one worker's share of its
# geometry, and a region one worker's share of its pixels. None of these depends on the thread count.
BATCH_CHUNKS = 64
BATCH_DRAWS = 2048
CHUNK_TRIANGLES = 1024
CHUNK_VERTICES = 3 * CHUNK_TRIANGLES
MAX_CLIPPED_VERTICES = 9  # Each of six planes may add one to a triangle's three.
CHUNK_PRIMITIVES = CHUNK_TRIANGLES * (MAX_CLIPPED_VERTICES - 2)
REGION_BITS = 6
REGION_SIZE = 1 << REGION_BITS
MAX_REGIONS_ACROSS = MAX_SURFACE_SIZE // REGION_SIZE

VERTEX_CACHE_ENTRIES = 2048
QUEUE_QUADS = (REGION_SIZE // 2) ** 2 + 3 * WAVE_QUADS


class DepthKey(Struct):
    format: TexelFormat  # NONE for no test.
    state: DepthState
    exported: U8  # Test the shader's depth, not the triangle's.


class BlendKey(Struct):
    format: TexelFormat
    target: U8
    state: BlendState


class Pipeline(Struct):
    """The routines for the current state. One that is not needed is 0."""

    vertex_fetch: Address
    vertex_shader: Address
    vertex_export: Address
    scan: Address
    interpolate: Address
    fragment_shader: Address
    late_depth: Address
    blend_count: I64
    blends: Annotated[list[Address], MAX_COLOR_TARGETS]
    varyings: Varyings
    vertex_stride: I32  # Bytes of a shaded vertex's varyings.


class DrawState(Struct):
    """All that a draw needs after the command processor has moved on."""

    pipeline: Pipeline
    draw: packets.Draw
    raster: packets.SetRasterState
    indices: packets.SetIndexBuffer
    viewport: ViewportTransform
    bounds: Rectangle  # The scissor within the pass's area.
    blend_constant: Annotated[list[F32], 4]
    user_data: Annotated[list[U32], USER_DATA_WORDS]
    vertex_buffers: Annotated[list[BufferRange], MAX_VERTEX_BUFFERS]


class Plane(Struct):
    """value + dx * (x - origin_x) + dy * (y - origin_y), for the centre of pixel (x, y)."""

    value: F32
    dx: F32
    dy: F32


class Edge(Struct):
    """Pixel (x, y) is inside where c + a * x + b * y >= 0. The fill rule is folded into c."""

    c: I64
    a: I32
    b: I32


class Primitive(Struct):
    """A triangle after set-up. Each plane is loaded with the word after it, as one vector of four."""

    edges: Annotated[list[Edge], 3]
    inverse_w: Plane
    origin: U32  # x | y << 16: the pixel in the viewport nearest to the first vertex.
    weight_1: Plane  # The share of vertex 1 in the varyings, over w.
    is_front: U32
    weight_2: Plane
    draw: U32
    depth: Plane
    vertices: Annotated[list[I32], 3]  # Where the varyings are, in bytes from the start of the batch.
    bounds: Rectangle
    clip_w: Annotated[list[F32], 2]  # Of vertices 1 and 2.


class Slice(Struct):
    """Consecutive triangles of one instance of a draw."""

    draw: U32
    instance: U32
    first: U32
    count: U32


class BinWord(Struct):
    """Bit n of a column's and of a row's word says that the box of primitive n of 64 touches it."""

    columns: Annotated[list[I64], MAX_REGIONS_ACROSS + 4]  # The spare ones spread words over the host's cache sets.
    rows: Annotated[list[I64], MAX_REGIONS_ACROSS + 4]


class Chunk(Struct):
    slice_count: I64
    load: I64  # In triangles. The chunk is full at CHUNK_TRIANGLES.
    primitive_count: I64
    varying_bytes: I64
    bounds: Rectangle  # Of all its primitives.
    slices: Annotated[list[Slice], CHUNK_TRIANGLES]
    bins: Annotated[list[BinWord], CHUNK_PRIMITIVES // 64]
    primitives: Annotated[list[Primitive], CHUNK_PRIMITIVES]
    varyings: Annotated[list[F32], (CHUNK_VERTICES + WAVE_LANES) * MAX_LOCATIONS * 4]


class Grid(Struct):
    """A dispatch. A batch has this or draws, never both."""

    group_count: I64
    groups: Annotated[list[U32], 3]
    lanes: U32
    shader: Address
    command: I64
    user_data: Annotated[list[U32], USER_DATA_WORDS]


class Batch(Struct):
    next_item: Word  # Workers take chunks, regions or workgroups by counting this up.
    page_table: I64
    draw_count: I64
    chunk_count: I64
    clear: I64  # Whether this is a pass's first batch, which does the clears.
    framebuffer: packets.BeginPass
    grid: Grid
    draws: Annotated[list[DrawState], BATCH_DRAWS]
    chunks: Annotated[list[Chunk], BATCH_CHUNKS]


class Coordinates(Struct):
    values: Annotated[list[F32], CHUNK_VERTICES + WAVE_LANES]


class ShadedVertices(Struct):
    """The positions of a slice's distinct vertices."""

    index: Annotated[list[U32], CHUNK_VERTICES + WAVE_LANES]
    outside: Annotated[list[U32], CHUNK_VERTICES + WAVE_LANES]  # A bit for each plane that it is beyond.
    x: Annotated[list[I32], CHUNK_VERTICES + WAVE_LANES]  # In sub-pixels.
    y: Annotated[list[I32], CHUNK_VERTICES + WAVE_LANES]
    z: Annotated[list[F32], CHUNK_VERTICES + WAVE_LANES]
    inverse_w: Annotated[list[F32], CHUNK_VERTICES + WAVE_LANES]
    clip: Annotated[list[Coordinates], 4]


class ClipVertex(Struct):
    values: Annotated[list[F64], 6]  # The clip position, then the shares of the triangle's vertices 1 and 2.
    original: I64  # Its place among the shaded vertices, or -1 if the clipper made it.
    x: I64
    y: I64
    z: F64
    inverse_w: F64


class Polygon(Struct):
    # Rounding can make a sliver cross a plane more than twice; the clipper drops what exceeds nine.
    vertices: Annotated[list[ClipVertex], 2 * MAX_CLIPPED_VERTICES]


class QuadQueue(Struct):
    """Quads that wait for a full wave."""

    count: I64
    primitives: Annotated[list[I32], QUEUE_QUADS]  # In bytes from the start of the batch.
    positions: Annotated[list[U32], QUEUE_QUADS]  # x | y << 14 | coverage << 28, of the top-left pixel.


class Worker(Struct):
    """What one host thread owns: a geometry unit, a shader core, a rasteriser and a pixel back end."""

    port: Port
    batch: Address
    draw: Address
    counters: Counters
    core: ShaderCore
    queue: QuadQueue
    surfaces: Annotated[list[Address], MAX_COLOR_TARGETS + 1]  # The attachments' spans, with depth last.
    vertices: ShadedVertices
    corners: Annotated[list[U32], CHUNK_VERTICES]  # Three places in `vertices` for each triangle.
    vertex_cache: Annotated[list[U32], VERTEX_CACHE_ENTRIES]
    polygons: Annotated[list[Polygon], 2]
    staging: Annotated[list[U8], STAGING_BYTES]
    waves: Annotated[list[Wave], MAX_WORKGROUP_LANES // WAVE_LANES]


class Stop(IntEnum):
    """Why the command processor returned."""

    IDLE = 0
    BUDGET = 1
    BATCH = 2  # The workers must run the batch before it can go on.
    FENCE = 3
    FAULT = 4


class ContextRegisters(Struct):
    """What the state packets have set. An indirect buffer starts with all of it zero."""

    in_pass: I64
    pipeline_is_bound: I64
    shaders: packets.SetShaders
    compute_shader: I64
    vertex_layout: packets.SetVertexLayout
    blend: packets.SetBlendState
    scissor: Rectangle
    state: DrawState


class CommandProcessor(Struct):
    kernel_port: Port
    port: Port
    copy_port: Port
    copy_core: ShaderCore  # The blitter uses its texture unit.
    batch: Address
    counters: Counters
    ring_base: I64
    ring_size: I64
    read_pointer: I64
    write_pointer: I64
    buffer_address: I64  # Of the next packet in the indirect buffer.
    buffer_end: I64
    holding: I64  # Whether `packet` has been fetched but is not finished.
    packet_address: I64
    next_instance: I64  # How far the held draw has got.
    next_triangle: I64
    packet: Annotated[list[U8], 512]
    staging: Annotated[list[U8], STAGING_BYTES]
    binary: Annotated[list[U8], MAX_SHADER_BYTES]
    registers: ContextRegisters
