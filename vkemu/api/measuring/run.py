"""Joins a submission's report to the commands that it ran."""

from __future__ import annotations

import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from vkemu.api.accesses import Command
from vkemu.api.command_buffer import CommandBuffer
from vkemu.api.graphics_pipeline import GraphicsPipeline
from vkemu.api.hazards.notes import Boundary
from vkemu.api.hazards.steps import actor_name
from vkemu.api.memory import DeviceMemory
from vkemu.api.pipeline import ComputePipeline
from vkemu.hw.spec.bvh import Leaves
from vkemu.hw.spec.packet import Packet
from vkemu.hw.spec.packets import SetBlendState, SetComputeShader, SetPredicate, SetShaders, SetStages, parse
from vkemu.hw.spec.registers import Client
from vkemu.hw.spec.reports import Report, Span, Stall
from vkemu.hw.spec.sync_packets import Stages
from vkemu.hw.spec.transfer_packets import BuildStructure
from vkemu.umd.vk import Access

if TYPE_CHECKING:
    from vkemu.api.queue import Queue

_Item = TypeVar("_Item")
_SHADER_PACKETS: dict[str, type[Packet]] = {"draw": SetShaders, "dispatch": SetComputeShader}
_REPLACES: dict[type[Packet], type[Packet]] = {SetStages: SetShaders} | {
    each: each for each in _SHADER_PACKETS.values()
}


class HiddenAccess(NamedTuple):
    """A shader, or a top-level build, was seen to use memory that pointers or heaps can reach."""

    memory: DeviceMemory
    stage: Stages
    writes: bool


@dataclass(eq=False)
class Executed:
    """One run of a command. A command buffer can run many times, and its commands keep their ids."""

    command: Command
    buffer: str
    queue: str
    packets: Sequence[Packet]
    spans: list[Span] = field(default_factory=list)
    stalls: list[Stall] = field(default_factory=list)
    pipeline: str | None = None  # For a draw, a dispatch or a trace, its label.
    blends: SetBlendState | None = None
    is_conditional: bool = False
    hidden: dict[HiddenAccess, None] = field(default_factory=dict)

    @property
    def shader_packet(self) -> type[Packet] | None:
        """The kind of packet that chose its shaders, if it runs any."""
        return _SHADER_PACKETS.get(self.command.name.partition("_")[0])

    @property
    def builds_top_level(self) -> bool:
        return any(isinstance(each, BuildStructure) and each.leaves is Leaves.INSTANCES for each in self.packets)

    def __str__(self) -> str:
        return actor_name(self.command.id, self.command.title, f"CommandBuffer {self.buffer!r}")


class Pass(NamedTuple):
    """One run of a render pass."""

    boundary: Boundary  # Its first.
    commands: list[Executed]  # From its beginning to its end.

    @property
    def name(self) -> str:
        return self.boundary.render_pass.label

    @property
    def spans(self) -> list[Span]:
        return [span for each in self.commands for span in each.spans]

    @property
    def spans_in_pass(self) -> list[Span]:
        """Without those that expand its images."""
        return [span for span in self.spans if span.stage is not Stages.TRANSFER]


class Captured(NamedTuple):
    """Taken as a submission ends, since its command buffers may then be recorded again."""

    queue: str
    report: Report
    is_raw: bool  # Whether it was packets, which have no recorded commands.
    primaries: list[list[Command]]
    labels: dict[int, str]  # By command, that of the buffer in which it was recorded.
    streams: list[bytes]
    pipelines: dict[str, str]  # Labels, by the description of the packet that binds the shaders.
    traced_with: dict[int, str]  # The same for ray tracing pipelines, by command.
    exposed: dict[DeviceMemory, Access]  # What pointers and heaps can reach, and how they read it.

    @classmethod
    def of(cls, queue: Queue, report: Report) -> Captured:
        work = next(work for number, work in queue._in_flight.copy() if number == report.submission)
        buffers = sorted((each for each in work.objects if isinstance(each, CommandBuffer)), key=lambda b: b.secondary)
        return cls(
            queue.label,
            report,
            bool(work.buffers) and not work.summaries,
            [each.commands for each in work.summaries],
            {command.id: each.label for each in buffers for command in each._commands},
            [bytes(each._packets.read()) for each in buffers if each._packets],
            {
                state.packet.decode(state.data).describe(): each.label
                for each in work.objects
                if isinstance(each, (GraphicsPipeline, ComputePipeline))
                for state in each._baked.packets
                if type(state.packet) in _REPLACES
            },
            {command: label for each in buffers for command, label in each._traced_with.items()},
            queue.device._order.observer.exposed.all(),
        )


