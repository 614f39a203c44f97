// OUTPUTS vec4s go from each vertex to the fragment shader. A loop over them would index registers, which is slow.
#ifdef WIDE
#define OUTPUTS 16
#define FOUR(DO, first) DO(first) DO(first + 1) DO(first + 2) DO(first + 3)
#define EACH_OUTPUT(DO) FOUR(DO, 0) FOUR(DO, 4) FOUR(DO, 8) FOUR(DO, 12)
#else
#define OUTPUTS 1
#define EACH_OUTPUT(DO) DO(0)
#endif

layout(push_constant) uniform Push { float zoom; };

// The view is orthographic, along z.
vec4 project(vec3 point) { return vec4(point.xy * zoom, 0.5, 1.0); }

vec4 paint(vec3 point) { return vec4(0.5 + 0.5 * point, 1.0); }
