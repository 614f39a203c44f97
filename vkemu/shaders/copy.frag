#version 450

// From a source of twice the size, one bilinear sample averages four pixels.
layout(binding = 0) uniform sampler2D source;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

void main() {
    color = textureLod(source, uv, 0.0);
}
