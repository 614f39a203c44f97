"""Descriptions of a graphics pipeline's fixed-function state."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias

from vkemu.umd.stage_state import ShaderStages
from vkemu.umd.vk import (
    BlendFactor,
    BlendOp,
    ColorComponent,
    CompareOp,
    DynamicState,
    Format,
    FragmentShadingRateCombinerOp,
    LogicOp,
    PolygonMode,
    StencilOp,
    VertexInputRate,
)
from vkemu.umd.window import Window

_ALL_COMPONENTS = ColorComponent.R | ColorComponent.G | ColorComponent.B | ColorComponent.A

# One value that may be dynamic. The number is a stencil face (front is 0), a vertex binding, or else 0.
Setting: TypeAlias = tuple[DynamicState, int]
Settings: TypeAlias = Mapping[Setting, Any]
# A pipeline with a mesh shader has none of these, so binding it leaves them as they were set.
VERTEX_INPUT_STATES = frozenset(
    {DynamicState.VERTEX_INPUT_BINDING_STRIDE, DynamicState.PRIMITIVE_TOPOLOGY, DynamicState.PRIMITIVE_RESTART_ENABLE}
)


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
class DepthBias:
    """Moves a polygon by so many steps of the depth format, plus so many times its slope. A clamp of 0 is none."""

    constant_factor: float = 0.0
    slope_factor: float = 0.0
    clamp: float = 0.0


@dataclass(frozen=True, kw_only=True)
class StencilTest:
    """For one face. A sample passes if `reference & compare_mask` compares so with `stored & compare_mask`."""

    compare_op: CompareOp = CompareOp.ALWAYS
    fail_op: StencilOp = StencilOp.KEEP
    depth_fail_op: StencilOp = StencilOp.KEEP
    pass_op: StencilOp = StencilOp.KEEP
    reference: int = 0
    compare_mask: int = 0xFF
    write_mask: int = 0xFF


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
class ShadingRate:
    """The width and height, in pixels, that one run of the fragment shader serves.

    The first op combines that with a primitive's rate, and must be KEEP. The second combines it with the attachment's.
    """

    fragment_size: Sequence[int] = (1, 1)
    _: KW_ONLY
    combiner_ops: Sequence[FragmentShadingRateCombinerOp] = (FragmentShadingRateCombinerOp.KEEP,) * 2


@dataclass(frozen=True, kw_only=True)
class RenderingFormats:
    """What a pipeline or a secondary command buffer must know of the attachments of `begin_rendering`.

    None is an unused slot. Without `samples`, a pipeline's own argument says; the default is 1.
    """

    colors: Sequence[Format | None] = ()
    depth: Format | None = None
    stencil: Format | None = None
    samples: int | None = None
    view_mask: int = 0


@dataclass(frozen=True, kw_only=True)
class FixedState:
    """A pipeline's state, checked. Where a setting is dynamic, its value here stands in until one is set."""

    formats: RenderingFormats
    samples: int
    vertex_bindings: Sequence[VertexBinding]
    polygon_mode: PolygonMode
    depth_clamp: bool
    sample_mask: int
    sample_shading: float
    alpha_to_coverage: bool
    alpha_to_one: bool
    blends: Sequence[Blend]
    logic_op: LogicOp | None
    settings: Settings
    dynamic: frozenset[DynamicState]
    window: Window  # Its viewports and its scissors are dynamic unless it has some.
    stages: ShaderStages | None = None  # Known once the shaders have been read.
