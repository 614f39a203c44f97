"""Animations in files, and the window under a real mouse."""

import contextlib
import re
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import Image, ImageGrab, ImageSequence

import vkemu as vk
from tests import executing
from tests.commands import command
from tests.conftest import need_program
from vkemu import demos, rhi

SIZE = 96, 64


def demo(*arguments):
    return command("demo", "triangle", "--size", "96x64", *arguments).stderr


@pytest.fixture
def frames(renderer):
    scene = demos.create("triangle", renderer, SIZE)
    return [scene.render(frame / 30).read() for frame in range(6)]


@pytest.mark.parametrize(
    ("output", "name"), [("turn%03d.png", "turn{:03}.png"), (".", "frame{:04}.png"), ("100%%d.png", "100%{}.png")]
)
def test_numbered_pngs_are_the_frames(frames, tmp_path, output, name):
    assert "wrote 6 frames" in demo("--frames", 6, "-o", tmp_path / output)
    assert len(list(tmp_path.iterdir())) == 6
    assert all(np.array_equal(Image.open(tmp_path / name.format(number)), each) for number, each in enumerate(frames))


@pytest.mark.parametrize("name", ["last.png", "50%darker.png"])
def test_a_plain_name_gets_the_last_frame(frames, tmp_path, name):
    demo("--frames", 6, "-o", tmp_path / name)
    assert np.array_equal(Image.open(tmp_path / name), frames[-1]) and len(list(tmp_path.iterdir())) == 1


def test_a_gif_plays_them_at_thirty_a_second(frames, tmp_path):
    demo("--frames", 6, "-o", tmp_path / "turn.GIF")
    with Image.open(tmp_path / "turn.GIF") as gif:
        shown = [(np.array(each.convert("RGB"), int), each.info["duration"]) for each in ImageSequence.Iterator(gif)]
        assert gif.format == "GIF" and gif.info["loop"] == 0 and sum(duration for _, duration in shown) == 200
    errors = np.array([[np.abs(pixels - each[..., :3]).mean() for each in frames] for pixels, _ in shown])
    assert errors.argmin(axis=1).tolist() == list(range(6)) and errors.diagonal().max() < 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--frames", 10**6, "-o", "a.gif"], "too many for a GIF"),
        (["-o", "no/a.gif"], "no folder"),
        (["-o", "a.mp4"], "as PNG"),
    ],
)
def test_a_bad_output_is_refused_before_the_work(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(vk.InputError, match=message):
        demo(*arguments)
    assert not list(tmp_path.iterdir())


def smoothed(picture):
    """Without the path tracer's noise."""
    return np.array(picture.convert("RGB").reduce(8), int)


def until(condition):
    deadline = time.monotonic() + 40
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def test_the_window_orbits_zooms_resizes_and_tells_its_frame_time(tmp_path):
    """The Cornell box stands still, so only the mouse can change where its walls are."""
    need_program("Xvfb", "xvfb libglx-mesa0")
    need_program("xdotool", "xdotool")
    command = [sys.executable, "-m", "vkemu", "demo", "cornell", "--window", "--size", "96x64", "-o", "last.png"]
    with contextlib.ExitStack() as stack:
        display = stack.enter_context(executing.virtual_display("200x200"))
        process = stack.enter_context(
            subprocess.Popen(command, cwd=tmp_path, env=executing.environment(DISPLAY=display))
        )
        stack.callback(process.kill)

        def xdotool(*words):
            return executing.run(["xdotool", *words], tmp_path, DISPLAY=display).stdout.strip()

        def shows(camera, size):
            with rhi.Renderer() as renderer:
                scene = demos.create("cornell", renderer, size)
                scene.camera = camera
                expected = smoothed(Image.fromarray([scene.render(0) for _ in range(16)][-1].read()))
            return lambda: np.abs(smoothed(ImageGrab.grab((0, 0, *size), xdisplay=display)) - expected).mean() < 3

        camera = rhi.Camera((0, 0, 3.7), far=20)
        is_shown = shows(camera, SIZE)
        window = until(lambda: xdotool("search", "--name", r"cornell \(96x64"))
        assert re.search(r"[0-9.]+ ms, [0-9]+ frames a second", xdotool("getwindowname", window))
        xdotool("windowmove", window, 0, 0)
        until(is_shown)
        for move, words in (
            (lambda: camera.orbit(-3 * 8 / 64, 3 * 4 / 64), "mousemove 40 30 mousedown 1 mousemove 48 34 mouseup 1"),
            (lambda: camera.zoom(1.15**2), "click 4 click 4"),
        ):
            move()
            is_shown = shows(camera, SIZE)
            assert not is_shown()
            xdotool(*words.split())
            until(is_shown)
        xdotool("windowsize", window, 80, 90)
        until(shows(camera, (80, 90)))
        xdotool("windowfocus", window, "key", "Escape")
        assert process.wait(200) == 0
    assert Image.open(tmp_path / "last.png").size == (80, 90)
