"""Dispatch, workgroups, memory and subgroups, against NumPy and scalar evaluation."""

import random

import numpy as np
import pytest

import vkemu as vk
from benchmarks.__main__ import record
from benchmarks.matmul import Matmul
from tests.compiling import compile_checked
from tests.computing import GLSL_TYPES, compute, run, source
from tests.drawing import draw, fragment, shade, to_clip
from tests.random_wave_programs import VARIABLES, random_wave_program
from vkemu import rhi
from vkemu.hw.spec.binary import Stage
from vkemu.hw.spec.profile import load_profile
from vkemu.tools.glsl import assemble_spirv

FEW_REGISTERS = {"shader.vector_registers": 16, "shader.scalar_registers": 16}


def zeros(*shape, dtype=np.uint32):
    return np.zeros(shape, dtype)


@pytest.mark.parametrize("seed", range(24))
def test_random_wave_programs_match_a_scalar_evaluation(glsl, seed):
    body, evaluate = random_wave_program(random.Random(seed))
    lanes = 32 if seed % 3 else 21
    start = np.random.default_rng(seed).integers(-50, 50, (lanes, VARIABLES), np.int32)
    shader, expected = glsl("comp", source(body, lanes, result=start, start=start)), evaluate(start.tolist())
    for optimise, settings in ((True, FEW_REGISTERS if seed % 2 else {}), (False, {} if seed % 2 else FEW_REGISTERS)):
        compiled = compile_checked(shader.read_bytes(), Stage.COMPUTE, load_profile("desktop", settings), optimise)
        assert compiled.program.header.scratch_words or not settings
        with vk.Device(optimise=optimise, settings=settings) as device:
            assert run(rhi.Renderer(device), shader, [start * 0, start])[0].tolist() == expected


