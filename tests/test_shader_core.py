"""The translated instructions against the ISA table's own slow evaluation, and the verifier."""

import numpy as np
import pytest

from vkemu.hw.jit import loader
from vkemu.hw.library import native, routine_recipe
from vkemu.hw.memory.host import HostStruct
from vkemu.hw.records.common import RoutineKind
from vkemu.hw.records.shader_core import ShaderCore
from vkemu.hw.shader.translator import translate
from vkemu.hw.spec.binary import File, Instruction, Operand, Program, ShaderHeader, Stage
from vkemu.hw.spec.isa import OPCODES

EDGES = np.array(
    [0, -0.0, 1, -1, 0.5, -0.5, 1.5, 2.5, np.inf, -np.inf, np.nan, 2.0**31, -(2.0**31), 2.0**32, 1e-42, 3e38],
    np.float32,
)


def v(number):
    return Operand(File.VECTOR, number)


def binary(*instructions):
    header = ShaderHeader(stage=Stage.VERTEX, scalar_registers=4, vector_registers=8)
    return Program(header, (*instructions, Instruction(OPCODES["end"]))).encode()


def run_on_lanes(opcode, sources):
    count, results = len(opcode.sources), [v(6 + index) for index in range(len(opcode.results))]
    code = binary(
        *(Instruction(OPCODES["input"], (v(index),), (), index) for index in range(count)),
        Instruction(opcode, tuple(results), tuple(map(v, range(count)))),
        *(Instruction(OPCODES["export"], (), (result,), slot) for slot, result in enumerate(results)),
    )
    wave, core = native(loader.load(routine_recipe(RoutineKind.SHADER, code)), 2), HostStruct(ShaderCore)
    outputs = []
    for lanes in sources.reshape(count, -1, 32).transpose(1, 0, 2):
        core.fields["inputs"]["lanes"][:count] = lanes
        wave(core.address, 0xFFFFFFFF)
        outputs.append(core.fields["outputs"]["lanes"][: len(results)].copy())
    return np.hstack(outputs)


def random_words(random, size):
    """The words of one operand of 4 or 8 bytes: edge cases, ordinary floats, small integers and random bits."""
    floats, unsigned = f"f{size}", f"u{size}"
    integers = np.array([1, 31, 32, 63, 2**63 - 1, 2**31 - 1, 2**64 - 1], np.uint64).astype(unsigned)
    edges = np.append(np.append(EDGES, [2.0**63, 2.0**64]).astype(floats).view(unsigned), integers)
    ordinary, small = random.normal(0, 100, 512).astype(floats), random.integers(-99, 99, 512, f"i{size}")
    parts = (
        random.choice(edges, 1024),
        ordinary.view(unsigned),
        small.view(unsigned),
        random.integers(0, 256**size, 1024, unsigned),
    )
    return np.concatenate(parts).view(np.uint32).reshape(-1, size // 4).T


@pytest.mark.parametrize("name", [name for name, opcode in OPCODES.items() if opcode.meaning and opcode.exact])
def test_exact_instructions_give_the_tables_bits(name):
    opcode, random = OPCODES[name], np.random.default_rng(0)
    sources = np.vstack(
        [random_words(random, 8 if letter in "dlq" else 4) for letter in opcode.sources.replace("^", "")]
    )
    actual, expected = run_on_lanes(opcode, sources), np.array(opcode.evaluate(*sources))
    same = (actual == expected).all(axis=0)
    if opcode.results[0] in "fd":
        a, b = (each.T.copy().view(f"f{4 * len(each)}")[:, 0] for each in (actual, expected))
        same |= np.isnan(a) & np.isnan(b)
    assert same.all()


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [("exp2", -125, 127.9), ("log2", 0.4, 2.5), ("log2", 1e-30, 1e30), ("sin", -100, 100), ("cos", -100, 100)],
)
def test_transcendentals_are_within_a_few_units_of_the_last_place(name, low, high):
    values = np.append(np.random.default_rng(0).uniform(low, high, 4090), [0, -np.inf, np.inf, np.nan, 1, -1]).astype(
        np.float32
    )
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(values.astype(np.float64))
    actual = run_on_lanes(OPCODES[name], values.view(np.uint32))[0].view(np.float32)
    np.testing.assert_allclose(actual, expected, rtol=2.4e-7, atol=0 if name == "exp2" else 2.4e-7)


@pytest.mark.parametrize(
    ("instruction", "problem"),
    [
        (Instruction(OPCODES["mov"], (v(8),), (v(0),)), "not among the registers"),
        (Instruction(OPCODES["mov"], (Operand(File.SCALAR),), (v(0),)), "cannot read a vector"),
        (Instruction(OPCODES["input"], (v(0),), (), 5000), "out of range"),
        (Instruction(OPCODES["jump"], (), (Operand(File.LITERAL, 2),)), "not an instruction"),
        (Instruction(OPCODES["discard"]), "a vertex shader cannot do that"),
    ],
)
def test_the_verifier_names_what_is_illegal(instruction, problem):
    with pytest.raises(ValueError, match=problem):
        translate(binary(instruction))
