#version 450

layout(push_constant) uniform Push { vec4 place; vec4 tint; } push;  // place: x, y, depth and scale
layout(location = 0) in vec2 position;
layout(location = 0) out vec2 uv;
layout(location = 1) out vec4 tint;

void main() {
    gl_Position = vec4(position * push.place.w + push.place.xy, push.place.z, 1.0);
    uv = position * 0.5 + 0.5;
    tint = push.tint;
}
