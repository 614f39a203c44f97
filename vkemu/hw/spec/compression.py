"""The metadata that lies beside a surface's texels, and says which of them are real.

    slice   | texels | clear texel, 16 bytes | an entry for each 8x8 block | padding to 256 bytes |

The lowest four bits of an entry are its block's `BlockState`. An entry of zero always means that the
texels are there, and that nothing more is known about them.

    DCC     | state |
    HTILE   | 31..18 16383 - highest depth | 17..4 lowest depth | state |, in units of 2^-14
    SIGNED  | 63..4 a hash of the block | state |
"""

from enum import IntEnum
from typing import Any

CLEAR_TEXEL_BYTES = 16
STATE_BITS = 4
STATE_MASK = (1 << STATE_BITS) - 1
RANGE_BITS = 14
BLOCK_TEXELS = 64


class Metadata(IntEnum):
    """The value is the size of an entry."""

    NONE = 0
    DCC = 1
    HTILE = 4
    SIGNED = 8  # DCC, with a signature for transaction elimination.


class BlockState(IntEnum):
    PLAIN = 0
    CLEARED = 1  # Every texel is the slice's clear texel. The block's own bytes are stale.
    CONSTANT = 2  # Every texel is the block's first. The others' bytes are stale.


def slice_bytes(texels: Any, texel_size: Any, metadata: Any) -> Any:
    """The size of a slice of so many padded texels. Takes what the functions of `tiling` take."""
    overhead = (metadata + 7 >> 3) * (CLEAR_TEXEL_BYTES + 3)  # With room to load the last entry as a whole word.
    return texels * texel_size + ((texels >> 6) * metadata + overhead + 255 & -256)
