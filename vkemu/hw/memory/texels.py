"""Converts between a format's bits and the four components that shaders see, a wave at a time."""

from collections.abc import Sequence

from vkemu.hw.jit import maths
from vkemu.hw.jit.lanes import F32, F64, I32, U32, Value, constant
from vkemu.hw.spec.formats import (
    EXPONENT_SHIFT,
    SHARED_EXPONENT_BIAS,
    SHARED_EXPONENT_MAX,
    Channel,
    FormatLayout,
    Numeric,
)


def unpack(layout: FormatLayout, words: Sequence[Value], *, normalise: bool = True) -> list[Value]:
    """RGBA: floats, or integers for an integer format.

    Without `normalise`, UNORM components stay whole numbers, to be scaled by `unorm_scale` after filtering.
    """
    kind = I32 if layout.is_integer else F32
    components = [constant(words[0].builder, default, kind, words[0].width) for default in (0, 0, 0, 1)]
    for channel in layout.channels:
        value = _decode(
            Numeric.USCALED if layout.shares_exponent else layout.numeric, channel, words[channel.shift // 32]
        )
        if layout.shares_exponent:
            value *= _power_of_two((words[0].view(U32) >> EXPONENT_SHIFT).view(I32) - SHARED_EXPONENT_BIAS)
        elif layout.numeric is Numeric.UNORM and normalise:
            # With 24 bits, only a true division gives a float that converts back to the same number.
            value = value * unorm_scale(channel) if channel.bits <= 16 else value / float((1 << channel.bits) - 1)
        components[channel.component] = value
    return components


def unorm_scale(channel: Channel) -> float:
    return 1 / ((1 << channel.bits) - 1)


def pack(layout: FormatLayout, components: Sequence[Value]) -> list[Value]:
    if layout.shares_exponent:
        return [_share_exponent(layout, components)]
    words: dict[int, Value] = {}
    for channel in layout.channels:
        bits = _encode(layout.numeric, channel, components[channel.component]).view(U32) << channel.shift % 32
        index = channel.shift // 32
        words[index] = words[index] | bits if index in words else bits
    return list(words.values())


def _decode(numeric: Numeric, channel: Channel, word: Value) -> Value:
    shift, spare = channel.shift % 32, 32 - channel.bits
    if numeric in (Numeric.SINT, Numeric.SSCALED, Numeric.SNORM):
        signed = word.view(I32) << spare - shift >> spare
        if numeric is Numeric.SNORM:
            return (signed.to(F32) / float((1 << channel.bits - 1) - 1)).maximum(-1)
        return signed if numeric is Numeric.SINT else signed.to(F32)
    bits = (word.view(U32) >> shift & (1 << channel.bits) - 1).view(I32)
    if numeric is Numeric.SFLOAT:
        return bits.view(F32) if channel.bits == 32 else maths.half_to_float(bits)
    if numeric is Numeric.UFLOAT:  # A half without its sign and its lowest bits.
        return maths.half_to_float(bits << 15 - channel.bits)
    if numeric is Numeric.SRGB:
        encoded = bits.to(F32) * unorm_scale(channel)
        return encoded if channel.component == 3 else _srgb_to_linear(encoded)
    return bits if numeric is Numeric.UINT else bits.to(F32)


def _encode(numeric: Numeric, channel: Channel, value: Value) -> Value:
    mask = (1 << channel.bits) - 1
    if numeric is Numeric.SFLOAT:
        return value.view(U32) if channel.bits == 32 else maths.float_to_half(value.view(F32))
    if numeric is Numeric.UINT:
        return value.view(U32).minimum(mask)
    if numeric is Numeric.SINT:
        return value.view(I32).clamp(-(mask >> 1) - 1, mask >> 1) & mask
    value = value.view(F32)
    if numeric is Numeric.UFLOAT:
        return _to_small_float(value, channel.bits - 5)
    if numeric is Numeric.USCALED:
        return value.clamp(0, mask).apply("rint").to(I32)
    if numeric in (Numeric.SNORM, Numeric.SSCALED):
        value, highest = value.equals(value).select(value, 0), mask >> 1
        value = value.clamp(-1, 1) * highest if numeric is Numeric.SNORM else value.clamp(~highest, highest)
        return value.apply("rint").to(I32) & mask
    value = value.clamp(0, 1)
    if numeric is Numeric.SRGB and channel.component != 3:
        value = _linear_to_srgb(value)
    if channel.bits > 16:
        return (value.to(F64) * mask).apply("rint").to(I32)
    # Adding 2^23 leaves the nearest whole number in the mantissa.
    return value.fma(mask, 2.0**23).view(U32) & mask


def _power_of_two(exponent: Value) -> Value:
    return (exponent + 127 << 23).view(F32)


def _to_small_float(value: Value, mantissa_bits: int) -> Value:
    """An unsigned float with five bits of exponent, to nearest even. A finite value stays finite."""
    positive, dropped, infinity = value.maximum(0), 23 - mantissa_bits, 31 << mantissa_bits
    bits, rounder = positive.view(I32), 9 - mantissa_bits
    subnormal = (positive + 2.0**rounder).view(I32) - (rounder + 127 << 23)  # The addition does the rounding.
    normal = bits - (112 << 23) + (1 << dropped - 1) - 1 + (bits >> dropped & 1) >> dropped
    finite = (positive < 2.0**-14).select(subnormal, normal.minimum(infinity - 1))
    return value.differs(value).select(infinity + 1, bits.equals(0x7F800000).select(infinity, finite))


def _share_exponent(layout: FormatLayout, components: Sequence[Value]) -> Value:
    """With the least exponent that lets the largest mantissa fit."""
    red, green, blue = values = [each.view(F32).clamp(0, SHARED_EXPONENT_MAX) for each in components[:3]]
    largest = red.maximum(green).maximum(blue).maximum(2.0**-16)
    exponent = (largest.view(I32) + (1 << 14) >> 23) - 111  # Rounding to nine bits can carry into the exponent.
    word, scale = exponent << EXPONENT_SHIFT, _power_of_two(SHARED_EXPONENT_BIAS - exponent)
    for channel in layout.channels:
        word |= values[channel.component].fma(scale, 0.5).to(I32) << channel.shift
    return word.view(U32)


def _srgb_to_linear(encoded: Value) -> Value:
    curve = maths.polynomial(encoded, _SRGB_DECODE).minimum(1)
    return (encoded <= 0.04045).select(encoded * (1 / 12.92), curve)


def _linear_to_srgb(linear: Value) -> Value:
    curve = maths.polynomial(linear.apply("sqrt"), _SRGB_ENCODE)
    return (linear <= 0.0031308).select(linear * 12.92, curve)


# Least-squares fits at Chebyshev nodes to the curved part of the sRGB transfer functions. The first
# takes the encoded value, and the second the square root of the linear one.
_SRGB_DECODE = (0.000919475509, 0.0329542226, 0.513221476, 0.71014122, -0.422058979, 0.215993193, -0.0511703078)
_SRGB_ENCODE = (
    -0.0445470282,
    1.65197161,
    -2.80052721,
    8.94540514,
    -20.2695487,
    29.7086993,
    -26.6795324,
    13.3033571,
    -2.81529506,
)
