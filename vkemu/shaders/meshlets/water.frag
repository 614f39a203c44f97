#version 450
#extension GL_GOOGLE_include_directive : require
#include "../develop.glsl"
#include "scene.glsl"

layout(location = 0) in vec3 view;
layout(location = 0) out vec4 color;

void main() {
    vec3 way = normalize(view);
    float across = (way.x + 0.45) / (1.25 - way.y);  // Shafts of light fan out from above.
    float shafts = sin(23.0 * across + 0.5 * time) * sin(9.0 * across - 0.3 * time);
    color = vec4(develop(water(way) * (1.0 + 0.6 * shafts * clamp(way.y + 0.2, 0.0, 0.5))), 1.0);
}
