"""What moves from the host to the GPU when a shader culls the objects and writes the draws?

The world is a grid of squares, a quarter of which are on the screen. The host draws them all; or it culls them, and
draws the rest; or it starts a compute shader that culls, and one indirect draw. The table sets the host's calls and the
packets that they become beside the GPU's work. Cycles are the GPU's alone.

Try: does an indirect draw spare the command processor as it spares the host? Add `--set command.packet_cycles=64`.
"""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkemu import api as vk
from vkemu import rhi
from vkemu.shaders import spirv
from vkemu.tools.labs import Bench, Findings, Table, change

GPUS = ("desktop",)
PIXELS, GRIDS = 128, (16, 32, 64)  # The sides of the picture, and of each world.
VARIANTS = "host draws all", "host culls", "GPU culls"
Usage, Stage = vk.BufferUsage, vk.PipelineStage


class Counted:
    """Stands for a command buffer, and counts the calls to it."""

    def __init__(self, commands: vk.CommandBuffer) -> None:
        self.commands, self.calls = commands, 0

    def __getattr__(self, name: str) -> Any:
        self.calls += 1
        return getattr(self.commands, name)


def world(side: int) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """Squares from -2 to 2, and the picture of those from -1 to 1."""
    greys = np.random.default_rng(1).integers(1, 256, (side, side))
    y, x = (np.mgrid[:side, :side] + 0.5) * 4 / side - 2
    squares = np.stack([x, y, np.full_like(x, 2 / side), greys / 255], axis=-1, dtype=np.float32).reshape(-1, 4)
    seen = (np.arange(PIXELS) + PIXELS // 2) * side // (2 * PIXELS)
    return squares, greys[np.ix_(seen, seen)]


def record(renderer: rhi.Renderer, target: rhi.Target, squares: NDArray[np.float32], variant: str) -> Counted:
    device, here = renderer.device, Path(__file__).parent
    usage = Usage.STORAGE_BUFFER | Usage.INDIRECT_BUFFER | Usage.TRANSFER_DST
    memory = vk.MemoryProperty.DEVICE_LOCAL | vk.MemoryProperty.HOST_VISIBLE | vk.MemoryProperty.HOST_COHERENT
    objects = device.create_buffer(data=squares, usage=usage, memory=memory, label="squares")
    draws, count = (device.create_buffer(size=size, usage=usage, memory=memory) for size in (16 * len(squares), 4))
    attachment = vk.Attachment(target.view.format, final_layout=vk.ImageLayout.SHADER_READ_ONLY_OPTIMAL)
    render_pass, strip = device.create_render_pass([attachment]), vk.PrimitiveTopology.TRIANGLE_STRIP
    paint = renderer.program(here / "square.vert.spv", spirv("triangle.frag"), topology=strip).pipeline(render_pass)

    commands = Counted(device.create_command_buffer(label=variant))
    commands.begin()
    if variant == "GPU culls":
        cull = renderer.kernel(here / "cull.comp.spv").pipeline
        commands.fill_buffer(count, 0)
        commands.pipeline_barrier(vk.BufferBarrier(count, src_stage=Stage.CLEAR, dst_stage=Stage.COMPUTE_SHADER))
        commands.bind_pipeline(cull)
        buffers = {0: objects, 1: draws, 2: count}
        commands.bind_descriptor_sets(device.create_descriptor_set(cull.layout.set_layouts[0], buffers))
        commands.dispatch(-(-len(squares) // 64))
        commands.pipeline_barrier(vk.MemoryBarrier(src_stage=Stage.COMPUTE_SHADER, dst_stage=Stage.DRAW_INDIRECT))
    commands.begin_render_pass(device.create_framebuffer(render_pass, [target.view]), clear_values=[(0, 0, 0, 1)])
    commands.bind_pipeline(paint)
    commands.bind_descriptor_sets(device.create_descriptor_set(paint.layout.set_layouts[0], {0: objects}))
    if variant == "GPU culls":
        commands.draw_indirect_count(draws, count, max_draw_count=len(squares))
    else:
        shows = (abs(squares[:, :2]) - squares[:, 2:3] < 1).all(axis=1)
        for index in np.flatnonzero(shows).tolist() if variant == "host culls" else range(len(squares)):
            commands.draw(4, first_instance=index)
    commands.end_render_pass()
    commands.end()
    return commands


def run(bench: Bench) -> Findings:
    columns = ["host calls", "packets", "draws", "cycles"]
    table, conclusions = Table("One frame", ["variant", "gpu", "objects"], columns), []
    for gpu in bench.gpus:
        with bench.open(gpu, "GPU-driven drawing") as device:
            renderer = rhi.Renderer(device)
            for variant in VARIANTS:
                for side in GRIDS:
                    (squares, picture), target = world(side), renderer.target((PIXELS, PIXELS))
                    frame = record(renderer, target, squares, variant)
                    with device.measure() as measured:
                        device.queue.submit(frame.commands)
                    packets, draws = (measured.counters[f"command.{each}"] for each in ("packets", "draws"))
                    table.add(variant, gpu, len(squares), frame.calls, packets, draws, measured.cycles)
                    bench.check_same("NumPy", picture, group=str(side))
                    bench.check_same(f"{variant} on {gpu}", target.read()[..., 0], group=str(side))

        for side in GRIDS[0], GRIDS[-1]:
            everything, host, driven = (table[variant, gpu, side**2] for variant in VARIANTS)
            conclusions.append(
                f"On {gpu}, with {side**2:,} objects, culling on the GPU takes {driven['host calls']:,} calls in place "
                f"of {host['host calls']:,}, {driven['packets']:,} packets in place of {host['packets']:,}, and "
                f"{change(driven['cycles'], host['cycles'])} cycles, against culling on the host. Against drawing "
                f"them all, it takes {change(driven['cycles'], everything['cycles'])} cycles."
            )
    return Findings([table], conclusions)
