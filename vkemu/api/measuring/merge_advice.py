"""Finds consecutive passes that a tiler could draw as subpasses of one, with no trip to memory between them.

The second must take the first's pixels only as attachments or as input attachments. A shader that samples may read
any pixel, so that is never merged. The driver's own plan says whether the merged pass fits the tile.
"""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from vkemu.api.accesses import ResourceAccess
from vkemu.api.barriers import checked_masks
from vkemu.api.hazards.notes import Barriers, Boundary
from vkemu.api.hazards.steps import Extent, extents_of
from vkemu.api.image import ImageView
from vkemu.api.measuring.attachment_advice import loaded_bytes, stored_bytes
from vkemu.api.measuring.cells import overlap
from vkemu.api.measuring.contents import plane_extents
from vkemu.api.measuring.results import Advice, AdviceKind
from vkemu.api.measuring.run import Executed, Pass, Submitted, exposed_in
from vkemu.api.measuring.spelling import lines, spell
from vkemu.api.memory import DeviceMemory
from vkemu.api.render_pass import RenderPass
from vkemu.api.subpasses import Attachment, AttachmentReference, Reference, Subpass, SubpassDependency
from vkemu.errors import ValidationError
from vkemu.umd.barriers import COLOR_ACCESSES, DEPTH_ACCESSES, FRAMEBUFFER_STAGES
from vkemu.umd.images import planes_of
from vkemu.umd.scopes import WRITES
from vkemu.umd.vk import Access, AttachmentLoadOp, AttachmentStoreOp, ImageLayout

_ON_TILE = {
    "src_stage": FRAMEBUFFER_STAGES,
    "src_access": Access.COLOR_ATTACHMENT_WRITE | Access.DEPTH_STENCIL_ATTACHMENT_WRITE,
    "dst_stage": FRAMEBUFFER_STAGES,
    "dst_access": Access.INPUT_ATTACHMENT_READ | COLOR_ACCESSES | DEPTH_ACCESSES,
}
_STATE_COMMANDS = "bind_", "push_", "set_", "execute_"


class _Neighbours(NamedTuple):
    first: Pass
    second: Pass
    between: list[Executed]


def merge_advice(run: Sequence[Submitted]) -> Iterator[Advice]:
    runs, taken = defaultdict[tuple[int, int], list[_Neighbours]](list), set[int]()
    for each in (neighbours for submitted in run for neighbours in _neighbours(submitted)):
        runs[each.first.commands[0].command.id, each.second.commands[0].command.id].append(each)
    exposed = exposed_in(run)
    for ids, pairs in runs.items():
        if (
            taken.isdisjoint(ids)
            and all(_meet_only_on_tile(each, exposed) for each in pairs)
            and (advice := _advice(pairs))
        ):
            taken.update(ids)
            yield advice


def _neighbours(submitted: Submitted) -> Iterator[_Neighbours]:
    """Passes of one command buffer that have only barriers and changes of state between them."""
    places = {each: (buffer, index) for buffer in submitted.buffers for index, each in enumerate(buffer)}
    for first, second in itertools.pairwise(submitted.passes):
        (buffer, end), (other, start) = places[first.commands[-1]], places[second.commands[0]]
        between = buffer[end + 1 : start]
        if buffer is other and all(map(_is_barrier_or_state, between)):
            yield _Neighbours(first, second, between)


def _is_barrier_or_state(executed: Executed) -> bool:
    command = executed.command
    if isinstance(command.note, Barriers):
        return command.note.event is None and not any(each.handover for each in command.accesses)
    return command.note is None and command.name.startswith(_STATE_COMMANDS)


def _meet_only_on_tile(pair: _Neighbours, exposed: Container[DeviceMemory]) -> bool:
    first, second = pair.first.boundary, pair.second.boundary
    if (first.area, first.framebuffer.layers) != (second.area, second.framebuffer.layers):
        return False
    targets = [_attachment_extents(each) for each in (first, second)]
    if any(overlap(one, other) and one[:3] != other[:3] for one, other in itertools.product(*targets)):
        return False
    uses = [_memory_uses(each) for each in pair[:2]]
    written = [(each, True) for each in (*targets[0], *targets[1])]
    is_hiding = any(access.writes for each in (*pair.first.commands, *pair.second.commands) for access in each.hidden)
    if is_hiding or any(writes and each.memory in exposed for each, writes in (*written, *uses[0], *uses[1])):
        return False
    clashes = itertools.chain(itertools.product(*uses), itertools.product(written, [*uses[0], *uses[1]]))
    return not any((one[1] or other[1]) and overlap(one[0], other[0]) for one, other in clashes)


