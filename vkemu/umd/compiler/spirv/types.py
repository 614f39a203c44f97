"""SPIR-V's types, and its values as flat lists of scalars."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from vkemu.umd.compiler.ir import Operand

Decorations = Mapping[str, tuple[int, ...]]
SCALARS = ("bool", "int", "uint", "float")
MAX_SCALARS = 1 << 16


@dataclass(eq=False)
class Type:
    """`kind` is one of SCALARS, or vector, matrix, array, struct, pointer, image, sampler, sampled_image or void."""

    kind: str
    children: tuple[Type, ...] = ()  # A struct's members, or the one type of the elements or of the pointee.
    length: int = 0  # Of a vector, matrix, array or struct. 0 for a runtime array.
    decorations: Decorations = field(default_factory=dict)
    member_decorations: tuple[Decorations, ...] = ()
    size: int = field(init=False)  # In scalars. An image or a sampler is one: its handle.
    depth: int = field(init=False)

    def __post_init__(self) -> None:
        self.depth = 1 + max((child.depth for child in self.children), default=0)
        if self.kind == "struct":
            self.size = sum(member.size for member in self.children)
        elif self.kind in ("vector", "matrix", "array"):
            self.size = self.length * self.children[0].size
        else:
            self.size = {"void": 0, "pointer": 0, "sampled_image": 2}.get(self.kind, 1)

    @property
    def element(self) -> Type:
        if not self.children or self.kind == "struct":
            raise ValueError(f"a {self.kind} has no elements")
        return self.children[0]

    def member(self, index: int) -> tuple[Type, int]:
        """A constituent's type, and how many scalars come before it."""
        if not index < self.length:
            raise ValueError(f"a {self.kind} of {self.length} has no constituent {index}")
        if self.kind == "struct":
            return self.children[index], sum(member.size for member in self.children[:index])
        return self.element, index * self.element.size


class Data(NamedTuple):
    type: Type
    scalars: list[Operand]

    def constituents(self) -> Iterator[Data]:
        for index in range(self.type.length):
            yield self.constituent(index)

    def constituent(self, index: int) -> Data:
        member, start = self.type.member(index)
        return Data(member, self.scalars[start : start + member.size])

    def columns(self) -> list[list[Operand]]:
        return [column.scalars for column in self.constituents()]
