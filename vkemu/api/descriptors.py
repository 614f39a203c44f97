"""Descriptor sets, which need no pool."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from vkemu.api.acceleration_structure import AccelerationStructure
from vkemu.api.accesses import ResourceAccess
from vkemu.api.base import DeviceObject, as_bytes, brief, traced, usable, whole_number
from vkemu.api.buffer import Buffer, BufferRange, BufferView
from vkemu.api.descriptor_layouts import DescriptorSetLayout
from vkemu.api.descriptor_writes import Written, encode, mismatch
from vkemu.api.image import ImageView, Sampler
from vkemu.errors import ValidationError
from vkemu.hw.spec.descriptors import DESCRIPTOR_SIZE
from vkemu.umd import descriptors
from vkemu.umd.arena import Piece, Uploads
from vkemu.umd.compiler.interface import Resource
from vkemu.umd.vk import Access, DescriptorBindingFlag, DescriptorType, PipelineStage

if TYPE_CHECKING:
    from vkemu.api.device import Device

_VARIABLE = DescriptorBindingFlag.VARIABLE_DESCRIPTOR_COUNT
_WHILE_IN_USE = DescriptorBindingFlag.UPDATE_AFTER_BIND | DescriptorBindingFlag.UPDATE_UNUSED_WHILE_PENDING

_Objects: TypeAlias = set[DeviceObject]
Descriptor: TypeAlias = (
    AccelerationStructure
    | Buffer
    | BufferRange
    | BufferView
    | ImageView
    | Sampler
    | tuple[ImageView, Sampler]
    | bytes
    | NDArray[np.generic]
)


class DescriptorSet(DeviceObject):
    def __init__(
        self, device: Device, layout: DescriptorSetLayout, label: str | None, variable_count: int | None = None
    ) -> None:
        super().__init__(device, label)
        call = "create_descriptor_set"
        self.layout = usable(device, call, layout, DescriptorSetLayout)
        self._counts = {binding: shape.elements for binding, shape in layout._shapes.items()}
        self._written: dict[int, dict[int, Written]] = {binding: {} for binding in layout._shapes}
        self._version = 0
        self._memory = self._allocate(call, variable_count)
        for binding, (kind, _, _) in layout._shapes.items():
            if kind is DescriptorType.INLINE_UNIFORM_BLOCK:
                block = descriptors.encode_buffer(
                    self._memory.address + self._inline_offset(binding), self._counts[binding]
                )
                self._store(binding, 0, [Written(block, (), None)])
            elif kind is DescriptorType.SAMPLER:
                samplers = layout._samplers[binding][: self._counts[binding]]
                self._store(binding, 0, [encode(device, call, kind, each) for each in samplers])

    def _allocate(self, call: str, variable_count: int | None) -> Piece:
        layout, last = self.layout, max(self._counts, default=None)
        if last is None or _VARIABLE not in layout._shapes[last].flags:
            if variable_count is not None:
                self.device._report(f"{call}: {layout} has no binding with {brief(_VARIABLE)}. Give no variable_count.")
            return self.device._driver.descriptors.store(bytes(layout._size))
        if variable_count is not None:
            self._counts[last] = whole_number(
                call, f"variable_count for {layout}", variable_count, 0, self._counts[last]
            )
        if not (place := layout._placements[last]).is_variable:  # An inline block's descriptor has its size.
            return self.device._driver.descriptors.store(bytes(layout._size))
        memory = self.device._driver.descriptors.store(bytes(place.offset + self._counts[last] * place.stride))
        memory.write(self._counts[last].to_bytes(4, "little"), place.offset - DESCRIPTOR_SIZE)
        return memory

    @traced
    def write(self, binding: int, descriptor: Descriptor | list[Descriptor], *, element: int = 0) -> None:
        """Give a binding a buffer, a view, a sampler, a (view, sampler) pair or a structure; or a list of them.

        An inline uniform block takes bytes or an array, and `element` counts its bytes. As in Vulkan, what does not fit
        goes on into the next bindings, if they have the same type and flags; and command buffers that have bound the
        set must be recorded again, unless the binding's flags say otherwise.
        """
        call = f"write to binding {binding} of {self}"
        is_inline = self._kind(call, binding) is DescriptorType.INLINE_UNIFORM_BLOCK
        data = as_bytes(call, descriptor).tobytes() if is_inline else None
        given = descriptor if isinstance(descriptor, list) else [descriptor]
        for number, first, part in self._to_update(call, binding, element, len(given if data is None else data)):
            if data is None:
                self._store(number, first, self._encode(call, number, first, given[part]))
            else:
                self._memory.write(data[part], self._inline_offset(number) + first)

    @traced
    def copy(
        self,
        binding: int,
        source: DescriptorSet,
        source_binding: int,
        *,
        count: int = 1,
        element: int = 0,
        source_element: int = 0,
    ) -> None:
        """Like `write`, with `count` descriptors of another set or of this one. They may be unwritten or stale."""
        call = f"copy to binding {binding} of {self}"
        kind, source = self._kind(call, binding), usable(self.device, call, source, DescriptorSet)
        if (other := source._kind(call, source_binding)) is not kind:
            raise ValidationError(
                f"{call}: it is of {brief(kind)}, but binding {source_binding} of {source} is of {brief(other)}.",
                rule="VUID-VkCopyDescriptorSet-dstBinding-02632",
            )
        count = whole_number(call, "count", count)
        places = [
            (number, first + index)
            for number, first, part in source._runs(call, source_binding, source_element, count)
            for index in range(part.stop - part.start)
        ]
        if kind is DescriptorType.INLINE_UNIFORM_BLOCK:
            data = source._memory.bytes[[source._inline_offset(number) + at for number, at in places]]
            self.write(binding, data, element=element)
            return
        copied = [source._written[number].get(at) for number, at in places]
        for number, first, part in self._to_update(call, binding, element, count):
            for at, written in enumerate(copied[part], first):
                self._take(number, at, written)

    def _take(self, binding: int, element: int, written: Written | None) -> None:
        """One descriptor of a copy. Immutable samplers stay as they are."""
        place, samplers = self.layout._placements[binding], self.layout._samplers[binding]
        if samplers and self.layout._shapes[binding].type is DescriptorType.SAMPLER:
            return
        if written is None:
            self._memory.write(bytes(place.stride), place.offset + element * place.stride)
            self._written[binding].pop(element, None)
            return
        if samplers:
            data = written.data[:DESCRIPTOR_SIZE] + samplers[element]._descriptor
            written = written._replace(data=data, objects=(written.objects[0], samplers[element]))
        self._expose(binding, [written])
        self._store(binding, element, [written])

    def _kind(self, call: str, binding: int) -> DescriptorType:
        usable(self.device, call, self, DescriptorSet)
        if binding not in self.layout._shapes:
            raise ValidationError(f"{call}: its layout has only the bindings {sorted(self.layout._shapes)}.")
        return self.layout._shapes[binding].type

    def _runs(self, call: str, binding: int, element: int, count: int) -> list[tuple[int, int, slice]]:
        """For each binding that some descriptors fall in: its number, its first element, and which of them it has."""
        element = whole_number(call, "element", element)
        if element + count <= self._counts[binding]:
            return [(binding, element, slice(0, count))]
        shapes, runs, passed = self.layout._shapes, [], 0
        for number in sorted(each for each in shapes if each >= binding):
            if passed >= element + count or shapes[number][::2] != shapes[binding][::2]:
                break
            start, stop = max(passed, element), min(passed + self._counts[number], element + count)
            if start < stop:
                runs.append((number, start - passed, slice(start - element, stop - element)))
            passed += self._counts[number]
        if passed < element + count:
            raise ValidationError(f"{call}: elements {element}..{element + count} overrun its {passed}. Write fewer.")
        return runs

    def _to_update(self, call: str, binding: int, element: int, count: int) -> list[tuple[int, int, slice]]:
        runs = self._runs(call, binding, element, count)
        if not self.layout._shapes[binding].flags & _WHILE_IN_USE:
            if self._is_in_use:
                self.device._report(f"{call}: the queue is using it. Wait for its fence first.")
            self._version += 1
        return runs

    def _inline_offset(self, binding: int) -> int:
        return self.layout._placements[binding].offset + DESCRIPTOR_SIZE

    def _expose(self, binding: int, written: Iterable[Written]) -> None:
        for each in written if self.layout._shapes[binding].is_heap else ():
            if each.access:
                each.access.resource._expose(each.access.access)

    def _encode(self, call: str, binding: int, element: int, given: Sequence[object]) -> list[Written]:
        kind = self.layout._shapes[binding].type
        if samplers := self.layout._samplers[binding]:
            if kind is DescriptorType.SAMPLER:
                raise ValidationError(f"{call}: its samplers are immutable. Leave it unwritten.")
            views = [each[0] if isinstance(each, tuple) and each else each for each in given]
            given = list(zip(views, samplers[element:], strict=False))
        # A heap is mostly repeats, so each distinct descriptor is checked and encoded once.
        keys = [tuple(map(id, each)) if type(each) is tuple else id(each) for each in given]
        distinct = {
            key: encode(self.device, call, kind, each) for key, each in dict(zip(keys, given, strict=True)).items()
        }
        self._expose(binding, distinct.values())
        return [distinct[key] for key in keys]

    def _store(self, binding: int, element: int, written: list[Written]) -> None:
        place = self.layout._placements[binding]
        self._memory.write(b"".join([each.data for each in written]), place.offset + element * place.stride)
        self._written[binding].update(enumerate(written, element))

    def _bind(self, call: str, dynamic_offsets: list[int], copies: Uploads) -> BoundSet:
        """Takes this set's offsets from the front of the list."""
        layout = self.layout
        if not layout._dynamic:
            return BoundSet(self, self._memory, self._written)
        dynamic = [(binding, element) for binding in layout._dynamic for element in range(self._counts[binding])]
        if len(dynamic_offsets) < len(dynamic):
            raise ValidationError(
                f"{call}: {self} needs {len(dynamic)} dynamic offsets, but {len(dynamic_offsets)} are left."
            )
        data = self._memory.read()
        written = self._written | {binding: dict(self._written[binding]) for binding in layout._dynamic}
        for binding, element in dynamic:
            offset = whole_number(call, "a dynamic offset", dynamic_offsets.pop(0))
            if (old := written[binding].get(element)) and old.access and not old.access.resource._is_gone:
                moved = BufferRange._make((old.access.resource, old.access.part.start + offset, len(old.access.part)))
                new = written[binding][element] = encode(self.device, call, layout._shapes[binding].type, moved)
                start = layout._placements[binding].offset + element * DESCRIPTOR_SIZE
                data[start : start + DESCRIPTOR_SIZE] = new.data
        return BoundSet(self, copies.store(data), written)