def _attachment_extents(boundary: Boundary) -> list[Extent]:
    return [each for plane in range(len(boundary.render_pass._planes)) for each in plane_extents(boundary, plane)]


def _memory_uses(run: Pass) -> set[tuple[Extent, bool]]:
    """What its draws use, apart from attachments, and whether they write it."""
    uses = {
        use for each in run.commands if not isinstance(each.command.note, Boundary) for use in each.command.accesses
    }
    uses = {each for each in uses if Access.INPUT_ATTACHMENT_READ not in each.access}
    return {(extent, bool(int(each.access) & WRITES)) for each in uses for extent in extents_of(each)}


class _Merger:
    """Builds the description of the one pass."""

    def __init__(self, pair: _Neighbours) -> None:
        first, second = pair.first.boundary, pair.second.boundary
        self.pair, self.old, self.new = pair, first.render_pass, second.render_pass
        self.views, self.numbers = list(first.framebuffer.views), list[int]()  # The new number of each of the second's.
        for view in second.framebuffer.views:
            known = [_identity(each) for each in self.views]
            if _identity(view) in known:
                self.numbers.append(known.index(_identity(view)))
            else:
                self.numbers.append(len(self.views))
                self.views.append(view)
        self.shared = {
            number: index for index, number in enumerate(self.numbers) if number < len(first.framebuffer.views)
        }
        self._changes = [use for each in pair.between for use in each.command.accesses if use.changes_layout]

    def build(self) -> RenderPass | None:
        """None if one pass cannot do what the two did."""
        if len(self.new.subpasses) > 1 or not self._hands_over():
            return None
        if not all(any(_is_all_of(view, each) for view in self.views) for each in self._changes):
            return None
        attachments = [self._attachment(number) for number in range(len(self.views))]
        subpasses = [*self.old.subpasses, self._renumbered(self.new.subpasses[0])]
        try:
            merged = RenderPass(self.old.device, attachments, subpasses, list(self._dependencies()), "merged")
        except ValidationError:
            return None
        return merged if len(merged._plan.groups) == len(self.old._plan.groups) else None

    def _hands_over(self) -> bool:
        """Whether the second loads all that they share, and both have all the planes of their attachments."""
        for render_pass in (self.old, self.new):
            if any(
                len(planes) < len(planes_of(each))
                for planes, each in zip(render_pass._planes_of, render_pass._formats, strict=True)
            ):
                return False
        planes = [
            self.new._planes[plane] for index in self.shared.values() for plane in self.new._planes_of[index].values()
        ]
        keeps = all(each.load_op is AttachmentLoadOp.LOAD for each in planes)
        return keeps and all(
            self.old._formats[number] is self.new._formats[index] for number, index in self.shared.items()
        )

    def _attachment(self, number: int) -> Attachment:
        """It starts as in the first pass that uses it, and ends as in the last."""
        owners = [(self.old, number)] if number < len(self.old.attachments) else []
        owners += [(self.new, self.numbers.index(number))] if number in self.numbers else []
        starts, ends = (
            [owner._planes[plane] for plane in owner._planes_of[index].values()]
            for owner, index in (owners[0], owners[-1])
        )
        changes = [
            each.transition for each in self._changes if each.transition and _is_all_of(self.views[number], each)
        ]
        fields: dict[str, object] = {}
        for prefix, start, end in zip(("", "stencil_"), starts, ends, strict=False):
            initial = (
                changes[0][0]
                if changes and owners[0][0] is self.new and number not in self.shared
                else start.initial_layout
            )
            final = changes[-1][1] if changes and number not in self.numbers else end.final_layout
            store = (
                AttachmentStoreOp.STORE if len(owners) > 1 and end.store_op is AttachmentStoreOp.NONE else end.store_op
            )
            load = (
                AttachmentLoadOp.DONT_CARE
                if initial is ImageLayout.UNDEFINED and start.load_op is AttachmentLoadOp.LOAD
                else start.load_op
            )
            values = {"load_op": load, "store_op": store, "initial_layout": initial, "final_layout": final}
            fields |= {prefix + name: value for name, value in values.items()}
        return dataclasses.replace(owners[0][0].attachments[owners[0][1]], **fields)  # type: ignore[arg-type]

    def _renumbered(self, subpass: Subpass) -> Subpass:
        def moved(given: Reference) -> Reference:
            if isinstance(given, AttachmentReference):
                return dataclasses.replace(given, attachment=self.numbers[given.attachment])
            return None if given is None else self.numbers[given]

        return dataclasses.replace(
            subpass,
            colors=list(map(moved, subpass.colors)),
            depth_stencil=moved(subpass.depth_stencil),
            inputs=list(map(moved, subpass.inputs)),
            resolves=list(map(moved, subpass.resolves)),
            depth_stencil_resolve=moved(subpass.depth_stencil_resolve),
            shading_rate=moved(subpass.shading_rate),
            preserve=[self.numbers[each] for each in subpass.preserve],
        )

    def _dependencies(self) -> Iterator[SubpassDependency]:
        """What lay between the passes may order other work too, so it goes to both ends."""
        last = len(self.old.subpasses)
        between = [each.masks for each in self.old._plan.dependencies if each.destination is None]
        for each in self.pair.between:
            if isinstance(each.command.note, Barriers):
                between += (checked_masks("measure", barrier) for barrier, _ in each.command.note.barriers)
        between += (each.masks for each in self.new._plan.dependencies if each.source is None)
        yield from (each for each in self.old.dependencies if each.dst_subpass is not None)
        yield from (SubpassDependency(each, last, **_ON_TILE, by_region=True) for each in range(last))  # type: ignore[arg-type]
        for masks in dict.fromkeys(between):
            yield from (SubpassDependency(*ends, **masks._asdict()) for ends in ((None, last), (last, None)))
        for given in self.new.dependencies:
            if given.src_subpass is not None:
                yield dataclasses.replace(
                    given, src_subpass=last, dst_subpass=None if given.dst_subpass is None else last
                )


