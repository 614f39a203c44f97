"""Lookup tables: constants that lie at the end of the binary, where `load_constant` reads them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from vkemu.errors import UnsupportedError
from vkemu.hw.spec.limits import MAX_SHADER_BYTES
from vkemu.umd.compiler.builder import Builder, words
from vkemu.umd.compiler.ir import ZERO, Constant, Operand
from vkemu.umd.compiler.spirv.layouts import PACKED
from vkemu.umd.compiler.spirv.memory import MemoryPointer
from vkemu.umd.compiler.spirv.types import MAX_SCALARS, Data, Type


@dataclass(frozen=True, kw_only=True)
class TablePointer(MemoryPointer):
    """Its offset is into `content`, which joins the binary only if a load needs it at run time."""

    content: bytes = field(repr=False)
    tables: Tables

    def _load(self, builder: Builder, start: int, count: int, width: int) -> Sequence[Operand]:
        if not isinstance(self.offset, Constant):
            return super()._load(builder, self.tables.start_of(self.content) + start, count, width)
        builder.spend(1)
        first, size = self.offset.bits + start, width or 4
        places = range(first, first + count * size, size)
        return [Constant(int.from_bytes(self.content[at : at + size], "little")) for at in places]


class Tables:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._known: dict[int, tuple[Data, TablePointer | None]] = {}  # By the data's identity, which this keeps.
        self._starts: dict[bytes, int] = {}

    def holding(self, data: Data) -> TablePointer | None:
        """None unless all of it is known at compile time."""
        if id(data) not in self._known:
            self._known[id(data)] = data, self._pack(data)
        return self._known[id(data)][1]

    def start_of(self, content: bytes) -> int:
        """Tables of the same bytes share one place."""
        if content not in self._starts:
            constants = self._builder.shader.constants
            self._starts[content] = len(constants)
            constants += content + bytes(-len(content) % 4)
            _check_size(len(constants))
        return self._starts[content]

    def _pack(self, data: Data) -> TablePointer | None:
        _check_size(data.type.tight_bytes)
        self._builder.spend(data.type.size // 32)
        content = bytearray(data.type.tight_bytes)
        for (offset, leaf), scalar in zip(_places(data.type, 0), data.scalars, strict=True):
            bits, size = 0, leaf.bits // 8
            for word in reversed(words(scalar)):
                if not isinstance(word, Constant):
                    return None
                bits = bits << 32 | word.bits
            content[offset : offset + size] = bits.to_bytes(8, "little")[:size]
        return TablePointer(data.type, "constant", ZERO, PACKED, is_constant=True, content=bytes(content), tables=self)


def _check_size(size: int) -> None:
    if size > MAX_SHADER_BYTES:
        raise UnsupportedError(f"more than {MAX_SHADER_BYTES} bytes of constant tables")


def _places(type: Type, start: int) -> Iterator[tuple[int, Type]]:
    """Each scalar's offset and type. A table may have more of them than a value may."""
    if type.size <= MAX_SCALARS:
        yield from zip(PACKED.offsets(type, start), type.leaves, strict=True)
    elif type.kind == "struct":
        for member, offset in zip(type.children, type.tight_offsets, strict=False):
            yield from _places(member, start + offset)
    else:
        for index in range(type.length):
            yield from _places(type.element, start + index * type.element.tight_bytes)
