// OUTPUTS is the number of vec4s that go from each vertex to the fragment shader.
#ifndef OUTPUTS
#define OUTPUTS 1
#endif

layout(push_constant) uniform Push { float zoom; };

// The view is orthographic, along z.
vec4 project(vec3 point) { return vec4(point.xy * zoom, 0.5, 1.0); }

vec4 paint(vec3 point) { return vec4(0.5 + 0.5 * point, 1.0); }
