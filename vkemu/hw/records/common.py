"""What every unit has: a port, the address table and counters."""

from enum import IntEnum
from typing import Annotated

from vkemu.hw.spec.layout import I64, U8, Address, Struct

ROUTINE_TABLE_SLOTS = 1 << 14
STAGING_BYTES = 1 << 16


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
    BLOCK_DECODER = 32  # DecoderKey. This one is a unit, too large to compile before it is needed.
    BLITTER = 33  # Header, with only the opcode.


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
    run_transfer: Address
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
