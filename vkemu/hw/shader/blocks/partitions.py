"""What BC6H and BC7 share: the ways to split a block into subsets, and the weights between a subset's end points.

The tables are those of the BPTC chapter of the Khronos Data Format Specification.
"""

import numpy as np

from vkemu.hw.jit.kernel import kernel

# Each texel's subset, from the lowest bits up: one bit for two subsets, and two bits for three.
_TWO_SUBSETS = """
    CCCC 8888 EEEE ECC8 C880 FEEC FEC8 EC80 C800 FFEC FE80 E800 FFE8 FF00 FFF0 F000
    F710 008E 7100 08CE 008C 7310 3100 8CCE 088C 3110 6666 366C 17E8 0FF0 718E 399C
    AAAA F0F0 5A5A 33CC 3C3C 55AA 9696 A55A 73CE 13C8 324C 3BDC 6996 C33C 9966 0660
    0272 04E4 4E40 2720 C936 936C 39C6 639C 9336 9CC6 817E E718 CCF0 0FCC 7744 EE22
"""
_THREE_SUBSETS = """
    AA685050 6A5A5040 5A5A4200 5450A0A8 A5A50000 A0A05050 5555A0A0 5A5A5050
    AA550000 AA555500 AAAA5500 90909090 94949494 A4A4A4A4 A9A59450 2A0A4250
    A5945040 0A425054 A5A5A500 55A0A0A0 A8A85454 6A6A4040 A4A45000 1A1A0500
    0050A4A4 AAA59090 14696914 69691400 A08585A0 AA821414 50A4A450 6A5A0200
    A9A58000 5090A0A8 A8A09050 24242424 00AA5500 24924924 24499224 50A50A50
    500AA550 AAAA4444 66660000 A5A0A5A0 50A050A0 69286928 44AAAA44 66666600
    AA444444 54A854A8 95809580 96969600 A85454A8 80959580 AA141414 96960000
    AAAA1414 A05050A0 A0A5A5A0 96000000 40804080 A9A8A9A8 AAAAAA44 2A4A5254
"""
# A subset's anchor is the texel whose index lacks its highest bit. Texel 0 is the first subset's.
_SECOND_OF_TWO = "FFFFFFFFFFFFFFFF F282288F28228822 FF6828FF28222FF6 6268FF22FFFFF22F"
_SECOND_OF_THREE = "33FF83FF88666533 338F336A588685FF 8F356A8FF3F5FFFF 3F55585A5A8DFC33"
_THIRD_OF_THREE = "F883FF38FFFFFFF8 F8F3F8F83F6AFFA8 F3FAA89A6F8F3668 F3FFFFFFFFFF3FF8"


def _anchors(*tables: str) -> list[int]:
    rows = zip("0" * 64, *(table.replace(" ", "") for table in tables), strict=True)
    return [sum(1 << int(digit, 16) for digit in row) for row in rows]


_SUBSETS = np.array([[int(each, 16) for each in row.split()] for row in ("0 " * 64, _TWO_SUBSETS, _THREE_SUBSETS)])
_ANCHORS = np.array([_anchors(), _anchors(_SECOND_OF_TWO), _anchors(_SECOND_OF_THREE, _THIRD_OF_THREE)])
_WEIGHTS = np.rint(64 * np.arange(16) / np.array([[3], [7], [15]])).astype(np.int64)  # For 2, 3 and 4 bits.


@kernel
def subset_of(subsets: int, partition: int, texel: int) -> int:
    bits = subsets - 1
    return int(_SUBSETS[bits, partition]) >> bits * texel & (1 << bits) - 1


@kernel
def is_anchor(subsets: int, partition: int, texel: int) -> int:
    return int(_ANCHORS[subsets - 1, partition]) >> texel & 1


@kernel
def interpolate(first: int, second: int, index: int, index_bits: int) -> int:
    weight = int(_WEIGHTS[index_bits - 2, index])
    return first * (64 - weight) + second * weight + 32 >> 6
