"""Changes of width and of kind. Arithmetic on 8 and 16 bits is done in 32: `widen`, operate, `narrow`."""

from collections.abc import Sequence

from vkemu.umd.compiler.builder import Builder, Pair, Scalar, from_words, words
from vkemu.umd.compiler.ir import ZERO
from vkemu.umd.compiler.spirv.types import Data, Type


def widen(b: Builder, x: Scalar, type: Type, *, signed: bool = False) -> Scalar:
    if type.bits >= 32:
        return x
    if type.kind == "float":
        return b.h2f(x)
    return b.sar(b.shl(x, 32 - type.bits), 32 - type.bits) if signed else x


def narrow(b: Builder, x: Scalar, type: Type) -> Scalar:
    if type.bits >= 32:
        return x
    return b.f2h(x) if type.kind == "float" else b.and_(x, (1 << type.bits) - 1)


def convert(b: Builder, x: Scalar, source: Type, target: Type, *, signed: bool) -> Scalar:
    """`signed` says how to read or make whichever of the two is an integer."""
    x, from_float, to_float = widen(b, x, source, signed=signed), source.kind == "float", target.kind == "float"
    if target.is_wide and not source.is_wide:
        x = b.f2d(x) if from_float else b.pair(x) if signed else Pair(words(x)[0], ZERO)
    if source.is_wide and not target.is_wide and to_float and not from_float:
        x = _fit_double(b, x, signed=signed)
    if from_float != to_float:
        x = b.operate(("f2i" if signed else "f2u") if from_float else ("i2f" if signed else "u2f"), x)
    if source.is_wide and not target.is_wide:
        if not to_float:
            x = words(x)[0]
        elif target.bits == 16:
            x = _float_rounded_to_odd(b, x)
        else:
            x = b.d2f(x)
    return narrow(b, x, target)


def _fit_double(b: Builder, x: Scalar, *, signed: bool) -> Scalar:
    """Round a large 64-bit integer to odd in 53 bits. Rounding to nearest twice could land on a false tie."""
    low, high = words(x)
    is_large = b.ult(1 << 16, b.iadd(high, signed << 15))
    odd = b.and_(b.or_(low, b.iadd(b.and_(low, 0x7FF), 0x7FF)), ~0x7FF)
    return Pair(words(b.select(is_large, odd, low))[0], high)


def _float_rounded_to_odd(b: Builder, x: Scalar) -> Scalar:
    """A double as a float that rounds to the same half, in any mode: the lowest bit says that more was cut off."""
    nearest = b.d2f(x)
    back = b.f2d(nearest)
    return b.or_(b.iadd(nearest, b.flt(b.fabs(x), b.fabs(back))), b.and_(b.fne(x, back), 1))


def half_towards_zero(b: Builder, x: Scalar) -> Scalar:
    x = _float_rounded_to_odd(b, x) if isinstance(x, Pair) else x
    nearest = b.f2h(x)
    return b.iadd(nearest, b.flt(b.fabs(x), b.fabs(b.h2f(nearest))))  # True is -1: one step back.


def bitcast(b: Builder, data: Data, target: Type) -> list[Scalar]:
    """Lower components take the lower bits."""
    have, want = min(data.type.scalar.bits, 32), min(target.scalar.bits, 32)
    if len(data.scalars) * data.type.scalar.bits != target.size * target.scalar.bits:
        raise ValueError(f"a {data.type} and a {target} differ in size")
    pieces: list[Scalar] = [word for scalar in data.scalars for word in words(scalar)]
    if have > want:
        pieces = [b.and_(b.shr(piece, shift), (1 << want) - 1) for piece in pieces for shift in range(0, have, want)]
    elif have < want:
        pieces = [
            join_bits(b, pieces[start : start + want // have], have) for start in range(0, len(pieces), want // have)
        ]
    step = target.scalar.words
    return [
        from_words([words(piece)[0] for piece in pieces[start : start + step]]) for start in range(0, len(pieces), step)
    ]


def join_bits(b: Builder, fields: Sequence[Scalar], width: int) -> Scalar:
    joined = fields[0]
    for index, field in enumerate(fields[1:], 1):
        joined = b.or_(joined, b.shl(field, index * width))
    return joined
