"""Lookup tables in the binary's constant data, against NumPy."""

import dataclasses
import subprocess

import numpy as np
import pytest

import vkemu as vk
from tests.compiling import compile_checked
from tests.computing import GLSL_TYPES, run, source
from tests.conftest import need_program
from tests.drawing import shade
from tests.test_spirv_assembly import module
from vkemu import rhi
from vkemu.hw.shader.translator import translate
from vkemu.hw.spec.binary import File, Program, ShaderHeader, Stage
from vkemu.umd.compiler.assembly import assemble, disassemble

TABLE = np.random.default_rng(0).integers(0, 1 << 32, 100, np.uint32)
LANES = np.arange(32)
LOOK_UP = """
.workgroup_size 32 1 1
.binding 0 0 storage_buffer 1 written
.constants 7 -1 0x11223344
    load_user     s0, 0
    lane_index    v0
    shl           v0, v0, 3
    load_buffer   v1, s0, v0, word
    wait          memory:0
    load_constant v1, v2, v1, word
    wait          memory:0
    store_buffer  s0, v0, v1, word
    iadd          v0, v0, 4
    store_buffer  s0, v0, v2, word
    end
.constants 1.5f
"""


def literal(array):
    if array.ndim:
        return "{" + ", ".join(map(literal, array)) + "}"
    suffix = "lf" if array.dtype.kind == "f" else "ul"
    return f"{array}u" if array.dtype == np.uint32 else f"{GLSL_TYPES[array.dtype.str[1:]]}({array}{suffix})"


def declare(array, name="T", qualifier="const"):
    shape = "".join(f"[{each}]" for each in array.shape)
    return f"{qualifier} {GLSL_TYPES[array.dtype.str[1:]]} {name}{shape} = {literal(array)};"


def loads(program):
    return [each for each in program.instructions if each.opcode.name == "load_constant"]


@pytest.fixture
def look_up(renderer, glsl):
    """Gives what the body leaves in `o`, and the program."""

    def build_and_run(body, declarations, dtype=np.uint32):
        o = np.zeros(32, dtype)
        shader = glsl("comp", source(body, 32, declarations, o=o))
        return run(renderer, shader, [o])[0], compile_checked(shader.read_bytes(), Stage.COMPUTE).program

    return build_and_run


@pytest.mark.parametrize("dtype", ["u1", "u2", "u4", "u8", "f2", "f4", "f8"])
def test_a_table_is_packed_in_the_binary(look_up, dtype):
    table = (TABLE[:99] / 2**20 if "f" in dtype else TABLE[:99].astype("u8") * 0x10001).astype(dtype)
    found, program = look_up("o[i] = T[i * 3 + 5];", declare(table), dtype)
    assert np.array_equal(found, table[LANES * 3 + 5])
    assert program.constants == table.tobytes() + bytes(-table.nbytes % 4)
    assert not program.header.scratch_words and len(program.instructions) < 25


@pytest.mark.parametrize(
    ("declarations", "body"),
    [
        (declare(TABLE, qualifier=""), "o[i] = T[i] + T[i + 9];"),
        ("", declare(TABLE, qualifier="") + "o[i] = T[i] + T[i + 9];"),
        (declare(TABLE) + "uint at(uint k) { return T[k]; }", "o[i] = at(i) + at(i + 9);"),
        (declare(TABLE) + declare(TABLE, "U", ""), "uint copy[100] = U; o[i] = T[i] + copy[i + 9];"),
        (declare(TABLE) + "uint at(const uint t[100], uint k) { return t[k]; }", "o[i] = at(T, i) + at(T, i + 9);"),
        (
            declare(TABLE) + "uint at(uint t[100], uint k) { return t[k]; }"
            "uint both(uint t[100], uint k) { return t[k] + at(t, k + 9); }",
            "o[i] = both(T, i);",
        ),
    ],
    ids=["private", "local", "function", "copy", "value", "argument"],
)
def test_every_use_of_a_table_shares_its_data(look_up, declarations, body):
    found, program = look_up(body, declarations)
    assert np.array_equal(found, TABLE[LANES] + TABLE[LANES + 9])
    assert (program.constants, program.header.scratch_words) == (TABLE.tobytes(), 0)


