"""The methods of `Device` that make render passes and graphics pipelines."""

# `self` is the whole device, which mypy takes for a mistake.
# mypy: disable-error-code="misc"

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, TypeVar

from vkemu.api.base import items, member, real_number, switch, traced, whole_number
from vkemu.api.descriptor_layouts import PipelineLayout
from vkemu.api.framebuffer import Framebuffer
from vkemu.api.graphics_pipeline import GraphicsPipeline
from vkemu.api.image import ImageView
from vkemu.api.pass_rules import checked_samples, with_samples
from vkemu.api.pipeline_state import checked_bindings, checked_blends, checked_setting, depth_stencil_settings
from vkemu.api.rectangles import checked_scissors, checked_viewports
from vkemu.api.render_pass import RenderPass, subpass_facts
from vkemu.api.shader import EntryPoint, ShaderModule
from vkemu.api.stage_rules import combination_problems
from vkemu.api.subpasses import Attachment, Subpass, SubpassDependency
from vkemu.errors import ValidationError
from vkemu.hw.spec.binary import Stage
from vkemu.hw.spec.shader_stages import MAX_PATCH_VERTICES
from vkemu.umd import vk
from vkemu.umd.pipeline_state import (
    VERTEX_INPUT_STATES,
    Blend,
    DepthBias,
    DepthTest,
    FixedState,
    RenderingFormats,
    ShadingRate,
    StencilTest,
    VertexBinding,
)
from vkemu.umd.vk import DynamicState as Dynamic
from vkemu.umd.window import Window

if TYPE_CHECKING:
    from vkemu.api.device import Device

_Item = TypeVar("_Item")
_VIEWPORT, _SCISSOR = {Dynamic.VIEWPORT, Dynamic.VIEWPORT_WITH_COUNT}, {Dynamic.SCISSOR, Dynamic.SCISSOR_WITH_COUNT}


