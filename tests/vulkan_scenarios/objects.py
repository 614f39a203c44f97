"""What a physical device answers, memory, and the names and data that objects carry."""

import os

import numpy as np

from tests.vulkan_client import Gpu, Loader, Vk, scenario
from tests.vulkan_client.gpu import VULKAN_1_3, Object
from tests.vulkan_client.registry import registry
from tests.vulkan_client.values import Named, c_type, number
from tests.vulkan_scenarios.common import (
    RGBA,
    SIZE,
    Adder,
    Canvas,
    noise,
    result_of,
    same,
    words,
    zeros,
)

VERSIONS = [f"VK_VERSION_1_{minor}" for minor in range(4)]
IMAGE = {"imageType": "2D", "format": RGBA, "extent": (8, 8, 1), "mipLevels": 1, "arrayLayers": 1, "samples": 1}
IMAGE |= {"usage": "TRANSFER_SRC TRANSFER_DST"}


def driver_itself():
    """With no loader, which would answer some calls itself."""
    folder = os.path.dirname(os.environ["VK_DRIVER_FILES"])
    return Loader(os.path.join(folder, "libvulkan_vkemu.so"), "vk_icdGetInstanceProcAddr")


def missing_commands(gpu, owners):
    missing = []
    for name in (name for owner in owners for name in registry().required(owner, "command")):
        first = registry().command(name)[1][0].type
        owner = gpu.device if first in ("VkDevice", "VkQueue", "VkCommandBuffer") else gpu.instance
        missing += [name] * (
            not (owner if first in ("VkInstance", "VkPhysicalDevice") or owner is gpu.device else gpu.loader).find(name)
        )
    return missing


@scenario(only_vkemu="it calls the driver's library", validated=False)
def every_command_of_the_versions_and_the_extensions_exists(gpu):
    offered = [each["extensionName"] for each in gpu.physical.EnumerateDeviceExtensionProperties(None)]
    known = [
        name for name in offered if name in registry().owners and "swapchain" not in name and "present" not in name
    ]
    direct = Gpu(loader=driver_itself(), extensions=" ".join(name[3:] for name in known))
    assert sum(len(registry().required(each, "command")) for each in VERSIONS) == 215 and len(direct.extensions) > 60
    missing = missing_commands(direct, [*VERSIONS, *direct.extensions])
    assert missing == [], missing
    assert (
        direct.loader.EnumerateInstanceVersion() >= VULKAN_1_3
        and direct.loader.EnumerateInstanceLayerProperties() == []
    )
    assert direct.physical.EnumerateDeviceLayerProperties() == []
    assert result_of(direct.loader.EnumerateInstanceExtensionProperties, "VK_LAYER_none") == "ERROR_LAYER_NOT_PRESENT"
    assert not any(
        map(direct.device.find, ["vkCreateSwapchainKHR", "vkCreateDevice", "vkCmdDrawMeshTasksNV", "vkNothing"])
    )
    direct.close()


@scenario
def old_and_new_queries_agree(gpu):
    physical = gpu.physical
    assert physical.GetPhysicalDeviceFeatures() == physical.GetPhysicalDeviceFeatures2()["features"]
    assert physical.GetPhysicalDeviceProperties() == physical.GetPhysicalDeviceProperties2()["properties"]
    assert gpu.memory_properties == physical.GetPhysicalDeviceMemoryProperties2()["memoryProperties"]
    assert gpu.families == [
        each["queueFamilyProperties"] for each in physical.GetPhysicalDeviceQueueFamilyProperties2()
    ]
    for format in (RGBA, "D16_UNORM", "R32G32B32_SFLOAT", "ASTC_4x4_UNORM_BLOCK", "UNDEFINED"):
        found = physical.GetPhysicalDeviceFormatProperties2(format, pNext=[Vk.FormatProperties3()])
        assert found["formatProperties"] == physical.GetPhysicalDeviceFormatProperties(format)
        assert all(found[name] & 0x7FFFFFFF == value for name, value in found["formatProperties"].items())
    asked = {"format": RGBA, "type": "3D", "tiling": "OPTIMAL", "usage": "SAMPLED", "flags": 0}
    most = physical.GetPhysicalDeviceImageFormatProperties(*asked.values())
    assert most == physical.GetPhysicalDeviceImageFormatProperties2(asked)["imageFormatProperties"]
    assert most["maxExtent"]["depth"] >= gpu.properties["maxImageDimension3D"] and most["maxArrayLayers"] == 1
    refused = result_of(physical.GetPhysicalDeviceImageFormatProperties2, asked | {"format": "ASTC_4x4_UNORM_BLOCK"})
    assert refused == "ERROR_FORMAT_NOT_SUPPORTED"


