"""An instance and a device with every feature on, and the chores that most programs share."""

import contextlib
import ctypes

import numpy as np

from tests.vulkan_client.calls import Loader
from tests.vulkan_client.pipelines import Pipelines
from tests.vulkan_client.registry import registry
from tests.vulkan_client.values import Named, Vk, c_type, number, to_python

VULKAN_1_3 = 1 << 22 | 3 << 12
EXTENSIONS = """
    EXT_conditional_rendering EXT_index_type_uint8 EXT_load_store_op_none EXT_memory_budget EXT_multi_draw
    KHR_acceleration_structure KHR_deferred_host_operations KHR_pipeline_library KHR_ray_query KHR_ray_tracing_pipeline
    EXT_mesh_shader KHR_fragment_shading_rate
"""
_BUFFER_USAGE = """
    TRANSFER_SRC TRANSFER_DST UNIFORM_TEXEL_BUFFER STORAGE_TEXEL_BUFFER UNIFORM_BUFFER STORAGE_BUFFER INDEX_BUFFER
    VERTEX_BUFFER INDIRECT_BUFFER SHADER_DEVICE_ADDRESS
"""
_Messenger = ctypes.CFUNCTYPE(ctypes.c_uint32, ctypes.c_int, ctypes.c_int, ctypes.c_size_t, ctypes.c_size_t)


class Object(int):
    """A handle, with what is known of it as attributes."""

    def __new__(cls, handle, **facts):
        self = super().__new__(cls, handle)
        vars(self).update(facts)
        return self


def layers(aspect="COLOR", level=0, first=0, count=1):
    return aspect, level, first, count


def subresources(aspect="COLOR", level=0, levels="REMAINING_MIP_LEVELS", first=0, count="REMAINING_ARRAY_LAYERS"):
    return aspect, level, levels, first, count


def _aspects(format):
    return " ".join(["DEPTH"] * format.startswith(("D", "X8")) + ["STENCIL"] * ("S8_" in format)) or "COLOR"


