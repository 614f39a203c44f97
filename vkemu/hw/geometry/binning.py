"""Marks which bins each of a chunk's primitives may touch, in the form that `BinnedChunk` describes."""

from typing import Annotated

from vkemu.hw.jit.kernel import address_of, at, kernel, zero_bytes
from vkemu.hw.records.geometry import BinnedChunk, Chunk, Primitive
from vkemu.hw.spec.layout import I64, Struct
from vkemu.hw.spec.limits import MAX_SURFACE_SIZE


class BinWords(Struct):
    words: Annotated[list[I64], 0]


@kernel
def primitive_at(header: BinnedChunk, index: int) -> Primitive:
    return at(address_of(header) + header.varyings - (index + 1) * Primitive.SIZE, Primitive)


@kernel
def next_primitive(chunk: Chunk) -> Primitive:
    """Room for one. Raising the count keeps it."""
    return primitive_at(chunk.header, chunk.header.primitive_count)


@kernel
def bins_across(header: BinnedChunk, bits: int) -> int:
    return ((header.bounds.right - 1) >> bits) + 1 - (header.bounds.left >> bits)


@kernel
def begin_chunk(chunk: Chunk) -> None:
    chunk.header.primitive_count = chunk.varying_bytes = 0
    chunk.header.varyings = address_of(chunk.varyings) - address_of(chunk.header)
    chunk.header.next = Chunk.SIZE


@kernel
def bin_chunk(chunk: Chunk, bits: int) -> None:
    header, count = chunk.header, chunk.header.primitive_count
    left, top, right, bottom = MAX_SURFACE_SIZE, MAX_SURFACE_SIZE, 0, 0
    for index in range(count):
        box = primitive_at(header, index).bounds
        left, top, right, bottom = (
            min(left, box.left),
            min(top, box.top),
            max(right, box.right),
            max(bottom, box.bottom),
        )
    header.bounds.left, header.bounds.top, header.bounds.right, header.bounds.bottom = left, top, right, bottom
    length, columns = (count + 63) >> 6, bins_across(header, bits)
    size = 8 * length * (columns + ((bottom - 1) >> bits) + 1 - (top >> bits))
    header.bins = header.varyings + chunk.varying_bytes
    header.end = header.bins + size
    words = at(address_of(header) + header.bins, BinWords).words
    zero_bytes(address_of(words), size)
    first_column, first_row = left >> bits, (top >> bits) - columns
    end = address_of(header) + header.varyings  # Read once: for all that LLVM knows, the stores below could change it.
    for index in range(count):
        box, word, bit = at(end - (index + 1) * Primitive.SIZE, Primitive).bounds, index >> 6, 1 << (index & 63)
        column, row, last_column, last_row = (
            box.left >> bits,
            box.top >> bits,
            box.right - 1 >> bits,
            box.bottom - 1 >> bits,
        )
        words[(column - first_column) * length + word] |= bit
        words[(row - first_row) * length + word] |= bit
        while column < last_column:
            column += 1
            words[(column - first_column) * length + word] |= bit
        while row < last_row:
            row += 1
            words[(row - first_row) * length + word] |= bit
