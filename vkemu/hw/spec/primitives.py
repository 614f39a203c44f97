"""How elements form primitives, and where a pixel's samples are. Both follow the Vulkan specification."""

from typing import NamedTuple

from vkemu.hw.spec.state import Topology


class Assembly(NamedTuple):
    """Primitive n takes the `span` elements from n * `step` on, and its corners are some of those."""

    step: int
    span: int
    corners: tuple[int, ...]  # The provoking vertex comes first.
    alternates: bool = False  # Every other primitive swaps its last two corners, to keep its winding.


ASSEMBLIES = {
    Topology.POINT_LIST: Assembly(1, 1, (0,)),
    Topology.LINE_LIST: Assembly(2, 2, (0, 1)),
    Topology.LINE_STRIP: Assembly(1, 2, (0, 1)),
    Topology.TRIANGLE_LIST: Assembly(3, 3, (0, 1, 2)),
    Topology.TRIANGLE_STRIP: Assembly(1, 3, (0, 1, 2), alternates=True),
    Topology.TRIANGLE_FAN: Assembly(1, 3, (1, 2, 0)),  # The last corner is always the fan's first element.
    Topology.LINE_LIST_WITH_ADJACENCY: Assembly(4, 4, (1, 2)),
    Topology.LINE_STRIP_WITH_ADJACENCY: Assembly(1, 4, (1, 2)),
    Topology.TRIANGLE_LIST_WITH_ADJACENCY: Assembly(6, 6, (0, 2, 4)),
    Topology.TRIANGLE_STRIP_WITH_ADJACENCY: Assembly(2, 6, (0, 2, 4), alternates=True),
    Topology.PATCH_LIST: Assembly(1, 1, (0,)),  # The tessellation state has the real size.
}

# A geometry shader's six vertices in a triangle strip with adjacency, in elements from twice the primitive's number.
# For the first primitive, an odd one and an even one: when more follow, and when it is the last.
STRIP_NEIGHBOURS = (
    *((0, 1, 2, 6, 4, 3), (0, 1, 2, 5, 4, 3)),
    *((0, 3, 4, 6, 2, -2), (0, 3, 4, 5, 2, -2)),
    *((0, -2, 2, 6, 4, 3), (0, -2, 2, 5, 4, 3)),
)

# The standard sample locations, in sixteenths of a pixel from its top-left corner.
SAMPLE_PLACES = {
    1: ((8, 8),),
    2: ((12, 12), (4, 4)),
    4: ((6, 2), (14, 6), (2, 10), (10, 14)),
    8: ((9, 5), (7, 11), (13, 9), (5, 3), (3, 13), (1, 7), (11, 15), (15, 1)),
}
SAMPLE_REACH = 7  # No sample is further than this from the centre, along either axis.
