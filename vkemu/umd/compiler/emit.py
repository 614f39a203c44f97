"""Writes allocated machine code as a program of the ISA, with the header that the hardware reads."""

from collections.abc import Iterable, Mapping

from vkemu.hw.spec.binary import File, Instruction, Operand, Program, ShaderHeader, Stage, Varyings
from vkemu.hw.spec.isa import OPCODES, Slot
from vkemu.umd.compiler.ir import Constant, Shader, Value
from vkemu.umd.compiler.machine import Code, Label, Location, MachineInstruction


def emit(shader: Shader, code: Code, registers: Mapping[Value, Operand]) -> Program:
    targets: dict[Label, int] = {}

    def encode(location: Location) -> Operand:
        if isinstance(location, Value):
            return registers[location]
        if isinstance(location, (Constant, Label)):
            return Operand(File.LITERAL, location.bits if isinstance(location, Constant) else targets[location])
        return location

    kept: list[MachineInstruction] = []
    for item in code:
        if isinstance(item, Label):
            targets[item] = len(kept)
        elif item.op != "mov" or encode(item.results[0]) != encode(item.sources[0]):
            kept.append(item)
    instructions = tuple(
        Instruction(
            OPCODES[each.op], tuple(map(encode, each.results)), tuple(map(encode, each.sources)), each.immediate
        )
        for each in kept
    )
    return Program(_header(shader, kept, registers.values()), instructions)


def _header(shader: Shader, code: list[MachineInstruction], registers: Iterable[Operand]) -> ShaderHeader:
    def mask(locations: Iterable[int]) -> int:
        return sum(1 << location for location in set(locations))

    def count(file: File) -> int:
        return max((each.value + 1 for each in registers if each.file is file), default=0)

    read, written = ({each.immediate for each in code if each.op == op} for op in ("input", "export"))
    read = read if shader.stage is Stage.FRAGMENT else set()
    locations = mask(slot // 4 for slot in read if slot < Slot.POSITION)
    varyings = Varyings(
        locations=locations,
        flat=locations & mask(shader.interface.flat),
        no_perspective=locations & mask(shader.interface.no_perspective),
        position=not read.isdisjoint(range(Slot.POSITION, Slot.POSITION + 4)),
        front_facing=Slot.FRONT_FACING in read,
    )
    return ShaderHeader(
        stage=shader.stage,
        discards=any(each.op == "discard" for each in code),
        exports_depth=Slot.DEPTH in written,
        early_tests=shader.interface.early_tests,
        scalar_registers=count(File.SCALAR),
        vector_registers=count(File.VECTOR),
        outputs=mask(slot // 4 for slot in written if slot < Slot.POSITION),
        varyings=varyings,
    )
