"""`vkemu exec`, on a C program of our own and through the real loader."""

import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

from tests import executing
from tests.browsing import data_of
from tests.conftest import need_program
from tests.executing import EXEC, findings, on_lavapipe, on_vkemu, read_png, run
from vkemu import cli
from vkemu.errors import DeviceLostError
from vkemu.icd import messages

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
INSIDE = 32, 32  # The triangle, where red is the frame's number.
IN_PYTHON = """
import ctypes, sys, time
arguments = [each.encode() for each in sys.argv[1:]]
status = ctypes.CDLL(sys.argv[1]).main(len(arguments), (ctypes.c_char_p * (len(arguments) + 1))(*arguments))
if "then-sleep" in sys.argv:
    print("asleep", flush=True)
    while True:
        time.sleep(0.1)
sys.exit(status)
"""


WITH_WGPU = """
import wgpu
from wgpu.utils.compute import compute_with_buffers
print(wgpu.gpu.request_adapter_sync().request_device_sync().adapter.info["device"])
shader = '''@group(0) @binding(0) var<storage, read_write> numbers: array<u32>;
@compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3<u32>) { numbers[id.x] = id.x; }'''
print(compute_with_buffers({}, {0: (5, "I")}, shader, n=5)[0].tolist())
"""
FINALISERS = """
import threading, traceback
stacks, finalised = [], threading.Event()
class Cycle:
    def __del__(self):
        stacks.append("".join(traceback.format_stack()))
        finalised.set()
cycle = Cycle()
cycle.itself = cycle
del cycle
ctypes.CDLL(sys.argv[1]).main(len(arguments), (ctypes.c_char_p * (len(arguments) + 1))(*arguments))
litter = []
while not finalised.wait(0.01):
    litter += [[] for _ in range(1000)]
print(sum("dispatch.py" in each for each in stacks), "of", len(stacks), "in the driver")
"""


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    return executing.build_frames(tmp_path_factory.mktemp("frames"))


@pytest.fixture(scope="module")
def display():
    need_program("Xvfb", "xvfb")
    with executing.virtual_display("128x128") as name:
        yield name


@pytest.fixture(scope="module")
def reference(frames):
    """Frame 2, as lavapipe draws it even with no barrier."""
    on_lavapipe([frames, "frames=3", "no-barrier", "dump=reference"], frames.parent)
    picture = dumped(frames.parent / "reference")
    assert picture[INSIDE].tolist() == [2, 96, 96] and picture[0, 0].tolist() == [0, 0, 255]
    return picture


def dumped(path):
    return np.fromfile(path, np.uint8).reshape(64, 64, 4)[..., 2::-1]


def counters(folder):
    return json.loads((folder / "c.json").read_text())


def names_in(folder):
    return sorted(each.name for each in folder.iterdir())


def hosted(frames, host):
    return [frames] if host == "C" else [sys.executable, "-c", IN_PYTHON, frames.with_suffix(".so")]


@pytest.mark.parametrize("options", ["", "--timed", "--timed --gpu mobile"])
def test_a_missing_barrier_is_diagnosed_once_and_shows_when_timed(frames, reference, tmp_path, options):
    result = on_vkemu(options, [frames, "frames=3", "no-barrier", "dump=out"], tmp_path)
    hazards = [each for each in findings(result) if "hazard" in each]
    assert result.returncode == 0 and "vkemu" in result.stdout and len(hazards) == 1
    assert all(word in hazards[0] for word in ("read after write", "copy_image_to_buffer", "draw", "pipeline_barrier"))
    assert np.array_equal(dumped(tmp_path / "out"), reference) == (not options)
    assert ("stale read" in result.stderr) == bool(options)


def test_a_mistake_is_reported_once_unless_validation_is_off(frames, tmp_path):
    command = [frames, "frames=5", "headless", "wrong-layout"]
    result = on_vkemu("-o last.png", command, tmp_path)
    assert result.returncode == 0 and len(findings(result)) == 1 and "PRESENT_SRC" in result.stderr
    assert read_png(tmp_path / "last.png")[INSIDE][0] == 4
    assert findings(on_vkemu("--no-validate", [*command, "no-barrier"], tmp_path)) == []


def test_every_file_is_written_where_it_was_asked_for(frames, reference, tmp_path):
    pytest.importorskip("perfetto")
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "small.toml").write_text("[backend]\ntiled = true\n")
    options = (
        "--gpu small.toml --set tile.size=16 --threads 1 --timed --pipeline-cache shaders -o f%02d.png "
        "--counters c.json --perfetto t.pftrace --report r.html --capture c.vkcap --pixel 32,32 --wave fragment=last"
    )
    result = on_vkemu(options, [frames, "frames=3", "headless", "probe", "cd=elsewhere"], tmp_path)
    assert result.returncode == 0 and findings(result) == []
    assert len(result.stdout.splitlines()) == 1 and "small" in result.stdout
    assert "pixel 32,32" in result.stderr and "export" in result.stderr
    assert " ".join(names_in(tmp_path)) == (
        "c.json c.vkcap elsewhere f00.png f01.png f02.png r.html shaders small.toml t.pftrace"
    )
    assert names_in(tmp_path / "elsewhere") == [] and np.array_equal(read_png(tmp_path / "f02.png"), reference)
    totals = counters(tmp_path)
    assert totals["command.draws"] == 3 and totals["tile.rendered"] == 3 * 16 and totals["cycles"] > 0
    assert "frames, frame 0" in (tmp_path / "r.html").read_text()
    assert run([*EXEC[:-1], "replay", "c.vkcap", "-o", "again.png"], tmp_path).returncode == 0
    assert np.array_equal(read_png(tmp_path / "again.png"), reference)


