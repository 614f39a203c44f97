"""A draw as the units see it: its state, its routines, and the keys that choose those."""

from enum import IntEnum
from typing import Annotated

from vkemu.hw.spec import packets
from vkemu.hw.spec.binary import Varyings
from vkemu.hw.spec.formats import TexelFormat
from vkemu.hw.spec.layout import F32, I32, I64, U8, U32, Address, Struct
from vkemu.hw.spec.limits import MAX_COLOR_TARGETS, MAX_VERTEX_BUFFERS, USER_DATA_WORDS
from vkemu.hw.spec.state import BlendState, BufferRange, DepthStencilState, Rectangle, Resolve, ViewportTransform


class ExportKey(Struct):
    varyings: Varyings
    point_size: U8
    layer: U8
    clip_distances: U8
    cull_distances: U8
    clamp_depth: U8


class Tests(Struct):
    """The depth and stencil tests that one routine makes. All zero is none."""

    depth_format: TexelFormat
    has_stencil: U8
    state: DepthStencilState


class ScanKey(Struct):
    samples: U8
    sample_mask: U8
    queues: U8  # Whether there is a shader to queue quads for.
    hiz: U8  # Reject blocks that cannot pass this `Compare`; 0 not to.
    hiz_format: TexelFormat
    tests: Tests


class InterpolateKey(Struct):
    varyings: Varyings
    samples: U8
    per_sample: U8
    for_late_tests: U8


class LateKey(Struct):
    samples: U8
    exports_depth: U8
    exports_mask: U8
    alpha_to_coverage: U8
    tests: Tests


class BlendKey(Struct):
    format: TexelFormat
    target: U8
    alpha_to_one: U8
    state: BlendState


class SpreadKey(Struct):
    outputs: U32
    exports_depth: U8


class ResolveKey(Struct):
    format: TexelFormat
    samples: U8
    mode: Resolve


class DepthPath(IntEnum):
    """When a draw's depth and stencil are tested, and why."""

    NO_TEST = 0
    EARLY = 1
    EARLY_BY_REQUEST = 2
    LATE_FOR_DEPTH_EXPORT = 3
    LATE_FOR_SIDE_EFFECTS = 4
    LATE_FOR_DISCARD = 5


class RatePath(IntEnum):
    """Where a draw's shading rate comes from, or why it is 1x1 after all."""

    NOT_ASKED = 0
    FIXED = 1
    FROM_ATTACHMENT = 2
    FINE_FOR_SAMPLE_SHADING = 3
    FINE_FOR_SAMPLE_MASK = 4


class Pipeline(Struct):
    """The routines for the current state, and what follows from it. A routine that is not needed is 0."""

    run_slice: Address  # Unless it is 0, this unit does the geometry, and the next is the `StageState`.
    stages: Address
    vertex_fetch: Address
    vertex_shader: Address
    vertex_export: Address
    set_up: Address
    scan: Address
    interpolate: Address
    fragment_shader: Address
    late_tests: Address
    resolve: Address
    shade_coarse: Address  # With this unit, `interpolate` gives only what the late tests and blending need.
    interpolate_coarse: Address
    spread: Address
    rates: I64  # The rate for each texel that the attachment can hold, four bits each. The first, if there is none.
    blend_count: I64
    blends: Annotated[list[Address], MAX_COLOR_TARGETS]
    blend_targets: Annotated[list[U8], MAX_COLOR_TARGETS]  # The output location of each blend routine.
    vertex_stride: I32  # Bytes of a shaded vertex's varyings.
    clip_planes: I32
    step: U8  # These two are as in `Assembly`.
    span: U8
    corners: U8  # Of a primitive that comes to set-up.
    clip_distances: U8
    exports_layer: U8
    weight: U8  # How much of a chunk's load one primitive is, by how many pieces it could become.
    depth_path: U8  # A `DepthPath`.
    writes_aspects: U8  # Bit 0 for depth, and bit 1 for stencil.
    uses_hiz: U8
    per_sample: U8
    rate_path: U8  # A `RatePath`.
    finds_centroids: U8  # Of coarse fragments.
    counts_late: U8  # The shader decides which samples an occlusion query counts.
    is_deferrable: U8  # Shading can wait, and need not happen if the result is overwritten.
    is_opaque: U8  # It overwrites every colour of the samples that pass early Z.
    depth_step: F32  # The unit of depth bias; 0 for floats, where it depends on the primitive.


class Operation(IntEnum):
    """Clears and resolves inside a pass keep their order among draws by going down the pipeline as rectangles."""

    DRAW = 0
    CLEAR = 1
    RESOLVE = 2


class DrawState(Struct):
    """All that a draw needs after the command processor has moved on."""

    pipeline: Pipeline
    draw: packets.Draw
    epoch: U32  # A new subpass or a barrier starts another. A tile's shading is not deferred across that.
    operation: U8  # An `Operation`.
    source: U8  # The attachments of an operation.
    destination: U8
    texel: Annotated[list[U8], 16]
    bounds: Rectangle  # The scissor within the pass's area.
    visible: Rectangle  # The viewport's first and last pixels.
    subpass: packets.BeginSubpass
    queries: packets.SetQueries
    raster: packets.SetRasterState
    depth_stencil: packets.SetDepthStencil
    indices: packets.SetIndexBuffer
    shading_rate: packets.SetShadingRate
    rate_attachment: packets.SetRateAttachment
    viewport: ViewportTransform
    depth_range: Annotated[list[F32], 2]  # What depths are clamped to.
    blend_constant: Annotated[list[F32], 4]
    user_data: Annotated[list[U32], USER_DATA_WORDS]
    vertex_buffers: Annotated[list[BufferRange], MAX_VERTEX_BUFFERS]
