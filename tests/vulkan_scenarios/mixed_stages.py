"""Plain, tessellated, amplified and mesh draws in one pass."""

import numpy as np

from tests.vulkan_scenarios.common import same, zeros
from tests.vulkan_scenarios.geometry_shaders import RIBBONS, counting_pipeline, ribbon_pipeline
from tests.vulkan_scenarios.meshes import draw_meshes, mesh_pipeline
from tests.vulkan_scenarios.queries import results
from tests.vulkan_scenarios.sheets import Sheet, scene, shader, vertices
from tests.vulkan_scenarios.tessellation import patch, patch_pipeline


def mixed(sheet):
    random, plain = np.random.default_rng(0), sheet.pipeline({})
    tessellated, ribbon, counting = patch_pipeline(sheet, "quads"), ribbon_pipeline(sheet), counting_pipeline(sheet)
    meshes = [mesh_pipeline(sheet, tasked=each) for each in (False, True)]
    with sheet.drawing():
        for mark, kind in enumerate(random.permutation(42) % 7):
            origin, depth = random.integers(-4, 44, 2), (2 * mark % 43 + 0.5) / 64
            if kind < 2:
                sheet.draw(plain, vertices(*((*at, depth, mark) for at in ((0, 0), (32, 0), (0, 16)))), origin=origin)
            elif kind < 4:
                rows = patch(origin, (20, 14), random.uniform(1, 30, 4), random.uniform(1, 30, 2), mark, depth)
                sheet.draw(tessellated if kind == 2 else counting, rows)
            elif kind == 4:
                sheet.draw(ribbon, vertices((*origin, depth, mark, 24, 9)), **RIBBONS["triangle_strip"])
            else:
                draw_meshes(sheet, meshes[kind - 5], (3, 1, 1), origin=origin, stride=(1, 2), numbers=(5, 60, 1, 1))
    return sheet.read()


@scene
def all_kinds_of_draw_blend_in_order(gpu):
    return mixed(Sheet(gpu))


@scene
def all_kinds_of_draw_hide_each_other(gpu):
    return mixed(Sheet(gpu, depth=True))


@scene
def statistics_count_each_stage(gpu):
    counted = "INPUT_ASSEMBLY_VERTICES INPUT_ASSEMBLY_PRIMITIVES GEOMETRY_SHADER_INVOCATIONS GEOMETRY_SHADER_PRIMITIVES"
    counted += " CLIPPING_INVOCATIONS TESSELLATION_CONTROL_SHADER_PATCHES TESSELLATION_EVALUATION_SHADER_INVOCATIONS"
    sheet = Sheet(gpu)
    pool = gpu.device.CreateQueryPool(queryType="PIPELINE_STATISTICS", queryCount=3, pipelineStatistics=counted)
    patches = np.concatenate([patch((0, 0), (8, 8), [level] * 4, [level] * 2) for level in (3, 0, 40)])
    draws = [
        (patch_pipeline(sheet, "quads"), patches),
        (counting_pipeline(sheet), patches),
        (ribbon_pipeline(sheet), vertices((0, 0, 0, 1, 10, 99), (0, 9, 0, 1, 8, 4))),
    ]
    gpu.device.ResetQueryPool(pool, 0, 3)
    with sheet.drawing() as commands:
        for query, draw in enumerate(draws):
            commands.CmdBeginQuery(pool, query, 0)
            sheet.draw(*draw, instances=2, **RIBBONS["triangle_strip"])
            commands.CmdEndQuery(pool, query)
    results(gpu, pool, 0, room := zeros((3, 7)), "WAIT")
    cells, ribbons = 2 * 2 * (3 * 3 + 40 * 40), 2 * (8 + 7 + 6 + 4 + 3 + 2)
    expected = [[24, 6, 0, 0, cells, 6], [24, 6, cells, 2 * cells, 2 * cells, 6], [4, 4, 12, ribbons, ribbons, 0]]
    same(room[:, :6], expected)
    # A point may be evaluated again for each triangle that uses it.
    assert all(2 * (4 * 4 + 41 * 41) <= each <= 3 * cells for each in room[:2, 6]) and room[2, 6] == 0


