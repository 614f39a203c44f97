"""What glslang does not write, as SPIR-V assembly: rarer instructions, and modules at the limits."""

import struct

import numpy as np
import pytest

import vkemu as vk
from tests.computing import compute, run, source
from tests.conftest import need_program
from tests.test_numbers import random_integers
from vkemu.hw.spec.binary import Stage
from vkemu.tools.glsl import assemble_spirv
from vkemu.umd.compiler import builder
from vkemu.umd.compiler.spirv.entry_point import translate
from vkemu.umd.compiler.spirv.module import Module

CAPABILITIES = """Shader Int8 Int16 Int64 StorageBuffer8BitAccess StorageBuffer16BitAccess VariablePointers
    DotProduct DotProductInputAll DotProductInput4x8BitPacked GroupNonUniformRotateKHR"""


@pytest.fixture(autouse=True)
def assembler():
    need_program("spirv-as", "spirv-tools")


def module(body="", *, size=4, decorations="", declarations="", functions=""):
    """%a, %b and %c are the invocation's elements of three buffers of %T. %result, if there is one, replaces %a."""
    lines = [
        *(f"OpCapability {name}" for name in CAPABILITIES.split()),
        'OpMemoryModel Logical GLSL450 OpEntryPoint GLCompute %main "main" %id %as %bs %cs',
        "OpExecutionMode %main LocalSize 64 1 1 OpDecorate %id BuiltIn LocalInvocationIndex",
        f"OpDecorate %array ArrayStride {size} OpDecorate %block Block OpMemberDecorate %block 0 Offset 0",
        *(f"OpDecorate %{x}s DescriptorSet 0 OpDecorate %{x}s Binding {at}" for at, x in enumerate("abc")),
        decorations,
        "%void = OpTypeVoid %bool = OpTypeBool %function = OpTypeFunction %void %float = OpTypeFloat 32",
        *(f"%u{each} = OpTypeInt {8 * each} 0" for each in (1, 2, 4, 8)),
        *(f"%n{each} = OpConstant %u4 {each}" for each in range(9)),
        "%array = OpTypeRuntimeArray %T %block = OpTypeStruct %array %to_block = OpTypePointer StorageBuffer %block",
        "%to_T = OpTypePointer StorageBuffer %T %input = OpTypePointer Input %u4 %id = OpVariable %input Input",
        *(f"%{x}s = OpVariable %to_block StorageBuffer" for x in "abc"),
        declarations,
        functions,
        "%main = OpFunction %void None %function %start = OpLabel %i = OpLoad %u4 %id",
        *(f"%to_{x} = OpAccessChain %to_T %{x}s %n0 %i %{x} = OpLoad %T %to_{x}" for x in "abc"),
        body,
        "OpStore %to_a %result" * ("%result" in body),
        "OpReturn OpFunctionEnd",
    ]
    return assemble_spirv("\n".join(lines).replace("%T", f"%u{size}"), "spv1.6", "test")


@pytest.mark.parametrize("size", [1, 8])
@pytest.mark.parametrize("cluster", [32, 4])
def test_subgroup_rotate(renderer, size, cluster):
    a, body = random_integers(f"u{size}", 0), "%result = OpGroupNonUniformRotateKHR %T %n3 %a %n7"
    found = run(renderer, module(body + " %n4" * (cluster == 4), size=size), [a, a, a])[0]
    assert np.array_equal(found, np.roll(a.reshape(-1, cluster), -7, 1).ravel())


def signed(number, bits):
    return number - (number >> bits - 1 << bits)


