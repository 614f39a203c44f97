"""Task and mesh shaders."""

import numpy as np

from tests.vulkan_scenarios.common import same, words
from tests.vulkan_scenarios.sheets import VIEWPORTS, Sheet, fragment, scene, shader

_COMMON = """
    struct Payload { uint sums[70]; vec2 corner; uint mark; };
    #define GROUP (gl_WorkGroupID.x + gl_NumWorkGroups.x * (gl_WorkGroupID.y + gl_NumWorkGroups.y * gl_WorkGroupID.z))
"""
# Three waves make running sums together. Every fourth workgroup launches nothing.
_TASK = """
    layout(local_size_x = 35, local_size_y = 2) in;
    taskPayloadSharedEXT Payload payload; shared uint sums[70];
    void main() {
        uint lane = gl_LocalInvocationIndex;
        sums[lane] = (lane + GROUP) % 3;
        for (uint reach = 1; reach < 70; reach *= 2) {
            barrier();
            uint before = lane >= reach ? sums[lane - reach] : 0;
            barrier();
            sums[lane] += before;
        }
        payload.sums[69 - lane] = sums[lane];
        if (lane == 69) {
            payload.corner = vec2(GROUP % 8 * 4, GROUP % 7 * 6);
            payload.mark = GROUP + 50 * gl_DrawID + uint(8 * marks.x);
        }
        EmitMeshTasksEXT((GROUP + 1) % 4, numbers.z, numbers.w);
    }"""
# `numbers` starts with the rows of a lattice, 16 vertices wide, and how many primitives are strewn over it.
_MESH = """
    layout(local_size_x = 80) in; layout(OUTPUT, max_vertices = 256, max_primitives = 256) out;
    layout(location = 0) out vec2 tint[]; layout(location = 1) perprimitiveEXT flat out float mark[];
    perprimitiveEXT out gl_MeshPerPrimitiveEXT {  // As declared for us, it would need the shading rate's feature.
        int gl_PrimitiveID; bool gl_CullPrimitiveEXT;
    #ifdef ROUTED
        int gl_Layer; int gl_ViewportIndex;
    #endif
    } gl_MeshPrimitivesEXT[];
    shared uint cells[256];
    #ifdef TASKED
    taskPayloadSharedEXT Payload payload;
    #endif
    void main() {
        uint count = GROUP % 5 == 4 ? 0 : numbers.y, lane = gl_LocalInvocationIndex;
        SetMeshOutputsEXT(16 * numbers.x, count);
        for (uint each = lane; each < count; each += 80)
            cells[count - 1 - each] = (7 * each + GROUP) % 15 + each / 4 % (numbers.x - 1) * 16;
        for (uint each = lane; each < 16 * numbers.x; each += 80) {
            vec2 place = origin + CORNER + stride * (GROUP % 16) + scale * vec2(each % 16, each / 16 * 2);
            gl_MeshVerticesEXT[each].gl_Position = at(place + vec2(VIEW, 0), (GROUP % 4 + 1) / 8.0);
            gl_MeshVerticesEXT[each].gl_PointSize = 1;
            gl_MeshVerticesEXT[each].gl_ClipDistance[0] = clip_x - place.x;
            tint[each] = place / 64;
        }
        barrier();
        for (uint each = lane; each < count; each += 80) {
            uint cell = cells[each];
            INDICES;
            mark[each] = MARK + each + GROUP + marks.w;
            gl_MeshPrimitivesEXT[each].gl_PrimitiveID = int(3 * each);
            gl_MeshPrimitivesEXT[each].gl_CullPrimitiveEXT = false;  // lavapipe cannot compile a computed one.
            if (each % 6 == 4) gl_MeshPrimitivesEXT[each].gl_CullPrimitiveEXT = true;
    #ifdef ROUTED
            gl_MeshPrimitivesEXT[each].gl_Layer = int(each % 3);
            gl_MeshPrimitivesEXT[each].gl_ViewportIndex = int(each / 3 % 4);
    #endif
        }
    }"""
_INDICES = {
    "triangles": "gl_PrimitiveTriangleIndicesEXT[each] = cell + (each % 3 == 1 ? uvec3(1, 16, 17) : uvec3(0, 1, 16))",
    "lines": "gl_PrimitiveLineIndicesEXT[each] = cell + uvec2(0, 1)",
    "points": "gl_PrimitivePointIndicesEXT[each] = cell",
}
_TASKED = {"TASKED": 1, "CORNER": "payload.corner", "MARK": "payload.mark + payload.sums[each % 70]"}
_ALONE = {"CORNER": "vec2(0, 14 * gl_DrawID)", "MARK": "50 * gl_DrawID"}


