"""Awkward values through the geometry stages, from GLSL, HLSL and Slang, against what Python works out."""

import numpy as np
import pytest

import vkemu as vk
from tests import awkward_stages as shaders
from tests.awkward_stages import COLUMNS, gathered, row
from tests.test_producers import module  # noqa: F401 - a fixture
from tests.test_stage_compiler import POINTS, edited, spirv

WIDTH = 64
SUFFIXES = {"vertex": "vert", "tessellation_control": "tesc", "tessellation_evaluation": "tese", "geometry": "geom"}
SUFFIXES |= {"task": "task", "mesh": "mesh", "fragment": "frag"}


def reports(device, stages, count, dtype=np.float64, columns=COLUMNS, **state):
    """The storage buffer after a draw of so many vertices or workgroups, into one row of pixels."""
    render_pass = device.create_render_pass([])
    framebuffer = device.create_framebuffer(render_pass, [], size=(WIDTH, 1), layers=3)
    pipeline = device.create_graphics_pipeline(**stages, render_pass=render_pass, **state)
    buffer = device.create_buffer(data=np.zeros((WIDTH, columns), dtype), usage=vk.BufferUsage.STORAGE_BUFFER)
    with device.create_command_buffer().record() as commands, commands.render_pass(framebuffer):
        commands.bind_pipeline(pipeline)
        commands.bind_descriptor_sets(device.create_descriptor_set(pipeline.layout.set_layouts[0], {0: buffer}))
        (commands.draw_mesh_tasks if "mesh" in stages else commands.draw)(count)
    device.queue.submit(commands).wait()
    return buffer.map(dtype).reshape(WIDTH, columns).tolist()


def from_glsl(device, **texts):
    return {stage: device.create_shader_module(spirv(SUFFIXES[stage], text)) for stage, text in texts.items()}


def table(rows, columns=COLUMNS):
    return [list(rows.get(index, [0] * columns)) for index in range(WIDTH)]


def test_values_pass_through_tessellation(device):
    """Eight patches of five take more than one wave."""
    stages = from_glsl(
        device, vertex=shaders.VERTEX, tessellation_control=shaders.CONTROL, tessellation_evaluation=shaders.EVALUATION
    )
    expected = {}
    for patch, corner in np.ndindex(8, 4):
        vertex, first = 4 - corner, 8 * patch + 2 * corner
        beside = (vertex + 1) % 5
        expected[first] = row(3 * patch + vertex % 3, gathered(3 * patch + beside % 3, beside) + 10 * vertex + corner)
        expected[first + 1] = row(1000 + patch, 100 * patch + vertex + 2 - corner / 8 - corner % 2 / 4)
    assert reports(device, stages, 24, patch_control_points=3) == table(expected)


def test_values_pass_through_a_geometry_shader(device):
    stages = from_glsl(device, vertex=shaders.VERTEX, geometry=shaders.GEOMETRY, fragment=shaders.FRAGMENT % "flat")
    found = reports(device, stages, 60, topology=vk.PrimitiveTopology.TRIANGLE_LIST_WITH_ADJACENCY)
    assert found == table({n: row(n, gathered(n, n) + 3000 * n) for n in range(60)})


