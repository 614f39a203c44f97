"""Fences, semaphores, events, ownership transfers, and waits that cannot end."""

import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import vkemu as vk
from tests.imaging import FLOATS, Layout, Usage, buffer_of, read_back
from tests.jobs import Job, copy, events, noise, stirred, traced_device, words
from tests.studio import WHOLE, attachment, paint
from vkemu.hw.gpu import Gpu as Chip
from vkemu.hw.spec.rings import EngineKind

Family = vk.QueueFamily


@pytest.fixture
def job(device, glsl):
    return Job(device, glsl)


@pytest.mark.parametrize("higher", [2, 1 << 63])
def test_a_signal_that_is_overtaken_does_not_lower_a_timeline(monkeypatch, higher):
    overtaken, interrupt = threading.Event(), Chip.interrupt

    def hold_the_copy_engine(chip, cause, ring):
        interrupt(chip, cause, ring)
        if ring.engine is EngineKind.COPY:
            overtaken.wait(30)

    monkeypatch.setattr(Chip, "interrupt", hold_the_copy_engine)
    with vk.Device() as device:
        line, binary = device.create_semaphore(timeline=True), device.create_semaphore()
        first = device.transfer_queue.submit(signal=[binary, (line, 1)])
        assert device.compute_queue.submit(wait=binary, signal=(line, higher)).wait()
        overtaken.set()
        assert first.wait() and line.value == higher


def test_binary_semaphores_chain_three_engines_again_and_again(device, job):
    first, second = words(device, noise(4096)), words(device, np.zeros(4096))
    a, b, c = (device.create_semaphore() for _ in range(3))
    expected = noise(4096)
    device.queue.submit(signal=c)
    for k in range(20):
        device.queue.submit(job(first, k, 9), wait=c, signal=a)
        device.transfer_queue.submit(copy(first, second), wait=a, signal=b)
        fence = device.compute_queue.submit(job(second, 7), copy(second, first), wait=b, signal=c)
        expected = stirred(stirred(expected, k, 9), 7)
    assert fence.wait() and np.array_equal(first.map(np.uint32), expected)


@pytest.mark.parametrize("base", [0, (1 << 63) - 2, (1 << 64) - 5])
def test_a_timeline_orders_work_that_is_submitted_backwards(device, job, base):
    line, buffer = device.create_semaphore(timeline=True, initial_value=base), words(device, noise(64))
    queues = device.queue, device.compute_queue, device.create_queue(user_mode=True)
    for step in (3, 2, 1):
        queues[step - 1].submit(job(buffer, step), wait=(line, base + step), signal=(line, base + step + 1))
    assert not line.wait(base + 1, 0.02) and np.array_equal(buffer.map(np.uint32), noise(64))
    line.signal(base + 1)
    assert line.wait(base + 4) and line.value == base + 4
    assert np.array_equal(buffer.map(np.uint32), stirred(stirred(stirred(noise(64), 1), 2), 3))


def test_what_a_semaphore_shows_to_be_done_is_free_again(device, job):
    line, buffer = device.create_semaphore(timeline=True), words(device, noise(32))
    commands = device.create_command_buffer()
    for step in range(1, 300):
        with commands.record():
            job.record(commands, buffer)
        device.queue.submit(commands, signal=(line, step))
        while line.value < step:
            pass
    assert np.array_equal(buffer.map(np.uint32), stirred(noise(32), 1, 299))


def test_waiting_for_any_and_for_all(device):
    one, other = (device.create_semaphore(timeline=True) for _ in range(2))
    fence = device.queue.submit(wait=(one, 5))
    goals = [fence, (one, 5), (other, 2)]
    assert device.wait_any(goals, 0) is None and not device.wait_all(goals, 0.01)
    device.compute_queue.submit(signal=(other, 3))
    assert device.wait_any(goals) == 2 and not fence.is_signaled and not device.queue.wait_idle(0)
    threading.Timer(0.1, one.signal, [5]).start()
    assert device.wait_all(goals) and fence.is_signaled


