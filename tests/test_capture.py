"""A replay does what the program did, from what the host wrote and nothing else."""

import gc
import re
import threading
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import vkemu as vk
from tests.capturing import SIZE, capture_demo, draw_demo, overwrite, replayed, written
from tests.jobs import ANY_USAGE, ENDLESS, LOCAL, MIB, Job, contents, copy, noise, stirred, words
from tests.random_frames import Frame
from tests.random_work import Scene
from tests.studio import PROFILES, RGBA, Studio, attachment, paint
from tests.timing import BOTH_MODES
from vkemu import rhi
from vkemu.capture.file import read_capture
from vkemu.capture.log import Free, Write
from vkemu.hw.spec.profile import load_profile
from vkemu.shaders import spirv
from vkemu.tools.replay.replayer import Replay
from vkemu.tools.replay.settings import FIXED, replay_profile


@pytest.fixture
def path(tmp_path):
    return tmp_path / "frame.vkcap"


def hardware_counters(device):
    return {name: total for name, total in device.counters().items() if not name.startswith("paging.")}


@pytest.mark.parametrize(
    ("name", "gpu"), [*(("knot", each) for each in PROFILES), ("cornell", "desktop"), ("sundial", "mobile")]
)
def test_a_replay_has_the_pixels_and_the_counters_of_the_program_in_either_mode(path, name, gpu):
    capture_demo(path, name, frames=2, gpu=gpu)
    for timed in (False, True):
        with vk.Device(gpu=gpu, timed=timed) as device:
            expected, counters = draw_demo(device, name, frames=2), hardware_counters(device)
        replay = replayed(path, timed=timed)
        assert len(np.unique(expected)) > 50 and np.array_equal(replay.picture(), expected)
        assert replay.counters == counters


def test_a_capture_holds_nothing_that_the_gpu_wrote(path, glsl):
    data = noise(256)
    with vk.Device(capture=path) as device:
        buffer, job = words(device, data), Job(device, glsl)
        device.queue.submit(job(buffer)).wait()
        buffer.map(np.uint32)[[3, 200]] = 7  # Those between are the GPU's, and must stay out.
        device.queue.submit(job(buffer)).wait()
        pixels = draw_demo(device)
    held = b"".join(each for _, each in written(read_capture(path)))
    assert data.tobytes() in held
    assert [word for word in stirred(data, 1) if word.tobytes() in held] == []
    assert pixels[24, 30:34].tobytes() not in held and pixels[24, 32:34].tobytes() not in held


def test_altering_a_captured_vertex_moves_the_triangle(path):
    pixels, capture = capture_demo(path), read_capture(path)
    old, new = np.float32([-0.7, 0.4]).tobytes(), np.float32([-0.2, 0.9]).tobytes()
    ((index, data),) = [(index, data) for index, data in written(capture) if old in data]
    overwrite(capture, index, data.index(old), new)
    with rhi.Renderer() as renderer:
        frame = renderer.render_pass(target := renderer.target(SIZE), clear=(0.08, 0.09, 0.12, 1))
        mesh = renderer.mesh([(0, -0.8), (-0.2, 0.9), (0.7, 0.4)], np.eye(3))
        program = renderer.program(spirv("triangle.vert"), spirv("triangle.frag"))
        frame.draw(program, mesh, push=np.float32([1, 0, SIZE[1] / SIZE[0], 0]))
        frame.submit()
        expected = target.read()
    assert not np.array_equal(expected, pixels) and np.array_equal(replayed(capture).picture(), expected)


# Each program gives a buffer, and what it must hold in the end.


def updates_between_frames(device, job):
    buffer, expected = words(device, noise(64)), noise(64)
    for frame in range(4):
        buffer.map(np.uint32)[frame::7] = expected[frame::7] = frame
        device.queue.submit(job(buffer, k=frame)).wait()
        expected = stirred(expected, frame)
    return buffer, expected


def frames_in_flight(device, job):
    total, expected, fences = words(device, np.zeros(8 * 64)), [], []
    inputs = [words(device, np.zeros(64)) for _ in range(2)]
    for frame in range(8):
        if frame >= 2:
            assert fences[frame - 2].wait(timeout=60)
        inputs[frame % 2].map(np.uint32)[:] = noise(64, frame)
        with device.create_command_buffer().record() as commands:
            job.record(commands, inputs[frame % 2], k=frame)
            commands.copy_buffer(inputs[frame % 2], total, dst_offset=256 * frame)
        fences.append(device.queue.submit(commands))
        expected.append(stirred(noise(64, frame), frame))
    device.wait_idle()
    return total, np.concatenate(expected)


