"""Render passes of both generations, framebuffers, and dynamic rendering."""

from collections.abc import Sequence
from typing import Any

import vkemu.api as vk
from vkemu.errors import ValidationError
from vkemu.icd.dispatch import entry_point
from vkemu.icd.objects import LogicalDevice
from vkemu.icd.registry import VK
from vkemu.icd.structures import Pointer, Struct, find
from vkemu.icd.values import clear_color, is_color, rectangle


def _extension(structure: Struct, name: str) -> Struct | None:
    """The first generation's structures have no pNext."""
    return find(structure, name) if hasattr(structure, "pNext") else None


@entry_point("vkCreateRenderPass", "vkCreateRenderPass2")
def create_render_pass(device: LogicalDevice, info: Struct) -> vk.RenderPass:
    multiview = find(info, "VkRenderPassMultiviewCreateInfo")
    masks = (multiview and multiview.pViewMasks) or [getattr(each, "viewMask", 0) for each in info.pSubpasses]
    return device.api.create_render_pass(
        [_attachment(each) for each in info.pAttachments],
        subpasses=[_subpass(each, mask) for each, mask in zip(info.pSubpasses, masks, strict=True)],
        dependencies=[_dependency(each) for each in info.pDependencies],
    )


def _attachment(given: Struct) -> vk.Attachment:
    stencil = _extension(given, "VkAttachmentDescriptionStencilLayout")
    return vk.Attachment(
        vk.Format(given.format),
        samples=given.samples,
        load_op=vk.AttachmentLoadOp(given.loadOp),
        store_op=vk.AttachmentStoreOp(given.storeOp),
        stencil_load_op=vk.AttachmentLoadOp(given.stencilLoadOp),
        stencil_store_op=vk.AttachmentStoreOp(given.stencilStoreOp),
        initial_layout=vk.ImageLayout(given.initialLayout),
        final_layout=vk.ImageLayout(given.finalLayout),
        stencil_initial_layout=stencil and vk.ImageLayout(stencil.stencilInitialLayout),
        stencil_final_layout=stencil and vk.ImageLayout(stencil.stencilFinalLayout),
        may_alias=bool(given.flags & VK.ATTACHMENT_DESCRIPTION_MAY_ALIAS_BIT),
    )


def _reference(given: Struct | None) -> vk.AttachmentReference | None:
    if given is None or given.attachment == VK.ATTACHMENT_UNUSED:
        return None
    stencil = _extension(given, "VkAttachmentReferenceStencilLayout")
    stencil_layout = stencil and vk.ImageLayout(stencil.stencilLayout)
    return vk.AttachmentReference(given.attachment, vk.ImageLayout(given.layout), stencil_layout=stencil_layout)


def _subpass(given: Struct, view_mask: int) -> vk.Subpass:
    options: dict[str, Any] = {}
    resolve = _extension(given, "VkSubpassDescriptionDepthStencilResolve")
    if resolve and (target := _reference(resolve.pDepthStencilResolveAttachment)):
        modes = {"depth_resolve_mode": resolve.depthResolveMode, "stencil_resolve_mode": resolve.stencilResolveMode}
        options = {"depth_stencil_resolve": target, **modes}
    rates = _extension(given, "VkFragmentShadingRateAttachmentInfoKHR")
    if rates and (reference := _reference(rates.pFragmentShadingRateAttachment)):
        options |= {"shading_rate": reference, "shading_rate_texel_size": _texel_size(rates)}
    return vk.Subpass(
        colors=[_reference(each) for each in given.pColorAttachments],
        depth_stencil=_reference(given.pDepthStencilAttachment),
        inputs=[_reference(each) for each in given.pInputAttachments],
        resolves=[_reference(each) for each in given.pResolveAttachments],
        preserve=given.pPreserveAttachments,
        view_mask=view_mask,
        **options,
    )


def _texel_size(rates: Struct) -> tuple[int, int]:
    return rates.shadingRateAttachmentTexelSize.width, rates.shadingRateAttachmentTexelSize.height


def _dependency(given: Struct) -> vk.SubpassDependency:
    masks = _extension(given, "VkMemoryBarrier2") or given
    source, destination = (
        None if each == VK.SUBPASS_EXTERNAL else each for each in (given.srcSubpass, given.dstSubpass)
    )
    return vk.SubpassDependency(
        source,
        destination,
        src_stage=vk.PipelineStage(masks.srcStageMask),
        src_access=vk.Access(masks.srcAccessMask),
        dst_stage=vk.PipelineStage(masks.dstStageMask),
        dst_access=vk.Access(masks.dstAccessMask),
        by_region=bool(given.dependencyFlags & VK.DEPENDENCY_BY_REGION_BIT),
    )


@entry_point("vkGetRenderAreaGranularity")
def get_granularity(_device: LogicalDevice, _render_pass: vk.RenderPass, out: Pointer) -> None:
    out[0].width = out[0].height = 1


