"""Inputs and outputs: what the header tells the hardware, and what the code does with the slots."""

import numpy as np
import pytest

import vkemu as vk
from tests.compiling import compile_checked
from vkemu.hw.spec.binary import File, Stage
from vkemu.hw.spec.immediates import Slot, System
from vkemu.umd.compiler.assembly import assemble

EXTENSIONS = (
    *("ARB_shader_viewport_layer_array", "ARB_shader_draw_parameters", "EXT_multiview", "EXT_device_group"),
    *("EXT_shader_16bit_storage", "EXT_shader_explicit_arithmetic_types"),
)
COLOR = "layout(location = 0) out vec4 o;"


@pytest.fixture
def build(glsl):
    def compiled(stage, declarations, body):
        extensions = "".join(f"#extension GL_{name} : require\n" for name in EXTENSIONS)
        binary = glsl(stage, f"{extensions}{declarations} void main() {{ {body} }}").read_bytes()
        return compile_checked(binary, Stage.VERTEX if stage == "vert" else Stage.FRAGMENT)

    return compiled


def run_quad(compiled, inputs, system=None):
    """What four lanes export, by the instruction table's own meanings. The code must not branch."""
    registers, exports = {}, {}
    for each in compiled.program.instructions[:-1]:
        name = each.opcode.name
        sources = [np.full(4, x.value, np.uint32) if x.file is File.LITERAL else registers[x] for x in each.sources]
        if name == "export":
            exports[each.immediate] = sources[0]
        elif name in ("input", "load_system"):
            value = np.broadcast_to((inputs if name == "input" else system)[each.immediate], 4)
            value = value.astype(np.float32 if value.dtype.kind == "f" else np.uint32)
            registers[each.destinations[0]] = value.view(np.uint32)
        elif name == "quad_swizzle":
            registers[each.destinations[0]] = sources[0][[each.immediate >> 2 * lane & 3 for lane in range(4)]]
        else:
            registers |= zip(each.destinations, each.opcode.evaluate(*sources), strict=True)
    return exports


def first_lane(exports, dtype=np.float32):
    return {slot: lanes.view(dtype)[0] for slot, lanes in exports.items()}


def test_built_ins_that_are_only_declared_are_not_exported(build):
    compiled = build("vert", "", "gl_Position = vec4(1.0);")
    header = compiled.program.header
    assert not (header.exports_point_size or header.exports_layer or header.clip_distances or header.cull_distances)
    assert set(run_quad(compiled, {})) == set(range(Slot.POSITION, Slot.POSITION + 4))


def test_an_output_that_is_only_declared_still_matches_an_input(build):
    compiled = build("vert", "layout(location = 3) out ivec2 unwritten;", "gl_Position = vec4(1.0);")
    assert compiled.interface.outputs == {3: "int"}


def test_a_fragment_shader_finds_the_distances_that_the_vertex_shader_wrote(build):
    body = "gl_ClipDistance[0] = 1; gl_ClipDistance[2] = 3; gl_CullDistance[0] = 4; gl_CullDistance[1] = 5;"
    vertex = build("vert", "", f"{body} gl_PointSize = 6;")
    header = vertex.program.header
    assert (header.clip_distances, header.cull_distances, header.exports_point_size) == (3, 2, True)
    slots = first_lane(run_quad(vertex, {}))
    assert slots[Slot.POINT_SIZE] == 6
    for read, expected in (("gl_CullDistance[1]", 5), ("gl_CullDistance[0]", 4), ("gl_ClipDistance[2]", 3)):
        fragment = build("frag", COLOR, f"o = vec4({read});")
        assert fragment.program.header.varyings.distances
        assert first_lane(run_quad(fragment, slots))[0] == expected


def test_eight_clip_distances_fit_beside_an_unused_cull_distance(build):
    compiled = build("vert", "out float gl_ClipDistance[8];", "gl_ClipDistance[gl_VertexIndex] = 2.0;")
    assert compiled.program.header.clip_distances == 8
    assert first_lane(run_quad(compiled, {Slot.VERTEX_INDEX: 7}))[Slot.DISTANCES + 7] == 2


def test_draw_parameters_come_from_the_system_values(build):
    body = "v = ivec4(gl_BaseVertexARB, gl_BaseInstanceARB, gl_DrawIDARB, gl_DeviceIndex); gl_Layer = gl_ViewIndex;"
    compiled = build("vert", "layout(location = 0) out ivec4 v;", body)
    system = {System.BASE_VERTEX: 5, System.BASE_INSTANCE: 6, System.DRAW_INDEX: 7, System.VIEW: 8}
    assert first_lane(run_quad(compiled, {}, system), np.int32) == {0: 5, 1: 6, 2: 7, 3: 0, Slot.LAYER: 8}
    assert compiled.program.header.exports_layer


