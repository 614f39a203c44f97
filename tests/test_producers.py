"""The same programs as Slang, naga and glslang's HLSL front end write them, against NumPy.

Slang's and naga's SPIR-V is kept beside its sources, and scripts/build_producer_shaders.py makes it again.
"""

import json
import subprocess

import numpy as np
import pytest

import vkemu as vk
from scripts import build_producer_shaders as producers
from tests.compiling import compile_checked
from tests.computing import run
from tests.conftest import need_program
from tests.drawing import FLOATS
from vkemu import rhi
from vkemu.hw.spec.binary import Stage
from vkemu.umd.compiler.assembly import disassemble

LANES = np.arange(64)


def builds(name):
    kept = {path.name.split(".")[1] for path in producers.FOLDER.glob(f"{name}.*.spv")}
    assert len(kept) >= 2
    return pytest.mark.parametrize("build", sorted(kept) + ["glslang"] * (producers.FOLDER / f"{name}.hlsl").exists())


@pytest.fixture
def module(tmp_path):
    def load(name, build, stage="comp", entry="main"):
        if build != "glslang":
            (path,) = {
                *producers.FOLDER.glob(f"{name}.{build}.spv"),
                *producers.FOLDER.glob(f"{name}.{build}.{stage}*"),
            }
            return path.read_bytes()
        need_program("glslangValidator", "glslang-tools")
        command = ["glslangValidator", "-D", "--target-env", "vulkan1.1", "-S", stage, "-e", entry]
        subprocess.run([*command, "-o", tmp_path / "built", producers.FOLDER / f"{name}.hlsl"], check=True)
        return (tmp_path / "built").read_bytes()

    return load


@pytest.fixture
def results(renderer, module):
    def dispatch(name, build, dtype, *arrays, push=None):
        compile_checked(binary := module(name, build), Stage.COMPUTE)
        return run(renderer, binary, [np.zeros((64, 4), dtype), *arrays], push=push)[0]

    return dispatch


def test_the_spirv_is_built_from_the_current_sources():
    assert json.loads(producers.RECORD.read_text())["sources"] == producers.hashes()


def control(n, flag, start, _):
    factors, total, steps, peak = [], 0, 0, start
    while n > 1:
        factors.append(next((prime for prime in (2, 3, 5, 7, 11, 13) if n % prime == 0), n))
        n //= factors[-1]
    for item in reversed(factors):
        if item != 5:
            total = 2 * (total + {2: 11, 3: 10, 7: 100 * (flag % 2 == 0), 11: 100 * (flag % 2 == 0)}.get(item, item))
    while start != 1 and steps < 40:
        start, steps = 3 * start + 1 if start % 2 else start // 2, steps + 1
        peak = max(peak, start)
    return [total, len(factors), steps, peak]


@builds("control")
def test_control_flow(results, build):
    data = np.random.default_rng(0).integers(1, 3000, (64, 4), np.int32)
    assert results("control", build, np.int32, data).tolist() == [control(*each) for each in data.tolist()]


@builds("layout")
def test_block_layouts(results, build):
    random = np.random.default_rng(1)
    vectors, constants = (random.integers(-9, 9, shape).astype(np.float32) for shape in ((64, 4), (14, 4)))
    rows, columns, items = constants[:3], constants[3:6].T, constants[6:].reshape(4, 8)
    expected = []
    for i, v in enumerate(vectors):
        changed, item = rows.copy(), items[i % 4]
        changed[i % 3, i % 4] = 0
        total = changed @ v + v @ columns + columns[i % 4] + rows[i % 3, :0:-1]
        expected.append([*total, item[3] * item[5] + item[2] + rows[1, 2] + vectors.nbytes])
    assert np.array_equal(results("layout", build, np.float32, vectors, constants), expected)


@builds("cooperation")
def test_workgroups_and_waves(results, build):
    data = np.random.default_rng(2).integers(0, 1000, (64, 4), np.uint32)
    x, y, z, w = data.T.reshape(4, 2, 32)
    odd = w % 2
    expected = [
        np.cumsum(x),
        np.bincount(y.ravel() % 4, z.ravel())[LANES % 4] + 1007,
        odd * (odd * (w + (x > 500))).sum(1, keepdims=True),
        (y.max(1) + z[:, 5]).repeat(32),
    ]
    assert np.array_equal(results("cooperation", build, np.uint32, data).T, [each.ravel() for each in expected])


