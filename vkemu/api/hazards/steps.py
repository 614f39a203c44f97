"""Turns a recording into what ordering is about: uses of bytes, and the barriers between them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from enum import Enum
from functools import reduce
from operator import or_
from typing import NamedTuple, TypeAlias

from vkemu.api.accesses import Command, ResourceAccess
from vkemu.api.barriers import MemoryBarrier
from vkemu.api.hazards.notes import Barriers, Boundary, Drawing, EventSet, Presenting
from vkemu.api.image import Image
from vkemu.api.memory import DeviceMemory
from vkemu.api.sync import DeviceEvent
from vkemu.umd.barriers import RATE_USE, TEST_STAGES, Masks
from vkemu.umd.scopes import WRITES, named_accesses, named_stages, stages_from, stages_up_to
from vkemu.umd.transfers import Box
from vkemu.umd.vk import Access, AttachmentLoadOp, ImageAspect, PipelineStage

_COLOR_STAGE = PipelineStage.COLOR_ATTACHMENT_OUTPUT
_ATTACHMENT_ACCESSES = Access(sum(each for each in Access if "ATTACHMENT" in str(each.name)))
# The dependencies that Vulkan implies for the layouts of a pass that has none of its own with the outside.
_IMPLIED_START = MemoryBarrier(src_stage=PipelineStage.NONE, src_access=Access.NONE, dst_access=_ATTACHMENT_ACCESSES)
_IMPLIED_END = MemoryBarrier(src_access=_ATTACHMENT_ACCESSES, dst_stage=PipelineStage.NONE, dst_access=Access.NONE)


class Extent(NamedTuple):
    memory: DeviceMemory
    start: int
    stop: int
    name: str


class Scopes(NamedTuple):
    """A barrier's masks, spelled out."""

    waits_for: int
    holds_back: int
    source_stages: int
    source_accesses: int
    destination_stages: int
    destination_accesses: int

    @classmethod
    def of(cls, given: MemoryBarrier | Masks) -> Scopes:
        source, destination = PipelineStage(given.src_stage), PipelineStage(given.dst_stage)
        before, after = named_accesses(Access(given.src_access)), named_accesses(Access(given.dst_access))
        return cls(
            stages_up_to(source),
            stages_from(destination),
            named_stages(source),
            before,
            named_stages(destination),
            after,
        )


class Order(Enum):
    """What orders an access against others with no barrier: those of its subpass, but for the last two."""

    NONE = "nothing"
    LOAD = "it comes first"
    RASTER = "attachments are read and written in the order of the primitives"
    SHADER = "draws' shaders cannot be ordered but by a barrier in the pass, so they are trusted to share rightly"
    LAYOUT = "an image barrier's change of layout is in order with all its queue's others"
    DISPLAY = "the display is on no queue, so not even a barrier orders its read"


class Use(NamedTuple):
    extent: Extent
    stages: int  # Where it may happen. The last of them is where it is over.
    access: int
    actor: str  # The command.
    box: Box | None = None
    subpass: tuple[int, int] | None = None  # Which pass of its command buffer it is in, and which subpass.
    order: Order = Order.NONE
    also_reads: int = 0  # The access by which a shader loads from what it writes.

    @property
    def writes(self) -> bool:
        return bool(self.access & WRITES)


class Barrier(NamedTuple):
    """All those of one command, which do not chain with each other. A layout change is a write inside some of them."""

    members: list[tuple[Scopes, Extent | None]]
    layout_changes: list[tuple[Extent, list[Scopes]]]
    actor: str
    order: Order = Order.NONE
    event: DeviceEvent | None = None

    @property
    def is_logged(self) -> bool:
        return bool(self.members or self.layout_changes)


class Signal(NamedTuple):
    """An event is set, once the work so far has left some stages."""

    event: DeviceEvent
    waits_for: int


Step: TypeAlias = Use | Barrier | Signal


def extents_of(use: ResourceAccess) -> Iterator[Extent]:
    """In bytes of the memory, so that aliases meet."""
    image, memory, base = use.resource, use.resource.memory, use.resource.memory_offset
    if memory is None or not use.part:
        return
    if not isinstance(image, Image):
        yield Extent(
            memory, base + use.part.start, base + use.part.stop, f"bytes {use.part.start}..{use.part.stop} of {image}"
        )
        return
    for aspect, chain in image._planes.items():
        for level in use.part if use.aspects is None or aspect in use.aspects else ():
            layers = range(image.array_layers) if use.layers is None else use.layers
            slices = (
                (0, chain.extent(level)[2])
                if chain.is_volume
                else (layers.start * image.samples, layers.stop * image.samples)
            )
            start, stop = (base + chain.offset(level, each) for each in slices)
            yield Extent(memory, start, stop, _part_name(image, aspect, layers, level))


