"""Submission: checked buffers, rings, doorbells, engines and interrupts."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import vkemu as vk
from tests.jobs import ENDLESS, LOCAL, Job, copy, events, holding_tracer, noise, stirred, traced_device, words
from vkemu.hw.spec import packets, transfer_packets
from vkemu.kmd.context import Context
from vkemu.kmd.memory_manager import MemoryManager
from vkemu.kmd.residency import Residency

Family = vk.QueueFamily


def test_a_submission_is_checked_then_paged_for_then_put_in_the_ring(glsl):
    with traced_device(memory__vram_mib=4) as (device, tracer):
        first, _ = (words(device, noise(500_000), name, memory=LOCAL) for name in ("first", "second"))
        third = words(device, noise(500_000), "third", memory=LOCAL)
        commands = Job(device, glsl)(first)
        tracer.events.clear()
        device.queue.submit(commands).wait()
        steps = [
            "check 7 packets",
            "evict 'second'",
            "paging buffer CopyBuffer",
            "paging buffer WriteEntries",
            "page in 'first'",
            "paging buffer InvalidateTlbs",
            r"ring 1\+\S+ WaitFence",
            r"ring 1\+\S+ RunBuffer",
            "doorbell of ring 1",
            "fence submission 4",
        ]
        trace = "\n".join(f"{each.name} {each.detail}" for each in list(tracer.events) if each.layer == "kmd")
        assert re.search("(?s:.*)".join(steps), trace) and third.memory.bytes_in_vram


def test_submit_returns_before_the_work_is_done():
    """The listener holds the hardware's thread at its first packet, so this needs no clock."""
    release = threading.Event()
    tracer = holding_tracer(release)
    with vk.Device(tracer=tracer) as device:
        source = device.create_buffer(data=b"data", usage=vk.BufferUsage.TRANSFER_SRC)
        copy = device.create_buffer(data=b"none", usage=vk.BufferUsage.TRANSFER_DST)
        with device.create_command_buffer().record() as commands:
            commands.pipeline_barrier(vk.MemoryBarrier())
            commands.copy_buffer(source, copy)
        fence = device.queue.submit(commands)
        assert not fence.wait(0.01) and copy.map().tobytes() == b"none"
        with pytest.raises(vk.ValidationError, match="in use"):
            source.destroy()
        release.set()
        assert fence.wait() and copy.map().tobytes() == b"data"


def test_the_ring_wraps_and_a_submission_can_be_larger_than_it():
    with vk.Device(settings={"scheduler.ring_kib": 4}) as device:
        numbers, buffers = words(device, np.arange(2001)), [device.create_command_buffer() for _ in range(2000)]
        for index, commands in enumerate(buffers):
            with commands.record():
                commands.copy_buffer(numbers, numbers, size=4, src_offset=4 * index, dst_offset=4 * index + 4)
                commands.pipeline_barrier(vk.MemoryBarrier())
        device.queue.submit(*buffers[:1000])
        for commands in buffers[1000:]:
            device.queue.submit(commands)
        device.queue.wait_idle()
        assert not numbers.map().any()


def test_a_full_ring_holds_the_submitter_back(glsl):
    is_full = threading.Event()
    tracer = vk.Tracer(lambda event: event.name == "ring full" and is_full.set())
    with vk.Device(settings={"scheduler.ring_kib": 1}, tracer=tracer) as device, ThreadPoolExecutor() as pool:
        gate, buffer, job = device.create_semaphore(timeline=True), words(device, noise(32)), Job(device, glsl)
        device.queue.submit(wait=(gate, 1))
        submitting = pool.submit(lambda: [device.queue.submit(job(buffer, k)) for k in range(100)])
        assert is_full.wait(60) and not submitting.done()
        gate.signal(1)
        submitting.result()[-1].wait()
        expected = noise(32)
        for k in range(100):
            expected = stirred(expected, k)
        assert np.array_equal(buffer.map(np.uint32), expected)


def test_raw_packets_run_as_objects_or_as_bytes(device):
    buffer = words(device, np.zeros(4))
    fill = transfer_packets.FillBuffer(address=buffer.device_address, length=8, value=7)
    device.queue.submit_packets([fill]).wait()
    move = transfer_packets.CopyBuffer(source=buffer.device_address, destination=buffer.device_address + 12, length=4)
    device.transfer_queue.submit_packets(move.encode()).wait()
    assert buffer.map(np.uint32).tolist() == [7, 7, 0, 7]


BAD_PACKETS = {
    "SignalFence is privileged": ([packets.SignalFence(address=0, value=1)], "privileged packet"),
    "WriteEntries is privileged": ([packets.WriteEntries()], "privileged packet"),
    "at byte 8, InvalidateTlbs is privileged": ([packets.WaitIdle(), packets.InvalidateTlbs()], "privileged packet"),
    "RunBuffer belongs in a ring": ([packets.RunBuffer()], "illegal packet"),
    "no packet has opcode 0x0": (bytes(8), "illegal packet"),
    "cut short after 24 bytes": (transfer_packets.CopyBuffer().encode()[:-8], "illegal packet"),
    "the compute engine cannot run Draw": ([packets.Draw()], "illegal packet"),
    "not in one allocation": ([packets.CallBuffer(address=64, length=8)], "read page fault"),
}


@pytest.mark.parametrize("refusal", BAD_PACKETS)
def test_the_kernel_refuses_bad_packets_and_so_does_the_hardware(device, refusal):
    data, fault = BAD_PACKETS[refusal]
    with pytest.raises(vk.ValidationError, match=refusal):
        device.compute_queue.submit_packets(data)
    assert device.compute_queue.submit().wait()
    with pytest.raises(vk.DeviceLostError, match=fault):
        device.create_queue(Family.COMPUTE, user_mode=True).submit_packets(data).wait()


