"""Seeded random scenes of several draws, each with random state, on every profile and on llvmpipe."""

import numpy as np
import pytest

import vkemu as vk
from tests.drawing import FLOATS, random_triangles
from tests.oracle import TOPOLOGIES, agreement
from tests.studio import PROFILES
from vkemu import rhi

SIZE = 200, 150
VERTEX = """
layout(location = 0) in vec4 position;
layout(location = 1) in vec4 value;
layout(location = 0) out vec4 shade;
void main() { gl_Position = position; gl_PointSize = 3 + floor(12 * value.r); shade = value; %s }
"""
CLIPPED = "gl_ClipDistance[0] = value.g - 0.3;"
FRAGMENT = """
layout(location = 0) %s in vec4 shade;
layout(location = 0) out vec4 color;
%s
void main() { color = shade; %s }
"""
SECOND_SOURCE = "layout(location = 0, index = 1) out vec4 second;", "second = shade.gbar;"


def pick(random, choices):
    return list(choices)[random.integers(len(choices))]


def random_draw(random, samples, format):
    """Leaves out what the two APIs define differently: lines without multisampling, and points that leave the view."""
    names = [name for name in TOPOLOGIES if samples > 1 or "LINE" not in name]
    topology = vk.PrimitiveTopology[pick(random, names)]
    is_filled = "TRIANGLE" in topology.name
    state = {
        "topology": topology,
        "line_width": pick(random, [1.0, 2.5, 6.0]),
        "cull_mode": vk.CullMode(pick(random, [0, 0, 1, 2])),
        "depth_test": vk.DepthTest(compare_op=vk.CompareOp(pick(random, [1, 3, 7])), write=random.random() < 0.7),
        "depth_clamp": random.random() < 0.3,
    }
    if is_filled and random.random() < 0.4:
        state["depth_bias"] = vk.DepthBias(slope_factor=random.uniform(-9, 9), clamp=pick(random, [0, 0.02, -0.02]))
    if samples > 1 and random.random() < 0.3:
        state |= {"sample_mask": int(random.integers(1, 16)), "min_sample_shading": float(random.integers(2))}
    # A logic op makes a large difference of a small one, so what it may meet must be exact.
    qualifier, declaration, body = pick(random, ["", "flat"]) if format is FLOATS else "flat", "", ""
    if format is not FLOATS and random.random() < 0.4:
        state["logic_op"] = pick(random, vk.LogicOp)
    elif format is FLOATS and random.random() < 0.6:
        factors = [each for each in vk.BlendFactor if "SATURATE" not in each.name]
        chosen = {name: pick(random, factors) for name in ("src_color", "dst_color", "src_alpha", "dst_alpha")}
        state |= {"blend": vk.Blend(**chosen), "blend_constants": tuple(random.random(4))}
        declaration, body = SECOND_SOURCE
    if samples > 1 and not is_filled:  # Here llvmpipe interpolates half a pixel off, unlike with one sample.
        qualifier = "flat"
    elif topology is vk.PrimitiveTopology.POINT_LIST and format is FLOATS:
        body += "color.rg = gl_PointCoord;"
    positions = random_triangles(random, 8) if is_filled else random_triangles(random, 8, reach=0.4, size=0.4)
    values = random.integers(0, 256, (len(positions), 4)) / 255
    vertex = VERTEX % (CLIPPED if random.random() < 0.3 else "")
    return vertex, FRAGMENT % (qualifier, declaration, body), state, (positions, values)


def render(renderer, glsl, draws, samples, format):
    target = renderer.target(SIZE, format=format, depth=True, samples=samples)
    frame = renderer.render_pass(target, clear=(0.2, 0.4, 0.6, 0.8))
    for vertex, fragment, state, attributes in draws:
        frame.draw(renderer.program(glsl("vert", vertex), glsl("frag", fragment), **state), renderer.mesh(*attributes))
    frame.submit()
    return target.read() * (255 if format is FLOATS else 1)


@pytest.fixture(scope="module")
def renderers():
    devices = [vk.Device(gpu=name) for name in PROFILES]
    yield [rhi.Renderer(device) for device in devices]
    for device in devices:
        device.close()


@pytest.mark.parametrize("seed", range(24))
def test_a_random_scene_is_llvmpipe_s_and_the_same_on_every_gpu(renderers, llvmpipe, glsl, seed):
    random, samples = np.random.default_rng(seed), (1, 4)[seed % 2]
    format = vk.Format.R8G8B8A8_UNORM if seed % 3 == 0 else FLOATS
    draws = [random_draw(random, samples, format) for _ in range(4)]
    ours, *others = (render(each, glsl, draws, samples, format) for each in renderers)
    assert all(each.tobytes() == ours.tobytes() for each in others)
    assert len(np.unique(ours.reshape(-1, 4), axis=0)) > 3
    assert agreement(ours, render(llvmpipe, glsl, draws, samples, format)) >= 0.995
