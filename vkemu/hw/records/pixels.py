"""The pixel back end's state.

Both back ends draw in on-chip memory that is laid out as a 64x64 surface, with coordinates taken
modulo 64. That is 8x8 blocks of 8x8 pixels, so a set of blocks is one 64-bit mask.
"""

from typing import Annotated

from vkemu.hw.spec.layout import F32, I32, I64, U8, U32, Address, Struct
from vkemu.hw.spec.limits import MAX_COLOR_TARGETS, MAX_SAMPLES, WAVE_LANES, WAVE_QUADS
from vkemu.hw.spec.state import Rectangle

REGION_BITS = 6
REGION_SIZE = 1 << REGION_BITS
REGION_PIXELS = REGION_SIZE * REGION_SIZE
REGION_BLOCKS = 64
DEFERRED_QUADS = 1 << 14  # How many may wait for a tile's hidden surfaces to be removed.
_QUEUE_QUADS = DEFERRED_QUADS + REGION_PIXELS // 4 + 2 * WAVE_QUADS
SPARE_QUAD = _QUEUE_QUADS - 1  # The queue is never so long.
_BLOCK_PIXELS = REGION_PIXELS // REGION_BLOCKS


class TilePlane(Struct):
    """One attachment on the chip: a tiler's tile memory, or an immediate-mode GPU's colour or depth cache."""

    resident: I64  # The blocks that `texels` holds.
    dirty: I64
    cleared: I64  # The blocks that the load op has cleared. They are filled only if something uses them.
    undefined: I64  # Those whose old contents do not matter.
    unmeasured: I64  # Those whose entry in `ranges` is out of date.
    address: I64  # Of the layer's first slice.
    span: Address
    path: I64
    slice_size: I64
    texel_size: I64
    ranges: Annotated[list[U32], REGION_BLOCKS]  # For HiZ, as HTILE entries.
    texels: Annotated[list[U8], REGION_PIXELS * 16 * MAX_SAMPLES]  # Sample after sample.


class QuadQueue(Struct):
    """Quads that wait to be shaded. A mask has four bits for each sample, from the lowest: one for each pixel."""

    count: I64
    primitives: Annotated[list[I32], _QUEUE_QUADS]  # In bytes from `Worker.binned`.
    positions: Annotated[list[U32], _QUEUE_QUADS]  # x | y << 16, of the top-left pixel.
    alive: Annotated[list[U32], _QUEUE_QUADS]  # The samples that have passed so far.
    covered: Annotated[list[U32], _QUEUE_QUADS]  # Those in the primitive. Kept only when multisampling.


class Depths(Struct):
    lanes: Annotated[list[F32], WAVE_LANES]


class CoarseWave(Struct):
    """Up to eight quads of fragments that may be larger than a pixel."""

    first: I64  # Their pixels are the queue's quads from here to `end`.
    end: I64
    count: I64
    live: U32  # The lanes that have a sample,
    kept: U32  # and those of them that the shader did not discard.
    primitives: Annotated[list[I32], WAVE_QUADS]  # These two are as in the queue.
    positions: Annotated[list[U32], WAVE_QUADS]
    rates: Annotated[list[U32], WAVE_QUADS]
    sources: Annotated[list[U32], WAVE_QUADS * _BLOCK_PIXELS]  # For each of those pixels, the lane that shades it.
    outputs: Annotated[list[U32], (4 * MAX_COLOR_TARGETS + 1) * WAVE_LANES]  # The shader's colours, and its depth.


class RateCache(Struct):
    """One bin's texels of the shading-rate attachment."""

    item: I64
    address: I64
    count: I64
    texels: Annotated[list[U8], REGION_BLOCKS]


class Fragments(Struct):
    """The wave that is being shaded. Masks have a bit for each lane."""

    positions: Annotated[list[U32], WAVE_QUADS]
    alive: Annotated[list[U32], MAX_SAMPLES]
    front: U32
    depths: Annotated[list[Depths], MAX_SAMPLES]
    texels: Annotated[list[U32], MAX_COLOR_TARGETS * 4 * WAVE_LANES]  # The words of each target, unless it is blended.
    coarse: CoarseWave
    rate_cache: RateCache


class Tile(Struct):
    """The part of the attachments that a worker is drawing: a tile, or in immediate mode a region."""

    box: Rectangle
    part: Rectangle  # Of it, for a clear or a resolve.
    layer: I64
    blocks: I64
    touched: I64  # The blocks of the quads that were queued since the last claim.
    overwritten: I64  # Those of them in which every sample passed.
    claimed: I64  # The blocks that the current draw has touched.
    may_hide: I64  # Whether an opaque primitive has been queued behind another.
    hidden: I64  # The blocks that HiZ rejected last.
    depth: Address  # The current draw's planes.
    stencil: Address
