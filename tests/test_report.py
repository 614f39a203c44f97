"""The frame report, as Chromium shows it."""

import html
import io
import json
import re
from base64 import b64decode

import numpy as np
import pytest
from PIL import Image

import vkemu as vk
from tests.browsing import chromium, data_of, opened
from tests.commands import run_cli
from tests.conftest import need_program
from tests.jobs import words
from tests.studio import PROFILES
from tests.test_amber import DOUBLING
from tests.timing import BETWEEN_DISPATCHES, Loop, storage, timed_device
from vkemu import demos, rhi
from vkemu.shaders import spirv
from vkemu.tools.labs.barriers.trials import VARIANTS
from vkemu.tools.report.page import glossary

HOSTILE = "</script><b>\"'&amp;<img src=x onerror=alert(1)>{{ 1 }}<!--"
SIZE = 160, 90


@pytest.fixture(scope="module")
def browser():
    need_program("chromium", "chromium")
    with chromium() as launched:
        yield launched


def report_on(name, path, **options):
    """Returns the frame's picture, and its measurement."""
    with vk.Device(tracer=vk.Tracer(), timed=True, **options) as device:
        scene = demos.create(name, rhi.Renderer(device), SIZE)
        device.wait_idle()
        with vk.FrameReport(device, path), device.measure() as measurement:
            target = scene.render(0)
        return target.read(), measurement


