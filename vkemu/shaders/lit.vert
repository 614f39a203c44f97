#version 450

layout(std140, binding = 0) uniform Object {
    mat4 model;
    mat4 camera;
    mat4 light;
    vec4 eye;
    vec4 sun;  // Towards the light; w is how glossy the object is.
} object;

layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec2 uv;
layout(location = 0) out vec3 world_position;
layout(location = 1) out vec3 world_normal;
layout(location = 2) out vec2 surface_uv;
layout(location = 3) out vec3 light_position;

void main() {
    vec4 world = object.model * vec4(position, 1.0);
    gl_Position = object.camera * world;
    world_position = world.xyz;
    world_normal = mat3(object.model) * normal;
    surface_uv = uv;
    light_position = (object.light * world).xyz * vec3(0.5, 0.5, 1.0) + vec3(0.5, 0.5, 0.0);
}
