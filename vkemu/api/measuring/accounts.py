"""Adds up what the hardware reported: by command, by pass, by barrier, and along the timeline."""

from collections import Counter
from collections.abc import Iterator, Sequence

from vkemu.api.base import brief
from vkemu.api.hazards.notes import Barriers, Boundary, EventSet
from vkemu.api.measuring.results import BarrierCost, MeasuredBarrier, MeasuredWork, TimelineSpan
from vkemu.api.measuring.run import Executed, Submitted, summed
from vkemu.api.measuring.spelling import Variables, spell
from vkemu.hw.spec.packets import ExpandSurface, WaitIdle, WaitValue, WriteValue
from vkemu.hw.spec.reports import Span
from vkemu.hw.spec.sync_packets import SYNC_PACKETS

_ORDERING = (*SYNC_PACKETS, ExpandSurface, WaitIdle, WaitValue)


def passes_of(submitted: Submitted, origin: int) -> Iterator[MeasuredWork]:
    for each in submitted.passes:
        if spans := each.spans:
            yield _work(each.commands[0], each.name, spans, origin)


def commands_of(submitted: Submitted, origin: int) -> Iterator[MeasuredWork]:
    for each in submitted.commands:
        if each.spans and not isinstance(each.command.note, (Barriers, Boundary, EventSet)):
            yield _work(each, each.command.name, each.spans, origin)


def barriers_of(submitted: Submitted) -> Iterator[MeasuredBarrier]:
    for each in submitted.commands:
        note, asked = each.command.note, tuple(_asked(each))
        is_barrier = isinstance(note, (Barriers, EventSet))
        kinds = (*_ORDERING, WriteValue) if is_barrier else _ORDERING
        packets = [each for each in each.packets or [stall.packet for stall in each.stalls] if isinstance(each, kinds)]
        if is_barrier or asked or each.stalls:
            cycles, background, moved = Counter[str](), Counter[str](), Counter[str]()
            for stall in each.stalls:
                moved[stall.kind] += stall.size
                if not isinstance(stall.packet, ExpandSurface):
                    (cycles if stall.delays_work else background)[stall.kind] += stall.end - stall.start
            yield MeasuredBarrier(
                command=each.command.id,
                name=each.command.name,
                queue=each.queue,
                command_buffer=each.buffer,
                asked=asked,
                packets=tuple(f"{type(packet).__name__} {packet.describe()}".strip() for packet in packets),
                cycles=BarrierCost(**cycles),
                background_cycles=BarrierCost(**background),
                bytes=BarrierCost(**moved),
            )


def timeline_of(submitted: Submitted, origin: int) -> Iterator[TimelineSpan]:
    in_pass = {command: each.name for each in submitted.passes for command in each.commands}
    for each in submitted.commands:
        is_barrier = isinstance(each.command.note, Barriers)
        name = in_pass.get(each) or each.command.label or each.pipeline or each.command.name
        name = "change of layout" if is_barrier else name
        times = [(str(span.stage.name).lower(), name, span.start, span.end) for span in each.spans]
        times += [("barrier", stall.kind, stall.start, stall.end) for stall in each.stalls if stall.delays_work]
        for stage, name, start, end in times:
            if end > start:
                yield TimelineSpan(
                    command=each.command.id,
                    name=name,
                    queue=each.queue,
                    stage=stage,
                    start=start - origin,
                    end=end - origin,
                )


def _work(first: Executed, name: str, spans: Sequence[Span], origin: int) -> MeasuredWork:
    return MeasuredWork(
        command=first.command.id,
        name=name,
        queue=first.queue,
        command_buffer=first.buffer,
        label=first.command.label,
        pipeline=first.pipeline,
        start=min(each.start for each in spans) - origin,
        end=max(each.end for each in spans) - origin,
        counters=summed(spans),
    )


def _asked(executed: Executed) -> Iterator[str]:
    note = executed.command.note
    if isinstance(note, (Barriers, EventSet)):
        variables = Variables()
        yield from (spell(barrier, variables) for barrier, _ in note.barriers)
    elif isinstance(note, Boundary):
        yield from (
            spell(each) for each in note.render_pass.dependencies if each.dst_subpass == note.enters != each.src_subpass
        )
        for use in executed.command.accesses:
            if use.transition and use.changes_layout:
                yield f"{use.resource} from {brief(use.transition[0])} to {brief(use.transition[1])}"
