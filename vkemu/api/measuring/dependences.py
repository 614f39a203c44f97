"""What a queue's barriers are there for: each pair of accesses that clash, and whether the barriers order it.

The rules are hazard validation's. Here the barriers' masks are variables, so that the advisor can ask what would
break if one were narrower.
"""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import NamedTuple

from vkemu.api.barriers import MemoryBarrier
from vkemu.api.hazards.barrier_log import Lack, Reach
from vkemu.api.hazards.history import Record, last_stage
from vkemu.api.hazards.steps import Extent, Order, Scopes, Use
from vkemu.api.measuring.cells import Cells, overlap
from vkemu.api.subpasses import SubpassDependency
from vkemu.umd.barriers import Masks
from vkemu.umd.scopes import WRITES
from vkemu.umd.transfers import Box
from vkemu.umd.vk import Access, PipelineStage

_HOST = int(PipelineStage.HOST)
_EFFORT, _EFFORT_PER_ACCESS = 200_000, 32  # In barriers crossed.
_SHADERS = " ".join(name for name in PipelineStage.__members__ if name.endswith("_SHADER"))
# Every kind of access that work outside the measurement could make.
_ANY_USE = [
    (int(PipelineStage[stage]), int(Access[access]))
    for stages, accesses in {
        "DRAW_INDIRECT": "INDIRECT_COMMAND_READ",
        "CONDITIONAL_RENDERING": "CONDITIONAL_RENDERING_READ",
        "INDEX_INPUT": "INDEX_READ",
        "VERTEX_ATTRIBUTE_INPUT": "VERTEX_ATTRIBUTE_READ",
        _SHADERS: "UNIFORM_READ SHADER_SAMPLED_READ SHADER_STORAGE_READ SHADER_STORAGE_WRITE "
        "ACCELERATION_STRUCTURE_READ",
        "FRAGMENT_SHADING_RATE_ATTACHMENT": "FRAGMENT_SHADING_RATE_ATTACHMENT_READ",
        "FRAGMENT_SHADER": "INPUT_ATTACHMENT_READ",
        "LATE_FRAGMENT_TESTS": "DEPTH_STENCIL_ATTACHMENT_READ DEPTH_STENCIL_ATTACHMENT_WRITE",
        "COLOR_ATTACHMENT_OUTPUT": "COLOR_ATTACHMENT_READ COLOR_ATTACHMENT_WRITE",
        "COPY BLIT RESOLVE CLEAR": "TRANSFER_READ TRANSFER_WRITE",
        "ACCELERATION_STRUCTURE_BUILD": "SHADER_STORAGE_READ TRANSFER_READ TRANSFER_WRITE "
        "ACCELERATION_STRUCTURE_READ ACCELERATION_STRUCTURE_WRITE",
    }.items()
    for stage in stages.split()
    for access in accesses.split()
]


class TooLongError(Exception):
    """The search has had all the time that its commands have earned."""


class Member:
    """One barrier of a command, or one dependency of a pass. All their runs share it."""

    def __init__(self, given: MemoryBarrier | SubpassDependency, masks: Masks) -> None:
        self.given, self.original = given, masks
        self.is_kept = self.keeps_destination = self.changes_layout = False
        self.set(masks)
        self.recorded_scopes = self.scopes

    def set(self, masks: Masks | None) -> None:
        """None takes it away."""
        self.masks, self.scopes = masks, None if masks is None else Scopes.of(masks)


class Site(NamedTuple):
    """One run of a command that has barriers, or that sets an event."""

    members: list[tuple[Member, Extent | None]]
    event: int | None = None  # For a wait, the position at which its event was set.
    signals: int = 0  # For a set, the stages that it waits for.


class Origin(Enum):
    DECLARED = "a measured command, by its arguments and bindings"
    OBSERVED = "a measured shader, by a pointer or a heap, somewhere in this memory"
    POSSIBLE = "a measured shader, which could have read it so. The hardware reports only a byte's last reader."
    PENDING = "whatever was submitted before, if the host has not waited for it"
    REPEAT = "the same work, a frame before"


@dataclass(eq=False, frozen=True)
class Touch:
    """An access. A change of layout has no stage, and happens inside some barriers."""

    position: int  # How many sites come before it. That of a change of layout is not among them.
    stages: int
    access: int
    box: Box | None = None
    inside: tuple[Member, ...] | None = None
    implied: tuple[Scopes, ...] = ()  # What else a change of layout is inside.
    origin: Origin = Origin.DECLARED

    @property
    def writes(self) -> bool:
        return self.inside is not None or bool(self.access & WRITES)