def test_the_host_and_commands_set_and_wait_for_events(job, device):
    go, halfway, buffer = device.create_event(), device.create_event(), words(device, noise(32))
    with device.create_command_buffer().record() as commands:
        job.record(commands, buffer, 1)
        commands.set_event(halfway)
        commands.wait_event(go, vk.MemoryBarrier())
        job.record(commands, buffer, 2)
        commands.reset_event(go)
    fence = device.queue.submit(commands)
    while not halfway.is_set:
        pass
    assert not fence.wait(0.02) and np.array_equal(buffer.map(np.uint32), stirred(noise(32), 1))
    go.set()
    assert fence.wait() and not go.is_set
    assert np.array_equal(buffer.map(np.uint32), stirred(stirred(noise(32), 1), 2))


def test_a_wait_for_an_event_changes_layouts_and_can_be_inside_a_pass(studio):
    framebuffer = studio.framebuffer(attachment(final_layout=Layout.COLOR_ATTACHMENT_OPTIMAL))
    (view,), event = framebuffer.views, studio.device.create_event()
    with studio.commands() as commands:
        commands.set_event(event)
        with commands.render_pass(framebuffer):
            commands.bind_pipeline(studio.pipeline(framebuffer))
            commands.wait_event(event)
            paint(commands, WHOLE, 6)
        layouts = {"old_layout": Layout.COLOR_ATTACHMENT_OPTIMAL, "new_layout": Layout.TRANSFER_SRC_OPTIMAL}
        commands.wait_event(event, vk.ImageBarrier(view.image, **layouts))
    assert (studio.read(view) == 6).all()


def handed_over(device, barrier, before, after):
    """The release on the transfer family, and the acquire on the graphics one."""
    with device.create_command_buffer(family=Family.TRANSFER).record() as release:
        before(release)
        release.pipeline_barrier(barrier)
    with device.create_command_buffer(family=Family.GRAPHICS).record() as acquire:
        acquire.pipeline_barrier(barrier)
        after(acquire)
    return release, acquire


HANDOVER = {"src_queue_family": Family.TRANSFER, "dst_queue_family": Family.GRAPHICS}


@pytest.mark.parametrize("backwards", [False, True])
def test_an_image_changes_its_owner_and_its_layout_once(backwards):
    with traced_device() as (device, tracer):
        texels, line = np.float32(noise(4 * 64).reshape(8, 8, 4)), device.create_semaphore(timeline=True)
        image = device.create_image(size=(8, 8), format=FLOATS, usage=Usage.TRANSFER_SRC | Usage.TRANSFER_DST)

        def upload(commands):
            fresh = {"old_layout": Layout.UNDEFINED, "new_layout": Layout.TRANSFER_DST_OPTIMAL}
            commands.pipeline_barrier(vk.ImageBarrier(image, **fresh))
            commands.copy_buffer_to_image(buffer_of(device, texels), image)

        layouts = {"old_layout": Layout.TRANSFER_DST_OPTIMAL, "new_layout": Layout.TRANSFER_SRC_OPTIMAL}
        release, acquire = handed_over(device, vk.ImageBarrier(image, **layouts, **HANDOVER), upload, lambda _: None)
        steps = [
            lambda: device.transfer_queue.submit(release, signal=(line, 1)),
            lambda: device.queue.submit(acquire, wait=(line, 1)),
        ]
        for step in reversed(steps) if backwards else steps:
            step()
        assert np.array_equal(read_back(image, texels), texels)
        names = [each.split()[0] for each in events(tracer, "umd", "release", "acquire", "transition")]
        assert names == ["transition", "release", "transition", "acquire"]