def test_every_invocation_of_a_grid_knows_its_place(renderer, glsl):
    body = """
    uvec3 id = gl_GlobalInvocationID, size = gl_NumWorkGroups * gl_WorkGroupSize;
    uint at = ((id.z * size.y + id.y) * size.x + id.x) * 4;
    o[at] = gl_LocalInvocationIndex; o[at + 1] = gl_WorkGroupID.y + 10 * gl_WorkGroupID.z;
    o[at + 2] = gl_LocalInvocationID.y;
    o[at + 3] = gl_SubgroupID * 100 + gl_SubgroupInvocationID + 1000 * gl_NumSubgroups;"""
    result = compute(renderer, glsl, body, "5, local_size_y = 3, local_size_z = 7", (4, 3, 2), o=zeros(14, 9, 20, 4))
    z, y, x = np.mgrid[:14, :9, :20]
    index = x % 5 + 5 * (y % 3) + 15 * (z % 7)
    assert np.array_equal(
        result, np.stack([index, y // 3 + 10 * (z // 7), y % 3, index // 32 * 100 + index % 32 + 4000], -1)
    )


def test_the_tiled_matrix_multiply_matches_numpy(renderer, glsl, tmp_path):
    workload, _ = record(renderer, Matmul, tmp_path)
    workload.submit().wait()
    np.testing.assert_allclose(workload.product(), workload.factors[0] @ workload.factors[1], rtol=1e-5)


def test_barriers_in_a_loop_order_workgroup_memory(renderer, glsl):
    body = """
    uint me = gl_LocalInvocationIndex, total = data[i];
    for (uint step = 1; step < 1000; step *= 2) {
        partial[me] = total; barrier();
        if (me >= step) total += partial[me - step];
        barrier();
    }
    data[i] = total;"""
    data = np.random.default_rng(0).integers(0, 99, (5, 1000), np.uint32)
    assert np.array_equal(
        compute(renderer, glsl, body, 1000, (5,), "shared uint partial[1000];", data=data), data.cumsum(1)
    )


@pytest.mark.parametrize(
    "body",
    ["if (i % 2 == 0) barrier();", "if (i < 32) barrier();", "if (i < 32) barrier(); else { o[i] = 1; barrier(); }"],
)
def test_a_barrier_in_divergent_control_flow_is_reported(renderer, glsl, body):
    with pytest.raises(vk.DeviceLostError, match="only some of a workgroup's invocations"):
        compute(renderer, glsl, body, 64, o=zeros(64))


def test_an_endless_loop_of_barriers_is_a_hang(glsl):
    with (
        vk.Device(settings={"shader.instruction_budget": 50_000}) as device,
        pytest.raises(vk.DeviceLostError, match="hang"),
    ):
        compute(rhi.Renderer(device), glsl, "while (o[0] == 0) barrier();", 64, o=zeros(1))


@pytest.mark.parametrize("dtype", ["i4", "u4", "i8", "u8"])
def test_atomics_from_all_cores_lose_nothing(renderer, glsl, dtype):
    limits = np.iinfo(dtype)
    values = np.random.default_rng(0).integers(limits.min, limits.max, 64 * 700, dtype)
    body = """
    atomicAdd(o[0], v[i]); atomicMin(o[1], v[i]); atomicMax(o[2], v[i]); atomicXor(o[3], v[i]);
    atomicOr(o[4], v[i] & v[0]); atomicAnd(o[5], v[i] | v[0]);
    for (bool done = false; !done;) {
        T seen = atomicAdd(o[6], T(0));
        done = atomicCompSwap(o[6], seen, seen + T(3)) == seen;
    }
    if (gl_LocalInvocationIndex == 0) total = T(0);
    barrier(); atomicAdd(total, v[i]); barrier();
    if (gl_LocalInvocationIndex == 0) atomicAdd(o[7], total);"""
    name = {"i4": "int", "u4": "uint", "i8": "int64_t", "u8": "uint64_t"}[dtype]
    start = np.array([0, limits.max, limits.min, 0, 0, ~values.dtype.type(0), 0, 0], dtype)
    result = compute(renderer, glsl, body, 64, (700,), f"#define T {name}\nshared T total;", o=start, v=values)
    total = values.sum(dtype=dtype)
    assert result.tolist() == [
        total,
        values.min(),
        values.max(),
        np.bitwise_xor.reduce(values),
        values[0],
        values[0],
        3 * len(values),
        total,
    ]


def test_accesses_outside_a_buffer_are_harmless(device, renderer, glsl):
    whole = renderer.buffer(np.full(32, 7, np.uint32))
    body = "o[i - 4] += o.length(); atomicAdd(o[8 + i], 1); o[0x40000000 + i] = 0;"
    kernel = renderer.kernel(glsl("comp", source(body, o=zeros(1))))
    kernel.dispatch(1, bindings={0: vk.BufferRange(whole, 16, 32)}).wait()
    assert whole.map(np.uint32).tolist() == [7] * 4 + [15] * 8 + [7] * 20


def test_large_private_arrays_live_in_scratch(renderer, glsl):
    body = """
    uint table[300];
    for (uint k = 0; k < 300; k++) table[k] = k * i;
    if (i % 3 == 0) table[i] = 5;
    barrier();
    o[i] = table[i] + table[(i * 7) % 300] + table[299];"""
    i = np.arange(100)
    expected = np.where(i % 3, i * i, 5) + np.where((i * 7 % 300 == i) & (i % 3 == 0), 5, i * 7 % 300 * i) + 299 * i
    assert np.array_equal(compute(renderer, glsl, body, 100, o=zeros(100)), expected)


def test_lookup_tables_and_the_arrays_of_calls_share_their_scratch(renderer, glsl):
    table = np.random.default_rng(0).integers(0, 600, 600)
    declarations = f"""
    const uint TABLE[600] = uint[]({", ".join(map(str, table))});
    uint kept[40];
    uint through(uint x) {{ uint own[1000]; own[x] = x + 1; kept[x % 40] = 3; return own[x] - 1; }}"""
    body = "uint x = i; " + "x = through(TABLE[x]);" * 20 + "o[i] = x + kept[x % 40];"
    expected = np.arange(32)
    for _ in range(20):
        expected = table[expected]
    assert np.array_equal(compute(renderer, glsl, body, declarations=declarations, o=zeros(32)), expected + 3)


def test_a_narrow_unsigned_index_is_not_negative(renderer, glsl):
    assert (
        compute(renderer, glsl, "o[i] = v[uint8_t(200 + i)];", 1, o=zeros(1), v=np.arange(256, dtype=np.uint32)) == 200
    )


def test_a_call_that_never_returns(renderer, glsl):
    text = """
    layout(location = 0) out vec4 o;
    float reject() { discard; return 0.0; }
    void main() { float x = gl_FragCoord.x; o = vec4(x * (x > 1.0 ? x + reject() : 4.0)); }"""
    assert shade(renderer, glsl("frag", text), (2, 1))[0, :, 0].tolist() == [2, 0]


def test_buffer_device_addresses_follow_a_linked_list(renderer, glsl):
    declarations = """
    layout(buffer_reference) buffer Node;
    layout(buffer_reference, scalar, buffer_reference_align = 8) buffer Node { Node next; uint value; uint visits; };
    layout(push_constant) uniform Push { Node first; };"""
    body = """
    for (Node n = first + i; uint64_t(n) != 0; n = n.next) { o[i] += n.value; atomicAdd(n.visits, 1); }
    (first + i).value = 0;"""
    nodes = renderer.buffer(bytes(16 * 32))
    records = nodes.map([("next", "u8"), ("value", "u4"), ("visits", "u4")])
    records["next"][:-1], records["value"] = nodes.device_address + 16 * np.arange(1, 32), np.arange(32)
    result = compute(
        renderer, glsl, body, declarations=declarations, push=np.uint64([nodes.device_address]), o=zeros(32)
    )
    assert np.array_equal(result, np.arange(32)[::-1].cumsum()[::-1])
    assert records["visits"].tolist() == list(range(1, 33)) and not records["value"].any()
    with pytest.raises(vk.DeviceLostError, match="page fault in the shader core at address 0x1000 "):
        compute(renderer, glsl, body, declarations=declarations, push=np.uint64([0x1000 - 8]), o=zeros(32))


VARIABLE_POINTERS = """
OpCapability Shader
OpCapability VariablePointers
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %other "other"
OpEntryPoint GLCompute %main "main" %id %a %b
OpExecutionMode %other LocalSize 1 1 1
OpExecutionMode %main LocalSize 8 1 1
OpDecorate %id BuiltIn LocalInvocationIndex
OpDecorate %array ArrayStride 4
OpDecorate %pointer ArrayStride 4
OpDecorate %block Block
OpMemberDecorate %block 0 Offset 0
OpDecorate %a DescriptorSet 0
OpDecorate %a Binding 0
OpDecorate %b DescriptorSet 0
OpDecorate %b Binding 1
%void = OpTypeVoid
%function = OpTypeFunction %void
%bool = OpTypeBool
%uint = OpTypeInt 32 0
%0 = OpConstant %uint 0
%3 = OpConstant %uint 3
%array = OpTypeRuntimeArray %uint
%block = OpTypeStruct %array
%block_pointer = OpTypePointer StorageBuffer %block
%pointer = OpTypePointer StorageBuffer %uint
%holder = OpTypePointer Function %pointer
%input = OpTypePointer Input %uint
%id = OpVariable %input Input
%a = OpVariable %block_pointer StorageBuffer
%b = OpVariable %block_pointer StorageBuffer
%other = OpFunction %void None %function
%other_start = OpLabel
OpReturn
OpFunctionEnd
%main = OpFunction %void None %function
%start = OpLabel
%kept = OpVariable %holder Function
%i = OpLoad %uint %id
%first_a = OpAccessChain %pointer %a %0 %0
%first_b = OpAccessChain %pointer %b %0 %0
%low = OpULessThan %bool %i %3
%base = OpSelect %pointer %low %first_a %first_b
OpStore %kept %base
%again = OpLoad %pointer %kept
%place = OpPtrAccessChain %pointer %again %i
%distance = OpPtrDiff %uint %place %base
%value = OpIAdd %uint %distance %3
OpStore %place %value
OpReturn
OpFunctionEnd
"""


def test_variable_pointers_choose_a_buffer_for_each_lane(renderer, glsl):
    a, b = run(renderer, assemble_spirv(VARIABLE_POINTERS, "spv1.4", "pointers"), [zeros(8), zeros(8)])
    assert (a.tolist(), b.tolist()) == ([3, 4, 5, 0, 0, 0, 0, 0], [0, 0, 0, 6, 7, 8, 9, 10])


def test_a_workgroup_pointer_is_not_null_and_other_entry_points_keep_their_variables(renderer, glsl):
    declarations = """
    %shared = OpTypePointer Workgroup %uint
    %first = OpVariable %shared Workgroup
    %null = OpConstantNull %shared
    %output = OpTypePointer Output %uint
    %foreign = OpVariable %output Output %3
    """
    body = """
    %chosen = OpSelect %shared %low %first %null
    %is_null = OpPtrEqual %bool %chosen %null
    %value = OpSelect %uint %is_null %3 %i
    """
    text = VARIABLE_POINTERS.replace("%other = OpFunction", declarations + "%other = OpFunction")
    text = text.replace("%value = OpIAdd %uint %distance %3", body)
    a, b = run(renderer, assemble_spirv(text, "spv1.4", "pointers"), [zeros(8), zeros(8)])
    assert (a + b).tolist() == [0, 1, 2, 3, 3, 3, 3, 3]


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("OpIAdd %uint", "OpFAdd %uint", r"word \d+ \(OpFAdd\): it works on floats, not on a uint32"),
        (
            "OpStore %place %value",
            "OpStore %place %low",
            r"word \d+ \(OpStore\): it puts a bool where a uint32 belongs",
        ),
        ("OpULessThan %bool", "OpULessThan %uint", r"word \d+ \(OpULessThan\): it cannot make a uint32"),
        ("%distance %3", "%distance %value", r"word \d+ \(OpIAdd\): %\d+ is not a value"),
        ("OpStore %place %value", "%r = OpFunctionCall %void %main", r"\(OpFunctionCall\): calls are recursive"),
    ],
)
def test_wrongly_typed_spirv_is_refused_at_its_word(renderer, glsl, old, new, problem):
    text = VARIABLE_POINTERS.replace(old, new)
    with pytest.raises(vk.InputError, match=problem):
        renderer.kernel(assemble_spirv(text, "spv1.4", "pointers"))


