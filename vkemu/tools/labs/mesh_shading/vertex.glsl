#include "scene.glsl"

layout(location = 0) in vec3 point;
layout(location = 0) out vec4 colors[OUTPUTS];

void main() {
    gl_Position = project(point);
    for (int each = 0; each < OUTPUTS; each++) {
        colors[each] = paint(point);
    }
}
