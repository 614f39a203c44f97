"""Queues, and submission to them."""

from __future__ import annotations

import threading
from collections import Counter, deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from vkemu.api.base import DeviceObject, as_bytes, brief, items, member, traced, usable
from vkemu.api.capturing import names_in
from vkemu.api.command_buffer import CommandBuffer
from vkemu.api.gpu import QueueFamily
from vkemu.api.memory import DeviceMemory
from vkemu.api.submission_order import Submission, Summary
from vkemu.api.sync import Fence, Point, Semaphore
from vkemu.errors import ValidationError
from vkemu.hw.spec.packet import Packet
from vkemu.hw.spec.rings import EngineKind
from vkemu.hw.spec.sync_packets import Drain, Stages
from vkemu.kmd.dma_buffer import DmaBuffer, RefusalError
from vkemu.kmd.queues import KernelQueue
from vkemu.umd.barrier_encoder import LayoutChanges
from vkemu.umd.user_queue import UserQueue
from vkemu.umd.vk import PipelineStage

if TYPE_CHECKING:
    from vkemu.api.device import Device
    from vkemu.api.presenting.swapchain import Swapchain

_One: TypeAlias = Semaphore | tuple[Semaphore, int]
Semaphores: TypeAlias = _One | Sequence[_One]


class _Work(NamedTuple):
    buffers: list[DmaBuffer]
    summaries: list[Summary]
    objects: list[DeviceObject]
    held: list[object]  # Whatever else the GPU may read.