def test_only_the_chosen_frames_are_timed_counted_traced_and_saved(frames, tmp_path):
    options = "--frames 2:4 -o . --counters c.json --trace-layers api"
    result = on_vkemu(options, [frames, "frames=6", "headless", "no-barrier", "dump=last"], tmp_path)
    assert names_in(tmp_path) == ["c.json", "frame0002.png", "frame0003.png", "last"]
    assert counters(tmp_path)["command.draws"] == result.stdout.count("CommandBuffer.draw") == 2
    assert "stale read" in result.stderr and counters(tmp_path)["cycles"] > 0
    assert dumped(tmp_path / "last")[INSIDE][0] == 5  # Only fast mode gets it right.


def test_frames_that_never_come_are_a_warning(frames, tmp_path):
    result = on_vkemu("--frames 2:4 --report r.html", [frames, "frames=2", "headless"], tmp_path)
    assert findings(result) == ["vkemu: --frames starts at frame 2, but only 2 were presented"]
    assert result.returncode == 0 and names_in(tmp_path) == []


def test_a_program_that_never_presents_is_reported_as_a_whole(frames, tmp_path):
    result = on_vkemu("--frames 1:2 --report r.html --counters c.json -o f.png", [frames, "frames=3"], tmp_path)
    assert names_in(tmp_path) == ["c.json", "r.html"] and "presented no frame" in result.stderr
    totals = counters(tmp_path)
    assert totals["command.draws"] == 3 and totals["cycles"] == data_of(tmp_path / "r.html")["cycles"]


def test_devices_and_children_do_not_overwrite_each_other(frames, tmp_path):
    script = f"{frames} headless probe devices=2 frames=2 & {frames} headless frames=3; wait"
    assert findings(on_vkemu("-o f.png --counters c.json", ["sh", "-c", script], tmp_path)) == []
    assert names_in(tmp_path) == ["c.json", "f-2.png", "f-3.png", "f.png"] and counters(tmp_path)["command.draws"] == 7
    assert sorted(read_png(each)[INSIDE][0] for each in tmp_path.glob("*.png")) == [1, 1, 2]


def test_an_xlib_window_shows_the_frames_and_can_be_resized(frames, reference, display, tmp_path):
    executing.need_validation_layer()
    command = [frames, "frames=3", "xlib", "resize", "dump=window"]
    result = on_vkemu("-o f%d.png", command, tmp_path, DISPLAY=display, **executing.SYNCHRONISATION_VALIDATION)
    assert result.stdout.splitlines()[1:] == ["frame 1 was suboptimal"] and findings(result) == []
    assert np.array_equal(dumped(tmp_path / "window"), reference)
    assert [read_png(tmp_path / f"f{each}.png").shape[:2] for each in range(3)] == [(64, 64), (64, 64), (72, 80)]


def test_the_calls_for_device_groups_present_too(frames, reference, display, tmp_path):
    result = on_vkemu("", [frames, "frames=3", "xlib", "groups", "dump=window"], tmp_path, DISPLAY=display)
    assert result.stdout.splitlines()[1:] == ["mask 1, modes 1 and 1, area 64x64"] and findings(result) == []
    assert np.array_equal(dumped(tmp_path / "window"), reference)


def test_a_closed_window_is_a_lost_surface(frames, display, tmp_path):
    result = on_vkemu("", [frames, "frames=2", "xlib", "close"], tmp_path, DISPLAY=display)
    assert result.returncode == 99 and "vkAcquireNextImageKHR returned -1000000000" in result.stdout
    assert "is gone" in result.stderr


@pytest.mark.parametrize(
    ("host", "end"), [("C", "return"), ("C", "exit"), ("C", "unwaited"), ("Python", "unwaited"), ("Python", "exit")]
)
def test_output_is_written_though_the_device_is_never_destroyed(frames, tmp_path, host, end):
    command = [*hosted(frames, host), f"end={end}", "status=7"]
    result = on_vkemu("--report r.html --counters c.json --capture c.vkcap", command, tmp_path)
    assert result.returncode == 7 and names_in(tmp_path) == ["c.json", "c.vkcap", "r.html"]
    assert counters(tmp_path)["command.draws"] == 1


