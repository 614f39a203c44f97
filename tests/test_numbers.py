"""Every width of number, conversions between them, and the functions on bits, against NumPy and Python."""

import numpy as np
import pytest

from tests.computing import GLSL_TYPES, compute

COUNT = 64


def results_of(renderer, glsl, expressions, dtype, **arrays):
    names = " ".join(f"{GLSL_TYPES[array.dtype.str[1:]]} {name} = {name}s[i];" for name, array in arrays.items())
    lines = " ".join(f"o[{COUNT * row} + i] = {GLSL_TYPES[dtype]}({text});" for row, text in enumerate(expressions))
    helpers = "uint high, carry; int signed_high, signed_low, exponent; double whole;"
    buffers = {f"{name}s": array for name, array in arrays.items()}
    return compute(
        renderer,
        glsl,
        names + lines,
        COUNT,
        declarations=helpers,
        o=np.zeros((len(expressions), COUNT), dtype),
        **buffers,
    )


def random_integers(dtype, seed):
    limits = np.iinfo(dtype)
    values = np.random.default_rng(seed).integers(limits.min, limits.max, COUNT, dtype, endpoint=True)
    values[:16] >>= limits.bits - 5
    return np.where(values == 0, 1, values).astype(dtype)


@pytest.mark.parametrize("dtype", [f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)])
def test_integer_arithmetic_wraps_at_its_width(renderer, glsl, dtype):
    a, b = random_integers(dtype, 0), random_integers(dtype, 1)[::-1]
    quotients = [
        abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1) for x, y in zip(a.tolist(), b.tolist(), strict=True)
    ]
    cases = {
        "a * b + a - b": a * b + a - b,
        "a / b": np.array(quotients, dtype),
        "a % b": a % b,
        "(a >> 3) ^ (~b << 5)": (a >> 3) ^ (~b << 5),
        "min(a, b) - max(a, -b)": np.minimum(a, b) - np.maximum(a, -b),
        "a < b": a < b,
        "a + b == b + a": np.ones(COUNT),
    }
    for (text, expected), row in zip(cases.items(), results_of(renderer, glsl, cases, dtype, a=a, b=b), strict=True):
        assert np.array_equal(row, expected), text


@pytest.mark.parametrize("dtype", ["f2", "f8"])
def test_float_arithmetic_rounds_at_its_width(renderer, glsl, dtype):
    a, b = np.random.default_rng(0).normal(0, 9, (2, COUNT)).astype(dtype)
    cases = {"a + b": a + b, "a * b": a * b, "a / b": a / b, "sqrt(abs(a))": np.sqrt(abs(a)), "floor(a)": np.floor(a)}
    cases |= {"step(a, b)": b >= a, "sign(a)": np.sign(a), "min(a, -b)": np.minimum(a, -b), "a >= b": a >= b}
    for (text, expected), row in zip(cases.items(), results_of(renderer, glsl, cases, dtype, a=a, b=b), strict=True):
        assert np.array_equal(row, expected), text


@pytest.mark.parametrize("target", GLSL_TYPES)
def test_conversions_between_all_types(renderer, glsl, target):
    floats = np.random.default_rng(0).uniform(0 if target[0] == "u" else -120, 120, COUNT)
    arrays = {
        f"x{dtype}": floats.astype(dtype) if dtype[0] == "f" else random_integers(dtype, 2) for dtype in GLSL_TYPES
    }
    with np.errstate(over="ignore"):
        expected = [array.astype(target) for array in arrays.values()]
    assert np.array_equal(results_of(renderer, glsl, arrays, target, **arrays), expected)


@pytest.mark.parametrize("dtype", ["u1", "i2", "i8", "u8"])
def test_bits_are_counted_and_found_at_every_width(renderer, glsl, dtype):
    a, bits = random_integers(dtype, 3), 8 * int(dtype[1])
    a[16:32] <<= bits // 2
    a[0] = 0
    cases = {
        "bitCount(a)": lambda a: (a % 2**bits).bit_count(),
        "findLSB(a)": lambda a: (a & -a).bit_length() - 1,
        "findMSB(a)": lambda a: max(a, ~a).bit_length() - 1,
    }
    for (text, expected), row in zip(cases.items(), results_of(renderer, glsl, cases, "i4", a=a), strict=True):
        assert row.tolist() == [expected(x) for x in a.tolist()], text


