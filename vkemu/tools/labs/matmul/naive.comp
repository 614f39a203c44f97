#version 450
#extension GL_GOOGLE_include_directive : require
#include "operands.glsl"

// Each invocation works out one element.
layout(local_size_x = 32, local_size_y = 8) in;

void main() {
    uint x = gl_GlobalInvocationID.x, y = gl_GlobalInvocationID.y;
    float sum = 0;
    for (uint k = 0; k < SIDE; k++)
        sum += float(a[SIDE * y + k]) * float(b[SIDE * k + x]);
    c[SIDE * y + x] = sum;
}
