"""The chart of a sweep: lines over one setting, or bars where only the GPU varies."""

import difflib
import itertools
import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from vkemu.errors import InputError
from vkemu.hw.spec.profile import size_unit
from vkemu.tools.charts import COLORS, tick_text
from vkemu.tools.sweep.cells import Row
from vkemu.tools.sweep.grid import Axes, Point, Value, value_text
from vkemu.tools.sweep.reading import is_measured
from vkemu.wording import plural

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Plot
    from matplotlib.figure import Figure

_STYLES = "-", "--", ":", "-."
_MARKERS = "ox^+sv"  # Hollow, so that lines which coincide all show.
_MAX_LINES, _MAX_BARS, _MAX_PANELS, _MAX_TICKS = len(COLORS) * len(_STYLES), 40, 24, 9
Label = tuple[str, ...]  # The GPU or the lab's variant, and then the settings that are not on the x axis.


@dataclass
class Panel:
    title: str
    column: str
    series: dict[Label, dict[Value | None, float]] = field(default_factory=dict)  # By label, then by the x value.


class Chart:
    """Of the points that passed. `across` is the key on the x axis, and `columns` are what to draw."""

    def __init__(
        self, title: str, points: Mapping[Point, Sequence[Row]], axes: Axes, across: str | None, columns: Sequence[str]
    ) -> None:
        varied = [key for key, values in axes.items() if len(values) > 1]
        self._across, self._axes = across or next(iter(varied), None), axes
        passed = [(point, row) for point, rows in points.items() for row in rows if row["status"] == "PASS"]
        failed = len(points) - len({point for point, _ in passed})
        fixed = [_setting(key, axes[key][0]) for key in axes if key not in varied and key != self._across]
        without = f" (without {failed} failed {plural('point', failed)})" if failed else ""
        notes = dict.fromkeys(f" ({row['reason']})" for _, row in passed if row.get("reason"))
        self._title = ", ".join([title, *fixed]) + without + "".join(notes)
        if passed:
            _check_columns(columns, [row for _, row in passed])
        panels: dict[tuple[str, str], Panel] = {}
        for point, row in passed:
            settings, is_lab = dict(point.settings), bool(row.get("charted"))
            variant = row.get("variant") if is_lab else None
            others = [_setting(key, settings[key]) for key in varied if key != self._across]
            label = (point.gpu if variant is None else str(variant), *others)
            heading = f"{point.gpu}: {row['table']}" if is_lab else ""
            for column in columns or [default_column(row)]:
                if isinstance(value := row.get(column), int | float):
                    panel = panels.setdefault((heading, column), Panel(heading, column))
                    panel.series.setdefault(label, {})[settings.get(self._across or "")] = value
        self.panels = list(panels.values())

    def draw(self, figure: "Figure") -> None:
        panels = self.panels[:_MAX_PANELS]
        heights = [
            max(3, 0.2 * min(len(each.series), _MAX_LINES) + 0.8)
            if self._across
            else 0.25 * min(len(each.series), _MAX_BARS) + 0.9
            for each in panels
        ]
        figure.set_size_inches(8.5, sum(heights) + 0.4)
        figure.suptitle(textwrap.fill(self._title + _first(_MAX_PANELS, self.panels, "panels"), 90))
        for (plot,), panel in zip(
            figure.subplots(len(panels), squeeze=False, height_ratios=heights), panels, strict=True
        ):
            left_out = self._lines(plot, panel, self._across) if self._across else _bars(plot, panel)
            plot.set_title(textwrap.fill((panel.title + left_out).strip(), 80), loc="left", fontsize=9)
            plot.spines[["top", "right"]].set_visible(False)

    def _lines(self, plot: "Plot", panel: Panel, key: str) -> str:
        values = list(self._axes[key])
        places: Sequence[int] = range(len(values))
        if all(type(each) is int for each in values):
            values.sort()
            numbers = [int(each) for each in values]
            is_even = len({high - low for low, high in itertools.pairwise(numbers)}) < 2
            if is_even or numbers[0] > 0 or len(numbers) > _MAX_TICKS:
                places = numbers
            if not is_even and numbers[0] > 0 and numbers[-1] >= 4 * numbers[0]:
                plot.set_xscale("log", base=2)
        lines, series = [], list(panel.series.items())[:_MAX_LINES]
        for (_, found), (style, color) in zip(series, _looks([label for label, _ in series]), strict=True):
            heights = [found.get(each, math.nan) for each in values]
            lines += plot.plot(places, heights, _MARKERS[color] + _STYLES[style], color=COLORS[color], fillstyle="none")
        every = math.ceil(len(values) / _MAX_TICKS)
        plot.set_xticks(places[::every], [value_text(key, each) for each in values[::every]])
        plot.minorticks_off()
        plot.set(xlabel=_name(key), ylabel=_short(panel.column))
        heights = [each for _, found in series for each in found.values()]
        plot.set_ylim(1.05 * min(0, *heights), 1.05 * max(0, *heights) or 1)
        plot.yaxis.set_major_formatter(lambda value, _: tick_text(value))
        plot.grid(axis="y", alpha=0.3)
        legend = plot.legend(
            lines, ["line"] * len(lines), loc="upper left", bbox_to_anchor=(1, 1), frameon=False, handlelength=3
        )
        for text, (label, _) in zip(legend.get_texts(), series, strict=True):
            text.set_text(
                _short(", ".join(label))
            )  # Given at once, one that starts with an underscore would be left out.
        return _first(_MAX_LINES, list(panel.series), "lines")


