"""What ships: the wheel, the built shaders, and the docs."""

import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import vkemu as vk
from scripts import build_shaders, hardware_reference

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("vkemu/**/*.md")]


def test_the_spirv_is_built_from_the_current_glsl():
    assert build_shaders.hashes() == json.loads(build_shaders.RECORD.read_text()), "run `make shaders`"


def test_the_hardware_reference_is_current():
    assert hardware_reference.PAGE.read_text("utf-8") == hardware_reference.reference()


def test_the_wheel_renders_the_demo_by_itself(tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT], check=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path)  # The current folder comes first on the path.
    files = [each.relative_to(ROOT) for each in ROOT.glob("vkemu/**/[!.]*") if "__pycache__" not in each.parts]
    assert [each for each in files if not (tmp_path / each).exists()] == []
    program = "import os, vkemu.cli; assert vkemu.__file__.startswith(os.getcwd()); vkemu.cli.main()"
    subprocess.run([sys.executable, "-c", program, "demo"], cwd=tmp_path, env=os.environ | {"PATH": ""}, check=True)
    assert Image.open(tmp_path / "knot.png").size == (1280, 720)


@pytest.mark.parametrize("page", ["README.md", "docs/api.md"])
def test_the_documented_triangle_is_drawn(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)[1], {})
    picture = np.array(Image.open("triangle.png"))
    assert picture[0, 0].tolist() == [0, 0, 0, 255]
    assert picture[240, 320].tolist() == pytest.approx((85, 85, 85, 255), abs=1)  # The centroid.


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def test_links_lead_somewhere_and_to_every_page():
    links = {
        ((page.parent / path).resolve() if path else page, anchor)
        for page in PAGES
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)", page.read_text("utf-8"))
    }
    assert [path for path, _ in links if not path.exists()] == []
    assert [(path.name, anchor) for path, anchor in links if anchor and anchor not in anchors(path)] == []
    assert set(ROOT.glob("docs/**/*.md")) <= {path for path, _ in links}


def test_every_counter_is_documented(device):
    page = (ROOT / "docs/command-line.md").read_text("utf-8")
    assert [name for name in device.counters() if f".{name.split('.')[1]}`" not in page] == []


def test_every_counter_of_timed_mode_is_documented(device):
    fast, rows = device.counters(), re.findall(r"^\| (`.*?) \|", (ROOT / "docs/timed-mode.md").read_text("utf-8"), re.M)
    device.timed = True
    added = [name.partition(".")[::2] for name in device.counters().keys() - fast.keys()]
    assert (
        added
        and [each for each in added if not any(f"`{each[0]}" in row and f"{each[1]}`" in row for row in rows)] == []
    )


def test_the_package_offers_its_names_lazily():
    assert "Device" in dir(vk) and vk.rhi.Renderer and not hasattr(vk, "Nothing")


@pytest.mark.parametrize(
    "page",
    [
        "docs/timed-mode.md",
        "docs/queues.md",
        "docs/memory.md",
        "docs/tracing.md",
        "docs/report.md",
        "docs/swapchains.md",
    ],
)
def test_the_documented_examples_hold(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert all("assert" in each for each in examples) and examples
    exec("".join(examples), {})


def test_the_documented_hazard_has_the_documented_message():
    program, message = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs/hazards.md").read_text("utf-8"), re.DOTALL)
    with pytest.raises(vk.HazardError) as caught:
        exec(program, {})
    assert str(caught.value).split() == message.split()


def test_the_documented_rays_hit(tmp_path, monkeypatch, glsl):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/ray-tracing.md").read_text("utf-8")
    for name, text in re.findall(r"```glsl\n#version 460  // (\S+)\n(.*?)```", page, re.DOTALL):
        Path(f"{name}.spv").write_bytes(glsl(name.split(".")[1], text).read_bytes())
    exec(re.search(r"```python\n(.*?assert.*?)```", page, re.DOTALL)[1], {})