def _part_name(image: Image, aspect: ImageAspect, layers: range, level: int) -> str:
    name = f"level {level} of {image}" if image.mip_levels > 1 else str(image)
    if image.array_layers > 1:
        name = f"layers {layers.start}..{layers.stop} of {name}"
    return f"the {str(aspect.name).lower()} of {name}" if len(image._planes) > 1 else name


def _outside(extent: Extent, other: Extent) -> list[Extent]:
    if extent.memory is not other.memory or extent.stop <= other.start or other.stop <= extent.start:
        return [extent]
    sides = extent._replace(stop=other.start), extent._replace(start=other.stop)
    return [each for each in sides if each.start < each.stop]


def _is_whole(image: Image, level: int, box: Box) -> bool:
    """Whether a box is all of the bytes that its use has."""
    sides = [max(side >> level, 1) for side in (*image.size, 1)]
    return box[3:5] == (sides[0], sides[1]) and (not image._is_volume or box.depth == sides[2])


def _implied(boundary: Boundary, change: ResourceAccess) -> list[Scopes]:
    """An attachment gets one unless its first subpass, or its last, has a dependency with the outside."""
    plan, enters, layers = boundary.render_pass._plan, boundary.enters, change.layers or range(1)
    given = {(each.source, each.destination) for each in plan.dependencies}
    for number, plane in enumerate(plan.planes):
        view = boundary.framebuffer.views[plane.attachment]
        is_same_level = view.image is change.resource and view.levels[0] == change.part[0]
        if is_same_level and plane.aspect is change.aspects and layers[0] in view.layers:
            users = [index for index, each in enumerate(plan.subpasses) if number in each.layouts]
            if enters is None and not (users and (users[-1], None) in given):
                return [Scopes.of(_IMPLIED_END)]
            if users[:1] == [enters] and (None, enters) not in given:
                return [Scopes.of(_IMPLIED_START)]
    return []


def actor_name(command: int, name: str, buffer: str) -> str:
    return f"command #{command} ({name} in {buffer})"


def steps_of(buffer: str, commands: Iterable[Command]) -> list[Step]:
    walk = Walk(buffer)
    for command in commands:
        walk.take(command)
    return walk.steps


