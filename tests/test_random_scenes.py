"""Seeded random scenes and states, on every profile, against the NumPy rasteriser."""

import numpy as np
import pytest

import vkemu as vk
from tests.reference_rasteriser import RESTART, Draw, Reference

SIZE = 83, 70
DEPTH_FORMATS = {vk.Format.D16_UNORM_S8_UINT: 16, vk.Format.D24_UNORM_S8_UINT: 24, vk.Format.D32_SFLOAT_S8_UINT: 0}
GPUS = [
    {"gpu": "desktop"},
    {"gpu": "legacy", "threads": 1},
    {"gpu": "mobile"},
    {"gpu": "mobile", "settings": {"tile.parameter_kib": 1, "tile.size": 64, "tile.memory_bytes": 1 << 20}},
    {"gpu": "desktop", "settings": {"backend.hiz": False, "compression.enabled": False}},
]
VERTEX = """
layout(location = 0) in vec4 place;
layout(location = 1) in vec4 color;
layout(location = 2) in vec2 distances;
layout(location = 0) flat out vec4 flat_color;
out gl_PerVertex { vec4 gl_Position; float gl_PointSize; float gl_ClipDistance[1]; float gl_CullDistance[1]; };
void main() {
    gl_Position = vec4(place.xy / vec2(83, 70) * 2 - 1, place.z, 1);
    gl_PointSize = place.w;
    gl_ClipDistance[0] = distances.x;
    gl_CullDistance[0] = distances.y;
    flat_color = color;
}
"""
FRAGMENT = """
layout(location = 0) flat in vec4 flat_color;
layout(location = 0) out vec4 color;
layout(location = 1) out uvec4 bits;
void main() { color = flat_color; bits = uvec4(color * 255); int sum = int(gl_FragCoord.x) + int(gl_FragCoord.y); %s }
"""
SHADERS = {
    "plain": "",
    "discard": "if (sum % 3 == 0) discard;",
    "depth": "gl_FragDepth = color.r;",
    "mask": "gl_SampleMask[0] = sum;",
}
READ_BACK = """
layout(local_size_x = 8) in;
layout(binding = 0) uniform sampler2DMS color;
layout(binding = 1) uniform usampler2DMS bits;
layout(binding = 2) uniform sampler2DMS depth;
layout(binding = 3) uniform usampler2DMS stencil;
layout(binding = 4) buffer Result { vec4 values[]; };
void main() {
    ivec2 at = ivec2(gl_WorkGroupID.xy);
    int s = int(gl_LocalInvocationID.x), first = 3 * (8 * (at.y * 83 + at.x) + s);
    values[first] = texelFetch(color, at, s);
    values[first + 1] = vec4(texelFetch(bits, at, s));
    values[first + 2] = vec4(texelFetch(depth, at, s).x, texelFetch(stencil, at, s).x, 0, 0);
}
"""


