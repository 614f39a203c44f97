"""Pointers into the records that join the geometry stages. An index is arithmetic, and stays within its array."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from vkemu.errors import UnsupportedError
from vkemu.hw.spec.immediates import Side
from vkemu.umd.compiler.builder import Builder, Scalar, from_words, words
from vkemu.umd.compiler.ir import ZERO, Constant, Operand
from vkemu.umd.compiler.spirv.numbers import narrow, widen
from vkemu.umd.compiler.spirv.pointers import Pointer, constant_index
from vkemu.umd.compiler.spirv.types import Type


class Place(NamedTuple):
    """Of one scalar in a record."""

    slot: int | None  # None for a built-in that the hardware lacks, which a block may declare as long as it is unused.
    type: Type
    built_in: str = ""
    number: int = 0  # Among the built-in's scalars.

    @property
    def first_slot(self) -> int:
        if self.slot is None:
            raise UnsupportedError(f"the built-in {self.built_in}")
        return self.slot


def slot_words(b: Builder, scalar: Scalar, type: Type) -> Sequence[Scalar]:
    """A slot always holds 32 bits."""
    return words(widen(b, scalar, type, signed=type.kind == "int"))


@dataclass(frozen=True)
class RecordPointer(Pointer):
    """Into one record."""

    side: Side
    places: Sequence[Place]
    written: dict[str, int]  # For each built-in, its scalars up to the last that may be stored to.
    record: Scalar = ZERO
    starts: tuple[int, ...] = (0,)  # Where among the places it may point,
    shift: Scalar = ZERO  # and how many slots past the first of those it does.

    def step(self, builder: Builder, index: Scalar) -> Pointer:
        length, is_struct = self.type.length, self.type.kind == "struct"
        if not is_struct:
            index = builder.umin(words(index)[0], length - 1) if length > 1 and self.type.size else ZERO
        if is_struct or isinstance(index, Constant):
            member, before = self.type.member(constant_index(index))
            return replace(self, type=member, starts=tuple(start + before for start in self.starts))
        element, first = self.type.element, self.starts[0]
        stride = self.places[first + element.size].first_slot - self.places[first].first_slot
        shift = builder.iadd(self.shift, builder.imul(index, stride))
        starts = tuple(start + position * element.size for start in self.starts for position in range(length))
        return replace(self, type=element, starts=starts, shift=shift)

    def load(self, builder: Builder) -> list[Scalar]:
        def read(slot: int) -> Operand:
            where, may_change = (self.record, builder.iadd(self.shift, slot)), self.side is Side.OUTPUT
            return builder.emit("load_record", *where, results=1, immediate=self.side, ordered=may_change)[0]

        return [
            narrow(builder, from_words([read(each.first_slot + word) for word in range(each.type.words)]), each.type)
            for each in self._from(self.starts[0])
        ]

    def store(self, builder: Builder, scalars: Sequence[Scalar]) -> None:
        if self.side is Side.INPUT:
            raise ValueError("it stores to an input")
        for place, scalar in zip(self._from(self.starts[0]), scalars, strict=True):
            for slot, word in enumerate(slot_words(builder, scalar, place.type), place.first_slot):
                builder.emit("store_record", self.record, builder.iadd(self.shift, slot), word)
        for place in (place for start in self.starts for place in self._from(start) if place.built_in):
            self.written[place.built_in] = max(self.written.get(place.built_in, 0), place.number + 1)

    def _from(self, start: int) -> Sequence[Place]:
        return self.places[start : start + self.type.size]


@dataclass(frozen=True)
class RecordArrayPointer(Pointer):
    """To an array that has a record for each element: a vertex, or a primitive."""

    element: RecordPointer
    count: int  # Of the records that are the shader's own.
    record_of: Callable[[Builder, Scalar], Scalar]

    def step(self, builder: Builder, index: Scalar) -> Pointer:
        return replace(self.element, record=self.record_of(builder, builder.umin(words(index)[0], self.count - 1)))

    def load(self, builder: Builder) -> list[Scalar]:
        return [each for at in range(self.type.length) for each in self.step(builder, Constant(at)).load(builder)]

    def store(self, builder: Builder, scalars: Sequence[Scalar]) -> None:
        size = self.element.type.size
        for at in range(self.count):
            self.step(builder, Constant(at)).store(builder, scalars[at * size : (at + 1) * size])
