"""However much the geometry stages make, it comes in order and in bounded memory. Past their limits it is an error."""

import json
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import vkemu as vk
from tests.amplifying import ADD, INVOCATIONS, Dots, open_dots
from tests.jobs import dotted, events, words
from tests.stage_shaders import GEOMETRY, pipeline
from tests.studio import HEIGHT, WIDTH, Studio
from tests.test_memory import resident_mib
from tests.timing import BOTH_MODES
from vkemu.hw.records.graphics import DRAW_STATES
from vkemu.hw.records.stages import RING_WORDS, STAGED_DRAWS, STAGED_SLICES
from vkemu.hw.spec import packets
from vkemu.hw.spec.shader_stages import MAX_TASK_PAYLOAD_BYTES, MAX_VIEWPORTS

BOTH_BACK_ENDS = pytest.mark.parametrize("gpu", ["desktop", "mobile"])
LARGEST = {"both": {"level": 64, "dots": 256}, "tasks": {"meshes": (2048, 2048), "dots": 256}}
Statistic = vk.QueryPipelineStatistic


def several_rounds(dots, commands):
    """Each amplified draw is more than the chunks of one batch."""
    dots.draw(commands, "plain", 100)
    dots.draw(commands, "invocations", 20, dots=2)
    dots.draw(commands, "plain", 3000)
    dots.draw(commands, "tasks", 3, dots=3, meshes=(50, 3))
    dots.draw(commands, "both", 3, dots=2)
    dots.draw(commands, "plain", 100)


def test_the_count_of_dots_shows_a_draw_that_is_out_of_order():
    with open_dots() as dots:
        with dots.frame() as commands:
            dots.draw(commands, "tasks", 2)
            dots._base -= 1
            dots.draw(commands, "plain", 1)
            dots._base = 1
            dots.draw(commands, "invocations", 1)
        with pytest.raises(AssertionError):
            dots.check()


@pytest.mark.parametrize(
    ("gpu", "parameter_kib", "timed"),
    [
        ("desktop", 1024, False),
        ("mobile", 1 << 16, False),
        ("mobile", 8, False),
        ("desktop", 8, True),
        ("mobile", 8, True),
    ],
)
def test_primitives_keep_their_order_across_rounds_and_partial_renders(gpu, parameter_kib, timed):
    with open_dots(gpu, {"tile__parameter_kib": parameter_kib}, timed=timed) as dots:
        with dots.frame() as commands:
            several_rounds(dots, commands)
            if not timed:
                dots.draw(commands, "patches", 40, level=64)
        counted = dots.device.counters()
        dots.check()
    assert counted["command.batches"] >= 6 and counted["geometry.points"] == dots.expected.sum()
    assert bool(counted["tile.partial_renders"]) == (gpu == "mobile" and parameter_kib == 8)


