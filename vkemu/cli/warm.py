"""`vkemu warm`"""

import difflib
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from vkemu import demos
from vkemu.errors import ExpectationError, InputError
from vkemu.tools.labs import catalogue
from vkemu.tools.worksheet.exercises import write_worksheet

if TYPE_CHECKING:
    from vkemu.tools.warming import Task

_SMALL = "--size", "64x36", "--frames", "1"  # A larger frame, or a later one, runs the same code.
_MAX_SHARES = 8  # Of the hardware. Each process takes a second to import numba.


def all_parts() -> list[str]:
    labs = [f"labs:{name}" for name in catalogue.names()]
    return ["hardware", "worksheet", "report", *labs, *(f"demos:{name}" for name in demos.DEMOS)]


def chosen_parts(names: Sequence[str]) -> list[str]:
    parts = all_parts()
    for name in names:
        if name not in (known := [*parts, "labs", "demos"]):
            nearest = "".join(f" Did you mean {each}?" for each in difflib.get_close_matches(name, known, 1))
            raise InputError(f"there is no part named {name!r}.{nearest} `vkemu warm --list` lists them.")
    return [each for each in parts if not names or each in names or each.partition(":")[0] in names]


def tasks_of(part: str, gpus: Sequence[str], jobs: int, scratch: Path) -> Iterator["Task"]:
    """What a class would run, with its files in `scratch`."""
    from vkemu.tools.warming import Task

    kind, _, name = part.partition(":")
    if kind == "hardware":
        shares = min(jobs, _MAX_SHARES)
        for share in range(shares):
            yield Task(f"hardware, {share + 1} of {shares}", [["vkemu.hw.precompile", str(share), str(shares)]])
    elif kind == "worksheet":  # The checker runs the solutions too, and then fails the programs.
        write_worksheet(scratch / part)
        check = ["vkemu", "worksheet", "check", "--time-limit", "3600", str(scratch / part)]
        yield Task(part, [[*check, "--report"], *([*check, "--gpu", gpu] for gpu in gpus)], (1,))
    elif kind == "labs":
        yield Task(part, [["vkemu", "lab", name]])
    else:
        report = ["--report", str(scratch / "frame.html"), "--pixel", "32,18", "--wave", "fragment=last"]
        looks = [report, ["--wave", "vertex", "--trace-depth", "wave"]]
        common = *_SMALL, "-o", str(scratch / f"{name or kind}.png")
        commands = [
            ["vkemu", "demo", demo, "--gpu", gpu, *common, *options]
            for demo in ([name] if name else ["triangle", demos.DEFAULT_DEMO])
            for gpu in gpus
            for options in ([[], ["--timed"]] if name else looks)
        ]
        yield Task(part, commands)


@click.command()
@click.argument("names", nargs=-1, metavar="[PART]...")
@click.option("--list", "list_only", is_flag=True, help="List the parts. `demos` and `labs` stand for all of theirs.")
@click.option(
    "--gpu",
    "gpus",
    multiple=True,
    metavar="NAME|FILE.toml",
    help="For all parts but the labs.  [default: each built-in one]",
)
@click.option("--jobs", type=click.IntRange(1, 256), metavar="N", help="Processes at once.  [default: all cores]")
def warm(names: tuple[str, ...], list_only: bool, gpus: Sequence[str], jobs: int | None) -> None:
    """Compile everything ahead of a class, or only some parts."""
    parts = chosen_parts(names)
    if list_only:
        click.echo("\n".join(parts))
        return
    from vkemu.disk_cache import cache_folder
    from vkemu.hw.spec.profile import load_profile, profile_names
    from vkemu.hw.workers import available_cores
    from vkemu.tools.warming import Runner, check_cache_is_writable

    gpus, jobs = gpus or profile_names(), jobs or available_cores()
    for gpu in gpus:
        load_profile(gpu)
    check_cache_is_writable()
    runner, outcomes = Runner(jobs, _show), []
    with tempfile.TemporaryDirectory() as scratch:
        # The hardware comes first, or each of the rest would compile it for itself.
        rounds = [
            [
                task
                for part in parts
                if (part == "hardware") == first
                for task in tasks_of(part, gpus, jobs, Path(scratch))
            ]
            for first in (True, False)
        ]
        for tasks in rounds:
            with closing(runner.run(tasks)) as ended:
                for each in ended:
                    outcomes.append(each)
                    result = each.failure or (f"compiled {each.compiled}" if each.compiled else "ready")
                    _show("")
                    click.echo(f"[{len(outcomes)}/{sum(map(len, rounds))}] {each.task.title}: {result}")
    if failed := [each.task.title for each in outcomes if each.failure]:
        raise ExpectationError(f"the cache has everything but {', '.join(failed)}")
    click.echo(f"{cache_folder()} is ready.")


def _show(text: str) -> None:
    """On a terminal, in place of the last such line."""
    if sys.stderr.isatty():
        width = shutil.get_terminal_size().columns - 1
        click.echo(f"\r{text[:width]:<{width}}\r", nl=False, err=True)
