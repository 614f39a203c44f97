#version 450

// Covers the screen with a grid of rectangles, from six vertices each and no buffer.
layout(push_constant) uniform Scene { ivec2 cells; };

void main() {
    int cell = gl_VertexIndex / 6, corner = gl_VertexIndex % 6;
    ivec2 place = ivec2(cell % cells.x + (0x34 >> corner & 1), cell / cells.x + (0x1A >> corner & 1));
    gl_Position = vec4(vec2(place) / vec2(cells) * 2.0 - 1.0, 0.0, 1.0);
}
