"""Tessellation, geometry, task and mesh shaders and several viewports: the API's rules, and the driver's packets."""

import numpy as np
import pytest

import vkemu as vk
from tests.stage_shaders import GEOMETRY, TASKS, TESSELLATION, pipeline, spirv, text
from tests.studio import FLOAT, HEIGHT, WHOLE, WIDTH, Studio
from vkemu import rhi
from vkemu.hw.spec import packets
from vkemu.hw.spec.shader_stages import Domain, Spacing
from vkemu.hw.spec.state import Topology

Dynamic, Shape, Origin = vk.DynamicState, vk.PrimitiveTopology, vk.TessellationDomainOrigin
CONTROL, EVALUATION = TESSELLATION[1:]
FORMATS = vk.RenderingFormats(colors=[FLOAT])
EVERY = (*TESSELLATION, "geometry")
PAYLOAD = "taskPayloadSharedEXT float load[%d];"
CHOOSING = {
    "vertex": text("vertex", "gl_ViewportIndex = 1;", "#extension GL_ARB_shader_viewport_layer_array : require")
}
LINES_OUT = {"geometry": text("geometry", "", "", ("triangle_strip", "line_strip"))}
LINES_IN = {"geometry": text("geometry", "", "", ("(triangles) in", "(lines) in"))}


def evaluating(layout):
    return {EVALUATION: text(EVALUATION, "", "", ("(triangles)", f"({layout})"))}


def reading(declaration, value="more"):
    return {"fragment": text("fragment", f"color += {value};", declaration)}


def with_payloads(task, mesh):
    return {
        "task": text("task", "load[0] = 1;", PAYLOAD % task),
        "mesh": text("mesh", "given[i] += load[0];", PAYLOAD % mesh),
    }


@pytest.fixture(scope="module")
def studio(glsl):
    with vk.Device() as device:
        yield Studio(device, glsl)


def made(studio, stages, sources=None, **state):
    return pipeline(studio.device, stages, sources, **{"rendering": FORMATS} | state)


def recorded(studio, record, *kinds):
    """The packets of those kinds that some commands in a pass make."""
    with studio.device.create_command_buffer().record() as commands:
        commands.push_constants(np.float32([*WHOLE, 1, 1, 1, 1, 0.5]))
        with commands.rendering(colors=[vk.RenderingAttachment(studio.view())]):
            record(commands)
    return [each for each in packets.parse(bytes(commands._packets.read())) if isinstance(each, kinds)]


def binding(studio, *arguments, **state):
    built = made(studio, *arguments, **state)
    return recorded(studio, lambda commands: commands.bind_pipeline(built), packets.SetStages)[0]


def drawing(*steps):
    """A pipeline is bound and drawn with. Anything else is called."""

    def record(commands):
        for step in steps:
            if isinstance(step, vk.Pipeline):
                commands.bind_pipeline(step)
                commands.draw_mesh_tasks(1) if step._stages.has_mesh else commands.draw(6)
            else:
                step(commands)

    return record


