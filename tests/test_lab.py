"""`vkemu lab`, and what the barriers lab is there to show."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import vkemu as vk
from tests.advising import Kind, follow
from tests.commands import run_cli
from tests.studio import PROFILES
from vkemu.tools.labs import catalogue
from vkemu.tools.labs.barriers.frame import Frame
from vkemu.tools.labs.barriers.trials import submit
from vkemu.tools.labs.barriers.variants import all_commands, minimal


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """One run, with no shader compiler in reach. Gives its text, its runs by profile and variant, and its folder."""
    folder = tmp_path_factory.mktemp("lab")
    result = run_cli(
        "lab", "barriers", "--json", "all.json", "-o", "all.png", cwd=folder, env=os.environ | {"PATH": ""}
    )
    assert (result.returncode, "hazard" in result.stderr or "stale" in result.stderr) == (0, False), result.stderr
    runs = json.loads((folder / "all.json").read_text())["runs"]
    return result.stdout, {(each["gpu"], each["variant"]): each for each in runs}, folder


@pytest.mark.parametrize("arguments", [[], ["--list"]])
def test_the_labs_are_listed(arguments):
    assert [line.split()[0] for line in run_cli("lab", *arguments).stdout.splitlines()] == catalogue.names()


@pytest.mark.parametrize("gpu", PROFILES)
def test_only_the_frame_with_no_barriers_is_wrong(lab, gpu):
    for (_, variant), run in ((key, run) for key, run in lab[1].items() if key[0] == gpu):
        assert run["is_right"] == (not run["stale_reads"]) == (variant != "none")
    assert lab[1][gpu, "none"]["wrong_pixels"] > 1000


@pytest.mark.parametrize("gpu", PROFILES)
def test_wider_barriers_cost_more(lab, gpu):
    cycles = [lab[1][gpu, each]["cycles"] for each in ("none", "split", "minimal", "all-commands")]
    assert cycles == sorted(set(cycles))
    for (_, variant), run in lab[1].items():
        assert sum(run["barrier_cycles"].values()) == run["counters"]["barrier.stall_cycles"]
        assert bool(run["advice"]) == (variant == "all-commands")


def test_only_the_gpu_that_cannot_sample_compressed_images_expands_them(lab):
    expanded = {gpu: lab[1][gpu, "minimal"]["counters"]["backend.blocks_expanded"] > 0 for gpu in PROFILES}
    assert expanded == {"desktop": False, "legacy": True, "mobile": False}


def test_it_prints_the_table_the_advice_and_the_timelines(lab):
    text, runs, folder = lab
    for (gpu, variant), run in runs.items():
        assert re.search(rf"^{gpu} +{variant} +{run['cycles']:,} .*(right|wrong in)", text, re.MULTILINE)
        assert re.search(rf"^{gpu}, {variant}: .*\n +vertex +\|.*\n( +\|.*\n)* +pixel +\|.*[a-z]", text, re.MULTILINE)
    assert "commands.pipeline_barrier(" in text
    assert sum(count > 2000 for count, _ in Image.open(folder / "all.png").getcolors(1 << 16)) >= 8  # Bars.


def test_only_the_split_barrier_differs_from_real_hardware(lab):
    figures = json.loads((lab[2] / "all.json").read_text())["published"]
    assert [(each["agrees"], bool(each["cause"])) for each in figures] == [(True, False), (True, False), (False, True)]


def test_the_documented_table_is_current(lab):
    page = (Path(__file__).parents[1] / "docs/measuring.md").read_text("utf-8")
    assert lab[0].split("\n\n")[1] in page, "run `make labs`"


def test_it_repeats_exactly_and_goes_by_a_profile_s_keys_not_its_name(lab, tmp_path):
    name = r"[bold]$\nothing{$.toml"
    (tmp_path / name).write_text("[dram]\nlatency = 9\n")
    options = "--gpu", name, "--set", "dram.latency=500", "--threads", "1", "--json", "one.json", "-o", "one.png"
    result = run_cli("lab", "barriers", *options, cwd=tmp_path)
    assert result.returncode == 0 and f"{name}, split" in result.stdout, result.stderr
    runs = json.loads((tmp_path / "one.json").read_text())["runs"]
    assert [each | {"gpu": "desktop"} for each in runs] == [run for (gpu, _), run in lab[1].items() if gpu == "desktop"]


@pytest.mark.parametrize("gpu", PROFILES)
def test_following_the_advice_keeps_the_picture_and_saves_time(gpu):
    def run(variant):
        submit(frame, minimal, 0)
        with device.measure() as measurement:
            submit(frame, variant, 1)
        return measurement, frame.read_picture()

    def advised(frame, commands):
        follow(before, lambda editor: all_commands(frame, editor), commands, vars(frame))

    with vk.Device(gpu=gpu, timed=True, hazards="raise") as device:
        frame = Frame(device)
        before, expected = run(all_commands)
        after, picture = run(advised)
    assert {each.kind for each in before.advice} == {Kind.REDUNDANT_BARRIER, Kind.WIDE_BARRIER, Kind.CLOSING_BARRIER}
    assert (picture == expected).all() and not after.stale_reads and not after.advice
    assert 0 < before.cycles - after.cycles <= sum(each.cycles for each in before.advice)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--json", "x.json"], "name the lab"),
        (["-o", "x.png"], "name the lab"),
        (["--counters", "x.json"], "name the lab"),
        (["barier"], "no lab named 'barier'"),
        (["barriers", "--json", "nowhere/x.json"], "no folder"),
        (["barriers", "-o", "x.svg"], "x.png"),
        (["barriers", "-o", "x.png", "--json", "x.png"], "cannot both go to"),
        (["barriers", "--gpu", "nothing"], "nothing"),
        (["barriers", "--set", "dram.latenzy=1"], "dram.latenzy"),
    ],
)
def test_bad_input_gets_one_error(arguments, message, tmp_path):
    result = run_cli("lab", *arguments, cwd=tmp_path)
    assert (result.returncode, result.stderr.count("\n"), list(tmp_path.iterdir())) == (2, 1, [])
    assert message in result.stderr


def test_a_chart_without_matplotlib_says_what_to_install(tmp_path):
    program = "import sys, vkemu.cli; sys.modules['matplotlib'] = None; vkemu.cli.main()"
    command = [sys.executable, "-c", program, "lab", "barriers", "-o", tmp_path / "x.png"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[1])
    assert result.returncode == 2 and "vkemu[charts]" in result.stderr and "Traceback" not in result.stderr