class Queue(DeviceObject):
    """Its submissions start in order. Only semaphores order them against another queue's. Any thread may submit."""

    def __init__(
        self,
        device: Device,
        family: QueueFamily,
        priority: int,
        label: str | None,
        *,
        user_mode: bool = False,
        polled: bool = False,
    ) -> None:
        super().__init__(device, label)
        self.family, self.priority, self._lock = family, priority, threading.Lock()
        kind = UserQueue if user_mode else KernelQueue
        self._ring = kind(device._driver.context, EngineKind(family), str(self), priority, is_polled=polled)
        # Keeps alive what the GPU may still read, so that dropping a reference is always safe.
        self._in_flight: deque[tuple[int, _Work]] = deque()
        self._retiring = threading.Lock()
        device._queues.append(self)

    @property
    def ring_wraps(self) -> int:
        """How many times its submissions have come to the end of its ring, and gone on from the start."""
        return self._ring.ring.wraps

    @traced
    def submit(
        self,
        *command_buffers: CommandBuffer,
        wait: Semaphores = (),
        signal: Semaphores = (),
        fence: Fence | None = None,
        wait_stages: Sequence[PipelineStage] | None = None,
    ) -> Fence:
        """Start the work, and return its fence: the one given, or a new one.

        `wait` and `signal` list binary semaphores, and timelines as (semaphore, value). `wait_stages` has, for each
        wait, the stages that need it: by default all. The call returns at once, unless the ring is full or memory must
        be evicted.
        """
        work = _Work([], [], self._objects_of(command_buffers), [])
        changes = LayoutChanges() if len(command_buffers) > 1 else None
        for each in command_buffers:
            self._check(each)
            if changes and changes.extend(each._encoder.layout_changes):
                piece = self.device._driver.commands.store(Drain(stages=Stages.SIDE_QUEUE).encode())
                work.buffers.append(self._ring.check(piece.address, piece.size))
                work.held.append(piece)
            work.summaries.append(each._summarise())
            work.buffers.append(self._dma_buffer(each))
            work.held.append((each._packets, each._held()))
        if self.device._recorder:
            self.device._recorder.name_commands(names_in(command_buffers))
        return self._submit("submit", work, wait, signal, fence, wait_stages)

    @traced
    def submit_packets(
        self, packets: Any, *, wait: Semaphores = (), signal: Semaphores = (), fence: Fence | None = None
    ) -> Fence:
        """Run packets of `vkemu.hw.spec.packets`, as a list or as bytes. The kernel driver refuses privileged ones."""
        call = "submit_packets"
        if isinstance(packets, (list, tuple)) and all(isinstance(each, Packet) for each in packets):
            try:
                packets = b"".join(each.encode() for each in packets)
            except ValueError as error:
                raise ValidationError(f"{call}: {error}.") from None
        piece = self.device._driver.commands.store(as_bytes(call, packets).tobytes())
        try:
            buffer = self._ring.check(piece.address, piece.size)
        except RefusalError as error:
            raise ValidationError(f"{call}: the kernel driver refuses the packets: {error}.") from None
        return self._submit(call, _Work([buffer], [], [], [piece]), wait, signal, fence)

    @traced
    def present(self, swapchain: Swapchain, index: int, *, wait: Semaphores = ()) -> None:
        """Show an acquired image, once the binary semaphores in `wait` are signalled. It returns after that."""
        from vkemu.api.presenting.swapchain import Swapchain

        usable(self.device, "present", swapchain, Swapchain)._present(self, index, wait)

    @traced
    def wait_idle(self, timeout: float | None = None) -> bool:
        """Returns False if `timeout` seconds pass first."""
        fence = Fence(self.device, True, self.label)
        fence._submission = self._ring, self._ring.submitted
        return self.device._wait(fence._has_arrived, f"{self} to be idle", timeout, is_polled=self._ring.is_polled)

    def _submit_summary(self, call: str, summary: Summary, objects: list[DeviceObject], wait: object) -> Fence:
        """For a command that has no packets, but that validation must see in its turn."""
        return self._submit(call, _Work([], [summary], objects, []), wait, (), None)

    def _submit(
        self, call: str, work: _Work, wait: object, signal: object, given: Fence | None, wait_stages: object = None
    ) -> Fence:
        device, ring = self.device, self._ring
        if usable(device, call, self, Queue)._destroyed:
            raise ValidationError(f"{call}: {self} has been destroyed.")
        waits, signals = Point.all_of(device, call, "wait", wait), Point.all_of(device, call, "signal", signal)
        masks = () if wait_stages is None else items(call, "wait_stages", wait_stages, len(waits))
        stages = [member(call, PipelineStage, each) for each in masks]
        fence = Fence(device, False, None) if given is None else usable(device, call, given, Fence)
        if fence._is_armed:
            device._report(
                f"{call}: {fence} is signalled or pending. Reset it first.", "VUID-vkQueueSubmit-fence-00063"
            )
        work.objects.append(fence)
        for each in waits + signals:
            work.objects.append(each.semaphore)
        with self._lock:
            # These two may block, so they come before the device's lock: another queue's work may be what they need.
            ring.reserve(len(work.buffers), len(waits) + len(signals))
            ring.make_resident([used._allocation for used in work.objects if isinstance(used, DeviceMemory)])
            try:
                with device._order.lock:
                    waits, signals = self._number(call, waits, signals)
                    device._order.admit(
                        call, Submission(self, ring.submitted + 1, work.summaries, waits, signals, stages)
                    )
                    self._commit(work, waits, signals, fence)
                ring.submit(work.buffers, [each.in_memory for each in waits], [each.in_memory for each in signals])
            except KeyboardInterrupt as error:  # Or the fence would signal for work that never ran.
                ring.cut_short(error)
                raise
        self._retire()
        device._order.release(call)
        return fence

    def _number(self, call: str, waits: list[Point], signals: list[Point]) -> tuple[list[Point], list[Point]]:
        """Give binary semaphores their values, and check the order of all."""
        if not (waits or signals):
            return waits, signals
        report, waited, signalled = self.device._report, Counter[Semaphore](), Counter[Semaphore]()
        numbered: tuple[list[Point], list[Point]] = [], []
        for semaphore, value in waits:
            if not semaphore.timeline:
                waited[semaphore] += 1
                value = semaphore._waits + waited[semaphore]
                if value > semaphore._signals:
                    report(
                        f"{call}: {self} would wait for {semaphore}, but no signal of it has been submitted. "
                        "Submit that first, or use a timeline.",
                        "VUID-vkQueueSubmit-pWaitSemaphores-03238",
                    )
            numbered[0].append(Point(semaphore, value))
        for semaphore, value in signals:
            if semaphore.timeline:
                semaphore._check_signal(call, value, self._ring)
                earlier = [each.value for each in (*waits, *numbered[1]) if each.semaphore is semaphore]
                if value <= max(earlier, default=-1):
                    report(
                        f"{call}: {semaphore} will be at {max(earlier)} before it is signalled to {value}. Go higher."
                    )
            else:
                signalled[semaphore] += 1
                value = semaphore._signals + signalled[semaphore]
                if value > semaphore._waits + waited[semaphore] + 1:
                    report(f"{call}: nothing has waited for the last signal of {semaphore}. Submit that wait first.")
            numbered[1].append(Point(semaphore, value))
        return numbered

    def _commit(self, work: _Work, waits: list[Point], signals: list[Point], fence: Fence) -> None:
        ring, number = self._ring, self._ring.submitted + 1
        for semaphore, value in waits:
            semaphore._waits = value
        for semaphore, value in signals:
            semaphore._signals = value
            if semaphore.timeline:
                semaphore._pending.append((ring, value))
        for used in (self, *work.objects):
            used._last_submissions[ring] = number
        uses = [use for each in work.summaries for use in each.query_uses]
        for pool in {use.pool for use in uses}:
            pool._note_submission(ring, number, (use.queries for use in uses if use.pool is pool))
        fence._submission, fence._is_armed = (ring, number), True
        self._in_flight.append((number, work))

    def _retire(self) -> None:
        completed, context = self._ring.completed, self._ring.context
        if context.reports:  # An eviction, or another device's wait, has run work. Listeners look it up in flight.
            context.hand_on_reports()
            if context.reports:
                return
        with self._retiring:
            while self._in_flight and self._in_flight[0][0] <= completed:
                self._in_flight.popleft()

    def _name_command(self, number: int) -> str | None:
        for _, work in self._in_flight.copy():
            for summary in work.summaries:
                if name := _name_in(summary, number):
                    return name
        return None

    def _objects_of(self, command_buffers: tuple[CommandBuffer, ...]) -> list[DeviceObject]:
        found: dict[DeviceObject, None] = {}
        for buffer in command_buffers:
            pending: list[DeviceObject] = [usable(self.device, "submit", buffer, CommandBuffer)]
            while pending:
                if (each := pending.pop()) not in found:
                    found[each] = None
                    pending += each._dependencies()
                    if each._destroyed:
                        self.device._report(
                            f"submit: {buffer} uses {each}, which has been destroyed. Record it again without that."
                        )
        return list(found)

    def _check(self, buffer: CommandBuffer) -> None:
        report = self.device._report
        if buffer._packets is None:
            raise ValidationError(f"submit: {buffer} {buffer._state.value}. Record it between begin() and end().")
        if buffer.secondary:
            raise ValidationError(
                f"submit: {buffer} is secondary. Run it from a primary buffer, with execute_commands.",
                rule="VUID-vkQueueSubmit-pCommandBuffers-00075",
            )
        for each in (buffer, *(secondary for secondary, _ in buffer._executed)):
            if each.family not in (None, self.family):
                report(
                    f"submit: {each} is for {brief(each.family)}, but {self} is of {brief(self.family)}. "
                    "Submit it to a queue of its own family.",
                    "VUID-vkQueueSubmit-pCommandBuffers-00074",
                )
        for secondary, packets in buffer._executed:
            if secondary._packets is not packets:
                report(f"submit: {secondary} was recorded again after {buffer} took it. Record that again too.")
        for descriptor_set, version in buffer._set_versions.items():
            if descriptor_set._version != version:
                report(f"submit: {descriptor_set} was written after {buffer} bound it. Record the buffer again.")

    def _dma_buffer(self, buffer: CommandBuffer) -> DmaBuffer:
        """The kernel driver checks a recording once for each queue."""
        assert buffer._packets and buffer._summary
        if self._ring not in buffer._dma_buffers:
            try:
                buffer._dma_buffers[self._ring] = self._ring.check(buffer._packets.address, buffer._packets.size)
            except RefusalError as error:
                name = _name_in(buffer._summary, error.command) or buffer
                raise ValidationError(f"submit: {self} cannot take {name}: {error}. Use another queue.") from None
        return buffer._dma_buffers[self._ring]

    def _release(self) -> None:
        context = self.device._driver.context
        if self._is_in_use:
            context.lose(f"device lost: {self} was destroyed with work in it")
        elif not context.lost:
            self.wait_idle()
        self._ring.close()
        if self in self.device._queues:
            self.device._queues.remove(self)


def _name_in(summary: Summary, number: int) -> str | None:
    return next((f"{each.title} in {summary.name}" for each in summary.commands if each.id == number), None)
