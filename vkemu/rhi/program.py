"""Shaders with their state. The pipelines come later, when a draw tells the vertex layout and the target."""

from typing import Any

from vkemu import api as vk
from vkemu.rhi.mesh import Mesh


class Program:
    def __init__(self, device: vk.Device, **state: Any) -> None:
        self._device, self._state = device, state
        self._pipelines: dict[object, vk.Pipeline] = {}

    def _pipeline(self, mesh: Mesh | None, render_pass: vk.RenderPass) -> vk.Pipeline:
        key = (
            mesh and mesh._widths,
            *((attachment.format, attachment.samples) for attachment in render_pass.attachments),
        )
        if key not in self._pipelines:
            if self._state.get("depth_test") and render_pass.subpasses[0].depth_stencil is None:
                raise vk.ValidationError(
                    f"draw: the program tests depth, but {render_pass.label!r} has none. Make it with depth=True."
                )
            bindings = [mesh._binding()] if mesh else []
            self._pipelines[key] = self._device.create_graphics_pipeline(
                render_pass=render_pass, vertex_bindings=bindings, **self._state
            )
        return self._pipelines[key]
