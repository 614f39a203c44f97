"""Swapchains: images that go round between a program and the display.

The display takes each frame as soon as it is whole, so `present` waits for that, and then the image is free again.
Validation still holds the program to what a slower display would need: a semaphore at each hand-over.
"""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING

from vkemu.api.accesses import Command, ResourceAccess
from vkemu.api.base import DeviceObject, brief, instance, member, switch, traced, usable, whole_number
from vkemu.api.capturing import picture_of
from vkemu.api.hazards.notes import Presenting
from vkemu.api.hazards.steps import extents_of
from vkemu.api.image import Image
from vkemu.api.presenting.surface import (
    MAX_IMAGE_COUNT,
    SURFACE_FORMATS,
    SURFACE_USAGE,
    PresentMode,
    ShownFrame,
    Surface,
    checked_size,
)
from vkemu.api.submission_order import Summary
from vkemu.api.sync import Fence, Point, Semaphore
from vkemu.errors import DeadlockError, OutOfDateError, UnsupportedError, ValidationError
from vkemu.kmd.display import Display
from vkemu.umd.vk import Access, Format, ImageCreate, ImageLayout, ImageUsage, PipelineStage, SharingMode

if TYPE_CHECKING:
    from vkemu.api.device import Device
    from vkemu.api.hazards.tracker import Clock
    from vkemu.api.queue import Queue

_MUTABLE = ImageCreate.MUTABLE_FORMAT | ImageCreate.EXTENDED_USAGE


