"""From a patch's levels to the places at which its edges are divided.

Places are in fixed point, so x and 1 - x are both exact as floats. An edge's second half mirrors its first, so two
patches agree on an edge that they share, whichever way each runs along it.
"""

import math

from vkemu.hw.jit.kernel import kernel
from vkemu.hw.records.tessellation import Division, Tessellator
from vkemu.hw.spec.shader_stages import MAX_TESSELLATION_LEVEL, Domain, Spacing

ONE = 1 << 24
INNER = 4  # The first inner level's place in `divisions`.
_LEAST_GROWTH = 2.0**-14  # Of a new segment. It keeps all points distinct, even those of the innermost ring.
_JUST_OVER_ONE = 1 + _LEAST_GROWTH


@kernel
def side_count(domain: int) -> int:
    """How many outer levels matter."""
    return 3 if domain == Domain.TRIANGLES else 4 if domain == Domain.QUADS else 2


@kernel
def _divide(division: Division, level: float, spacing: int) -> None:
    is_odd = int(spacing == Spacing.FRACTIONAL_ODD)
    least = 2.0 if spacing == Spacing.FRACTIONAL_EVEN else 1.0
    level = min(level, float(MAX_TESSELLATION_LEVEL - is_odd)) if level > least else least
    segments = math.ceil(level)
    if spacing != Spacing.EQUAL:
        segments += (segments ^ is_odd) & 1
    division.segments, division.short_segment, division.length, division.shortfall = segments, 0, ONE / segments, 0.0
    if spacing != Spacing.EQUAL and segments > 2:
        # The points slide from where two segments fewer put them. As in Direct3D, new segments split the old ones in
        # turn, which keeps the edge evenly covered.
        growth = max((level - segments + 2) / 2, _LEAST_GROWTH)
        division.shortfall = (1 - growth) * ONE / (segments - 2)
        division.length = division.shortfall + growth * ONE / segments
        pairs, round_start = segments // 2 - 1, 1
        while 2 * round_start <= pairs:
            round_start *= 2
        division.short_segment = max(2 * (pairs - round_start) + 1, 0)


@kernel
def divide_edges(tessellator: Tessellator) -> bool:
    """Fill in `divisions`, unless the patch is discarded. The sides start with that at v = 0."""
    patch, divisions = tessellator.patch, tessellator.divisions
    domain, spacing = patch.state.domain, patch.state.spacing
    sides, is_divided = side_count(domain), False
    for side in range(sides):
        level = patch.outer[(side + 1) % sides]
        if not level > 0:
            return False
        counts_lines = domain == Domain.ISOLINES and side == 1
        _divide(divisions[side], level, Spacing.EQUAL.value if counts_lines else spacing)
        is_divided |= level > 1
    for axis in range(sides - 2):
        is_divided |= patch.inner[axis] > 1
    for axis in range(sides - 2):
        level = patch.inner[axis]
        _divide(divisions[INNER + axis], _JUST_OVER_ONE if is_divided and not level > 1 else level, spacing)
    return True


@kernel
def place_on(division: Division, step: int) -> int:
    """From 0 to ONE."""
    near = min(step, division.segments - step)
    if 2 * near == division.segments:
        return ONE // 2
    place = int(near * division.length - (near > division.short_segment) * division.shortfall + 0.5)
    return place if near == step else ONE - place
