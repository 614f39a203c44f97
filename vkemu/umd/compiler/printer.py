"""The IR as text. Values are `%n`, or `%nd` once they are known to be divergent."""

from vkemu.hw.spec.binary import File
from vkemu.hw.spec.binary import Operand as MachineOperand
from vkemu.hw.spec.isa import OPCODES
from vkemu.umd.compiler.ir import Constant, Operand, Shader, Value


def format_shader(shader: Shader) -> str:
    numbers: dict[Value, int] = {}

    def name(operand: Operand, letter: str = "u") -> str:
        if isinstance(operand, Constant):
            return MachineOperand(File.LITERAL, operand.bits).text(letter)
        return f"%{numbers.setdefault(operand, len(numbers))}{'d' if operand.divergent else ''}"

    lines = []
    for block in shader.blocks:
        lines.append(f"block{block.index}:")
        for phi in block.phis:
            incoming = ", ".join(f"block{source.index}: {name(value)}" for source, value in phi.incoming.items())
            lines.append(f"  {name(phi.result)} = phi {incoming}")
        for each in block.instructions:
            opcode = OPCODES.get(each.op)
            operands = list(map(name, each.sources, opcode.sources if opcode else "u"))
            operands += [f"imm:{each.immediate}"] if not opcode or opcode.immediates > 1 else []
            results = ", ".join(map(name, each.results)) + " = " if each.results else ""
            lines.append(f"  {results}{each.op} {', '.join(operands)}".rstrip())
        targets = " else ".join(f"block{each.index}" for each in block.successors)
        if block.condition is not None:
            lines.append(f"  if {name(block.condition)} go to {targets}")
        elif targets:
            lines.append(f"  go to {targets}")
    return "\n".join(lines)
