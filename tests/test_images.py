"""The image instructions, in compute shaders, against NumPy."""

import numpy as np
import pytest

import vkemu as vk
from tests.computing import source

Layout = vk.ImageLayout
EVERY_USE = vk.ImageUsage.SAMPLED | vk.ImageUsage.STORAGE | vk.ImageUsage.TRANSFER_SRC | vk.ImageUsage.TRANSFER_DST
ANY_BUFFER = vk.BufferUsage(sum(vk.BufferUsage))


def run_with_image(device, glsl, declaration, body, texels, size, layers=1, format=vk.Format.R32_SFLOAT, **sampling):
    """Binding 1 is the image. Returns what 32 lanes left in `o`, four floats each, and the image's texels."""
    image = device.create_image(size=size, format=format, usage=EVERY_USE, array_layers=layers)
    staging, results = (
        device.create_buffer(data=each, usage=ANY_BUFFER) for each in (texels, np.zeros(128, np.float32))
    )
    text = source(
        f"vec4 r = vec4(0); {body}; for (int k = 0; k < 4; k++) o[4 * i + k] = r[k];",
        32,
        declaration,
        o=np.float32([0]),
    )
    pipeline = device.create_compute_pipeline(device.create_shader_module(glsl("comp", text)))
    view = device.create_image_view(image)
    descriptors = {0: results, 1: (view, device.create_sampler(**sampling)) if "sampler" in declaration else view}
    with device.create_command_buffer().record() as commands:
        commands.pipeline_barrier(vk.ImageBarrier(image, old_layout=Layout.UNDEFINED, new_layout=Layout.GENERAL))
        commands.copy_buffer_to_image(staging, image)
        commands.pipeline_barrier(vk.MemoryBarrier())
        commands.bind_pipeline(pipeline)
        commands.bind_descriptor_sets(device.create_descriptor_set(pipeline.layout.set_layouts[0], descriptors))
        commands.dispatch(1)
        commands.pipeline_barrier(vk.MemoryBarrier())
        commands.copy_image_to_buffer(image, staging)
    device.queue.submit(commands).wait()
    return results.map(np.float32).reshape(32, 4), staging.map(texels.dtype).reshape(texels.shape)


TEXELS = np.random.default_rng(0).uniform(0, 1, (4, 8, 16)).astype(np.float32)
LANE = np.arange(32)


@pytest.mark.parametrize(("kind", "size", "layers"), [("3D", (16, 8, 4), 1), ("2DArray", (16, 8), 4)])
def test_storage_images_load_store_and_ignore_what_is_outside(device, glsl, kind, size, layers):
    body = """
    ivec3 p = ivec3(int(i) - 4, i % 8, i % 5);
    r = vec4(imageLoad(m, p).r, imageSize(m));
    imageStore(m, p, vec4(i))"""
    results, texels = run_with_image(
        device, glsl, f"layout(binding = 1, r32f) uniform image{kind} m;", body, TEXELS, size, layers
    )
    inside = LANE[(LANE >= 4) & (LANE < 20) & (LANE % 5 < 4)]
    places, loaded, expected = (inside % 5, inside % 8, inside - 4), np.zeros(32), TEXELS.copy()
    loaded[inside], expected[places] = TEXELS[places], inside
    assert (
        np.array_equal(results[:, 0], loaded)
        and (results[:, 1:] == (16, 8, 4)).all()
        and np.array_equal(texels, expected)
    )


def test_image_atomics_on_a_one_dimensional_array(device, glsl):
    declaration, body = (
        "layout(binding = 1, r32ui) uniform uimage1DArray m;",
        "imageAtomicAdd(m, ivec2(i % 4, i % 2), i)",
    )
    _, texels = run_with_image(
        device, glsl, declaration, body, np.zeros((2, 3), np.uint32), (3,), 2, vk.Format.R32_UINT
    )
    assert texels.tolist() == [[112, 0, 128], [0, 120, 0]]


