"""BC1 to BC7, on random blocks, against llvmpipe's decoders."""

import ctypes

import numpy as np
import pytest

import vkemu as vk
from tests import oracle
from tests.imaging import NEAREST, Usage, evaluate, make_image, read_back, running, sample, sample_on_llvmpipe, sampled

# OpenGL's number for each, and how far decoders may differ. Only BC6H and BC7 are defined to the bit.
OPENGL = {
    "BC1_RGB_UNORM": (0x83F0, 1.6 / 255),
    "BC1_RGB_SRGB": (0x8C4C, 4 / 255),
    "BC1_RGBA_UNORM": (0x83F1, 1.6 / 255),
    "BC1_RGBA_SRGB": (0x8C4D, 4 / 255),
    "BC2_UNORM": (0x83F2, 1.6 / 255),
    "BC2_SRGB": (0x8C4E, 4 / 255),
    "BC3_UNORM": (0x83F3, 2.1 / 255),
    "BC3_SRGB": (0x8C4F, 4 / 255),
    "BC4_UNORM": (0x8DBB, 2.1 / 255),
    "BC4_SNORM": (0x8DBC, 2.1 / 127),
    "BC5_UNORM": (0x8DBD, 2.1 / 255),
    "BC5_SNORM": (0x8DBE, 2.1 / 127),
    "BC6H_UFLOAT": (0x8E8F, 0),
    "BC6H_SFLOAT": (0x8E8E, 0),
    "BC7_UNORM": (0x8E8C, 1e-7),
    "BC7_SRGB": (0x8E8D, 1e-3),
}
FETCH = "texelFetch(m, ivec2(a.xy), int(a.z))"


def random_blocks(name, width, height, seed=0):
    random = np.random.default_rng(seed)
    blocks = random.integers(0, 256, (-(-height // 4), -(-width // 4), 8 if name[2] in "14" else 16), np.uint8)
    if name.startswith("BC7"):  # Random bits would seldom give the later modes.
        blocks[..., 0] = (blocks[..., 0] | 1) << random.integers(0, 9, blocks.shape[:2]) & 255
    return blocks


def every_texel(width, height, level=0):
    y, x = np.mgrid[:height, :width].reshape(2, -1)
    return np.column_stack([x, y, np.full(len(x), level)])


def test_every_compressed_format_is_tested():
    assert {f"{name}_BLOCK" for name in OPENGL} == {each.name for each in vk.Format if each.name.startswith("BC")}


@pytest.mark.parametrize("name", OPENGL)
def test_decoding_matches_llvmpipe(device, glsl, llvmpipe, name):
    (number, tolerance), (width, height) = OPENGL[name], (318, 253) if name[2] in "67" else (62, 45)
    blocks, places = random_blocks(name, width, height), every_texel(width, height)
    image = make_image(device, (width, height), blocks, format=vk.Format[f"{name}_BLOCK"])
    assert np.array_equal(read_back(image, blocks), blocks)

    texture = oracle.context().texture((width, height), 4)
    texture.filter = 0x2600, 0x2600
    texture.use(1)
    arguments = oracle.GL_TEXTURE_2D, 0, number, width, height, 0, blocks.size, ctypes.c_void_p(blocks.ctypes.data)
    oracle.raw("glCompressedTexImage2D", *arguments)
    expected = sample_on_llvmpipe("2D", FETCH, places)
    assert expected[:, 0].std() > 0.1
    np.testing.assert_allclose(sample(device, glsl, "2D", FETCH, sampled(image), places), expected, 0, tolerance)


@pytest.mark.parametrize("name", ["BC1_RGBA_UNORM", "BC7_UNORM"])
def test_filtering_blocks_is_filtering_their_texels(device, glsl, name):
    """Scattered samples of several levels and layers fight over the slots of the block cache."""
    sizes = [(max(90 >> level, 1), max(70 >> level, 1)) for level in range(7)]
    blocks = [np.stack([random_blocks(name, *size, seed) for seed in (1, 2)]) for size in sizes]
    image, levels = make_image(device, sizes[0], *blocks, format=vk.Format[f"{name}_BLOCK"], array_layers=2), []
    for level, size in enumerate(sizes):
        layers = [sampled(image, {"base_array_layer": layer, "layer_count": 1}) for layer in (0, 1)]
        levels.append(np.stack([sample(device, glsl, "2D", FETCH, each, every_texel(*size, level)) for each in layers]))
    places = np.random.default_rng(0).uniform(0, (1, 1, 1, 6), (500, 4))
    ours, plain = (
        sample(device, glsl, "2DArray", "textureLod(m, a.xyz, a.w)", sampled(each), places)
        for each in (image, make_image(device, sizes[0], *levels, array_layers=2))
    )
    assert ours == pytest.approx(plain, abs=1e-6) and ours.std() > 0.1


def test_a_shader_can_write_blocks_and_the_next_sample_decodes_them(device, glsl):
    flags = vk.ImageCreate.MUTABLE_FORMAT | vk.ImageCreate.BLOCK_TEXEL_VIEW_COMPATIBLE | vk.ImageCreate.EXTENDED_USAGE
    format, usage = vk.Format.BC4_UNORM_BLOCK, Usage.SAMPLED | Usage.STORAGE
    image = make_image(device, (60, 30), format=format, usage=usage, flags=flags, mip_levels=2)
    blocks = device.create_image_view(image, format=vk.Format.R32G32_UINT, base_mip_level=1)
    assert blocks.size == (8, 4)
    for start in (0, 100):
        body = "imageStore(m, ivec2(i % 8, i / 8), uvec4(a.x, 0, 0, 0))"
        evaluate(device, glsl, "layout(binding = 1) uniform uimage2D m;", body, [blocks], np.arange(32) + start)
        texels = sample(device, glsl, "2D", FETCH, sampled(image, **NEAREST), every_texel(30, 15, 1))
        x, y, _ = every_texel(30, 15).T
        assert texels[:, 0] * 255 == pytest.approx(start + x // 4 + y // 4 * 8, abs=1e-3)


def test_a_blit_decodes(device, glsl):
    image = make_image(device, (10, 7), random_blocks("BC3_UNORM", 10, 7), format=vk.Format.BC3_UNORM_BLOCK)
    decoded = make_image(device, (10, 7))
    with running(device) as commands:
        commands.blit_image(image, decoded)
    expected = sample(device, glsl, "2D", FETCH, sampled(image), every_texel(10, 7))
    assert np.array_equal(read_back(decoded, expected), expected)