class Gpu(Pipelines):
    """It has every queue, and those of `extensions` that are offered. The layer's findings go to `complaints`."""

    def __init__(self, *, validated=False, extensions=EXTENSIONS, loader=None):
        self.loader, self.complaints = Loader() if loader is None else loader, []
        self.instance = self.loader.CreateInstance(
            pApplicationInfo={"apiVersion": VULKAN_1_3},
            ppEnabledExtensionNames=["VK_EXT_debug_utils"],
            ppEnabledLayerNames=["VK_LAYER_KHRONOS_validation"] * validated,
        )
        if validated:
            self._listen()
        (self.physical,) = self.instance.EnumeratePhysicalDevices()
        offered = {each["extensionName"] for each in self.physical.EnumerateDeviceExtensionProperties(None)}
        self.extensions = sorted(offered & {f"VK_{name}" for name in extensions.split()})
        found = self.physical.GetPhysicalDeviceProperties2(pNext=self._chain("Properties"))
        self.properties = found | found["properties"] | found["properties"]["limits"]
        self.memory_properties = self.physical.GetPhysicalDeviceMemoryProperties()
        self.families = self.physical.GetPhysicalDeviceQueueFamilyProperties()
        self.device = self._create_device()
        self.queue = self.device.GetDeviceQueue(0, 0)

    def _listen(self):
        def note(_severity, _kind, address, _user):
            data = to_python(c_type("VkDebugUtilsMessengerCallbackDataEXT").from_address(address))
            self.complaints.append(ctypes.string_at(data["pMessage"]).decode())
            return 0

        self._messenger = _Messenger(note)
        address = ctypes.cast(self._messenger, ctypes.c_void_p).value
        self.instance.CreateDebugUtilsMessengerEXT(
            messageSeverity="ERROR", messageType="VALIDATION", pfnUserCallback=address
        )

    def _chain(self, what):
        names = [f"VkPhysicalDeviceVulkan1{minor}{what}" for minor in (1, 2, 3)]
        for name in (name for each in self.extensions for name in registry().required(each, "type")):
            if f"VkPhysicalDevice{what}2" in registry().type(name).get("structextends", ""):
                names.append(name)
        return [Named(name, {}) for name in names]

    def _create_device(self):
        chain = self._chain("Features")
        found = self.physical.GetPhysicalDeviceFeatures2(pNext=chain)
        self.features = {name for name, value in (found | found["features"]).items() if value == 1}
        for each in chain:
            each.update(dict.fromkeys(self.features & c_type(each.name).members.keys(), 1))
        queues = [
            {"queueFamilyIndex": index, "pQueuePriorities": [1.0] + [0.0] * (each["queueCount"] - 1)}
            for index, each in enumerate(self.families)
        ]
        return self.physical.CreateDevice(
            pNext=chain,
            pEnabledFeatures=found["features"],
            pQueueCreateInfos=queues,
            ppEnabledExtensionNames=self.extensions,
        )

    def close(self):
        self.tidy()
        self.device.DestroyDevice()
        self.instance.destroy_all()
        self.instance.DestroyInstance()

    def tidy(self):
        """Destroy all that was made on the device."""
        self.device.DeviceWaitIdle()
        self.device.destroy_all()

    def memory_types(self, wanted="", unwanted=""):
        wanted, unwanted = (number("VkMemoryPropertyFlags", each) for each in (wanted, unwanted))
        types = self.memory_properties["memoryTypes"][: self.memory_properties["memoryTypeCount"]]
        return [index for index, each in enumerate(types) if each["propertyFlags"] & (wanted | unwanted) == wanted]

    def allocate(self, requirements, wanted="", unwanted=""):
        index = next(each for each in self.memory_types(wanted, unwanted) if requirements["memoryTypeBits"] >> each & 1)
        addressable = Vk.MemoryAllocateFlagsInfo(flags="DEVICE_ADDRESS")
        return self.device.AllocateMemory(
            pNext=[addressable], allocationSize=requirements["size"], memoryTypeIndex=index
        )

    def map(self, memory, size, offset=0):
        address = self.device.MapMemory(memory, offset, "WHOLE_SIZE", 0)
        return np.frombuffer((ctypes.c_uint8 * size).from_address(address), np.uint8)

    def buffer(self, data, usage="", **members):
        """`array` is its memory, in the shape of `data`. `usage` adds to all those of core Vulkan."""
        device, data = self.device, np.asarray(data)
        buffer = device.CreateBuffer(size=data.nbytes, usage=_BUFFER_USAGE + usage, **members)
        memory = self.allocate(device.GetBufferMemoryRequirements(buffer), "HOST_VISIBLE HOST_COHERENT")
        device.BindBufferMemory(buffer, memory, 0)
        array = self.map(memory, data.nbytes).view(data.dtype).reshape(data.shape)
        array[...] = data
        return Object(buffer, array=array, memory=memory)

    def address(self, buffer):
        return self.device.GetBufferDeviceAddress(buffer=buffer)

    def image(self, format, size, usage="", *, layout="GENERAL", **members):
        """`usage` adds to the transfers."""
        device, extent = self.device, (*size, 1, 1)[:3]
        members = {"mipLevels": 1, "arrayLayers": 1, "samples": 1} | members
        handle = device.CreateImage(
            imageType=f"{len(size)}D",
            format=format,
            extent=extent,
            usage=f"TRANSFER_SRC TRANSFER_DST {usage}",
            **members,
        )
        device.BindImageMemory(handle, self.allocate(device.GetImageMemoryRequirements(handle)), 0)
        image = Object(handle, format=format, extent=extent, aspects=_aspects(format), layers=members["arrayLayers"])
        if layout != "UNDEFINED":
            with self.commands() as commands:
                self.change_layout(commands, image, "UNDEFINED", layout)
        return image

    def view(self, image, **members):
        kind = "3D" if image.extent[2] > 1 else "2D_ARRAY" if image.layers > 1 else "2D"
        usual = {"viewType": kind, "format": image.format, "subresourceRange": subresources(image.aspects)}
        return self.device.CreateImageView(image=image, **usual | members)

    def write(self, image, texels, aspect=None, level=0):
        """All the layers of a level. The image is in the general layout, as for `read`."""
        staging = self.buffer(texels)
        with self.commands() as commands:
            commands.CmdCopyBufferToImage(staging, image, "GENERAL", **self._level(image, aspect, level))
        return image

    def read(self, image, texel="4u1", aspect=None, level=0):
        """By layer or slice, if there are several, and then by row and column. `texel` is a NumPy type."""
        region = self._level(image, aspect, level)
        width, height, depth = region["imageExtent"]
        staging = self.buffer(np.zeros((depth * image.layers, height, width), texel))
        with self.commands() as commands:
            commands.CmdCopyImageToBuffer(image, "GENERAL", staging, **region)
        return (staging.array[0] if len(staging.array) == 1 else staging.array).copy()

    @staticmethod
    def _level(image, aspect, level):
        extent = tuple(max(side >> level, 1) for side in image.extent)
        return {"imageSubresource": layers(aspect or image.aspects, level, 0, image.layers), "imageExtent": extent}

    def command_buffer(self, family=0, level="PRIMARY"):
        """In a pool of its own, so that any thread can record it."""
        pool = self.device.CreateCommandPool(queueFamilyIndex=family, flags="RESET_COMMAND_BUFFER")
        return self.device.AllocateCommandBuffers(commandPool=pool, level=level, commandBufferCount=1)[0]

    @contextlib.contextmanager
    def recording(self, family=0, level="PRIMARY", **begin):
        commands = self.command_buffer(family, level)
        commands.BeginCommandBuffer(**{"pInheritanceInfo": {}} | begin)
        yield commands
        commands.EndCommandBuffer()

    @contextlib.contextmanager
    def commands(self):
        """Runs what the block records, and waits. Later work and the host see all that it wrote."""
        with self.recording() as commands:
            yield commands
            self.barrier(commands)
        self.run(commands)

    def run(self, *command_buffers):
        self.queue.QueueSubmit([{"pCommandBuffers": list(command_buffers)}], None)
        self.queue.QueueWaitIdle()

    @staticmethod
    def barrier(commands):
        memory = {"srcAccessMask": "MEMORY_WRITE", "dstAccessMask": "MEMORY_READ MEMORY_WRITE HOST_READ"}
        commands.CmdPipelineBarrier("ALL_COMMANDS", "ALL_COMMANDS HOST", 0, [memory], [], [])

    @staticmethod
    def change_layout(commands, image, old, new, **members):
        barrier = {"image": image, "oldLayout": old, "newLayout": new, "subresourceRange": subresources(image.aspects)}
        barrier |= {"srcStageMask": "ALL_COMMANDS", "srcAccessMask": "MEMORY_WRITE"}
        barrier |= {"dstStageMask": "ALL_COMMANDS", "dstAccessMask": "MEMORY_READ MEMORY_WRITE"}
        commands.CmdPipelineBarrier2(pImageMemoryBarriers=[barrier | members])
