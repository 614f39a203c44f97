"""Fences, semaphores and events. On the device, each is a 64-bit value in memory that someone compares."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from vkemu.api.base import DeviceObject, brief, items, switch, traced, usable, whole_number
from vkemu.errors import DeadlockError, ValidationError
from vkemu.kmd.queues import Value

if TYPE_CHECKING:
    from vkemu.api.device import Device
    from vkemu.kmd.queues import RingQueue

MAX_VALUE = (1 << 64) - 1


class Fence(DeviceObject):
    """Signalled once the submission that it was given to has finished: when its queue's count reaches its number."""

    def __init__(self, device: Device, signaled: bool, label: str | None) -> None:
        super().__init__(device, label)
        self._is_armed = signaled
        self._submission: tuple[RingQueue, int] | None = None
        self._acquisition: tuple[int, int] | None = None  # If an acquire signalled it: when, for hazard validation.

    @property
    def is_signaled(self) -> bool:
        if not self._has_arrived() and self._is_armed:
            self.device._driver.context.let_time_pass()
        if not self._has_arrived() and self._is_armed:
            self.device._driver.context.raise_if_lost()
        return self._has_arrived()

    @traced
    def wait(self, timeout: float | None = None) -> bool:
        """Returns False if `timeout` seconds pass first. Raises DeviceLostError after a fault or a hang."""
        if not self._is_armed and timeout is None:
            raise DeadlockError(f"wait: {self} has not been submitted, so this would never return. Pass it to submit.")
        return self.device._wait(self._has_arrived, self, timeout, is_polled=self._is_polled)

    @traced
    def reset(self) -> None:
        if self._is_in_use:
            self.device._report(
                f"reset: {self} has not signalled yet. Wait for it first.", "VUID-vkResetFences-pFences-01123"
            )
        self._is_armed, self._submission, self._acquisition = False, None, None

    def _has_arrived(self) -> bool:
        is_armed, submission = self._is_armed, self._submission
        if acquisition := self._acquisition:
            self.device._order.tracker.notice(*acquisition)
        if not is_armed or submission is None or submission[0].completed < submission[1]:
            return is_armed and submission is None
        self.device._order.tracker.notice(submission[0].ring.number, submission[1])
        return True

    @property
    def _is_polled(self) -> bool:
        return self._submission is None or self._submission[0].is_polled


class _Counter(DeviceObject):
    def __init__(self, device: Device, value: int, label: str | None) -> None:
        super().__init__(device, label)
        self._piece = device._driver.values.store(value.to_bytes(8, "little"))
        self._word = self._piece.bytes.view(np.uint64)
        device._counters_by_address[self._piece.address] = self

    def _store(self, value: int) -> None:
        self._word[0] = value
        self.device._driver.context.poll()

    def _describe_wait(self, value: int) -> str:
        return f"{self} to be signalled"


