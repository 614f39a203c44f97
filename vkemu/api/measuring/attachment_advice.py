"""Finds the load and store ops that move bytes for nothing.

A tiler moves whole attachments for them. Immediate mode stores whatever it draws, and fetches a block if a fragment
needs it, even one whose contents are undefined. There, only a clear saves anything.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vkemu.api.hazards.notes import Barriers, Boundary, Drawing
from vkemu.api.measuring.contents import Contents, Fate, plane_extents
from vkemu.api.measuring.results import Advice, AdviceKind
from vkemu.api.measuring.run import Pass, Submitted, exposed_in, summed
from vkemu.api.measuring.spelling import keywords
from vkemu.api.render_pass import RenderPass
from vkemu.hw.spec.formats import LAYOUTS
from vkemu.hw.spec.packets import ClearRectangle, SetAttachment, SetBlendState
from vkemu.hw.spec.profile import Profile
from vkemu.hw.spec.state import Logic
from vkemu.umd.vk import Access, AttachmentLoadOp, AttachmentStoreOp, ImageAspect, ImageUsage
from vkemu.umd.window import rectangle

_ATTACHMENT_ONLY = ImageUsage(sum(each for each in ImageUsage if "ATTACHMENT" in str(each.name)))
_ALL_CHANNELS = 0xF
_PLAIN = "Give it:"
_SURELY_ONE_BATCH, _PRIMITIVES_PER_COMMAND = 16384, 32  # Well within the command processor's limits.
_LEAST_FETCHED = 1 / 4  # Of a plane. Less may be metadata, or the blocks along edges.


class _Waste(NamedTuple):
    plane: int
    reason: str
    size: int
    closing: str = _PLAIN


def attachment_advice(profile: Profile, run: Sequence[Submitted]) -> Iterator[Advice]:
    """A render pass has one set of ops, so an op must be wasted in all its runs."""
    contents, runs = Contents(run), defaultdict[RenderPass, list[Pass]](list)
    exposed, finders = exposed_in(run), [(AdviceKind.UNUSED_LOAD, _unused_load if profile.tiled else _unused_fetch)]
    if profile.tiled:
        finders.append((AdviceKind.UNUSED_STORE, _unused_store))
    for submitted in run:
        for each in submitted.passes:
            runs[each.boundary.render_pass].append(each)
    for render_pass, passes in runs.items():
        for attachment, planes in enumerate(render_pass._planes_of):
            memories = [each.boundary.framebuffer.views[attachment].image.memory for each in passes]
            if any(not each or each._is_visible or each in exposed for each in memories):
                continue  # The host, a pointer or a heap could use it, which no command would show.
            for kind, find in finders:
                found = (find(contents, passes, plane) for plane in planes.values())
                if wastes := [each for each in found if each and each.size]:
                    yield _advice(kind, passes[0], attachment, wastes)


def loaded_bytes(run: Pass, plane: int) -> int:
    planes = run.boundary.render_pass._planes
    ops = AttachmentLoadOp.LOAD, AttachmentLoadOp.NONE
    return _share(run, "backend.bytes_read", plane, [each for each in _on_tile(run) if planes[each].load_op in ops])


def stored_bytes(run: Pass, plane: int) -> int:
    planes = run.boundary.render_pass._planes
    kept = (each for each in _on_tile(run) if planes[each].store_op is not AttachmentStoreOp.DONT_CARE)
    return _share(run, "backend.bytes_written", plane, [each for each in kept if _is_written(run, each)])


def _share(run: Pass, counter: str, plane: int, among: list[int]) -> int:
    """The hardware counts for the whole pass, so its planes share the count by the size of their pixels."""
    planes = run.boundary.render_pass._planes
    sizes = {each: LAYOUTS[planes[each].format].size * planes[each].samples for each in among}
    return summed(run.spans_in_pass).get(counter, 0) * sizes[plane] // sum(sizes.values()) if plane in sizes else 0


def _on_tile(run: Pass) -> set[int]:
    return {plane for group in run.boundary.render_pass._plan.groups for plane in group.planes}


def _is_written(run: Pass, number: int) -> bool:
    plan, subpass = run.boundary.render_pass._plan, None
    for each in run.commands:
        if isinstance(note := each.command.note, Boundary):
            subpass = None if note.enters is None else plan.subpasses[note.enters]
        elif (
            isinstance(note, Drawing)
            and subpass
            and number in subpass.drawn
            and plan.planes[number].aspect in note.aspects
        ):
            return True
    is_resolved = any(number in each.resolve_targets for each in plan.subpasses)
    return is_resolved or plan.planes[number].load_op is AttachmentLoadOp.CLEAR


def _unused_store(contents: Contents, passes: list[Pass], plane: int) -> _Waste | None:
    """What the last run stores is left for later work, unless it is of no use but to a pass like the measured ones."""
    reason, closing, description = None, _PLAIN, passes[0].boundary.render_pass._planes[plane]
    if description.store_op is not AttachmentStoreOp.STORE:
        return None
    for run in passes:
        image = run.boundary.framebuffer.views[description.attachment].image
        for event in contents.after(run.commands[-1], plane_extents(run.boundary, plane)):
            if event.fate is Fate.READ if event else image.usage & ~_ATTACHMENT_ONLY:
                return None
            if event and not reason:
                is_same = event.executed.command.id == run.commands[0].command.id
                by = "the next run of that pass" if is_same else event.executed
                reason = f"nothing reads it before it is {event.fate.value} by {by}"
    if not reason and all(_is_scratch(contents, each, plane) for each in passes):
        reason = "only a pass could read it, and no measured one does"
        closing = "Unless later work loads it, give it:"
    return _Waste(plane, reason, sum(stored_bytes(each, plane) for each in passes), closing) if reason else None


def _is_scratch(contents: Contents, run: Pass, number: int) -> bool:
    """Whether it is the kind of attachment that serves one frame, and the measured work loaded no earlier one."""
    render_pass, plane = run.boundary.render_pass, run.boundary.render_pass._planes[number]
    usage = run.boundary.framebuffer.views[plane.attachment].image.usage
    is_consumed = any(
        number in each.inputs or any(resolve.source == number for resolve in each.resolves)
        for each in render_pass._plan.subpasses
    )
    is_working = is_consumed or plane.aspect is not ImageAspect.COLOR or ImageUsage.TRANSIENT_ATTACHMENT in usage
    return is_working and not contents.is_read_first(plane_extents(run.boundary, number))


def _unused_load(contents: Contents, passes: list[Pass], plane: int) -> _Waste | None:
    reasons = []
    for run in passes:
        if run.boundary.resumes or run.boundary.render_pass._planes[plane].load_op is not AttachmentLoadOp.LOAD:
            return None
        if reason := _undefined(contents, run, plane):
            reason = reason if _is_written(run, plane) else None
        else:
            reason = _overwriting(run, plane)
        if reason is None:
            return None
        reasons.append(reason)
    return _Waste(plane, reasons[0], sum(loaded_bytes(each, plane) for each in passes))


def _unused_fetch(contents: Contents, passes: list[Pass], plane: int) -> _Waste | None:
    """A clear spares the fetches. Without metadata it writes every block too, which must cost less than they did."""
    reasons, saved = [], 0
    for run in passes:
        plan, counters = run.boundary.render_pass._plan, summed(run.spans_in_pass)
        if _may_read_back(run):
            return None
        loaded = [each for each in plan.subpasses[0].drawn if plan.planes[each].load_op is not AttachmentLoadOp.CLEAR]
        undefined = {each: reason for each in loaded if (reason := _undefined(contents, run, each))}
        if plane not in undefined or not _is_written(run, plane):
            return None
        sizes = {each: _samples(run, each) * LAYOUTS[plan.planes[each].format].size for each in loaded}
        unneeded = counters.get("backend.bytes_read", 0) - sum(sizes[each] for each in loaded if each not in undefined)
        fetched = unneeded * sizes[plane] // sum(sizes[each] for each in undefined)
        slots = {each.index: each.attachment for each in run.commands[0].packets if isinstance(each, SetAttachment)}
        if not slots[plan.groups[0].planes.index(plane)].surface.compressed:
            fetched -= max(sizes[plane] - fetched, 0)
        if fetched < sizes[plane] * _LEAST_FETCHED:
            return None
        reasons.append(undefined[plane])
        saved += fetched
    return _Waste(plane, reasons[0], saved)


def _may_read_back(run: Pass) -> bool:
    """Whether immediate mode may have fetched what the pass itself drew: for a resolve, or in a later batch."""
    subpasses, counters = run.boundary.render_pass._plan.subpasses, summed(run.spans)
    primitives = sum(counters.get(f"geometry.{kind}", 0) for kind in ("points", "lines", "triangles"))
    is_long = primitives + _PRIMITIVES_PER_COMMAND * len(run.commands) > _SURELY_ONE_BATCH
    has_barrier = any(isinstance(each.command.note, Barriers) for each in run.commands)
    return is_long or has_barrier or len(subpasses) > 1 or bool(subpasses[0].resolves)


def _undefined(contents: Contents, run: Pass, plane: int) -> str | None:
    """Why a plane has nothing worth loading, if that is so."""
    load_op = run.boundary.render_pass._planes[plane].load_op
    if load_op is AttachmentLoadOp.DONT_CARE:
        return "its load op leaves it undefined"
    events = contents.before(run.commands[0], plane_extents(run.boundary, plane))
    is_discarded = events and all(each and each.fate is Fate.DISCARDED for each in events)
    if is_discarded and events[0] and load_op is AttachmentLoadOp.LOAD and not run.boundary.resumes:
        return f"it is undefined since {events[0].executed}"
    return None


def _samples(run: Pass, plane: int) -> int:
    render_pass, framebuffer, area, *_ = run.boundary
    layers = render_pass._view_mask.bit_count() or framebuffer.layers
    return area[2] * area[3] * layers * render_pass._planes[plane].samples


def _overwriting(run: Pass, plane: int) -> str | None:
    """If the pass starts with a clear of the whole area, or with one opaque triangle that covers it."""
    render_pass, framebuffer, area, *_ = run.boundary
    plan, subpass = render_pass._plan, render_pass._plan.subpasses[0]
    first = next(each for each in run.commands[1:] if isinstance(each.command.note, (Drawing, Boundary)))
    if plane not in subpass.drawn or render_pass._view_mask or first.is_conditional:
        return None
    slot = plan.groups[0].planes.index(plane)
    clears = (each for each in first.packets if isinstance(each, ClearRectangle) and each.attachment == slot)
    if any(each.rectangle == rectangle(area) and each.layers == framebuffer.layers for each in clears):
        return f"{first} clears all of it"
    counters, samples = summed(first.spans), _samples(run, plane)
    is_alone = subpass.drawn == [plane] and plan.planes[plane].aspect is ImageAspect.COLOR
    if is_alone and counters.get("geometry.triangles") == 1 and counters.get("backend.pixels_written") == samples:
        is_read = any(Access.INPUT_ATTACHMENT_READ in each.access for each in first.command.accesses)
        if not is_read and _is_opaque(first.blends, subpass.colors.index(plane)):
            return f"{first} overwrites all of it"
    return None


def _is_opaque(blends: SetBlendState | None, slot: int) -> bool:
    state = blends and blends.targets[slot]
    return bool(state and not state.enable and state.write_mask == _ALL_CHANNELS and state.logic == Logic.COPY)


def _advice(kind: AdviceKind, run: Pass, attachment: int, wastes: list[_Waste]) -> Advice:
    render_pass, is_load = run.boundary.render_pass, kind is AdviceKind.UNUSED_LOAD
    planes, wasted = render_pass._planes_of[attachment], {each.plane for each in wastes}
    load_op = AttachmentLoadOp.DONT_CARE if render_pass._plan.profile.tiled else AttachmentLoadOp.CLEAR
    name, cheaper = ("load_op", load_op) if is_load else ("store_op", AttachmentStoreOp.DONT_CARE)
    arguments: dict[str, object] = {name: cheaper}
    if run.commands[0].command.name == "begin_render_pass":
        # Stencil follows depth unless it has its own, and the default of the initial layout follows the load op.
        for prefix, plane in zip(("", "stencil_"), planes.values(), strict=False):
            arguments[prefix + name] = cheaper if plane in wasted else getattr(render_pass._planes[plane], name)
            if is_load:
                arguments[f"{prefix}initial_layout"] = render_pass._planes[plane].initial_layout
    aspects = " and ".join(str(aspect.name).lower() for aspect, plane in planes.items() if plane in wasted)
    image = run.boundary.framebuffer.views[attachment].image
    target = f"the {aspects} of {image}" if len(planes) > 1 else str(image)
    message = (
        f"the pass of {run.commands[0]} {'loads' if is_load else 'stores'} {target}, but {wastes[0].reason}. "
        + next((each.closing for each in wastes if each.closing != _PLAIN), _PLAIN)
    )
    size = sum(each.size for each in wastes)
    return Advice(kind=kind, command=run.commands[0].command.id, message=message, code=keywords(arguments), bytes=size)
