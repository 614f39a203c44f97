"""The device, which makes every other object."""

from __future__ import annotations

import itertools
import os
import weakref
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from vkemu.api.base import as_bytes, member, traced, usable, whole_number
from vkemu.api.buffer import Buffer, BufferView
from vkemu.api.command_buffer import CommandBuffer
from vkemu.api.descriptors import Descriptor, DescriptorBinding, DescriptorSet, DescriptorSetLayout, PipelineLayout
from vkemu.api.graphics_pipeline import GraphicsPipeline
from vkemu.api.image import Image, ImageView, Sampler
from vkemu.api.memory import HEAPS, HOST_MEMORY, MEMORY_TYPES, DeviceMemory, MemoryHeap, find_memory_type
from vkemu.api.pipeline import ComputePipeline
from vkemu.api.pipeline_state import checked_state
from vkemu.api.queue import Fence, Queue
from vkemu.api.render_pass import Attachment, Framebuffer, RenderPass
from vkemu.api.shader import EntryPoint, ShaderModule
from vkemu.disk_cache import cache_folder
from vkemu.errors import ValidationError
from vkemu.hw.spec.binary import Stage
from vkemu.hw.spec.profile import DEFAULT_PROFILE, load_profile
from vkemu.kmd.physical import Heap
from vkemu.trace import Tracer
from vkemu.umd import vk
from vkemu.umd.descriptors import encode_sampler
from vkemu.umd.driver import UserDriver
from vkemu.umd.pipeline_state import Blend, DepthTest, FixedState, VertexBinding
from vkemu.umd.shaders import CompilerSettings

MAX_THREADS = 256


