"""Texel and vertex formats: one table, and the NumPy conversions that follow from it."""

import re
from dataclasses import dataclass, replace
from enum import Enum, IntEnum

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Numeric(Enum):
    UNORM = "UNORM"
    SNORM = "SNORM"
    USCALED = "USCALED"
    SSCALED = "SSCALED"
    UINT = "UINT"
    SINT = "SINT"
    UFLOAT = "UFLOAT"
    SFLOAT = "SFLOAT"
    SRGB = "SRGB"


class TexelFormat(IntEnum):
    """Named as in Vulkan. The name is the declaration: `LAYOUTS` is parsed from it."""

    NONE = 0
    R4G4_UNORM_PACK8 = 1
    R4G4B4A4_UNORM_PACK16 = 2
    B4G4R4A4_UNORM_PACK16 = 3
    R5G6B5_UNORM_PACK16 = 4
    B5G6R5_UNORM_PACK16 = 5
    R5G5B5A1_UNORM_PACK16 = 6
    B5G5R5A1_UNORM_PACK16 = 7
    A1R5G5B5_UNORM_PACK16 = 8
    R8_UNORM = 9
    R8_SNORM = 10
    R8_USCALED = 11
    R8_SSCALED = 12
    R8_UINT = 13
    R8_SINT = 14
    R8_SRGB = 15
    R8G8_UNORM = 16
    R8G8_SNORM = 17
    R8G8_USCALED = 18
    R8G8_SSCALED = 19
    R8G8_UINT = 20
    R8G8_SINT = 21
    R8G8_SRGB = 22
    R8G8B8_UNORM = 23
    R8G8B8_SNORM = 24
    R8G8B8_USCALED = 25
    R8G8B8_SSCALED = 26
    R8G8B8_UINT = 27
    R8G8B8_SINT = 28
    R8G8B8_SRGB = 29
    B8G8R8_UNORM = 30
    B8G8R8_SNORM = 31
    B8G8R8_USCALED = 32
    B8G8R8_SSCALED = 33
    B8G8R8_UINT = 34
    B8G8R8_SINT = 35
    B8G8R8_SRGB = 36
    R8G8B8A8_UNORM = 37
    R8G8B8A8_SNORM = 38
    R8G8B8A8_USCALED = 39
    R8G8B8A8_SSCALED = 40
    R8G8B8A8_UINT = 41
    R8G8B8A8_SINT = 42
    R8G8B8A8_SRGB = 43
    B8G8R8A8_UNORM = 44
    B8G8R8A8_SNORM = 45
    B8G8R8A8_USCALED = 46
    B8G8R8A8_SSCALED = 47
    B8G8R8A8_UINT = 48
    B8G8R8A8_SINT = 49
    B8G8R8A8_SRGB = 50
    A8B8G8R8_UNORM_PACK32 = 51
    A8B8G8R8_SNORM_PACK32 = 52
    A8B8G8R8_USCALED_PACK32 = 53
    A8B8G8R8_SSCALED_PACK32 = 54
    A8B8G8R8_UINT_PACK32 = 55
    A8B8G8R8_SINT_PACK32 = 56
    A8B8G8R8_SRGB_PACK32 = 57
    A2R10G10B10_UNORM_PACK32 = 58
    A2R10G10B10_SNORM_PACK32 = 59
    A2R10G10B10_USCALED_PACK32 = 60
    A2R10G10B10_SSCALED_PACK32 = 61
    A2R10G10B10_UINT_PACK32 = 62
    A2R10G10B10_SINT_PACK32 = 63
    A2B10G10R10_UNORM_PACK32 = 64
    A2B10G10R10_SNORM_PACK32 = 65
    A2B10G10R10_USCALED_PACK32 = 66
    A2B10G10R10_SSCALED_PACK32 = 67
    A2B10G10R10_UINT_PACK32 = 68
    A2B10G10R10_SINT_PACK32 = 69
    R16_UNORM = 70
    R16_SNORM = 71
    R16_USCALED = 72
    R16_SSCALED = 73
    R16_UINT = 74
    R16_SINT = 75
    R16_SFLOAT = 76
    R16G16_UNORM = 77
    R16G16_SNORM = 78
    R16G16_USCALED = 79
    R16G16_SSCALED = 80
    R16G16_UINT = 81
    R16G16_SINT = 82
    R16G16_SFLOAT = 83
    R16G16B16_UNORM = 84
    R16G16B16_SNORM = 85
    R16G16B16_USCALED = 86
    R16G16B16_SSCALED = 87
    R16G16B16_UINT = 88
    R16G16B16_SINT = 89
    R16G16B16_SFLOAT = 90
    R16G16B16A16_UNORM = 91
    R16G16B16A16_SNORM = 92
    R16G16B16A16_USCALED = 93
    R16G16B16A16_SSCALED = 94
    R16G16B16A16_UINT = 95
    R16G16B16A16_SINT = 96
    R16G16B16A16_SFLOAT = 97
    R32_UINT = 98
    R32_SINT = 99
    R32_SFLOAT = 100
    R32G32_UINT = 101
    R32G32_SINT = 102
    R32G32_SFLOAT = 103
    R32G32B32_UINT = 104
    R32G32B32_SINT = 105
    R32G32B32_SFLOAT = 106
    R32G32B32A32_UINT = 107
    R32G32B32A32_SINT = 108
    R32G32B32A32_SFLOAT = 109
    B10G11R11_UFLOAT_PACK32 = 122
    E5B9G9R9_UFLOAT_PACK32 = 123
    D16_UNORM = 124
    X8_D24_UNORM_PACK32 = 125
    D32_SFLOAT = 126
    S8_UINT = 127
    BC1_RGB_UNORM_BLOCK = 131
    BC1_RGB_SRGB_BLOCK = 132
    BC1_RGBA_UNORM_BLOCK = 133
    BC1_RGBA_SRGB_BLOCK = 134
    BC2_UNORM_BLOCK = 135
    BC2_SRGB_BLOCK = 136
    BC3_UNORM_BLOCK = 137
    BC3_SRGB_BLOCK = 138
    BC4_UNORM_BLOCK = 139
    BC4_SNORM_BLOCK = 140
    BC5_UNORM_BLOCK = 141
    BC5_SNORM_BLOCK = 142
    BC6H_UFLOAT_BLOCK = 143
    BC6H_SFLOAT_BLOCK = 144
    BC7_UNORM_BLOCK = 145
    BC7_SRGB_BLOCK = 146
    A4R4G4B4_UNORM_PACK16 = 147
    A4B4G4R4_UNORM_PACK16 = 148


