"""The GLSL.std.450 instruction set, in the two kinds of table that `arithmetic` has."""

import math
import struct

from vkemu.umd.compiler.builder import Builder, Scalar
from vkemu.umd.compiler.ir import Constant
from vkemu.umd.compiler.spirv.arithmetic import ByComponent, Scalars, Whole, direct, dot
from vkemu.umd.compiler.spirv.types import Data

_SIGN = 0x80000000
_MOST_MULTIPLICATIONS = 8


def _exp(b: Builder, x: Scalar) -> Scalar:
    return b.exp2(b.fmul(x, math.log2(math.e)))


def _log(b: Builder, x: Scalar) -> Scalar:
    return b.fmul(b.log2(x), math.log(2))


def _power(b: Builder, x: Scalar, y: Scalar) -> Scalar:
    """A whole exponent is done by squaring, while that takes fewer cycles than two transcendentals."""
    exponent = struct.unpack("<f", y.bits.to_bytes(4, "little"))[0] if isinstance(y, Constant) else 0.0
    digits = f"{int(exponent):b}" if exponent >= 1 and exponent.is_integer() else ""
    if not digits or len(digits) + digits.count("1") - 2 > _MOST_MULTIPLICATIONS:
        return b.exp2(b.fmul(b.log2(x), y))
    result = x
    for digit in digits[1:]:
        result = b.fmul(result, result)
        result = b.fmul(result, x) if digit == "1" else result
    return result


def _clamp(maximum: str, minimum: str) -> ByComponent:
    return lambda b, x, low, high: b.operate(minimum, b.operate(maximum, x, low), high)


def _ignoring_nan(op: str) -> ByComponent:
    return lambda b, x, y: b.select(b.fne(y, y), x, b.operate(op, x, y))


def _smooth_step(b: Builder, low: Scalar, high: Scalar, x: Scalar) -> Scalar:
    t = b.fmin(b.fmax(b.fdiv(b.fsub(x, low), b.fsub(high, low)), 0.0), 1.0)
    return b.fmul(b.fmul(t, t), b.fma(t, -2.0, 3.0))


def _atan2(b: Builder, y: Scalar, x: Scalar) -> Scalar:
    """Reduce to the first eighth of a half turn, where the Taylor series is quick, and unfold again."""
    across, up = b.fabs(x), b.fabs(y)
    large = b.fmax(across, up)
    ratio = b.and_(b.fdiv(b.fmin(across, up), large), b.fne(large, 0.0))
    is_steep = b.flt(math.tan(math.pi / 8), ratio)
    ratio = b.select(is_steep, b.fdiv(b.fsub(ratio, 1.0), b.fadd(ratio, 1.0)), ratio)
    square = b.fmul(ratio, ratio)
    terms: Scalar = Constant.of(-1 / 15)
    for n in range(6, -1, -1):
        terms = b.fma(terms, square, (-1.0) ** n / (2 * n + 1))
    angle = b.fma(terms, ratio, b.and_(is_steep, math.pi / 4))
    angle = b.select(b.flt(across, up), b.fsub(math.pi / 2, angle), angle)
    angle = b.select(b.flt(x, 0.0), b.fsub(math.pi, angle), angle)
    return b.or_(angle, b.and_(y, _SIGN))


def _cosine_from_sine(b: Builder, x: Scalar) -> Scalar:
    return b.sqrt(b.fma(b.fneg(x), x, 1.0))


def _tanh(b: Builder, x: Scalar) -> Scalar:
    return b.fsub(1.0, b.fdiv(2.0, b.fadd(_exp(b, b.fadd(x, x)), 1.0)))


_DIRECT = (
    "Round:round RoundEven:round Trunc:trunc FAbs:fabs Floor:floor Ceil:ceil Sin:sin Cos:cos Exp2:exp2 Log2:log2 "
    "Sqrt:sqrt FMin:fmin FMax:fmax UMin:umin UMax:umax SMin:imin SMax:imax Fma:fma"
)

