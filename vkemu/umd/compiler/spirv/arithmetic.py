"""SPIR-V's arithmetic, as scalar operations.

`BY_COMPONENT` holds operations that treat each component alike, and get scalars. `WHOLE` holds
those that see their operands whole.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce

from vkemu.umd.compiler.builder import Builder, Scalar
from vkemu.umd.compiler.ir import TRUE
from vkemu.umd.compiler.spirv.types import Data

Scalars = list[Scalar]
ByComponent = Callable[..., Scalar]
Whole = Callable[..., Scalars]


def direct(op: str) -> ByComponent:
    return lambda b, *sources: b.operate(op, *sources)


def _swapped(op: str) -> ByComponent:
    return lambda b, x, y: b.operate(op, y, x)


def _negated(operation: ByComponent) -> ByComponent:
    return lambda b, x, y: b.xor(operation(b, x, y), TRUE)


def dot(b: Builder, x: Sequence[Scalar], y: Sequence[Scalar]) -> Scalar:
    return reduce(b.fadd, [b.fmul(*pair) for pair in zip(x, y, strict=True)])


def _remainder(b: Builder, x: Scalar, y: Scalar) -> Scalar:
    return b.isub(x, b.imul(b.idiv(x, y), y))


def _modulo(b: Builder, x: Scalar, y: Scalar) -> Scalar:
    """Like the remainder, but with the divisor's sign."""
    remainder = _remainder(b, x, y)
    return b.iadd(remainder, b.and_(y, b.and_(b.ine(remainder, 0), b.ilt(b.xor(remainder, y), 0))))


def _ordered_not_equal(b: Builder, x: Scalar, y: Scalar) -> Scalar:
    return b.or_(b.flt(x, y), b.flt(y, x))


def derivative(axis: int, *, coarse: bool = False) -> ByComponent:
    """A quad's lanes are top left, top right, bottom left, bottom right: bit 0 is x, and bit 1 is y."""

    def swizzle(b: Builder, x: Scalar, side: int) -> Scalar:
        lanes = [(0 if coarse else lane & ~axis) | side for lane in range(4)]
        return b.quad_swizzle(x, immediate=sum(source << 2 * lane for lane, source in enumerate(lanes)))

    return lambda b, x: b.fsub(swizzle(b, x, axis), swizzle(b, x, 0))


def _width(*, coarse: bool) -> ByComponent:
    return lambda b, x: b.fadd(*(b.fabs(derivative(axis, coarse=coarse)(b, x)) for axis in (1, 2)))


_DIRECT = (
    "IAdd:iadd ISub:isub IMul:imul UDiv:udiv SDiv:idiv FAdd:fadd FSub:fsub FMul:fmul FDiv:fdiv FNegate:fneg "
    "VectorTimesScalar:fmul MatrixTimesScalar:fmul BitwiseAnd:and BitwiseOr:or BitwiseXor:xor "
    "LogicalAnd:and LogicalOr:or LogicalEqual:ieq LogicalNotEqual:xor IEqual:ieq INotEqual:ine "
    "SLessThan:ilt SLessThanEqual:ile ULessThan:ult ULessThanEqual:ule "
    "FOrdEqual:feq FUnordNotEqual:fne FOrdLessThan:flt FOrdLessThanEqual:fle"
)

BY_COMPONENT: dict[str, ByComponent] = {
    **{pair.split(":")[0]: direct(pair.split(":")[1]) for pair in _DIRECT.split()},
    "SNegate": lambda b, x: b.isub(0, x),
    "Not": lambda b, x: b.xor(x, TRUE),
    "LogicalNot": lambda b, x: b.xor(x, TRUE),
    "UMod": lambda b, x, y: b.isub(x, b.imul(b.udiv(x, y), y)),
    "SRem": _remainder,
    "SMod": _modulo,
    "FRem": lambda b, x, y: b.fsub(x, b.fmul(y, b.trunc(b.fdiv(x, y)))),
    "FMod": lambda b, x, y: b.fsub(x, b.fmul(y, b.floor(b.fdiv(x, y)))),
    "IsNan": lambda b, x: b.fne(x, x),
    "IsInf": lambda b, x: b.feq(b.fabs(x), math.inf),
    "SGreaterThan": _swapped("ilt"),
    "SGreaterThanEqual": _swapped("ile"),
    "UGreaterThan": _swapped("ult"),
    "UGreaterThanEqual": _swapped("ule"),
    "FOrdGreaterThan": _swapped("flt"),
    "FOrdGreaterThanEqual": _swapped("fle"),
    "FOrdNotEqual": _ordered_not_equal,
    "FUnordEqual": _negated(_ordered_not_equal),
    "FUnordLessThan": _negated(_swapped("fle")),
    "FUnordLessThanEqual": _negated(_swapped("flt")),
    "FUnordGreaterThan": _negated(direct("fle")),
    "FUnordGreaterThanEqual": _negated(direct("flt")),
}
for _suffix, _coarse in (("", False), ("Fine", False), ("Coarse", True)):
    BY_COMPONENT[f"DPdx{_suffix}"] = derivative(1, coarse=_coarse)
    BY_COMPONENT[f"DPdy{_suffix}"] = derivative(2, coarse=_coarse)
    BY_COMPONENT[f"Fwidth{_suffix}"] = _width(coarse=_coarse)


def _rows(matrix: Data) -> list[Scalars]:
    return [list(row) for row in zip(*matrix.columns(), strict=True)]


WHOLE: dict[str, Whole] = {
    "Dot": lambda b, x, y: [dot(b, x.scalars, y.scalars)],
    "Any": lambda b, x: [reduce(b.or_, x.scalars)],
    "All": lambda b, x: [reduce(b.and_, x.scalars)],
    "Transpose": lambda b, m: [scalar for row in _rows(m) for scalar in row],
    "MatrixTimesVector": lambda b, m, v: [dot(b, row, v.scalars) for row in _rows(m)],
    "VectorTimesMatrix": lambda b, v, m: [dot(b, v.scalars, column) for column in m.columns()],
    "MatrixTimesMatrix": lambda b, m, n: [dot(b, row, column) for column in n.columns() for row in _rows(m)],
    "OuterProduct": lambda b, x, y: [b.fmul(row, column) for column in y.scalars for row in x.scalars],
}
