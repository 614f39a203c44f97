"""What a fragment shader is given and gives, against values worked out from the specification."""

import numpy as np
import pytest

import vkemu as vk
from tests.reference_rasteriser import PLACES, blended
from tests.studio import HEIGHT, PROFILES, RGBA, WIDTH, attachment, filled, open_studio, paint, painter

ROWS, COLUMNS = np.indices((HEIGHT, WIDTH))
# The left edge is at x = 4.5. In perspective, `place` still gives the window's position, since it is times w.
WEDGE = """
layout(location = 0) out vec3 place;
layout(location = 1) noperspective out vec2 linear;
void main() {
    vec2 pixel = vec2[](vec2(4.5, -100), vec2(4.5, 200), vec2(200, 20))[gl_VertexIndex];
    float w = 1 + gl_VertexIndex;
    gl_Position = vec4(pixel / vec2(40, 36) * 2 - 1, 0.5, 1) * w;
    place = vec3(pixel, 1) * w;
    linear = pixel;
}"""


def each_sample(studio, samples, value, qualifier="", **state):
    """The value that the wedge leaves in each sample, by drawing to one at a time and resolving. Uncovered is 0."""
    subpass = vk.Subpass(colors=[0], resolves=[1])
    canvas = studio.framebuffer(attachment(samples=samples), attachment(), subpasses=[subpass])
    shader = f"""
    layout(location = 0) {qualifier} in vec3 place;
    layout(location = 1) {qualifier} noperspective in vec2 linear;
    layout(location = 0) out float result;
    layout(push_constant) uniform Push {{ int wanted; }};
    float mix2(vec2 p) {{ return p.x + 3 * p.y; }}
    float mix3(vec3 p) {{ return mix2(p.xy / p.z); }}
    void main() {{ result = {value}; gl_SampleMask[0] = 1 << wanted; }}"""
    pictures, pipeline = [], studio.pipeline(canvas, shader, WEDGE, **state)
    for sample in range(samples):
        with studio.drawing(canvas, pipeline) as commands:
            commands.push_constants(np.int32([sample]))
            commands.draw(3)
        pictures.append(studio.read(canvas.views[1]) * samples)
    return np.stack(pictures, -1)


@pytest.mark.parametrize(
    ("value", "qualifier", "state", "where"),
    [
        ("mix3(place)", "", {}, "centre"),
        ("mix3(place)", "centroid", {}, "centroid"),
        ("mix2(linear)", "centroid", {}, "centroid"),
        ("mix3(interpolateAtCentroid(place))", "", {}, "centroid"),
        ("mix3(place)", "sample", {}, "sample"),
        ("mix2(linear)", "", {"min_sample_shading": 1.0}, "sample"),
        ("mix2(floor(gl_FragCoord.xy) + gl_SamplePosition)", "", {}, "sample"),
        ("mix3(interpolateAtSample(place, wanted))", "centroid", {}, "sample"),
        ("mix3(interpolateAtOffset(place, vec2(0.25, -0.5))) + 1.25", "sample", {}, "centre"),
    ],
)
@pytest.mark.parametrize("samples", [4, 8])
def test_where_inputs_are_interpolated(studio, samples, value, qualifier, state, where):
    places = np.array(PLACES[samples])
    covered = COLUMNS[..., None] + places[:, 0] >= 4.5
    offsets = places if where == "sample" else np.full((HEIGHT, WIDTH, samples, 2), 0.5)
    if where == "centroid":  # Any covered place would do. The first covered sample is the usual choice.
        offsets[:, 4] = places[places[:, 0] >= 0.5][0]
    expected = ((COLUMNS + 3 * ROWS)[..., None] + offsets @ (1, 3)) * covered
    assert np.allclose(each_sample(studio, samples, value, qualifier, **state), expected, atol=2e-3)


@pytest.mark.parametrize("per_sample", [False, True])
def test_the_sample_mask_and_number_as_inputs(studio, per_sample):
    found = each_sample(studio, 4, "gl_SampleMaskIn[0]" + " + 16 * gl_SampleID" * per_sample)
    edge, inside = ([0, 18, 0, 56], [1, 18, 36, 56]) if per_sample else ([0, 10, 0, 10], [15] * 4)
    assert (found[:, 4] == edge).all() and (found[:, 5:] == inside).all() and not found[:, :4].any()
    assert studio.device.counters()["raster.fragments_shaded"] == 4 * HEIGHT * (35 * 4 + 2 if per_sample else 36)


