#version 450

const uint N = 512, TILE = 16;
layout(local_size_x = 16, local_size_y = 16) in;
layout(std430, binding = 0) readonly buffer A { float a[]; };
layout(std430, binding = 1) readonly buffer B { float b[]; };
layout(std430, binding = 2) writeonly buffer C { float c[]; };
shared float tile_a[TILE][TILE], tile_b[TILE][TILE];

void main() {
    uvec2 local = gl_LocalInvocationID.xy, global = gl_GlobalInvocationID.xy;
    float total = 0.0;
    for (uint start = 0; start < N; start += TILE) {
        tile_a[local.y][local.x] = a[global.y * N + start + local.x];
        tile_b[local.y][local.x] = b[(start + local.y) * N + global.x];
        barrier();
        for (uint k = 0; k < TILE; k++) {
            total += tile_a[local.y][k] * tile_b[k][local.x];
        }
        barrier();
    }
    c[global.y * N + global.x] = total;
}
