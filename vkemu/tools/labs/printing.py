"""A lab's findings as text: each table with its chart as bars beside it, and then the conclusions."""

import textwrap
from collections.abc import Sequence

from vkemu.tools.labs.findings import Findings, Published, Table
from vkemu.trace import printable
from vkemu.wording import aligned

WIDTH, _BAR = 116, 28


def cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"
    return "-" if value is None else f"{value:,}" if type(value) is int else printable(str(value))


def table_text(table: Table) -> str:
    names = *table.keys, *table.columns
    rows = [list(map(printable, names)), *([cell(row[each]) for each in names] for row in table.rows)]
    are_numbers = [not any(isinstance(row[each], str) for row in table.rows) for each in names]
    values = [row[table.chart] or 0 for row in table.rows]
    bars = [printable(table.chart), *("#" * round(_BAR * each / (max(values) or 1)) for each in values)]
    lines = aligned([[*row, f"|{bar}"] for row, bar in zip(rows, bars, strict=True)], [*are_numbers, False])
    return "\n".join([printable(table.title), *lines])


def findings_text(question: str, findings: Findings, published: Sequence[Published] = ()) -> str:
    conclusions = "\n".join(_paragraph(each) for each in findings.conclusions)
    compared = "\n".join(_paragraph(_beside(each)) for each in published)
    sections = (
        question,
        *map(table_text, findings.tables),
        conclusions,
        compared and f"Beside real hardware:\n{compared}",
    )
    return "\n\n".join(filter(None, (*sections, findings.details)))


def _beside(figure: Published) -> str:
    verdict = "" if figure.agrees else f" That is a miss. {figure.cause}"
    return f"{figure.what}: {cell(figure.ours)} here, and {published_cell(figure)} there.{verdict}"


def published_cell(figure: Published) -> str:
    if figure.agreement.name == "DIRECTION":
        return "above 1" if figure.theirs > 1 else "below 1" if figure.theirs < 1 else "about 1"
    return cell(figure.theirs)


def _paragraph(text: str) -> str:
    return textwrap.fill(printable(text), WIDTH, initial_indent="- ", subsequent_indent="  ")
