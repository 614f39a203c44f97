"""Tessellation, geometry, task and mesh shaders: what the compiler tells the driver and the hardware, and refuses."""

import dataclasses
from functools import cache
from pathlib import Path

import pytest

import vkemu as vk
from tests import awkward_stages as shaders
from tests.awkward_stages import LOAD_KINDS, PAYLOAD_BYTES
from tests.compiling import PROFILE, compile_checked
from tests.conftest import need_program
from vkemu.hw.spec.occupancy import statistics
from vkemu.tools.glsl import assemble_spirv, compile_glsl_text, disassemble_spirv
from vkemu.umd.compiler.assembly import assemble, disassemble
from vkemu.umd.compiler.spirv.entry_point import STAGES
from vkemu.umd.compiler.spirv.module import Module

AWKWARD = {
    "tesc": shaders.CONTROL,
    "tese": shaders.EVALUATION,
    "geom": shaders.GEOMETRY,
    "task": shaders.TASK,
    "mesh": shaders.MESH,
}
POINTS = "layout(points) in; layout(points, max_vertices = 2) out;"


@cache
def spirv(stage, text):
    need_program("glslangValidator", "glslang-tools")
    return compile_glsl_text("#version 460\n" + shaders.source(stage, text), stage, "spv1.5", Path("shader"))


def compiled(binary, **options):
    return compile_checked(binary, STAGES[Module(binary).entry_points[0].model], **options)


@cache
def build(stage, text=None):
    return compiled(spirv(stage, text or AWKWARD[stage]))


def edited(stage, text, old, new):
    """For what glslang would refuse to write."""
    need_program("spirv-as", "spirv-tools")
    assembly = disassemble_spirv(spirv(stage, text))
    assert old in assembly
    return assemble_spirv(assembly.replace(old, new), "spv1.5", "shader")


def mesh(declarations, body, vertices=256, primitives=128, lanes=32):
    layout = f"layout(triangles, max_vertices = {vertices}, max_primitives = {primitives}) out;"
    return f"layout(local_size_x = {lanes}) in; {layout} {declarations} void main() {{ {body} }}"


def locations(header):
    return [location for location in range(32) if header.outputs >> location & 1]


@pytest.mark.parametrize("stage", AWKWARD)
def test_assembly_keeps_all_of_the_interface(stage):
    original = build(stage)
    again = assemble(disassemble(original)).interface
    assert again == dataclasses.replace(original.interface, resources=again.resources)


def test_a_control_shader_keeps_the_patch_apart_from_its_vertices():
    control, evaluation = build("tesc"), build("tese").interface
    interface, header = control.interface, control.program.header
    assert interface.outputs == evaluation.inputs == dict(enumerate([*LOAD_KINDS, "float", "float"], 1))
    assert interface.patch_outputs == evaluation.patch_inputs == dict(enumerate(LOAD_KINDS + ["int"] * 5, 13))
    assert locations(header) == list(range(1, 13))
    assert (header.clip_distances, header.cull_distances, header.exports_point_size) == (4, 0, False)
    assert interface.built_ins == {"ClipDistance", "TessLevelOuter", "TessLevelInner"}
    assert interface.modes == {"OutputVertices": 5}
    assert evaluation.modes == {"Quads": 1, "SpacingEqual": 1, "VertexOrderCw": 1}


def test_a_geometry_shader_has_only_the_built_ins_that_it_writes():
    body = "for (int i = 0; i < 2; i++) { EmitVertex(); gl_Layer = i; gl_CullDistance[1] = 1; }"
    shader = build("geom", f"{POINTS} void main() {{ {body} }}")
    header = shader.program.header
    assert shader.interface.built_ins == {"Layer", "CullDistance"}
    assert (header.exports_layer, header.exports_point_size, header.cull_distances) == (True, False, 2)
    assert shader.interface.modes == {"InputPoints": 1, "OutputPoints": 1, "OutputVertices": 2, "Invocations": 1}


def test_the_two_sides_of_a_payload_agree_and_a_mesh_shader_adds_its_outputs():
    task, meshes = build("task"), build("mesh")
    assert task.interface.payload_bytes == meshes.interface.payload_bytes == PAYLOAD_BYTES
    assert task.program.header.shared_bytes == PAYLOAD_BYTES + 12
    vertex, primitive = 16 * (1 + len(LOAD_KINDS)), 16 + 4 * 3
    assert meshes.program.header.shared_bytes == PAYLOAD_BYTES + 4 * 80 + 4 * vertex + 4 * primitive
    assert meshes.interface.primitive_outputs == {10: "float"} and locations(meshes.program.header) == list(range(10))
    assert meshes.interface.built_ins == {"Position", "PrimitivePointIndicesEXT", "PrimitiveId", "CullPrimitiveEXT"}


