"""The device, which makes every other object."""

from __future__ import annotations

import itertools
import os
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self

from vkemu.api import capabilities, imposing
from vkemu.api.base import instance, member, switch, traced, usable
from vkemu.api.capturing import picture_of
from vkemu.api.command_buffer import CommandBuffer
from vkemu.api.descriptor_layouts import PipelineLayout
from vkemu.api.gpu import Gpu, QueueFamily
from vkemu.api.graphics_factory import GraphicsFactory
from vkemu.api.hazards.stale import StaleRead
from vkemu.api.image import Image
from vkemu.api.inspecting.block import checked_request, inspecting
from vkemu.api.measuring.measurement import Measurement, Meter, measuring
from vkemu.api.memory import DeviceMemory, Resource
from vkemu.api.memory_types import MemoryBudget, find_memory_type, heaps_of, memory_heaps_of, memory_types_of
from vkemu.api.pipeline import ComputePipeline
from vkemu.api.presenting.factory import SwapchainFactory
from vkemu.api.presenting.surface import ShownFrame
from vkemu.api.query_pool import QueryPool
from vkemu.api.queue import Queue
from vkemu.api.ray_factory import RayFactory
from vkemu.api.resource_factory import ResourceFactory
from vkemu.api.shader import EntryPoint, ShaderModule
from vkemu.api.stepping.debugger import Debugger
from vkemu.api.submission_order import SubmissionOrder
from vkemu.api.sync import _Counter
from vkemu.api.sync_factory import SyncFactory, checked_priority
from vkemu.disk_cache import cache_folder
from vkemu.errors import ValidationError
from vkemu.files import check_writable
from vkemu.hw.spec.inspection import Inspection
from vkemu.hw.spec.profile import DEFAULT_PROFILE
from vkemu.hw.spec.reports import Report
from vkemu.hw.spec.wave_log import WaveChoice
from vkemu.kmd.address_space import DEFAULT_PRIORITY
from vkemu.kmd.context import Context
from vkemu.kmd.queues import RingQueue
from vkemu.trace import Tracer
from vkemu.umd import vk
from vkemu.umd.driver import UserDriver
from vkemu.umd.shaders import CompilerSettings


