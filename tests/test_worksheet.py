"""The worksheet: its programs, the answers that its page gives, and its checker."""

import codecs
import os
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from tests.commands import run_cli
from tests.conftest import need_program
from vkemu import errors
from vkemu.tools.worksheet import marking
from vkemu.tools.worksheet.attempts import attempt, attempt_apart
from vkemu.tools.worksheet.exercises import EXERCISES, exercises_at, write_worksheet

BARRIER, LAYOUT, SEMAPHORE, OVERLAP, TILER, COALESCING = EXERCISES
WIDE = "commands.pipeline_barrier(vk.MemoryBarrier())"
DISPATCH = 'compute(commands, "fractal.comp", fractal, steps=200)'
UPLOAD = """
import numpy as np
from vkemu import api as vk
from .kit import COLOR

def draw(device):
    usage = vk.ImageUsage.TRANSFER_DST | vk.ImageUsage.TRANSFER_SRC
    picture = device.create_image(size=(256, 256), format=COLOR, usage=usage)
    stored = device.create_buffer(data=np.load(__file__ + ".npy"), usage=vk.BufferUsage.TRANSFER_SRC)
    with device.create_command_buffer().record() as commands:
        old, new = vk.ImageLayout.UNDEFINED, vk.ImageLayout.TRANSFER_DST_OPTIMAL
        commands.pipeline_barrier(vk.ImageBarrier(picture, old_layout=old, new_layout=new))
        commands.copy_buffer_to_image(stored, picture)
    device.queue.submit(commands)
    return picture
"""


def written(parent, exercise, edits=(), *, solved=False):
    exercise.write(folder := parent / exercise.name, solved=solved)
    text = (folder / "program.py").read_text("utf-8")
    for old, new in dict(edits).items():
        assert old in text
        text = text.replace(old, new)
    (folder / "program.py").write_text(text, "utf-8")
    return folder


def failures(exercise, folder):
    marks = marking.marks(exercise, attempt(folder, exercise.gpu))
    return {each.subject: " ".join([each.summary, *each.details]) for each in marks if not each.passes}


@pytest.mark.parametrize(
    ("exercise", "subjects", "reason"),
    [
        (BARRIER, "picture hazards", "the writer had not finished. Record before the pass"),
        (LAYOUT, "picture hazards", "the block was compressed"),
        (SEMAPHORE, "picture hazards", "They are on different queues"),
        (OVERLAP, "cycles", "barrier.stall_cycles is"),
        (TILER, "cycles", "tile.loaded is 128, and 0 is enough. tile.stored is 192, and 64 is enough"),
        (COALESCING, "cycles", "memory.load_sectors is 1,048,576"),  # One for each of 16 loads of 256x256 lanes.
    ],
    ids=[each.name for each in EXERCISES],
)
def test_each_program_fails_for_its_reason_and_its_solution_passes(exercise, subjects, reason, tmp_path):
    failed = failures(exercise, written(tmp_path, exercise))
    assert list(failed) == subjects.split() and reason in failed[subjects.split()[-1]]
    solution = marking.solution_of(exercise)
    assert all(each.passes for each in marking.marks(exercise, solution))
    assert len(np.unique(solution.picture.view(np.uint32))) > 10 and solution.picture[..., 3].min() == 255


@pytest.mark.parametrize(
    ("exercise", "solved", "edits", "subjects"),
    [
        (BARRIER, False, {"screen_pass(commands": f"{WIDE}; screen_pass(commands"}, ""),
        (BARRIER, False, {"compute(commands": f"{WIDE}; compute(commands"}, "picture hazards"),
        (BARRIER, True, {"SHADER_STORAGE_WRITE": "NONE", "SHADER_SAMPLED_READ": "NONE"}, "hazards"),
        (BARRIER, True, {"device.queue.submit(commands)": "pass"}, "picture cycles"),
        (replace(LAYOUT, gpu="desktop"), False, {}, "hazards"),
        (SEMAPHORE, False, {"submit(paint)": "submit(paint).wait()"}, ""),
        (OVERLAP, True, {WIDE: ""}, "picture hazards"),
        (OVERLAP, False, {DISPATCH: "", WIDE: f"{DISPATCH}; {WIDE}"}, "cycles"),
        (OVERLAP, False, {"steps=200": "steps=24"}, "picture"),
        (TILER, False, {"StoreOp.STORE": "StoreOp.DONT_CARE"}, "cycles"),
        (TILER, True, {"StoreOp.DONT_CARE": "StoreOp.STORE"}, "cycles"),
    ],
)
def test_other_answers_get_the_marks_that_the_page_says(exercise, solved, edits, subjects, tmp_path):
    assert list(failures(exercise, written(tmp_path, exercise, edits, solved=solved))) == subjects.split()


