"""A command buffer's life cycle, and its record of commands."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum
from typing import TYPE_CHECKING, Any, Self

from vkemu.api.accesses import Command, ResourceAccess
from vkemu.api.base import DeviceObject, Kind, Parameters, describe_call, instance, switch, traced, usable
from vkemu.api.hazards.notes import Note
from vkemu.api.pass_rules import with_samples
from vkemu.api.render_pass import subpass_facts
from vkemu.errors import ValidationError
from vkemu.umd.encoder import CommandEncoder

if TYPE_CHECKING:
    from vkemu.api.descriptors import DescriptorSet
    from vkemu.api.device import Device
    from vkemu.api.gpu import QueueFamily
    from vkemu.api.render_pass import RenderPass, SubpassFacts
    from vkemu.api.submission_order import Summary
    from vkemu.kmd.dma_buffer import DmaBuffer
    from vkemu.kmd.queues import RingQueue
    from vkemu.umd.arena import Piece
    from vkemu.umd.pipeline_state import RenderingFormats


class State(Enum):
    INITIAL = "has not begun"
    RECORDING = "is still recording"
    EXECUTABLE = "has ended"


def command(
    *, in_pass: bool | None = None, name: str | None = None
) -> Callable[[Callable[Parameters, None]], Callable[Parameters, None]]:
    """Make a method a recorded command, which must be inside a render pass, outside one, or either."""

    def decorate(method: Callable[Parameters, None]) -> Callable[Parameters, None]:
        call = name or method.__name__

        @functools.wraps(method)
        def record(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> None:
            recording: Any = arguments[0]
            number = recording._start_command(call, in_pass)
            if tracer := recording.device._driver.tracer:
                detail = describe_call(arguments[1:], keywords)
                label = "/".join([str(recording.label), *recording._debug_labels])
                event = tracer.record("api", f"CommandBuffer.{call}", detail, number, label=label)
                tracer.link((recording.device._driver.context.space.tables.root, "command", number), event)
                with tracer.within(event):
                    method(*arguments, **keywords)
            else:
                method(*arguments, **keywords)
            recording._commands.append(Command(number, call, recording._accesses, recording._note, recording._scope))

        return record

    return decorate


class Recording(DeviceObject):
    def __init__(
        self, device: Device, label: str | None, secondary: bool = False, family: QueueFamily | None = None
    ) -> None:
        super().__init__(device, label)
        self.family = family
        self.secondary = switch("create_command_buffer", "secondary", secondary)
        self._reset()

    def _reset(self) -> None:
        self._state = State.INITIAL
        self._encoder = CommandEncoder(self.device._driver)
        self._packets: Piece | None = None
        self._summary: Summary | None = None
        self._dma_buffers: dict[RingQueue, DmaBuffer] = {}
        self._commands: list[Command] = []
        self._accesses: tuple[ResourceAccess, ...] = ()  # Of the command being recorded.
        self._note: Note | None = None
        self._used: set[DeviceObject] = set()
        self._set_versions: dict[DescriptorSet, int] = {}
        self._subpass: SubpassFacts | None = None  # The one that it is inside.
        self._inherited: SubpassFacts | None = None
        self._unended: dict[str, SubpassFacts | None] = {}  # Queries and conditional rendering, and where each began.
        self._ever_begun: set[str] = set()
        self._debug_labels: list[str] = []
        self._scope = ""  # The same, joined.

    @property
    def rendering_formats(self) -> RenderingFormats | None:
        """Those of the subpass that it is recording, if it is inside one."""
        return self._subpass.formats if self._subpass else None

    @traced
    def begin(
        self, *, render_pass: RenderPass | None = None, subpass: int = 0, rendering: RenderingFormats | None = None
    ) -> None:
        """Start recording, and drop whatever was recorded before.

        A secondary buffer that will run inside a pass takes its `render_pass` and `subpass`, or `rendering`.
        """
        self._require_idle("begin", "VUID-vkBeginCommandBuffer-commandBuffer-00049")
        inherited = None
        if render_pass is not None or rendering is not None:
            if not self.secondary:
                raise ValidationError(f"begin: {self} cannot inherit a pass. Create it with secondary=True.")
            inherited = subpass_facts(self.device, "begin", render_pass, subpass, rendering)
            inherited = inherited._replace(formats=with_samples(inherited.formats, inherited.formats.samples or 1))
        self._reset()
        self._state, self._subpass, self._inherited = State.RECORDING, inherited, inherited
        if inherited:
            self._encoder.continue_subpass(inherited.slots)

    @traced
    def end(self) -> None:
        """Finish recording. The buffer can then be submitted any number of times."""
        self._require_recording("end", in_pass=self._inherited is not None)
        self._require_ended("end")
        self._finish()

    def _finish(self) -> None:
        self._packets, self._state = self._encoder.finish(), State.EXECUTABLE

    @traced
    def reset(self) -> None:
        """Drop the recording, finished or not, and let go of all that it uses."""
        self._require_idle("reset", "VUID-vkResetCommandBuffer-commandBuffer-00045")
        self._reset()

    @contextmanager
    def record(
        self, *, render_pass: RenderPass | None = None, subpass: int = 0, rendering: RenderingFormats | None = None
    ) -> Iterator[Self]:
        """`begin` and `end` around a block."""
        self.begin(render_pass=render_pass, subpass=subpass, rendering=rendering)
        yield self
        self.end()

    @traced
    def begin_debug_label(self, label: str) -> None:
        """Name the commands up to `end_debug_label`, in traces, reports and messages. Labels nest."""
        self._require_recording("begin_debug_label", in_pass=None)
        self._debug_labels.append(instance("begin_debug_label", "label", label, str))
        self._scope = "/".join(self._debug_labels)

    @traced
    def end_debug_label(self) -> None:
        """A primary buffer may end one that an earlier buffer began, but a label names only its own's commands."""
        self._require_recording("end_debug_label", in_pass=None)
        if self.secondary and not self._debug_labels:
            self.device._report(f"end_debug_label: no label is open in {self}. Call begin_debug_label first.")
        del self._debug_labels[-1:]
        self._scope = "/".join(self._debug_labels)

    @contextmanager
    def debug_label(self, label: str) -> Iterator[None]:
        """`begin_debug_label` and `end_debug_label` around a block."""
        self.begin_debug_label(label)
        yield
        self.end_debug_label()

    def _require_idle(self, call: str, rule: str) -> None:
        if usable(self.device, call, self, Recording)._is_in_use:
            self.device._report(f"{call}: the queue is still running {self}. Wait for its fence first.", rule)

    def _require_recording(self, call: str, in_pass: bool | None) -> None:
        if self._state is not State.RECORDING:
            raise ValidationError(f"{call}: {self} {self._state.value}. Record between begin() and end().")
        if in_pass is not None and in_pass != (self._subpass is not None):
            raise ValidationError(
                f"{call}: this must be {'inside' if in_pass else 'outside'} a render pass, in {self}."
            )

    def _open_scope(self, call: str, what: str) -> None:
        if what in self._unended:
            raise ValidationError(f"{call}: {what} is already active in {self}. End that first.")
        self._unended[what] = self._subpass
        self._ever_begun.add(what)

    def _close_scope(self, call: str, what: str) -> None:
        if what not in self._unended:
            raise ValidationError(f"{call}: {what} is not active in {self}. Begin it first.")
        if self._unended[what] is not self._subpass:
            self.device._report(f"{call}: {what} began outside the render pass, in {self}. End it outside too.")
        del self._unended[what]

    def _require_ended(self, call: str) -> None:
        """What begins in a subpass, or outside any, must end there."""
        for what, subpass in self._unended.items():
            if subpass is self._subpass:
                raise ValidationError(f"{call}: {what} is still active in {self}. End that first.")

    def _start_command(self, call: str, in_pass: bool | None) -> int:
        self._require_recording(call, in_pass)
        self._accesses, self._note = (), None
        self._encoder.command = next(self.device._command_ids) % 0xFFFFFFFF + 1
        return self._encoder.command

    def _use(self, call: str, value: object, kind: type[Kind]) -> Kind:
        checked = usable(self.device, call, value, kind)
        self._used.add(checked)
        return checked

    def _dependencies(self) -> list[DeviceObject]:
        return list(self._used)

    def _relabel(self) -> None:
        self._summary = None

    def _release(self) -> None:
        self._reset()
