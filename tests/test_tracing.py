"""The trace's links, filters and labels, and its Perfetto file."""

import re
import tracemalloc
from collections import Counter, defaultdict

import numpy as np
import pandas
import pytest
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

import vkemu as vk
from tests.commands import run_cli
from tests.jobs import words
from tests.studio import PROFILES
from vkemu import demos, rhi
from vkemu.shaders import spirv

HOSTILE = "</script><b>\x1b[2J\n\udc80"


def traced_frame(name="knot", gpu="desktop", timed=False, **options):
    tracer = vk.Tracer(**options)
    with vk.Device(gpu=gpu, timed=timed, tracer=tracer) as device:
        demos.create(name, rhi.Renderer(device), (96, 64)).render(0).read()
        return tracer, device.counters()


def titles(events):
    return [f"{each.layer} {each.name}" for each in events]


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("gpu", PROFILES)
def test_every_event_of_the_hardware_leads_back_to_a_call(gpu, timed):
    tracer, _ = traced_frame(gpu=gpu, timed=timed)
    by_id = {each.id: each for each in tracer.events}
    for event in tracer.select(layers="hw"):
        assert event.cause in by_id and event.cause < event.id, event
        if event.name == "packet":
            kind, _, fields = by_id[event.source].detail.partition(" ")[2].partition(" ")
            assert event.detail.startswith(f"{kind} at ")
            assert all(each in event.detail for each in re.findall(r"\w+=\w+", fields))
    fence = [each for each in tracer.events if each.name == "fence"][-1]
    assert titles(tracer.causes(fence)) == ["api Queue.submit", "kmd ring", "kmd doorbell", "hw packet", "hw interrupt"]


@pytest.mark.parametrize("timed", [False, True])
def test_a_call_knows_what_it_caused(timed):
    tracer, _ = traced_frame("triangle", timed=timed)
    (draw,) = (each for each in tracer.events if each.name == "CommandBuffer.draw")
    effects = tracer.effects(draw)
    assert {"umd packet", "hw packet", "hw depth"} <= set(titles(effects))
    assert {each.command for each in effects} == {draw.command} and {each.label for each in effects} == {"draw picture"}
    (shading,) = (each for each in effects if "raster.fragments_shaded" in each.data)
    assert {"api CommandBuffer.draw", "api Queue.submit", "kmd doorbell"} <= set(titles(tracer.causes(shading)))
    assert draw.duration > 0 and (shading.start is not None) == timed


@pytest.mark.parametrize("timed", [False, True])
def test_paging_is_caused_by_the_submission_that_needs_it(tmp_path, timed):
    tracer = vk.Tracer()
    with vk.Device(settings={"memory.vram_mib": 4}, timed=timed, tracer=tracer) as device:
        for buffer in [words(device, [0] * (3 << 18), name, memory=vk.MemoryProperty.DEVICE_LOCAL) for name in "ab"]:
            with device.create_command_buffer().record() as commands:
                commands.fill_buffer(buffer, 1)
            device.queue.submit(commands).wait()
    copy = [
        each for each in tracer.select(layers="hw") if each.track == "paging engine" and "CopyBuffer" in each.detail
    ][-1]
    assert {"api Queue.submit", "kmd paging buffer", "kmd doorbell"} <= set(titles(tracer.causes(copy)))
    evict, page_in = ([each for each in tracer.events if each.name == name][-1] for name in ("evict", "page in"))
    assert page_in.data["resident.vram_bytes"] - evict.data["resident.vram_bytes"] == 3 << 20
    vk.write_perfetto(tracer, tmp_path / "trace")
    assert (
        any(
            event.name.startswith("paging") and track[0] == "4. hardware"
            for track, event, _ in Parsed(tmp_path / "trace").slices
        )
        == timed
    )


@pytest.mark.parametrize("timed", [False, True])
def test_the_rows_of_a_data_frame_add_up_to_the_counters(timed):
    tracer, counters = traced_frame(timed=timed)
    rows = pandas.DataFrame(tracer.records())
    work = rows[rows.name == "stage"] if timed else rows
    for name in ("raster.fragments_shaded", "shader.wave_instructions", "geometry.triangles"):
        assert work[name].sum() == counters[name] > 0
    assert list(pandas.DataFrame(tracer.events).id) == sorted(rows.id)


def test_tracing_changes_no_cycle():
    with vk.Device(timed=True) as device:
        demos.create("knot", rhi.Renderer(device), (96, 64)).render(0).read()
        assert device.counters() == traced_frame(timed=True)[1]


