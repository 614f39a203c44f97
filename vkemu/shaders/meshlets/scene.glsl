const uint SHELLS = 10, KINDS = 3, ALONG = 32, AROUND = 8;

layout(std140, binding = 0) uniform Scene {
    mat4 camera;
    mat4 to_world;
    vec3 eye;
    float time;
    mat4 shells[SHELLS];
};

// From a task workgroup to the mesh workgroups that it starts.
struct Survivors {
    uint shell;
    uint meshlets[32];
};

vec3 water(vec3 way) {
    float up = clamp(0.5 + 0.9 * way.y - 0.25 * way.x, 0.0, 1.2);
    return vec3(0.002, 0.008, 0.025) + vec3(0.015, 0.11, 0.16) * up * up * up;
}
