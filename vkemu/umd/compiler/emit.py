"""Writes allocated machine code as a program of the ISA, with the header that the hardware reads."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from vkemu.hw.spec.binary import File, Instruction, Operand, Program, ShaderHeader, Stage, Varyings
from vkemu.hw.spec.immediates import Slot
from vkemu.hw.spec.isa import OPCODES
from vkemu.hw.spec.limits import MAX_DISTANCES
from vkemu.hw.spec.workgroups import shape_number
from vkemu.umd.compiler.interface import Interface
from vkemu.umd.compiler.ir import WRITES_MEMORY, Constant, Shader, SourceLine, Value
from vkemu.umd.compiler.machine import Code, Label, Location, MachineInstruction

# The built-ins of one slot that the header or the driver must know of.
NAMED_SLOTS = {"PointSize": Slot.POINT_SIZE, "Layer": Slot.LAYER, "ViewportIndex": Slot.VIEWPORT}
NAMED_SLOTS["PrimitiveId"] = Slot.PRIMITIVE_ID
_WRITES_RECORDS = Stage.TESSELLATION_CONTROL, Stage.GEOMETRY, Stage.MESH


@dataclass(frozen=True)
class CompiledShader:
    program: Program
    interface: Interface
    lines: Sequence[SourceLine | None] = ()  # For each instruction, where the module says.


def emit(shader: Shader, code: Code) -> CompiledShader:
    targets: dict[Label, int] = {}

    def encode(location: Location) -> Operand:
        if isinstance(location, Operand):
            return location
        assert not isinstance(location, Value)
        return Operand(File.LITERAL, location.bits if isinstance(location, Constant) else targets[location])

    kept: list[MachineInstruction] = []
    for item in code:
        if isinstance(item, Label):
            targets[item] = len(kept)
        else:
            kept.append(item)
    instructions = [
        Instruction(
            OPCODES[each.op], tuple(map(encode, each.results)), tuple(map(encode, each.sources)), each.immediate
        )
        for each in kept
    ]
    if not any(each.op == "load_constant" for each in kept):
        shader.constants.clear()
    return CompiledShader(make_program(shader, instructions), shader.interface, [each.line for each in kept])


def make_program(shader: Shader, instructions: Sequence[Instruction]) -> Program:
    """All of the header follows from the instructions, and from the shader's interface and sizes."""

    def mask(locations: Iterable[int]) -> int:
        return sum(1 << location for location in set(locations))

    def reads(first: Slot, count: int = 1) -> bool:
        return not read.isdisjoint(range(first, first + count))

    registers = {operand for each in instructions for operand in each.destinations + each.sources}
    scalars, vectors = (
        max((each.value + 1 for each in registers if each.file is file), default=0)
        for file in (File.SCALAR, File.VECTOR)
    )
    names, interface = {each.opcode.name for each in instructions}, shader.interface
    read, written = ({each.immediate for each in instructions if each.opcode.name == op} for op in ("input", "export"))
    read = read if shader.stage is Stage.FRAGMENT else set()
    if shader.stage in _WRITES_RECORDS:  # Their slots are operands, which need not be constants.
        written = {4 * location for location in interface.outputs}
        written |= {slot for name, slot in NAMED_SLOTS.items() if name in interface.built_ins}
    locations = mask(slot // 4 for slot in read if slot < Slot.POSITION)
    varyings = Varyings(
        locations=locations,
        flat=locations & mask(interface.flat),
        no_perspective=locations & mask(interface.no_perspective),
        position=reads(Slot.POSITION, 4),
        front_facing=reads(Slot.FRONT_FACING),
        distances=reads(Slot.DISTANCES, MAX_DISTANCES),
        point_coord=reads(Slot.POINT_COORD, 2),
        centroid=reads(Slot.CENTROID, 2),
        sample_mask=reads(Slot.SAMPLE_MASK),
        layer=reads(Slot.LAYER),
        identity=reads(Slot.PRIMITIVE_ID) or reads(Slot.VIEWPORT),
    )
    header = ShaderHeader(
        stage=shader.stage,
        discards="discard" in names,
        exports_depth=Slot.DEPTH in written,
        writes_memory=not names.isdisjoint(WRITES_MEMORY),
        early_tests=interface.early_tests,
        exports_mask=Slot.SAMPLE_MASK in written,
        per_sample=interface.per_sample,
        exports_point_size=Slot.POINT_SIZE in written,
        exports_layer=Slot.LAYER in written,
        clip_distances=interface.clip_distances,
        cull_distances=interface.cull_distances,
        scalar_registers=scalars,
        vector_registers=vectors,
        outputs=mask(slot // 4 for slot in written if slot < Slot.POSITION),
        varyings=varyings,
        workgroup_lanes=math.prod(interface.workgroup_size),
        workgroup_shape=shape_number(interface.workgroup_size),
        shared_bytes=shader.shared_bytes,
        scratch_words=shader.scratch_words,
        payload_words=shader.payload_words,
        constant_bytes=len(shader.constants),
    )
    return Program(header, tuple(instructions), bytes(shader.constants))
