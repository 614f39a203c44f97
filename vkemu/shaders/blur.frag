#version 450

// A bilinear sample between four texels averages them, so nine samples make a box of six by six.
layout(binding = 0) uniform sampler2D source;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

void main() {
    vec2 texel = vec2(dFdx(uv.x), dFdy(uv.y));
    color = vec4(0.0);
    for (int y = -1; y <= 1; y++) {
        for (int x = -1; x <= 1; x++) {
            color += textureLod(source, uv + (vec2(x, y) * 2.0 + 0.5) * texel, 0.0) / 9.0;
        }
    }
}
