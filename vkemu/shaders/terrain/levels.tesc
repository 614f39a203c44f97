#version 450
#extension GL_GOOGLE_include_directive : require
#include "scene.glsl"

layout(vertices = 4) out;
layout(location = 0) in vec2 corners[];
layout(location = 0) out vec2 kept[];

const float PIXELS = 17.0;  // The length to aim for, of a triangle's side.

// It depends on nothing but the edge, so the patch on the other side agrees.
float level(int from, int to) {
    vec2 middle = 0.5 * (corners[from] + corners[to]);
    return max(1.3 * size.y / PIXELS / max(distance(vec3(middle.x, 1.0, middle.y), eye.xyz), 3.5), 1.0);
}

// Whether any of the box round the patch is in view.
bool shows() {
    vec4 centre = vec4(corners[0].x + 0.5, 0.5 * TOP, corners[0].y + 0.5, 1.0);
    mat4 rows = transpose(camera);
    vec4 planes[4] = {rows[0] - left * rows[3], rows[3] - rows[0], rows[3] + rows[1], rows[3] - rows[1]};
    bool is_inside = distance(centre.xz, eye.xz) < reach + 0.71;
    for (int side = 0; side < 4; side++) {
        is_inside = is_inside && dot(planes[side], centre) + dot(abs(planes[side].xyz), vec3(0.5, centre.y, 0.5)) > 0.0;
    }
    return is_inside;
}

void main() {
    kept[gl_InvocationID] = corners[gl_InvocationID];
    if (gl_InvocationID == 0) {
        vec4 levels = shows() ? vec4(level(0, 2), level(0, 1), level(1, 3), level(2, 3)) : vec4(0.0);  // 0 discards.
        gl_TessLevelOuter = float[](levels.x, levels.y, levels.z, levels.w);
        gl_TessLevelInner = float[](max(levels.y, levels.w), max(levels.x, levels.z));
    }
}
