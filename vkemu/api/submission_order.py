"""Follows image layouts, queries, owners and hazards through submissions, in an order in which they could run.

That is the order of the calls, except that a submission which waits for a value that nothing has promised yet is put
aside. The call that promises the value checks it, and so reports its mistakes.
"""

from __future__ import annotations

import logging
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import TYPE_CHECKING, NamedTuple

from vkemu.api.accesses import Command, Layouts, ResourceAccess, follow_layouts
from vkemu.api.hazards.advice import Hazard
from vkemu.api.hazards.journal import Digest, Page, Run, digest_of
from vkemu.api.hazards.observer import Observer
from vkemu.api.hazards.steps import Step, extents_of, steps_of
from vkemu.api.hazards.tracker import Clock, Tracker, Trial
from vkemu.api.image import Image
from vkemu.api.memory import Owners, Resource
from vkemu.api.ownership import Claim, claims_of, follow_owners
from vkemu.api.query_pool import QueryPool, QueryState, QueryUse, follow_queries
from vkemu.api.sync import Point
from vkemu.errors import HazardError
from vkemu.hw.spec.reports import Report
from vkemu.kmd.queues import RingQueue
from vkemu.umd.vk import Access, PipelineStage

if TYPE_CHECKING:
    from vkemu.api.device import Device
    from vkemu.api.queue import Queue

_log = logging.getLogger("vkemu")


@dataclass(eq=False)
class Summary:
    """What a recording does, worked out once for all its submissions."""

    name: str
    commands: list[Command]
    image_commands: list[Command]
    claims: list[tuple[Claim, Command]]
    query_uses: list[QueryUse]
    steps: list[Step]

    @classmethod
    def of(cls, name: str, commands: list[Command], query_uses: list[QueryUse], device: Device) -> Summary:
        using = [each for each in commands if each.accesses]
        # Draws that share their bindings share the tuple.
        distinct = [
            each for index, each in enumerate(using) if not index or each.accesses is not using[index - 1].accesses
        ]
        with_images = [each for each in distinct if any(isinstance(use.resource, Image) for use in each.accesses)]
        claims = claims_of(distinct) if device._validate else []
        steps = [] if device._hazards == "ignore" else steps_of(name, commands)
        return cls(name, commands, with_images, claims, query_uses, steps)

    @cached_property
    def digest(self) -> Digest:
        return digest_of(self.name, self.commands)


class Submission(NamedTuple):
    queue: Queue
    number: int
    summaries: list[Summary]
    waits: list[Point]
    signals: list[Point]
    wait_stages: list[PipelineStage]  # For each wait, or empty.


class _Effects:
    def __init__(self, submission: Submission) -> None:
        self._layouts: dict[Image, Layouts] = {}
        self._queries: dict[QueryPool, list[QueryState]] = {}
        self._owners: dict[Resource, Owners] = {}
        self._signals = submission.signals
        self.problems = [
            f"in {each.name}, {problem}"
            for each in submission.summaries
            if each.image_commands or each.query_uses or each.claims
            for problem in (
                *follow_layouts(each.image_commands, self._layouts),
                *follow_queries(each.query_uses, self._queries),
                *follow_owners(each.claims, submission.queue.family, self._owners),
            )
        ]

    def commit(self) -> None:
        for image, layouts in self._layouts.items():
            image._layouts = layouts
        for pool, states in self._queries.items():
            pool._states = states
        for resource, owners in self._owners.items():
            resource._owners = owners
        for semaphore, value in self._signals:
            semaphore._promised = max(semaphore._promised, value)