class GraphicsFactory:
    @traced
    def create_render_pass(
        self: Device,
        attachments: Sequence[Attachment],
        *,
        subpasses: Sequence[Subpass] | None = None,
        dependencies: Sequence[SubpassDependency] = (),
        label: str | None = None,
    ) -> RenderPass:
        """Without `subpasses` it has one, which draws to every attachment."""
        return RenderPass(self, attachments, subpasses, dependencies, label)

    @traced
    def create_framebuffer(
        self: Device,
        render_pass: RenderPass,
        views: Sequence[ImageView] | None,
        *,
        size: Sequence[int] | None = None,
        layers: int = 1,
        label: str | None = None,
    ) -> Framebuffer:
        """`size` defaults to that of the smallest view. With several `layers`, a shader picks one.

        With None for `views` it is imageless: it needs a `size`, and `begin_render_pass` takes the views.
        """
        return Framebuffer(self, render_pass, views, size, layers, label)

    @traced
    def create_graphics_pipeline(
        self: Device,
        *,
        vertex: ShaderModule | EntryPoint | None = None,
        tessellation_control: ShaderModule | EntryPoint | None = None,
        tessellation_evaluation: ShaderModule | EntryPoint | None = None,
        geometry: ShaderModule | EntryPoint | None = None,
        task: ShaderModule | EntryPoint | None = None,
        mesh: ShaderModule | EntryPoint | None = None,
        render_pass: RenderPass | None = None,
        subpass: int = 0,
        rendering: RenderingFormats | None = None,
        fragment: ShaderModule | EntryPoint | None = None,
        layout: PipelineLayout | None = None,
        vertex_bindings: Sequence[VertexBinding] = (),
        topology: vk.PrimitiveTopology | None = None,
        primitive_restart: bool = False,
        patch_control_points: int | None = None,
        domain_origin: vk.TessellationDomainOrigin = vk.TessellationDomainOrigin.UPPER_LEFT,
        viewport: Sequence[float] | None = None,
        scissor: Sequence[int] | None = None,
        viewports: Sequence[Sequence[float]] | None = None,
        scissors: Sequence[Sequence[int]] | None = None,
        rasterizer_discard: bool = False,
        polygon_mode: vk.PolygonMode = vk.PolygonMode.FILL,
        cull_mode: vk.CullMode = vk.CullMode.NONE,
        front_face: vk.FrontFace = vk.FrontFace.COUNTER_CLOCKWISE,
        line_width: float = 1.0,
        depth_clamp: bool = False,
        depth_bias: DepthBias | None = None,
        depth_test: DepthTest | None = None,
        depth_bounds: Sequence[float] | None = None,
        stencil_test: StencilTest | Sequence[StencilTest] | None = None,
        samples: int | None = None,
        sample_mask: int = 0xFFFFFFFF,
        min_sample_shading: float = 0.0,
        shading_rate: ShadingRate | None = None,
        alpha_to_coverage: bool = False,
        alpha_to_one: bool = False,
        blend: Blend | Sequence[Blend] | None = None,
        blend_constants: Sequence[float] = (0.0, 0.0, 0.0, 0.0),
        logic_op: vk.LogicOp | None = None,
        dynamic_state: Collection[vk.DynamicState] = (),
        robust_buffer_access: bool = False,
        label: str | None = None,
    ) -> GraphicsPipeline:
        """For a `subpass` of a `render_pass`, or for `rendering`. Without a `layout`, the shaders imply one.

        State that is None is off. `blend` is for all colour attachments, or a list for each; `stencil_test` is for
        both faces, or (front, back). `samples` defaults to that of the attachments. `viewport` and `scissor` have the
        numbers of their commands, and are dynamic unless they are given; `viewports` and `scissors` are lists of them.

        It has a `vertex` or a `mesh` shader. With `mesh`, `vertex_bindings`, `topology` and `primitive_restart` are
        ignored. `topology` defaults to a list of triangles, or with tessellation to one of patches, and
        `patch_control_points` to as many as the control shader makes.
        """
        call = "create_graphics_pipeline"
        given = {
            Stage.VERTEX: vertex,
            Stage.TESSELLATION_CONTROL: tessellation_control,
            Stage.TESSELLATION_EVALUATION: tessellation_evaluation,
            Stage.GEOMETRY: geometry,
            Stage.TASK: task,
            Stage.MESH: mesh,
            Stage.FRAGMENT: fragment,
        }
        stages = {stage: shader for stage, shader in given.items() if shader is not None}
        if mesh is not None:
            vertex_bindings, topology, primitive_restart = (), None, False
        if topology is None:
            topology = vk.PrimitiveTopology["TRIANGLE_LIST" if tessellation_control is None else "PATCH_LIST"]
        if patch_control_points is not None:
            patch_control_points = whole_number(
                call, "patch_control_points", patch_control_points, 1, MAX_PATCH_VERTICES
            )
        patches = patch_control_points, member(call, vk.TessellationDomainOrigin, domain_origin)
        facts = subpass_facts(self, call, render_pass, subpass, rendering)
        count = facts.formats.samples or 1 if samples is None else checked_samples(call, samples)
        if facts.formats.samples not in (None, count):
            raise ValidationError(
                f"{call}: samples is {count}, but {facts.name} has {facts.formats.samples}. Leave it out."
            )
        formats = with_samples(facts.formats, count)
        bindings = checked_bindings(vertex_bindings)
        settings = {
            **{(Dynamic.VERTEX_INPUT_BINDING_STRIDE, number): each.stride for number, each in enumerate(bindings)},
            (Dynamic.PRIMITIVE_TOPOLOGY, 0): topology,
            (Dynamic.PRIMITIVE_RESTART_ENABLE, 0): primitive_restart,
            (Dynamic.RASTERIZER_DISCARD_ENABLE, 0): rasterizer_discard,
            (Dynamic.CULL_MODE, 0): cull_mode,
            (Dynamic.FRONT_FACE, 0): front_face,
            (Dynamic.LINE_WIDTH, 0): line_width,
            (Dynamic.DEPTH_BIAS_ENABLE, 0): depth_bias is not None,
            (Dynamic.DEPTH_BIAS, 0): DepthBias() if depth_bias is None else depth_bias,
            (Dynamic.BLEND_CONSTANTS, 0): blend_constants,
            (Dynamic.FRAGMENT_SHADING_RATE, 0): ShadingRate() if shading_rate is None else shading_rate,
            **dict(depth_stencil_settings(depth_test, depth_bounds, stencil_test)),
        }
        dynamic = {member(call, Dynamic, each) for each in items(call, "dynamic_state", dynamic_state)}
        if mesh is not None:
            dynamic |= VERTEX_INPUT_STATES
        viewports = _as_list(call, "viewport", viewport, viewports)
        scissors = _as_list(call, "scissor", scissor, scissors)
        window = Window(
            {} if viewports is None or dynamic & _VIEWPORT else checked_viewports(self, call, viewports),
            {} if scissors is None or dynamic & _SCISSOR else checked_scissors(call, scissors),
        )
        if all(window) and len(window.viewports) != len(window.scissors):
            raise ValidationError(
                f"{call}: there are {len(window.viewports)} viewports, but {len(window.scissors)} scissors. "
                "Give each viewport one."
            )
        fixed = FixedState(
            formats=formats,
            samples=count,
            vertex_bindings=bindings,
            polygon_mode=member(call, vk.PolygonMode, polygon_mode),
            depth_clamp=switch(call, "depth_clamp", depth_clamp),
            sample_mask=whole_number(call, "sample_mask", sample_mask),
            sample_shading=real_number(call, "min_sample_shading", min_sample_shading, 0, 1),
            alpha_to_coverage=switch(call, "alpha_to_coverage", alpha_to_coverage),
            alpha_to_one=switch(call, "alpha_to_one", alpha_to_one),
            blends=checked_blends(blend, formats),
            logic_op=None if logic_op is None else member(call, vk.LogicOp, logic_op),
            settings={key: checked_setting(call, key[0], value) for key, value in settings.items()},
            dynamic=frozenset(dynamic - _VIEWPORT - _SCISSOR),
            window=window,
        )
        for problem in combination_problems(stages):
            raise ValidationError(f"{call}: {problem}")
        has_inputs = render_pass is not None and any(each is not None for each in render_pass._inputs[facts.number])
        return GraphicsPipeline(self, stages, facts, has_inputs, layout, fixed, patches, robust_buffer_access, label)


def _as_list(call: str, name: str, one: _Item | None, several: Sequence[_Item] | None) -> Sequence[_Item] | None:
    if one is not None and several is not None:
        raise ValidationError(f"{call}: give either {name} or {name}s, not both.")
    return several if one is None else [one]
