"""What a program can ask before it has a device. The answers are `api.capabilities`, matched by member name."""

import ctypes
from collections.abc import Iterator
from typing import Any

import vkemu.api as vk
from vkemu.api import capabilities
from vkemu.icd import handles
from vkemu.icd.dispatch import DEVICE_EXTENSIONS, entry_point
from vkemu.icd.instance import list_extensions
from vkemu.icd.messages import ResultError
from vkemu.icd.objects import LogicalDevice, PhysicalDevice
from vkemu.icd.registry import VK
from vkemu.icd.structures import Pointer, Struct, chain, clear, enumerate_into, fill, find

# VkPhysicalDeviceSubgroupProperties has shorter names than VkPhysicalDeviceVulkan11Properties.
_OLDER_NAMES = {
    "supportedStages": "subgroupSupportedStages",
    "supportedOperations": "subgroupSupportedOperations",
    "quadOperationsInAllStages": "subgroupQuadOperationsInAllStages",
}
_FORMATS = {each.value: each for each in vk.Format if each}
_FIRST_FEATURE_BITS = (1 << 31) - 1  # Those that VkFormatFeatureFlags has room for.


def offered_extensions(physical: PhysicalDevice) -> list[str]:
    return [*capabilities.device_extensions(physical.profile), *DEVICE_EXTENSIONS]


def feature_members(structures: list[Struct]) -> Iterator[tuple[Struct, str]]:
    """Every switch of the feature structures among them."""
    for each in structures:
        if type(each).__name__ == "VkPhysicalDeviceFeatures2":
            yield from feature_members([each.features])
        elif "Features" in type(each).__name__:
            yield from ((each, name) for name, kind in each._fields_ if kind is ctypes.c_uint32)


@entry_point("vkEnumerateDeviceExtensionProperties")
def enumerate_extensions(physical: PhysicalDevice, layer: str | None, count: Pointer, out: Pointer) -> int:
    return list_extensions(offered_extensions(physical), layer, count, out)


@entry_point("vkEnumerateDeviceLayerProperties", "vkGetPhysicalDeviceToolProperties")
def enumerate_none(_physical: PhysicalDevice, count: Pointer, out: Pointer) -> int:
    return enumerate_into(count, out, [])


def _with_chain(head: Struct) -> list[Struct]:
    return [head, *chain(head)] if hasattr(head, "pNext") else [head]


@entry_point("vkGetPhysicalDeviceFeatures", "vkGetPhysicalDeviceFeatures2")
def get_features(physical: PhysicalDevice, out: Pointer) -> None:
    offered = capabilities.features(physical.profile)
    for structure, name in feature_members(_with_chain(out[0])):
        setattr(structure, name, name in offered)


@entry_point("vkGetPhysicalDeviceProperties", "vkGetPhysicalDeviceProperties2")
def get_properties(physical: PhysicalDevice, out: Pointer) -> None:
    values = capabilities.properties(physical.profile)
    values |= {older: values[name] for older, name in _OLDER_NAMES.items()}
    for structure in _with_chain(out[0]):
        clear(structure)
        fill(structure, values)


def _queue_families(physical: PhysicalDevice) -> list[dict[str, Any]]:
    names = "queueFlags", "queueCount", "timestampValidBits", "minImageTransferGranularity"
    return [dict(zip(names, each, strict=True)) for each in capabilities.queue_families(physical.profile)]


@entry_point("vkGetPhysicalDeviceQueueFamilyProperties", "vkGetPhysicalDeviceQueueFamilyProperties2")
def get_queue_families(physical: PhysicalDevice, count: Pointer, out: Pointer) -> None:
    enumerate_into(count, out, _queue_families(physical))


@entry_point("vkGetPhysicalDeviceFragmentShadingRatesKHR")
def get_shading_rates(_physical: PhysicalDevice, count: Pointer, out: Pointer) -> int:
    rates = capabilities.fragment_shading_rates().items()
    return enumerate_into(count, out, [{"fragmentSize": size, "sampleCounts": counts} for size, counts in rates])


@entry_point("vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR")
def get_cooperative_matrix_properties(physical: PhysicalDevice, count: Pointer, out: Pointer) -> int:
    names = "MSize", "NSize", "KSize", "AType", "BType", "CType", "ResultType", "saturatingAccumulation", "scope"
    shapes = capabilities.cooperative_matrix_properties(physical.profile)
    return enumerate_into(count, out, [dict(zip(names, each, strict=True)) for each in shapes])


