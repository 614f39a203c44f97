"""Writes a trace in Perfetto's format.

Its clock is the host's. In timed mode the GPU has tracks of its own, where each burst of work starts when the host
saw it start, and lasts for as long as its cycles would at the profile's frequency.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from vkemu.errors import InputError
from vkemu.files import check_writable, write_whole
from vkemu.trace import LAYERS, Event, TraceDepth, Tracer

_TITLES = dict(zip(LAYERS, ("API", "user-mode driver", "kernel-mode driver", "hardware"), strict=True))
_COUNTER_TRACKS = (
    "resident.vram_bytes",
    "resident.system_bytes",
    "shader.wave_instructions",
    "raster.fragments_shaded",
    "backend.bytes_written",
    "dram.read_bytes",
    "dram.write_bytes",
    "barrier.stall_cycles",
)
_BARRIER_PARTS = "drain", "flush", "invalidate", "decompress"
_NAMED_BY_DETAIL = "packet", "stage", "interrupt"


class _Slice(NamedTuple):
    start: int
    end: int
    event: Event


def check_perfetto(path: str | os.PathLike[str]) -> None:
    check_writable(path)
    _protos()


def write_perfetto(tracer: Tracer, path: str | os.PathLike[str]) -> None:
    """Write the events that a tracer has kept, for ui.perfetto.dev. It needs the `perfetto` package."""
    if not isinstance(tracer, Tracer):
        raise InputError(f"write_perfetto takes a Tracer and then a path, not {tracer!r}")
    write_whole(path, _Writer(tracer.select(), tracer.clock_mhz).trace.SerializeToString())


def _protos() -> Any:
    try:
        from perfetto.protos.perfetto.trace import perfetto_trace_pb2
    except ImportError:
        raise InputError("a Perfetto trace needs the perfetto package: pip install 'vkemu[perfetto]'") from None
    return perfetto_trace_pb2


def _placed(events: Sequence[Event], clock_mhz: int) -> Iterator[_Slice]:
    """The GPU runs only while the host waits, so its first event after any of the host's starts a burst."""
    anchors: list[tuple[int, int]] = []  # Cycles, and the times at which they are shown.
    is_new_burst, nanoseconds = True, 1000 / clock_mhz

    def shown(cycle: int) -> int:
        first, time = next((each for each in reversed(anchors) if each[0] <= cycle), anchors[0])
        return max(time + round((cycle - first) * nanoseconds), 0)

    for event in events:
        if event.layer != "hw" or event.start is None or event.end is None:
            is_new_burst |= event.layer in ("api", "hw")  # The paging engine's packets run on the host's clock.
            yield _Slice(event.time, event.time + event.duration, event)
            continue
        if is_new_burst and (not anchors or event.start >= anchors[-1][0]):
            anchors.append((event.start, max(event.time, shown(event.start)) if anchors else event.time))
            is_new_burst = False
        yield _Slice(shown(event.start), max(shown(event.end), shown(event.start)), event)


def _track_of(event: Event) -> tuple[str, ...]:
    if event.layer != "hw":
        return _TITLES[event.layer], event.track
    row = "command processor" if event.depth <= TraceDepth.PACKET else "passes and batches"
    if event.depth >= TraceDepth.TILE:
        row = "waves" if event.depth is TraceDepth.WAVE else "work items"
        if "core" in event.data:  # Together, the cores would make one track that is a thousand waves deep.
            return _TITLES["hw"], event.track, f"core {event.data['core']:03}", row
    elif event.name in ("stage", "submission"):
        row = "submissions" if event.name == "submission" else f"{_name_of(event)} stage"
    elif event.name in _BARRIER_PARTS:
        row = "barriers"
    return _TITLES["hw"], event.track, row


def _name_of(event: Event) -> str:
    return event.detail.partition(" ")[0] if event.layer == "hw" and event.name in _NAMED_BY_DETAIL else event.name


