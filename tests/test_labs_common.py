"""What all labs share: copies to edit, the check of results, the verdicts on published figures, and their pages."""

import ast
import csv
import json
import os
import re

import pytest
from click.testing import CliRunner
from PIL import Image

import vkemu as vk
from scripts import lab_results
from tests.commands import command
from tests.conftest import need_program
from tests.labs import findings_of, run_lab
from vkemu import cli
from vkemu.errors import ExpectationError
from vkemu.tools.labs import Agreement, Published, Table, catalogue, change
from vkemu.tools.labs.printing import table_text

EXAMPLE = re.search(r"```python\n(.*?)```", (lab_results.DOCS / "labs.md").read_text("utf-8"), re.DOTALL)[1]


def lab(*arguments):
    return command("lab", *arguments).stdout


def own_lab(folder, text):
    (folder / "__init__.py").write_text(text)
    return folder


def test_the_documented_lab_prints_draws_and_writes_its_rows(tmp_path):
    text = lab(own_lab(tmp_path, EXAMPLE), "--json", tmp_path / "a.json", "-o", tmp_path / "a.png")
    small, large = (each["cycles"] for each in json.loads((tmp_path / "a.json").read_text())["rows"])
    assert 1.5 < large / small < 2 and f"takes {large / small - 1:.0%} more cycles" in text
    assert re.search(rf"desktop +512 +{large:,} +\|#{{28}}\n", text)
    assert any(
        color[:3] == (0, 0x72, 0xB2) and count > 5000 for count, color in Image.open(tmp_path / "a.png").getcolors(9999)
    )
    assert lab(tmp_path, "--set", "link.bytes_per_cycle=2") != text and "On mobile" in lab(tmp_path, "--gpu", "mobile")


@pytest.mark.parametrize(
    ("old", "new", "error", "message"),
    [
        ("buffer, 7", "buffer, kib", ExpectationError, "512 KiB on desktop, which differs from 256 KiB"),
        ("measurement.cycles", "measurement.cycels", vk.InputError, r"__init__.py:\d+: AttributeError: .*cycels"),
        ("def run(", "def run((", vk.InputError, "SyntaxError"),
        ("TRANSFER_DST", "TRANSFER_SRC", vk.ValidationError, r"__init__.py:\d+: fill_buffer"),
        ("def run(", "def go(", vk.InputError, "no attribute 'run'"),
        ("return Findings([table], conclusions)", "pass", vk.InputError, "must return Findings"),
    ],
)
def test_a_mistake_in_a_copy_is_named(tmp_path, old, new, error, message):
    with pytest.raises(error, match=message):
        lab(own_lab(tmp_path, EXAMPLE.replace(old, new)))


def test_a_copy_runs_as_the_lab_does_until_its_shader_is_edited(tmp_path):
    need_program("glslangValidator", "glslang-tools")
    lab("coalescing", "--copy", copy := tmp_path / "new/mine")
    lab(copy, "--json", tmp_path / "a.json")
    assert json.loads((tmp_path / "a.json").read_text())["rows"] == list(findings_of("coalescing").rows())
    shader = next(copy.glob("*.comp"))
    shader.write_text(shader.read_text() + "nonsense;\n")
    os.utime(shader, ns=(0, shader.stat().st_mtime_ns + 10**10))
    with pytest.raises(vk.InputError, match=shader.name):
        lab(copy)
    with pytest.raises(vk.InputError, match="already has"):
        lab("coalescing", "--copy", copy)
    assert shader.read_text().endswith("nonsense;\n")


@pytest.mark.parametrize("name", catalogue.names())
def test_a_lab_keeps_to_the_public_api(name):
    public = {"vkemu", "vkemu.shaders", "vkemu.rhi.transforms", "vkemu.tools.labs"}
    tree = ast.parse((catalogue.folder_of(name) / catalogue.PROGRAM).read_text("utf-8"))
    modules = {each.module for each in ast.walk(tree) if isinstance(each, ast.ImportFrom) and not each.level}
    assert {each for each in modules if each.startswith("vkemu")} <= public
    assert [
        each.attr for each in ast.walk(tree) if isinstance(each, ast.Attribute) and re.match("_[a-z]", each.attr)
    ] == []
    assert re.fullmatch(r".*\?\n\n.*\n\nTry: .*", ast.get_docstring(tree), re.DOTALL)


