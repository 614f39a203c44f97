"""Reads measured commands into a `Stream` for each queue, and into the groups of barriers that advice is about."""

import itertools
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from vkemu.api.accesses import Command
from vkemu.api.barriers import MemoryBarrier, checked_masks
from vkemu.api.hazards.notes import Barriers, Boundary, Presenting, geometry_stages
from vkemu.api.hazards.parties import shader_stages
from vkemu.api.hazards.steps import Barrier, Extent, Signal, Use, Walk, extents_of
from vkemu.api.measuring.dependences import Member, Origin, Site, Stream
from vkemu.api.measuring.run import Executed, Submitted, exposed_in
from vkemu.api.memory import DeviceMemory
from vkemu.api.sync import DeviceEvent
from vkemu.umd.vk import Access, PipelineStage

_LAUNCHED_BY = {"dispatch": PipelineStage.COMPUTE_SHADER, "trace": PipelineStage.RAY_TRACING_SHADER}


@dataclass(eq=False)
class Group:
    """The barriers of one command, or the dependencies at one edge of a render pass."""

    members: list[Member]
    runs: list[tuple[Executed, Stream, int]] = field(default_factory=list)  # Each with its position.


class Sites:
    def __init__(self, run: Sequence[Submitted], has_pending_work: Mapping[int, bool]) -> None:
        self.streams: dict[int, Stream] = {}  # By ring.
        self.groups: dict[Hashable, Group] = {}
        self.last_commands: dict[Stream, Executed] = {}
        self._events: dict[tuple[Stream, DeviceEvent], int] = {}
        self._exposed = _exposed_memory(run)
        for submitted in run:
            ring = submitted.report.ring
            if ring not in self.streams:
                self.streams[ring] = Stream(follows_pending_work=has_pending_work.get(ring, False))
            for buffer in filter(None, submitted.buffers):
                if isinstance(buffer[0].command.note, Presenting):  # A semaphore orders it, and no barrier does.
                    continue
                self._read(self.streams[ring], buffer)
                self.last_commands[self.streams[ring]] = buffer[-1]
        for stream in self.streams.values():
            stream.keep_those_for_other_work()

    def _read(self, stream: Stream, buffer: list[Executed]) -> None:
        walk, shaders = Walk(""), PipelineStage.NONE
        for executed in buffer:
            note, is_in_pass = executed.command.note, walk.subpass is not None
            walk.steps.clear()
            walk.take(executed.command)
            for step in walk.steps:
                if isinstance(step, Use):
                    stream.use(step)
                    continue
                shaders = PipelineStage.NONE
                if isinstance(step, Signal):
                    self._events[stream, step.event] = len(stream.sites)
                    stream.cross(Site([], signals=step.waits_for))
                elif isinstance(note, Boundary):
                    self._boundary(stream, executed, note, step)
                elif isinstance(note, Barriers):
                    self._barriers(stream, executed, note, is_kept=is_in_pass or note.event is not None)
            if executed.builds_top_level:
                self._follow_instances(stream, executed)
                continue
            for memory, stage, writes in executed.hidden:
                for shader in PipelineStage(shader_stages(executed.command.name, stage, geometry_stages(note))):
                    self._use_somewhere(stream, memory, shader, Origin.OBSERVED, writes=writes)
            if new := _shaders_of(executed.command) & ~shaders:
                shaders |= new
                for memory, shader in itertools.product(self._exposed, new):
                    self._use_somewhere(stream, memory, shader, Origin.POSSIBLE, writes=False)

    def _follow_instances(self, stream: Stream, executed: Executed) -> None:
        """They can lead to any structure whose address is known, and pointers to them can lead to any such buffer."""
        observed, stage = {each.memory for each in executed.hidden}, int(PipelineStage.ACCELERATION_STRUCTURE_BUILD)
        for memory, reads in self._exposed.items():
            origin = Origin.OBSERVED if memory in observed else Origin.POSSIBLE
            for access in reads & (Access.ACCELERATION_STRUCTURE_READ | Access.SHADER_STORAGE_READ):
                stream.use(Use(Extent(memory, 0, memory.size, str(memory)), stage, int(access), ""), origin)

    def _use_somewhere(self, stream: Stream, memory: DeviceMemory, stage: int, origin: Origin, *, writes: bool) -> None:
        """The hardware does not say by which kind of descriptor a shader read, nor whether a write was an atomic."""
        for access in Access.SHADER_STORAGE_READ | Access.SHADER_STORAGE_WRITE if writes else self._exposed[memory]:
            stream.use(Use(Extent(memory, 0, memory.size, str(memory)), int(stage), int(access), ""), origin)

    def _barriers(self, stream: Stream, executed: Executed, note: Barriers, *, is_kept: bool) -> None:
        given = (Member(each, checked_masks("measure", each)) for each, _ in note.barriers)
        group, parts = self._group(executed.command.id, given, executed, stream), list[tuple[Member, Extent | None]]()
        for member, (_, access) in zip(group.members, note.barriers, strict=True):
            member.is_kept |= is_kept or bool(access and access.handover)
            extents = list(extents_of(access)) if access else []
            parts += [(member, each) for each in extents] if access else [(member, None)]
            if access and access.changes_layout:
                for extent in extents:
                    stream.change_layout(extent, [member])
        stream.cross(Site(parts, self._events.get((stream, note.event), -1) if note.event else None))

    def _boundary(self, stream: Stream, executed: Executed, note: Boundary, step: Barrier) -> None:
        group = self._group((note.render_pass, note.enters), _dependencies(note), executed, stream)
        for extent, around in step.layout_changes:
            stream.change_layout(extent, group.members, around[len(group.members) :])
        stream.cross(Site([(each, None) for each in group.members]))

    def _group(self, key: Hashable, members: Iterable[Member], executed: Executed, stream: Stream) -> Group:
        if key not in self.groups:
            self.groups[key] = Group(list(members))
            for each in self.groups[key].members:
                each.is_kept |= bool((each.original.src_stage | each.original.dst_stage) & PipelineStage.HOST)
        self.groups[key].runs.append((executed, stream, len(stream.sites)))
        return self.groups[key]


def _shaders_of(command: Command) -> PipelineStage:
    verb = command.name.partition("_")[0]
    if verb == "draw":
        return geometry_stages(command.note) | PipelineStage.FRAGMENT_SHADER
    return _LAUNCHED_BY.get(verb, PipelineStage.NONE)


def _exposed_memory(run: Sequence[Submitted]) -> dict[DeviceMemory, Access]:
    """Of what pointers and heaps can reach, all that the commands are known to use. One stands for each other kind."""
    exposed = exposed_in(run)
    commands = [each for submitted in run for each in submitted.commands] if exposed else []
    used = {use.resource.memory for each in commands for use in each.command.accesses}
    used |= {access.memory for each in commands for access in each.hidden}
    used |= set({reads: memory for memory, reads in exposed.items() if memory not in used}.values())
    return {memory: reads for memory, reads in exposed.items() if memory in used}


def _dependencies(note: Boundary) -> Iterator[Member]:
    """Only those at a pass's two ends can change. The others decide which subpasses share a tile."""
    if note.resumes:
        implied = Member(MemoryBarrier(), checked_masks("measure", MemoryBarrier()))
        implied.is_kept = True
        yield implied
    for given, planned in zip(note.render_pass.dependencies, note.render_pass._plan.dependencies, strict=True):
        if planned.destination == note.enters != planned.source:
            member = Member(given, planned.masks)
            member.is_kept = None not in (note.leaves, note.enters)
            yield member
