"""The state of a shader core and its texture unit."""

from enum import IntEnum
from typing import Annotated

from vkemu.hw.records.common import Port
from vkemu.hw.records.deltas import SurfaceCache
from vkemu.hw.records.rays import CACHED_STRUCTURES, CallRequest, StructureEntry
from vkemu.hw.spec.binary import REGISTERS_PER_FILE
from vkemu.hw.spec.compression import Metadata
from vkemu.hw.spec.descriptors import Filtering, Shape, Swizzle
from vkemu.hw.spec.formats import TexelFormat
from vkemu.hw.spec.immediates import SLOT_COUNT, Side, System
from vkemu.hw.spec.layout import F32, I32, I64, U8, U32, Address, Struct
from vkemu.hw.spec.limits import (
    MAX_SCRATCH_WORDS,
    MAX_SHARED_BYTES,
    WAVE_LANES,
)
from vkemu.hw.spec.rays import MAX_PAYLOAD_WORDS

DESCRIPTOR_CACHE_ENTRIES = 64
CACHED_BLOCKS = 128


class TextureKey(Struct):
    operation: U8  # A `Texture`, with its flags.
    format: TexelFormat
    shape: Shape
    multisampled: U8
    metadata: Metadata
    compressed: U8
    swizzle: Annotated[list[Swizzle], 4]
    filtering: Filtering
    has_deltas: U8 = 0  # As in `Port`, if the image has metadata. Reads then go through the surface cache.
    has_one_level: U8 = 0  # Then the routine need not choose one.


class BlockFamily(IntEnum):
    BC1_TO_5 = 0
    BC6H = 1
    BC7 = 2


class DecoderKey(Struct):
    family: BlockFamily


class BlockDecoder(Struct):
    data: Annotated[list[U8], 16 + 8]  # The block, and room for a load that starts in its last byte.
    position: I64  # In bits.
    values: Annotated[list[I64], 24]  # End points, or a palette.


class DecodedBlock(Struct):
    texels: Annotated[list[I64], 16]  # Row by row. The format's `channels` say where their bits are.


class BlockCache(Struct):
    tags: Annotated[list[I32], CACHED_BLOCKS]  # A block's offset in its image, plus one.
    blocks: Annotated[list[DecodedBlock], CACHED_BLOCKS]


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
    samples: I32
    format: I32
    element_size: I32
    is_on_chip: I32  # An input attachment that is in tile memory.
    lod_bias: F32
    min_lod: F32
    max_lod: F32
    max_anisotropy: F32
    level_offsets: Annotated[list[I32], 16]
    read_tap: Address  # These three serve a key that `has_deltas`.
    serial: I64  # New with each fill, which voids the entry's blocks in the surface cache.
    is_compressed: I64
    decode_block: Address  # These two serve compressed formats.
    block_cache: BlockCache


class Wave(Struct):
    """What a wave keeps to itself: its scratch memory, and its state while it waits at a barrier or a call."""

    resume: I64  # The instruction to go on from; 0 to start.
    executed: I64
    call: CallRequest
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
    layer: I32  # Of the attachments.
    plane_count: I32  # The attachments that a tiler holds, and where their `TilePlane`s are.
    planes: Address
    records: Annotated[list[Address], len(Side)]
    system: Annotated[list[U32], len(System)]
    inputs: Annotated[list[Lanes], SLOT_COUNT]
    outputs: Annotated[list[Lanes], SLOT_COUNT]
    operands: Annotated[list[Lanes], 12]  # A load's or a sample's arguments go in, and its results come out.
    descriptor_data: Annotated[list[U8], 128]
    lane_offsets: Annotated[list[I32], WAVE_LANES]
    lane_data: Annotated[list[U8], WAVE_LANES * 16]
    block_decoder: BlockDecoder
    buffers: Annotated[list[BufferEntry], DESCRIPTOR_CACHE_ENTRIES]
    textures: Annotated[list[TextureEntry], DESCRIPTOR_CACHE_ENTRIES]
    shared: Annotated[list[U8], MAX_SHARED_BYTES + 128]  # Addresses wrap, and a load may run a little past the end.
    surface_cache: SurfaceCache
    counters: Address
    traversal: Address  # The routine, once a shader has needed it.
    ray: Address  # These three are as in the `Frame` that is running, and in its launch.
    traces_left: I64
    ray_flags: U32
    structures: Annotated[list[StructureEntry], CACHED_STRUCTURES]
    payload: Annotated[list[Lanes], MAX_PAYLOAD_WORDS]
