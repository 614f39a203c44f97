"""Finds a frame's passes, dispatches, barriers and bubbles among its events."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from vkemu.tools.report.frame import LONGEST_TEXT, Frame
from vkemu.trace import LONGEST_NAME, Event, printable

BARRIER_PARTS = "drain", "flush", "invalidate", "decompress"
_BARRIER_PACKETS = "Drain", "FlushCaches", "InvalidateCaches", "ExpandSurface", "WaitIdle", "WaitValue", "PostValue"
Interval = tuple[int, int]


@dataclass
class Work:
    """One of the hardware's passes, or a dispatch, a trace or a transfer."""

    name: str
    command: int
    ring: int | None
    is_pass: bool
    start: int
    end: int
    counters: Counter[str]


@dataclass
class Barrier:
    command: int
    asked: Sequence[str]
    packets: list[str] = field(default_factory=list)
    runs: int = 0
    cycles: Counter[str] = field(default_factory=Counter)
    background: int = 0
    bytes: Counter[str] = field(default_factory=Counter)


def of_hardware(frame: Frame, *names: str) -> list[Event]:
    return [each for each in frame.events if each.layer == "hw" and each.name in names]


def interval(event: Event) -> Interval:
    return event.start or 0, event.end or 0


def counters_of(events: Iterable[Event]) -> Counter[str]:
    totals = Counter[str]()
    for each in events:
        totals.update(each.data)
    del totals["work"]
    return totals


def name_of(frame: Frame, command: int, label: str = "") -> str:
    if named := frame.names.get(command):
        given = (each for each in (named.render_pass, named.label, named.pipeline) if not each.startswith("unnamed "))
        label = next(filter(None, given), named.name)
    return printable(label, LONGEST_NAME) or f"#{command}"


def works_of(frame: Frame) -> list[Work]:
    passes, grouped = {each.command for each in of_hardware(frame, "pass")}, defaultdict[int, list[Event]](list)
    for each in of_hardware(frame, "stage"):
        grouped[each.data["work"]].append(each)
    works, expansions = [], {each.command for each in of_hardware(frame, "decompress")}
    for spans in grouped.values():
        is_pass = any(each.detail.startswith(("vertex", "pixel")) for each in spans)
        first = next((each for each in spans if each.command in passes), spans[0])
        if not is_pass and first.command in expansions:  # They are among the barriers.
            continue
        name, counters = name_of(frame, first.command, first.label), counters_of(spans)
        start, end = min(interval(each)[0] for each in spans), max(interval(each)[1] for each in spans)
        works.append(Work(name, first.command, first.ring, is_pass, start, end, counters))
    return sorted(works, key=lambda each: each.start)


def barriers_of(frame: Frame) -> list[Barrier]:
    """One for each command, with all its runs added up."""
    asked = {command: each.asked for command, each in frame.names.items() if each.asked}
    found = {each: Barrier(each, [printable(code, LONGEST_TEXT) for code in asked[each]]) for each in asked}
    runs = defaultdict[int, Counter[str]](Counter)
    for event in of_hardware(frame, "packet", *BARRIER_PARTS):
        kind, _, fields = event.detail.partition(": ")
        if not event.command or (event.name == "packet" and kind.partition(" ")[0] not in _BARRIER_PACKETS):
            continue
        barrier = found.setdefault(event.command, Barrier(event.command, ()))
        if event.name == "packet":
            runs[event.command][kind] += 1  # With its address, which tells a second run from a second packet.
            barrier.runs = max(barrier.runs, runs[event.command][kind])
            if runs[event.command][kind] == 1:
                barrier.packets.append(f"{kind.partition(' ')[0]} {fields}".strip())
        else:
            start, end = interval(event)
            barrier.bytes[event.name] += event.data["bytes"]
            held = end - start if event.data["holds"] else 0
            barrier.cycles[event.name] += held
            barrier.background += end - start - held
    return [found[each] for each in sorted(found)]


def bubbles_of(frame: Frame) -> list[Interval]:
    """The times in which a barrier held work back, and no stage of any queue had any."""
    held = merged(interval(each) for each in of_hardware(frame, *BARRIER_PARTS) if each.data["holds"])
    return list(_without(held, merged(map(interval, of_hardware(frame, "stage")))))


def paging_of(frame: Frame, origin: int, end: int) -> list[Interval]:
    """The times of the frame in which the paging engine moved memory, and no queue ran a submission."""
    spans = map(interval, of_hardware(frame, "paging"))
    moving = merged((max(start, origin), min(stop, end)) for start, stop in spans)
    return list(_without(moving, merged(map(interval, of_hardware(frame, "submission")))))


def merged(intervals: Iterable[Interval]) -> list[Interval]:
    found: list[Interval] = []
    for start, end in sorted(intervals):
        if found and start <= found[-1][1]:
            found[-1] = found[-1][0], max(found[-1][1], end)
        elif start < end:
            found.append((start, end))
    return found


def length(intervals: Iterable[Interval]) -> int:
    return sum(end - start for start, end in intervals)


def _without(intervals: list[Interval], holes: list[Interval]) -> Iterator[Interval]:
    index = 0
    for start, end in intervals:
        while index < len(holes) and holes[index][0] < end:
            if start < holes[index][0]:
                yield start, holes[index][0]
            start = max(start, holes[index][1])
            if start >= end:
                break
            index += 1
        if start < end:
            yield start, end
