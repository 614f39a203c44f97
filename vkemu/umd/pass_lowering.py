"""The packets of one run of a render pass. For each group of its plan, they are:

a barrier, with the changes of layout
SetAttachment..., BeginPass
    BeginSubpass, the draws, ResolveAttachment...       for each subpass, inside two SetRateAttachment if it has one
EndPass

Inside a tiler's group, a dependency only orders each tile's work. Vulkan lets it chain with the barriers outside the
pass, so its masks also go into the barriers before and after the group.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from vkemu.hw.spec import formats, packets
from vkemu.hw.spec.packet import Packet
from vkemu.hw.spec.state import Attachment, Load, Surface
from vkemu.umd.barrier_encoder import Barrier, Transition
from vkemu.umd.barriers import COLOR_ACCESSES, DEPTH_ACCESSES, FRAMEBUFFER_STAGES, Masks, barrier_needs
from vkemu.umd.compression import is_compressed
from vkemu.umd.images import plane_layout
from vkemu.umd.pass_plan import Group, PassPlan
from vkemu.umd.vk import Access, AttachmentLoadOp, AttachmentStoreOp, ImageAspect, ImageLayout, PipelineStage
from vkemu.umd.window import Rect, rectangle


class TileBarrier(NamedTuple):
    """Between two subpasses that share the tile."""

    masks: Sequence[Masks]


Item: TypeAlias = Packet | Barrier | TileBarrier


class BoundPlane(NamedTuple):
    surface: Surface
    extents: Sequence[tuple[Surface, int]]  # What changes layout: each run's first slice, and its length.
    clear: Sequence[float]  # RGBA, or depth or stencil in the first place.
    home: int  # The first plane that has the same extents, and so always the same layout.
    layers: int  # Of its view.


def clear_texel(format: formats.TexelFormat, value: Sequence[float]) -> list[int]:
    return list(formats.pack(format, value).tobytes())


class PassLowering:
    def __init__(self, plan: PassPlan, bound: Sequence[BoundPlane], area: Rect, layers: int) -> None:
        self.plan, self.area, self._bound, self._layers = plan, area, bound, layers
        self._layouts: dict[int, ImageLayout] = {}  # By home, once it has changed.
        self._asked: dict[int, ImageLayout] = {}  # The same as Vulkan has it, which a tiler's group does not follow.
        self._views_used = [0] * len(bound)  # For each plane, a mask. Without multiview, its layers are view 0.

    def before_subpass(self, index: int) -> Iterator[Item]:
        """All that comes before its BeginSubpass."""
        group, dependencies = self.plan.group_of(index), self.plan.dependencies
        if index == group.subpasses[0]:
            yield from self._barriers_before(group)
            yield from self._begin_group(group)
        else:
            earlier = range(group.subpasses[0], index)
            yield TileBarrier(
                [each.masks for each in dependencies if each.destination == index and each.source in earlier]
            )
        if rates := self.plan.subpasses[index].rates:
            bound, bits = self._bound[rates.plane], rates.texel_side.bit_length() - 1
            surface = Surface(**{**vars(bound.surface), "compressed": False})
            yield packets.SetRateAttachment(surface=surface, layers=bound.layers, texel_bits=bits)

    def after_subpass(self, index: int) -> Iterator[Item]:
        plan, group = self.plan, self.plan.group_of(index)
        if plan.subpasses[index].rates:
            yield packets.SetRateAttachment()
        for source, destination, mode in plan.subpasses[index].resolves:
            yield packets.ResolveAttachment(
                source=group.planes.index(source), destination=group.planes.index(destination), mode=mode
            )
        if index == group.subpasses[-1]:
            yield packets.EndPass()
            yield from self._barriers_after(group)

    def _barriers_before(self, group: Group) -> Iterator[Barrier]:
        plan, profile = self.plan, self.plan.profile
        subpasses = [plan.subpasses[index] for index in group.subpasses]
        masks = [
            each.masks
            for each in plan.dependencies
            if each.destination in group.subpasses and (profile.tiled or each.source != each.destination)
        ]
        if group.subpasses[0] == 0 and (unused := self._retire(range(-1, 0))):
            yield Barrier([*masks, self._implied_end(unused)], _flat(unused))
        transitions, changed = [], []
        for plane in dict.fromkeys(plane for each in subpasses for plane in each.layouts):
            asked = [each.layouts[plane] for each in subpasses if plane in each.layouts]
            # The hardware has one layout for the whole group, so it takes one that serves every subpass.
            chosen = min(asked, key=lambda each: is_compressed(profile, self._meaning(plane, each)))
            if made := self._transition(plane, asked, chosen):
                transitions += made
                changed.append(plane)
        # Vulkan implies that a change of layout is visible to its subpass. In GENERAL, another unit may have written
        # with no such change since, and a write after a read takes no access mask.
        drawn = [plane for plane in group.planes if plane in changed or self._layout(plane) is ImageLayout.GENERAL]
        accesses = self._accesses([*drawn, *self._resolved_depths(group)])
        if any(plane not in group.planes for plane in changed):
            accesses |= Access.INPUT_ATTACHMENT_READ
        if accesses:
            masks.append(Masks(dst_stage=FRAMEBUFFER_STAGES, dst_access=accesses))
        yield Barrier(masks, transitions)

    def _barriers_after(self, group: Group) -> Iterator[Barrier]:
        plan, inside = self.plan, group.subpasses
        masks = [each.masks for each in plan.dependencies if each.source in inside and each.destination in inside]
        masks *= plan.profile.tiled
        # It holds pixels back, because a barrier on the resolve drains only those, and would not wait for this.
        resolved = Masks(FRAMEBUFFER_STAGES, Access.DEPTH_STENCIL_ATTACHMENT_WRITE, FRAMEBUFFER_STAGES)
        if self._resolved_depths(group) and barrier_needs(plan.profile, *resolved).flush:
            masks.append(resolved)
        retired, outward = self._retire(inside), []
        if inside[-1] == len(plan.subpasses) - 1:
            outward = [each for each in plan.dependencies if each.destination is None]
            masks += [each.masks for each in outward]
        if implied := [plane for plane in retired if all(each.source != plan.last_use(plane) for each in outward)]:
            masks.append(self._implied_end(implied))
        yield Barrier(masks, _flat(retired))

    def _implied_end(self, planes: Iterable[int]) -> Masks:
        """What Vulkan puts before a final layout, if the last subpass to use it has no dependency with the outside."""
        return Masks(PipelineStage.ALL_COMMANDS, self._accesses(planes))

    def _accesses(self, planes: Iterable[int]) -> Access:
        are_color = {self.plan.planes[plane].aspect is ImageAspect.COLOR for plane in planes}
        return Access(sum(COLOR_ACCESSES if each else DEPTH_ACCESSES for each in are_color))

    def _resolved_depths(self, group: Group) -> list[int]:
        """Vulkan counts these as colour writes, but they go through the depth cache, which the driver must see to."""
        targets = (each.destination for index in group.subpasses for each in self.plan.subpasses[index].resolves)
        return [plane for plane in targets if self.plan.planes[plane].aspect is not ImageAspect.COLOR]

    def _retire(self, subpasses: range) -> dict[int, list[Transition]]:
        """By plane, the changes to a final layout that follow some subpasses."""
        due = (plane for plane, last in self.plan.retirements.items() if last in subpasses)
        finals = ((plane, self.plan.planes[plane].final_layout) for plane in due)
        return {plane: made for plane, final in finals if (made := self._transition(plane, [final], final))}

    def _begin_group(self, group: Group) -> Iterator[Item]:
        subpasses = [self.plan.subpasses[index] for index in group.subpasses]
        view_mask, attachments = subpasses[0].view_mask, []
        for plane in group.planes:
            load, fresh = self._first_load(group, plane), (view_mask or 1) & ~self._views_used[plane]
            if fresh != (view_mask or 1):
                if fresh and load is Load.CLEAR:  # A load op goes by the view, and some have been drawn already.
                    yield from self._begin_pass([self._attachment(plane, load, store=True)], fresh, group)
                    yield packets.EndPass()
                    yield Barrier([Masks(FRAMEBUFFER_STAGES, dst_stage=FRAMEBUFFER_STAGES)])
                load = Load.LOAD
            attachments.append(self._attachment(plane, load, store=self._is_kept(group, plane)))
        yield from self._begin_pass(attachments, view_mask, group)
        cleared = (plane for plane, each in zip(group.planes, attachments, strict=True) if each.load is Load.CLEAR)
        inputs = [plane for plane in cleared if plane in subpasses[0].inputs]
        if inputs and not self.plan.profile.tiled:  # Inputs are read from memory, so the clear must get there first.
            read = PipelineStage.FRAGMENT_SHADER, Access.INPUT_ATTACHMENT_READ
            yield Barrier([Masks(FRAMEBUFFER_STAGES, self._accesses(inputs), *read)])
        for plane in {plane for each in subpasses for plane in each.layouts}:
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
        surface, _, clear, *_ = self._bound[plane]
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

    def _transition(self, plane: int, asked: Sequence[ImageLayout], chosen: ImageLayout) -> list[Transition]:
        """Take a plane through the layouts `asked`, which the hardware does by going straight to one of them."""
        _, extents, _, home, _ = self._bound[plane]
        before = self._asked.get(home, self.plan.planes[plane].initial_layout)
        old, new = self._layout(plane), self._meaning(plane, chosen)
        self._layouts[home], self._asked[home] = new, asked[-1]
        if old is new and all(each is before for each in asked):
            return []
        return [Transition(surface, slices, old, new) for surface, slices in extents]


def _flat(retired: dict[int, list[Transition]]) -> list[Transition]:
    return [each for transitions in retired.values() for each in transitions]
