"""Times primary rays through 100,000 triangles beside Embree. Both trace on one core."""

import statistics
import sys
import tempfile
import time

import numpy as np
from embreex import mesh_construction, rtcore_scene

import vkemu as vk
from benchmarks.__main__ import build_shader
from benchmarks.workloads import EYE, RAYS_ACROSS, SLOPE, knot
from vkemu import rhi

RUNS = 9
LEAST_AGREEMENT = 0.999


def seconds(*actions, runs=RUNS):
    """The actions take turns, so that all meet the same noise. The first run warms them."""
    times = [[] for _ in actions]
    for _ in range(1 + runs):
        for action, own in zip(actions, times, strict=True):
            start = time.perf_counter()
            action()
            own.append(time.perf_counter() - start)
    return [statistics.median(each[1:]) for each in times]


def embree_scene(positions, indices):
    scene = rtcore_scene.EmbreeScene()
    mesh_construction.TriangleMesh(scene, positions, indices.astype(np.int32))
    scene.run(EYE[None], np.float32([(0, 0, -1)]))  # This commits it.
    return scene


def time_rays(renderer, folder):
    mesh, centres = knot(100_000), np.float32((np.arange(RAYS_ACROSS) + 0.5) * 2 / RAYS_ACROSS - 1) * np.float32(SLOPE)
    directions = np.stack(np.broadcast_arrays(centres, centres[:, None], np.float32(-1)), -1).reshape(-1, 3)
    origins, embree = np.tile(EYE, (len(directions), 1)), embree_scene(*mesh)
    found = renderer.buffer(np.zeros(RAYS_ACROSS * RAYS_ACROSS, np.int32))
    arguments = {
        "bindings": {0: renderer.top_level([vk.Instance(renderer.bottom_level(*mesh))]), 1: found},
        "push": np.float32([*EYE, SLOPE]),
    }
    raygen, hit, query = (build_shader(folder, f"primary.{suffix}") for suffix in ("rgen", "rchit", "comp"))
    tracer, kernel = renderer.ray_tracer(raygen, hit=[rhi.HitGroup(hit)]), renderer.kernel(query)
    ways = {
        "pipeline": lambda: tracer.trace(RAYS_ACROSS, RAYS_ACROSS, **arguments).wait(),
        "ray query": lambda: kernel.dispatch(RAYS_ACROSS // 8, RAYS_ACROSS // 8, **arguments).wait(),
    }
    expected = embree.run(origins, directions)
    *ours, theirs = seconds(*ways.values(), lambda: embree.run(origins, directions))
    print(f"Embree: {RAYS_ACROSS**2 / theirs / 1e6:.1f} million rays a second; {np.mean(expected >= 0):.0%} hit")
    for (name, run), taken in zip(ways.items(), ours, strict=True):
        found.write(np.zeros_like(expected))
        run()
        if (agreement := np.mean(found.read(np.int32) == expected)) < LEAST_AGREEMENT:
            sys.exit(f"only {agreement:.2%} of the rays of the {name} hit what Embree's do")
        rate = f"{RAYS_ACROSS**2 / taken / 1e6:.1f} million rays a second"
        print(f"{name}: {rate}, {theirs / taken:.2f} of Embree's rate; {agreement:.3%} hit the same triangle")


def main():
    with vk.Device(threads=1) as device, tempfile.TemporaryDirectory() as folder:
        time_rays(rhi.Renderer(device), folder)


if __name__ == "__main__":
    main()
