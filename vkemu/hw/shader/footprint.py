"""How much of a texture a pixel covers. That decides the level of detail, and the probes of anisotropic filtering."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from vkemu.hw.jit import maths
from vkemu.hw.jit.lanes import Value
from vkemu.hw.spec.descriptors import MAX_ANISOTROPY
from vkemu.hw.spec.limits import WAVE_LANES

_QUADS = range(0, WAVE_LANES, 4)
_ROUND_ENOUGH = 1 / 64  # Rounding errors must not cost a round footprint a second probe.


class Probes(NamedTuple):
    """Samples in a row along the footprint's longer axis."""

    number: Value
    along_x: Value


def quad_gradients(coordinates: Sequence[Value]) -> list[list[Value]]:
    """The coordinates' steps in x, then in y. The lanes of a quad share them."""
    corner, *neighbours = ([quad + lane for quad in _QUADS for _ in range(4)] for lane in (0, 1, 2))
    return [[each.pick(lanes) - each.pick(corner) for each in coordinates] for lanes in neighbours]


def quad_squares(coordinates: Sequence[Value], sides: Sequence[Value]) -> Value:
    """For each quad, the squared length of its longer step."""
    corner, neighbours = ([quad + lane for quad in _QUADS for lane in pair] for pair in ((0, 0), (1, 2)))
    squares = _squared_length([each.pick(neighbours) - each.pick(corner) for each in coordinates], sides)
    return squares.pick(range(0, squares.width, 2)).maximum(squares.pick(range(1, squares.width, 2)))


def quad_lod(squares: Value) -> Value:
    """`isotropic_lod` of `quad_gradients`, for the usual case. It works on a quarter of the lanes."""
    return (maths.log2(squares) * 0.5).pick([lane // 4 for lane in range(WAVE_LANES)])


def isotropic_lod(gradients: Sequence[Sequence[Value]], sides: Sequence[Value]) -> Value:
    in_x, in_y = (_squared_length(each, sides) for each in gradients)
    return maths.log2(in_x.maximum(in_y)) * 0.5


def anisotropic_lod(gradients: Sequence[Sequence[Value]], sides: Sequence[Value], most: Value) -> tuple[Value, Probes]:
    """The level suits one probe's share of the longer axis. Probes are never closer than a texel."""
    in_x, in_y = (_squared_length(each, sides).apply("sqrt") for each in gradients)
    longer, shorter = in_x.maximum(in_y), in_x.minimum(in_y)
    ratio = (longer / shorter.maximum(1)).clamp(1, most.clamp(1, MAX_ANISOTROPY))
    return maths.log2(longer / ratio), Probes((ratio - _ROUND_ENOUGH).apply("ceil"), in_x >= in_y)


def _squared_length(step: Sequence[Value], sides: Sequence[Value]) -> Value:
    """In texels of the first level."""
    first, *others = (part * side for part, side in zip(step, sides, strict=True))
    return reduce(lambda total, part: part.fma(part, total), others, first * first)
