"""Geometry shaders, and the built-ins that come with them but need none."""

import itertools

import numpy as np

from tests.vulkan_scenarios.common import same
from tests.vulkan_scenarios.sheets import (
    ROUTING_VERTEX,
    TINTS,
    VIEWPORTS,
    Sheet,
    fragment,
    scene,
    shader,
    vertices,
)
from tests.vulkan_scenarios.tessellation import patch, patch_pipeline

CUT = 0xFFFF
# Each invocation shows a vertex as a point. A triangle may arrive turned, so its lowest corner is shown first.
_PROBE = f"""
    layout(INPUT, invocations = 6) in; layout(points, max_vertices = 1) out;
    layout(location = 1) in float vertex_mark[];
    {TINTS}
    void main() {{
        int count = gl_in.length(), first = 0;
        if (gl_InvocationID >= count) return;
        if (count % 3 == 0)
            for (int other = 0; other < count; other += count / 3)
                if (vertex_mark[other] < vertex_mark[first]) first = other;
        gl_Position = gl_in[0].gl_Position + vec4(gl_PrimitiveIDIn, gl_InvocationID, 0, 0) / 32; gl_PointSize = 1;
        tint = vec2(gl_PrimitiveIDIn, count); mark = vertex_mark[(first + gl_InvocationID) % count];
        EmitVertex();
    }}"""
INPUTS = {
    "POINT_LIST": "points",
    "LINE_LIST": "lines",
    "LINE_STRIP": "lines",
    "TRIANGLE_LIST": "triangles",
    "TRIANGLE_STRIP": "triangles",
    "TRIANGLE_FAN": "triangles",
    "LINE_LIST_WITH_ADJACENCY": "lines_adjacency",
    "LINE_STRIP_WITH_ADJACENCY": "lines_adjacency",
    "TRIANGLE_LIST_WITH_ADJACENCY": "triangles_adjacency",
    "TRIANGLE_STRIP_WITH_ADJACENCY": "triangles_adjacency",
}
# Each invocation makes a zigzag of as many vertices as it is given, and ends a strip after every so many.
_RIBBON = f"""
    layout(points, invocations = 3) in; layout(OUTPUT, max_vertices = 24) out;
    layout(location = 1) in float vertex_mark[]; layout(location = 2) in vec4 given[];
    {TINTS} out float gl_ClipDistance[1];
    void main() {{
        for (int made = 0; made < int(given[0].x) - gl_InvocationID; made++) {{
            vec2 step = scale * vec2(made + (made & 1) * numbers.x, made & 1) + vec2(gl_ViewIndex, 2 * gl_InvocationID);
            gl_Position = gl_in[0].gl_Position + vec4(step, 0, 0) / 32; gl_PointSize = 1;
            gl_ClipDistance[0] = clip_x - 32 * (gl_Position.x + 1);
            tint = step / 16; mark = vertex_mark[0] + made + marks.z + 32 * gl_ViewIndex;
            gl_PrimitiveID = 10 * gl_PrimitiveIDIn + gl_InvocationID;
    #ifdef ROUTED
            gl_Layer = int(given[0].z); gl_ViewportIndex = (int(given[0].w) + gl_InvocationID) % 4;
    #endif
            EmitVertex();
            if ((made + 1) % int(given[0].y) == 0) EndPrimitive();
        }}
    }}"""
# The constants that suit each type of output.
RIBBONS = {
    "triangle_strip": {"numbers": [-1], "scale": (1, 4)},
    "line_strip": {"scale": (1, 0), "origin": (0, 0.5)},
    "points": {"origin": (0.5, 0.5)},
}


def ribbon_pipeline(sheet, output="triangle_strip", **state):
    return sheet.pipeline({"geom": shader(_RIBBON, OUTPUT=output)}, "POINT_LIST", **state)


def probed(gpu, topologies, indices=None):
    """A row of primitives for each topology, and beside it that of a second instance."""
    sheet, rows = Sheet(gpu), vertices(*((0.5, 0.5, 0, each) for each in range(1, 30)))
    with sheet.drawing():
        for row, topology in enumerate(topologies):
            pipeline = sheet.pipeline({"geom": shader(_PROBE, INPUT=INPUTS[topology])}, topology, restart=bool(indices))
            sheet.draw(pipeline, rows, indices, origin=(0, 6 * row), stride=(32, 0), instances=2)
    return sheet.read()


