"""Whatever a program does to a paused GPU, it neither hangs nor loses data."""

import gc
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import vkemu as vk
from tests.jobs import ENDLESS, LOCAL, MIB, Job, contents, copy, noise, stirred, words
from tests.test_stepping import triangles
from tests.timing import BOTH_MODES
from vkemu.hw.spec import transfer_packets
from vkemu.kmd import pause

COUNT = 3 * MIB // 4  # Words. Only one such buffer fits in 4 MiB of VRAM.


def until(condition):
    for _ in range(60_000):
        if condition():
            return
        time.sleep(0.001)
    raise AssertionError("it never happened")


@pytest.fixture
def bystander():
    """As a notebook has. With one about, an ordinary wait cannot tell that it would never end."""
    done = threading.Event()
    thread = threading.Thread(target=done.wait)
    thread.start()
    yield
    done.set()
    thread.join()


@BOTH_MODES
@pytest.mark.usefixtures("bystander")
def test_a_wait_for_a_paused_gpu_is_a_deadlock(timed):
    with vk.Device(timed=timed, settings={"scheduler.ring_kib": 4}) as device:
        frame, target = triangles(device)
        with device.pause():
            for wait in (frame.submit().wait, device.wait_idle, target.read):
                with pytest.raises(vk.DeadlockError, match="paused: step it, or resume it"):
                    wait()
            with pytest.raises(vk.DeadlockError, match=r"room in the ring.*paused"):
                for _ in range(1000):
                    device.queue.submit()
        assert target.read()[24, 24, :3].any()


@BOTH_MODES
def test_another_thread_waits_for_the_steps(timed):
    with vk.Device(timed=timed) as device, device.pause() as gpu:
        fence, results = device.queue.submit(), []
        thread = threading.Thread(target=lambda: results.append(fence.wait()))
        thread.start()
        thread.join(0.15)
        assert not results and gpu.step().packet == "SignalFence"
        thread.join(60)
        assert results == [True]


@BOTH_MODES
def test_pausing_work_that_is_under_way_loses_none(glsl, timed):
    with vk.Device(timed=timed) as device:
        data, job = words(device, noise(1024)), Job(device, glsl)
        with device.create_command_buffer().record() as commands:
            for k in range(40):
                job.record(commands, data, k=k, turns=20)
        fence = device.queue.submit(commands)
        thread = threading.Thread(target=fence.wait)
        thread.start()
        for _ in range(20):
            with device.pause() as gpu:
                before = gpu.rings, device.counters(), data.map().tobytes()
                assert timed or before[0][0].state != "busy"
                time.sleep(0.002)
                assert (gpu.rings, device.counters(), data.map().tobytes()) == before
                gpu.step()
            time.sleep(0.0005)
        thread.join(60)
        expected = noise(1024)
        for k in range(40):
            expected = stirred(expected, k, 20)
        assert not thread.is_alive() and np.array_equal(data.map(np.uint32), expected)


@BOTH_MODES
def test_memory_is_evicted_between_steps(timed):
    with vk.Device(timed=timed, settings={"memory.vram_mib": 4}) as device:
        first, second = (words(device, noise(COUNT, seed), memory=LOCAL) for seed in range(2))
        results = [words(device, np.zeros(64)) for _ in range(4)]
        before = device.counters()["paging.bytes_out"]
        with device.pause() as gpu:
            for source, result in zip([first, second] * 2, results, strict=True):
                with device.create_command_buffer().record() as commands:
                    commands.copy_buffer(source, result, size=256)
                device.queue.submit(commands)
                assert gpu.step()
            assert device.counters()["paging.bytes_out"] >= before + 6 * MIB
            list(gpu.steps())
            device.wait_idle()
        for index, result in enumerate(results):
            assert np.array_equal(result.map(np.uint32), noise(COUNT, index % 2)[:64])


@BOTH_MODES
def test_a_fault_is_raised_by_its_step(timed):
    with vk.Device(timed=timed) as device, device.pause() as gpu:
        device.queue.submit_packets([transfer_packets.FillBuffer(address=1 << 40, length=4, value=1)])
        assert gpu.step().packet == "RunBuffer"
        for _ in range(2):
            with pytest.raises(vk.DeviceLostError, match="write page fault"):
                gpu.step()
        assert gpu.rings[0].state == "lost" and "0 of 1 submissions" in repr(gpu)


