"""Gathers and scatters of words, for the usual case that neighbouring lanes want neighbouring words.

A host's gather takes about two cycles for each lane. Loading a line of words and permuting it is three times as fast,
on the hosts that can. Every host gets the same values.
"""

from collections.abc import Callable, Sequence
from typing import Any

from vkemu.hw.jit import loader
from vkemu.hw.jit.lanes import I32, I64, U32, Value, constant, join
from vkemu.hw.jit.routine import Routine, gather, load, scatter, store_some

LINE_BYTES = 64
_ROW = 8  # Lanes. Few workgroups are narrower.


def line_words() -> int:
    """How many the host permutes in one instruction; 0 if it has none for that."""
    features = loader.host().features
    return 16 if "+avx512f" in features else 8 if "+avx2" in features else 0


def permute(lines: Sequence[Value], index: Value) -> Value:
    """Each lane takes one of the lines' words, by its index modulo their number. That is a power of two."""
    if len(lines) == 2 and index.width == 16:
        return _x86("avx512.vpermi2var.d.512", lines[0], index, lines[1])
    if len(lines) == 1:
        return _x86("avx512.permvar.si.512" if index.width == 16 else "avx2.permd", lines[0], index)
    half = len(lines) // 2
    return (index & half * index.width).equals(0).select(permute(lines[:half], index), permute(lines[half:], index))


def tabulated(function: Callable[[Any], Any], index: Value) -> Value:
    """A function of the index's lowest three bits. It must take numbers as well as vectors."""
    if (width := min(line_words(), index.width)) < _ROW:
        computed: Value = function(index & _ROW - 1)
        return computed
    table = constant(index.builder, [function(lane % _ROW) for lane in range(width)], I32)
    return join([permute([table], each) for each in parts_of(index, width)])


def _x86(name: str, *operands: Value) -> Value:
    first = operands[0]
    return first.like(first.builder.intrinsic(f"x86.{name}", first.type, [(each.type, each.name) for each in operands]))


def parts_of(value: Value, width: int) -> list[Value]:
    return [value.pick(range(first, first + width)) for first in range(0, value.width, width)]


def _from_row_start(offsets: Value) -> Value:
    return offsets - offsets.pick([lane & -_ROW for lane in range(offsets.width)])


def _row_starts(base: Value, offsets: Value) -> list[Value]:
    return [base + offsets.lane(lane).to(I64) for lane in range(0, offsets.width, _ROW)]


def gather_words(routine: Routine, base: Value, offsets: Value, mask: Value | None, may_run_on: Value | None) -> Value:
    """`gather`. `may_run_on` says of each lane whether `LINE_BYTES` can be read from its offset; None, that all can."""
    if not (width := line_words()):
        return gather(base, offsets, U32, mask)
    places, result = _from_row_start(offsets), routine.register(U32, offsets.width)
    is_astray = (places & ~(LINE_BYTES - 4)).differs(0)
    with routine.either(~(is_astray if may_run_on is None else is_astray | ~may_run_on).any(), usual=True) as ways:
        with ways[0]:
            lines = [part for start in _row_starts(base, offsets) for part in parts_of(load(start, U32, 16), width)]
            indices = places >> 2 | routine.constant([lane % width // _ROW * 16 for lane in range(offsets.width)], I32)
            words = join(
                [permute(lines[2 * at : 2 * at + 2], each) for at, each in enumerate(parts_of(indices, width))]
            )
            result.set(words if mask is None else mask.select(words, 0))
        with ways[1]:
            result.set(gather(base, offsets, U32, mask))
    return result.get()


def scatter_words(routine: Routine, base: Value, offsets: Value, value: Value, mask: Value) -> None:
    """`scatter`, which is one store for each row of lanes if those follow one another in memory."""
    if not line_words():
        scatter(base, offsets, value, mask)
        return
    steps = routine.constant([lane % _ROW * 4 for lane in range(offsets.width)], I32)
    with routine.either(~(_from_row_start(offsets).differs(steps) & mask).any(), usual=True) as (in_rows, apart):
        with in_rows:
            for row in zip(_row_starts(base, offsets), parts_of(value, _ROW), parts_of(mask, _ROW), strict=True):
                store_some(*row)
        with apart:
            scatter(base, offsets, value, mask)
