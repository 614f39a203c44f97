"""The quads that the rasteriser tests at once, a pixel to a lane. Places are from the region's corner."""

from vkemu.hw.backend.quads import lane_offsets, per_lane, texel_index
from vkemu.hw.jit.lanes import I32, I64, U32, Kind, Value, join
from vkemu.hw.jit.routine import Reference, Routine, load, store
from vkemu.hw.records.pixels import REGION_PIXELS
from vkemu.hw.spec.limits import WAVE_QUADS
from vkemu.hw.spec.tiling import TILE_SIZE, column_index, row_index

HALF_HEIGHT = TILE_SIZE // 2
# The pixels of half a block, in the order that they have in memory.
PIXELS = sorted(
    ((x, y) for x in range(TILE_SIZE) for y in range(HALF_HEIGHT)),
    key=lambda pixel: column_index(pixel[0]) + row_index(pixel[1], TILE_SIZE),
)
QUAD_SHIFTS = range(0, 4 * WAVE_QUADS, 4)


def _nibbles(numbers: list[int]) -> int:
    return sum(number << shift for number, shift in zip(numbers, QUAD_SHIFTS, strict=True))


class Stamp:
    """`steps` has a word for x and one for y, with four bits for each quad: its pixels from the first quad."""

    def __init__(self, routine: Routine, left: Value, top: Value, steps: list[Value], quads: int = WAVE_QUADS) -> None:
        self._routine, self.left, self.top, self._steps = routine, left, top, steps
        self.quads, self.lanes = quads, 4 * quads
        self.quad_x, self.quad_y = self.places(routine.constant(QUAD_SHIFTS[:quads], U32))
        self.x, self.y = (
            per_lane(corners) + lane_offsets(routine, axis, self.lanes)
            for axis, corners in enumerate((self.quad_x, self.quad_y))
        )

    def places(self, shifts: Value) -> list[Value]:
        """Of some quads, given by four times their numbers."""
        starts = zip(self._steps, (self.left, self.top), strict=True)
        return [(steps.spread(self.quads) >> shifts & 15).view(I32) + start for steps, start in starts]

    def _addresses(self, plane: Reference, size: int, sample: int) -> list[Value]:
        """Of its contiguous parts."""
        indices = texel_index(self.quad_x, self.quad_y)
        return [
            plane.texels.host + (indices.lane(quad).to(I64) + sample * REGION_PIXELS) * size
            for quad in range(self.quads)
        ]

    def read(self, plane: Reference, size: int, sample: int) -> Value:
        """Volatile, or LLVM would merge this and the write into a masked store, which is slow on some hosts."""
        parts = self._addresses(plane, size, sample)
        return join([load(each, Kind(8 * size), self.lanes // len(parts), volatile=True) for each in parts]).to(U32)

    def write(self, plane: Reference, size: int, sample: int, texels: Value) -> None:
        parts, texels = self._addresses(plane, size, sample), texels.to(Kind(8 * size))
        for first, address in zip(range(0, self.lanes, self.lanes // len(parts)), parts, strict=True):
            store(address, texels.pick(range(first, first + self.lanes // len(parts))))


class HalfBlock(Stamp):
    def __init__(self, routine: Routine, left: Value, top: Value) -> None:
        steps = [routine.constant(_nibbles([pixel[axis] for pixel in PIXELS[::4]]), U32) for axis in (0, 1)]
        super().__init__(routine, left, top, steps)
        self.x, self.y = (
            routine.constant([pixel[axis] for pixel in PIXELS], I32) + start for axis, start in enumerate((left, top))
        )

    def _addresses(self, plane: Reference, size: int, sample: int) -> list[Value]:
        return [plane.texels.host + (texel_index(self.left, self.top) + sample * REGION_PIXELS).to(I64) * size]


def rows_of_quads(routine: Routine, left: Value, top: Value, across: Value, quads: int) -> Stamp:
    """From any quad on, so that one stamp covers a small primitive wherever it lies. `across` is from 1 to `quads`."""
    tables = [
        [_nibbles([2 * divmod(quad, width)[1 - axis] for quad in range(WAVE_QUADS)]) for width in range(1, 9)]
        for axis in (0, 1)
    ]
    return Stamp(routine, left, top, [routine.look_up(table, U32, across - 1) for table in tables], quads)
