"""What each format can be used for. It follows from the format's layout."""

from functools import cache
from typing import NamedTuple

from vkemu.errors import UnsupportedError
from vkemu.hw.spec.formats import LAYOUTS, FormatLayout, Numeric
from vkemu.umd.images import planes_of
from vkemu.umd.structures import VERTEX_FORMATS
from vkemu.umd.vk import Format, FormatFeature, ImageTiling, ImageUsage

_NONE = FormatFeature(0)
_ANY_IMAGE = (
    FormatFeature.SAMPLED_IMAGE | FormatFeature.BLIT_SRC | FormatFeature.TRANSFER_SRC | FormatFeature.TRANSFER_DST
)
_WITHOUT_FORMAT = FormatFeature.STORAGE_READ_WITHOUT_FORMAT | FormatFeature.STORAGE_WRITE_WITHOUT_FORMAT
_ANY_BUFFER = FormatFeature.VERTEX_BUFFER | FormatFeature.UNIFORM_TEXEL_BUFFER | FormatFeature.STORAGE_TEXEL_BUFFER
ATTACHMENT_FEATURES = FormatFeature.COLOR_ATTACHMENT | FormatFeature.DEPTH_STENCIL_ATTACHMENT
_RATES = FormatFeature.FRAGMENT_SHADING_RATE_ATTACHMENT
_TILED_ONLY = ATTACHMENT_FEATURES | FormatFeature.COLOR_ATTACHMENT_BLEND | _RATES  # The back end works on tiles.
FEATURES_FOR_USAGE = {  # Any one of the features will do.
    ImageUsage.STORAGE: FormatFeature.STORAGE_IMAGE,
    ImageUsage.COLOR_ATTACHMENT: FormatFeature.COLOR_ATTACHMENT,
    ImageUsage.DEPTH_STENCIL_ATTACHMENT: FormatFeature.DEPTH_STENCIL_ATTACHMENT,
    ImageUsage.INPUT_ATTACHMENT: ATTACHMENT_FEATURES,
    ImageUsage.FRAGMENT_SHADING_RATE_ATTACHMENT: _RATES,
}


class FormatProperties(NamedTuple):
    image: FormatFeature  # With the tiling that was asked about.
    buffer: FormatFeature


def format_layout(format: Format) -> FormatLayout:
    """Of the first plane, where there are two."""
    return LAYOUTS[next(iter(planes_of(format).values()))]


@cache
def format_features(format: Format, tiling: ImageTiling = ImageTiling.OPTIMAL) -> FormatProperties:
    """None at all for a format that the hardware lacks."""
    if tiling == ImageTiling.LINEAR:
        image, buffer = format_features(format)  # Only plain colour formats can be buffers, or be linear.
        return FormatProperties(image & ~_TILED_ONLY if buffer else _NONE, buffer)
    try:
        layout = format_layout(format)
    except UnsupportedError:
        return FormatProperties(_NONE, _NONE)
    image = _ANY_IMAGE
    if not layout.is_integer:
        image |= FormatFeature.SAMPLED_IMAGE_FILTER_LINEAR | FormatFeature.SAMPLED_IMAGE_FILTER_MINMAX
    if layout.is_compressed:
        return FormatProperties(image, _NONE)
    image |= FormatFeature.BLIT_DST | FormatFeature.STORAGE_IMAGE | _WITHOUT_FORMAT
    if layout.is_depth:
        image |= FormatFeature.SAMPLED_IMAGE_DEPTH_COMPARISON
    if layout.is_depth or layout.is_stencil:
        return FormatProperties(image | FormatFeature.DEPTH_STENCIL_ATTACHMENT, _NONE)
    buffer = _ANY_BUFFER | _WITHOUT_FORMAT
    if format in VERTEX_FORMATS:
        buffer |= FormatFeature.ACCELERATION_STRUCTURE_VERTEX_BUFFER
    if layout.fits_surface:
        image |= FormatFeature.COLOR_ATTACHMENT
        if not layout.is_integer and layout.numeric not in (Numeric.USCALED, Numeric.SSCALED):
            image |= FormatFeature.COLOR_ATTACHMENT_BLEND
    if format == Format.R8_UINT:
        image |= _RATES
    if [channel.bits for channel in layout.channels] == [32]:
        image |= FormatFeature.STORAGE_IMAGE_ATOMIC
        buffer |= FormatFeature.STORAGE_TEXEL_BUFFER_ATOMIC
    return FormatProperties(image, buffer)