# Many kinds of value go through all four stages, in perspective, and across the near plane.
_FIELDS = "{ vec4 row[9]; mat3 turn; flat uvec2 bits; float weight; }"
_WIDE = {
    "vert": f"""
        layout(location = 0) in vec4 place; layout(location = 0) out Wide {_FIELDS} made;
        void main() {{
            gl_Position = at(place.xy, place.z) * place.w;
            for (int each = 0; each < 9; each++) made.row[each] = sin(place + each) / 4;
            made.turn = outerProduct(place.xyz / 64, vec3(1, 0.5, 0.25)); made.weight = place.w;
            made.bits = uvec2(gl_VertexIndex / 3, ~0);
        }}""",
    "tesc": f"""
        layout(vertices = 3) out;
        layout(location = 0) in Wide {_FIELDS} taken[]; layout(location = 0) out Wide {_FIELDS} made[];
        #define OWN gl_InvocationID
        void main() {{
            gl_out[OWN].gl_Position = gl_in[OWN].gl_Position; gl_TessLevelOuter[OWN] = gl_TessLevelInner[0] = 1;
            for (int each = 0; each < 9; each++) made[OWN].row[each] = taken[OWN].row[(each + numbers.x) % 9];
            made[OWN].turn = transpose(taken[OWN].turn); made[OWN].bits = taken[0].bits;
            made[OWN].weight = taken[OWN].weight;
        }}""",
    "tese": f"""
        layout(triangles) in;
        layout(location = 0) in Wide {_FIELDS} taken[]; layout(location = 0) out Wide {_FIELDS} made;
        void main() {{
            int own = int(gl_TessCoord.y + 2 * gl_TessCoord.z);
            gl_Position = gl_in[own].gl_Position;
            made.row = taken[own].row; made.turn = taken[own].turn; made.bits = taken[own].bits;
            made.weight = taken[own].weight;
        }}""",
    "geom": f"""
        layout(triangles) in; layout(triangle_strip, max_vertices = 3) out;
        layout(location = 0) in Wide {_FIELDS} taken[]; layout(location = 0) out Wide {_FIELDS} made;
        out float gl_CullDistance[1];
        void main() {{
            for (int own = 0; own < 3; own++) {{
                gl_Position = gl_in[own].gl_Position;
                gl_CullDistance[0] = 47 - 32 * (gl_Position.x / gl_Position.w + 1);
                made.row = taken[own].row; made.turn = taken[own].turn; made.bits = taken[own].bits;
                made.weight = taken[own].weight;
                EmitVertex();
            }}
        }}""",
    "frag": f"""
        layout(location = 0) in Wide {_FIELDS} taken; layout(location = 0) out vec4 color;
        void main() {{
            vec4 sum = vec4(taken.turn * vec3(1, -1, 0.5), taken.weight);
            for (int each = 0; each < 9; each++) sum += taken.row[each] / (1 + each);
            color = vec4(sum.xy + sum.zw, taken.bits.x + ~taken.bits.y, 1);
        }}""",
}


@scene
def a_wide_interface_goes_through_every_stage(gpu):
    sheet, corners = Sheet(gpu), [(0, 0, -0.25, 1), (16, 0, 0.25, 2), (0, 8, -0.25, 4)]
    rows = vertices(
        *(np.add(each, (at % 8 * 7, at // 8 * 7, 0.5 * (at % 3 > 0), 0)) for at in range(64) for each in corners)
    )
    shaders = {suffix: shader(text) for suffix, text in _WIDE.items()}
    with sheet.drawing():
        sheet.draw(
            sheet.pipeline(shaders, "PATCH_LIST", pTessellationState={"patchControlPoints": 3}), rows, numbers=[4]
        )
    return sheet.read()
