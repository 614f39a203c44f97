"""Compares an attempt with the solution's own run, so that pictures and budgets follow the model."""

import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vkemu.errors import InputError
from vkemu.files import write_png
from vkemu.tools.worksheet.attempts import Attempt, attempt, attempt_apart
from vkemu.tools.worksheet.exercises import PROGRAM, Exercise

_TOLERANCE = 2  # Of 255. An edited shader may round differently.
_LEAST_WORK = 0.5  # Of the solution's instructions. A better shader may need fewer, but a stored picture needs none.
_COSTS = (
    "barrier.stall_cycles",
    "tile.loaded",
    "tile.stored",
    "dram.read_bytes",
    "dram.write_bytes",
    "memory.load_sectors",
    "lds.conflict_cycles",
    "shader.wave_instructions",
)


class Mark(NamedTuple):
    subject: str
    passes: bool
    summary: str
    details: tuple[str, ...] = ()


@cache
def solution_of(exercise: Exercise) -> Attempt:
    with tempfile.TemporaryDirectory() as parent:
        folder = Path(parent, exercise.name)
        exercise.write(folder, solved=True)
        return attempt(folder, exercise.gpu)


def check(exercise: Exercise, folder: Path, *, seconds: float, report: bool = False) -> list[Mark]:
    """It leaves both pictures in the folder. The solution runs first, so the time limit is not spent on compiling."""
    if not (folder / PROGRAM).is_file():
        raise InputError(f"it has no {PROGRAM}. Without its folder, `vkemu worksheet start` writes the exercise again.")
    write_png(folder / "expected.png", solution_of(exercise).picture)
    (folder / "picture.png").unlink(missing_ok=True)
    found = attempt_apart(folder, exercise.gpu, folder / "report.html" if report else None, seconds)
    if found.picture is not None:
        write_png(folder / "picture.png", found.picture)
    return marks(exercise, found)


def marks(exercise: Exercise, found: Attempt) -> list[Mark]:
    solution = solution_of(exercise)
    return [_picture(found, solution), _hazards(found), _cycles(found, solution, exercise.spare_percent)]


def _picture(found: Attempt, solution: Attempt) -> Mark:
    assert solution.picture is not None
    if found.picture is None:
        return Mark("picture", False, "nothing was drawn. Were the commands submitted?")
    if found.picture.shape != solution.picture.shape:
        sizes = ["{1}x{0}".format(*each.shape) for each in (found.picture, solution.picture)]
        return Mark("picture", False, f"it is {sizes[0]}, not {sizes[1]}")
    is_wrong = np.abs(found.picture.astype(int) - solution.picture).max(axis=-1) > _TOLERANCE
    if is_wrong.any():
        summary = f"{is_wrong.sum():,} of {is_wrong.size:,} pixels are wrong. Compare picture.png with expected.png."
        return Mark("picture", False, summary)
    return Mark("picture", True, "right")


def _hazards(found: Attempt) -> Mark:
    """One of each kind is enough to go on with."""
    kinds = {"from validation": found.mistakes, "read stale": found.stale_reads}
    summary = ", ".join(f"{len(each)} {kind}" for kind, each in kinds.items() if each)
    return Mark("hazards", not summary, summary or "none", (*found.mistakes[:1], *found.stale_reads[:1]))


def _cycles(found: Attempt, solution: Attempt, spare_percent: int) -> Mark:
    cycles, budget = found.counters["cycles"], solution.counters["cycles"] * (100 + spare_percent) // 100
    ran, needed = (each.counters["shader.wave_instructions"] for each in (found, solution))
    if ran < needed * _LEAST_WORK:
        summary = f"{cycles:,}, but the shaders ran {ran:,} instructions, and the picture takes about {needed:,}."
        return Mark("cycles", False, summary, ("Work that is left out, or done on the host, does not count.",))
    if cycles <= budget:
        return Mark("cycles", True, f"{cycles:,}, within the budget of {budget:,}")
    excess = tuple(
        f"{name} is {found.counters[name]:,}, and {solution.counters[name]:,} is enough."
        for name in _COSTS
        if found.counters[name] > 1.25 * solution.counters[name]
    )
    return Mark("cycles", False, f"{cycles:,}, over the budget of {budget:,}", excess)