class Semaphore(_Counter):
    """A timeline's value only grows. A binary semaphore is one too: its nth wait is for its nth signal."""

    def __init__(self, device: Device, timeline: bool, initial_value: int, label: str | None) -> None:
        call = "create_semaphore"
        self.timeline = switch(call, "timeline", timeline)
        super().__init__(device, whole_number(call, "initial_value", initial_value, 0, MAX_VALUE), label)
        if initial_value and not self.timeline:
            raise ValidationError(f"{call}: {self} is binary, so it has no initial_value. Pass timeline=True.")
        self._signals = self._waits = 0  # Those of a binary semaphore that have been submitted.
        self._pending: list[tuple[RingQueue, int]] = []  # A timeline's submitted signals, each with its queue.
        self._initial_value = int(initial_value)
        self._promised = int(initial_value)  # The work that is known to be able to run takes it this far.

    @property
    def value(self) -> int:
        """Of a timeline."""
        self._require_timeline("value")
        self.device._driver.context.let_time_pass()
        value = int(self._word[0])
        self.device._order.tracker.notice(self, value)
        return value

    @traced
    def signal(self, value: int) -> None:
        """Raise a timeline's value from the host."""
        call, device = "signal", self.device
        self._require_timeline(call)
        value = whole_number(call, "value", value, 0, MAX_VALUE)
        with device._order.lock:
            self._check_signal(call, value, None)
            self._promised = max(self._promised, value)
            device._order.tracker.signal(self, value, device._order.tracker.host_clock())
            self._store(value)
            device._order.release(call)  # Under the lock: the work can run now, and others may submit what follows it.

    @traced
    def wait(self, value: int, timeout: float | None = None) -> bool:
        """Until a timeline has reached the value. Returns False if `timeout` seconds pass first."""
        return self.device._wait_for_all([(self, value)], timeout)

    def _require_timeline(self, call: str) -> None:
        if not usable(self.device, call, self, Semaphore).timeline:
            raise ValidationError(f"{call}: {self} is binary, so only queues can use it. Create it with timeline=True.")

    def _check_signal(self, call: str, value: int, queue: RingQueue | None) -> None:
        """No queue means the host, whose signal comes before all that are pending."""
        now = int(self._word[0])
        self._pending = [each for each in self._pending if each[1] > now]
        if value <= now:
            self.device._report(f"{call}: {self} is at {now} already, so it cannot be signalled to {value}. Go higher.")
        for other, pending in self._pending:
            if pending == value or (pending < value if queue is None else other is queue and pending > value):
                self.device._report(
                    f"{call}: {other.name} has yet to signal {self} to {pending}, so {value} would come out of order. "
                    "Choose another value."
                )

    def _describe_wait(self, value: int) -> str:
        return f"{self} to reach {value} (it is at {self._word[0]})" if self.timeline else super()._describe_wait(value)


class Point(NamedTuple):
    """A semaphore's value, to wait for or to signal. A binary one's is 0 until it is submitted."""

    semaphore: Semaphore
    value: int

    @classmethod
    def of(cls, device: Device, call: str, given: object) -> Point:
        is_pair = isinstance(given, (tuple, list)) and len(given) == 2
        first, value = items(call, "a pair", given) if is_pair else (given, 0)
        semaphore = usable(device, call, first, Semaphore)
        if semaphore.timeline != is_pair:
            fix = "Give it alone" if is_pair else "Give it as (semaphore, value)"
            raise ValidationError(f"{call}: {semaphore} is {'binary' if is_pair else 'a timeline'}. {fix}.")
        return cls(semaphore, whole_number(call, f"the value of {semaphore}", value, 0, MAX_VALUE))

    @classmethod
    def all_of(cls, device: Device, call: str, name: str, given: object) -> list[Point]:
        """From a list, or from one alone."""
        if isinstance(given, (list, tuple)) and not given:
            return []
        is_pair = isinstance(given, tuple) and len(given) == 2 and isinstance(given[1], (int, np.integer))
        if is_pair or isinstance(given, Semaphore):
            given = [given]
        if not isinstance(given, (list, tuple)):
            raise ValidationError(f"{call}: {name} must be a list of semaphores, not {brief(given)}.")
        return [cls.of(device, call, each) for each in given]

    @property
    def in_memory(self) -> Value:
        return Value(self.semaphore._piece.address, self.value)

    @property
    def is_reached(self) -> bool:
        return int(self.semaphore._word[0]) >= self.value

    def _has_arrived(self) -> bool:
        """As the host sees it."""
        if is_reached := self.is_reached:
            self.semaphore.device._order.tracker.notice(self.semaphore, self.value)
        return is_reached

    def __repr__(self) -> str:
        return self.semaphore._describe_wait(self.value)


class DeviceEvent(_Counter):
    """Vulkan's event: a flag that the host or a command sets, and that a later command waits for."""

    def __init__(self, device: Device, label: str | None) -> None:
        super().__init__(device, 0, label)

    @property
    def is_set(self) -> bool:
        usable(self.device, "is_set", self, DeviceEvent).device._driver.context.let_time_pass()
        return bool(self._word[0])

    @traced
    def set(self) -> None:
        usable(self.device, "set", self, DeviceEvent)._store(1)

    @traced
    def reset(self) -> None:
        usable(self.device, "reset", self, DeviceEvent)._store(0)

    def _describe_wait(self, value: int) -> str:
        return f"{self} to be set"
