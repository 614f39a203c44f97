"""Shaders through the whole compiler and the shader core, against Python and NumPy."""

import random
import re
import subprocess

import numpy as np
import pytest

import vkemu as vk
from tests.compiling import PROFILE, compile_checked
from tests.conftest import need_program
from tests.drawing import shade
from tests.oracle import agreement
from tests.random_programs import random_program
from vkemu import demos, rhi
from vkemu.hw.spec.binary import Program, Stage
from vkemu.shaders import spirv
from vkemu.umd.compiler.assembly import disassemble
from vkemu.umd.compiler.ir import Value
from vkemu.umd.compiler.spirv.entry_point import translate
from vkemu.umd.compiler.spirv.module import Module
from vkemu.umd.compiler.validate import faults

INTEGERS = vk.Format.R32G32B32A32_SINT


@pytest.mark.parametrize("seed", range(30))
def test_random_programs_match_a_scalar_evaluation(renderer, glsl, tmp_path, seed):
    source, evaluate = random_program(random.Random(seed))
    shader = glsl("frag", source)
    if seed % 2:  # The optimiser's output has phis, and control flow that glslang never writes.
        need_program("spirv-opt", "spirv-tools")
        subprocess.run(["spirv-opt", "-O", shader, "-o", shader := tmp_path / "optimised.spv"], check=True)
    program = compile_checked(shader.read_bytes()).program
    assert Program.decode(program.encode()).instructions == program.instructions
    for constants in ([1, 2, 3, 0], [seed, 7, -4, 0]):
        expected = [[evaluate(x, y, constants) for x in range(13)] for y in range(7)]
        assert np.array_equal(shade(renderer, shader, (13, 7), INTEGERS, push=np.array(constants, np.int32)), expected)


def test_a_divergent_loop_of_many_turns_finishes_exactly(renderer, glsl):
    body = """
    int n = 0, total = 0;
    while (n < 200000 + int(gl_FragCoord.x)) { total += n & 3; n++; }
    o = ivec4(n, total, 0, 0);"""
    picture = shade(
        renderer, glsl("frag", f"layout(location = 0) out ivec4 o; void main() {{ {body} }}"), (4, 1), INTEGERS
    )
    assert picture[0, :, :2].tolist() == [[n, sum(i & 3 for i in range(n))] for n in range(200000, 200004)]


def listing(glsl, body):
    declarations = """
    layout(push_constant) uniform P { int n; float f; };
    layout(location = 0) in float x;
    layout(location = 0) out float o;"""
    return disassemble(compile_checked(glsl("frag", f"{declarations} void main() {{ {body} }}").read_bytes()))


def test_uniform_work_runs_on_the_scalar_unit_without_masks(glsl):
    code = listing(glsl, "o = x; for (int i = 0; i < n; i++) { if (f > float(i)) o *= sqrt(f); }")
    assert re.search(r"sqrt +s", code) and re.search(r"iadd +s", code) and re.search(r"fmul +v", code)
    assert "exec" not in code


def test_a_divergent_loop_uses_masks_but_keeps_its_counter_scalar(glsl):
    code = listing(glsl, "o = x; for (int i = 0; i < n; i++) { if (o > 9.0) break; o *= 2.0; }")
    assert "ballot" in code and "exec" in code and re.search(r"iadd +s", code)


def test_precise_forbids_fusing(glsl):
    assert "fma" in listing(glsl, "o = x * f + x;")
    assert "fma" not in listing(glsl, "precise float p = x * f + x; o = p;")


def test_the_validator_notices_a_value_that_is_never_defined():
    shader = translate(Module(spirv("triangle.frag").read_bytes()), Stage.FRAGMENT, "main")
    next(each for each in shader.instructions() if each.op == "export").sources = [Value()]
    assert "not defined" in faults(shader)[0]


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def dot(a, b):
    return (a * b).sum(-1, keepdims=True)


def refract(incident, normal, eta):
    k = 1 - eta**2 * (1 - dot(normal, incident) ** 2)
    return np.where(k < 0, 0, eta * incident - (eta * dot(normal, incident) + np.sqrt(abs(k))) * normal)


def square(a, b):
    return np.stack([a, b, a[..., ::-1] * b, b[..., ::-1]], -1) + 9 * np.eye(4)


