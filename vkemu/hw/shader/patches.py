"""Reads bilinear taps without a gather, where each half of the wave stays within 8x8 texels.

That is usual unless a texture is minified. Such a *patch* is four squares of 4x4 texels, each contiguous in memory.
"""

from collections.abc import Sequence

from vkemu.hw.jit.lanes import I32, I64, U16, U32, Kind, Value, join
from vkemu.hw.jit.lines import line_words, parts_of, permute, tabulated
from vkemu.hw.jit.routine import Routine, load
from vkemu.hw.spec.tiling import TILE_SIZE, column_index, row_index

_HALF, _SQUARES = 16, 8
_CORNERS = [(square & 1) * 4 | (square & 2) << 17 for square in range(_SQUARES)]


def suits_patches(texel_size: int) -> bool:
    return line_words() == _HALF and texel_size in (1, 2, 4, 8)


class Patches:
    """`columns` and `rows` are each lane's two of each. All are inside one level."""

    def __init__(self, routine: Routine, columns: Sequence[Value], rows: Sequence[Value]) -> None:
        self._routine = routine
        least = (columns[0] | rows[0] << 16).view(U16)  # Both axes at once.
        for step in (16, 8, 4, 2):
            lanes = [lane for lane in range(least.width) if not lane & step]
            least = least.pick(lanes).minimum(least.pick([lane + step for lane in lanes]))
        self._origins = least.view(I32) & ~0x30003
        origins = self._origins.pick([lane // _HALF for lane in range(2 * _HALF)])
        self._across = [each - (origins & 0xFFFF) for each in columns]
        self._down = [each - (origins >> 16) for each in rows]

    def misses(self) -> Value:
        """The lanes that have a tap outside their patch."""
        return (self._across[0] | self._across[1] | self._down[0] | self._down[1]).view(U32) >= TILE_SIZE

    def squares(self, width: Value, height: Value) -> tuple[Value, Value]:
        """The first texel of each. One that is past the level's edge has no tap, and repeats its neighbour."""
        origins = self._origins.pick([square // 4 for square in range(_SQUARES)])
        corners = origins + self._routine.constant(_CORNERS, I32)
        return (corners & 0xFFFF).minimum(width - 1 & -4), (corners >> 16).minimum(height - 1 & -4)

    def taps(self, squares: Sequence[Sequence[Value]]) -> list[list[Value]]:
        """From the words of each square to those of each tap, with x changing fastest."""
        across = [parts_of(tabulated(column_index, each), _HALF) for each in self._across]
        down = [parts_of(tabulated(lambda y: row_index(y, TILE_SIZE), each), _HALF) for each in self._down]
        return [
            [
                join([permute(words[4 * half : 4 * half + 4], x[half] | y[half]) for half in (0, 1)])
                for words in zip(*squares, strict=True)
            ]
            for y in down
            for x in across
        ]


def load_texels(host: Value, offsets: Value, size: int, count: int) -> list[list[Value]]:
    """For each square, the words of its 16 texels, or of one texel in all 16 places."""
    words, squares = -(-size // 4), []
    for square in range(_SQUARES):
        data = load(host + offsets.lane(square).to(I64), Kind(8 * min(size, 4)), count * words).to(U32)
        squares.append(
            [
                data.spread(_HALF) if data.width == 1 else data.pick([at % count * words + word for at in range(_HALF)])
                for word in range(words)
            ]
        )
    return squares
