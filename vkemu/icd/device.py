"""Devices and their queues, and the names and private data that a program attaches to objects."""

from dataclasses import dataclass, field
from typing import Any

import vkemu.api as vk
from vkemu.api import capabilities
from vkemu.api.base import DeviceObject
from vkemu.errors import ValidationError
from vkemu.icd import handles, session
from vkemu.icd.dispatch import DEVICE_EXTENSIONS, INSTANCE_EXTENSIONS, entry_point
from vkemu.icd.instance import enabled_extensions
from vkemu.icd.messages import ResultError
from vkemu.icd.objects import LogicalDevice, PhysicalDevice
from vkemu.icd.physical_device import feature_members, offered_extensions
from vkemu.icd.registry import VK
from vkemu.icd.structures import Pointer, Struct, chain

INSTANCE_EXTENSIONS.append("VK_EXT_debug_utils")  # The loader itself keeps the messengers.
DEVICE_EXTENSIONS.append("VK_KHR_device_group")
_HIGH_PRIORITY = 0.5  # There are two levels.


@dataclass(eq=False)
class PrivateDataSlot:
    device: vk.Device
    data: dict[int, int] = field(default_factory=dict)  # By handle.


@entry_point("vkCreateDevice")
def create_device(physical: PhysicalDevice, info: Struct) -> LogicalDevice:
    extensions = enabled_extensions(info, offered_extensions(physical))
    members = feature_members([info.pEnabledFeatures, *chain(info)])
    features = frozenset(name for structure, name in members if getattr(structure, name))
    if missing := features - capabilities.features(physical.profile):
        raise ResultError(VK.ERROR_FEATURE_NOT_PRESENT, f"vkemu lacks {', '.join(sorted(missing))}.")
    priorities = {
        (each.queueFamilyIndex, index): priority
        for each in info.pQueueCreateInfos
        for index, priority in enumerate(each.pQueuePriorities)
    }
    families = capabilities.queue_families(physical.profile)
    for family, index in priorities:
        if family >= len(families) or index >= families[family].queue_count:
            raise ResultError(VK.ERROR_INITIALIZATION_FAILED, f"there is no queue {index} in family {family}.")
    device = LogicalDevice(session.open_device(), physical, extensions, features)
    device.queues = {place: _make_queue(device.api, *place, priority) for place, priority in priorities.items()}
    return device


def _make_queue(device: vk.Device, number: int, index: int, priority: float) -> vk.Queue:
    family = vk.QueueFamily(number)
    if family is vk.QueueFamily.GRAPHICS and index == 0:
        return device.queue
    label = f"{family.name.lower()} {index}" if index else family.name.lower()
    return device.create_queue(family, priority=device.priority - (priority < _HIGH_PRIORITY), label=label)


@entry_point("vkDestroyDevice")
def destroy_device(device: LogicalDevice | None) -> None:
    if device:
        handles.remove(device)
        try:
            session.close_device(device.api)
        finally:
            for each in handles.live_objects():
                if getattr(each, "device", None) is device.api:
                    handles.remove(each)


@entry_point("vkGetDeviceQueue")
def get_queue(device: LogicalDevice, family: int, index: int) -> vk.Queue:
    if (family, index) not in device.queues:
        raise ValidationError(f"the device was created without queue {index} of family {family}.")
    return device.queues[family, index]


@entry_point("vkGetDeviceQueue2")
def get_queue2(device: LogicalDevice, info: Struct) -> vk.Queue | None:
    return None if info.flags else get_queue(device, info.queueFamilyIndex, info.queueIndex)


@entry_point("vkGetDeviceGroupPeerMemoryFeatures")
def get_peer_features(_device: LogicalDevice, _heap: int, _local: int, _remote: int, out: Pointer) -> None:
    """A group has one device, which can do anything with its own memory."""
    out[0] = sum(value for name, value in vars(VK).items() if name.startswith("PEER_MEMORY_FEATURE_"))


@entry_point("vkSetDebugUtilsObjectNameEXT")
def set_object_name(_device: LogicalDevice, info: Struct) -> None:
    if isinstance(target := handles.find(info.objectHandle), DeviceObject):
        target.label = info.pObjectName or ""


@entry_point(
    "vkSetDebugUtilsObjectTagEXT",
    "vkQueueBeginDebugUtilsLabelEXT",
    "vkQueueEndDebugUtilsLabelEXT",
    "vkQueueInsertDebugUtilsLabelEXT",
    "vkCmdInsertDebugUtilsLabelEXT",
)
def ignore_annotation(*_arguments: Any) -> None:
    """These are for tools to show, and vkemu's tools show only objects' names and ranges of commands."""


@entry_point("vkCreatePrivateDataSlot")
def create_private_data_slot(device: LogicalDevice, _info: Struct) -> PrivateDataSlot:
    return PrivateDataSlot(device.api)


@entry_point("vkSetPrivateData")
def set_private_data(_device: LogicalDevice, _type: int, handle: int, slot: PrivateDataSlot, data: int) -> None:
    slot.data[handles.serial_number(handle)] = data


@entry_point("vkGetPrivateData")
def get_private_data(_device: LogicalDevice, _type: int, handle: int, slot: PrivateDataSlot, out: Pointer) -> None:
    out[0] = slot.data.get(handles.serial_number(handle), 0)


@entry_point(
    "vkDestroyAccelerationStructureKHR",
    "vkDestroyBufferView",
    "vkDestroyCommandPool",
    "vkDestroyDescriptorPool",
    "vkDestroyEvent",
    "vkDestroyFence",
    "vkDestroyFramebuffer",
    "vkDestroyImage",
    "vkDestroyImageView",
    "vkDestroyPipeline",
    "vkDestroyQueryPool",
    "vkDestroySampler",
    "vkDestroySemaphore",
)
def destroy(_device: LogicalDevice, target: object) -> None:
    handles.destroy(target)


@entry_point(
    "vkDestroyDeferredOperationKHR",
    "vkDestroyDescriptorSetLayout",
    "vkDestroyDescriptorUpdateTemplate",
    "vkDestroyPipelineCache",
    "vkDestroyPipelineLayout",
    "vkDestroyPrivateDataSlot",
    "vkDestroyRenderPass",
    "vkDestroySamplerYcbcrConversion",
    "vkDestroyShaderModule",
)
def forget(_device: LogicalDevice, target: object) -> None:
    """What was made from one of these may outlive it, so it goes only with its last reference."""
    handles.remove(target)
