"""Recipes that look at a number's bits: fields, carries, exponents and packing. The tables are as in `arithmetic`."""

from collections.abc import Callable
from functools import reduce

from vkemu.umd.compiler.builder import Builder, Pair, Scalar, from_words, words
from vkemu.umd.compiler.ir import TRUE, ZERO
from vkemu.umd.compiler.spirv.arithmetic import ByComponent, Scalars, Whole
from vkemu.umd.compiler.spirv.numbers import join_bits
from vkemu.umd.compiler.spirv.types import Data

_SIGN = 0x80000000


def _shift(op: str) -> ByComponent:
    return lambda b, x, amount: b.operate(op, x, words(amount)[0])


def _insert_field(b: Builder, base: Scalar, field: Scalar, offset: Scalar, count: Scalar) -> Scalar:
    offset, count, ones = words(offset)[0], words(count)[0], from_words([TRUE] * len(words(base)))
    mask = b.select(b.ult(count, 32 * len(words(base))), b.xor(b.shl(ones, count), ones), ones)
    return b.xor(base, b.and_(b.xor(base, b.shl(field, offset)), b.shl(mask, offset)))


def _extract_field(shift: str) -> ByComponent:
    def extract(b: Builder, base: Scalar, offset: Scalar, count: Scalar) -> Scalar:
        count = words(count)[0]
        spare = b.isub(32 * len(words(base)), count)
        return b.and_(b.operate(shift, b.shl(base, b.isub(spare, words(offset)[0])), spare), b.ine(count, 0))

    return extract


def _reverse(b: Builder, base: Data) -> Scalars:
    spare = -base.type.scalar.bits % 32
    return [from_words([words(b.shr(b.reverse_bits(w), spare))[0] for w in words(x)[::-1]]) for x in base.scalars]


def _find_bit(op: str) -> ByComponent:
    """In a pair, the place counts from the low word. The -1 for "none" survives the OR."""

    def find(b: Builder, x: Scalar) -> Scalar:
        if not isinstance(x, Pair):
            return b.operate(op, x)
        low, high = b.operate(op, x.low), b.or_(b.operate(op, x.high), 32)
        return b.select(x.low, low, high) if op == "lowest_bit" else b.select(x.high, high, low)

    return find


def _quantise(b: Builder, x: Scalar) -> Scalar:
    return b.select(b.flt(b.fabs(x), 2.0**-14), b.and_(x, _SIGN), b.h2f(b.f2h(x)))


def _two_results(recipe: Callable[..., tuple[Scalar, Scalar]]) -> Whole:
    """A struct of two vectors, from a recipe for one component that also gets the width in bits."""

    def apply(b: Builder, *operands: Data) -> Scalars:
        columns = zip(*(each.scalars for each in operands), strict=True)
        firsts, seconds = zip(*(recipe(b, operands[0].type.scalar.bits, *column) for column in columns), strict=True)
        return [*firsts, *seconds]

    return apply


def _add_carry(b: Builder, bits: int, x: Scalar, y: Scalar) -> tuple[Scalar, Scalar]:
    total = b.and_(b.iadd(x, y), (1 << bits) - 1)
    return total, _one_if(b, b.ult(total, x), bits)


def _one_if(b: Builder, condition: Scalar, bits: int) -> Scalar:
    return b.and_(b.pair(condition) if bits == 64 else condition, 1)


def _multiply_extended(*, signed: bool) -> Whole:
    def multiply(b: Builder, bits: int, x: Scalar, y: Scalar) -> tuple[Scalar, Scalar]:
        if bits < 64:
            product = b.imul(*(b.pair(each) if signed else Pair(words(each)[0], ZERO) for each in (x, y)))
            return words(product)[0], words(b.shr(product, bits))[0]
        (x0, x1), (y0, y1) = ([Pair(word, ZERO) for word in words(each)] for each in (x, y))
        first = b.iadd(b.imul(x1, y0), b.shr(b.imul(x0, y0), 32))
        second = b.iadd(b.imul(x0, y1), b.and_(first, 0xFFFFFFFF))
        high = b.iadd(b.imul(x1, y1), b.iadd(b.shr(first, 32), b.shr(second, 32)))
        if signed:  # Read as unsigned, a negative factor is 2^64 too large.
            high = b.isub(high, b.iadd(b.and_(b.sar(x, 63), y), b.and_(b.sar(y, 63), x)))
        return b.imul(x, y), high

    return _two_results(multiply)


def _exponent_field(x: Scalar) -> tuple[int, int]:
    """Its place in the highest word, and its bias."""
    return (20, 1023) if isinstance(x, Pair) else (23, 127)