@pytest.mark.parametrize(("size", "parts"), [(2, 2), (4, 4), (8, 4)])
@pytest.mark.parametrize("signs", ["S", "U", "SU"])
def test_integer_dot_products_saturate(renderer, size, parts, signs):
    bits, part_bits = 8 * size, 8 * size // parts
    a, b, c = (random_integers(f"u{size}", seed) for seed in range(3))
    a, b = (np.roll(each, 20) & int.from_bytes(b"\x9f\x3f" * (size // 2), "little") for each in (a, b))
    c[32:] = np.array([2**bits - 9, 2 ** (bits - 1) - 9, 2 ** (bits - 1) + 9, 0] * 8, c.dtype)
    body = f"%x = OpBitcast %vector %a %y = OpBitcast %vector %b %result = Op{signs}DotAccSat %T %x %y %c"
    binary = module(body, size=size, declarations=f"%vector = OpTypeVector %u{part_bits // 8} {parts}")
    kinds = {"S": "ii", "U": "uu", "SU": "iu"}[signs]
    x, y = (each.view(f"{kind}{part_bits // 8}").astype(int) for each, kind in zip((a, b), kinds, strict=True))
    limits = np.iinfo(f"{kinds[0]}{size}")
    sums = zip((x * y).reshape(64, parts).sum(1).tolist(), c.view(limits.dtype).tolist(), strict=True)
    expected = [min(max(dot + start, limits.min), limits.max) for dot, start in sums]
    assert limits.max in expected
    assert run(renderer, binary, [a, b, c])[0].view(limits.dtype).tolist() == expected


@pytest.mark.parametrize("size", [1, 2, 8])
@pytest.mark.parametrize(
    ("instruction", "expected"),
    [
        ("BitReverse %T %a", lambda a, b, bits: int(f"{a:0{bits}b}"[::-1], 2)),
        ("BitFieldUExtract %T %a %n2 %count", lambda a, b, bits: a >> 2 & 2 ** (bits - 3) - 1),
        ("BitFieldSExtract %T %a %n3 %count", lambda a, b, bits: signed(a, bits) >> 3),
        ("BitFieldInsert %T %a %b %n2 %count", lambda a, b, bits: a ^ (a ^ b << 2) & 2 ** (bits - 1) - 4),
    ],
)
def test_bit_fields_of_other_widths(renderer, size, instruction, expected):
    a, b, bits = random_integers(f"u{size}", 0), random_integers(f"u{size}", 1), 8 * size
    binary = module(f"%result = Op{instruction}", size=size, declarations=f"%count = OpConstant %u4 {bits - 3}")
    wanted = [expected(x, y, bits) % 2**bits for x, y in zip(a.tolist(), b.tolist(), strict=True)]
    assert run(renderer, binary, [a, b, b])[0].tolist() == wanted


def choose_a_column(second_layout):
    """%bs is seen as two 2x2 matrices. Odd lanes take column 1 of the second; the rest, 0 of the first."""
    return module(
        """%first = OpAccessChain %to_matrix %pair %n0 %second = OpAccessChain %to_matrix %pair %n1
        %odd = OpBitwiseAnd %u4 %i %n1 %is_odd = OpIEqual %bool %odd %n1
        %chosen = OpSelect %to_matrix %is_odd %second %first %place = OpAccessChain %to_column %chosen %odd
        %again = OpSelect %to_column %is_odd %place %place
        %column = OpLoad %vec2 %again %y = OpCompositeExtract %float %column 1 %result = OpConvertFToU %u4 %y""",
        decorations=f"""OpDecorate %matrices Block OpDecorate %pair DescriptorSet 0 OpDecorate %pair Binding 1
        OpMemberDecorate %matrices 0 Offset 0 OpMemberDecorate %matrices 0 MatrixStride 12
        OpMemberDecorate %matrices 1 Offset 32 OpMemberDecorate %matrices 1 MatrixStride 12
        OpMemberDecorate %matrices 0 RowMajor OpMemberDecorate %matrices 1 {second_layout}""",
        declarations="""%vec2 = OpTypeVector %float 2 %mat2 = OpTypeMatrix %vec2 2 %matrices = OpTypeStruct %mat2 %mat2
        %to_matrices = OpTypePointer StorageBuffer %matrices %pair = OpVariable %to_matrices StorageBuffer
        %to_matrix = OpTypePointer StorageBuffer %mat2 %to_column = OpTypePointer StorageBuffer %vec2""",
    )


def test_a_pointer_chosen_at_run_time_keeps_its_matrix_layout(renderer):
    arrays = [np.zeros(64, np.uint32), np.arange(64, dtype=np.float32), np.zeros(64, np.uint32)]
    assert run(renderer, choose_a_column("RowMajor"), arrays)[0].tolist() == [3, 8 + 3 + 1] * 32
    with pytest.raises(vk.InputError, match=r"\(OpSelect\): a pointer to a matrix"):
        renderer.kernel(choose_a_column("ColMajor"))


def test_narrow_specialisation_constants(renderer, glsl):
    declarations = """
    layout(constant_id = 0) const int8_t A = int8_t(-3); layout(constant_id = 1) const uint16_t B = 40000us;
    layout(constant_id = 2) const float16_t H = 1.5hf;
    const int8_t WRAPPED = A * int8_t(3); const int WIDENED = int(A) + int(B);"""
    body = "o[0] = float(A); o[1] = float(B); o[2] = float(H); o[3] = float(WRAPPED); o[4] = float(WIDENED);"
    zeros = np.zeros(5, np.float32)
    assert compute(renderer, glsl, body, 1, declarations=declarations, o=zeros).tolist() == [-3, 40000, 1.5, -9, 39997]
    binary = glsl("comp", source(body, 1, declarations, o=zeros))
    numbers = {0: np.int8(-100), 1: np.uint16(65535), 2: np.float16(-0.1)}
    for given in (numbers, {key: value.tobytes() for key, value in numbers.items()}):
        buffer = renderer.buffer(zeros)
        renderer.kernel(binary, specialization=given).dispatch(1, bindings={0: buffer}).wait()
        assert buffer.map(np.float32).tolist() == [-100, 65535, np.float16(-0.1), -44, 65435]


def nested_types(depth):
    types = "".join(f"%s{level + 1} = OpTypeStruct %s{level} " for level in range(1, depth))
    return module(declarations=f"%s1 = OpTypeInt 32 1 {types}")


def nested_calls(depth):
    calls = [f"%r{level} = OpFunctionCall %void %f{level}" for level in range(depth)]
    bodies = (
        f"%f{level} = OpFunction %void None %function %l{level} = OpLabel {call} OpReturn OpFunctionEnd"
        for level, call in enumerate([*calls[1:], ""])
    )
    return module(calls[0], functions="\n".join(bodies))


def nested_selections(depth):
    down = (f"OpSelectionMerge %m{n} None OpBranchConditional %go %t{n} %m{n} %t{n} = OpLabel" for n in range(depth))
    up = (f"OpBranch %m{n} %m{n} = OpLabel" for n in reversed(range(depth)))
    return module("\n".join(["%go = OpULessThan %bool %a %b", *down, *up]))


def with_bound(bound):
    binary = module()
    return binary[:12] + struct.pack("<I", bound) + binary[16:]


@pytest.mark.parametrize(
    ("make", "limit", "message"),
    [
        (nested_types, 64, "types nested more than 64 deep"),
        (nested_calls, 64, "nested more than 64 deep"),
        (nested_selections, 256, "control flow nested more than 256 deep"),
        (with_bound, 1 << 22, "word 3: the id bound 4194305 is above 4194304"),
    ],
)
def test_a_module_at_a_limit_compiles_and_one_past_it_is_refused(renderer, monkeypatch, make, limit, message):
    renderer.kernel(make(limit))
    monkeypatch.setattr(builder, "MAX_INSTRUCTIONS", 100)  # So the refusal must come before the work is done.
    for past in (limit + 1, 20 * limit if make is not with_bound else limit + 1):
        with pytest.raises(vk.Error, match=message):
            translate(Module(make(past)), Stage.COMPUTE, "main")


def test_the_size_of_a_module_is_checked_before_it_is_read(device, tmp_path):
    binary = module()
    padding = struct.pack("<I", 1 << 14 << 16 | 4) + b"x" * (4 * (1 << 14) - 5) + b"\0"  # A 64 KiB OpSourceExtension.
    assert Module(binary[:20] + 255 * padding + binary[20:]).entry_points
    (tmp_path / "large.spv").write_bytes(large := binary[:20] + bytes(16 << 20))  # Parsing would stop at word 5.
    for code in (large, tmp_path / "large.spv"):
        with pytest.raises(vk.Error, match="16 MiB"):
            device.create_shader_module(code)


def test_a_type_that_doubles_at_every_level_is_not_walked(renderer):
    levels = range(1, 60)
    offsets = (f"OpMemberDecorate %s{n} 0 Offset 0 OpMemberDecorate %s{n} 1 Offset 4" for n in levels)
    binary = module(
        "%whole = OpLoad %s59 %huge",
        decorations="OpDecorate %huge DescriptorSet 0 OpDecorate %huge Binding 3 " + "\n".join(offsets),
        declarations="%s0 = OpTypeInt 32 1 "
        + "".join(f"%s{n} = OpTypeStruct %s{n - 1} %s{n - 1} " for n in levels)
        + "%to_huge = OpTypePointer StorageBuffer %s59 %huge = OpVariable %to_huge StorageBuffer",
    )
    with pytest.raises(vk.UnsupportedError, match="more than 65536 scalars"):
        renderer.kernel(binary)


def test_a_float_exponent_is_refused(renderer, glsl):
    """glslang's HLSL front end writes this for ldexp."""
    binary = glsl("comp", source("o[i] = ldexp(o[i], 77);", o=np.float32([0]))).read_bytes()
    ops = [op for op in Module(binary).declarations if op.name == "TypeFloat" or op.operands == (77,)]
    words = np.frombuffer(binary, np.uint32).copy()
    words[ops[1].word + 1] = ops[0].result
    with pytest.raises(vk.InputError, match="second operand is a float32"):
        renderer.kernel(words.tobytes())
