"""Draws each workload on two of vkemu's GPUs and on llvmpipe, compares the pictures, and prints the times."""

import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import click
import numpy as np

import vkemu as vk
from benchmarks.matmul import Matmul
from benchmarks.workloads import CLEAR, LEAST_AGREEMENT, NEED_DEPTH, SIZE, WARM_UP_FRAMES, WORKLOADS
from tests import oracle
from vkemu import rhi
from vkemu.files import write_png
from vkemu.hw.jit.loader import host
from vkemu.hw.workers import available_cores
from vkemu.tools.glsl import compile_glsl, default_environment


def build_shader(folder, name):
    source = Path(folder, name)
    source.write_bytes((Path(__file__).with_name("shaders") / name).read_bytes())
    Path(f"{source}.spv").write_bytes(compile_glsl(source, default_environment(source.read_text("utf-8"), "spv1.0")))
    return Path(f"{source}.spv")


def record(renderer, workload, folder, size=SIZE):
    if workload is Matmul:
        return [Matmul(renderer, partial(build_shader, folder))] * 2
    target = renderer.target(size, depth=workload in NEED_DEPTH)
    frame = renderer.render_pass(target, clear=CLEAR)
    workload(renderer, frame, partial(build_shader, folder), np.random.default_rng(1))
    return frame, target


def median_times(frames, count):
    """In milliseconds, from submission to completion. The frames take turns, so that all meet the same noise."""
    times = [[] for _ in frames]
    for _ in range(WARM_UP_FRAMES + count):
        for frame, own in zip(frames, times, strict=True):
            start = time.perf_counter()
            frame.submit().wait()
            own.append(1000 * (time.perf_counter() - start))
    return [statistics.median(each[WARM_UP_FRAMES:]) for each in times]


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(WORKLOADS)))
@click.option("--frames", default=25, type=click.IntRange(min=1), help="How many to time.")
@click.option("--pictures", type=click.Path(file_okay=False, exists=True), help="A folder to write the pictures to.")
def main(names, frames, pictures):
    info = oracle.context().info
    click.echo(
        f"{SIZE[0]}x{SIZE[1]} on {available_cores()} {host().cpu} cores; {info['GL_RENDERER']}, {info['GL_VERSION']}\n"
    )
    titles = "desktop ms", "mobile ms", "llvmpipe ms", "desktop ratio", "mobile ratio", "within 3/255"
    click.echo(f"{'workload':<10}" + "".join(f"{title:>15}" for title in titles))
    agreements = []
    with vk.Device() as desktop, vk.Device(gpu="mobile") as mobile, tempfile.TemporaryDirectory() as folder:
        renderers = {"desktop": rhi.Renderer(desktop), "mobile": rhi.Renderer(mobile), "llvmpipe": oracle.Renderer()}
        for name in names or WORKLOADS:
            passes, targets = zip(*(record(each, WORKLOADS[name], folder) for each in renderers.values()), strict=True)
            times = median_times(passes, frames)
            images = [target.read() for target in targets]
            agreements.append(oracle.agreement(images[0], images[2]) * np.array_equal(images[0], images[1]))
            cells = [f"{each:.1f}" for each in times] + [f"{each / times[2]:.2f}" for each in times[:2]]
            row = "".join(f"{cell:>15}" for cell in (*cells, f"{agreements[-1]:.3%}"))
            click.echo(f"{name:<10}{row}  {WORKLOADS[name].__doc__}")
            for renderer, image in zip(renderers, images if pictures else (), strict=False):
                write_png(Path(pictures, f"{name}-{renderer}.png"), image)
    if min(agreements) < LEAST_AGREEMENT:
        raise click.ClickException("the pictures differ, so the times mean nothing")


if __name__ == "__main__":
    main()