@pytest.mark.parametrize(
    "body",
    [
        "uint t[100] = T; if (i % 2 == 1) t[i] = U[i]; o[i] = t[i];",
        "uint t[100] = T; if (i % 2 == 1) t = U; o[i] = t[i];",
        "uint t[100] = T; if (i % 2 == 1) outer(t, i); o[i] = t[i];",
        "uint t[100] = T; if (i % 2 == 1) replace(t); o[i] = t[i];",
        "if (i % 2 == 1) put(G, i); uint t[100] = G; o[i] = t[i];",
        "if (i % 2 == 1) keep(U); else keep(T); o[i] = kept[i];",
        "o[i] = i % 2 == 1 ? at(U, i) : at(T, i);",
        "uint t[100] = U; t[i ^ 1] = 0; o[i] = i % 2 == 1 ? at(t, i) : at(T, i);",
    ],
)
def test_a_variable_that_changes_is_not_taken_for_a_table(look_up, body):
    functions = """uint kept[100];
    void put(inout uint t[100], uint k) { t[k] = U[k]; }
    void outer(inout uint t[100], uint k) { put(t, k); }
    void replace(out uint t[100]) { t = U; }
    void keep(const uint t[100]) { kept = t; }
    uint at(uint t[100], uint k) { uint own[100] = t; return own[k]; }"""
    found, _ = look_up(body, declare(TABLE) + declare(~TABLE, "U") + declare(TABLE, "G", "") + functions)
    assert np.array_equal(found, np.where(LANES % 2, ~TABLE[:32], TABLE[:32]))


def test_an_array_that_starts_as_a_constant_is_filled_in_a_loop(look_up):
    found, program = look_up("uint t[100] = T; t[i] += 1; o[i] = t[i] + t[i + 1];", declare(TABLE))
    assert np.array_equal(found, TABLE[:32] + 1 + TABLE[1:33]) and len(program.instructions) < 60


def test_tables_of_structs_vectors_and_matrices(look_up):
    rows = TABLE[:70].reshape(5, 14) % 200
    text = "Row(uint8_t({}), uvec3[](uvec3({}, {}, {}), uvec3({}, {}, {})), {} > 99, {}ul, mat2({}, {}, {}, {}), {}us)"
    declarations = f"""struct Row {{ uint8_t a; uvec3 b[2]; bool c; uint64_t d; mat2 e; uint16_t f; }};
    const Row T[5] = Row[]({", ".join(text.format(*row) for row in rows)});"""
    body = """Row r = T[i % 5];
    o[i] = r.a + T[i % 5].b[i % 2][i % 3] * 3 + uint(r.c) + uint(r.d) * 5 + uint(T[i % 5].e[i % 2].y) * 7 + r.f;"""
    found, program = look_up(body, declarations)
    at = lambda column: rows[LANES % 5, column]  # noqa: E731
    expected = at(0) + at(1 + LANES % 2 * 3 + LANES % 3) * 3 + (at(7) > 99) + at(8) * 5 + at(10 + LANES % 2 * 2) * 7
    assert np.array_equal(found, expected + at(13)) and not program.header.scratch_words


def test_a_uniform_index_is_a_scalar_load_and_a_constant_one_is_none(look_up):
    found, program = look_up("o[i] = T[gl_NumWorkGroups.x] + T[7];", declare(TABLE, qualifier=""))
    assert set(found) == {TABLE[[1, 7]].sum(dtype=np.uint32)}
    assert [each.destinations[0].file for each in loads(program)] == [File.SCALAR]
    found, program = look_up("o[i] = T[7];", declare(TABLE, qualifier=""))
    assert set(found) == {TABLE[7]} and not program.constants


def test_indices_outside_a_table_give_zero(look_up):
    found, _ = look_up("o[i] = T[100 + (i << 24)] | T[-1 - int(i)] | T[gl_NumWorkGroups.x << 29];", declare(TABLE))
    assert not found.any()