def test_ownership_goes_by_range_and_only_reading_needs_it(device):
    shared = words(device, np.zeros(8), "shared", sharing_mode=vk.SharingMode.EXCLUSIVE)
    result, barrier = words(device, np.zeros(8)), vk.BufferBarrier(shared, size=16, **HANDOVER)
    release, acquire = handed_over(
        device,
        barrier,
        lambda commands: commands.fill_buffer(shared, 3),
        lambda c: c.copy_buffer(shared, result, size=16),
    )
    with pytest.raises(vk.ValidationError, match=r"acquires Buffer 'shared' .* has not released"):
        device.queue.submit(acquire)
    device.transfer_queue.submit(release).wait()
    with pytest.raises(vk.ValidationError, match=r"released to QueueFamily.GRAPHICS"):
        device.transfer_queue.submit(copy(shared, result))
    device.queue.submit(acquire).wait()
    with pytest.raises(vk.ValidationError, match=r"reads Buffer 'shared' on QueueFamily.GRAPHICS, but .*TRANSFER owns"):
        device.queue.submit(copy(shared, result))
    device.queue.submit(copy(result, shared), copy(shared, result)).wait()
    assert result.map(np.uint32).tolist() == [3] * 4 + [0] * 4


def test_a_mistake_in_work_that_waits_is_reported_by_the_call_that_lets_it_run(device):
    image = device.create_image(size=(8, 8), format=FLOATS, usage=Usage.TRANSFER_DST, label="unready")
    with device.create_command_buffer().record() as commands:
        commands.clear_color_image(image, (0, 0, 0, 0))
    line = device.create_semaphore(timeline=True)
    fence = device.queue.submit(commands, wait=(line, 1))
    with pytest.raises(vk.ValidationError, match=r"signal was done.*'unready' in ImageLayout.TRANSFER_DST"):
        line.signal(1)
    assert fence.wait()


def twice(device, binary, line):
    device.queue.submit(signal=binary)
    device.queue.submit(signal=binary)


def overtake(device, binary, line):
    device.queue.submit(wait=(line, 6), signal=(line, 8))
    line.signal(9)


