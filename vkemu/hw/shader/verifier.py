"""Checks a decoded binary before it is translated. Whatever passes cannot harm the host."""

from vkemu.hw.spec.binary import REGISTERS_PER_FILE, File, Instruction, Program, Stage
from vkemu.hw.spec.isa import Pipe

_VECTOR_ONLY = ("merge", "quad_swizzle", "input", "sample")


def verify(program: Program) -> None:
    """Raises ValueError, naming the first illegal instruction."""
    if max(program.header.scalar_registers, program.header.vector_registers) > REGISTERS_PER_FILE:
        raise ValueError("the header asks for more registers than there are")
    if not program.instructions or program.instructions[-1].opcode.name not in ("end", "jump"):
        raise ValueError("the program can run off its end")
    for index, instruction in enumerate(program.instructions):
        if problem := _problem(program, instruction):
            raise ValueError(f"instruction {index} ({instruction.opcode.name}): {problem}")


def _problem(program: Program, instruction: Instruction) -> str | None:
    opcode, header = instruction.opcode, program.header
    files = {each.file for each in instruction.destinations}
    fewest = 1 if opcode.pipe is Pipe.MEMORY else len(opcode.results)
    counts = {File.SCALAR: header.scalar_registers, File.VECTOR: header.vector_registers}
    if not fewest <= len(instruction.destinations) <= len(opcode.results):
        return f"it cannot have {len(instruction.destinations)} destinations"
    if instruction.immediate >= opcode.immediates:
        return f"the immediate {instruction.immediate} is out of range"
    for operand in instruction.destinations + instruction.sources:
        if operand.file in counts and operand.value >= counts[operand.file]:
            return f"{operand.text()} is not among the registers that the header asks for"
    if File.LITERAL in files or (File.VECTOR in files and len(files) > 1):
        return "its destinations must be registers of one file"
    if opcode.name in _VECTOR_ONLY and files != {File.VECTOR}:
        return "it needs a vector destination"
    if opcode.name == "ballot" and File.VECTOR in files:
        return "it needs a scalar destination"
    is_scalar = File.VECTOR not in files and opcode.name not in ("ballot", "export")
    if is_scalar and any(source.file is File.VECTOR for source in instruction.sources):
        return "the scalar unit cannot read a vector register"
    if opcode.name == "discard" and header.stage is not Stage.FRAGMENT:
        return "only a fragment shader can discard"
    if instruction.target is not None and (
        instruction.sources[-1].file is not File.LITERAL or instruction.target >= len(program.instructions)
    ):
        return "its target is not an instruction"
    return None
