#version 450
#extension GL_GOOGLE_include_directive : require
#include "scene.glsl"

layout(location = 0) in vec4 position;
layout(location = 0) out vec4 color;

void main() {
    float across = 2.0 * gl_FragCoord.x / size.x - 1.0, nearness = 1.0 - distance(position.xyz, eye.xyz) / reach;
    color = vec4(1.0, 0.85, 0.6, 0.35 * smoothstep(left, left + 0.2, across) * smoothstep(0.0, 0.4, nearness));
}