def test_functions_on_bits(renderer, glsl):
    a, b = random_integers("u4", 0), random_integers("u4", 1)

    def signed(x):
        return x - (x >> 31 << 32)

    cases = {
        "bitCount(a)": lambda a, b: a.bit_count(),
        "bitfieldReverse(a)": lambda a, b: int(f"{a:032b}"[::-1], 2),
        "findLSB(a & ~1u)": lambda a, b: (a & ~1 & -(a & ~1)).bit_length() - 1,
        "findMSB(int(a))": lambda a, b: max(signed(a), ~signed(a)).bit_length() - 1,
        "bitfieldExtract(a, int(b & 15), int(b >> 28))": lambda a, b: a >> (b & 15) & (1 << (b >> 28)) - 1,
        "bitfieldExtract(int(a), 20, 12)": lambda a, b: signed(a) >> 20,
        "bitfieldInsert(a, b, 8, 12) + bitfieldInsert(a, b, 0, 32)": lambda a, b: (a & ~0xFFF00 | b << 8 & 0xFFF00) + b,
        "uaddCarry(a, b, carry) + 7 * carry": lambda a, b: a + b + 7 * (a + b >> 32),
        "usubBorrow(a, b, carry) + 7 * carry": lambda a, b: a - b + 7 * (a < b),
        "(umulExtended(a, b, high, carry), high)": lambda a, b: a * b >> 32,
        "(imulExtended(int(a), int(b), signed_high, signed_low), signed_high)": lambda a, b: (
            signed(a) * signed(b) >> 32
        ),
        "packUnorm4x8(unpackUnorm4x8(a).wzyx)": lambda a, b: int.from_bytes(a.to_bytes(4, "big"), "little"),
        "packSnorm2x16(unpackSnorm2x16(a | 0x10001u))": lambda a, b: a | 0x10001,
        "packHalf2x16(unpackHalf2x16(a & 0xBFFFBFFFu).yx)": lambda a, b: (a >> 16 | a << 16) & 0xBFFFBFFF,
        "pack32(unpack8(a).yxwz)": lambda a, b: (a & 0xFF00FF) << 8 | a >> 8 & 0xFF00FF,
        "unpack16(pack64(uvec2(a, b))).z": lambda a, b: b & 0xFFFF,
        "(frexp(float(a >> 8 | 1u), exponent), exponent)": lambda a, b: (a >> 8 | 1).bit_length(),
        "unpackDouble2x32(-packDouble2x32(uvec2(a, b >> 2))).y": lambda a, b: b >> 2 | 1 << 31,
        "ldexp(double(a), -int(b & 7))": lambda a, b: a >> (b & 7),
        "modf(double(a) / 16.0, whole) * 16.0 + whole": lambda a, b: a % 16 + a // 16,
    }
    for (text, expected), row in zip(cases.items(), results_of(renderer, glsl, cases, "u4", a=a, b=b), strict=True):
        assert row.tolist() == [expected(x, y) % 2**32 for x, y in zip(a.tolist(), b.tolist(), strict=True)], text


def test_narrowing_a_wide_number_rounds_only_once(renderer, glsl):
    """Each value is at a tie of the narrow type, or so near that a step in between would make it one."""
    steps = [(sign, odd, nudge) for sign in (1, -1) for odd in (1, 3) for nudge in (-1, 0, 1)]
    doubles = [sign * (1 + odd * 2**-11 + nudge * 2**-40) for sign, odd, nudge in steps]
    halves = [sign * (1 + (odd + (nudge or odd - 2)) * 2**-11) for sign, odd, nudge in steps]
    doubles, halves = [*doubles, 1e300, -1e-300, np.inf, np.nan], [*halves, np.inf, -0.0, np.inf, np.nan]
    (found,) = results_of(renderer, glsl, ["a"], "f2", a=np.resize(doubles, COUNT))
    assert np.array_equal(found, np.resize(halves, COUNT), equal_nan=True)
    for dtype, top in (("i8", 62), ("i8", 54), ("u8", 63)):
        own = [each for each in steps if each[0] > 0 or dtype == "i8"]
        integers = np.array([sign * (2**top + odd * 2 ** (top - 24) + nudge) for sign, odd, nudge in own], dtype)
        floats = [sign * (2.0**top + (odd + (nudge or odd - 2)) * 2.0 ** (top - 24)) for sign, odd, nudge in own]
        (found,) = results_of(renderer, glsl, ["a"], "f4", a=np.resize(integers, COUNT))
        assert np.array_equal(found, np.resize(floats, COUNT))
