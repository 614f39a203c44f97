"""Linear images: what the host maps is what shaders and transfers see."""

from contextlib import nullcontext

import numpy as np
import pytest

import vkemu as vk
from tests.imaging import COPIED, FLOATS, buffer_of, evaluate, make_image, read_back, running, sample, sampled
from tests.timing import HOST
from vkemu.hw.spec.descriptors import Shape
from vkemu.hw.spec.formats import TexelFormat
from vkemu.hw.spec.state import Rectangle
from vkemu.hw.spec.transfer_packets import CopyImage
from vkemu.umd.descriptors import describe_image

Layout, Usage, Format = vk.ImageLayout, vk.ImageUsage, vk.Format
LINEAR = {"tiling": vk.ImageTiling.LINEAR, "memory": HOST}
RGBA = Format.R8G8B8A8_UNORM


def texels(*shape, dtype=np.uint8):
    return np.random.default_rng(3).integers(0, 256, shape).astype(dtype)


def written_by_host(device, contents, format=RGBA, usage=Usage.SAMPLED):
    size, first = contents.shape[1::-1], Layout.PREINITIALIZED
    image = device.create_image(size=size, format=format, usage=usage | COPIED, initial_layout=first, **LINEAR)
    image.map()[:] = contents
    with running(device) as commands:
        commands.pipeline_barrier(vk.ImageBarrier(image, old_layout=first, new_layout=Layout.GENERAL))
    return image


@pytest.mark.parametrize("timed", [False, True])
def test_one_is_filtered_as_a_tiled_one_is(device, glsl, timed):
    device.timed, contents, places = timed, texels(11, 21, 4), np.random.default_rng(1).uniform(-1, 2, (96, 2))
    images = written_by_host(device, contents), make_image(device, (21, 11), contents, format=RGBA)
    linear, tiled = (sample(device, glsl, "2D", "textureLod(m, a.xy, 0)", sampled(each), places) for each in images)
    assert np.array_equal(linear, tiled) and linear.std() > 0.1


def test_shaders_store_where_the_layout_says(device, glsl):
    memory = device.allocate_memory(size=1 << 14, memory_type=device.find_memory_type(HOST))
    image = device.create_image(size=(13, 5), format=FLOATS, usage=Usage.STORAGE, tiling=1, memory=None)
    image.bind_memory(memory, 512)
    with running(device) as commands:
        commands.pipeline_barrier(vk.ImageBarrier(image, old_layout=Layout.UNDEFINED, new_layout=Layout.GENERAL))
    declaration, view = "layout(binding = 1, rgba32f) uniform image2D m;", device.create_image_view(image)
    evaluate(device, glsl, declaration, "imageStore(m, ivec2(i % 13, i / 13), vec4(i))", [view], np.zeros(96))
    offset, size, pitch = image.subresource_layout()
    assert offset + size <= image.memory_requirements.size
    found = [memory.map()[512 + offset + y * pitch + x * 16 :][:4].view("f4")[0] for y, x in np.ndindex(5, 13)]
    assert found == list(range(65)) == image.map()[..., 3].ravel().tolist()


@pytest.mark.parametrize("width", [16, 19])
@pytest.mark.parametrize(("format", "channels"), [(RGBA, 4), (Format.R8G8B8_UINT, 3)])
def test_copies_to_and_from_buffers(device, width, format, channels):
    contents, patch = texels(10, width, channels), texels(3, 7, channels)[::-1].copy()
    image = written_by_host(device, contents, format)
    assert np.array_equal(read_back(image, contents), contents)
    with running(device) as commands:
        commands.copy_buffer_to_image(buffer_of(device, patch), image, region=(9, 6, 5, 3), row_length=7)
    contents[6:9, 9:14] = patch[:, :5]
    assert np.array_equal(image.map(), contents)


def test_copies_blits_resolves_and_clears(device):
    contents = texels(10, 19, 4)
    source, tiled = written_by_host(device, contents), make_image(device, (19, 10), format=RGBA)
    copied, flipped, cleared, resolved = (written_by_host(device, contents * 0) for _ in range(4))
    samples = make_image(device, (19, 10), format=RGBA, samples=4)
    with running(device) as commands:
        commands.copy_image(source, tiled)
        commands.clear_color_image(samples, (0, 1, 0, 1))
        commands.pipeline_barrier(vk.MemoryBarrier())
        commands.copy_image(tiled, copied)
        commands.blit_image(source, flipped, dst_region=(0, 10, 19, -10))
        commands.clear_color_image(cleared, (1, 0, 0, 1))
        commands.resolve_image(samples, resolved)
    assert np.array_equal(read_back(tiled, contents), contents) and np.array_equal(copied.map(), contents)
    assert np.array_equal(flipped.map(), contents[::-1])
    assert (cleared.map() == (255, 0, 0, 255)).all() and (resolved.map() == (0, 255, 0, 255)).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mip_levels": 2}, "several levels"),
        ({"size": (8, 8, 8)}, "three dimensions"),
        ({"usage": Usage.COLOR_ATTACHMENT}, "as attachments"),
        ({"format": Format.D16_UNORM}, "of Format.D16_UNORM"),
        ({"format": Format.BC7_UNORM_BLOCK}, "of Format.BC7"),
    ],
)
def test_what_cannot_be_linear_is_named(device, options, message):
    with pytest.raises(vk.UnsupportedError, match=f"linear images .*{message}"):
        device.create_image(**{"size": (8, 8), "format": RGBA, "usage": Usage.SAMPLED} | LINEAR | options)


def test_misuse_is_refused(device):
    with pytest.raises(vk.ValidationError, match="optimal tiling"):
        make_image(device, (8, 8), memory=HOST).map()
    with pytest.raises(vk.ValidationError, match="cannot start in"):
        make_image(device, (8, 8), initial_layout=Layout.GENERAL)
    image = device.create_image(size=(8, 8), format=RGBA, usage=COPIED, **LINEAR)
    with pytest.raises(vk.ValidationError, match=r"will be in ImageLayout\.UNDEFINED"), running(device) as commands:
        commands.pipeline_barrier(vk.ImageBarrier(image, old_layout=Layout.PREINITIALIZED, new_layout=Layout.GENERAL))


@pytest.mark.parametrize("change", [{}, {"levels": 2}, {"slices": 2}, {"format": TexelFormat.BC1_RGB_UNORM_BLOCK}])
def test_the_hardware_refuses_a_linear_descriptor_of_more_than_plain_rows(device, change):
    image = written_by_host(device, texels(8, 8, 4))
    chain = image._planes[vk.ImageAspect.COLOR]
    source, destination = (
        describe_image(chain, image._address("test"), chain.format, Shape.FLAT, range(1), range(1)) for _ in range(2)
    )
    vars(source).update(change)
    box = Rectangle(left=0, top=0, right=1, bottom=1)
    packet = CopyImage(source=source, destination=destination, rectangle=box, source_x=3, source_y=2, samples=1)
    with pytest.raises(vk.DeviceLostError, match="illegal descriptor") if change else nullcontext():
        device.queue.submit_packets([packet]).wait()
        assert np.array_equal(image.map()[0, 0], texels(8, 8, 4)[2, 3])
