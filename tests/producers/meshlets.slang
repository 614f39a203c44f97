// Each mesh workgroup makes four triangles, each round the centre of one pixel of a row of 64. The second is culled.
[[vk::binding(0)]] RWStructuredBuffer<float4> results;

struct Payload { uint first; float3 weights[2]; };
struct Vertex { float4 position : SV_Position; nointerpolation float2 values[2] : VALUES; };
struct Primitive { uint id : SV_PrimitiveID; bool cull : SV_CullPrimitive; nointerpolation float mark : MARK; };

groupshared Payload handed;

[numthreads(2, 1, 1)]
void amplification(uint group : SV_GroupID, uint i : SV_GroupIndex) {
    handed.first = 8 * group;
    handed.weights[i] = float3(1, 2, 3) * (i + 1);
    DispatchMesh(2, 1, 1, handed);
}

[numthreads(12, 1, 1)] [outputtopology("triangle")]
void mesh(uint group : SV_GroupID, uint i : SV_GroupIndex, in payload Payload given, out vertices Vertex corners[12],
          out indices uint3 triangles[4], out primitives Primitive faces[4]) {
    SetMeshOutputCounts(12, 4);
    uint first = given.first + 4 * group, pixel = first + i / 3;
    Vertex corner;
    corner.position = float4((pixel + 0.5 * (i % 3)) / 32 - 1, i % 3 == 1 ? 1 : -1, 0, 1);
    corner.values[0] = float2(-1, pixel);
    corner.values[1] = float2(given.weights[group][i / 3 % 3], -2);
    corners[i] = corner;
    if (i < 4) {
        triangles[i] = 3 * i + uint3(0, 1, 2);
        Primitive face = { 5 * i, i == 1, first + 0.5 };
        faces[i] = face;
    }
}

void fragment(Vertex corner, nointerpolation float mark : MARK, uint id : SV_PrimitiveID) {
    results[int(corner.position.x)] = float4(corner.values[0].y, corner.values[1].x, mark, id);
}
