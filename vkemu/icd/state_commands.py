"""The commands that bind objects and set dynamic state."""

from typing import Any

import vkemu.api as vk
from vkemu.icd.dispatch import entry_point
from vkemu.icd.structures import Struct
from vkemu.icd.values import rectangle, size_or_rest, viewport

# These methods take Vulkan's own parameters.
for _command, _method in {
    "vkCmdSetBlendConstants": vk.CommandBuffer.set_blend_constants,
    "vkCmdSetCullMode": vk.CommandBuffer.set_cull_mode,
    "vkCmdSetDepthBiasEnable": vk.CommandBuffer.set_depth_bias_enable,
    "vkCmdSetDepthBounds": vk.CommandBuffer.set_depth_bounds,
    "vkCmdSetDepthBoundsTestEnable": vk.CommandBuffer.set_depth_bounds_test_enable,
    "vkCmdSetDepthCompareOp": vk.CommandBuffer.set_depth_compare_op,
    "vkCmdSetDepthTestEnable": vk.CommandBuffer.set_depth_test_enable,
    "vkCmdSetDepthWriteEnable": vk.CommandBuffer.set_depth_write_enable,
    "vkCmdSetFrontFace": vk.CommandBuffer.set_front_face,
    "vkCmdSetLineWidth": vk.CommandBuffer.set_line_width,
    "vkCmdSetPrimitiveRestartEnable": vk.CommandBuffer.set_primitive_restart_enable,
    "vkCmdSetPrimitiveTopology": vk.CommandBuffer.set_primitive_topology,
    "vkCmdSetRasterizerDiscardEnable": vk.CommandBuffer.set_rasterizer_discard_enable,
    "vkCmdSetRayTracingPipelineStackSizeKHR": vk.CommandBuffer.set_ray_tracing_pipeline_stack_size,
    "vkCmdSetStencilTestEnable": vk.CommandBuffer.set_stencil_test_enable,
}.items():
    entry_point(_command)(_method)  # type: ignore[type-var]


@entry_point("vkCmdBindPipeline")
def bind_pipeline(commands: vk.CommandBuffer, _bind_point: int, pipeline: vk.Pipeline) -> None:
    commands.bind_pipeline(pipeline)


@entry_point("vkCmdBindDescriptorSets")
def bind_descriptor_sets(
    commands: vk.CommandBuffer,
    bind_point: vk.PipelineBindPoint,
    _layout: vk.PipelineLayout,
    first: int,
    sets: list[vk.DescriptorSet],
    offsets: list[int],
) -> None:
    commands.bind_descriptor_sets(*sets, first_set=first, dynamic_offsets=offsets, bind_point=bind_point)


@entry_point("vkCmdPushConstants")
def push_constants(
    commands: vk.CommandBuffer, _layout: vk.PipelineLayout, stages: vk.ShaderStage, offset: int, data: bytes
) -> None:
    commands.push_constants(data, offset=offset, stages=stages)


@entry_point("vkCmdBindIndexBuffer")
def bind_index_buffer(commands: vk.CommandBuffer, buffer: vk.Buffer, offset: int, index_type: vk.IndexType) -> None:
    commands.bind_index_buffer(buffer, index_type=index_type, offset=offset)


@entry_point("vkCmdBindVertexBuffers")
def bind_vertex_buffers(commands: vk.CommandBuffer, first: int, buffers: list[vk.Buffer], offsets: list[int]) -> None:
    commands.bind_vertex_buffers(*buffers, first_binding=first, offsets=offsets)


@entry_point("vkCmdBindVertexBuffers2")
def bind_vertex_buffers2(
    commands: vk.CommandBuffer,
    first: int,
    buffers: list[vk.Buffer],
    offsets: list[int],
    sizes: list[int],
    strides: list[int],
) -> None:
    lengths = [size_or_rest(each) for each in sizes]
    commands.bind_vertex_buffers(
        *buffers, first_binding=first, offsets=offsets, sizes=lengths or None, strides=strides or None
    )


@entry_point("vkCmdSetViewport")
def set_viewport(commands: vk.CommandBuffer, first: int, viewports: list[Struct]) -> None:
    for index, (x, y, width, height, near, far) in enumerate(map(viewport, viewports), first):
        commands.set_viewport(x, y, width, height, min_depth=near, max_depth=far, index=index)


@entry_point("vkCmdSetViewportWithCount")
def set_viewport_with_count(commands: vk.CommandBuffer, viewports: list[Struct]) -> None:
    commands.set_viewports(list(map(viewport, viewports)))


@entry_point("vkCmdSetScissor")
def set_scissor(commands: vk.CommandBuffer, first: int, scissors: list[Struct]) -> None:
    for index, each in enumerate(scissors, first):
        commands.set_scissor(*rectangle(each), index=index)


@entry_point("vkCmdSetScissorWithCount")
def set_scissor_with_count(commands: vk.CommandBuffer, scissors: list[Struct]) -> None:
    commands.set_scissors(list(map(rectangle, scissors)))


@entry_point("vkCmdSetDepthBias")
def set_depth_bias(commands: vk.CommandBuffer, constant: float, clamp: float, slope: float) -> None:
    commands.set_depth_bias(constant_factor=constant, slope_factor=slope, clamp=clamp)


@entry_point("vkCmdSetFragmentShadingRateKHR")
def set_fragment_shading_rate(commands: vk.CommandBuffer, size: Struct, combiner_ops: list[Any]) -> None:
    commands.set_fragment_shading_rate((size.width, size.height), combiner_ops=combiner_ops)


@entry_point("vkCmdSetStencilOp")
def set_stencil_op(
    commands: vk.CommandBuffer,
    faces: vk.StencilFace,
    fails: vk.StencilOp,
    passes: vk.StencilOp,
    fails_depth: vk.StencilOp,
    compare_op: vk.CompareOp,
) -> None:
    commands.set_stencil_op(
        compare_op=compare_op, fail_op=fails, depth_fail_op=fails_depth, pass_op=passes, faces=faces
    )


@entry_point("vkCmdSetStencilCompareMask")
def set_stencil_compare_mask(commands: vk.CommandBuffer, faces: vk.StencilFace, mask: int) -> None:
    commands.set_stencil_compare_mask(mask, faces=faces)


@entry_point("vkCmdSetStencilWriteMask")
def set_stencil_write_mask(commands: vk.CommandBuffer, faces: vk.StencilFace, mask: int) -> None:
    commands.set_stencil_write_mask(mask, faces=faces)


@entry_point("vkCmdSetStencilReference")
def set_stencil_reference(commands: vk.CommandBuffer, faces: vk.StencilFace, reference: int) -> None:
    commands.set_stencil_reference(reference, faces=faces)
