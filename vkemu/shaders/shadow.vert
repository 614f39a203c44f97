#version 450

layout(std140, binding = 0) uniform Object { mat4 model; mat4 camera; mat4 light; } object;
layout(location = 0) in vec3 position;

void main() {
    gl_Position = object.light * (object.model * vec4(position, 1.0));
}