class BoundSet(NamedTuple):
    """A set as a command buffer sees it: with dynamic offsets, that is a copy."""

    set: DescriptorSet
    memory: Piece
    written: dict[int, dict[int, Written]]

    def accesses(self, call: str, resource: Resource, stage: PipelineStage, used: _Objects) -> Iterator[ResourceAccess]:
        """Adds to `used` what the shader reads. The rest of the set may be unwritten or destroyed.

        A heap keeps its objects alive, but they are not known to be in use, and a submission never visits them.
        """
        if self.set.layout._shapes[resource.binding].is_heap:
            return
        report, count = self.set.device._report, self.set._counts[resource.binding]
        writes = Access.SHADER_STORAGE_WRITE if resource.written else Access.NONE
        for element in range(min(resource.elements or count, count)):
            written = self.written[resource.binding].get(element)
            if written is None:
                report(f"{call}: element {element} of binding {resource.binding} of {self.set} has not been written.")
                continue
            used.update(written.objects)
            if written.access:
                if problem := mismatch(resource, written.objects[0]):
                    report(f"{call}: {resource.name!r} cannot be binding {resource.binding} of {self.set}: {problem}")
                reads = Access.NONE if resource.write_only else written.access.access
                yield written.access._replace(stage=stage, access=reads | writes)
