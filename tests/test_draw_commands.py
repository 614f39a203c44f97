"""Indirect and multi-draws, secondary command buffers, queries and conditional rendering, on every profile."""

import gc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import vkemu as vk
from tests.drawing import ADD
from tests.studio import DEPTH_STENCIL, FLOAT, HEIGHT, WHOLE, WIDTH, Layout, Usage, attachment, filled, paint

Result, Statistic = vk.QueryResult, vk.QueryPipelineStatistic
# Each six vertices fill one pixel: the next along the row of their instance.
CELLS = f"""
#extension GL_ARB_shader_draw_parameters : require
layout(location = 0) flat out vec4 given;
void main() {{
    int corner = gl_VertexIndex % 6;
    vec2 pixel = vec2(gl_VertexIndex / 6, gl_InstanceIndex) + vec2(0x34 >> corner & 1, 0x1A >> corner & 1);
    gl_Position = vec4(pixel / vec2({WIDTH}, {HEIGHT}) * 2.0 - 1.0, 0.0, 1.0);
    given = vec4(gl_DrawIDARB + 1);
}}"""
COUNTER = "layout(local_size_x = 5) in; layout(binding = 0) buffer B { uint n; }; void main() { atomicAdd(n, 1); }"


def counter(studio):
    """A compute pipeline that counts its invocations, and its buffer."""
    pipeline = studio.device.create_compute_pipeline(studio.device.create_shader_module(studio.glsl("comp", COUNTER)))
    return pipeline, studio.buffer([0], Usage.STORAGE_BUFFER)


@pytest.mark.parametrize("indexed", [False, True])
@pytest.mark.parametrize("count", [None, 0, 2, 9])
def test_indirect_draws_read_their_records_when_they_run(studio, indexed, count):
    cells = [(1, 0, 3, 2), (30, 33, 8, 1), (9, 9, 1, 20)]
    rows = [[6 * w, h, *([12, 6 * x - 12] if indexed else [6 * x]), y, 999] for x, y, w, h in cells]
    records, counts = studio.buffer(np.zeros(1 + np.size(rows))), studio.buffer([0, 0])
    framebuffer, name = studio.framebuffer(), "draw_indexed_indirect" if indexed else "draw_indirect"
    with studio.drawing(framebuffer, studio.pipeline(framebuffer, vertex=CELLS)) as commands:
        commands.bind_index_buffer(studio.buffer(range(60), Usage.INDEX_BUFFER))
        place = {"offset": 4, "stride": 4 * len(rows[0])}
        if count is None:
            getattr(commands, name)(records, draw_count=3, **place)
        else:
            getattr(commands, f"{name}_count")(records, counts, max_draw_count=3, count_offset=4, **place)
        records.write(np.int32(rows), 4)
        counts.write(np.uint32([1, count or 0]))
    expected = filled(0, *[(*cell, number) for number, cell in enumerate(cells[:count], 1)])
    assert_array_equal(studio.read(framebuffer.views[0]), expected)


def test_multi_draws_are_numbered(studio):
    framebuffer = studio.framebuffer()
    with studio.drawing(framebuffer, studio.pipeline(framebuffer, vertex=CELLS)) as commands:
        commands.draw_multi([(6, 12), (0, 0), (60, 6)], instance_count=2)
        commands.bind_index_buffer(studio.buffer(range(24), Usage.INDEX_BUFFER))
        commands.draw_multi_indexed(np.array([(6, 18, -6), (0, 6, 210)]), first_instance=35)
        commands.draw(6, first_instance=7)
    expected = filled(0, (1, 0, 2, 2, 1), (10, 0, 1, 2, 3), (0, 35, 3, 1, 1), (35, 35, 1, 1, 2), (0, 7, 1, 1, 1))
    assert_array_equal(studio.read(framebuffer.views[0]), expected)


def secondary(studio, record, **inheritance):
    with studio.device.create_command_buffer(secondary=True).record(**inheritance) as commands:
        record(commands)
    return commands


def test_secondaries_run_in_order_and_share_no_state_with_their_caller(studio):
    framebuffer = studio.framebuffer(
        attachment(), attachment(), subpasses=[vk.Subpass(colors=[0]), vk.Subpass(colors=[1])]
    )
    adding, plain = studio.pipeline(framebuffer, subpass=1, blend=ADD), studio.pipeline(framebuffer, subpass=1)
    inside = {"render_pass": framebuffer.render_pass, "subpass": 1}
    everywhere = secondary(studio, lambda c: (c.bind_pipeline(adding), paint(c, value=10)), **inside)
    corner = secondary(studio, lambda c: (c.set_viewport(0, 0, 20, 18), c.bind_pipeline(adding), paint(c)), **inside)
    clearing = secondary(studio, lambda c: c.clear_attachments(colors={0: (5, 0, 0, 0)}), **inside)
    with studio.drawing(framebuffer) as commands:
        commands.next_subpass()
        commands.bind_pipeline(plain)
        commands.set_scissor(0, 0, 2, 2)
        paint(commands, value=99)
        commands.execute_commands(clearing, corner, everywhere, secondary(studio, id, **inside), everywhere, corner)
        commands.bind_pipeline(plain)
        paint(commands, (18, 30, 20, 4), 3)
        del corner, clearing
        gc.collect()
    assert_array_equal(studio.read(framebuffer.views[0]), filled(0))
    assert_array_equal(studio.read(framebuffer.views[1]), filled(25, (0, 0, 20, 18, 27), (18, 30, 20, 4, 3)))


