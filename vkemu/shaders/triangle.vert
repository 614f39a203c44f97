#version 450

layout(location = 0) in vec2 position;
layout(location = 1) in vec3 color;
layout(location = 0) out vec3 shade;
layout(push_constant) uniform Push { vec4 turn; } push;  // The cosine and sine of an angle, and height / width.

void main() {
    vec2 turned = mat2(push.turn.x, push.turn.y, -push.turn.y, push.turn.x) * position;
    gl_Position = vec4(turned.x * push.turn.z, turned.y, 0.0, 1.0);
    shade = color;
}
