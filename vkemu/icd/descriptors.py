"""Descriptor sets, their layouts, and the three ways to update them."""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import vkemu.api as vk
from vkemu.api import DescriptorType as Type
from vkemu.errors import ValidationError
from vkemu.icd import handles
from vkemu.icd.dispatch import entry_point
from vkemu.icd.objects import LogicalDevice
from vkemu.icd.pools import Pool
from vkemu.icd.structures import Pointer, Struct, c_type, find
from vkemu.icd.values import size_or_rest

_VARIABLE = vk.DescriptorBindingFlag.VARIABLE_DESCRIPTOR_COUNT


class _Source(NamedTuple):
    """How a program describes one type of descriptor."""

    element: str
    array: str  # The member that points at the elements,
    read: Callable[[Any], Any]
    holder: str = ""  # and the structure that has it, if that is not VkWriteDescriptorSet.


def _handle_source(kind: str, array: str, holder: str = "") -> _Source:
    return _Source(kind, array, lambda handle: handles.lookup(kind)(handle.value), holder)


_IMAGE = _Source("VkDescriptorImageInfo", "raw_pImageInfo", lambda info: info.imageView)
_TEXELS = _handle_source("VkBufferView", "raw_pTexelBufferView")
_BUFFER = _Source(
    "VkDescriptorBufferInfo",
    "raw_pBufferInfo",
    lambda info: vk.BufferRange(info.buffer, info.offset, size_or_rest(info.range)),
)
_SOURCES = {
    Type.SAMPLER: _IMAGE._replace(read=lambda info: info.sampler),
    # The handle is ignored where the sampler is immutable.
    Type.COMBINED_IMAGE_SAMPLER: _IMAGE._replace(read=lambda info: (info.imageView, handles.find(info.raw_sampler))),
    **dict.fromkeys((Type.SAMPLED_IMAGE, Type.STORAGE_IMAGE, Type.INPUT_ATTACHMENT), _IMAGE),
    **dict.fromkeys((Type.UNIFORM_TEXEL_BUFFER, Type.STORAGE_TEXEL_BUFFER), _TEXELS),
    **dict.fromkeys((Type.UNIFORM_BUFFER, Type.UNIFORM_BUFFER_DYNAMIC), _BUFFER),
    **dict.fromkeys((Type.STORAGE_BUFFER, Type.STORAGE_BUFFER_DYNAMIC), _BUFFER),
    Type.INLINE_UNIFORM_BLOCK: _Source("uint8_t", "raw_pData", bytes, "VkWriteDescriptorSetInlineUniformBlock"),
    Type.ACCELERATION_STRUCTURE: _handle_source(
        "VkAccelerationStructureKHR", "raw_pAccelerationStructures", "VkWriteDescriptorSetAccelerationStructureKHR"
    ),
}


@dataclass(eq=False)
class UpdateTemplate:
    device: vk.Device
    entries: list[Struct]


@entry_point("vkCreateDescriptorSetLayout")
def create_set_layout(device: LogicalDevice, info: Struct) -> vk.DescriptorSetLayout:
    return device.api.create_descriptor_set_layout(_bindings(info))


def _bindings(info: Struct) -> list[vk.DescriptorBinding]:
    extra = find(info, "VkDescriptorSetLayoutBindingFlagsCreateInfo")
    all_flags = (extra and extra.pBindingFlags) or [0] * info.bindingCount
    bindings = []
    for each, flags in zip(info.pBindings, all_flags, strict=True):
        kind = Type(each.descriptorType)
        samplers = each.pImmutableSamplers if kind in (Type.SAMPLER, Type.COMBINED_IMAGE_SAMPLER) else ()
        bindings.append(
            vk.DescriptorBinding(each.binding, kind, each.descriptorCount, vk.DescriptorBindingFlag(flags), samplers)
        )
    return bindings