def queues_and_a_host_signal(device, job):
    buffer, timeline = words(device, noise(64)), device.create_semaphore(timeline=True)
    compute, own = device.create_queue(vk.QueueFamily.COMPUTE), device.create_queue(user_mode=True, polled=True)
    last = own.submit(job(buffer, k=3), wait=(timeline, 3))
    compute.submit(job(buffer, k=2), wait=(timeline, 2), signal=(timeline, 3))
    device.queue.submit(job(buffer, k=1), signal=(timeline, 1))
    timeline.wait(1)
    buffer.map(np.uint32)[:] ^= 0x55
    timeline.signal(2)
    last.wait()
    device.wait_idle()
    return buffer, stirred(stirred(stirred(noise(64), 1) ^ 0x55, 2), 3)


def events_inside_a_submission(device, job):
    buffer, done, go = words(device, noise(64)), device.create_event(), device.create_event()
    with device.create_command_buffer().record() as commands:
        job.record(commands, buffer, k=1)
        commands.pipeline_barrier(vk.MemoryBarrier(dst_stage=vk.PipelineStage.HOST, dst_access=vk.Access.HOST_READ))
        commands.set_event(done)
        commands.wait_event(go, vk.MemoryBarrier(src_stage=vk.PipelineStage.HOST, src_access=vk.Access.HOST_WRITE))
        job.record(commands, buffer, k=2)
    fence = device.queue.submit(commands)
    while not done.is_set:
        pass
    buffer.map(np.uint32)[:] ^= 0x55
    go.set()
    fence.wait()
    return buffer, stirred(stirred(noise(64), 1) ^ 0x55, 2)


def a_full_ring(device, job):
    commands = job(buffer := words(device, noise(32)))
    for _ in range(40):
        device.queue.submit(commands)
    device.wait_idle()
    return buffer, stirred(noise(32), 1, 40)