@pytest.mark.parametrize("place", [0, 63, 64, 300, 999])
def test_a_bad_packet_is_found_anywhere_among_many(device, place):
    """The good ones have its bytes in their fields."""
    bad = packets.InvalidateTlbs().encode()
    good = [packets.WaitIdle(), transfer_packets.FillBuffer(address=int.from_bytes(bad, "little"), value=0x0A0A0A0A)]
    data = [good[each].encode() for each in np.random.default_rng(place).integers(0, 2, 999)]
    data.insert(place, bad)
    with pytest.raises(vk.ValidationError, match=f"at byte {len(b''.join(data[:place]))}, InvalidateTlbs is"):
        device.queue.submit_packets(b"".join(data))


def test_a_user_mode_ring_cannot_hold_privileged_packets(device):
    queue = device.create_queue(user_mode=True)
    queue._ring.ring.push([packets.SignalFence(address=1 << 32, value=1)])
    with pytest.raises(vk.DeviceLostError, match="privileged packet"):
        queue.submit().wait()


def test_a_queue_names_the_command_that_its_engine_cannot_run(device, glsl):
    with pytest.raises(vk.ValidationError, match=r"cannot take bind_pipeline in CommandBuffer 'job'.*copy engine"):
        device.transfer_queue.submit(Job(device, glsl)(words(device, [0])))


def test_a_user_mode_queue_submits_with_no_call_to_the_kernel_driver(glsl, monkeypatch):
    with traced_device() as (device, tracer):
        queue, buffer = device.create_queue(user_mode=True, polled=True), words(device, noise(64))
        commands, done = Job(device, glsl)(buffer, 5), device.create_semaphore(timeline=True)
        tracer.events.clear()
        with monkeypatch.context() as patch:
            for kind in (Context, MemoryManager, Residency):
                for name in [name for name, member in vars(kind).items() if callable(member) and name[0] != "_"]:
                    patch.delattr(kind, name)
            fence = queue.submit(commands)
            while not fence._has_arrived():
                pass
        assert np.array_equal(buffer.map(np.uint32), stirred(noise(64), 5))
        assert events(tracer, "umd", "doorbell") and not [each for each in list(tracer.events) if each.layer == "kmd"]
        queue.submit(commands, signal=(done, 1))
        assert done.wait(1) and np.array_equal(buffer.map(np.uint32), stirred(noise(64), 5, 2))


@pytest.mark.parametrize("polled", [False, True])
def test_completion_comes_by_interrupt_or_by_polling(glsl, polled):
    with traced_device() as (device, tracer):
        buffer = words(device, noise(64))
        assert device.create_queue(polled=polled).submit(Job(device, glsl)(buffer)).wait()
        assert np.array_equal(buffer.map(np.uint32), stirred(noise(64), 1))
        assert len(events(tracer, "hw", "interrupt")) == (not polled)


@pytest.mark.parametrize("busy", [Family.GRAPHICS, Family.COMPUTE])
def test_the_other_engines_go_on_while_one_is_busy(glsl, busy):
    """The shader spins until the two other engines have done their work."""
    with vk.Device(settings={"shader.instruction_budget": 1 << 40}) as device:
        flag, value = words(device, [0, 0]), words(device, [(0x12345 - 3) // 3])
        spinning, other = device.create_queue(busy), device.create_queue(1 - busy)
        fence, computed = spinning.submit(Job(device, glsl, ENDLESS)(flag)), device.create_semaphore()
        while not flag.map(np.uint32)[1]:
            assert not fence.wait(0.001)
        other.submit(Job(device, glsl)(value, 3 + 0x12345 % 3), signal=computed)
        device.transfer_queue.submit(copy(value, flag), wait=computed)
        assert fence.wait(60)


def test_several_threads_record_and_submit_at_once(device, glsl):
    job, queues = Job(device, glsl), [device.queue, device.compute_queue]

    def work(seed):
        buffer, expected = words(device, noise(256, seed)), noise(256, seed)
        for k in range(60):
            fence, expected = queues[seed % 2].submit(job(buffer, k)), stirred(expected, k)
        return fence.wait() and np.array_equal(buffer.map(np.uint32), expected)

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(work, range(6)))


def test_a_queue_can_be_destroyed_once_it_is_idle(device):
    queue, gate = device.create_queue(label="extra"), device.create_semaphore(timeline=True)
    fence = queue.submit(wait=(gate, 1))
    with pytest.raises(vk.ValidationError, match="in use"):
        queue.destroy()
    gate.signal(1)
    fence.wait()
    queue.destroy()
    with pytest.raises(vk.ValidationError, match="'extra' has been destroyed"):
        queue.submit()
    assert device.queue.submit().wait() and fence.is_signaled


@pytest.mark.parametrize("user_mode", [False, True])
def test_a_destroyed_queue_gives_its_ring_back_while_its_fences_live(device, user_mode):
    commands, fences, budgets = copy(words(device, [1]), words(device, [2])), [], []
    for _ in range(4):
        with device.create_queue(user_mode=user_mode) as queue:
            fences.append(queue.submit(commands))
            queue.wait_idle()
        budgets.append(device.memory_budget()[1])
    assert len(set(budgets)) == 1 and all(each.is_signaled for each in fences)


@pytest.mark.parametrize(("options", "message"), [({"gpu": None}, "profile's name"), ({"settings": 3}, "a dict")])
def test_a_gpu_of_the_wrong_type_is_named(options, message):
    with pytest.raises(vk.InputError, match=message):
        vk.Device(**options)
