"""Where a type's scalars are in memory: as its decorations say, or else packed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from vkemu.umd.compiler.spirv.types import COMPOSITES, Decorations, Type


def decoration(decorations: Decorations, name: str) -> int:
    if not decorations.get(name):
        raise ValueError(f"a type in a block has no {name} decoration")
    return decorations[name][0]


class Layout(NamedTuple):
    """An explicit layout hands a member's matrix decorations down to the matrices and vectors in it."""

    explicit: bool = True
    matrix_stride: int = 16
    row_major: bool = False
    component_stride: int = 0  # 0 for packed.
    whole_words: bool = False  # Even an 8 or 16-bit scalar takes a word, because scratch has nothing smaller.

    def packed_bytes(self, type: Type) -> int:
        return 4 * type.words if self.whole_words else type.tight_bytes

    def member(self, struct: Type, index: int) -> tuple[Type, int, Layout]:
        """A member's type, byte offset and layout."""
        member, words_before = struct.member(index, "words")
        if not self.explicit:
            return member, 4 * words_before if self.whole_words else struct.tight_offsets[index], self
        own = struct.member_decorations[index]
        return member, decoration(own, "Offset"), Layout(True, own.get("MatrixStride", (16,))[0], "RowMajor" in own)

    def elements(self, outer: Type) -> tuple[int, Layout]:
        """The bytes from one element of `outer` to the next, and the elements' layout."""
        packed = outer.element.scalar.bits // 8
        if not self.explicit:
            return self.packed_bytes(outer.element), self
        if outer.kind == "array":
            return decoration(outer.decorations, "ArrayStride"), self
        if outer.kind == "matrix":
            return (
                (packed, self._replace(component_stride=self.matrix_stride))
                if self.row_major
                else (self.matrix_stride, self)
            )
        return self.component_stride or packed, self

    def relevant_to(self, type: Type) -> Layout:
        """Without what is left over from the members and matrices around `type`."""
        while type.kind == "array":
            type = type.element
        if type.kind == "matrix":
            return self
        return Layout(self.explicit, component_stride=self.component_stride if type.kind == "vector" else 0)

    def offsets(self, type: Type, start: int = 0) -> Iterator[int]:
        """The byte offset of each of `type.leaves`."""
        if type.kind not in COMPOSITES:
            yield start
        elif type.kind == "struct" and type.leaves:
            for index in range(type.length):
                member, offset, inner = self.member(type, index)
                yield from inner.offsets(member, start + offset)
        elif type.leaves:
            stride, inner = self.elements(type)
            for index in range(type.length):
                yield from inner.offsets(type.element, start + index * stride)

    def extent(self, type: Type) -> int:
        """The bytes up to the end of the last scalar, not counting a runtime array."""
        if not self.explicit or type.kind not in COMPOSITES:
            return type.bits // 8 if self.explicit else self.packed_bytes(type)
        if not type.length:
            return 0
        if type.kind == "struct":  # Members do not overlap, so the one that starts last ends last.
            last = max(range(type.length), key=lambda index: decoration(type.member_decorations[index], "Offset"))
            member, offset, inner = self.member(type, last)
            return offset + inner.extent(member)
        stride, inner = self.elements(type)
        return (type.length - 1) * stride + inner.extent(type.element)


EXPLICIT, PACKED, IN_WORDS = Layout(), Layout(explicit=False), Layout(explicit=False, whole_words=True)
