"""Shader binaries: a header, then instructions made of 32-bit words, then constant data. An instruction is:

    word 0      | 31..16 immediate | 15..12 destination count | 11..0 opcode |
    then        16 bits for each destination and source, padded to a whole word
    then        a word for each source that is a literal

An operand's high byte is its `File`, and its low byte the register's number. A branch target is a
literal that counts instructions from the first.

The constant data is whole words, and the header gives its size. Only `load_constant` reads it.
"""

import struct
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from vkemu.hw.spec.isa import BY_NUMBER
from vkemu.hw.spec.layout import U8, U16, U32, Bits, Struct
from vkemu.hw.spec.opcode import Opcode
from vkemu.hw.spec.stages import Stage as Stage

MAGIC = int.from_bytes(b"VKS1", "little")
REGISTERS_PER_FILE = 256


class Varyings(Struct):
    """What a fragment shader wants interpolated. The masks have a bit for each location."""

    locations: Bits
    flat: Bits
    no_perspective: Bits
    position: U8
    front_facing: U8
    distances: U8 = 0  # Like the rest: whether it reads those slots.
    point_coord: U8 = 0
    centroid: U8 = 0
    sample_mask: U8 = 0
    layer: U8 = 0
    identity: U8 = 0  # The primitive's id, or its viewport.


class ShaderHeader(Struct):
    magic: Bits = 0
    size: U32 = 0  # Of the whole binary, in bytes.
    stage: Stage
    discards: U8
    exports_depth: U8
    writes_memory: U8
    early_tests: U8  # Test depth before shading, whatever the other flags say.
    exports_mask: U8 = 0
    per_sample: U8 = 0  # Run once for each sample, with the inputs interpolated there.
    exports_point_size: U8 = 0
    exports_layer: U8 = 0
    clip_distances: U8 = 0
    cull_distances: U8 = 0
    workgroup_shape: U8 = 0  # Its place in `workgroup_shapes`.
    scalar_registers: U16
    vector_registers: U16
    outputs: Bits  # The locations that it exports to.
    varyings: Varyings
    workgroup_lanes: U32
    shared_bytes: U32
    scratch_words: U32
    payload_words: U32 = 0  # Vector registers besides its own, which keep their values across a `call`.
    constant_bytes: U32 = 0  # The last so many of the binary are data.


class File(IntEnum):
    SCALAR = 0
    VECTOR = 1
    EXEC = 2
    LITERAL = 3


class Operand(NamedTuple):
    file: File
    value: int = 0  # The register's number, or the literal's bits.

    def text(self, letter: str = "u") -> str:
        if self.file is File.EXEC:
            return "exec"
        if self.file is not File.LITERAL:
            return f"{'sv'[self.file]}{self.value}"
        if letter == "t":
            return f"L{self.value}"
        if letter == "f":
            number = np.uint32(self.value).view(np.float32)
            return f"{number!s}f" if np.isfinite(number) else hex(self.value)
        return str(self.value) if self.value < 0x10000 else hex(self.value)


EXEC = Operand(File.EXEC)


@dataclass(frozen=True)
class Instruction:
    opcode: Opcode
    destinations: tuple[Operand, ...] = ()
    sources: tuple[Operand, ...] = ()
    immediate: int = 0

    @property
    def target(self) -> int | None:
        return self.sources[-1].value if self.opcode.sources.endswith("t") else None

    def encode(self) -> bytes:
        operands = self.destinations + self.sources
        fields = [each.file << 8 | (0 if each.file is File.LITERAL else each.value) for each in operands]
        fields += [0] * (len(fields) % 2)
        literals = [each.value for each in self.sources if each.file is File.LITERAL]
        head = self.opcode.number | len(self.destinations) << 12 | self.immediate << 16
        return struct.pack(f"<I{len(fields)}H{len(literals)}I", head, *fields, *literals)

    def __str__(self) -> str:
        operands = [each.text() for each in self.destinations]
        operands += [each.text(letter) for each, letter in zip(self.sources, self.opcode.sources, strict=True)]
        if self.opcode.immediates:
            operands.append(self.opcode.immediates.get(self.immediate, f"?{self.immediate}"))
        return f"{self.opcode.name:<13} {', '.join(operands)}".rstrip()


@dataclass(frozen=True)
class Program:
    header: ShaderHeader
    instructions: tuple[Instruction, ...]
    constants: bytes = b""

    def encode(self) -> bytes:
        code = b"".join(instruction.encode() for instruction in self.instructions)
        sizes = {"size": ShaderHeader.SIZE + len(code) + len(self.constants), "constant_bytes": len(self.constants)}
        return ShaderHeader(**{**vars(self.header), "magic": MAGIC, **sizes}).encode() + code + self.constants

    @staticmethod
    def decode(binary: bytes) -> "Program":
        """Raises ValueError, with the byte offset, if the bytes are not instructions."""
        header = ShaderHeader.decode(binary)
        if header.magic != MAGIC or header.size != len(binary):
            raise ValueError("byte 0: not a shader header")
        if header.constant_bytes > len(binary) - ShaderHeader.SIZE:
            raise ValueError(f"byte 0: the binary has no room for {header.constant_bytes} bytes of constant data")
        code, instructions, offset = binary[: len(binary) - header.constant_bytes], [], ShaderHeader.SIZE
        while offset < len(code):
            try:
                instruction, offset = _decode_instruction(code, offset)
            except (struct.error, ValueError) as error:
                raise ValueError(f"byte {offset}: {error}") from None
            instructions.append(instruction)
        return Program(header, tuple(instructions), binary[len(code) :])


def _decode_instruction(binary: bytes, offset: int) -> tuple[Instruction, int]:
    (head,) = struct.unpack_from("<I", binary, offset)
    opcode, destination_count = BY_NUMBER.get(head & 0xFFF), head >> 12 & 15
    if opcode is None:
        raise ValueError(f"no instruction has opcode {head & 0xFFF:#x}")
    count = destination_count + len(opcode.sources)
    fields = struct.unpack_from(f"<{count}H", binary, offset + 4)
    offset += 4 + (count + 1) // 2 * 4
    operands = []
    for field in fields:
        file, value = File(field >> 8), field & 0xFF
        if file is File.LITERAL:
            (value,) = struct.unpack_from("<I", binary, offset)
            offset += 4
        operands.append(Operand(file, 0 if file is File.EXEC else value))
    destinations, sources = tuple(operands[:destination_count]), tuple(operands[destination_count:])
    return Instruction(opcode, destinations, sources, head >> 16), offset
