"""The device, which makes every other object."""

from __future__ import annotations

import itertools
import os
import weakref
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from vkemu.api.base import traced, whole_number
from vkemu.api.command_buffer import CommandBuffer
from vkemu.api.descriptors import PipelineLayout
from vkemu.api.graphics_factory import GraphicsFactory
from vkemu.api.memory import HEAPS, LAZY_MEMORY, MEMORY_TYPES, DeviceMemory, MemoryHeap, find_memory_type
from vkemu.api.pipeline import ComputePipeline
from vkemu.api.query_pool import QueryPool
from vkemu.api.queue import Fence, Queue
from vkemu.api.resource_factory import ResourceFactory
from vkemu.api.shader import EntryPoint, ShaderModule
from vkemu.disk_cache import cache_folder
from vkemu.errors import ValidationError
from vkemu.hw.spec.profile import DEFAULT_PROFILE, load_profile
from vkemu.kmd.physical import Heap
from vkemu.trace import Tracer
from vkemu.umd import vk
from vkemu.umd.driver import UserDriver
from vkemu.umd.shaders import CompilerSettings

MAX_THREADS = 256


class Device(ResourceFactory, GraphicsFactory):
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
        self.memory_types = MEMORY_TYPES + (LAZY_MEMORY,) * compiler.profile.tiled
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
        return find_memory_type(self.memory_types, properties)

    @traced
    def allocate_memory(self, *, size: int, memory_type: int, label: str | None = None) -> DeviceMemory:
        return DeviceMemory(self, size, memory_type, label)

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
    def create_compute_pipeline(
        self,
        shader: ShaderModule | EntryPoint,
        *,
        layout: PipelineLayout | None = None,
        robust_buffer_access: bool = False,
        label: str | None = None,
    ) -> ComputePipeline:
        """Without a `layout`, the shader implies one. With `robust_buffer_access`, buffers may be too short for it."""
        return ComputePipeline(self, shader, layout, robust_buffer_access, label)

    @traced
    def create_command_buffer(self, *, secondary: bool = False, label: str | None = None) -> CommandBuffer:
        """A secondary buffer is not submitted: another runs it, with `execute_commands`."""
        return CommandBuffer(self, label, secondary)

    @traced
    def create_query_pool(
        self,
        type: vk.QueryType,
        count: int,
        *,
        statistics: vk.QueryPipelineStatistic | None = None,
        label: str | None = None,
    ) -> QueryPool:
        """For pipeline statistics, `statistics` says which. Each query must be reset before it is used."""
        return QueryPool(self, type, count, statistics, label)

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
