"""The IR as text. Values are `%n`, or `%nd` once they are known to be divergent."""

from vkemu.hw.spec import binary
from vkemu.hw.spec.isa import OPCODES
from vkemu.umd.compiler.ir import Constant, Instruction, Shader, Value
from vkemu.umd.compiler.machine import Code, Label, Location, MachineInstruction


class _Printer:
    def __init__(self) -> None:
        self._numbers: dict[Value, int] = {}
        self._labels: dict[Label, int] = {}

    def name(self, operand: Location, letter: str = "u") -> str:
        if isinstance(operand, Value):
            return f"%{self._numbers.setdefault(operand, len(self._numbers))}{'d' if operand.divergent else ''}"
        if isinstance(operand, Label):
            return f"label{self._labels.setdefault(operand, len(self._labels))}"
        return (binary.Operand(binary.File.LITERAL, operand.bits) if isinstance(operand, Constant) else operand).text(
            letter
        )

    def instruction(self, each: Instruction | MachineInstruction) -> str:
        opcode = OPCODES.get(each.op)
        results = ", ".join(map(self.name, each.results)) + " = " if each.results else ""
        operands = list(map(self.name, each.sources, opcode.sources if opcode else "u"))
        operands.append(opcode.immediates.get(each.immediate, "") if opcode else f"imm:{each.immediate}")
        return f"  {results}{each.op} {', '.join(filter(None, operands))}".rstrip()


def format_shader(shader: Shader | Code) -> str:
    printer = _Printer()
    name = printer.name
    if not isinstance(shader, Shader):
        return "\n".join(f"{name(item)}:" if isinstance(item, Label) else printer.instruction(item) for item in shader)
    lines = []
    for block in shader.blocks:
        lines.append(f"block{block.index}:")
        for phi in block.phis:
            result = name(phi.result)
            lines.append(
                f"  {result} = phi " + ", ".join(f"block{b.index}: {name(value)}" for b, value in phi.incoming.items())
            )
        lines += map(printer.instruction, block.instructions)
        targets = " else ".join(f"block{each.index}" for each in block.successors)
        if block.condition is not None:
            lines.append(f"  if {name(block.condition)} go to {targets}")
        elif targets:
            lines.append(f"  go to {targets}")
    return "\n".join(lines)