@pytest.mark.parametrize("optimise", [True, False])
def test_values_pass_through_task_and_mesh_shaders(optimise):
    counted = 14**2 + 13**2 + 13**2  # Each of 40 lanes adds how many share its remainder by three.
    expected = {n: row(n, counted + 5 + 0.5 * (n // 12 == 1) + 7001 * (n % 4)) for n in range(48) if n % 4 != 2}
    with vk.Device(optimise=optimise) as device:
        stages = from_glsl(device, task=shaders.TASK, mesh=shaders.MESH, fragment=shaders.FRAGMENT % "perprimitiveEXT")
        assert reports(device, stages, 4) == table(expected)


MARKS = "layout(location = 0) flat in int mark; void main() { rows[int(gl_FragCoord.x)][0] = mark; }"


def marks(device, count, topology=None, **texts):
    found = reports(device, from_glsl(device, fragment=MARKS, **texts), count, topology=topology)
    return {pixel: each[0] for pixel, each in enumerate(found) if each[0]}


def two_points(body, declarations=""):
    return f"""{declarations}
    layout(local_size_x = 40) in;
    layout(points, max_vertices = 2, max_primitives = 2) out;
    layout(location = 0) flat out int mark[];
    void put(uint i, int value) {{
        gl_MeshVerticesEXT[i].gl_Position = vec4((i + 0.5) / 32 - 1, 0, 0, 1);
        gl_PrimitivePointIndicesEXT[i] = i;
        mark[i] = value;
    }}
    void main() {{ uint i = gl_LocalInvocationIndex; {body} }}"""


def test_the_first_invocation_says_how_many_outputs_there_are(device):
    text = two_points("SetMeshOutputsEXT(2, i == 0 ? 1 : 2); if (i < 2) put(i, 7);")
    assert marks(device, 1, mesh=text) == {0: 7}


def test_a_later_waves_initialiser_does_not_undo_an_output(device):
    declared = "%mark = OpVariable %_ptr_Output__arr_int_uint_2 Output"
    initialised = f"%null = OpConstantNull %_arr_int_uint_2\n{declared} %null"
    binary = edited("mesh", two_points("SetMeshOutputsEXT(2, 2); if (i < 2) put(i, 7);"), declared, initialised)
    stages = {"mesh": device.create_shader_module(binary), **from_glsl(device, fragment=MARKS)}
    assert [each[0] for each in reports(device, stages, 1)[:3]] == [7, 7, 0]


def test_a_wild_index_stays_within_its_output(device):
    body = "SetMeshOutputsEXT(2, 2); if (i < 2) { put(i, 7); other[i][int(i) - 1] = 9; }"
    assert marks(device, 1, mesh=two_points(body, "layout(location = 1) out int other[][2];")) == {0: 7, 1: 7}


def test_blocks_of_workgroup_memory_alias_one_another_but_not_the_payload(device):
    payload = "taskPayloadSharedEXT int handed[3];"
    task = f"{payload} void main() {{ handed = int[](1, 2, 3); EmitMeshTasksEXT(1, 1, 1); }}"
    blocks = "shared A { ivec2 both; } a; shared B { int first, second; } b;"
    body = "SetMeshOutputsEXT(2, 2); a.both = ivec2(10, 20); barrier(); if (i < 2) put(i, handed[i] + b.second);"
    text = two_points(body, f"\n#extension GL_EXT_shared_memory_block : require\n{payload} {blocks}")
    assert marks(device, 1, task=task, mesh=text) == {0: 21, 1: 22}


PLACED = "gl_Position = vec4(0.5 / 8 - 1, 0, 0, 1); gl_ViewportIndex = 1; gl_Layer = 2;"
NOWHERE = "void main() { gl_Position = vec4(0); }"
LAST_STAGES = {
    "vertex": {"vertex": f"void main() {{ {PLACED} }}"},
    "evaluation": {
        "vertex": NOWHERE,
        "tessellation_control": "layout(vertices = 1) out; void main() { gl_TessLevelOuter = float[](1, 1, 1, 1); }",
        "tessellation_evaluation": f"layout(isolines, point_mode) in; void main() {{ {PLACED} }}",
    },
    "geometry": {"vertex": NOWHERE, "geometry": f"{POINTS} void main() {{ {PLACED} EmitVertex(); }}"},
    "mesh": {
        "mesh": two_points(
            "SetMeshOutputsEXT(1, 1); put(0, 0); gl_MeshVerticesEXT[0]."
            + PLACED.replace("; gl_", "; gl_MeshPrimitivesEXT[0].gl_")
        )
    },
}


@pytest.mark.parametrize("last", LAST_STAGES)
def test_any_last_stage_chooses_the_viewport_and_the_layer(device, last):
    fragment = "void main() { rows[int(gl_FragCoord.x)][0] = 10 * gl_ViewportIndex + gl_Layer; }"
    window = {"viewports": [(0, 0, 16, 1), (32, 0, 16, 1)], "scissors": [(0, 0, WIDTH, 1)] * 2}
    topology = vk.PrimitiveTopology["PATCH_LIST" if last == "evaluation" else "POINT_LIST"]
    found = reports(device, from_glsl(device, fragment=fragment, **LAST_STAGES[last]), 1, topology=topology, **window)
    assert found == table({32: [12] + [0] * (COLUMNS - 1)})


def emitter(count):
    return f"""
    layout(points) in;
    layout(points, max_vertices = 2) out;
    layout(location = 0) flat out int mark;
    void main() {{
        mark = 1 + gl_PrimitiveIDIn;
        for (int i = 0; i < {count}; i++) {{
            gl_Position = vec4((4 * gl_PrimitiveIDIn + i + 0.5) / 32 - 1, 0, 0, 1);
            EmitVertex();
        }}
    }}"""


def test_lanes_emit_different_numbers_of_vertices_but_never_more_than_they_declare(device):
    rest = {"topology": vk.PrimitiveTopology.POINT_LIST, "vertex": NOWHERE}
    assert marks(device, 5, geometry=emitter("gl_PrimitiveIDIn % 3"), **rest) == {4: 2, 8: 3, 9: 3, 16: 5}
    with pytest.raises(vk.DeviceLostError, match="more"):
        marks(device, 5, geometry=emitter("gl_PrimitiveIDIn"), **rest)


def produced(device, module, name, build, **entries):  # noqa: F811
    return {
        stage: vk.EntryPoint(device.create_shader_module(module(name, build, SUFFIXES[stage], entry)), entry)
        for stage, entry in {**entries, "fragment": "fragment"}.items()
    }


@pytest.mark.parametrize("build", ["glslang", "slang-O0", "slang-O3"])
def test_patches_from_hlsl(device, module, build):  # noqa: F811
    entries = {"tessellation_control": "hull", "tessellation_evaluation": "domain", "geometry": "geometry"}
    stages = produced(device, module, "patches", build, vertex="vertex", **entries)
    expected = {}
    for patch, corner in np.ndindex(5, 3):
        vertex = 3 * patch + (corner + 1) % 3
        expected[3 * patch + corner] = 10 * vertex, 100 * vertex, vertex + 3 * patch + 2, 1 - (3 * patch + corner) / 64
    assert reports(device, stages, 15, np.float32, 4, patch_control_points=3) == table(expected, 4)


@pytest.mark.parametrize("build", ["slang-O0", "slang-O3"])
def test_meshlets_from_slang(device, module, build):  # noqa: F811
    stages = produced(device, module, "meshlets", build, task="amplification", mesh="mesh")
    expected = {
        n: (n, (n % 4 % 3 + 1) * (n // 4 % 2 + 1), n // 4 * 4 + 0.5, n % 4 * 5) for n in range(24) if n % 4 != 1
    }
    assert reports(device, stages, 3, np.float32, 4) == table(expected, 4)