class _Writer:
    def __init__(self, events: Sequence[Event], clock_mhz: int) -> None:
        self._protos, self._tracks, self._totals = _protos(), dict[tuple[str, ...], int](), Counter[str]()
        self.trace, self._types = self._protos.Trace(), self._protos.TrackEvent
        kept, self._flows = {each.id for each in events}, defaultdict[int, list[int]](list)
        for event in events:  # An arrow is numbered for the event at its head.
            for index, parent in enumerate((event.cause, event.source)):
                if parent in kept:
                    self._flows[parent].append(2 * event.id + index)
        self._ends = {flow for flows in self._flows.values() for flow in flows}
        # A viewer drops an arrow whose head it meets first, so at one time a cause goes before its effect.
        slices = sorted(_placed(events, clock_mhz), key=lambda each: (each.start, each.event.id))
        lanes = defaultdict[tuple[str, ...], list[list[_Slice]]](list)
        for each in slices:
            path = _track_of(each.event)
            self._open(each, path, lanes[path])
        for path, stacks in lanes.items():
            for lane, stack in enumerate(stacks):
                self._close(self._track(path, lane), stack, None)
        for each in sorted(slices, key=lambda each: each.end):
            self._count(each)

    def _open(self, new: _Slice, path: tuple[str, ...], stacks: list[list[_Slice]]) -> None:
        """Slices of one track must nest. So what only overlaps goes in another lane, which the viewer merges."""
        for lane, stack in enumerate([*stacks, []]):
            track = self._track(path, lane)
            self._close(track, stack, new.start)
            if not stack or (new.end <= stack[-1].end and (new.event.layer != "hw" or new.end == new.start)):
                break
        if lane == len(stacks):
            stacks.append(stack)
        event, is_instant = new.event, new.end == new.start
        message = self._add(track, new.start, self._types.TYPE_INSTANT if is_instant else self._types.TYPE_SLICE_BEGIN)
        is_labelled = event.label and event.layer == "hw" and event.depth is TraceDepth.PASS
        message.name = _text(f"{_name_of(event)}: {event.label}" if is_labelled else _name_of(event))
        message.categories.append(event.layer)
        message.flow_ids.extend(self._flows.get(event.id, ()))
        message.terminating_flow_ids.extend(each for each in (2 * event.id, 2 * event.id + 1) if each in self._ends)
        for name in ("detail", "label"):
            if text := getattr(event, name):
                message.debug_annotations.add(name=name, string_value=_text(text))
        numbers = {"id": event.id, "command": event.command or None, "start cycle": event.start, "end cycle": event.end}
        for name, number in (numbers | event.data).items():
            if number is not None:
                message.debug_annotations.add(name=name, int_value=number)
        if not is_instant:
            stack.append(new)

    def _close(self, track: int, stack: list[_Slice], time: int | None) -> None:
        while stack and (time is None or stack[-1].end <= time):
            self._add(track, stack.pop().end, self._types.TYPE_SLICE_END)

    def _count(self, placed: _Slice) -> None:
        """Residency is a level. The rest are running totals, from the events that do not repeat their parts'."""
        event = placed.event
        if (
            event.layer == "kmd"
            or event.name == "submission"
            or (event.start is None and event.depth is TraceDepth.PASS)
        ):
            for name in filter(event.data.__contains__, _COUNTER_TRACKS):
                self._totals[name] = event.data[name] + (self._totals[name] if event.layer == "hw" else 0)
                track = self._track(("counters", name), is_counter=True)
                self._add(track, placed.end, self._types.TYPE_COUNTER).counter_value = self._totals[name]

    def _track(self, path: tuple[str, ...], lane: int = 0, *, is_counter: bool = False) -> int:
        if (key := (*path, str(lane))) not in self._tracks:
            parent = self._track(path[:-1]) if len(path) > 1 else 0
            descriptor = self.trace.packet.add().track_descriptor
            descriptor.uuid = self._tracks[key] = len(self._tracks) + 1
            descriptor.name = _text(path[-1])
            if parent:
                descriptor.parent_uuid = parent
            else:  # Numbering the layers keeps them in order.
                descriptor.name = f"{[*_TITLES.values(), 'counters'].index(path[0]) + 1}. {path[0]}"
            if is_counter:
                descriptor.counter.SetInParent()
        return self._tracks[key]

    def _add(self, track: int, time: int, kind: int) -> Any:
        message = self.trace.packet.add(timestamp=time, trusted_packet_sequence_id=1).track_event
        message.type, message.track_uuid = kind, track
        return message


def _text(text: str) -> str:
    """Protobuf refuses the lone surrogates that a file's name can have."""
    return text.encode("utf-8", "backslashreplace").decode()