@BOTH_BACK_ENDS
def test_a_full_ring_and_a_full_staging_area_end_the_batch(gpu):
    with open_dots(gpu, sizes={"payload_words": MAX_TASK_PAYLOAD_BYTES // 4, "most": 1}) as dots:
        with dots.frame() as commands:
            dots.draw(commands, "tasks", 2 * RING_WORDS // (MAX_TASK_PAYLOAD_BYTES // 4) + 3, meshes=(2, 1))
            dots.draw(commands, "patches", 32 * STAGED_SLICES + 70, level=0)
            for _ in range(STAGED_DRAWS + 5):
                dots.draw(commands, "patches", 1)
        dots.check()


def test_draws_that_make_no_primitive_cannot_fill_the_staging_area_for_good():
    with vk.Device() as device:
        studio = Studio(device, None)
        target, restarts = studio.framebuffer(), words(device, [0xFFFFFFFF] * 4)
        strips = {"topology": vk.PrimitiveTopology.TRIANGLE_STRIP, "primitive_restart": True}
        brush = pipeline(device, GEOMETRY, render_pass=target.render_pass, **strips)
        with device.create_command_buffer().record() as commands, commands.render_pass(target):
            commands.bind_pipeline(brush)
            commands.push_constants(np.zeros(9, np.float32))
            commands.bind_index_buffer(restarts)
            commands.draw_indexed_indirect(words(device, [4, 1, 0, 0, 0] * 1100), draw_count=1100)
        assert device.queue.submit(commands).wait(60) and device.counters()["command.draws"] > STAGED_DRAWS


CHOOSING = """
#extension GL_ARB_shader_viewport_layer_array : require
void main() { gl_Position = vec4(0, 0, 0, 1); gl_PointSize = 1; gl_ViewportIndex = gl_VertexIndex; }"""
ONE = "layout(location = 0) out vec4 color; void main() { color = vec4(1); }"


def test_sixteen_viewports_can_use_up_a_tilers_draw_states():
    """Each draw takes a state for each viewport. A clear first moves them, so that the last draw's do not fit."""
    draws = DRAW_STATES // MAX_VIEWPORTS + 9
    with vk.Device(gpu="mobile") as device:
        studio, state = Studio(device, None), {"topology": vk.PrimitiveTopology.POINT_LIST, "blend": ADD}
        target, sources = studio.framebuffer(), {"vertex": CHOOSING, "fragment": ONE}
        state["viewports"] = [(2 * index, 0, 1, 1) for index in range(MAX_VIEWPORTS)]
        brush = pipeline(device, ["vertex"], sources, render_pass=target.render_pass, **state)
        with studio.drawing(target, brush) as commands:
            commands.clear_attachments(colors={0: (0, 0, 0, 0)})
            commands.draw_indirect(words(device, [MAX_VIEWPORTS, 1, 0, 0] * draws), draw_count=draws)
        picture = studio.read(target.views[0])
        assert device.counters()["tile.partial_renders"] == 1
    assert (picture[0, : 2 * MAX_VIEWPORTS : 2] == draws).all() and picture.sum() == draws * MAX_VIEWPORTS


# Eight planes cut an octagon from the middle of each triangle, and its corners cut three of the octagon's.
FAT_VERTEX = """
layout(location = 0) out vec4 fat[32];
out float gl_ClipDistance[8];
void shade(int number) {
    vec2 place = 0.9 * cos(number % 3 * 2.0944 + number / 3 * 0.01 + vec2(0, 1.5708));
    gl_Position = vec4(place, 0.5, 1);
    for (int i = 0; i < 8; i++) gl_ClipDistance[i] = 0.6 - dot(place, cos(i * 0.7854 + vec2(0, 1.5708)));
    for (int i = 0; i < 32; i++) fat[i] = vec4(number + i);
}"""
FAT = {
    "vertex": FAT_VERTEX + "void main() { shade(gl_VertexIndex); }",
    "fragment": """layout(location = 0) flat in vec4 fat[32]; layout(location = 0) out vec4 color;
        void main() { color = vec4(0); for (int i = 0; i < 32; i++) color += fat[i]; }""",
}
FAT_STRIP = """layout(points, invocations = 2) in; layout(triangle_strip, max_vertices = 256) out;
void main() { for (int i = 0; i < 256; i++) { shade(i); EmitVertex(); } }"""


def test_the_largest_output_of_one_invocation_fits_a_chunk():
    """In wireframe, with every varying and clip distance. A vertex shader draws the same strip in smaller pieces."""
    with vk.Device(gpu="mobile") as device:
        studio, pictures = Studio(device, None), []
        target = studio.framebuffer()
        state = {"render_pass": target.render_pass, "polygon_mode": vk.PolygonMode.LINE, "blend": ADD}
        strip = FAT | {"vertex": "void main() {}", "geometry": FAT_VERTEX + FAT_STRIP}
        for stages, sources, shape, count, instances in (
            (["vertex"], FAT, "TRIANGLE_STRIP", 256, 4),
            (GEOMETRY, strip, "POINT_LIST", 2, 1),
        ):
            brush = pipeline(device, stages, sources, topology=vk.PrimitiveTopology[shape], **state)
            with studio.drawing(target, brush) as commands:
                commands.draw(count, instance_count=instances)
            pictures.append(studio.read(target.views[0]))
        assert device.counters()["geometry.triangles_clipped"] == 8 * 254
    assert np.count_nonzero(pictures[0]) > WIDTH + HEIGHT and np.array_equal(*pictures)


@BOTH_BACK_ENDS
def test_barriers_queries_conditions_and_secondary_buffers_keep_their_places(gpu):
    with vk.Device(gpu=gpu) as device:
        both = {"src_stage": vk.PipelineStage.ALL_GRAPHICS, "dst_stage": vk.PipelineStage.ALL_GRAPHICS}
        dots, wanted = Dots(device, [vk.SubpassDependency(0, 0, **both)]), Statistic.GEOMETRY_SHADER_INVOCATIONS
        wanted |= Statistic.INPUT_ASSEMBLY_VERTICES | Statistic.TESSELLATION_CONTROL_SHADER_PATCHES
        wanted |= Statistic.GEOMETRY_SHADER_PRIMITIVES
        statistics = device.create_query_pool(vk.QueryType.PIPELINE_STATISTICS, 1, statistics=wanted)
        occlusion, inside = device.create_query_pool(vk.QueryType.OCCLUSION, 1), dots.target.render_pass
        statistics.reset(), occlusion.reset()
        with dots.frame() as commands:
            dots.draw(commands, "invocations", 9)
            with commands.query(occlusion, 0):
                dots.draw(commands, "tasks", 2, dots=5, meshes=(150, 1))
            commands.pipeline_barrier(vk.MemoryBarrier(**both))
            for inverted in (False, True):
                with commands.conditional_rendering(dots.zeros, inverted=inverted):
                    dots.draw(commands, "tasks", 1, meshes=(3, 1), is_skipped=not inverted)
            with device.create_command_buffer(secondary=True).record(render_pass=inside) as inner:
                dots.draw_all(inner)
            commands.execute_commands(inner)
            with commands.query(statistics, 0):
                dots.draw(commands, "both", 3, level=2, dots=2)
                dots.draw(commands, "invocations", 10, dots=2)
        dots.check()
        invocations = (3 * 9 + 10) * INVOCATIONS
        assert statistics.get_results().tolist() == [[13, invocations, 2 * invocations, 3]]
        assert occlusion.get_results().tolist() == [[2 * 5 * 150]]


@pytest.mark.parametrize(("gpu", "timed"), [("desktop", False), ("mobile", False), ("desktop", True)])
def test_another_device_can_come_between_the_rounds_of_one_draw(gpu, timed):
    settings = dotted({"scheduler__time_slice": 1, "scheduler__preemption": "workgroup"})
    shared = vk.Gpu(gpu, settings=settings, timed=timed, tracer=(tracer := vk.Tracer()))
    with vk.Device(gpu=shared) as first, vk.Device(gpu=shared) as second:
        pair, recorded = [Dots(first), Dots(second)], []
        for dots, draw in zip(pair, [("tasks", 1, 1, 2, (40, 30)), ("invocations", 40)], strict=True):
            with dots.device.create_command_buffer().record() as commands, commands.render_pass(dots.target):
                dots.draw(commands, *draw)
            recorded.append(commands)
        with first.pause():
            fences = [each.device.queue.submit(each) for each in recorded]
        for dots, fence in zip(pair, fences, strict=True):
            assert fence.wait()
            dots.check()
    assert sum("between workgroups" in each for each in events(tracer, "hw", "preempt")) >= 6


def indirectly(*groups):
    def record(dots, commands):
        dots.choose(commands, "tasks")
        commands.draw_mesh_tasks_indirect(words(dots.device, groups))

    return record


def directly(*arguments, **options):
    return lambda dots, commands: dots.draw(commands, *arguments, **options)


EXCESSES = {
    "geometry vertices": (directly("invocations", 9, dots=257), "excess output"),
    "mesh vertices": (directly("tasks", 2, dots=256, extra=(1, 0, 0)), "excess output"),
    "mesh primitives": (directly("tasks", 2, dots=256, extra=(0, 1 << 31, 0)), "excess output"),
    "an index": (directly("tasks", 2, dots=5, extra=(0, 0, 1)), "excess output"),
    "a task's width": (directly("tasks", 1, meshes=(1 << 16, 1)), "excess workgroups"),
    "a task's total": (directly("tasks", 1, meshes=(2048, 2049)), "excess workgroups"),
    "a record's depth": (indirectly(0, 0, 1 << 16), "excess workgroups"),
    "a record's total": (indirectly(0xFFFF, 0xFFFF, 0xFFFF), "excess workgroups"),
}


@pytest.mark.parametrize(("gpu", "timed"), [("desktop", False), ("mobile", True)])
def test_amplification_past_a_limit_loses_that_device_alone(gpu, timed):
    threads = set(threading.enumerate())
    with open_dots(gpu, timed=timed) as bystander:
        for record, message in EXCESSES.values():
            with vk.Device(gpu=bystander.device.gpu) as device:
                dots, where = Dots(device), rf"{message} in the .*: .*, in command #\d+ \(draw"
                with pytest.raises(vk.DeviceLostError, match=where), dots.frame() as commands:
                    record(dots, commands)
        with bystander.frame() as commands:
            bystander.draw(commands, "invocations", 1, dots=256)
            bystander.draw(commands, "tasks", 1, dots=256)
        bystander.check()
    assert set(threading.enumerate()) <= threads


def test_a_geometry_shader_without_a_vertex_shader_is_illegal():
    with open_dots() as dots:
        with dots.frame() as commands:
            dots.draw(commands, "invocations", 1)
        stream = list(packets.parse(bytes(commands._packets.read())))
        next(each for each in stream if isinstance(each, packets.SetStages)).vertex = 0
        with pytest.raises(vk.DeviceLostError, match="illegal state"):
            dots.device.queue.submit_packets(stream).wait()


def test_random_packets_and_wild_shaders_never_harm_the_process():
    command = [sys.executable, "-m", "tests.stage_fuzz", "0", "120"]
    found = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[1], timeout=500))
    assert found.pop("primitives") > 1000 and found["done"] > 30
    assert found.keys() == {"done", "illegal state", "illegal shader", "excess output", "excess workgroups"}


@BOTH_MODES
@pytest.mark.parametrize("kind", LARGEST)
def test_closing_the_device_ends_the_largest_draw(kind, timed):
    threads = set(threading.enumerate())
    with open_dots(timed=timed) as dots:
        with dots.device.create_command_buffer().record() as commands, commands.render_pass(dots.target):
            dots.draw(commands, kind, 60_000, **LARGEST[kind])
        fence = dots.device.queue.submit(commands)
        while not dots.device.counters()["geometry.points"]:
            assert not fence.wait(1e-5 if timed else 0.01)
    assert set(threading.enumerate()) <= threads


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_does_not_grow_with_amplification():
    """Kept whole, the second frame's primitives would take over 50 MiB more than the first's."""
    sizes = []
    with open_dots("mobile", {"tile__parameter_kib": 4096}) as dots:
        for scale in (1, 4):
            with dots.frame() as commands:
                dots.draw(commands, "both", scale, level=2, dots=256)
                dots.draw(commands, "tasks", 1, dots=256, meshes=(300, scale))
            dots.check()
            sizes.append(resident_mib())
    assert sizes[1] - sizes[0] < 8
