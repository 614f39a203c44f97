"""Every attachment format, on every profile, in the layouts that compress it.

Each picture has blocks of every state: only cleared, drawn with one value, and drawn with many.
"""

import numpy as np
import pytest

import vkemu as vk
from tests.format_reference import Reference
from tests.imaging import NEAREST, Layout, Usage, buffer_of, evaluate, read_back, running, sampled
from tests.studio import PROFILES
from vkemu.api.formats import format_features
from vkemu.shaders import spirv

WIDTH, HEIGHT, DRAWN_WIDTH = 27, 11, 20
ROWS, COLUMNS = np.mgrid[:HEIGHT, :WIDTH]
CLEAR = WIDTH * HEIGHT
CHOICE = np.where(COLUMNS >= DRAWN_WIDTH, CLEAR, np.where(COLUMNS < 8, 0, ROWS * WIDTH + COLUMNS)).ravel()
VALUES = "layout(binding = 0) readonly buffer Values {{ {}vec4 values[]; }};"
VALUE = f"values[int(gl_FragCoord.y) * {WIDTH} + int(gl_FragCoord.x)]"


def having(feature):
    offered = [each for each in vk.Format if feature in format_features(each).image]
    return pytest.mark.parametrize("format", offered, ids=lambda each: each.name)


@pytest.fixture(scope="module", params=PROFILES)
def device(request):
    with vk.Device(gpu=request.param) as created:
        yield created


def drawn(device, format, role, fragment, values, clear, **state):
    """An image that is ready to sample."""
    image = device.create_image(size=(WIDTH, HEIGHT), format=format, usage=role | Usage.SAMPLED | Usage.TRANSFER_SRC)
    render_pass = device.create_render_pass([vk.Attachment(format, final_layout=Layout.SHADER_READ_ONLY_OPTIMAL)])
    vertex, fragment = map(device.create_shader_module, (spirv("screen.vert"), fragment))
    pipeline = device.create_graphics_pipeline(vertex=vertex, fragment=fragment, render_pass=render_pass, **state)
    framebuffer = device.create_framebuffer(render_pass, [device.create_image_view(image)])
    descriptors = device.create_descriptor_set(pipeline.layout.set_layouts[0], {0: buffer_of(device, values)})
    with running(device) as commands, commands.render_pass(framebuffer, clear_values=[clear]):
        commands.bind_pipeline(pipeline)
        commands.bind_descriptor_sets(descriptors)
        commands.set_scissor(0, 0, DRAWN_WIDTH, HEIGHT)
        commands.draw(3)
    return image


def fetched(image, glsl, kind, **view):
    declaration = f"layout(binding = 1) uniform {kind}sampler2D m;"
    body = f"r = texelFetch(m, ivec2(i % {WIDTH}, i / {WIDTH}), 0)"
    return evaluate(image.device, glsl, declaration, body, [sampled(image, view, **NEAREST)], CHOICE, kind=kind)


def prepare_copy(image):
    old, new = Layout.SHADER_READ_ONLY_OPTIMAL, Layout.TRANSFER_SRC_OPTIMAL
    with running(image.device) as commands:
        commands.pipeline_barrier(vk.ImageBarrier(image, old_layout=old, new_layout=new))


@having(vk.FormatFeature.COLOR_ATTACHMENT)
def test_colour_is_rendered_sampled_and_copied(device, glsl, format):
    reference = Reference(format.name)
    colors, kind = reference.random_colors(CLEAR + 1), reference.kind
    shader = f"{VALUES.format(kind)} layout(location = 0) out {kind}vec4 color; void main() {{ color = {VALUE}; }}"
    image = drawn(device, format, Usage.COLOR_ATTACHMENT, glsl("frag", shader), colors[CHOICE], colors[CLEAR])
    found = fetched(image, glsl, kind)
    prepare_copy(image)
    texels = read_back(image, np.zeros((CLEAR, reference.size), np.uint8))
    reference.assert_nearest(texels, colors[CHOICE])
    np.testing.assert_allclose(found, reference.decode(texels), rtol=0 if kind else 3e-7, atol=1e-5)


@having(vk.FormatFeature.DEPTH_STENCIL_ATTACHMENT)
def test_depth_and_stencil_are_rendered_sampled_and_copied(device, glsl, format):
    depths = np.random.default_rng(0).random((CLEAR + 1, 4), np.float32)
    shader = f"{VALUES.format('')} void main() {{ gl_FragDepth = {VALUE}.x; }}"
    depth_name, has_stencil = format.name.removesuffix("S8_UINT").rstrip("_"), "S8" in format.name
    state = {"depth_test": vk.DepthTest(compare_op=vk.CompareOp.ALWAYS)} if depth_name else {}
    if has_stencil:
        state["stencil_test"] = vk.StencilTest(pass_op=vk.StencilOp.INVERT)
    role, clear = Usage.DEPTH_STENCIL_ATTACHMENT, (depths[CLEAR, 0], 0x35)
    image = drawn(device, format, role, glsl("frag", shader), depths[CHOICE], clear, **state)
    planes = []
    if depth_name:
        reference = Reference(depth_name.replace("D24_UNORM", "D24X8_UNORM") if has_stencil else depth_name)
        planes.append((vk.ImageAspect.DEPTH, reference, depths[CHOICE]))
    if has_stencil:
        stencils = np.where(CHOICE == CLEAR, 0x35, 0xCA).repeat(4)
        planes.append((vk.ImageAspect.STENCIL, Reference("S8_UINT"), stencils))
    found = [fetched(image, glsl, reference.kind, aspect=aspect) for aspect, reference, _ in planes]
    prepare_copy(image)
    for (aspect, reference, expected), values in zip(planes, found, strict=True):
        texels = read_back(image, np.zeros((CLEAR, reference.size), np.uint8), aspect=aspect)
        reference.assert_nearest(texels, expected)
        np.testing.assert_allclose(values[:, 0], reference.decode(texels)[:, 0], rtol=3e-7)
