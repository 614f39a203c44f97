"""Graphics pipelines. State that Vulkan says is ignored may be rubbish, pointers included, so it is never read."""

import sys
from functools import partial
from typing import Any

import vkemu.api as vk
from vkemu.api import DynamicState as Dynamic
from vkemu.errors import ValidationError
from vkemu.icd.dispatch import entry_point
from vkemu.icd.objects import LogicalDevice
from vkemu.icd.pipelines import create_each, is_robust, shader_of
from vkemu.icd.structures import Pointer, Struct, array_reader, find
from vkemu.icd.values import rectangle, rendering_formats, viewport

Options = dict[str, Any]  # Arguments of `create_graphics_pipeline`.

_STAGES = {
    each: str(each.name).lower() for each in vk.ShaderStage.ALL_GRAPHICS | vk.ShaderStage.TASK | vk.ShaderStage.MESH
}
_CONSTANT_FACTORS = {each for each in vk.BlendFactor if "CONSTANT" in each.name}
_ARGUMENT_OF = {  # Those that are simply left out when they are dynamic.
    Dynamic.PRIMITIVE_RESTART_ENABLE: "primitive_restart",
    Dynamic.RASTERIZER_DISCARD_ENABLE: "rasterizer_discard",
    Dynamic.CULL_MODE: "cull_mode",
    Dynamic.FRONT_FACE: "front_face",
    Dynamic.LINE_WIDTH: "line_width",
    Dynamic.BLEND_CONSTANTS: "blend_constants",
}


@entry_point("vkCreateGraphicsPipelines")
def create_graphics_pipelines(device: LogicalDevice, _cache: object, infos: list[Struct], out: Pointer) -> int:
    return create_each("vkCreateGraphicsPipelines", infos, out, partial(_make, device))


def _make(device: LogicalDevice, info: Struct) -> vk.Pipeline:
    dynamic = set(map(Dynamic, info.pDynamicState.pDynamicStates)) if info.pDynamicState else set()
    target, color_slots, has_depth_stencil = _target(info)
    options = _shaders(info) | target
    if "vertex" in options:
        options |= _vertex_input(device, info, dynamic)
    if "tessellation_control" in options:
        options |= _tessellation(info.pTessellationState)
    options |= _rasterisation(info.pRasterizationState, dynamic)
    if not options["rasterizer_discard"] or Dynamic.RASTERIZER_DISCARD_ENABLE in dynamic:
        options |= _viewport(info.pViewportState, dynamic) | _multisampling(info.pMultisampleState)
        if Dynamic.FRAGMENT_SHADING_RATE not in dynamic:
            options |= _shading_rate(find(info, "VkPipelineFragmentShadingRateStateCreateInfoKHR"))
        if has_depth_stencil and info.pDepthStencilState:
            options |= _depth_stencil(info.pDepthStencilState, dynamic)
        if any(each is not None for each in color_slots) and info.pColorBlendState:
            options |= _blending(info.pColorBlendState, len(color_slots))
    for state in dynamic & _ARGUMENT_OF.keys():
        options.pop(_ARGUMENT_OF[state], None)
    return device.api.create_graphics_pipeline(
        layout=info.layout, dynamic_state=dynamic, robust_buffer_access=is_robust(device), **options
    )


def _shaders(info: Struct) -> Options:
    shaders: Options = {}
    for each in info.pStages:
        if each.stage not in _STAGES:
            raise ValidationError(f"pStages has the stage {each.stage:#x}, which is not one stage of graphics.")
        if (name := _STAGES[each.stage]) in shaders:
            raise ValidationError(f"pStages has two {name.replace('_', ' ')} shaders.")
        shaders[name] = shader_of(each)
    return shaders


def _target(info: Struct) -> tuple[Options, list[object], bool]:
    """With its colour slots, and whether it has depth or stencil."""
    if render_pass := info.renderPass:
        if info.subpass >= len(render_pass.subpasses):
            raise ValidationError(f"{render_pass} has no subpass {info.subpass}.")
        subpass = render_pass.subpasses[info.subpass]
        options = {"render_pass": render_pass, "subpass": info.subpass}
        return options, list(subpass.colors), subpass.depth_stencil is not None
    given = find(info, "VkPipelineRenderingCreateInfo")
    formats = rendering_formats(given) if given else vk.RenderingFormats()
    return {"rendering": formats}, list(formats.colors), bool(formats.depth or formats.stencil)


def _vertex_input(device: LogicalDevice, info: Struct, dynamic: set[Dynamic]) -> Options:
    state, assembly = info.pVertexInputState, info.pInputAssemblyState
    described = {each.binding: each for each in state.pVertexBindingDescriptions}
    if (last := max(described, default=-1)) >= device.api.limits["maxVertexInputBindings"]:
        raise ValidationError(f"vertex binding {last} is beyond maxVertexInputBindings.")
    bindings = [vk.VertexBinding(0, [])] * (last + 1)
    for number, binding in described.items():
        attributes = [
            vk.VertexAttribute(each.location, each.format, each.offset)
            for each in state.pVertexAttributeDescriptions
            if each.binding == number
        ]
        stride = 0 if Dynamic.VERTEX_INPUT_BINDING_STRIDE in dynamic else binding.stride
        bindings[number] = vk.VertexBinding(stride, attributes, input_rate=binding.inputRate)
    return {
        "vertex_bindings": bindings,
        "topology": assembly.topology,
        "primitive_restart": assembly.primitiveRestartEnable,
    }


