"""Appends instructions to a shader. Any ISA operation is a method: `builder.fadd(x, 1.0)`."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from vkemu.errors import UnsupportedError
from vkemu.hw.spec.isa import OPCODES
from vkemu.umd.compiler.ir import Block, Constant, Instruction, Operand, Shader, Value

MAX_INSTRUCTIONS = 200_000


def fold(op: str, sources: Sequence[Operand]) -> Constant | None:
    """The result, if the sources are constants and the table says exactly what the hardware would give."""
    opcode = OPCODES.get(op)
    constants = [source.bits for source in sources if isinstance(source, Constant)]
    if not (opcode and opcode.meaning and opcode.exact and len(constants) == len(sources)):
        return None
    return Constant(int(opcode.evaluate(*(np.array([bits], np.uint32) for bits in constants))[0]))


class Builder:
    def __init__(self, shader: Shader) -> None:
        self.shader, self.precise = shader, False
        self._emitted = self._variables = 0
        self.start(Block())

    def start(self, block: Block) -> None:
        self._count()
        self.block = block
        self.shader.blocks.append(block)

    def jump(self, target: Block) -> None:
        self.block.successors = [target]

    def branch(self, condition: Operand, if_true: Block, if_false: Block) -> None:
        self.block.condition, self.block.successors = condition, [if_true, if_false]

    def emit(self, op: str, *sources: Operand | float, results: int = 0, immediate: int = 0) -> list[Operand]:
        self._count()
        operands = [each if isinstance(each, (Value, Constant)) else Constant.of(each) for each in sources]
        if folded := fold(op, operands):
            return [folded]
        values = [Value() for _ in range(results)]
        self.block.instructions.append(Instruction(op, values, operands, immediate, self.precise))
        return list(values)

    def operate(self, op: str, *sources: Operand | float, immediate: int = 0) -> Operand:
        if op in OPCODES and len(sources) != len(OPCODES[op].sources):
            raise ValueError(f"it takes {len(OPCODES[op].sources)} operands, not {len(sources)}")
        return self.emit(op, *sources, results=1, immediate=immediate)[0]

    def __getattr__(self, op: str) -> Callable[..., Operand]:
        return partial(self.operate, op.removesuffix("_"))  # `and_` and `or_` stand for the keywords.

    def new_variables(self, count: int) -> range:
        self._variables += count
        return range(self._variables - count, self._variables)

    def get(self, variable: int) -> Operand:
        return self.operate("get", immediate=variable)

    def set(self, variable: int, value: Operand) -> None:
        self.emit("set", value, immediate=variable)

    def _count(self) -> None:
        self._emitted += 1
        if self._emitted > MAX_INSTRUCTIONS:
            raise UnsupportedError(f"shaders of more than {MAX_INSTRUCTIONS} scalar instructions, once inlined")
