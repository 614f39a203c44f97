"""Control and evaluation shaders. Values are linear over a patch, so it does not matter how points are joined."""

import itertools

import numpy as np

from tests.vulkan_client import Vk
from tests.vulkan_scenarios.common import same, words
from tests.vulkan_scenarios.sheets import TINTS, VIEWPORTS, Sheet, fragment, scene, shader, vertices

DOMAINS, SPACINGS = ("triangles", "quads", "isolines"), ("equal", "fractional_even", "fractional_odd")
# Each of four corners brings one outer level. The first two bring an inner one, and the first a layer and a viewport.
_CONTROL = """
    layout(vertices = 4) out;
    layout(location = 1) in float vertex_mark[]; layout(location = 2) in vec4 given[];
    layout(location = 3) patch out vec3 shared_by_all;
    void main() {
        gl_out[gl_InvocationID].gl_Position = gl_in[gl_InvocationID].gl_Position;
        gl_TessLevelOuter[gl_InvocationID] = given[gl_InvocationID].x;
        if (gl_InvocationID < 2) gl_TessLevelInner[gl_InvocationID] = given[gl_InvocationID].y;
        if (gl_InvocationID == 3) shared_by_all = vec3(vertex_mark[0] + marks.x + 16 * gl_ViewIndex, given[0].zw);
    }"""
_EVALUATION = f"""
    layout(MODES) in;
    layout(location = 3) patch in vec3 shared_by_all;
    {TINTS} layout(location = 2) out vec4 given;
    void main() {{
        vec2 t = gl_TessCoord.xy;
        precise vec4 top = (1 - t.x) * gl_in[0].gl_Position + t.x * gl_in[1].gl_Position;
        precise vec4 bottom = (1 - t.x) * gl_in[2].gl_Position + t.x * gl_in[3].gl_Position;
        precise vec2 place = (1 - t.y) * top.xy + t.y * bottom.xy;
        if (numbers.w != 0) place += sin(5 * place.yx) / 24;
        gl_Position = vec4(place + vec2(gl_ViewIndex, 0) / 32, gl_in[0].gl_Position.z, 1); gl_PointSize = 1;
        tint = t + vec2(gl_TessCoord.z / 4, 0); given = vec4(gl_PrimitiveID);
        mark = shared_by_all.x + marks.y + 3 * gl_PrimitiveID;
    #ifdef ROUTED
        gl_Layer = int(shared_by_all.y); gl_ViewportIndex = int(shared_by_all.z);
    #endif
    }}"""
BENT = 0, 0, 0, 1  # As `numbers`.


def patch_pipeline(sheet, domain, spacing="equal", mode="cw", *, origin="UPPER_LEFT", more=None, **state):
    shaders = {"tesc": shader(_CONTROL), "tese": shader(_EVALUATION, MODES=f"{domain}, {spacing}_spacing, {mode}")}
    chain = [Vk.PipelineTessellationDomainOriginStateCreateInfo(domainOrigin=origin)]
    patches = {"pNext": chain, "patchControlPoints": 4}
    return sheet.pipeline(shaders | (more or {}), "PATCH_LIST", pTessellationState=patches, **state)


def patch(corner, size, outer, inner, mark=1, depth=0.5, route=(0, 0)):
    places = np.add(corner, np.multiply(size, [(0, 0), (1, 0), (0, 1), (1, 1)]))
    return vertices(*((*places[at], depth, mark, outer[at], inner[at % 2], *route) for at in range(4)))


def patch_grid(levels, size, columns, step):
    """Each of `levels` is four outer ones and two inner."""
    corners = (np.multiply(divmod(index, columns)[::-1], step) for index in itertools.count())
    return np.concatenate([patch(next(corners), size, each[:4], each[4:], 1 + at) for at, each in enumerate(levels)])


def some_levels(count, most, seed=0):
    """The first are special: the lowest, an inner level of 1 among higher, and two that discard the patch."""
    special = [[1] * 6, [3, 1, 2, 1, 1, 0], [2, 0, 2, 2, 2, 2], [np.nan, 2, 2, 2, 2, 2]]
    return np.concatenate([special, np.random.default_rng(seed).integers(2, 4 * most, (count - 4, 6)) / 4])


@scene
def surfaces_are_covered_once(gpu):
    sheet, patches = Sheet(gpu), patch_grid(some_levels(7, 12), (8, 4), 7, (9, 0))
    with sheet.drawing():
        for row, (domain, spacing) in enumerate(itertools.product(DOMAINS[:2], SPACINGS)):
            sheet.draw(
                patch_pipeline(sheet, domain, spacing), patches, origin=(0, 10 * row), stride=(1, 5), instances=2
            )
    found = sheet.read()
    same(np.unique(found[..., 3], return_counts=True)[1][1:], [3 * 2 * 5 * (16 + 32)])
    return found