def _looks(labels: Sequence[Label]) -> list[tuple[int, int]]:
    """Each line's style and colour. Where there are enough, a GPU or a variant keeps its colour."""
    names, others = list(dict.fromkeys(each[0] for each in labels)), list(dict.fromkeys(each[1:] for each in labels))
    if 1 < len(names) <= len(COLORS) and len(others) <= len(_STYLES):
        return [(others.index(each[1:]), names.index(each[0])) for each in labels]
    return [divmod(number, len(COLORS)) for number in range(len(labels))]


def _bars(plot: "Plot", panel: Panel) -> str:
    labels = list(panel.series)[:_MAX_BARS]
    values = [panel.series[each][None] for each in labels]
    plot.bar_label(plot.barh(range(len(labels)), values, color=COLORS[0]), list(map(tick_text, values)), padding=3)
    plot.set_yticks(range(len(labels)), [_short(", ".join(each)) for each in labels])
    plot.set_xlabel(_short(panel.column))
    plot.xaxis.set_major_formatter(lambda value, _: tick_text(value))
    plot.locator_params(axis="x", nbins=6)
    plot.margins(x=0.14)
    plot.invert_yaxis()
    return _first(_MAX_BARS, list(panel.series), "bars")


def default_column(row: Row) -> str:
    if charted := row.get("charted"):
        return f"own.{charted}" if row.get(f"own.{charted}") is not None else str(charted)
    return "cycles" if row.get("cycles") is not None else "shader.wave_instructions"


def _check_columns(columns: Sequence[str], rows: Sequence[Row]) -> None:
    known = {name: None for row in rows for name in row if isinstance(row[name], int | float) and is_measured(name)}
    for column in (each for each in columns if each not in known):
        close = difflib.get_close_matches(column, known, n=1)
        hint = f"Did you mean {close[0]}?" if close else f"They have {', '.join(known)}."
        raise InputError(f"-y: the results have no column of numbers named {column!r}. {hint}")


def _name(key: str) -> str:
    """A size's values carry their own units."""
    return key.removesuffix(".kib").removesuffix("_kib").removesuffix("_mib") if size_unit(key) else key


def _setting(key: str, value: Value) -> str:
    return f"{_name(key)}={value_text(key, value)}"


def _short(label: str) -> str:
    return label if len(label) <= 60 else f"{label[:28]}...{label[-29:]}"


def _first(most: int, things: Sequence[object], noun: str) -> str:
    return f" (the first {most} of {len(things)} {noun})" if len(things) > most else ""
