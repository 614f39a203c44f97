"""BC1 to BC5. Each is one or two halves of 8 bytes: two end points, then an index into their palette for each texel."""

from vkemu.hw.jit.kernel import address_of, kernel, zero_bytes
from vkemu.hw.records.shader_core import BlockDecoder, DecodedBlock
from vkemu.hw.shader.blocks.bits import signed, take, widen
from vkemu.hw.spec.formats import TexelFormat

_OPAQUE = 0xFF << 24


@kernel
def _add_colors(decoder: BlockDecoder, block: DecodedBlock, is_bc1: bool) -> None:
    """Four colours on a line. In BC1, end points in rising order mean three colours and transparent black."""
    first, second, palette = take(decoder, 16), take(decoder, 16), decoder.values
    has_four = first > second or not is_bc1
    palette[0] = palette[1] = palette[2] = _OPAQUE * is_bc1
    palette[3] = _OPAQUE * is_bc1 * has_four
    for part in range(3):
        bits, shift = 5 + (part & 1), (11, 5, 0)[part]
        a, b = widen(first >> shift & (1 << bits) - 1, bits), widen(second >> shift & (1 << bits) - 1, bits)
        palette[0] |= a << 8 * part
        palette[1] |= b << 8 * part
        palette[2] |= ((2 * a + b + 1) // 3 if has_four else (a + b + 1) // 2) << 8 * part
        palette[3] |= (a + 2 * b + 1) // 3 * has_four << 8 * part
    for texel in range(16):
        block.texels[texel] |= palette[take(decoder, 2)]


@kernel
def _add_channel(decoder: BlockDecoder, block: DecodedBlock, shift: int, bits: int, is_signed: bool) -> None:
    """Eight values on a line. End points in rising order mean six, then the least and the greatest that there are."""
    first, second, palette = take(decoder, 8), take(decoder, 8), decoder.values
    if is_signed:
        first, second = signed(first, 8), signed(second, 8)
    steps, one, new_one = 7 if first > second else 5, 255 >> is_signed, (1 << bits - is_signed) - 1
    palette[6], palette[7] = -new_one * is_signed, new_one
    for index in range(steps + 1):
        weight = steps if index == 1 else max(index - 1, 0)
        total = max(first, -one) * (steps - weight) + max(second, -one) * weight
        palette[index] = (2 * total * new_one + steps * one) // (2 * steps * one)
    for texel in range(16):
        block.texels[texel] |= (palette[take(decoder, 3)] & (1 << bits) - 1) << shift


def decode_bc1_to_5(decoder: BlockDecoder, block: DecodedBlock, format: int) -> int:
    decoder.position = 0
    zero_bytes(address_of(block), DecodedBlock.SIZE)
    if format >= TexelFormat.BC4_UNORM_BLOCK.value:
        is_signed = format in (TexelFormat.BC4_SNORM_BLOCK.value, TexelFormat.BC5_SNORM_BLOCK.value)
        for channel in range(2 if format >= TexelFormat.BC5_UNORM_BLOCK.value else 1):
            _add_channel(decoder, block, 16 * channel, 16, is_signed)
        return 0
    if format >= TexelFormat.BC3_UNORM_BLOCK.value:
        _add_channel(decoder, block, 24, 8, False)
    elif format >= TexelFormat.BC2_UNORM_BLOCK.value:
        for texel in range(16):
            block.texels[texel] = widen(take(decoder, 4), 4) << 24
    _add_colors(decoder, block, format < TexelFormat.BC2_UNORM_BLOCK.value)
    return 0
