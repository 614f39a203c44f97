"""Texel and vertex formats: one table, and the NumPy conversions that follow from it."""

import re
from dataclasses import dataclass
from enum import Enum, IntEnum

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Numeric(Enum):
    UNORM = "UNORM"
    SNORM = "SNORM"
    UINT = "UINT"
    SINT = "SINT"
    SFLOAT = "SFLOAT"
    SRGB = "SRGB"


class TexelFormat(IntEnum):
    """Named as in Vulkan. The name is the declaration: `LAYOUTS` is parsed from it."""

    NONE = 0
    R8_UNORM = 1
    R8G8_UNORM = 2
    R8G8B8A8_UNORM = 3
    R8G8B8A8_SNORM = 4
    R8G8B8A8_UINT = 5
    R8G8B8A8_SINT = 6
    R8G8B8A8_SRGB = 7
    B8G8R8A8_UNORM = 8
    B8G8R8A8_SRGB = 9
    R16G16_UNORM = 10
    R16G16_SNORM = 11
    R16G16B16A16_UNORM = 12
    R16_SFLOAT = 13
    R16G16_SFLOAT = 14
    R16G16B16A16_SFLOAT = 15
    R32_UINT = 16
    R32_SINT = 17
    R32_SFLOAT = 18
    R32G32_UINT = 19
    R32G32_SINT = 20
    R32G32_SFLOAT = 21
    R32G32B32_UINT = 22
    R32G32B32_SINT = 23
    R32G32B32_SFLOAT = 24
    R32G32B32A32_UINT = 25
    R32G32B32A32_SINT = 26
    R32G32B32A32_SFLOAT = 27
    D16_UNORM = 28
    D32_SFLOAT = 29


@dataclass(frozen=True)
class Channel:
    component: int  # 0 to 3 for red, green, blue and alpha. Depth is component 0.
    shift: int  # Bits from the start of the texel.
    bits: int


@dataclass(frozen=True)
class FormatLayout:
    channels: tuple[Channel, ...]
    numeric: Numeric
    is_depth: bool

    @property
    def size(self) -> int:
        return sum(channel.bits for channel in self.channels) // 8

    @property
    def is_integer(self) -> bool:
        return self.numeric in (Numeric.UINT, Numeric.SINT)

    @property
    def fits_surface(self) -> bool:
        """Tiled surfaces take texels whose size is a power of two."""
        return self.size.bit_count() == 1

    @property
    def channel_dtype(self) -> np.dtype[np.generic]:
        kind = {Numeric.SFLOAT: "f", Numeric.SNORM: "i", Numeric.SINT: "i"}.get(self.numeric, "u")
        return np.dtype(f"<{kind}{self.channels[0].bits // 8}")


def _parse(name: str) -> FormatLayout:
    packing, numeric = name.split("_")
    channels: list[Channel] = []
    for letter, bits in re.findall(r"([RGBAD])(\d+)", packing):
        channels.append(Channel("RGBAD".index(letter) % 4, sum(c.bits for c in channels), int(bits)))
    return FormatLayout(tuple(channels), Numeric(numeric), is_depth=name.startswith("D"))


LAYOUTS = {texel_format: _parse(texel_format.name) for texel_format in TexelFormat if texel_format}


def pack(texel_format: TexelFormat, colors: ArrayLike) -> NDArray[np.generic]:
    """Convert colours, with RGBA on the last axis, to the format's channels in memory order."""
    layout = LAYOUTS[texel_format]
    values = np.array(colors, np.float64)
    if layout.numeric is Numeric.SRGB:
        linear = np.clip(values[..., :3], 0, 1)
        values[..., :3] = np.where(linear <= 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)
    values = values[..., [channel.component for channel in layout.channels]]
    if layout.numeric is Numeric.SFLOAT:
        with np.errstate(over="ignore"):
            return values.astype(layout.channel_dtype)
    limits = np.iinfo(layout.channel_dtype.str)
    if layout.is_integer:
        values = np.clip(np.nan_to_num(values), limits.min, limits.max)
    else:
        values = np.rint(np.clip(np.nan_to_num(values), -1 if limits.min else 0, 1) * limits.max)
    return values.astype(layout.channel_dtype)


def unpack(texel_format: TexelFormat, texels: NDArray[np.generic]) -> NDArray[np.float64]:
    """The inverse of `pack`. Components that the format lacks read as (0, 0, 0, 1)."""
    layout = LAYOUTS[texel_format]
    values = texels.astype(np.float64)
    if not layout.is_integer and layout.numeric is not Numeric.SFLOAT:
        values = np.maximum(values / np.iinfo(layout.channel_dtype.str).max, -1)
    colors = np.zeros((*texels.shape[:-1], 4))
    colors[..., 3] = 1
    colors[..., [channel.component for channel in layout.channels]] = values
    if layout.numeric is Numeric.SRGB:
        encoded = colors[..., :3]
        colors[..., :3] = np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)
    return colors
