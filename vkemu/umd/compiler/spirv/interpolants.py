"""Reads inputs, and interpolates them at other places in the pixel.

The hardware interpolates each input once: at the fragment's centre, or at the sample that is being shaded. Both `v / w`
and `1 / w` are linear on the screen, so the quad's other lanes give the value anywhere else. At an offset (x, y),

    v + (x * ddx(v) / w_beside + y * ddy(v) / w_above_or_below) / (1 / w + x * ddx(1 / w) + y * ddy(1 / w))

which is the ratio of the two planes there, arranged so that no large terms cancel.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from vkemu.hw.spec.immediates import Slot
from vkemu.umd.compiler.builder import Builder, Scalar, from_words
from vkemu.umd.compiler.spirv.arithmetic import derivative, dot
from vkemu.umd.compiler.spirv.built_ins import sample_position
from vkemu.umd.compiler.spirv.numbers import narrow, widen
from vkemu.umd.compiler.spirv.pointers import Cell, CellPointer, Pointer
from vkemu.umd.compiler.spirv.types import Data, Type

_INVERSE_W = Slot.POSITION + 3
_ONE, _MANTISSA_BITS = 0x3F800000, 23
_AXES = (1, 2)  # The bits of a lane's number that say where it is in its quad.


def _input(b: Builder, slot: int) -> Scalar:
    return b.input(immediate=slot)


@dataclass(frozen=True)
class InputCell:
    """One scalar of an input. A slot always holds 32 bits."""

    slot: int
    type: Type
    mode: str = "flat"  # Or perspective, or no_perspective.
    at_centroid: bool = False
    _slopes: list[list[Scalar]] = field(default_factory=list)

    def read(self, builder: Builder) -> Scalar:
        return self.read_at(builder, _centroid(builder) if self.at_centroid else None)

    def write(self, builder: Builder, value: Scalar) -> None:
        raise ValueError("it stores to an input")

    def read_at(self, b: Builder, offset: Sequence[Scalar] | None) -> Scalar:
        """`offset` is in fragments, from where the hardware interpolated."""
        parts = [b.emit("input", results=1, immediate=self.slot + word)[0] for word in range(self.type.words)]
        value = from_words(parts)
        if offset and self.mode != "flat":
            slope, *inverse_w_slope = self._slopes_at_entry(b)
            change = dot(b, offset, slope)
            if inverse_w_slope:
                change = b.fdiv(change, b.fadd(_input(b, _INVERSE_W), dot(b, offset, inverse_w_slope[0])))
            # A helper lane on the horizon makes the slopes infinite, which must not spoil a value that stays put.
            value = b.select(b.or_(*(b.fne(each, 0.0) for each in offset)), b.fadd(value, change), value)
        return narrow(b, value, self.type)

    def _slopes_at_entry(self, b: Builder) -> list[list[Scalar]]:
        """Of the value, and with perspective of 1 / w. Only at the entry is every lane of a quad sure to be active."""
        if not self._slopes:
            with b.at_entry():
                slope = [derivative(axis)(b, _input(b, self.slot)) for axis in _AXES]
                if self.mode == "no_perspective":
                    self._slopes.append(slope)
                else:
                    inverse_w = _input(b, _INVERSE_W)
                    beside = [_neighbour(b, inverse_w, axis) for axis in _AXES]
                    self._slopes.append(list(map(b.fmul, slope, beside)))
                    self._slopes.append([derivative(axis)(b, inverse_w) for axis in _AXES])
        return self._slopes


def _neighbour(b: Builder, value: Scalar, axis: int) -> Scalar:
    return b.quad_swizzle(value, immediate=sum((lane ^ axis) << 2 * lane for lane in range(4)))


def _centroid(b: Builder) -> list[Scalar]:
    return [_input(b, Slot.CENTROID + axis) for axis in (0, 1)]


def _offset_to(b: Builder, place: Sequence[Scalar | float]) -> list[Scalar]:
    """`place` is from the pixel's top left corner. For a coarse fragment, that is of a pixel around its centre."""
    here, is_coarse = [_input(b, Slot.POSITION + axis) for axis in (0, 1)], b.ine(_input(b, Slot.SHADING_RATE), 0)
    inside = (b.select(is_coarse, 0.5, b.fsub(each, b.floor(each))) for each in here)
    return list(map(b.fsub, place, inside))


def _in_fragments(b: Builder, offset: Sequence[Scalar]) -> list[Scalar]:
    """From pixels. Taking a side's logarithm from the exponent of 1.0 gives one over that side."""
    rate = _input(b, Slot.SHADING_RATE)
    scales = (b.isub(_ONE, b.shl(bits, _MANTISSA_BITS)) for bits in (b.shr(rate, 2), b.and_(rate, 3)))
    return list(map(b.fmul, offset, scales))


def interpolate(b: Builder, name: str, interpolant: Pointer, operands: Sequence[Data]) -> list[Scalar]:
    """GLSL.std.450's InterpolateAtCentroid, InterpolateAtSample and InterpolateAtOffset."""
    if not isinstance(interpolant, CellPointer) or b.shader.stage.name != "FRAGMENT":
        raise ValueError("only a fragment shader's input can be interpolated")
    given = [widen(b, scalar, each.type.scalar) for each in operands for scalar in each.scalars]
    if name == "InterpolateAtCentroid":
        offset = _centroid(b)
    elif name == "InterpolateAtSample":
        offset = _in_fragments(b, _offset_to(b, sample_position(b, given[0])))
    else:
        offset = _in_fragments(b, list(map(b.fadd, _offset_to(b, (0.5, 0.5)), given)))

    def read(cell: Cell) -> Scalar:
        if not isinstance(cell, InputCell):
            raise ValueError("only a fragment shader's input can be interpolated")
        return cell.read_at(b, offset)

    return interpolant.choose(b, read)
