"""All that a report is made from."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from vkemu.hw.spec.inspection import Inspection
from vkemu.hw.spec.profile import Profile
from vkemu.trace import Event, TraceDepth, Tracer

MOST_EVENTS, LONGEST_TEXT = 120_000, 1200
_MOST_SUMMARIES, _SUMMARIES = 30_000, ("submission", "pass", "stage", "paging", "fault")


class Remark(NamedTuple):
    """A hazard, a stale read, or a piece of advice."""

    kind: str
    text: str
    code: str = ""
    cycles: int = 0
    bytes: int = 0


class Named(NamedTuple):
    """A command, as the driver knew it."""

    name: str
    label: str
    pipeline: str = ""
    render_pass: str = ""
    asked: Sequence[str] = ()  # Of a barrier, as code.


class SourceText(NamedTuple):
    """What the driver knew of a shader binary."""

    label: str
    pipelines: Sequence[str]
    spirv: str
    files: Mapping[str, Sequence[str]]
    places: Sequence[tuple[str, int] | None]  # The file and the line of each instruction.
    statistics: Mapping[str, float | str]


@dataclass
class Frame:
    title: str
    profile: Profile
    events: list[Event] = field(default_factory=list)
    dropped: int = 0  # Events.
    error: str = ""
    names: dict[int, Named] = field(default_factory=dict)
    queues: dict[int, str] = field(default_factory=dict)  # By ring.
    resources: dict[int, str] = field(default_factory=dict)  # Images, by address.
    resident: tuple[int, int] | None = None  # The bytes in VRAM and in system memory at its start.
    hazards: list[Remark] | None = None  # None if nothing looked for any.
    has_more_hazards: bool = False
    advice: list[Remark] | None = None
    sources: dict[bytes, SourceText] = field(default_factory=dict)
    picture: Any = None
    inspection: Inspection | None = None
    wave_view: tuple[int | None, str] = None, "auto"  # The lane and the kind of value that its wave log shows.


class Tap:
    """Gives a frame a tracer's events. Once it is full, it keeps only the few that sum the rest up."""

    def __init__(self, frame: Frame, tracer: Tracer, space: Hashable) -> None:
        self._frame, self._tracer, self._space, self._called = frame, tracer, space, {0}
        self._passes, self._sums = set[int](), dict[tuple[int, str], int]()  # Commands; and places among the events.

    def __call__(self, event: Event) -> None:
        frame, count = self._frame, len(self._frame.events)
        if event.depth > TraceDepth.PASS:
            return
        is_summed = count >= MOST_EVENTS and event.name == "stage"
        stage = (event.data["work"], event.detail.partition(" ")[0]) if is_summed else None
        if stage and (place := self._sums.get(stage)):
            frame.events[place] = self._summed(frame.events[place], event)
            frame.dropped += 1
            return
        if count >= MOST_EVENTS + (_MOST_SUMMARIES if event.name in _SUMMARIES else 0):
            frame.dropped += 1
            return
        if event.name == "pass":
            self._passes.add(event.command)
        if event.command not in self._called:
            self._called.add(event.command)
            if event.layer != "api" and (call := self._tracer.linked((self._space, "command", event.command))):
                frame.events.append(call)  # It was recorded before the frame.
        if stage:
            self._sums[stage] = len(frame.events)
        frame.events.append(event)

    def _summed(self, first: Event, second: Event) -> Event:
        """Two commands' shares of one stage of a pass. The sum is the pass's own, and no draw's."""
        owner = next((each for each in (first, second) if each.command in self._passes), replace(first, command=0))
        data = dict(Counter(first.data) + Counter(second.data), work=first.data["work"])
        start, end = min(first.start or 0, second.start or 0), max(first.end or 0, second.end or 0)
        return replace(owner, start=start, end=end, data=data)