def test_a_small_module_that_would_inline_without_end_is_refused(renderer, glsl):
    functions = "void f0() { o[0]++; }" + "".join(f"void f{n + 1}() {{ f{n}(); f{n}(); }}" for n in range(40))
    with pytest.raises(vk.UnsupportedError, match="once inlined"):
        compute(renderer, glsl, "f40();", declarations=functions, o=zeros(1))


def test_specialisation_sets_the_workgroup_size_and_array_lengths(renderer, glsl):
    declarations = """
    layout(constant_id = 1) const int N = 2;
    layout(constant_id = 2) const double X = 0.0;
    shared uint table[N * 2 + 1];"""
    shader = glsl(
        "comp", source("o[i] = table.length() + uint(X);", "1, local_size_x_id = 0", declarations, o=zeros(1))
    )
    buffer = renderer.buffer(zeros(8))
    renderer.kernel(shader, specialization={0: 6, 1: 10, 2: 100}).dispatch(1, bindings={0: buffer}).wait()
    assert buffer.map(np.uint32).tolist() == [121] * 6 + [0] * 2


def test_indirect_dispatch_and_dynamic_offsets(device, glsl):
    layout = device.create_descriptor_set_layout([vk.DescriptorBinding(0, vk.DescriptorType.STORAGE_BUFFER_DYNAMIC)])
    module = device.create_shader_module(glsl("comp", source("atomicAdd(o[0], 2);", 1, o=zeros(1))))
    pipeline = device.create_compute_pipeline(module, layout=device.create_pipeline_layout(set_layouts=[layout]))
    usage = vk.BufferUsage.STORAGE_BUFFER | vk.BufferUsage.INDIRECT_BUFFER
    buffer = device.create_buffer(data=np.uint32([0, 0, 0, 0, 0, 5, 1, 0]), usage=usage)
    counter = device.create_descriptor_set(layout, {0: vk.BufferRange(buffer, 0, 4)})
    with device.create_command_buffer().record() as commands:
        commands.bind_pipeline(pipeline)
        commands.bind_descriptor_sets(counter, dynamic_offsets=[16])
        commands.dispatch(3)  # Makes the x count 6.
        commands.dispatch(0)
        commands.pipeline_barrier(vk.MemoryBarrier())
        commands.bind_descriptor_sets(counter, dynamic_offsets=[0])
        commands.dispatch_indirect(buffer, offset=16)
        with pytest.raises(vk.ValidationError, match="overrun"):
            commands.bind_descriptor_sets(counter, dynamic_offsets=[32])
    device.queue.submit(commands).wait()
    assert buffer.map(np.uint32)[[0, 4]].tolist() == [60, 6]


