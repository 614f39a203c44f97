"""Splits a SPIR-V binary into instructions, and indexes its declarations."""

import hashlib
import json
import struct
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from vkemu.errors import InputError, UnsupportedError
from vkemu.umd.compiler.spirv.debug_info import SHADER_DEBUG_INFO, Sources, is_semantic

MAGIC = 0x07230203
MAX_MODULE_BYTES = 16 << 20
MAX_ID_BOUND = 1 << 22  # The universal limit of the specification.
_HEADER_WORDS = 5
_EXTENDED = ("ExtInst", "ExtInstWithForwardRefsKHR")
GRAMMAR = Path(__file__).with_name("grammar.json")
ENDS_ANY_HIT = "IgnoreIntersectionKHR", "TerminateRayKHR"
ENDS_INVOCATION = *ENDS_ANY_HIT, "EmitMeshTasksEXT"
TERMINATORS = frozenset(
    {"Branch", "BranchConditional", "Switch", "Return", "ReturnValue", "Kill", "TerminateInvocation", "Unreachable"}
).union(ENDS_INVOCATION)


@cache
def _grammar() -> dict[str, dict[str, str]]:
    return dict(json.loads(GRAMMAR.read_bytes()))


@cache
def _shapes() -> dict[int, tuple[str, int, bool, bool]]:
    """Each opcode's name, its least number of words, and whether it has a type and a result."""
    rows = {int(opcode): row.split(" ") for opcode, row in _grammar()["Op"].items()}
    return {opcode: (name, 1 + len(shape), "t" in shape, "r" in shape) for opcode, (name, shape) in rows.items()}


def _error(name: str, word: int, problem: object) -> InputError:
    return InputError(f"bad SPIR-V at word {word} (Op{name}): {problem}")


def enumerant(kind: str, value: int) -> str:
    """The specification's name for a number, such as "Fragment" for ExecutionModel 4."""
    return _grammar()[kind].get(str(value), f"{kind}{value}")


