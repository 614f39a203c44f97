"""The tessellator's state."""

from typing import Annotated

from vkemu.hw.records.geometry import Coordinates
from vkemu.hw.spec.layout import F32, I64, Struct
from vkemu.hw.spec.shader_stages import Tessellation


class Patch(Struct):
    """All that the tessellator knows of one. The levels are as the control shader wrote them."""

    state: Tessellation
    outer: Annotated[list[F32], 4]
    inner: Annotated[list[F32], 2]


class Tessellator(Struct):
    patch: Patch
    point_count: I64
    points: Annotated[list[Coordinates], 3]  # u, v and w.
