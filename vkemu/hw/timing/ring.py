"""What a command processor does in timed mode: it starts jobs, and goes on as soon as they have been launched."""

from __future__ import annotations

import ctypes
from collections import Counter, deque
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Any, TypeVar

from vkemu.hw.library import library, native
from vkemu.hw.ports import Ports
from vkemu.hw.records.graphics import Stop
from vkemu.hw.ring_context import RingContext
from vkemu.hw.spec import packets
from vkemu.hw.spec.packet import FIRST_TRANSFER_OPCODE, Packet
from vkemu.hw.spec.registers import FaultKind
from vkemu.hw.spec.reports import Report
from vkemu.hw.spec.sync_packets import SYNC_PACKETS, Caches, Drain, Stages
from vkemu.hw.timing.barriers import Barriers
from vkemu.hw.timing.batches import TimedBatches
from vkemu.hw.timing.books import Books, Stopwatch, Submitted
from vkemu.hw.timing.jobs import PendingJob, Process, Wait
from vkemu.hw.workers import Workers

if TYPE_CHECKING:
    from vkemu.hw.timing.timeline import Timeline

Result = TypeVar("Result")
_MOST_JOBS = 256
_WAITS, _SIGNALS = (packets.WaitValue, packets.WaitFence), (packets.SignalValue, packets.SignalFence)