@pytest.mark.parametrize(
    ("theirs", "ours", "agreement", "agrees"),
    [
        (100, 109, Agreement.COUNT, True),
        (100, 89, Agreement.COUNT, False),
        (4, 7.9, Agreement.RATIO, True),
        (4, 1.9, Agreement.RATIO, False),
        (0.87, 1.0, Agreement.RATIO, False),
        (2, 30, Agreement.DIRECTION, True),
        (1, 0.9, Agreement.DIRECTION, False),
    ],
)
def test_a_published_figure_agrees_by_its_kind(theirs, ours, agreement, agrees):
    assert Published("", theirs, ours, agreement, source="", their_setup="", our_setup="").agrees == agrees


def test_changes_are_put_in_words():
    pairs = (88, 100), (112, 100), (310, 100), (1001, 1000), (0, 0), (5, 0)
    assert [change(*each) for each in pairs] == [
        "12% fewer",
        "12% more",
        "3.1 times the",
        "the same",
        "the same",
        "more",
    ]


def test_the_course_has_every_lab():
    assert lab_results.COURSE.read_text("utf-8") == lab_results.course_page(), "run `make labs`"


def test_a_capture_leaves_out_what_needs_page_faults(tmp_path, monkeypatch):
    monkeypatch.setattr("vkemu.tools.labs.transfers.USES", {"in part": (4, 1)})
    lab("transfers", "--gpu", "desktop", "--capture", tmp_path / "a.vkcap", "--json", tmp_path / "a.json")
    found = json.loads((tmp_path / "a.json").read_text())
    assert {row["way"]: row["faults"] for row in found["rows"] if row["faults"]} == {"page faults": 1}
    assert found["notes"] == ["2 of the lab's 7 runs need page faults, so they have no capture"]
    assert len(list(tmp_path.glob("*.vkcap"))) == 5


def test_managed_memory_under_a_capture_gets_one_warning(tmp_path, caplog):
    for capture in (None, tmp_path / "a.vkcap"):
        with vk.Device(capture=capture) as device:
            for label in ("first", "second"):
                device.create_buffer(size=64, usage=vk.BufferUsage.TRANSFER_DST, managed=True, label=label)
        assert ["'first' is resident" in each for each in caplog.messages] == [True] * bool(capture)


def test_a_setting_that_the_lab_overrules_gets_a_note(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(lab_results.DOCS.parent))
    own_lab(tmp_path, EXAMPLE.replace('KiB") as', 'KiB", settings={"cache.l2.kib": 64} if kib == 256 else {}) as'))
    note = "the lab sets cache.l2.kib itself in 1 of its 2 runs, so --set does not change those"
    for setting, said in (("cache.l2.size=1MiB", f"note: {note}\n"), ("dram.latency=100", "")):
        assert CliRunner().invoke(cli.vkemu, ["lab", ".", "--set", setting]).stderr == said
    CliRunner().invoke(cli.vkemu, ["sweep", "lab", ".", "--set", "cache.l2.kib=128", "-o", "a.csv"])
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text("utf-8").splitlines()))
    assert [(row["status"], row["reason"], row["variant"]) for row in rows] == [
        ("PASS", note, f"KiB={kib}") for kib in (256, 512)
    ]


def test_a_copy_with_its_labs_name_is_pointed_out_and_takes_no_outputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(vk.InputError, match="only writes the source"):
        lab("layouts", "--copy", "layouts", "--json", "a.json")
    lab("layouts", "--copy", "layouts")
    assert "vkemu lab ./layouts" in CliRunner().invoke(cli.vkemu, ["lab", "layouts", "--gpu", "mobile"]).stderr


def test_a_label_names_its_numbers_and_the_gpu_only_among_several():
    table = Table("", ("way", "gpu", "MiB"), ("ms",))
    table.add("plain", "mobile", 3, 999.7)
    assert table.label(table.rows[0]) == "plain, MiB=3" and " 1,000 " in table_text(table)
    table.add("plain", "legacy", 3, 1.0)
    assert table.label(table.rows[0]) == "plain, mobile, MiB=3"


def test_what_does_not_fit_in_vram_still_counts_as_traffic():
    (table,) = run_lab("subpasses", "desktop", memory__vram_mib=8).tables
    assert [row["bytes written"] for row in table.rows] == pytest.approx([16, 16, 40], rel=0.1)
