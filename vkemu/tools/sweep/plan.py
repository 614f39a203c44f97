"""A sweep from its checks to its last point."""

import os
import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from vkemu.disk_cache import claim
from vkemu.errors import InputError
from vkemu.files import check_writable
from vkemu.tools.sweep.cells import cell_of
from vkemu.tools.sweep.grid import Axes, GpuChoice, Point, points_of
from vkemu.tools.sweep.inputs import Inputs
from vkemu.tools.sweep.jobs import CRASHED, Job, Outcome
from vkemu.tools.sweep.pool import Finished
from vkemu.tools.sweep.results import Results
from vkemu.tools.sweep.targets import Target


@dataclass
class Sweep:
    """Making one checks every point."""

    target: Target
    inputs: Inputs
    gpus: Mapping[str, GpuChoice]
    axes: Axes
    timed: bool

    def __post_init__(self) -> None:
        self.title = str(cell_of(self.target.title)) + ("" if self.timed else " in fast mode")
        self.points = points_of(list(self.gpus), self.axes)
        for point in self.points:
            try:
                self.target.check(self.gpus[point.gpu].profile, dict(point.settings))
            except InputError as error:
                raise InputError(f"{point}: {str(error).removeprefix('setting: ')}") from None

    @contextmanager
    def results_in(self, path: Path) -> Iterator[Results]:
        check_writable(path)
        if path.exists() and not path.is_file():
            raise InputError(f"cannot keep results in {path}: it must be a file that can be read again")
        with claim("sweeping", os.fsencode(os.path.realpath(path)), patience=0) as is_free:
            if not is_free:
                raise InputError(f"another sweep is writing {path}")
            results = Results(path, self.title, self.inputs.digest())
            results.check_gpus(self.gpus)
            yield results

    def remaining(self, results: Results, *, retry: bool) -> list[Point]:
        return [
            point
            for point in self.points
            if (status := results.status(point)) in (None, CRASHED) or (retry and status != "PASS")
        ]

    def run(
        self,
        points: Sequence[Point],
        results: Results,
        runner: Callable[[bytes, Sequence[Job], Finished], None],
        on_point: Callable[[Point], None],
        *,
        threads: int,
        time_limit: float,
    ) -> None:
        def finished(job: Job, outcome: Outcome) -> None:
            results.add(job.point, job.gpu, outcome)
            on_point(job.point)

        jobs = [Job(point, self.gpus[point.gpu], self.timed, threads, time_limit) for point in points]
        runner(pickle.dumps((self.target, self.inputs)), jobs, finished)
        results.save(self.points)
