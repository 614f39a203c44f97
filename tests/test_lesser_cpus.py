"""The code for AVX2, for a generic CPU and for AVX-512, run on this one."""

import os
import subprocess
import sys

import numpy as np
import pytest

from tests import cpu_scenes
from tests.commands import run_cli
from vkemu.hw.jit.lines import line_words


@pytest.fixture(scope="module")
def on_this_cpu(glsl):
    return cpu_scenes.results()


@pytest.mark.parametrize("cpu", ["generic", *{0: [], 8: ["avx2", "wide"], 16: ["avx2"]}[line_words()]])
def test_every_cpu_gives_the_same_bits(on_this_cpu, cpu, tmp_path):
    module, variables = ("wide_cpu", {}) if cpu == "wide" else ("cpu_scenes", {"VKEMU_CPU": cpu})
    command = [sys.executable, "-m", f"tests.{module}", tmp_path / "results.npz"]
    subprocess.run(command, env=os.environ | variables, check=True, timeout=280)
    found = np.load(tmp_path / "results.npz")
    for name, expected in on_this_cpu.items():
        assert len(np.unique(expected)) > 20 and found[name].tobytes() == expected.tobytes(), name


def test_words_move_as_in_numpy(on_this_cpu):
    sources, destinations = cpu_scenes.places()
    words = np.where(sources < cpu_scenes.WORDS, (sources + 1) ** 2, 0)
    expected = np.zeros(1024, np.uint32)
    expected[destinations] = (words[sources % 1024] + words) * (np.arange(1024) % 7 != 0)
    assert np.array_equal(on_this_cpu["words"], expected[: cpu_scenes.WORDS])


def test_the_variable_chooses_the_cpu_or_is_refused(tmp_path):
    generic = run_cli("info", env=os.environ | {"VKEMU_CPU": "generic"})
    unknown = run_cli("demo", "triangle", "-o", tmp_path / "a.png", env=os.environ | {"VKEMU_CPU": "avx3"})
    assert ", x86-64, " in generic.stdout or ", generic, " in generic.stdout
    assert unknown.returncode and "VKEMU_CPU is 'avx3'" in unknown.stderr and "Traceback" not in unknown.stderr