class Swapchain(DeviceObject):
    """Its `images` start in the UNDEFINED layout, and must be in PRESENT_SRC to be presented.

    It `is_suboptimal` once an acquire or a present has found the surface to be of another size. It still works then.
    """

    def __init__(
        self,
        device: Device,
        surface: Surface,
        size: Sequence[int] | None,
        format: Format,
        usage: ImageUsage,
        image_count: int,
        present_mode: PresentMode,
        sharing_mode: SharingMode,
        mutable_format: bool,
        old_swapchain: Swapchain | None,
        label: str | None,
    ) -> None:
        super().__init__(device, label or f"swapchain {device._next_label('Swapchain').partition(' ')[2]}")
        call = "create_swapchain"
        self.surface = instance(call, "surface", surface, Surface)
        if old_swapchain is not None:
            usable(device, call, old_swapchain, Swapchain)._retire(call, surface)
        if not surface._can_show():
            raise UnsupportedError("windows whose depth is not 24 or 32 bits")
        if size is None and (size := surface.size) is None:
            raise ValidationError(f"{call}: the surface has no size of its own, so give one.")
        self.size, self.present_mode = checked_size(call, size), member(call, PresentMode, present_mode)
        self.format, usage = member(call, Format, format), member(call, ImageUsage, usage)
        if self.format not in SURFACE_FORMATS:
            offered = ", ".join(each.name for each in SURFACE_FORMATS)
            raise ValidationError(f"{call}: the display cannot show {brief(self.format)}. Choose from {offered}.")
        if usage not in SURFACE_USAGE:
            raise ValidationError(f"{call}: the images cannot have {brief(usage & ~SURFACE_USAGE)}. Leave that out.")
        self.images = tuple(
            device.create_image(
                size=self.size,
                format=self.format,
                usage=usage,
                flags=_MUTABLE if switch(call, "mutable_format", mutable_format) else 0,
                sharing_mode=sharing_mode,
                label=f"image {index} of {self.label}",
            )
            for index in range(whole_number(call, "image_count", image_count, 1, MAX_IMAGE_COUNT))
        )
        self.is_suboptimal = self._is_retired = False
        self._display = Display(device._driver.context, picture_of(call, self.images[0]).surface)
        self._lock, self._acquired = threading.Lock(), set[int]()
        # Each with what had finished when the display let go of it.
        self._free: deque[tuple[int, Clock]] = deque((index, {}) for index in range(len(self.images)))
        for listener in device._swapchain_listeners:
            listener()

    @traced
    def acquire(
        self, *, semaphore: Semaphore | None = None, fence: Fence | None = None, timeout: float | None = None
    ) -> int | None:
        """The index of the next image. Use it after waiting for the semaphore or the fence.

        If the program holds them all, it returns None once `timeout` seconds have passed.
        """
        call, device = "acquire", self.device
        self._require_alive(call)
        self._check_signals(call, semaphore, fence)
        device._driver.context.raise_if_lost()
        if self._is_retired:
            raise OutOfDateError(f"{call}: {self} was the old_swapchain of another. Use that one.")
        self._compare_sizes()
        if not self._free and timeout is None:
            raise DeadlockError(f"{call}: all the images of {self} are acquired, so none could come. Present one.")
        if not (self._free or device._wait(lambda: bool(self._free), f"an image of {self}", timeout, is_polled=True)):
            return None
        with self._lock:
            index, finished = self._free.popleft()
            self._acquired.add(index)
        self._hand_over(index, finished, semaphore, fence)
        return index

    def _check_signals(self, call: str, semaphore: Semaphore | None, fence: Fence | None) -> None:
        device = self.device
        if semaphore is None and fence is None:
            device._report(
                f"{call}: give a semaphore or a fence, to know when the image is free.",
                "VUID-vkAcquireNextImageKHR-semaphore-01780",
            )
        if semaphore is not None:
            if usable(device, call, semaphore, Semaphore).timeline:
                raise ValidationError(f"{call}: {semaphore} is a timeline. Give a binary semaphore.")
            if semaphore._signals > semaphore._waits:
                device._report(
                    f"{call}: nothing has waited for the last signal of {semaphore}. Submit that wait first.",
                    "VUID-vkAcquireNextImageKHR-semaphore-01286",
                )
        if fence is not None and usable(device, call, fence, Fence)._is_armed:
            device._report(
                f"{call}: {fence} is signalled or pending. Reset it first.", "VUID-vkAcquireNextImageKHR-fence-01287"
            )

    def _hand_over(self, index: int, finished: Clock, semaphore: Semaphore | None, fence: Fence | None) -> None:
        device, order = self.device, self.device._order
        if semaphore and not (earlier := Point(semaphore, semaphore._signals)).is_reached:
            device._wait(lambda: earlier.is_reached, earlier, None, is_polled=False)  # Or that would undo this signal.
        with order.lock:
            moment, clock = order.tracker.take_from_display(next(extents_of(self._reading(index))), index, finished)
            if fence:
                fence._is_armed, fence._submission, fence._acquisition = True, None, moment
            if semaphore:
                semaphore._signals = semaphore._promised = max(semaphore._signals, semaphore._waits) + 1
                order.tracker.signal(semaphore, semaphore._signals, clock)
                semaphore._store(semaphore._signals)
        device._driver.context.driver.wake_waiters()

    def _present(self, queue: Queue, index: int, wait: object) -> None:
        call, device = "present", self.device
        self._require_alive(call)
        image = self.images[index := whole_number(call, "index", index, 0, len(self.images) - 1)]
        usable(device, call, image, Image)._bound_memory(call)
        if index not in self._acquired:
            device._report(f"{call}: {image} has not been acquired. Present the index that acquire returned.")
        if any(each.semaphore.timeline for each in Point.all_of(device, call, "wait", wait)):
            raise ValidationError(f"{call}: it can wait only for binary semaphores.")
        command = Command(next(device._command_ids) % 0xFFFFFFFF + 1, call, (self._reading(index),), Presenting())
        summary = Summary.of(str(self), [command], [], device)
        fence = queue._submit_summary(call, summary, [self, image, *image._dependencies()], wait)
        assert fence._submission and image.memory
        ring, number = fence._submission
        try:
            # Not by the fence, which would tell hazard validation that the program knows this work to be over.
            device._wait(lambda: ring.completed >= number, f"{image} to be drawn", None, is_polled=ring.is_polled)
            texels = self._display.scan_out(image.memory._allocation, image.memory_offset)
        finally:
            self._take_back(index, {ring.ring.number: number})
        if device._recorder:
            device._recorder.record(picture_of(call, image))
        frame = ShownFrame(texels, is_bgra=self.format.name.startswith("B"))
        self.surface._show(frame)
        for listener in device._frame_listeners:
            listener(frame)
        self._compare_sizes()

    def _bind_alias(self, image: Image, index: int) -> None:
        """Make an image that is like one of its own, and has no memory, another name for that."""
        own = self.images[whole_number("bind_memory", "index", index, 0, len(self.images) - 1)]
        image.bind_memory(own._bound_memory("bind_memory"), own.memory_offset)
        image._own_layouts = own._own_layouts

    def _reading(self, index: int) -> ResourceAccess:
        layouts = (ImageLayout.PRESENT_SRC,) * 2
        return ResourceAccess(self.images[index], range(1), PipelineStage.BOTTOM_OF_PIPE, Access.MEMORY_READ, layouts)

    def _take_back(self, index: int, finished: Clock) -> None:
        with self._lock:
            if index in self._acquired:
                self._acquired.remove(index)
                self._free.append((index, finished))

    def _compare_sizes(self) -> None:
        self.is_suboptimal = self.surface.size not in (None, self.size)

    def _require_alive(self, call: str) -> None:
        if self._destroyed:
            raise ValidationError(f"{call}: {self} has been destroyed.")

    def _retire(self, call: str, surface: Surface) -> None:
        """What has been acquired can still be presented."""
        if self.surface is not surface or self._is_retired:
            self.device._report(
                f"{call}: {self} is not the latest swapchain of this surface, so it cannot be old_swapchain.",
                "VUID-VkSwapchainCreateInfoKHR-oldSwapchain-01933",
            )
        self._is_retired = True

    @property
    def _is_in_use(self) -> bool:
        return any(each._is_in_use for each in self.images)

    def _release(self) -> None:
        for image in self.images:
            image._destroyed = True
            image._release()
