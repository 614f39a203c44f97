"""Physically based shading in high dynamic range, whose bloom is made on the compute queue.

The graphics queue first draws the scene small. While the compute queue blurs that, it draws the scene at full size.
"""

import math
from functools import partial

import numpy as np

from vkemu import api as vk
from vkemu import rhi
from vkemu.demos.shapes import arc, floor, lathe, mesh_of, placed, sphere
from vkemu.rhi.transforms import std140
from vkemu.shaders import spirv

HDR, LEVELS = vk.Format.R16G16B16A16_SFLOAT, 5
RINGS = [(1.75, 1.85, -0.9, (9.0, 0.9, 2.6)), (1.2, 1.85, -0.2, (0.5, 5.0, 9.0))]  # Radius, height, z and colour.
# A colour and a roughness, which is negative for a metal. It is 0 for what glows.
GOLD, CHROME, COPPER = (1.0, 0.71, 0.29, -0.3), (0.9, 0.9, 0.92, -0.16), (0.95, 0.54, 0.38, -0.45)
CHINA, LACQUER, SLATE = (0.8, 0.8, 0.78, 0.25), (0.5, 0.02, 0.02, 0.2), (0.04, 0.04, 0.048, 0.17)
BALLS = [
    (GOLD, -2.5, 0.6, 0.8),
    (CHINA, -1.25, 2.1, 0.42),
    (CHROME, 0.15, 1.3, 0.6),
    (LACQUER, 1.45, 2.2, 0.4),
    (COPPER, 2.7, 0.7, 0.75),
]


def still_life(renderer: rhi.Renderer) -> rhi.Mesh:
    upright = np.array([[1, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
    parts = [(sphere(56), placed((x, radius, z), radius), paint) for paint, x, z, radius in BALLS]
    for radius, y, z, color in RINGS:
        parts.append((lathe(arc(0.04, (radius, 0), 0, 1, 8), 96), placed((0, y, z)) @ upright, (*color, 0)))
    return mesh_of(renderer, [*parts, (floor(30), placed((0, 0, 0)), SLATE)], "still life")


class Demo:
    def __init__(self, renderer: rhi.Renderer, size: tuple[int, int]) -> None:
        self.device, self.size = renderer.device, size
        self.camera = rhi.Camera((1.6, 1.7, 9.4), (0, 1.05, 0), lowest=0)
        self.uniforms, mesh = renderer.buffer(self._uniforms(0), label="scene"), still_life(renderer)
        program = renderer.program(
            spirv("painted.vert"), spirv("bloom/surface.frag"), depth_test=vk.DepthTest(), cull_mode=vk.CullMode.BACK
        )

        def scene_in(target: rhi.Target, *, squeezed: bool) -> rhi.Pass:
            scene = renderer.render_pass(target, clear=(0, 0, 0, 1))
            scene.draw(program, mesh, bindings={0: self.uniforms}, push=np.uint32(squeezed))
            return scene

        sizes = [(max(size[0] >> level, 1), max(size[1] >> level, 1)) for level in range(2, 2 + LEVELS)]
        multisampled = partial(renderer.target, format=HDR, depth=True, samples=4, transient=True)
        small = multisampled(sizes[0], shared=True, label="small scene")
        large = multisampled(size, label="scene")
        self.small_scene, self.large_scene = scene_in(small, squeezed=False), scene_in(large, squeezed=True)

        # Each step down halves the picture. Each step up blurs the sum so far, and mixes in the level that it passes.
        down = [
            small,
            *(renderer.target(each, format=HDR, storage=True, shared=True, label="down") for each in sizes[1:]),
        ]
        up = [
            *(renderer.target(each, format=HDR, storage=True, shared=True, label="up") for each in sizes[:-1]),
            down[-1],
        ]
        steps = [(down[level - 1], down[level - 1], down[level], 0.0) for level in range(1, LEVELS)]
        steps += [
            (up[level + 1], down[level], up[level], 0.4 if level else 0.0) for level in reversed(range(LEVELS - 1))
        ]
        blur = renderer.kernel(spirv("bloom/blur.comp"))
        with self.device.create_command_buffer(family=vk.QueueFamily.COMPUTE, label="bloom").record() as self.blurring:
            for *images, share in steps:
                groups = (math.ceil(side / 8) for side in images[-1].view.size)
                blur.record(self.blurring, *groups, bindings=dict(enumerate(images)), push=np.float32(share))

        self.picture = renderer.target(size, format=vk.Format.R8G8B8A8_SRGB, label="picture")
        self.developing = renderer.render_pass(self.picture)
        developer = renderer.program(spirv("screen.vert"), spirv("bloom/develop.frag"))
        self.developing.draw(developer, count=3, bindings={0: large, 1: up[0]})
        self.drawn, self.blurred = (self.device.create_semaphore(label=each) for each in ("drawn", "blurred"))

    def _uniforms(self, time: float) -> np.ndarray:
        rings = [part for radius, y, z, color in RINGS for part in ((0, y, z, radius), (*color, 0))]
        balls = [(x, radius, z, radius) for _, x, z, radius in BALLS]
        lamp = 4 * math.sin(0.6 * time - 0.8), 4.5, 4 * math.cos(0.6 * time - 0.8), 0
        return std140(self.camera.matrix(self.size), (*self.camera.eye, 1), lamp, *rings, *balls)

    def render(self, time: float) -> rhi.Target:
        self.uniforms.write(self._uniforms(time))
        self.small_scene.submit(signal=self.drawn)
        self.device.compute_queue.submit(self.blurring, wait=self.drawn, signal=self.blurred)
        self.large_scene.submit()
        self.developing.submit(wait=self.blurred).wait()
        return self.picture
