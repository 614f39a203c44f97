#version 450

layout(location = 0) in vec2 uv;
layout(location = 1) in vec4 tint;
layout(location = 0) out vec4 color;

void main() {
    color = vec4(tint.rgb * (0.5 + 0.25 * (uv.x + uv.y)), 1.0);
}
