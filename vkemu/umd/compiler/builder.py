"""Appends instructions to a shader. Any ISA operation is a method: `builder.fadd(x, 1.0)`.

A 64-bit value is a `Pair` of words. Given one, a method emits the operation's 64-bit twin, so one
recipe serves both widths.
"""

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache, partial
from typing import NamedTuple, TypeAlias

import numpy as np

from vkemu.errors import UnsupportedError
from vkemu.hw.spec.isa import OPCODES
from vkemu.hw.spec.opcode import WIDE_LETTERS
from vkemu.umd.compiler.ir import Block, Constant, Instruction, Operand, Shader, SourceLine, Value

MAX_INSTRUCTIONS = 200_000
_WORD_BY_WORD = {"select": (1, 2), "read_lane": (0,), "quad_swizzle": (0,)}  # And which of their sources are data.
_ACROSS_LANES = frozenset({"ballot", "read_lane", "scan", "scan64", "load_system"})


class Pair(NamedTuple):
    low: Operand
    high: Operand

    @staticmethod
    def of(number: float) -> "Pair":
        bits = number if isinstance(number, int) else struct.unpack("<Q", struct.pack("<d", number))[0]
        return Pair(Constant.of(bits), Constant.of(bits >> 32))


Scalar: TypeAlias = Operand | Pair


def words(scalar: Scalar) -> Sequence[Operand]:
    return scalar if isinstance(scalar, Pair) else (scalar,)


def from_words(parts: Sequence[Operand]) -> Scalar:
    return Pair(*parts) if len(parts) == 2 else parts[0]


def fold(op: str, sources: Sequence[Operand]) -> list[Operand] | None:
    """The results, if the sources are constants and the table says exactly what the hardware would give."""
    opcode = OPCODES.get(op)
    if not (opcode and opcode.meaning and opcode.exact) or Value in map(type, sources):
        return None
    return list(_evaluate(op, *sources))


@lru_cache(maxsize=4096)
def _evaluate(op: str, *sources: Constant) -> list[Constant]:
    return [Constant(int(word[0])) for word in OPCODES[op].evaluate(*(np.array(each, np.uint32) for each in sources))]


class Builder:
    def __init__(self, shader: Shader) -> None:
        self.shader = shader
        self.precise = False
        self.wide = False  # Whether a choice between two Python numbers gives 64 bits.
        self.line: SourceLine | None = None
        self._emitted = self._variables = 0
        self.start(Block())

    def start(self, block: Block) -> None:
        self.spend(1)
        self.block = block
        self.shader.blocks.append(block)

    def at_entry(self) -> AbstractContextManager[None]:
        """Emit into the first block for a while, where values are available everywhere."""
        return self.at_end_of(self.shader.blocks[0])

    @contextmanager
    def at_end_of(self, block: Block) -> Iterator[None]:
        current, self.block = self.block, block
        yield
        self.block = current

    def jump(self, target: Block) -> None:
        self.block.successors = [target]

    def branch(self, condition: Operand, if_true: Block, if_false: Block) -> None:
        self.block.condition, self.block.successors = condition, [if_true, if_false]

    @contextmanager
    def either(self, condition: Scalar) -> Iterator[Callable[[], None]]:
        """The body runs where the condition holds, up to any call of `otherwise`. The rest runs where it does not."""
        if_true, if_false, after = Block(), Block(), Block()
        self.branch(words(condition)[0], if_true, if_false)
        first = len(self.shader.blocks)
        self.start(if_true)

        def otherwise() -> None:
            self.jump(after)
            self.start(if_false)

        yield otherwise
        if if_false not in self.shader.blocks[first:]:
            otherwise()
        self.jump(after)
        self.start(after)

    @contextmanager
    def loop(self, condition: Callable[[], Scalar]) -> Iterator[Scalar]:
        """The body runs, and gets the condition's value, as long as that is not zero."""
        header, body, after = Block(), Block(), Block()
        self.jump(header)
        self.start(header)
        value = condition()
        self.branch(words(value)[0], body, after)
        self.start(body)
        yield value
        self.jump(header)
        self.start(after)

    def emit(
        self, op: str, *sources: Scalar | float, results: int = 0, immediate: int = 0, ordered: bool = False
    ) -> list[Operand]:
        """One instruction. A pair gives two of its sources."""
        self.spend(1)
        operands: list[Operand] = []
        for each in sources:
            operands += (Constant.of(each),) if isinstance(each, (int, float)) else words(each)
        if op in OPCODES:
            if len(operands) != len(OPCODES[op].sources):
                raise ValueError("its operands are not of the number or the widths that it takes")
            if folded := fold(op, operands):
                return folded
        values = [Value() for _ in range(results)]
        self.block.instructions.append(
            Instruction(op, values, operands, immediate, self.precise, ordered or op in _ACROSS_LANES, self.line)
        )
        return list(values)

    def operate(self, op: str, *sources: Scalar | float, immediate: int = 0) -> Scalar:
        data = [sources[index] for index in _WORD_BY_WORD[op]] if op in _WORD_BY_WORD else sources
        wide = Pair in map(type, data)
        if op in _WORD_BY_WORD and (wide or (self.wide and all(isinstance(each, (int, float)) for each in data))):
            split = [
                self.pair(each) if index in _WORD_BY_WORD[op] else (each, each) for index, each in enumerate(sources)
            ]
            return Pair(*(self.emit(op, *half, results=1, immediate=immediate)[0] for half in zip(*split, strict=True)))
        if wide and OPCODES[op].sources[0] not in WIDE_LETTERS:
            op, sources = f"{op}64", tuple(map(self.pair, sources))
        return from_words(
            self.emit(op, *sources, results=len(OPCODES[op].results) if op in OPCODES else 1, immediate=immediate)
        )

    def pair(self, value: Scalar | float) -> Pair:
        """As 64 bits. A word is extended by its sign, which keeps booleans and small numbers what they are."""
        if isinstance(value, (int, float)):
            return Pair.of(value)
        return value if isinstance(value, Pair) else Pair(value, self.emit("sar", value, 31, results=1)[0])

    def __getattr__(self, op: str) -> Callable[..., Scalar]:
        return partial(self.operate, op.removesuffix("_"))  # `and_` and `or_` stand for the keywords.

    def new_variables(self, count: int) -> range:
        """Each has room for a pair."""
        self.spend(count // 16)
        self._variables += 2 * count
        return range(self._variables - 2 * count, self._variables, 2)

    def get(self, variable: int, *, wide: bool = False) -> Scalar:
        if wide:
            return Pair(*words(self.get(variable)), *words(self.get(variable + 1)))
        self.spend(1)  # It is the commonest instruction, and needs none of `emit`'s checks.
        value = Value()
        self.block.instructions.append(Instruction("get", [value], [], variable, line=self.line))
        return value

    def set(self, variable: int, value: Scalar) -> None:
        for index, word in enumerate(words(value)):
            self.emit("set", word, immediate=variable + index)

    def spend(self, instructions: int) -> None:
        """Count work against the limit, so that a small module cannot expand without end."""
        self._emitted += instructions
        if self._emitted > MAX_INSTRUCTIONS:
            raise UnsupportedError(f"shaders of more than {MAX_INSTRUCTIONS} scalar instructions, once inlined")
