"""Machine code: a flat list of instructions with labels, on virtual registers until those are allocated.

It is no longer SSA. It runs in the order of the list, except at jumps.
"""

from dataclasses import dataclass, field
from typing import TypeAlias

from vkemu.hw.spec.binary import Operand
from vkemu.umd.compiler.ir import Constant, SourceLine, Value


class Label:
    """A place in the list."""


# A Value is a virtual register: a vector one if it is divergent. Until allocation, the only Operand is `exec`.
Location: TypeAlias = Value | Constant | Operand | Label


@dataclass(eq=False, slots=True)
class MachineInstruction:
    op: str
    results: list[Location] = field(default_factory=list)
    sources: list[Location] = field(default_factory=list)
    immediate: int = 0
    line: SourceLine | None = None


Code: TypeAlias = list[MachineInstruction | Label]
