"""What a debugger shows. Each is plain data, so a list of them loads into a DataFrame, and prints as one line."""

import textwrap
from dataclasses import dataclass
from typing import Any, Literal

from vkemu.trace import printable

_DETAIL_WIDTH = 80


class _OneLine:
    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self}>"


@dataclass(frozen=True, repr=False)
class Step(_OneLine):
    """A packet that a command processor has finished with."""

    packet: str  # Its kind, as the hardware reference names it.
    fields: dict[str, Any]
    detail: str  # The fields, as the trace prints them.
    queue: str
    ring: int
    address: int
    command: int | None  # The id of the command that it was recorded for. The kernel driver's packets have none.
    command_name: str
    label: str  # The command's debug labels, with slashes between them.
    cycle: int | None  # Fast mode has no clock.

    def __str__(self) -> str:
        when = "" if self.cycle is None else f"cycle {self.cycle}, "
        what = self.packet
        if self.command is not None:
            what += f" of #{self.command} {self.command_name}".rstrip()
            if self.label:
                what += f" {self.label!r}"
        if detail := textwrap.shorten(self.detail, _DETAIL_WIDTH, placeholder=" ..."):
            what += f": {detail}"
        return f"{when}{printable(self.queue)}: {what}"


@dataclass(frozen=True, repr=False)
class RingState(_OneLine):
    """Where a queue's command processor is. The pointers count bytes and never wrap: modulo `size`, they are places."""

    queue: str
    ring: int
    state: Literal["idle", "ready", "busy", "stalled", "lost"]
    read_pointer: int
    write_pointer: int
    size: int
    buffer_address: int | None = None  # Of the next packet, while it is in an indirect buffer.
    buffer_bytes_left: int = 0
    return_address: int | None = None  # While that is a secondary buffer.
    packet: str | None = None  # One that it has started and not finished.
    stalled_on: str | None = None

    def __str__(self) -> str:
        parts = [f"{self.state} in {self.packet}" if self.packet else self.state]
        parts.append(f"read {self.read_pointer:#x}, write {self.write_pointer:#x}")
        if self.buffer_address is not None:
            parts.append(f"{self.buffer_bytes_left} bytes of its buffer left at {self.buffer_address:#x}")
        if self.stalled_on:
            parts.append(f"waiting for {self.stalled_on}")
        return printable(f"{self.queue}, ring {self.ring}: {', '.join(parts)}")


@dataclass(frozen=True, repr=False)
class FenceState(_OneLine):
    """A queue's count of submissions, beside the value of its fence in memory."""

    queue: str
    ring: int
    submitted: int
    completed: int

    def __str__(self) -> str:
        return f"{printable(self.queue)}, ring {self.ring}: {self.completed} of {self.submitted} submissions complete"


@dataclass(frozen=True, repr=False)
class DirtyLine(_OneLine):
    """A cache line with bytes that the level below it lacks."""

    cache: Literal["color", "depth", "l2"]
    resource: str | None  # Its label. Memory that has been freed has none, and no `offset` or `address`.
    offset: int | None
    address: int | None  # Virtual.
    physical_address: int
    dirty_bytes: int
    dirty_sectors: tuple[int, ...]  # Which of the line's four have any.

    def __str__(self) -> str:
        place = "freed memory" if self.offset is None else f"{self.resource!r}{self.offset:+#x}"
        return f"{self.cache}: {self.dirty_bytes} dirty bytes of {place}, at physical {self.physical_address:#x}"
