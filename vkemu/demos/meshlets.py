"""Dense meshes, drawn by task and mesh shaders with no vertex or index buffer. Each tile of the mosaic is one meshlet.

A meshlet has 64 vertices and 98 triangles, a sphere that holds them, and a cone that holds their normals. A task shader
tests 32 at once, and starts a mesh workgroup for each that is in view and may face the eye. `--counters` has
`mesh.workgroups`: those that were left.
"""

from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from vkemu import api as vk
from vkemu import rhi
from vkemu.demos.shapes import grid_indices, placed
from vkemu.rhi.transforms import Array, normalised, std140, turn_about_y
from vkemu.shaders import spirv

CELLS = 7  # Along a meshlet's side.
ALONG, AROUND = 32, 8  # The meshlets of a shell.
# How fast each kind of shell widens, how thick its tube is, and how tall its spire.
KINDS = [(0.135, 0.46, 0.0), (0.12, 0.8, 2.0), (0.065, 0.95, 4.2)]
SHELLS = 10
# From `renderer.buffer`'s memory, every vertex would cross the host link.
VRAM = vk.MemoryProperty.DEVICE_LOCAL | vk.MemoryProperty.HOST_VISIBLE | vk.MemoryProperty.HOST_COHERENT


def shell(growth: float, thickness: float, spire: float) -> Array:
    """A grid of points on a ribbed tube round a logarithmic spiral. At the mouth it turns in, and closes."""
    along, around = np.mgrid[0 : 1 : (ALONG * CELLS + 1) * 1j, 0 : 2 * np.pi : (AROUND * CELLS + 1) * 1j]
    inside = np.maximum(along * ALONG - (ALONG - 2), 0) / 2
    scale = (0.1 + 0.9 * np.minimum(along * ALONG / (ALONG - 2), 1)) ** 1.6
    angle = np.log(scale) / growth + 0.25 * inside - 1.2 * inside**2
    scale = np.exp(growth * angle)
    ribs = 1 + 0.035 * np.abs(np.sin(np.pi * ALONG * along))
    tube = thickness * ribs * np.sqrt(1 - inside**2) * np.minimum(along * ALONG, 1)
    radius, height = scale * (1 + tube * np.cos(around)), scale * (tube * np.sin(around) - spire) + 0.65 * spire
    return np.asarray(np.dstack([radius * np.cos(angle), height, radius * np.sin(angle)]) / (1.3 + 0.4 * spire))


def cut(points: Array) -> tuple[Array, Array]:
    """Each meshlet's vertices, as a position and a normal; and its bounds, as a sphere and a cone."""
    across = np.gradient(np.concatenate([points[:, -2:-1], points, points[:, 1:2]], axis=1), axis=1)[:, 1:-1]
    normals = normalised(np.cross(across, np.gradient(points, axis=0)) + 1e-12)
    tiles = sliding_window_view(np.dstack([points, normals]), (CELLS + 1, CELLS + 1), axis=(0, 1))[::CELLS, ::CELLS]
    vertices = tiles.reshape(ALONG * AROUND, 6, -1).swapaxes(1, 2)

    positions = vertices[..., :3]
    centre = positions.mean(axis=1, keepdims=True)
    radius = np.linalg.norm(positions - centre, axis=-1).max(axis=1)
    a, b, c = (positions[:, corner] for corner in grid_indices(CELLS, CELLS).reshape(-1, 3).T)
    faces = normalised(np.cross(b - a, c - a) + 1e-15)
    axis = normalised(faces.sum(axis=1))
    cosine = np.maximum(np.einsum("mfi,mi->mf", faces, axis).min(axis=1), 0)
    return vertices, np.column_stack([centre[:, 0], radius, axis, np.sqrt(1 - cosine**2)])


def shells(time: float) -> Array:
    """A matrix for each. One is in the middle, and the others wheel round it."""
    random, tip = np.random.default_rng(3), [1, 0, 2, 3]
    upright = placed((0, 0.1, 0), 2.6, -0.5 * np.cos(0.4 * time)) @ turn_about_y(1.5)[tip][:, tip]
    matrices = [upright @ turn_about_y(0.5 + 0.15 * time)]
    for number in range(1, SHELLS):
        lean, turn, rise = random.uniform(-1, 1, 3)
        angle = 2 * np.pi * number / (SHELLS - 1) + 0.1 * time
        centre = 5.2 * np.sin(angle), 1.1 * np.sin(angle) - 3.0 * np.cos(angle) + 0.5 * rise, 4.8 * np.cos(angle) - 1
        tumble = turn_about_y(0.3 * lean - 0.9)[tip][:, tip] @ turn_about_y(3 * turn + 0.5 * time)
        matrices.append(placed(centre, 1.35, turn) @ tumble)
    return np.array(matrices)


class Demo:
    def __init__(self, renderer: rhi.Renderer, size: tuple[int, int]) -> None:
        self.size, self.camera = size, rhi.Camera((0, 0.6, 9), degrees=38, far=40)
        vertices, bounds = zip(*(cut(shell(*kind)) for kind in KINDS), strict=True)
        self.uniforms = renderer.buffer(self._uniforms(0), label="scene")
        in_vram = partial(renderer.device.create_buffer, usage=vk.BufferUsage.STORAGE_BUFFER, memory=VRAM)
        self.bindings = {
            0: self.uniforms,
            1: in_vram(data=np.array(bounds, np.float32), label="bounds"),
            2: in_vram(data=np.array(vertices, np.float32), label="vertices"),
        }

        srgb, depth = vk.Format.R8G8B8A8_SRGB, vk.DepthTest(compare_op=vk.CompareOp.LESS_OR_EQUAL)
        mosaic = renderer.program(
            task=spirv("meshlets/cull.task"),
            mesh=spirv("meshlets/tile.mesh"),
            fragment=spirv("meshlets/glaze.frag"),
            depth_test=depth,
            cull_mode=vk.CullMode.BACK,
        )
        water = renderer.program(spirv("backdrop.vert"), spirv("meshlets/water.frag"), depth_test=depth)
        self.picture = renderer.target(size, format=srgb, depth=True, samples=4, transient=True, label="picture")
        self.scene = renderer.render_pass(self.picture)
        self.scene.draw(mosaic, groups=(ALONG * AROUND // 32, SHELLS), bindings=self.bindings, label="shells")
        self.scene.draw(water, count=3, bindings=self.bindings, label="water")

    def _uniforms(self, time: float) -> NDArray[np.float32]:
        matrix = self.camera.matrix(self.size)
        return std140(matrix, np.linalg.inv(matrix), (*self.camera.eye, time), *shells(time))

    def render(self, time: float) -> rhi.Target:
        self.uniforms.write(self._uniforms(time))
        self.scene.submit().wait()
        return self.picture
