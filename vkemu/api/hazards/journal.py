"""What the latest submissions' commands were, so that the hardware's reports about them can be understood.

A report may come long after a command's buffer has gone, so nothing here refers to an object of the API.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from vkemu.api.accesses import Command, ResourceAccess
from vkemu.api.hazards.notes import Barriers, Boundary, geometry_stages
from vkemu.api.hazards.steps import Barrier, Extent, Order, Scopes, Signal, Use, Walk, actor_name, extents_of
from vkemu.api.hazards.tracker import Clock
from vkemu.umd.scopes import named_stages
from vkemu.umd.vk import PipelineStage

_MOST_SUBMISSIONS = 1024
_MOST_COMMANDS = 1 << 17  # Of them all. The latest few are kept however long they are.
_FEWEST_SUBMISSIONS = 8


class Touch(NamedTuple):
    """An access that recording could see."""

    addresses: range  # Virtual.
    name: str
    stages: int
    access: int  # 0 for a change of layout.
    inside: tuple[Scopes, ...] = ()  # The barriers that a change of layout is part of.

    @classmethod
    def of(cls, extent: Extent, stages: int, access: int, inside: Iterable[Scopes] = ()) -> Touch:
        base = extent.memory._allocation.address
        return cls(range(base + extent.start, base + extent.stop), extent.name, stages, access, tuple(inside))


class Pass:
    """One run of a render pass. The hardware may put an attachment's traffic down to any of its commands."""

    def __init__(self, position: int) -> None:
        self.attachments: dict[Touch, None] = {}
        self.first = self.last = position


class Facts(NamedTuple):
    """Of one command. A position counts the barriers that its buffer has had by then, its own included."""

    kind: str
    title: str
    first: int
    last: int  # A secondary buffer can run more than once.
    touches: Sequence[Touch]
    subpass: tuple[int, int] | None
    render_pass: Pass | None
    geometry_stages: PipelineStage


Digest: TypeAlias = Mapping[int, Facts]  # By the command's id.


def digest_of(buffer: str, commands: Iterable[Command]) -> Digest:
    walk, position, digest = Walk(buffer), 0, dict[int, Facts]()
    shared: dict[int, list[Touch]] = {}  # Draws that share their bindings share the tuple.
    render_pass = None
    for command in commands:
        known, note, changes = len(walk.steps), command.note, list[Touch]()
        walk.take(command)
        if isinstance(note, Boundary) and note.leaves is None:
            render_pass = Pass(position)
        for step in walk.steps[known:]:
            position += isinstance(step, Signal) or (isinstance(step, Barrier) and step.is_logged)
            if isinstance(step, Barrier):
                changes += (Touch.of(extent, 0, 0, around) for extent, around in step.layout_changes)
            elif isinstance(step, Use) and render_pass and step.order in (Order.LOAD, Order.RASTER):
                render_pass.attachments[Touch.of(step.extent, step.stages, step.access)] = None
                render_pass.last = position
        is_barrier = isinstance(note, (Barriers, Boundary))
        if not is_barrier and id(command.accesses) not in shared:
            shared[id(command.accesses)] = list(_touches(command.accesses))
        first = digest[command.id].first if command.id in digest else position
        touches = changes if is_barrier else shared[id(command.accesses)]
        digest[command.id] = Facts(
            command.name, command.title, first, position, touches, walk.subpass, render_pass, geometry_stages(note)
        )
        render_pass = render_pass if walk.subpass else None
    return digest


def _touches(accesses: Iterable[ResourceAccess]) -> Iterator[Touch]:
    for use in accesses:
        yield from (Touch.of(extent, named_stages(use.stage), int(use.access)) for extent in extents_of(use))


class Run(NamedTuple):
    """One execution of a command buffer."""

    buffer: str
    digest: Digest
    number: int
    position: int  # How many barriers its queue had had.

    def actor(self, command: int) -> str:
        return actor_name(command, self.digest[command].title, self.buffer)


class Page(NamedTuple):
    """One submission."""

    queue: str
    clock: Clock
    runs: Sequence[Run]

    @property
    def size(self) -> int:
        return sum(len(each.digest) for each in self.runs)


class Journal:
    def __init__(self) -> None:
        self.pages: dict[tuple[int, int], Page] = {}  # By ring and submission, the oldest first.
        self._commands = 0

    def add(self, ring: int, submission: int, page: Page) -> None:
        pages = self.pages
        pages[ring, submission], self._commands = page, self._commands + page.size
        while len(pages) > (_FEWEST_SUBMISSIONS if self._commands > _MOST_COMMANDS else _MOST_SUBMISSIONS):
            self._commands -= pages.pop(next(iter(pages))).size
