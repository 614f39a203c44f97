"""Chooses the rates and the routines of a draw that asks for coarse shading."""

from vkemu.hw.command.pixel_state import PixelKeys
from vkemu.hw.command.routine_table import find, find_unit
from vkemu.hw.jit.kernel import address_of, kernel, share, zero_bytes
from vkemu.hw.memory.port import report_fault
from vkemu.hw.records.common import RoutineKind, Unit
from vkemu.hw.records.draws import DrawState, InterpolateKey, RatePath, SpreadKey
from vkemu.hw.records.graphics import CommandProcessor
from vkemu.hw.spec.binary import ShaderHeader, Varyings
from vkemu.hw.spec.formats import TexelFormat
from vkemu.hw.spec.packets import SetRateAttachment, SetShadingRate
from vkemu.hw.spec.registers import FaultKind
from vkemu.hw.spec.shading_rates import (
    MAX_FRAGMENT_BITS,
    MAX_RATE_TEXEL_BITS,
    MIN_RATE_TEXEL_BITS,
    RATES,
    RateCombiner,
    nearest_rate,
)
from vkemu.hw.surfaces import is_drawable

share(nearest_rate)


@kernel
def _is_legal(asked: SetShadingRate, attachment: SetRateAttachment) -> bool:
    surface = attachment.surface
    if max(asked.width_bits, asked.height_bits) > MAX_FRAGMENT_BITS or asked.combiner > RateCombiner.MUL.value:
        return False
    is_readable = is_drawable(surface) & (surface.format == TexelFormat.R8_UINT.value) & (surface.compressed == 0)
    is_shaped = (MIN_RATE_TEXEL_BITS <= attachment.texel_bits <= MAX_RATE_TEXEL_BITS) & (attachment.layers > 0)
    return (surface.address == 0) | is_readable & is_shaped


@kernel
def _combine(combiner: int, own: int, other: int) -> int:
    """One side, as its logarithm."""
    if combiner <= RateCombiner.REPLACE.value:
        return other if combiner else own
    if combiner == RateCombiner.MUL.value:
        return own + other
    return min(own, other) if combiner == RateCombiner.MIN.value else max(own, other)


@kernel
def _rate_table(asked: SetShadingRate, texels: int) -> int:
    """Both rates are clamped before they are combined, and the result after."""
    own, table = nearest_rate(asked.width_bits, asked.height_bits), 0
    for texel in range(texels):
        other = nearest_rate(texel >> 2, texel & 3)
        width, height = _combine(asked.combiner, own >> 2, other >> 2), _combine(asked.combiner, own & 3, other & 3)
        table |= nearest_rate(width, height) << 4 * texel
    return table


def bind_coarse(processor: CommandProcessor, state: DrawState, keys: PixelKeys, header: ShaderHeader) -> int:
    """If fragments may be coarse, this leaves in `keys.interpolate` only what is still done for each pixel."""
    port, pipeline, asked, key = processor.port, state.pipeline, state.shading_rate, keys.interpolate
    if not _is_legal(asked, state.rate_attachment):
        report_fault(port, FaultKind.ILLEGAL_STATE.value, 0)
        return 0
    if header.per_sample or state.raster.per_sample:
        pipeline.rate_path = RatePath.FINE_FOR_SAMPLE_SHADING.value
        return 0
    if header.exports_mask or header.varyings.sample_mask:
        pipeline.rate_path = RatePath.FINE_FOR_SAMPLE_MASK.value
        return 0
    is_attached = state.rate_attachment.surface.address != 0 and asked.combiner != RateCombiner.KEEP.value
    pipeline.rate_path = RatePath.FROM_ATTACHMENT.value if is_attached else RatePath.FIXED.value
    pipeline.rates = _rate_table(asked, RATES if is_attached else 1)
    if not pipeline.rates:
        return 0
    is_late, key.for_late_tests, pipeline.finds_centroids = key.for_late_tests, 0, header.varyings.centroid
    pipeline.interpolate_coarse = find(port, RoutineKind.INTERPOLATE_COARSE.value, address_of(key), InterpolateKey.SIZE)
    key.for_late_tests = is_late
    zero_bytes(address_of(key.varyings), Varyings.SIZE)
    keys.spread.outputs, keys.spread.exports_depth = header.outputs, header.exports_depth
    pipeline.spread = find(port, RoutineKind.SPREAD.value, address_of(keys.spread), SpreadKey.SIZE)
    pipeline.shade_coarse = find_unit(processor, Unit.SHADE_COARSE.value)
    return 0
