"""What numba kernels need to know about formats and surfaces."""

import numpy as np

from vkemu.hw.jit.kernel import kernel, share
from vkemu.hw.spec.descriptors import MAX_RESOURCE_BYTES
from vkemu.hw.spec.formats import LAYOUTS
from vkemu.hw.spec.limits import MAX_SURFACE_SIZE
from vkemu.hw.spec.state import Rectangle, Surface
from vkemu.hw.spec.tiling import padded_texels

share(padded_texels)

_TEXEL_SIZES, _ELEMENT_SIZES, _BLOCK_SIDES = np.zeros(256, np.int64), np.zeros(256, np.int64), np.ones(256, np.int64)
for _format, _layout in LAYOUTS.items():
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
def surface_size(surface: Surface) -> int:
    return int(padded_texels(surface.width, surface.height)) * texel_size(surface.format)


@kernel
def contains(surface: Surface, rectangle: Rectangle) -> bool:
    """Whether the surface is legal, and the rectangle lies in it."""
    return (
        0 < surface_size(surface) <= MAX_RESOURCE_BYTES
        and rectangle.right <= surface.width <= MAX_SURFACE_SIZE
        and rectangle.bottom <= surface.height <= MAX_SURFACE_SIZE
    )
