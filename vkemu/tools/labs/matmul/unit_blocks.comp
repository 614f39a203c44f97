#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#include "operands.glsl"
#include "tiles.glsl"

// Each wave works out 2x2 tiles, so it uses each tile that it loads twice.
void main() {
    uint x = 32 * gl_WorkGroupID.x, y = 32 * gl_WorkGroupID.y;
    Sums sums[4];
    sums[0] = sums[1] = sums[2] = sums[3] = Sums(0);
    for (uint k = 0; k < SIDE; k += 16) {
        Left upper = left(y, k), lower = left(y + 16, k);
        Right first = right(k, x), second = right(k, x + 16);
        sums[0] = coopMatMulAdd(upper, first, sums[0]);
        sums[1] = coopMatMulAdd(upper, second, sums[1]);
        sums[2] = coopMatMulAdd(lower, first, sums[2]);
        sums[3] = coopMatMulAdd(lower, second, sums[3]);
    }
    store(sums[0], y, x);
    store(sums[1], y, x + 16);
    store(sums[2], y + 16, x);
    store(sums[3], y + 16, x + 16);
}
