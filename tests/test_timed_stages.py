"""Tessellation, geometry, task and mesh shaders in timed mode, and in the tools that look at it."""

import json
import re
from collections import Counter

import numpy as np
import pytest

import vkemu as vk
from tests.amplifying import INVOCATIONS, KINDS, SECTOR, STAGES, open_dots
from tests.capturing import replayed
from tests.jobs import events
from tests.studio import PROFILES
from tests.timing import BOTH_MODES, Loop, parameter, storage
from vkemu.tools.report.page import glossary

EVENTS = "shader.", "raster.", "geometry.", "command.", "tessellation.", "mesh."


def counters_of_all(dots):
    with dots.frame() as commands:
        dots.draw_all(commands)
    counted = dots.device.counters()
    dots.check()
    return counted


def cost(dots, /, *arguments, **options):
    before = Counter(dots.device.counters())
    with dots.frame() as commands:
        dots.draw(commands, *arguments, **options)
    return Counter(dots.device.counters()) - before


def assert_every_cycle_counts(device):
    counted, simds = device.counters(), parameter(device, "core.count") * parameter(device, "core.simds")
    stalls = sum(total for name, total in counted.items() if name.startswith("stall."))
    assert counted["scheduler.issued_waves"] + stalls == simds * counted["cycles"]
    assert counted["scheduler.issued_waves"] == counted["shader.wave_instructions"]


@pytest.mark.parametrize("gpu", PROFILES)
def test_the_stages_have_fast_modes_events_repeat_exactly_and_account_for_every_cycle(gpu):
    runs = []
    for options in ({}, {"timed": True, "threads": 1}, {"timed": True}):
        with open_dots(gpu, **options) as dots:
            runs.append(counters_of_all(dots))
            if options:
                assert_every_cycle_counts(dots.device)
    fast, timed, again = runs
    assert timed == again and timed["scheduler.early_reads"] == timed["memory.stale_sectors"] == 0
    assert {name: timed[name] for name in fast if name.startswith(EVENTS)}.items() <= fast.items()
    expected = {
        "tessellation.patches": 3 + 1,
        "tessellation.patches_discarded": 0,
        "geometry.invocations": (2 + 4) * INVOCATIONS,
        "mesh.task_workgroups": 3,
        "mesh.workgroups": 12,
        "mesh.vertices": 12 * 70,
    }
    assert expected.items() <= fast.items() and fast["tessellation.points"] >= 3 * 64 + 4


