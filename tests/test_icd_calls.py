"""Every entry point of the C driver, through the real loader. The programs are in `vulkan_scenarios`."""

import importlib
import re
import subprocess
from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest

from tests.conftest import need_program
from tests.executing import findings, need_validation_layer, on_lavapipe, on_vkemu
from tests.vulkan_client import registry
from tests.vulkan_client.running import run_scenarios
from tests.vulkan_client.scenarios import scenarios_in
from vkemu.icd import dispatch, process

FOLDER = Path(__file__).with_name("vulkan_scenarios")
MODULES = [f"tests.{FOLDER.name}.{each.stem}" for each in sorted(FOLDER.glob("[a-z]*.py"))]
SCENARIOS = scenarios_in(MODULES)
STAGES = r"^(tessellation|geometry_shaders|meshes|mixed_stages)\."
# Each has a pattern for its scenarios. Without the layer, the program's own structures and handles reach the driver.
RUNS = {
    "lavapipe": (on_lavapipe, f"^(?!{STAGES})", "--layer"),
    "newer lavapipe": (partial(on_lavapipe, newer=True), STAGES, "--layer"),
    "desktop": (partial(on_vkemu, "--gpu desktop"), "", "--layer"),
    "mobile": (partial(on_vkemu, "--gpu mobile"), ""),
    "legacy": (partial(on_vkemu, "--gpu legacy"), STAGES),
    "timed": (partial(on_vkemu, "--timed"), r"^mixed_stages\.(.*blend|statistics)|control_lanes|indirect_and_counted"),
}
NEED_A_DISPLAY = {  # vkcube, vulkaninfo and programs/frames.c have one.
    "vkCreateXcbSurfaceKHR",
    "vkCreateXlibSurfaceKHR",
    "vkGetPhysicalDeviceXcbPresentationSupportKHR",
    "vkGetPhysicalDeviceXlibPresentationSupportKHR",
}
NEWER_THAN_THE_HEADERS = {"vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"}  # programs/matrices.py calls it.


def need_headers():
    if not registry.PATH.exists():
        pytest.skip("needs Vulkan's headers and registry (Debian: libvulkan-dev)")


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    need_headers()
    need_validation_layer()
    need_program("glslangValidator", "glslang-tools")
    folder = tmp_path_factory.mktemp("scenarios")

    @cache
    def of_run(name):
        launch, *options = RUNS[name]
        return run_scenarios(launch, MODULES, folder, "--only", *options)

    return of_run


def check(outcome, says, run):
    assert not outcome.failure, f"on {run}:\n{outcome.failure}\n{outcome.said}"
    assert outcome.complaints == [], f"on {run}"
    assert len(outcome.said) == len(says) and all(map(re.search, says, outcome.said)), f"on {run}: {outcome.said}"
    assert not any("bug in vkemu" in each for each in outcome.said)


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(outcomes, name):
    scenario = SCENARIOS[name]
    runs = [run for run, (_, pattern, *_) in RUNS.items() if re.search(pattern, name)]
    runs = [each for each in runs if "lavapipe" not in each or not scenario.only_vkemu]
    for run in runs:
        check(outcome := outcomes(run)[name], scenario.says, run)
        if (value := outcome.value) is not None:
            np.testing.assert_allclose(
                value, outcomes(runs[0])[name].value, rtol=0, atol=scenario.tolerance, err_msg=run
            )
            if "lavapipe" not in run and re.search(STAGES, name):
                assert value.tobytes() == outcomes("desktop")[name].value.tobytes(), f"on {run}"


@pytest.mark.parametrize("run", RUNS)
def test_nothing_is_left_when_the_devices_go(outcomes, run):
    check(outcomes(run)["end"], (), run)


def test_the_scenarios_enter_every_entry_point(outcomes):
    for name in process.MODULES:
        importlib.import_module(f"vkemu.icd.{name}")
    entered = set().union(*(each.entered for each in outcomes("desktop").values()))
    assert dispatch.FUNCTIONS.keys() - entered - NEWER_THAN_THE_HEADERS == NEED_A_DISPLAY


def test_a_c_program_s_threads_work_and_wait_for_each_other(tmp_path):
    need_headers()
    need_program("gcc", "gcc")
    subprocess.run(["gcc", FOLDER / "threads.c", "-o", tmp_path / "threads", "-lvulkan", "-pthread"], check=True)
    result = on_vkemu("", ["./threads"], tmp_path)
    assert (result.returncode, result.stdout) == (0, "done\n"), result.stderr
    assert [each for each in findings(result) if "only another thread can end this wait" not in each] == []
