"""Shaders that hand awkward values through every geometry stage, and report what arrives to a storage buffer."""

import numpy as np

_EXTENSIONS = "EXT_shader_explicit_arithmetic_types EXT_shader_16bit_storage ARB_shader_viewport_layer_array"
COLUMNS = 16
LOAD_KINDS = ["float"] * 3 + ["int"] + ["float"] * 5 + ["uint"]  # Of each of a Load's locations.
_COMMON = """
struct Load { dvec3 wide; f16vec2 small; int16_t negative; mat2 matrix; float list[3]; u64vec2 ids; };
layout(binding = 0) buffer Report { double rows[][16]; };

Load make(int seed) {
    return Load(dvec3(seed) + dvec3(1, 2, 3) / 1099511627776.0lf, f16vec2(seed % 64, 0.25), int16_t(-seed),
                mat2(seed, 1, 2, -seed), float[](seed + 0.5, seed + 1.5, seed + 2.5), u64vec2(seed, 7) << 40);
}

void report(int row, Load it, double extra) {
    rows[row] = double[](it.wide.x, it.wide.y, it.wide.z, double(it.small.x), double(it.small.y), double(it.negative),
                         it.matrix[0].x, it.matrix[0].y, it.matrix[1].x, it.matrix[1].y,
                         it.list[0], it.list[1], it.list[2], double(it.ids.x), double(it.ids.y), extra);
}
"""


def row(seed, extra):
    """What `report` writes of `make(seed)`."""
    wide, listed = seed + np.arange(1, 4) / 2**40, seed + np.arange(3) + 0.5
    return [*wide, seed % 64, 0.25, -seed, seed, 1, 2, -seed, *listed, seed << 40, 7 << 40, extra]


def source(stage, text):
    names = _EXTENSIONS.split() + ["EXT_mesh_shader", "EXT_null_initializer"] * (stage in ("task", "mesh", "frag"))
    return "".join(f"#extension GL_{name} : require\n" for name in names) + _COMMON + text


VERTEX = """
layout(location = 0) out Load load;
layout(location = 10, component = 1) out float parts[2];
layout(location = 10, component = 2) out vec2 pair;
out float gl_CullDistance[3];
void main() {
    int i = gl_VertexIndex;
    load = make(i);
    parts = float[](10 * i, 20 * i);
    pair = vec2(30 * i, 40 * i);
    gl_Position = vec4(i, 2 * i, 3 * i, 4 * i);
    gl_PointSize = i + 1;
    gl_CullDistance = float[](i, i + 100, i + 200);
}"""

_FROM_VERTEX = """
layout(location = 0) in Load load[];
layout(location = 10, component = 1) in float parts[][2];
layout(location = 10, component = 2) in vec2 pair[];
in gl_PerVertex { vec4 gl_Position; float gl_PointSize; float gl_CullDistance[3]; } gl_in[%s];
float gather(int v, int k) {
    return parts[v][k %% 2] + pair[v][k %% 2] + gl_in[v].gl_Position[k %% 4] + gl_in[v].gl_PointSize
        + gl_in[v].gl_CullDistance[k %% 3] + load[v].list[k %% 3] + float(load[v].wide[k %% 3] > v);
}"""


def gathered(vertex, k):
    """What `gather` makes of a vertex."""
    scaled = (10, 20)[k % 2] + (30, 40)[k % 2] + k % 4 + 1
    return scaled * vertex + (vertex + 1) + (vertex + 100 * (k % 3)) + (vertex + k % 3 + 0.5) + 1


# Patches of 3 vertices become patches of 5. Each invocation reads what its neighbour wrote.
CONTROL = (
    _FROM_VERTEX % "gl_MaxPatchVertices"
    + """
layout(vertices = 5) out;
layout(location = 1) out Block { Load load; float own, neighbour; } block[];
layout(location = 13) patch out Whole { Load load; int marks[5]; } whole;
out gl_PerVertex { float gl_ClipDistance[4]; } gl_out[];
void main() {
    int i = gl_InvocationID;
    block[gl_InvocationID].load = load[i % gl_PatchVerticesIn];
    block[gl_InvocationID].own = gather(i % 3, i);
    for (int k = 0; k < 4; k++) gl_out[gl_InvocationID].gl_ClipDistance[k] = 10 * i + k;
    whole.marks[i] = 100 * gl_PrimitiveID + i;
    if (i == 4) whole.load = make(1000 + gl_PrimitiveID);
    if (i < 4) gl_TessLevelOuter[i] = 1 - i / 8.0;
    if (i < 2) gl_TessLevelInner[i] = 1 - i / 4.0;
    barrier();
    block[gl_InvocationID].neighbour = block[(i + 1) % 5].own;
}"""
)