def eviction(device, job):
    buffers = [words(device, noise(MIB // 4 + 1024, seed), memory=LOCAL) for seed in range(5)]
    for buffer in buffers * 2:
        device.queue.submit(job(buffer, groups=2)).wait()
    assert device.counters()["paging.bytes_out"] > 2 * MIB
    expected = noise(MIB // 4 + 1024)
    expected[:64] = stirred(expected[:64], 1, 2)
    device.queue.submit(copy(buffers[0], result := words(device, 0 * expected))).wait()
    return result, expected


def managed_memory(device, job):
    buffer = device.create_buffer(data=noise(64), usage=ANY_USAGE, managed=True)
    device.queue.submit(job(buffer)).wait()
    buffer.map(np.uint32)[5] = 0
    device.queue.submit(job(buffer)).wait()
    return buffer, stirred(stirred(noise(64), 1) * (np.arange(64) != 5), 1)


def reused_memory(device, job):
    with words(device, noise(64)) as old:
        device.queue.submit(job(old)).wait()
        place = old.memory._allocation.physical
    new = device.create_buffer(size=256, usage=ANY_USAGE)  # Nothing but its having been freed makes it zero.
    assert new.memory._allocation.physical == place
    device.queue.submit(job(new, k=9)).wait()
    return new, np.full(64, 9)


def switches_of_mode(device, job):
    buffer = words(device, noise(64))
    for _ in range(3):
        device.queue.submit(job(buffer))
        device.timed = not device.timed
    return buffer, stirred(noise(64), 1, 3)


PROGRAMS = [
    updates_between_frames,
    frames_in_flight,
    queues_and_a_host_signal,
    events_inside_a_submission,
    a_full_ring,
    eviction,
    managed_memory,
    reused_memory,
    switches_of_mode,
]
SMALL = {"memory.vram_mib": 4, "scheduler.ring_kib": 1}


def in_replay(replay, place, count):
    return replay.gpu.memory.bytes[place:][: 4 * count].view(np.uint32)


@BOTH_MODES
@pytest.mark.parametrize("program", PROGRAMS)
def test_a_replay_leaves_what_the_program_did(path, glsl, program, timed):
    with vk.Device(capture=path, timed=timed, settings=SMALL, hazards="ignore") as device:
        buffer, expected = program(device, Job(device, glsl))
        assert np.array_equal(buffer.map(np.uint32), expected)
        place = buffer.memory._allocation.physical
    for replays_timed in (False, True):
        assert np.array_equal(in_replay(replayed(path, timed=replays_timed), place, len(expected)), expected)


@pytest.mark.parametrize(
    ("program", "timed"),
    [
        *((each, False) for each in (updates_between_frames, frames_in_flight, eviction)),
        *((each, True) for each in (frames_in_flight, queues_and_a_host_signal, a_full_ring, eviction)),
    ],
)
def test_a_timed_replay_has_the_cycles_of_the_timed_program(path, glsl, program, timed):
    with vk.Device(capture=path, timed=timed, settings=SMALL, hazards="ignore") as device:
        program(device, Job(device, glsl))
    with vk.Device(timed=True, settings=SMALL, hazards="ignore") as device:
        program(device, Job(device, glsl))
        assert replayed(path, timed=True).counters == hardware_counters(device)


def test_a_write_while_another_thread_runs_the_gpu_is_the_hosts(path, glsl):
    def write_elsewhere(event):
        if event.name == "packet" and "Dispatch" in event.detail:
            thread = threading.Thread(target=lambda: mapped.__setitem__(slice(32, None), noise(32, 1)))
            thread.start()
            thread.join()

    with vk.Device(capture=path, tracer=vk.Tracer(write_elsewhere, layers="hw")) as device:
        buffer, job = words(device, noise(64)), Job(device, glsl)
        mapped, place = buffer.map(np.uint32), buffer.memory._allocation.physical
        device.queue.submit(job(buffer, groups=1)).wait()
        expected = contents(buffer)
    assert np.array_equal(expected, [*stirred(noise(64)[:32], 1), *noise(32, 1)])
    assert np.array_equal(in_replay(replayed(path), place, 64), expected)


@BOTH_MODES
@pytest.mark.parametrize(
    ("body", "reason"),
    [(ENDLESS, "hang in the shader core"), ("Word(pointer).value = k;", "write page fault .* at address 0x7000000")],
)
def test_a_lost_device_is_captured_and_its_replay_is_lost(path, glsl, body, reason, timed):
    settings = {"shader.instruction_budget": 10_000}
    with (
        pytest.raises(vk.DeviceLostError, match=reason),
        vk.Device(capture=path, timed=timed, settings=settings) as device,
    ):
        with device.create_command_buffer(label="frame").record() as commands, commands.debug_label("doomed"):
            Job(device, glsl, body).record(commands, words(device, np.zeros(32)), pointer=0x7000000)
        device.queue.submit(commands).wait()
    for replays_timed in (False, True):
        replay = Replay(read_capture(path), timed=replays_timed)
        with pytest.raises(vk.DeviceLostError, match=rf"{reason}.*\(dispatch 'doomed' in CommandBuffer 'frame'\)"):
            replay.run()
        assert replay.counters["command.packets"] > 0


@BOTH_MODES
def test_work_that_would_take_days_ends_at_the_time_limit(path, glsl, timed):
    with (
        pytest.raises(vk.DeviceLostError),
        vk.Device(capture=path, settings={"shader.instruction_budget": 999}) as device,
    ):
        device.queue.submit(Job(device, glsl, ENDLESS)(words(device, np.zeros(32)))).wait()
    with pytest.raises(vk.DeviceLostError, match=r"ran for 0\.2 seconds"):
        replayed(path, {"shader.instruction_budget": 1 << 40}, timed=timed, time_limit=0.2)


@pytest.mark.parametrize("gpu", PROFILES)
def test_with_no_mark_the_picture_is_the_last_passes_resolved_colour_though_it_has_been_freed(path, glsl, gpu):
    with vk.Device(capture=path, gpu=gpu) as device:
        studio = Studio(device, glsl)
        attachments = attachment(vk.Format.D32_SFLOAT, samples=4), attachment(RGBA, samples=4), attachment(RGBA)
        for value in ((0.9, 0.1, 0.2, 1), (0.1, 0.5, 0.8, 1)):
            framebuffer = studio.framebuffer(
                *attachments, subpasses=[vk.Subpass(colors=[1], depth_stencil=0, resolves=[2])]
            )
            with studio.drawing(framebuffer, studio.pipeline(framebuffer)) as commands:
                paint(commands, (3.5, 2.5, 20, 27), value)
        expected, place = studio.read(framebuffer.views[2]), framebuffer.views[2].image.memory._allocation.physical
        framebuffer.views[2].image.destroy()
        device.memory_budget()
    assert place in [each.address for each in read_capture(path).log if isinstance(each, Free)]
    for timed in (False, True):
        assert len(np.unique(expected[..., 2])) > 2 and np.array_equal(replayed(path, timed=timed).picture(), expected)


def test_a_picture_of_floats_is_what_saving_it_gives(path, tmp_path):
    with vk.Device(capture=path) as device:
        texels = np.random.default_rng(0).uniform(-0.5, 1.5, (70, 9, 4)).astype(np.float16)
        texture = rhi.Renderer(device).texture(texels, format=vk.Format.R16G16B16A16_SFLOAT)
        device.mark_picture(texture.image)
        texture.save(tmp_path / "saved.png")
    assert np.array_equal(replayed(path).picture(), np.array(Image.open(tmp_path / "saved.png")))


def test_a_replays_trace_has_the_programs_labels(path):
    def labels(tracer):
        return [(each.name, each.command, each.label) for each in tracer.select(layers="hw") if each.command]

    capture_demo(path, "knot", tracer=(original := vk.Tracer()))
    replayed(path, tracer=(again := vk.Tracer()))
    assert labels(again) == labels(original) and len({each[2] for each in labels(again)}) > 4


def test_commands_are_named_through_secondary_buffers(path, glsl):
    with vk.Device(capture=path) as device:
        studio = Studio(device, glsl)
        framebuffer, inner = studio.framebuffer(), device.create_command_buffer(secondary=True, label="inner")
        with inner.record(render_pass=framebuffer.render_pass), inner.debug_label("wall"):
            inner.bind_pipeline(studio.pipeline(framebuffer))
            paint(inner)
        with studio.commands() as commands:
            with commands.render_pass(framebuffer):
                commands.execute_commands(inner)
            commands.pipeline_barrier(vk.MemoryBarrier())
    names = read_capture(path).names
    assert ("draw", "inner", "wall", "scene", "brush") in names.values()
    assert ("pipeline_barrier", "frame", "", None, None) in names.values()
    assert {"draw", "end_render_pass"} < {names[each].call for each in replayed(path).submissions[0].commands}


@pytest.mark.parametrize("gpu", PROFILES)
def test_random_frames_with_and_without_their_barriers_replay_cycle_for_cycle(path, glsl, gpu):
    with vk.Device(capture=path, gpu=gpu, timed=True, hazards="ignore") as device:
        scene = Scene(device, glsl)
        for seed in range(8):
            Frame(seed).run(scene)
        counters = hardware_counters(device)
    assert replayed(path, timed=True).counters == counters


def test_a_setting_changes_the_cycles_and_not_the_picture(path):
    pixels, usual = capture_demo(path, "knot"), replayed(path, timed=True)
    slow = replayed(path, {"cache.l2.kib": 16, "dram.latency": 5000}, timed=True)
    assert np.array_equal(slow.picture(), pixels)
    assert (
        slow.counters["cycles"] > usual.counters["cycles"] and slow.counters["l2.misses"] > usual.counters["l2.misses"]
    )
    assert [each.report for each in slow.submissions] == slow.reports


@pytest.mark.parametrize(
    ("gpu", "settings", "named"),
    [
        (None, {"shader.vector_registers": 32}, r"shader.vector_registers \(the shaders' binaries\)"),
        (None, {"cache.l2.kib": 0}, "cache.l2.kib to or from 0"),
        ("mobile", {}, r"backend.tiled \(the layouts of images\)"),
    ],
)
def test_a_setting_that_the_drivers_baked_in_is_refused_by_name(gpu, settings, named):
    with pytest.raises(vk.InputError, match=named):
        replay_profile(load_profile("desktop"), gpu, settings)


def test_every_key_that_a_driver_reads_is_fixed_or_known_to_leave_no_trace():
    root, fields = Path(vk.__file__).parent, load_profile("desktop").__dataclass_fields__
    sources = [each for layer in ("api", "umd", "kmd", "rhi") for each in (root / layer).rglob("*.py")]
    read = {name for each in sources for name in re.findall(r"profile\.(\w+)", each.read_text("utf-8"))}
    keys = {fields[name].metadata.get("key") for name in read & fields.keys()} - {None}
    for_the_host = {"clock.mhz", "host.poll_cycles", "shader.instruction_budget"}
    for_statistics = {"core.wave_slots", "core.register_step", "core.shared_bytes", "core.shared_step"}
    assert len(keys) > 20 and keys - FIXED.keys() - for_the_host - for_statistics == set()


def test_a_device_that_is_dropped_writes_its_capture(path):
    pixels = draw_demo(vk.Device(capture=path))
    gc.collect()
    assert np.array_equal(replayed(path).picture(), pixels)


def test_unchanged_memory_is_not_captured_again(path, glsl):
    with vk.Device(capture=path) as device:
        commands = Job(device, glsl)(words(device, noise(MIB // 2)), groups=1)
        for _ in range(10):
            device.queue.submit(commands).wait()
    assert 2 * MIB < sum(each.size for each in read_capture(path).log if isinstance(each, Write)) < 2.1 * MIB


def test_what_cannot_be_captured_is_refused_at_once(path):
    with pytest.raises(vk.ValidationError, match="shared Gpu"):
        vk.Device(gpu=vk.Gpu(), capture=path)
    with pytest.raises(vk.ValidationError, match="path of a file"):
        vk.Device(capture=True)
    with pytest.raises(vk.InputError, match="no folder"):
        vk.Device(capture=path / "below")
    with vk.Device(capture=path) as device, pytest.raises(vk.UnsupportedError, match="pausing"):
        device.pause()


def test_the_documented_capture_replays(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[1] / "docs/captures.md").read_text("utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert replayed("frame.vkcap").picture().shape == (256, 256, 4)