def test_point_coordinates_and_distances(studio):
    vertex = """
    void main() { gl_Position = vec4(0, 0, 0, 2); gl_PointSize = 16; gl_ClipDistance[0] = 100; gl_CullDistance[0] = 1000; }"""
    shader = """
    layout(location = 0) out float result;
    void main() { result = gl_PointCoord.x + 16 * gl_PointCoord.y + gl_ClipDistance[0] + gl_CullDistance[0]; }"""
    canvas = studio.framebuffer()
    with studio.drawing(
        canvas, studio.pipeline(canvas, shader, vertex, topology=vk.PrimitiveTopology.POINT_LIST)
    ) as commands:
        commands.draw(1)
    across = (np.arange(16) + 0.5) / 16
    assert np.allclose(studio.read(canvas.views[0]), filled(0, (12, 10, 16, 16, 1100 + across + 16 * across[:, None])))


def test_a_line_is_interpolated_in_perspective_along_its_length_and_clipped(studio):
    vertex = """
    layout(location = 0) out float along;
    void main() { along = gl_VertexIndex; gl_Position = gl_VertexIndex == 0 ? vec4(-1, 0, -1, 1) : vec4(3, 0, 3, 3); }"""
    shader = (
        "layout(location = 0) in float along; layout(location = 0) out float result; void main() { result = along; }"
    )
    canvas = studio.framebuffer()
    with studio.drawing(
        canvas, studio.pipeline(canvas, shader, vertex, topology=vk.PrimitiveTopology.LINE_LIST, line_width=4)
    ) as commands:
        commands.draw(2)
    t = (np.arange(20, 40) + 0.5) / 40  # The near plane cuts it at x = 20.
    assert np.allclose(studio.read(canvas.views[0]), filled(0, (20, 16, 20, 4, t / 3 / (1 - t + t / 3))), atol=1e-5)


@pytest.mark.parametrize("leave", ["discard", "demote"])
def test_helper_lanes_feed_derivatives_and_store_nothing(studio, leave):
    declarations = "layout(binding = 0) buffer Count { uint count; };"
    body = (
        f"float x = gl_FragCoord.x; if ((int(x) & 1) == 0) {leave}; atomicAdd(count, 1); color = vec4(dFdxFine(x * x));"
    )
    shader = "#extension GL_EXT_demote_to_helper_invocation : require" + painter(body, declarations)
    canvas, count = studio.framebuffer(), studio.buffer([0], vk.BufferUsage.STORAGE_BUFFER)
    with studio.drawing(canvas) as commands:
        studio.bind(commands, studio.pipeline(canvas, shader), count)
        paint(commands, (3, 3, 8, 4))
    picture, kept = studio.read(canvas.views[0]), filled(0, (3, 3, 8, 4, 1)) * (COLUMNS % 2)
    assert count.map(np.uint32)[0] == kept.sum() == 16 and not picture[kept == 0].any()
    assert leave == "discard" or np.array_equal(picture, kept * 2 * COLUMNS)  # After a discard they are undefined.


@pytest.mark.parametrize("factor", list(vk.BlendFactor)[15:])
def test_dual_source_blending(studio, factor):
    shader = painter("color = given; second = given.wzyx;", "layout(location = 0, index = 1) out vec4 second;")
    canvas, blend = (
        studio.framebuffer(attachment(RGBA)),
        vk.Blend(src_color=factor, dst_color=vk.BlendFactor.SRC1_COLOR, dst_alpha=factor),
    )
    source, old = np.array([0.1, 0.5, 0.7, 0.3]), np.array([0.2, 0.4, 0.6, 0.8])
    with studio.drawing(canvas, studio.pipeline(canvas, shader, blend=blend), clear_values=[old]) as commands:
        paint(commands, value=source)
    assert np.allclose(
        studio.read(canvas.views[0]), blended(blend, source, old, None, source[::-1]).clip(0, 1) * 255, atol=0.51
    )


@pytest.mark.parametrize("gpu", PROFILES)
def test_eight_targets_blend_each_in_its_own_way(glsl, gpu):
    shader = """
    layout(location = 0) flat in vec4 given;
    layout(location = 0) out vec4 colors[8];
    void main() { for (int n = 0; n < 8; n++) colors[n] = given * (n + 1); }"""
    blends = [
        vk.Blend(src_color=vk.BlendFactor(n), dst_color=vk.BlendFactor(8 - n), color_op=vk.BlendOp(n % 3))
        for n in range(8)
    ]
    with open_studio(glsl, gpu) as studio:
        canvas = studio.framebuffer(*[attachment()] * 8)
        with studio.drawing(
            canvas, studio.pipeline(canvas, shader, blend=blends), clear_values=[[0.5] * 4] * 8
        ) as commands:
            paint(commands, (1, 2, 33, 33), 0.125)
        for n, (view, blend) in enumerate(zip(canvas.views, blends, strict=True)):
            value = blended(blend, np.full(4, (n + 1) / 8), np.array([0.5, 0, 0, 1]), None)[0]
            assert np.array_equal(studio.read(view), filled(0.5, (1, 2, 33, 33, value)))