# Each corner of the quad reports a vertex and the patch.
EVALUATION = """
layout(quads, equal_spacing, cw) in;
layout(location = 1) in Block { Load load; float own, neighbour; } block[];
layout(location = 13) patch in Whole { Load load; int marks[5]; } whole;
in gl_PerVertex { float gl_ClipDistance[4]; } gl_in[gl_MaxPatchVertices];
void main() {
    int corner = int(gl_TessCoord.x + 2 * gl_TessCoord.y), v = gl_PatchVerticesIn - 1 - corner;
    int first = 8 * gl_PrimitiveID + 2 * corner;
    report(first, block[v].load, block[v].neighbour + gl_in[v].gl_ClipDistance[corner]);
    report(first + 1, whole.load, whole.marks[v] + gl_TessLevelOuter[corner] + gl_TessLevelInner[corner % 2]);
    gl_Position = vec4(gl_TessCoord, 1);
}"""

# Each invocation makes a point of every other vertex. Point n is at pixel n of a row of 64.
GEOMETRY = (
    "layout(triangles_adjacency, invocations = 2) in;"
    + _FROM_VERTEX % ""
    + """
layout(points, max_vertices = 3) out;
layout(location = 0) flat out Load passed;
layout(location = 10) flat out float extra;
void main() {
    for (int v = gl_InvocationID; v < 6; v += 2) {
        int n = 6 * gl_PrimitiveIDIn + v;
        gl_Position = vec4((n + 0.5) / 32 - 1, 0, 0, 1);
        gl_PrimitiveID = 3 * n;
        passed = load[v];
        extra = gather(v, n);
        EmitVertex();
    }
}"""
)

FRAGMENT = """
layout(location = 0) flat in Load passed;
layout(location = 10) %s in float extra;
void main() { report(int(gl_FragCoord.x), passed, extra + 1000.0lf * gl_PrimitiveID); }"""

_PAYLOAD = """
struct Payload { uint8_t odd; Load loads[3]; uint count; bool flag; };
taskPayloadSharedEXT Payload payload;
"""
PAYLOAD_BYTES = 8 + 3 * 80 + 8

TASK = (
    _PAYLOAD
    + """
layout(local_size_x = 20, local_size_y = 2) in;
shared uint zeroed[3] = {};
void main() {
    int i = int(gl_LocalInvocationIndex);
    if (i == 39) { payload.count = 0; payload.odd = uint8_t(5); payload.flag = gl_WorkGroupID.x == 1; }
    if (i < 3) payload.loads[i] = make(3 * int(gl_WorkGroupID.x) + i);
    atomicAdd(zeroed[i % 3], 1);
    barrier();
    atomicAdd(payload.count, zeroed[i % 3]);
    EmitMeshTasksEXT(3, 1, 1);
}"""
)

# Four points for each workgroup, with the vertices in the other order. The third is culled.
MESH = (
    _PAYLOAD
    + """
layout(local_size_x = 36) in;
layout(points, max_vertices = 4, max_primitives = 4) out;
layout(location = 0) flat out Load passed[];
layout(location = 10) perprimitiveEXT out float extra[];
shared Load staged[4];
void main() {
    int i = int(gl_LocalInvocationIndex), seed = -int(payload.loads[gl_WorkGroupID.x].negative);
    SetMeshOutputsEXT(4, 4);
    if (i < 4) staged[3 - i] = make(4 * seed + i);
    barrier();
    if (i == 35) passed = staged;
    if (i < 4) {
        gl_MeshVerticesEXT[3 - i].gl_Position = vec4((4 * seed + i + 0.5) / 32 - 1, 0, 0, 1);
        gl_PrimitivePointIndicesEXT[i] = 3 - i;
        gl_MeshPrimitivesEXT[i].gl_PrimitiveID = 7 * i;
        gl_MeshPrimitivesEXT[i].gl_CullPrimitiveEXT = i == 2;
        extra[i] = float(payload.count + uint(payload.odd)) + (payload.flag ? 0.5 : 0) + i;
    }
}"""
)
