"""When do meshlets beat an indexed draw, and when do they lose?

One ball of 25,088 triangles is drawn in many ways. An indexed draw finds repeated vertices as it goes, so it depends on
the order of its indices. A meshlet's reuse is fixed when it is cut, and it shades its border again. With all cores
at work, set-up or a tiler's parameter traffic hides that cost. So the second table has one core, with 64 KiB of memory,
in which a mesh workgroup holds its outputs and its payload until it ends. The third culls meshlets in a task shader, or
triangles in the mesh shader.

Try: each stage that reads buffers must first wait for their descriptors, which are in the host's memory. How much of a
task shader's gain does that hide? Add `--gpu desktop --set link.latency=100`.
"""

from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from vkemu import api as vk
from vkemu import rhi
from vkemu.rhi.transforms import Array, normalised
from vkemu.tools.labs import Bench, Findings, Table, change

GPUS = ("desktop", "mobile")
SIDE, PIXELS = 112, 64  # Of the ball's grid of cells, and of the picture.
VRAM = vk.MemoryProperty.DEVICE_LOCAL | vk.MemoryProperty.HOST_VISIBLE | vk.MemoryProperty.HOST_COHERENT


class Way(NamedTuple):
    shaders: str
    cells: tuple[int, int] = (7, 7)  # Of a meshlet, or of a run of indices.
    is_shuffled: bool = False


INDEXED, SHUFFLED, MESHLETS = "indexed", "indexed, shuffled", "meshlets of 98"
WIDE_INDEXED, WIDE_MESHLETS = "indexed, 16 outputs", "meshlets, 16 outputs"
TASK, HEAVY_TASK, OWN_CULLING = "task shader", "task shader, 16 KiB payload", "mesh shader culls"
WAYS = {
    INDEXED: Way("plain.vert plain.frag", (16, 16)),
    SHUFFLED: Way("plain.vert plain.frag", is_shuffled=True),
    "meshlets of 8": Way("8.mesh plain.frag", (2, 2)),
    "meshlets of 32": Way("32.mesh plain.frag", (4, 4)),
    MESHLETS: Way("98.mesh plain.frag"),
    "meshlets of 256": Way("256.mesh plain.frag", (8, 16)),
    WIDE_INDEXED: Way("wide.vert wide.frag", (16, 16)),
    WIDE_MESHLETS: Way("wide.mesh wide.frag"),
    TASK: Way("light.task light.mesh plain.frag"),
    HEAVY_TASK: Way("heavy.task heavy.mesh plain.frag"),
    OWN_CULLING: Way("culling.mesh plain.frag"),
}
SIZES = [name for name in WAYS if name.startswith("meshlets of")]
VIEWS = {"front half": (0.5, 1), "whole ball": (1, 1), "close-up": (1, 4)}  # The share of the ball, and the zoom.
STAGES = {"vert": "vertex", "task": "task", "mesh": "mesh", "frag": "fragment"}


def ball(share: float) -> Array:
    """Its grid of points. The poles are at the top and the bottom, and a share of a half faces the eye."""
    latitude, longitude = np.pi * np.mgrid[-0.49 : 0.49 : (SIDE + 1) * 1j, -share : share : (SIDE + 1) * 1j]
    ring = np.cos(latitude)
    return np.stack([ring * np.sin(longitude), -np.sin(latitude), ring * np.cos(longitude)], axis=-1).reshape(-1, 3)


