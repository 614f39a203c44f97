"""The matrix unit and cooperative matrices, against NumPy."""

import json
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import vkemu as vk
from tests import computing
from tests.executing import findings, on_vkemu
from tests.labs import findings_of
from tests.studio import PROFILES
from tests.test_icd_calls import need_headers
from tests.timing import HOST, Loop, parameter, timed_device
from vkemu import rhi
from vkemu.hw.spec.isa import OPCODES
from vkemu.hw.spec.profile import load_profile, stored_profile
from vkemu.hw.spec.stages import Stage
from vkemu.tools.labs.catalogue import folder_of
from vkemu.umd.compiler.spirv.entry_point import translate
from vkemu.umd.compiler.spirv.module import Module

EXTENSIONS = """
    #extension GL_KHR_cooperative_matrix : require
    #extension GL_KHR_memory_scope_semantics : require
    #define M(type, use) coopmat<type, gl_ScopeSubgroup, 16, 16, gl_MatrixUse##use>
    #define Left M(float16_t, A)
    #define Right M(float16_t, B)
    #define Sums M(float, Accumulator)
    #define Halves M(float16_t, Accumulator)
"""
PRODUCT = """
    Left x; Right y; Sums z; Halves w;
    uint at = 256 * (i / 32);
    coopMatLoad(x, a, at, 16, 0); coopMatLoad(y, b, at, 16, 0);
    coopMatLoad(z, c, at, 16, 0); coopMatLoad(w, d, at, 16, 0);
    coopMatStore(coopMatMulAdd(x, y, z), c, at, 16, 0);
    coopMatStore(coopMatMulAdd(x, y, w), d, at, 16, 0);"""
TOOLS = Path(sys.prefix, "conda", "bin")
EDGES = [0, -0.0, np.inf, -np.inf, np.nan, -np.nan, 6e-8, -3e-6, 65504, -65504]


@pytest.fixture
def build(glsl):
    if not (TOOLS / "glslangValidator").exists():
        pytest.skip("needs a glslang that has cooperative matrices (make conda-packages)")
    return lambda text, stage="comp": glsl(stage, EXTENSIONS + text)


@pytest.fixture
def run(build):
    def run(device, body, declarations="", lanes=32, groups=1, constants=None, passes=None, **arrays):
        renderer, shader = rhi.Renderer(device), build(computing.source(body, lanes, declarations, **arrays))
        if passes:
            command = [TOOLS / "spirv-opt", *passes, shader, "-o", "-"]
            shader = subprocess.run(command, capture_output=True, check=True).stdout
        kernel = renderer.kernel(shader, specialization=constants or {})
        buffers = {name: renderer.buffer(array) for name, array in arrays.items()}
        kernel.dispatch(groups, bindings=dict(enumerate(buffers.values()))).wait()
        return {name: buffers[name].map(each.dtype).reshape(each.shape).copy() for name, each in arrays.items()}

    return run


def noise(dtype, *shape, seed=0):
    return np.random.default_rng(seed).normal(0, 4, shape).astype(dtype)


def in_order(a, b, c):
    total = c.astype(np.float32)
    with np.errstate(all="ignore"):
        for k in range(16):
            total = total + a[..., k, None].astype(np.float32) * b[..., k, None, :].astype(np.float32)
        return np.where(np.isnan(total), np.float32(np.nan), total).astype(c.dtype)


def awkward_operands():
    """Four ordinary products, four with a few edge cases, two of denormals, and two of zeros."""
    random = np.random.default_rng(1)
    a, b, c = (noise(dtype, 12, 16, 16, seed=seed) for seed, dtype in enumerate(("f2", "f2", "f4")))
    for each in a, b, c:
        each[4:8] = np.where(random.random((4, 16, 16)) < 0.03, random.choice(EDGES, (4, 16, 16)), each[4:8])
    a[8:10] *= 1e-6
    b[9], c[8:10] = 1e-6 * b[9], 1e-41 * c[8:10]
    a[10:], b[10:], c[10], c[11] = -0.0, abs(b[10:]), -0.0, 1e-41 * c[11]
    with np.errstate(all="ignore"):
        return {"a": a, "b": b, "c": c, "d": c.astype(np.float16)}


