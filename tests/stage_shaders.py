"""A shader of each stage before the rasteriser. Any legal set of them paints `tests.studio`'s rectangle."""

from functools import cache
from pathlib import Path

from tests.studio import HEIGHT, RECTANGLE, WIDTH, painter
from vkemu.tools.glsl import compile_glsl_text

SUFFIXES = {
    "vertex": "vert",
    "tessellation_control": "tesc",
    "tessellation_evaluation": "tese",
    "geometry": "geom",
    "task": "task",
    "mesh": "mesh",
    "fragment": "frag",
}
_PUSH = "layout(push_constant) uniform Push { vec4 place; vec4 value; float depth; };"
_PASSED_ON = "layout(location = 0) in vec4 taken[]; layout(location = 0) out vec4 given"
_MESH = "#extension GL_EXT_mesh_shader : require\n"
# Each has a hole for declarations, and one for statements at its end.
_TEXTS = {
    "vertex": RECTANGLE.replace("void main", "DECLARATIONS\nvoid main").replace("ViewIndex;", "ViewIndex; STATEMENTS"),
    "tessellation_control": f"""
        layout(vertices = 3) out; {_PASSED_ON}[]; DECLARATIONS
        void main() {{
            gl_out[gl_InvocationID].gl_Position = gl_in[gl_InvocationID].gl_Position;
            given[gl_InvocationID] = taken[gl_InvocationID];
            gl_TessLevelOuter = float[](2, 2, 2, 2);
            gl_TessLevelInner = float[](2, 2);
            STATEMENTS
        }}""",
    "tessellation_evaluation": f"""
        layout(triangles) in; {_PASSED_ON}; DECLARATIONS
        void main() {{
            gl_Position = mat3x4(gl_in[0].gl_Position, gl_in[1].gl_Position, gl_in[2].gl_Position) * gl_TessCoord;
            given = taken[0];
            STATEMENTS
        }}""",
    "geometry": f"""
        layout(triangles) in; layout(triangle_strip, max_vertices = 3) out; {_PASSED_ON}; DECLARATIONS
        void main() {{
            for (int i = 0; i < gl_in.length(); i++) {{
                gl_Position = gl_in[i].gl_Position;
                given = taken[i];
                STATEMENTS
                EmitVertex();
            }}
        }}""",
    "task": _MESH + "layout(local_size_x = 1) in; DECLARATIONS\nvoid main() { STATEMENTS EmitMeshTasksEXT(1, 1, 1); }",
    "mesh": f"""{_MESH}
        layout(local_size_x = 4) in; layout(triangles, max_vertices = 4, max_primitives = 2) out; {_PUSH}
        layout(location = 0) out vec4 given[]; DECLARATIONS
        void main() {{
            uint i = gl_LocalInvocationIndex;
            SetMeshOutputsEXT(4, 2);
            vec2 pixel = place.xy + place.zw * vec2(i & 1, i >> 1);
            gl_MeshVerticesEXT[i].gl_Position = vec4(pixel / vec2({WIDTH}, {HEIGHT}) * 2.0 - 1.0, depth, 1.0);
            given[i] = value;
            if (i < 2) gl_PrimitiveTriangleIndicesEXT[i] = i == 0 ? uvec3(0, 2, 1) : uvec3(1, 2, 3);
            STATEMENTS
        }}""",
    "fragment": painter("color = given; STATEMENTS", "DECLARATIONS"),
}
TESSELLATION = "vertex", "tessellation_control", "tessellation_evaluation"
GEOMETRY, TASKS = ("vertex", "geometry"), ("task", "mesh")
# For each stage, the least that a pipeline with it has.
WITH = {name: group for group in (TESSELLATION, GEOMETRY, TASKS, ["vertex"], ["mesh"]) for name in group}


def text(stage, statements="", declarations="", *swaps):
    """Each swap is an old piece of it and a new one."""
    made = _TEXTS[stage].replace("STATEMENTS", statements).replace("DECLARATIONS", f"\n{declarations}\n")
    for old, new in swaps:
        assert old in made
        made = made.replace(old, new)
    return made


@cache
def spirv(stage, source=None):
    return compile_glsl_text(f"#version 460\n{source or text(stage)}", SUFFIXES[stage], "spv1.5", Path(stage))


def pipeline(device, stages, sources=None, **state):
    """`sources` has the text of those stages that are not the usual ones."""
    codes = {name: spirv(name, *filter(None, [(sources or {}).get(name)])) for name in (*stages, "fragment")}
    modules = {name: device.create_shader_module(code) for name, code in codes.items()}
    return device.create_graphics_pipeline(**modules, **{"label": "brush"} | state)
