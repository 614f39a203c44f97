"""What makes a ring wait: drains, flushes and invalidations, in its command processor or in its side queue."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from vkemu.hw.spec.packet import Packet
from vkemu.hw.spec.packets import WaitIdle, WriteValue
from vkemu.hw.spec.reports import Stall
from vkemu.hw.spec.sync_packets import Caches, Drain, FlushCaches, Hold, InvalidateCaches, PostValue, Stages, hold_of
from vkemu.hw.timing.jobs import PendingJob, Process, all_finished
from vkemu.trace import Event

if TYPE_CHECKING:
    from vkemu.hw.timing.ring import TimedRing

_SIDE_QUEUE_ENTRIES = 256
MOST_STALLS = 1 << 16  # That are reported for one submission.


class Barriers:
    def __init__(self, ring: TimedRing) -> None:
        self._ring, self._model = ring, ring.timeline.model
        self._queue: deque[tuple[Packet, Process]] = deque()
        self._queued = self._done = self._last_for_pixels = 0  # These count the side queue's entries.
        self.stalls: list[Stall] = []
        self.stall_cycles = self._pixels_held_until = 0

    @property
    def is_idle(self) -> bool:
        return not self._queue

    def pixels_may_start(self) -> Callable[[], bool]:
        """For the pixel work that comes next in the ring."""
        return self._has_done(self._last_for_pixels)

    def is_posting_to(self, address: int) -> bool:
        return any(isinstance(packet, PostValue) and packet.address == address for packet, _ in self._queue)

    def run(self, packet: Packet) -> Process:
        """As the command processor comes to it."""
        for each in _in_simple_packets(packet):
            each.command = packet.command
            if each.holds is Hold.EVERYTHING:
                yield from self._prepare(each)
                continue
            yield lambda: len(self._queue) < _SIDE_QUEUE_ENTRIES
            if not self._queue:
                self._ring.timeline.start(self._ring, self._serve_side_queue())
            self._queue.append((each, self._prepare(each)))
            self._queued += 1
            self._last_for_pixels = self._queued if each.holds is Hold.PIXELS else self._last_for_pixels

    def finish_all(self) -> Process:
        """For a signal. That is no barrier, so nothing is recorded."""
        yield all_finished(self._ring.jobs)
        yield lambda: self.is_idle
        for kind in (Caches.COLOR, Caches.DEPTH, Caches.L2):  # The others are never dirty.
            yield self._model.now + self._ring.act(self._model.flush, kind).cycles

    def record(
        self, packet: Packet, start: int, kind: str, size: int, parts: dict[int, int], cause: Event | None = None
    ) -> None:
        """One that ran from the side queue has a `cause`, since other packets have been fetched meanwhile."""
        end = self._model.now
        if hold_of(packet) is not Hold.NOTHING:
            self.stall_cycles += end - start
        if hold_of(packet) is Hold.PIXELS:
            self._pixels_held_until = end
        if len(self.stalls) < MOST_STALLS:
            self.stalls.append(Stall(packet, start, end, kind, size, parts))
        detail = f"cycles {start} to {end}" + (f", {size} bytes" if size else "")
        data = {"bytes": size, "holds": int(hold_of(packet) is not Hold.NOTHING)}
        self._ring.trace(kind, detail, packet.command, start, data=data, cause=cause or self._ring.context.trace.latest)

    def _has_done(self, entries: int) -> Callable[[], bool]:
        return lambda: self._done >= entries

    def _serve_side_queue(self) -> Process:
        while self._queue:
            yield from self._queue[0][1]
            self._queue.popleft()
            self._done += 1

    def _prepare(self, packet: Drain | FlushCaches | InvalidateCaches | PostValue) -> Process:
        """What it must wait for is settled now, though it may run later."""
        if isinstance(packet, PostValue):
            return self._post(packet)
        cause = self._ring.context.trace.latest
        if not isinstance(packet, Drain):
            return self._clean(packet, cause)
        stages = Stages(packet.stages & Stages.ALL)
        side = {Stages.PIXEL: self._last_for_pixels, Stages.SIDE_QUEUE: self._queued}
        is_for_expansion = self._ring.has_expanded and Stages.TRANSFER in stages
        self._ring.has_expanded &= not is_for_expansion
        kind = "decompress" if is_for_expansion else "drain"
        awaited = {each: side[each] for each in stages if each in side}
        return self._drain(packet, kind, self._ring.jobs.copy(), awaited, self._model.now, cause)

    def _drain(
        self,
        packet: Drain,
        kind: str,
        earlier: list[PendingJob],
        side: dict[Stages, int],
        met: int,
        cause: Event | None,
    ) -> Process:
        """The command processor `met` it at that cycle."""
        start, parts = self._model.now, {int(each): 0 for each in Stages if each & packet.stages}
        if packet.holds is Hold.PIXELS:  # It holds up a later tile only from when that could otherwise have started.
            tiles = [each for each in earlier if each.stage is Stages.PIXEL]
            yield lambda: all(each.launched_at is not None for each in tiles)
            start = max(met, self._pixels_held_until, *(each.launched_at or 0 for each in tiles))
        jobs = [each for each in earlier if each.stage & (packet.stages | Stages.VERTEX * (Stages.PIXEL in parts))]
        for stage, last in side.items():
            yield self._has_done(last)
            parts[stage] = self._model.now - start
        yield all_finished(jobs)
        for job in jobs:
            for stage in (job.stage, Stages.PIXEL) if job.stage is Stages.VERTEX else (job.stage,):
                if stage in parts:
                    parts[stage] = max(parts[stage], int(job.fields["end"]) - start)
        self.record(packet, start, kind, 0, parts, cause)

    def _clean(self, packet: FlushCaches | InvalidateCaches, cause: Event | None) -> Process:
        """Caches work side by side, but a flush of L2 comes after those above it."""
        model, start, is_flush = self._model, self._model.now, isinstance(packet, FlushCaches)
        size, parts = 0, dict[int, int]()
        for group in (Caches.ALL ^ Caches.L2, Caches.L2) if is_flush else (Caches.ALL,):
            moved = {
                each: self._ring.act(model.flush if is_flush else model.invalidate, each)
                for each in group
                if each & packet.caches
            }
            size += sum(each.size for each in moved.values())
            parts |= {int(kind): each.cycles for kind, each in moved.items()}
            yield model.now + max((each.cycles for each in moved.values()), default=0)
        self.record(packet, start, "flush" if is_flush else "invalidate", size, parts, cause)

    def _post(self, packet: PostValue) -> Process:
        self._ring.post(packet.address, self._ring.timeline.clock if packet.clock else packet.value, packet.command)
        yield self._model.now


def _in_simple_packets(packet: Packet) -> list[Drain | FlushCaches | InvalidateCaches | PostValue]:
    if isinstance(packet, WaitIdle):
        now = Hold.EVERYTHING
        return [
            Drain(stages=Stages.ALL, holds=now),
            *(kind(caches=Caches.ALL, holds=now) for kind in (FlushCaches, InvalidateCaches)),
        ]
    if isinstance(packet, WriteValue):
        later = Hold.NOTHING
        return [
            Drain(stages=Stages.ALL, holds=later),
            PostValue(address=packet.address, value=packet.value, holds=later),
        ]
    assert isinstance(packet, (Drain, FlushCaches, InvalidateCaches, PostValue))
    return [packet]