class Submitted:
    def __init__(self, captured: Captured, parsed: dict[bytes, list[Packet]]) -> None:
        """`parsed` is shared, so that a buffer that is submitted many times is decoded once."""
        self.queue, self.report, self.exposed = captured.queue, captured.report, captured.exposed
        packets = defaultdict[int, list[Packet]](list)
        for stream in captured.streams:
            for packet in parsed.get(stream) or parsed.setdefault(stream, list(parse(stream))):
                packets[packet.command].append(packet)
        self.buffers = [
            [Executed(each, captured.labels.get(each.id, ""), self.queue, packets[each.id]) for each in commands]
            for commands in captured.primaries
        ]
        self.is_raw = captured.is_raw
        if self.is_raw:
            ids = [each.command for each in self.report.spans] + [each.packet.command for each in self.report.stalls]
            self.buffers = [
                [Executed(Command(each, "submit_packets", ()), "", self.queue, ()) for each in sorted({*ids})]
            ]
        self._deal()
        self._follow_state(captured)

    @property
    def commands(self) -> Iterator[Executed]:
        return (each for buffer in self.buffers for each in buffer)

    @property
    def passes(self) -> Iterator[Pass]:
        current = None
        for each in self.commands:
            note = each.command.note
            if isinstance(note, Boundary) and note.leaves is None:
                current = Pass(note, [])
            if current:
                current.commands.append(each)
                if isinstance(note, Boundary) and note.enters is None:
                    yield current
                    current = None

    def _follow_state(self, captured: Captured) -> None:
        blends, is_conditional, bound = None, False, dict[type[Packet] | None, str | None]()
        for each in self.commands:
            for packet in each.packets:
                if isinstance(packet, SetBlendState):
                    blends = packet
                elif isinstance(packet, SetPredicate):
                    is_conditional = bool(packet.address)
                elif type(packet) in _REPLACES:
                    bound[_REPLACES[type(packet)]] = captured.pipelines.get(packet.describe())
            each.pipeline = captured.traced_with.get(each.command.id) or bound.get(each.shader_packet)
            each.blends, each.is_conditional = blends, is_conditional

    def _deal(self) -> None:
        """Reports name a command but not which run of it, so its records go to its runs in order."""
        runs = defaultdict[int, list[Executed]](list)
        for each in self.commands:
            runs[each.command.id].append(each)
        spans = defaultdict[int, dict[int, list[Span]]](dict)
        for span in sorted(self.report.spans, key=lambda each: each.work):
            spans[span.command].setdefault(span.work, []).append(span)
        stalls = defaultdict[int, list[Stall]](list)
        for stall in sorted(self.report.stalls, key=lambda each: each.start):
            stalls[stall.packet.command].append(stall)
        for command, executed in runs.items():
            for run, work in _dealt(executed, list(spans[command].values())):
                run.spans += work
            for run, stall in _dealt(executed, stalls[command]):
                run.stalls.append(stall)


def read_run(captured: Iterable[Captured]) -> list[Submitted]:
    parsed: dict[bytes, list[Packet]] = {}
    run, runs = [Submitted(each, parsed) for each in captured], defaultdict[tuple[int, ...], list[Executed]](list)
    for submitted in run:
        for each in submitted.commands:
            runs[submitted.report.ring, submitted.report.submission, each.command.id].append(each)
        exposed = sorted(submitted.exposed, key=_address)
        for earlier, later, address, _ in submitted.report.dependences if exposed else ():
            memory = exposed[bisect.bisect_right(exposed, address, key=_address) - 1]
            if 0 <= address - _address(memory) < memory.size:
                for access in filter(None, (earlier, later)):
                    for each in runs[access[:3]]:
                        if access.client == Client.SHADER_CORE or (each.builds_top_level and not access.writes):
                            each.hidden[HiddenAccess(memory, access.stage, access.writes)] = None
    return run


def exposed_in(run: Iterable[Submitted]) -> dict[DeviceMemory, Access]:
    return {memory: reads for each in run for memory, reads in each.exposed.items()}


def _address(memory: DeviceMemory) -> int:
    return memory._allocation.address


def summed(counters: Iterable[Span | Report]) -> dict[str, int]:
    totals = Counter[str]()
    for each in counters:
        totals.update(each.counters)
    return dict(sorted(totals.items()))


def _dealt(runs: list[Executed], items: list[_Item]) -> Iterator[tuple[Executed, _Item]]:
    return ((runs[index * len(runs) // len(items)], item) for index, item in enumerate(items))
