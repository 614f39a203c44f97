"""The planes that bound what the rasteriser can take.

Triangles are clipped in depth, but sideways only at a guard band far outside any surface: the
scissor does the rest for free. The band is 2^15 pixels wide, so that an edge's coefficients fit 24
bits and its steps within a region fit 32.
"""

from vkemu.hw.spec.limits import MAX_SURFACE_SIZE

GUARD_LOW = -MAX_SURFACE_SIZE / 2
GUARD_HIGH = MAX_SURFACE_SIZE * 3 / 2

# Bits 0 to 5 of a vertex's `outside`: near, far, and the guard band's low x, high x, low y and high y.
PLANE_COUNT = 6
NOT_FINITE = 1 << PLANE_COUNT
AT_EYE = NOT_FINITE << 1  # w is not positive, so the vertex has no window position.
