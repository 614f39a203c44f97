#include "scene.glsl"

layout(location = 0) in vec4 colors[OUTPUTS];
layout(location = 0) out vec4 color;

#define READ(each) color = max(color, colors[each]);  // They are all the same, but the compiler cannot know.

void main() {
    color = vec4(0.0);
    EACH_OUTPUT(READ)
}
