"""Variable-rate shading: how many pixels one fragment covers.

A *rate* is log2(width) << 2 | log2(height), which is what Vulkan's attachments hold and its shaders read. Fragments
lie on a grid from the origin, so a quad of the largest is one 8x8 block. numba compiles the functions too.
"""

from enum import IntEnum

MAX_FRAGMENT_BITS = 2
MIN_RATE_TEXEL_BITS, MAX_RATE_TEXEL_BITS = 3, 5  # A texel of the attachment is a square of whole blocks, in one bin.
RATES = 16


class RateCombiner(IntEnum):
    """What becomes of the draw's rate, given the attachment's. Width and height are combined separately."""

    KEEP = 0
    REPLACE = 1
    MIN = 2
    MAX = 3
    MUL = 4


def nearest_rate(width_bits: int, height_bits: int) -> int:
    """The largest fragment that fits in this one. A side is at most 4, and at most twice the other."""
    width_bits, height_bits = min(width_bits, MAX_FRAGMENT_BITS), min(height_bits, MAX_FRAGMENT_BITS)
    return min(width_bits, height_bits + 1) << 2 | min(height_bits, width_bits + 1)


def fragment_size(rate: int) -> tuple[int, int]:
    return 1 << (rate >> 2), 1 << (rate & 3)


FRAGMENT_SIZES = sorted({fragment_size(nearest_rate(rate >> 2, rate & 3)) for rate in range(RATES)}, reverse=True)
