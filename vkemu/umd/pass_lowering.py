"""The packets of one run of a render pass. For each group of its plan, they are:

waits and layout transitions
SetAttachment..., BeginPass
    BeginSubpass, the draws, ResolveAttachment...       for each subpass
EndPass
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from vkemu.hw.spec import formats, packets
from vkemu.hw.spec.packet import Packet
from vkemu.hw.spec.state import Attachment, Load, Surface
from vkemu.umd.barriers import lower_barrier
from vkemu.umd.compression import is_compressed, lower_transition
from vkemu.umd.images import plane_layout
from vkemu.umd.pass_plan import Dependency, Group, PassPlan
from vkemu.umd.vk import AttachmentLoadOp, AttachmentStoreOp, ImageLayout, PipelineStage
from vkemu.umd.window import Rect, rectangle


class BoundPlane(NamedTuple):
    surface: Surface
    extents: Sequence[tuple[Surface, int]]  # What changes layout: each run's first slice, and its length.
    clear: Sequence[float]  # RGBA, or depth or stencil in the first place.
    home: int  # The first plane that has the same extents, and so always the same layout.


def clear_texel(format: formats.TexelFormat, value: Sequence[float]) -> list[int]:
    return list(formats.pack(format, value).tobytes())


class PassLowering:
    def __init__(self, plan: PassPlan, bound: Sequence[BoundPlane], area: Rect, layers: int) -> None:
        self.plan, self.area, self._bound, self._layers = plan, area, bound, layers
        self._layouts: dict[int, ImageLayout] = {}  # By home, once it has changed.
        self._views_used = [0] * len(bound)  # For each plane, a mask. Without multiview, its layers are view 0.

    def before_subpass(self, index: int) -> Iterator[Packet]:
        """All that comes before its BeginSubpass."""
        group, dependencies = self.plan.group_of(index), self.plan.dependencies
        if index == group.subpasses[0]:
            inside = group.subpasses
            yield from _waits(each for each in dependencies if each.destination in inside and each.source not in inside)
            if index == 0:
                yield from self._retire(range(-1, 0))
            yield from self._begin_group(group)
        else:
            earlier = range(group.subpasses[0], index)
            yield from _waits(each for each in dependencies if each.destination == index and each.source in earlier)

    def after_subpass(self, index: int) -> Iterator[Packet]:
        plan, group = self.plan, self.plan.group_of(index)
        for source, destination, mode in plan.subpasses[index].resolves:
            yield packets.ResolveAttachment(
                source=group.planes.index(source), destination=group.planes.index(destination), mode=mode
            )
        if index == group.subpasses[-1]:
            yield packets.EndPass()
            yield from self._retire(group.subpasses)
        if index == len(plan.subpasses) - 1:
            yield from _waits(each for each in plan.dependencies if each.destination is None)

    def _retire(self, subpasses: range) -> Iterator[Packet]:
        for plane, last in self.plan.retirements.items():
            if last in subpasses:
                yield from self._transition(plane, self._meaning(plane, self.plan.planes[plane].final_layout))

    def _begin_group(self, group: Group) -> Iterator[Packet]:
        subpasses = [self.plan.subpasses[index] for index in group.subpasses]
        used = dict.fromkeys(plane for each in subpasses for plane in each.layouts)
        for plane in used:
            # The hardware has one layout for the whole group, so it takes one that serves every subpass.
            layouts = (self._meaning(plane, each.layouts[plane]) for each in subpasses if plane in each.layouts)
            yield from self._transition(plane, min(layouts, key=lambda each: is_compressed(self.plan.profile, each)))
        view_mask, attachments = subpasses[0].view_mask, []
        for plane in group.planes:
            load, fresh = self._first_load(group, plane), (view_mask or 1) & ~self._views_used[plane]
            if fresh != (view_mask or 1):
                if fresh and load is Load.CLEAR:  # A load op goes by the view, and some have been drawn already.
                    yield from self._begin_pass([self._attachment(plane, load, store=True)], fresh, group)
                    yield packets.EndPass()
                load = Load.LOAD
            attachments.append(self._attachment(plane, load, store=self._is_kept(group, plane)))
        yield from self._begin_pass(attachments, view_mask, group)
        cleared = (plane for plane, each in zip(group.planes, attachments, strict=True) if each.load is Load.CLEAR)
        if not self.plan.profile.tiled and any(self._layout(plane) is ImageLayout.GENERAL for plane in cleared):
            yield packets.WaitIdle()  # It may be an input as well, and those are read from memory.
        for plane in used:
            self._views_used[plane] |= view_mask or 1

    def _first_load(self, group: Group, number: int) -> Load:
        """How to start on the views of a plane that no earlier group used."""
        plane = self.plan.planes[number]
        first = next(
            self.plan.subpasses[each] for each in group.subpasses if number in self.plan.subpasses[each].layouts
        )
        if any(resolve.destination == number for resolve in first.resolves):
            return Load.DONT_CARE
        if plane.load_op is AttachmentLoadOp.NONE:  # What is in memory must last, unless the store op drops it.
            return Load.DONT_CARE if plane.store_op is AttachmentStoreOp.DONT_CARE else Load.LOAD
        return Load[plane.load_op.name]

    def _is_kept(self, group: Group, plane: int) -> bool:
        """A store writes only what changed, so it also serves for the op NONE."""
        is_used_later = any(plane in each.layouts for each in self.plan.subpasses[group.subpasses.stop :])
        return is_used_later or self.plan.planes[plane].store_op is not AttachmentStoreOp.DONT_CARE

    def _attachment(self, plane: int, load: Load, *, store: bool) -> Attachment:
        surface, _, clear, _ = self._bound[plane]
        compressed = bool(surface.metadata) and is_compressed(self.plan.profile, self._layout(plane))
        return Attachment(
            surface=Surface(**{**vars(surface), "compressed": compressed}),
            samples=self.plan.planes[plane].samples,
            load=load,
            store=store,
            clear_texel=clear_texel(surface.format, clear) if load is Load.CLEAR else [],
        )

    def _begin_pass(self, attachments: Sequence[Attachment], view_mask: int, group: Group) -> Iterator[Packet]:
        for index, attachment in enumerate(attachments):
            yield packets.SetAttachment(index=index, attachment=attachment)
        yield packets.BeginPass(
            area=rectangle(self.area),
            count=len(attachments),
            layers=view_mask.bit_length() or self._layers,
            view_mask=view_mask,
            tile_width=group.tile[0],
            tile_height=group.tile[1],
        )

    def _meaning(self, plane: int, layout: ImageLayout) -> ImageLayout:
        return plane_layout(layout, self.plan.planes[plane].aspect) or layout

    def _layout(self, plane: int) -> ImageLayout:
        return self._layouts.get(self._bound[plane].home, self._meaning(plane, self.plan.planes[plane].initial_layout))

    def _transition(self, plane: int, new: ImageLayout) -> Iterator[Packet]:
        old, self._layouts[self._bound[plane].home] = self._layout(plane), new
        for surface, slices in self._bound[plane].extents:
            yield from lower_transition(self.plan.profile, surface, slices, old, new)


def _waits(dependencies: Iterable[Dependency]) -> list[Packet]:
    source = destination = PipelineStage.NONE
    for each in dependencies:
        source, destination = source | each.source_stages, destination | each.destination_stages
    return lower_barrier(source, destination)
