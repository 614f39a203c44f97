"""What the course quotes, and `vkemu warm`."""

import os
import re
import shutil
import uuid

import pytest

from scripts import course_excerpts
from tests.commands import run_cli
from vkemu import demos
from vkemu.cli.warm import chosen_parts, tasks_of
from vkemu.errors import InputError
from vkemu.tools.labs import catalogue
from vkemu.tools.warming import Runner, Task


@pytest.mark.parametrize("path", course_excerpts.PAGES, ids=lambda path: path.name)
def test_the_quoted_output_is_what_the_commands_print(path):
    page = path.read_text("utf-8")
    assert course_excerpts.with_excerpts(page) == page, "run `make labs`"


def test_the_triangles_pixels_are_as_the_text_says(renderer):
    demos.create("triangle", renderer, (64, 64)).render(0)
    counters = renderer.device.counters()
    pixels, quads = counters["raster.fragments_shaded"], counters["raster.quads_shaded"]
    told = f"covers {pixels} pixels, but touches {quads} quads. Those take {4 * quads} lanes, in {-(-quads // 8)} waves"
    assert told in " ".join(course_excerpts.PAGES[0].read_text("utf-8").split())


def test_after_warming_there_is_nothing_to_compile(tmp_path):
    """An empty cache would take minutes to fill. So a copy gets code that no cache has seen, of both kinds."""
    shutil.copytree(course_excerpts.ROOT / "vkemu", tmp_path / "vkemu")
    for module in ("shader/buffer_routines.py", "raster/interpolate.py"):
        with open(tmp_path / "vkemu/hw" / module, "a") as source:
            source.write(f"# {uuid.uuid4()}\n")
    warmed = run_cli("warm", "hardware", "demos:triangle", "--gpu", "mobile", "--jobs", 1, cwd=tmp_path)
    assert warmed.returncode == 0, warmed.stderr
    assert re.match(r"\[1/2\] hardware.*: compiled \d+\n\[2/2\] demos:triangle: compiled \d+\n.* ready", warmed.stdout)
    shown = run_cli("demo", "triangle", "--gpu", "mobile", "--frames", 2, cwd=tmp_path)
    assert shown.returncode == 0 and "compiling" not in shown.stderr


def test_with_no_part_named_it_warms_every_lab_and_demo(tmp_path):
    tasks = [task for part in chosen_parts([]) for task in tasks_of(part, ["mobile"], 2, tmp_path)]
    run = {tuple(command[1:3]) for task in tasks for command in task.commands}
    assert run >= {*(("lab", each) for each in catalogue.names()), *(("demo", each) for each in demos.DEMOS)}
    assert run >= {("worksheet", "check"), ("0", "2"), ("1", "2")}
    with pytest.raises(InputError, match="Did you mean demos:city"):
        chosen_parts(["demo:city"])


def test_a_crash_is_a_failure_even_where_its_status_is_allowed():
    tasks = [Task("crash", [["timeit", "1 / 0"]], (1,)), Task("fine", [["platform"]])]
    failures = {each.task.title: each.failure for each in Runner(1, print).run(tasks)}
    assert failures == {"crash": "it ended with status 1: ZeroDivisionError: division by zero", "fine": None}


def test_warming_a_cache_that_cannot_be_written_is_refused(tmp_path):
    (tmp_path / "file").touch()
    done = run_cli("warm", env=os.environ | {"VKEMU_CACHE": str(tmp_path / "file")})
    assert done.returncode == 2 and "cannot write to" in done.stderr
