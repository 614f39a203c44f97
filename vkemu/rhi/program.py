"""Shaders with their state. The pipelines come later, when a draw tells the vertex layout and the target."""

from typing import Any

from vkemu import api as vk
from vkemu.rhi.mesh import Mesh


class Program:
    """Shaders with their state, as `Device.create_graphics_pipeline` takes them."""

    def __init__(self, device: vk.Device, **state: Any) -> None:
        self._device, self._state = device, state
        self._pipelines: dict[object, vk.Pipeline] = {}

    @property
    def _has_mesh_shader(self) -> bool:
        return "mesh" in self._state

    def pipeline(self, render_pass: vk.RenderPass, mesh: Mesh | None = None, subpass: int = 0) -> vk.Pipeline:
        """The one that draws meshes like that in passes like that. It is made when it is first asked for."""
        attachments = tuple((each.format, each.samples) for each in render_pass.attachments)
        is_simple = len(render_pass.subpasses) == 1 and not render_pass.subpasses[0].inputs
        key = (
            mesh and mesh._widths,
            attachments,
            _slots(render_pass.subpasses[0]) if is_simple else render_pass,
            subpass,
        )
        if key not in self._pipelines:
            if self._state.get("depth_test") and render_pass.subpasses[subpass].depth_stencil is None:
                raise vk.ValidationError(
                    f"draw: the program tests depth, but {render_pass.label!r} has none. Make it with depth=True."
                )
            self._pipelines[key] = self._device.create_graphics_pipeline(
                render_pass=render_pass, subpass=subpass, vertex_bindings=[mesh.binding] if mesh else [], **self._state
            )
        return self._pipelines[key]


def _slots(subpass: vk.Subpass) -> tuple[object, ...]:
    drawn = *subpass.colors, subpass.depth_stencil
    return subpass.view_mask, *(getattr(each, "attachment", each) for each in drawn)