@entry_point("vkGetPhysicalDeviceMemoryProperties", "vkGetPhysicalDeviceMemoryProperties2")
def get_memory_properties(physical: PhysicalDevice, out: Pointer) -> None:
    types, heaps = capabilities.memory_types(physical.profile), capabilities.memory_heaps(physical.profile)
    budgets = [vk.MemoryBudget(each.size, 0) for each in heaps]
    for device in handles.live_objects():
        if isinstance(device, LogicalDevice) and device.physical_device is physical:
            budgets = list(device.api.memory_budget())
    values = {
        "memoryTypeCount": len(types),
        "memoryTypes": [tuple(each) for each in types],
        "memoryHeapCount": len(heaps),
        "memoryHeaps": [tuple(each) for each in heaps],
        "heapBudget": [each.budget for each in budgets],
        "heapUsage": [each.usage for each in budgets],
    }
    for structure in _with_chain(out[0]):
        clear(structure)
        fill(structure, values)


@entry_point("vkGetPhysicalDeviceFormatProperties", "vkGetPhysicalDeviceFormatProperties2")
def get_format_properties(_physical: PhysicalDevice, number: int, out: Pointer) -> None:
    linear = optimal = buffer = 0
    if format := _FORMATS.get(number):
        optimal, buffer = map(int, capabilities.format_properties(format))
        linear = int(capabilities.format_properties(format, vk.ImageTiling.LINEAR).image)
    values = {"linearTilingFeatures": linear, "optimalTilingFeatures": optimal, "bufferFeatures": buffer}
    for structure in _with_chain(out[0]):
        mask = -1 if type(structure).__name__ == "VkFormatProperties3" else _FIRST_FEATURE_BITS
        fill(structure, {name: value & mask for name, value in values.items()})


@entry_point("vkGetPhysicalDeviceImageFormatProperties")
def get_image_format_properties(
    _physical: PhysicalDevice, number: int, kind: int, tiling: int, usage: int, flags: int, out: Pointer
) -> None:
    clear(out[0])
    format = _FORMATS.get(number)
    if format is None or tiling not in tuple(vk.ImageTiling):
        raise ResultError(VK.ERROR_FORMAT_NOT_SUPPORTED)
    found = capabilities.image_format_properties(format, kind + 1, vk.ImageUsage(usage), vk.ImageTiling(tiling), flags)
    if found is None:
        raise ResultError(VK.ERROR_FORMAT_NOT_SUPPORTED)
    names = "maxExtent", "maxMipLevels", "maxArrayLayers", "sampleCounts", "maxResourceSize"
    fill(out[0], dict(zip(names, found, strict=True)))


@entry_point("vkGetPhysicalDeviceImageFormatProperties2")
def get_image_format_properties2(physical: PhysicalDevice, info: Struct, out: Pointer) -> None:
    for structure in _with_chain(out[0]):
        clear(structure)
        fill(structure, {"combinedImageSamplerDescriptorCount": 1})
    if (external := find(info, "VkPhysicalDeviceExternalImageFormatInfo")) and external.handleType:
        raise ResultError(VK.ERROR_FORMAT_NOT_SUPPORTED)
    get_image_format_properties(physical, info.format, info.type, info.tiling, image_usage(info), info.flags, out)


def image_usage(info: Struct) -> int:
    """An image has one usage for all its aspects."""
    stencil = find(info, "VkImageStencilUsageCreateInfo")
    return int(info.usage | (stencil.stencilUsage if stencil else 0))


@entry_point(
    "vkGetPhysicalDeviceExternalBufferProperties",
    "vkGetPhysicalDeviceExternalFenceProperties",
    "vkGetPhysicalDeviceExternalSemaphoreProperties",
)
def get_external_properties(_physical: PhysicalDevice, _info: Struct, out: Pointer) -> None:
    """Nothing can be shared with another process."""
    clear(out[0])


@entry_point(
    "vkGetPhysicalDeviceSparseImageFormatProperties",
    "vkGetPhysicalDeviceSparseImageFormatProperties2",
    "vkGetImageSparseMemoryRequirements",
    "vkGetImageSparseMemoryRequirements2",
    "vkGetDeviceImageSparseMemoryRequirements",
)
def get_sparse_properties(*arguments: Any) -> None:
    """No image is sparse. Each of these ends with a count and an array."""
    arguments[-2][0] = 0