@scenario
def each_small_structure_agrees_with_its_version_s(gpu):
    compared, longer = (
        0,
        {
            name: f"subgroup{name[0].upper()}{name[1:]}"
            for name in ("supportedStages", "supportedOperations", "quadOperationsInAllStages")
        },
    )
    for name in (name for version in VERSIONS for name in registry().required(version, "type")):
        extended, chain = registry().type(name).get("structextends", ""), [Named(name, {})]
        if "VkPhysicalDeviceFeatures2" in extended:
            found = gpu.physical.GetPhysicalDeviceFeatures2(pNext=chain)
            assert all(bool(value) == (key in gpu.features) for key, value in found.items() if key != "features"), name
        elif "VkPhysicalDeviceProperties2" in extended:
            found = gpu.physical.GetPhysicalDeviceProperties2(pNext=chain)
            assert all(gpu.properties[longer.get(key, key)] == value for key, value in found.items()), name
        compared += "VkPhysicalDevice" in extended
    assert compared > 50


@scenario
def an_enumeration_stops_where_the_room_ends(gpu):
    size, count = len(bytes(c_type("VkExtensionProperties")())), words(2)
    room = zeros((3, size), np.uint8)
    assert gpu.physical.EnumerateDeviceExtensionProperties(None, count, room) == "INCOMPLETE"
    assert count[0] == 2 and room.any(axis=1).tolist() == [True, True, False]


@scenario
def a_device_is_a_group_of_one(gpu):
    (group,) = gpu.instance.EnumeratePhysicalDeviceGroups()
    assert group["physicalDeviceCount"] == 1 and group["physicalDevices"][0] == gpu.physical
    members = Vk.DeviceGroupDeviceCreateInfo(pPhysicalDevices=[gpu.physical])
    gpu.physical.CreateDevice(pNext=[members], pQueueCreateInfos=[{"pQueuePriorities": [0.0]}]).DestroyDevice()


@scenario(only_vkemu="these are its own answers", validated=False)
def nothing_is_sparse_or_shared(gpu):
    physical, device, image = gpu.physical, gpu.device, gpu.image(RGBA, SIZE)
    asked = {"format": RGBA, "type": "2D", "samples": 1, "usage": "SAMPLED", "tiling": "OPTIMAL"}
    assert physical.GetPhysicalDeviceSparseImageFormatProperties(*asked.values()) == []
    assert (
        physical.GetPhysicalDeviceSparseImageFormatProperties2(asked)
        == physical.GetPhysicalDeviceToolProperties()
        == []
    )
    assert device.GetImageSparseMemoryRequirements(image) == device.GetImageSparseMemoryRequirements2(image=image) == []
    assert device.GetDeviceImageSparseMemoryRequirements(pCreateInfo=IMAGE) == []
    handle = {"handleType": "OPAQUE_FD"}
    found = physical.GetPhysicalDeviceExternalBufferProperties(handle, externalMemoryProperties=(1, 1, 1))[
        "externalMemoryProperties"
    ]
    found |= physical.GetPhysicalDeviceExternalFenceProperties(handle, externalFenceFeatures=1)
    found |= physical.GetPhysicalDeviceExternalSemaphoreProperties(handle, externalSemaphoreFeatures=1)
    assert not any(found.values())
    shared = {
        "pNext": [Vk.PhysicalDeviceExternalImageFormatInfo(**handle)],
        "format": RGBA,
        "type": "2D",
        "usage": "SAMPLED",
    }
    assert result_of(physical.GetPhysicalDeviceImageFormatProperties2, shared) == "ERROR_FORMAT_NOT_SUPPORTED"
    assert device.GetDeviceGroupPeerMemoryFeatures(0, 0, 0) & number("VkPeerMemoryFeatureFlags", "COPY_DST")


