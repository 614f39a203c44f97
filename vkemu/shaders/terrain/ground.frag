#version 450
#extension GL_GOOGLE_include_directive : require
#include "../develop.glsl"
#include "scene.glsl"

layout(binding = 2) uniform sampler2D survey;

layout(location = 0) in vec4 position;
layout(location = 1) in vec4 haze;
layout(location = 2) in vec4 mirrored;
layout(location = 0) out vec4 color;

void main() {
    vec4 found = texture(survey, position.xz / PERIOD);
    vec2 slope = found.xy * 2.0 - 1.0;
    vec3 normal = vec3(slope.x, sqrt(max(1.0 - dot(slope, slope), 0.0)), slope.y);
    float height = position.w, ridge = found.w - 0.5;

    vec3 rock = vec3(0.13, 0.11, 0.095) * (1.0 + ridge);
    float dryness = clamp(0.25 + ridge + 0.3 * height, 0.0, 1.0);
    vec3 grass = mix(vec3(0.025, 0.06, 0.022), vec3(0.12, 0.13, 0.04), dryness);
    vec3 albedo = mix(grass, rock, smoothstep(0.0, 0.25, 0.55 * height + 0.35 - normal.y + 0.3 * ridge));
    albedo = mix(albedo, vec3(0.6, 0.63, 0.7), smoothstep(0.0, 0.12, height + 0.7 * normal.y - 1.65 - 0.6 * ridge));
    vec3 sunlight = vec3(2.6, 1.7, 0.95) * found.z * max(dot(normal, sun.xyz), 0.0);
    vec3 light = albedo * (sunlight + vec3(0.16, 0.24, 0.42) * (0.3 + normal.y) * (0.5 + found.w));

    if (height < 0.01) {
        vec3 water = mix(vec3(0.004, 0.04, 0.07), vec3(0.03, 0.17, 0.15), exp(12.0 * height));
        water = mix(water * (0.55 + 0.45 * found.z), mirrored.rgb, mirrored.a);
        light = mix(water, light, smoothstep(0.0, 0.01, height));
    }
    color = vec4(develop(mix(light, haze.rgb, haze.a)), 1.0);
}