def _ldexp(b: Builder, x: Scalar, exponent: Scalar) -> Scalar:
    """In three steps, because the whole factor need not be a float itself."""
    place, bias = _exponent_field(x)
    exponent = words(b.imax(b.imin(exponent, 3 * bias - 9), 9 - 3 * bias))[0]
    third = b.idiv(exponent, 3)
    for part in (third, third, b.isub(exponent, b.iadd(third, third))):
        factor = words(b.shl(b.iadd(part, bias), place))[0]
        x = b.fmul(x, Pair(ZERO, factor) if isinstance(x, Pair) else factor)
    return x


def _frexp(b: Builder, bits: int, x: Scalar) -> tuple[Scalar, Scalar]:
    place, bias = _exponent_field(x)
    is_subnormal, is_zero = b.flt(b.fabs(x), 2.0 ** (1 - bias)), b.feq(x, 0.0)
    *low, high = words(b.select(is_subnormal, b.fmul(x, 2.0**64), x))
    exponent = b.isub(b.shr(b.and_(high, _SIGN - 1), place), b.iadd(b.and_(is_subnormal, 64), bias - 1))
    high = words(b.or_(b.and_(high, _SIGN | (1 << place) - 1), bias - 1 << place))[0]
    return b.select(is_zero, x, Pair(low[0], high) if low else high), b.select(is_zero, ZERO, exponent)


def _modf(b: Builder, bits: int, x: Scalar) -> tuple[Scalar, Scalar]:
    whole, sign = b.trunc(x), 1 << 32 * len(words(x)) - 1
    return b.or_(b.select(b.feq(x, whole), 0.0 if bits < 64 else Pair.of(0), b.fsub(x, whole)), b.and_(x, sign)), whole


def _pack(width: int, *, signed: bool) -> Whole:
    scale = float((1 << width - signed) - 1)

    def field(b: Builder, x: Scalar) -> Scalar:
        return b.and_(b.f2i(b.round(b.fmul(b.fmin(b.fmax(x, -1.0 * signed), 1.0), scale))), (1 << width) - 1)

    return lambda b, vector: [join_bits(b, [field(b, x) for x in vector.scalars], width)]


def _unpack(width: int, *, signed: bool) -> Whole:
    def component(b: Builder, word: Scalar, start: int) -> Scalar:
        field = b.operate("sar" if signed else "shr", b.shl(word, 32 - width - start), 32 - width)
        return b.fmax(b.fdiv(b.i2f(field), float((1 << width - signed) - 1)), -1.0)

    return lambda b, packed: [component(b, packed.scalars[0], start) for start in range(0, 32, width)]


BY_COMPONENT: dict[str, ByComponent] = {
    "ShiftLeftLogical": _shift("shl"),
    "ShiftRightLogical": _shift("shr"),
    "ShiftRightArithmetic": _shift("sar"),
    "BitFieldInsert": _insert_field,
    "BitFieldSExtract": _extract_field("sar"),
    "BitFieldUExtract": _extract_field("shr"),
    "BitCount": lambda b, x: reduce(b.iadd, map(b.count_bits, words(x))),
    "QuantizeToF16": _quantise,
}
WHOLE: dict[str, Whole] = {
    "BitReverse": _reverse,
    "IAddCarry": _two_results(_add_carry),
    "ISubBorrow": _two_results(lambda b, bits, x, y: (b.isub(x, y), _one_if(b, b.ult(x, y), bits))),
    "UMulExtended": _multiply_extended(signed=False),
    "SMulExtended": _multiply_extended(signed=True),
}
GLSL_BY_COMPONENT: dict[str, ByComponent] = {
    "FindILsb": _find_bit("lowest_bit"),
    "FindUMsb": _find_bit("highest_bit"),
    "FindSMsb": lambda b, x: _find_bit("highest_bit")(b, b.xor(x, b.sar(x, 32 * len(words(x)) - 1))),
    "Ldexp": _ldexp,
}
GLSL_WHOLE: dict[str, Whole] = {
    "FrexpStruct": _two_results(_frexp),
    "ModfStruct": _two_results(_modf),
    "PackHalf2x16": lambda b, vector: [join_bits(b, [b.f2h(x) for x in vector.scalars], 16)],
    "UnpackHalf2x16": lambda b, packed: [b.h2f(packed.scalars[0]), b.h2f(b.shr(packed.scalars[0], 16))],
    "PackDouble2x32": lambda b, vector: [Pair(*vector.scalars)],
    "UnpackDouble2x32": lambda b, packed: list(words(packed.scalars[0])),
    **{
        f"{verb}{kind}norm{32 // width}x{width}": recipe(width, signed=kind == "S")
        for verb, recipe in (("Pack", _pack), ("Unpack", _unpack))
        for kind in "SU"
        for width in (8, 16)
    },
}
