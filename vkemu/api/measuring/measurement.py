"""The `with` block of `Device.measure`, and what it leaves behind."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from vkemu.api.hazards.stale import StaleRead
from vkemu.api.measuring import accounts, text
from vkemu.api.measuring.attachment_advice import attachment_advice
from vkemu.api.measuring.barrier_advice import barrier_advice
from vkemu.api.measuring.merge_advice import merge_advice
from vkemu.api.measuring.results import Advice, BarrierCost, MeasuredBarrier, MeasuredWork, TimelineSpan
from vkemu.api.measuring.run import Captured, Submitted, read_run, summed
from vkemu.errors import ValidationError
from vkemu.hw.spec.profile import Profile
from vkemu.hw.spec.reports import Report

if TYPE_CHECKING:
    from vkemu.api.device import Device
    from vkemu.kmd.queues import RingQueue

_MOST_ROWS = 24


class _Results(NamedTuple):
    origin: int
    cycles: int
    counters: Mapping[str, int]
    passes: tuple[MeasuredWork, ...]
    commands: tuple[MeasuredWork, ...]
    barriers: tuple[MeasuredBarrier, ...]
    stale_reads: tuple[StaleRead, ...]
    timeline: tuple[TimelineSpan, ...]
    advice: tuple[Advice, ...]


class Measurement:
    """What the work of one `with device.measure()` block cost. It can be read once the block has ended."""

    def __init__(self) -> None:
        self._results: _Results | None = None

    @property
    def origin(self) -> int:
        """When the first submission started, on the clock of `Device.host_cycles`. The other times count from it."""
        return self._finished.origin

    @property
    def cycles(self) -> int:
        """From the start of the first submission to the end of the last."""
        return self._finished.cycles

    @property
    def counters(self) -> Mapping[str, int]:
        """Those of `Device.counters`, for this work alone."""
        return self._finished.counters

    @property
    def passes(self) -> Sequence[MeasuredWork]:
        """Each run of a render pass."""
        return self._finished.passes

    @property
    def commands(self) -> Sequence[MeasuredWork]:
        """Each run of a draw, a dispatch, a trace or a transfer that gave the GPU anything to do."""
        return self._finished.commands

    @property
    def barriers(self) -> Sequence[MeasuredBarrier]:
        return self._finished.barriers

    @property
    def stale_reads(self) -> Sequence[StaleRead]:
        return self._finished.stale_reads

    @property
    def timeline(self) -> Sequence[TimelineSpan]:
        """In the order in which they start."""
        return self._finished.timeline

    @property
    def advice(self) -> Sequence[Advice]:
        """The barriers, and the load and store ops, that cost more than they need to."""
        return self._finished.advice

    @property
    def _finished(self) -> _Results:
        if self._results is None:
            raise ValidationError("measure: there are no results until the `with` block has ended without an error.")
        return self._results

    def __repr__(self) -> str:
        return f"Measurement of {self.cycles:,} cycles" if self._results else "Measurement, unfinished"

    def __str__(self) -> str:
        return "\n\n".join(self._sections()) if self._results else repr(self)

    def _sections(self) -> Iterator[str]:
        held = sum((each.cycles for each in self.barriers), BarrierCost())
        yield f"{self.cycles:,} cycles. Barriers held work up for {held.total:,}."
        for heading, works in (("pass", self.passes), ("command", self.commands)):
            rows = [(_title(each), each.command_buffer, each.start, each.cycles, *_traffic(each)) for each in works]
            yield from _costliest(
                (heading, "in", "start", "cycles", "DRAM read", "DRAM written"), rows, [each.cycles for each in works]
            )
        tracing = [each for each in self.commands if "ray.rays" in each.counters]
        yield from _costliest(
            ("rays of", "rays", "nodes a ray", "triangles a ray", "any-hit calls", "lanes a closest hit"),
            [(_title(each), *_ray_costs(Counter(each.counters))) for each in tracing],
            [each.cycles for each in tracing],
        )
        yield from _costliest(
            ("barrier", "in", "drain", "flush", "invalidate", "decompress", "bytes", "packets"),
            [
                (
                    f"#{each.command} {each.name}",
                    each.command_buffer,
                    *vars(each.cycles).values(),
                    each.bytes.total,
                    " ".join(dict.fromkeys(packet.partition(" ")[0] for packet in each.packets)) or "none",
                )
                for each in self.barriers
            ],
            [each.cycles.total for each in self.barriers],
        )
        if self.timeline:
            letters = text.letters_for(self.timeline)
            yield "\n".join([*text.timeline(self.timeline, self.cycles, letters), text.legend(letters)])
        for noun, findings in (("stale reads", self.stale_reads), ("pieces of advice", self.advice)):
            if findings:
                more = [f"and {len(findings) - _MOST_ROWS:,} more {noun}"] if len(findings) > _MOST_ROWS else []
                yield "\n".join([*map(str, findings[:_MOST_ROWS]), *more])


def _title(work: MeasuredWork) -> str:
    named = work.label or work.pipeline
    return f"#{work.command} {work.name}" + (f" ({named})" if named else "")


def _traffic(work: MeasuredWork) -> tuple[int, int]:
    return work.counters.get("dram.read_bytes", 0), work.counters.get("dram.write_bytes", 0)


def _ray_costs(counts: Counter[str]) -> tuple[object, ...]:
    rays, waves = counts["ray.rays"], counts["ray.closest_hit_waves"]
    lanes = counts["ray.closest_hit_lanes"] / max(waves, 1)
    return rays, counts["ray.box_nodes"] / rays, counts["ray.triangles"] / rays, counts["ray.any_hit_lanes"], lanes


def _costliest(headings: Sequence[str], rows: Sequence[Sequence[object]], costs: Sequence[int]) -> Iterator[str]:
    shown = sorted(sorted(range(len(rows)), key=lambda index: -costs[index])[:_MOST_ROWS])
    if rows:
        more = f"\nand {len(rows) - len(shown):,} that cost less" if len(rows) > len(shown) else ""
        yield text.table(headings, [rows[index] for index in shown]) + more


class Meter:
    """Gathers the reports of what is submitted between its making and `stop`."""

    def __init__(self, device: Device) -> None:
        self._device, self.captured = device, list[Captured]()
        with device._order.lock:
            self._earlier: dict[RingQueue, int] = {each._ring: each._ring.submitted for each in device._queues}
            known = device._order.tracker.host_clock()
        counts = {ring.ring.number: count for ring, count in self._earlier.items()}
        self._has_pending_work = {ring: known.get(ring, 0) < count for ring, count in counts.items()}
        device._report_listeners.append(self._listen)
        device._meters.add(self)

    def _listen(self, ring: RingQueue, report: Report) -> None:
        if report.submission > self._earlier.get(ring, 0):
            self.captured.extend(
                Captured.of(each, report) for each in self._device._queues.copy() if each._ring is ring
            )

    def wait(self, timeout: float | None = None) -> None:
        for queue in self._device._queues.copy():
            if queue._ring.submitted > self._earlier.get(queue._ring, 0):
                queue.wait_idle(timeout)

    def stop(self) -> None:
        self._device._report_listeners.remove(self._listen)
        self._device._meters.remove(self)

    def results(self, run: Sequence[Submitted], *, advises: bool = True) -> _Results:
        order = self._device._order
        with order.lock:
            stale = tuple(dict.fromkeys(read for each in run for read in order.observer.stale_reads_in(each.report)))
        origin = min((each.report.start for each in run), default=0)
        cycles = max((each.report.end for each in run), default=0) - origin
        spans = (span for each in run for span in accounts.timeline_of(each, origin))
        return _Results(
            origin=origin,
            cycles=cycles,
            counters=summed(each.report for each in run) | {"cycles": cycles},
            passes=tuple(work for each in run for work in accounts.passes_of(each, origin)),
            commands=tuple(work for each in run for work in accounts.commands_of(each, origin)),
            barriers=tuple(barrier for each in run for barrier in accounts.barriers_of(each)),
            stale_reads=stale,
            timeline=tuple(sorted(spans, key=lambda each: each.start)),
            advice=tuple(_advice(self._device.gpu._profile, run, self._has_pending_work) if advises else ()),
        )


@contextmanager
def measuring(device: Device) -> Iterator[Measurement]:
    if not device.timed:
        raise ValidationError("measure: this device is in fast mode, which has no clock. Use Device(timed=True).")
    measurement, meter = Measurement(), Meter(device)
    try:
        yield measurement
        meter.wait()
    finally:
        meter.stop()
    measurement._results = meter.results(read_run(meter.captured))


def _advice(profile: Profile, run: Sequence[Submitted], has_pending_work: Mapping[int, bool]) -> Iterator[Advice]:
    if any(each.is_raw for each in run):  # Raw packets could need any barrier, and read any attachment.
        return
    if any(each.exposed and each.report.has_lost_dependences for each in run):  # So could what a pointer reached.
        return
    yield from barrier_advice(profile, run, has_pending_work)
    yield from attachment_advice(profile, run)
    if profile.tiled:
        yield from merge_advice(run)
