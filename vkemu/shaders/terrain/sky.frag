#version 450
#extension GL_GOOGLE_include_directive : require
#include "../develop.glsl"
#include "scene.glsl"

layout(location = 0) in vec3 view;
layout(location = 0) out vec4 color;

void main() {
    color = vec4(develop(sky(normalize(view))), 1.0);
}
