"""Barriers, with their layout transitions and ownership transfers; and events, which split a barrier in two."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from vkemu.api.accesses import ResourceAccess
from vkemu.api.barriers import BufferBarrier, ImageBarrier, MemoryBarrier, ResourceBarrier, checked_masks
from vkemu.api.base import brief, listed, member
from vkemu.api.buffer import Buffer
from vkemu.api.gpu import QueueFamily
from vkemu.api.hazards.notes import Barriers, EventSet
from vkemu.api.image import Image
from vkemu.api.memory import Resource
from vkemu.api.recording import Recording, command
from vkemu.api.sync import DeviceEvent
from vkemu.errors import ValidationError
from vkemu.umd.barrier_encoder import Barrier, Transition
from vkemu.umd.barriers import Masks
from vkemu.umd.images import plane_layout
from vkemu.umd.vk import Access, BufferUsage, ImageLayout, SharingMode


def _surface_transitions(call: str, access: ResourceAccess) -> Iterator[Transition]:
    """One for each plane and level."""
    image, levels, _, _, transition, layers, aspects, *_ = access
    assert isinstance(image, Image) and transition and layers and aspects
    for aspect in aspects:
        chain, (old, new) = image._planes[aspect], (plane_layout(each, aspect) or each for each in transition)
        for level in levels:
            slices = chain.extent(level)[2] if chain.is_volume else len(layers) * image.samples
            yield Transition(chain.surface(image._address(call), level, layers.start * image.samples), slices, old, new)


class BarrierCommands(Recording):
    def _barrier_outside_pass(self, call: str, barriers: Sequence[MemoryBarrier]) -> None:
        masks, self._note = self._take_barriers(call, barriers)
        self._encoder.barrier(Barrier(masks, self._layout_changes(call)))

    @command(in_pass=False)
    def set_event(self, event: DeviceEvent, *barriers: MemoryBarrier) -> None:
        """Once the earlier commands have left the barriers' source stages; with no barriers, once they have finished.

        It does the first half of the barriers while later work goes on. Give `wait_event` the same ones.
        """
        call = "set_event"
        address = self._use(call, event, DeviceEvent)._piece.address
        masks, note = self._take_barriers(call, barriers, event)
        self._accesses, self._note = (), EventSet(event, note.barriers)  # Layouts change at the wait.
        self._encoder.set_event(address, masks)

    @command(in_pass=False)
    def reset_event(self, event: DeviceEvent) -> None:
        self._encoder.reset_event(self._use("reset_event", event, DeviceEvent)._piece.address)

    @command()
    def wait_event(self, event: DeviceEvent, *barriers: MemoryBarrier) -> None:
        """Hold back the later commands until the event is set. The barriers take effect then."""
        call = "wait_event"
        address = self._use(call, event, DeviceEvent)._piece.address
        masks, self._note = self._take_barriers(call, barriers, event)
        for each in self._accesses:
            if self._subpass and each.changes_layout:
                raise ValidationError(f"{call}: the layout of {each.resource} cannot change inside a render pass.")
        self._encoder.wait_event(address, Barrier(masks, self._layout_changes(call)))

    def wait_events(self, events: Sequence[DeviceEvent], *barriers: MemoryBarrier) -> None:
        """As in Vulkan 1.0: the barriers are for the work before any of the events, and layouts change after all."""
        call = "wait_events"
        events = listed(call, "events", events, DeviceEvent)
        barriers = listed(call, "barriers", barriers, MemoryBarrier)
        if not events:
            raise ValidationError(f"{call}: the list of events is empty. Use pipeline_barrier.")
        if len(events) == 1:
            self.wait_event(events[0], *barriers)
            return
        changes = [each for each in barriers if isinstance(each, ImageBarrier) and each.old_layout != each.new_layout]
        unchanged = [replace(each, new_layout=each.old_layout) for each in changes]
        for event in events:
            self.wait_event(event, *(each for each in barriers if each not in changes), *unchanged)
        if changes:
            self._change_layouts(*(replace(each, src_stage=each.dst_stage, src_access=Access.NONE) for each in changes))

    @command(in_pass=False, name="wait_events")
    def _change_layouts(self, *barriers: MemoryBarrier) -> None:
        self._barrier_outside_pass("wait_events", barriers)

    def _take_barriers(
        self, call: str, barriers: Sequence[MemoryBarrier], event: DeviceEvent | None = None
    ) -> tuple[list[Masks], Barriers]:
        """Check them, and keep their accesses as the command's."""
        accesses, note = [], Barriers([], event)
        for barrier in barriers:
            if not isinstance(barrier, MemoryBarrier):
                raise ValidationError(
                    f"{call}: expected a MemoryBarrier, BufferBarrier or ImageBarrier, not {brief(barrier)}."
                )
            access = None
            if isinstance(barrier, BufferBarrier):
                buffer = self._use(call, barrier.buffer, Buffer)
                _, size = buffer._range(call, BufferUsage(0), barrier.offset, barrier.size)
                part, handover = range(barrier.offset, barrier.offset + size), self._handover(call, barrier, buffer)
                access = ResourceAccess(buffer, part, barrier.dst_stage, Access.NONE, handover=handover)
                accesses += [access] if handover else []
            elif isinstance(barrier, ImageBarrier):
                access = self._transition(call, barrier)
                handover = self._handover(call, barrier, access.resource)
                if handover and handover[1] is self.family and access.transition:  # The release changed the layout.
                    access = access._replace(transition=(access.transition[1],) * 2)
                accesses.append(access._replace(handover=handover))
            note.barriers.append((barrier, access))
        for each in accesses if event else ():
            if each.handover:
                raise ValidationError(f"{call}: an event cannot transfer {each.resource}. Use pipeline_barrier.")
        self._accesses = tuple(accesses)
        return [checked_masks(call, each) for each in barriers], note

    def _handover(self, call: str, barrier: ResourceBarrier, resource: Resource) -> tuple[int, int] | None:
        given = barrier.src_queue_family, barrier.dst_queue_family
        if given[0] == given[1]:
            return None
        source, destination = (member(call, QueueFamily, each) for each in given)
        if resource.sharing_mode is SharingMode.CONCURRENT:
            self.device._report(f"{call}: {resource} is concurrent, so it has no owner. Leave the families out.")
            return None
        if self.family not in (source, destination):
            raise ValidationError(
                f"{call}: {self} can neither release nor acquire {resource}. Create it with family={brief(source)} "
                f"or {brief(destination)}."
            )
        return source, destination

    def _layout_changes(self, call: str) -> list[Transition]:
        tracer, number, found = self.device._driver.tracer, self._encoder.command, list[Transition]()
        for access in self._accesses:
            if tracer and access.handover:
                source, destination = (QueueFamily(each).name for each in access.handover)
                half = "release" if access.handover[0] == self.family else "acquire"
                tracer.record("umd", half, f"{access.resource}: {source} to {destination}", number)
            if access.changes_layout:
                found += _surface_transitions(call, access)
        for surface, slices, old, new in found:
            if tracer and old is not new:
                detail = f"{slices} slices from {surface.address:#x}: {old.name} to {new.name}"
                tracer.record("umd", "transition", detail, number)
        return found

    def _transition(self, call: str, barrier: ImageBarrier) -> ResourceAccess:
        image = self._use(call, barrier.image, Image)
        levels = image._levels(call, barrier.base_mip_level, barrier.level_count)
        layers = image._layers(call, barrier.base_array_layer, barrier.layer_count)
        aspects = image._aspects(call, barrier.aspect)
        old, new = member(call, ImageLayout, barrier.old_layout), member(call, ImageLayout, barrier.new_layout)
        if new is not old and new in (ImageLayout.UNDEFINED, ImageLayout.PREINITIALIZED):
            self.device._report(
                f"{call}: {image} cannot be changed to {brief(new)}.", "VUID-VkImageMemoryBarrier2-newLayout-01198"
            )
        if new is not old and any(plane_layout(new, aspect) is None for aspect in aspects):
            self.device._report(
                f"{call}: {brief(new)} is no layout for {brief(aspects)} of {image}. Choose another, or another aspect."
            )
        return ResourceAccess(image, levels, barrier.dst_stage, Access.NONE, (old, new), layers, aspects)
