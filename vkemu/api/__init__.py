"""Vulkan's objects and their validation. The top-level package offers these names as its own."""

from vkemu.api.barriers import BufferBarrier, ImageBarrier, MemoryBarrier
from vkemu.api.buffer import Buffer, BufferRange, BufferView
from vkemu.api.command_buffer import CommandBuffer
from vkemu.api.descriptors import DescriptorBinding, DescriptorSet, DescriptorSetLayout, PipelineLayout
from vkemu.api.device import Device
from vkemu.api.graphics_pipeline import GraphicsPipeline
from vkemu.api.image import Image, ImageView, Sampler
from vkemu.api.memory import DeviceMemory, MemoryHeap, MemoryRequirements, MemoryType
from vkemu.api.pipeline import ComputePipeline, Pipeline
from vkemu.api.queue import Fence, Queue
from vkemu.api.render_pass import Attachment, Framebuffer, RenderPass
from vkemu.api.shader import EntryPoint, ShaderModule
from vkemu.errors import DeviceLostError, Error, InputError, OutOfMemoryError, UnsupportedError, ValidationError
from vkemu.trace import Event, Tracer
from vkemu.umd.pipeline_state import Blend, DepthTest, VertexAttribute, VertexBinding
from vkemu.umd.vk import (
    Access,
    AttachmentLoadOp,
    AttachmentStoreOp,
    BlendFactor,
    BlendOp,
    BufferUsage,
    ColorComponent,
    CompareOp,
    CullMode,
    DescriptorType,
    Filter,
    Format,
    FrontFace,
    ImageLayout,
    ImageUsage,
    IndexType,
    MemoryHeapFlag,
    MemoryProperty,
    PipelineStage,
    PrimitiveTopology,
    SamplerAddressMode,
    SamplerMipmapMode,
    ShaderStage,
    VertexInputRate,
)

__all__ = [
    "Access",
    "Attachment",
    "AttachmentLoadOp",
    "AttachmentStoreOp",
    "Blend",
    "BlendFactor",
    "BlendOp",
    "Buffer",
    "BufferBarrier",
    "BufferRange",
    "BufferUsage",
    "BufferView",
    "ColorComponent",
    "CommandBuffer",
    "CompareOp",
    "ComputePipeline",
    "CullMode",
    "DepthTest",
    "DescriptorBinding",
    "DescriptorSet",
    "DescriptorSetLayout",
    "DescriptorType",
    "Device",
    "DeviceLostError",
    "DeviceMemory",
    "EntryPoint",
    "Error",
    "Event",
    "Fence",
    "Filter",
    "Format",
    "Framebuffer",
    "FrontFace",
    "GraphicsPipeline",
    "Image",
    "ImageBarrier",
    "ImageLayout",
    "ImageUsage",
    "ImageView",
    "IndexType",
    "InputError",
    "MemoryBarrier",
    "MemoryHeap",
    "MemoryHeapFlag",
    "MemoryProperty",
    "MemoryRequirements",
    "MemoryType",
    "OutOfMemoryError",
    "Pipeline",
    "PipelineLayout",
    "PipelineStage",
    "PrimitiveTopology",
    "Queue",
    "RenderPass",
    "Sampler",
    "SamplerAddressMode",
    "SamplerMipmapMode",
    "ShaderModule",
    "ShaderStage",
    "Tracer",
    "UnsupportedError",
    "ValidationError",
    "VertexAttribute",
    "VertexBinding",
    "VertexInputRate",
]
