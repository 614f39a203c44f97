"""The state of an engine: its workers, and a command processor and a batch for each of its rings."""

from enum import IntEnum
from typing import Annotated

from vkemu.hw.records.common import STAGING_BYTES, Counters, Port, Word
from vkemu.hw.records.draws import DrawState
from vkemu.hw.records.geometry import (
    CHUNK_PRIMITIVES,
    CHUNK_VERTICES,
    LISTED_BACKLOG,
    VERTEX_CACHE_ENTRIES,
    Chunk,
    Polygon,
    ShadedVertices,
    Triangles,
)
from vkemu.hw.records.pixels import Fragments, QuadQueue, Tile, TilePlane
from vkemu.hw.records.rays import CACHED_SHADERS, Frame, ShaderEntry
from vkemu.hw.records.shader_core import ShaderCore, Wave
from vkemu.hw.records.stages import StageState, StageWork, Staging
from vkemu.hw.spec import packets
from vkemu.hw.spec.layout import I32, I64, U8, U32, Address, Struct
from vkemu.hw.spec.limits import MAX_ATTACHMENTS, MAX_SHADER_BYTES, MAX_WORKGROUP_LANES, USER_DATA_WORDS, WAVE_LANES
from vkemu.hw.spec.rays import MAX_FRAMES
from vkemu.hw.spec.shader_stages import MAX_VIEWPORTS
from vkemu.hw.spec.state import Attachment, Rectangle

# A batch is the work between two meetings of all workers. Its shares do not depend on the thread count.
BATCH_CHUNKS = 64
DRAW_STATES = 1 << 15  # A tiler keeps them for the whole pass, and makes a partial render when they run out.
GEOMETRY_PHASES = "amplification", "geometry", "binning"
# Fast mode has no cycles, so it measures in work: a wave instruction is 1.
PACKET_WORK, COPIED_BYTES_IN_WORK = 16, 128


class Grid(Struct):
    """A dispatch, or a launch of rays whose groups are single waves. A batch has this or draws, never both."""

    group_count: I64
    groups: Annotated[list[U32], 3]
    base: Annotated[list[U32], 3]  # The number of the first group.
    lanes: U32
    registers: I64  # These two are what a wave and a workgroup take of their core.
    shared_bytes: I64
    share: I64  # How many workgroups a worker takes at a time.
    shader: Address
    command: I64
    user_data: Annotated[list[U32], USER_DATA_WORDS]
    is_rays: I64
    rays: packets.TraceRays
    width_bits: I64  # A wave of rays is two to this power wide.
    fetch_port: Port  # For their shaders' binaries.


class Configuration(Struct):
    """The profile's switches, under the same names."""

    tiled: U8
    hiz: U8
    compression: U8
    hidden_surface_removal: U8


class ParameterBuffer(Struct):
    """Where a tiler keeps a pass's binned geometry. It is in the kernel's address space, out of shaders' reach."""

    port: Port
    address: I64
    size: I64
    used: I64
    first_chunk: I64  # The batch's chunks from here to `end_chunk` are being written.
    end_chunk: I64


class Batch(Struct):
    next_item: Word  # Workers take chunks, bins or workgroups by counting this up.
    configuration: Configuration
    page_table: I64
    draw_count: I64
    chunk_count: I64
    binned_count: I64  # The chunks that the back end is to draw.
    bin_bits: I64  # Bins are squares with sides of two to this power.
    pass_is_open: I64
    is_closing: I64  # The pass ends with this batch.
    renders: I64  # How often the back end has run in this pass. Load ops apply only the first time.
    framebuffer: packets.BeginPass
    attachments: Annotated[list[Attachment], MAX_ATTACHMENTS]
    parameters: ParameterBuffer
    grid: Grid
    draws: Annotated[list[DrawState], DRAW_STATES]
    chunks: Annotated[list[Chunk], BATCH_CHUNKS]
    staging: Staging