def test_a_demoted_lane_is_a_helper_from_then_on(renderer, glsl):
    text = """
    #extension GL_EXT_demote_to_helper_invocation : require
    layout(location = 0) out vec4 o;
    void main() {
        o.x = dFdxFine(float(gl_HelperInvocation));
        if (gl_FragCoord.x > 1.0) demote;
        o.y = dFdxFine(float(gl_HelperInvocation));
        o.zw = vec2(dFdxFine(float(helperInvocationEXT())), 1.0);
    }"""
    assert shade(renderer, glsl("frag", text), (2, 2))[0].tolist() == [[0, 1, 1, 1], [0, 0, 0, 0]]


def test_helpers_and_discarded_fragments_store_nothing(renderer, glsl):
    counter = renderer.buffer(zeros(1))
    shader = fragment(
        "if (gl_FragCoord.x < 2.0) discard; atomicAdd(count, 1u);",
        declarations="layout(binding = 0) buffer B { uint count; };",
    )
    corners = to_clip([(0, 0), (13.2, 0), (0, 9.1)], (16, 16))
    picture = draw(renderer, glsl, corners, np.ones((3, 4)), size=(16, 16), shader=shader, bindings={0: counter})
    assert counter.map(np.uint32)[0] == np.count_nonzero(picture[..., 0]) > 30


