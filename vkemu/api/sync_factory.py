"""The methods of `Device` that make queues, fences, semaphores and events, and that wait for them."""

# `self` is the whole device, which mypy takes for a mistake.
# mypy: disable-error-code="misc"

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from vkemu.api.base import items, member, real_number, switch, traced, usable, whole_number
from vkemu.api.gpu import QueueFamily
from vkemu.api.queue import Queue
from vkemu.api.sync import DeviceEvent, Fence, Point, Semaphore
from vkemu.errors import ValidationError

if TYPE_CHECKING:
    from vkemu.api.device import Device

MAX_PRIORITY, MAX_HOST_CYCLES = 1 << 15, 1 << 36
Awaited: TypeAlias = Fence | tuple[Semaphore, int]


class SyncFactory:
    @property
    def compute_queue(self: Device) -> Queue:
        return self._built_in_queue(QueueFamily.COMPUTE)

    @property
    def transfer_queue(self: Device) -> Queue:
        return self._built_in_queue(QueueFamily.TRANSFER)

    @traced
    def create_queue(
        self: Device,
        family: QueueFamily = QueueFamily.GRAPHICS,
        *,
        priority: int | None = None,
        user_mode: bool = False,
        polled: bool = False,
        label: str | None = None,
    ) -> Queue:
        """One more queue, of the device's priority by default.

        In `user_mode`, submitting writes the ring and its doorbell with no call to the kernel driver. The fences of a
        `polled` queue raise no interrupt: a wait for one reads memory until it changes.
        """
        call = "create_queue"
        priority = self.priority if priority is None else checked_priority(call, priority)
        modes = {"user_mode": switch(call, "user_mode", user_mode), "polled": switch(call, "polled", polled)}
        return Queue(self, member(call, QueueFamily, family), priority, label, **modes)

    @traced
    def create_fence(self: Device, *, signaled: bool = False, label: str | None = None) -> Fence:
        return Fence(self, signaled, label)

    @traced
    def create_semaphore(
        self: Device, *, timeline: bool = False, initial_value: int = 0, label: str | None = None
    ) -> Semaphore:
        """A binary one, unless it is a `timeline`."""
        return Semaphore(self, timeline, initial_value, label)

    @traced
    def create_event(self: Device, *, label: str | None = None) -> DeviceEvent:
        return DeviceEvent(self, label)

    @traced
    def wait_all(self: Device, awaited: Sequence[Awaited], timeout: float | None = None) -> bool:
        """For fences, and timelines as (semaphore, value). Returns False if `timeout` seconds pass first."""
        return self._wait_for_all(awaited, timeout)

    @traced
    def wait_any(self: Device, awaited: Sequence[Awaited], timeout: float | None = None) -> int | None:
        """Like `wait_all`, but returns the index of the first that is signalled, or None."""
        goals, first = self._goals("wait_any", awaited), None
        if not goals:
            raise ValidationError("wait_any: the list is empty, so this would never return. Give it something.")

        def has_arrived() -> bool:
            nonlocal first
            first = next((index for index, each in enumerate(goals) if each._has_arrived()), None)
            return first is not None

        self._wait(has_arrived, " or ".join(map(str, goals)), timeout, is_polled=_is_polled(goals))
        return first

    @traced
    def wait_idle(self: Device) -> None:
        """Wait for every queue of this device."""
        for queue in self._queues.copy():
            queue.wait_idle()

    @property
    def host_cycles(self: Device) -> int:
        """The cycle of timed mode's clock that the host has come to. It stands still in fast mode."""
        return self._driver.context.host_cycles

    @traced
    def spend_host_cycles(self: Device, cycles: int) -> None:
        """Stand for the program's own work: in timed mode the host is busy for that long, while the GPU runs."""
        self._driver.context.spend_host_cycles(whole_number("spend_host_cycles", "cycles", cycles, 0, MAX_HOST_CYCLES))

    def _wait_for_all(self: Device, awaited: Sequence[Awaited], timeout: float | None) -> bool:
        goals = self._goals("wait", awaited)
        name = " and ".join(map(str, goals))
        return self._wait(
            lambda: all(each._has_arrived() for each in goals), name, timeout, is_polled=_is_polled(goals)
        )

    def _goals(self: Device, call: str, awaited: object) -> list[Fence | Point]:
        goals: list[Fence | Point] = []
        for each in items(call, "what to wait for", awaited):
            goals.append(usable(self, call, each, Fence) if isinstance(each, Fence) else Point.of(self, call, each))
            if isinstance(point := goals[-1], Point):
                point.semaphore._require_timeline(call)
        return goals

    def _wait(
        self: Device, is_done: Callable[[], bool], goal: object, timeout: float | None, *, is_polled: bool
    ) -> bool:
        if timeout is not None:
            timeout = None if np.isscalar(timeout) and timeout == math.inf else real_number("wait", "timeout", timeout)
        is_over = self._driver.context.wait(is_done, goal, timeout, is_polled=is_polled)
        for queue in self._queues.copy():
            queue._retire()
        self._order.after_wait()
        return is_over

    def _built_in_queue(self: Device, family: QueueFamily) -> Queue:
        """It is made when it is first asked for."""
        with self._order.lock:
            if family not in self._built_in_queues:
                self._built_in_queues[family] = Queue(self, family, self.priority, family.name.lower())
            return self._built_in_queues[family]


def checked_priority(call: str, priority: object) -> int:
    return whole_number(call, "priority", priority, -MAX_PRIORITY, MAX_PRIORITY)


def _is_polled(goals: list[Fence | Point]) -> bool:
    return any(isinstance(each, Fence) and each._is_polled for each in goals)