class _Reach(Reach):
    @property
    def progress(self) -> tuple[int, int, int]:
        return self.held_back, self._after_flush, len(self._visible)


@dataclass(eq=False, frozen=True)
class Pair:
    stream: Stream
    earlier: Touch
    later: Touch
    place: Extent | None  # None is memory that no barrier names.

    @property
    def kind(self) -> Hashable:
        """What orders one pair orders any of its kind that ends later."""
        return self.earlier, self.later.stages, self.later.access, self.later.inside and self.later, self.place

    def check(self, *, as_recorded: bool = False) -> tuple[Lack | None, set[Member]]:
        """What it lacks with the masks as they are now, and the members that the answer depends on.

        The latest barrier is tried alone first: the advisor comes to it last, so that answer lasts longest.
        """
        positions = self.stream.between(self.earlier, self.later, as_recorded=as_recorded)
        found = self._follow(positions[-1:], as_recorded)
        return self._follow(positions, as_recorded) if found[0] and len(positions) > 1 else found

    def _follow(self, positions: Sequence[int], as_recorded: bool) -> tuple[Lack | None, set[Member]]:
        def scopes_of(member: Member) -> Scopes | None:
            return member.recorded_scopes if as_recorded else member.scopes

        def around(touch: Touch) -> tuple[Scopes, ...]:
            return *filter(None, map(scopes_of, touch.inside or ())), *touch.implied

        earlier, later, sites = self.earlier, self.later, self.stream.sites
        kind = last_stage(earlier.stages), earlier.access, earlier.writes
        reach = _Reach(Record(0, 0, 0, 0, *kind, "", "", None, None, Order.NONE, around(earlier)))
        involved = {*(earlier.inside or ()), *(later.inside or ())}
        for position in positions:
            if later.inside is None and not reach.lack(later.stages, later.access):
                break
            self.stream.spend()
            (members, event, signals), progress = sites[position], reach.progress
            if signals:
                reach.signal(position, signals)
            reach.cross(((scopes, self._is_in(part)) for each, part in members if (scopes := scopes_of(each))), event)
            if reach.progress != progress:
                involved.update(each for each, _ in members)
        if later.inside is None:
            return reach.lack(later.stages, later.access), involved
        return reach.lack_for_layout_change(around(later), sites[later.position].event), involved

    def _is_in(self, part: Extent | None) -> bool:
        return part is None or (self.place is not None and overlap(part, self.place))


