"""A flight up an endless valley. The host draws a flat grid of squares, and tessellation makes mountains of them.

The control shader drops the patches that are out of view, and cuts each edge more finely the nearer it is. Both patches
at an edge work out the same level, so there are no cracks, and fractional spacing lets new vertices slide in with no
jump. On the right, the triangles are drawn over the land as wires.
"""

import dataclasses
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkemu import api as vk
from vkemu import rhi
from vkemu.rhi.transforms import Array, normalised, std140
from vkemu.shaders import spirv

PERIOD, TOP, SIGHT = 18, 2.4, 26  # As in scene.glsl. A patch is one unit wide.
SUN = normalised((-1, 0.5, 0))  # It shines along the map's rows, which makes shadows easy.
OVER = vk.Blend(
    src_color=vk.BlendFactor.SRC_ALPHA,
    dst_color=vk.BlendFactor.ONE_MINUS_SRC_ALPHA,
    src_alpha=vk.BlendFactor.ZERO,
    dst_alpha=vk.BlendFactor.ONE,
)


def heights(side: int) -> Array:
    """Octaves of noise, folded into ridges, with a valley cut along z. It repeats, and the water is at 0."""
    random = np.random.default_rng(5)
    frequency = side * np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side))
    land, roughness = np.zeros((side, side)), np.ones((side, side))
    for waves in 3 * 2 ** np.arange(side.bit_length() - 3):
        spectrum, near = np.zeros(frequency.shape, np.complex64), np.arange(-waves, waves)
        spectrum[near, :waves] = random.normal(size=(2 * waves, waves, 2)) @ (1, 1j)
        noise = np.fft.irfft2(spectrum * (frequency < waves) * (frequency > waves / 3))
        ridges = np.exp(-0.8 * np.abs(noise / noise.std()))
        land, roughness = land + ridges * roughness / waves**0.9, 0.25 + 0.75 * ridges
    z, x = 2 * np.pi * np.mgrid[:side, :side] / side
    valley = np.exp(-14 * np.sin((x + 0.16 * np.sin(2 * z) + 0.07 * np.cos(3 * z)) / 2) ** 2)
    return np.asarray(TOP * ((land / land.max()) ** 1.4 * (1.12 - 0.9 * valley) - 0.12))


def survey(land: Array) -> Array:
    """For each texel: the normal's x and z, the sunlight that reaches it, and how far it stands out."""
    step, level = PERIOD / len(land), np.maximum(land, 0)
    south, north, east, west = (np.roll(land, by, axis) for axis in (0, 1) for by in (-1, 1))
    normals = normalised(np.stack([west - east, np.full_like(land, 2 * step), north - south], axis=-1))
    across_rays = np.tile(level, 2) - np.arange(2 * len(land)) * step * SUN[1] / SUN[0]
    shade = (np.maximum.accumulate(across_rays, axis=1) - across_rays)[:, len(land) :]
    around = sum(np.roll(land, by * max(len(land) // 200, 1), axis) for axis in (0, 1) for by in (-1, 1)) / 4
    channels = 0.5 + normals[..., 0] / 2, 0.5 + normals[..., 2] / 2, 1 - shade / 0.05, 0.5 + 10 * (land - around)
    return np.clip(np.stack(channels, axis=-1), 0, 1)


@cache
def maps(side: int) -> tuple[Array, NDArray[np.uint8]]:
    """They take a second to make, and a window makes a new scene whenever it is resized."""
    land = heights(side)
    return land, np.rint(255 * survey(land)).astype(np.uint8)


def patches() -> Array:
    """The corners of the squares round the eye. The nearest come first, to hide what is behind them."""
    squares = np.mgrid[-SIGHT : SIGHT + 1, -SIGHT : SIGHT + 1].reshape(2, -1).T
    squares = squares[np.argsort(np.hypot(*squares.T), kind="stable")]
    squares = squares[np.hypot(*squares.T) < SIGHT + 2]
    return np.reshape(squares[:, None] + [(0.0, 0), (1, 0), (0, 1), (1, 1)], (-1, 2))


class Demo:
    def __init__(self, renderer: rhi.Renderer, size: tuple[int, int]) -> None:
        self.size = size
        self.camera = rhi.Camera((0.2, 2.7, 8), (0, 1.0, 0), degrees=40, near=0.2, far=SIGHT + 4, lowest=0)
        self.land, surveyed = maps(1024 if size[1] > 256 else 128)
        self.uniforms = renderer.buffer(self._uniforms(0), label="scene")
        bindings: dict[int, vk.Buffer | rhi.Texture] = {
            0: self.uniforms,
            1: renderer.texture(self.land[..., None].astype(np.float16), format=vk.Format.R16_SFLOAT, label="heights"),
            2: renderer.texture(surveyed, label="survey"),
        }

        srgb, depth = vk.Format.R8G8B8A8_SRGB, vk.DepthTest(compare_op=vk.CompareOp.LESS_OR_EQUAL)
        state: dict[str, Any] = {
            "vertex": spirv("terrain/corner.vert"),
            "tessellation_control": spirv("terrain/levels.tesc"),
            "tessellation_evaluation": spirv("terrain/displace.tese"),
            "depth_test": depth,
            "cull_mode": vk.CullMode.BACK,
        }
        ground = renderer.program(fragment=spirv("terrain/ground.frag"), **state)
        wires = renderer.program(
            fragment=spirv("terrain/wire.frag"), polygon_mode=vk.PolygonMode.LINE, blend=OVER, **state
        )
        sky = renderer.program(spirv("backdrop.vert"), spirv("terrain/sky.frag"), depth_test=depth)

        grid = renderer.mesh(patches(), label="patches")
        self.picture = renderer.target(size, format=srgb, depth=True, samples=4, transient=True, label="picture")
        self.scene = renderer.render_pass(self.picture)
        self.scene.draw(ground, grid, bindings=bindings, push=std140((-1, SIGHT, 0)), label="ground")
        self.scene.draw(sky, count=3, bindings=bindings, label="sky")
        self.scene.draw(wires, grid, bindings=bindings, push=std140((0.48, 11, 0.001)), label="wires")

    def _uniforms(self, time: float) -> NDArray[np.float32]:
        flown = np.array((0, 0, -(0.6 * time % PERIOD)))
        eye, centre = self.camera.eye + flown, self.camera.centre + flown
        column, row = (eye[::2] % PERIOD / PERIOD * len(self.land)).astype(int) % len(self.land)
        eye[1] = max(eye[1], self.land[row, column] + 0.8)  # A drag or a zoom could take it underground.
        matrix = dataclasses.replace(self.camera, eye=tuple(eye), centre=tuple(centre)).matrix(self.size)
        return std140(matrix, np.linalg.inv(matrix), (*eye, 1), (*SUN, 0), (*self.size, 0, 0))

    def render(self, time: float) -> rhi.Target:
        self.uniforms.write(self._uniforms(time))
        self.scene.submit().wait()
        return self.picture
