"""What numba kernels need to know about formats and surfaces."""

import numpy as np

from vkemu.hw.jit.kernel import kernel, share
from vkemu.hw.spec.compression import Metadata, slice_bytes
from vkemu.hw.spec.formats import LAYOUTS
from vkemu.hw.spec.limits import MAX_SURFACE_SIZE
from vkemu.hw.spec.state import Surface
from vkemu.hw.spec.tiling import padded_texels

share(padded_texels, slice_bytes)

_TEXEL_SIZES, _ELEMENT_SIZES, _BLOCK_SIDES = np.zeros(256, np.int64), np.zeros(256, np.int64), np.ones(256, np.int64)
_IS_DEPTH, _COMPONENTS = np.zeros(256, np.bool_), np.zeros(256, np.int64)
for _format, _layout in LAYOUTS.items():
    _IS_DEPTH[_format], _COMPONENTS[_format] = _layout.is_depth, sum(1 << each.component for each in _layout.channels)
    _TEXEL_SIZES[_format] = _layout.size if _layout.fits_surface else 0
    _ELEMENT_SIZES[_format], _BLOCK_SIDES[_format] = _layout.size, _layout.block_side


@kernel
def element_size(texel_format: int) -> int:
    """The bytes in a texel or a compressed block. 0 for a value that is no format."""
    return int(_ELEMENT_SIZES[texel_format & 255])


@kernel
def block_side(texel_format: int) -> int:
    return int(_BLOCK_SIDES[texel_format & 255])


@kernel
def texel_size(texel_format: int) -> int:
    """0 for a value that is no format of a surface that the back end can draw to."""
    return int(_TEXEL_SIZES[texel_format & 255])


@kernel
def slice_size(surface: Surface) -> int:
    return int(slice_bytes(padded_texels(surface.width, surface.height), texel_size(surface.format), surface.metadata))


@kernel
def is_drawable(surface: Surface) -> bool:
    sides_fit = (0 < surface.width <= MAX_SURFACE_SIZE) & (0 < surface.height <= MAX_SURFACE_SIZE)
    if surface.metadata == Metadata.HTILE.value:
        return sides_fit & is_depth(surface.format)
    is_known = surface.metadata == Metadata.SIGNED.value or surface.compressed <= surface.metadata <= Metadata.DCC.value
    return sides_fit & is_known & (texel_size(surface.format) != 0)


@kernel
def is_depth(texel_format: int) -> bool:
    return bool(_IS_DEPTH[texel_format & 255])


@kernel
def components_of(texel_format: int) -> int:
    """A bit for each of red, green, blue and alpha that it has."""
    return int(_COMPONENTS[texel_format & 255])
