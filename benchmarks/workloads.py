"""The workloads. Each records one pass into a target, on either renderer, from the same seed."""

import numpy as np

import vkemu as vk
from benchmarks.matmul import Matmul
from vkemu.demos.knot import knot_mesh
from vkemu.rhi.transforms import look_at, perspective, std140

SIZE, CLEAR = (1920, 1080), (0.1, 0.1, 0.2, 1)
WARM_UP_FRAMES = 2
LEAST_AGREEMENT = 0.995
RAYS_ACROSS, EYE, SLOPE = 1024, np.float32([0, 1.95, 4.5]), 0.45


def knot(triangles):
    sides = round((triangles / 20) ** 0.5)
    positions, _, _, indices = knot_mesh(-(-triangles // (2 * sides)), sides)
    return np.float32(positions), np.uint32(indices).reshape(-1, 3)[:triangles]


def square(renderer):
    return renderer.mesh([(-1, -1), (1, -1), (1, 1), (-1, 1)], indices=[0, 1, 2, 0, 2, 3])


def picture(renderer):
    """512x512 with mipmaps, sampled trilinearly."""
    y, x = np.mgrid[:512, :512] * (2 * np.pi / 512)
    waves = np.stack(
        [np.sin(7 * x + 3 * y), np.sin(5 * y - 11 * x), np.sin(13 * x) * np.sin(9 * y), np.cos(4 * x + 6 * y)], -1
    )
    return renderer.texture((127.5 + 127 * waves).astype(np.uint8))


def fill(renderer, frame, shader, random):
    """8 blended, textured layers"""
    program, mesh = renderer.program(shader("placed.vert"), shader("layer.frag"), blend=vk.Blend()), square(renderer)
    bindings = {0: picture(renderer)}
    for _ in range(8):
        frame.draw(program, mesh, bindings=bindings, push=std140((0, 0, 0, 1), random.uniform(0.4, 1, 4)))


def shading(renderer, frame, shader, random):
    """16 lights"""
    lights = random.uniform([(-1, -1, 0.2, 0), (0, 0, 0, 0)], [(1, 1, 0.6, 0), (0.7, 0.7, 0.7, 0)], (16, 2, 4))
    bindings = {0: picture(renderer), 1: renderer.buffer(lights.astype(np.float32))}
    program = renderer.program(shader("placed.vert"), shader("lights.frag"))
    frame.draw(program, square(renderer), bindings=bindings, push=std140((0, 0, 0, 1), (1, 1, 1, 1)))


def geometry(renderer, frame, shader, random):
    """500,000 small triangles"""
    y, x = np.mgrid[-1:1:501j, -1.8:1.8:501j]
    height = 0.05 * np.sin(9 * x) * np.cos(7 * y)
    positions = np.stack([x, y, height], -1).reshape(-1, 3)
    colors = np.stack([0.5 + 9 * height, 0.5 + 0.5 * np.sin(20 * x), 0.5 + 0.5 * y], -1).reshape(-1, 3)
    corner = (np.arange(500)[:, None] * 501 + np.arange(500))[..., None]
    mesh = renderer.mesh(positions, colors, indices=corner + np.array([0, 1, 501, 1, 502, 501]))
    program = renderer.program(shader("terrain.vert"), shader("tinted.frag"), depth_test=vk.DepthTest())
    frame.draw(program, mesh, push=std140(perspective(43, 16 / 9, 0.5, 10) @ look_at((0, -0.6, 2.8), (0, 0, 0))))


def _scatter(renderer, frame, shader, random, count, spread, scale):
    program = renderer.program(shader("placed.vert"), shader("tinted.frag"), depth_test=vk.DepthTest())
    mesh = square(renderer)
    for depth in (random.permutation(count) + 0.5) / count:
        frame.draw(
            program, mesh, push=std140((*random.uniform(-spread, spread, 2), depth, scale), random.uniform(0.2, 1, 4))
        )


def overdraw(renderer, frame, shader, random):
    """64 large quads in random depth order"""
    _scatter(renderer, frame, shader, random, 64, spread=0.2, scale=0.8)


def draws(renderer, frame, shader, random):
    """5,000 small draws, recorded once"""
    _scatter(renderer, frame, shader, random, 5000, spread=0.98, scale=0.012)


WORKLOADS = {each.__name__: each for each in (fill, shading, geometry, overdraw, draws)} | {"matmul": Matmul}
NEED_DEPTH = {geometry, overdraw, draws}
