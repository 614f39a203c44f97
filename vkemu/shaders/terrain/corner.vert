#version 450
#extension GL_GOOGLE_include_directive : require
#include "scene.glsl"

layout(location = 0) in vec2 corner;
layout(location = 0) out vec2 place;

void main() {
    place = corner + floor(eye.xz);  // The grid follows the eye by whole patches, so no vertex moves over the land.
}
