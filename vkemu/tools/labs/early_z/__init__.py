"""When does the depth test spare the shading of what is hidden?

Two triangles overlap, and are drawn far one first or near one first. The fragment shader is plain, or has a discard
that never runs, or exports the depth that it was given. All give the same picture. An immediate-mode GPU can only
reject what is behind something already drawn; a tiler that removes hidden surfaces waits, and so needs no sorting.

Try: what rejects the hidden fragments of the shader that may discard? Add `--set backend.hiz=false`.
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vkemu import api as vk
from vkemu import rhi
from vkemu.shaders import spirv
from vkemu.tools.labs import Bench, Findings, Table

GPUS = ("desktop", "mobile")
WIDTH, HEIGHT = 960, 540
NEAR, FAR = (1, 0.25, (0, 1, 0)), (-1, 0.75, (1, 0, 0))  # Whether it points down or up, its depth and its colour.
ORDERS = {"far first": (FAR, NEAR), "near first": (NEAR, FAR)}
SHADERS = {"plain": ("paint", {0: False}), "discard": ("paint", {0: True}), "depth export": ("export", {})}


def expected() -> NDArray[np.uint8]:
    picture, (row, column) = np.zeros((HEIGHT, WIDTH, 3), np.uint8), np.mgrid[:HEIGHT, :WIDTH] + 0.5
    x, y = 2 * column / WIDTH - 1, 2 * row / HEIGHT - 1
    for way, _, color in FAR, NEAR:
        picture[(way * y > -0.5) & (way * y < 0.75 - 2.5 * abs(x))] = color
    return 255 * picture


def triangle(renderer: rhi.Renderer, way: int, z: float, color: tuple[int, int, int]) -> rhi.Mesh:
    """Its corners are those of Matt Pettineo's EarlyZTest."""
    return renderer.mesh([(-0.5, -0.5 * way, z), (0, 0.75 * way, z), (0.5, -0.5 * way, z)], [color] * 3)


def run(bench: Bench) -> Findings:
    picture = expected()
    bench.check_same("NumPy", picture)
    visible, here = int(picture.any(axis=-1).sum()), Path(__file__).parent
    counters = {
        "shaded": "raster.fragments_shaded",
        "HiZ blocks": "raster.hiz_blocks_rejected",
        "early Z": "raster.early_z_rejected",
        "hidden": "tile.hidden_samples",
        "late Z": "raster.late_z_rejected",
    }
    title = f"Shaded for {visible:,} visible pixels, and rejected by each stage"
    table, conclusions = Table(title, ["gpu", "shader", "order"], list(counters)), []
    for gpu in bench.gpus:
        with bench.open(gpu, "Early Z") as device:
            renderer = rhi.Renderer(device)
            meshes = {each: triangle(renderer, *each) for each in (NEAR, FAR)}
            target = renderer.target((WIDTH, HEIGHT), depth=True, transient=True)
            device.wait_idle()
            for shader, (file, constants) in SHADERS.items():
                fragment = vk.EntryPoint(
                    device.create_shader_module(here / f"{file}.frag.spv"), specialization=constants
                )
                program = rhi.Program(
                    device,
                    vertex=device.create_shader_module(spirv("flat.vert")),
                    fragment=fragment,
                    depth_test=vk.DepthTest(),
                )
                for order, triangles in ORDERS.items():
                    frame = renderer.render_pass(target, label=f"{shader}, {order}")
                    for each in triangles:
                        frame.draw(program, meshes[each])
                    with device.measure() as measured:
                        frame.submit()
                    table.add(gpu, shader, order, *(measured.counters.get(each, 0) for each in counters.values()))
                    bench.check_same(f"{shader}, {order} on {gpu}", target.read()[..., :3])

        far, near, discard, export = (
            table[gpu, shader, order]["shaded"] / visible
            for shader, order in [("plain", "far first"), *((each, "near first") for each in SHADERS)]
        )
        conclusions.append(
            f"On {gpu}, each visible pixel costs {far:.2f} fragments with the far triangle first, and {near:.2f} with "
            f"the near one first. A discard makes the latter {discard:.2f}, and exporting depth {export:.2f}."
        )
    return Findings([table], conclusions)
