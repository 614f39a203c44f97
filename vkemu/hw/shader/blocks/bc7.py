"""BC7: eight modes that trade subsets and alpha against precision. A mode's number is the block's lowest set bit."""

import numpy as np

from vkemu.hw.jit.kernel import address_of, kernel, lowest_bit, zero_bytes
from vkemu.hw.records.shader_core import BlockDecoder, DecodedBlock
from vkemu.hw.shader.blocks.bits import take, widen
from vkemu.hw.shader.blocks.partitions import interpolate, is_anchor, subset_of

# From the Khronos Data Format Specification. After the number of subsets, each column is a number of bits.
_SUBSETS, _PARTITION, _ROTATION, _SWAP, _COLOR, _ALPHA, _OWN_LOW, _SHARED_LOW, _INDEX, _SECOND_INDEX = range(10)
_MODES = np.array(
    [
        [3, 4, 0, 0, 4, 0, 1, 0, 3, 0],
        [2, 6, 0, 0, 6, 0, 0, 1, 3, 0],
        [3, 6, 0, 0, 5, 0, 0, 0, 2, 0],
        [2, 6, 0, 0, 7, 0, 1, 0, 2, 0],
        [1, 0, 2, 1, 5, 6, 0, 0, 2, 3],
        [1, 0, 2, 0, 7, 8, 0, 0, 2, 2],
        [1, 0, 0, 0, 7, 7, 1, 0, 4, 0],
        [2, 6, 0, 0, 5, 5, 1, 0, 2, 0],
    ]
)


@kernel
def _read_end_points(decoder: BlockDecoder, mode: int) -> None:
    """Leaves component c of end point e, with eight bits, in `values[4 * e + c]`."""
    values, count, low = decoder.values, 2 * _MODES[mode, _SUBSETS], 0
    own, shared = _MODES[mode, _OWN_LOW], _MODES[mode, _SHARED_LOW]
    for part in range(4):
        for point in range(count):
            values[4 * point + part] = take(decoder, _MODES[mode, _ALPHA if part == 3 else _COLOR])
    for point in range(count):
        if own or not point & 1:  # One more lowest bit, for all of an end point or of a subset.
            low = take(decoder, own + shared)
        for part in range(4):
            bits, place = _MODES[mode, _ALPHA if part == 3 else _COLOR], 4 * point + part
            values[place] = widen(values[place] << own + shared | low, bits + own + shared) if bits else 255


def decode_bc7(decoder: BlockDecoder, block: DecodedBlock, format: int) -> int:
    mode = lowest_bit(decoder.data[0] | 256)
    if mode == 8:  # Reserved.
        zero_bytes(address_of(block), DecodedBlock.SIZE)
        return 0
    decoder.position = mode + 1
    subsets, partition = _MODES[mode, _SUBSETS], take(decoder, _MODES[mode, _PARTITION])
    rotation, swap = take(decoder, _MODES[mode, _ROTATION]), take(decoder, _MODES[mode, _SWAP])
    _read_end_points(decoder, mode)
    first_bits, second_bits = _MODES[mode, _INDEX], _MODES[mode, _SECOND_INDEX]
    for texel in range(16):
        block.texels[texel] = take(decoder, first_bits - is_anchor(subsets, partition, texel))
    for texel in range(16):
        first, second, color = block.texels[texel], take(decoder, max(second_bits - (texel == 0), 0)), 0
        points = 8 * subset_of(subsets, partition, texel)
        for part in range(4):
            # With two sets of indices, alpha has the second and colour the first, unless they are swapped.
            index, bits = (second, second_bits) if second_bits and (part == 3) != swap else (first, first_bits)
            value = interpolate(decoder.values[points + part], decoder.values[points + 4 + part], index, bits)
            place = rotation - 1 & 3 if part == 3 else 3 if part == rotation - 1 else part
            color |= value << 8 * place
        block.texels[texel] = color
    return 0
