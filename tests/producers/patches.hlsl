// Patches of three vertices become patches of four, then one triangle each, and then three points. Each point reports.
[[vk::binding(0)]] RWStructuredBuffer<float4> results;

struct Corner { float4 position : SV_Position; float4 values : VALUES; int id : ID; };
struct Control { float4 values : VALUES; int id : ID; };
struct Whole { float outer[3] : SV_TessFactor; float inner : SV_InsideTessFactor; };
struct Dot { float4 position : SV_Position; nointerpolation float4 found : FOUND; };

Corner vertex(uint id : SV_VertexID) {
    Corner corner;
    corner.position = float4(id, 0, 0, 1);
    corner.values = float4(id, 10 * id, 100 * id, -1);
    corner.id = id;
    return corner;
}

Whole summarise(InputPatch<Corner, 3> given) {
    Whole whole;
    for (int i = 0; i < 3; i++) whole.outer[i] = 1 - given[i].values.x / 64;
    whole.inner = 1;
    return whole;
}

[domain("tri")] [partitioning("integer")] [outputtopology("triangle_cw")] [outputcontrolpoints(4)]
[patchconstantfunc("summarise")]
Control hull(InputPatch<Corner, 3> given, uint i : SV_OutputControlPointID) {
    Control control;
    control.values = given[i % 3].values;
    control.id = given[i % 3].id + int(given[2].position.x);
    return control;
}

[domain("tri")]
Corner domain(Whole whole, const OutputPatch<Control, 4> made, float3 place : SV_DomainLocation) {
    int i = 1 + int(place.y + 2 * place.z);
    Corner corner;
    corner.position = float4(i - 1, whole.outer[i - 1], 0, 1);
    corner.values = made[i].values;
    corner.id = made[i].id;
    return corner;
}

[maxvertexcount(3)]
void geometry(triangle Corner given[3], uint patch : SV_PrimitiveID, inout PointStream<Dot> dots) {
    for (int i = 0; i < 3; i++) {
        Dot made;
        made.position = float4((3 * patch + given[i].position.x + 0.5) / 32 - 1, 0, 0, 1);
        made.found = float4(given[i].values.yz, given[i].id, given[i].position.y);
        dots.Append(made);
    }
}

void fragment(Dot made) { results[int(made.position.x)] = made.found; }
