"""The instructions on whole matrices, as host code. A method has its instruction's name."""

from collections.abc import Sequence
from functools import cached_property

from vkemu.hw.jit.lanes import F32, I32, I64, U32, Value, join
from vkemu.hw.jit.maths import half_to_float
from vkemu.hw.jit.routine import Routine, gather, load, store
from vkemu.hw.spec.limits import WAVE_LANES
from vkemu.hw.spec.matrices import FRAGMENT_ELEMENTS, MATRIX_NAN, MATRIX_SIDE

_PACKED = FRAGMENT_ELEMENTS // 2  # The registers of a matrix of halves.
_LINE_BYTES, _REGISTER_BYTES = 4 * MATRIX_SIDE, 4 * WAVE_LANES
_MATRIX_BYTES = MATRIX_SIDE * _LINE_BYTES


def _by_place(fragment: Sequence[Value]) -> list[Value]:
    """For each place, what the 16 lines have there."""
    return [each.pick(range(first, first + MATRIX_SIDE)) for first in (0, MATRIX_SIDE) for each in fragment]


def _byte_of_half(line: int, place: int) -> int:
    """If the matrix's registers are stored one after another."""
    part, element = divmod(place, FRAGMENT_ELEMENTS)
    return element // 2 * _REGISTER_BYTES + 4 * (MATRIX_SIDE * part + line) + 2 * (element % 2)


class MatrixInstructions:
    def __init__(self, routine: Routine) -> None:
        self._routine = routine

    @cached_property
    def _staging(self) -> Value:
        return self._routine.reserve(2 * _MATRIX_BYTES)

    def matrix_mad(self, *sources: Value) -> list[Value]:
        """The factors go through memory, from which the host can put one element in every lane at no cost."""
        routine, left, right = self._routine, self._staging, self._staging + _MATRIX_BYTES
        for start, words in ((left, sources[:_PACKED]), (right, sources[_PACKED : 2 * _PACKED])):
            floats = [half_to_float(half) for word in words for half in (word, word >> 16)]
            for k, line in enumerate(_by_place(floats)):
                store(start + k * _LINE_BYTES, line)
        rows = [routine.variable(each.view(F32)) for each in _by_place(sources[2 * _PACKED :])]
        with routine.count(routine.constant(0, I64), _MATRIX_BYTES, _LINE_BYTES) as offset:
            column, factor = left + offset, load(right + offset, F32, MATRIX_SIDE)
            for index, row in enumerate(rows):
                row.set(load(column + 4 * index, F32).fma(factor, row.get()))
        sums = [join([row.get() for row in rows[element::FRAGMENT_ELEMENTS]]) for element in range(FRAGMENT_ELEMENTS)]
        return [each.differs(each).select(MATRIX_NAN, each.view(U32)) for each in sums]  # Hosts' NaNs differ.

    def transpose_halves(self, *sources: Value) -> list[Value]:
        for index, word in enumerate(sources):
            store(self._staging + index * _REGISTER_BYTES, word)

        def fetch(element: int) -> Value:
            lines = element, FRAGMENT_ELEMENTS + element
            offsets = [_byte_of_half(line, place) for line in lines for place in range(MATRIX_SIDE)]
            return gather(self._staging, self._routine.constant(offsets, I32), U32)

        return [fetch(even) & 0xFFFF | fetch(even + 1) << 16 for even in range(0, FRAGMENT_ELEMENTS, 2)]
