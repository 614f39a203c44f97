#version 450
#extension GL_GOOGLE_include_directive : require
#include "scene.glsl"

layout(quads, fractional_even_spacing, ccw) in;
layout(location = 0) in vec2 corners[];
layout(location = 0) out vec4 position;  // Its w is the land's height, which goes on under the water.
layout(location = 1) out vec4 haze;  // Its colour, and how much it hides.
layout(location = 2) out vec4 mirrored;  // The same for the sky in the water.

void main() {
    vec2 place = corners[0] + gl_TessCoord.xy;
    // Texels as far apart as the vertices are, or the land would ripple as they slide over it.
    float spacing = distance(vec3(place.x, 1.0, place.y), eye.xyz) * 7.0 / size.y;
    float height = textureLod(heights, place / PERIOD, log2(spacing * textureSize(heights, 0).x / PERIOD)).x;
    position = vec4(place.x, max(height, 0.0), place.y, height);
    gl_Position = camera * vec4(position.xyz, 1.0);
    gl_Position.z -= bias;

    float far = distance(position.xyz, eye.xyz);
    vec3 way = (position.xyz - eye.xyz) / far;
    haze = vec4(sky(way), smoothstep(0.0, SIGHT * SIGHT, far * far));
    mirrored = vec4(sky(vec3(way.x, -0.5 * way.y, way.z)), 0.7 * pow(1.001 + way.y, 3.0));
}
