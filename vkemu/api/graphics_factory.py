"""The methods of `Device` that make render passes and graphics pipelines."""

# `self` is the whole device, which mypy takes for a mistake.
# mypy: disable-error-code="misc"

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from vkemu.api.base import traced, usable, whole_number
from vkemu.api.descriptors import PipelineLayout
from vkemu.api.graphics_pipeline import GraphicsPipeline
from vkemu.api.image import ImageView
from vkemu.api.pipeline_state import checked_state
from vkemu.api.render_pass import Attachment, Framebuffer, RenderPass
from vkemu.api.shader import EntryPoint, ShaderModule
from vkemu.hw.spec.binary import Stage
from vkemu.umd import vk
from vkemu.umd.pipeline_state import Blend, DepthTest, FixedState, VertexBinding

if TYPE_CHECKING:
    from vkemu.api.device import Device


class GraphicsFactory:
    @traced
    def create_render_pass(self: Device, attachments: Sequence[Attachment], *, label: str | None = None) -> RenderPass:
        return RenderPass(self, attachments, label)

    @traced
    def create_framebuffer(
        self: Device, render_pass: RenderPass, views: Sequence[ImageView], *, label: str | None = None
    ) -> Framebuffer:
        return Framebuffer(self, render_pass, views, label)

    @traced
    def create_graphics_pipeline(
        self: Device,
        *,
        vertex: ShaderModule | EntryPoint,
        render_pass: RenderPass,
        fragment: ShaderModule | EntryPoint | None = None,
        layout: PipelineLayout | None = None,
        vertex_bindings: Sequence[VertexBinding] = (),
        topology: vk.PrimitiveTopology = vk.PrimitiveTopology.TRIANGLE_LIST,
        cull_mode: vk.CullMode = vk.CullMode.NONE,
        front_face: vk.FrontFace = vk.FrontFace.COUNTER_CLOCKWISE,
        depth_test: DepthTest | None = None,
        blend: Blend | Sequence[Blend] | None = None,
        blend_constants: Sequence[float] = (0.0, 0.0, 0.0, 0.0),
        label: str | None = None,
    ) -> GraphicsPipeline:
        """Without a `layout`, the shaders imply one. `blend` is for all colour attachments, or a list for each."""
        call = "create_graphics_pipeline"
        colors = len(usable(self, call, render_pass, RenderPass)._color_formats)
        blends = blend if isinstance(blend, Sequence) else [blend or Blend(enable=False)] * colors
        whole_number(call, "the number of blend states", len(blends), colors, colors)
        fixed = checked_state(
            FixedState(vertex_bindings, topology, cull_mode, front_face, depth_test, blends, blend_constants)
        )
        stages = {Stage.VERTEX: vertex} | ({} if fragment is None else {Stage.FRAGMENT: fragment})
        return GraphicsPipeline(self, stages, render_pass, layout, fixed, label)
