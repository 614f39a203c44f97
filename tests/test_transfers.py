"""Copies, blits, resolves and clears, against NumPy and Pillow."""

import numpy as np
import pytest
from PIL import Image

import vkemu as vk
from tests.imaging import Layout, Usage, buffer_of, evaluate, make_image, read_back, running
from tests.jobs import map_page_by_page

Format, Aspect = vk.Format, vk.ImageAspect


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def test_fill_and_update(device):
    expected, data = noise(200_003), noise(65536, seed=1)
    buffer = buffer_of(device, expected)
    with running(device) as commands:
        commands.fill_buffer(buffer, 0x04030201, offset=100_000)
        commands.fill_buffer(buffer, 0xFFFFFFFF, offset=4, size=8)
        commands.update_buffer(buffer, data, offset=20)
        commands.update_buffer(buffer, data[:260], offset=70_000)
        expected[100_000:200_000], expected[4:12] = np.tile([1, 2, 3, 4], 25_000), 255
        expected[20:][:65536], expected[70_000:][:260] = data, data[:260]
        data[:] = 0
    assert np.array_equal(buffer.map(), expected) and device.counters()["copy.bytes"] == 100_008 + 65536 + 260


@pytest.mark.parametrize("is_volume", [False, True])
def test_a_box_goes_to_and_from_spaced_rows(device, is_volume):
    size, options = ((20, 11, 6), {}) if is_volume else ((20, 11), {"array_layers": 6})
    texels, rows = noise(6, 11, 20, 3), noise(3, 9, 16, 3, seed=1)
    image = make_image(device, size, texels, format=Format.R8G8B8_UINT, **options)
    box = (
        {"region": (5, 2, 1, 13, 7, 3)}
        if is_volume
        else {"region": (5, 2, 13, 7), "base_array_layer": 1, "layer_count": 3}
    )
    with running(device) as commands:
        commands.copy_buffer_to_image(
            buffer_of(device, rows), image, **box, row_length=16, image_height=9, buffer_offset=3
        )
    texels[1:4, 2:9, 5:18] = rows[:, :7, 1:14]
    assert np.array_equal(read_back(image, texels), texels)
    expected = np.pad(rows[:, :7, 1:14], [(0, 0), (0, 2), (0, 3), (0, 0)])
    assert np.array_equal(read_back(image, rows, **box, row_length=16, image_height=9), expected)


def test_layers_are_copied_into_a_volume_of_another_format(device):
    layers, volume = noise(5, 9, 13, 4), noise(4, 8, 16, 4, seed=1)
    src = make_image(device, (26, 18), noise(5, 18, 26, 4), layers, format=Format.R32_SFLOAT, array_layers=5)
    dst = make_image(device, (16, 8, 4), volume, format=Format.R8G8B8A8_SRGB)
    with running(device) as commands:
        commands.copy_image(
            src, dst, src_mip_level=1, src_base_array_layer=3, src_region=(2, 3, 11, 5), dst_offset=(4, 1, 1)
        )
    volume[1:3, 1:6, 4:15] = layers[3:, 3:8, 2:]
    assert np.array_equal(read_back(dst, volume), volume)


def test_blocks_are_copied_to_texels_and_back(device):
    blocks = noise(3, 5, 8)
    first, second = (
        make_image(device, (18, 9), each, format=Format.BC1_RGB_UNORM_BLOCK) for each in (blocks, blocks * 0)
    )
    plain = make_image(device, (5, 3), format=Format.R16G16B16A16_SFLOAT)
    with running(device) as commands:
        commands.copy_image(first, plain)
        commands.copy_image(plain, second, src_region=(0, 0, 4, 2), dst_offset=(4, 4))
    assert np.array_equal(read_back(plain, blocks), blocks)
    assert np.array_equal(read_back(second, blocks), np.pad(blocks[:2, :4], [(1, 0), (1, 0), (0, 0)]))
    assert np.array_equal(read_back(first, blocks[1:, 2:], region=(8, 4, 10, 5)), blocks[1:, 2:])


@pytest.mark.parametrize("filter", vk.Filter)
def test_a_blit_enlarges_as_pillow_does(device, filter):
    texels = np.random.default_rng(0).uniform(0, 1, (7, 10)).astype(np.float32)
    src, dst = (make_image(device, size, format=Format.R32_SFLOAT) for size in ((10, 7), (37, 23)))
    with running(device) as commands:
        commands.copy_buffer_to_image(buffer_of(device, texels), src)
        commands.blit_image(src, dst, src_region=(1, 2, 9, 5), filter=filter)
    resampling = Image.Resampling.BILINEAR if filter else Image.Resampling.NEAREST
    expected = np.array(Image.fromarray(texels).resize((37, 23), resampling, box=(1, 2, 10, 7)))
    assert read_back(dst, expected) == pytest.approx(expected, abs=1e-5)


def test_a_blit_flips_and_converts(device):
    texels, expected = noise(3, 5, 9, 4), np.zeros((2, 8, 12, 4), np.float32)
    src = make_image(device, (9, 5), texels, format=Format.B8G8R8A8_UNORM, array_layers=3)
    dst = make_image(device, (12, 8), expected, array_layers=2)
    with running(device) as commands:
        commands.blit_image(src, dst, src_base_array_layer=1, src_region=(9, 0, -9, 5), dst_region=(2, 6, 9, -5))
    expected[:, 1:6, 2:11] = texels[1:, ::-1, ::-1][..., [2, 1, 0, 3]] / 255
    assert read_back(dst, expected) == pytest.approx(expected)


