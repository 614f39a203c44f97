"""Every format as a texture, a target and a vertex attribute, against NumPy."""

import numpy as np
import pytest

import vkemu as vk
from tests.drawing import FLOATS, PASS_THROUGH, fragment, shade
from vkemu.hw.spec import formats
from vkemu.hw.spec.formats import LAYOUTS, Numeric, TexelFormat

IMAGE_FORMATS = [each.name for each, layout in LAYOUTS.items() if not layout.is_compressed]
COLOR_FORMATS = [each.name for each, layout in LAYOUTS.items() if layout.fits_surface and each.name[0] in "RBA"]


def random_texels(name, shape):
    layout, random = LAYOUTS[TexelFormat[name]], np.random.default_rng(0)
    if layout.is_packed:
        scale = (
            10.0 ** random.integers(-7, 5, (*shape, 1))
            if layout.is_float
            else 600 ** ("INT" in name or "SCALED" in name)
        )
        return formats.pack(TexelFormat[name], random.uniform(-0.2, 1.1, (*shape, 4)) * scale)
    shape = (*shape, len(layout.channels))
    if layout.numeric is Numeric.SFLOAT:
        return (random.normal(size=shape) * 10.0 ** random.integers(-7, 4, shape)).astype(layout.channel_dtype)
    limits = np.iinfo(layout.channel_dtype)
    return random.integers(limits.min + (limits.min < 0), limits.max, shape, layout.channel_dtype, endpoint=True)


def prefix(name):
    return {"SINT": "i", "UINT": "u"}.get(name.split("_")[1], "")


def copier(glsl, name):
    kind = prefix(name)
    return glsl("frag", f"""
        layout(binding = 0) uniform {kind}sampler2D source;
        layout(location = 0) in vec2 uv;
        layout(location = 0) out {kind}vec4 o;
        void main() {{ o = texture(source, uv); }}""")  # fmt: skip


def nearest(renderer, texels, name):
    return renderer.texture(
        texels, format=vk.Format[name], mipmaps=False, mag_filter=vk.Filter.NEAREST, min_filter=vk.Filter.NEAREST
    )


def test_the_reference_conversions_give_known_values():
    assert formats.pack(TexelFormat.B8G8R8A8_SRGB, [1, 0.5, 0.002, 0.5]).tolist() == [7, 188, 255, 128]
    assert formats.pack(TexelFormat.R8G8B8A8_SNORM, [-2, -0.5, np.nan, 1]).tolist() == [-127, -64, 0, 127]
    assert formats.unpack(TexelFormat.R16G16_SNORM, np.array([-32768, 32767])).tolist() == [-1, 1, 0, 1]


@pytest.mark.parametrize("name", IMAGE_FORMATS)
def test_upload_read_back_and_sampling(renderer, glsl, name):
    texels = random_texels(name, (19, 301))
    texture = nearest(renderer, texels, name)
    assert np.array_equal(texture.read(), texels)
    wide = {"i": vk.Format.R32G32B32A32_SINT, "u": vk.Format.R32G32B32A32_UINT, "": FLOATS}[prefix(name)]
    sampled = shade(renderer, copier(glsl, name), (301, 19), wide, {0: texture})
    np.testing.assert_allclose(
        sampled, formats.unpack(TexelFormat[name], texels), rtol=2e-7, atol=1e-5 if "SRGB" in name else 0
    )


@pytest.mark.parametrize("name", COLOR_FORMATS)
def test_rendering_gives_the_sampled_texels_back(renderer, glsl, name):
    texels = random_texels(name, (21, 70))
    assert np.array_equal(
        shade(renderer, copier(glsl, name), (70, 21), vk.Format[name], {0: nearest(renderer, texels, name)}), texels
    )


@pytest.mark.parametrize("name", [name for name in COLOR_FORMATS if not prefix(name)])
def test_rendering_rounds_and_clamps(renderer, glsl, name):
    colors = np.random.default_rng(1).uniform(-1.2, 1.2, (16, 16, 4)).astype(np.float32)
    colors[0, 0] = 1e5, -1e5, 1e-7, 65519
    drawn = shade(renderer, copier(glsl, name), (16, 16), vk.Format[name], {0: nearest(renderer, colors, FLOATS.name)})
    expected = formats.pack(TexelFormat[name], colors)
    if name.startswith("A8"):
        drawn, expected = drawn.view(np.uint8), expected.view(np.uint8)
    np.testing.assert_allclose(drawn.astype(float), expected, rtol=0, atol=0 if "FLOAT" in name else 1)
    assert (drawn == expected).mean() > 0.98


@pytest.mark.parametrize(
    "name",
    [
        each.name
        for each, layout in LAYOUTS.items()
        if not (layout.is_depth or layout.is_integer or layout.is_compressed)
    ],
)
def test_vertex_attributes(device, renderer, glsl, name):
    texel = random_texels(name, ())
    target = renderer.target((4, 4), format=FLOATS)
    frame = renderer.render_pass(target)
    bindings = [
        vk.VertexBinding(8, [vk.VertexAttribute(0, vk.Format.R32G32_SFLOAT)]),
        vk.VertexBinding(20, [vk.VertexAttribute(1, vk.Format[name], 4)], input_rate=vk.VertexInputRate.INSTANCE),
    ]
    pipeline = device.create_graphics_pipeline(
        vertex=device.create_shader_module(glsl("vert", PASS_THROUGH)),
        fragment=device.create_shader_module(glsl("frag", fragment("", "flat"))),
        render_pass=device.create_render_pass([vk.Attachment(FLOATS)]),
        vertex_bindings=bindings,
    )
    data = np.float32([-1, -1, 3, -1, -1, 3]), bytes(44) + texel.tobytes()
    frame.commands.bind_pipeline(pipeline)
    frame.commands.bind_vertex_buffers(
        *(device.create_buffer(data=each, usage=vk.BufferUsage.VERTEX_BUFFER) for each in data)
    )
    frame.commands.draw(3, first_instance=2)
    frame.submit()
    assert target.read()[1, 1] == pytest.approx(
        formats.unpack(TexelFormat[name], texel), rel=1e-6, abs=1e-5 * ("SRGB" in name)
    )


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
