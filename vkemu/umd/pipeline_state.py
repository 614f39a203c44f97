"""Descriptions of a graphics pipeline's fixed-function state."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from vkemu.umd.vk import (
    BlendFactor,
    BlendOp,
    ColorComponent,
    CompareOp,
    CullMode,
    Format,
    FrontFace,
    PrimitiveTopology,
    VertexInputRate,
)

_ALL_COMPONENTS = ColorComponent.R | ColorComponent.G | ColorComponent.B | ColorComponent.A


@dataclass(frozen=True)
class VertexAttribute:
    location: int
    format: Format
    offset: int = 0


@dataclass(frozen=True)
class VertexBinding:
    """The layout of one vertex buffer. Its binding number is its place in the pipeline's list."""

    stride: int
    attributes: Sequence[VertexAttribute]
    _: KW_ONLY
    input_rate: VertexInputRate = VertexInputRate.VERTEX


@dataclass(frozen=True, kw_only=True)
class DepthTest:
    compare_op: CompareOp = CompareOp.LESS
    write: bool = True


@dataclass(frozen=True, kw_only=True)
class Blend:
    """How one colour attachment takes fragments. `Blend()` lays them over it by their alpha."""

    enable: bool = True
    src_color: BlendFactor = BlendFactor.SRC_ALPHA
    dst_color: BlendFactor = BlendFactor.ONE_MINUS_SRC_ALPHA
    color_op: BlendOp = BlendOp.ADD
    src_alpha: BlendFactor = BlendFactor.ONE
    dst_alpha: BlendFactor = BlendFactor.ONE_MINUS_SRC_ALPHA
    alpha_op: BlendOp = BlendOp.ADD
    write_mask: ColorComponent = _ALL_COMPONENTS


@dataclass(frozen=True)
class FixedState:
    vertex_bindings: Sequence[VertexBinding]
    topology: PrimitiveTopology
    cull_mode: CullMode
    front_face: FrontFace
    depth_test: DepthTest | None
    blends: Sequence[Blend]
    blend_constants: Sequence[float]
