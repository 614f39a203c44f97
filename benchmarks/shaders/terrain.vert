#version 450

layout(push_constant) uniform Push { mat4 camera; } push;
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 color;
layout(location = 0) out vec2 uv;
layout(location = 1) out vec4 tint;

void main() {
    gl_Position = push.camera * vec4(position, 1.0);
    uv = position.xy * 0.5 + 0.5;
    tint = vec4(color, 1.0);
}