SQUARE = "(mat4(a, b, a.wzyx * b, b.wzyx) + mat4(9.0))"
EXPRESSIONS = {
    "sin(a * 3.0) + cos(b * 3.0)": lambda a, b: np.sin(a * 3) + np.cos(b * 3),
    "tan(a * 0.7)": lambda a, b: np.tan(a * 0.7),
    "asin(a * 0.49) + 2.0 * acos(b * 0.49)": lambda a, b: np.arcsin(a * 0.49) + 2 * np.arccos(b * 0.49),
    "atan(a, b) + atan(a * 5.0)": lambda a, b: np.arctan2(a, b) + np.arctan(a * 5),
    "atan(a * 1.6e38, b * 1.6e38)": np.arctan2,
    "sinh(a) + cosh(b) + tanh(a * 30.0)": lambda a, b: np.sinh(a) + np.cosh(b) + np.tanh(a * 30),
    "asinh(a) + acosh(b + 3.5) + atanh(a * 0.4)": lambda a, b: (
        np.arcsinh(a) + np.arccosh(b + 3.5) + np.arctanh(a * 0.4)
    ),
    "pow(abs(a), b) + exp(a) + log(abs(b))": lambda a, b: abs(a) ** b + np.exp(a) + np.log(abs(b)),
    "inversesqrt(abs(a)) + sqrt(abs(b))": lambda a, b: abs(a) ** -0.5 + abs(b) ** 0.5,
    "mod(a, b) + fract(a) + sign(b)": lambda a, b: a % b + a % 1 + np.sign(b),
    "floor(a) + 3.0 * ceil(b) + 9.0 * trunc(a) + roundEven(b)": lambda a, b: (
        np.floor(a) + 3 * np.ceil(b) + 9 * np.trunc(a) + np.rint(b)
    ),
    "mix(a, b, 0.3) + step(a, b) + clamp(a, -1.0, 0.5)": lambda a, b: (
        0.7 * a + 0.3 * b + (b >= a) + np.clip(a, -1, 0.5)
    ),
    "smoothstep(-2.0, 2.0, a) + radians(degrees(b))": lambda a, b: ((a + 2) / 4) ** 2 * (3 - (a + 2) / 2) + b,
    "normalize(a) * length(b) + distance(a, b)": lambda a, b: unit(a) * dot(b, b) ** 0.5 + dot(a - b, a - b) ** 0.5,
    "cross(a.xyz, b.xyz).xyzx": lambda a, b: np.cross(a[..., :3], b[..., :3])[..., [0, 1, 2, 0]],
    "reflect(a, b) + faceforward(a, b, a)": lambda a, b: a - 2 * dot(a, b) * b + np.where(dot(a, b) < 0, a, -a),
    "refract(normalize(a), normalize(b), 1.2)": lambda a, b: refract(unit(a), unit(b), 1.2),
    f"inverse({SQUARE}) * a": lambda a, b: np.linalg.solve(square(a, b), a[..., None])[..., 0],
    f"b * transpose({SQUARE}) + determinant({SQUARE}) * 1e-3": lambda a, b: (
        (square(a, b) @ b[..., None])[..., 0] + np.linalg.det(square(a, b))[..., None] * 1e-3
    ),
    f"(outerProduct(a, b) * {SQUARE})[2]": lambda a, b: a * dot(b, square(a, b)[..., 2]),
    "vec4(ivec4(a * 50.0) / 7 + ivec4(b * 50.0) % 7)": lambda a, b: (
        np.trunc(np.trunc(a * 50) / 7) + np.trunc(b * 50) % 7
    ),
    "vec4(uvec4(abs(a) * 50.0) % 7u + (uvec4(abs(b) * 50.0) >> 2))": lambda a, b: (
        abs(a * 50) // 1 % 7 + abs(b * 50) // 4
    ),
    "vec4(a[int(b.x + 2.0)])": lambda a, b: np.take_along_axis(a, (b[..., :1] + 2).astype(int), -1).repeat(4, -1),
    "mix(a, b, greaterThanEqual(a, b)) + float(any(lessThan(a, b)))": lambda a, b: (
        np.minimum(a, b) + (a < b).any(-1, keepdims=True)
    ),
}


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_built_in_functions_match_numpy(renderer, glsl, expression):
    data = np.random.default_rng(0).uniform(-2, 2, (8, 16, 2, 4)).astype(np.float32)
    source = f"""
    layout(std430, binding = 0) readonly buffer Data {{ vec4 data[][2]; }};
    layout(location = 0) out vec4 o;
    void main() {{
        int at = int(gl_FragCoord.y) * 16 + int(gl_FragCoord.x);
        vec4 a = data[at][0], b = data[at][1];
        o = {expression};
    }}
    """
    expected = EXPRESSIONS[expression](*data.astype(np.float64).transpose(2, 0, 1, 3))
    assert shade(renderer, glsl("frag", source), bindings={0: renderer.buffer(data)}) == pytest.approx(
        expected, rel=2e-5, abs=2e-5
    )