def test_secondaries_can_hold_dynamic_rendering_or_run_inside_it(studio):
    view, formats = studio.view(), vk.RenderingFormats(colors=[FLOAT])
    pipeline, drawn = studio.pipeline(rendering=formats), Layout.COLOR_ATTACHMENT_OPTIMAL

    def whole_pass(commands):
        commands.pipeline_barrier(vk.ImageBarrier(view.image, old_layout=Layout.UNDEFINED, new_layout=drawn))
        with commands.rendering(colors=[vk.RenderingAttachment(view, clear_value=(1, 0, 0, 0))]):
            commands.bind_pipeline(pipeline)
            paint(commands, (0, 0, 9, 9), 2)

    with studio.commands() as commands:
        commands.execute_commands(secondary(studio, whole_pass))
        with commands.rendering(
            colors=[vk.RenderingAttachment(view, load_op=vk.AttachmentLoadOp.LOAD)], area=(6, 6, 30, 20)
        ):
            commands.execute_commands(
                secondary(studio, lambda c: (c.bind_pipeline(pipeline), paint(c, value=3)), rendering=formats)
            )
        commands.pipeline_barrier(vk.ImageBarrier(view.image, old_layout=drawn, new_layout=Layout.TRANSFER_SRC_OPTIMAL))
    assert_array_equal(studio.read(view), filled(1, (0, 0, 9, 9, 2), (6, 6, 30, 20, 3)))


@pytest.mark.parametrize("samples", [1, 4])
def test_occlusion_counts_the_samples_that_pass(studio, samples):
    framebuffer = studio.framebuffer(attachment(samples=samples), attachment(DEPTH_STENCIL, samples=samples))
    pipeline = studio.pipeline(framebuffer, depth_test=vk.DepthTest())
    pool = studio.device.create_query_pool(vk.QueryType.OCCLUSION, 4)
    with studio.device.create_command_buffer().record() as commands:
        commands.reset_query_pool(pool)
        commands.bind_pipeline(pipeline)
        with commands.render_pass(framebuffer):
            # The first is wholly covered later, and the last is wholly behind.
            for query, (place, depth) in enumerate([((5, 5, 10, 10), 0.6), ((0, 0, 35, 20), 0.5), ((5, 5, 9, 9), 0.7)]):
                with commands.query(pool, query):
                    paint(commands, place, depth=depth)
            paint(commands, depth=0.1)
        with commands.query(pool, 3):
            for _ in range(2):
                with commands.render_pass(framebuffer):
                    paint(commands, (0, 0, 7, 3))
    for _ in range(2):  # The reset is part of the buffer.
        studio.device.queue.submit(commands)
        assert pool.get_results().tolist() == [[count * samples] for count in (100, 700, 0, 42)]


def test_statistics_and_a_secondary_with_a_query_of_the_other_kind(studio):
    wanted = (
        Statistic.INPUT_ASSEMBLY_VERTICES
        | Statistic.INPUT_ASSEMBLY_PRIMITIVES
        | Statistic.CLIPPING_INVOCATIONS
        | Statistic.COMPUTE_SHADER_INVOCATIONS
    )
    statistics = studio.device.create_query_pool(vk.QueryType.PIPELINE_STATISTICS, 1, statistics=wanted)
    occlusion, framebuffer = studio.device.create_query_pool(vk.QueryType.OCCLUSION, 1), studio.framebuffer()
    statistics.reset(), occlusion.reset()
    pipeline = studio.pipeline(framebuffer)

    def record(commands):
        commands.bind_pipeline(pipeline)
        with commands.query(occlusion, 0):
            paint(commands, (0, 0, 6, 7))
        paint(commands)

    with studio.commands() as commands, commands.query(statistics, 0):
        with commands.render_pass(framebuffer):
            commands.execute_commands(secondary(studio, record, render_pass=framebuffer.render_pass))
            commands.bind_pipeline(pipeline)
            paint(commands)
        studio.bind(commands, *counter(studio))
        commands.dispatch(3, 2)
    assert statistics.get_results().tolist() == [[18, 6, 6, 30]] and occlusion.get_results().tolist() == [[42]]


