#version 450
#extension GL_GOOGLE_include_directive : require
#include "operands.glsl"

// A workgroup works out 64x64 elements, 16 terms at a time. An invocation has every 16th row and column of those.
layout(local_size_x = 16, local_size_y = 16) in;
shared vec4 rows[16][16], columns[16][16];

void main() {
    uint x = gl_LocalInvocationID.x, y = gl_LocalInvocationID.y;
    uint row = 64 * gl_WorkGroupID.y + y, column = 64 * gl_WorkGroupID.x + x;
    mat4 sums = mat4(0);
    for (uint first = 0; first < SIDE; first += 16) {
        uint i = SIDE * row + first + x, j = SIDE * (first + y) + column;
        rows[y][x] = vec4(a[i], a[i + 16 * SIDE], a[i + 32 * SIDE], a[i + 48 * SIDE]);
        columns[y][x] = vec4(b[j], b[j + 16], b[j + 32], b[j + 48]);
        barrier();
        for (uint k = 0; k < 16; k++)
            sums += outerProduct(columns[k][x], rows[y][k]);
        barrier();
    }
    for (uint i = 0; i < 4; i++)
        for (uint j = 0; j < 4; j++)
            c[SIDE * (row + 16 * i) + column + 16 * j] = sums[i][j];
}