@pytest.mark.parametrize(
    ("declaration", "body", "expected"),
    [
        ("", "o = vec4(1.0);", set()),
        ("", "o = gl_PointCoord.yyyy;", {"point_coord"}),
        ("", "o = vec4(gl_Layer);", {"layer"}),
        ("", "o = vec4(gl_SampleMaskIn[0]);", {"sample_mask"}),
        ("", "gl_SampleMask[0] = 5;", {"exports_mask"}),
        ("", "int unused = gl_SampleID;", {"per_sample"}),
        ("", "o = gl_SamplePosition.xyxy;", {"per_sample"}),
        ("layout(location = 0) sample in vec4 v;", "o = v;", {"per_sample"}),
        ("layout(location = 0) in B { vec4 u; sample vec4 v; };", "o = v;", {"per_sample"}),
        ("layout(location = 0) centroid in vec4 v;", "o = v;", {"centroid"}),
        ("layout(location = 0) flat centroid in vec4 v;", "o = v;", set()),
        ("layout(location = 0) in vec4 v;", "o = interpolateAtSample(v, 1);", set()),
        ("layout(depth_greater) out float gl_FragDepth;", "gl_FragDepth = 0.5;", {"exports_depth"}),
    ],
)
def test_the_header_says_what_a_fragment_shader_uses(build, declaration, body, expected):
    header = build("frag", COLOR + declaration, body).program.header
    found = {name for name in ("exports_mask", "exports_depth", "per_sample") if getattr(header, name)}
    found |= {name for name in ("point_coord", "layer", "sample_mask", "centroid") if getattr(header.varyings, name)}
    assert found == expected


def test_the_second_source_goes_to_location_one(build):
    compiled = build("frag", f"{COLOR} layout(location = 0, index = 1) out vec2 p;", "o = vec4(1); p = vec2(2, 3);")
    assert compiled.interface.dual_source
    assert first_lane(run_quad(compiled, {})) == {0: 1, 1: 1, 2: 1, 3: 1, 4: 2, 5: 3}


def test_narrow_values_share_locations_and_travel_in_32_bits(build):
    declarations = """
    layout(location = 0, component = 1) in f16vec2 h; layout(location = 1) in int16_t n;
    layout(location = 2, component = 3) out float16_t sum; layout(location = 2) invariant out float16_t first;
    layout(location = 3) out int16_t less;"""
    compiled = build("vert", declarations, "sum = h.x + h.y; first = h.x; less = n - 5s;")
    exports = run_quad(compiled, {1: 0.1, 2: 3.0, 4: -2})
    assert (first_lane(exports)[8], first_lane(exports)[11]) == (np.float16(0.1), np.float16(0.1) + np.float16(3))
    assert first_lane(exports, np.int32)[12] == -7


@pytest.mark.parametrize("qualifier", ["", "noperspective", "flat"])
@pytest.mark.parametrize("shaded_at", [(0.5, 0.5), (0.375, 0.125)])
def test_interpolation_elsewhere_follows_the_triangles_planes(build, qualifier, shaded_at):
    corners = np.array([[8, 9, 8, 9], [4, 4, 5, 5]])

    def planes(place):
        x, y = corners + np.reshape(place, (2, 1))
        inverse_w, linear = 0.2 + 0.07 * x - 0.05 * y, 3 - 0.4 * x + 0.9 * y
        return inverse_w, {"": linear / inverse_w, "noperspective": linear, "flat": np.full(4, 2.5)}[qualifier]

    declarations = f"""
    layout(location = 0) {qualifier} in vec2 v[2]; layout(location = 2) flat in int i;
    layout(location = 3) {qualifier} centroid in float c;
    layout(location = 0) out vec4 o; layout(location = 1) out float same;"""
    body = """
    o = vec4(interpolateAtOffset(v[i].y, vec2(-0.25, 0.4375)), interpolateAtSample(v[i], i + 1).y,
             interpolateAtCentroid(v[1]).y, c);
    same = interpolateAtOffset(v[1].y, fract(gl_FragCoord.xy) - 0.5);"""
    (inverse_w, value), (x, y) = planes(shaded_at), corners + np.reshape(shaded_at, (2, 1))
    inputs = {0: 0.0, 1: 0.0, 4: 0.0, 5: value, 8: 1, 12: value, Slot.CENTROID: 0.25, Slot.CENTROID + 1: -0.125}
    inputs |= {Slot.POSITION: x, Slot.POSITION + 1: y, Slot.POSITION + 3: inverse_w}
    system = {System.SAMPLE_XS: 0xA2E6, System.SAMPLE_YS: 0xEA62}
    exports = run_quad(build("frag", declarations, body), inputs, system)
    centroid = np.add(shaded_at, (0.25, -0.125))
    for slot, place in enumerate([(0.25, 0.9375), (2 / 16, 10 / 16), centroid, centroid]):
        assert exports[slot].view(np.float32) == pytest.approx(planes(place)[1], rel=1e-6)
    assert np.array_equal(exports[4].view(np.float32), value.astype(np.float32))


def test_slopes_are_taken_before_the_lanes_part(build):
    body = "o = v; if (v.x > 0.5) o = interpolateAtOffset(v, v.zw);"
    code = build("frag", f"{COLOR} layout(location = 0) in vec4 v;", body).program.instructions
    parting = next(index for index, each in enumerate(code) if File.EXEC in [x.file for x in each.destinations])
    assert max(index for index, each in enumerate(code) if each.opcode.name == "quad_swizzle") < parting


def test_a_block_records_the_bytes_that_it_needs(build):
    declarations = """
    layout(binding = 0) uniform A { float f; layout(row_major) mat2x3 m; };
    layout(binding = 1) buffer B { vec3 first; vec4 rest[]; };"""
    resources = build("frag", COLOR + declarations, "o = rest[0] * f;").interface.resources
    assert {each.binding: each.least_bytes for each in resources} == {0: 16 + 2 * 16 + 8, 1: 16}


def test_assembly_cannot_ask_for_too_many_distances():
    with pytest.raises(vk.InputError, match="line 3"):
        assemble(".stage vertex\n.clip_distances 5\n.cull_distances 4\nend")
