"""Dot products of integer vectors, or of the four bytes of a word, with an optional saturating sum."""

from functools import reduce

from vkemu.umd.compiler.builder import Builder, Scalar
from vkemu.umd.compiler.spirv.module import Op
from vkemu.umd.compiler.spirv.numbers import bitcast, convert, narrow, widen
from vkemu.umd.compiler.spirv.types import Data, Type
from vkemu.umd.compiler.spirv.values import Handler, Values

_BYTES = Type("vector", (Type("uint", bits=8),), 4)
_SIGNS = {"S": (True, True), "U": (False, False), "SU": (True, False)}  # Whether each of the two vectors is signed.


def _components(b: Builder, vector: Data, result: Type, *, signed: bool) -> list[Scalar]:
    if vector.type.scalar.kind not in ("int", "uint"):
        raise ValueError(f"it works on ints, not on a {vector.type}")
    if vector.type.kind != "vector":
        vector = Data(_BYTES, bitcast(b, vector, _BYTES))
    return [convert(b, x, vector.type.scalar, result, signed=signed) for x in vector.scalars]


def _saturating_add(b: Builder, x: Scalar, y: Scalar, type: Type, *, signed: bool) -> Scalar:
    """`y` is first held to what `x` leaves room for, so nothing overflows."""
    if not signed:
        return b.iadd(x, b.umin(y, b.isub((1 << type.bits) - 1, x)))
    x, y = (widen(b, each, type, signed=True) for each in (x, y))
    largest = (1 << type.bits - 1) - 1
    least, most = b.isub(~largest, b.imin(x, 0)), b.isub(largest, b.imax(x, 0))
    return narrow(b, b.iadd(x, b.imin(b.imax(y, least), most)), type)


def _dot(values: Values, op: Op) -> list[Scalar]:
    b, result, signs = values.builder, values.type(op.type), _SIGNS[op.name.partition("Dot")[0]]
    x, y = (_components(b, values.data(op.operands[at]), result, signed=signs[at]) for at in (0, 1))
    total = narrow(b, reduce(b.iadd, [b.imul(*pair) for pair in zip(x, y, strict=True)]), result)
    if op.name.endswith("AccSat"):
        total = _saturating_add(b, total, values.scalar(op.operands[2]), result, signed=signs[0])
    return [total]


HANDLERS: dict[str, Handler] = {f"{signs}Dot{suffix}": _dot for signs in _SIGNS for suffix in ("", "AccSat")}