def test_a_stored_picture_is_no_answer(tmp_path):
    folder = written(tmp_path, COALESCING)
    (folder / "program.py").write_text(UPLOAD)
    np.save(folder / "program.py.npy", marking.solution_of(COALESCING).picture)
    failed = failures(COALESCING, folder)
    assert list(failed) == ["cycles"] and "the shaders ran 0 instructions" in failed["cycles"]


def test_an_edited_shader_is_compiled_as_windows_saves_it(tmp_path):
    need_program("glslangValidator", "glslang-tools")
    folder = written(tmp_path, COALESCING)
    for name in ("smear.comp", "program.py"):
        text = (folder / name).read_text().replace("gl_GlobalInvocationID.", "gl_GlobalInvocationID.yx.")
        (folder / name).write_bytes(codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode())
    assert failures(COALESCING, folder) == {}
    (folder / "smear.comp").write_text("#version 450\nvoid main() { oops; }\n")
    with pytest.raises(errors.InputError, match=r"smear\.comp:2: .*oops"):
        attempt(folder, COALESCING.gpu)


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("def draw(device)\n", "program.py:1: SyntaxError"),
        ("", "has no function `draw`"),
        ("def draw(device):\n    pass", "must return its picture"),
        ("def draw(device):\n    1 / 0", "program.py:2: ZeroDivisionError"),
        ("def draw(device):\n    raise SystemExit", "program.py:2: SystemExit"),
        ("def draw(device):\n    device.timed = False", "program.py:2: .* must stay in timed mode"),
        ("from .kit import *\ndef draw(device):\n    shader(device, 'none')", "program.py:3: .*none.spv"),
    ],
)
def test_a_mistake_is_one_error_with_its_line(program, message, tmp_path):
    (written(tmp_path, BARRIER) / "program.py").write_text(program)
    with pytest.raises(errors.Error, match=message):
        attempt(tmp_path / BARRIER.name, BARRIER.gpu)


@pytest.mark.parametrize(
    ("program", "seconds", "message"),
    [("while True: pass", 0.3, "had not ended after 0.3 s"), ("import os; os._exit(7)", 200, "with status 7")],
)
def test_a_program_cannot_hang_or_end_the_checker(program, seconds, message, tmp_path):
    (written(tmp_path, BARRIER) / "program.py").write_text(program)
    with pytest.raises(errors.Error, match=message):
        attempt_apart(tmp_path / BARRIER.name, BARRIER.gpu, None, seconds)


def test_starting_again_loses_no_work(tmp_path):
    (written(tmp_path, TILER) / "program.py").write_text("mine")
    with pytest.raises(errors.InputError, match="already has a worksheet"):
        write_worksheet(tmp_path, solved=True)
    assert write_worksheet(tmp_path) == [each for each in EXERCISES if each != TILER]
    assert (tmp_path / TILER.name / "program.py").read_text() == "mine"
    assert [each for each, _ in exercises_at(tmp_path)] == list(EXERCISES)
    assert exercises_at(tmp_path / TILER.name / "program.py") == [(TILER, tmp_path / TILER.name)]
    with pytest.raises(errors.InputError, match="neither a worksheet nor an exercise"):
        exercises_at(tmp_path.parent)


def test_the_commands_pass_a_solution_with_no_shader_compiler(tmp_path):
    assert run_cli("worksheet", "start", "the answers", "--solutions", cwd=tmp_path).returncode == 0
    folder = tmp_path / "the answers" / TILER.name
    (folder.parent / BARRIER.name / "program.py").unlink()
    done = run_cli(
        "worksheet",
        "check",
        "../1-barrier",
        ".",
        "--report",
        "--time-limit",
        200,
        cwd=folder,
        env=os.environ | {"PATH": ""},
    )
    assert done.returncode == 2 and done.stdout.startswith("ERROR ../1-barrier: it has no program.py")
    assert "\nPASS .\n" in done.stdout and "5-tiler" in (folder / "report.html").read_text("utf-8")
    assert np.array_equal(*(np.array(Image.open(folder / f"{name}.png")) for name in ("picture", "expected")))
