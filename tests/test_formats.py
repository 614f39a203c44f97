"""Every advertised format, in every advertised use, against an independent reference."""

import re

import numpy as np
import pytest

import vkemu as vk
from tests.drawing import shade
from tests.format_reference import Reference
from tests.imaging import FLOATS, NEAREST, Layout, Usage, buffer_of, evaluate, make_image, read_back, running, sampled
from vkemu.api.formats import format_features
from vkemu.hw.spec import formats
from vkemu.hw.spec.formats import TexelFormat

Feature = vk.FormatFeature
WIDTH, HEIGHT = 19, 10
PLACE = f"ivec2(i % {WIDTH}, i / {WIDTH})"
EACH_TEXEL = range(WIDTH * HEIGHT)


def having(feature):
    """Compressed formats, and those of two planes, have their own tests."""
    plain = [each for each in vk.Format if not each.name.startswith("BC") and "_S8" not in each.name]
    offered = [each for each in plain if feature in format_features(each).image | format_features(each).buffer]
    return pytest.mark.parametrize("format", offered, ids=lambda each: each.name)


@pytest.fixture(scope="module")
def device():
    with vk.Device() as created:
        yield created


def assert_decoded(found, reference, expected):
    tolerance = {"rtol": 0} if reference.kind else {"rtol": 3e-7, "atol": 1e-5 * (reference.numeric == "SRGB")}
    np.testing.assert_allclose(found.reshape(expected.shape), expected, **tolerance)


SAMPLED = Feature.SAMPLED_IMAGE | Feature.BLIT_SRC | Feature.TRANSFER_SRC | Feature.TRANSFER_DST
LINEAR = SAMPLED | Feature.SAMPLED_IMAGE_FILTER_LINEAR
DRAWN = SAMPLED | Feature.COLOR_ATTACHMENT | Feature.BLIT_DST
BLENDED = DRAWN | Feature.COLOR_ATTACHMENT_BLEND
FETCHED = Feature.VERTEX_BUFFER | Feature.UNIFORM_TEXEL_BUFFER
STORED = Feature.STORAGE_IMAGE | Feature.STORAGE_TEXEL_BUFFER
UNFORMATTED = Feature.STORAGE_READ_WITHOUT_FORMAT | Feature.STORAGE_WRITE_WITHOUT_FORMAT
DEPTH = SAMPLED | Feature.DEPTH_STENCIL_ATTACHMENT | Feature.SAMPLED_IMAGE_DEPTH_COMPARISON
# What Vulkan 1.3 requires, with the features for BC, extended storage formats and min/max filters. Where it leaves
# a choice of depth formats, this asks for them all.
REQUIRED = [
    ("B4G4R4A4_UNORM_PACK16|A4.*|E5.*|B10.*|BC.*", LINEAR),
    ("R5G6B5.*|A1R5G5B5.*|(R8G8B8A8|B8G8R8A8|A8B8G8R8)_SRGB.*", LINEAR | BLENDED),
    ("(R8|R8G8|R8G8B8A8|B8G8R8A8|A8B8G8R8|A2B10G10R10)_UNORM.*", LINEAR | BLENDED | FETCHED),
    ("(R8|R8G8|R8G8B8A8|A8B8G8R8)_SNORM.*", LINEAR | FETCHED),
    ("(R8|R8G8|R8G8B8A8|A8B8G8R8|R16|R16G16|R16G16B16A16)_[US]INT.*|(R32|R32G32|R32G32B32A32)_.*", DRAWN | FETCHED),
    ("(R16|R16G16|R16G16B16A16)_SFLOAT", LINEAR | BLENDED | FETCHED),
    ("(R16|R16G16|R16G16B16A16)_[US]NORM|R32G32B32_.*", Feature.VERTEX_BUFFER),
    ("A2B10G10R10_UINT.*", DRAWN | Feature.UNIFORM_TEXEL_BUFFER),
    ("B10.*", Feature.UNIFORM_TEXEL_BUFFER),
    ("(R8G8B8A8|A8B8G8R8)_[US](NORM|INT).*|R16G16B16A16_([US]INT|SFLOAT)|(R32|R32G32|R32G32B32A32)_.*", STORED),
    (
        r"R(8|16)(G\d+)?(B\d+A\d+)?_[US](NORM|INT|FLOAT)|A2B10G10R10_U(NORM|INT).*|B10.*|R32_.*",
        Feature.STORAGE_IMAGE | UNFORMATTED,
    ),
    ("R32_[US]INT", Feature.STORAGE_IMAGE_ATOMIC | Feature.STORAGE_TEXEL_BUFFER_ATOMIC),
    ("D.*|X8.*", DEPTH | Feature.SAMPLED_IMAGE_FILTER_MINMAX),
    ("R(8|16|32)_(.NORM|SFLOAT)", Feature.SAMPLED_IMAGE_FILTER_MINMAX),
]


