"""The arithmetic instructions, as host code. Sources arrive as the kinds that the ISA's table gives."""

import operator
from collections.abc import Callable

from vkemu.hw.jit import maths
from vkemu.hw.jit.lanes import F32, I32, U32, Kind, Value


def _signed_divide(a: Value, b: Value) -> Value:
    """The host would trap on a divisor of 0, and on -2^31 / -1."""
    quotient = a // (b.equals(0) | b.equals(-1)).select(1, b)
    return b.equals(-1).select(-a, quotient)


def _saturating(kind: Kind) -> Callable[[Value], Value]:
    low, high = (-(2.0**31), 2.0**31) if kind.signed else (0.0, 2.0**32)

    def convert(a: Value) -> Value:
        largest_float_below = high - high * 2.0**-24
        inside = a.equals(a).select(a, 0).clamp(low, largest_float_below).to(kind)
        return (a >= high).select(int(high) - 1, inside)

    return convert


def _intrinsic(name: str) -> Callable[[Value], Value]:
    return lambda a: a.apply(name)


OPERATIONS: dict[str, Callable[..., Value]] = {
    "mov": lambda a: a,
    "select": lambda a, b, c: a.differs(0).select(b, c),
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": lambda a, b: a << (b & 31),
    "shr": lambda a, b: a >> (b & 31),
    "sar": lambda a, b: a >> (b & 31),
    "iadd": operator.add,
    "isub": operator.sub,
    "imul": operator.mul,
    "imin": Value.minimum,
    "imax": Value.maximum,
    "umin": Value.minimum,
    "umax": Value.maximum,
    "udiv": lambda a, b: a // b.maximum(1),
    "idiv": _signed_divide,
    "fadd": operator.add,
    "fsub": operator.sub,
    "fmul": operator.mul,
    "fma": Value.fma,
    "fneg": operator.neg,
    "fabs": _intrinsic("fabs"),
    "fmin": Value.minimum,
    "fmax": Value.maximum,
    "floor": _intrinsic("floor"),
    "ceil": _intrinsic("ceil"),
    "trunc": _intrinsic("trunc"),
    "round": _intrinsic("rint"),
    "fdiv": operator.truediv,
    "sqrt": _intrinsic("sqrt"),
    "exp2": maths.exp2,
    "log2": maths.log2,
    "sin": maths.sine,
    "cos": lambda a: maths.sine(a, half_turns=0.5),
    "i2f": lambda a: a.to(F32),
    "u2f": lambda a: a.to(F32),
    "f2i": _saturating(I32),
    "f2u": _saturating(U32),
    "ieq": Value.equals,
    "ine": Value.differs,
    "ilt": operator.lt,
    "ile": operator.le,
    "ult": operator.lt,
    "ule": operator.le,
    "feq": Value.equals,
    "fne": Value.differs,
    "flt": operator.lt,
    "fle": operator.le,
}
