"""Variable-rate shading: the rules for a pipeline's rate, and for the attachment that gives each region one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING

from vkemu.api.base import brief, instance, items, member, whole_number
from vkemu.errors import UnsupportedError, ValidationError
from vkemu.hw.spec.shading_rates import MAX_FRAGMENT_BITS, MAX_RATE_TEXEL_BITS, MIN_RATE_TEXEL_BITS
from vkemu.umd.pipeline_state import ShadingRate
from vkemu.umd.vk import FragmentShadingRateCombinerOp, ImageLayout
from vkemu.umd.window import Rect

if TYPE_CHECKING:
    from vkemu.api.image import ImageView

FRAGMENT_SIDES = [1 << bits for bits in range(MAX_FRAGMENT_BITS + 1)]
TEXEL_SIZES = [(1 << bits, 1 << bits) for bits in range(MIN_RATE_TEXEL_BITS, MAX_RATE_TEXEL_BITS + 1)]


@dataclass(frozen=True)
class ShadingRateAttachment:
    """For `begin_rendering`: an R8_UINT image, where a texel is log2(width) << 2 | log2(height) for so many pixels.

    It must be in `layout` already; None is the optimal one.
    """

    view: ImageView
    texel_size: Sequence[int] = TEXEL_SIZES[0]
    _: KW_ONLY
    layout: ImageLayout | None = None


def _pair(call: str, name: str, given: object) -> tuple[int, int]:
    width, height = (whole_number(call, f"each side of {name}", side) for side in items(call, name, given, 2))
    return width, height


def checked_rate(call: str, given: object) -> ShadingRate:
    rate = instance(call, "shading_rate", given, ShadingRate)
    size = _pair(call, "fragment_size", rate.fragment_size)
    if not set(size) <= set(FRAGMENT_SIDES):
        raise ValidationError(f"{call}: each side of fragment_size must be one of {FRAGMENT_SIDES}, but it is {size}.")
    given_ops = items(call, "combiner_ops", rate.combiner_ops, 2)
    first, second = (member(call, FragmentShadingRateCombinerOp, each) for each in given_ops)
    if first is not FragmentShadingRateCombinerOp.KEEP:
        raise UnsupportedError(f"per-primitive shading rates, which {brief(first)} as the first of combiner_ops needs")
    return ShadingRate(size, combiner_ops=(first, second))


def checked_texel_side(call: str, given: object) -> int:
    if (size := _pair(call, "the shading rate's texel size", given)) not in TEXEL_SIZES:
        raise ValidationError(f"{call}: the shading rate's texel size must be one of {TEXEL_SIZES}, not {size}.")
    return size[0]


def check_coverage(call: str, view: ImageView, side: int, area: Rect, layers: int) -> None:
    width, height = (-(-(area[axis] + area[axis + 2]) // side) for axis in (0, 1))
    if view.size[0] < width or view.size[1] < height or 1 < len(view.layers) < layers:
        raise ValidationError(
            f"{call}: at {side}x{side} pixels each, the area {tuple(area)} needs {width}x{height} shading rates in "
            f"{'1 layer' if layers == 1 else f'1 or {layers} layers'}, but {view} has {view.size[0]}x{view.size[1]} "
            f"in {len(view.layers)}. Use a larger view, or larger texels."
        )