BLOCK_SIDE = 4  # Of a compressed format's blocks, in texels.
EXPONENT_SHIFT = 27  # Of the exponent that E5B9G9R9's channels share.
SHARED_EXPONENT_BIAS = 15 + 9  # A channel is its nine bits, as a whole number, times 2^(exponent - this).
SHARED_EXPONENT_MAX = 511 * 2.0 ** (31 - SHARED_EXPONENT_BIAS)


@dataclass(frozen=True)
class Channel:
    component: int  # 0 to 3 for red, green, blue and alpha. Depth and stencil are component 0.
    shift: int  # Bits from the start of the texel.
    bits: int


@dataclass(frozen=True)
class FormatLayout:
    """An *element* is what memory holds: a texel, or a compressed format's block."""

    channels: tuple[Channel, ...]  # For a compressed format, those of a texel once it is decoded.
    numeric: Numeric
    size: int  # Of an element, in bytes.
    is_depth: bool = False
    is_stencil: bool = False
    is_packed: bool = False  # The channels are bit fields of one word.
    shares_exponent: bool = False
    block_side: int = 1

    @property
    def is_integer(self) -> bool:
        return self.numeric in (Numeric.UINT, Numeric.SINT)

    @property
    def is_float(self) -> bool:
        return self.numeric in (Numeric.UFLOAT, Numeric.SFLOAT)

    @property
    def is_signed(self) -> bool:
        return self.numeric in (Numeric.SNORM, Numeric.SSCALED, Numeric.SINT, Numeric.SFLOAT)

    @property
    def is_compressed(self) -> bool:
        return self.block_side > 1

    @property
    def fits_surface(self) -> bool:
        """The back end takes texels whose size is a power of two, and whose channels it can write one by one."""
        return self.size.bit_count() == 1 and not (self.is_compressed or self.shares_exponent)

    @property
    def channel_dtype(self) -> np.dtype[np.generic]:
        """Of the items of an element in an array: its channels, its one packed word, or a block's bytes."""
        if self.is_packed or self.is_compressed:
            return np.dtype(f"<u{self.size if self.is_packed else 1}")
        return np.dtype(f"<{'f' if self.is_float else 'i' if self.is_signed else 'u'}{self.channels[0].bits // 8}")


# Each compressed family's bytes in a block, and the channels that the texture unit decodes a texel to.
_FAMILIES = {
    "BC1_RGB": (8, "R8G8B8"),
    "BC1_RGBA": (8, "R8G8B8A8"),
    "BC2": (16, "R8G8B8A8"),
    "BC3": (16, "R8G8B8A8"),
    "BC4": (8, "R16"),
    "BC5": (16, "R16G16"),
    "BC6H": (16, "R16G16B16"),
    "BC7": (16, "R8G8B8A8"),
}


def _parse(name: str) -> FormatLayout:
    packing, numeric = re.sub(r"_(PACK\d+|BLOCK)$", "", name).rsplit("_", 1)
    if packing in _FAMILIES:
        size, decoded = _FAMILIES[packing]
        return replace(_parse(f"{decoded}_{numeric.replace('UFLOAT', 'SFLOAT')}"), size=size, block_side=BLOCK_SIDE)
    fields, is_packed = re.findall(r"([A-Z])(\d+)", packing), "PACK" in name
    channels, shift = [], 0
    for letter, bits in reversed(fields) if is_packed else fields:  # A packed name starts at the highest bit.
        if letter not in "XE":
            channels.append(Channel(max("RGBA".find(letter), 0), shift, int(bits)))
        shift += int(bits)
    return FormatLayout(
        tuple(channels), Numeric(numeric), shift // 8, "D" in packing, "S" in packing, is_packed, "E" in packing
    )


