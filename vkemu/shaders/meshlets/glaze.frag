#version 450
#extension GL_GOOGLE_include_directive : require
#include "../develop.glsl"
#include "scene.glsl"

layout(location = 0) in vec4 position;
layout(location = 1) in vec4 world_normal;
layout(location = 2) flat in vec3 glaze;
layout(location = 0) out vec4 color;

const vec3 SUN = vec3(-0.48, 0.72, 0.5);

void main() {
    vec2 within = vec2(position.w, world_normal.w), pixel = fwidth(within) + 1e-4;
    vec2 seams = clamp((abs(within) - 0.94) / pixel + 0.5, 0.0, 1.0) * min(0.12 / pixel, 1.0);
    float tile = 1.0 - 0.9 * max(seams.x, seams.y), far = distance(position.xyz, eye);

    vec3 normal = normalize(world_normal.xyz), way = (position.xyz - eye) / far;
    float grazing = 1.0 - clamp(-dot(normal, way), 0.15, 1.0), sunlight = max(dot(normal, SUN), 0.0);
    float highlight = 1.6 * pow(max(dot(normal, normalize(SUN - way)), 1e-3), 120.0);
    vec3 light = (glaze + highlight) * vec3(1.25, 1.12, 0.9) * sunlight * sunlight;
    light += glaze * vec3(0.07, 0.12, 0.17) * (1.2 + 0.7 * normal.y);
    light += vec3(0.1, 0.35, 0.45) * grazing * grazing * grazing * (0.45 + 0.45 * normal.y);
    color = vec4(develop(mix(tile * light, water(way), smoothstep(-1.0, 9.0, far - length(eye)) * 0.95)), 1.0);
}
