"""How the C driver reads the state of the further stages."""

import numpy as np

from tests.vulkan_client import scenario
from tests.vulkan_scenarios.common import (
    BLACK,
    GREEN,
    RECTANGLE,
    RED,
    SIZE,
    Canvas,
    attachment,
    picture,
    rendering,
    result_of,
    same,
)
from tests.vulkan_scenarios.ignored import RUBBISH
from tests.vulkan_scenarios.mistakes import FAILED, mistake

# Each workgroup covers a viewport of its own.
COVERS = {
    "mesh": """
        #extension GL_EXT_mesh_shader : require
        layout(local_size_x = 1) in; layout(triangles, max_vertices = 3, max_primitives = 1) out;
        layout(push_constant) uniform P { vec4 color; };
        layout(location = 0) out vec4 tint[];
        perprimitiveEXT out gl_MeshPerPrimitiveEXT { int gl_ViewportIndex; } gl_MeshPrimitivesEXT[];
        void main() {
            SetMeshOutputsEXT(3, 1);
            for (int i = 0; i < 3; i++) {
                gl_MeshVerticesEXT[i].gl_Position = vec4(4 * vec2(i & 1, i >> 1) - 1, 0, 1);
                tint[i] = color;
            }
            gl_PrimitiveTriangleIndicesEXT[0] = uvec3(0, 1, 2);
            gl_MeshPrimitivesEXT[0].gl_ViewportIndex = int(gl_WorkGroupID.x);
        }""",
    "frag": RECTANGLE["frag"],
}


@scenario(only_vkemu="Debian's has no mesh shaders", validated=False)
def counted_viewports_and_constants_for_a_mesh_shader_with_no_vertex_state(gpu):
    canvas, layout = Canvas(gpu), gpu.device.CreatePipelineLayout(pPushConstantRanges=[("MESH", 0, 16)])
    ignored = dict.fromkeys(("pVertexInputState", "pInputAssemblyState", "pTessellationState"), RUBBISH)
    counted = {
        "dynamic": "VIEWPORT_WITH_COUNT SCISSOR_WITH_COUNT",
        "pViewportState": {"pViewports": [], "pScissors": []},
    }
    pipeline = gpu.graphics_pipeline(COVERS, layout, SIZE, **counted, **ignored)
    with gpu.commands() as commands, rendering(commands, attachment(canvas.view)):
        commands.CmdBindPipeline("GRAPHICS", pipeline)
        commands.CmdPushConstants(layout, "MESH", 0, np.float32(RED))
        commands.CmdPushConstants(gpu.layout(), "COMPUTE", 0, np.float32(GREEN))
        commands.CmdSetViewportWithCount([(3 * each, 0, 2, 8, 0, 1) for each in range(3)])
        commands.CmdSetScissorWithCount([((0, each), (8, 4)) for each in range(3)])
        commands.CmdDrawMeshTasksEXT(3, 1, 1)
    same(canvas.read(), picture(BLACK, *(((3 * each, each, 3 * each + 2, each + 4), RED) for each in range(3))))


@mistake("two vertex shaders", "0x20, which is not one stage of graphics", "pTessellationState is null")
def stages_that_make_no_pipeline(gpu):
    canvas, vertex = Canvas(gpu), gpu.stage("vert", RECTANGLE["vert"])
    for stage in ("VERTEX", "COMPUTE", "TESSELLATION_CONTROL"):
        assert result_of(canvas.pipeline, pStages=[vertex, vertex | {"stage": stage}]) == FAILED
