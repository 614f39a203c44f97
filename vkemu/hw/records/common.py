"""What every unit has: a port, the address table and counters."""

from enum import IntEnum
from typing import Annotated

from vkemu.hw.spec.layout import I64, U8, U16, U32, Address, Struct

ROUTINE_TABLE_SLOTS = 1 << 14
STAGING_BYTES = 1 << 16
TLB_ENTRIES = 64


class Word(Struct):
    value: I64


class Bytes(Struct):
    """Host memory of any length."""

    items: Annotated[list[U8], 0]


class Shorts(Struct):
    items: Annotated[list[U16], 0]


class Longs(Struct):
    items: Annotated[list[U32], 0]


class Words(Struct):
    items: Annotated[list[I64], 0]


class RoutineKind(IntEnum):
    """The vector routines that are generated on demand. Each has a key that says all about it."""

    SHADER = 0  # The key is the binary.
    VERTEX_FETCH = 1  # VertexLayout
    VERTEX_EXPORT = 2  # ExportKey
    SCAN = 3  # ScanKey
    INTERPOLATE = 4  # InterpolateKey
    LATE_TESTS = 5  # LateKey
    BLEND = 6  # BlendKey
    RESOLVE = 7  # ResolveKey
    UNIT = 8  # A `Unit`
    TEXTURE = 9  # TextureKey
    BLOCK_DECODER = 10  # DecoderKey. This one is a unit, too large to compile before it is needed.
    BLITTER = 11  # Header, with only the opcode.
    TIMED_SHADER = 12  # As SHADER, and it logs what it does.
    TRAVERSAL = 13  # TraversalKey
    INTERPOLATE_COARSE = 14  # InterpolateKey
    SPREAD = 15  # SpreadKey


class Unit(IntEnum):
    """The units that native code asks for by number, so that they are compiled only if they are used."""

    SET_UP_TRIANGLES = 0
    SET_UP_SHAPES = 1
    ENCODE_DELTAS = 2
    DECODE_DELTAS = 3
    READ_TAP = 4
    BIND_RAYS = 5
    BUILD_STRUCTURE = 6
    WRITE_LEAVES = 7
    SPLIT_RUN = 8
    COPY_STRUCTURE = 9
    BIND_STAGES = 10
    STAGE_STRIP = 11
    RUN_CONTROL = 12
    COUNT_TESSELLATED = 13
    TESSELLATE = 14
    RUN_TASKS = 15
    RUN_VERTEX_SLICE = 16
    RUN_PATCH_SLICE = 17
    RUN_MESH_SLICE = 18
    RUN_GEOMETRY_SHADER = 19
    EXPORT_PRIMITIVES = 20
    BIND_COARSE = 21
    SHADE_COARSE = 22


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
    borrow: Address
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
    has_arrived: Address
    bind_dispatch: Address
    bind_pipeline: Address
    run_transfer: Address
    clip_primitive: Address
    find_equations: Address
    run_pass_packet: Address
    add_draw: Address
    expand_surface: Address
    draw_tile: Address
    pass_quads_on: Address
    shade_quads: Address
    put_blocks: Address
    open_tile: Address
    fill_blocks: Address
    store_blocks: Address
    measure_depth: Address


class Fault(Struct):
    """A ring's first fault. Every unit stops soon after `reports` is not zero."""

    reports: I64
    kind: I64
    client: I64
    address: I64
    command: I64


class Tlb(Struct):
    """One thread's translations of pages that migrate. Its owner locks it for each access, and others to empty it."""

    lock: I64
    is_lent: I64  # The owner has the lock.
    tags: Annotated[list[I64], TLB_ENTRIES]
    hosts: Annotated[list[Address], TLB_ENTRIES]


class Path(IntEnum):
    """The way that a port's next access takes in timed mode, named after the first cache on it."""

    L2 = 0
    VECTOR = 1
    SCALAR = 2
    DESCRIPTOR = 3
    COLOR = 4
    DEPTH = 5


class Probes(Struct):
    """What units call in timed mode, beyond the port's services. The model's state starts with these."""

    account: Address  # (worker): the port's command is about to change.
    begin_group: Address  # (worker, waves, registers, bytes): a workgroup within a work item.
    begin_wave: Address
    enter_block: Address
    end_access: Address
    end_wave: Address
    fetch_node: Address  # (core, address, size, lane): into `core.lane_data`, for the traversal unit.
    check_plain: Address  # (port, block, entry): a unit that ignores metadata reads the block at that address.


class Port(Struct):
    """A unit's way to memory. It names the client and the address space."""

    services: Services
    memory: Address
    memory_size: I64
    page_table: I64
    fault: Address
    tlb: Address
    request_page: Address  # Queues a request for a missing page, and returns the kernel driver's reply.
    client: I64
    command: I64
    probes: Address  # 0 in fast mode.
    path: I64
    has_deltas: I64  # The GPU has been in timed mode, so memory may hold delta-coded blocks.


class Counters(Struct):
    """Named `unit.event` outside the hardware, with the first underscore as the dot."""

    command_packets: I64
    command_draws: I64
    command_indirect_draws: I64
    command_predicated: I64
    command_batches: I64
    command_dispatches: I64
    command_traces: I64
    compute_workgroups: I64
    copy_bytes: I64
    build_primitives: I64
    build_inactive_primitives: I64
    build_nodes: I64
    geometry_vertices_shaded: I64
    geometry_invocations: I64
    geometry_vertices_exported: I64
    geometry_points: I64
    geometry_lines: I64
    geometry_triangles: I64
    geometry_triangles_clipped: I64
    geometry_primitives_culled: I64
    geometry_primitives_binned: I64
    tessellation_patches: I64
    tessellation_patches_discarded: I64
    tessellation_points: I64
    mesh_task_workgroups: I64
    mesh_workgroups: I64
    mesh_vertices: I64
    mesh_primitives_culled: I64
    raster_hiz_blocks_rejected: I64
    raster_pixels_covered: I64
    raster_early_z_rejected: I64
    raster_late_z_rejected: I64
    raster_fragments_shaded: I64
    raster_quads_shaded: I64
    shader_waves: I64
    shader_wave_instructions: I64
    texture_wave_samples: I64
    backend_pixels_cleared: I64
    backend_pixels_written: I64
    backend_bytes_read: I64
    backend_bytes_written: I64
    backend_blocks_expanded: I64
    dcc_blocks_plain: I64
    dcc_blocks_cleared: I64
    dcc_blocks_constant: I64
    dcc_blocks_delta: I64
    htile_blocks_plain: I64
    htile_blocks_cleared: I64
    htile_blocks_constant: I64
    tile_rendered: I64
    tile_loaded: I64
    tile_stored: I64
    tile_skipped: I64
    tile_hidden_samples: I64
    tile_parameter_bytes: I64
    tile_partial_renders: I64
    ray_rays: I64
    ray_box_nodes: I64
    ray_instances: I64
    ray_triangles: I64
    ray_boxes: I64
    ray_raygen_waves: I64
    ray_raygen_lanes: I64
    ray_any_hit_waves: I64
    ray_any_hit_lanes: I64
    ray_closest_hit_waves: I64
    ray_closest_hit_lanes: I64
    ray_miss_waves: I64
    ray_miss_lanes: I64
    ray_intersection_waves: I64
    ray_intersection_lanes: I64
    ray_callable_waves: I64
    ray_callable_lanes: I64
