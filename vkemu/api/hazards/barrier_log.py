"""A queue's barriers so far, and what they do for an earlier access. Vulkan's rules of dependency are all here."""

import bisect
from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple

from vkemu.api.hazards.history import Record
from vkemu.api.hazards.steps import Scopes

_KEPT = 4096  # An access from before so many barriers is taken to be ordered, so that memory stays bounded.
_LATEST = 4


class Effort:
    """Keeps the time for a check in proportion to its commands. What it will not pay for is taken to be ordered."""

    def __init__(self) -> None:
        self._left = 50_000

    def earn(self) -> None:
        self._left += 32

    def spend(self, amount: int) -> bool:
        is_affordable = amount <= max(self._left, _LATEST)
        if is_affordable:
            self._left -= amount
        return is_affordable


class Place(NamedTuple):
    """Bytes of the allocation that has this number."""

    allocation: int
    start: int
    stop: int


class Coverage:
    """The places of one command's barriers that have the same masks. There can be thousands. None is everywhere."""

    def __init__(self, places: list[Place | None]) -> None:
        self._is_global = None in places
        self._places: list[Place] = []
        for place in sorted(filter(None, places)):
            if self._places and (last := self._places[-1]).allocation == place.allocation and place.start <= last.stop:
                self._places[-1] = last._replace(stop=max(last.stop, place.stop))
            else:
                self._places.append(place)

    def covers(self, place: Place) -> bool:
        if self._is_global:
            return True
        index = bisect.bisect_left(self._places, (place.allocation, place.start + 1))
        return (
            index > 0 and (near := self._places[index - 1]).allocation == place.allocation and place.stop <= near.stop
        )


class Entry(NamedTuple):
    members: list[tuple[Scopes, Coverage]]
    before: int | None  # For an event, the position at which it was set. Later accesses are not waited for.
    signals: int = 0  # Where an event is set: the stages that it waits for.


class Lack(Enum):
    """The first thing that is missing between two accesses."""

    EXECUTION = "nothing makes it wait"
    EVENT = "the event is set without waiting for that stage"
    SEMAPHORE = "the wait for the semaphore holds back only other stages"
    AVAILABILITY = "no barrier has the write among its source stages and accesses"
    VISIBILITY = "no barrier has this access among its destination stages and accesses"


class _Source(NamedTuple):
    """What a barrier's first half finds of an access. For a split barrier, that is where the event is set."""

    awaited_by: int  # Stages: its own, and those that wait for it.
    after_flush: int
    limit: int = -1  # The stages that the event waits for.


class Reach:
    """How far one access has been ordered, and for a write, how far published."""

    def __init__(self, record: Record) -> None:
        self._record, self.held_back = record, 0  # The stages that now wait for it.
        self._after_flush = 0  # Those that also wait for its write to be available.
        self._visible: set[tuple[int, int]] = set()
        self._at_events: dict[int, _Source] = {}  # By the position at which each was set.
        self._was_missed = False  # Whether only an event's stages have kept a barrier from waiting for it.
        for scopes in record.inside:
            self.held_back = self._after_flush = self.held_back | scopes.holds_back
            self._visible.add((scopes.destination_stages, scopes.destination_accesses))

    @property
    def is_available(self) -> bool:
        return not self._record.writes or self._after_flush != 0

    def signal(self, position: int, stages: int) -> None:
        """Go past the setting of an event."""
        self._at_events[position] = self._source(None)._replace(limit=stages)

    def cross(self, members: Iterable[tuple[Scopes, bool]], event: int | None = None) -> None:
        """Go past one command's barriers. Each says whether its memory dependency covers the access."""
        source = self._source(event)
        for scopes, covers in members:
            self.held_back |= scopes.holds_back if self._is_awaited(source, scopes) else 0
            if self._is_flushed(source, scopes, covers):
                self._after_flush |= scopes.holds_back
                if covers:
                    self._visible.add((scopes.destination_stages, scopes.destination_accesses))

    def _source(self, event: int | None) -> _Source:
        if event is None:
            return _Source(self._record.stage | self.held_back, self._after_flush)
        return self._at_events.get(event, _Source(0, 0))  # Unless it has been passed, it came before the access.

    def _is_awaited(self, source: _Source, scopes: Scopes) -> bool:
        stages = scopes.waits_for & source.awaited_by
        self._was_missed |= bool(stages) and not stages & source.limit
        return bool(stages & source.limit)

    def _is_flushed(self, source: _Source, scopes: Scopes, covers: bool) -> bool:
        if scopes.waits_for & source.after_flush & source.limit:
            return True
        own = self._record.stage & source.awaited_by & source.limit
        return covers and bool(scopes.source_stages & own and scopes.source_accesses & self._record.access)

    @property
    def _lack_of_waiting(self) -> Lack:
        return Lack.EVENT if self._was_missed else Lack.EXECUTION

    def lack(self, stages: int, access: int) -> Lack | None:
        """For a later access. After a read, only waiting matters."""
        if not self.held_back & stages:
            return self._lack_of_waiting
        if not self.is_available:
            return Lack.AVAILABILITY
        is_visible = any(where & stages and how & access for where, how in self._visible)
        return None if is_visible or not self._record.writes else Lack.VISIBILITY

    def lack_for_layout_change(self, around: Iterable[Scopes], event: int | None) -> Lack | None:
        source = self._source(event)
        waiting = [each for each in around if self._is_awaited(source, each)]
        if not waiting:
            return self._lack_of_waiting
        is_flushed = any(self._is_flushed(source, each, covers=True) for each in waiting)
        return None if is_flushed or not self._record.writes else Lack.AVAILABILITY


class BarrierLog:
    def __init__(self) -> None:
        self._entries: list[Entry] = []
        self._dropped = 0

    @property
    def position(self) -> int:
        return self._dropped + len(self._entries)

    def append(self, entry: Entry) -> None:
        self._entries.append(entry)

    def rewind(self, position: int) -> None:
        del self._entries[position - self._dropped :]

    def trim(self) -> None:
        if len(self._entries) > 2 * _KEPT:
            self._dropped += len(self._entries) - _KEPT
            del self._entries[:-_KEPT]

    def event_at(self, position: int) -> int | None:
        """If the barrier there waits for an event, the position at which that was set."""
        return self._entries[position - self._dropped].before

    def reach(
        self,
        record: Record,
        place: Place,
        effort: Effort,
        goal: tuple[int, int] | None = None,
        until: int | None = None,
    ) -> Reach | None:
        """None if it is too far back to know, or if it is enough for `goal`: a later access's stages and kind.

        That access is at the position `until`, by default the latest.
        """
        indices = range(record.position - self._dropped, (self.position if until is None else until) - self._dropped)
        # More barriers only add to the order, and the ones that matter are usually the latest.
        if indices.start < 0 or (
            goal and len(indices) > _LATEST and not self._follow(record, place, indices[-_LATEST:], goal)
        ):
            return None
        return self._follow(record, place, indices, goal) if effort.spend(len(indices)) else None

    def _follow(self, record: Record, place: Place, indices: range, goal: tuple[int, int] | None) -> Reach | None:
        reach = Reach(record)
        for index in indices:
            if goal and not reach.lack(*goal):
                return None
            members, before, signals = self._entries[index]
            if signals:
                reach.signal(self._dropped + index, signals)
            else:
                reach.cross(((scopes, part.covers(place)) for scopes, part in members), before)
        return None if goal and not reach.lack(*goal) else reach
