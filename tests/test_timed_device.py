"""Timed mode as the host sees it: when the GPU runs, changing the mode, faults, paging and long runs."""

import _thread
import json
import mmap
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import vkemu as vk
from tests.commands import run_cli
from tests.jobs import ENDLESS, LOCAL, MIB, Job, contents, copy, noise, stirred, words
from tests.studio import PROFILES, WHOLE, attachment, open_studio, paint, painter
from tests.timing import FROM_HOST, TO_HOST, Loop, cost, storage, timed_device
from vkemu.hw.records.hierarchy import LEDGER_PAGES
from vkemu.hw.records.timing import LOG_PAGE_BYTES, LOG_PAGES, Entry
from vkemu.hw.spec import packets, sync_packets, transfer_packets

COUNT = "iadd v0, v0, 1\n"


def test_the_gpu_runs_only_while_the_host_waits_or_asks():
    polls = []
    for pause in (0, 0.05):
        with timed_device() as device:
            buffer = storage(device, 128)
            fence = device.queue.submit(Loop(device, COUNT + "store_buffer s0, v1, v0, word").commands(buffer, 3000))
            time.sleep(pause)
            assert device.counters()["shader.waves"] == 0
            polls.append(next(count for count in range(1000) if fence.is_signaled))
            assert (buffer.map(np.uint32) == 3000).all()
    assert polls[0] == polls[1] > 5


def test_a_time_out_is_in_the_gpus_seconds():
    with timed_device(clock__mhz=1) as device:
        fence = device.queue.submit(Loop(device, COUNT * 4).commands(turns=100_000))  # Over 20 cycles for each.
        assert [fence.wait(timeout=1) for _ in range(3)] == [False, False, True]


def test_an_idle_device_changes_its_mode(glsl):
    with vk.Device() as device:
        job, buffer, cycles = Job(device, glsl), words(device, noise(4096), memory=LOCAL), []
        for timed in (False, True, False, True, True):
            device.timed = timed
            device.queue.submit(job(buffer, k=5))  # Changing the mode waits for it.
            device.wait_idle() if len(cycles) % 2 else None
            cycles.append(device.counters().get("cycles"))
        assert device.timed and cycles[0] is None and 0 < cycles[1] == cycles[2] < cycles[3]
        assert (contents(buffer) == stirred(noise(4096), 5, 5)).all()
        assert device.counters()["compute.workgroups"] == 5 * 128


def test_a_shared_gpu_has_one_mode():
    with vk.Device(gpu=(gpu := vk.Gpu())) as one, vk.Device(gpu=gpu) as other:
        with pytest.raises(vk.ValidationError, match="Give timed=True to the Gpu"):
            vk.Device(gpu=gpu, timed=True)
        gate = other.create_semaphore(timeline=True)
        fence = other.queue.submit(wait=(gate, 1))
        with pytest.raises(vk.ValidationError, match="only when it is idle"):
            one.timed = True
        gate.signal(1)
        fence.wait()
        one.timed = True
        assert other.timed
    with pytest.raises(vk.ValidationError, match="timed"):
        vk.Device(timed="yes")


def test_the_host_and_the_gpu_take_turns_through_events():
    with timed_device() as device:
        first, second, third = (storage(device, np.full(64, each)) for each in (1, 2, 3))
        written, answered = device.create_event(), device.create_event()
        with device.create_command_buffer().record() as commands:
            commands.copy_buffer(first, second)
            commands.pipeline_barrier(TO_HOST)
            commands.set_event(written)
            commands.wait_event(answered, FROM_HOST)
            commands.copy_buffer(second, third)
        fence = device.queue.submit(commands)
        while not written.is_set:
            pass
        second.map(np.uint32)[:] += 6
        answered.set()
        assert fence.wait() and (third.map(np.uint32) == 7).all() and not device.counters()["memory.stale_sectors"]


def test_what_is_written_back_for_a_wait_on_the_host_is_counted():
    with timed_device() as device:
        event = device.create_event()
        with device.create_command_buffer().record() as commands:
            commands.fill_buffer(storage(device, 4096), 1)
            commands.wait_event(event, vk.MemoryBarrier(src_stage=vk.PipelineStage.HOST, src_access=vk.Access.NONE))
        fence = device.queue.submit(commands)
        assert not fence.wait(timeout=0.001)
        event.set()
        assert fence.wait() and device.counters()["dram.write_bytes"] == 4096


