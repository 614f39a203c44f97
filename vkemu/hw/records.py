"""The device's on-chip state: the structs that its units share. Addresses here are the host's.

Nothing above the hardware can see these. What a driver may see is in `spec`.
"""

from enum import IntEnum
from typing import Annotated

from vkemu.hw.spec import packets
from vkemu.hw.spec.binary import REGISTERS_PER_FILE, Varyings
from vkemu.hw.spec.descriptors import Filtering, Shape
from vkemu.hw.spec.formats import TexelFormat
from vkemu.hw.spec.immediates import SLOT_COUNT, System
from vkemu.hw.spec.layout import F32, F64, I32, I64, U8, U32, Address, Struct
from vkemu.hw.spec.limits import (
    MAX_COLOR_TARGETS,
    MAX_LOCATIONS,
    MAX_SCRATCH_WORDS,
    MAX_SHADER_BYTES,
    MAX_SHARED_BYTES,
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
DESCRIPTOR_CACHE_ENTRIES = 64
ROUTINE_TABLE_SLOTS = 1 << 14
STAGING_BYTES = 1 << 16
QUEUE_QUADS = (REGION_SIZE // 2) ** 2 + 3 * WAVE_QUADS


class Word(Struct):
    value: I64


class Bytes(Struct):
    """Host memory of any length."""

    items: Annotated[list[U8], 0]


class RoutineKind(IntEnum):
    """The vector routines that are generated on demand. Each has a key that says all about it."""

    SHADER = 0  # The key is the binary.
    VERTEX_FETCH = 1  # VertexLayout
    VERTEX_EXPORT = 2  # Varyings
    SCAN = 3  # DepthKey
    INTERPOLATE = 4  # Varyings
    LATE_DEPTH = 5  # DepthKey
    BLEND = 6  # BlendKey
    TEXTURE = 7  # TextureKey


class DepthKey(Struct):
    format: TexelFormat  # NONE for no test.
    state: DepthState
    exported: U8  # Test the shader's depth, not the triangle's.


class BlendKey(Struct):
    format: TexelFormat
    target: U8
    state: BlendState


class TextureKey(Struct):
    operation: U8  # A `Texture`, with its flags.
    format: TexelFormat
    shape: Shape
    filtering: Filtering


class RoutineEntry(Struct):
    """The key's bytes follow."""

    kind: I64
    key_size: I64
    function: Address


class RoutineTable(Struct):
    slots: Annotated[list[Address], ROUTINE_TABLE_SLOTS]


class Services(Struct):
    """The address table: the separately compiled functions that units and routines call."""

    span: Address
    transfer: Address
    transfer_lanes: Address
    report_fault: Address
    find_routine: Address
    build_routine: Address  # The one way back into Python.
    routine_table: Address
    fill_buffer_entry: Address
    fill_texture_entry: Address
    load_uniform: Address
    load_buffer: Address
    store_buffer: Address
    access_global: Address
    run_atomic: Address
    bind_dispatch: Address
    bind_pipeline: Address
    copy_buffer: Address
    copy_surface: Address
    clear_rectangle: Address
    clip_triangle: Address
    set_up_triangles: Address


class Fault(Struct):
    """An engine's first fault. Every unit stops soon after `reports` is not zero."""

    reports: I64
    kind: I64
    client: I64
    address: I64
    command: I64


class Port(Struct):
    """A unit's way to memory. It names the client and the address space."""

    services: Services
    memory: Address
    memory_size: I64
    page_table: I64
    fault: Address
    client: I64
    command: I64


class Counters(Struct):
    """Named `unit.event` outside the hardware, with the first underscore as the dot."""

    command_packets: I64
    command_draws: I64
    command_batches: I64
    command_dispatches: I64
    compute_workgroups: I64
    copy_bytes: I64
    geometry_vertices_shaded: I64
    geometry_triangles: I64
    geometry_triangles_clipped: I64
    geometry_primitives_binned: I64
    raster_pixels_covered: I64
    raster_early_z_rejected: I64
    raster_fragments_shaded: I64
    raster_quads_shaded: I64
    shader_waves: I64
    shader_wave_instructions: I64
    texture_wave_samples: I64
    backend_pixels_cleared: I64
    backend_pixels_written: I64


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


class Lanes(Struct):
    """One register's worth of data."""

    lanes: Annotated[list[U32], WAVE_LANES]


class BufferEntry(Struct):
    tag: I64  # The work item's number << 32 | the handle.
    span: Address
    reach: I64  # How many bytes `span` is good for: the size, or 0 if accesses must use the port.
    writable_span: Address
    address: I64
    size: I64


class TextureEntry(Struct):
    tag: I64  # As in BufferEntry, with the image's handle.
    sampler: I64  # The operation << 32 | the sampler's handle.
    routine: Address
    span: Address  # 0 if accesses must use the port.
    address: I64
    width: I32
    height: I32
    slices: I32
    last_level: I32
    lod_bias: F32
    min_lod: F32
    max_lod: F32
    level_offsets: Annotated[list[I32], 16]


class Wave(Struct):
    """What a wave keeps to itself: its scratch memory, and its state while it waits at a barrier."""

    resume: I64  # The instruction to go on from; 0 to start.
    executed: I64
    scalars: Annotated[list[U32], REGISTERS_PER_FILE]
    vectors: Annotated[list[Lanes], REGISTERS_PER_FILE]
    scratch: Annotated[list[Lanes], MAX_SCRATCH_WORDS]


class ShaderCore(Struct):
    """One wave's surroundings."""

    port: Port
    item: I64  # Numbers the work item, in its upper half. Cache entries of other items are void.
    user_data: Address
    instruction_budget: I64
    instructions: I64
    samples: I64
    wave: Address
    system: Annotated[list[U32], len(System)]
    inputs: Annotated[list[Lanes], SLOT_COUNT]
    outputs: Annotated[list[Lanes], SLOT_COUNT]
    operands: Annotated[list[Lanes], 8]  # A load's or a sample's arguments go in, and its results come out.
    descriptor_data: Annotated[list[U8], 128]
    lane_offsets: Annotated[list[I32], WAVE_LANES]
    lane_data: Annotated[list[U8], WAVE_LANES * 16]
    buffers: Annotated[list[BufferEntry], DESCRIPTOR_CACHE_ENTRIES]
    textures: Annotated[list[TextureEntry], DESCRIPTOR_CACHE_ENTRIES]
    shared: Annotated[list[U8], MAX_SHARED_BYTES + 128]  # Addresses wrap, and a load may run a little past the end.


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
