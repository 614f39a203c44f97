"""The queue, and fences."""

from __future__ import annotations

import threading
from collections import deque
from typing import TYPE_CHECKING

from vkemu.api.accesses import Layouts, follow_layouts
from vkemu.api.base import DeviceObject, traced, usable
from vkemu.api.command_buffer import CommandBuffer
from vkemu.api.query_pool import QueryPool, QueryState, follow_queries
from vkemu.errors import ValidationError
from vkemu.kmd.driver import IndirectBuffer

if TYPE_CHECKING:
    from vkemu.api.device import Device
    from vkemu.api.image import Image


class Fence(DeviceObject):
    """Signalled once the submission that it was given to has finished."""

    def __init__(self, device: Device, signaled: bool, label: str | None) -> None:
        super().__init__(device, label)
        self._is_armed = signaled  # Submission 0 has always finished.

    @property
    def is_signaled(self) -> bool:
        return self._is_armed and self.device._driver.kernel.wait(self._last_submission, 0)

    @traced
    def wait(self, timeout: float | None = None) -> bool:
        """Returns False if `timeout` seconds pass first. Raises DeviceLostError after a fault or a hang."""
        if not self._is_armed and timeout is None:
            raise ValidationError(
                f"wait: {self} has not been submitted, so this would never return. Pass it to submit."
            )
        return self._is_armed and self.device.queue._wait(self._last_submission, timeout)

    @traced
    def reset(self) -> None:
        if self._is_in_use:
            self.device._report(
                f"reset: {self} has not signalled yet. Wait for it first.", "VUID-vkResetFences-pFences-01123"
            )
        self._is_armed = False


class Queue:
    def __init__(self, device: Device) -> None:
        self.device, self._lock = device, threading.Lock()
        # Keeps alive what the GPU may still read, so that dropping a reference is always safe.
        self._in_flight: deque[tuple[int, list[object]]] = deque()
        self._last_submission = 0

    @traced
    def submit(self, *command_buffers: CommandBuffer, fence: Fence | None = None) -> Fence:
        """Start the work, and return at once with its fence: the one given, or a new one."""
        device = self.device
        fence = Fence(device, False, None) if fence is None else usable(device, "submit", fence, Fence)
        if fence._is_armed:
            device._report(
                f"submit: {fence} is signalled or pending. Reset it first.", "VUID-vkQueueSubmit-fence-00063"
            )
        with self._lock:
            layouts: dict[Image, Layouts] = {}
            queries: dict[QueryPool, list[QueryState]] = {}
            packets, objects = [], {fence: None} | self._objects_of(command_buffers)
            for each in command_buffers:
                if each._packets is None:
                    raise ValidationError(f"submit: {each} {each._state.value}. Record it between begin() and end().")
                self._check(each, layouts, queries)
                packets.append(each._packets)
            number = device._driver.kernel.submit([IndirectBuffer(piece.address, piece.size) for piece in packets])
            for image, final in layouts.items():
                image._layouts = final
            for pool, states in queries.items():
                pool._states = states
            for used in objects:
                used._last_submission = number
            fence._is_armed, self._last_submission = True, number
            self._in_flight.append((number, [objects, packets, *(each._held() for each in command_buffers)]))
        self._wait(0, 0)
        return fence

    @traced
    def wait_idle(self) -> None:
        self._wait(self._last_submission, None)

    def _wait(self, submission: int, timeout: float | None) -> bool:
        kernel = self.device._driver.kernel
        finished = kernel.wait(submission, timeout)
        with self._lock:
            while self._in_flight and self._in_flight[0][0] <= kernel.completed:
                self._in_flight.popleft()
        return finished

    def _objects_of(self, command_buffers: tuple[CommandBuffer, ...]) -> dict[DeviceObject, None]:
        found: dict[DeviceObject, None] = {}
        for buffer in command_buffers:
            pending: list[DeviceObject] = [usable(self.device, "submit", buffer, CommandBuffer)]
            while pending:
                if (each := pending.pop()) not in found:
                    found[each] = None
                    pending += each._dependencies()
                    if each._destroyed:
                        self.device._report(f"submit: {buffer} uses {each}, which has been destroyed.")
        return found

    def _check(
        self, buffer: CommandBuffer, layouts: dict[Image, Layouts], queries: dict[QueryPool, list[QueryState]]
    ) -> None:
        if buffer.secondary:
            raise ValidationError(
                f"submit: {buffer} is secondary. Run it from a primary buffer, with execute_commands.",
                rule="VUID-vkQueueSubmit-pCommandBuffers-00075",
            )
        for secondary, packets in buffer._executed:
            if secondary._packets is not packets:
                self.device._report(
                    f"submit: {secondary} was recorded again after {buffer} took it. Record that again too."
                )
        for descriptor_set, version in buffer._set_versions.items():
            if descriptor_set._version != version:
                self.device._report(
                    f"submit: {descriptor_set} was written after {buffer} bound it. Record the buffer again."
                )
        for problem in (*follow_layouts(buffer._commands, layouts), *follow_queries(buffer._query_uses, queries)):
            self.device._report(f"submit: in {buffer}, {problem}")