@pytest.mark.parametrize(("pattern", "features"), REQUIRED, ids=range(len(REQUIRED)))
def test_what_vulkan_requires_is_advertised(device, pattern, features):
    offered = {each.name: device.format_properties(each) for each in vk.Format if re.fullmatch(pattern, each.name)}
    assert offered and [name for name, each in offered.items() if features not in each.image | each.buffer] == []


def test_only_formats_with_64_bit_channels_are_left_out(device):
    lacking = {each.name[:3] for each in vk.Format if each and device.format_properties(each) == (0, 0)}
    assert lacking == {"R64"}


def test_the_driver_s_conversions_give_known_values():
    assert formats.pack(TexelFormat.B8G8R8A8_SRGB, [1, 0.5, 0.002, 0.5]).tolist() == [7, 188, 255, 128]
    assert formats.pack(TexelFormat.R8G8B8A8_SNORM, [-2, -0.5, np.nan, 1]).tolist() == [-127, -64, 0, 127]
    assert formats.pack(TexelFormat.R5G6B5_UNORM_PACK16, [1, 0, 1 / 31, 0]).tolist() == [0xF801]
    assert formats.pack(TexelFormat.E5B9G9R9_UFLOAT_PACK32, [1, 0.9995, 0, 0]).tolist() == [16 << 27 | 256 << 9 | 256]


@having(Feature.TRANSFER_DST)
def test_the_driver_converts_clear_values_and_texels(format):
    reference, texel_format = Reference(format.name), TexelFormat[format.name]
    colors = reference.random_colors(500)
    packed = formats.pack(texel_format, colors)
    reference.assert_nearest(packed.view(np.uint8), colors)
    np.testing.assert_allclose(formats.unpack(texel_format, packed), reference.decode(packed.view(np.uint8)), 1e-12)


@having(Feature.SAMPLED_IMAGE)
def test_copying_fetching_and_filtering(device, glsl, format):
    reference = Reference(format.name)
    texels, kind = reference.random_texels(HEIGHT, WIDTH), reference.kind
    first, image = (make_image(device, (WIDTH, HEIGHT), each, format=format) for each in (texels, texels * 0))
    with running(device) as commands:
        commands.copy_image(first, image)
    assert np.array_equal(read_back(image, texels), texels)

    def read(expression, **sampling):
        declaration, pair = f"layout(binding = 1) uniform {kind}sampler2D m;", sampled(image, **sampling)
        return evaluate(device, glsl, declaration, f"r = {expression}", [pair], EACH_TEXEL, kind=kind)

    colors = reference.decode(texels)
    assert_decoded(read(f"texelFetch(m, {PLACE}, 0)"), reference, colors)
    at = f"textureLod(m, ({PLACE} + vec2(0.75, 0.5)) / textureSize(m, 0), 0)"
    if Feature.SAMPLED_IMAGE_FILTER_LINEAR in device.format_properties(format).image:
        expected = 0.75 * colors + 0.25 * np.roll(colors, -1, 1)
        largest = np.max([abs(np.roll(colors, (y, x), (0, 1))) for y in (-1, 0, 1) for x in (-1, 0)], 0)
        assert (abs(read(at, mipmap_mode=0).reshape(colors.shape) - expected) <= 1e-5 * (largest + 1)).all()
    else:
        assert_decoded(read(at, **NEAREST), reference, colors)


@pytest.mark.parametrize("name", ["D16_UNORM", "X8_D24_UNORM_PACK32", "D32_SFLOAT", "S8_UINT"])
def test_storing_depth_and_stencil(device, glsl, name):
    reference, image = Reference(name), make_image(device, (WIDTH, HEIGHT), format=vk.Format[name], usage=Usage.STORAGE)
    colors, kind = reference.random_colors(len(EACH_TEXEL)), reference.kind
    declaration, body = f"layout(binding = 1) uniform {kind}image2D m;", f"imageStore(m, {PLACE}, {kind}vec4(a))"
    evaluate(device, glsl, declaration, body, [device.create_image_view(image)], colors)
    reference.assert_nearest(read_back(image, reference.random_texels(HEIGHT, WIDTH)), colors)