def _tessellation(state: Struct | None) -> Options:
    if not state:
        raise ValidationError("there are tessellation shaders, but pTessellationState is null.")
    origin = find(state, "VkPipelineTessellationDomainOriginStateCreateInfo")
    return {"patch_control_points": state.patchControlPoints} | (
        {"domain_origin": origin.domainOrigin} if origin else {}
    )


def _rasterisation(state: Struct, dynamic: set[Dynamic]) -> Options:
    bias = None
    if state.depthBiasEnable or Dynamic.DEPTH_BIAS_ENABLE in dynamic:
        factors = {
            "constant_factor": state.depthBiasConstantFactor,
            "slope_factor": state.depthBiasSlopeFactor,
            "clamp": state.depthBiasClamp,
        }
        bias = vk.DepthBias() if Dynamic.DEPTH_BIAS in dynamic else vk.DepthBias(**factors)
    return {
        "rasterizer_discard": state.rasterizerDiscardEnable,
        "polygon_mode": state.polygonMode,
        "cull_mode": state.cullMode,
        "front_face": state.frontFace,
        "line_width": state.lineWidth,
        "depth_clamp": state.depthClampEnable,
        "depth_bias": bias,
    }


def _viewport(state: Struct, dynamic: set[Dynamic]) -> Options:
    options: Options = {}
    if dynamic.isdisjoint((Dynamic.VIEWPORT, Dynamic.VIEWPORT_WITH_COUNT)):
        options["viewports"] = list(map(viewport, state.pViewports))
    if dynamic.isdisjoint((Dynamic.SCISSOR, Dynamic.SCISSOR_WITH_COUNT)):
        options["scissors"] = list(map(rectangle, state.pScissors))
    return options


def _multisampling(state: Struct) -> Options:
    (mask,) = array_reader("uint32_t")(state.pSampleMask, 1) or [0xFFFFFFFF]
    return {
        "samples": state.rasterizationSamples,
        "sample_mask": mask,
        # Even with a fraction of zero, turning it on rules coarse shading out.
        "min_sample_shading": state.minSampleShading or sys.float_info.min if state.sampleShadingEnable else 0.0,
        "alpha_to_coverage": state.alphaToCoverageEnable,
        "alpha_to_one": state.alphaToOneEnable,
    }


def _shading_rate(state: Struct | None) -> Options:
    if state is None:
        return {}
    size = state.fragmentSize.width, state.fragmentSize.height
    return {"shading_rate": vk.ShadingRate(size, combiner_ops=list(state.combinerOps))}


def _depth_stencil(state: Struct, dynamic: set[Dynamic]) -> Options:
    """A test that may be turned on later needs the rest of its state now."""
    options: Options = {}
    if state.depthTestEnable or Dynamic.DEPTH_TEST_ENABLE in dynamic:
        compare_op = vk.CompareOp.LESS if Dynamic.DEPTH_COMPARE_OP in dynamic else state.depthCompareOp
        options["depth_test"] = vk.DepthTest(compare_op=compare_op, write=bool(state.depthWriteEnable))
    if state.depthBoundsTestEnable or Dynamic.DEPTH_BOUNDS_TEST_ENABLE in dynamic:
        bounds = state.minDepthBounds, state.maxDepthBounds
        options["depth_bounds"] = (0, 1) if Dynamic.DEPTH_BOUNDS in dynamic else bounds
    if state.stencilTestEnable or Dynamic.STENCIL_TEST_ENABLE in dynamic:
        options["stencil_test"] = [_stencil_face(each, dynamic) for each in (state.front, state.back)]
    return options


def _stencil_face(face: Struct, dynamic: set[Dynamic]) -> vk.StencilTest:
    operations = {
        "compare_op": face.compareOp,
        "fail_op": face.failOp,
        "depth_fail_op": face.depthFailOp,
        "pass_op": face.passOp,
    }
    return vk.StencilTest(
        reference=face.reference,
        compare_mask=face.compareMask,
        write_mask=face.writeMask,
        **({} if Dynamic.STENCIL_OP in dynamic else operations),
    )


def _blending(state: Struct, slots: int) -> Options:
    blends = [
        vk.Blend(
            enable=bool(each.blendEnable),
            src_color=each.srcColorBlendFactor,
            dst_color=each.dstColorBlendFactor,
            color_op=each.colorBlendOp,
            src_alpha=each.srcAlphaBlendFactor,
            dst_alpha=each.dstAlphaBlendFactor,
            alpha_op=each.alphaBlendOp,
            write_mask=each.colorWriteMask,
        )
        for each in state.pAttachments[:slots]
    ]
    factors = {
        factor
        for each in blends
        if each.enable
        for factor in (each.src_color, each.dst_color, each.src_alpha, each.dst_alpha)
    }
    return {
        "blend": blends,
        "blend_constants": list(state.blendConstants) if factors & _CONSTANT_FACTORS else [0] * 4,
        "logic_op": state.logicOp if state.logicOpEnable else None,
    }
