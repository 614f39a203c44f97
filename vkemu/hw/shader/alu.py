"""The arithmetic instructions, as host code. Sources arrive as the kinds that the ISA's table gives."""

import operator
from collections.abc import Callable

from vkemu.hw.jit import maths
from vkemu.hw.jit.lanes import F32, F64, Kind, Value


def _signed_divide(a: Value, b: Value) -> Value:
    """The host would trap on a divisor of 0, and on -2^31 / -1."""
    quotient = a // (b.equals(0) | b.equals(-1)).select(1, b)
    return b.equals(-1).select(-a, quotient)


def _saturating(*, signed: bool) -> Callable[[Value], Value]:
    def convert(a: Value) -> Value:
        high = 2.0 ** (a.kind.bits - signed)
        too_large = a >= high
        inside = (too_large | a.differs(a)).select(0, a).maximum(-high * signed).to(Kind(a.kind.bits, signed))
        return too_large.select(int(high) - 1, inside)

    return convert


def _to_float(a: Value) -> Value:
    return a.to(F32 if a.kind.bits == 32 else F64)


def _intrinsic(name: str) -> Callable[[Value], Value]:
    return lambda a: a.apply(name)


# A 64-bit instruction has the entry of its 32-bit twin.
OPERATIONS: dict[str, Callable[..., Value]] = {
    "mov": lambda a: a,
    "select": lambda a, b, c: a.differs(0).select(b, c),
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": lambda a, b: a << (b & b.kind.bits - 1),
    "shr": lambda a, b: a >> (b & b.kind.bits - 1),
    "sar": lambda a, b: a >> (b & b.kind.bits - 1),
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
    "i2f": _to_float,
    "u2f": _to_float,
    "f2i": _saturating(signed=True),
    "f2u": _saturating(signed=False),
    "f2h": maths.float_to_half,
    "h2f": maths.half_to_float,
    "pack_halves": lambda a, b: a & 0xFFFF | b << 16,
    "f2d": lambda a: a.to(F64),
    "d2f": lambda a: a.to(F32),
    "count_bits": _intrinsic("ctpop"),
    "reverse_bits": _intrinsic("bitreverse"),
    "lowest_bit": lambda a: a.equals(0).select(-1, a.lowest_bit()),
    "highest_bit": lambda a: 31 - a.leading_zeros(),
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