@having(Feature.STORAGE_TEXEL_BUFFER)
def test_storing_and_texel_buffers(device, glsl, format):
    reference = Reference(format.name)
    texels, colors, kind = reference.random_texels(HEIGHT, WIDTH), reference.random_colors(192), reference.kind
    image, row = make_image(device, (WIDTH, HEIGHT), format=format, usage=Usage.STORAGE), buffer_of(device, texels)
    declarations = f"""
        layout(binding = 1) uniform {kind}image2D m;
        layout(binding = 2) uniform {kind}imageBuffer row;
        layout(binding = 3) buffer Colors {{ {kind}vec4 colors[]; }};"""
    body = f"r = imageLoad(row, i); imageStore(row, i, colors[i]); imageStore(m, {PLACE}, colors[i])"
    descriptors = (
        device.create_image_view(image),
        device.create_buffer_view(row, format=format),
        buffer_of(device, colors),
    )
    loaded = evaluate(device, glsl, declarations, body, descriptors, EACH_TEXEL, kind=kind)
    assert_decoded(loaded, reference, reference.decode(texels))
    reference.assert_nearest(read_back(image, texels), colors[: len(EACH_TEXEL)])
    assert np.array_equal(row.map(), read_back(image, texels).ravel())


@having(Feature.VERTEX_BUFFER)
def test_vertex_fetch_clearing_and_rendering(device, glsl, format):
    """The vertex shader saves its attribute, and the fragment shader adds a colour to the cleared target."""
    reference, features = Reference(format.name), device.format_properties(format).image
    texels, colors, kind = reference.random_texels(3, 11), reference.random_colors(65), reference.kind
    vertex = f"""
        layout(location = 0) in {kind}vec4 value;
        layout(binding = 0) buffer Fetched {{ {kind}vec4 fetched[]; }};
        void main() {{
            int i = gl_VertexIndex;
            fetched[i] = value;
            gl_Position = i < 3 ? vec4(i == 1 ? 3 : -1, i == 2 ? 3 : -1, 0, 1) : vec4(0, 0, 0, 1);
        }}"""
    fragment = f"""
        layout(binding = 1) readonly buffer Colors {{ {kind}vec4 colors[]; }};
        layout(location = 0) out {kind}vec4 color;
        void main() {{ color = colors[int(gl_FragCoord.x) + 8 * int(gl_FragCoord.y)]; }}"""
    renders, blends = Feature.COLOR_ATTACHMENT in features, Feature.COLOR_ATTACHMENT_BLEND in features
    target_format = format if renders else vk.Format[f"R32_{reference.numeric if kind else 'SFLOAT'}"]
    target = make_image(device, (8, 8), format=target_format, usage=Usage.COLOR_ATTACHMENT)
    cleared, like = make_image(device, (8, 8), format=format), np.zeros((64, reference.size), np.uint8)
    kept = {"load_op": vk.AttachmentLoadOp.LOAD, "initial_layout": Layout.GENERAL, "final_layout": Layout.GENERAL}
    render_pass = device.create_render_pass([vk.Attachment(target_format, **kept)])
    one = vk.BlendFactor.ONE
    pipeline = device.create_graphics_pipeline(
        vertex=device.create_shader_module(glsl("vert", vertex)),
        fragment=device.create_shader_module(glsl("frag", fragment)),
        render_pass=render_pass,
        vertex_bindings=[vk.VertexBinding(reference.size, [vk.VertexAttribute(0, format)])],
        blend=vk.Blend(enable=blends, src_color=one, dst_color=one, src_alpha=one, dst_alpha=one),
    )
    fetched = buffer_of(device, np.zeros((33, 4), colors.dtype))
    with running(device) as commands:
        for image in (target, cleared):
            commands.clear_color_image(image, colors[64] / 4 if blends else colors[64])
        with commands.render_pass(device.create_framebuffer(render_pass, [device.create_image_view(target)])):
            commands.bind_pipeline(pipeline)
            descriptors = {0: fetched, 1: buffer_of(device, colors)}
            commands.bind_descriptor_sets(device.create_descriptor_set(pipeline.layout.set_layouts[0], descriptors))
            commands.bind_vertex_buffers(buffer_of(device, texels))
            commands.draw(33)
    assert_decoded(fetched.map(colors.dtype), reference, reference.decode(texels))
    before, expected = read_back(cleared, like), colors[:64]
    reference.assert_nearest(before, np.tile(colors[64] / 4 if blends else colors[64], (64, 1)))
    if blends:
        source = expected if "FLOAT" in format.name else expected.clip(*reference.range(0))
        expected = np.float32(source + reference.decode(before))
    if renders:
        reference.assert_nearest(read_back(target, like), expected)


