"""Barriers, with their layout transitions and ownership transfers; and events, which split a barrier in two."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from vkemu.api.accesses import ResourceAccess
from vkemu.api.barriers import BufferBarrier, ImageBarrier, MemoryBarrier, ResourceBarrier, joined_stages
from vkemu.api.base import brief, member
from vkemu.api.buffer import Buffer
from vkemu.api.gpu import QueueFamily
from vkemu.api.hazards.notes import Barriers, EventSet
from vkemu.api.image import Image
from vkemu.api.memory import Resource
from vkemu.api.recording import Recording, command
from vkemu.api.sync import DeviceEvent
from vkemu.errors import ValidationError
from vkemu.hw.spec.packets import WaitValue, WriteValue
from vkemu.hw.spec.state import Surface
from vkemu.umd.compression import lower_transition
from vkemu.umd.images import plane_layout
from vkemu.umd.vk import Access, BufferUsage, ImageLayout, PipelineStage, SharingMode


def _surface_transitions(call: str, access: ResourceAccess) -> Iterator[tuple[Surface, int, ImageLayout, ImageLayout]]:
    """For each plane and level: the first surface, the number of slices, and the old and the new layout."""
    image, levels, _, _, transition, layers, aspects, *_ = access
    assert isinstance(image, Image) and transition and layers and aspects
    for aspect in aspects:
        chain, (old, new) = image._planes[aspect], (plane_layout(each, aspect) or each for each in transition)
        for level in levels:
            slices = chain.extent(level)[2] if chain.is_volume else len(layers) * image.samples
            yield chain.surface(image._address(call), level, layers.start * image.samples), slices, old, new


class BarrierCommands(Recording):
    @command(in_pass=False)
    def pipeline_barrier(self, *barriers: MemoryBarrier) -> None:
        self._encoder.barrier(*self._take_barriers("pipeline_barrier", barriers))
        self._change_layouts("pipeline_barrier")

    @command(in_pass=False)
    def set_event(self, event: DeviceEvent) -> None:
        """Once the earlier commands have finished."""
        self._encoder.emit(WriteValue(address=self._use("set_event", event, DeviceEvent)._piece.address, value=1))
        self._note = EventSet(event)

    @command(in_pass=False)
    def reset_event(self, event: DeviceEvent) -> None:
        self._encoder.emit(WriteValue(address=self._use("reset_event", event, DeviceEvent)._piece.address, value=0))

    @command()
    def wait_event(self, event: DeviceEvent, *barriers: MemoryBarrier) -> None:
        """Hold back the later commands until the event is set. The barriers take effect then."""
        call = "wait_event"
        address = self._use(call, event, DeviceEvent)._piece.address
        self._take_barriers(call, barriers, event)
        for each in self._accesses:
            if each.handover:
                raise ValidationError(f"{call}: an event cannot transfer {each.resource}. Use pipeline_barrier.")
            if self._subpass and each.transition and each.transition[0] is not each.transition[1]:
                raise ValidationError(f"{call}: the layout of {each.resource} cannot change inside a render pass.")
        self._encoder.emit(WaitValue(address=address, value=1))
        if not self._subpass:
            self._change_layouts(call)

    def _take_barriers(
        self, call: str, barriers: Sequence[MemoryBarrier], event: DeviceEvent | None = None
    ) -> tuple[PipelineStage, PipelineStage]:
        """Check them and note their accesses. Returns all their source stages, and all their destination stages."""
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
        self._accesses, self._note = tuple(accesses), note
        return joined_stages(call, barriers)

    def _handover(self, call: str, barrier: ResourceBarrier, resource: Resource) -> tuple[int, int] | None:
        given = barrier.src_queue_family, barrier.dst_queue_family
        if given[0] == given[1]:
            return None
        source, destination = (member(call, QueueFamily, each) for each in given)
        if resource.sharing_mode is SharingMode.CONCURRENT:
            raise ValidationError(f"{call}: {resource} is concurrent, so it has no owner. Leave the families out.")
        if self.family not in (source, destination):
            raise ValidationError(
                f"{call}: {self} can neither release nor acquire {resource}. Create it with family={brief(source)} "
                f"or {brief(destination)}."
            )
        return source, destination

    def _change_layouts(self, call: str) -> None:
        tracer, profile, number = self.device._driver.tracer, self.device.gpu._profile, self._encoder.command
        for access in self._accesses:
            if tracer and access.handover:
                source, destination = (QueueFamily(each).name for each in access.handover)
                half = "release" if access.handover[0] == self.family else "acquire"
                tracer.record("umd", half, f"{access.resource}: {source} to {destination}", number)
            for surface, slices, old, new in _surface_transitions(call, access) if access.transition else ():
                if old is not new and tracer:
                    detail = f"{slices} slices from {surface.address:#x}: {old.name} to {new.name}"
                    tracer.record("umd", "transition", detail, number)
                self._encoder.emit_all(lower_transition(profile, surface, slices, old, new))

    def _transition(self, call: str, barrier: ImageBarrier) -> ResourceAccess:
        image = self._use(call, barrier.image, Image)
        levels = image._levels(call, barrier.base_mip_level, barrier.level_count)
        layers = image._layers(call, barrier.base_array_layer, barrier.layer_count)
        aspects = image._aspects(call, barrier.aspect)
        old, new = member(call, ImageLayout, barrier.old_layout), member(call, ImageLayout, barrier.new_layout)
        if new in (ImageLayout.UNDEFINED, ImageLayout.PREINITIALIZED):
            self.device._report(
                f"{call}: {image} cannot be changed to {brief(new)}.", "VUID-VkImageMemoryBarrier2-newLayout-01198"
            )
        if any(plane_layout(new, aspect) is None for aspect in aspects):
            self.device._report(
                f"{call}: {brief(new)} is no layout for {brief(aspects)} of {image}. Choose another, or another aspect."
            )
        return ResourceAccess(image, levels, barrier.dst_stage, Access.NONE, (old, new), layers, aspects)