def test_a_multiview_query_takes_a_slot_for_each_view(studio):
    framebuffer = studio.framebuffer(attachment(), array_layers=3, subpasses=[vk.Subpass(colors=[0], view_mask=0b101)])
    pool = studio.device.create_query_pool(vk.QueryType.OCCLUSION, 4)
    pool.reset()
    with studio.drawing(framebuffer, studio.pipeline(framebuffer)) as commands, commands.query(pool, 1):
        paint(commands, (0, 0, 5, 5))
    assert pool.get_results(flags=Result.WITH_AVAILABILITY).tolist() == [[0, 0], [50, 1], [0, 1], [0, 0]]
    assert pool.get_results(flags=0) is None and pool.get_results(1, 2, flags=0).dtype == np.uint32


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"flags": Result.WITH_AVAILABILITY}, [12, 1, 7, 0, 7, 7, 7, 7]),
        ({"flags": Result.PARTIAL, "stride": 12, "offset": 4}, [7, 12, 7, 7, 0, 7, 7, 7]),
        ({"flags": Result.TYPE_64 | Result.WITH_AVAILABILITY}, [12, 0, 1, 0, 7, 7, 0, 0]),
        ({"query_count": 1}, [12, 0, 7, 7, 7, 7, 7, 7]),
    ],
)
def test_results_are_copied_only_if_available(studio, options, expected):
    framebuffer, words = studio.framebuffer(), studio.buffer([7] * 8)
    pool = studio.device.create_query_pool(vk.QueryType.OCCLUSION, 3)
    with studio.commands() as commands:
        commands.reset_query_pool(pool, 1)
        with commands.render_pass(framebuffer), commands.query(pool, 1):
            commands.bind_pipeline(studio.pipeline(framebuffer))
            paint(commands, (0, 0, 3, 4))
        commands.copy_query_pool_results(pool, words, first_query=1, **options)
    assert words.map(np.uint32).tolist() == expected


@pytest.mark.parametrize("inverted", [False, True])
@pytest.mark.parametrize("is_hidden", [False, True])
def test_a_query_decides_later_work_with_no_help_from_the_host(studio, inverted, is_hidden):
    probed, framebuffer = studio.framebuffer(), studio.framebuffer()
    pipeline, word = studio.pipeline(framebuffer), studio.buffer([5, 5])
    pool, (counting, count) = studio.device.create_query_pool(vk.QueryType.OCCLUSION, 1), counter(studio)
    inner = secondary(
        studio, lambda c: (c.bind_pipeline(pipeline), paint(c, (9, 0, 2, 2), 4)), render_pass=probed.render_pass
    )
    with studio.commands() as commands:
        commands.reset_query_pool(pool)
        commands.bind_pipeline(pipeline)
        with commands.render_pass(probed), commands.query(pool, 0):
            paint(commands, (-9 if is_hidden else 0, 0, 5, 5))
        commands.copy_query_pool_results(pool, word, offset=4, flags=Result.WAIT)
        commands.pipeline_barrier(vk.MemoryBarrier())
        with commands.conditional_rendering(word, offset=4, inverted=inverted):
            studio.bind(commands, counting, count)
            commands.dispatch(1)
            with commands.render_pass(framebuffer, clear_values=[(1, 0, 0, 0)]):
                paint(commands, (0, 0, 2, 2), 2)
                commands.clear_attachments(colors={0: (3, 0, 0, 0)}, region=(4, 0, 2, 2))
                commands.execute_commands(inner)
        studio.bind(commands, counting, count)
        commands.dispatch(2)
    runs = is_hidden == inverted
    assert count.map(np.uint32)[0] == 10 + 5 * runs
    assert_array_equal(
        studio.read(framebuffer.views[0]), filled(1, *[(0, 0, 2, 2, 2), (4, 0, 2, 2, 3), (9, 0, 2, 2, 4)] * runs)
    )


def test_a_barrier_inside_a_pass_orders_its_geometry(studio):
    stages = {"src_stage": vk.PipelineStage.VERTEX_SHADER, "dst_stage": vk.PipelineStage.DRAW_INDIRECT}
    writer = """
        layout(binding = 0) buffer Record { uvec4 record; };
        layout(location = 0) flat out vec4 given;
        void main() { record = uvec4(6, 1, 0, 0); gl_Position = given = vec4(0); }"""
    framebuffer = studio.framebuffer(dependencies=[vk.SubpassDependency(0, 0, **stages)])
    record = studio.buffer([0] * 4, vk.BufferUsage.INDIRECT_BUFFER | vk.BufferUsage.STORAGE_BUFFER)
    with studio.drawing(framebuffer) as commands:
        studio.bind(commands, studio.pipeline(framebuffer, vertex=writer), record)
        commands.draw(3)
        commands.pipeline_barrier(vk.MemoryBarrier(**stages))
        commands.bind_pipeline(studio.pipeline(framebuffer))
        commands.push_constants(np.float32([*WHOLE, 1, 1, 1, 1, 0.5]))
        commands.draw_indirect(record)
    assert (studio.read(framebuffer.views[0]) == 1).all()
