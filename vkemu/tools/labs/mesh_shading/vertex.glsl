#include "scene.glsl"

layout(location = 0) in vec3 point;
layout(location = 0) out vec4 colors[OUTPUTS];

#define WRITE(each) colors[each] = paint(point);

void main() {
    gl_Position = project(point);
    EACH_OUTPUT(WRITE)
}
