"""Fills the page's template. Users' text reaches it only escaped by Jinja, or as JSON that scripts show as text."""

import tomllib
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import jinja2

from vkemu import __version__
from vkemu.hw.spec.isa import OPCODES
from vkemu.hw.spec.packet import PACKETS
from vkemu.tools.report import findings, shaders
from vkemu.tools.report.frame import LONGEST_TEXT, Frame, Remark
from vkemu.tools.report.pictures import RAMP, Pictures, css_colors
from vkemu.tools.report.rows import Rows
from vkemu.tools.report.work import (
    Work,
    barriers_of,
    bubbles_of,
    counters_of,
    interval,
    length,
    name_of,
    of_hardware,
    paging_of,
    works_of,
)
from vkemu.trace import LONGEST_NAME, printable

_ASSETS = Path(__file__).with_name("assets")
_MOST_REMARKS, _MOST_LOG_LINES = 200, 3000


def glossary() -> dict[str, str]:
    """Packets and instructions are explained where they are declared."""
    packets = {each.__name__: " ".join((each.__doc__ or "").replace("`", "").split()) for each in PACKETS.values()}
    instructions = {f"isa {name}": each.summary.replace("`", "") for name, each in OPCODES.items()}
    return packets | instructions | tomllib.loads((_ASSETS / "glossary.toml").read_text("utf-8"))


def page_of(frame: Frame) -> str:
    if frame.dropped:  # Or the names of its commands would make the page grow without end.
        kept = {each.command for each in frame.events}
        frame = replace(frame, names={command: name for command, name in frame.names.items() if command in kept})
    submissions, timed = of_hardware(frame, "submission"), [each for each in frame.events if each.layer == "hw"]
    origin = min((interval(each)[0] for each in submissions or timed), default=0)
    cycles = max((interval(each)[1] for each in timed if each.name != "paging"), default=origin) - origin
    totals, works, bubbles = counters_of(submissions), works_of(frame), bubbles_of(frame)
    totals["cycles"], paging = cycles, paging_of(frame, origin, origin + cycles)
    rows, terms, pictures = Rows(frame, origin), glossary(), Pictures(frame)
    data = {
        "cycles": cycles,
        "mhz": frame.profile.clock_mhz,
        "tiled": frame.profile.tiled,
        "unified": frame.profile.unified,
        "backEndBehindL2": frame.profile.back_end_behind_l2,
        "hasLastCache": bool(frame.profile.last_cache.kib),
        "totals": totals,
        "busy": _rounded(findings.busy_cycles(totals, frame.profile)),
        "works": [_work(frame, each, origin) for each in works],
        "bubbles": [(start - origin, end - origin) for start, end in bubbles],
        "queues": {each.ring: printable(frame.queues.get(each.ring or 0, each.track), LONGEST_NAME) for each in timed},
        "names": {command: name_of(frame, command) for command in frame.names},
        "barriers": list(map(vars, barriers_of(frame))),
        "hazards": _remarks(frame.hazards or ()),
        "advice": _remarks(sorted(frame.advice or (), key=lambda each: (-each.cycles, -each.bytes))),
        "resident": frame.resident,
        "passes": pictures.passes,
        "passesLeftOut": pictures.left_out,
        "images": list(pictures.images),
        "ramp": css_colors(RAMP),
        "shaders": shaders.shaders_of(frame),
    }
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_ASSETS), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["printable"] = printable
    return environment.get_template("page.html").render(
        frame=frame,
        version=__version__,
        picture=pictures.headline,
        logs=_logs(frame),
        facts=_facts(frame, totals, cycles, works),
        findings=[
            findings.bottleneck(frame, works, totals, cycles, length(bubbles), length(paging)),
            findings.hazards(frame, totals["memory.stale_sectors"]),
            findings.savings(frame.advice, cycles),
        ],
        terms=terms,
        data=data | {"rows": rows.rows, "texts": list(rows.texts), "terms": terms},
    )


def _logs(frame: Frame) -> dict[str, str]:
    found, (lane, kind), logs = frame.inspection, frame.wave_view, {}
    if found and found.pixel_history is not None:
        logs["pixel history"] = _first_lines(str(found.pixel_history))
    if found and (log := found.wave_log) is not None:
        logs["wave log"] = _first_lines(log.text(log.lane if lane is None else lane, kind))
    return logs


def _first_lines(text: str) -> str:
    lines = text.splitlines()
    if len(lines) > _MOST_LOG_LINES:
        lines[_MOST_LOG_LINES:] = [f"and {len(lines) - _MOST_LOG_LINES:,} more lines, which the report leaves out"]
    return "\n".join(lines)


def _facts(frame: Frame, totals: Counter[str], cycles: int, works: Iterable[Work]) -> dict[str, str]:
    microseconds = cycles / frame.profile.clock_mhz
    return {
        "cycles": f"{cycles:,}",
        "GPU time": f"{microseconds:,.1f} µs" if microseconds < 1000 else f"{microseconds / 1000:,.2f} ms",
        "passes": f"{sum(each.is_pass for each in works):,}",
        "draws": f"{totals['command.draws']:,}",
        "dispatches": f"{totals['command.dispatches'] + totals['command.traces']:,}",
        "DRAM traffic": findings.in_bytes(totals["dram.read_bytes"] + totals["dram.write_bytes"]),
    }


def _work(frame: Frame, work: Work, origin: int) -> dict[str, Any]:
    times = {"start": work.start - origin, "end": work.end - origin}
    return vars(work) | times | {"busy": _rounded(findings.busy_cycles(work.counters, frame.profile))}


def _rounded(cycles: dict[str, float]) -> dict[str, int]:
    return {unit: round(each) for unit, each in cycles.items() if each >= 0.5}


def _remarks(remarks: Iterable[Remark]) -> dict[str, Any]:
    every = list(remarks)
    shown = [
        each._replace(text=printable(each.text, 2 * LONGEST_TEXT), code=each.code[: 8 * LONGEST_TEXT])._asdict()
        for each in every[:_MOST_REMARKS]
    ]
    return {"shown": shown, "more": len(every) - len(shown)}
