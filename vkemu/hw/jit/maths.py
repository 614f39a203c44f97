"""Transcendentals and half floats from basic operations, so that every host gives the same bits.

LLVM's own `sin` or `exp2` would call the C library once for each lane.
"""

import math
from collections.abc import Sequence

from vkemu.hw.jit.lanes import F32, I32, U32, Value

_LN2 = math.log(2)
_ROUNDER = 1.5 * 2.0**23  # Adding it rounds to a whole number, which is left in the lowest bits.


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Horner's rule. The constant term comes first."""
    result = x.fma(coefficients[-1], coefficients[-2])
    for coefficient in reversed(coefficients[:-2]):
        result = result.fma(x, coefficient)
    return result


def exp2(x: Value) -> Value:
    """2^x = 2^whole * 2^fraction. Results below the smallest normal number flush to zero."""
    bounded = x.clamp(-127.0, 129.0)
    whole = bounded.apply("rint")
    series = polynomial(bounded - whole, [_LN2**n / math.factorial(n) for n in range(8)])
    exponent = whole.to(I32)
    half = exponent >> 1  # Scale twice, because 2^128 is no float though 2^127.9 is.
    result = series * ((half + 127) << 23).view(F32) * ((exponent - half + 127) << 23).view(F32)
    return (x >= -126.0).select(result, x.differs(x).select(x, 0.0))


def log2(x: Value) -> Value:
    """log2(m * 2^e) = e + log2(m), with m near 1, by the series of artanh. Subnormals count as zero."""
    bits = x.view(I32)
    exponent = (bits - 0x3F3504F3) >> 23  # That is sqrt(1/2), so m lies between it and sqrt(2).
    mantissa = (bits - (exponent << 23)).view(F32)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    series = polynomial(ratio * ratio, [2 / _LN2 / (2 * n + 1) for n in range(5)])
    result = ratio.fma(series, exponent.to(F32))
    special = (x < 0.0).select(math.nan, (x < 1.0).select(-math.inf, x))
    return ((x >= 2.0**-126) & (x < math.inf)).select(result, special)


def sine(x: Value, half_turns: float = 0.0) -> Value:
    """sin(x + half_turns * pi). The error grows with x, from 2e-7 near zero, as it does on a GPU."""
    shifted = x.fma(1 / math.pi, half_turns) + _ROUNDER
    multiple = shifted - _ROUNDER - half_turns
    pi_high = 3.1415927410125732  # Pi as a float; the second step takes off its rounding error.
    angle = multiple.fma(pi_high - math.pi, multiple.fma(-pi_high, x))
    result = angle * polynomial(angle * angle, [(-1) ** n / math.factorial(2 * n + 1) for n in range(6)])
    result = (result > 1).select(1, result)  # Unlike `clamp`, these two keep a NaN.
    result = (result < -1).select(-1, result)
    return (result.view(I32) ^ shifted.view(I32) << 31).view(F32)


def half_to_float(bits: Value) -> Value:
    """From the low 16 bits of a 32-bit integer."""
    bits = bits.view(U32)
    magnitude = (bits & 0x7FFF) << 13
    finite = (magnitude.view(F32) * 2.0**112).view(U32)
    return ((magnitude >= 0x7C00 << 13).select(magnitude | 0x7F800000, finite) | (bits & 0x8000) << 16).view(F32)


def float_to_half(x: Value) -> Value:
    """Round to nearest even."""
    bits = x.view(U32)
    magnitude = bits & 0x7FFFFFFF
    subnormal = (magnitude.view(F32) + 0.5).view(U32) - 0x3F000000  # The addition rounds to units of 2^-24.
    normal = (magnitude - (112 << 23) + 0xFFF + (magnitude >> 13 & 1)) >> 13
    finite = (magnitude < 113 << 23).select(subnormal, normal.minimum(0x7C00))
    return (magnitude > 0x7F800000).select(0x7E00, finite) | (bits >> 16 & 0x8000)
