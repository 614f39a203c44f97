"""A growing buffer of packets, which leaves out state that the hardware already has."""

import struct
from collections.abc import Iterable
from typing import NamedTuple

from vkemu.hw.spec.packet import Packet
from vkemu.trace import Event, Tracer

_COMMAND_OFFSET = Packet.FIELDS["command"][0]


class Encoded(NamedTuple):
    packet: Packet
    data: bytes
    latch: int  # The opcode of the packet whose state it replaces.


def encoded(packet: Packet, replaces: type[Packet] | None = None) -> Encoded:
    return Encoded(packet, packet.encode(), (replaces or packet).OPCODE)


class PacketStream:
    def __init__(self, tracer: Tracer | None) -> None:
        self.command = 0  # The id that the next packets carry.
        self._tracer, self._stream = tracer, bytearray()
        self._events: list[tuple[int, Event]] = []  # Each packet's, with its offset.
        self._latched: dict[int, bytes] = {}  # By opcode, the state that the hardware will have by now.

    def emit(self, packet: Packet) -> None:
        self._append(packet, packet.encode())

    def emit_all(self, packets: Iterable[Packet]) -> None:
        for packet in packets:
            self.emit(packet)

    def emit_state(self, state: Encoded) -> None:
        """For a packet that replaces all that the last of its kind set."""
        if self._latched.get(state.latch) != state.data:
            self._latched[state.latch] = state.data
            self._append(state.packet, state.data)

    def _append(self, packet: Packet, data: bytes) -> None:
        offset = len(self._stream)
        self._stream += data
        struct.pack_into("<I", self._stream, offset + _COMMAND_OFFSET, self.command)
        if self._tracer:
            detail = f"+{offset:#x} {type(packet).__name__} {packet.describe()}"
            self._events.append((offset, self._tracer.record("umd", "packet", detail, self.command)))

    def link_events(self, page_table: int, address: int) -> None:
        """A copy of the packets is at that address, where the hardware will fetch them."""
        for offset, event in self._events if self._tracer else ():
            assert self._tracer
            self._tracer.link((page_table, address + offset), event)
