"""`vkemu compile`, assembly, statistics and the pipeline cache."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import vkemu as vk
from tests.commands import run_cli
from tests.compiling import PROFILE, compile_checked
from tests.computing import source
from vkemu import disk_cache, rhi
from vkemu.hw.spec.binary import Stage
from vkemu.shaders import spirv
from vkemu.tools.glsl import compile_glsl
from vkemu.tools.shader_explorer import Explorer
from vkemu.umd import shaders
from vkemu.umd.compiler.assembly import assemble, disassemble
from vkemu.umd.compiler.driver import PASS_NAMES

SQUARES = """#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { uint values[]; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    values[i] = i * i;
}
"""


def run_module(device, module):
    buffer = rhi.Renderer(device).buffer(np.zeros(64, np.uint32))
    rhi.Kernel(device.create_compute_pipeline(module)).dispatch(1, bindings={0: buffer}).wait()
    return buffer.map(np.uint32).tolist()


@pytest.fixture
def squares(glsl, tmp_path):
    (path := tmp_path / "mes carrés.comp").write_text(SQUARES.replace("    ", "\t"), "utf-8-sig", newline="\r\n")
    return path


def test_the_documented_assembly_runs(device):
    page = (Path(__file__).parents[1] / "docs/shaders.md").read_text("utf-8")
    module = device.create_shader_module(assembly=re.search(r"```asm\n(.*?)```", page, re.DOTALL)[1])
    assert run_module(device, module) == [i * i for i in range(32)] + [0] * 32


def test_the_isa_shows_source_lines_and_assembles_again(device, squares):
    output = squares.with_name("out.vkasm")
    assert run_cli("compile", squares, "-o", output).stdout == f"PASS {squares}\n"
    text = output.read_text("utf-8")
    assert re.search(r":6  values\[i\] = i \* i;\n(.*\n)*? +store_buffer", text)
    assert run_module(device, device.create_shader_module(assembly=text)) == [i * i for i in range(64)]
    assert re.sub(r";.*\n", "", run_cli("compile", output, "--emit", "isa").stdout) == re.sub(r";.*\n", "", text)


def test_the_ir_can_be_shown_after_any_pass(squares):
    everything = run_cli("compile", squares, "--after", "all").stdout
    assert set(re.findall(r"; after (\w+)", everything)) == set(PASS_NAMES)
    before, after = (
        run_cli("compile", squares, "--emit", "ir", "--after", name).stdout for name in ("translate", "build_ssa")
    )
    assert " = get " in before and " = get " not in after


def test_compile_goes_on_after_a_failure(squares):
    squares.with_name("bad.frag").write_text("#version 450\n\nvoid main() { nothing(); }")
    squares.with_name("cut.spv").write_bytes(spirv("lit.frag").read_bytes()[:1000])
    squares.with_name("other.geom").write_text(
        "#version 450\nlayout(points) in; layout(points, max_vertices = 1) out; void main() { EmitStreamVertex(1); }"
    )
    result = run_cli("compile", "bad.frag", "cut.spv", "other.geom", squares.name, cwd=squares.parent)
    patterns = [
        r"ERROR bad.frag: bad.frag:3: 'nothing'",
        r"ERROR cut.spv: bad SPIR-V at word \d+",
        "UNSUPPORTED .*streams other than 0",
        "PASS",
    ]
    assert (
        all(re.match(*pair) for pair in zip(patterns, result.stdout.splitlines(), strict=True))
        and result.returncode == 3
    )


@pytest.mark.parametrize(
    ("registers", "shared", "waves", "limit"),
    [
        (64, 0, 16, "wave slots"),
        (65, 0, 12, "vector registers"),
        (96, 0, 10, "vector registers"),
        (256, 0, 4, "vector registers"),
        (8, 40_000, 3, "workgroup memory"),
    ],
)
def test_occupancy_is_that_of_rdna_2(device, registers, shared, waves, limit):
    text = f".workgroup_size 128 1 1\n.shared_bytes {shared}\nlane_index v{registers - 1}\nend"
    figures = device.create_compute_pipeline(device.create_shader_module(assembly=text)).statistics(
        vk.ShaderStage.COMPUTE
    )
    assert (figures["vector_registers"], figures["waves_per_simd"], figures["occupancy_limited_by"]) == (
        registers,
        waves,
        limit,
    )


def test_loads_are_issued_together_and_waited_for_one_by_one(glsl):
    body = "o[i] = sin(a[i]) * 3.0 + cos(b[i]) * 5.0;"
    binary = glsl("comp", source(body, o=np.float32([0]), a=np.float32([0]), b=np.float32([0]))).read_bytes()
    order = re.findall(r"load_buffer|wait +\S+|sin|cos", disassemble(compile_checked(binary, Stage.COMPUTE)))
    assert [" ".join(each.split()) for each in order] == [
        "load_buffer",
        "load_buffer",
        "wait memory:1",
        "sin",
        "wait memory:0",
        "cos",
    ]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("\nfrob v0\nend", "line 2: there is no instruction 'frob'"),
        ("fadd s0, v1, 1.5f\nend", "line 1: the scalar unit cannot read a vector"),
        ("jump nowhere", "line 1: 'nowhere' is not a register"),
        ("load_buffer v0, s0, 0\nend", "line 1: load_buffer must end in"),
        (".stage tea\nend", "line 1: cannot read the directive"),
        ("mov v0, 1", "run off its end"),
        ("", "run off its end"),
    ],
)
def test_bad_assembly_names_its_line(text, problem):
    with pytest.raises(vk.InputError, match=problem):
        assemble(text)


def forbid_compiling(monkeypatch):
    monkeypatch.setattr(shaders, "translate", lambda *_: pytest.fail("it compiled"))


def test_a_cache_filled_ahead_of_time_can_be_shipped(glsl, tmp_path, monkeypatch):
    binary = glsl("comp", SQUARES.removeprefix("#version 450"))
    assert run_cli("compile", binary, "--pipeline-cache", tmp_path / "built").returncode == 0
    shutil.move(tmp_path / "built", tmp_path / "shipped")
    forbid_compiling(monkeypatch)
    with vk.Device(pipeline_cache=tmp_path / "shipped") as device:
        assert run_module(device, device.create_shader_module(binary)) == [i * i for i in range(64)]


def test_a_pipeline_says_which_of_its_shaders_the_cache_had(tmp_path):
    def feedback(device, fragment):
        vertex, fragment = (device.create_shader_module(spirv(each)) for each in ("screen.vert", fragment))
        render_pass = device.create_render_pass([vk.Attachment(vk.Format.R8G8B8A8_UNORM)])
        return device.create_graphics_pipeline(vertex=vertex, fragment=fragment, render_pass=render_pass).feedback

    with vk.Device(pipeline_cache=tmp_path) as device:
        assert feedback(device, "copy.frag") == vk.PipelineFeedback(compiled=2, cached=0)
        assert [feedback(device, each) for each in ("copy.frag", "blur.frag")] == [(0, 2), (1, 1)]
        assert device.create_compute_pipeline(device.create_shader_module(assembly="end")).feedback == (0, 0)
    with vk.Device(pipeline_cache=False) as device:
        assert [feedback(device, "copy.frag") for _ in range(2)] == [(2, 0), (2, 0)]


def test_filling_the_cache_compiles_once(glsl, tmp_path, monkeypatch):
    binary = glsl("comp", SQUARES.removeprefix("#version 450"))
    forbid_compiling(monkeypatch)  # The explorer has its own name for the front end.
    Explorer(shaders.CompilerSettings(PROFILE, tmp_path), None, None).show(binary, "isa", None)
    assert len(list(tmp_path.iterdir())) == 2


def test_the_cache_folder_keeps_what_was_used_last(tmp_path, monkeypatch):
    monkeypatch.setenv("VKEMU_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(disk_cache, "MAX_FOLDER_BYTES", 20_000)
    own, shipped = tmp_path / "cache/code", tmp_path / "shipped"
    for folder in (own, shipped):
        disk_cache.write(folder, b"wanted", b"code")
        disk_cache.write(folder, b"forgotten", b"code")
        (folder / "notes.txt").write_bytes(bytes(30_000))
        for number in range(400):
            for path in folder.glob("*.bin") if number % 20 == 0 else ():
                os.utime(path, (0, path.stat().st_mtime - 60))  # A minute passes.
            assert disk_cache.read(folder, b"wanted") == b"code"
            disk_cache.write(folder, str(number).encode(), bytes(500))
    assert disk_cache.read(own, b"forgotten") is None and (own / "notes.txt").exists()
    assert len(list(own.iterdir())) < 200 and len(list(shipped.iterdir())) == 403


def test_the_cache_tells_constants_apart_and_survives_damage(glsl, tmp_path, monkeypatch):
    binary = glsl("comp", source("o[i] = N;", 64, "layout(constant_id = 0) const uint N = 1;", o=np.uint32([0])))
    with vk.Device(pipeline_cache=tmp_path) as device:

        def results():
            entries = [
                vk.EntryPoint(device.create_shader_module(binary), specialization=each) for each in ({}, {0: 5}, {0: 6})
            ]
            return [run_module(device, entry)[0] for entry in entries]

        assert results() == [1, 5, 6]
        for entry in tmp_path.iterdir():
            entry.write_bytes(entry.read_bytes()[:-1])
        assert results() == [1, 5, 6]
        forbid_compiling(monkeypatch)
        assert results() == [1, 5, 6]


@pytest.fixture
def including(glsl, tmp_path):
    """A shader whose headers include one another, as Windows editors save them."""
    (folder := tmp_path / "déjà vu" / "à part").mkdir(parents=True)
    guarded = '#ifndef ONCE\n#define ONCE\n#include "carré.glsl"\n#endif\n#if 0\n#include "absent.glsl"\n#endif\n'
    square = '#include "all.glsl"\nuint square(uint x) {\n\treturn x * x;  // Carré\n}\n'
    (folder / "all.glsl").write_text(guarded, "utf-8-sig", newline="\r\n")
    (folder / "carré.glsl").write_text(square, "utf-16", newline="\r\n")
    header = '#version 450\n#extension GL_GOOGLE_include_directive : require\n#include "à part/all.glsl"'
    (path := folder.with_name("mes carrés.comp")).write_text(
        SQUARES.replace("#version 450", header).replace("i * i", "square(i)"), "utf-8"
    )
    return path


def test_includes_are_read_as_editors_save_them(device, including):
    assert run_module(device, device.create_shader_module(compile_glsl(including))) == [i * i for i in range(64)]
    listing = Explorer(shaders.CompilerSettings(PROFILE, None), None, None).show(including, "isa", None)
    assert "; carré.glsl:3  return x * x;  // Carré\n" in listing
    assert "; mes carrés.comp:8  values[i] = square(i);\n" in listing


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("\nuint square(uint x) { return y; }", r"vu.à part.carré.glsl:2: 'y' : undeclared identifier$"),
        ('\n\n#include "absent.glsl"', r"carré.glsl:3: '#include' : .*absent.glsl$"),
        ("uint square(uint x);", r"mes carrés.comp:1: Linking compute stage: .* square\(u1;$"),
    ],
)
def test_a_glsl_error_names_the_users_file(including, header, message):
    (including.parent / "à part/carré.glsl").write_text(header + "\n")
    with pytest.raises(vk.InputError, match=message):
        compile_glsl(including)


def test_a_cache_that_cannot_be_filled_is_an_error(squares):
    result = run_cli("compile", squares, "--pipeline-cache", squares / "cache")
    assert (result.returncode, result.stdout) == (2, "") and "cannot fill the pipeline cache" in result.stderr


def test_the_shader_that_stops_a_listing_is_named(squares):
    squares.with_name("cut.spv").write_bytes(spirv("lit.frag").read_bytes()[:1000])
    result = run_cli("compile", squares.name, "cut.spv", "--emit", "stats", cwd=squares.parent)
    assert result.stderr.startswith("ERROR: cut.spv: bad SPIR-V at word")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.comp", SQUARES.replace("binding = 0", "set = 8, binding = 0"), "descriptor set 8"),
        ("a.vkasm", ".push_bytes 260\nend", "260 bytes of push constants: the limit is 256"),
    ],
)
def test_a_shader_that_no_layout_could_hold_is_refused(glsl, tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(vk.UnsupportedError, match=message):
        Explorer(shaders.CompilerSettings(PROFILE, None), None, None).show(tmp_path / name, "isa", None)
