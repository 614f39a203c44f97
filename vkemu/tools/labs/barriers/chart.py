"""The lab's timelines: a column for each profile, and a row for each variant."""

from __future__ import annotations

from typing import TYPE_CHECKING

from vkemu.api.measuring.results import STAGES
from vkemu.api.measuring.text import lanes
from vkemu.trace import printable

from .report import verdict
from .trials import Trials

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STALL_COLORS = {"drain": "#444444", "flush": "#888888", "invalidate": "#bbbbbb", "decompress": "#c00000"}
_WORK_COLORS = "#e69f00", "#56b4e9", "#009e73", "#0072b2", "#cc79a7", "#d5c400", "#8c564b", "#9467bd"


def draw(figure: Figure, trials: Trials) -> None:
    from matplotlib.patches import Patch

    spans = [span for variants in trials.values() for each in variants.values() for span in each.measurement.timeline]
    names = dict.fromkeys(each.name for each in spans if each.stage != "barrier")
    colors = {name: _WORK_COLORS[index % len(_WORK_COLORS)] for index, name in enumerate(names)} | _STALL_COLORS
    rows = max(map(len, trials.values()))
    figure.set_size_inches(max(5.2 * len(trials), 9), 1.5 * rows + 1)
    columns = figure.subplots(rows, len(trials), sharex="col", sharey=True, squeeze=False).T
    for column, (gpu, variants) in zip(columns, trials.items(), strict=True):
        for axes, (name, trial) in zip(column, variants.items(), strict=True):
            cycles = trial.measurement.cycles
            for row, stage in enumerate(STAGES):
                here = [each for each in trial.measurement.timeline if each.stage == stage]
                spread = [here] if stage == "barrier" else lanes(here)
                for number, lane in enumerate(spread):
                    bars, height = [(each.start, each.end - each.start) for each in lane], 0.8 / len(spread)
                    place = row - 0.4 + number * height, height
                    axes.broken_barh(bars, place, facecolors=[colors[each.name] for each in lane], linewidth=0)
            axes.axvline(cycles, color="black", linewidth=0.8, linestyle=":")
            axes.set_title(f"{printable(gpu)}, {name}: {cycles:,} cycles, {verdict(trial)}", loc="left", size=9)
            axes.set_yticks(range(len(STAGES)), STAGES)
            axes.set_ylim(len(STAGES) - 0.5, -0.5)
        column[-1].set_xlim(0, 1.02 * max(each.measurement.cycles for each in variants.values()))
        column[-1].set_xlabel("cycles")
    handles = [Patch(color=color, label=printable(name)) for name, color in colors.items()]
    figure.legend(
        handles=handles, loc="outside lower center", ncols=min(len(handles), 3 + 3 * len(trials)), frameon=False
    )
