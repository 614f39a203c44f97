"""Descriptor sets and their layouts, and pipeline layouts. Sets need no pool."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from vkemu.api.accesses import ResourceAccess
from vkemu.api.base import DeviceObject, brief, listed, member, traced, usable, whole_number
from vkemu.api.buffer import BUFFER_ALIGNMENT, Buffer, BufferRange, BufferView
from vkemu.api.image import ImageView, Sampler, format_layout
from vkemu.errors import ValidationError
from vkemu.hw.spec.descriptors import MAX_RESOURCE_BYTES
from vkemu.hw.spec.formats import TexelFormat
from vkemu.hw.spec.limits import USER_DATA_WORDS
from vkemu.umd import descriptors
from vkemu.umd.arena import Piece
from vkemu.umd.compiler.interface import FIRST_PUSH_CONSTANT_WORD, MAX_DESCRIPTOR_SETS, Resource
from vkemu.umd.vk import Access, BufferUsage, DescriptorType, ImageUsage, PipelineStage

if TYPE_CHECKING:
    from vkemu.api.device import Device

MAX_PUSH_CONSTANT_BYTES = 4 * (USER_DATA_WORDS - FIRST_PUSH_CONSTANT_WORD)
MAX_DESCRIPTOR_COUNT = 1 << 20

Descriptor: TypeAlias = Buffer | BufferRange | BufferView | ImageView | Sampler | tuple[ImageView, Sampler]


@dataclass(frozen=True)
class DescriptorBinding:
    binding: int
    type: DescriptorType
    count: int = 1


class DescriptorSetLayout(DeviceObject):
    def __init__(self, device: Device, bindings: Sequence[DescriptorBinding], label: str | None) -> None:
        super().__init__(device, label)
        call = "create_descriptor_set_layout"
        self.bindings = listed(call, "bindings", bindings, DescriptorBinding)
        self._shapes = {
            whole_number(call, "binding", each.binding): (
                member(call, DescriptorType, each.type),
                whole_number(call, "count", each.count, 1, MAX_DESCRIPTOR_COUNT),
            )
            for each in self.bindings
        }
        if len(self._shapes) < len(self.bindings):
            device._report(
                f"{call}: {self} has a binding number twice.", "VUID-VkDescriptorSetLayoutCreateInfo-binding-00279"
            )
        self._placements, self._size = descriptors.lay_out_set(self._shapes)


class PipelineLayout(DeviceObject):
    def __init__(
        self, device: Device, set_layouts: Sequence[DescriptorSetLayout], push_constant_size: int, label: str | None
    ) -> None:
        super().__init__(device, label)
        call = "create_pipeline_layout"
        self.set_layouts = tuple(
            usable(device, call, each, DescriptorSetLayout)
            for each in listed(call, "set_layouts", set_layouts, DescriptorSetLayout)
        )
        self.push_constant_size = whole_number(
            call, "push_constant_size", push_constant_size, 0, MAX_PUSH_CONSTANT_BYTES
        )
        whole_number(call, "the number of sets", len(self.set_layouts), 0, MAX_DESCRIPTOR_SETS)


class _Written(NamedTuple):
    objects: list[DeviceObject]
    access: ResourceAccess | None  # Its stage is for the draw to say.


class DescriptorSet(DeviceObject):
    def __init__(self, device: Device, layout: DescriptorSetLayout, label: str | None) -> None:
        super().__init__(device, label)
        self.layout = usable(device, "create_descriptor_set", layout, DescriptorSetLayout)
        self._memory = device._driver.descriptors.store(bytes(layout._size))
        self._written: dict[tuple[int, int], _Written] = {}
        self._version = 0

    @traced
    def write(self, binding: int, descriptor: Descriptor, *, element: int = 0) -> None:
        """Give a binding a buffer, a view, a sampler, or a (view, sampler) pair, as its type asks.

        As in Vulkan, command buffers that have bound the set must then be recorded again.
        """
        call = f"write to binding {binding} of {self}"
        if binding not in self.layout._shapes:
            raise ValidationError(f"{call}: its layout has only the bindings {sorted(self.layout._shapes)}.")
        kind, count = self.layout._shapes[binding]
        element = whole_number(call, "element", element, 0, count - 1)
        if self._is_in_use:
            self.device._report(f"{call}: the queue is using it. Wait for its fence first.")
        data, written = self._encode(call, kind, descriptor)
        place = self.layout._placements[binding]
        self._memory.write(data, place.offset + element * place.stride)
        self._written[binding, element] = written
        self._version += 1

    def _encode(self, call: str, kind: DescriptorType, descriptor: object) -> tuple[bytes, _Written]:
        if kind is DescriptorType.SAMPLER:
            sampler = usable(self.device, call, descriptor, Sampler)
            return sampler._descriptor, _Written([sampler], None)
        reads = Access.SHADER_STORAGE_READ if "STORAGE" in kind.name else Access.SHADER_SAMPLED_READ
        if kind in (DescriptorType.SAMPLED_IMAGE, DescriptorType.STORAGE_IMAGE):
            view = usable(self.device, call, descriptor, ImageView)
            usage = ImageUsage[kind.name.removesuffix("_IMAGE")]
            levels = view.levels[:1] if kind is DescriptorType.STORAGE_IMAGE else view.levels
            access = ResourceAccess(view.image, levels, PipelineStage.NONE, reads, None, view.layers, view.aspects)
            return view._descriptor(call, usage, levels), _Written([view], access)
        if kind in (DescriptorType.UNIFORM_TEXEL_BUFFER, DescriptorType.STORAGE_TEXEL_BUFFER):
            row = usable(self.device, call, descriptor, BufferView)
            address, size = row.buffer._range(call, BufferUsage[kind.name], row.offset, row.size)
            data = descriptors.encode_texel_buffer(
                address, size // format_layout(row.format).size, TexelFormat[row.format.name]
            )
            return data, _Written(
                [row], ResourceAccess(row.buffer, range(row.offset, row.offset + size), PipelineStage.NONE, reads)
            )
        if kind is DescriptorType.COMBINED_IMAGE_SAMPLER:
            if not isinstance(descriptor, tuple) or len(descriptor) != 2:
                raise ValidationError(f"{call}: expected a (view, sampler) pair, not {brief(descriptor)}.")
            image_data, image = self._encode(call, DescriptorType.SAMPLED_IMAGE, descriptor[0])
            sampler_data, other = self._encode(call, DescriptorType.SAMPLER, descriptor[1])
            return image_data + sampler_data, _Written(image.objects + other.objects, image.access)
        return self._encode_buffer(call, descriptors.DYNAMIC_TYPES.get(kind, kind), descriptor)

    def _encode_buffer(self, call: str, kind: DescriptorType, descriptor: object) -> tuple[bytes, _Written]:
        given, offset, size = descriptor if isinstance(descriptor, BufferRange) else (descriptor, 0, None)
        buffer = usable(self.device, call, given, Buffer)
        address, size = buffer._range(call, BufferUsage[kind.name], offset, size)
        whole_number(call, "the range's size", size, 0, MAX_RESOURCE_BYTES)
        if offset % BUFFER_ALIGNMENT:
            self.device._report(f"{call}: the offset {offset} into {buffer} must be a multiple of {BUFFER_ALIGNMENT}.")
        access = Access.UNIFORM_READ if kind is DescriptorType.UNIFORM_BUFFER else Access.SHADER_STORAGE_READ
        reads = ResourceAccess(buffer, range(offset, offset + size), PipelineStage.NONE, access)
        return descriptors.encode_buffer(address, size), _Written([buffer], reads)

    def _bind(self, call: str, dynamic_offsets: list[int]) -> BoundSet:
        """Takes this set's offsets from the front of the list."""
        dynamic = [
            (binding, element)
            for binding, (kind, count) in sorted(self.layout._shapes.items())
            if kind in descriptors.DYNAMIC_TYPES
            for element in range(count)
        ]
        if not dynamic:
            return BoundSet(self, self._memory, self._written)
        if len(dynamic_offsets) < len(dynamic):
            raise ValidationError(
                f"{call}: {self} needs {len(dynamic)} dynamic offsets, but {len(dynamic_offsets)} are left."
            )
        data, written = self._memory.read(), dict(self._written)
        for binding, element in dynamic:
            offset = whole_number(call, "a dynamic offset", dynamic_offsets.pop(0))
            if (old := written.get((binding, element))) and old.access:
                moved = old.access.resource, old.access.part.start + offset, len(old.access.part)
                encoded, written[binding, element] = self._encode(
                    call, self.layout._shapes[binding][0], BufferRange._make(moved)
                )
                start = self.layout._placements[binding].offset + element * len(encoded)
                data[start : start + len(encoded)] = encoded
        return BoundSet(self, self.device._driver.descriptors.store(data), written)

    def _dependencies(self) -> list[DeviceObject]:
        return [each for written in self._written.values() for each in written.objects]


class BoundSet(NamedTuple):
    """A set as a command buffer sees it: with dynamic offsets, that is a copy."""

    set: DescriptorSet
    memory: Piece
    written: dict[tuple[int, int], _Written]

    def accesses(self, call: str, resource: Resource, stage: PipelineStage) -> Iterator[ResourceAccess]:
        writes = Access.SHADER_STORAGE_WRITE if resource.written else Access.NONE
        for element in range(resource.elements):
            written = self.written.get((resource.binding, element))
            if written is None:
                self.set.device._report(
                    f"{call}: element {element} of binding {resource.binding} of {self.set} has not been written."
                )
            elif written.access:
                yield written.access._replace(stage=stage, access=written.access.access | writes)