LANES = np.arange(32)
ACTIVE = LANES % 3 != 1
SUBGROUP_CASES = {
    "subgroupShuffle(v[i], (i * 3) % 33 / 3 * 3)": lambda v: v[LANES * 3 % 33 // 3 * 3],
    "subgroupBroadcast(v[i], 6)": lambda v: v[6],
    "subgroupMin(v[i])": lambda v: v[ACTIVE].min(),
    "subgroupInclusiveAdd(v[i])": lambda v: np.where(ACTIVE, v, 0).cumsum(dtype=v.dtype),
    "subgroupInclusiveMax(v[i])": lambda v: np.maximum.accumulate(np.where(ACTIVE, v, v[0])),
    "subgroupClusteredMul(v[i], 4)": lambda v: np.where(ACTIVE, v, 1).reshape(8, 4).prod(1, dtype=v.dtype).repeat(4),
    "subgroupShuffleDown(v[i], 3) * T(i < 29)": lambda v: np.roll(v, -3) * (LANES < 29),
    "subgroupShuffleUp(v[i], 3) * T(i > 2)": lambda v: np.roll(v, 3) * (LANES > 2),
    "T(subgroupAllEqual(v[i])) + T(2) * T(subgroupAllEqual(v[0]))": lambda v: 2,
    "T(subgroupBallotExclusiveBitCount(subgroupBallot(true)))": lambda v: ACTIVE.cumsum() - 1,
    "T(subgroupBallotFindMSB(subgroupBallot(i < 20) & gl_SubgroupLeMask))": lambda v: np.minimum(LANES, 18),
}


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "i8", "f2", "f4", "f8"])
def test_subgroup_operations_on_every_width(renderer, glsl, dtype):
    values = np.random.default_rng(0).integers(-6, 7, 32).astype(dtype)
    lines = " ".join(f"o[{32 * row} + i] = {case};" for row, case in enumerate(SUBGROUP_CASES))
    quads = """
    o[o.length() - 64 + i] = subgroupQuadSwapVertical(v[i]);
    o[o.length() - 32 + i] = subgroupShuffleXor(subgroupQuadBroadcast(v[i], 1), 4);"""
    name = GLSL_TYPES[dtype]
    result = compute(
        renderer,
        glsl,
        f"{quads} if (i % 3 != 1) {{ {lines} }}",
        declarations=f"#define T {name}",
        o=zeros(len(SUBGROUP_CASES) + 2, 32, dtype=dtype),
        v=values,
    )
    for (case, expected), row in zip(SUBGROUP_CASES.items(), result, strict=False):
        assert np.array_equal(row[ACTIVE], np.broadcast_to(expected(values), 32)[ACTIVE]), case
    assert np.array_equal(result[-2:], [values[LANES ^ 2], values[(LANES ^ 4) & ~3 | 1]])


@pytest.mark.parametrize(
    ("kind", "count"), [("uint8_t", 65535), ("float16_t", 32767), ("uint", 16383), ("double", 8191)]
)
def test_every_type_can_fill_workgroup_memory(renderer, glsl, kind, count):
    declarations = f"shared {kind} first; shared {kind} rest[{count}];"
    body = f"first = {kind}(100); rest[{count - 32} + i] = {kind}(i); barrier();"
    body += f"o[i] = uint(first + rest[{count - 1} - i]);"
    assert compute(renderer, glsl, body, declarations=declarations, o=zeros(32)).tolist() == list(range(131, 99, -1))