def test_a_table_may_be_larger_than_scratch_and_than_a_value(look_up):
    table = np.random.default_rng(1).integers(0, 1000, (3, 22000), np.uint32)
    found, _ = look_up("o[i] = T[i % 3][21999 - i * 700];", declare(table))
    assert np.array_equal(found, table[LANES % 3, 21999 - LANES * 700])


def test_a_table_holds_specialisation_constants(renderer, glsl):
    body = f"uint T[32] = uint[](A, A * 3 + 1, {literal(TABLE[:30])[1:-1]}); o[i] = T[i];"
    shader = glsl("comp", source(body, 32, "layout(constant_id = 0) const uint A = 1;", o=TABLE))
    assert not compile_checked(shader.read_bytes(), Stage.COMPUTE).program.header.scratch_words
    for value in (5, 9):
        o = renderer.buffer(np.zeros(32, np.uint32))
        renderer.kernel(shader, specialization={0: value}).dispatch(1, bindings={0: o}).wait()
        assert o.map(np.uint32).tolist() == [value, value * 3 + 1, *TABLE[:30]]


def test_a_table_in_an_optimised_fragment_shader(renderer, glsl, tmp_path):
    need_program("spirv-opt", "spirv-tools")
    table = TABLE.reshape(25, 4) >> 1
    text = f"""const ivec4 T[25] = {{{", ".join("ivec4({}, {}, {}, {})".format(*row) for row in table)}}};
    layout(location = 0) out ivec4 o; void main() {{ o = T[int(gl_FragCoord.x)]; }}"""
    subprocess.run(["spirv-opt", "-O", glsl("frag", text), "-o", shader := tmp_path / "optimised.spv"], check=True)
    assert [len(each.destinations) for each in loads(compile_checked(shader.read_bytes()).program)] == [4]
    assert np.array_equal(shade(renderer, shader, (25, 1), vk.Format.R32G32B32A32_SINT)[0], table)


def test_a_specialised_composite_initialises_a_table(renderer):
    need_program("spirv-as", "spirv-tools")
    declarations = f"""%given = OpSpecConstant %u4 1 %twice = OpSpecConstantOp %u4 IAdd %given %given
    %length = OpConstant %u4 64 %table = OpTypeArray %u4 %length
    %all = OpSpecConstantComposite %table {"%given %twice %n3 %n4 " * 16}
    %to_table = OpTypePointer Private %table %to_entry = OpTypePointer Private %u4
    %t = OpVariable %to_table Private %all"""
    body = "%entry = OpAccessChain %to_entry %t %i %result = OpLoad %u4 %entry"
    shader = module(body, decorations="OpDecorate %given SpecId 0", declarations=declarations)
    o = renderer.buffer(np.zeros(64, np.uint32))
    renderer.kernel(shader, specialization={0: 21}).dispatch(1, bindings=dict.fromkeys(range(3), o)).wait()
    assert o.map(np.uint32).tolist() == [21, 42, 3, 4] * 16


def initialised(storage, rows):
    """A table of so many rows of 0, 1, ... 8, 0, 1, ..., which is read at row b and column a."""
    need_program("spirv-as", "spirv-tools")
    declarations = f"""%rows = OpConstant %u4 {rows} %columns = OpConstant %u4 1024
    %row = OpTypeArray %u4 %columns %table = OpTypeArray %row %rows
    %one = OpConstantComposite %row {" ".join(f"%n{each % 9}" for each in range(1024))}
    %all = OpConstantComposite %table {"%one " * rows}
    %to_table = OpTypePointer {storage} %table %to_entry = OpTypePointer {storage} %u4"""
    variable = f" %t = OpVariable %to_table {storage} %all "
    body = "%entry = OpAccessChain %to_entry %t %y %x %found = OpLoad %u4 %entry OpReturnValue %found OpFunctionEnd"
    functions = f"""%look = OpFunction %u4 None %takes_two %x = OpFunctionParameter %u4 %y = OpFunctionParameter %u4
    %first = OpLabel {variable * (storage == "Function")} {body}"""
    declarations += " %takes_two = OpTypeFunction %u4 %u4 %u4" + variable * (storage == "Private")
    return module("%result = OpFunctionCall %u4 %look %a %b", declarations=declarations, functions=functions)