class TimedRing:
    def __init__(self, timeline: Timeline, context: RingContext, stopwatch: Stopwatch) -> None:
        gpu, self.timeline, self.context, self._model = timeline.gpu, timeline, context, timeline.model
        self._profile, self.slot, self.stopwatch = gpu.profile, context.number & 0xFFFF, stopwatch
        self.ports = Ports(gpu.memory, 1, self._request_page, probes=self._model.address)
        self.workers = Workers(1, gpu.profile, self.ports)
        context.attach(self.workers)
        self.books, self.barriers, self._batches = Books(context.number), Barriers(self), TimedBatches(self)
        self.doorbells: deque[tuple[int, int, int]] = deque()  # When each arrives, its number, and its write pointer.
        self._arrived: deque[tuple[int, int]] = deque()
        self.jobs: list[PendingJob] = []
        self.is_open = False  # A submission has started, and has yet to signal.
        self.is_settled = True  # No cache or work item has any of its writes.
        self.is_held_for_page = self.is_removed = self.has_expanded = False
        self.posts = 0  # How many values it has written since its last signal. The host may have seen them.
        self.is_in_packet = False  # Its step has come to one that takes time.
        self._work = self._packets = self._copied = self._start = self._stalled_before = 0
        self._waiting_since: int | None = None
        self._elapsed = Counter({"cycles": 0, "stall.empty": 0})
        self._own_job = self.new_job(Stages(0))

    @property
    def work(self) -> int:
        """In the units of a time slice."""
        return int(self.books.fields["instructions"]) + 16 * self._packets + self._copied // 128

    @property
    def is_at_work(self) -> bool:
        return not (all(each.is_finished() for each in self.jobs) and (self.barriers.is_idle or self.is_removed))

    def now(self) -> int:
        return self._model.now

    def counters(self) -> dict[str, int]:
        return self.books.totals() | {"barrier.stall_cycles": self.barriers.stall_cycles, **self._elapsed}

    def take_doorbells(self) -> None:
        while self.doorbells and self.doorbells[0][0] <= self._model.now:
            _, number, self.context.write_pointer = self.doorbells[0]
            self._arrived.append((self.context.write_pointer, number))
            self.doorbells.popleft()

    def step(self, slice_end: int, has_rival: Callable[[], object], *, is_preemptible: bool) -> Process:
        """Run packets up to the next that takes time, and see that one through."""
        context, stop, debug = self.context, Stop.BATCH, self.timeline.gpu.debug
        self.jobs = [each for each in self.jobs if not each.is_finished()]
        self.is_settled, self.is_in_packet = False, context.batch.is_unfinished
        if len(self.jobs) >= _MOST_JOBS:
            yield self.jobs[0].is_finished
        if not context.batch.is_unfinished:
            if not context.batch.fields["pass_is_open"]:
                self._begin_work()
            between = (lambda: debug.stand_still(context)) if debug.is_halted else None
            stop, cycles = self._access(lambda: context.fetch(is_preemptible=is_preemptible, between=between))
            self.is_in_packet = stop not in (Stop.BUDGET, Stop.IDLE)
            fetched = self.books.add(context.fetch_counters)
            self._packets += fetched
            yield self._model.now + cycles + fetched * self._profile.packet_cycles
        if stop is Stop.CLOCK:
            stop = yield from self._run_when_due()
        elif stop is Stop.BATCH and context.batch.is_in_dispatch:
            yield from self._batches.dispatch(slice_end, has_rival)
        elif stop is Stop.BATCH:
            yield from self._batches.draw()
        self.books.add(context.batch_counters)
        context.end_step(stop)
        if stop is Stop.SIGNAL:
            self._after_signal()
        has_packet, self.is_in_packet = self.is_in_packet, False
        if debug.is_halted and has_packet and context.has_finished_packet:
            debug.stand_still(context)

    def new_job(self, stage: Stages, command: int = 0, **fields: object) -> PendingJob:
        context, actor = self.context, (command, self._work, 0, self.slot, stage, 0)
        fields |= {"priority": context.priority, "launcher": self._profile.tiled and stage is Stages.VERTEX}
        job = PendingJob(
            stage, context.fault, fault=context.fault_address, rows=self.books.address, actor=actor, **fields
        )
        if stage:
            self.jobs.append(job)
        return job

    def launch(self, job: PendingJob, name: str) -> Process:
        start = self._model.now
        yield from self.timeline.launch(job, job.is_launched)
        job.launched_at = self._model.now
        detail = f"{job.fields['items']} work items start in cycles {start} to {self._model.now}"
        self.trace(name, detail, job.command, start, run=job.work)

    def act(self, action: Callable[..., Result], *arguments: Any) -> Result:
        """Do something as this ring's command processor, which has no work item."""
        model = self._model.fields
        model["actor"], model["core"] = (0, self._work, 0, self.slot, 0, 0), self._model.copy_unit(self.context.engine)
        model["rows"], model["row"] = self.books.address, self.books.own_row
        return action(*arguments)

    def post(self, address: int, value: int, command: int) -> None:
        port, data = self.context.processor["port"], ctypes.c_int64(value)
        latest, port["command"] = int(port["command"]), command
        transfer = native(int(port["services"]["transfer"]), 5)
        self._access(lambda: transfer(self.context.port_address, address, ctypes.addressof(data), 8, 1))
        port["command"], self.timeline.has_news, self.posts = latest, True, self.posts + 1

    def retire(self) -> None:
        """All that it has written is in memory."""
        self._model.fields["ledger"]["retired"][self.slot], self.is_settled = self._work, True

    def report_fault(self) -> None:
        """The submission will never end, but what it did so far may show why."""
        self.timeline.inspector.cut_short(self)
        self.timeline.file_findings()
        self._report(self.context.submissions_ended + 1)

    def trace(self, name: str, detail: str, command: int, start: int, **more: Any) -> None:
        """Something that has taken from a cycle until now."""
        if self.context.trace.tracer:
            self.context.trace.record(name, detail, command, start=start, **more)

    def _begin_work(self) -> None:
        self._work, number = self.timeline.next_work(), self.context.submissions_ended + 1
        self.context.trace.run = self._work
        if not self.books.submissions or self.books.submissions[-1].number != number:
            while len(self._arrived) > 1 and self._arrived[0][0] <= self.context.processor["read_pointer"]:
                self._arrived.popleft()
            self.books.submissions.append(Submitted(self._work, number, self._arrived[0][1]))
            self._start = self._model.now

    def _access(self, action: Callable[[], Result]) -> tuple[Result, int]:
        """`act`, where that reads or writes memory. Returns its result, and the cycles that its accesses took."""
        self.act(self._model.call, "begin_own_item", self._own_job.address)
        try:
            result = action()
        finally:
            done = self._model.call("end_own_item")
        return result, done - self._model.now

    def _run_when_due(self) -> Generator[Wait, None, Stop]:
        """The packet that the command processor holds. Returns how that stopped after it."""
        context, processor = self.context, self.context.processor
        try:
            packet = context.packet if processor["packet"][0] < FIRST_TRANSFER_OPCODE else None
        except ValueError:  # A field holds none of its values.
            packet = None
            if processor["packet"][0] != packets.ExpandSurface.OPCODE:
                context.fail(FaultKind.ILLEGAL_STATE)
                return Stop.FAULT
        if packet is None or isinstance(packet, packets.ExpandSurface):
            yield from self._transfer(packet)
            return Stop.BUDGET
        if isinstance(packet, (*SYNC_PACKETS, packets.WaitIdle, packets.WriteValue)):
            processor["holding"] = 0
            is_on_tile = self._profile.tiled and processor["registers"]["in_pass"]  # There, order is all it takes.
            if not (is_on_tile and isinstance(packet, Drain) and packet.stages != Stages.SIDE_QUEUE):
                yield from self.barriers.run(packet)
            return Stop.BUDGET
        if isinstance(packet, _WAITS):
            address = packet.address
            self._waiting_since = self._model.now if self._waiting_since is None else self._waiting_since
            yield lambda: not self.barriers.is_posting_to(address)
            yield self.timeline.paging_done if isinstance(packet, packets.WaitFence) else 0
        elif isinstance(packet, packets.RunBuffer) and not self.is_open:
            yield from self._open_submission()
        elif isinstance(packet, _SIGNALS) and self.is_open:
            yield from self.barriers.finish_all()
        processor["is_due"] = 1
        stop, cycles = self._access(lambda: context.run_packets(1))
        processor["is_due"] = 0
        if isinstance(packet, _WAITS) and stop is not Stop.WAIT:
            self._end_wait(packet)
        if cycles:
            yield self._model.now + cycles
        return stop

    def _end_wait(self, packet: Packet) -> None:
        self.timeline.file_findings()
        self.books.awaited = self.timeline.latest_work
        if self.is_open and self._waiting_since is not None:  # Otherwise it is a semaphore, and no barrier.
            self.barriers.record(packet, self._waiting_since, "drain", 0, {})
        self._waiting_since = None

    def _open_submission(self) -> Process:
        if not self.stopwatch.running:
            self._elapsed.update(self.stopwatch.lap(self._model))
        self.is_open, self._start, self.stopwatch.running = True, self._model.now, self.stopwatch.running + 1
        self._model.invalidate_tlbs()  # The host may have written or moved anything.
        yield self._model.now + max(self.act(self._model.invalidate, each).cycles for each in Caches)

    def _after_signal(self) -> None:
        context, books = self.context, self.books
        self.timeline.file_findings()
        self.retire()
        if self.is_open:
            self.is_open, self.stopwatch.running = False, self.stopwatch.running - 1
            books.lap = self.stopwatch.lap(self._model)
            self._elapsed.update(books.lap)
        if context.has_ended_submission:
            self._report(context.submissions_ended)
        self.posts = 0
        self.timeline.announce_signal(context)

    def _report(self, submission: int) -> None:
        books, barriers = self.books, self.barriers
        counters, spans, dependences, early_reads = books.close_submission()
        counters["barrier.stall_cycles"] = barriers.stall_cycles - self._stalled_before
        when = self.context.number, submission, self._start, self._model.now
        report = Report(*when, counters, spans, barriers.stalls, dependences, early_reads, books.has_lost_dependences)
        self.timeline.reports.append(report)
        barriers.stalls, self._stalled_before, books.has_lost_dependences = [], barriers.stall_cycles, False
        if self.context.trace.tracer:
            self.context.trace.measured(report)

    def _transfer(self, expansion: Packet | None) -> Process:
        context, start = self.context, self._model.now
        self._begin_work()
        context.processor["is_due"] = 1
        fields = {"worker": context.processor_address, "core": self._model.copy_unit(context.engine), "items": 1}
        command = int(context.processor["port"]["command"])
        if context.trace.tracer:
            context.trace.begin_transfer(command)
        yield from self.launch(
            self.new_job(Stages.TRANSFER, command, unit=library().unit("run_commands"), **fields), "transfer"
        )
        self._copied += self.books.counted_by(self._work, "copy.bytes")
        if expansion:
            self.has_expanded = True
            size = self.books.counted_by(self._work, "backend.bytes_read", "backend.bytes_written")
            self.barriers.record(expansion, start, "decompress", size, {})

    def _request_page(self, address: int, command: int) -> int:
        self.is_held_for_page = True
        try:
            return self.timeline.request_page(self.context, address, command)
        finally:
            self.is_held_for_page = False
