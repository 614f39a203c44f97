"""Adds up a timed replay's reports, by pass and by barrier."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from vkemu.capture.log import CommandName
from vkemu.hw.spec.inspection import InspectedAttachment
from vkemu.hw.spec.reports import Report, Span, Stall
from vkemu.tools.replay.outline import Submission

TRAFFIC = "dram.read_bytes", "dram.write_bytes", "link.read_bytes", "link.write_bytes"
_RAW = CommandName("packets", "")  # What `submit_packets` ran has no names.


class Work(NamedTuple):
    """Names a pass, or a command outside one, in a way that the same work in another capture is likely to share."""

    kind: str  # "pass", or the command's call.
    label: str
    occurrence: int = 1  # Among those of its submission that have the same kind and label.

    def __str__(self) -> str:
        name = f"{self.kind} {self.label}" if self.label else self.kind
        return f"{name} ({self.occurrence})" if self.occurrence > 1 else name


class Gap(NamedTuple):
    """Names barriers by where they are, since two versions of a frame seldom have the same ones."""

    side: str  # "before", "inside" or "after". Only a submission's last barriers are after anything.
    work: Work

    def __str__(self) -> str:
        return f"{self.side} {self.work}"


@dataclass
class Cost:
    """Totals for all the submissions that had it. For barriers, the cycles for which they held later work up."""

    cycles: int = 0
    bytes: int = 0
    runs: list[tuple[Submission, int]] = field(default_factory=list)  # Each with its first command.
    attachments: list[InspectedAttachment] = field(default_factory=list)  # As a pass's last run left them.


@dataclass
class Costs:
    """Both are in the order of their first runs."""

    work: dict[Work, Cost] = field(default_factory=lambda: defaultdict(Cost))
    barriers: dict[Gap, Cost] = field(default_factory=lambda: defaultdict(Cost))


@dataclass
class _Step:
    """One pass or one command. A barrier has no `work`."""

    command: int
    work: Work | None
    spans: list[Span] = field(default_factory=list)
    stalls: list[tuple[str, Stall]] = field(default_factory=list)  # Each with its side.


def traffic(counters: Mapping[str, int]) -> int:
    return sum(counters.get(name, 0) for name in TRAFFIC)


def costs_of(submissions: list[Submission], names: Mapping[int, CommandName]) -> Costs:
    costs = Costs()
    for submission in submissions:
        if submission.report:
            _add(costs, submission, list(_steps(submission.commands, submission.report, names)))
    return Costs(dict(costs.work), dict(costs.barriers))


def _steps(commands: list[int], report: Report, names: Mapping[int, CommandName]) -> Iterator[_Step]:
    """A command that runs twice in a submission has the cost of both runs at its first."""
    spans, stalls = defaultdict[int, list[Span]](list), defaultdict[int, list[Stall]](list)
    for span in report.spans:
        spans[span.command].append(span)
    for stall in report.stalls:
        stalls[stall.packet.command].append(stall)
    seen, step = Counter[tuple[str, str]](), None
    for command in dict.fromkeys(commands):
        name, side = names.get(command, _RAW), "before"
        if name.render_pass is not None and step and step.work and not name.call.startswith("begin_render"):
            side = "after" if name.call.startswith("end_render") else "inside"
        else:
            if step:
                yield step
            is_barrier = name.call in ("pipeline_barrier", "set_event", "reset_event", "wait_event")
            title = _title(name)
            is_work = name.render_pass is not None or (bool(spans[command]) and not is_barrier)
            seen[title] += is_work
            step = _Step(command, Work(*title, seen[title]) if is_work else None)
        step.spans += spans[command]
        step.stalls += [(side, each) for each in stalls[command]]
    if step:
        yield step


def _title(name: CommandName) -> tuple[str, str]:
    if name.render_pass is not None:
        return "pass", name.render_pass
    return name.call, name.label or name.pipeline or name.command_buffer


def _add(costs: Costs, submission: Submission, steps: list[_Step]) -> None:
    gaps, waiting, latest = defaultdict[Gap, list[Stall]](list), list[Stall](), Work("nothing", "")
    for step in steps:
        waiting += (stall for side, stall in step.stalls if side == "before")
        if step.work and step.spans:
            cost, latest = costs.work[step.work], step.work
            cost.cycles += max(each.end for each in step.spans) - min(each.start for each in step.spans)
            cost.bytes += sum(traffic(each.counters) for each in step.spans)
            cost.runs.append((submission, step.command))
            gaps[Gap("before", latest)], waiting = waiting, []
            gaps[Gap("inside", latest)] = [stall for side, stall in step.stalls if side == "inside"]
        waiting += (stall for side, stall in step.stalls if side == "after")
    gaps[Gap("after", latest)] = waiting
    for gap, stalls in gaps.items():
        if stalls:
            cost = costs.barriers[gap]
            cost.cycles += sum(each.end - each.start for each in stalls if each.delays_work)
            cost.bytes += sum(each.size for each in stalls)
            cost.runs.append((submission, stalls[0].packet.command))