@pytest.mark.parametrize(
    ("host", "arguments", "number", "status"),
    [
        ("C", ["end=sleep"], signal.SIGINT, -signal.SIGINT),
        ("C", ["end=sleep", "handler", "status=5"], signal.SIGINT, 5),
        ("Python", ["end=return", "then-sleep"], signal.SIGINT, -signal.SIGINT),
        ("Python", ["end=return", "then-sleep"], signal.SIGTERM, -signal.SIGTERM),
    ],
)
def test_a_signal_acts_as_without_vkemu_and_output_is_written(
    frames, tmp_path, default_ctrl_c, host, arguments, number, status
):
    command = [*EXEC, "-o", "f.png", "--", *hosted(frames, host), "headless", "frames=2", *arguments]
    pipes = {"stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(command, cwd=tmp_path, env=executing.environment(), **pipes) as process:
        try:
            assert "asleep\n" in iter(process.stdout.readline, "")
            os.killpg(process.pid, number)
            assert process.wait(executing.PATIENCE) == status
        finally:
            process.kill()
    assert read_png(tmp_path / "f.png")[INSIDE][0] == 1


def test_one_thread_exits_while_another_draws(frames, tmp_path):
    result = on_vkemu("-o f.png", [frames, "headless", "frames=1000000", "quitter", "status=4"], tmp_path)
    assert (result.returncode, findings(result), names_in(tmp_path)) == (4, [], ["f.png"])


def test_a_device_with_no_work_is_a_warning(frames, tmp_path):
    result = on_vkemu("--report r.html", [frames, "probe", "devices=0"], tmp_path)
    assert result.returncode == 0 and names_in(tmp_path) == []
    assert len(findings(result)) == 1 and "gave vkemu's device no work" in result.stderr


def test_a_lost_device_is_called_that_once(capfd):
    for reason in ("device lost: one cause", "another cause"):
        messages.report("vkQueueSubmit", DeviceLostError(reason))
    assert capfd.readouterr().err == "vkemu: device lost: one cause\nvkemu: device lost: another cause\n"


def test_a_python_programs_finalisers_never_run_inside_a_call(frames, tmp_path):
    program = IN_PYTHON.replace("sys.exit(status)", "") + FINALISERS
    result = on_vkemu("", [sys.executable, "-c", program, frames.with_suffix(".so"), "frames=3"], tmp_path)
    assert result.returncode == 0 and result.stdout.splitlines()[-1] == "0 of 1 in the driver"


def test_wgpu_gets_one_report_from_its_several_devices_and_exits_cleanly(tmp_path):
    pytest.importorskip("wgpu")
    result = on_vkemu("--report r.html --counters c.json", [sys.executable, "-c", WITH_WGPU], tmp_path)
    assert result.returncode == 0 and result.stdout.splitlines() == ["vkemu (desktop)", "[0, 1, 2, 3, 4]"]
    assert findings(result) == [] and names_in(tmp_path) == ["c.json", "r.html"]
    assert counters(tmp_path)["compute.workgroups"] == 5


def test_input_environment_and_status_are_the_programs_own(tmp_path):
    script = "cat; env | grep -v -e ^VK -e ^_= | sort; grep -e SigIgn -e SigBlk /proc/self/status; exit 3"
    alone = run(["sh", "-c", script], tmp_path, input="héllo\n", TMPDIR=str(tmp_path))
    result = on_vkemu("", ["sh", "-c", script], tmp_path, input="héllo\n", TMPDIR=str(tmp_path))
    assert (result.returncode, result.stdout) == (3, alone.stdout) and alone.stdout.startswith("héllo\n")
    assert len(findings(result)) == 1 and "sh never used vkemu's device" in result.stderr and names_in(tmp_path) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-- no-such-program", "not on the PATH"),
        ("-- no-shebang", "Did you mean ./no-shebang?"),
        ("-- ./missing", "no such file"),
        ("-- ./no-shebang", "Exec format error"),
        ("--gpu nothing -- touch ran", "no GPU is named"),
        ("--set cores=x -- touch ran", "unknown key"),
        ("--frames 3:3 -- touch ran", "has no frames"),
        ("--frames -1 -- touch ran", "is not A:B"),
        ("-o f.jpg -- touch ran", "written as PNG"),
        ("--report nowhere/r.html -- touch ran", "no folder"),
        ("--report same --counters same -- touch ran", "cannot both go"),
        ("--timed", "Missing argument"),
    ],
)
def test_bad_input_gets_one_error_before_anything_runs(tmp_path, arguments, message):
    (tmp_path / "no-shebang").write_text("touch ran\n")
    (tmp_path / "no-shebang").chmod(0o755)
    result = run([*EXEC, *arguments.split()], tmp_path)
    assert result.returncode == 2 and message in result.stderr.splitlines()[-1] and names_in(tmp_path) == ["no-shebang"]
    assert "never used" not in result.stderr


def test_another_system_is_told_so(monkeypatch, capsys):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(sys, "argv", ["vkemu", "exec", "--", "no-such-program"])
    with pytest.raises(SystemExit, match="3"):
        cli.main()
    assert "other than Linux" in capsys.readouterr().err