def check_products(run, device):
    given = awkward_operands()
    found = run(device, PRODUCT, lanes=128, groups=3, **given)
    for name in "cd":
        expected = in_order(given["a"], given["b"], given[name])
        assert np.isnan(expected).any() and np.isinf(expected).any() and np.isfinite(expected).mean() > 0.8
        assert found[name].tobytes() == expected.tobytes()


@pytest.mark.parametrize(("gpu", "timed"), list(product(PROFILES, (False, True))))
def test_products_have_the_bits_of_sums_in_order(run, gpu, timed):
    with vk.Device(gpu=gpu, timed=timed) as device:
        check_products(run, device)
        if timed:
            counted = device.counters()
            assert counted["matrix.operations"] == 24 and counted["scheduler.early_reads"] == 0


def test_a_product_fits_the_smallest_register_file(run):
    with vk.Device(settings={"shader.vector_registers": 16}) as device:
        check_products(run, device)
    with vk.Device(settings={"shader.vector_registers": 16}) as device:
        path = folder_of("matmul") / "unit_blocks.comp.spv"
        statistics = rhi.Renderer(device).kernel(path).pipeline.statistics(vk.ShaderStage.COMPUTE)
        assert statistics["vector_registers"] <= 16


def placed(size, matrix, start, stride, column_major):
    memory = np.zeros(size, matrix.dtype)
    memory[start + stride * np.arange(16)[:, None] + np.arange(16)] = matrix.T if column_major else matrix
    return memory