@scenario
def resources_share_an_allocation(gpu):
    device, texels, described = gpu.device, noise(8, 8, 4), {"size": 256, "usage": "TRANSFER_SRC"}
    buffer, image = device.CreateBuffer(described), device.CreateImage(IMAGE)
    dedicated = [Vk.MemoryDedicatedRequirements(requiresDedicatedAllocation=1)]
    of_buffer = device.GetBufferMemoryRequirements2({"buffer": buffer}, pNext=dedicated)
    of_image = device.GetImageMemoryRequirements2({"image": image}, pNext=dedicated)
    assert not of_buffer["requiresDedicatedAllocation"] and not of_image["requiresDedicatedAllocation"]
    of_buffer, of_image = of_buffer["memoryRequirements"], of_image["memoryRequirements"]
    assert of_buffer == device.GetDeviceBufferMemoryRequirements({"pCreateInfo": described})["memoryRequirements"]
    assert of_image == device.GetDeviceImageMemoryRequirements({"pCreateInfo": IMAGE})["memoryRequirements"]
    start = max(of_image["alignment"], 1024)
    shared = {
        "size": start + of_image["size"],
        "memoryTypeBits": of_buffer["memoryTypeBits"] & of_image["memoryTypeBits"],
    }
    memory = gpu.allocate(shared, "HOST_VISIBLE HOST_COHERENT")
    device.BindBufferMemory2([{"buffer": buffer, "memory": memory, "memoryOffset": 512}])
    device.BindImageMemory2([{"image": image, "memory": memory, "memoryOffset": start}])
    gpu.map(memory, 256, 512)[:] = texels.ravel()
    device.UnmapMemory(memory)
    image = Object(image, extent=(8, 8, 1), aspects="COLOR", layers=1)
    with gpu.commands() as commands:
        gpu.change_layout(commands, image, "UNDEFINED", "GENERAL")
        commands.CmdCopyBufferToImage(
            buffer, image, "GENERAL", imageSubresource=("COLOR", 0, 0, 1), imageExtent=image.extent
        )
    same(gpu.read(image), texels)
    device.FreeMemory(memory)  # Before what is bound to it.


@scenario
def the_host_writes_a_linear_image(gpu):
    device, texels = gpu.device, noise(8, 8, 4)
    image = Object(
        device.CreateImage(IMAGE | {"tiling": "LINEAR", "initialLayout": "PREINITIALIZED"}),
        extent=(8, 8, 1),
        aspects="COLOR",
        layers=1,
    )
    needs = device.GetImageMemoryRequirements(image)
    dedicated = Vk.MemoryDedicatedAllocateInfo(image=image)
    index = gpu.memory_types("HOST_VISIBLE HOST_COHERENT")[0]
    device.BindImageMemory(
        image,
        memory := device.AllocateMemory(pNext=[dedicated], allocationSize=needs["size"], memoryTypeIndex=index),
        0,
    )
    layout, mapped = device.GetImageSubresourceLayout(image, ("COLOR", 0, 0)), gpu.map(memory, needs["size"])
    for index, row in enumerate(texels):
        mapped[layout["offset"] + index * layout["rowPitch"] :][:32] = row.ravel()
    with gpu.commands() as commands:
        gpu.change_layout(commands, image, "PREINITIALIZED", "GENERAL")
    same(gpu.read(image), texels)


