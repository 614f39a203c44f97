"""The fixed-function state that packets carry."""

from enum import IntEnum
from typing import Annotated

from vkemu.hw.spec.compression import Metadata
from vkemu.hw.spec.formats import TexelFormat
from vkemu.hw.spec.layout import F32, U8, U16, U32, Address, Struct
from vkemu.hw.spec.limits import MAX_VERTEX_ATTRIBUTES


class Topology(IntEnum):
    POINT_LIST = 0
    LINE_LIST = 1
    LINE_STRIP = 2
    TRIANGLE_LIST = 3
    TRIANGLE_STRIP = 4
    TRIANGLE_FAN = 5
    LINE_LIST_WITH_ADJACENCY = 6
    LINE_STRIP_WITH_ADJACENCY = 7
    TRIANGLE_LIST_WITH_ADJACENCY = 8
    TRIANGLE_STRIP_WITH_ADJACENCY = 9
    PATCH_LIST = 10


class Fill(IntEnum):
    FILL = 0
    LINE = 1
    POINT = 2


class Compare(IntEnum):
    """Bit 0 passes on less, bit 1 on equal and bit 2 on greater."""

    NEVER = 0
    LESS = 1
    EQUAL = 2
    LESS_OR_EQUAL = 3
    GREATER = 4
    NOT_EQUAL = 5
    GREATER_OR_EQUAL = 6
    ALWAYS = 7


class Factor(IntEnum):
    ZERO = 0
    ONE = 1
    SRC_COLOR = 2
    ONE_MINUS_SRC_COLOR = 3
    DST_COLOR = 4
    ONE_MINUS_DST_COLOR = 5
    SRC_ALPHA = 6
    ONE_MINUS_SRC_ALPHA = 7
    DST_ALPHA = 8
    ONE_MINUS_DST_ALPHA = 9
    CONSTANT_COLOR = 10
    ONE_MINUS_CONSTANT_COLOR = 11
    CONSTANT_ALPHA = 12
    ONE_MINUS_CONSTANT_ALPHA = 13
    SRC_ALPHA_SATURATE = 14
    SRC1_COLOR = 15  # The second source is what the shader exports to location 1.
    ONE_MINUS_SRC1_COLOR = 16
    SRC1_ALPHA = 17
    ONE_MINUS_SRC1_ALPHA = 18


class Combine(IntEnum):
    ADD = 0
    SUBTRACT = 1
    REVERSE_SUBTRACT = 2
    MIN = 3
    MAX = 4


class Logic(IntEnum):
    """A truth table. Bits 0 to 3 are the results for source and destination 11, 10, 01 and 00."""

    CLEAR = 0
    AND = 1
    AND_REVERSE = 2
    COPY = 3
    AND_INVERTED = 4
    NO_OP = 5
    XOR = 6
    OR = 7
    NOR = 8
    EQUIVALENT = 9
    INVERT = 10
    OR_REVERSE = 11
    COPY_INVERTED = 12
    OR_INVERTED = 13
    NAND = 14
    SET = 15


class StencilAction(IntEnum):
    KEEP = 0
    ZERO = 1
    REPLACE = 2
    INCREMENT_AND_CLAMP = 3
    DECREMENT_AND_CLAMP = 4
    INVERT = 5
    INCREMENT_AND_WRAP = 6
    DECREMENT_AND_WRAP = 7


class Load(IntEnum):
    LOAD = 0
    CLEAR = 1
    DONT_CARE = 2


class Resolve(IntEnum):
    SAMPLE_ZERO = 0
    AVERAGE = 1
    MIN = 2
    MAX = 3


class Statistic(IntEnum):
    """The 64-bit counters of a pipeline-statistics query, in the order that they have in memory."""

    INPUT_ASSEMBLY_VERTICES = 0
    INPUT_ASSEMBLY_PRIMITIVES = 1
    VERTEX_SHADER_INVOCATIONS = 2
    GEOMETRY_SHADER_INVOCATIONS = 3
    GEOMETRY_SHADER_PRIMITIVES = 4
    CLIPPING_INVOCATIONS = 5
    CLIPPING_PRIMITIVES = 6
    FRAGMENT_SHADER_INVOCATIONS = 7
    TESSELLATION_CONTROL_SHADER_PATCHES = 8
    TESSELLATION_EVALUATION_SHADER_INVOCATIONS = 9
    COMPUTE_SHADER_INVOCATIONS = 10


class Rectangle(Struct):
    """In pixels. `right` and `bottom` are exclusive."""

    left: U16
    top: U16
    right: U16
    bottom: U16


class Surface(Struct):
    """One tiled mip level."""

    address: Address
    width: U16
    height: U16
    format: TexelFormat
    metadata: Metadata = Metadata.NONE  # What lies after the texels of each slice.
    compressed: U8 = 0  # Whether the metadata is in use. If not, it is all zero and stays so.


class Attachment(Struct):
    """One plane of an image: colour, depth or stencil. Sample s of layer n is slice n * samples + s from `surface`."""

    surface: Surface
    samples: U8
    load: Load
    store: U8  # Whether its contents are wanted after the pass. Only a tiler saves anything if they are not.
    clear_texel: Annotated[list[U8], 16]


class BufferRange(Struct):
    address: Address
    size: U32


class VertexAttribute(Struct):
    """Feeds the location that is its index in the layout. Unused when the format is NONE."""

    format: TexelFormat
    buffer: U8
    per_instance: U8
    offset: U16
    stride: U16


class VertexLayout(Struct):
    attributes: Annotated[list[VertexAttribute], MAX_VERTEX_ATTRIBUTES]


class ViewportTransform(Struct):
    """window = offset + scale * (clip / w)"""

    scale: Annotated[list[F32], 3]
    offset: Annotated[list[F32], 3]


class StencilActions(Struct):
    compare: Compare
    on_fail: StencilAction
    on_depth_fail: StencilAction
    on_pass: StencilAction


class StencilValues(Struct):
    reference: U8
    compare_mask: U8
    write_mask: U8


class DepthStencilState(Struct):
    """A test that is off compares ALWAYS, and writes or changes nothing."""

    compare: Compare
    write: U8
    test_bounds: U8
    faces: Annotated[list[StencilActions], 2]  # Front, then back.


class Equation(Struct):
    source: Factor
    destination: Factor
    combine: Combine


class BlendState(Struct):
    enable: U8
    write_mask: U8
    color: Equation
    alpha: Equation
    logic: Logic  # Applied last, to integer and normalised formats other than sRGB. COPY turns it off.
