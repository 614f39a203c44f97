"""The planes that bound what the rasteriser can take.

Triangles are clipped in depth, but sideways only at a guard band far outside any surface: the
scissor does the rest for free. The band is 2^15 pixels wide, so that an edge's coefficients fit 24
bits and its steps within a region fit 32.
"""

from vkemu.hw.spec.limits import MAX_DISTANCES, MAX_SURFACE_SIZE

GUARD_LOW = -MAX_SURFACE_SIZE / 2
GUARD_HIGH = MAX_SURFACE_SIZE * 3 / 2

# The bits of a vertex's `outside`: near, far, the guard band's low x, high x, low y and high y, and the distances.
DEPTH_PLANES, GUARD_PLANES = 0b11, 0b111100
FIRST_CLIP_DISTANCE = 6
FIRST_CULL_DISTANCE = FIRST_CLIP_DISTANCE + MAX_DISTANCES
ALL_PLANES = (1 << FIRST_CULL_DISTANCE + MAX_DISTANCES) - 1
NOT_FINITE = ALL_PLANES + 1
AT_EYE = NOT_FINITE << 1  # w is not positive, so the vertex has no window position.
NEEDS_CLIPPING = (1 << FIRST_CULL_DISTANCE) - 1 | AT_EYE