@scene
def isolines_have_each_spacing(gpu):
    sheet = Sheet(gpu)
    with sheet.drawing():
        for row, (spacing, cuts) in enumerate(zip(SPACINGS, ([1, 2.5, 9.1], [0.5, 6, 10], [1, 3, 5]), strict=True)):
            levels = [[lines, each, 0, 0, 0, 0] for lines, each in zip((1, 2.5, 8.1), cuts, strict=True)]
            patches = patch_grid([*levels, [0, 1, 1, 1, 1, 1]], (30, 9), 2, (32, 10))
            sheet.draw(patch_pipeline(sheet, "isolines", spacing), patches, origin=(1, 0.5 + 21 * row))
    found = sheet.read()
    assert found[..., 3].sum() == 3 * 30 * (1 + 3 + 9)
    return found


@scene
def points_are_where_the_levels_put_them(gpu):
    """Where fractional levels put points is open, but not how many there are, nor their sum, which one pixel takes."""
    sheet, whole = Sheet(gpu), np.array([[2, 4, 6, 8, 6, 4], [4, 2, 2, 6, 4, 8], [6, 6, 2, 4, 2, 2]])
    with sheet.drawing():
        for row, (domain, spacing) in enumerate(zip(DOMAINS * 2, SPACINGS + SPACINGS[2:] + SPACINGS[:2], strict=True)):
            pipeline = patch_pipeline(sheet, domain, spacing, "point_mode", fade=1)
            levels = whole - {"equal": [0.5, 1, 0, 1.5, 1.25, 0.75], "fractional_odd": 1}.get(spacing, 0)
            levels[2, 4:] += 2 * (spacing == "fractional_odd")
            sheet.draw(
                pipeline, patch_grid(levels, (17.03, 9.03), 3, (19, 0)), origin=(0.26, 0.26 + 10 * row + row // 2)
            )
            counted = np.delete(some_levels(11, 9, row), 1, 0)
            counted[3:, 4:] += 1
            sheet.draw(pipeline, patch_grid(counted, (0, 0), 2, (2, 2)), origin=(59.5, 0.5 + 10 * row))
    return sheet.read()


@scene
def winding_follows_the_shader_and_the_origin(gpu):
    sheet, cases = Sheet(gpu), list(itertools.product(DOMAINS[:2], ("cw", "ccw"), ("UPPER_LEFT", "LOWER_LEFT")))
    pair = np.concatenate([patch((x, 0), (width, 6), [2, 3, 4, 5], [4, 3]) for x, width in ((0, 12), (26, -12))])
    with sheet.drawing():
        for (row, (domain, mode, origin)), (column, cull) in itertools.product(
            enumerate(cases), enumerate(("BACK", "FRONT"))
        ):
            pipeline = patch_pipeline(
                sheet, domain, "equal", mode, origin=origin, pRasterizationState={"cullMode": cull}
            )
            sheet.draw(pipeline, pair, origin=(32 * column, 8 * row))
    found = sheet.read()
    is_front = [(mode == "ccw") == (origin == "UPPER_LEFT") for _, mode, origin in cases]
    same(found[0, ::8][:, [0, 25, 32, 57], 3], [[each, not each, not each, each] for each in is_front])
    return found


@scene
def the_highest_level_spans_many_chunks(gpu):
    sheet = Sheet(gpu)
    with sheet.drawing():
        for mark, (domain, size) in enumerate([("quads", (48, 48)), ("triangles", (64, 32)), ("isolines", (64, 64))]):
            rows = patch((0, 0.5 * (domain == "isolines")), size, [64, 1e9, 64, 64], [64, np.inf], 1 + mark)
            sheet.draw(patch_pipeline(sheet, domain), rows, stride=(0, 8), instances=2)
    return sheet.read()


@scene
def patches_are_indexed_instanced_and_indirect(gpu):
    sheet, patches = Sheet(gpu), patch_grid(some_levels(9, 5)[4:], (10, 4), 5, (12, 0))
    indices = [99, 8, 9, 10, 11, 1, 0, 3, 2, 4, 9, 6, 11, 0, 1]  # The last two make no patch.
    arguments = gpu.buffer(words(9, 2, 4, 0, 0, 4, 1, 16, 3, 0, 14, 3, 1, 4, 1, 2))
    with sheet.drawing() as commands:
        pipeline = patch_pipeline(sheet, "quads")
        sheet.draw(pipeline, patches, indices[1:], stride=(1, 3), instances=3)
        sheet.bind(pipeline, origin=(0, 14), stride=(1, 5))
        commands.CmdDrawIndirectCount(arguments, 0, arguments, 60, 3, 20)
        sheet.bind(pipeline, None, indices, origin=(0, 36), stride=(1, 5))
        commands.CmdDrawIndexedIndirect(arguments, 40, 1, 0)
    return sheet.read()


# Lanes pass values round the patch, between barriers. Each output vertex then shows as a point.
_RELAY_CONTROL = """
    layout(vertices = OUTPUTS) out;
    layout(location = 1) in float vertex_mark[];
    layout(location = 0) out vec2 relayed[]; layout(location = 4) patch out float totals[3];
    layout(location = 8) patch out vec4 corner;
    void main() {
        relayed[gl_InvocationID] = vec2(vertex_mark[gl_InvocationID % gl_PatchVerticesIn], gl_InvocationID);
        relayed[gl_InvocationID].x += vertex_mark[gl_PatchVerticesIn - 1];
        barrier();
        float next = relayed[(gl_InvocationID + 1) % OUTPUTS].x;
        barrier();
        relayed[gl_InvocationID].y += next;
        barrier();
        for (int part = gl_InvocationID; part < 3; part += OUTPUTS) {
            totals[part] = gl_PrimitiveID;
            for (int other = part; other < OUTPUTS; other += 3) totals[part] += relayed[other].y;
        }
        if (gl_InvocationID == OUTPUTS - 1) {
            corner = gl_in[0].gl_Position; gl_TessLevelOuter[0] = 1; gl_TessLevelOuter[1] = OUTPUTS;
        }
    }"""
_RELAY_EVALUATION = f"""
    layout(isolines, point_mode) in;
    layout(location = 0) in vec2 relayed[]; layout(location = 4) patch in float totals[3];
    layout(location = 8) patch in vec4 corner;
    {TINTS}
    void main() {{
        int point = int(round(gl_TessCoord.x * gl_TessLevelOuter[1]));
        gl_Position = corner + vec4(point, gl_PrimitiveID, 0, 0) / 32; gl_PointSize = 1;
        tint = relayed[point % gl_PatchVerticesIn]; mark = totals[point % 3];
    }}"""


@scene
def control_lanes_share_patches_of_any_size(gpu):
    sheet = Sheet(gpu)
    cases = [(1, 32, (0, 0)), (32, 32, (0, 22)), (32, 5, (34, 0)), (3, 5, (42, 0)), (7, 1, (50, 0)), (2, 5, (54, 0))]
    with sheet.drawing():
        for inputs, outputs, origin in cases:
            shaders = {"tesc": shader(_RELAY_CONTROL, OUTPUTS=outputs), "tese": shader(_RELAY_EVALUATION)}
            pipeline = sheet.pipeline(shaders, "PATCH_LIST", pTessellationState={"patchControlPoints": inputs})
            rows = vertices(*((0.5, 0.5, 0, each * each % 23) for each in range(inputs * (10 if outputs > 5 else 30))))
            sheet.draw(pipeline, rows, origin=origin, stride=(0, 1 + len(rows) // inputs), instances=2)
    return sheet.read()


def routed(gpu, patches_in_a_draw):
    sheet = Sheet(gpu, 2)
    more = {"tese": shader(_EVALUATION, "ARB_shader_viewport_layer_array", MODES="quads", ROUTED=1)}
    more["frag"] = fragment(built_ins=True)
    rows = [
        patch((2 * at, 4 * (at % 3)), (30, 22), [3] * 4, [2, 5], at, at / 16, divmod(at % 8, 4)) for at in range(16)
    ]
    with sheet.drawing():
        pipeline = patch_pipeline(sheet, "quads", more=more, pViewportState=VIEWPORTS, fade=0)
        for each in np.reshape(rows, (-1, 4 * patches_in_a_draw, 8)):
            sheet.draw(pipeline, each)
    return sheet.read()


@scene
def an_evaluation_shader_chooses_layers_and_viewports(gpu):
    return routed(gpu, 1)


@scene(only_vkemu="lavapipe mixes up the viewports of one draw's patches, and gives their fragments no PrimitiveId")
def each_patch_has_its_own_number_layer_and_viewport(gpu):
    apart, together = routed(gpu, 1), routed(gpu, 16)
    same(together[..., 1::2], apart[..., 1::2])
    same(together[..., 0], np.floor(apart[..., 2]))
    return together


@scene(only_vkemu="a curved outline depends on where fractional levels put their points")
def bent_patches_of_differing_levels_have_no_cracks(gpu):
    """Each second patch is turned half round, so that neighbours run along their edge in opposite directions."""
    random, found = np.random.default_rng(1), []
    for spacing in SPACINGS:
        sheet, rows = Sheet(gpu), []
        upright, flat = random.uniform(2, 24, (2, 6, 6))
        for x, y in itertools.product(range(5), repeat=2):
            outer, turn = [upright[x, y], flat[x, y], upright[x + 1, y], flat[x, y + 1]], (x + y) % 2
            corner, size = np.add((x, y), turn) * 16 - 8, (16 - 32 * turn,) * 2
            rows.append(patch(corner, size, np.roll(outer, 2 * turn), random.uniform(2, 4, 2), 5 * y + x))
        with sheet.drawing():
            sheet.draw(patch_pipeline(sheet, "quads", spacing), np.concatenate(rows), numbers=BENT)
        found.append(sheet.read())
        same(found[-1][..., 3], 1)
    return np.concatenate(found)
