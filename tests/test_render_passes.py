"""Subpasses, load and store ops, resolves, layers, views and dynamic rendering, on every profile."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import vkemu as vk
from tests.drawing import ADD, FLOATS
from tests.studio import (
    DEPTH_STENCIL,
    FLOAT,
    HEIGHT,
    RECTANGLE,
    WHOLE,
    WIDTH,
    Layout,
    Load,
    Store,
    attachment,
    filled,
    open_studio,
    paint,
    painter,
)

INPUT = "layout(input_attachment_index = {0}, binding = {0}) uniform subpassInput input{0};"
TRIPLE = painter("color = subpassLoad(input0) * 3.0 + given;", INPUT.format(0))
REPLACE = vk.StencilTest(pass_op=vk.StencilOp.REPLACE, reference=9)
COPYING = Layout.TRANSFER_SRC_OPTIMAL


def chain(studio, length, by_region=True, format=FLOAT, **dependency):
    """Each subpass reads the attachment of the one before."""
    return studio.framebuffer(
        *[attachment(format, store_op=Store.DONT_CARE)] * (length - 1),
        attachment(format),
        subpasses=[vk.Subpass(colors=[at], inputs=[at - 1] if at else []) for at in range(length)],
        dependencies=[vk.SubpassDependency(at - 1, at, by_region=by_region, **dependency) for at in range(1, length)],
    )


def run_chain(studio, framebuffer):
    with studio.drawing(framebuffer, studio.pipeline(framebuffer), clear_values=[(1, 1, 1, 1)]) as commands:
        paint(commands, (3, 5, 33, 30), 2)
        for index, view in enumerate(framebuffer.views[:-1], 1):
            commands.next_subpass()
            studio.bind(commands, studio.pipeline(framebuffer, TRIPLE, subpass=index), view)
            paint(commands, value=index)
    return studio.read(framebuffer.views[-1])


@pytest.mark.parametrize("by_region", [True, False])
def test_each_subpass_reads_what_the_one_before_drew(studio, by_region):
    picture = run_chain(studio, chain(studio, 3, by_region))
    assert_array_equal(picture, (filled(1, (3, 5, 33, 30, 2)) * 3 + 1) * 3 + 2)
    merges = studio.device._driver.compiler.profile.tiled and by_region
    assert len(studio.packets("BeginPass")) == (1 if merges else 3)


@pytest.mark.parametrize(
    ("settings", "dependency", "merged", "cause"),
    [
        ({"tile.subpass_bits": 96}, {}, ["0 to 2"], "subpass 3 .* 128 bits a pixel, and the tile has 96"),
        ({"tile.subpass_bits": 64}, {}, ["0 to 1", "2 to 3"], "subpass 2 .* 96 bits"),
        ({}, {"by_region": False}, [], "subpass 1 .* not by region"),
        ({}, {"dst_stage": vk.PipelineStage.ALL_GRAPHICS}, [], "subpass 1 .* geometry"),
        ({"compression.texture_unit": False, "tile.subpass_bits": 64}, {}, ["0 to 1", "2 to 3"], "subpass 2"),
    ],
)
def test_a_tiler_says_why_subpasses_leave_the_tile(glsl, settings, dependency, merged, cause):
    with open_studio(glsl, "mobile", settings=settings) as studio:
        picture = run_chain(studio, chain(studio, 4, **dependency))
        assert_array_equal(picture, ((filled(1, (3, 5, 33, 30, 2)) * 3 + 1) * 3 + 2) * 3 + 3)
        assert studio.traced("merge") == [f"subpasses {each} stay on the tile" for each in merged]
        assert re.match(cause, studio.traced("split")[0])


@pytest.mark.parametrize(
    ("colors", "samples", "settings", "tile"),
    [
        (2, 1, {}, "32x32"),
        (3, 1, {}, "32x16"),
        (2, 4, {}, "16x16"),
        (8, 8, {}, "8x8"),
        (1, 1, {"tile.size": 24}, "16x16"),
    ],
)
def test_the_tile_shrinks_to_fit_its_memory(glsl, colors, samples, settings, tile):
    with open_studio(glsl, "mobile", settings=settings) as studio:
        framebuffer = studio.framebuffer(*[attachment(FLOATS, samples=samples)] * colors)
        commands = studio.device.create_command_buffer()
        commands.begin()
        commands.begin_render_pass(framebuffer)
        assert studio.traced("tile")[0].startswith(tile)


@pytest.mark.parametrize("by_region", [True, False])
def test_depth_is_tested_and_read_later_and_unused_slots_take_nothing(studio, by_region):
    reading = vk.AttachmentReference(1, Layout.DEPTH_STENCIL_READ_ONLY_OPTIMAL)
    framebuffer = studio.framebuffer(
        attachment(),
        attachment(vk.Format.D32_SFLOAT, store_op=Store.DONT_CARE),
        attachment(),
        subpasses=[
            vk.Subpass(colors=[0], depth_stencil=1),
            vk.Subpass(colors=[None, 2], depth_stencil=reading, inputs=[None, 1], preserve=[0]),
        ],
        dependencies=[vk.SubpassDependency(0, 1, by_region=by_region)],
    )
    shader = painter(
        "color = given; second = subpassLoad(input1);", INPUT.format(1) + "layout(location=1) out vec4 second;"
    )
    behind = vk.DepthTest(compare_op=vk.CompareOp.GREATER, write=False)
    first, second = (
        studio.pipeline(framebuffer, depth_test=vk.DepthTest()),
        studio.pipeline(framebuffer, shader, subpass=1, depth_test=behind),
    )
    with studio.drawing(framebuffer, first, clear_values=[None, 1.0, (7, 0, 0, 0)]) as commands:
        paint(commands, (2, 2, 20, 20), 4, depth=0.25)
        commands.next_subpass()
        commands.bind_pipeline(second)
        layout = second.layout.set_layouts[0]
        commands.bind_descriptor_sets(studio.device.create_descriptor_set(layout, {1: framebuffer.views[1]}))
        paint(commands, (10, 10, 25, 25), 5)
    assert_array_equal(studio.read(framebuffer.views[0]), filled(0, (2, 2, 20, 20, 4)))
    assert_array_equal(studio.read(framebuffer.views[2]), filled(7, (10, 10, 12, 12, 0.25)))


def test_a_barrier_lets_a_subpass_read_its_own_attachment(studio):
    framebuffer = studio.framebuffer(
        attachment(),
        subpasses=[vk.Subpass(colors=[0], inputs=[0])],
        dependencies=[vk.SubpassDependency(0, 0, by_region=True)],
    )
    with studio.drawing(framebuffer, clear_values=[(1, 0, 0, 0)]) as commands:
        studio.bind(commands, studio.pipeline(framebuffer, TRIPLE), framebuffer.views[0])
        paint(commands, WHOLE, 1)  # The load op needs no barrier.
        for place in (0, 0, 35, 20), (30, 10, 10, 26):
            commands.pipeline_barrier(vk.MemoryBarrier())
            paint(commands, place, 1)
    expected = filled(4, (0, 0, 35, 20, 13), (30, 10, 10, 26, 13), (30, 10, 5, 10, 40))
    assert_array_equal(studio.read(framebuffer.views[0]), expected)


def test_depth_and_stencil_have_their_own_ops(studio):
    framebuffer = studio.framebuffer(attachment(), attachment(DEPTH_STENCIL))
    pipeline = studio.pipeline(framebuffer, depth_test=vk.DepthTest(), stencil_test=REPLACE)
    with studio.drawing(framebuffer, pipeline, clear_values=[None, (0.75, 3)]) as commands:
        paint(commands, (4, 4, 30, 9))

    def again(**ops):
        tested = attachment(DEPTH_STENCIL, initial_layout=COPYING, **ops)
        render_pass = studio.device.create_render_pass([attachment(), tested])
        with studio.drawing(
            framebuffer, render_pass=render_pass, clear_values=[None, (0.125, 200)], area=(0, 0, 21, 36)
        ):
            pass
        return studio.depth_and_stencil(framebuffer.views[1])

    depth, stencil = filled(0.75, (4, 4, 30, 9, 0.5)), filled(3, (4, 4, 30, 9, 9))
    assert_array_equal(again(load_op=Load.NONE, store_op=Store.NONE), (depth, stencil))
    depth[:, :21] = 0.125
    assert_array_equal(again(stencil_load_op=Load.LOAD), (depth, stencil))
    stencil[:, :21] = 200
    assert_array_equal(
        again(load_op=Load.LOAD, store_op=Store.NONE, stencil_load_op=Load.CLEAR, stencil_store_op=Store.STORE),
        (depth, stencil),
    )


@pytest.mark.parametrize(
    ("depth_mode", "stencil_mode", "depth", "stencil"),
    [
        ("SAMPLE_ZERO", "MAX", 0.75, 9),
        ("AVERAGE", "MIN", 0.625, 3),
        ("MIN", "NONE", 0.25, 77),
        ("NONE", "SAMPLE_ZERO", 0, 3),
    ],
)
def test_resolves(studio, depth_mode, stencil_mode, depth, stencil):
    modes = {"depth_resolve_mode": vk.ResolveMode[depth_mode], "stencil_resolve_mode": vk.ResolveMode[stencil_mode]}
    framebuffer = studio.framebuffer(
        attachment(samples=4, store_op=Store.DONT_CARE),
        attachment(DEPTH_STENCIL, samples=4, store_op=Store.DONT_CARE),
        attachment(),
        attachment(DEPTH_STENCIL),
        subpasses=[vk.Subpass(colors=[0], depth_stencil=1, resolves=[2], depth_stencil_resolve=3, **modes)],
    )
    pipeline = studio.pipeline(framebuffer, sample_mask=0b0100, depth_test=vk.DepthTest(), stencil_test=REPLACE)
    with studio.drawing(framebuffer, pipeline, clear_values=[(1, 0, 0, 0), (0.75, 3), None, (0, 77)]) as commands:
        paint(commands, (0, 0, 35, 36), 9, depth=0.25)
    assert_array_equal(studio.read(framebuffer.views[2]), filled(1, (0, 0, 35, 36, 3)))
    depths, stencils = studio.depth_and_stencil(framebuffer.views[3])
    assert (depths[:, :35] == depth).all() and (stencils[:, :35] == stencil).all()


def test_a_later_subpass_reads_a_resolve(studio):
    framebuffer = studio.framebuffer(
        attachment(samples=2, store_op=Store.DONT_CARE),
        attachment(store_op=Store.DONT_CARE),
        attachment(),
        subpasses=[vk.Subpass(colors=[0], resolves=[1]), vk.Subpass(colors=[2], inputs=[1])],
        dependencies=[vk.SubpassDependency(0, 1, by_region=True)],
    )
    with studio.drawing(framebuffer, studio.pipeline(framebuffer, sample_mask=1)) as commands:
        paint(commands, (5, 5, 30, 30), 8)
        commands.next_subpass()
        studio.bind(commands, studio.pipeline(framebuffer, TRIPLE, subpass=1), framebuffer.views[1])
        paint(commands, value=1)
    assert_array_equal(studio.read(framebuffer.views[2]), filled(1, (5, 5, 30, 30, 13)))


def test_each_view_is_cleared_at_its_own_first_use(studio):
    framebuffer = studio.framebuffer(
        attachment(initial_layout=COPYING),
        array_layers=4,
        subpasses=[vk.Subpass(colors=[0], view_mask=0b0011), vk.Subpass(colors=[0], view_mask=0b1010)],
        dependencies=[vk.SubpassDependency(0, 1, by_region=True)],
    )
    everything = studio.device.create_framebuffer(
        studio.device.create_render_pass([attachment()]), framebuffer.views, layers=4
    )
    with studio.drawing(everything, clear_values=[(50, 0, 0, 0)]):
        pass
    with studio.drawing(framebuffer, studio.pipeline(framebuffer), clear_values=[(1, 0, 0, 0)]) as commands:
        paint(commands, (0, 0, 10, 36), 10)
        commands.next_subpass()
        commands.bind_pipeline(studio.pipeline(framebuffer, subpass=1))
        paint(commands, (5, 0, 30, 9), 20)
        commands.clear_attachments(colors={0: (6, 0, 0, 0)}, region=(36, 30, 4, 6))
    expected = [
        filled(1, (0, 0, 10, 36, 10)),
        filled(1, (0, 0, 10, 36, 11), (5, 0, 30, 9, 21), (36, 30, 4, 6, 6)),
        filled(50),
        filled(1, (5, 0, 30, 9, 23), (36, 30, 4, 6, 6)),
    ]
    assert_array_equal(studio.read(framebuffer.views[0]), expected)


def test_the_vertex_shader_and_clears_pick_layers(studio):
    framebuffer = studio.framebuffer(array_layers=3, layers=3)
    vertex = RECTANGLE.replace("GL_EXT_multiview", "GL_ARB_shader_viewport_layer_array")
    vertex = vertex.replace("value + gl_ViewIndex;", "value; gl_Layer = int(value.y);")
    with studio.drawing(framebuffer, studio.pipeline(framebuffer, vertex=vertex)) as commands:
        commands.clear_attachments(colors={0: (5, 0, 0, 0)}, base_array_layer=1, layer_count=2)
        paint(commands, (1, 2, 35, 4), (7, 2))
    assert_array_equal(studio.read(framebuffer.views[0]), [filled(0), filled(5), filled(5, (1, 2, 35, 4, 7))])


def test_clear_attachments_is_in_order_and_ignores_the_pipeline(studio):
    framebuffer = studio.framebuffer(attachment(), attachment(DEPTH_STENCIL))
    pipeline = studio.pipeline(framebuffer, depth_test=vk.DepthTest(), blend=ADD)
    with studio.drawing(framebuffer, pipeline, clear_values=[None, 0.75]) as commands:
        paint(commands, value=1)
        commands.set_scissor(0, 0, 1, 1)
        commands.clear_attachments(colors={0: (10, 0, 0, 0)}, stencil=4, region=(3, 3, 34, 7))
        commands.clear_attachments(depth=1.0, region=(20, 0, 20, 36))
        commands.set_scissor(*WHOLE)
        paint(commands, value=100, depth=0.625)
    assert_array_equal(
        studio.read(framebuffer.views[0]), filled(1, (3, 3, 34, 7, 10)) + filled(0, (20, 0, 20, 36, 100))
    )
    expected = filled(0.5, (20, 0, 20, 36, 0.625)), filled(0, (3, 3, 34, 7, 4))
    assert_array_equal(studio.depth_and_stencil(framebuffer.views[1]), expected)


def test_a_pass_with_no_attachments_takes_its_samples_from_each_pipeline(studio):
    shader = """
    layout(binding = 0) buffer Count { uint samples; };
    void main() { atomicAdd(samples, bitCount(gl_SampleMaskIn[0])); }"""
    framebuffer = studio.device.create_framebuffer(studio.device.create_render_pass([]), [], size=(WIDTH, HEIGHT))
    counts = [studio.buffer([0], vk.BufferUsage.STORAGE_BUFFER) for _ in range(2)]
    with studio.drawing(framebuffer) as commands:
        for samples, count in zip((4, 1), counts, strict=True):
            studio.bind(commands, studio.pipeline(framebuffer, shader, samples=samples), count)
            paint(commands, (2, 3, 35, 10))
    assert [each.map(np.uint32)[0] for each in counts] == [1400, 350]


def change_layouts(commands, views, old, new):
    commands.pipeline_barrier(*(vk.ImageBarrier(each.image, old_layout=old, new_layout=new) for each in views))


def test_dynamic_rendering_can_be_suspended_and_resolves_at_its_end(studio):
    views = samples, tested, color, resolved = [
        studio.view(format, samples=count) for count in (4, 1) for format in (FLOAT, DEPTH_STENCIL)
    ]
    formats = vk.RenderingFormats(colors=[FLOAT, None], depth=DEPTH_STENCIL, stencil=DEPTH_STENCIL)
    pipeline = studio.pipeline(rendering=formats, samples=4, depth_test=vk.DepthTest(), stencil_test=REPLACE)
    dropped = {"store_op": Store.DONT_CARE}
    attachments = {
        "colors": [vk.RenderingAttachment(samples, clear_value=(2, 0, 0, 0), resolve_view=color, **dropped)],
        "depth": vk.RenderingAttachment(tested, clear_value=0.75, resolve_view=resolved, **dropped),
        "stencil": vk.RenderingAttachment(tested, clear_value=5, resolve_view=resolved, **dropped),
    }
    with studio.commands() as commands:
        change_layouts(commands, views, Layout.UNDEFINED, Layout.ATTACHMENT_OPTIMAL)
        commands.bind_pipeline(pipeline)
        with commands.rendering(**attachments, suspending=True):
            paint(commands, (0, 0, 20, 20), 3, depth=0.25)
        with commands.rendering(**attachments, resuming=True):
            paint(commands, (10, 10, 25, 25), 4)
        change_layouts(commands, views, Layout.ATTACHMENT_OPTIMAL, COPYING)
    assert_array_equal(studio.read(color), filled(2, (10, 10, 25, 25, 4), (0, 0, 20, 20, 3)))
    expected = (
        filled(0.75, (10, 10, 25, 25, 0.5), (0, 0, 20, 20, 0.25)),
        filled(5, (10, 10, 25, 25, 9), (0, 0, 20, 20, 9)),
    )
    assert_array_equal(studio.depth_and_stencil(resolved), expected)
    assert len(studio.packets("ResolveAttachment")) == 3


def test_dynamic_rendering_of_stencil_alone_leaves_depth_as_it_is(studio):
    framebuffer = studio.framebuffer(attachment(DEPTH_STENCIL, final_layout=Layout.GENERAL))
    with studio.drawing(framebuffer, clear_values=[(0.25, 1)]):
        pass
    (view,) = framebuffer.views
    pipeline = studio.pipeline(
        rendering=vk.RenderingFormats(stencil=DEPTH_STENCIL), depth_test=vk.DepthTest(), stencil_test=REPLACE
    )
    stencil = vk.RenderingAttachment(view, layout=Layout.GENERAL, clear_value=2)
    with studio.commands() as commands, commands.rendering(stencil=stencil, area=(0, 0, 30, 36)):
        commands.bind_pipeline(pipeline)
        commands.set_viewport(*WHOLE)
        paint(commands, (20, 5, 20, 5))
    assert_array_equal(studio.depth_and_stencil(view), (filled(0.25), filled(1, (0, 0, 30, 36, 2), (20, 5, 10, 5, 9))))


def test_a_multisampled_target_keeps_its_samples_from_pass_to_pass(studio):
    renderer = vk.rhi.Renderer(studio.device)
    target = renderer.target((WIDTH, HEIGHT), format=FLOAT, depth=True, samples=4)
    shaders = studio.glsl("vert", RECTANGLE), studio.glsl("frag", painter())
    program = renderer.program(*shaders, depth_test=vk.DepthTest())
    # Two of the four samples lie on each side of a pixel's centre.
    for clear, width, value, depth in [((0, 0, 0, 0), 10.5, 8, 0.25), (None, 20.5, 2, 0.5)]:
        frame = renderer.render_pass(target, clear=clear)
        frame.draw(program, count=6, push=np.float32([0, 0, width, HEIGHT, *[value] * 4, depth]))
        frame.submit()
    assert (target.read()[..., 0] == [*[8] * 10, 5, *[2] * 9, 1, *[0] * 19]).all()


def test_the_documented_subpasses_run(glsl):
    page = (Path(__file__).parents[1] / "docs/drawing.md").read_text("utf-8")
    with open_studio(glsl, "mobile") as studio:
        exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names := {"vk": vk, "device": studio.device})
        views = [studio.view(each.format) for each in names["deferred"].attachments]
        with studio.drawing(studio.device.create_framebuffer(names["deferred"], views)) as commands:
            commands.next_subpass()
        assert all(f"{name} {studio.traced(name)[0]}" in page for name in ("merge", "tile"))


def test_a_multisampled_input_is_read_at_the_fragment_s_pixel_and_the_sample_asked_for(studio):
    framebuffer = studio.framebuffer(
        attachment(),
        attachment(samples=4),
        subpasses=[vk.Subpass(colors=[1]), vk.Subpass(colors=[0], inputs=[1])],
        dependencies=[vk.SubpassDependency(0, 1, by_region=True)],
    )
    numbered = painter(f"color = vec4(4 * (int(gl_FragCoord.y) * {WIDTH} + int(gl_FragCoord.x)) + gl_SampleID);")
    declaration = "layout(input_attachment_index = 0, binding = 0) uniform subpassInputMS earlier;"
    reader = painter("color = subpassLoad(earlier, int(gl_FragCoord.x) % 4);", declaration)
    with studio.drawing(framebuffer, studio.pipeline(framebuffer, numbered)) as commands:
        paint(commands)
        commands.next_subpass()
        studio.bind(commands, studio.pipeline(framebuffer, reader, subpass=1), framebuffer.views[1])
        paint(commands)
    pixels = np.arange(WIDTH * HEIGHT).reshape(HEIGHT, WIDTH)
    assert_array_equal(studio.read(framebuffer.views[0]), 4 * pixels + pixels % 4)


@pytest.mark.parametrize("samples", [2, 4, 8])
def test_resolve_image_gives_the_bits_that_a_pass_s_resolve_does(studio, samples):
    subpasses = [vk.Subpass(colors=[0], resolves=[1])]
    framebuffer = studio.framebuffer(attachment(samples=samples), attachment(), subpasses=subpasses)
    shader = painter("color = given / (1 + gl_FragCoord.x * gl_SampleID);")
    with studio.drawing(framebuffer, studio.pipeline(framebuffer, shader), clear_values=[[0.1] * 4]) as commands:
        paint(commands, (0, 0, WIDTH, 20), 3e38)
    copy = studio.view(usage=vk.ImageUsage.TRANSFER_SRC | vk.ImageUsage.TRANSFER_DST)
    with studio.commands() as commands:
        commands.pipeline_barrier(vk.ImageBarrier(copy.image, old_layout=Layout.UNDEFINED, new_layout=Layout.GENERAL))
        commands.resolve_image(framebuffer.views[0].image, copy.image)
    resolved = studio.read(copy)
    assert_array_equal(resolved, studio.read(framebuffer.views[1]))
    assert np.isfinite(resolved).all() and (resolved[20:] == np.float32(0.1)).all()
