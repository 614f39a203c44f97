import json
import os
import re
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import Image, ImageGrab

from tests.commands import run_cli
from tests.conftest import need_program
from tests.oracle import agreement
from vkemu import demos


def test_the_default_demo_writes_a_png_with_no_shader_compiler(tmp_path, llvmpipe):
    result = run_cli(
        "demo", "--size", "640x360", "--counters", "näher dran.json", cwd=tmp_path, env=os.environ | {"PATH": ""}
    )
    assert result.returncode == 0, result.stderr
    assert (
        agreement(
            np.array(Image.open(tmp_path / "knot.png")), demos.create("knot", llvmpipe, (640, 360)).render(0).read()
        )
        >= 0.995
    )
    assert json.loads((tmp_path / "näher dran.json").read_text())["command.draws"] == 4
    assert len(list(tmp_path.iterdir())) == 2


def test_the_trace_follows_a_draw_down_through_every_layer(tmp_path):
    trace = run_cli("demo", "triangle", "--trace", cwd=tmp_path).stdout
    steps = [
        r"api +(#\d+) CommandBuffer.draw 3",
        r"umd +\1 +packet \S+ Draw indexed=0 count=3",
        r"api +Queue.submit",
        r"kmd +check",
        r"kmd +ring \S+ RunBuffer",
        r"kmd +doorbell",
        r"hw +\1 +packet Draw",
        r"hw +\1 +geometry .*vertices_shaded=3",
        r"hw +\1 +pixels .*fragments_shaded=108864",  # The triangle's area: 504 by 432 pixels, halved.
        r"hw +interrupt FENCE",
        r"kmd +fence submission 2 of Queue 'graphics' is complete",
    ]
    assert re.search(r"(?s:.*?)".join(steps), trace)


def test_list_and_info():
    assert [line.split()[0] for line in run_cli("demo", "--list").stdout.splitlines()] == list(demos.DEMOS)
    assert re.search(r"memory.vram_mib +512\n", run_cli("info", "--set", "memory.vram_mib=512").stdout)


def test_help_loads_nothing_heavy():
    imported = run_cli("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "click" in imported and not re.search("numpy|llvmlite|numba|PIL", imported)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("teapot", 2, "no demo named 'teapot'"),
        ("--size 0x5", 2, "not WIDTHxHEIGHT"),
        ("--frames 0", 2, "--frames"),
        ("-o missing/a.png", 2, "no folder missing"),
        ("-o new/", 2, "is a folder that does not exist"),
        ("--counters knot.png", 2, "cannot both"),
        ("-o a.jpg", 2, "written as PNG"),
        ("--gpu voodoo", 2, "no GPU is named 'voodoo'"),
        ("--set memory.vram_mib=lots", 2, "must be a whole number"),
        ("--set memory.vram_mib=4", 2, "contiguous bytes, and VRAM has"),
        ("--set shader.instruction_budget=20", 4, "hang"),
    ],
)
def test_errors_are_one_message_and_keep_the_old_picture(tmp_path, arguments, status, message):
    (tmp_path / "knot.png").write_bytes(b"old")
    result = run_cli("demo", *arguments.split(), cwd=tmp_path)
    assert result.returncode == status and message in result.stderr and "Traceback" not in result.stderr
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_a_window_without_a_display_suggests_a_file(without_display):
    result = run_cli("demo", "--window", env=without_display)
    assert result.returncode == 2 and "no display" in result.stderr and "-o FILE.png" in result.stderr


@pytest.fixture
def display():
    need_program("Xvfb", "xvfb libglx-mesa0")
    with subprocess.Popen(
        ["Xvfb", "-displayfd", "1", "-screen", "0", "320x200x24"], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            yield f":{server.stdout.readline().strip()}"
        finally:
            server.terminate()


def test_the_window_shows_the_knot_turning(display, without_display, renderer):
    reference = demos.create("knot", renderer, (320, 200)).render(0).read()[..., :3]
    command = [sys.executable, "-m", "vkemu", "demo", "--window", "--size", "320x200"]
    seen, deadline = set(), time.monotonic() + 120
    with subprocess.Popen(command, env=without_display | {"DISPLAY": display}) as process:
        while len(seen) < 3 and time.monotonic() < deadline and process.poll() is None:
            screen = np.array(ImageGrab.grab(xdisplay=display))[..., :3]
            if np.array_equal(screen[:, :40], reference[:, :40]):  # At the side there is only floor and sky.
                seen.add(screen.tobytes())
            time.sleep(0.1)
        process.terminate()
    assert len(seen) == 3


def test_a_window_closes_after_its_frames(display, without_display, tmp_path):
    result = run_cli(
        "demo", "triangle", "--window", "--frames", 3, cwd=tmp_path, env=without_display | {"DISPLAY": display}
    )
    assert result.returncode == 0 and not list(tmp_path.iterdir())