MISTAKES = {
    "no signal of it has been submitted": lambda device, binary, line: device.queue.submit(wait=binary),
    "nothing has waited": twice,
    "is at 5 already": lambda device, binary, line: line.signal(5),
    "has yet to signal Semaphore 'line' to 8": overtake,
    "will be at 7 before": lambda device, binary, line: device.queue.submit(wait=(line, 7), signal=(line, 6)),
    r"Give it as \(semaphore, value\)": lambda device, binary, line: device.queue.submit(signal=line),
    "Give it alone": lambda device, binary, line: device.queue.submit(signal=[(binary, 1)]),
    "only queues can use it": lambda device, binary, line: device.wait_all([binary]),
    "whole number": lambda device, binary, line: line.signal(-1),
    "list of semaphores": lambda device, binary, line: device.queue.submit(wait=3),
    "timeout must be": lambda device, binary, line: line.wait(9, "soon"),
    "must be a finite number": lambda device, binary, line: line.wait(9, np.zeros(2)),
    "list is empty": lambda device, binary, line: device.wait_any([]),
    "queue of its own family": lambda device, *_: device.queue.submit(
        copy(words(device, [0]), words(device, [0]), family=Family.COMPUTE)
    ),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named_and_leaves_the_device_usable(device, message):
    line = device.create_semaphore(timeline=True, initial_value=5, label="line")
    with pytest.raises(vk.ValidationError, match=message):
        MISTAKES[message](device, device.create_semaphore(), line)
    assert device.compute_queue.submit().wait()


def run_program(text):
    """Alone in a process, because any other thread might yet end a wait."""
    start = "import vkemu as vk\ndevice = vk.Device(settings={'scheduler.ring_kib': 1})\n"
    start += "a, b = (device.create_semaphore(timeline=True, label=name) for name in 'ab')\n"
    command = [sys.executable, "-c", start + text]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def test_a_wait_that_can_never_end_says_who_waits_for_what():
    program = """
def attempt(action):
    try:
        action()
    except vk.DeadlockError as error:
        print(error)
attempt(lambda: a.wait(1))
event = device.create_event(label="go")
with device.create_command_buffer().record() as commands:
    commands.wait_event(event)
device.transfer_queue.submit(commands)
device.compute_queue.submit(wait=(b, 2), signal=(a, 2))
fence = device.queue.submit(wait=(a, 1), signal=(b, 2))
attempt(fence.wait)
attempt(lambda: [device.queue.submit() for _ in range(100)])
a.signal(1), event.set(), device.wait_idle()
print(a.value, b.value)
"""
    idle, circle, full, values = run_program(program).communicate(timeout=200)[0].splitlines()
    assert "host is waiting for Semaphore 'a' to reach 1 (it is at 0). Every queue is idle." in idle
    assert "Queue 'graphics' is waiting for Semaphore 'a' to reach 1" in circle
    assert "Queue 'compute' is waiting for Semaphore 'b' to reach 2" in circle
    assert "Queue 'transfer' is waiting for DeviceEvent 'go' to be set" in circle
    assert "waiting for room in the ring of Queue 'graphics'" in full and values == "2 2"


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_with_another_thread_alive_a_stuck_wait_warns_and_answers_ctrl_c():
    process = run_program(
        "import signal, threading\nsignal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "threading.Thread(target=threading.Event().wait, daemon=True).start()\ndevice.queue.submit(wait=(a, 3)).wait()"
    )
    assert "only another thread can end this wait" in process.stdout.readline()
    process.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt\nThe host is waiting for Fence" in process.communicate(timeout=60)[0]


def test_closing_a_device_ends_its_waits(device):
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(device.create_semaphore(timeline=True).wait, 1)
        device.close()
        with pytest.raises(vk.DeviceLostError, match="closed"):
            waiting.result()


@pytest.mark.parametrize("by_host", [False, True])
def test_work_that_was_put_aside_is_counted_before_another_thread_can_follow_it(device, monkeypatch, by_host):
    """The other thread comes as soon as the lock is free, and sees the work finish."""
    image = device.create_image(size=(8, 8), format=FLOATS, usage=Usage.TRANSFER_DST)
    with device.create_command_buffer().record() as prepare:
        prepare.pipeline_barrier(
            vk.ImageBarrier(image, old_layout=vk.ImageLayout.UNDEFINED, new_layout=vk.ImageLayout.GENERAL)
        )
    with device.create_command_buffer().record() as clear:
        clear.clear_color_image(image, (0, 0, 0, 0))
    line, other, release = device.create_semaphore(timeline=True), device.create_queue(), device._order.release
    prepared, followed = device.queue.submit(prepare, wait=(line, 1)), []

    def follow():
        if is_free := device._order.lock.acquire(blocking=False):
            device._order.lock.release()
        return is_free and prepared.wait() and other.submit(clear).wait()

    def release_late(call):
        monkeypatch.undo()
        with ThreadPoolExecutor() as pool:
            followed.append(pool.submit(follow).result())
        release(call)

    monkeypatch.setattr(device._order, "release", release_late)
    line.signal(1) if by_host else device.compute_queue.submit(signal=(line, 1))
    assert followed == [True] or follow()


def test_what_the_host_has_written_needs_no_transfer(device):
    staging, result = words(device, [1, 2], sharing_mode=vk.SharingMode.EXCLUSIVE), words(device, [0, 0])
    for value, queue in enumerate([device.queue, device.transfer_queue, device.queue]):
        staging.map(np.uint32)[:] = value
        queue.submit(copy(staging, result)).wait()
        assert result.map(np.uint32).tolist() == [value] * 2
    device.queue.submit(copy(result, staging)).wait()
    staging.write(np.uint32([7]))
    with pytest.raises(vk.ValidationError, match="GRAPHICS owns"):
        device.transfer_queue.submit(copy(staging, result))
    staging.write(np.uint32([8]), 4)
    device.transfer_queue.submit(copy(staging, result)).wait()
    assert result.map(np.uint32).tolist() == [7, 8]