class Device:
    """An emulated GPU with its two drivers.

    `gpu` is a built-in profile's name or a TOML file, and `settings` overrides its keys. `threads`
    defaults to all the host's cores. With `validate`, a call that breaks a rule raises ValidationError.
    `pipeline_cache` is a folder for compiled shaders: True for the user's own, False for none.
    """

    def __init__(
        self,
        *,
        gpu: str | os.PathLike[str] = DEFAULT_PROFILE,
        settings: Mapping[str, object] | None = None,
        threads: int | None = None,
        validate: bool = True,
        tracer: Tracer | None = None,
        pipeline_cache: str | os.PathLike[str] | bool = True,
        optimise: bool = True,
    ) -> None:
        threads = None if threads is None else whole_number("Device", "threads", threads, 1, MAX_THREADS)
        if isinstance(pipeline_cache, bool):
            pipeline_cache = pipeline_cache and cache_folder() / "pipelines"
        compiler = CompilerSettings(
            load_profile(gpu, settings), Path(pipeline_cache) if pipeline_cache else None, optimise
        )
        self._driver, self._validate = UserDriver(compiler, threads, tracer), validate
        # The collector may run on any thread, under any lock, so it must not wait for the GPU's threads.
        weakref.finalize(self, self._driver.kernel.close, wait=False)
        self._command_ids, self._label_counts = itertools.count(), Counter[str]()
        sizes = self._driver.kernel.memory.sizes
        self.memory_heaps = tuple(MemoryHeap(sizes[heap], vk.MemoryHeapFlag(heap is Heap.VRAM)) for heap in HEAPS)
        self.memory_types = MEMORY_TYPES
        self.queue = Queue(self)

    def counters(self) -> dict[str, int]:
        """Totals of the hardware's events so far. Wait for the queue first, to get whole submissions."""
        return self._driver.kernel.counters()

    def close(self) -> None:
        """Stop the GPU's threads, abandoning any work that is still running."""
        self._driver.kernel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def find_memory_type(self, properties: vk.MemoryProperty) -> int:
        """The index of the first memory type that has all the properties."""
        return find_memory_type(properties)

    @traced
    def allocate_memory(self, *, size: int, memory_type: int, label: str | None = None) -> DeviceMemory:
        return DeviceMemory(self, size, memory_type, label)

    @traced
    def create_buffer(
        self,
        *,
        usage: vk.BufferUsage,
        size: int | None = None,
        data: Any = None,
        memory: vk.MemoryProperty | None = HOST_MEMORY,
        label: str | None = None,
    ) -> Buffer:
        """Give a size, or data to start with. It gets its own memory; with `memory=None`, none until `bind_memory`."""
        if size is None and data is None:
            raise ValidationError("create_buffer: give it a size or data.")
        buffer = Buffer(self, as_bytes("create_buffer", data).size if size is None else size, usage, memory, label)
        if data is not None:
            buffer.write(data)
        return buffer

    @traced
    def create_buffer_view(
        self, buffer: Buffer, *, format: vk.Format, offset: int = 0, size: int | None = None, label: str | None = None
    ) -> BufferView:
        return BufferView(self, buffer, format, offset, size, label)

    @traced
    def create_image(
        self,
        *,
        size: Sequence[int],
        format: vk.Format,
        usage: vk.ImageUsage,
        mip_levels: int = 1,
        array_layers: int = 1,
        memory: vk.MemoryProperty | None = vk.MemoryProperty.DEVICE_LOCAL,
        label: str | None = None,
    ) -> Image:
        """`size` has one to three sides. `memory` is as for `create_buffer`."""
        return Image(self, size, format, usage, mip_levels, array_layers, memory, label)

    @traced
    def create_image_view(
        self, image: Image, *, base_mip_level: int = 0, level_count: int | None = None, label: str | None = None
    ) -> ImageView:
        return ImageView(self, image, base_mip_level, level_count, label)

    @traced
    def create_sampler(
        self,
        *,
        mag_filter: vk.Filter = vk.Filter.LINEAR,
        min_filter: vk.Filter = vk.Filter.LINEAR,
        mipmap_mode: vk.SamplerMipmapMode = vk.SamplerMipmapMode.LINEAR,
        address_mode_u: vk.SamplerAddressMode = vk.SamplerAddressMode.REPEAT,
        address_mode_v: vk.SamplerAddressMode = vk.SamplerAddressMode.REPEAT,
        address_mode_w: vk.SamplerAddressMode = vk.SamplerAddressMode.REPEAT,
        compare_op: vk.CompareOp = vk.CompareOp.NEVER,
        mip_lod_bias: float = 0.0,
        min_lod: float = 0.0,
        max_lod: float = 1000.0,
        label: str | None = None,
    ) -> Sampler:
        call = "create_sampler"
        if not min_lod <= max_lod:
            self._report(
                f"{call}: min_lod ({min_lod}) is above max_lod ({max_lod}).", "VUID-VkSamplerCreateInfo-maxLod-01973"
            )
        descriptor = encode_sampler(
            (member(call, vk.Filter, mag_filter), member(call, vk.Filter, min_filter)),
            member(call, vk.SamplerMipmapMode, mipmap_mode),
            [member(call, vk.SamplerAddressMode, each) for each in (address_mode_u, address_mode_v, address_mode_w)],
            member(call, vk.CompareOp, compare_op),
            mip_lod_bias,
            (min_lod, max_lod),
        )
        return Sampler(self, descriptor, label)

    @traced
    def create_shader_module(
        self,
        code: bytes | str | os.PathLike[str] | None = None,
        *,
        assembly: str | None = None,
        label: str | None = None,
    ) -> ShaderModule:
        """From SPIR-V, from the path of a `.spv` file, or from text in the GPU's own assembly language."""
        return ShaderModule(self, code, assembly, label)

    @traced
    def create_descriptor_set_layout(
        self, bindings: Sequence[DescriptorBinding], *, label: str | None = None
    ) -> DescriptorSetLayout:
        """Every binding is visible to every stage."""
        return DescriptorSetLayout(self, bindings, label)

    @traced
    def create_pipeline_layout(
        self, *, set_layouts: Sequence[DescriptorSetLayout] = (), push_constant_size: int = 0, label: str | None = None
    ) -> PipelineLayout:
        return PipelineLayout(self, set_layouts, push_constant_size, label)

    @traced
    def create_descriptor_set(
        self,
        layout: DescriptorSetLayout,
        descriptors: Mapping[int, Descriptor] | None = None,
        *,
        label: str | None = None,
    ) -> DescriptorSet:
        """`descriptors` are written to it, by binding."""
        created = DescriptorSet(self, layout, label)
        for binding, descriptor in (descriptors or {}).items():
            created.write(binding, descriptor)
        return created

    @traced
    def create_render_pass(self, attachments: Sequence[Attachment], *, label: str | None = None) -> RenderPass:
        return RenderPass(self, attachments, label)

    @traced
    def create_framebuffer(
        self, render_pass: RenderPass, views: Sequence[ImageView], *, label: str | None = None
    ) -> Framebuffer:
        return Framebuffer(self, render_pass, views, label)

    @traced
    def create_graphics_pipeline(
        self,
        *,
        vertex: ShaderModule | EntryPoint,
        render_pass: RenderPass,
        fragment: ShaderModule | EntryPoint | None = None,
        layout: PipelineLayout | None = None,
        vertex_bindings: Sequence[VertexBinding] = (),
        topology: vk.PrimitiveTopology = vk.PrimitiveTopology.TRIANGLE_LIST,
        cull_mode: vk.CullMode = vk.CullMode.NONE,
        front_face: vk.FrontFace = vk.FrontFace.COUNTER_CLOCKWISE,
        depth_test: DepthTest | None = None,
        blend: Blend | Sequence[Blend] | None = None,
        blend_constants: Sequence[float] = (0.0, 0.0, 0.0, 0.0),
        label: str | None = None,
    ) -> GraphicsPipeline:
        """Without a `layout`, the shaders imply one. `blend` is for all colour attachments, or a list for each."""
        call = "create_graphics_pipeline"
        colors = len(usable(self, call, render_pass, RenderPass)._color_formats)
        blends = blend if isinstance(blend, Sequence) else [blend or Blend(enable=False)] * colors
        whole_number(call, "the number of blend states", len(blends), colors, colors)
        fixed = checked_state(
            FixedState(vertex_bindings, topology, cull_mode, front_face, depth_test, blends, blend_constants)
        )
        stages = {Stage.VERTEX: vertex} | ({} if fragment is None else {Stage.FRAGMENT: fragment})
        return GraphicsPipeline(self, stages, render_pass, layout, fixed, label)

    @traced
    def create_compute_pipeline(
        self, shader: ShaderModule | EntryPoint, *, layout: PipelineLayout | None = None, label: str | None = None
    ) -> ComputePipeline:
        """Without a `layout`, the shader implies one."""
        return ComputePipeline(self, shader, layout, label)

    @traced
    def create_command_buffer(self, *, label: str | None = None) -> CommandBuffer:
        return CommandBuffer(self, label)

    @traced
    def create_fence(self, *, signaled: bool = False, label: str | None = None) -> Fence:
        return Fence(self, signaled, label)

    def _report(self, message: str, rule: str | None = None) -> None:
        """The sink for mistakes after which a call could go on. Those that stop it raise at once."""
        if self._validate:
            raise ValidationError(message, rule=rule)

    def _next_label(self, kind: str) -> str:
        self._label_counts[kind] += 1
        return f"unnamed {self._label_counts[kind]}"