@scenario
def every_mappable_type_is_flushed_and_invalidated(gpu):
    device, data = gpu.device, noise(256)
    for index in gpu.memory_types("HOST_VISIBLE"):
        buffer, memory = (
            device.CreateBuffer(size=1024, usage="TRANSFER_SRC TRANSFER_DST"),
            device.AllocateMemory(allocationSize=1024, memoryTypeIndex=index),
        )
        device.BindBufferMemory(buffer, memory, 0)
        mapped = gpu.map(memory, 768, 256)
        mapped[:256] = data
        device.FlushMappedMemoryRanges(memory=memory, offset=256, size=256)
        with gpu.commands() as commands:
            commands.CmdCopyBuffer(buffer, buffer, [(256, 768, 256)])
        device.InvalidateMappedMemoryRanges(memory=memory, offset=768, size="WHOLE_SIZE")
        same(mapped[512:], data)


@scenario(only_vkemu="lavapipe has no budget", validated=False)
def the_budget_counts_what_is_allocated(gpu):
    def usage():
        found = gpu.physical.GetPhysicalDeviceMemoryProperties2(pNext=[Vk.PhysicalDeviceMemoryBudgetPropertiesEXT()])
        assert found["heapBudget"][0] and not found["heapBudget"][-1]
        return sum(found["heapUsage"])

    before, memory = usage(), gpu.device.AllocateMemory(allocationSize=1 << 20)
    assert usage() - before >= 1 << 20 == gpu.device.GetDeviceMemoryCommitment(memory)
    gpu.device.FreeMemory(memory)
    assert usage() == before


@scenario
def private_data_belongs_to_one_object_and_slot(gpu):
    device = gpu.device
    slots, fence = [device.CreatePrivateDataSlot() for _ in range(2)], device.CreateFence()
    owners = [("FENCE", fence), ("DEVICE", device), ("QUEUE", gpu.queue), ("COMMAND_BUFFER", gpu.command_buffer())]
    for index, owner in enumerate(owners):
        device.SetPrivateData(*owner, slots[0], 2**63 + index)
    assert [[device.GetPrivateData(*owner, slot) for owner in owners] for slot in slots] == [
        [2**63 + each for each in range(4)],
        [0] * 4,
    ]
    device.DestroyFence(fence)
    assert device.GetPrivateData("FENCE", device.CreateFence(), slots[0]) == 0


@scenario(only_vkemu="lavapipe refuses some of the names")
def anything_can_be_named_and_labelled(gpu):
    device, adder, canvas = gpu.device, Adder(gpu), Canvas(gpu)
    with gpu.recording() as first:
        first.CmdBeginDebugUtilsLabelEXT(pLabelName="across two buffers")
        first.CmdInsertDebugUtilsLabelEXT(pLabelName="a mark")
    with gpu.recording() as second:
        adder.add(second, 1)
        second.CmdEndDebugUtilsLabelEXT()
        gpu.barrier(second)
    named = [("DEVICE", device), ("QUEUE", gpu.queue), ("COMMAND_BUFFER", second), ("DESCRIPTOR_SET", adder.set)]
    kinds = {
        name[len("VK_OBJECT_TYPE_") :].replace("_", ""): value
        for name, value in registry().enums["VkObjectType"].items()
    }
    for kind, handle in named + [(kinds[kind[2:].upper()], handle) for handle, kind in device.made.items()]:
        for name in ("naïve", "", None):
            device.SetDebugUtilsObjectNameEXT(objectType=kind, objectHandle=handle, pObjectName=name)
    device.SetDebugUtilsObjectTagEXT(objectType="IMAGE", objectHandle=canvas.image, pTag=b"tag")
    gpu.queue.QueueBeginDebugUtilsLabelEXT(pLabelName="frame")
    gpu.queue.QueueInsertDebugUtilsLabelEXT(pLabelName="now")
    gpu.run(first, second)
    gpu.queue.QueueEndDebugUtilsLabelEXT()
    same(adder.words, 1)