@pytest.mark.parametrize(
    ("options", "holds"),
    [
        ({"layers": ["api", "hw"]}, lambda event: event.layer in ("api", "hw")),
        ({"depth": "driver"}, lambda event: event.layer != "hw"),
        ({"depth": vk.TraceDepth.CALL}, lambda event: event.layer == "api"),
        ({"draw": 20}, lambda event: event.command == 20),
        ({"draw": "floor"}, lambda event: event.label == "draw scene/floor"),
        (
            {"draw": "draw scene", "layers": "umd"},
            lambda event: event.layer == "umd" and event.label.startswith("draw scene"),
        ),
    ],
)
def test_a_filter_chooses_alike_while_recording_and_after(options, holds):
    whole, filtered = traced_frame(timed=True)[0], traced_frame(timed=True, **options)[0]
    expected = [each for each in whole.events if holds(each)]
    assert expected and whole.select(**options) == expected
    assert [each for each in filtered.events if each.command] == [each for each in expected if each.command]


@pytest.mark.parametrize("options", [{"layers": ["gpu"]}, {"layers": 3}, {"depth": "deep"}, {"draw": 1.5}])
def test_a_bad_filter_is_named(options):
    with pytest.raises(vk.ValidationError, match=next(iter(options))):
        vk.Tracer(**options)


def test_memory_stays_bounded(monkeypatch):
    monkeypatch.setattr("vkemu.trace.tracer._MOST_LINKS", 64)
    monkeypatch.setattr("vkemu.hw.ring_trace._MOST_COMMANDS", 64)
    with vk.Device(tracer=vk.Tracer(limit=50), hazards="ignore") as device:
        buffer, sizes = words(device, [0] * 4, "a"), []
        tracemalloc.start()
        for _ in range(3):
            for _ in range(400):
                with device.create_command_buffer().record() as commands:
                    commands.fill_buffer(buffer, 1)
                device.queue.submit(commands).wait()
            sizes.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
        assert len(device.tracer.events) == 50 and device.tracer.dropped > 10_000 and sizes[2] - sizes[1] < 100_000


def labelled_fills(device, label):
    buffer = words(device, [0] * 4, "a")
    with device.create_command_buffer(label="frame").record() as commands, commands.debug_label("outer"):
        with commands.debug_label(label):
            commands.fill_buffer(buffer, 1)
        commands.fill_buffer(buffer, 2)
    device.queue.submit(commands).wait()


def test_debug_labels_nest_and_name_commands_in_messages():
    with vk.Device(hazards="raise") as device, pytest.raises(vk.HazardError) as error:
        labelled_fills(device, "inner")
    assert "fill_buffer 'outer' in" in str(error.value) and "fill_buffer 'outer/inner' in" in str(error.value)


def test_a_tracer_can_come_and_go_and_a_label_stays_on_its_line():
    with vk.Device(hazards="ignore") as device:
        labelled_fills(device, "before")
        device.tracer = tracer = vk.Tracer()
        labelled_fills(device, HOSTILE)
        device.tracer = None
        labelled_fills(device, "after")
    fills = [each for each in tracer.select(layers="hw") if "FillBuffer" in each.detail]
    assert [each.label for each in fills[-2:]] == [f"frame/outer/{HOSTILE}", "frame/outer"]
    assert all(str(each).isprintable() and "after" not in each.label for each in tracer.events)


def test_the_command_line_filters(tmp_path):
    def lines(*options):
        """Without addresses, which in fast mode depend on how soon staging buffers were freed."""
        return re.sub("0x[0-9a-f]+", "", run_cli("demo", "--size", "64x48", *options, cwd=tmp_path).stdout).splitlines()

    assert {line[:3] for line in lines("--trace", "--trace-layers", "umd, HW")} == {"umd", "hw "}
    floor = lines("--trace-draw", "floor")
    (number,) = {line.split()[1] for line in floor}
    assert "draw_indexed 6" in floor[0] and lines("--trace-draw", number) == floor
    assert lines("--trace-draw", number, "--trace-depth", "call") == floor[:1]
    assert run_cli("demo", "--trace-layers", "gpu").returncode == 2


