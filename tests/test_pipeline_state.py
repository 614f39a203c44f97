"""Fixed-function state, given to a pipeline or set by commands."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import vkemu as vk
from tests.studio import (
    DEPTH_STENCIL,
    HEIGHT,
    RECTANGLE,
    RGBA,
    WHOLE,
    WIDTH,
    Store,
    Usage,
    attachment,
    filled,
    open_studio,
    paint,
    painter,
)

Dynamic, Topology, Op = vk.DynamicState, vk.PrimitiveTopology, vk.StencilOp
FROM_BUFFER = f"""
layout(location = 0) in vec4 vertex;
layout(location = 0) flat out vec4 given;
void main() {{
    gl_Position = vec4(vertex.xy / vec2({WIDTH}, {HEIGHT}) * 2.0 - 1.0, vertex.z, 1.0);
    gl_PointSize = 2.0;
    given = vertex.wwww;
}}"""
TINT = vk.Blend(src_color=vk.BlendFactor.CONSTANT_COLOR, dst_color=vk.BlendFactor.ONE)


def vertex_pipeline(studio, framebuffer, stride=16, **state):
    binding = vk.VertexBinding(stride, [vk.VertexAttribute(0, vk.Format.R32G32B32A32_SFLOAT)])
    return studio.pipeline(framebuffer, vertex=FROM_BUFFER, vertex_bindings=[binding], **state)


def random_state(random, topologies):
    def pick(choices):
        return list(choices)[random.integers(len(choices))]

    def sometimes(value, chance=0.7):
        return value if random.random() < chance else None

    def face():
        ops = {name: pick(Op) for name in ("fail_op", "depth_fail_op", "pass_op")}
        numbers = {name: int(random.integers(256)) for name in ("reference", "compare_mask", "write_mask")}
        return vk.StencilTest(compare_op=pick(list(vk.CompareOp)[3:]), **ops, **numbers)

    topology = pick(topologies)
    return {
        "topology": topology,
        "primitive_restart": "LIST" not in topology.name and pick([False, True]),
        "rasterizer_discard": random.random() < 0.1,
        "cull_mode": vk.CullMode(pick(range(3))),
        "front_face": pick(vk.FrontFace),
        "line_width": random.uniform(1, 4),
        "depth_bias": sometimes(vk.DepthBias(constant_factor=1e4, slope_factor=random.uniform(-2, 2), clamp=0.05)),
        "depth_test": sometimes(vk.DepthTest(compare_op=pick(list(vk.CompareOp)[3:]), write=pick([False, True]))),
        "depth_bounds": sometimes((0.1, random.uniform(0.55, 1))),
        "stencil_test": sometimes([face(), face()]),
        "blend_constants": random.uniform(0, 1, 4),
    }


def set_state(commands, state):
    """Only what Vulkan asks for: a value is not set while its switch is off."""
    for name in ("topology", "cull_mode", "front_face", "line_width", "blend_constants"):
        getattr(commands, f"set_{'primitive_' * (name == 'topology')}{name}")(state[name])
    commands.set_primitive_restart_enable(state["primitive_restart"])
    commands.set_rasterizer_discard_enable(state["rasterizer_discard"])
    commands.set_depth_bias_enable(bool(state["depth_bias"]))
    commands.set_depth_test_enable(bool(state["depth_test"]))
    commands.set_depth_bounds_test_enable(bool(state["depth_bounds"]))
    commands.set_stencil_test_enable(bool(state["stencil_test"]))
    if state["depth_bias"]:
        commands.set_depth_bias(**vars(state["depth_bias"]))
    if state["depth_test"]:
        commands.set_depth_compare_op(state["depth_test"].compare_op)
        commands.set_depth_write_enable(state["depth_test"].write)
    if state["depth_bounds"]:
        commands.set_depth_bounds(*state["depth_bounds"])
    for faces, test in zip(vk.StencilFace, state["stencil_test"] or (), strict=False):
        commands.set_stencil_op(**{name: op for name, op in vars(test).items() if name.endswith("_op")}, faces=faces)
        commands.set_stencil_reference(test.reference, faces=faces)
        commands.set_stencil_compare_mask(test.compare_mask, faces=faces)
        commands.set_stencil_write_mask(test.write_mask, faces=faces)


@pytest.mark.parametrize("kind", ["TRIANGLE", "LINE"])
def test_dynamic_state_draws_what_static_state_does(studio, kind):
    random, topologies = np.random.default_rng(1), [each for each in Topology if kind in each.name]
    states = [(random_state(random, topologies), 16 * int(random.integers(1, 3))) for _ in range(8)]
    points = np.float32(random.uniform(0, (WIDTH, HEIGHT, 1, 1), (512, 4)))
    vertices = studio.device.create_buffer(data=points, usage=Usage.VERTEX_BUFFER)
    numbers = np.where(random.random(200) < 0.15, 255, random.integers(0, 255, 200)).astype(np.uint8)
    indices = studio.device.create_buffer(data=numbers, usage=Usage.INDEX_BUFFER)
    framebuffer, results = studio.framebuffer(attachment(), attachment(DEPTH_STENCIL)), []
    changeable = vertex_pipeline(
        studio, framebuffer, 0, topology=topologies[0], blend=TINT, dynamic_state=list(Dynamic)
    )
    for is_dynamic in (False, True):
        with studio.drawing(framebuffer, changeable, clear_values=[None, (0.5, 100)]) as commands:
            commands.bind_index_buffer(indices, index_type=vk.IndexType.UINT8)
            for index, (state, stride) in enumerate(states):
                if is_dynamic:
                    set_state(commands, state)
                else:
                    commands.bind_pipeline(vertex_pipeline(studio, framebuffer, stride, blend=TINT, **state))
                commands.bind_vertex_buffers(vertices, strides=[stride] if is_dynamic else None)
                commands.draw_indexed(24, first_index=24 * index)
        results.append([studio.read(framebuffer.views[0]).copy(), *studio.depth_and_stencil(framebuffer.views[1])])
    assert_array_equal(*results)
    assert all(len(np.unique(each)) > 4 for each in results[0])


def test_each_face_has_its_own_stencil_test(studio):
    framebuffer = studio.framebuffer(attachment(), attachment(DEPTH_STENCIL))
    front = vk.StencilTest(pass_op=Op.INCREMENT_AND_WRAP, depth_fail_op=Op.INVERT, write_mask=0x3F)
    back = vk.StencilTest(compare_op=vk.CompareOp.EQUAL, reference=0xF6, compare_mask=0x0F, fail_op=Op.REPLACE)
    pipeline = studio.pipeline(framebuffer, stencil_test=[front, back], depth_test=vk.DepthTest(write=False))
    with studio.drawing(framebuffer, pipeline, clear_values=[None, (0.75, 5)]) as commands:
        paint(commands, (0, 0, 10, 36), 1)
        paint(commands, (30, 0, 10, 36), 2, depth=0.9)
        paint(commands, (20, 0, -20, 9), 3)
    assert_array_equal(studio.read(framebuffer.views[0]), filled(0, (0, 0, 10, 36, 1), (0, 0, 10, 9, 3)))
    expected = filled(5, (0, 0, 10, 36, 6), (30, 0, 10, 36, 5 ^ 0x3F), (10, 0, 10, 9, 0xF6))
    assert_array_equal(studio.depth_and_stencil(framebuffer.views[1])[1], expected)


def test_depth_is_biased_clamped_and_bounded(studio):
    framebuffer, always = studio.framebuffer(attachment(), attachment(DEPTH_STENCIL)), vk.CompareOp.ALWAYS
    steps = [
        ({"depth_bias": vk.DepthBias(constant_factor=1 << 20)}, (0, 0, 10, 36), 0.5),  # A step at 0.5 is 2^-24.
        ({"depth_bias": vk.DepthBias(constant_factor=-1e9, clamp=-0.25)}, (10, 0, 10, 36), 0.5),
        ({"depth_clamp": True}, (20, 0, 10, 36), 1.5),
        ({}, (30, 0, 10, 36), 1.5),
        ({"depth_bounds": (0.2, 0.6)}, (0, 0, 40, 5), 0.875),
    ]
    with studio.drawing(framebuffer, clear_values=[None, 0.125]) as commands:
        for state, place, depth in steps:
            commands.bind_pipeline(studio.pipeline(framebuffer, depth_test=vk.DepthTest(compare_op=always), **state))
            paint(commands, place, depth=depth)
    expected = filled(0.125, (0, 0, 10, 36, 0.5625), (10, 0, 10, 36, 0.25), (20, 0, 10, 36, 1), (0, 0, 20, 5, 0.875))
    assert_array_equal(studio.depth_and_stencil(framebuffer.views[1])[0], expected)


@pytest.mark.parametrize(
    ("state", "rectangles"),
    [
        ({"topology": Topology.POINT_LIST}, [(3, 3, 2, 2), (33, 3, 2, 2), (33, 19, 2, 2)]),
        ({"polygon_mode": vk.PolygonMode.POINT}, [(3, 3, 1, 1), (33, 3, 1, 1), (33, 19, 1, 1)]),
        ({"topology": Topology.LINE_LIST, "line_width": 4}, [(4, 2, 30, 4)]),
        ({"topology": Topology.LINE_STRIP, "line_width": 2}, [(4, 3, 30, 2), (33, 4, 2, 16)]),
        ({"rasterizer_discard": True}, []),
    ],
)
def test_points_and_wide_lines(studio, state, rectangles):
    framebuffer, corners = studio.framebuffer(), np.float32([(4, 4, 0, 1), (34, 4, 0, 1), (34, 20, 0, 1)])
    with studio.drawing(framebuffer, vertex_pipeline(studio, framebuffer, **state)) as commands:
        commands.bind_vertex_buffers(studio.device.create_buffer(data=corners, usage=Usage.VERTEX_BUFFER))
        commands.draw(3)
    assert_array_equal(studio.read(framebuffer.views[0]), filled(0, *[(*each, 1) for each in rectangles]))


DUAL = painter("color = given; second = vec4(0.0, 1.0, 0.2, 1.0);", "layout(location = 0, index = 1) out vec4 second;")


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        ({"logic_op": vk.LogicOp.XOR, "blend": vk.Blend()}, (51 ^ 255, 102 ^ 51, 255, 204 ^ 153)),
        ({"blend": vk.Blend(enable=False, write_mask=vk.ColorComponent.G)}, (51, 51, 255, 204)),
        ({"blend": vk.Blend(color_op=vk.BlendOp.MIN, alpha_op=vk.BlendOp.MAX)}, (51, 51, 0, 204)),
        (
            {"fragment": DUAL, "blend": vk.Blend(src_color=0, dst_color=vk.BlendFactor.SRC1_COLOR, dst_alpha=0)},
            (0, 102, 51, 153),
        ),
    ],
)
def test_ways_to_combine_colours(studio, state, expected):
    framebuffer = studio.framebuffer(attachment(RGBA))
    with studio.drawing(
        framebuffer, studio.pipeline(framebuffer, **state), clear_values=[(0.2, 0.4, 1, 0.8)]
    ) as commands:
        paint(commands, value=(1, 0.2, 0, 0.6))
    assert (studio.read(framebuffer.views[0]) == expected).all()


ADD_ALPHA = vk.Blend(src_color=vk.BlendFactor.SRC_ALPHA, dst_color=vk.BlendFactor.ONE)
COUNT_SAMPLES = painter("color = vec4(bitCount(gl_SampleMaskIn[0]));")


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        ({"sample_mask": 0b1011}, 6),
        ({"alpha_to_coverage": True}, 4),
        ({"blend": ADD_ALPHA}, 4),
        ({"blend": ADD_ALPHA, "alpha_to_one": True}, 8),
        ({"fragment": COUNT_SAMPLES, "min_sample_shading": 0.25}, 4),
        ({"fragment": COUNT_SAMPLES, "min_sample_shading": 1}, 1),
    ],
)
def test_multisample_state(studio, state, expected):
    framebuffer = studio.framebuffer(
        attachment(samples=4, store_op=Store.DONT_CARE), attachment(), subpasses=[vk.Subpass(colors=[0], resolves=[1])]
    )
    with studio.drawing(framebuffer, studio.pipeline(framebuffer, **state)) as commands:
        paint(commands, (0, 0, 99, 99), (8, 0, 0, 0.5))  # One triangle covers it all.
    assert_array_equal(studio.read(framebuffer.views[1]), filled(expected))


def test_only_state_that_changed_is_emitted(glsl):
    with open_studio(glsl) as studio:
        framebuffer = studio.framebuffer()
        plain = studio.pipeline(framebuffer, dynamic_state=[Dynamic.CULL_MODE])
        # None of this has an effect, with no depth attachment and blending off.
        idle = {"depth_test": vk.DepthTest(), "stencil_test": vk.StencilTest(pass_op=Op.ZERO), "sample_mask": 1}
        other = studio.pipeline(framebuffer, **idle, blend=vk.Blend(enable=False, color_op=vk.BlendOp.MAX))
        with studio.drawing(framebuffer, plain) as commands:
            for mode in (vk.CullMode.BACK, vk.CullMode.BACK, vk.CullMode.NONE):
                commands.set_cull_mode(vk.CullMode.FRONT)
                commands.set_cull_mode(mode)
                commands.set_viewport(*WHOLE)
                paint(commands)
            commands.bind_pipeline(other)
            paint(commands)
        kinds = "SetShaders", "SetRasterState", "SetDepthStencil", "SetBlendState", "SetVertexLayout", "SetViewport"
        assert [len(studio.packets(kind)) for kind in kinds] == [2, 2, 1, 1, 1, 1]


@pytest.mark.parametrize("format", [vk.Format.D16_UNORM, vk.Format.D24_UNORM_S8_UINT, vk.Format.D32_SFLOAT])
def test_one_unit_of_depth_bias_always_tells_two_depths_apart(studio, format):
    sloped = RECTANGLE.replace("depth, 1.0", "depth + dot(pixel, value.yz), 1.0")
    framebuffer, random = studio.framebuffer(attachment(), attachment(format)), np.random.default_rng(0)
    plain, nearer = (
        studio.pipeline(
            framebuffer, vertex=sloped, depth_test=vk.DepthTest(), depth_bias=vk.DepthBias(constant_factor=n)
        )
        for n in (0, -1)
    )
    for _ in range(20):
        slope, depth = random.uniform(0, 0.005, 2), random.uniform(0.1, 0.6)
        with studio.drawing(framebuffer, plain) as commands:
            paint(commands, WHOLE, (1, *slope, 0), depth)
            commands.bind_pipeline(nearer)
            paint(commands, WHOLE, (2, *slope, 0), depth)
        assert (studio.read(framebuffer.views[0]) == 2).all()


@pytest.mark.parametrize("front_face", vk.FrontFace)
def test_the_outline_of_a_triangle_with_no_area_faces_back(studio, front_face):
    framebuffer = studio.framebuffer()
    shader = painter("color = vec4(gl_FrontFacing ? 1 : 2);")
    pipeline = studio.pipeline(framebuffer, shader, polygon_mode=vk.PolygonMode.LINE, front_face=front_face)
    with studio.drawing(framebuffer, pipeline) as commands:
        paint(commands, (2, 5.5, 20, 0))
    assert_array_equal(studio.read(framebuffer.views[0]), filled(0, (2, 5, 20, 1, 2)))


@pytest.mark.parametrize("load_op", [vk.AttachmentLoadOp.CLEAR, vk.AttachmentLoadOp.LOAD])
def test_a_depth_cleared_to_minus_zero_equals_zero(studio, load_op):
    format, general = vk.Format.D32_SFLOAT, vk.ImageLayout.GENERAL
    usage = vk.ImageUsage.DEPTH_STENCIL_ATTACHMENT | vk.ImageUsage.TRANSFER_DST
    color, depth = studio.view(), studio.view(format, usage=usage)
    with studio.commands() as commands:
        commands.pipeline_barrier(vk.ImageBarrier(depth.image, old_layout=vk.ImageLayout.UNDEFINED, new_layout=general))
        commands.clear_depth_stencil_image(depth.image, depth=-0.0)
    attachments = [attachment(), vk.Attachment(format, load_op=load_op, initial_layout=general)]
    framebuffer = studio.device.create_framebuffer(studio.device.create_render_pass(attachments), [color, depth])
    pipeline = studio.pipeline(framebuffer, depth_test=vk.DepthTest(compare_op=vk.CompareOp.EQUAL))
    with studio.drawing(framebuffer, pipeline, clear_values=[None, -0.0]) as commands:
        paint(commands, depth=0)
    assert_array_equal(studio.read(color), filled(1))