class Walk:
    def __init__(self, buffer: str) -> None:
        self.steps: list[Step] = []
        self._buffer, self._actor, self._pass = buffer, "", 0
        self._previous: Command | None = None
        self._repeats, self._turns = 0, Counter[int]()
        self._inside: Boundary | None = None
        self._transferred: list[Extent] = []  # What the regions of the latest transfer have written.
        self._drawn_with: set[ResourceAccess] = set()  # Since anything but a draw. A repeat would show nothing new.

    @property
    def subpass(self) -> tuple[int, int] | None:
        return self._inside and (self._pass, self._inside.enters or 0)

    def take(self, command: Command) -> None:
        if command.note is None and not command.accesses:
            return
        previous, self._previous = self._previous, command
        is_repeat = (
            isinstance(command.note, Drawing)
            and previous is not None
            and previous.accesses is command.accesses
            and previous.note == command.note
        )
        self._repeats = self._repeats + 1 if is_repeat else 0
        if self._repeats < 2:  # The second of two like draws can clash with the first. More show nothing new.
            turn = self._turns[command.id] = self._turns[command.id] + 1  # A secondary buffer can run more than once.
            place = f"{self._buffer}, run {turn}" if turn > 1 else self._buffer
            self._actor = actor_name(command.id, command.title, place)
            self._add_steps(command)

    def _add_steps(self, command: Command) -> None:
        note = command.note
        if not isinstance(note, Drawing):
            self._drawn_with.clear()
        if isinstance(note, Barriers):
            self._barriers(note)
        elif isinstance(note, EventSet):
            given = [barrier for barrier, _ in note.barriers] or [MemoryBarrier()]
            self.steps.append(Signal(note.event, reduce(or_, (Scopes.of(each).waits_for for each in given))))
        elif isinstance(note, Boundary):
            self._pass += note.leaves is None
            self._cross(note, command.accesses)
        elif isinstance(note, Presenting):
            self._use(command.accesses[0], Order.DISPLAY)
        elif isinstance(note, Drawing) and self._inside:
            self._draw(note, command.accesses)
        else:
            start = len(self.steps)
            # A command's reads come first, so that one which works in place does not clash with itself.
            for access in sorted(command.accesses, key=lambda each: bool(int(each.access) & WRITES)):
                self._use(access)
            if command.transfer:
                self._keep_new_writes(start, is_first=command.transfer == command.id)

    def _keep_new_writes(self, start: int, *, is_first: bool) -> None:
        """Regions of one transfer are not ordered, and their rows may interleave. Each byte counts as written once."""
        if is_first:
            self._transferred = []
        uses = [each for each in self.steps[start:] if isinstance(each, Use)]
        del self.steps[start:]
        for use in uses:
            parts = [use.extent]
            if use.writes and not use.box:
                for earlier in self._transferred:
                    parts = [piece for each in parts for piece in _outside(each, earlier)]
                self._transferred.append(use.extent)
            self.steps += (use._replace(extent=each) for each in parts)

    def _use(self, use: ResourceAccess, order: Order = Order.NONE) -> None:
        access = int(use.access) & WRITES or int(use.access)
        stages, box, subpass = named_stages(use.stage), use.box, self.subpass
        if box and isinstance(use.resource, Image) and _is_whole(use.resource, use.part.start, box):
            box = None
        reads = int(use.access) & ~access
        self.steps += (Use(each, stages, access, self._actor, box, subpass, order, reads) for each in extents_of(use))

    def _barriers(self, note: Barriers) -> None:
        step = Barrier([], [], self._actor, Order.LAYOUT, note.event)
        for given, part in note.barriers:
            scopes, extents = Scopes.of(given), [] if part is None else list(extents_of(part))
            step.members.extend([(scopes, each) for each in extents] if part else [(scopes, None)])
            if part and part.changes_layout:
                step.layout_changes.extend((each, [scopes]) for each in extents)
        self.steps.append(step)

    def _draw(self, note: Drawing, accesses: Iterable[ResourceAccess]) -> None:
        """A fragment reads its inputs before it writes, but may sample what any fragment of the draw writes."""
        assert self._inside and self._inside.enters is not None
        inputs = [each for each in accesses if Access.INPUT_ATTACHMENT_READ in each.access]
        for each in inputs:
            self._use(each)
        plan = self._inside.render_pass._plan
        for plane in plan.subpasses[self._inside.enters].drawn:
            if plan.planes[plane].aspect in note.aspects:
                self._use_attachment(plane, Order.RASTER, writes=True)
        for each in accesses:
            if each not in inputs and each not in self._drawn_with:
                self._drawn_with.add(each)
                self._use(each, Order.SHADER)

    def _cross(self, boundary: Boundary, transitions: Iterable[ResourceAccess]) -> None:
        render_pass, (leaves, enters) = boundary.render_pass, boundary[3:5]
        plan = render_pass._plan
        for resolve in () if leaves is None else plan.subpasses[leaves].resolves:
            self._use_attachment(resolve.destination, Order.RASTER, writes=True, as_color=True)
        given = [Scopes.of(each.masks) for each in plan.dependencies if each.destination == enters != each.source]
        scopes = [Scopes.of(MemoryBarrier())] if boundary.resumes else given
        changed = (each for each in transitions if each.changes_layout)
        changes = [(extent, scopes + _implied(boundary, each)) for each in changed for extent in extents_of(each)]
        order = Order.NONE if enters is None else Order.LOAD
        members: list[tuple[Scopes, Extent | None]] = [(each, None) for each in scopes]
        if enters is None:  # A hidden access is checked against the draws, and not against the change of layout.
            members += [(each, extent) for extent, around in changes for each in around[len(scopes) :]]
        self.steps.append(Barrier(members, changes, self._actor, order))
        self._inside = None if enters is None else boundary
        for plane in () if enters is None else plan.subpasses[enters].drawn:
            is_first = not any(plane in each.layouts for each in plan.subpasses[:enters])
            load = plan.planes[plane].load_op if is_first else AttachmentLoadOp.LOAD
            is_tested = plan.planes[plane].aspect is not ImageAspect.COLOR
            if load in (AttachmentLoadOp.CLEAR, AttachmentLoadOp.DONT_CARE):
                self._use_attachment(plane, Order.LOAD, writes=True)
            elif is_tested or (is_first and load is AttachmentLoadOp.LOAD):
                self._use_attachment(plane, Order.LOAD, writes=False)
        if enters is not None and (rates := plan.subpasses[enters].rates):
            view = boundary.framebuffer.views[plan.planes[rates.plane].attachment]
            for layers in boundary.framebuffer._layer_runs(render_pass, view):
                self._use(ResourceAccess(view.image, view.levels[:1], *RATE_USE, layers=layers), Order.RASTER)

    def _use_attachment(self, number: int, order: Order, *, writes: bool, as_color: bool = False) -> None:
        assert self._inside
        render_pass, framebuffer, area, *_ = self._inside
        plane = render_pass._planes[number]
        view, is_color = framebuffer.views[plane.attachment], as_color or plane.aspect is ImageAspect.COLOR
        access = Access[f"{'COLOR' if is_color else 'DEPTH_STENCIL'}_ATTACHMENT_{'WRITE' if writes else 'READ'}"]
        for layers in framebuffer._layer_runs(render_pass, view):
            box = Box(area[0], area[1], layers.start, area[2], area[3], len(layers))
            stage = _COLOR_STAGE if is_color else TEST_STAGES
            self._use(
                ResourceAccess(view.image, view.levels[:1], stage, access, None, layers, plane.aspect, box=box), order
            )