@builds("intrinsics")
def test_intrinsics(results, build):
    data = np.random.default_rng(3).uniform(-2, 2, (64, 4)).astype(np.float32)
    (x, y, z, w), bits = data.T.astype(np.float64), data[:, 2].view(np.uint32).tolist()
    counts = [each.bit_count() + each.bit_length() - 10 + int(f"{each & 255:08b}"[::-1], 2) for each in bits]
    expected = [
        np.sin(x) + 2 * np.cos(x) + np.log10(abs(y)) + abs(z) ** -0.5 + np.clip(w, 0, 1),
        3 * y + np.trunc(3 * y) + np.fmod(5 * abs(x), 1.5) + 8 * z + np.sign(w),
        np.add(counts, 1) + (data > 1).any(1),
        w.astype(np.float16) + 0.75 * x + 0.25 * y + x * w - y * z,
    ]
    assert pytest.approx(np.array(expected), abs=2e-5) == results("intrinsics", build, np.float32, data).T


@builds("packed")
def test_packed_integers(results, build):
    data = np.random.default_rng(4).integers(0, 2**32, (64, 4), np.uint32)
    unsigned, signed = (data.view(dtype).reshape(64, 4, 4).astype(int) for dtype in (np.uint8, np.int8))
    x, y, z, w = data.T.astype(np.uint64)
    expected = [
        (unsigned[:, 0] * unsigned[:, 1]).sum(1) + 5,
        (signed[:, 0] * signed[:, 1]).sum(1) - 5,
        (x * z + y * w).astype(np.int32),
        (z * w >> 32).astype(np.int32) + x.astype(np.int16) + signed[:, 1, 1],
    ]
    assert np.array_equal(results("packed", build, np.int32, data).T, expected)


@builds("generics")
def test_slangs_own_features(renderer, results, build):
    data, cells = np.random.default_rng(5).uniform(-2, 2, (2, 64, 4)).astype(np.float32)
    (x, y, _, _), buffer = data.T, renderer.buffer(cells)
    expected = [
        np.where(x > 0, y * y, data[:, 2:].astype(np.float16).astype(np.float32).prod(1)),
        [next((each for each in row if each > 0.5), -1) for row in data],
        sum(power * x ** (power - 1) * (power <= LANES % 4) for power in (1, 2, 3)),
        cells[::-1, 3] + cells[::-1, 0],
    ]
    found = results("generics", build, np.float32, data, push=np.uint64([buffer.device_address]))
    assert pytest.approx(np.array(expected), abs=1e-5) == found.T


@builds("picture")
def test_both_graphics_stages(device, renderer, module, build):
    texels = np.random.default_rng(6).random((8, 8, 4), np.float32)
    stages = {
        entry: vk.EntryPoint(device.create_shader_module(module("picture", build, entry[:4], entry)), entry)
        for entry in ("vertex", "fragment")
    }
    texture = renderer.texture(texels, format=FLOATS, mipmaps=False)
    sampler = device.create_sampler(mag_filter=vk.Filter.NEAREST, min_filter=vk.Filter.NEAREST)
    target = renderer.target((8, 8), format=FLOATS)
    frame = renderer.render_pass(target, clear=(0, 0, 0, 0))
    frame.draw(rhi.Program(device, **stages), count=3, bindings={0: texture.view, 1: sampler})
    frame.submit()
    red = texels[..., 0]
    expected = np.dstack([red, texels[..., 1].T, np.full((8, 8), 0.25), np.full((8, 8), 32)]) * (red >= 0.25)[..., None]
    assert target.read() == pytest.approx(expected, abs=1e-6)


def first_instruction_of(binary, line):
    assert b"NonSemantic.Shader.DebugInfo.100" in binary
    return disassemble(compile_checked(binary, Stage.COMPUTE)).partition(f"{line}\n")[2].split()[0]


def test_source_lines_come_from_slangs_debug_information(module):
    number = (producers.FOLDER / "control.hlsl").read_text().splitlines().index("        n = 3 * n + 1;") + 1
    assert first_instruction_of(module("control", "slang-g2"), f"control.hlsl:{number}  n = 3 * n + 1;") == "imul"


def test_glslangs_debug_information_gives_lines_and_leaves_the_code_alone(glsl, tmp_path):
    text = "layout(binding = 0) buffer B { float x; };\nvoid main() {\nfloat y = x;\nx = sqrt(y);\n}"
    plain, debug = glsl("comp", text), tmp_path / "debug.spv"
    subprocess.run(["glslangValidator", "-V", "-gVS", "-o", debug, plain.with_suffix("")], check=True)
    assert first_instruction_of(debug.read_bytes(), ":5  x = sqrt(y);") in ("sqrt", "wait")
    assert len({compile_checked(each.read_bytes(), Stage.COMPUTE).program.encode() for each in (plain, debug)}) == 1