@scenario(validated=False)  # For the conversion, whose feature is off.
def destroying_null_does_nothing(gpu):
    owners = [*VERSIONS, *gpu.extensions]
    names = [name for owner in owners for name in registry().required(owner, "command") if name.startswith("vkDestroy")]
    of_device = [name[2:] for name in names if len(registry().command(name)[1]) == 3]
    assert len(of_device) >= 20
    for name in [*of_device, "FreeMemory"]:
        getattr(gpu.device, name)(None)


@scenario(only_vkemu="this lavapipe has no headless surface", validated=False)
def a_headless_swapchain_presents(gpu):
    names = ["VK_KHR_surface", "VK_EXT_headless_surface", "VK_KHR_get_surface_capabilities2"]
    instance = gpu.loader.CreateInstance(pApplicationInfo={"apiVersion": VULKAN_1_3}, ppEnabledExtensionNames=names)
    (physical,), surface = instance.EnumeratePhysicalDevices(), instance.CreateHeadlessSurfaceEXT()
    assert physical.GetPhysicalDeviceSurfaceSupportKHR(0, surface)
    limits, formats = (
        physical.GetPhysicalDeviceSurfaceCapabilitiesKHR(surface),
        physical.GetPhysicalDeviceSurfaceFormatsKHR(surface),
    )
    assert limits == physical.GetPhysicalDeviceSurfaceCapabilities2KHR({"surface": surface})["surfaceCapabilities"]
    assert formats == [
        each["surfaceFormat"] for each in physical.GetPhysicalDeviceSurfaceFormats2KHR({"surface": surface})
    ]
    assert number("VkPresentModeKHR", "FIFO") in physical.GetPhysicalDeviceSurfacePresentModesKHR(surface)
    assert len(physical.GetPhysicalDevicePresentRectanglesKHR(surface)) == 1
    device = physical.CreateDevice(
        pQueueCreateInfos=[{"pQueuePriorities": [1]}], ppEnabledExtensionNames=["VK_KHR_swapchain"]
    )
    assert (
        device.GetDeviceGroupPresentCapabilitiesKHR()["modes"]
        == device.GetDeviceGroupSurfacePresentModesKHR(surface)
        == 1
    )
    images = {
        "imageFormat": formats[0]["format"],
        "imageExtent": SIZE,
        "imageArrayLayers": 1,
        "imageUsage": "COLOR_ATTACHMENT",
    }
    swapchain = device.CreateSwapchainKHR(
        surface=surface, minImageCount=3, preTransform=1, compositeAlpha=1, presentMode="FIFO", **images
    )
    images, fences = device.GetSwapchainImagesKHR(swapchain), [device.CreateFence() for _ in range(2)]
    indices = [device.AcquireNextImageKHR(swapchain, 10**9, None, fences[0])]
    indices.append(device.AcquireNextImage2KHR(swapchain=swapchain, timeout=10**9, fence=fences[1], deviceMask=1))
    assert device.WaitForFences(fences, 1, 10**10) == "SUCCESS" and len(set(indices)) == 2
    (commands,) = device.AllocateCommandBuffers(commandPool=device.CreateCommandPool(), commandBufferCount=1)
    commands.BeginCommandBuffer()
    gpu.change_layout(commands, Object(images[indices[1]], aspects="COLOR"), "UNDEFINED", "PRESENT_SRC")
    commands.EndCommandBuffer()
    queue, drawn, results = device.GetDeviceQueue(0, 0), device.CreateSemaphore(), np.int32([-1])
    queue.QueueSubmit([{"pCommandBuffers": [commands], "pSignalSemaphores": [drawn]}], None)
    queue.QueuePresentKHR(pWaitSemaphores=[drawn], pSwapchains=[swapchain], pImageIndices=indices[1:], pResults=results)
    assert results[0] == 0
    device.DeviceWaitIdle()
    device.destroy_all()
    device.DestroyDevice()
    instance.destroy_all()
    instance.DestroyInstance()
