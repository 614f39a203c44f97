"""Makes jobs of a batch's phases, and starts each when the pipeline lets it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from vkemu.hw.batches import BatchRunner, Phase
from vkemu.hw.library import library
from vkemu.hw.records.graphics import GEOMETRY_PHASES
from vkemu.hw.spec.layout import round_up
from vkemu.hw.spec.limits import PARAMETER_RESERVE, WAVE_LANES
from vkemu.hw.spec.sync_packets import Stages
from vkemu.hw.timing.jobs import PendingJob, Process, all_finished

if TYPE_CHECKING:
    from vkemu.hw.timing.ring import TimedRing

_STAGES = dict.fromkeys(("compute", "rays"), Stages.COMPUTE) | dict.fromkeys(GEOMETRY_PHASES, Stages.VERTEX)


class TimedBatches:
    def __init__(self, ring: TimedRing) -> None:
        self._ring, self._context, self._profile = ring, ring.context, ring.timeline.gpu.profile
        self._dispatch: tuple[PendingJob, Iterator[Phase]] | None = None
        self._other: BatchRunner | None = None  # Geometry goes into one batch while the pixels of the other are drawn.
        self._handed_over = self._drawn = 0  # Batches.

    def dispatch(self, slice_end: int, has_rival: Callable[[], object]) -> Process:
        """It may be left between workgroups, for another ring, and is then taken up where it was."""
        ring, counted, grid = self._ring, self._ring.books.fields, self._context.batch.fields["grid"]
        if not self._dispatch:
            phases = self._context.batch.phases()
            waves, registers = -(-int(grid["lanes"]) // WAVE_LANES), int(grid["registers"])
            shared = round_up(int(grid["shared_bytes"]), self._profile.shared_step)
            self._dispatch = self._job_for(next(phases), waves=waves, registers=registers, shared_bytes=shared), phases
        (job, phases), left, start = self._dispatch, slice_end - ring.work, ring.timeline.model.now
        job.fields["yield_at"] = last = counted["instructions"] + (left if left > 0 else self._profile.time_slice)
        yield from ring.timeline.launch(
            job, lambda: job.is_launched() or counted["instructions"] >= last or has_rival()
        )
        name, groups = ("rays", "waves") if grid["is_rays"] else ("compute", "workgroups")
        detail = f"{job.fields['taken']} {groups} have started, from cycle {start} to {ring.timeline.model.now}"
        ring.trace(name, detail, job.command, start, run=job.work)
        if job.is_launched():
            self._dispatch = None
            next(phases, None)

    def draw(self) -> Process:
        """Pixels wait for their batch's geometry, and then overlap the next batch's.

        For a tiler that is the next pass. In immediate mode it is the rest of this one, and the next pass meets only
        what is left when the last region has started.
        """
        ring, batch, is_tiled = self._ring, self._context.batch, self._profile.tiled
        if is_tiled:
            ring.workers.prepare_tiler()
            if not batch.fields["renders"] and not batch.parameters["used"]:
                yield from self._find_parameter_room(batch)
        phases = batch.phases()
        for phase in phases:
            job = self._job_for(phase)
            if job.stage is Stages.VERTEX:
                yield from ring.launch(job, phase.name)
                if phase.name == "amplification":  # The distributor needs its counts.
                    yield job.is_finished
                continue
            geometry = all_finished([each for each in ring.jobs if each.stage is Stages.VERTEX])
            render = self._render(job, phase.name, [geometry, ring.barriers.pixels_may_start()], self._handed_over)
            if is_tiled == bool(batch.fields["is_closing"]) and not batch.has_staged_draws:
                yield from self._hand_over(render, phases)
                return
            yield from render
            if is_tiled:  # A partial render: the next primitives take the same place in the parameter buffer.
                yield job.is_finished

    def _job_for(self, phase: Phase, **fields: int) -> PendingJob:
        stage, worker = _STAGES.get(phase.name, Stages.PIXEL), self._ring.workers.addresses[0]
        fields |= {"unit": library().unit(phase.unit), "worker": worker, "batch": self._context.batch.address}
        command = phase.command if stage is Stages.COMPUTE else self._context.batch.fields["framebuffer"]["command"]
        job = self._ring.new_job(stage, command, items=phase.items, **fields)
        self._ring.timeline.inspector.watch(self._ring, job, phase.name)
        return job

    def _render(self, job: PendingJob, name: str, conditions: list[Callable[[], bool]], before: int) -> Process:
        yield from conditions
        yield lambda: self._drawn >= before
        yield from self._ring.launch(job, name)

    def _hand_over(self, render: Process, phases: Iterator[Phase]) -> Process:
        """The command processor goes on once the other batch is free. So slow pixels push back on geometry."""

        def draw() -> Process:
            yield from render
            next(phases, None)
            self._drawn += 1

        renders = 0 if self._context.batch.fields["is_closing"] else int(self._context.batch.fields["renders"]) + 1
        self._handed_over += 1
        self._ring.timeline.start(self._ring, draw())
        yield lambda: self._drawn >= self._handed_over - 1
        self._other = self._context.swap_batch(self._other)
        self._context.batch.fields["pass_is_open"], self._context.batch.fields["renders"] = renders > 0, renders

    def _find_parameter_room(self, batch: BatchRunner) -> Process:
        """A pass that starts while the one before is drawing gets the part of the buffer which that one leaves."""
        start, size = self._context.parameter_buffer
        if self._other and self._drawn < self._handed_over:
            first = int(self._other.parameters["address"]) - start
            end = first + int(self._other.parameters["used"])
            room, offset = max((first - PARAMETER_RESERVE, 0), (size - end, end))
            if room > size // 3:
                start, size = start + offset, room
            else:
                yield lambda: self._drawn == self._handed_over
        batch.parameters["address"], batch.parameters["size"] = start, size
