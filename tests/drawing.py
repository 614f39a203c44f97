"""Short ways to draw, which work on vkemu's renderer and on the oracle."""

import numpy as np

import vkemu as vk
from vkemu.shaders import spirv

FLOATS = vk.Format.R32G32B32A32_SFLOAT
ADD = vk.Blend(src_color=vk.BlendFactor.ONE, dst_color=vk.BlendFactor.ONE, dst_alpha=vk.BlendFactor.ONE)
PASS_THROUGH = """
layout(location = 0) in vec4 position;
layout(location = 1) in vec4 value;
layout(location = 0) out vec4 varying_value;
void main() { gl_Position = position; varying_value = value; }
"""


def fragment(body, qualifier="", declarations=""):
    return f"""
    layout(location = 0) {qualifier} in vec4 varying_value;
    layout(location = 0) out vec4 color;
    {declarations}
    void main() {{ color = varying_value; {body} }}
    """


def draw(renderer, glsl, positions, values, *, size=(160, 120), shader=None, indices=None, bindings=None, **state):
    """Draw clip-space triangles into a fresh target, and read it."""
    target = renderer.target(size, format=state.pop("format", vk.Format.R8G8B8A8_UNORM), depth=True)
    frame = renderer.render_pass(target, clear=state.pop("clear", (0, 0, 0, 0)))
    program = renderer.program(glsl("vert", PASS_THROUGH), glsl("frag", shader or fragment("")), **state)
    frame.draw(program, renderer.mesh(positions, values, indices=indices), bindings=bindings)
    frame.submit()
    return target.read()


def shade(renderer, shader, size=(16, 8), format=FLOATS, bindings=None, push=None):
    """Run a compiled fragment shader on every pixel."""
    target = renderer.target(size, format=format)
    frame = renderer.render_pass(target, clear=(0, 0, 0, 0))
    frame.draw(renderer.program(spirv("screen.vert"), shader), count=3, bindings=bindings, push=push)
    frame.submit()
    return target.read()


def to_clip(pixels, size, depth=0.5):
    pixels = np.asarray(pixels, np.float64).reshape(-1, 2)
    return np.column_stack([pixels / size * 2 - 1, np.full(len(pixels), depth), np.ones(len(pixels))])


def random_triangles(random, count, reach=1.3, size=0.6):
    """In perspective, with some beyond the near and far planes."""
    centres = random.uniform((-reach, -reach, 0), (reach, reach, 1), (count, 1, 3))
    points = (centres + random.uniform(-size, size, (count, 3, 3))).reshape(-1, 3)
    return np.column_stack([points, np.ones(len(points))]) * random.uniform(0.5, 3, (len(points), 1))