class Device(ResourceFactory, GraphicsFactory, RayFactory, SwapchainFactory, SyncFactory):
    """A context on an emulated GPU, with its own address space and user-mode driver.

    `gpu` is a built-in profile's name, a TOML file, or a `Gpu` to share. `settings` overrides a profile's keys, and
    `threads` defaults to all the host's cores. With `validate`, a call that breaks a rule raises ValidationError.
    `pipeline_cache` is a folder for compiled shaders: True for the user's own, False for none. An engine runs the
    queues of the highest `priority` first. `hazards` says what a missing barrier or semaphore does: by default, with
    `validate`, it is a warning on the `vkemu` logger. With `timed`, the GPU counts cycles, its work overlaps, and its
    caches hold data: a missing barrier then gives stale results. `capture` is a file for `vkemu replay`, which is
    written when the device closes. Until then the GPU runs only while the host waits for it. With `on_error`, a
    mistake after which the call could go on, or a hazard, is handed to that function in place of raising or logging.
    """

    def __init__(
        self,
        *,
        gpu: str | os.PathLike[str] | Gpu = DEFAULT_PROFILE,
        settings: Mapping[str, object] | None = None,
        threads: int | None = None,
        validate: bool = True,
        tracer: Tracer | None = None,
        pipeline_cache: str | os.PathLike[str] | bool = True,
        optimise: bool = True,
        priority: int = 0,
        hazards: Literal["warn", "raise", "ignore"] | None = None,
        timed: bool = False,
        capture: str | os.PathLike[str] | None = None,
        on_error: Callable[[ValidationError], object] | None = None,
    ) -> None:
        if not (on_error is None or callable(on_error)):
            raise ValidationError(f"Device: on_error must be a function that takes the error, not {on_error!r}.")
        self._on_error = on_error
        if hazards not in (None, "warn", "raise", "ignore"):
            raise ValidationError(f"Device: hazards must be 'warn', 'raise' or 'ignore', not {hazards!r}.")
        self._hazards = hazards or ("warn" if validate else "ignore")
        if isinstance(gpu, Gpu) and (settings is not None or threads is not None):
            raise ValidationError("Device: a shared Gpu has its own settings and threads. Give them to the Gpu.")
        if switch("Device", "timed", timed) and isinstance(gpu, Gpu) and not gpu._kernel.is_timed:
            raise ValidationError("Device: all the devices of a shared Gpu have its mode. Give timed=True to the Gpu.")
        capture = None if capture is None else _capture_path(capture, gpu)
        tracer = None if tracer is None else instance("Device", "tracer", tracer, Tracer)
        self.priority = checked_priority("Device", priority)
        self.gpu = (
            gpu
            if isinstance(gpu, Gpu)
            else Gpu(gpu, settings=settings, threads=threads, tracer=tracer, timed=timed, _captures=bool(capture))
        )
        if isinstance(pipeline_cache, bool):
            pipeline_cache = pipeline_cache and cache_folder() / "pipelines"
        compiler = CompilerSettings(self.gpu._profile, Path(pipeline_cache) if pipeline_cache else None, optimise)
        self._driver, self._validate = UserDriver(self.gpu._kernel, compiler, tracer or self.gpu._tracer), validate
        context = self._driver.context
        self._close_when_dropped = weakref.finalize(self, _close_elsewhere, context)
        self._close_when_dropped.atexit = False
        self._recorder = recorder = self.gpu._kernel.recorder if capture else None
        self._save_capture = weakref.finalize(self, recorder.save, capture) if recorder and capture else lambda: None
        self._command_ids, self._label_counts = itertools.count(), Counter[str]()
        self._heaps, self.memory_types = heaps_of(compiler.profile), memory_types_of(compiler.profile)
        self.memory_heaps = memory_heaps_of(compiler.profile)
        self._order, self._queues = SubmissionOrder(self), list[Queue]()
        self._built_in_queues: dict[QueueFamily, Queue] = {}
        self._counters_by_address = weakref.WeakValueDictionary[int, _Counter]()
        self._placed_resources = weakref.WeakKeyDictionary[Resource, None]()  # In the order of their `bind_memory`.
        context.name_value = partial(_name_value, weakref.ref(self))
        context.name_command = partial(_name_command, weakref.ref(self))
        self._report_listeners: list[Callable[[RingQueue, Report], None]] = [self._order.take_report]
        self._swapchain_listeners: list[Callable[[], None]] = []
        self._frame_listeners: list[Callable[[ShownFrame], None]] = []
        self._meters: set[Meter] = set()
        self._inspections: set[Inspection] = set()
        context.on_report = partial(_hand_on_report, weakref.ref(self))
        self.queue = self._built_in_queue(QueueFamily.GRAPHICS)
        self.gpu._devices.add(self)
        if imposing.current:
            imposing.current.devices.append((self.gpu._profile.clock_mhz, context.counters))

    @property
    def timed(self) -> bool:
        """Whether the GPU is in timed mode. Setting it waits for this device's work; a shared GPU must then be idle."""
        return self.gpu._kernel.is_timed

    @timed.setter
    def timed(self, timed: bool) -> None:
        if switch("Device", "timed", timed) != self.timed:
            if self._meters:
                raise ValidationError("Device: fast mode has no clock, so it cannot start inside `with measure()`.")
            if self._inspections:
                raise ValidationError("Device: fast mode cannot be inspected, so it cannot start in `with inspect()`.")
            self.wait_idle()
            self.gpu._kernel.set_timed(bool(timed))

    @property
    def tracer(self) -> Tracer | None:
        """Setting it waits for this device's work. On a shared GPU, it then gets the other devices' work too."""
        return self._driver.tracer

    @tracer.setter
    def tracer(self, tracer: Tracer | None) -> None:
        if tracer is not None:
            instance("Device", "tracer", tracer, Tracer).clock_mhz = self.gpu._profile.clock_mhz
        if not self._driver.context.lost:
            self.wait_idle()
        self._driver.tracer = tracer
        self.gpu._kernel.set_tracer(tracer or self.gpu._tracer)

    @property
    def features(self) -> frozenset[str]:
        """The members of Vulkan's feature structures that are true, by their C names. All are always enabled."""
        return capabilities.features(self.gpu._profile)

    @property
    def limits(self) -> dict[str, Any]:
        """The members of Vulkan's limits and property structures, by their C names."""
        return capabilities.properties(self.gpu._profile)

    @property
    def extensions(self) -> dict[str, int]:
        """The Vulkan extensions that it implements, each with its revision."""
        return capabilities.device_extensions(self.gpu._profile)

    @property
    def cooperative_matrix_properties(self) -> tuple[capabilities.CooperativeMatrixProperties, ...]:
        """The shapes and types of the products that shaders can ask of the matrix unit."""
        return capabilities.cooperative_matrix_properties(self.gpu._profile)

    @property
    def fragment_shading_rates(self) -> dict[tuple[int, int], int]:
        """Each fragment size, from the largest, with the sum of the sample counts that it can have."""
        return capabilities.fragment_shading_rates()

    @property
    def timestamp_period(self) -> float:
        """The nanoseconds in one tick of a timestamp query."""
        return 1000 / self.gpu._profile.clock_mhz

    @property
    def stale_reads(self) -> list[StaleRead]:
        """The latest reads that got the wrong bytes in timed mode, once for each pair of commands, the oldest first."""
        with self._order.lock:
            self._order.read_reports()
            return list(self._order.observer.stale_reads.values())

    def counters(self) -> dict[str, int]:
        """Totals of this device's events so far. Wait for its queues first, to get whole submissions."""
        return self._driver.context.counters()

    def measure(self) -> AbstractContextManager[Measurement]:
        """In timed mode, measure the work that is submitted in a `with` block. Leaving the block waits for it."""
        return measuring(self)

    def inspect(
        self,
        *,
        pixel: tuple[int, int] | None = None,
        wave: WaveChoice | None = None,
        attachments: bool = True,
        heat_maps: bool = True,
        shaders: bool = True,
        memory_mib: int = 512,
    ) -> AbstractContextManager[Inspection]:
        """Look inside the work that is submitted in a `with` block, which runs in timed mode. Leaving it waits.

        `pixel` asks for a pixel's history, and `wave` for a wave's log. Attachments and heat maps take at most
        `memory_mib`, and the earliest passes make room for later ones.
        """
        switches = {"attachments": attachments, "heat_maps": heat_maps, "shaders": shaders}
        return inspecting(self, checked_request(pixel, wave, memory_mib, **switches))

    def pause(self) -> Debugger:
        """Stop the GPU, to step it one packet at a time and look inside. Submissions then wait in their rings."""
        return Debugger(self)

    @property
    def is_paused(self) -> bool:
        """By this device, or by another that shares its GPU."""
        return self.gpu._kernel.pause is not None

    def mark_picture(self, image: Image) -> None:
        """If the device is capturing, wait for its work, and have the image as it is then be the replay's picture."""
        picture = picture_of("mark_picture", usable(self, "mark_picture", image, Image))
        if self._recorder:
            self.wait_idle()
            self._recorder.record(picture)

    def close(self) -> None:
        """Abandon any work that is still running, and give back the memory that the host cannot map."""
        self._close_when_dropped.detach()
        try:
            self._save_capture()
        finally:
            self._driver.context.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def find_memory_type(self, properties: vk.MemoryProperty) -> int:
        """The index of the first memory type that has all the properties."""
        return find_memory_type(self.memory_types, properties)

    def memory_budget(self) -> tuple[MemoryBudget, ...]:
        """For each heap, how many bytes this device has in it, and how many it could have with nothing evicted."""
        context = self._driver.context
        return tuple(MemoryBudget(*context.memory.budget(context.space, heap)) for heap in self._heaps)

    @traced
    def allocate_memory(
        self,
        *,
        size: int,
        memory_type: int = 0,
        priority: float = DEFAULT_PRIORITY,
        managed: bool = False,
        label: str | None = None,
    ) -> DeviceMemory:
        """What has a lower `priority`, from 0 to 1, is evicted first. `managed` memory moves by the page."""
        return DeviceMemory(self, size, memory_type, label, priority=priority, managed=managed)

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
    def create_command_buffer(
        self, *, secondary: bool = False, family: QueueFamily | None = None, label: str | None = None
    ) -> CommandBuffer:
        """A secondary buffer is not submitted: another runs it, with `execute_commands`.

        Without a `family`, it can go to any queue that can do its commands, but it cannot transfer ownership.
        """
        family = None if family is None else member("create_command_buffer", QueueFamily, family)
        return CommandBuffer(self, label, secondary, family)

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

    def _report(self, message: str, rule: str | None = None) -> None:
        """The sink for mistakes after which a call could go on. Those that stop it raise at once."""
        if self._validate:
            if self._on_error is None:
                raise ValidationError(message, rule=rule)
            self._on_error(ValidationError(message, rule=rule))

    def _next_label(self, kind: str) -> str:
        self._label_counts[kind] += 1
        return f"unnamed {self._label_counts[kind]}"


def _capture_path(capture: object, gpu: object) -> Path:
    if not isinstance(capture, (str, os.PathLike)):
        raise ValidationError(f"Device: capture must be the path of a file, not {capture!r}.")
    if isinstance(gpu, Gpu):
        raise ValidationError("Device: a capture is of a whole GPU from its start, so it cannot be of a shared Gpu.")
    check_writable(os.fspath(capture) or ".")
    return Path(capture).absolute()


def _close_elsewhere(context: Context) -> None:
    """The collector may run on any thread, under any lock."""
    threading.Thread(target=context.close, daemon=True).start()


def _hand_on_report(reference: weakref.ref[Device], queue: RingQueue, report: Report) -> None:
    for listener in device._report_listeners.copy() if (device := reference()) else ():
        listener(queue, report)


def _name_value(reference: weakref.ref[Device], address: int, value: int) -> str | None:
    counter = (device := reference()) and device._counters_by_address.get(address)
    return counter._describe_wait(value) if counter else None


def _name_command(reference: weakref.ref[Device], command: int) -> str | None:
    queues = device._queues.copy() if (device := reference()) else []
    return next(filter(None, (queue._name_command(command) for queue in queues)), None)
