#include "scene.glsl"

layout(location = 0) in vec4 colors[OUTPUTS];
layout(location = 0) out vec4 color;

void main() {
    color = vec4(0.0);
    for (int each = 0; each < OUTPUTS; each++) {
        color = max(color, colors[each]);  // They are all the same, but the compiler cannot know.
    }
}