@scene
def each_topology_gives_its_vertices(gpu):
    return probed(gpu, INPUTS)


@scene
def strips_are_restarted(gpu):
    indices = [*range(10), CUT, 28, CUT, CUT, *range(27, 20, -1), CUT, *range(10, 18), CUT, 3, 9, 6]
    return probed(gpu, [each for each in INPUTS if "LIST" not in each], indices)


@scene
def adjacent_vertices_are_ignored_without_a_geometry_shader(gpu):
    sheet = Sheet(gpu)
    zigzag = vertices(*((4 * (at // 4) + at % 2, 8 * (at // 2 % 2) + at % 2, 0, at) for at in range(45)))
    straight = vertices(*((3 * at, 0.5, 0, at) for at in range(19)))
    with sheet.drawing():
        for row, topology in enumerate(list(INPUTS)[-4:]):
            rows = straight if "LINE" in topology else zigzag
            sheet.draw(sheet.pipeline({"frag": fragment(built_ins=True)}, topology), rows, origin=(0, 12 * row))
    return sheet.read()


@scene
def each_output_is_cut_into_strips_and_clipped(gpu):
    sheet, found = Sheet(gpu), []
    shapes = (24, 99), (23, 5), (20, 4), (17, 3), (24, 2), (9, 1), (3, 9), (0, 1)
    rows = vertices(*((at % 2 * 6, 7 * at, 0, 30 * at, *each) for at, each in enumerate(shapes)))
    for output, constants in RIBBONS.items():
        with sheet.drawing():
            sheet.draw(ribbon_pipeline(sheet, output), rows, stride=(32, 1), instances=2, clip_x=52, **constants)
        found.append(sheet.read())
        assert found[-1][0, :, 51].any() and not found[-1][0, :, 52:].any()
    return np.concatenate(found)


@scene
def strips_keep_their_winding_after_a_cut(gpu):
    sheet, rows = Sheet(gpu), vertices(*((0, 10 * at, 0, at, 24, 3 + at) for at in range(6)))
    with sheet.drawing():
        for column, cull in enumerate(("BACK", "FRONT")):
            pipeline = ribbon_pipeline(sheet, pRasterizationState={"cullMode": cull})
            sheet.draw(pipeline, rows, origin=(32 * column, 0), **RIBBONS["triangle_strip"])
    return sheet.read()


@scene
def primitives_go_to_layers_and_viewports(gpu):
    sheet = Sheet(gpu, 3)
    rows = vertices(*((at % 3 * 12, 4 * at, at / 16, at, 24, 10, at % 3, at // 3) for at in range(12)))
    shaders = {"geom": shader(_RIBBON, OUTPUT="triangle_strip", ROUTED=1), "frag": fragment(built_ins=True)}
    with sheet.drawing() as commands:
        pipeline = sheet.pipeline(shaders, "POINT_LIST", dynamic="VIEWPORT SCISSOR", pViewportState=VIEWPORTS)
        for first, end in ((2, 4), (0, 2)):
            commands.CmdSetViewport(first, VIEWPORTS["pViewports"][first:end])
            commands.CmdSetScissor(first, VIEWPORTS["pScissors"][first:end])
        sheet.draw(pipeline, rows, **RIBBONS["triangle_strip"])
        commands.CmdSetViewport(3, [(0, 0, 128, 64, 0.5, 0.75)])
        sheet.draw(pipeline, rows, numbers=[-1], scale=(2, 4), origin=(8, 2))
    return sheet.read()


# The most vertices leave room for only a position. Its depth tells them apart.
_LONGEST = """
    layout(points, invocations = 32) in; layout(triangle_strip, max_vertices = 256) out;
    out gl_PerVertex { vec4 gl_Position; };
    void main() {
        for (int made = 0; made < 256; made++) {
            vec2 step = vec2(made % 64 / 2, made / 64 * 2 + made % 2 * 2) + gl_InvocationID;
            gl_Position = gl_in[0].gl_Position + vec4(step, gl_InvocationID / 2.0 + made / 64, 0) / 32;
            EmitVertex();
            if (made % 64 == 63) EndPrimitive();
        }
    }"""
_DEPTH_SHOWN = "layout(location = 0) out vec4 color; void main() { color = vec4(vec3(16 * gl_FragCoord.z), 1); }"


@scene
def the_most_invocations_make_the_most_vertices(gpu):
    sheet = Sheet(gpu)
    with sheet.drawing():
        pipeline = sheet.pipeline({"geom": shader(_LONGEST), "frag": _DEPTH_SHOWN}, "POINT_LIST")
        sheet.draw(pipeline, vertices((0, 0, 0), (1, 12, 0.125), (0, 24, 0.25)))
    found = sheet.read()
    assert found[..., 3].sum() == 3 * 32 * 4 * 31 * 2
    return found


# It copies each triangle, and counts it in a pixel that its patch chooses.
_COUNTING = f"""
    layout(triangles) in; layout(triangle_strip, max_vertices = 6) out;
    layout(location = 0) in vec2 vertex_tint[]; layout(location = 1) in float vertex_mark[];
    layout(location = 2) in vec4 given[];
    {TINTS}
    void main() {{
        for (int corner = 0; corner < 3; corner++) {{
            gl_Position = gl_in[corner].gl_Position + vec4(0, gl_ViewIndex, 0, 0) / 32;
            tint = vertex_tint[corner]; mark = vertex_mark[corner];
            EmitVertex();
        }}
        EndPrimitive();
        for (int corner = 0; corner < 3; corner++) {{
            gl_Position = at(vec2(3 * given[0].x + corner % 2 * 2, 60 + corner / 2 * 4), 0);
            tint = vec2(0); mark = 1;
            EmitVertex();
        }}
    }}"""


def counting_pipeline(sheet, domain="quads", spacing="equal"):
    return patch_pipeline(sheet, domain, spacing, more={"geom": shader(_COUNTING)}, fade=1)


@scene
def a_geometry_shader_follows_tessellation(gpu):
    sheet, levels = Sheet(gpu), [1, 2.5, 7, 40]
    rows = np.concatenate([patch((0, 14 * at), (28, 14), [each] * 4, [each] * 2, at) for at, each in enumerate(levels)])
    with sheet.drawing():
        sheet.draw(counting_pipeline(sheet), rows)
    found = [sheet.read()]
    same(found[0][0, 60, 0:12:3, 3], 2 * np.ceil(levels) ** 2)
    with sheet.drawing():
        sheet.draw(counting_pipeline(sheet, "triangles", "fractional_even"), rows, stride=(30, 0), instances=2)
    return np.concatenate([*found, sheet.read()])


@scene
def every_stage_knows_its_view(gpu):
    sheet, rows = Sheet(gpu, 3, views=0b101), patch((0, 0), (24, 12), [2, 3, 4, 5], [3, 4])
    with sheet.drawing():
        sheet.draw(patch_pipeline(sheet, "triangles"), rows)
        sheet.draw(counting_pipeline(sheet), rows, origin=(30, 0))
        sheet.draw(ribbon_pipeline(sheet), vertices((4, 30, 0, 1, 24, 7)), **RIBBONS["triangle_strip"])
    return sheet.read()


@scene
def a_vertex_shader_alone_has_primitive_numbers_layers_and_viewports(gpu):
    sheet, shaders = Sheet(gpu, 2), {"vert": ROUTING_VERTEX, "frag": fragment(built_ins=True)}
    corners = list(itertools.product(range(8), [(0, 0), (40, 0), (0, 20)]))
    triangles = vertices(*((x + 2 * at, y + 4 * at, at / 8, at, 0, 0, *divmod(at, 4)) for at, (x, y) in corners))
    # So many that their numbers run on through several chunks, though the scissor drops most.
    points = vertices(*((at % 62 + 0.5, at // 62 + 0.5, 0.5, 1, 0, 0, at % 2) for at in range(2400)))
    strip = vertices(*((at // 2 * 4, at % 2 * 8, 0.25, at, 0, 0, 1, 3) for at in range(20)))
    with sheet.drawing():
        sheet.draw(sheet.pipeline(shaders, pViewportState=VIEWPORTS), triangles, stride=(6, 2), instances=2)
        sheet.draw(sheet.pipeline(shaders, "POINT_LIST", pViewportState=VIEWPORTS), points)
        pipeline = sheet.pipeline(shaders, "TRIANGLE_STRIP", restart=True, pViewportState=VIEWPORTS)
        sheet.draw(pipeline, strip, [*range(7), CUT, 7, CUT, *range(8, 20)], origin=(8, 22))
    return sheet.read()
