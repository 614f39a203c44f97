"""Work that reaches each path which depends on the host's CPU. `python -m tests.cpu_scenes FILE` saves the results."""

import sys
from pathlib import Path

import numpy as np

import vkemu as vk
from tests.computing import compute
from tests.drawing import ADD, draw, random_triangles, shade
from vkemu import demos, rhi
from vkemu.tools.glsl import compile_glsl_text

WORDS = 1000  # The last wave's rows run off the buffer's end.
WARPED = """
layout(binding = 0) uniform sampler2D picture;
layout(location = 0) out vec4 color;
void main() { color = texture(picture, mat2(3, 1, -1, 3) * gl_FragCoord.xy * gl_FragCoord.x / 20000 - 0.1); }
"""
TEXELS = {
    vk.Format.R8_UNORM: (np.uint8, 1),
    vk.Format.R8G8_UNORM: (np.uint8, 2),
    vk.Format.R8G8B8A8_SRGB: (np.uint8, 4),
    vk.Format.R16G16B16A16_SFLOAT: (np.float16, 4),
}


def glsl(stage, text):
    return compile_glsl_text(f"#version 450\n{text}", stage, "spv1.5" if stage == "comp" else "spv1.0", Path("scene"))


def places():
    """Each wave's are in a row, close together, or far apart. The second ones are a permutation."""
    random, lanes = np.random.default_rng(1), np.arange(1024)
    reach = np.repeat(random.choice([1, 8, 16, 17, 900], 32), 32)
    sources = np.where(reach == 1, lanes, (lanes & -8) + random.integers(0, reach) * (lanes % 8 > 0))
    waves = [random.permutation(wave) if random.random() < 0.5 else wave for wave in lanes.reshape(32, 32)]
    return np.uint32(sources), np.uint32(waves).ravel()


def moved_words(renderer):
    """Through a buffer and workgroup memory, with some lanes idle."""
    sources, destinations = places()
    body = (
        "uint word = words[from[i]]; held[i] = word; barrier(); if (i % 7 != 0) o[to[i]] = held[from[i] % 1024] + word;"
    )
    arrays = {"o": np.zeros(WORDS, np.uint32), "words": np.arange(1, WORDS + 1, dtype=np.uint32) ** 2}
    return compute(
        renderer,
        glsl,
        body,
        1024,
        declarations="shared uint held[1024];",
        **arrays,
        **{"from": sources, "to": destinations},
    )


def results():
    random, found = np.random.default_rng(0), {}
    with rhi.Renderer() as renderer:
        found["words"] = moved_words(renderer)
        body = (
            "float x = o[i]; o[i] = sin(x) * exp(x) + pow(abs(x), x) / sqrt(x * x + 1) + roundEven(x) + float16_t(x);"
        )
        found["arithmetic"] = compute(renderer, glsl, body, 256, o=np.float32(random.normal(0, 4, 256)))
        corners = np.concatenate([random_triangles(random, 30), random_triangles(random, 900, size=0.03)])
        state = {"depth_test": vk.DepthTest(), "blend": ADD}
        found["triangles"] = draw(renderer, glsl, corners, random.uniform(0, 0.3, corners.shape), **state)
        for format, (kind, channels) in TEXELS.items():
            texture = renderer.texture(random.uniform(0, 255, (37, 21, channels)).astype(kind), format=format)
            found[format.name] = shade(renderer, glsl("frag", WARPED), (160, 40), bindings={0: texture})
        for name in ("knot", "sundial"):
            found[name] = demos.create(name, renderer, (64, 48)).render(0).read()
    with rhi.Renderer(vk.Device(gpu="mobile", timed=True)) as renderer:
        found["timed"] = demos.create("triangle", renderer, (64, 48)).render(0).read()
        found["counters"] = np.array(list(renderer.device.counters().values()))
    return found


if __name__ == "__main__":
    np.savez(sys.argv[1], **results())