@pytest.mark.parametrize(("storage", "rows"), [("Function", 9), ("Private", 255)])
def test_variables_with_initialisers_run_up_to_the_limit(renderer, storage, rows):
    a, b = np.arange(1023, 0, -16, np.uint32), (rows - 1 - np.arange(64, dtype=np.uint32) % rows)
    assert np.array_equal(run(renderer, initialised(storage, rows), [a, b, b])[0], a % 9)


@pytest.mark.parametrize(("rows", "message"), [(256, "binaries larger than"), (257, "bytes of constant tables")])
def test_a_table_too_large_for_a_binary_is_refused(renderer, rows, message):
    with pytest.raises(vk.UnsupportedError, match=message):
        renderer.kernel(initialised("Private", rows))


def test_assembly_reads_its_data_at_any_byte_and_zeros_beyond(device, renderer):
    data = np.array([7, 0xFFFFFFFF, 0x11223344, 0x3FC00000], "<u4").tobytes()
    assert assemble(disassemble(assemble(LOOK_UP))).program.constants == data
    offsets = [*range(26), 1 << 20, (1 << 31) - 1, 1 << 31, *range((1 << 32) - 3, 1 << 32)]
    found = renderer.buffer(np.uint32(offsets).repeat(2))
    pipeline = device.create_compute_pipeline(device.create_shader_module(assembly=LOOK_UP))
    rhi.Kernel(pipeline).dispatch(1, bindings={0: found}).wait()
    assert found.map(np.uint32).tobytes() == b"".join(data[at : at + 8].ljust(8, b"\0") for at in offsets)


@pytest.mark.parametrize("words", ["", "v0", "0x100000000", "1, 2", "1.5"])
def test_bad_constants_are_refused_by_line(words):
    with pytest.raises(vk.InputError, match="line 2"):
        assemble(f"end\n.constants {words}")


def test_binaries_with_bad_constant_data_are_refused():
    program = assemble(LOOK_UP).program
    binary = program.encode()
    assert Program.decode(binary).constants == program.constants

    def claiming(size):
        header = ShaderHeader(**{**vars(ShaderHeader.decode(binary)), "constant_bytes": size})
        return header.encode() + binary[ShaderHeader.SIZE :]

    for bad, message in (
        (claiming(len(binary)), "no room"),
        (claiming(0xFFFFFFFF), "no room"),
        (claiming(20), "run off its end"),
        (claiming(24), "byte"),
        (dataclasses.replace(program, constants=b"abcde").encode(), "whole words"),
        (dataclasses.replace(program, constants=b"").encode(), "no constant data"),
    ):
        with pytest.raises(ValueError, match=message):
            translate(bad)
    with pytest.raises(vk.InputError, match="cannot read a vector"):
        assemble(".constants 1\nload_constant s0, v0, word\nend")


@pytest.mark.parametrize(
    "initialiser", ["OpConstantNull %table", "OpConstantComposite %table" + " %n3" * 100], ids=["null", "threes"]
)
def test_a_private_array_with_an_initialiser_may_be_written(renderer, initialiser):
    need_program("spirv-as", "spirv-tools")
    declarations = f"""%length = OpConstant %u4 100 %table = OpTypeArray %u4 %length %all = {initialiser}
    %to_table = OpTypePointer Private %table %to_entry = OpTypePointer Private %u4
    %t = OpVariable %to_table Private %all"""
    body = """%written = OpAccessChain %to_entry %t %a OpStore %written %i
    %read = OpAccessChain %to_entry %t %b %result = OpLoad %u4 %read"""
    a, b = TABLE[:64] % 3 + 97, TABLE[36:] % 3 + 97
    found = run(renderer, module(body, declarations=declarations), [a, b, b])[0]
    assert np.array_equal(found, np.where(a == b, np.arange(64), 0 if "Null" in initialiser else 3))