def test_a_struct_in_workgroup_memory_is_padded_only_to_align_its_members(renderer, glsl):
    declarations = "struct S { u8vec3 a; int64_t b; int16_t c; bool d; uint8_t e; }; shared S s[32];"
    body = """
    s[i] = S(u8vec3(i, i + 1, i + 2), 1, int16_t(-i), i % 2 == 0, uint8_t(255));
    barrier();
    atomicAdd(s[31 - i].b, int64_t(i) << 32);
    barrier();
    S t = s[31 - i];
    o[i] = int(s[31 - i].a[i % 3]) + int(t.b >> 32) * 100 + int(t.c) * 10000 + int(t.d) * 1000000 + int(t.e);"""
    shader = glsl("comp", source(body, declarations=declarations, o=zeros(1, dtype=np.int32)))
    assert compile_checked(shader.read_bytes(), Stage.COMPUTE).program.header.shared_bytes == 32 * 32
    expected = [31 - i + i % 3 + 100 * i - 10000 * (31 - i) + i % 2 * 1000000 + 255 for i in range(32)]
    assert run(renderer, shader, [zeros(32, dtype=np.int32)])[0].tolist() == expected


def test_several_wild_indices_do_not_wrap_back_into_a_buffer(renderer, glsl):
    declarations = "layout(binding = 1) buffer Grid { uint grid[][2][2]; };"
    body = "uint k = o[i]; o[i] = grid[k][k][0] + grid[k][k][k]; grid[k][k][1] = 9;"
    shader = glsl("comp", source(body, 4, declarations, o=zeros(1)))
    found, grid = run(renderer, shader, [np.uint32([1, 0x7FFFFFFF, 0xFFFFFFFF, 1 << 28]), np.arange(1, 9, dtype="u4")])
    assert (found.tolist(), grid.tolist()) == ([7 + 8, 0, 0, 0], [1, 2, 3, 4, 5, 6, 7, 9])


def test_large_arrays_are_copied_in_a_loop(renderer, glsl):
    declarations = """
    struct Table { uint16_t first; uvec3 rows[2][400]; };
    layout(binding = 1, std430) buffer Tables { Table tables[]; };
    uint spoil(Table t, uint k) { t.rows[1][k].y += t.first; return t.rows[1][k].y; }"""
    body = """
    Table own = tables[i % 2];
    if (i % 3 == 0) o[i] = spoil(own, i);
    o[i] += own.rows[1][i].y * 10000;
    if (i == 1) tables[2] = own;"""
    shader = glsl("comp", source(body, declarations=declarations, o=zeros(1)))
    assert len(compile_checked(shader.read_bytes(), Stage.COMPUTE).program.instructions) < 500
    tables = np.arange(3 * 801 * 4, dtype=np.uint32).reshape(3, 801, 4)
    found, after = run(renderer, shader, [zeros(32), tables])
    y = [int(tables[i % 2, 401 + i, 1]) for i in range(32)]
    assert found.tolist() == [y[i] * 10000 + (i % 3 == 0) * (y[i] + int(tables[i % 2, 0, 0])) for i in range(32)]
    assert np.array_equal(after[2, 1:, :3], tables[1, 1:, :3]) and np.array_equal(after[2, :, 3], tables[2, :, 3])


def test_a_large_value_is_not_changed_by_a_later_store_to_its_source(renderer, glsl):
    declarations = "uint a[100], b[100], c[100]; uint spoil() { a[o[0] + 5] = 7; return 0; }"
    body = """
    for (uint k = 0; k < 100; k++) a[k] = k;
    uint d[2][100];
    d = uint[2][100](a, a);
    b = c = a;
    a = a;
    d[spoil() + 1] = c;
    o[i + 1] = a[i] + 100 * b[i] + 10000 * c[i] + 1000000 * (d[0][i] + d[1][i]);"""
    found = compute(renderer, glsl, body, 8, declarations=declarations, o=zeros(9))
    assert found[1:].tolist() == [2010101 * i + 2 * (i == 5) for i in range(8)]
