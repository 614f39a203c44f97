"""The assembler and the disassembler. docs/shaders.md describes the text."""

import re
from collections.abc import Iterator

import numpy as np

from vkemu.errors import InputError
from vkemu.hw.spec.binary import EXEC, REGISTERS_PER_FILE, File, Instruction, Operand, Stage
from vkemu.hw.spec.isa import OPCODES
from vkemu.hw.spec.limits import MAX_DISTANCES, MAX_LOCATIONS
from vkemu.hw.spec.shader_stages import RECORD_STAGES
from vkemu.hw.spec.stages import WORKGROUP_STAGES
from vkemu.hw.spec.verifier import problem, verify
from vkemu.umd.compiler.emit import NAMED_SLOTS, CompiledShader, make_program
from vkemu.umd.compiler.interface import Resource
from vkemu.umd.compiler.ir import Shader
from vkemu.umd.compiler.spirv.record_io import RECORD_BUILT_INS
from vkemu.umd.compiler.stage_limits import MESH_STAGES, check_mesh_workgroup, set_modes
from vkemu.umd.vk import DescriptorType

_FLAGS = ("early_tests", "per_sample", "dual_source")
_KINDS = ("float", "int", "uint", "integer")
_LOCATIONS = "output", "patch_input", "patch_output", "primitive_output"
_BYTES_PER_LINE = 32
_SPELLINGS = {name: {text: value for value, text in opcode.immediates.items()} for name, opcode in OPCODES.items()}


def disassemble(compiled: CompiledShader) -> str:
    lines, instructions = [*_directives(compiled), ""], compiled.program.instructions
    targets, shown = {each.target for each in instructions}, None
    for index, instruction in enumerate(instructions):
        if (line := compiled.lines[index] if compiled.lines else None) and line != shown:
            lines.append("; " + " ".join(f"{line.file}:{line.number}  {line.text}".splitlines()).rstrip())
            shown = line
        lines.append(f"{f'L{index}:' if index in targets else '':<7} {instruction}")
    if compiled.program.constants:
        lines += ["", *_constant_lines(compiled.program.constants)]
    return "\n".join(lines) + "\n"


def _constant_lines(data: bytes) -> Iterator[str]:
    for start in range(0, len(data), _BYTES_PER_LINE):
        words = np.frombuffer(data[start : start + _BYTES_PER_LINE], "<u4").tolist()
        yield f".constants {' '.join(f'{word:#010x}' for word in words)}  ; byte {start}"


def _directives(compiled: CompiledShader) -> Iterator[str]:
    header, interface = compiled.program.header, compiled.interface
    yield f".stage {header.stage.name.lower()}"
    if interface.workgroup_size:
        yield ".workgroup_size " + " ".join(map(str, interface.workgroup_size))
    for name, number in interface.modes.items():
        yield f".mode {name}" if number == 1 else f".mode {name} {number}"
    if interface.built_ins and header.stage in RECORD_STAGES:
        yield ".built_ins " + " ".join(sorted(interface.built_ins))
    sizes = {
        "shared_bytes": header.shared_bytes,
        "scratch_words": header.scratch_words,
        "payload_words": header.payload_words,
        "payload_bytes": interface.payload_bytes if header.stage in MESH_STAGES else 0,
        "push_bytes": interface.push_constant_size,
        "clip_distances": interface.clip_distances,
        "cull_distances": interface.cull_distances,
    }
    yield from (f".{name} {size}" for name, size in sizes.items() if size)
    yield from (f".{name}" for name in _FLAGS if getattr(interface, name))
    for each in interface.resources:
        written = " written" if each.written else ""
        yield f".binding {each.set} {each.binding} {each.type.name.lower()} {each.elements}{written}"
    for location, kind in sorted(interface.inputs.items()):
        modes = "".join(f" {mode}" for mode in ("flat", "no_perspective") if location in getattr(interface, mode))
        yield f".input {location} {kind}{modes}"
    for name in _LOCATIONS:
        yield from (f".{name} {location} {kind}" for location, kind in sorted(getattr(interface, f"{name}s").items()))


def assemble(text: str) -> CompiledShader:
    shader, labels, statements = Shader(Stage.COMPUTE), dict[str, int](), list[tuple[int, str]]()

    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        line = line.partition(";")[0].strip()
        if label := re.match(r"(\w+):\s*", line):
            if labels.setdefault(label[1], len(statements)) != len(statements):
                raise InputError(f"bad assembly at line {number}: the label {label[1]} is defined twice")
            line = line[label.end() :]
        if line.startswith("."):
            try:
                _apply_directive(shader, *line[1:].split())
            except (ValueError, LookupError, TypeError):
                raise InputError(f"bad assembly at line {number}: cannot read the directive {line!r}") from None
        elif line:
            statements.append((number, line))
    if shader.stage in WORKGROUP_STAGES and not shader.interface.workgroup_size:
        shader.interface.workgroup_size = 1, 1, 1

    try:
        _check_stage(shader)
    except ValueError as error:
        raise InputError(f"bad assembly: {error}") from None

    instructions, number = [], 1
    try:
        for number, line in statements:  # noqa: B007 - the handler reports it
            instructions.append(_parse_instruction(line, labels))
        shader.interface.built_ins |= _evident_built_ins(shader.stage, instructions)
        program = make_program(shader, instructions)
        for (number, _), instruction in zip(statements, instructions, strict=True):  # noqa: B007
            if found := problem(program, instruction):
                raise ValueError(found)
        verify(program)
        program.encode()
    except ValueError as error:
        raise InputError(f"bad assembly at line {number}: {error}") from None
    return CompiledShader(program, shader.interface)