class Op(NamedTuple):
    """One instruction. `type` and `result` are 0 if it has none."""

    name: str
    type: int
    result: int
    operands: tuple[int, ...]
    word: int  # Its offset in the module.

    def error(self, problem: object) -> InputError:
        return _error(self.name, self.word, problem)

    def text(self, first: int) -> tuple[str, tuple[int, ...]]:
        """The string that starts at an operand, and the operands after it."""
        data, end, _ = struct.pack(f"<{len(self.operands) - first}I", *self.operands[first:]).partition(b"\0")
        if not end:
            raise self.error("its string does not end")
        return data.decode(errors="replace"), self.operands[first + len(data) // 4 + 1 :]


class EntryPoint(NamedTuple):
    name: str
    model: str
    function: int
    op: Op


@dataclass
class Function:
    parameters: list[int] = field(default_factory=list)
    blocks: dict[int, list[Op]] = field(default_factory=dict)

    @cached_property
    def mentions(self) -> Counter[int]:
        """How often each id is an operand, or more, since literals other than line numbers count too."""
        return Counter(id for ops in self.blocks.values() for op in ops if op.name != "Line" for id in op.operands)


class Module:
    def __init__(self, binary: bytes) -> None:
        self.binary, self.digest = binary, hashlib.sha256(binary).digest()
        self.capabilities: list[str] = []
        self.entry_points: list[EntryPoint] = []
        self.modes: dict[int, dict[str, tuple[int, ...]]] = defaultdict(dict)
        self.sources = Sources()
        self.names: dict[int, str] = {}
        self.instruction_sets: dict[int, str] = {}
        # By id and member; the member is None for the id itself.
        self.decorations: dict[tuple[int, int | None], dict[str, tuple[int, ...]]] = defaultdict(dict)
        self.declarations: list[Op] = []  # Types, constants and global variables, in order.
        self.functions: dict[int, Function] = {}
        ops = split(binary)
        self.result_types = {op.result: op.type for op in ops}
        self._read(ops)

    def _read(self, ops: list[Op]) -> None:
        function: Function | None = None
        block: list[Op] | None = None
        for op in self._without_debug_info(ops):
            if op.name == "Nop" or (op.name in ("Line", "NoLine") and block is None):
                continue
            if block is not None:
                if op.name in ("Label", "Function", "FunctionEnd"):
                    raise op.error("the block before it has no terminator")
                block.append(op)
                block = None if op.name in TERMINATORS else block
            elif function is None:
                if op.name == "Function":
                    function = self.functions[op.result] = Function()
                else:
                    self._declare(op)
            elif op.name == "FunctionParameter":
                function.parameters.append(op.result)
            elif op.name == "Label":
                block = function.blocks[op.result] = []
            elif op.name == "FunctionEnd":
                function = None
            else:
                raise op.error("it is in a function, but in no block")
        if function is not None:
            raise ops[-1].error("the module ends inside a function")

    def _without_debug_info(self, ops: list[Op]) -> Iterator[Op]:
        """All that is left of the instruction sets with no meaning is their source lines, as OpLine and OpNoLine."""
        constants = {op.result: op.operands[0] for op in ops if op.name == "Constant"}
        for op in ops:
            name = self.instruction_sets.get(op.operands[0], "") if op.name in _EXTENDED else ""
            if is_semantic(name):
                yield op
            elif name == SHADER_DEBUG_INFO:
                place = self.sources.read(op.result, op.operands[1:], constants)
                yield from () if place is None else [Op("Line" if place else "NoLine", 0, 0, place, op.word)]

    def _declare(self, op: Op) -> None:
        operands = op.operands
        match op.name:
            case "Capability":
                self.capabilities.append(enumerant("Capability", operands[0]))
            case "EntryPoint":
                self.entry_points.append(
                    EntryPoint(op.text(2)[0], enumerant("ExecutionModel", operands[0]), operands[1], op)
                )
            case "ExecutionMode" | "ExecutionModeId":
                self.modes[operands[0]][enumerant("ExecutionMode", operands[1])] = operands[2:]
            case "String":
                self.sources.strings[op.result] = op.text(0)[0]
            case "Source" if len(operands) > 3:
                self.sources.begin(operands[2], op.text(3)[0])
            case "SourceContinued":
                self.sources.extend(op.text(0)[0])
            case "Name":
                self.names[operands[0]] = op.text(1)[0]
            case "ExtInstImport":
                self.instruction_sets[op.result] = op.text(0)[0]
            case "Decorate":
                self.decorations[operands[0], None][enumerant("Decoration", operands[1])] = operands[2:]
            case "MemberDecorate":
                self.decorations[operands[0], operands[1]][enumerant("Decoration", operands[2])] = operands[3:]
            case "GroupDecorate":
                for target in operands[1:]:
                    self.decorations[target, None] |= self.decorations[operands[0], None]
            case "GroupMemberDecorate":
                for target, member in zip(operands[1::2], operands[2::2], strict=False):
                    self.decorations[target, member] |= self.decorations[operands[0], None]
            case name if name.startswith(("Type", "Constant", "SpecConstant")) or name in ("Variable", "Undef"):
                self.declarations.append(op)


def split(binary: bytes) -> list[Op]:
    if len(binary) > MAX_MODULE_BYTES:
        raise UnsupportedError(f"SPIR-V modules larger than {MAX_MODULE_BYTES >> 20} MiB")
    order = {struct.pack("<I", MAGIC): "<", struct.pack(">I", MAGIC): ">"}.get(binary[:4])
    if order is None:
        raise InputError("not SPIR-V: word 0 is not the magic number. Compile GLSL with `glslangValidator -V` first.")
    if len(binary) % 4 or len(binary) < 4 * _HEADER_WORDS:
        raise InputError(f"bad SPIR-V at word {len(binary) // 4}: the module is cut short, at {len(binary)} bytes")
    words = struct.unpack(f"{order}{len(binary) // 4}I", binary)
    if not 0x10000 <= words[1] <= 0x10600:
        raise UnsupportedError(f"SPIR-V version {words[1] >> 16}.{words[1] >> 8 & 255}")
    if words[3] > MAX_ID_BOUND:
        raise InputError(f"bad SPIR-V at word 3: the id bound {words[3]} is above {MAX_ID_BOUND}")

    ops, position, table, defined = [], _HEADER_WORDS, _shapes(), set()
    while position < len(words):
        count, opcode = words[position] >> 16, words[position] & 0xFFFF
        if opcode not in table:
            raise InputError(f"bad SPIR-V at word {position}: there is no opcode {opcode}")
        name, least, has_type, has_result = table[opcode]
        if position + count > len(words):
            raise _error(name, position, f"it has {count} words, but the module ends after {len(words) - position}")
        if count < least:
            raise _error(name, position, f"it needs {least} words, but has {count}")
        first = position + 1 + has_type + has_result
        type_id, result = words[position + 1] if has_type else 0, words[first - 1] if has_result else 0
        if has_result and (result in defined or not 0 < result < words[3]):
            raise _error(name, position, f"its result %{result} is defined twice, or is not below the bound {words[3]}")
        defined.add(result)
        ops.append(Op(name, type_id, result, words[first : position + count], position))
        position += count
    return ops
