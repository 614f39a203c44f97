"""The tessellator's state."""

from typing import Annotated

from vkemu.hw.records.geometry import CHUNK_VERTICES, Coordinates
from vkemu.hw.spec.layout import F32, F64, I64, U16, U32, Struct
from vkemu.hw.spec.shader_stages import MAX_TESSELLATION_LEVEL, Tessellation

ROW_BITS = MAX_TESSELLATION_LEVEL.bit_length()  # A point's name is its row << ROW_BITS | its step along that.
_MOST_ROWS = 3 * (MAX_TESSELLATION_LEVEL // 2 + 1)


class Patch(Struct):
    """All that the tessellator knows of one. The levels are as the control shader wrote them."""

    state: Tessellation
    outer: Annotated[list[F32], 4]
    inner: Annotated[list[F32], 2]


class Division(Struct):
    """How one level divides an edge. One segment in each half may be shorter than the others."""

    segments: I64
    short_segment: I64  # Counted from the nearer end.
    length: F64
    shortfall: F64


class Corners(Struct):
    places: Annotated[list[U32], CHUNK_VERTICES]  # In `points`, three for each primitive.


class Tessellator(Struct):
    patch: Patch
    point_count: I64
    points: Annotated[list[Coordinates], 3]  # u, v and w.
    # The rest is scratch, and may hold anything before a call.
    divisions: Annotated[list[Division], 6]  # The sides in order round the patch, and from 4 the inner levels.
    places: Annotated[list[U16], _MOST_ROWS << ROW_BITS]  # In `points`, by name. True only if `names` agrees.
    names: Annotated[list[U16], Coordinates.SIZE // 4]