LAYOUTS = {texel_format: _parse(texel_format.name) for texel_format in TexelFormat if texel_format}

# For each size of element, a format that moves its bits unchanged.
RAW_FORMATS = {
    layout.size: texel_format
    for texel_format, layout in LAYOUTS.items()
    if layout.numeric is Numeric.UINT and texel_format.name.startswith("R")
}


def pack(texel_format: TexelFormat, colors: ArrayLike) -> NDArray[np.generic]:
    """Convert colours, with RGBA on the last axis, to the format's channels in memory order, or to its packed word."""
    layout, values = _uncompressed(texel_format), np.array(colors, np.float64)
    if layout.numeric is Numeric.SRGB:
        linear = np.clip(values[..., :3], 0, 1)
        values[..., :3] = np.where(linear <= 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)
    values = values[..., [channel.component for channel in layout.channels]]
    if layout.numeric is Numeric.SFLOAT:
        with np.errstate(over="ignore"):
            return values.astype(layout.channel_dtype, order="C")
    shifts, bits = _fields(layout)
    exponent = np.zeros(1, np.int64)
    if layout.shares_exponent:
        values, exponent = _share_exponent(values)
    elif layout.numeric is Numeric.UFLOAT:
        values = _to_small_float(values, bits - 5)
    else:
        highest, values = (1 << bits - layout.is_signed) - 1, np.nan_to_num(values)
        if _is_normalised(layout):
            values = np.clip(values, -layout.is_signed, 1) * highest
        values = np.clip(values if layout.is_integer else np.rint(values), ~highest * layout.is_signed, highest)
    whole = values.astype(np.int64)
    if layout.is_packed:
        whole = ((whole & (1 << bits) - 1) << shifts).sum(-1, keepdims=True) | exponent << EXPONENT_SHIFT
    return whole.astype(layout.channel_dtype, order="C")


def unpack(texel_format: TexelFormat, texels: NDArray[np.generic]) -> NDArray[np.float64]:
    """The inverse of `pack`. Components that the format lacks read as (0, 0, 0, 1)."""
    layout = _uncompressed(texel_format)
    shifts, bits = _fields(layout)
    values = texels.astype(np.float64)
    if layout.is_packed:
        word = texels.astype(np.int64)
        fields = word >> shifts & (1 << bits) - 1
        values = (fields - (fields >> bits - 1 << bits) * layout.is_signed).astype(np.float64)
        if layout.shares_exponent:
            values *= 2.0 ** ((word >> EXPONENT_SHIFT) - SHARED_EXPONENT_BIAS)
        elif layout.numeric is Numeric.UFLOAT:  # These are halves without the sign and the lowest bits.
            values = (fields << 15 - bits).astype(np.uint16).view(np.float16).astype(np.float64)
    if _is_normalised(layout):
        values = np.maximum(values / ((1 << bits - layout.is_signed) - 1), -1)
    colors = np.zeros((*texels.shape[:-1], 4))
    colors[..., 3] = 1
    colors[..., [channel.component for channel in layout.channels]] = values
    if layout.numeric is Numeric.SRGB:
        encoded = colors[..., :3]
        colors[..., :3] = np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)
    return colors


def _uncompressed(texel_format: TexelFormat) -> FormatLayout:
    if LAYOUTS[texel_format].is_compressed:
        raise ValueError(f"only the texture unit converts {texel_format.name}")
    return LAYOUTS[texel_format]


def _is_normalised(layout: FormatLayout) -> bool:
    return layout.numeric in (Numeric.UNORM, Numeric.SNORM, Numeric.SRGB)


def _fields(layout: FormatLayout) -> NDArray[np.int64]:
    """The channels' shifts, and their widths."""
    return np.array([(channel.shift, channel.bits) for channel in layout.channels], np.int64).T


def _to_small_float(values: NDArray[np.float64], mantissa_bits: NDArray[np.int64]) -> NDArray[np.float64]:
    """The bits of unsigned floats with five bits of exponent. A finite value stays finite."""
    infinity = 31 << mantissa_bits
    finite = np.clip(np.nan_to_num(values), 0, 2.0**16)
    exponent = np.frexp(np.maximum(finite, 2.0**-14))[1] - 1
    bits = np.rint(np.ldexp(finite, mantissa_bits - exponent)) + (exponent + 14 << mantissa_bits)
    return np.select([np.isnan(values), values == np.inf], [infinity + 1, infinity], np.minimum(bits, infinity - 1))


def _share_exponent(values: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """The mantissas, and the least exponent that lets the largest of them fit."""
    values = np.clip(np.nan_to_num(values), 0, SHARED_EXPONENT_MAX)
    largest = values.max(-1, keepdims=True)
    exponent = np.frexp(np.maximum(largest, 2.0**-16))[1].astype(np.int64) + 15
    exponent += np.ldexp(largest, SHARED_EXPONENT_BIAS - exponent) >= 511.5
    return np.floor(np.ldexp(values, SHARED_EXPONENT_BIAS - exponent) + 0.5), exponent