def cut(rows: int, columns: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """The points of each tile of the grid, and a tile's triangles as places among its points."""
    numbers = np.arange((SIDE + 1) ** 2).reshape(SIDE + 1, -1)
    tiles = sliding_window_view(numbers, (rows + 1, columns + 1))[::rows, ::columns]
    corners = (np.arange(rows)[:, None] * (columns + 1) + np.arange(columns)).reshape(-1, 1)
    triangles = corners + np.array([0, 1, columns + 1, 1, columns + 2, columns + 1])
    return tiles.reshape(-1, (rows + 1) * (columns + 1)), triangles.reshape(-1, 3)


def bounds(points: Array, triangles: NDArray[Any]) -> Array:
    """For each meshlet's points: a sphere round them, and a cone round its triangles' normals."""
    centres, (a, b, c) = points.mean(axis=1), (points[:, corner] for corner in triangles.T)
    normals = normalised(np.cross(c - a, b - a))
    axes = normalised(normals.sum(axis=1))
    cosines = np.einsum("mti,mi->mt", normals, axes).min(axis=1)
    radii = np.linalg.norm(points - centres[:, None], axis=-1).max(axis=1)
    return np.column_stack([centres, radii, axes, np.sqrt(1 - cosines**2)])


def record(renderer: rhi.Renderer, target: rhi.Target, way: Way, view: str) -> rhi.Pass:
    shaders = {STAGES[name[-4:]]: Path(__file__).with_name(f"{name}.spv") for name in way.shaders.split()}
    program, frame = renderer.program(**shaders, cull_mode=vk.CullMode.BACK), renderer.render_pass(target)
    (tiles, triangles), points, zoom = cut(*way.cells), ball(VIEWS[view][0]), np.float32(VIEWS[view][1])
    if "vertex" in shaders:
        indices = tiles[:, triangles].reshape(-1, 3)
        indices = np.random.default_rng(1).permutation(indices) if way.is_shuffled else indices
        frame.draw(program, renderer.mesh(points, indices=indices), push=zoom)
        return frame
    packed = np.tile(triangles @ (1, 1 << 8, 1 << 16), len(tiles))
    arrays = np.float32(points), np.uint32(tiles), np.uint32(packed), np.float32(bounds(points[tiles], triangles))
    buffers = [
        renderer.device.create_buffer(data=each, usage=vk.BufferUsage.STORAGE_BUFFER, memory=VRAM) for each in arrays
    ]
    groups = len(tiles) // 32 if "task" in shaders else len(tiles)
    frame.draw(program, groups=groups, bindings=dict(enumerate(buffers)), push=zoom)
    return frame


def trial(bench: Bench, gpu: str, name: str, view: str = "whole ball", **defaults: Any) -> dict[str, int]:
    """Its counters. The picture must be an exact ball's away from the rim, and everywhere that of the other ways."""
    with bench.open(gpu, f"{name}, {view}", defaults=defaults) as device:
        renderer = rhi.Renderer(device)
        target = renderer.target((PIXELS, PIXELS))
        frame = record(renderer, target, WAYS[name], view)
        device.wait_idle()
        with device.measure() as measured:
            frame.submit()
        picture = target.read()[..., :3]
    y, x = ((np.mgrid[:PIXELS, :PIXELS] + 0.5) * 2 / PIXELS - 1) / VIEWS[view][1]
    inside = np.hypot(x, y) < 0.95
    exact = np.stack([x[inside], y[inside], np.sqrt(1 - np.hypot(x, y)[inside] ** 2)], axis=-1)
    bench.check_same("NumPy", 127.5 + 127.5 * exact, group=f"exact {view}")
    bench.check_same(f"{name} on {gpu}", picture[inside], group=f"exact {view}", tolerance=1)
    bench.check_same(f"{name} on {gpu}", picture, group=view)
    return Counter({**measured.counters, "cycles": measured.cycles})


def run(bench: Bench) -> Findings:
    columns = ["cycles", "shaded a triangle", "vertices exported", "parameter KiB"]
    reuse = Table("Reuse, for the whole ball", ["gpu", "way"], columns)
    room = Table(
        "Room in one core, for the front half", ["gpu", "way"], ["cycles", "resident waves", "% waiting for room"]
    )
    columns = ["cycles", "mesh workgroups", "triangles to set-up", "vertices exported"]
    culling, conclusions = Table("Culling", ["view", "gpu", "way"], columns), []
    for gpu in bench.gpus:
        for name in INDEXED, SHUFFLED, *SIZES:
            found = trial(bench, gpu, name)
            shaded = round((found["geometry.vertices_shaded"] + found["mesh.vertices"]) / (2 * SIDE**2), 2)
            exported, parameters = found["geometry.vertices_exported"], found["tile.parameter_bytes"] >> 10
            reuse.add(gpu, name, found["cycles"], shaded, exported, parameters)
        for name in INDEXED, WIDE_INDEXED, SIZES[0], MESHLETS, WIDE_MESHLETS, TASK, HEAVY_TASK:
            found = trial(bench, gpu, name, "front half", **{"core.count": 1, "core.shared_bytes": 65536})
            waves, waiting = (
                found[each] / found["cycles"] for each in ("scheduler.resident_waves", "pushback.wave_slots")
            )
            room.add(gpu, name, found["cycles"], round(waves, 1), round(100 * waiting))
        for view in VIEWS:
            for name in INDEXED, MESHLETS, TASK, OWN_CULLING:
                found = trial(bench, gpu, name, view)
                counts = "cycles", "mesh.workgroups", "geometry.triangles", "geometry.vertices_exported"
                culling.add(view, gpu, name, *(found[each] for each in counts))
        conclusions += conclude(gpu, reuse, room, culling)
    return Findings([reuse, room, culling], conclusions)


def conclude(gpu: str, reuse: Table, room: Table, culling: Table) -> list[str]:
    def cycles(table: Table, way: str, other: str, *view: str) -> str:
        return f"{change(table[*view, gpu, way]['cycles'], table[*view, gpu, other]['cycles'])} cycles"

    shaded = {name: reuse[gpu, name]["shaded a triangle"] for name in (INDEXED, SHUFFLED, *SIZES)}
    waves = {name: room[gpu, name]["resident waves"] for name in (MESHLETS, WIDE_MESHLETS, TASK, HEAVY_TASK)}
    rivals = [(f"{name} on one core", room[gpu, name], room[gpu, INDEXED]) for name in (SIZES[0], MESHLETS)]
    rivals += [("16 outputs on one core", room[gpu, WIDE_MESHLETS], room[gpu, WIDE_INDEXED])]
    idle, plain = (culling["front half", gpu, name] for name in (TASK, INDEXED))
    rivals += [("a task shader with nothing to cull", idle, plain)]
    losses = [
        f"{name} ({change(ours['cycles'], indexed['cycles'])} cycles)"
        for name, ours, indexed in rivals
        if ours["cycles"] > 1.01 * indexed["cycles"]
    ]
    return [
        f"On {gpu}, well-ordered indices shade {shaded[INDEXED]} vertices a triangle, and shuffled ones "
        f"{shaded[SHUFFLED]}. Meshlets shade from {shaded[SIZES[0]]} for the smallest to {shaded[SIZES[-1]]} for the "
        f"largest. Those of 98 take {cycles(reuse, MESHLETS, INDEXED)} against good indices, and "
        f"{cycles(reuse, MESHLETS, SHUFFLED)} against shuffled ones.",
        f"On one core of {gpu}, 16 outputs take the resident waves from {waves[MESHLETS]} to {waves[WIDE_MESHLETS]}, "
        f"and cost {cycles(room, WIDE_MESHLETS, MESHLETS)}. A 16 KiB payload takes them from {waves[TASK]} to "
        f"{waves[HEAVY_TASK]}, and costs {cycles(room, HEAVY_TASK, TASK)}.",
        f"On {gpu}, against drawing every meshlet, a task shader takes {cycles(culling, TASK, MESHLETS, 'whole ball')} "
        f"for the whole ball and {cycles(culling, TASK, MESHLETS, 'close-up')} close up. Culling in the mesh shader "
        f"takes {cycles(culling, OWN_CULLING, MESHLETS, 'whole ball')} and "
        f"{cycles(culling, OWN_CULLING, MESHLETS, 'close-up')}.",
        f"On {gpu}, mesh shading loses to good indices with: {'; '.join(losses) or 'none of the cases compared'}.",
    ]
