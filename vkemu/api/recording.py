"""A command buffer's life cycle, and its record of commands."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum
from typing import TYPE_CHECKING, Any, Self

from vkemu.api.accesses import Command, ResourceAccess
from vkemu.api.base import DeviceObject, Kind, Parameters, describe_call, traced, usable
from vkemu.errors import ValidationError
from vkemu.umd.encoder import CommandEncoder

if TYPE_CHECKING:
    from vkemu.api.descriptors import DescriptorSet
    from vkemu.api.device import Device
    from vkemu.api.render_pass import Framebuffer
    from vkemu.umd.arena import Piece


class State(Enum):
    INITIAL = "has not begun"
    RECORDING = "is still recording"
    EXECUTABLE = "has ended"


def command(*, in_pass: bool | None = None) -> Callable[[Callable[Parameters, None]], Callable[Parameters, None]]:
    """Make a method a recorded command, which must be inside a render pass, outside one, or either."""

    def decorate(method: Callable[Parameters, None]) -> Callable[Parameters, None]:
        @functools.wraps(method)
        def record(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> None:
            recording: Any = arguments[0]
            number = recording._start_command(method.__name__, in_pass)
            if tracer := recording.device._driver.tracer:
                tracer.record("api", f"CommandBuffer.{method.__name__}", describe_call(arguments[1:], keywords), number)
            method(*arguments, **keywords)
            recording._commands.append(Command(number, method.__name__, recording._accesses))

        return record

    return decorate


class Recording(DeviceObject):
    def __init__(self, device: Device, label: str | None) -> None:
        super().__init__(device, label)
        self._reset()

    def _reset(self) -> None:
        self._state = State.INITIAL
        self._encoder = CommandEncoder(self.device._driver)
        self._packets: Piece | None = None
        self._commands: list[Command] = []
        self._accesses: tuple[ResourceAccess, ...] = ()  # Of the command being recorded.
        self._used: set[DeviceObject] = set()
        self._set_versions: dict[DescriptorSet, int] = {}
        self._framebuffer: Framebuffer | None = None

    @traced
    def begin(self) -> None:
        """Start recording, and drop whatever was recorded before."""
        usable(self.device, "begin", self, Recording)
        if self._is_in_use:
            self.device._report(
                f"begin: the queue is still running {self}. Wait for its fence first.",
                "VUID-vkBeginCommandBuffer-commandBuffer-00049",
            )
        self._reset()
        self._state = State.RECORDING

    @traced
    def end(self) -> None:
        """Finish recording. The buffer can then be submitted any number of times."""
        self._require_recording("end", in_pass=False)
        self._packets, self._state = self._encoder.finish(), State.EXECUTABLE

    @contextmanager
    def record(self) -> Iterator[Self]:
        """`begin` and `end` around a block."""
        self.begin()
        yield self
        self.end()

    def _require_recording(self, call: str, in_pass: bool | None) -> None:
        if self._state is not State.RECORDING:
            raise ValidationError(f"{call}: {self} {self._state.value}. Record between begin() and end().")
        if in_pass is not None and in_pass != (self._framebuffer is not None):
            raise ValidationError(
                f"{call}: this must be {'inside' if in_pass else 'outside'} a render pass, in {self}."
            )

    def _start_command(self, call: str, in_pass: bool | None) -> int:
        self._require_recording(call, in_pass)
        self._accesses = ()
        self._encoder.command = next(self.device._command_ids) % 0xFFFFFFFF + 1
        return self._encoder.command

    def _use(self, call: str, value: object, kind: type[Kind]) -> Kind:
        checked = usable(self.device, call, value, kind)
        self._used.add(checked)
        return checked

    def _dependencies(self) -> list[DeviceObject]:
        return list(self._used)

    def _release(self) -> None:
        self._reset()