@entry_point("vkGetDescriptorSetLayoutSupport")
def get_set_layout_support(device: LogicalDevice, info: Struct, out: Pointer) -> None:
    bindings, most = _bindings(info), device.api.limits["maxPerSetDescriptors"]
    out[0].supported = all(each.count <= most for each in bindings)
    if variable := find(out[0], "VkDescriptorSetVariableDescriptorCountLayoutSupport"):
        variable.maxVariableDescriptorCount = most if any(_VARIABLE in each.flags for each in bindings) else 0


@entry_point("vkCreatePipelineLayout")
def create_pipeline_layout(device: LogicalDevice, info: Struct) -> vk.PipelineLayout:
    size = max((each.offset + each.size for each in info.pPushConstantRanges), default=0)
    return device.api.create_pipeline_layout(set_layouts=info.pSetLayouts, push_constant_size=size)


@entry_point("vkCreateDescriptorPool")
def create_pool(device: LogicalDevice, _info: Struct) -> Pool:
    return Pool(device.api)


@entry_point("vkResetDescriptorPool")
def reset_pool(_device: LogicalDevice, pool: Pool, _flags: int) -> None:
    pool.free(pool.members)


@entry_point("vkAllocateDescriptorSets")
def allocate_sets(device: LogicalDevice, info: Struct, out: Pointer) -> None:
    def make(layout: vk.DescriptorSetLayout, count: int) -> vk.DescriptorSet:
        is_variable = any(_VARIABLE in each.flags and each.count for each in layout.bindings)
        return device.api.create_descriptor_set(layout, variable_count=count if is_variable else None)

    extra = find(info, "VkDescriptorSetVariableDescriptorCountAllocateInfo")
    counts = (extra and extra.pDescriptorCounts) or [0] * info.descriptorSetCount
    info.descriptorPool.allocate(map(make, info.pSetLayouts, counts), info.descriptorSetCount, out)


@entry_point("vkFreeDescriptorSets")
def free_sets(_device: LogicalDevice, pool: Pool, sets: list[vk.DescriptorSet | None]) -> None:
    pool.free(sets)


@entry_point("vkUpdateDescriptorSets")
def update_sets(_device: LogicalDevice, writes: list[Struct], copies: list[Struct]) -> None:
    for each in writes:
        source = _SOURCES[each.descriptorType]
        holder = find(each, source.holder) if source.holder else each
        if not (address := getattr(holder, source.array, None)):
            member = f"{source.holder or 'VkWriteDescriptorSet'}.{source.array.removeprefix('raw_')}"
            raise ValidationError(f"a write of {Type(each.descriptorType).name} needs {member}.")
        _write(each.dstSet, each, address, ctypes.sizeof(c_type(source.element)))
    for each in copies:
        each.dstSet.copy(
            each.dstBinding,
            each.srcSet,
            each.srcBinding,
            count=each.descriptorCount,
            element=each.dstArrayElement,
            source_element=each.srcArrayElement,
        )


@entry_point("vkCreateDescriptorUpdateTemplate")
def create_template(device: LogicalDevice, info: Struct) -> UpdateTemplate:
    return UpdateTemplate(device.api, [type(each).from_buffer_copy(each) for each in info.pDescriptorUpdateEntries])


@entry_point("vkUpdateDescriptorSetWithTemplate")
def update_with_template(_device: LogicalDevice, target: vk.DescriptorSet, template: UpdateTemplate, data: int) -> None:
    for each in template.entries:
        _write(target, each, data + each.offset, each.stride)


def _write(target: vk.DescriptorSet, entry: Struct, address: int, stride: int) -> None:
    """`entry` is a write or a template's entry, whose members have the same names."""
    descriptors: Any
    if entry.descriptorType == Type.INLINE_UNIFORM_BLOCK:
        descriptors = ctypes.string_at(address, entry.descriptorCount)
    else:
        source = _SOURCES[entry.descriptorType]
        view = c_type(source.element).from_address
        descriptors = [source.read(view(address + index * stride)) for index in range(entry.descriptorCount)]
    if descriptors:
        target.write(entry.dstBinding, descriptors, element=entry.dstArrayElement)
