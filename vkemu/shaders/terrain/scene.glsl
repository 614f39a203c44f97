layout(std140, binding = 0) uniform Scene {
    mat4 camera;
    mat4 to_world;
    vec4 eye;
    vec4 sun;  // The way to it.
    vec2 size;  // Of the picture.
};
layout(binding = 1) uniform sampler2D heights;
layout(push_constant) uniform Draw {
    float left;  // It needs no patch that is left of this in clip space,
    float reach;  // or farther than this.
    float bias;  // Towards the eye.
};

const float PERIOD = 18.0, TOP = 2.4;
const float SIGHT = 26.0;  // The haze hides all that is farther.

vec3 sky(vec3 way) {
    vec3 haze = mix(vec3(0.24, 0.34, 0.55), vec3(1.0, 0.52, 0.24), smoothstep(-0.7, 0.8, dot(way, sun.xyz)));
    float up = max(way.y + 0.04, 0.0);
    return mix(vec3(0.02, 0.09, 0.32), haze, 1.0 / (1.0 + 70.0 * up * up));
}