def random_state(random):
    def pick(kind, count=None):
        return list(kind)[random.integers(count or len(kind))]

    def sometimes(value, chance=0.25):
        return value if random.random() < chance else None

    def stencil():
        ops = {
            name: pick(vk.StencilOp) if random.random() < 0.6 else vk.StencilOp.KEEP
            for name in ("fail_op", "depth_fail_op", "pass_op")
        }
        masks = {name: int(random.choice([255, random.integers(256)])) for name in ("compare_mask", "write_mask")}
        return vk.StencilTest(
            compare_op=vk.CompareOp(random.choice([7, random.integers(8)])),
            reference=int(random.choice([0, 2, 3, 4, 255])),
            **ops,
            **masks,
        )

    factors = {name: pick(vk.BlendFactor, 15) for name in ("src_color", "dst_color", "src_alpha", "dst_alpha")}
    blend = vk.Blend(
        enable=random.random() < 0.4,
        color_op=pick(vk.BlendOp),
        alpha_op=pick(vk.BlendOp),
        write_mask=vk.ColorComponent(sometimes(int(random.integers(1, 16))) or 15),
        **factors,
    )
    topology = pick(vk.PrimitiveTopology, 10) if random.random() < 0.7 else vk.PrimitiveTopology.TRIANGLE_LIST
    return {
        "topology": topology,
        "primitive_restart": "STRIP" in topology.name or "FAN" in topology.name,
        "polygon_mode": sometimes(pick(vk.PolygonMode)) or vk.PolygonMode.FILL,
        "cull_mode": vk.CullMode(random.choice([0, 0, 0, 1, 2])),
        "front_face": pick(vk.FrontFace),
        "line_width": float(random.choice([1, 2.5, 9])),
        "depth_clamp": random.random() < 0.3,
        "depth_bias": sometimes(
            vk.DepthBias(constant_factor=9, slope_factor=random.uniform(-4, 4), clamp=random.choice([0, 0.01, -0.01]))
        ),
        "depth_test": sometimes(
            vk.DepthTest(
                compare_op=vk.CompareOp(random.choice([1, 3, random.integers(8)])), write=random.random() < 0.7
            ),
            0.8,
        ),
        "depth_bounds": sometimes((0.3, 0.8), 0.15),
        "stencil_test": sometimes((stencil(), stencil()), 0.5),
        "sample_mask": sometimes(int(random.integers(256)) | 1) or 255,
        "min_sample_shading": sometimes(1.0) or 0.0,
        "alpha_to_coverage": random.random() < 0.15,
        "alpha_to_one": random.random() < 0.15,
        "blend": [blend, vk.Blend(enable=False)],
        "blend_constants": tuple(random.random(4)),
        "logic_op": sometimes(pick(vk.LogicOp)),
    }


def random_draw(random):
    state, count = random_state(random), 18
    vertices = np.empty((count, 10))
    vertices[:, :2] = np.round(random.uniform(-15, 100, (count, 2)) * 2 ** random.choice([0, 4]))
    vertices[:, :2] /= 16 if vertices[:, :2].max() > 200 else 1
    is_filled = state["polygon_mode"] == vk.PolygonMode.FILL
    is_cut = is_filled and "LINE" not in state["topology"].name and random.random() < 0.3
    reach = 0.3 * is_cut
    vertices[:, 2] = random.uniform(-reach, 1 + reach, count) if random.random() < 0.7 else random.choice([0.5, 0.75])
    vertices[:, 3] = random.integers(8, 160, count) / 8
    vertices[:, 4:8] = random.integers(0, 9, (count, 4)) / 8
    vertices[:, 8], vertices[:, 9] = random.uniform(0.01 - reach, 1, count), random.uniform(-0.5, 1, count)
    indices = random.integers(count, size=random.integers(10, 26))
    if state["primitive_restart"]:
        indices[random.random(len(indices)) < 0.1] = RESTART
    return Draw(vertices, indices, random.choice(["plain"] * 3 + list(SHADERS)), state)


