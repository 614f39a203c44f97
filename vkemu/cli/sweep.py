"""`vkemu sweep`"""

import contextlib
import os
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vkemu import demos
from vkemu.cli.options import is_given, parse_size, setting_value, target_env_option
from vkemu.errors import InputError
from vkemu.files import check_png_path
from vkemu.tools.charts import check_chart, write_chart
from vkemu.tools.statuses import status_of
from vkemu.wording import plural

if TYPE_CHECKING:
    from vkemu.tools.sweep.grid import Point
    from vkemu.tools.sweep.inputs import Inputs
    from vkemu.tools.sweep.plan import Sweep
    from vkemu.tools.sweep.results import Results
    from vkemu.tools.sweep.targets import Target

_ONLY_FOR = {
    "size": ("--size", ["demo"]),
    "frames": ("--frames", ["demo"]),
    "target_env": ("--target-env", ["script"]),
    "others": ("--with", ["script", "lab"]),
    "timed": ("--fast or --timed", ["demo", "script", "capture"]),
}
_tell = partial(click.echo, err=True)


@click.command(
    epilog="\b\nFor example:\n"
    "  vkemu sweep demo knot --gpu desktop,mobile --set cache.l2.kib=256,1MiB,4MiB\n"
    "  vkemu sweep capture frame.vkcap --set dram.latency=100..900:200 -o dram.csv"
)
@click.argument("kind", type=click.Choice(["demo", "lab", "script", "capture"]))
@click.argument("name", metavar="NAME|FILE")
@click.option("--gpu", "gpus", multiple=True, metavar="NAME|FILE.toml,...", help="The profiles.")
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE,...",
    help="A key's values. Each may be a range: 1..8, 100..500:100 or 256KiB..4MiB:x2.",
)
@click.option("-o", "--output", type=Path, metavar="FILE.csv", help="The results.  [default: NAME-sweep.csv]")
@click.option("--chart", type=Path, metavar="FILE.png", help="The chart.  [default: beside the results]")
@click.option("-x", "across", metavar="KEY", help="The chart's x axis.  [default: the first key that varies]")
@click.option("-y", "columns", multiple=True, metavar="COLUMN,...", help="What to chart.  [default: cycles]")
@click.option("--timed/--fast", default=True, help="The mode. Fast mode has no cycles.  [default: timed]")
@click.option("--size", default="1280x720", show_default=True, metavar="WxH", callback=parse_size, help="Of a demo.")
@click.option("--frames", type=click.IntRange(min=1), default=1, show_default=True, metavar="N", help="Of a demo.")
@target_env_option
@click.option("--with", "others", type=Path, multiple=True, metavar="PATH", help="More that a script or a lab reads.")
@click.option("-j", "--jobs", type=click.IntRange(1, 256), metavar="N", help="Points at once.  [default: all cores]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@click.option("--retry", is_flag=True, help="Run the points that failed again.")
@click.option(
    "--time-limit",
    type=click.FloatRange(0, min_open=True),
    default=3600,
    show_default=True,
    metavar="SECONDS",
    help="Give up on a point that takes the host this long.",
)
def sweep(kind: str, name: str, output: Path | None, chart: Path | None, **options: Any) -> int:
    """Run a demo, lab, script or capture over a grid of GPUs and settings, into CSV and a chart.

    The same command resumes a sweep, and a larger grid runs only its new points.
    """
    from vkemu.hw.spec.profile import own_key
    from vkemu.tools.sweep.grid import OWN_GPU, choose_gpus, parse_axes
    from vkemu.tools.sweep.inputs import files_in
    from vkemu.tools.sweep.plan import Sweep

    _check_options(kind, options)
    axes, gpus = parse_axes(options["settings"], setting_value), choose_gpus(options["gpus"])
    across = options["across"] and own_key(options["across"])
    if across and across not in axes:
        raise InputError(f"-x: {across} is not one of the keys given to --set")
    output = output or Path(f"{Path(os.path.abspath(name)).stem}-sweep.csv")  # NAME.png may be a demo's picture.
    if output.suffix.lower() != ".csv":
        raise InputError(f"-o: results are CSV, so end the name in .csv, not {str(output)!r}. --chart names the chart.")
    chart = chart or output.with_suffix(".png")
    others = [each for each in files_in(options["others"]) if each.resolve() not in (output.resolve(), chart.resolve())]
    target, inputs = _target(kind, name, others, options)
    planned = Sweep(target, inputs, gpus or choose_gpus(target.gpus) or {OWN_GPU.name: OWN_GPU}, axes, options["timed"])
    with planned.results_in(output) as results:
        check_png_path(chart)
        _run(planned, results, options)
        _draw(planned, results, chart, across, options["columns"])
    return max(status_of(str(results.status(point))) for point in planned.points)


def _check_options(kind: str, options: dict[str, Any]) -> None:
    for name, (option, kinds) in _ONLY_FOR.items():
        if is_given(name) and kind not in kinds and options[name] is not True:
            raise InputError(f"a sweep of a {kind} does not take {option}")
    if options["jobs"] and options["scheduler"]:
        raise InputError("--jobs is for this machine. A cluster runs a point on each thread of its workers.")


def _target(kind: str, name: str, others: list[Path], options: dict[str, Any]) -> "tuple[Target, Inputs]":
    from vkemu.tools.labs.catalogue import Lab
    from vkemu.tools.sweep import targets
    from vkemu.tools.sweep.inputs import Inputs

    path = Path(name)
    if kind == "demo":
        if name not in demos.DEMOS:
            raise InputError(f"there is no demo named {name!r}. The demos are {', '.join(demos.DEMOS)}.")
        settings = demos.settings(name, options["size"])
        return targets.DemoTarget(name, demos.create, settings, options["size"], options["frames"]), Inputs()
    if kind == "capture":
        return targets.CaptureTarget(path), Inputs.read(path)
    if kind == "lab":
        chosen = Lab(name)
        lab = targets.LabTarget(chosen)
        return lab, lab.read(chosen, others)
    is_python = path.suffix.lower() == ".py"
    if is_python and options["target_env"]:
        raise InputError("--target-env is for AmberScript, not for a Python script")
    script = targets.PythonTarget(path) if is_python else targets.AmberTarget(path, options["target_env"])
    return script, script.read(path, others)


def _run(planned: "Sweep", results: "Results", options: dict[str, Any]) -> None:
    from vkemu.hw.workers import available_cores
    from vkemu.tools.sweep.cluster import run_on_cluster
    from vkemu.tools.sweep.pool import run_locally
    from vkemu.tools.sweep.reading import RELEASE

    points, total = planned.remaining(results, retry=options["retry"]), len(planned.points)
    kept = set(planned.points) - set(points)
    resumed = f", {len(kept)} already in {results.path}" if kept else ""
    _tell(f"{planned.title}: {total} {plural('point', total)}{resumed}")
    if failed := sum(results.status(point) != "PASS" for point in kept):
        _tell(f"{failed} of those failed, and --retry runs them again")
    if others := {str(results.points[point][0]["release"]) for point in kept} - {RELEASE}:
        _tell(f"some are from {', '.join(sorted(others))}, whose model may differ from that of {RELEASE}")
    if not points:
        return
    if options["scheduler"] is not None:
        runner, threads = partial(run_on_cluster, address=options["scheduler"], tell=_tell), 1
    else:
        processes = min(options["jobs"] or available_cores(), len(points))
        runner, threads = partial(run_locally, processes=processes), max(available_cores() // processes, 1)
    on_point = _progress(results, len(kept), total)
    try:
        planned.run(points, results, runner, on_point, threads=threads, time_limit=options["time_limit"])
    except KeyboardInterrupt:
        done = sum(point in results.points for point in planned.points)
        _tell(f"\nstopped with {done} of {total} points finished. The same command goes on from there.")
        raise
    _tell(f"wrote {results.path}")


def _progress(results: "Results", kept: int, total: int) -> "Callable[[Point], None]":
    from vkemu.tools.sweep.drawing import default_column

    times: list[float] = []

    def show(point: "Point") -> None:
        times.append(time.monotonic())
        rows, count = results.points[point], len(times)
        row, column = rows[0], default_column(rows[0])
        found = row["reason"] or (
            f"{len(rows)} {plural('row', len(rows))}" if row.get("charted") else f"{row.get(column) or 0:,} {column}"
        )
        recent = times[count // 2 :]  # The first points may have waited for the hardware model to compile.
        left = round((recent[-1] - recent[0]) / max(len(recent) - 1, 1) * (total - kept - count))
        estimate = f", about {left // 60}:{left % 60:02} left" if left >= 10 else ""
        with contextlib.suppress(OSError):  # A pipe that has closed is no reason to stop.
            click.echo(f"{row['status']} {point}: {found}  [{kept + count}/{total}{estimate}]")

    return show


def _draw(planned: "Sweep", results: "Results", path: Path, across: str | None, columns: Sequence[str]) -> None:
    from vkemu.tools.sweep.drawing import Chart

    points = {point: results.points[point] for point in planned.points}
    known = {name for rows in points.values() for row in rows for name in row}
    names = [name.strip() for text in columns for name in ([text] if text in known else text.split(","))]
    chart = Chart(planned.title, points, planned.axes, across, names)
    try:
        check_chart(path)
    except InputError as error:
        _tell(str(error))
        return
    if chart.panels:
        write_chart(path, chart.draw)
    _tell(f"wrote {path}" if chart.panels else "there is no chart, since no point has passed with a number to draw")