def test_a_wait_that_cannot_end_says_so_and_another_thread_can_end_one():
    with timed_device() as device:
        gate = device.create_semaphore(timeline=True, label="gate")
        fence = device.queue.submit(wait=(gate, 1))
        assert not fence.wait(timeout=0.01)
        if threading.active_count() == 1:
            with pytest.raises(vk.DeadlockError, match="'gate' to reach 1"):
                fence.wait()
        (timer := threading.Timer(0.1, gate.signal, [1])).start()
        assert fence.wait()
        timer.join()


@pytest.mark.parametrize(
    ("body", "word"), [(ENDLESS, "hang"), ("words[i] = 1; Word(pointer).value = 1;", "write page fault")]
)
def test_a_fault_loses_one_device_and_leaves_nothing_in_the_caches(glsl, body, word):
    gpu = vk.Gpu(settings={"shader.instruction_budget": 100_000}, timed=True)
    with vk.Device(gpu=gpu) as bystander:
        kept = words(bystander, noise(4096))
        fence = bystander.compute_queue.submit(Job(bystander, glsl)(kept, k=3, turns=50))
        with vk.Device(gpu=gpu) as guilty, pytest.raises(vk.DeviceLostError, match=word):
            buffer = words(guilty, np.zeros(1 << 14), memory=LOCAL)
            guilty.queue.submit(Job(guilty, glsl)(buffer), Job(guilty, glsl, body)(buffer, pointer=1 << 38)).wait()
        fresh = bystander.create_buffer(size=MIB, usage=vk.BufferUsage.TRANSFER_SRC, memory=LOCAL)
        assert fence.wait() and not contents(fresh).any()
        assert (kept.map(np.uint32) == stirred(noise(4096), 3, 50)).all()


@pytest.mark.parametrize(
    "packet",
    [
        sync_packets.PostValue(address=1 << 38, holds=sync_packets.Hold.NOTHING),
        sync_packets.Drain(stages=255, holds=9),
        transfer_packets.CopyBuffer(source=0, destination=-64, length=1 << 50),
        packets.CopyValue(source=8, destination=8, condition=0, length=8),
        packets.WaitValue(address=3, value=1),
    ],
    ids=lambda packet: type(packet).__name__,
)
def test_a_bad_packet_loses_the_device(packet):
    with timed_device() as device, pytest.raises(vk.DeviceLostError, match=r"page fault|illegal"):
        device.queue.submit_packets([packet]).wait()


def test_closing_stops_a_wave_that_another_thread_is_waiting_for(glsl):
    with timed_device(shader__instruction_budget=1 << 40) as device:
        device.queue.submit(copy(*(words(device, noise(MIB)) for _ in range(2))))
        fence = device.compute_queue.submit(Job(device, glsl, ENDLESS)(words(device, [0] * 32)))
        (timer := threading.Timer(0.5, device.close)).start()
        with pytest.raises(vk.DeviceLostError, match="closed"):
            fence.wait()
        timer.join()


@pytest.mark.usefixtures("default_ctrl_c")
def test_ctrl_c_stops_the_clock_and_a_later_wait_goes_on():
    with timed_device() as device:
        loop = Loop(device, COUNT)
        loop()
        fence = device.queue.submit(loop.commands(turns=2000, groups=60_000))
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.2, _thread.interrupt_main).start()
            fence.wait()
        device.gpu._kernel.gpu.timeline.wait_until_stopped()
        started = device.counters()["compute.workgroups"]
        assert not fence.wait(timeout=1e-4) and started < device.counters()["compute.workgroups"] < 60_000


def test_raw_packets_are_ordered_by_wait_idle_and_not_without_it():
    for between, expected in (([packets.WaitIdle()], 7), ([], 0)):
        with timed_device() as device:
            middle, last = (storage(device, 256) for _ in range(2))
            fill = transfer_packets.FillBuffer(address=middle.device_address, length=256, value=7)
            onward = transfer_packets.CopyBuffer(
                source=middle.device_address, destination=last.device_address, length=256
            )
            device.queue.submit_packets([fill, *between, onward]).wait()
            assert (last.map(np.uint32) == expected).all()


