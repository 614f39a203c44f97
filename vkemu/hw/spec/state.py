"""The fixed-function state that packets carry."""

from enum import IntEnum
from typing import Annotated

from vkemu.hw.spec.formats import TexelFormat
from vkemu.hw.spec.layout import F32, U8, U16, U32, Address, Struct
from vkemu.hw.spec.limits import MAX_VERTEX_ATTRIBUTES


class Topology(IntEnum):
    TRIANGLE_LIST = 0
    TRIANGLE_STRIP = 1
    TRIANGLE_FAN = 2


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


class Combine(IntEnum):
    ADD = 0
    SUBTRACT = 1
    REVERSE_SUBTRACT = 2
    MIN = 3
    MAX = 4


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


class Target(Struct):
    """An attachment of a pass. Its format is NONE when the pass has no such attachment."""

    surface: Surface
    clear: U8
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


class DepthState(Struct):
    compare: Compare
    write: U8


class Equation(Struct):
    source: Factor
    destination: Factor
    combine: Combine


class BlendState(Struct):
    enable: U8
    write_mask: U8
    color: Equation
    alpha: Equation
