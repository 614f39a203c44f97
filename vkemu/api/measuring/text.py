"""Tables and timelines as plain text. Users' copies of the barriers lab import from here, so these names stay."""

import itertools
from collections.abc import Iterable, Sequence

from vkemu.api.measuring.results import STAGES, TimelineSpan
from vkemu.trace import printable
from vkemu.wording import aligned

_STALLED = "#"
_MOST_LANES = 3


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.1f}"
    return f"{value:,}" if isinstance(value, int) else printable(value)


def table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    are_numbers = [all(isinstance(row[index], (int, float)) for row in rows) for index in range(len(headings))]
    cells = [list(map(_cell, row)) for row in (headings, *rows)]
    return "\n".join(aligned(cells, are_numbers))


def letters_for(spans: Iterable[TimelineSpan]) -> dict[str, str]:
    """One for each name, in the order in which they come. They repeat after z."""
    names = dict.fromkeys(each.name for each in spans if each.stage != "barrier")
    return {name: chr(ord("a") + index % 26) for index, name in enumerate(names)}


def legend(letters: dict[str, str]) -> str:
    return ", ".join(
        [*(f"{letter} {printable(name)}" for name, letter in letters.items()), f"{_STALLED} held up by a barrier"]
    )


def lanes(spans: Iterable[TimelineSpan]) -> list[list[TimelineSpan]]:
    """Spread one stage's spans, which come in order, so that those of different names seldom cover each other."""
    found: list[list[TimelineSpan]] = []
    ends: list[int] = []
    for span in spans:
        own = [index for index, lane in enumerate(found) if lane[-1].name == span.name]
        free = [index for index, end in enumerate(ends) if end <= span.start]
        index = min(own or free or [min(len(found), _MOST_LANES - 1)])
        if index == len(found):
            found.append([])
            ends.append(0)
        found[index].append(span)
        ends[index] = max(ends[index], span.end)
    return found


def timeline(spans: Sequence[TimelineSpan], cycles: int, letters: dict[str, str], width: int = 96) -> list[str]:
    """Rows for each stage of each queue, where `width` characters are `cycles`."""
    queues, rows = dict.fromkeys(each.queue for each in spans), list[tuple[str, str]]()
    for queue, stage in itertools.product(queues, STAGES):
        here = [each for each in spans if (each.queue, each.stage) == (queue, stage)]
        for number, lane in enumerate(filter(None, [here] if stage == "barrier" else lanes(here))):
            row = [" "] * width
            for span in sorted(lane, key=lambda each: each.start - each.end):  # Short ones go on top.
                first = min(round(span.start * width / cycles), width - 1)
                end = min(max(round(span.end * width / cycles), first + 1), width)
                row[first:end] = (_STALLED if stage == "barrier" else letters[span.name]) * (end - first)
            heading = f"{printable(queue)} {stage}" if len(queues) > 1 else stage
            rows.append(("" if number else heading, "".join(row)))
    margin = max(map(len, (*(name for name, _ in rows), *STAGES)))
    return [f"{name:<{margin}} |{row}|" for name, row in rows]