class SubmissionOrder:
    def __init__(self, device: Device) -> None:
        self._device, self.lock = device, threading.RLock()
        self._aside: dict[Queue, deque[tuple[Submission, Clock]]] = {}
        self._unreported: dict[int, list[str | Hazard]] = {}  # By the thread whose call found them.
        self.tracker, self._warned = Tracker(), set[object]()
        self.observer = Observer(self.tracker, device._driver.context.space)
        self.hazard_listeners: list[Callable[[Hazard], None]] = []
        self._observed: Hazard | None = None  # For the next wait to raise.

    def admit(self, call: str, submission: Submission) -> None:
        """The caller has the lock. If a mistake raises, nothing has changed."""
        host = self.tracker.host_clock()
        if submission.queue in self._aside or not _can_run(submission):
            self._aside.setdefault(submission.queue, deque()).append((submission, host))
            return
        effects = _Effects(submission)
        for problem in effects.problems:
            self._device._report(f"{call}: {problem}")
        trial = self._try(submission, host)
        try:
            self._report_hazards(call, trial.hazards)
        except HazardError:
            trial.abandon()
            raise
        self._commit(submission, effects, trial)
        if self._aside:  # Once the lock is free, that work may run, and another thread may submit what follows it.
            self._unreported[threading.get_ident()] = self._catch_up()

    def release(self, call: str) -> None:
        """Check what has been put aside and can now run."""
        if self._aside or self._unreported:
            cause = f"{call} was done, and lets earlier work run"
            for problem in self._unreported.pop(threading.get_ident(), []) + self._catch_up():
                if isinstance(problem, Hazard):
                    self._report_hazards(cause, [problem])
                else:
                    self._device._report(f"{cause}: {problem}")

    def _catch_up(self) -> list[str | Hazard]:
        problems: list[str | Hazard] = []
        with self.lock:
            while queue := next((queue for queue, waiting in self._aside.items() if _can_run(waiting[0][0])), None):
                submission, host = self._aside[queue].popleft()
                effects, trial = _Effects(submission), self._try(submission, host)
                self._commit(submission, effects, trial)
                problems += [*(f"on {queue}, {each}" for each in effects.problems), *trial.hazards]
                if not self._aside[queue]:
                    del self._aside[queue]
        return problems

    def check_host(self, call: str, buffer: Resource, part: range, *, writes: bool) -> None:
        if self._device._hazards != "ignore":
            for extent in extents_of(ResourceAccess(buffer, part, PipelineStage.HOST, Access.NONE)):
                with self.lock:
                    hazards = self.tracker.host_hazards(extent, "the host", writes=writes)
                self._report_hazards(call, hazards)

    def take_report(self, _: RingQueue, report: Report) -> None:
        """The kernel driver may hold locks that the order's holder is waiting for, so this must not wait."""
        self.observer.reports.append(report)
        if self.lock.acquire(blocking=False):
            try:
                self.read_reports()
            finally:
                self.lock.release()

    def read_reports(self) -> None:
        with self.lock:
            for hazard in self.observer.read(finds_hazards=self._device._hazards != "ignore"):
                if self._device._hazards == "raise" and not self._device._on_error:
                    self._observed = self._observed or hazard
                else:
                    self._report_hazards("wait", [hazard])

    def after_wait(self) -> None:
        """Raises for a hazard that came to light as the work ran."""
        if self.observer.reports or self._observed:
            with self.lock:
                self.read_reports()
                hazard, self._observed = self._observed, None
            self._report_hazards("wait", [hazard] if hazard else [])

    def _commit(self, submission: Submission, effects: _Effects, trial: Trial) -> None:
        effects.commit()
        self.tracker.commit(trial, submission.signals)
        if self._device.timed:
            played = zip(submission.summaries, trial.runs, strict=True)
            runs = [Run(each.name, each.digest, *start) for each, start in played]
            self.observer.journal.add(trial.ring, trial.submission, Page(str(submission.queue), trial.clock, runs))

    def _try(self, submission: Submission, host: Clock) -> Trial:
        waits = zip(submission.waits, submission.wait_stages or repeat(PipelineStage.ALL_COMMANDS), strict=False)
        trial = self.tracker.begin(submission.queue._ring.ring.number, submission.number, waits, host)
        for each in submission.summaries:
            trial.play(each.steps)
        return trial

    def _report_hazards(self, call: str, hazards: list[Hazard]) -> None:
        sink = self._device._on_error
        for hazard in hazards:
            for listener in self.hazard_listeners:
                listener(hazard)
            if self._device._hazards == "raise" and not sink:
                raise HazardError(f"{call}: {hazard}")
            if hazard.identity not in self._warned:
                self._warned.add(hazard.identity)
                if sink:
                    sink(HazardError(f"{call}: {hazard}"))
                else:
                    _log.warning("%s: %s", call, hazard)


def _can_run(submission: Submission) -> bool:
    return all(each.value <= each.semaphore._promised or each.is_reached for each in submission.waits)