def test_block_layouts_and_dynamic_indexing(renderer, glsl):
    source = """
    struct Item { float weight; vec3 direction; };
    layout(std140, binding = 0) uniform Block { layout(row_major) mat3 turn; Item items[4]; };
    layout(push_constant) uniform Push { float scales[4]; };
    layout(location = 0) out vec4 o;
    void main() {
        int x = int(gl_FragCoord.x);
        float table[4] = float[](1.0, 2.0, 3.0, 4.0);
        table[(x + 1) & 3] = -1.0;
        o = vec4(turn * items[x].direction, items[x].weight * scales[x] + table[x] + table[1]);
    }
    """
    words, scales = np.arange(44, dtype=np.float32), np.array([2, 3, 5, 7], np.float32)
    picture = shade(renderer, glsl("frag", source), (4, 1), bindings={0: renderer.buffer(words)}, push=scales)[0]
    items = words[12:].reshape(4, 8)
    assert np.array_equal(picture[:, :3], items[:, 4:7] @ words[:12].reshape(3, 4)[:, :3].T)
    assert np.array_equal(picture[:, 3], items[:, 0] * scales + [1, 2, 3, 4] + [-1, 2, 2, 2])


@pytest.mark.parametrize("index", ["int(gl_FragCoord.x) * step", "step"])
def test_loads_outside_a_buffer_give_zero(renderer, glsl, index):
    source = f"""
    layout(std430, binding = 0) readonly buffer Data {{ vec4 data[]; }};
    layout(push_constant) uniform Push {{ int step; }};
    layout(location = 0) out vec4 o;
    void main() {{ o = data[{index}]; }}
    """
    bindings = {0: renderer.buffer(np.ones(6, np.float32))}
    for step, expected in ((1, [1, 1, 0, 0]), (2, [0] * 4), (-1, [0] * 4), (1 << 26, [0] * 4)):
        assert (
            shade(renderer, glsl("frag", source), (2, 1), bindings=bindings, push=np.int32([step]))[0, 1].tolist()
            == expected
        )


def test_a_picture_is_the_same_with_few_registers_and_without_optimisation():
    def picture(**options):
        with vk.Device(**options) as device:
            return demos.create("knot", rhi.Renderer(device), (160, 100)).render(0).read()

    few = {"shader.vector_registers": 16, "shader.scalar_registers": 16}
    assert compile_checked(spirv("lit.frag").read_bytes(), profile=PROFILE.changed(few)).program.header.scratch_words
    assert np.array_equal(picture(settings=few), picture())
    assert agreement(picture(optimise=False), picture(), tolerance=1) > 0.999  # Nothing is fused then.


def test_a_missing_capability_is_named(renderer, glsl):
    source = "#extension GL_EXT_fragment_shader_barycentric : require\n"
    source += "layout(location = 0) out vec3 o; void main() { o = gl_BaryCoordEXT; }"
    with pytest.raises(vk.UnsupportedError, match="FragmentBarycentric"):
        shade(renderer, glsl("frag", source))


def test_byte_swapped_spirv_compiles_alike():
    binary = spirv("lit.frag").read_bytes()
    assert (
        compile_checked(np.frombuffer(binary, np.uint32).byteswap().tobytes()).program.encode()
        == compile_checked(binary).program.encode()
    )


@pytest.mark.parametrize("name", ["lit.frag", "blur.frag"])
def test_damaged_spirv_is_refused_or_compiles(name):
    generator, original, refused = np.random.default_rng(0), np.frombuffer(spirv(name).read_bytes(), np.uint32), 0
    for trial in range(400):
        words, place = original.copy(), generator.integers(len(original))
        words[place] = [generator.integers(2**32), generator.integers(60), words[place] ^ 1 << generator.integers(20)][
            trial % 3
        ]
        try:
            compile_checked(words.tobytes()[: 4 * place + 1 if trial % 20 == 0 else None])
        except (vk.InputError, vk.UnsupportedError):
            refused += 1
    assert refused > 150


def test_glsl_given_as_spirv_gets_a_hint():
    with rhi.Renderer() as renderer, pytest.raises(vk.InputError, match=r"triangle\.vert.*glslangValidator"):
        renderer.program(spirv("triangle.vert").with_suffix(""), spirv("triangle.frag"))