class Parsed:
    """A Perfetto file, read by the rules of its format."""

    def __init__(self, path):
        packets = Trace.FromString(path.read_bytes()).packet
        described = {
            each.track_descriptor.uuid: each.track_descriptor for each in packets if each.track_descriptor.uuid
        }
        self.slices, self.counters, stacks = [], defaultdict(list), defaultdict(list)
        self.tails, self.heads = {}, {}

        def name_of(uuid):
            return (*name_of(described[uuid].parent_uuid), described[uuid].name) if uuid else ()

        for packet in sorted((each for each in packets if each.HasField("track_event")), key=lambda p: p.timestamp):
            event, track = packet.track_event, name_of(packet.track_event.track_uuid)
            self.tails |= dict.fromkeys(event.flow_ids, event)
            assert all(each in self.tails for each in event.terminating_flow_ids), event
            self.heads |= dict.fromkeys(event.terminating_flow_ids, event)
            if event.type == TrackEvent.TYPE_COUNTER:
                assert described[event.track_uuid].HasField("counter")
                self.counters[track[-1]].append(event.counter_value)
            elif event.type == TrackEvent.TYPE_SLICE_END:
                begun = stacks[event.track_uuid].pop()
                self.slices.append((track, begun.track_event, packet.timestamp - begun.timestamp))
            elif event.type == TrackEvent.TYPE_SLICE_BEGIN:
                stacks[event.track_uuid].append(packet)
            else:
                self.slices.append((track, event, 0))
        assert not any(stacks.values())


def notes(event):
    return {each.name: each.string_value or each.int_value for each in event.debug_annotations}


@pytest.mark.parametrize("timed", [False, True])
def test_a_perfetto_file_has_every_event_with_its_arrows_and_counters(tmp_path, timed):
    tracer, counters = traced_frame(gpu="mobile", timed=timed)
    vk.write_perfetto(tracer, tmp_path / "trace")
    parsed, by_id = Parsed(tmp_path / "trace"), {each.id: each for each in tracer.events}
    assert sorted(notes(event)["id"] for _, event, _ in parsed.slices) == sorted(by_id)
    assert len({track[0] for track, _, _ in parsed.slices}) == 4
    assert ("4. hardware", "graphics engine", "command processor") in {track for track, _, _ in parsed.slices}
    for _, event, length in parsed.slices:
        ours = by_id[notes(event)["id"]]
        is_modelled = timed and ours.layer == "hw"
        expected = (ours.end - ours.start) * 1000 / tracer.clock_mhz if is_modelled else ours.duration
        assert length == pytest.approx(expected, abs=1), ours
    arrows = Counter((notes(parsed.tails[flow])["id"], notes(head)["id"]) for flow, head in parsed.heads.items())
    assert arrows == Counter(
        (parent, each.id) for each in by_id.values() for parent in (each.cause, each.source) if parent
    )
    assert parsed.counters["raster.fragments_shaded"][-1] == counters["raster.fragments_shaded"]
    assert ("dram.read_bytes" in parsed.counters) == timed and max(parsed.counters["resident.system_bytes"]) > 1 << 20


def twice_in_one_submission(gpu, timed):
    """The second change of layout makes the driver put a packet of its own between the two."""
    tracer = vk.Tracer(depth="wave")
    with vk.Device(gpu=gpu, timed=timed, tracer=tracer) as device:
        renderer = rhi.Renderer(device)
        frame = renderer.render_pass(renderer.target((64, 32), depth=True, samples=4))
        mesh = renderer.mesh([(0, -0.8), (-0.7, 0.4), (0.7, 0.4)], np.eye(3))
        frame.draw(
            renderer.program(spirv("triangle.vert"), spirv("triangle.frag")), mesh, push=np.float32([1, 0, 1, 0])
        )
        frame.submit()
        device.queue.submit(frame.commands, frame.commands).wait()
    return tracer


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("gpu", PROFILES)
def test_each_run_of_a_command_buffer_causes_its_own_work(tmp_path, gpu, timed):
    tracer = twice_in_one_submission(gpu, timed)
    by_id, events = {each.id: each for each in tracer.events}, tracer.select(layers="hw")
    packets = {"interrupt": "SignalFence", "submission": "RunBuffer", "drain": "Drain", "flush": "FlushCaches"}
    for event in events:
        assert by_id[event.cause].detail.startswith(packets.get(event.name, "")), event
    for name in ("pass", "Draw"):
        runs = [each for each in events if each.name == name or each.detail.startswith(f"{name} at")]
        effects = [Counter(effect.name for effect in tracer.effects(each)) for each in runs]
        assert len(runs) == 3 and effects[0] == effects[1] == effects[2] and effects[0]["wave"]
    vk.write_perfetto(tracer, tmp_path / "trace")
    waves = {track[2:] for track, event, _ in Parsed(tmp_path / "trace").slices if event.name == "wave"}
    assert (("core 000", "waves") if timed else ("waves",)) in waves


def test_a_label_stays_text_in_a_perfetto_file(tmp_path):
    with vk.Device(hazards="ignore", tracer=vk.Tracer()) as device:
        labelled_fills(device, HOSTILE)
        vk.write_perfetto(device.tracer, tmp_path / "trace")
    labels = {notes(event).get("label") for _, event, _ in Parsed(tmp_path / "trace").slices}
    assert "frame/outer/</script><b>\x1b[2J\n\\udc80" in labels