def test_a_mesh_shaders_payload_and_outputs_limit_its_resident_waves():
    """One core has 64 KiB and 64 wave slots. The workgroups have two waves each, and wait long for their memory."""
    settings = {"core__count": 1, "core__shared_bytes": 1 << 16, "cache__scalar__latency": 3000}
    for sizes, least_bytes in (
        ({"most": 1}, 0),
        ({"most": 256}, 256 * 24),
        ({"most": 1, "payload_words": 4096}, 1 << 14),
    ):
        with open_dots(settings=settings, sizes=sizes, timed=True) as dots:
            counted = cost(dots, "tasks", 1, dots=0, meshes=(400, 1))
            resident = counted["scheduler.resident_waves"] / counted["cycles"]
        room = min(2 * ((1 << 16) // (least_bytes + 1024)), 64)
        assert 0.7 * room < resident <= room, sizes


@pytest.mark.parametrize("rate", [1, 2])
def test_the_tessellators_rate_can_be_measured(rate):
    settings = {"geometry__tessellated_points_per_cycle": rate, "geometry__primitives_per_cycle": 64}
    with open_dots(settings=settings, timed=True) as dots:
        spans = []
        for patches in (4, 12):
            with dots.device.measure() as measurement:
                pushed = cost(dots, "patches", patches, level=64)["pushback.tessellator"]
            vertex = [each for each in measurement.timeline if each.stage == "vertex"]
            spans.append(max(each.end for each in vertex) - min(each.start for each in vertex))
    assert pushed and 8 * 65 * 65 / (spans[1] - spans[0]) == pytest.approx(rate, rel=0.05)


@pytest.mark.parametrize(
    ("gpu", "settings"),
    [
        ("desktop", {}),
        ("mobile", {}),
        ("mobile", {"core__simds": 1, "core__wave_slots": 64, "core__simd_registers": 4096}),
    ],
)
def test_workgroups_of_a_draw_and_of_a_dispatch_share_a_cores_memory(gpu, settings):
    settings = settings | {"core__count": 1, "core__shared_bytes": 1 << 16}
    with open_dots(gpu, settings, timed=True) as dots:
        device, body = dots.device, "store_shared v1, v0, word\nbarrier"
        for size in (64_000, 1024):
            loop = Loop(device, body, lanes=128, directives=f".shared_bytes {size}")
            dispatch = device.compute_queue.submit(loop.commands(storage(device, 64), turns=30, groups=150))
            with device.measure() as measurement, dots.frame() as commands:
                dots.draw_all(commands)
            assert dispatch.wait() and measurement.cycles
            dots.check()
        assert_every_cycle_counts(device)


@pytest.mark.parametrize("stage", STAGES[1:])
def test_a_stale_read_is_found_in_each_stage(stage):
    """A slow dispatch writes the word that only this stage reads."""
    with open_dots(timed=True, hazards="ignore") as dots:
        store = f"store_buffer s0, {STAGES.index(stage) * SECTOR}, 1, word"
        writer, reader = Loop(dots.device, store), "tasks" if stage in KINDS["tasks"] else "both"
        for has_barrier in (False, True):
            dots.zeros.map()[:] = 0
            with dots.device.measure() as measurement, dots.commands() as commands:
                writer.record(commands, dots.zeros, turns=3000)
                if has_barrier:
                    commands.pipeline_barrier(vk.MemoryBarrier())
                with commands.render_pass(dots.target):
                    dots.draw(commands, reader, 1)
            found = [str(each) for each in measurement.stale_reads]
            assert not found if has_barrier else len(found) == 1 and re.search("zeros", found[0]), found


@BOTH_MODES
def test_the_trace_says_what_each_stage_made(timed, tmp_path):
    with open_dots(timed=timed, tracer=(tracer := vk.Tracer(depth="wave"))) as dots:
        counted = counters_of_all(dots)
    assert events(tracer, "hw", "distributor") == [
        "distributor 3 patches become 192 primitives",
        "distributor 3 tasks become 12 mesh workgroups",
        "distributor 1 patches become 4 primitives",
    ]
    by_name = {name: [each for each in tracer.events if each.name == name] for name in ("chunk", "wave")}
    parts = sum((Counter(each.data) for each in by_name["chunk"]), Counter())
    assert [parts[name] for name in ("primitives", "mesh_workgroups", "geometry_invocations")] == [267, 12, 192]
    assert [len(events(tracer, "hw", name)) for name in ("amplification", "patches", "tasks")] == [1, 2, 1]
    waves = Counter(each.detail.split()[0] for each in by_name["wave"])
    assert waves.keys() == {*STAGES, "fragment"} and waves.total() == counted["shader.waves"]
    assert (waves["task"], waves["mesh"]) == (2 * 3, 2 * 12)
    assert sum(each.data["instructions"] for each in by_name["wave"]) == counted["shader.wave_instructions"]
    vk.write_perfetto(tracer, tmp_path / "trace")
    assert b"3 tasks become 12 mesh workgroups" in (tmp_path / "trace").read_bytes()


def test_each_stage_has_a_profile_and_a_wave_log():
    with open_dots() as dots:
        for stage in STAGES[1:]:
            with dots.device.inspect(wave=vk.WaveChoice(stage)) as found:
                counters_of_all(dots)
            log = [each.text for each in found.wave_log]
            assert (
                found.wave_log.stage == stage and log[-1] == "end" and ("barrier" in log) == (stage in KINDS["tasks"])
            )
    profiles = {each.stage.name.lower(): each for each in found.shaders.values()}
    lanes = {"tessellation_control": 4, "geometry": 6 * INVOCATIONS, "task": 3 * 64, "mesh": 12 * 64}
    assert {name: profiles[name].lanes for name in lanes} == lanes
    assert all(profiles[name].issues[0] == profiles[name].waves > 0 for name in STAGES)


@pytest.mark.parametrize("gpu", ["desktop", "mobile"])
def test_a_pixels_history_numbers_the_primitives_that_came_out(gpu):
    with open_dots(gpu) as dots, dots.device.inspect(pixel=(5, 0)) as found, dots.frame() as commands:
        dots.draw(commands, "patches", 2, level=7)
        dots.draw(commands, "both", 1, dots=2)
        dots.draw(commands, "invocations", 2, dots=2)
        dots.draw(commands, "tasks", 2, dots=3, meshes=(5, 1))
    numbers = {}
    for event in found.pixel_history[1:]:
        if event.primitive is not None:
            numbers.setdefault(event.command, []).append(event.primitive)
    patches, *others = numbers.values()
    assert [each // 64 for each in patches] == [0, 1]
    assert others == [list(range(1, 256, 2)), list(range(1, 128, 2)), list(range(1, 30, 3))]


def test_the_report_explains_the_stages(tmp_path):
    with open_dots(timed=True, tracer=vk.Tracer()) as dots, vk.FrameReport(dots.device, path := tmp_path / "page.html"):
        counted = counters_of_all(dots)
        names = {each.name for each in dots.device.tracer.events if each.layer == "hw"}
    data = json.loads(re.search(r'id="data">(.*?)</script>', path.read_text("utf-8"))[1])
    assert data["totals"]["mesh.workgroups"] == counted["mesh.workgroups"] and data["busy"]["tessellator"] > 0
    assert len(data["shaders"]) == len(STAGES) + 1
    assert {"amplification", "distributor"} <= names & glossary().keys() and {
        "tessellator",
        "rate",
    } <= glossary().keys()


@BOTH_MODES
def test_stepping_and_replaying_change_nothing(timed, tmp_path):
    def record(dots):
        with dots.device.create_command_buffer().record() as commands, commands.render_pass(dots.target):
            dots.draw_all(commands)
            dots.draw(commands, "invocations", 20)
        return commands

    def outcome(dots):
        dots.device.wait_idle()
        dots.check()
        return {name: total for name, total in dots.device.counters().items() if not name.startswith("paging.")}

    with open_dots(timed=timed, capture=tmp_path / "dots.vkcap") as dots:
        dots.device.queue.submit(record(dots))
        free = outcome(dots)
    assert replayed(tmp_path / "dots.vkcap", timed=timed).counters == free
    with open_dots(timed=timed) as dots:
        commands, before = record(dots), dots.device.counters()["command.packets"]
        with dots.device.pause() as gpu:
            dots.device.queue.submit(commands)
            steps = [repr(gpu) for _ in gpu.steps()]
        assert len(steps) == dots.device.counters()["command.packets"] - before and np.any(dots.expected)
        assert outcome(dots) == free
