"""Pointers are resolved at compile time. Each kind knows how to step into its type, and to load and store."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from vkemu.errors import UnsupportedError
from vkemu.hw.spec.immediates import Atomic
from vkemu.umd.compiler.builder import Builder, Scalar, words
from vkemu.umd.compiler.ir import Constant
from vkemu.umd.compiler.spirv.types import Type

MAX_DYNAMIC_CHOICES = 1024


@dataclass(frozen=True)
class Pointer:
    type: Type

    def step(self, builder: Builder, index: Scalar) -> Pointer:
        raise ValueError(f"it indexes a {self.type}")

    def load(self, builder: Builder) -> list[Scalar]:
        raise ValueError(f"it loads a {self.type}")

    def store(self, builder: Builder, scalars: Sequence[Scalar]) -> None:
        raise ValueError("it stores to read-only storage")

    def atomic(self, builder: Builder, operation: Atomic, value: Scalar, comparand: Scalar) -> Scalar:
        raise ValueError("its pointer is not into a buffer, an image or workgroup memory")

    def as_scalar(self, builder: Builder) -> Scalar:
        """The pointer as a value, for the run time to choose among."""
        raise ValueError("only pointers into buffers and workgroup memory can be used as values")


def constant_index(index: Scalar) -> int:
    if not isinstance(low := words(index)[0], Constant):
        raise ValueError("a struct's index must be a constant")
    return low.bits


class Cell(Protocol):
    """Where one scalar of a variable is, if not in memory."""

    def read(self, builder: Builder) -> Scalar: ...

    def write(self, builder: Builder, value: Scalar) -> None: ...


class VariableCell(NamedTuple):
    """In a variable of the IR."""

    number: int
    type: Type

    @staticmethod
    def fresh(builder: Builder, type: Type) -> list[VariableCell]:
        return list(map(VariableCell, builder.new_variables(len(type.leaves)), type.leaves))

    def read(self, builder: Builder) -> Scalar:
        return builder.get(self.number, wide=self.type.is_wide)

    def write(self, builder: Builder, value: Scalar) -> None:
        builder.set(self.number, value)


@dataclass(frozen=True)
class CellPointer(Pointer):
    """Into a variable that lives in registers. A dynamic index chooses among all its elements."""

    cells: Sequence[Cell]
    choices: tuple[tuple[Scalar | None, int], ...] = ((None, 0),)  # A condition, and the first cell if it holds.

    @staticmethod
    def fresh(builder: Builder, type: Type) -> CellPointer:
        return CellPointer(type, VariableCell.fresh(builder, type))

    def step(self, builder: Builder, index: Scalar) -> Pointer:
        index = words(index)[0]
        if self.type.kind == "struct" or isinstance(index, Constant):
            constant = constant_index(index)
            member, start = self.type.member(
                constant if self.type.kind == "struct" else min(constant, self.type.length - 1)
            )
            return CellPointer(member, self.cells, tuple((when, first + start) for when, first in self.choices))
        element = self.type.element
        if len(self.choices) * self.type.length > MAX_DYNAMIC_CHOICES:
            raise UnsupportedError(f"dynamic indexing of inputs and outputs longer than {MAX_DYNAMIC_CHOICES}")
        matches = [builder.ieq(index, position) for position in range(self.type.length)]
        choices = [
            (match if when is None else builder.and_(when, match), first + position * element.size)
            for when, first in self.choices
            for position, match in enumerate(matches)
        ]
        return CellPointer(element, self.cells, tuple(choices))

    def load(self, builder: Builder) -> list[Scalar]:
        return self.choose(builder, lambda cell: cell.read(builder))

    def choose(self, builder: Builder, read: Callable[[Cell], Scalar]) -> list[Scalar]:
        """What `read` makes of the cells that this points to."""
        scalars: list[Scalar] = []
        for when, first in self.choices:
            found = map(read, self.cells[first : first + self.type.size])
            scalars = (
                [builder.select(when, *pair) for pair in zip(found, scalars, strict=True)] if scalars else [*found]
            )
        return scalars

    def store(self, builder: Builder, scalars: Sequence[Scalar]) -> None:
        for when, first in self.choices:
            for cell, value in zip(self.cells[first : first + self.type.size], scalars, strict=True):
                cell.write(builder, value if when is None else builder.select(when, value, cell.read(builder)))
