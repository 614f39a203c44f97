"""The translated instructions against the ISA table's own slow evaluation, and the verifier."""

import numpy as np
import pytest

from vkemu.hw.jit import loader
from vkemu.hw.library import native, routine_recipe
from vkemu.hw.memory.host import HostStruct
from vkemu.hw.records import RoutineKind, ShaderCore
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
    header = ShaderHeader(stage=Stage.VERTEX, scalar_registers=4, vector_registers=4)
    return Program(header, (*instructions, Instruction(OPCODES["end"]))).encode()


def run_on_lanes(opcode, sources):
    count = len(opcode.sources)
    code = binary(
        *(Instruction(OPCODES["input"], (v(index),), (), index) for index in range(count)),
        Instruction(opcode, (v(3),), tuple(map(v, range(count)))),
        Instruction(OPCODES["export"], (), (v(3),), 0),
    )
    wave, core = native(loader.load(routine_recipe(RoutineKind.SHADER, code)), 2), HostStruct(ShaderCore)
    results = []
    for lanes in sources.reshape(count, -1, 32).transpose(1, 0, 2):
        core.fields["inputs"]["lanes"][:count] = lanes
        wave(core.address, 0xFFFFFFFF)
        results.append(core.fields["outputs"]["lanes"][0].copy())
    return np.concatenate(results)


@pytest.mark.parametrize("name", [name for name, opcode in OPCODES.items() if opcode.meaning and opcode.exact])
def test_exact_instructions_give_the_tables_bits(name):
    opcode, random = OPCODES[name], np.random.default_rng(0)
    shape = len(opcode.sources), 1024
    edges = np.append(EDGES.view(np.uint32), np.array([1, 31, 32, 0x7FFFFFFF, 0xFFFFFFFF], np.uint32))
    ordinary = random.normal(0, 100, shape).astype(np.float32).view(np.uint32)
    sources = np.hstack([random.choice(edges, shape), ordinary, random.integers(0, 2**32, shape, np.uint32)])
    actual, expected = run_on_lanes(opcode, sources), opcode.evaluate(*sources)
    both_nan = np.isnan(actual.view(np.float32)) & np.isnan(expected.view(np.float32)) & (opcode.results == "f")
    assert ((actual == expected) | both_nan).all()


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
    actual = run_on_lanes(OPCODES[name], values.view(np.uint32)).view(np.float32)
    np.testing.assert_allclose(actual, expected, rtol=2.4e-7, atol=0 if name == "exp2" else 2.4e-7)


@pytest.mark.parametrize(
    ("instruction", "problem"),
    [
        (Instruction(OPCODES["mov"], (v(4),), (v(0),)), "not among the registers"),
        (Instruction(OPCODES["mov"], (Operand(File.SCALAR),), (v(0),)), "cannot read a vector"),
        (Instruction(OPCODES["input"], (v(0),), (), 5000), "out of range"),
        (Instruction(OPCODES["jump"], (), (Operand(File.LITERAL, 2),)), "not an instruction"),
        (Instruction(OPCODES["discard"]), "only a fragment shader"),
    ],
)
def test_the_verifier_names_what_is_illegal(instruction, problem):
    with pytest.raises(ValueError, match=problem):
        translate(binary(instruction))
