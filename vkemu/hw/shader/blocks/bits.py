"""Reads a block as one little-endian string of bits."""

from vkemu.hw.jit.kernel import address_of, at, kernel
from vkemu.hw.records.common import Word
from vkemu.hw.records.shader_core import BlockDecoder


@kernel
def take(decoder: BlockDecoder, count: int) -> int:
    """The next `count` bits, up to 56."""
    start = decoder.position
    decoder.position = start + count
    return at(address_of(decoder.data) + (start >> 3), Word).value >> (start & 7) & (1 << count) - 1


@kernel
def signed(value: int, bits: int) -> int:
    return value << 64 - bits >> 64 - bits


@kernel
def widen(value: int, bits: int) -> int:
    """From four bits or more to eight, by repeating the highest."""
    return value << 8 - bits | value >> 2 * bits - 8
