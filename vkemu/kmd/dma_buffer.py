"""The check that turns a user's command buffer into a DMA buffer, which a kernel's ring may point to.

It gives a clear refusal before anything runs. Safety does not rest on it: the user can still write to the buffer, so
the command processor checks each packet again.
"""

import re
import struct
from functools import cache
from typing import NamedTuple

from vkemu.errors import ValidationError
from vkemu.hw.spec.packet import PACKETS, Header
from vkemu.hw.spec.packets import CallBuffer, RunBuffer
from vkemu.hw.spec.rings import ENGINE_PACKETS, ONLY_IN_RINGS, EngineKind, is_privileged
from vkemu.kmd.address_space import AddressSpace
from vkemu.kmd.memory_manager import MemoryManager

_HEADER = struct.Struct("<HHI")
_RUN = 64
_SIZES = {
    engine: {kind.OPCODE: kind.SIZE for kind in kinds - ONLY_IN_RINGS if not is_privileged(kind)}
    for engine, kinds in ENGINE_PACKETS.items()
}


class DmaBuffer(NamedTuple):
    packet: RunBuffer  # What a ring needs, to run it.
    packets: int


class RefusalError(ValidationError):
    def __init__(self, message: str, command: int = 0) -> None:
        super().__init__(message)
        self.command = command


def check(
    memory: MemoryManager, space: AddressSpace, engine: EngineKind, address: int, size: int, *, is_called: bool = False
) -> DmaBuffer:
    with memory.settled():
        allocation = space.find(address)
        if allocation is None or not 0 <= size <= allocation.address + allocation.size - address:
            raise RefusalError(f"the {size} bytes of packets at {address:#x} are not in one allocation")
        data = memory.map(allocation)[address - allocation.address :][:size].tobytes()
    sizes, offset, count = _SIZES[engine], 0, 0
    while offset < size:
        if size - offset >= _RUN * Header.SIZE * 4 and (run := _runs(engine).match(data, offset)):
            offset, count = run.end(), count + _RUN
            continue
        opcode, length, command = _HEADER.unpack_from(data, offset) if size - offset >= Header.SIZE else (0, 0, 0)
        if sizes.get(opcode) != length or offset + length > size:
            raise RefusalError(f"at byte {offset}, {_objection(engine, opcode, length, size - offset)}", command)
        if opcode == CallBuffer.OPCODE:
            callee = CallBuffer.decode(data, offset)
            if is_called:
                raise RefusalError(f"at byte {offset}, a buffer that was called calls another", command)
            count += check(memory, space, engine, callee.address, callee.length, is_called=True).packets
        offset, count = offset + length, count + 1
    return DmaBuffer(RunBuffer(address=address, length=size), count)


@cache
def _runs(engine: EngineKind) -> re.Pattern[bytes]:
    """Matches a run of packets that are fit for it and call nothing, twenty times as fast as the loop above."""
    kinds = (
        re.escape(struct.pack("<HH", opcode, size)) + b".{%d}" % (size - 4)
        for opcode, size in _SIZES[engine].items()
        if opcode != CallBuffer.OPCODE
    )
    return re.compile(b"(?:%b){%d}" % (b"|".join(kinds), _RUN), re.DOTALL)


def _objection(engine: EngineKind, opcode: int, length: int, left: int) -> str:
    kind = PACKETS.get(opcode)
    if left < Header.SIZE or (kind and length == kind.SIZE > left):
        return f"a packet is cut short after {left} bytes"
    if kind is None or length != kind.SIZE:
        return f"no packet has opcode {opcode:#x} and size {length}"
    if is_privileged(kind):
        return f"{kind.__name__} is privileged"
    if kind in ONLY_IN_RINGS:
        return f"{kind.__name__} belongs in a ring, not in a buffer"
    return f"the {engine.name.lower()} engine cannot run {kind.__name__}"
