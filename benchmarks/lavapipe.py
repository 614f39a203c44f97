"""Runs the same Vulkan programs on vkemu and on each lavapipe, frame by frame in turn, and compares the results."""

import os
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import click
import numpy as np

from benchmarks.workloads import LEAST_AGREEMENT, SIZE, WARM_UP_FRAMES, WORKLOADS
from tests.executing import EXEC, share_alike
from vkemu.hw.jit.loader import host
from vkemu.hw.workers import available_cores

RAYS = "rays"
OURS = {"desktop": [], "mobile": ["--gpu", "mobile"], "one thread": ["--threads", "1"]}
LAVAPIPES = {"Debian": Path("/usr"), "conda": Path(sys.prefix, "conda")}


class Program(subprocess.Popen):
    def __init__(self, module, *launcher, **variables):
        command = [*launcher, sys.executable, "-m", f"benchmarks.programs.{module}"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        super().__init__(command, env=os.environ | variables, **pipes)
        self.device = self.answer()

    def answer(self):
        if not (line := self.stdout.readline()):
            raise click.ClickException(f"{self.args[-1]} has ended")
        return line.strip()

    def frame(self, request):
        print(request, file=self.stdin)
        return [float(each) for each in self.answer().split()]


def start(stack, module, lavapipes):
    programs = {name: Program(module, *EXEC, "--no-validate", *options, "--") for name, options in OURS.items()}
    for name in lavapipes:
        for manifest in sorted(LAVAPIPES[name].glob("share/vulkan/icd.d/lvp_icd*.json"))[:1]:
            programs[name] = Program(module, VK_ICD_FILENAMES=str(manifest), VK_DRIVER_FILES=str(manifest))
            click.echo(f"{name}: {programs[name].device}")
    if programs.keys() == OURS.keys():
        raise click.ClickException("there is no lavapipe for this. `make benchmark` installs them.")
    return {name: stack.enter_context(each) for name, each in programs.items()}


def compare(name, programs, frames, folder):
    """Prints a row, and returns its three ratios."""
    rounds = [[each.frame(name) for each in programs.values()] for _ in range(WARM_UP_FRAMES + frames)]
    times, recording = (dict(zip(programs, each, strict=True)) for each in np.median(rounds[WARM_UP_FRAMES:], axis=0).T)
    results = {}
    for driver, program in programs.items():
        program.frame(f"{name} {folder}/result.npy")
        results[driver] = np.load(f"{folder}/result.npy")
    peer = min(times.keys() - OURS.keys(), key=times.get)
    agreement = share_alike(results["desktop"], results[peer])
    ratios = times[peer] / times["desktop"], times["mobile"] / times["desktop"], times["one thread"] / times["desktop"]
    cells = [f"{times[each]:.1f}" if each in times else "" for each in (*OURS, *LAVAPIPES)]
    recorded = f"{recording['desktop']:.0f} / {recording[peer]:.0f}"
    print_row(name, *cells, *(f"{each:.2f}" for each in ratios), f"{agreement:.3%}", recorded)
    if agreement < LEAST_AGREEMENT or not all(np.array_equal(results["desktop"], results[each]) for each in OURS):
        raise click.ClickException("the results differ, so the times mean nothing")
    return ratios


def print_row(name, *cells):
    click.echo(f"{name:<10}" + "".join(f"{cell:>13}" for cell in cells))


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice([*WORKLOADS, RAYS]))
@click.option("--frames", default=15, type=click.IntRange(min=1), help="How many to time.")
def main(names, frames):
    click.echo(f"{SIZE[0]}x{SIZE[1]} on {available_cores()} {host().cpu} cores, in ms from submission to idle")
    names = names or [*WORKLOADS, RAYS]
    on_wgpu = [each for each in names if each != RAYS]
    titles = *OURS, *LAVAPIPES, "speed-up", "mobile ratio", "two threads", "alike", "recording"
    with tempfile.TemporaryDirectory() as folder:
        if on_wgpu:
            with ExitStack() as stack:
                programs = start(stack, "on_wgpu", LAVAPIPES)
                print_row("", *titles)
                ratios = [compare(each, programs, frames, folder) for each in on_wgpu]
            means = (f"{statistics.geometric_mean(each):.2f}" for each in zip(*ratios, strict=True))
            print_row("mean", *[""] * (len(OURS) + len(LAVAPIPES)), *means)
        if RAYS in names:
            with ExitStack() as stack:
                compare(RAYS, start(stack, "ray_queries", ["conda"]), frames, folder)


if __name__ == "__main__":
    main()
