"""The lab's results as text, and as data."""

import dataclasses
import textwrap
from collections.abc import Iterator

from vkemu import api as vk
from vkemu.api.measuring.text import legend, letters_for, timeline
from vkemu.tools.labs import Table, change
from vkemu.trace import printable

from .trials import Trial, Trials

_WIDTH = 116


def table_of(trials: Trials) -> Table:
    columns = "cycles", "drain", "flush", "invalidate", "decompress", "stale reads", "picture"
    table = Table("The frame, and the cycles for which its barriers held work up", ("gpu", "barriers"), columns)
    for gpu, variants in trials.items():
        for name, each in variants.items():
            found = each.measurement
            table.add(gpu, name, found.cycles, *dataclasses.astuple(each.cost), len(found.stale_reads), verdict(each))
    return table


def details(trials: Trials) -> str:
    return "\n\n".join([*_advice(trials), *("\n".join(_timelines(gpu, each)) for gpu, each in trials.items())])


def data(trials: Trials) -> dict[str, object]:
    runs = [
        {
            "gpu": gpu,
            "variant": name,
            "cycles": each.measurement.cycles,
            "barrier_cycles": dataclasses.asdict(each.cost),
            "is_right": not each.wrong_pixels,
            "wrong_pixels": each.wrong_pixels,
            "counters": each.measurement.counters,
            **{
                field: list(map(dataclasses.asdict, getattr(each.measurement, field)))
                for field in ("stale_reads", "barriers", "advice", "timeline")
            },
        }
        for gpu, variants in trials.items()
        for name, each in variants.items()
    ]
    return {"runs": runs}


def verdict(trial: Trial) -> str:
    return f"wrong in {trial.wrong_pixels:,} pixels" if trial.wrong_pixels else "right"


def conclusion(gpu: str, variants: dict[str, Trial]) -> str:
    widest, split, none = (
        change(variants[name].measurement.cycles, variants["minimal"].measurement.cycles)
        for name in ("all-commands", "split", "none")
    )
    return (
        f"On {gpu}, compared with minimal barriers, all-commands ones take {widest} cycles, and split ones {split} "
        f"cycles. With none, the frame takes {none} cycles, and its picture is {verdict(variants['none'])}."
    )


def _advice(trials: Trials) -> Iterator[str]:
    shown = set[str]()
    for gpu, variants in trials.items():
        rows = [f"The advisor, on the all-commands frame on {printable(gpu)}:"]
        for each in variants["all-commands"].measurement.advice:
            heading = str(dataclasses.replace(each, code="")) + (" (as above)" if each.code in shown else "")
            rows.append(
                textwrap.fill(heading, _WIDTH, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False)
            )
            if each.code and each.code not in shown:
                shown.add(each.code)
                rows.append(textwrap.indent(each.code, "      "))
        yield "\n".join(rows)


def _timelines(gpu: str, variants: dict[str, Trial]) -> Iterator[str]:
    """All on one scale."""
    longest = max(each.measurement.cycles for each in variants.values())
    spans: list[vk.TimelineSpan] = list(variants["all-commands"].measurement.timeline)
    letters = letters_for([*spans, *(span for each in variants.values() for span in each.measurement.timeline)])
    for name, each in variants.items():
        yield f"{printable(gpu)}, {name}: {each.measurement.cycles:,} cycles"
        yield from (f"  {row}" for row in timeline(each.measurement.timeline, longest, letters))
    yield textwrap.fill(legend(letters), _WIDTH)