def test_blits_make_a_volume_s_mip_levels(device):
    texels = np.random.default_rng(0).uniform(0, 1, (4, 8, 16, 4)).astype(np.float32)
    image = make_image(device, (16, 8, 4), texels, mip_levels=3)
    with running(device) as commands:
        commands.pipeline_barrier(
            vk.ImageBarrier(image, old_layout=Layout.GENERAL, new_layout=Layout.TRANSFER_DST_OPTIMAL)
        )
        for level in range(3):
            layouts = {"old_layout": Layout.TRANSFER_DST_OPTIMAL, "new_layout": Layout.TRANSFER_SRC_OPTIMAL}
            if level:
                commands.blit_image(image, image, src_mip_level=level - 1, dst_mip_level=level, filter=vk.Filter.LINEAR)
            commands.pipeline_barrier(vk.ImageBarrier(image, base_mip_level=level, level_count=1, **layouts))
    expected = texels.reshape(1, 4, 2, 4, 4, 4, 4).mean((1, 3, 5))
    assert read_back(image, expected, mip_level=2) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("read", "written", "size"),
    [
        ("R8G8B8_UNORM", "R16G16B16_UNORM", 6),
        ("R16G16B16_UNORM", "R32G32B32_SFLOAT", 12),
        ("BC7_UNORM_BLOCK", "R8G8B8_UNORM", 3),
    ],
)
def test_odd_texels_and_blocks_are_the_same_through_the_page_tables(monkeypatch, read, written, size):
    """Mapped page by page, an image has no span, so each lane takes its own walk."""

    def blitted():
        with vk.Device() as device:
            src = make_image(device, (96, 96), noise(96, 96, 6), format=Format[read])
            dst = make_image(device, (70, 50), format=Format[written])
            with running(device) as commands:
                commands.blit_image(src, dst, filter=vk.Filter.LINEAR)
            return read_back(dst, noise(50, 70, size)).copy()

    expected = blitted()
    map_page_by_page(monkeypatch)
    assert np.array_equal(blitted(), expected) and expected.std() > 20


@pytest.mark.parametrize(("samples", "kind"), [(2, ""), (8, ""), (4, "u")])
def test_samples_are_copied_and_resolved(device, glsl, samples, kind):
    options = {"format": Format.R32_UINT if kind else Format.R32_SFLOAT, "array_layers": 2}
    first, second = (make_image(device, (4, 2), samples=samples, usage=Usage.STORAGE, **options) for _ in range(2))
    values = np.random.default_rng(0).integers(0, 1000, (samples, 2, 2, 4)).astype(f"{kind or 'f'}4")
    body = f"imageStore(m, ivec3(i % 4, i / 4 % 2, i / 8 % 2), i / 16, {kind}vec4(a))"
    declaration = f"layout(binding = 1) uniform {kind}image2DMSArray m;"
    evaluate(device, glsl, declaration, body, [device.create_image_view(first)], values.ravel())
    resolved = make_image(device, (4, 2), values[0] * 0, **options)
    with running(device) as commands:
        commands.copy_image(first, second)
        commands.resolve_image(second, resolved, src_base_array_layer=1, src_region=(1, 0, 3, 2))
    expected = values[0] * 0
    expected[0, :, :3] = (values[0] if kind else values.mean(0))[1, :, 1:]
    assert np.array_equal(read_back(resolved, expected), expected)


def test_a_clear_takes_only_its_levels_and_layers(device):
    levels = [noise(4, side, side, 12).view(np.uint32) for side in (90, 45, 22)]
    image = make_image(device, (90, 90), *levels, format=Format.R32G32B32_UINT, array_layers=4)
    with running(device) as commands:
        commands.clear_color_image(
            image, (0xFFFFFFFF, 0x80000001, 7, 0), level_count=2, base_array_layer=1, layer_count=2
        )
    levels[0][1:3] = levels[1][1:3] = 0xFFFFFFFF, 0x80000001, 7
    assert all(np.array_equal(read_back(image, each, mip_level=level), each) for level, each in enumerate(levels))


@pytest.mark.parametrize(
    ("name", "quarter"),
    [("D16_UNORM", np.uint16(0x4000)), ("D24_UNORM", np.uint32(0x400000)), ("D32_SFLOAT", np.float32(0.25))],
)
def test_depth_and_stencil_are_cleared_copied_and_blitted_apart(device, name, quarter):
    first, second, third = (
        make_image(device, (9, 3), format=Format[f"{name}_S8_UINT"], array_layers=2) for _ in range(3)
    )
    with running(device) as commands:
        commands.clear_depth_stencil_image(first, depth=0.25, stencil=0x1AB)
        commands.clear_depth_stencil_image(first, stencil=3, base_array_layer=1)
        commands.clear_depth_stencil_image(second, depth=0, stencil=9)
        commands.copy_image(first, second, aspect=Aspect.DEPTH)
        commands.blit_image(first, third)
    for image, stencils in ((first, [0xAB, 3]), (second, [9, 9]), (third, [0xAB, 3])):
        assert (read_back(image, np.full((2, 27), quarter), aspect=Aspect.DEPTH) == quarter).all()
        assert (stencils == read_back(image, noise(2, 27), aspect=Aspect.STENCIL).T).all()
