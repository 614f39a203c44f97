"""The matrix unit's operands: 16x16 matrices, each spread over a wave's vector registers.

Lane l has a *fragment* of eight elements. Its element e is at place 8 * (l // 16) + e of line l % 16. A *line* is a row
of the left factor, and a column of the right factor, of the addend and of the result. A float takes a register. Halves
go two to a register, with the even element in the low bits.

`matrix_mad` starts each element from the addend's, and adds its 16 products in order, from k = 0 up. A product of two
halves is exact, and each sum is rounded to the nearest float. Denormals are kept, and every NaN is `MATRIX_NAN`.
"""

from vkemu.hw.spec.limits import WAVE_LANES

MATRIX_SIDE = 16
FRAGMENT_ELEMENTS = MATRIX_SIDE * MATRIX_SIDE // WAVE_LANES
MATRIX_NAN = 0x7FC00000