MISTAKES = {
    "no shader to make vertices": ([], {}, {}),
    "control shader needs a tessellation evaluation shader": (["vertex", CONTROL], {}, {}),
    "evaluation shader needs a tessellation control shader": (["vertex", EVALUATION], {}, {}),
    "task shader needs a mesh shader": (["vertex", "task"], {}, {}),
    "mesh shader takes the place of a vertex shader": (["vertex", "mesh"], {}, {}),
    "mesh shader takes the place of a geometry shader": (["geometry", "mesh"], {}, {}),
    "tessellation takes patches, but .*TRIANGLE_LIST": (TESSELLATION, {}, {"topology": Shape.TRIANGLE_LIST}),
    "tessellation takes patches, but .*LINE_LIST": (
        TESSELLATION,
        {},
        {"topology": Shape.LINE_LIST, "dynamic_state": [Dynamic.PRIMITIVE_TOPOLOGY]},
    ),
    "PATCH_LIST is for tessellation": (GEOMETRY, {}, {"topology": Shape.PATCH_LIST}),
    "PATCH_LIST has nothing to restart": (TESSELLATION, {}, {"primitive_restart": True}),
    "patch_control_points .*32, not 33": (TESSELLATION, {}, {"patch_control_points": 33}),
    "expected a TessellationDomainOrigin": (TESSELLATION, {}, {"domain_origin": 2}),
    "takes triangles, but .* makes triangles_adjacency": (
        GEOMETRY,
        {},
        {"topology": Shape.TRIANGLE_LIST_WITH_ADJACENCY},
    ),
    "takes lines, but .*POINT_LIST makes points": (GEOMETRY, LINES_IN, {"topology": Shape.POINT_LIST}),
    "takes triangles, but the tessellator makes lines": (EVERY, evaluating("isolines"), {}),
    "takes triangles, but the tessellator makes points": (EVERY, evaluating("quads, point_mode"), {}),
    "geometry shader reads a float at location 3, but the vertex shader": (
        GEOMETRY,
        {"geometry": text("geometry", "given += more[0];", "layout(location = 3) in float more[];")},
        {},
    ),
    "evaluation shader reads a float at per-patch location 3, but the tessellation control": (
        TESSELLATION,
        {EVALUATION: text(EVALUATION, "given += more;", "layout(location = 3) patch in float more;")},
        {},
    ),
    "reads a float at per-patch location 0, but the tessellation control shader writes one for each vertex there": (
        TESSELLATION,
        {EVALUATION: text(EVALUATION, "", "", ("in vec4 taken[]", "patch in vec4 taken"), ("taken[0]", "taken"))},
        {},
    ),
    "geometry shader reads an int at location 0, but the vertex shader writes a float there": (
        GEOMETRY,
        {"geometry": text("geometry", "", "", ("in vec4 taken", "in ivec4 taken"))},
        {},
    ),
    "fragment shader reads a float at location 3, but the geometry shader": (
        GEOMETRY,
        {"vertex": text("vertex", "more = 1;", "layout(location = 3) out float more;")}
        | reading("layout(location = 3) in float more;"),
        {},
    ),
    "writes location 3 for each primitive, but the fragment shader interpolates": (
        ["mesh"],
        {"mesh": text("mesh", "more[i & 1] = 1;", "layout(location = 3) perprimitiveEXT out float more[];")}
        | reading("layout(location = 3) in float more;"),
        {},
    ),
    "reads PrimitiveId, but the geometry shader does not write it": (GEOMETRY, reading("", "gl_PrimitiveID"), {}),
    "geometry shader writes Layer, but with multiview": (
        GEOMETRY,
        {"geometry": text("geometry", "gl_Layer = 1;")},
        {"rendering": vk.RenderingFormats(colors=[FLOAT], view_mask=3)},
    ),
    "payload of 32 bytes, but the task shader's has 8": (TASKS, with_payloads(2, 8), {}),
    "payload of 32 bytes, but there is no task shader": (["mesh"], with_payloads(2, 8), {}),
    "either viewport or viewports": (["vertex"], {}, {"viewport": WHOLE, "viewports": [WHOLE]}),
    "2 viewports, but 3 scissors": (["vertex"], {}, {"viewports": [WHOLE] * 2, "scissors": [WHOLE] * 3}),
    "number of viewports .*16, not 17": (["vertex"], {}, {"viewports": [WHOLE] * 17}),
    "a scissor must be a list of 4": (["vertex"], {}, {"scissors": WHOLE}),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_in_a_pipeline_is_named(studio, message):
    stages, sources, state = MISTAKES[message]
    with pytest.raises(vk.ValidationError, match=message):
        made(studio, stages, sources, **state)


@pytest.mark.parametrize("constants", [None, [4]])
def test_specialisation_constants_must_be_a_mapping(studio, constants):
    entry = vk.EntryPoint(studio.device.create_shader_module(spirv("mesh")), specialization=constants)
    with pytest.raises(vk.ValidationError, match="specialization must be a Mapping"):
        studio.device.create_graphics_pipeline(mesh=entry, rendering=FORMATS)


@pytest.mark.parametrize("statistics", [0x800, 0x1001])
def test_statistics_of_task_and_mesh_shaders_are_refused_and_not_left_out(studio, statistics):
    with pytest.raises(vk.UnsupportedError, match="statistics of task and mesh shaders"):
        studio.device.create_query_pool(vk.QueryType.PIPELINE_STATISTICS, 1, statistics=statistics)


def with_modes(studio, control, evaluation):
    """GLSL fixes which tessellation shader declares what. SPIR-V does not, and HLSL has it the other way."""
    numbers = {"SpacingFractionalOdd": 3, "VertexOrderCw": 4, "Triangles": 22, "Quads": 24, "OutputVertices": 26}
    modules = {"vertex": studio.device.create_shader_module(spirv("vertex"))}
    for stage, modes in ((CONTROL, control), (EVALUATION, evaluation)):
        words = np.frombuffer(spirv(stage), np.uint32).tolist()
        kept, at = words[:5], 5
        while at < len(words):
            instruction = words[at : at + (words[at] >> 16)]
            at += len(instruction)
            kept += instruction * (instruction[0] & 0xFFFF != 16)  # OpExecutionMode
            for name, *operands in modes if instruction[0] & 0xFFFF == 15 else ():  # OpEntryPoint
                kept += [3 + len(operands) << 16 | 16, instruction[2], numbers[name], *operands]
        modules[stage] = studio.device.create_shader_module(np.uint32(kept).tobytes())
    return studio.device.create_graphics_pipeline(**modules, rendering=FORMATS)


def test_either_tessellation_shader_may_declare_a_mode_but_they_must_agree(studio):
    size, quads = ["OutputVertices", 3], ["Quads"]
    built = with_modes(studio, [size, quads, ["VertexOrderCw"]], [quads, ["SpacingFractionalOdd"]])
    state = recorded(studio, lambda commands: commands.bind_pipeline(built), packets.SetStages)[0].tessellation
    assert (state.domain, state.spacing, state.clockwise) == (Domain.QUADS, Spacing.FRACTIONAL_ODD, 1)
    for message, control, evaluation in (
        ("declares Quads, but the evaluation shader Triangles", [size, quads], [["Triangles"]]),
        ("OutputVertices 3, but the evaluation shader OutputVertices 4", [size, quads], [["OutputVertices", 4]]),
        ("neither tessellation shader declares triangles, quads or isolines", [size], []),
        ("neither tessellation shader declares the size of the output patch", [], [quads]),
    ):
        with pytest.raises(vk.ValidationError, match=message):
            with_modes(studio, control, evaluation)


@pytest.mark.parametrize(
    ("layout", "origin", "expected"),
    [
        ("triangles", Origin.UPPER_LEFT, (Domain.TRIANGLES, Spacing.EQUAL, 0, 0)),
        ("triangles", Origin.LOWER_LEFT, (Domain.TRIANGLES, Spacing.EQUAL, 1, 0)),
        ("quads, cw, fractional_even_spacing", Origin.UPPER_LEFT, (Domain.QUADS, Spacing.FRACTIONAL_EVEN, 1, 0)),
        ("quads, cw, fractional_even_spacing", Origin.LOWER_LEFT, (Domain.QUADS, Spacing.FRACTIONAL_EVEN, 0, 0)),
        ("quads, point_mode", Origin.LOWER_LEFT, (Domain.QUADS, Spacing.EQUAL, 0, 1)),
        ("isolines", Origin.UPPER_LEFT, (Domain.ISOLINES, Spacing.EQUAL, 0, 0)),
    ],
)
def test_the_tessellator_gets_the_shaders_modes(studio, layout, origin, expected):
    state = binding(studio, TESSELLATION, evaluating(layout), domain_origin=origin, patch_control_points=5).tessellation
    assert (state.domain, state.spacing, state.clockwise, state.point_mode) == expected
    assert (state.input_vertices, state.output_vertices) == (5, 3)


def test_the_packet_says_what_each_stage_makes(studio):
    control = text(CONTROL, "more = 1;", "layout(location = 3) patch out float more;")
    geometry = text("geometry", "", "layout(invocations = 5) in;", ("triangle_strip", "line_strip"))
    packet = binding(studio, EVERY, {CONTROL: control, "geometry": geometry})
    assert len({packet.vertex, packet.control, packet.evaluation, packet.geometry, packet.fragment, 0}) == 6
    most = packet.amplification
    assert (most.corners, most.invocations, most.vertices, packet.task, packet.mesh) == (2, 5, 3, 0, 0)
    assert (packet.tessellation.input_vertices, packet.extras.patch_outputs, packet.extras.viewport) == (3, 8, 0)

    primitive = "gl_MeshPrimitivesEXT[i & 1]"
    statements = f"more[i & 1] = load[0]; {primitive}.gl_CullPrimitiveEXT = false; {primitive}.gl_ViewportIndex = 0;"
    mesh = text("mesh", statements, f"{PAYLOAD % 2} layout(location = 2) perprimitiveEXT out float more[];")
    packet = binding(studio, TASKS, with_payloads(8, 2) | {"mesh": mesh})
    most, extras = packet.amplification, packet.extras
    assert (most.corners, most.vertices, most.primitives, most.payload_bytes) == (3, 4, 2, 8)
    assert (extras.primitive_outputs, extras.viewport, extras.cull, packet.vertex) == (4, 1, 1, 0)


def test_a_mesh_shader_may_use_all_the_memory_that_the_limits_promise(studio):
    limits = studio.device.limits
    payload, most = limits["maxTaskPayloadSize"] // 4, limits["maxMeshOutputVertices"]
    words = limits["maxMeshPayloadAndSharedMemorySize"] // 4 - payload
    locations = limits["maxMeshOutputMemorySize"] // (16 * most) - 2  # Besides the position and the first.
    declarations = f"{PAYLOAD % payload} shared float own[{words}]; layout(location = 1) out vec4 more[][{locations}];"
    sizes = "max_vertices = 4, max_primitives = 2", f"max_vertices = {most}, max_primitives = {most}"
    mesh = text("mesh", "own[i] = load[i]; barrier(); more[i][i] = vec4(own[3 - i]);", declarations, sizes)
    packet = binding(studio, TASKS, with_payloads(payload, 1) | {"mesh": mesh})
    assert (packet.amplification.vertices, packet.amplification.payload_bytes) == (most, 4 * payload)


def test_the_two_packets_that_bind_shaders_replace_one_another(studio):
    plain, staged = made(studio, ["vertex"]), made(studio, GEOMETRY)
    steps = plain, staged, staged, plain, staged, made(studio, ["vertex"], CHOOSING)
    found = recorded(studio, drawing(*steps), packets.SetShaders, packets.SetStages)
    assert [type(each).__name__[3:] for each in found] == ["Shaders", "Stages", "Shaders", "Stages", "Stages"]


def viewports_after(studio, *steps):
    """What the hardware has at each draw: the x offset and the scissor's sides of each viewport."""
    kinds, held, found = (packets.SetViewport, packets.SetScissor, packets.SetViewportAt, packets.Draw), [], []
    for each in recorded(studio, drawing(*steps), *kinds):
        if isinstance(each, packets.SetViewport):
            held = [(each.transform.offset[0], *(held[0][1:] if held else ()))]
        elif isinstance(each, packets.SetScissor):
            held[0] = held[0][0], each.rectangle.left, each.rectangle.right
        elif isinstance(each, packets.SetViewportAt):
            held[each.index :] = [(each.transform.offset[0], each.scissor.left, each.scissor.right)]
        else:
            found.append(held.copy())
    return found


def test_viewports_come_from_the_pipeline_the_commands_or_the_area(studio):
    choosing, strips = made(studio, ["vertex"], CHOOSING), [(x, 0, 10, HEIGHT) for x in (0, 10, 20)]
    whole, left, middle = (WIDTH / 2, 0, WIDTH), (5, 0, 10), (15, 10, 20)
    assert viewports_after(
        studio,
        choosing,
        lambda commands: (commands.set_viewport(*strips[1], index=2), commands.set_scissor(12, 0, 99, 9, index=2)),
        choosing,
        made(studio, ["vertex"]),
        made(studio, ["vertex"], CHOOSING, viewports=strips[:2], scissors=[WHOLE, (0, 0, 14, 9)]),
        lambda commands: (commands.set_viewports(strips), commands.set_scissors([WHOLE])),
        choosing,
        lambda commands: commands.set_viewports(strips[:1]),
        choosing,
    ) == [[whole], [whole, whole, (15, 12, 20)], [whole], [left, (15, 10, 14)], [left, middle, (25, 20, 30)], [left]]


def test_viewports_do_not_cross_a_call_of_a_secondary_buffer(studio):
    choosing = made(studio, ["vertex"], CHOOSING)
    with studio.device.create_command_buffer(secondary=True).record(rendering=FORMATS) as inner:
        inner.set_viewport(0, 0, 8, 8, index=1)
    steps = lambda commands: commands.set_viewport(*WHOLE, index=1), choosing, lambda each: each.execute_commands(inner)
    found = recorded(studio, drawing(*steps), packets.SetViewport, packets.SetViewportAt, packets.CallBuffer)
    assert [type(each) for each in found[1:]] == [packets.SetViewportAt, packets.SetViewport, packets.CallBuffer]


def test_mesh_draws_become_their_packets(studio):
    built, records = made(studio, TASKS), studio.buffer(np.zeros(9))

    def record(commands):
        commands.bind_pipeline(built)
        commands.draw_mesh_tasks(65535, 64)
        commands.draw_mesh_tasks_indirect(records, draw_count=3)
        commands.draw_mesh_tasks_indirect_count(
            records, records, max_draw_count=2, offset=4, count_offset=32, stride=16
        )

    direct, many, counted = recorded(studio, record, packets.DrawMeshTasks, packets.DrawMeshTasksIndirect)
    assert (direct.groups, many.count, many.stride, many.count_address) == ([65535, 64, 1], 3, 12, 0)
    assert (counted.address - many.address, counted.count_address - many.address, counted.stride) == (4, 32, 16)


@pytest.mark.parametrize(
    ("stages", "message", "command"),
    [
        (TASKS, "has a mesh shader, which takes no vertices", lambda commands, _: commands.draw(3)),
        (TASKS, "has a mesh shader", lambda commands, records: commands.draw_indirect(records)),
        (GEOMETRY, "has no mesh shader", lambda commands, _: commands.draw_mesh_tasks(1)),
        (GEOMETRY, "has no mesh shader", lambda commands, records: commands.draw_mesh_tasks_indirect(records)),
        (TASKS, "65535, not 65536", lambda commands, _: commands.draw_mesh_tasks(1, 1, 65536)),
        (TASKS, "workgroups in all", lambda commands, _: commands.draw_mesh_tasks(2048, 2049)),
        (TASKS, "at least 12", lambda commands, each: commands.draw_mesh_tasks_indirect(each, draw_count=2, stride=8)),
        (TASKS, "Buffer 'words'", lambda commands, records: commands.draw_mesh_tasks_indirect(records, offset=8)),
        (TASKS, "index .*15, not 16", lambda commands, _: commands.set_viewport(*WHOLE, index=16)),
        (TASKS, "index .*15, not 16", lambda commands, _: commands.set_scissor(*WHOLE, index=16)),
        (TASKS, "number of scissors", lambda commands, _: commands.set_scissors([])),
    ],
)
def test_a_mistake_in_a_command_is_named(studio, stages, message, command):
    built, records = made(studio, stages), studio.buffer(np.zeros(4))
    with pytest.raises(vk.ValidationError, match=message):
        recorded(studio, lambda commands: (commands.bind_pipeline(built), command(commands, records)))


def test_a_dynamic_topology_must_suit_the_geometry_shader_and_outlasts_a_mesh_pipeline(studio):
    dynamic = made(studio, GEOMETRY, dynamic_state=[Dynamic.PRIMITIVE_TOPOLOGY])
    unfed = vk.VertexBinding(4, [vk.VertexAttribute(0, FLOAT)])
    mesh = made(studio, ["mesh"], topology=Shape.PATCH_LIST, vertex_bindings=[unfed], primitive_restart=True)
    steps = lambda commands: commands.set_primitive_topology(Shape.TRIANGLE_FAN), dynamic, mesh, dynamic
    found = [each.topology for each in recorded(studio, drawing(*steps), packets.SetRasterState)]
    assert found == [Topology.TRIANGLE_FAN, Topology.TRIANGLE_LIST, Topology.TRIANGLE_FAN]
    with pytest.raises(vk.ValidationError, match=r"takes triangles, but .* makes triangles_adjacency"):
        recorded(
            studio, drawing(lambda each: each.set_primitive_topology(Shape.TRIANGLE_STRIP_WITH_ADJACENCY), dynamic)
        )


def test_line_width_and_stencil_faces_follow_what_is_rasterised(studio):
    width = {"dynamic_state": [Dynamic.LINE_WIDTH]}
    assert recorded(studio, drawing(made(studio, GEOMETRY, LINES_IN, topology=Shape.LINE_LIST, **width)), packets.Draw)
    for stages, sources in ((GEOMETRY, LINES_OUT), (TESSELLATION, evaluating("isolines"))):
        with pytest.raises(vk.ValidationError, match="Call set_line_width"):
            recorded(studio, drawing(made(studio, stages, sources, **width)))
    only_back = {
        "stencil_test": [vk.StencilTest(), vk.StencilTest(pass_op=vk.StencilOp.INVERT)],
        "rendering": vk.RenderingFormats(colors=[FLOAT], stencil=vk.Format.S8_UINT),
    }
    changes = [made(studio, *each, **only_back)._static_writes[1] for each in ([GEOMETRY, LINES_OUT], [TESSELLATION])]
    assert changes == [0, vk.ImageAspect.STENCIL]


@pytest.mark.parametrize(
    ("shader", "options"),
    [("mesh", {}), ("mesh", {"groups": [1] * 4}), ("mesh", {"groups": 1, "count": 3}), ("vertex", {"groups": 1})],
)
def test_the_convenience_layer_takes_groups_for_mesh_shaders_alone(studio, shader, options):
    renderer = rhi.Renderer(studio.device)
    program = renderer.program(**{shader: spirv(shader)}, fragment=spirv("fragment"))
    with pytest.raises(vk.ValidationError, match="groups"):
        renderer.render_pass(renderer.target((8, 8))).draw(program, **options)