@BOTH_MODES
def test_a_hang_is_raised_by_a_step(glsl, timed):
    with vk.Device(timed=timed, settings={"shader.instruction_budget": 10_000}) as device, device.pause() as gpu:
        device.queue.submit(Job(device, glsl, ENDLESS)(words(device, noise(32))))
        with pytest.raises(vk.DeviceLostError, match=r"hang.*dispatch"):
            gpu.step_until(packet="SignalFence")


@BOTH_MODES
@pytest.mark.parametrize("leaver", ["the debugger's", "the other", "dropped"])
def test_a_device_of_a_shared_gpu_can_close_in_mid_pass(timed, leaver):
    shared = vk.Gpu(timed=timed)
    devices = [vk.Device(gpu=shared) for _ in range(2)]
    work = [triangles(each) for each in devices]
    work[0][0].submit().wait()
    expected, gpu = work[0][1].read(), devices[0].pause()
    with pytest.raises(vk.ValidationError, match="another device has paused"):
        devices[1].pause()
    gone = int(leaver == "the other")
    work[gone][0].submit()
    assert gpu.step_until(packet="Draw").label == "turn 0" and len(gpu.rings) == 2
    frame, target = work[1 - gone]
    frame.submit()
    if leaver == "dropped":
        del devices[0], work[0], gpu
        gc.collect()
        until(lambda: not devices[0].is_paused)
    else:
        devices[gone].close()
        if gone:
            assert gpu.step_until(packet="SignalFence") and len(gpu.rings) == 1
            gpu.resume()
        else:
            with pytest.raises(vk.DeviceLostError, match="closed"):
                gpu.step()
    assert np.array_equal(target.read(), expected)
    for each in devices:
        each.close()


@BOTH_MODES
@pytest.mark.usefixtures("default_ctrl_c")
@pytest.mark.parametrize("then", ["step", "close"])
def test_ctrl_c_in_a_step_loses_no_packet(glsl, monkeypatch, timed, then):
    with vk.Device(timed=timed, settings={"shader.instruction_budget": 1 << 40}) as device, device.pause() as gpu:
        data = words(device, noise(32))
        job = Job(device, glsl) if then == "step" else Job(device, glsl, ENDLESS)
        device.queue.submit(job(data, turns=20_000))
        gpu.step_until(command="push_constants")
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            port, write = device.gpu._kernel.gpu.debug, device.gpu._kernel.gpu.debug.write_register
            patch.setattr(port, "write_register", lambda *given: (write(*given), signal.raise_signal(signal.SIGINT)))
            gpu.step()
        if then == "step":
            assert gpu.step().packet == "Dispatch" and gpu.step_until(packet="SignalFence")
            assert np.array_equal(data.map(np.uint32), stirred(noise(32), 1, 20_000))
        else:
            device.close()
            assert not device.is_paused


@pytest.mark.usefixtures("default_ctrl_c")
def test_ctrl_c_in_pause_leaves_the_gpu_running(device, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(pause, "_poll", lambda _: signal.raise_signal(signal.SIGINT))
        device.pause()
    assert not device.is_paused and device.queue.submit().wait()


def test_a_debugger_lasts_for_one_pause(device):
    gpu, again = device.pause(), device.pause()
    fence = device.queue.submit()
    assert again.step().packet == "SignalFence" and gpu.step() is None and fence.is_signaled
    with pytest.raises(vk.ValidationError, match="while it is paused"):
        device.timed = True
    gpu.resume()
    with device.pause():
        again.resume()
        assert device.is_paused and "resumed" in repr(gpu)
        with pytest.raises(vk.ValidationError, match="has been resumed"):
            again.step()
    data = words(device, noise(8))
    assert np.array_equal(contents(data), noise(8))


@BOTH_MODES
def test_a_listener_cannot_step(timed):
    def listen(event):
        if (event.layer, event.name) == ("hw", "packet"):
            try:
                gpu.step()
            except vk.ValidationError as error:
                refusals.append(str(error))

    refusals = []
    with vk.Device(timed=timed, tracer=vk.Tracer(listen)) as device, device.pause() as gpu:
        device.queue.submit(copy(words(device, [1]), words(device, [0])))
        assert len(list(gpu.steps())) == len(refusals) > 2 and "listener cannot" in refusals[0]


def test_the_interpreter_can_exit_in_mid_pass():
    program = """
import vkemu as vk
from vkemu import rhi
kept = []
for timed in (False, True):
    renderer = rhi.Renderer(vk.Device(timed=timed))
    kept.append(renderer.device.pause())
    renderer.render_pass(renderer.target((16, 16))).submit()
    print(kept[-1].step_until(packet="BeginPass").packet)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=600)
    assert (done.returncode, done.stdout.split(), done.stderr) == (0, ["BeginPass"] * 2, "")