def _identity(view: ImageView) -> tuple[object, ...]:
    return view.image, view.levels[0], view.layers


def _is_all_of(view: ImageView, change: ResourceAccess) -> bool:
    has_all_planes = all(aspect in (change.aspects or aspect) for aspect in view.image._planes)
    return has_all_planes and (change.resource, change.part, change.layers) == (
        view.image,
        view.levels[:1],
        view.layers,
    )


def _saved_bytes(merger: _Merger, pair: _Neighbours) -> int:
    """The second pass reads back an input in the form in which the first stored it."""
    saved = 0
    for number, index in merger.shared.items():
        for old, new in zip(merger.old._planes_of[number].values(), merger.new._planes_of[index].values(), strict=True):
            stored, is_drawn = stored_bytes(pair.first, old), new in merger.new._plan.subpasses[0].drawn
            is_dropped = merger.new._planes[new].store_op is AttachmentStoreOp.DONT_CARE
            saved += loaded_bytes(pair.second, new) if is_drawn else stored
            saved += stored if is_dropped else min(stored, stored_bytes(pair.second, new))
    return saved


def _advice(pairs: list[_Neighbours]) -> Advice | None:
    merger = _Merger(pairs[0])
    if not (saved := sum(_saved_bytes(merger, each) for each in pairs)) or not (merged := merger.build()):
        return None
    first, second = pairs[0].first.commands[0], pairs[0].second.commands[0]
    shared = ", ".join(str(merger.views[each].image) for each in merger.shared)
    message = (
        f"the passes of {first} and of {second} could keep {shared} on the tile. Make one pass for the views of "
        f"{spell([each.image for each in merger.views])}, and the pipelines for it. "
        "next_subpass() replaces the barriers between:"
    )
    arguments = [
        lines("[", map(spell, merged.attachments), "]"),
        lines("subpasses=[", map(spell, merged.subpasses), "]"),
        lines("dependencies=[", map(spell, merged.dependencies), "]"),
    ]
    code = lines("device.create_render_pass(", arguments, ")")
    return Advice(kind=AdviceKind.MERGEABLE_PASSES, command=first.command.id, message=message, code=code, bytes=saved)
