#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#include "operands.glsl"
#include "tiles.glsl"

// Each wave works out one tile.
void main() {
    uint x = 16 * gl_WorkGroupID.x, y = 16 * gl_WorkGroupID.y;
    Sums sums = Sums(0);
    for (uint k = 0; k < SIDE; k += 16)
        sums = coopMatMulAdd(left(y, k), right(k, x), sums);
    store(sums, y, x);
}
