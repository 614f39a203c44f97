"""What does shading several pixels at once save, and what does it spoil?

A costly shader paints a gentle swell with one patch of fine ripples. It runs once for each pixel, or for up to 4x4.
An attachment can choose the rate of each 8x8 block: by its distance from the centre, where the eye may be, or by the
contrast that the last frame had there. Only shading shrinks, and a fragment never spans two triangles.

Try: what holds the cheap shader back? Add `--set backend.pixels_per_cycle=64`.
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vkemu import api as vk
from vkemu.tools.labs import Bench, Findings, Table, change

GPUS = ("desktop", "mobile")
WIDTH, HEIGHT, BLOCK, COSTLY = 384, 224, 8, 48
Layout, Op, Usage = vk.ImageLayout, vk.FragmentShadingRateCombinerOp, vk.ImageUsage
FORMAT = vk.Format.R8_UNORM
# The waves that the shader adds up, and the columns and rows of the grid.
SCENES = {"costly shader": (COSTLY, (1, 1)), "cheap shader": (1, (1, 1)), "tiny triangles": (COSTLY, (WIDTH // 2, HEIGHT // 2))}
Rates = NDArray[np.uint8]  # For each block: log2(width) << 2 | log2(height).


def expected(rates: Rates, waves: int) -> NDArray[np.float64]:
    """Each pixel has the colour at the centre of its fragment."""
    rates, (row, column) = rates.repeat(BLOCK, 0).repeat(BLOCK, 1), np.mgrid[:HEIGHT, :WIDTH]
    x, y = ((each // side + 0.5) * side for each, side in ((column, 1 << (rates >> 2)), (row, 1 << (rates & 3))))
    swell = np.mean([np.sin(np.float32(0.02 * x + 0.001 * wave * y)) for wave in range(1, waves + 1)], 0)
    radius = np.hypot(x - 200, y - 120)
    return np.array(255 * (0.5 + 0.2 * swell + 0.3 * np.sin(0.9 * radius) * np.maximum(1 - radius / 90, 0)))


def uniform(rate: int) -> Rates:
    return np.full((HEIGHT // BLOCK, WIDTH // BLOCK), rate, np.uint8)


def graded(coarseness: NDArray[np.float64], fine: float, medium: float) -> Rates:
    """1x1 up to one limit, 2x2 up to the other, and then 4x4."""
    return (5 * np.digitize(coarseness, [fine, medium])).astype(np.uint8)


def rate_maps() -> dict[str, Rates]:
    row, column = (np.indices(uniform(0).shape) + 0.5) * BLOCK
    steps = np.hypot(*np.gradient(expected(uniform(0), COSTLY)))
    contrast = steps.reshape(HEIGHT // BLOCK, BLOCK, -1, BLOCK).max((1, 3))
    return {
        **{f"{1 << (rate >> 2)}x{1 << (rate & 3)}": uniform(rate) for rate in (0, 4, 5, 9, 10)},
        "foveated": graded(np.hypot(column - WIDTH / 2, row - HEIGHT / 2), 80, 160),
        "by content": graded(-contrast, -6, -2),
    }


def draw(device: vk.Device, scene: str, rates: Rates) -> tuple[vk.Measurement, NDArray[np.uint8]]:
    (waves, cells), here = SCENES[scene], Path(__file__).parent
    pipeline = device.create_graphics_pipeline(
        vertex=device.create_shader_module(here / "grid.vert.spv"),
        fragment=vk.EntryPoint(device.create_shader_module(here / "ripples.frag.spv"), specialization={0: waves}),
        rendering=vk.RenderingFormats(colors=[FORMAT]),
        shading_rate=vk.ShadingRate(combiner_ops=(Op.KEEP, Op.REPLACE)),  # The attachment decides alone.
    )
    canvas = device.create_image(size=(WIDTH, HEIGHT), format=FORMAT, usage=Usage.COLOR_ATTACHMENT | Usage.TRANSFER_SRC)
    usage = Usage.FRAGMENT_SHADING_RATE_ATTACHMENT | Usage.TRANSFER_DST
    image = device.create_image(size=rates.shape[::-1], format=vk.Format.R8_UINT, usage=usage)
    result = device.create_buffer(size=WIDTH * HEIGHT, usage=vk.BufferUsage.TRANSFER_DST)

    def move(commands: vk.CommandBuffer, image: vk.Image, old: vk.ImageLayout, new: vk.ImageLayout) -> None:
        commands.pipeline_barrier(vk.ImageBarrier(image, old_layout=old, new_layout=new))

    with device.create_command_buffer().record() as before:
        move(before, image, Layout.UNDEFINED, Layout.TRANSFER_DST_OPTIMAL)
        before.copy_buffer_to_image(device.create_buffer(data=rates, usage=vk.BufferUsage.TRANSFER_SRC), image)
        move(before, image, Layout.TRANSFER_DST_OPTIMAL, Layout.FRAGMENT_SHADING_RATE_ATTACHMENT_OPTIMAL)
        move(before, canvas, Layout.UNDEFINED, Layout.COLOR_ATTACHMENT_OPTIMAL)
    colors = [vk.RenderingAttachment(device.create_image_view(canvas))]
    attached = vk.ShadingRateAttachment(device.create_image_view(image), (BLOCK, BLOCK))
    with device.create_command_buffer().record() as frame, frame.rendering(colors=colors, shading_rate=attached):
        frame.bind_pipeline(pipeline)
        frame.push_constants(np.array(cells, np.int32))
        frame.draw(6 * cells[0] * cells[1])
    with device.create_command_buffer().record() as after:
        move(after, canvas, Layout.COLOR_ATTACHMENT_OPTIMAL, Layout.TRANSFER_SRC_OPTIMAL)
        after.copy_image_to_buffer(canvas, result)
        after.pipeline_barrier(vk.MemoryBarrier(dst_stage=vk.PipelineStage.HOST, dst_access=vk.Access.HOST_READ))
    device.queue.submit(before).wait()
    with device.measure() as measured:
        device.queue.submit(frame)
    device.queue.submit(after).wait()
    return measured, result.map(np.uint8).reshape(HEIGHT, WIDTH).copy()


def run(bench: Bench) -> Findings:
    maps, conclusions = rate_maps(), []
    variants = [("costly shader", name) for name in maps]
    variants += [(scene, name) for scene in ("cheap shader", "tiny triangles") for name in ("1x1", "4x4")]
    for scene, name in variants:
        bench.check_same("NumPy", expected(maps[name], SCENES[scene][0]), group=scene + name)
    title = "The costly shader, with the root mean square of its error in 255ths"
    rates = Table(title, ["gpu", "rate"], ["cycles", "fragments", "error"])
    gains = Table("From 1x1 to 4x4", ["gpu", "scene"], ["speed-up", "1x1 cycles", "4x4 cycles", "4x4 fragments"])
    for gpu in bench.gpus:
        cycles, fragments, pictures = {}, {}, {}
        with bench.open(gpu, "Shading rate") as device:
            for key in variants:
                measured, pictures[key] = draw(device, key[0], maps[key[1]])
                cycles[key], fragments[key] = measured.cycles, measured.counters["raster.fragments_shaded"]
                bench.check_same(f"{key[1]}, {key[0]} on {gpu}", pictures[key], group="".join(key), tolerance=1)
        for key in variants[: len(maps)]:
            error = np.sqrt(np.mean((pictures[key].astype(float) - pictures[variants[0]]) ** 2))
            rates.add(gpu, key[1], cycles[key], fragments[key], round(error, 2))
        for scene in SCENES:
            fine, coarse = cycles[scene, "1x1"], cycles[scene, "4x4"]
            gains.add(gpu, scene, round(fine / coarse, 2), fine, coarse, fragments[scene, "4x4"])

        full, half, content = (rates[gpu, each] for each in ("1x1", "2x2", "by content"))
        costly, cheap, tiny = (gains[gpu, scene]["speed-up"] for scene in SCENES)
        conclusions += [
            f"On {gpu}, 2x2 takes {change(half['cycles'], full['cycles'])} cycles, with an error of {half['error']}. "
            f"Rates by content take {change(content['cycles'], full['cycles'])} cycles, with {content['error']}.",
            f"On {gpu}, 4x4 is {costly:.1f} times as fast as 1x1 with the costly shader, {cheap:.1f} times with the "
            f"cheap one, and {tiny:.1f} times with triangles of two pixels.",
        ]
    return Findings([rates, gains], conclusions)