def render(device, glsl, draws, samples, depth_format, index_type):
    """Returns each sample's colour, bits, depth and stencil and how many samples passed."""
    formats, usage = [vk.Format.R32G32B32A32_SFLOAT, vk.Format.R8G8B8A8_UINT, depth_format], vk.ImageUsage
    readable = vk.ImageLayout.SHADER_READ_ONLY_OPTIMAL
    images = [
        device.create_image(size=SIZE, format=each, samples=samples, usage=usage.SAMPLED | role)
        for each, role in zip(formats, [usage.COLOR_ATTACHMENT] * 2 + [usage.DEPTH_STENCIL_ATTACHMENT], strict=True)
    ]
    attachments = [vk.Attachment(each, samples=samples, final_layout=readable) for each in formats]
    render_pass = device.create_render_pass(attachments)
    views = list(map(device.create_image_view, images))
    queries, vertex = (
        device.create_query_pool(type=vk.QueryType.OCCLUSION, count=1),
        device.create_shader_module(glsl("vert", VERTEX)),
    )
    attributes = [
        vk.VertexAttribute(n, vk.Format[f"{'R32G32B32A32'[: 3 * width]}_SFLOAT"], 16 * n)
        for n, width in enumerate((4, 4, 2))
    ]
    result = device.create_buffer(size=SIZE[0] * SIZE[1] * 8 * 48, usage=vk.BufferUsage.STORAGE_BUFFER)
    source = READ_BACK if samples > 1 else READ_BACK.replace("2DMS", "2D")
    reader = device.create_compute_pipeline(device.create_shader_module(glsl("comp", source)))
    planes = [
        *views[:2],
        *(device.create_image_view(images[2], aspect=each) for each in (vk.ImageAspect.DEPTH, vk.ImageAspect.STENCIL)),
    ]
    sampler = device.create_sampler(
        mag_filter=vk.Filter.NEAREST, min_filter=vk.Filter.NEAREST, mipmap_mode=vk.SamplerMipmapMode.NEAREST
    )
    bindings = {number: (view, sampler) for number, view in enumerate(planes)} | {4: result}
    with device.create_command_buffer().record() as commands:
        commands.reset_query_pool(queries)
        commands.begin_query(queries, 0)
        with commands.render_pass(
            device.create_framebuffer(render_pass, views), clear_values=[[0.25] * 4, [0x5A] * 4, (0.75, 3)]
        ):
            for draw in draws:
                fragment = device.create_shader_module(glsl("frag", FRAGMENT % SHADERS[draw.shader]))
                commands.bind_pipeline(
                    device.create_graphics_pipeline(
                        vertex=vertex,
                        fragment=fragment,
                        render_pass=render_pass,
                        vertex_bindings=[vk.VertexBinding(40, attributes)],
                        **draw.state,
                    )
                )
                indices = draw.indices.astype(index_type.name.lower())
                commands.bind_vertex_buffers(
                    device.create_buffer(data=draw.vertices.astype(np.float32), usage=vk.BufferUsage.VERTEX_BUFFER)
                )
                commands.bind_index_buffer(
                    device.create_buffer(data=indices, usage=vk.BufferUsage.INDEX_BUFFER), index_type=index_type
                )
                commands.draw_indexed(len(indices))
        commands.end_query(queries, 0)
        commands.pipeline_barrier(vk.MemoryBarrier())
        commands.bind_pipeline(reader)
        commands.bind_descriptor_sets(device.create_descriptor_set(reader.layout.set_layouts[0], bindings))
        commands.dispatch(*SIZE)
    device.queue.submit(commands).wait()
    return result.map(np.float32).reshape(SIZE[1], SIZE[0], 8, 12)[:, :, :samples].copy(), int(
        np.ravel(queries.get_results())[0]
    )


@pytest.fixture(scope="module")
def devices():
    created = [vk.Device(**each) for each in GPUS]
    yield created
    for device in created:
        device.close()


@pytest.mark.parametrize("seed", range(24))
def test_a_random_scene_matches_the_reference_and_is_the_same_on_every_gpu(devices, glsl, seed):
    random = np.random.default_rng(seed)
    samples, depth_format, index_type = (
        (1, 8, 1, 4, 1, 2)[seed % 6],
        list(DEPTH_FORMATS)[seed // 2 % 3],
        list(vk.IndexType)[seed % 3],
    )
    draws, expected = [random_draw(random) for _ in range(5)], Reference(SIZE, samples, DEPTH_FORMATS[depth_format])
    for draw in draws:
        expected.draw(draw)
    (values, passed), *others = (render(each, glsl, draws, samples, depth_format, index_type) for each in devices)
    for other_values, other_passed in others:
        assert other_values.tobytes() == values.tobytes() and other_passed == passed

    sure = ~expected.unsure
    assert sure.mean() > 0.7 and expected.passed > 100
    assert np.array_equal(values[..., 9][sure], expected.stencil[sure])
    assert np.array_equal(values[..., 4:8][sure], expected.bits[sure])
    assert np.allclose(values[..., 8][sure], expected.depth[sure], atol=5e-4)
    assert np.allclose(values[..., :4][sure], expected.color[sure], rtol=1e-3, atol=1e-3)
    assert abs(passed - expected.passed) <= expected.unsure.sum()
