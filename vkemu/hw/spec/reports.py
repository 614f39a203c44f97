"""What a GPU in timed mode reports when a submission ends. Times are cycles of its clock."""

from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

from vkemu.hw.spec.packet import Packet
from vkemu.hw.spec.packets import ExpandSurface
from vkemu.hw.spec.registers import Client
from vkemu.hw.spec.sync_packets import Hold, Stages, hold_of


class Span(NamedTuple):
    """What one command did in one stage. A pass's own command has its loads and stores, and its binning."""

    command: int
    stage: Stages
    work: int  # Numbers the dispatch, the transfer or the hardware's pass that it is part of.
    start: int
    end: int
    counters: Mapping[str, int]  # Without those that are zero.


class Stall(NamedTuple):
    """One packet of a barrier: a drain, a flush, an invalidation, an expansion, or the wait for an event.

    An expansion's own time and bytes are in its command's `Span`. The drain that follows it waits for that.
    """

    packet: Packet
    start: int
    end: int
    kind: str  # "drain", "flush", "invalidate" or "decompress". A drain that waits for an expansion is the last.
    size: int  # The bytes that it wrote, or dropped.
    parts: Mapping[int, int]  # For each of its stages or caches: the cycles that it would have taken for that alone.

    @property
    def delays_work(self) -> bool:
        """An expansion runs like a transfer. It is the drain after it that holds work up."""
        return hold_of(self.packet) is not Hold.NOTHING and not isinstance(self.packet, ExpandSurface)


class Access(NamedTuple):
    ring: int
    submission: int
    command: int
    stage: Stages  # No stage means the command processor.
    client: Client
    writes: bool


class Staleness(IntEnum):
    """Why a read did not get the bytes that the order of the commands promised it."""

    NONE = 0
    IN_FLIGHT = 1  # The writer had not finished.
    UNFLUSHED = 2  # The bytes were still in a cache that the reader does not look in.
    CACHED = 3  # A cache on the reader's way had an older copy.
    UNWRITTEN = 4  # The writer was submitted first, but came to those bytes later.
    OVERWRITTEN = 5  # The writer was submitted later, but came to those bytes first.
    COMPRESSED = 6  # The block was compressed, and the reader does not follow metadata.


class Dependence(NamedTuple):
    """Two commands used the same bytes, and at least one of them wrote. `earlier` was submitted first.

    Only a COMPRESSED read can lack its writer, if that is too long ago. Then `earlier` is None.
    """

    earlier: Access | None
    later: Access
    address: int  # Virtual. The first that they were seen to share in one resource.
    staleness: Staleness


class Report(NamedTuple):
    """The dependences are those that this submission's accesses brought to light. A fault ends it early."""

    ring: int
    submission: int
    start: int  # When the engine took it up, after its semaphores.
    end: int
    counters: Mapping[str, int]
    spans: Iterable[Span]
    stalls: Sequence[Stall]
    dependences: Sequence[Dependence]
    early_reads: Sequence[tuple[int, int]]  # Commands and instructions that read a register before its `wait`.
    has_lost_dependences: bool  # There were too many to keep.