@pytest.mark.parametrize(
    "name", ["D16_UNORM", "X8_D24_UNORM_PACK32", "R16G16B16_SFLOAT", "B5G6R5_UNORM_PACK16", "R8G8B8_SRGB"]
)
def test_a_blit_within_one_format_keeps_every_value(device, name):
    reference = Reference(name)
    texels = reference.random_texels(64, 64)
    src, dst = (make_image(device, (64, 64), each, format=vk.Format[name]) for each in (texels, texels * 0))
    with running(device) as commands:
        commands.blit_image(src, dst)
    assert np.array_equal(reference.decode(read_back(dst, texels)), reference.decode(texels))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("R16G16B16A16_SFLOAT", [np.nan, np.inf, np.inf, np.inf, 0]),
        ("B10G11R11_UFLOAT_PACK32", [np.nan, np.inf, 0, 65024, 0]),
        ("E5B9G9R9_UFLOAT_PACK32", [0, 65408, 0, 65408, 0]),
        ("R8G8B8A8_SNORM", [0, 1, -1, 1, 0]),
        ("R8G8B8A8_SSCALED", [0, 127, -128, 127, 0]),
    ],
)
def test_special_values(device, name, expected):
    """The reference gives infinity no sign."""
    colors = np.float32([np.nan, np.inf, -np.inf, 1e9, 1e-30]).repeat(4).reshape(5, 4)
    reference, src, dst = (
        Reference(name),
        make_image(device, (5,), colors),
        make_image(device, (5,), format=vk.Format[name]),
    )
    with running(device) as commands:
        commands.blit_image(src, dst)
    for texels in read_back(dst, np.zeros((5, reference.size), np.uint8)), formats.pack(TexelFormat[name], colors):
        np.testing.assert_array_equal(reference.decode(texels.view(np.uint8))[:, 0], expected)


def test_the_convenience_layer_takes_packed_and_compressed_texels(renderer):
    packed = np.random.default_rng(0).integers(0, 1 << 16, (5, 7, 1), np.uint16)
    assert np.array_equal(renderer.texture(packed, format=vk.Format.R5G6B5_UNORM_PACK16).read(), packed)
    blocks = np.random.default_rng(0).integers(0, 256, (2, 3, 16), np.uint8)
    texture = renderer.texture(blocks, format=vk.Format.BC7_UNORM_BLOCK, mipmaps=False)
    assert texture.image.size == (12, 8) and np.array_equal(texture.read(), blocks)
    with pytest.raises(vk.ValidationError, match="mipmaps=False"):
        renderer.texture(blocks, format=vk.Format.BC7_UNORM_BLOCK)


@pytest.mark.parametrize("lod", [0, 0.25, 1.5, 2.9, 9])
def test_trilinear_filtering_follows_the_specification(renderer, glsl, lod):
    texels = np.random.default_rng(2).uniform(0, 1, (8, 16, 4)).astype(np.float32)
    levels = [texels.reshape(8 >> n, 1 << n, 16 >> n, 1 << n, 4).mean((1, 3)) for n in range(4)] + [
        texels.mean((0, 1), keepdims=True)
    ]
    v, u = (np.mgrid[:8, :16] + 0.5) * np.array([0.37, 0.11])[:, None, None] - 1

    def bilinear(level):
        height, width, _ = level.shape
        x, y = u * width - 0.5, v * height - 0.5
        taps = [(np.floor(x) + i, np.floor(y) + j) for i in (0, 1) for j in (0, 1)]
        return sum(
            ((1 - abs(x - i)) * (1 - abs(y - j)))[..., None] * level[j.astype(int) % height, i.astype(int) % width]
            for i, j in taps
        )

    source = """
    layout(binding = 0) uniform sampler2D source;
    layout(push_constant) uniform Push { float lod; };
    layout(location = 0) out vec4 o;
    void main() { o = textureLod(source, gl_FragCoord.xy * vec2(0.11, 0.37) - 1.0, lod); }
    """
    picture = shade(
        renderer, glsl("frag", source), bindings={0: renderer.texture(texels, format=FLOATS)}, push=np.float32([lod])
    )
    fine, share = min(int(lod), 4), lod % 1
    assert picture == pytest.approx(
        (1 - share) * bilinear(levels[fine]) + share * bilinear(levels[min(fine + 1, 4)]), abs=1e-5
    )
