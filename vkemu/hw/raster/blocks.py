"""The coarse rasteriser. It works on a region's 64 blocks at once, a block to a lane."""

from vkemu.hw.jit.lanes import F32, I32, U32, U64, Value
from vkemu.hw.jit.routine import Reference, Routine
from vkemu.hw.raster import depth
from vkemu.hw.records.draws import ScanKey
from vkemu.hw.records.pixels import REGION_BLOCKS
from vkemu.hw.spec.compression import RANGE_BITS, STATE_BITS
from vkemu.hw.spec.state import Compare
from vkemu.hw.spec.tiling import TILE_SIZE

_HIGHEST = (1 << RANGE_BITS) - 1


def block_corners(routine: Routine) -> tuple[Value, Value]:
    """Each block's first pixel, from the region's."""
    blocks = range(REGION_BLOCKS)
    return routine.constant([block % 8 * TILE_SIZE for block in blocks], I32), routine.constant(
        [block // 8 * TILE_SIZE for block in blocks], I32
    )


def blocks_reached(routine: Routine, edges: list[tuple[Value, Value, Value]]) -> Value:
    """The blocks that no edge shuts out. An edge is its greatest value in the region's first pixel, and its steps."""
    x, y = block_corners(routine)
    outside = routine.constant(0, I32, REGION_BLOCKS)
    for start, a, b in edges:
        outside |= start + (a.maximum(0) + b.maximum(0)) * (TILE_SIZE - 1) + a * x + b * y
    return (outside >= 0).bits()


def blocks_hidden(
    routine: Routine, key: ScanKey, draw: Reference, plane: list[Value], offsets: tuple[Value, Value], ranges: Reference
) -> Value:
    """HiZ: the blocks where the primitive's depth range and the attachment's show that no sample can pass.

    `offsets` lead from the primitive's origin to the region's. Every step from a position to a stored depth is
    monotonic, rounding and all, so a block's corners bound it exactly.
    """
    margin = 0.5 if key.samples > 1 else 0.0
    firsts = [(corner + offset).to(F32) for corner, offset in zip(block_corners(routine), offsets, strict=True)]

    def extreme(sign: int) -> Value:
        x, y = (
            first + (slope * sign > 0).select(routine.constant(TILE_SIZE - 1 + margin, F32), -margin)
            for first, slope in zip(firsts, plane[1:3], strict=True)
        )
        stored = depth.quantise(key.hiz_format, depth.depth_at(plane, x, y), draw)
        if bits := depth.unorm_bits(key.hiz_format):
            return stored >> bits - RANGE_BITS
        return (stored.view(F32) * (1 << RANGE_BITS)).to(I32).minimum(_HIGHEST)

    entries = ranges.vector(0, REGION_BLOCKS).view(U32)
    hidden = routine.constant(0, U64)
    if not key.hiz & Compare.GREATER:
        hidden |= (extreme(-1) > (_HIGHEST - (entries >> STATE_BITS + RANGE_BITS)).view(I32)).bits()
    if not key.hiz & Compare.LESS:
        hidden |= (extreme(1) < (entries >> STATE_BITS & _HIGHEST).view(I32)).bits()
    return hidden
