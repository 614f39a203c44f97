"""BC6H: half floats, interpolated as integers. Fourteen modes, each of which scatters its end points' bits."""

import re

import numpy as np

from vkemu.hw.jit.kernel import address_of, kernel, zero_bytes
from vkemu.hw.records.shader_core import BlockDecoder, DecodedBlock
from vkemu.hw.shader.blocks.bits import signed, take
from vkemu.hw.shader.blocks.partitions import interpolate, is_anchor, subset_of
from vkemu.hw.spec.formats import TexelFormat

# From the Khronos Data Format Specification: the fields after each mode's number, in order. `g2:0-3` is bits 0 to 3
# of the green of end point 2. Where the other end points have fewer bits than the first, they are differences from it.
_TEN_BITS = "r0:0-9 g0:0-9 b0:0-9"
_LAST_OF_FIVE = "b2:0-3 r2:0-4 b3:2 r3:0-4 b3:3"
_ALL_OF_FIVE = f"r1:0-4 g3:4 g2:0-3 g1:0-4 b3:0 g3:0-3 b1:0-4 b3:1 {_LAST_OF_FIVE}"
_ALL_OF_SIX = "r1:0-5 g2:0-3 g1:0-5 g3:0-3 b1:0-5 b2:0-3 r2:0-5 r3:0-5"
_FIELDS = {
    0: f"g2:4 b2:4 b3:4 {_TEN_BITS} {_ALL_OF_FIVE}",
    1: f"g2:5 g3:4-5 r0:0-6 b3:0-1 b2:4 g0:0-6 b2:5 b3:2 g2:4 b0:0-6 b3:3 b3:5-4 {_ALL_OF_SIX}",
    2: f"{_TEN_BITS} r1:0-4 r0:10 g2:0-3 g1:0-3 g0:10 b3:0 g3:0-3 b1:0-3 b0:10 b3:1 {_LAST_OF_FIVE}",
    6: f"{_TEN_BITS} r1:0-3 r0:10 g3:4 g2:0-3 g1:0-4 g0:10 g3:0-3 b1:0-3 b0:10 b3:1 b2:0-3 r2:0-3 b3:0 b3:2 "
    "r3:0-3 g2:4 b3:3",
    10: f"{_TEN_BITS} r1:0-3 r0:10 b2:4 g2:0-3 g1:0-3 g0:10 b3:0 g3:0-3 b1:0-4 b0:10 b2:0-3 r2:0-3 b3:1-2 "
    "r3:0-3 b3:4-3",
    14: f"r0:0-8 b2:4 g0:0-8 g2:4 b0:0-8 b3:4 {_ALL_OF_FIVE}",
    18: "r0:0-7 g3:4 b2:4 g0:0-7 b3:2 g2:4 b0:0-7 b3:3-4 r1:0-5 g2:0-3 g1:0-4 b3:0 g3:0-3 b1:0-4 b3:1 b2:0-3 "
    "r2:0-5 r3:0-5",
    22: f"r0:0-7 b3:0 b2:4 g0:0-7 g2:5-4 b0:0-7 g3:5 b3:4 r1:0-4 g3:4 g2:0-3 g1:0-5 g3:0-3 b1:0-4 b3:1 {_LAST_OF_FIVE}",
    26: f"r0:0-7 b3:1 b2:4 g0:0-7 b2:5 g2:4 b0:0-7 b3:5-4 r1:0-4 g3:4 g2:0-3 g1:0-4 b3:0 g3:0-3 b1:0-5 {_LAST_OF_FIVE}",
    30: f"r0:0-5 g3:4 b3:0-1 b2:4 g0:0-5 g2:5 b2:5 b3:2 g2:4 b0:0-5 g3:5 b3:3 b3:5-4 {_ALL_OF_SIX}",
    3: f"{_TEN_BITS} r1:0-9 g1:0-9 b1:0-9",
    7: f"{_TEN_BITS} r1:0-8 r0:10 g1:0-8 g0:10 b1:0-8 b0:10",
    11: f"{_TEN_BITS} r1:0-7 r0:11-10 g1:0-7 g0:11-10 b1:0-7 b0:11-10",
    15: f"{_TEN_BITS} r1:0-3 r0:15-10 g1:0-3 g0:15-10 b1:0-3 b0:15-10",
}

# Component c of end point e is value 4 * e + c.
_WIDTHS = np.zeros((32, 16), np.int64)  # The bits in each value.
_LENGTHS = np.zeros(32, np.int64)  # The bits in all of them.
_TARGETS = np.zeros((32, 75), np.uint8)  # Where each of those goes: its value << 4 | its place.
for _mode, _fields in _FIELDS.items():
    for _letter, _point, _first, _last in re.findall(r"(\w)(\d):(\d+)-?(\d*)", _fields):
        _value, _start, _end = 4 * int(_point) + "rgb".index(_letter), int(_first), int(_last or _first)
        for _place in range(_start, _end + 1) if _start <= _end else range(_start, _end - 1, -1):
            _TARGETS[_mode, _LENGTHS[_mode]] = _value << 4 | _place
            _WIDTHS[_mode, _value] += 1
            _LENGTHS[_mode] += 1


@kernel
def _to_sixteen_bits(value: int, bits: int, is_signed: bool) -> int:
    """The ends of the range stay its ends, and any other value goes to the middle of its step."""
    magnitude, bits, wide = abs(value), bits - is_signed, 16 - is_signed
    if bits < 15 and magnitude:
        magnitude = (1 << wide) - 1 if magnitude >= (1 << bits) - 1 else (2 * magnitude + 1 << wide - 1) >> bits
    return -magnitude if value < 0 else magnitude


@kernel
def _read_end_points(decoder: BlockDecoder, mode: int, is_signed: bool) -> None:
    values, bits = decoder.values, _WIDTHS[mode, 0]
    zero_bytes(address_of(values), 16 * 8)
    for index in range(_LENGTHS[mode]):
        target = np.int64(_TARGETS[mode, index])
        values[target >> 4] |= take(decoder, 1) << int(target & 15)
    for place in range(15, -1, -1):  # The first end point comes last, as the others need it unchanged.
        value, width = values[place], _WIDTHS[mode, place]
        if 0 < width < bits:
            value = values[place & 3] + signed(value, width) & (1 << bits) - 1
        values[place] = _to_sixteen_bits(signed(value, bits) if is_signed else value, bits, is_signed)


def decode_bc6h(decoder: BlockDecoder, block: DecodedBlock, format: int) -> int:
    decoder.position = 0
    mode, is_signed = take(decoder, 5 if decoder.data[0] & 2 else 2), format == TexelFormat.BC6H_SFLOAT_BLOCK.value
    zero_bytes(address_of(block), DecodedBlock.SIZE)
    if not _LENGTHS[mode]:  # Reserved.
        return 0
    _read_end_points(decoder, mode, is_signed)
    subsets, index_bits = (1, 4) if mode & 3 == 3 else (2, 3)
    partition = take(decoder, 5 * (subsets - 1))
    for texel in range(16):
        index = take(decoder, index_bits - is_anchor(subsets, partition, texel))
        points = 8 * subset_of(subsets, partition, texel)
        for part in range(3):
            value = interpolate(decoder.values[points + part], decoder.values[points + 4 + part], index, index_bits)
            magnitude = abs(value) * 31 >> 6 - is_signed  # So the largest is the largest finite half.
            block.texels[texel] |= (magnitude | (value < 0) << 15) << 16 * part
    return 0
