"""Pointers exist only at compile time. Each kind knows how to step into its type, and to load and store."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from vkemu.errors import UnsupportedError
from vkemu.hw.spec.descriptors import DESCRIPTOR_SIZE
from vkemu.umd.compiler.builder import Builder
from vkemu.umd.compiler.interface import FIRST_PUSH_CONSTANT_WORD
from vkemu.umd.compiler.ir import ZERO, Constant, Operand
from vkemu.umd.compiler.spirv.types import SCALARS, Decorations, Type

MAX_DYNAMIC_CHOICES = 1024


@dataclass(frozen=True)
class Pointer:
    type: Type

    def step(self, builder: Builder, index: Operand) -> Pointer:
        raise ValueError(f"it indexes a {self.type.kind}")

    def load(self, builder: Builder) -> list[Operand]:
        raise ValueError(f"it loads a {self.type.kind}")

    def store(self, builder: Builder, scalars: Sequence[Operand]) -> None:
        raise ValueError("it stores to read-only storage")


def _constant_index(index: Operand) -> int:
    if not isinstance(index, Constant):
        raise ValueError("a struct's index must be a constant")
    return index.bits


class Cell(NamedTuple):
    """Where one scalar of a variable is: `op` reads it, with `number` as its immediate."""

    op: str  # "get" or "input"
    number: int


@dataclass(frozen=True)
class CellPointer(Pointer):
    """Into a local, private, input or output variable. A dynamic index chooses among all its elements."""

    cells: Sequence[Cell]
    choices: tuple[tuple[Operand | None, int], ...] = ((None, 0),)  # A condition, and the first cell if it holds.

    def step(self, builder: Builder, index: Operand) -> Pointer:
        if self.type.kind == "struct" or isinstance(index, Constant):
            constant = _constant_index(index)
            member, start = self.type.member(
                constant if self.type.kind == "struct" else min(constant, self.type.length - 1)
            )
            return CellPointer(member, self.cells, tuple((when, first + start) for when, first in self.choices))
        element = self.type.element
        if len(self.choices) * self.type.length > MAX_DYNAMIC_CHOICES:
            raise UnsupportedError(f"dynamic indexing of private arrays longer than {MAX_DYNAMIC_CHOICES}")
        matches = [builder.ieq(index, position) for position in range(self.type.length)]
        choices = [
            (match if when is None else builder.and_(when, match), first + position * element.size)
            for when, first in self.choices
            for position, match in enumerate(matches)
        ]
        return CellPointer(element, self.cells, tuple(choices))

    def load(self, builder: Builder) -> list[Operand]:
        scalars: list[Operand] = []
        for when, first in self.choices:
            read = [
                builder.operate(cell.op, immediate=cell.number) for cell in self.cells[first : first + self.type.size]
            ]
            scalars = (
                [builder.select(when, new, old) for new, old in zip(read, scalars, strict=True)] if scalars else read
            )
        return scalars

    def store(self, builder: Builder, scalars: Sequence[Operand]) -> None:
        for when, first in self.choices:
            for cell, value in zip(self.cells[first : first + self.type.size], scalars, strict=True):
                if cell.op != "get":
                    super().store(builder, scalars)
                builder.set(
                    cell.number, value if when is None else builder.select(when, value, builder.get(cell.number))
                )


class _Layout(NamedTuple):
    """What an explicit layout hands down from a struct's member to the matrices and vectors in it."""

    matrix_stride: int = 16
    row_major: bool = False
    component_stride: int = 4

    @staticmethod
    def of(member: Decorations) -> _Layout:
        return _Layout(member.get("MatrixStride", (16,))[0], "RowMajor" in member)

    def inside(self, outer: Type) -> tuple[int, _Layout]:
        """The bytes from one element of `outer` to the next, and the elements' layout."""
        if outer.kind == "array":
            return _decoration(outer.decorations, "ArrayStride"), self
        if outer.kind == "matrix":
            return (
                (4, self._replace(component_stride=self.matrix_stride))
                if self.row_major
                else (self.matrix_stride, self)
            )
        return self.component_stride, self


def _decoration(decorations: Decorations, name: str) -> int:
    if not decorations.get(name):
        raise ValueError(f"a type in a block has no {name} decoration")
    return decorations[name][0]


def scalar_offsets(type: Type, start: int = 0, layout: _Layout | None = None) -> Iterator[int]:
    """The byte offset of each scalar of an explicitly laid out type."""
    if type.kind in SCALARS:
        yield start
    elif type.kind == "struct":
        for member, decorations in zip(type.children, type.member_decorations, strict=True):
            yield from scalar_offsets(member, start + _decoration(decorations, "Offset"), _Layout.of(decorations))
    else:
        stride, inner = (layout or _Layout()).inside(type)
        for index in range(type.length if type.element.size else 0):
            yield from scalar_offsets(type.element, start + index * stride, inner)


@dataclass(frozen=True)
class BlockPointer(Pointer):
    """Into a uniform or storage buffer, or into the push constants if `handle` is None."""

    handle: Operand | None
    offset: Operand = ZERO
    layout: _Layout = _Layout()  # noqa: RUF009 - a tuple

    def step(self, builder: Builder, index: Operand) -> Pointer:
        if self.type.kind == "struct":
            member, _ = self.type.member(_constant_index(index))
            decorations = self.type.member_decorations[_constant_index(index)]
            offset = builder.iadd(self.offset, _decoration(decorations, "Offset"))
            return BlockPointer(member, self.handle, offset, _Layout.of(decorations))
        stride, layout = self.layout.inside(self.type)
        return BlockPointer(
            self.type.element, self.handle, builder.iadd(self.offset, builder.imul(index, stride)), layout
        )

    def load(self, builder: Builder) -> list[Operand]:
        offsets = list(scalar_offsets(self.type, 0, self.layout))
        if self.handle is None:
            first = builder.shr(self.offset, 2)
            return [builder.load_user(builder.iadd(first, FIRST_PUSH_CONSTANT_WORD + each // 4)) for each in offsets]
        wanted, words = set(offsets), dict[int, Operand]()
        for start in sorted(wanted):
            if start not in words:
                count = next((run for run in range(1, 4) if start + 4 * run not in wanted), 4)
                loaded = builder.emit("load_buffer", self.handle, builder.iadd(self.offset, start), results=count)
                words |= {start + 4 * index: word for index, word in enumerate(loaded)}
        return [words[offset] for offset in offsets]

    def store(self, builder: Builder, scalars: Sequence[Operand]) -> None:
        raise UnsupportedError("stores to storage buffers")


@dataclass(frozen=True)
class DescriptorPointer(Pointer):
    """To a binding, or to one element of it."""

    resource: int
    element: Operand = ZERO

    def step(self, builder: Builder, index: Operand) -> Pointer:
        if self.type.kind == "array":
            return replace(self, type=self.type.element, element=index)
        return self._block(builder).step(builder, index)

    def load(self, builder: Builder) -> list[Operand]:
        if self.type.kind == "struct":
            return self._block(builder).load(builder)
        handle = self._handle(builder)
        # A combined descriptor is an image's, then a sampler's.
        return [handle, builder.iadd(handle, DESCRIPTOR_SIZE)] if self.type.kind == "sampled_image" else [handle]

    def _handle(self, builder: Builder) -> Operand:
        return builder.descriptor(self.element, immediate=self.resource)

    def _block(self, builder: Builder) -> BlockPointer:
        return BlockPointer(self.type, self._handle(builder))