X, Y = LANE % 16, LANE % 7
AT = "vec2(i % 16 + 1, i % 7 + 1) / vec2(16, 8)"  # The corner between four texels.
CORNERS = np.stack([TEXELS[0, Y + dy, (X + dx) % 16] for dx, dy in ((0, 1), (1, 1), (1, 0), (0, 0))], -1)


@pytest.mark.parametrize(
    ("kind", "expression", "expected"),
    [
        ("2D", f"textureGather(m, {AT})", CORNERS),
        ("2D", f"textureGatherOffset(m, {AT} + vec2(2, -1) / vec2(16, 8), ivec2(-2, 1))", CORNERS),
        ("2D", f"textureProjLod(m, vec3({AT}, 1) * 4.0, 0.0).rrrr", CORNERS.mean(1, keepdims=True)),
        ("2D", f"textureGrad(m, {AT}, vec2(0.01), vec2(0.0)).rrrr", CORNERS.mean(1, keepdims=True)),
        ("2D", "texelFetchOffset(m, ivec2(i % 16, i % 7), 0, ivec2(0, 1)).rrrr", CORNERS[:, :1]),
        ("2D", "vec4(textureSize(m, 0), textureQueryLevels(m), 0)", np.array([16, 8, 1, 0])),
        ("2DShadow", f"vec4(textureLod(m, vec3({AT}, 0.5), 0.0))", (CORNERS > 0.5).mean(1, keepdims=True)),
        ("2DShadow", f"textureGather(m, {AT}, 0.5)", CORNERS > 0.5),
        (
            "2DArray",
            "textureLod(m, vec3(0.5 / 16, 0.5 / 8, float(i) * 0.3 - 1.02), 0.0).rrrr",
            TEXELS[np.rint(LANE * 0.3 - 1.02).clip(0, 3).astype(int), 0, :1],
        ),
        ("3D", "textureLod(m, vec3(1.0 / 16, 1.0 / 8, 0.5), 0.0).rrrr", TEXELS[1:3, :2, :2].mean()),
    ],
    ids=range(10),
)
def test_sampling_instructions(device, glsl, kind, expression, expected):
    size, layers = {"3D": ((16, 8, 4), 1), "2DArray": ((16, 8), 4)}.get(kind, ((16, 8), 1))
    declaration = f"layout(binding = 1) uniform sampler{kind} m;"
    results, _ = run_with_image(
        device, glsl, declaration, f"r = {expression}", TEXELS, size, layers, compare_op=vk.CompareOp.LESS
    )
    assert results == pytest.approx(np.broadcast_to(expected, (32, 4)).astype(float), abs=1e-5)


def test_texel_buffers_convert_formats(device, glsl):
    declarations = "layout(binding = 0) uniform textureBuffer a; layout(binding = 1, rgba16f) uniform imageBuffer b;"
    body = "imageStore(b, int(i), texelFetch(a, int(i)) * float(imageSize(b)));"
    pipeline = device.create_compute_pipeline(device.create_shader_module(glsl("comp", source(body, 32, declarations))))
    bytes_in = np.arange(96, dtype=np.uint8)
    first, second = (device.create_buffer(data=each, usage=ANY_BUFFER) for each in (bytes_in, np.zeros(96, np.float16)))
    views = {
        0: device.create_buffer_view(first, format=vk.Format.R8G8B8A8_UNORM, offset=16),
        1: device.create_buffer_view(second, format=vk.Format.R16G16B16A16_SFLOAT, size=160),
    }
    with device.create_command_buffer().record() as commands:
        commands.bind_pipeline(pipeline)
        commands.bind_descriptor_sets(device.create_descriptor_set(pipeline.layout.set_layouts[0], views))
        commands.dispatch(1)
    device.queue.submit(commands).wait()
    assert second.map(np.float16) == pytest.approx(np.append(bytes_in[16:] / 255 * 20, np.zeros(16)), rel=1e-3)
