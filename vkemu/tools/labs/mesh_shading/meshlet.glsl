// A meshlet has VERTICES and TRIANGLES. With PAYLOAD, a task shader names it. With CULLS, it drops what cannot show.
#include "scene.glsl"

const uint LANES = VERTICES > 64 ? 128 : VERTICES > 32 ? 64 : 32;
layout(local_size_x = LANES) in;
layout(triangles, max_vertices = VERTICES, max_primitives = TRIANGLES) out;

layout(binding = 0) readonly buffer Points { float points[]; };
layout(binding = 1) readonly buffer Vertices { uint vertices[]; };  // Each meshlet's, as numbers of points.
layout(binding = 2) readonly buffer Triangles { uint triangles[]; };  // A byte for each corner: one of those vertices.
layout(location = 0) out vec4 colors[][OUTPUTS];
#ifdef PAYLOAD
taskPayloadSharedEXT uint survivors[PAYLOAD];
#endif
#ifdef CULLS
shared vec2 places[VERTICES];
#endif

#define WRITE(each) colors[vertex][each] = paint(point);

void main() {
    uint meshlet = gl_WorkGroupID.x;
#ifdef PAYLOAD
    meshlet = survivors[meshlet];
#endif
    SetMeshOutputsEXT(VERTICES, TRIANGLES);
    for (uint vertex = gl_LocalInvocationIndex; vertex < VERTICES; vertex += LANES) {
        uint start = 3 * vertices[meshlet * VERTICES + vertex];
        vec3 point = vec3(points[start], points[start + 1], points[start + 2]);
        gl_MeshVerticesEXT[vertex].gl_Position = project(point);
        EACH_OUTPUT(WRITE)
#ifdef CULLS
        places[vertex] = project(point).xy;
#endif
    }
#ifdef CULLS
    barrier();
#endif
    for (uint triangle = gl_LocalInvocationIndex; triangle < TRIANGLES; triangle += LANES) {
        uvec3 corners = uvec3(triangles[meshlet * TRIANGLES + triangle]) >> uvec3(0, 8, 16) & 255;
        gl_PrimitiveTriangleIndicesEXT[triangle] = corners;
#ifdef CULLS
        vec2 a = places[corners.x], b = places[corners.y], c = places[corners.z];
        bool is_outside = any(greaterThan(max(min(a, min(b, c)), -max(a, max(b, c))), vec2(1.0)));
        gl_MeshPrimitivesEXT[triangle].gl_CullPrimitiveEXT = is_outside || determinant(mat2(b - a, c - a)) > 0.0;
#endif
    }
}