def _check_stage(shader: Shader) -> None:
    set_modes(shader, shader.interface.modes)
    if shader.stage in MESH_STAGES:
        check_mesh_workgroup(shader)
        if shader.interface.payload_bytes > shader.shared_bytes:
            raise ValueError(".shared_bytes must include the payload")


def _evident_built_ins(stage: Stage, instructions: list[Instruction]) -> set[str]:
    op = "input" if stage is Stage.FRAGMENT else "export"
    slots = {each.immediate for each in instructions if each.opcode.name == op}
    return {name for name, slot in NAMED_SLOTS.items() if slot in slots}


def _apply_directive(shader: Shader, name: str, *words: str) -> None:
    interface, numbers = shader.interface, [int(word) for word in words if word.isdecimal()]
    match name, numbers:
        case "stage", []:
            (stage,) = words
            shader.stage = Stage[stage.upper()]
        case "workgroup_size", [x, y, z]:
            interface.workgroup_size = x, y, z
        case "shared_bytes" | "scratch_words" | "payload_words", [size]:
            setattr(shader, name, size)
        case "constants", _ if words:
            for operand in (_parse_operand(word, {}) for word in words):
                if operand.file is not File.LITERAL:
                    raise ValueError
                shader.constants += operand.value.to_bytes(4, "little")
        case "push_bytes", [size]:
            interface.push_constant_size = size
        case "payload_bytes", [size] if size % 4 == 0:
            interface.payload_bytes = size
        case "mode", [] | [_] if len(words) == 1 + len(numbers):
            interface.modes[words[0]] = int(words[1]) if numbers else 1
        case "built_ins", [] if words and RECORD_BUILT_INS.issuperset(words):
            interface.built_ins.update(words)
        case "clip_distances" | "cull_distances", [count]:
            setattr(interface, name, count)
            if interface.clip_distances + interface.cull_distances > MAX_DISTANCES:
                raise ValueError
        case _, [] if name in _FLAGS:
            setattr(interface, name, True)
        case "binding", [group, binding, count] if words[4:] in ((), ("written",)):
            kind = DescriptorType[words[2].upper()]
            interface.resources.append(Resource(f"binding {binding}", group, binding, kind, count, "written" in words))
        case _, [location] if name in ("input", *_LOCATIONS) and location < MAX_LOCATIONS and words[1] in _KINDS:
            getattr(interface, f"{name}s")[location] = words[1]
            for word in words[2:]:
                {"flat": interface.flat, "no_perspective": interface.no_perspective}[word].add(location)
        case _:
            raise ValueError


def _parse_instruction(line: str, labels: dict[str, int]) -> Instruction:
    name, *rest = line.split(None, 1)
    if name not in OPCODES:
        raise ValueError(f"there is no instruction {name!r}")
    opcode, fields, immediate = OPCODES[name], [each.strip() for each in rest[0].split(",")] if rest else [], 0
    if opcode.immediates:
        if not fields or fields[-1] not in _SPELLINGS[name]:
            raise ValueError(f"{name} must end in something like {next(iter(_SPELLINGS[name]))!r}")
        immediate = _SPELLINGS[name][fields.pop()]
    count = len(fields) - len(opcode.sources)
    if count < 0:
        raise ValueError(f"{name} takes {len(opcode.sources)} sources")
    operands = [_parse_operand(each, labels) for each in fields]
    return Instruction(opcode, tuple(operands[:count]), tuple(operands[count:]), immediate)


def _parse_operand(text: str, labels: dict[str, int]) -> Operand:
    if text == "exec":
        return EXEC
    if (register := re.fullmatch(r"([sv])([0-9]+)", text)) and int(register[2]) < REGISTERS_PER_FILE:
        return Operand(File("sv".index(register[1])), int(register[2]))
    if text in labels:
        return Operand(File.LITERAL, labels[text])
    if (
        re.fullmatch(r"-?([0-9]+|0x[0-9a-fA-F]+)", text)
        and -(1 << 31) <= (number := int(text, 16 if "x" in text else 10)) < 1 << 32
    ):
        return Operand(File.LITERAL, number & 0xFFFFFFFF)
    if re.fullmatch(r"-?[0-9]+(\.[0-9]*)?(e[-+]?[0-9]+)?f", text) and abs(float(text[:-1])) < 3.4028236e38:
        return Operand(File.LITERAL, int(np.float32(text[:-1]).view(np.uint32)))
    raise ValueError(f"{text!r} is not a register, a label, a 32-bit integer, or a float such as 1.5f")