class Worker(Struct):
    """What one host thread owns: a geometry unit, a shader core, a rasteriser and a pixel back end."""

    port: Port
    batch: Address
    draw: Address
    shade_visible: Address  # The unit of that name, which only a tiler has.
    binned: Address  # The first `BinnedChunk`.
    passed_samples: I64  # What the current draw has still to add to its queries.
    shaded_fragments: I64
    yield_at: I64  # Once its core has run this many instructions, it takes no more workgroups.
    allowance: I64  # How many more times it may take work. In timed mode, the clock hands items out one by one.
    parameters_read: I64  # Bytes of binned primitives and their varyings.
    counters: Counters
    tile: Tile
    fragments: Fragments
    core: ShaderCore
    queue: QuadQueue
    listed: Annotated[list[I32], LISTED_BACKLOG + CHUNK_PRIMITIVES]  # The tile's primitives, in bytes from `binned`.
    vertices: ShadedVertices
    corners: Annotated[list[U32], CHUNK_VERTICES]  # Three places in `vertices` for each primitive.
    vertex_cache: Annotated[list[U32], VERTEX_CACHE_ENTRIES]
    polygons: Annotated[list[Polygon], 2]
    triangles: Triangles
    staging: Annotated[list[U8], STAGING_BYTES]
    planes: Annotated[list[TilePlane], MAX_ATTACHMENTS]
    shaders: Annotated[list[ShaderEntry], CACHED_SHADERS]
    frames: Annotated[list[Frame], 1 + MAX_FRAMES]
    binary: Annotated[list[U8], MAX_SHADER_BYTES]
    waves: Annotated[list[Wave], max(MAX_WORKGROUP_LANES // WAVE_LANES, MAX_FRAMES)]
    stage_work: StageWork


class Stop(IntEnum):
    """Why the command processor returned."""

    IDLE = 0
    BUDGET = 1
    BATCH = 2  # The workers must run the batch before it can go on.
    SIGNAL = 3
    FAULT = 4
    WAIT = 5  # It holds a wait whose value has not come.
    CONTROL = 6  # The packet acts on the other engines.
    CLOCK = 7  # In timed mode: it holds a packet whose time the clock must decide.


class Outcome(IntEnum):
    """Of an attempt at a packet."""

    ILLEGAL = 0
    DONE = 1
    HELD = 2  # The batch must run first.
    UNTIMED = 3  # The clock must see it first.


class ContextRegisters(Struct):
    """What the state packets have set. An indirect buffer starts with all of it zero."""

    in_pass: I64
    pipeline_is_bound: I64
    shaders: packets.SetStages  # After `SetShaders`, it is zero but for those two.
    compute_shader: I64
    dispatch_base: packets.SetDispatchBase
    vertex_layout: packets.SetVertexLayout
    blend: packets.SetBlendState
    predicate: packets.SetPredicate
    scissor: Rectangle
    last_viewport: I64
    viewports: Annotated[list[packets.SetViewportAt], MAX_VIEWPORTS]  # The first is in `state`.
    state: DrawState


class Progress(Struct):
    """How far the held draw has got."""

    view_index: I64
    instance: I64
    start: I64  # The current strip's first element, and the one after its last; 0 until that is known.
    end: I64
    primitive: I64
    earlier: I64  # As in `Slice`.


class CommandProcessor(Struct):
    kernel_port: Port
    fetch_port: Port  # For packets, shader binaries, waits and signals. It goes past the caches.
    port: Port
    copy_port: Port
    copy_core: ShaderCore  # The blitter uses its texture unit.
    batch: Address
    counters: Counters
    engine: I64
    clock: I64  # In fast mode: the time, but for that of the packets and copies in `counters`.
    is_kernel: I64
    is_due: I64  # In timed mode: the held packet's time has come.
    is_preemptible: I64  # Each draw ends its batch, so that another ring can come between draws.
    ring_base: I64
    ring_size: I64
    read_pointer: I64
    write_pointer: I64
    buffer_address: I64  # Of the next packet in the indirect buffer.
    buffer_end: I64
    return_address: I64  # The same two, of the buffer that called it.
    return_end: I64
    holding: I64  # Whether `packet` has been fetched but is not finished.
    packet_address: I64
    next_draw: I64  # Of an indirect packet.
    progress: Progress
    unit_key: I64  # The `Unit` that it is looking for.
    packet: Annotated[list[U8], 512]
    staging: Annotated[list[U8], STAGING_BYTES]
    binary: Annotated[list[U8], MAX_SHADER_BYTES]
    operation: DrawState  # Of a clear or a resolve.
    registers: ContextRegisters
    stage_strip: Address  # The unit, once a draw has needed it.
    stages: StageState  # Of the pipeline that is bound.