BY_COMPONENT: dict[str, ByComponent] = {
    **{pair.split(":")[0]: direct(pair.split(":")[1]) for pair in _DIRECT.split()},
    "SAbs": lambda b, x: b.imax(x, b.isub(0, x)),
    "FSign": lambda b, x: b.select(b.flt(0.0, x), 1.0, b.select(b.flt(x, 0.0), -1.0, x)),
    "SSign": lambda b, x: b.imin(b.imax(x, -1), 1),
    "Fract": lambda b, x: b.fsub(x, b.floor(x)),
    "Radians": lambda b, x: b.fmul(x, math.pi / 180),
    "Degrees": lambda b, x: b.fmul(x, 180 / math.pi),
    "Tan": lambda b, x: b.fdiv(b.sin(x), b.cos(x)),
    "Asin": lambda b, x: _atan2(b, x, _cosine_from_sine(b, x)),
    "Acos": lambda b, x: _atan2(b, _cosine_from_sine(b, x), x),
    "Atan": lambda b, x: _atan2(b, x, Constant.of(1.0)),
    "Atan2": _atan2,
    "Sinh": lambda b, x: b.fmul(b.fsub(_exp(b, x), _exp(b, b.fneg(x))), 0.5),
    "Cosh": lambda b, x: b.fmul(b.fadd(_exp(b, x), _exp(b, b.fneg(x))), 0.5),
    "Tanh": _tanh,
    "Asinh": lambda b, x: b.or_(_log(b, b.fadd(b.fabs(x), b.sqrt(b.fma(x, x, 1.0)))), b.and_(x, _SIGN)),
    "Acosh": lambda b, x: _log(b, b.fadd(x, b.sqrt(b.fma(x, x, -1.0)))),
    "Atanh": lambda b, x: b.fmul(_log(b, b.fdiv(b.fadd(1.0, x), b.fsub(1.0, x))), 0.5),
    "Pow": _power,
    "Exp": _exp,
    "Log": _log,
    "InverseSqrt": lambda b, x: b.fdiv(1.0, b.sqrt(x)),
    "FClamp": _clamp("fmax", "fmin"),
    "UClamp": _clamp("umax", "umin"),
    "SClamp": _clamp("imax", "imin"),
    "NMin": _ignoring_nan("fmin"),
    "NMax": _ignoring_nan("fmax"),
    "NClamp": lambda b, x, low, high: _ignoring_nan("fmin")(b, _ignoring_nan("fmax")(b, x, low), high),
    "FMix": lambda b, x, y, t: b.fadd(b.fmul(x, b.fsub(1.0, t)), b.fmul(y, t)),
    "Step": lambda b, edge, x: b.select(b.flt(x, edge), 0.0, 1.0),
    "SmoothStep": _smooth_step,
}


def _length(b: Builder, x: Scalars) -> Scalar:
    return b.fabs(x[0]) if len(x) == 1 else b.sqrt(dot(b, x, x))


def _normalize(b: Builder, x: Data) -> Scalars:
    scale = b.fdiv(1.0, _length(b, x.scalars))
    return [b.fmul(scalar, scale) for scalar in x.scalars]


def _cross(b: Builder, x: Data, y: Data) -> Scalars:
    p, q = x.scalars, y.scalars
    return [b.fsub(b.fmul(p[i], q[j]), b.fmul(q[i], p[j])) for i, j in ((1, 2), (2, 0), (0, 1))]


def _face_forward(b: Builder, normal: Data, incident: Data, reference: Data) -> Scalars:
    faces = b.flt(dot(b, reference.scalars, incident.scalars), 0.0)
    return [b.select(faces, scalar, b.fneg(scalar)) for scalar in normal.scalars]


def _reflect(b: Builder, incident: Data, normal: Data) -> Scalars:
    scale = b.fmul(dot(b, normal.scalars, incident.scalars), -2.0)
    return [b.fadd(i, b.fmul(n, scale)) for i, n in zip(incident.scalars, normal.scalars, strict=True)]


def _refract(b: Builder, incident: Data, normal: Data, ratio: Data) -> Scalars:
    eta, cosine = ratio.scalars[0], dot(b, normal.scalars, incident.scalars)
    k = b.fsub(1.0, b.fmul(b.fmul(eta, eta), b.fsub(1.0, b.fmul(cosine, cosine))))
    scale = b.fadd(b.fmul(eta, cosine), b.sqrt(k))
    pairs = zip(incident.scalars, normal.scalars, strict=True)
    return [b.select(b.flt(k, 0.0), 0.0, b.fsub(b.fmul(eta, i), b.fmul(scale, n))) for i, n in pairs]


def _cofactor(b: Builder, columns: list[Scalars], column: int, row: int) -> Scalar:
    minor = [each[:row] + each[row + 1 :] for index, each in enumerate(columns) if index != column]
    return b.fneg(_determinant(b, minor)) if (column + row) % 2 else _determinant(b, minor)


def _determinant(b: Builder, columns: list[Scalars]) -> Scalar:
    if len(columns) == 1:
        return columns[0][0]
    return dot(b, columns[0], [_cofactor(b, columns, 0, row) for row in range(len(columns))])


def _inverse(b: Builder, matrix: Data) -> Scalars:
    columns = matrix.columns()
    scale, indices = b.fdiv(1.0, _determinant(b, columns)), range(len(columns))
    return [b.fmul(_cofactor(b, columns, row, column), scale) for column in indices for row in indices]


WHOLE: dict[str, Whole] = {
    "Length": lambda b, x: [_length(b, x.scalars)],
    "Distance": lambda b, x, y: [_length(b, [b.fsub(*pair) for pair in zip(x.scalars, y.scalars, strict=True)])],
    "Normalize": _normalize,
    "Cross": _cross,
    "FaceForward": _face_forward,
    "Reflect": _reflect,
    "Refract": _refract,
    "Determinant": lambda b, m: [_determinant(b, m.columns())],
    "MatrixInverse": _inverse,
}
