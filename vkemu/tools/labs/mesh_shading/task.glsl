// Each lane tests one meshlet. The payload has PAYLOAD words, of which 32 are used.
#extension GL_KHR_shader_subgroup_ballot : require
#include "scene.glsl"

layout(local_size_x = 32) in;

struct Bounds {
    vec3 centre;
    float radius;
    vec3 axis;
    float sine;  // Of the widest angle between the axis and a triangle's normal.
};
layout(binding = 3) readonly buffer Meshlets { Bounds bounds[]; };
taskPayloadSharedEXT uint survivors[PAYLOAD];

void main() {
    Bounds own = bounds[gl_GlobalInvocationID.x];
    bool shows = own.axis.z >= -own.sine && zoom * (max(abs(own.centre.x), abs(own.centre.y)) - own.radius) < 1.0;
    uvec4 votes = subgroupBallot(shows);
    if (shows) {
        survivors[subgroupBallotExclusiveBitCount(votes)] = gl_GlobalInvocationID.x;
    }
    EmitMeshTasksEXT(subgroupBallotBitCount(votes), 1, 1);
}