def test_managed_pages_move_under_running_work_and_their_faults_take_time(glsl):
    with timed_device(memory__vram_mib=4, memory__prefetch_pages=0) as device:
        data, job = noise(6 * MIB // 4), Job(device, glsl, lanes=256)
        buffer = words(device, data, managed=True)
        counted = cost(device, job(buffer, k=1), job(buffer, k=1))
        assert (buffer.map(np.uint32) == stirred(data, 1, 2)).all()
    assert counted["paging.bytes_out"] > 0 and counted["memory.stale_sectors"] == 0
    assert counted["cycles"] > (counted["paging.bytes_in"] + counted["paging.bytes_out"]) / 6


def test_eviction_waits_for_the_work_that_was_promised_its_memory(glsl):
    with timed_device(memory__vram_mib=8) as device:
        job, data = Job(device, glsl, lanes=256), [noise(3 * MIB // 4, seed) for seed in range(3)]
        buffers = [words(device, each, memory=LOCAL) for each in data]
        assert cost(device, *(job(each, k=9) for each in buffers))["paging.bytes_out"] > 0
        assert all((contents(buffer) == stirred(each, 9)).all() for buffer, each in zip(buffers, data, strict=True))


@pytest.mark.parametrize(("preemption", "overtakes"), [("workgroup", True), ("submission", False)])
def test_an_urgent_queue_overtakes_a_dispatch_where_the_profile_lets_it(preemption, overtakes):
    with timed_device(scheduler__preemption=preemption, core__count=1) as device:
        loop, urgent = Loop(device, COUNT * 8), device.create_queue(priority=1)
        long, short = device.queue.submit(loop.commands(turns=20, groups=4000)), urgent.submit(loop.commands())
        assert device.wait_any([long, short]) == overtakes
        device.wait_idle()
        assert device.counters()["compute.workgroups"] == 4001
        assert device.counters()["scheduler.preemptions"] >= overtakes


def test_copied_bytes_use_up_a_time_slice():
    """A slice is one copy, so the short submission waits for few of the long one's."""
    with timed_device(scheduler__time_slice=MIB // 128) as device:
        source, other = storage(device, MIB), device.create_queue()
        with device.create_command_buffer().record() as commands:
            for _ in range(6):
                commands.copy_buffer(source, storage(device, MIB))
        long, short = device.queue.submit(commands), other.submit(copy(source, storage(device, MIB)))
        assert device.wait_any([long, short]) == 1 and device.counters()["scheduler.preemptions"]


SLOW_PIXELS = painter("color = given; for (int i = 0; i < 200; i++) color = sqrt(color * color);")


def two_passes(studio, barrier, instances=1500, *, is_split=False):
    """The first is all pixel work, and the second all vertex work."""
    first, second = (studio.framebuffer(attachment()) for _ in range(2))
    slow, plain, before = studio.pipeline(first, SLOW_PIXELS), studio.pipeline(second), studio.device.counters()
    with studio.commands() as commands:
        with commands.render_pass(first):
            commands.bind_pipeline(slow)
            paint(commands, WHOLE, 2)
        if is_split:
            commands.set_event(event := studio.device.create_event(), barrier)
            commands.wait_event(event, barrier)
        else:
            commands.pipeline_barrier(barrier)
        with commands.render_pass(second):
            commands.bind_pipeline(plain)
            paint(commands, WHOLE, 3)
            commands.push_constants(np.float32([-9, -9, 1, 1]))
            commands.draw(6, instance_count=instances)
    cycles = studio.device.counters()["cycles"] - before["cycles"]
    assert (studio.read(first.views[0]) == 2).all() and (studio.read(second.views[0]) == 3).all()
    return cycles


@pytest.mark.parametrize(("gpu", "overlaps"), [("mobile", True), ("desktop", False)])
@pytest.mark.parametrize("is_split", [False, True])
def test_only_a_tiler_shades_vertices_behind_a_barrier_between_fragment_stages(glsl, gpu, overlaps, is_split):
    stages = vk.PipelineStage
    barriers = [
        vk.MemoryBarrier(src_stage=stages.COLOR_ATTACHMENT_OUTPUT, dst_stage=each)
        for each in (stages.FRAGMENT_SHADER, stages.VERTEX_SHADER)
    ]
    with open_studio(glsl, gpu, timed=True) as studio:
        two_passes(studio, barriers[0])
        pixels_alone, narrow, wide = (
            two_passes(studio, barriers[1], 1),
            *(two_passes(studio, each, is_split=is_split) for each in barriers),
        )
    assert (wide - narrow) / (wide - pixels_alone) == pytest.approx(int(overlaps), abs=0.2)


@pytest.mark.parametrize("kib", [1, 64, 16384])
def test_passes_that_overlap_share_the_parameter_buffer(glsl, kib):
    with open_studio(glsl, "mobile", timed=True, settings={"tile.parameter_kib": kib}) as studio:
        framebuffers = [studio.framebuffer(attachment()) for _ in range(5)]
        pipeline = studio.pipeline(
            framebuffers[0], blend=vk.Blend(src_color=vk.BlendFactor.ONE, dst_color=vk.BlendFactor.ONE)
        )
        with studio.commands() as commands:
            for number, each in enumerate(framebuffers, 1):
                with commands.render_pass(each):
                    commands.bind_pipeline(pipeline)
                    for _ in range(150):
                        paint(commands, (0, 0, 4 * number, 8), number)
        for number, each in enumerate(framebuffers, 1):
            assert studio.read(each.views[0]).sum() == 150 * number * 32 * number


@pytest.mark.parametrize("body", [COUNT, COUNT + "barrier\n"])
def test_a_log_longer_than_its_pool_is_replayed_in_pieces(body):
    with timed_device() as device:
        loop, turns = (
            Loop(device, body, lanes=64),
            LOG_PAGES * LOG_PAGE_BYTES // Entry.SIZE // (1 + ("barrier" in body)) * 2 // 3,
        )
        expected, counted = loop.cycles_per_turn(turns=1000), loop(turns=turns)
        assert device.gpu._kernel.gpu.timeline.model.fields["log_pages_used"] == 0
    assert counted["scheduler.issued_waves"] == counted["shader.wave_instructions"]
    assert 0.95 < counted["cycles"] / turns / expected < 2  # The second wave starts late.


def test_more_memory_than_the_ledger_covers_is_copied_rightly():
    with timed_device() as device:
        data = np.arange(LEDGER_PAGES * 4096 // 4 * 5 // 8, dtype=np.uint32)
        source, target = storage(device, data), storage(device, data.nbytes)
        assert cost(device, copy(source, target))["dram.write_bytes"] == data.nbytes
        assert (target.map(np.uint32) == data).all()


def test_a_long_run_keeps_no_more_than_a_short_one():
    with timed_device() as device:
        commands, timeline = (
            Loop(device, "store_buffer s0, v1, v0, word").commands(groups=8),
            device.gpu._kernel.gpu.timeline,
        )
        marks = []
        for _ in range(2):
            for _ in range(150):
                device.queue.submit(commands).wait()
            (ring,), model = timeline.rings.values(), timeline.model.fields
            kept = (
                len(ring.jobs),
                len(timeline.reports),
                len(device._driver.context.reports),
                ring.books.fields["count"],
            )
            marks.append((*kept, model["log_pages_ever_used"], model["ledger"]["page_count"]))
    assert marks[0] == marks[1]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux takes pages back")
@pytest.mark.parametrize("leave", [vk.Device.close, lambda device: setattr(device, "timed", False)])
def test_leaving_timed_mode_frees_the_ledger(leave):
    def resident():
        return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE

    gpu = vk.Gpu(timed=True)
    for _ in range(2):
        with vk.Device(gpu=gpu) as device:
            device.timed, data = True, noise(4 * MIB)
            source, target = storage(device, data), storage(device, 16 * MIB)
            cost(device, copy(source, target))
            assert (target.map(np.uint32) == data).all()
            before = resident()
            leave(device)
            assert before - resident() > 64 * MIB


@pytest.mark.parametrize("gpu", PROFILES)
def test_the_command_line_gives_the_same_counters_twice(gpu, tmp_path):
    for name in ("one", "two"):
        options = "--timed", "--gpu", gpu, "--size", "64x64", "--counters", f"{name}.json"
        assert run_cli("demo", "triangle", *options, cwd=tmp_path).returncode == 0
    counted = json.loads((tmp_path / "one.json").read_text())
    assert counted == json.loads((tmp_path / "two.json").read_text())
    assert min(counted[each] for each in ("cycles", "dram.write_bytes", "barrier.stall_cycles")) > 0


def test_a_query_that_the_host_finds_available_has_its_new_count(glsl):
    """The second use counts nothing, so only the reset can have replaced the first one's count."""
    with open_studio(glsl, timed=True) as studio:
        device, framebuffer = studio.device, studio.framebuffer()
        pool, slow = device.create_query_pool(vk.QueryType.OCCLUSION, 1), Loop(device, COUNT)
        for place, expected in (((0, 0, 4, 4), 16), ((0, 0, 0, 0), 0)):
            ended = device.create_event()
            with device.create_command_buffer().record() as commands:
                commands.reset_query_pool(pool)
                with commands.render_pass(framebuffer), commands.query(pool, 0):
                    commands.bind_pipeline(studio.pipeline(framebuffer))
                    paint(commands, place)
                commands.set_event(ended)
                slow.record(commands, storage(device, 128), turns=10_000)
            fence = device.queue.submit(commands)
            while not ended.is_set:
                pass
            assert pool.get_results(flags=vk.QueryResult.TYPE_64).tolist() == [[expected]] and not fence.is_signaled
            fence.wait()