@pytest.fixture(scope="module")
def knot(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "knot.html"
    return path, *report_on("knot", path)


def texts(page, selector):
    return page.locator(selector).all_inner_texts()


def test_it_opens_with_the_picture_and_three_findings(browser, knot):
    path, picture, measurement = knot
    with opened(browser, path) as page:
        shown = Image.open(io.BytesIO(b64decode(page.get_attribute("#picture", "src").partition(",")[2])))
        assert np.array_equal(np.array(shown.convert("RGB")), picture[..., :3])
        assert all(each.bounding_box()["y"] < 800 for each in page.locator("#picture, .finding").all())
        assert texts(page, "#finding-hazards strong") == ["None"]
        assert f"{sum(each.cycles for each in measurement.advice):,} cycles" in page.inner_text("#finding-advisor")
        assert texts(page, "#facts dd")[0] == f"{measurement.cycles:,}"


def test_clicking_a_draw_shows_its_packets_and_its_work(browser, knot):
    with opened(browser, knot[0]) as page:
        page.fill("#search", "draw_indexed floor")
        page.click("#list-0 .row")
        page.fill("#search", "")
        assert "Draw indexed=1 count=6 " in page.inner_text("#details-packets")
        lit = [texts(page, f"#list-{each} .lit .id") for each in range(3)]
        assert all(lit) and len(set().union(*lit)) == 1
        assert "Draw" in texts(page, "#list-1 .lit .term") and "Queue.submit" in page.inner_text("#details-call")
        (floor,) = (each for each in knot[2].commands if each.label == "floor")
        assert f"raster.fragments_shaded\n{floor.counters['raster.fragments_shaded']:,}" in page.inner_text("#counters")

        page.keyboard.press("Escape")
        page.fill("#search", "early")
        page.locator("#list-2 .row").first.click()
        assert "draw_indexed 103680" in page.inner_text("#details-call")


def test_a_crowded_lane_of_the_timeline_leaves_the_others_their_names(browser, tmp_path):
    report_on("terrain", tmp_path / "terrain.html")  # Five commands are in its pixel stage at once.
    with opened(browser, tmp_path / "terrain.html") as page:
        page.evaluate("window.names = []; $('lanes').getContext('2d').fillText = (text) => names.push(text); 0")
        page.click("#zoom-all")
        assert page.evaluate("names").count("ground") == 2


def test_the_timeline_zooms_and_selects(browser, knot):
    (scene,) = (each for each in knot[2].passes if each.name == "scene")
    with opened(browser, knot[0]) as page:
        lanes = page.locator("#lanes")
        lanes.scroll_into_view_if_needed()
        y = page.locator("#lane-names >> text=passes").bounding_box()["y"] - lanes.bounding_box()["y"] + 8
        at = {"x": (scene.start + scene.end) / 2 / knot[2].cycles * lanes.bounding_box()["width"], "y": y}
        lanes.hover(position=at)
        assert page.inner_text("#tip").startswith(f"#{scene.command} scene\n")
        lanes.dblclick(position=at)
        start, end = map(int, lanes.get_attribute("data-range").split())
        assert start <= scene.start and scene.end <= end < start + 1.3 * scene.cycles
        assert "begin_render_pass" in page.inner_text("#list-0 .lit") and "scene" in page.inner_text("#units h3")
        page.click("#zoom-in")
        assert np.ptp(list(map(int, lanes.get_attribute("data-range").split()))) == pytest.approx(
            (end - start) / 2, abs=2
        )


@pytest.mark.parametrize("gpu", PROFILES)
def test_the_barrier_table_and_the_counters_agree_with_a_measurement(tmp_path, gpu):
    _, measurement = report_on("knot", tmp_path / "a.html", gpu=gpu)
    data = data_of(tmp_path / "a.html")
    assert data["totals"] == {name: count for name, count in measurement.counters.items() if count}
    assert [each["command"] for each in data["barriers"]] == sorted(each.command for each in measurement.barriers)
    for ours, theirs in zip(data["barriers"], sorted(measurement.barriers, key=lambda each: each.command), strict=True):
        assert (ours["asked"], len(ours["packets"])) == (list(theirs.asked), len(theirs.packets))
        assert vk.BarrierCost(**ours["cycles"]) == theirs.cycles and vk.BarrierCost(**ours["bytes"]) == theirs.bytes
    busy = np.zeros(data["cycles"] + 1, bool)
    for span in measurement.timeline:
        busy[span.start : span.end] |= span.stage != "barrier"
    assert data["bubbles"] and not any(busy[start:end].any() for start, end in data["bubbles"])


def test_every_term_has_an_explanation(browser, knot):
    terms = glossary()
    with timed_device() as device:
        assert [
            name for name in device.counters() if name not in terms and not name.startswith(("paging", "scheduler.pre"))
        ] == []
    assert all(0 < len(each) < 200 and "\n" not in each for each in terms.values())
    with opened(browser, knot[0]) as page:
        assert (
            page.evaluate("rows.filter((row) => row.list !== CALLS && !terms.has(row.name)).map((row) => row.name)")
            == []
        )
        assert (
            page.evaluate("[...document.querySelectorAll('th')].filter((th) => !th.querySelector('.term')).length") == 0
        )
        page.hover("#barrier-table th >> text=drain")
        assert page.inner_text("#tip") == terms["drain"]


def chase(device):
    loop = Loop(device, "load_buffer v0, s0, v0, word\nwait memory:0")
    return loop.commands(storage(device, np.arange(1, 1 << 18) * 4 + 4096), turns=100)


def copy(device):
    source, destination = (storage(device, 8 << 20) for _ in range(2))
    with device.create_command_buffer().record() as commands:
        commands.copy_buffer(source, destination)
    return commands


def tiny_dispatches(device):
    loop, buffer = Loop(device, "iadd v0, v0, 1"), storage(device, 4096)
    with device.create_command_buffer().record() as commands:
        for _ in range(20):
            loop.record(commands, buffer)
            commands.pipeline_barrier(vk.MemoryBarrier(), BETWEEN_DISPATCHES)
    return commands


@pytest.mark.parametrize(
    ("program", "settings", "expected"),
    [
        (lambda device: Loop(device, "iadd v0, v0, 1\n" * 20).commands(turns=50, groups=2000), {}, "Shader issue"),
        (copy, {"copy__bytes_per_cycle": 4096, "dram__bytes_per_cycle": 32}, "DRAM bandwidth"),
        (copy, {"copy__bytes_per_cycle": 16}, "Copy unit"),
        (chase, {}, "Latency in.*waits for loads from memory"),
        (tiny_dispatches, {}, "Barriers.*held it longest"),
        (
            lambda device: device.queue.submit(copy(device)).wait() and copy(device),
            {"host__submit_cycles": 10**7},
            "Waiting",
        ),
    ],
)
def test_the_bottleneck_is_the_one_that_was_built(tmp_path, program, settings, expected):
    with timed_device(**settings) as device, vk.FrameReport(device, tmp_path / "a.html"):
        device.queue.submit(program(device))
    assert re.search(f"(?s)finding-bottleneck.*?<strong>{expected}", (tmp_path / "a.html").read_text("utf-8"))
    assert re.search(r"(?s)finding-bottleneck.*?<strong>(\w+)", (tmp_path / "a.html").read_text("utf-8"))[1] in expected


def test_a_label_is_text_everywhere(browser, glsl, tmp_path):
    fragment = glsl("frag", "layout(location = 0) out vec4 color; void main() { color = vec4(1); }").read_bytes()
    with vk.Device(settings={"memory.vram_mib": 4}) as device, vk.FrameReport(device, title=HOSTILE) as report:
        renderer, local = rhi.Renderer(device), vk.MemoryProperty.DEVICE_LOCAL
        frame = renderer.render_pass(renderer.target((16, 16), label=HOSTILE), label=HOSTILE)
        frame.draw(renderer.program(spirv("screen.vert"), fragment, label=HOSTILE), count=3, label=HOSTILE)
        frame.submit().wait()
        queue = device.create_queue(vk.QueueFamily.COMPUTE, label=HOSTILE)
        for buffer in [words(device, np.zeros(3 << 18), HOSTILE, memory=local) for _ in range(2)]:
            with (
                device.create_command_buffer(label=HOSTILE).record() as commands,
                commands.debug_label(HOSTILE + "\udc80"),
            ):
                commands.fill_buffer(buffer, 1, size=64)
                commands.fill_buffer(buffer, 2, size=64)
            queue.submit(commands).wait()
    report.save(tmp_path / "a.html")
    with opened(browser, tmp_path / "a.html") as page:
        page.fill("#search", "CommandBuffer.draw")
        page.click("#list-0 .row")
        places = "h1", "#lane-names", "#list-0", "#details", "#work-table", "#gallery", "#shader-table"
        assert [each for each in places if HOSTILE not in page.text_content(each)] == []
        assert all(
            "</script><b>" in page.text_content(each) for each in ("#finding-hazards", "#barrier-table", "#remarks")
        )
        assert page.locator("script").count() == 2 and page.locator("img[src=x]").count() == 0
        assert page.locator("#residency circle").count() > 0 and page.title().startswith(HOSTILE)

    (tmp_path / "notebook.html").write_text(f"<meta charset=utf-8>{report._repr_html_()}", "utf-8")
    with opened(browser, tmp_path / "notebook.html") as page:
        assert HOSTILE in page.frame_locator("iframe").locator("#work-table").text_content()


@pytest.mark.parametrize(
    ("old", "new", "status", "message"),
    [
        ("8.0 10", "8.5 10", 1, "is 8.0, expected 8.5"),
        (
            "values[gl_GlobalInvocationID.x] *= 2.0;",
            "while (values[0] < 9.0) values[1] += 1.0;",
            4,
            "hang in the shader",
        ),
    ],
)
def test_a_failed_or_hung_script_leaves_its_trace_and_its_report(browser, glsl, tmp_path, old, new, status, message):
    (tmp_path / "a.amber").write_text(DOUBLING.replace(old, new), "utf-8")
    options = "--report", "a.html", "--perfetto", "a.pftrace", "--trace", "--set", "shader.instruction_budget=2000"
    result = run_cli("run", "a.amber", "a.amber", *options, cwd=tmp_path)
    assert result.returncode == status and "packet Dispatch" in result.stdout
    assert all(b"Dispatch" in (tmp_path / name).read_bytes() for name in ("a.pftrace", "a-2.pftrace", "a-2.html"))
    with opened(browser, tmp_path / "a.html") as page:
        assert message in page.inner_text("#error") and "doubling" in page.inner_text("#work-table")
        assert new.partition(" ")[0] in page.inner_text("#shader") or status == 1


def test_a_filter_shows_its_rows_at_once_in_a_list_that_was_scrolled(browser, knot):
    with opened(browser, knot[0]) as page:
        found = page.evaluate("""() => {
            const list = document.querySelector("#list-1"), search = document.querySelector("#search");
            list.scrollTop = list.scrollHeight;
            list.onscroll();
            search.value = "count=103680";
            search.dispatchEvent(new Event("input"));
            return list.querySelectorAll(".row").length;
        }""")
        assert found == int(page.inner_text("#count-1").partition(" of ")[0]) > 0


@pytest.mark.parametrize("frames", [1, 3])
def test_a_demo_that_hangs_in_any_frame_leaves_its_report(browser, tmp_path, frames):
    options = "--size", "8x8", "--frames", frames, "--set", "shader.instruction_budget=50", "--report", "a.html"
    assert run_cli("demo", "cornell", *options, cwd=tmp_path).returncode == 4
    with opened(browser, tmp_path / "a.html") as page:
        page.fill("#search", "TraceRays")
        assert "hang" in page.inner_text("#error") and page.locator("#list-1 .row").count() == 1


def test_a_mistake_in_recording_and_stalled_work_leave_theirs(browser, device, tmp_path):
    with pytest.raises(vk.ValidationError, match="fill_buffer"), vk.FrameReport(device, tmp_path / "a.html"):
        buffer = words(device, [0] * 4, "a")
        with device.create_command_buffer().record() as commands:
            commands.fill_buffer(buffer, 1)
            commands.fill_buffer(buffer, 1, size=64)
    with opened(browser, tmp_path / "a.html") as page:
        assert "FillBuffer\n(never fetched)" in page.inner_text("#list-1") and "fill_buffer" in page.inner_text(
            "#error"
        )
    assert not device.timed and device.tracer is None
    with pytest.raises(KeyError), vk.FrameReport(device, tmp_path / "b.html"):
        device.queue.submit(wait=(device.create_semaphore(timeline=True), 1))
        raise KeyError("before the signal")
    with opened(browser, tmp_path / "b.html") as page:
        assert "before the signal" in page.inner_text("#error") and "stall" in page.inner_text("#list-2")


def test_five_thousand_draws_stay_small_and_usable(browser, renderer, tmp_path):
    random, frame = np.random.default_rng(0), None
    with vk.FrameReport(renderer.device, tmp_path / "a.html"):
        frame = renderer.render_pass(renderer.target((256, 256)))
        mesh = renderer.mesh([(0, -0.8), (-0.7, 0.4), (0.7, 0.4)], np.eye(3))
        program = renderer.program(spirv("triangle.vert"), spirv("triangle.frag"))
        for number in range(5000):
            frame.draw(program, mesh, push=np.float32([*random.uniform(-0.1, 0.1, 2), 1, 0]), label=f"object {number}")
        frame.submit()
    assert (tmp_path / "a.html").stat().st_size < 20e6
    with opened(browser, tmp_path / "a.html") as page:
        assert page.locator(".banner").count() == 0 and page.locator("*").count() < 3000
        page.fill("#search", "CommandBuffer.draw 4999")
        page.locator("#list-0 .row").last.click()
        assert "object 4999" in page.inner_text("#details-call") and "Draw " in page.inner_text("#details-packets")


def test_a_run_that_is_too_long_says_so_and_keeps_its_passes(browser, knot, tmp_path, monkeypatch):
    monkeypatch.setattr("vkemu.tools.report.frame.MOST_EVENTS", 100)
    _, measurement = report_on("knot", tmp_path / "a.html")
    cut, whole = (
        [each for each in data_of(path)["works"] if each["is_pass"]] for path in (tmp_path / "a.html", knot[0])
    )
    assert cut == whole
    with opened(browser, tmp_path / "a.html") as page:
        assert "left out" in page.inner_text(".banner") and texts(page, "#facts dd")[0] == f"{measurement.cycles:,}"


def test_misuse_is_named(device):
    report = vk.FrameReport(device)
    with pytest.raises(vk.ValidationError, match="until its `with` block has ended"):
        report.save("never.html")
    with report:
        pass
    with pytest.raises(vk.InputError, match="there is no folder"):
        vk.FrameReport(device, "no such folder/a.html")
    with pytest.raises(vk.ValidationError, match="Make another"), report:
        pass
    assert "No work ran" in report._repr_html_()


def picture_of(image):
    return np.array(Image.open(io.BytesIO(b64decode(image.get_attribute("src").partition(",")[2]))).convert("RGB"))


def test_each_pass_has_its_attachments_and_heat_maps_that_the_pointer_reads(browser, renderer, tmp_path):
    mesh = renderer.mesh([(-1, -1), (-1, 3), (0, -1)], np.eye(3))
    program = renderer.program(spirv("triangle.vert"), spirv("triangle.frag"))
    target = renderer.target((64, 64), depth=True, label="canvas")
    with vk.FrameReport(renderer.device, tmp_path / "a.html", pixel=(5, 5), wave=vk.WaveChoice(fragment=0)):
        for count in (1, 7):
            frame = renderer.render_pass(target, clear=(count / 7, 0, 0, 1))
            frame.draw(program, mesh, instances=count, push=np.float32([1, 0, 1, 0]))
            frame.submit()
    with opened(browser, tmp_path / "a.html") as page:
        first, second = page.locator("#gallery .strip").all()
        kinds = ["colour", "depth attachment", "overdraw", "HiZ rejection", "tile load", "DCC state", "DCC state"]
        assert second.locator("figcaption b").all_inner_texts() == kinds and "canvas depth" in second.inner_text()
        assert picture_of(first.locator("img").first)[-1, -1].tolist() == [36, 0, 0]
        assert np.array_equal(picture_of(second.locator("img").first), target.read()[..., :3])
        second.locator("figure").nth(2).click()
        box = page.locator("#viewer img").bounding_box()
        for across, count in ((-0.45, 7), (0.45, 0)):
            page.mouse.move(box["x"] + box["width"] / 2 + across * box["height"], box["y"] + 0.05 * box["height"])
            assert re.fullmatch(rf"Pixel (3|60), 3: {count} fragments", page.inner_text("#tip"))
        assert page.evaluate("new Set(data.ramp).size") == 256
        assert page.text_content("#logs").count("written") == 8 and "export" in page.text_content("#logs")


def test_a_shader_s_lines_lead_to_its_instructions_and_their_cycles(browser, knot):
    counters, shaders = knot[2].counters, data_of(knot[0])["shaders"]
    for ours, theirs in (("issue", "scheduler.issued_waves"), ("stall.texture", "stall.texture")):
        assert sum(line["cycles"].get(ours, 0) for each in shaders for line in each["code"]) == counters[theirs]
    with opened(browser, knot[0]) as page:
        page.click("#shader-table tr:has-text('lit.frag.spv')")
        assert "OpEntryPoint Fragment" in page.text_content("#shader pre") and "OpLine" not in page.text_content(
            "#shader"
        )
        page.click("#shader .line:has-text('textureLod(shadow_map')")
        assert "sample" in texts(page, "#isa .lit .term")
        assert page.evaluate(
            "[...document.querySelectorAll('#isa .line')].every((line) => line.querySelector('.term'))"
        )


def test_rays_get_a_map_of_their_steps_and_each_hit_shader_its_lanes(tmp_path):
    _, measurement = report_on("cornell", tmp_path / "a.html")
    data = data_of(tmp_path / "a.html")
    assert [each["kind"] for each in data["passes"][0]["pictures"]] == ["BVH steps"]
    hits = {each["name"]: each["lanes"] for each in data["shaders"] if each["stage"] == "closest-hit"}
    assert len(hits) == 4 and sum(hits.values()) == measurement.counters["ray.closest_hit_lanes"]


def test_many_noisy_passes_stay_within_the_budget(renderer, tmp_path, monkeypatch):
    monkeypatch.setattr("vkemu.tools.report.pictures._BUDGET", 200_000)
    noise = renderer.texture(np.random.default_rng(0).integers(0, 255, (256, 256, 4), np.uint8), mipmaps=False)
    program = renderer.program(spirv("screen.vert"), spirv("copy.frag"))
    with vk.FrameReport(renderer.device, tmp_path / "a.html"):
        for side in range(244, 256):
            frame = renderer.render_pass(renderer.target((side, side)))
            frame.draw(program, count=3, bindings={0: noise})
            frame.submit()
    data = data_of(tmp_path / "a.html")
    assert len(data["passes"]) == 12 and sum(map(len, data["images"])) < 200_000 * 1.35


def test_a_replay_reports_the_same_work_with_no_driver(browser, tmp_path):
    run_cli("demo", "--size", "96x64", "--timed", "--capture", "a.vkcap", "--report", "live.html", cwd=tmp_path)
    assert run_cli("replay", "a.vkcap", "--report", "a.html", cwd=tmp_path).returncode == 0
    live, replayed = (data_of(tmp_path / name) for name in ("live.html", "a.html"))
    passes = [
        [(work["name"], work["counters"]) for work in each["works"] if work["is_pass"]] for each in (live, replayed)
    ]
    assert passes[0] == passes[1] and len(passes[0]) == 3
    with opened(browser, tmp_path / "a.html") as page:
        page.fill("#search", "draw_indexed floor")
        page.click("#list-0 .row")
        assert "Draw indexed=1 count=6 " in page.inner_text("#details-packets") and "fma" in page.inner_text("#isa")


@pytest.mark.parametrize(
    ("label", "shown"),
    [(42, "42"), (b"x", "b'x'"), ("a\n" * 50_000, "a\\n" * 80 + "...")],
    ids=["number", "bytes", "long"],
)
def test_any_label_gives_a_short_name(renderer, tmp_path, label, shown):
    with vk.FrameReport(renderer.device, tmp_path / "a.html", pixel=(1, 1)) as report:
        frame = renderer.render_pass(renderer.target((8, 8), label=label), label=label)
        frame.draw(
            renderer.program(spirv("screen.vert"), spirv("copy.frag"), label=label),
            count=0,
            bindings={0: renderer.texture(np.zeros((2, 2, 4), np.uint8))},
        )
        frame.submit()
    assert [each["name"] for each in data_of(tmp_path / "a.html")["passes"]] == [shown]
    assert f"  {shown}  " in str(report.inspection.pixel_history) and (tmp_path / "a.html").stat().st_size < 300_000


def test_a_frame_that_thrashes_is_bound_by_paging(browser, tmp_path):
    with timed_device(memory__vram_mib=4) as device:
        buffers = [words(device, np.zeros(3 << 18), memory=vk.MemoryProperty.DEVICE_LOCAL) for _ in range(2)]
        device.tracer = vk.Tracer()
        with vk.FrameReport(device, tmp_path / "a.html"), device.measure() as measurement:
            for buffer in buffers * 2:
                with device.create_command_buffer().record() as commands:
                    commands.fill_buffer(buffer, 1, size=64)
                device.queue.submit(commands)
        assert sum(each.data["bytes"] for each in device.tracer.events if each.name == "paging") == 8 * (3 << 20)
    with opened(browser, tmp_path / "a.html") as page:
        assert "Paging\n\nFor 100% of the frame" in page.inner_text("#finding-bottleneck")
        assert "paging engine" in page.inner_text("#lane-names") and "8 moves" in page.inner_text("#residency")
        assert texts(page, "#facts dd")[0] == f"{measurement.cycles:,}"


def test_a_tiler_s_paths_have_its_parameters_and_no_link(browser, tmp_path):
    _, measurement = report_on("triangle", tmp_path / "a.html", gpu="mobile")
    with opened(browser, tmp_path / "a.html") as page:
        paths = page.text_content("#paths")
        assert f"{measurement.counters['tile.parameter_bytes']} B written" in paths and "system memory" not in paths


def test_a_replay_s_report_owns_up_to_stale_reads(tmp_path):
    run_cli("lab", "barriers", "--gpu", "legacy", "--capture", "a.vkcap", cwd=tmp_path)
    (stale,) = (tmp_path / f"a-{2 + number}.vkcap" for number, name in enumerate(VARIANTS) if name == "none")
    run_cli("replay", stale, "--report", "a.html", "--counters", "a.json", cwd=tmp_path)
    count = json.loads((tmp_path / "a.json").read_text("utf-8"))["memory.stale_sectors"]
    assert f"<strong>{count:,} stale sectors" in (tmp_path / "a.html").read_text("utf-8")


def test_hazards_past_the_limit_are_not_passed_over(tmp_path, monkeypatch):
    monkeypatch.setattr("vkemu.tools.report.live._MOST_HAZARDS", 2)
    with vk.Device(hazards="warn") as device, vk.FrameReport(device, tmp_path / "a.html"):
        with device.create_command_buffer().record() as commands:
            for buffer in [words(device, [0], f"buffer {number}") for number in range(3)] * 2:
                commands.fill_buffer(buffer, 1)
        device.queue.submit(commands)
    assert re.search(r"Over 2 hazards</strong>\s*<p>[^<]*makes it wait.</p>", (tmp_path / "a.html").read_text("utf-8"))


def test_the_report_has_the_wave_log_that_was_printed(tmp_path):
    asked = "--wave", "vertex,lane=1,as=hex", "--report", "a.html"
    for command in (("demo", "triangle", "--size", "8x8", "--capture", "a.vkcap"), ("replay", "a.vkcap")):
        printed = run_cli(*command, *asked, cwd=tmp_path).stdout.partition("replayed")[0].strip()
        assert "as lane 1 saw them" in printed and printed in html.unescape((tmp_path / "a.html").read_text("utf-8"))


def test_only_the_frame_that_is_inspected_is_timed(tmp_path):
    options = "--size", "8x8", "--frames", 3, "--pixel", "4,4", "--counters", "a.json", "--trace-layers", "hw"
    lines = run_cli("demo", "triangle", *options, cwd=tmp_path).stdout.splitlines()
    assert [sum(f" {name} " in line for line in lines if line[:2] == "hw") for name in ("pass", "submission")] == [3, 1]


def test_a_folder_that_cannot_be_written_is_found_before_the_frame(device, tmp_path, monkeypatch):
    monkeypatch.setattr("os.access", lambda *_: False)  # Permissions do not stop root.
    with pytest.raises(vk.InputError, match="is not writable"):
        vk.FrameReport(device, tmp_path / "a.html")