@entry_point("vkCreateFramebuffer")
def create_framebuffer(device: LogicalDevice, info: Struct) -> vk.Framebuffer:
    views = None if info.flags & VK.FRAMEBUFFER_CREATE_IMAGELESS_BIT else info.pAttachments
    return device.api.create_framebuffer(info.renderPass, views, size=(info.width, info.height), layers=info.layers)


def _clear_value(value: Struct, format: vk.Format) -> Sequence[float]:
    if is_color(format):
        return clear_color(value.color, format)
    return value.depthStencil.depth, value.depthStencil.stencil


@entry_point("vkCmdBeginRenderPass", "vkCmdBeginRenderPass2")
def begin_render_pass(commands: vk.CommandBuffer, info: Struct, _contents: object) -> None:
    render_pass, framebuffer, views = info.renderPass, info.framebuffer, None
    if framebuffer.imageless:
        given = find(info, "VkRenderPassAttachmentBeginInfo")
        views = given.pAttachments if given else []
    pairs = zip(info.pClearValues, render_pass.attachments, strict=False)
    commands.begin_render_pass(
        framebuffer,
        clear_values=[_clear_value(value, attachment.format) for value, attachment in pairs],
        area=rectangle(info.renderArea),
        render_pass=render_pass,
        views=views,
    )


@entry_point("vkCmdNextSubpass", "vkCmdNextSubpass2")
def next_subpass(commands: vk.CommandBuffer, *_contents: object) -> None:
    commands.next_subpass()


@entry_point("vkCmdEndRenderPass", "vkCmdEndRenderPass2")
def end_render_pass(commands: vk.CommandBuffer, *_info: object) -> None:
    commands.end_render_pass()


def _rendering_attachment(given: Struct | None) -> vk.RenderingAttachment | None:
    if given is None or (view := given.imageView) is None:
        return None
    target = given.resolveImageView if given.resolveMode else None
    return vk.RenderingAttachment(
        view,
        layout=vk.ImageLayout(given.imageLayout),
        load_op=vk.AttachmentLoadOp(given.loadOp),
        store_op=vk.AttachmentStoreOp(given.storeOp),
        clear_value=_clear_value(given.clearValue, view.format),
        resolve_view=target,
        resolve_layout=target and vk.ImageLayout(given.resolveImageLayout),
        resolve_mode=target and vk.ResolveMode(given.resolveMode),
    )


def _rate_attachment(info: Struct) -> vk.ShadingRateAttachment | None:
    given = find(info, "VkRenderingFragmentShadingRateAttachmentInfoKHR")
    if given is None or (view := given.imageView) is None:
        return None
    return vk.ShadingRateAttachment(view, _texel_size(given), layout=vk.ImageLayout(given.imageLayout))


@entry_point("vkCmdBeginRendering")
def begin_rendering(commands: vk.CommandBuffer, info: Struct) -> None:
    commands.begin_rendering(
        colors=[_rendering_attachment(each) for each in info.pColorAttachments],
        depth=_rendering_attachment(info.pDepthAttachment),
        stencil=_rendering_attachment(info.pStencilAttachment),
        area=rectangle(info.renderArea),
        layers=info.layerCount,
        view_mask=info.viewMask,
        suspending=bool(info.flags & VK.RENDERING_SUSPENDING_BIT),
        resuming=bool(info.flags & VK.RENDERING_RESUMING_BIT),
        shading_rate=_rate_attachment(info),
    )


@entry_point("vkCmdEndRendering")
def end_rendering(commands: vk.CommandBuffer) -> None:
    commands.end_rendering()


@entry_point("vkCmdClearAttachments")
def clear_attachments(commands: vk.CommandBuffer, attachments: list[Struct], rects: list[Struct]) -> None:
    if (formats := commands.rendering_formats) is None:
        raise ValidationError(f"this must be inside a render pass, in {commands}.")
    colors, depth, stencil = {}, None, None
    for each in attachments:
        if each.aspectMask & vk.ImageAspect.COLOR and each.colorAttachment != VK.ATTACHMENT_UNUSED:
            format = dict(enumerate(formats.colors)).get(each.colorAttachment) or vk.Format.R32G32B32A32_SFLOAT
            colors[each.colorAttachment] = clear_color(each.clearValue.color, format)
        if each.aspectMask & vk.ImageAspect.DEPTH:
            depth = each.clearValue.depthStencil.depth
        if each.aspectMask & vk.ImageAspect.STENCIL:
            stencil = each.clearValue.depthStencil.stencil
    for each in rects:
        commands.clear_attachments(
            colors=colors,
            depth=depth,
            stencil=stencil,
            region=rectangle(each.rect),
            base_array_layer=each.baseArrayLayer,
            layer_count=each.layerCount,
        )
