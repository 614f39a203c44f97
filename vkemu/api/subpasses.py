"""The descriptions that a render pass is made of."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TypeAlias

from vkemu.umd.vk import Access, AttachmentLoadOp, AttachmentStoreOp, Format, ImageLayout, PipelineStage, ResolveMode


@dataclass(frozen=True)
class Attachment:
    """A layout that is None means the one for an attachment of this kind; at the start, UNDEFINED unless it loads.

    Stencil has the ops and layouts of depth unless it is given its own.
    """

    format: Format
    _: KW_ONLY
    load_op: AttachmentLoadOp = AttachmentLoadOp.CLEAR
    store_op: AttachmentStoreOp = AttachmentStoreOp.STORE
    initial_layout: ImageLayout | None = None
    final_layout: ImageLayout | None = None
    samples: int = 1
    stencil_load_op: AttachmentLoadOp | None = None
    stencil_store_op: AttachmentStoreOp | None = None
    stencil_initial_layout: ImageLayout | None = None
    stencil_final_layout: ImageLayout | None = None
    may_alias: bool = False


@dataclass(frozen=True)
class AttachmentReference:
    """An attachment's index, with its layout in a subpass.

    The index alone means the optimal layout for that use, or GENERAL if the subpass both draws to it and reads it.
    """

    attachment: int
    layout: ImageLayout | None = None
    _: KW_ONLY
    stencil_layout: ImageLayout | None = None


Reference: TypeAlias = AttachmentReference | int | None  # None is an unused slot.


@dataclass(frozen=True, kw_only=True)
class Subpass:
    """`colors` take the fragment shader's locations, and `inputs` its `input_attachment_index`es, in order.

    `resolves` is empty, or has a slot for each of `colors`. Each texel of `shading_rate` gives the rate of so many
    pixels, as in a `ShadingRateAttachment`; it can have no other use in the pass.
    """

    colors: Sequence[Reference] = ()
    depth_stencil: Reference = None
    inputs: Sequence[Reference] = ()
    resolves: Sequence[Reference] = ()
    depth_stencil_resolve: Reference = None
    depth_resolve_mode: ResolveMode = ResolveMode.SAMPLE_ZERO
    stencil_resolve_mode: ResolveMode = ResolveMode.SAMPLE_ZERO
    preserve: Sequence[int] = ()
    view_mask: int = 0
    shading_rate: Reference = None
    shading_rate_texel_size: Sequence[int] = (8, 8)


@dataclass(frozen=True)
class SubpassDependency:
    """A barrier between two subpasses. A subpass that is None is the work outside the pass.

    Stages that are None are all of that work, or a subpass's fragment stages.
    """

    src_subpass: int | None
    dst_subpass: int | None
    _: KW_ONLY
    src_stage: PipelineStage | None = None
    src_access: Access = Access.MEMORY_WRITE
    dst_stage: PipelineStage | None = None
    dst_access: Access = Access.MEMORY_READ | Access.MEMORY_WRITE
    by_region: bool = False