def test_a_mesh_shaders_outputs_lower_its_occupancy():
    def figures(count):
        text = mesh(f"layout(location = 0) out vec4 o[][{count}];", "o[0][0] = vec4(1);", lanes=128)
        found = statistics(build("mesh", text).program, PROFILE)
        assert found["workgroup_memory_bytes"] == 256 * 16 * (1 + count) + 128 * 12
        return found["waves_per_simd"], found["occupancy_limited_by"]

    (few, _), (many, limit) = figures(1), figures(8)
    assert many < few / 2 and limit == "workgroup memory"


def test_a_whole_array_of_vertices_is_copied_in_a_loop():
    text = mesh("layout(location = 0) out vec4 o[256]; shared vec4 staged[256];", "o = staged;")
    program = build("mesh", text).program
    assert len(program.instructions) < 40 and not program.header.scratch_words


def test_a_fragment_shader_asks_for_the_primitives_identity():
    shader = build("frag", shaders.FRAGMENT % "perprimitiveEXT")
    assert shader.program.header.varyings.identity and shader.program.header.varyings.flat >> 10 & 1
    assert shader.interface.built_ins == {"FragCoord", "PrimitiveId"}
    viewport = build("frag", "void main() { rows[0][0] = gl_ViewportIndex; }")
    assert viewport.program.header.varyings.identity
    assert assemble(disassemble(viewport)).interface.built_ins == {"ViewportIndex"}
    assert not build("frag", "void main() { rows[0][0] = gl_Layer; }").program.header.varyings.identity


def test_assembly_that_exports_a_viewport_says_so():
    shader = build("vert", "void main() { gl_ViewportIndex = 1; }")
    assert shader.interface.built_ins == assemble(disassemble(shader)).interface.built_ins == {"ViewportIndex"}


@pytest.mark.parametrize(
    ("stage", "old", "new", "error", "message"),
    [
        (
            "tesc",
            "OutputVertices 5",
            "OutputVertices 33",
            vk.UnsupportedError,
            r"33 vertices in a patch \(the limit is 32\)",
        ),
        ("geom", "OutputVertices 3", "OutputVertices 257", vk.UnsupportedError, "257 output vertices.* is 256"),
        ("geom", "Invocations 2", "Invocations 33", vk.UnsupportedError, "33 invocations.* is 32"),
        ("mesh", "OutputVertices 4", "OutputVertices 257", vk.UnsupportedError, "257 output vertices"),
        ("mesh", "OutputPrimitivesNV 4", "OutputPrimitivesNV 257", vk.UnsupportedError, "257 output primitives"),
        ("mesh", "BuiltIn PrimitiveId", "BuiltIn PrimitiveShadingRateKHR", vk.UnsupportedError, "PrimitiveShadingRate"),
        ("geom", "Invocations 2", "Invocations 0", vk.InputError, "Invocations must be at least 1"),
        ("geom", "OutputPoints", "PointMode", vk.InputError, "needs the execution mode OutputPoints or"),
        ("tese", "VertexOrderCw", "Isolines", vk.InputError, "Quads and Isolines contradict"),
        ("geom", "OpEmitVertex", "OpSetMeshOutputsEXT %int_0 %int_0", vk.InputError, "only a mesh shader"),
    ],
)
def test_an_edited_module_is_refused(stage, old, new, error, message):
    with pytest.raises(error, match=message):
        compiled(edited(stage, AWKWARD[stage], old, new))


@pytest.mark.parametrize(
    ("stage", "text", "message"),
    [
        ("task", "layout(local_size_x = 43, local_size_y = 3) in; void main() {}", "129 invocations.* is 128"),
        ("task", "taskPayloadSharedEXT int p[4097]; void main() { p[0] = 1; }", "16388 bytes of payload.* is 16384"),
        (
            "task",
            "taskPayloadSharedEXT int p[4096]; shared int s[12289]; void main() { p[0] = s[0]; }",
            "65540 bytes of payload and workgroup memory",
        ),
        ("mesh", mesh("layout(location = 0) out vec4 o[][15];", "o[0][0] = vec4(1);"), "67072 bytes .* outputs"),
        ("geom", f"{POINTS} void main() {{ EmitStreamVertex(1); }}", "streams other than 0"),
    ],
)
def test_what_is_past_the_limits_is_refused(stage, text, message):
    with pytest.raises(vk.UnsupportedError, match=message):
        build(stage, text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (".stage geometry", "needs the execution mode InputPoints or"),
        (".stage task\n.mode Quads", "a task shader has no execution mode Quads"),
        (".stage task\n.payload_bytes 16", "must include the payload"),
        (".stage task\n.mode 3", "execution mode|line 2"),
        (".stage mesh\n.built_ins Colour", "line 2"),
        (".stage mesh\n.primitive_output 32 float", "line 2"),
    ],
)
def test_bad_assembly_is_refused(text, message):
    with pytest.raises(vk.InputError, match=message):
        assemble(f"{text}\nend")
