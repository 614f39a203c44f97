"""One triangle."""

import math

import numpy as np

from vkemu import rhi
from vkemu.shaders import spirv


class Demo:
    def __init__(self, renderer: rhi.Renderer, size: tuple[int, int]) -> None:
        self.renderer, self.aspect = renderer, size[1] / size[0]
        self.target = renderer.target(size, label="picture")
        self.mesh = renderer.mesh([(0, -0.8), (-0.7, 0.4), (0.7, 0.4)], np.eye(3), label="triangle")
        self.program = renderer.program(spirv("triangle.vert"), spirv("triangle.frag"), label="triangle")

    def render(self, time: float) -> rhi.Target:
        frame = self.renderer.render_pass(self.target, clear=(0.08, 0.09, 0.12, 1))
        frame.draw(self.program, self.mesh, push=np.array([math.cos(time), math.sin(time), self.aspect, 0], np.float32))
        frame.submit().wait()
        return self.target
