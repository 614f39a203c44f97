"""What makes a decoded binary legal. The hardware translates nothing else, and the assembler writes nothing else."""

from collections.abc import Collection

from vkemu.hw.spec.binary import REGISTERS_PER_FILE, File, Instruction, Program, Stage
from vkemu.hw.spec.immediates import Traversal
from vkemu.hw.spec.limits import MAX_SCRATCH_WORDS, MAX_SHADER_BYTES, MAX_SHARED_BYTES, MAX_WORKGROUP_LANES
from vkemu.hw.spec.opcode import Lanes, Pipe
from vkemu.hw.spec.rays import MAX_PAYLOAD_WORDS
from vkemu.hw.spec.shader_stages import MAX_MESH_LANES, RECORD_STAGES
from vkemu.hw.spec.stages import RAY_STAGES, TRACING_STAGES, WORKGROUP_STAGES

_STAGES: dict[str, Collection[Stage]] = {"discard": {Stage.FRAGMENT}, "barrier": WORKGROUP_STAGES}
_STAGES |= dict.fromkeys(("load_record", "store_record"), RECORD_STAGES)
_STAGES |= dict.fromkeys(("matrix_mad", "transpose_halves"), (Stage.COMPUTE,))
_RAY_INSTRUCTIONS = "call", "load_ray", "store_ray", "load_payload", "store_payload"
_OTHER_CALLS = (Stage.INTERSECTION, Stage.ANY_HIT), (Stage.CALLABLE, Stage.CALLABLE)


def verify(program: Program) -> None:
    """Raises ValueError, naming the first thing that is illegal."""
    header = program.header
    if max(header.scalar_registers, header.vector_registers) > REGISTERS_PER_FILE:
        raise ValueError("the header asks for more registers than there are")
    if header.shared_bytes > MAX_SHARED_BYTES or header.scratch_words > MAX_SCRATCH_WORDS:
        raise ValueError(f"the limits are {MAX_SHARED_BYTES} shared bytes and {MAX_SCRATCH_WORDS} scratch words")
    if header.payload_words > MAX_PAYLOAD_WORDS:
        raise ValueError(f"a payload has at most {MAX_PAYLOAD_WORDS} words")
    if len(program.constants) % 4 or len(program.constants) > MAX_SHADER_BYTES:
        raise ValueError(f"the constant data must be whole words, and fit a binary of {MAX_SHADER_BYTES} bytes")
    if header.stage is Stage.COMPUTE and not 1 <= header.workgroup_lanes <= MAX_WORKGROUP_LANES:
        raise ValueError(f"a workgroup has from 1 to {MAX_WORKGROUP_LANES} lanes")
    if header.stage in (Stage.TASK, Stage.MESH) and not 1 <= header.workgroup_lanes <= MAX_MESH_LANES:
        raise ValueError(f"a task or mesh workgroup has from 1 to {MAX_MESH_LANES} lanes")
    if not program.instructions or program.instructions[-1].opcode.name not in ("end", "jump"):
        raise ValueError("the program can run off its end")
    for index, instruction in enumerate(program.instructions):
        if found := problem(program, instruction):
            raise ValueError(f"instruction {index} ({instruction.opcode.name}): {found}")


def problem(program: Program, instruction: Instruction) -> str | None:
    opcode, header = instruction.opcode, program.header
    files = {each.file for each in instruction.destinations}
    counts = {File.SCALAR: header.scalar_registers, File.VECTOR: header.vector_registers}
    most = 1 if opcode.name.startswith("load_") and opcode.short and instruction.immediate else len(opcode.results)
    if not (1 if opcode.short else most) <= len(instruction.destinations) <= most:
        return f"it cannot have {len(instruction.destinations)} destinations"
    if instruction.immediate not in (opcode.immediates or (0,)):
        return f"the immediate {instruction.immediate} is out of range"
    for operand in instruction.destinations + instruction.sources:
        if operand.file in counts and operand.value >= counts[operand.file]:
            return f"{operand.text()} is not among the registers that the header asks for"
    if File.LITERAL in files or (File.VECTOR in files and len(files) > 1):
        return "its destinations must be registers of one file"
    if opcode.lanes is not Lanes.EITHER and (File.VECTOR in files) != (opcode.lanes is Lanes.VECTOR):
        return f"it needs a {opcode.lanes.value} destination"
    must_be_scalar = instruction.sources if opcode.pipe is Pipe.BRANCH or (files and File.VECTOR not in files) else ()
    must_be_scalar = {"ballot": (), "call": (), "read_lane": must_be_scalar[1:]}.get(opcode.name, must_be_scalar)
    if opcode.name in ("spill", "reload"):
        must_be_scalar = instruction.sources[:1]
    if any(source.file is File.VECTOR for source in must_be_scalar):
        return "the scalar unit cannot read a vector register"
    if opcode.name == "load_constant" and not program.constants:
        return "the binary has no constant data"
    if header.stage not in _STAGES.get(opcode.name, Stage) or not _suits_rays(header.stage, instruction):
        return f"{header.stage.a_shader} cannot do that"
    if instruction.target is not None and (
        instruction.sources[-1].file is not File.LITERAL or instruction.target >= len(program.instructions)
    ):
        return "its target is not an instruction"
    return None


def _suits_rays(stage: Stage, instruction: Instruction) -> bool:
    name, immediate = instruction.opcode.name, instruction.immediate
    if name == "call" or (name, immediate) == ("traverse", Traversal.TRACE):
        return stage in TRACING_STAGES or (stage, immediate) in _OTHER_CALLS
    return stage in RAY_STAGES or name not in _RAY_INSTRUCTIONS