@pytest.mark.parametrize(("dtype", "use"), [("f2", "A"), ("f2", "B"), ("f4", "Accumulator")])
def test_layouts_strides_and_pointees_through_each_kind_of_memory(build, renderer, dtype, use):
    """From a buffer to workgroup memory, to a device address, and to a buffer. The layout changes on the way."""
    name, size = computing.GLSL_TYPES[dtype], np.dtype(dtype).itemsize
    declarations = """
        layout(constant_id = 0) const int SIDE = 8;
        layout(constant_id = 1) const int FIRST = 0;
        layout(buffer_reference, scalar) buffer Far { uvec2 pairs[]; };
        layout(push_constant) uniform P { Far far; uint stride; };
        shared uvec4 tile[128];"""
    body = f"""
        coopmat<{name}, gl_ScopeSubgroup, SIDE, SIDE, gl_MatrixUse{use}> m, n, o;
        coopMatLoad(m, bytes, 32, stride, FIRST);
        coopMatStore(m, tile, 3, 5, 1 - FIRST);
        barrier();
        coopMatLoad(n, tile, 3, 5, 1 - FIRST);
        coopMatStore(n, far.pairs, 2, stride / 8, 1 - FIRST);
        coopMatLoad(o, far.pairs, 2, stride / 8, FIRST);
        coopMatStore(o, result, 8, 24, FIRST);"""
    matrix, stride = noise(dtype, 16, 16), 96 // size
    for first in 0, 1:
        arrays = {"bytes": placed(1024, matrix, 32 // size, stride, first).view("u1"), "result": np.zeros(512, dtype)}
        shader = build(computing.source(body, 32, declarations, **arrays))
        usage = vk.BufferUsage.STORAGE_BUFFER | vk.BufferUsage.SHADER_DEVICE_ADDRESS
        far = renderer.device.create_buffer(data=np.zeros(1024, dtype), usage=usage, memory=HOST)
        buffers, push = list(map(renderer.buffer, arrays.values())), np.uint64([far.device_address, 96]).view("u4")[:3]
        kernel = renderer.kernel(shader, specialization={0: 16, 1: first})
        kernel.dispatch(1, bindings=dict(enumerate(buffers)), push=push).wait()
        assert (far.map(dtype) == placed(1024, matrix, 16 // size, stride, not first)).all()
        assert (buffers[1].map(dtype) == placed(512, matrix.T, 8, 24, first)).all()


def test_every_layout_of_the_operands_gives_the_product_in_whole_sectors(run):
    body = """
        Left x; Right y; Sums z;
        coopMatLoad(x, a, 0, 16, LAYOUTS & 1); coopMatLoad(y, b, 0, 16, LAYOUTS >> 1 & 1);
        coopMatLoad(z, c, 0, 16, LAYOUTS >> 2 & 1);
        coopMatStore(coopMatMulAdd(x, y, z), d, 0, 16, LAYOUTS >> 3);"""
    a, b, c = (noise(dtype, 16, 16, seed=seed) for seed, dtype in enumerate(("f2", "f2", "f4")))
    for layouts in 0b0110, 0b1001:
        given = {"a": a, "b": b, "c": c, "d": in_order(a, b, c)}
        stored = {name: (each.T if layouts >> at & 1 else each).copy() for at, (name, each) in enumerate(given.items())}
        with vk.Device(timed=True) as device:
            declarations = "layout(constant_id = 0) const int LAYOUTS = 0;"
            found = run(device, body, declarations, constants={0: layouts}, **stored | {"d": 0 * c})
            counted = device.counters()
        assert (found["d"] == stored["d"]).all() and counted["memory.store_sectors"] == 1024 // 32
        # A lane's eight floats in a row are two loads, each of half a sector.
        assert counted["memory.load_sectors"] == (512 + 512 + 1024 * (2 if layouts & 4 else 1)) // 32


def test_accesses_outside_a_buffer_read_zeros_and_write_nothing(run, device):
    body = """
        Halves m;
        coopMatLoad(m, a, 0, 16, 0); coopMatStore(m, whole, 0, 16, 0); coopMatStore(m + Halves(1), a, 16, 16, 0);
        coopMatLoad(m, b, 0, 0x80000010u, 0); coopMatStore(m, whole, 256, 16, 0);
        coopMatLoad(m, b, 16, 0, 0); coopMatStore(m, whole, 512, 16, 0);
        coopMatLoad(m, b, 0xFFFFFFF0u, 16, 0); coopMatStore(m, whole, 768, 16, 0);"""
    a, b = noise("f2", 5, 16), noise("f2", 16, 16)
    found, expected = run(device, body, a=a, b=b, whole=np.ones((4, 16, 16), "f2")), np.zeros((4, 16, 16))
    expected[0, :5], expected[1, 0], expected[2] = a, b[0], b[1]
    assert (found["whole"] == expected).all() and (found["a"] == np.vstack([a[:1], a[:4] + 1])).all()


@pytest.mark.parametrize("passes", [None, ["--ssa-rewrite"]], ids=["variables", "phis"])
def test_arithmetic_conversions_elements_arrays_calls_and_branches(run, device, passes):
    declarations = """
        const Sums quarter = Sums(0.25);
        struct Pair { Sums first; Halves second; };
        void square(inout Sums m) { for (int e = 0; e < m.length(); e++) m[e] *= m[e]; }
        Sums choose(Pair pair, bool first) { if (first) return pair.first; return Sums(pair.second); }"""
    body = """
        uint wave = i / 32;
        Sums x, y, all[7]; Halves h;
        coopMatLoad(x, a, 0, 16, 0); coopMatLoad(y, a, 256, 16, 0); coopMatLoad(h, halves, 0, 16, 0);
        all[0] = -x / y - quarter;
        all[1] = x * y * a[3];
        all[2] = Sums(Halves(x) * float16_t(3) + h / -h);
        all[3] = x; square(all[3]);
        all[4] = choose(Pair(x, h), wave == 0);
        all[5] = Sums(float(x.length() * gl_SubgroupSize));
        for (uint turn = 0; turn <= wave; turn++) y = y + x;
        all[6] = y;
        for (uint n = 0; n < 7; n++) coopMatStore(all[n], result, 256 * (7 * wave + n), 16, 0);"""
    (x, y), h = (a := noise("f4", 2, 16, 16)), noise("f2", 16, 16, seed=1)
    result = np.zeros((2, 7, 16, 16), "f4")
    found = run(device, body, declarations, 64, passes=passes, a=a, halves=h, result=result)["result"]
    common = [-x / y - 0.25, x * y * x[0, 3], x.astype("f2") * 3 - 1, x * x]
    assert (found[0] == [*common, x, 0 * x + 256, y + x]).all()
    assert (found[1] == [*common, h, 0 * x + 256, y + x + x]).all()


@pytest.mark.parametrize(
    ("body", "constants", "lanes", "error", "message"),
    [
        ("", {0: 8}, 32, vk.UnsupportedError, "matrices of 8x16"),
        ("", {1: 2}, 32, vk.UnsupportedError, "workgroup scope"),
        ("", {}, 48, vk.InputError, "whole subgroups of 32, but the workgroup has 48"),
        ("a[0] = M(int, A)(i)[0];", {}, 32, vk.UnsupportedError, "matrices of int32"),
        ("m = coopMatMulAdd(M(float, A)(1), M(float, B)(1), m);", {}, 32, vk.UnsupportedError, "float32 times float32"),
    ],
)
def test_what_is_not_offered_is_named(run, device, body, constants, lanes, error, message):
    declarations = "layout(constant_id = 0) const int ROWS = 16; layout(constant_id = 1) const int SCOPE = 3;"
    kind = "Sums" if body else "coopmat<float, SCOPE, ROWS, 16, gl_MatrixUseAccumulator>"
    body = f"{kind} m; coopMatLoad(m, a, 0, 16, 0); {body} coopMatStore(m, a, 0, 16, 0);"
    with pytest.raises(error, match=message):
        run(device, body, declarations, lanes, constants=constants, a=np.zeros(256, "f4"))


def test_a_load_is_a_read_and_a_store_a_write(build):
    body, arrays = "Sums m; coopMatLoad(m, a, 0, 16, 0); coopMatStore(m, b, 0, 16, 0);", np.zeros(256, "f4")
    shader = build(computing.source(body, a=arrays, b=arrays))

    def submit(*pairs):
        with vk.Device(hazards="raise") as device:
            pipeline = (renderer := rhi.Renderer(device)).kernel(shader).pipeline
            buffers = [renderer.buffer(arrays) for _ in range(3)]
            with device.create_command_buffer().record() as commands:
                commands.bind_pipeline(pipeline)
                for pair in pairs:
                    bound = {binding: buffers[each] for binding, each in enumerate(pair)}
                    commands.bind_descriptor_sets(device.create_descriptor_set(pipeline.layout.set_layouts[0], bound))
                    commands.dispatch(1)
            device.queue.submit(commands).wait()

    submit((0, 1), (0, 2))
    for second, kind in ((1, 2), "read.after.write"), ((2, 0), "write.after.read"), ((0, 1), "write.after.write"):
        with pytest.raises(vk.Error, match=f"(?i){kind}"):
            submit((0, 1), second)


def mad(first):
    sums = ", ".join(f"v{first + each}" for each in range(8))
    return f"matrix_mad {sums}, {'v0, ' * 8}{sums}\n"


@pytest.mark.parametrize(("gpu", "settings"), [*((each, {}) for each in PROFILES), ("desktop", {"matrix_cycles": 12})])
def test_a_loop_finds_the_rate_and_the_latency_and_other_work_overlaps(gpu, settings):
    with timed_device(gpu, core__count=1, **{f"core__{key}": each for key, each in settings.items()}) as device:
        simds, cycles = parameter(device, "core.simds"), parameter(device, "core.matrix_cycles")
        chain = Loop(device, mad(8) * 8)
        assert chain.cycles_per_turn() / 8 == pytest.approx(max(OPCODES["matrix_mad"].latency, cycles), rel=0.05)
        assert chain.cycles_per_turn(turns=16, groups=8 * simds) / 64 == pytest.approx(cycles, rel=0.05)
        filler = "fadd v2, v0, v0\n" * (cycles // 2 // parameter(device, "core.alu_cycles"))
        mixed = Loop(device, mad(8) + filler)
        assert mixed.cycles_per_turn(groups=8 * simds) / 8 == pytest.approx(cycles, rel=0.05)
        counted = device.counters()
    stalls = {name: total for name, total in counted.items() if name.startswith("stall.")}
    assert counted["scheduler.issued_waves"] + sum(stalls.values()) == simds * counted["cycles"]
    assert max(stalls, key=stalls.get) == "stall.matrix"


def test_an_inspection_logs_all_the_results_and_places_the_stalls():
    with timed_device(core__count=1, core__simds=1) as device:
        ones = "mov v0, 0x3c003c00\n" + "".join(f"mov v{8 + each}, {each}f\n" for each in range(8))
        loop = Loop(device, mad(8), lanes=64, before=ones)
        with device.inspect(wave=vk.WaveChoice(stage="compute", number=0)) as inspection:
            counted = loop(turns=2)
    first, second = (step.values(31) for step in inspection.wave_log if step.text.startswith("matrix_mad"))
    assert (list(first.values()), list(second.values())) == ([*range(16, 24)], [*range(32, 40)])
    (shader,) = inspection.shaders.values()
    assert shader.stalls["matrix"].sum() == counted["stall.matrix"] > 0
    assert shader.issues.sum() == counted["scheduler.issued_waves"]


def test_only_a_compute_shader_has_the_unit(device, build):
    text = "layout(binding = 0) buffer B { float a[]; }; void main() { coopMatStore(Sums(1), a, 0, 16, 0); }"
    with pytest.raises(vk.UnsupportedError, match="cooperative matrices in a vertex shader"):
        translate(Module(build(text, "vert").read_bytes()), Stage.VERTEX, "main")
    with pytest.raises(vk.InputError, match="a vertex shader cannot do that"):
        device.create_shader_module(assembly=f".stage vertex\n{mad(8)}end")


def test_profiles_and_captures_without_the_key_get_the_default(tmp_path):
    (path := tmp_path / "old.toml").write_text("[core]\ncount = 2\n")
    assert load_profile(path).matrix_cycles == stored_profile("old", "", {"core.count": 2}).matrix_cycles == 32


def test_a_vulkan_program_is_told_the_shapes_and_multiplies(device):
    need_headers()
    command = [sys.executable, "-m", "tests.programs.matrices", folder_of("matmul") / "unit.comp.spv"]
    result = on_vkemu("", command, Path(__file__).parents[1])
    assert result.returncode == 0 and findings(result) == [], result.stderr
    said = json.loads(result.stdout)
    assert said["shapes"] == [[16, 16, 16, 0, 0, 1, 1, 0, 3], [16, 16, 16, 0, 0, 0, 0, 0, 3]]
    assert said["shapes"] == list(map(list, device.cooperative_matrix_properties))
    assert said["stages"] == vk.ShaderStage.COMPUTE and (said["product"] == np.matmul(*said["factors"])).all()


def test_the_lab_gains_at_each_step():
    naive, tiled, single, blocked = findings_of("matmul").tables[0].rows
    assert naive["cycles"] > 2 * tiled["cycles"] and tiled["cycles"] > 2 * single["cycles"] > 2 * blocked["cycles"]
    assert single["matrix operations"] == blocked["matrix operations"] == 16**3 and not tiled["matrix operations"]
    assert single["sectors loaded"] == 2 * blocked["sectors loaded"]