class Stream:
    """One queue's measured work: its barriers, and the accesses between them."""

    def __init__(self, *, follows_pending_work: bool) -> None:
        self.sites: list[Site] = []
        self._live: list[int] = []  # The sites that have not been found redundant.
        self._touches: list[tuple[Touch, Extent | None]] = []  # With no extent, the host may read anything.
        self._loads: dict[Touch, Touch] = {}  # For a shader's write, its reading of the same bytes.
        kinds = sorted(_ANY_USE, key=lambda each: bool(each[1] & WRITES)) if follows_pending_work else []
        self._pending = [Touch(0, *each, origin=Origin.PENDING) for each in kinds]
        self._spent = 0
        self._last: list[tuple[Touch, Extent | None]] = []

    def use(self, use: Use, origin: Origin = Origin.DECLARED) -> None:
        touch = Touch(len(self.sites), use.stages, use.access, use.box, origin=origin)
        self._touches.append((touch, use.extent))
        if use.also_reads:
            self._loads[touch] = replace(touch, access=use.also_reads)

    def change_layout(self, extent: Extent, inside: Sequence[Member], implied: Sequence[Scopes] = ()) -> None:
        """At the site that comes next."""
        self._touches.append((Touch(len(self.sites), 0, 0, None, tuple(inside), tuple(implied)), extent))
        for each in inside:
            each.changes_layout = True

    def cross(self, site: Site) -> None:
        self._live.append(len(self.sites))
        self.sites.append(site)
        if any(each.original.dst_stage & _HOST for each, _ in site.members):
            self._touches.append((Touch(len(self.sites), _HOST, int(Access.HOST_READ)), None))

    def between(self, earlier: Touch, later: Touch, *, as_recorded: bool) -> Sequence[int]:
        first = earlier.position + (earlier.inside is not None and earlier.origin is Origin.DECLARED)
        if as_recorded:
            return range(first, later.position)
        return self._live[bisect.bisect_left(self._live, first) : bisect.bisect_left(self._live, later.position)]

    def spend(self) -> None:
        self._spent += 1
        if self._spent > _EFFORT + _EFFORT_PER_ACCESS * len(self._touches):
            raise TooLongError

    def drop(self, position: int) -> None:
        """Spare the searches a site whose members are all gone."""
        del self._live[bisect.bisect_left(self._live, position)]

    def keep_those_for_other_work(self) -> None:
        """A barrier with no measured access on one side of it, or none to its resource, is there for other work."""
        uses = [(touch, extent) for touch, extent in self._touches if extent and touch.inside is None]
        cells = Cells[int](self._extents())
        for touch, extent in uses:
            for _, positions in cells.of(extent) if touch.origin is not Origin.POSSIBLE else ():
                positions[1:] = [touch.position]  # The first and the last.
        for position, site in enumerate(self.sites):
            for member, part in site.members:
                member.is_kept |= not (uses and uses[0][0].position <= position < uses[-1][0].position)
                if part:
                    near = [each for _, positions in cells.of(part) for each in positions] or [-1]
                    member.keeps_destination |= max(near) <= position
                    member.is_kept |= not (member.changes_layout or 0 <= min(near) <= position < max(near))

    def pairs(self) -> Iterator[Pair]:
        """In the order of their later accesses. The first walk finds what a frame leaves for the next to meet."""
        cells = Cells[Touch](self._extents())
        for touch, extent in self._touches:
            for _, history in cells.of(extent) if extent else ():
                _add(history, touch)
        self._last = [(each, cell) for cell, history in cells.all() for each in history]
        for _, history in cells.all():
            history[:] = [*(replace(each, position=0, origin=Origin.REPEAT) for each in history), *self._pending]
        for touch, extent in self._touches:
            for cell, history in cells.of(extent) if extent else cells.all():
                for later in filter(None, (touch, self._loads.get(touch))) if extent or cell.memory._is_visible else ():
                    place = cell._replace(name=extent.name) if extent else cell
                    yield from (Pair(self, earlier, later, place) for earlier in _rivals(history, later))
                if extent:
                    _add(history, touch)

    def pairs_with_later_work(self) -> Iterator[Pair]:
        """Call it after `pairs`. The latest come first, as they have the fewest barriers to cross."""
        afterwards = [Touch(len(self.sites), *each) for each in _ANY_USE]
        last = sorted(self._last, key=lambda each: -each[0].position) + [(each, None) for each in self._pending]
        return (
            Pair(self, earlier, later, cell)
            for earlier, cell in last
            for later in afterwards
            if earlier.writes or later.writes
        )

    def _extents(self) -> Iterator[Extent]:
        yield from (extent for _, extent in self._touches if extent)
        yield from (part for site in self.sites for _, part in site.members if part)


def _rivals(history: list[Touch], later: Touch) -> Iterator[Touch]:
    """A write need only follow the reads of an older write, if it had any and a barrier has come since."""
    readers: list[Touch] = []
    for each in reversed(history):
        if each.box and later.box and not each.box.overlaps(later.box):
            continue
        if each.writes:
            is_awaited = later.origin is not Origin.POSSIBLE or each.origin is Origin.PENDING
            if is_awaited and not any(_stands_for(reader, each) for reader in readers):
                yield each
        elif later.writes:
            if _are_apart(each, later):
                readers.append(each)
            yield each


def _add(history: list[Touch], new: Touch) -> None:
    def is_superseded(old: Touch) -> bool:
        if new.writes and _stands_for(new, old) and _are_apart(old, new):
            return True
        return (old.stages, old.access, old.box, old.origin) == (new.stages, new.access, new.box, new.origin)

    history[:] = [*itertools.filterfalse(is_superseded, history), new]


def _stands_for(new: Touch, old: Touch) -> bool:
    """Whether it surely comes to all the same bytes."""
    is_sure = new.origin is Origin.DECLARED or new.origin is old.origin is Origin.REPEAT
    return is_sure and new.box in (None, old.box)


def _are_apart(earlier: Touch, later: Touch) -> bool:
    return (
        earlier.position < later.position
        or later.inside is not None
        or earlier.origin in (Origin.PENDING, Origin.REPEAT)
    )
