"""The table of topologies, as kernels read it."""

import numpy as np

from vkemu.hw.jit.kernel import kernel
from vkemu.hw.spec.primitives import ASSEMBLIES

_ROWS = np.array(
    [
        (each.step, each.span, len(each.corners), each.alternates, *(each.corners + each.corners[:1] * 2)[:3])
        for each in ASSEMBLIES.values()
    ],
    np.int64,
)


@kernel
def step_of(topology: int) -> int:
    return int(_ROWS[topology, 0])


@kernel
def span_of(topology: int) -> int:
    return int(_ROWS[topology, 1])


@kernel
def corner_count(topology: int) -> int:
    return int(_ROWS[topology, 2])


@kernel
def corner_element(topology: int, primitive: int, corner: int) -> int:
    """Which of a primitive's elements a corner is. The corners that a point or a line lacks repeat its first."""
    swapped = corner and primitive & _ROWS[topology, 3]
    return int(_ROWS[topology, 4 + (3 - corner if swapped else corner)])