def mesh_pipeline(sheet, output="triangles", *, tasked=False, routed=False, **state):
    macros = {"OUTPUT": output, "INDICES": _INDICES[output], "VIEW": "gl_ViewIndex" if sheet.views else 0}
    macros |= (_TASKED if tasked else _ALONE) | ({"ROUTED": 1} if routed else {})
    shaders = {"task": shader(_COMMON + _TASK, "EXT_mesh_shader")} if tasked else {}
    shaders["mesh"] = shader(_COMMON + _MESH, "EXT_mesh_shader", **macros)
    shaders["frag"] = fragment("EXT_mesh_shader", built_ins=routed, rate="perprimitiveEXT")
    return sheet.pipeline(shaders, **state)


def draw_meshes(sheet, pipeline, groups, **constants):
    sheet.bind(pipeline, **constants)
    sheet.commands.CmdDrawMeshTasksEXT(*groups)


def meshes_drawn(sheet, pipeline, groups, **constants):
    with sheet.drawing():
        draw_meshes(sheet, pipeline, groups, **constants)
    return sheet.read()


@scene
def each_output_is_drawn_in_order_and_clipped(gpu):
    sheet, found = Sheet(gpu), []
    for output, origin in {"triangles": (0, 0), "lines": (0, 0.5), "points": (0.5, 0.5)}.items():
        constants = {"origin": origin, "stride": (5, 1), "numbers": (14, 150), "scale": (2, 2), "clip_x": 52}
        found.append(meshes_drawn(sheet, mesh_pipeline(sheet, output), (7, 1, 1), **constants))
        assert found[-1][0, :, 50:52].any() and not found[-1][0, :, 52:].any()
    return np.concatenate(found)


@scene
def the_largest_meshes_are_culled_by_their_winding(gpu):
    sheet = Sheet(gpu)
    with sheet.drawing():
        for column, cull in enumerate(("BACK", "FRONT")):
            pipeline = mesh_pipeline(sheet, pRasterizationState={"cullMode": cull})
            draw_meshes(sheet, pipeline, (12, 1, 1), origin=(32 * column, 0), numbers=(16, 256), scale=(2, 2))
    return sheet.read()


@scene
def tasks_hand_their_payloads_on_in_order(gpu):
    sheet = Sheet(gpu)
    constants = {"stride": (1, 3), "numbers": (4, 90, 1, 1), "scale": (2, 2)}
    return meshes_drawn(sheet, mesh_pipeline(sheet, tasked=True), (45, 1, 1), **constants)


@scene
def workgroups_are_counted_in_three_dimensions(gpu):
    sheet, found = Sheet(gpu), []
    for tasked, groups in ((False, (9, 7, 5)), (True, (3, 2, 3))):
        constants = {"stride": (2, 3), "numbers": (2, 7, 3, 2), "scale": (2, 2)}
        found.append(meshes_drawn(sheet, mesh_pipeline(sheet, tasked=tasked, fade=1), groups, **constants))
    return np.concatenate(found)


@scene
def primitives_have_numbers_layers_and_viewports(gpu):
    sheet = Sheet(gpu, 3)
    pipeline = mesh_pipeline(sheet, routed=True, pViewportState=VIEWPORTS)
    return meshes_drawn(sheet, pipeline, (3, 1, 1), stride=(2, 4), numbers=(7, 200), scale=(4, 4))


@scene
def draws_are_indirect_and_counted(gpu):
    sheet, found = Sheet(gpu), []
    arguments, counts = gpu.buffer(words(9, 2, 1, 1, 9, 4, 0, 1, 9, 3, 1, 1, 9, 1, 1, 1)), gpu.buffer(words(0, 3, 9))
    for tasked in (False, True):
        pipeline, constants = mesh_pipeline(sheet, tasked=tasked), {"stride": (1, 2), "numbers": (4, 40, 1, 1)}
        with sheet.drawing() as commands:
            sheet.bind(pipeline, **constants)
            commands.CmdDrawMeshTasksIndirectEXT(arguments, 4, 4, 16)
            commands.CmdDrawMeshTasksIndirectEXT(arguments, 4, 0, 16)
            commands.CmdDrawMeshTasksEXT(5, 0, 1)
            for index, most in enumerate((4, 4, 1)):
                sheet.bind(pipeline, origin=(10 + 12 * index, 8), **constants)
                commands.CmdDrawMeshTasksIndirectCountEXT(arguments, 4, counts, 4 * index, most, 16)
        found.append(sheet.read())
    return np.concatenate(found)


@scene(only_vkemu="lavapipe has no multiviewMeshShader")
def each_view_has_its_own_meshes(gpu):
    single, several = Sheet(gpu), Sheet(gpu, 3, views=0b101)
    constants = {"stride": (1, 3), "numbers": (4, 30, 1, 1)}
    (alone,), views = (
        meshes_drawn(each, mesh_pipeline(each, tasked=True), (6, 1, 1), **constants) for each in (single, several)
    )
    same(views[0], alone)
    same(views[2, ..., 2:], np.roll(alone[..., 2:], 2, 1))
    return views
