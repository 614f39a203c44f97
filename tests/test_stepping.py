"""Pausing and stepping: what the debugger shows, and that looking changes nothing."""

import dataclasses
import re
from pathlib import Path

import numpy as np
import pytest

import vkemu as vk
from tests.jobs import ANY_USAGE, LOCAL, Job, contents, copy, noise, stirred, words
from tests.studio import PROFILES
from tests.timing import BOTH_MODES
from vkemu import rhi
from vkemu.hw.spec import sync_packets, transfer_packets
from vkemu.hw.spec.sync_packets import Caches, Stages
from vkemu.shaders import spirv

PAGE = Path(__file__).parents[1] / "docs/stepping.md"


def triangles(device, count=3, **options):
    renderer = rhi.Renderer(device)
    target = renderer.target((48, 48), label="picture", **options)
    mesh = renderer.mesh([(0, -0.8), (-0.7, 0.4), (0.7, 0.4)], np.eye(3))
    program = renderer.program(spirv("triangle.vert"), spirv("triangle.frag"))
    frame = renderer.render_pass(target)
    for turn in range(count):
        frame.draw(program, mesh, push=np.float32([np.cos(turn), np.sin(turn), 1, 0]), label=f"turn {turn}")
    device.wait_idle()
    return frame, target


class Workload:
    """Passes on two rings of one engine, beside a dispatch and a copy that a semaphore orders."""

    def __init__(self, device, glsl):
        self.device, self.other = device, device.create_queue(label="other")
        (self.frame, self.target), (self.second, self.second_target) = triangles(device), triangles(device, 12)
        self.second.submit().wait()
        self.data, self.copied = words(device, noise(2048)), words(device, np.zeros(2048))
        self.job, self.copy = Job(device, glsl)(self.data, k=5, turns=4), copy(self.data, self.copied)
        self.line = device.create_semaphore(timeline=True)

    def submit(self):
        self.device.transfer_queue.submit(self.copy, wait=(self.line, 1))
        self.frame.submit()
        self.other.submit(self.second.commands)
        self.device.compute_queue.submit(self.job, signal=(self.line, 1))
        self.frame.submit()

    def outcome(self):
        self.device.wait_idle()
        assert np.array_equal(self.copied.map(np.uint32), stirred(noise(2048), 5, 4))
        return self.device.counters(), self.target.read().tobytes(), self.second_target.read().tobytes()


@BOTH_MODES
@pytest.mark.parametrize("profile", PROFILES)
def test_stepping_changes_no_pixel_counter_or_cycle(glsl, profile, timed):
    def run(steps):
        with vk.Device(gpu=profile, timed=timed, settings={"scheduler.time_slice": 200}) as device:
            work = Workload(device, glsl)
            if steps is None:
                work.submit()
                return work.outcome()
            before = device.counters()["command.packets"]
            with device.pause() as gpu:
                work.submit()
                taken = [repr(gpu) for _ in zip(range(steps), gpu.steps(), strict=False)]
                if len(taken) < steps:
                    assert len(taken) == device.counters()["command.packets"] - before
            return work.outcome()

    def comparable(counters, *pictures):  # Fast mode's threads race for their engine.
        return {name: total for name, total in counters.items() if timed or name != "scheduler.preemptions"}, pictures

    free = comparable(*run(None))
    assert not timed or free[0]["cycles"] > 0
    for steps in (0, 37, 70, 10_000):
        assert comparable(*run(steps)) == free, steps


@BOTH_MODES
def test_steps_are_the_packets_of_the_trace(timed):
    with vk.Device(timed=timed) as device:
        frame, _ = triangles(device)
        device.tracer = tracer = vk.Tracer()
        with device.pause() as gpu:
            frame.submit()
            steps = list(gpu.steps())
        traced = [each for each in tracer.events if (each.layer, each.name) == ("hw", "packet")]
    assert [f"{each.packet} at {each.address:#x}" for each in steps] == [e.detail.split(" in ")[0] for e in traced]
    assert [each.command or 0 for each in steps] == [each.command for each in traced]
    draws = [(each.command_name, each.label, each.fields["count"]) for each in steps if each.packet == "Draw"]
    assert draws == [("draw", f"turn {turn}", 3) for turn in range(3)]
    cycles = [each.cycle for each in steps]
    assert cycles == sorted(cycles) and cycles[0] < cycles[-1] if timed else set(cycles) == {None}
    assert dataclasses.asdict(steps[0])["queue"] == "graphics"


@BOTH_MODES
def test_a_step_runs_one_packet_and_moves_the_pointers(timed):
    with vk.Device(timed=timed) as device, device.pause() as gpu:
        buffer = words(device, np.zeros(3))
        fills = [
            transfer_packets.FillBuffer(address=buffer.device_address + 4 * i, length=4, value=7) for i in range(3)
        ]
        fence = device.queue.submit_packets(fills)
        (before,) = gpu.rings
        assert (before.state, before.read_pointer, before.buffer_address) == ("ready", 0, None)
        assert not fence.wait(0.01) and not fence.is_signaled and gpu.rings == [before]
        start = gpu.step().fields["address"]
        for done in range(3):
            (ring,) = gpu.rings
            assert (ring.buffer_address, ring.buffer_bytes_left) == (
                start + done * fills[0].SIZE,
                (3 - done) * fills[0].SIZE,
            )
            assert timed or buffer.map(np.uint32).tolist() == [7] * done + [0] * (3 - done)
            assert gpu.step().address == ring.buffer_address
        assert gpu.fences == [vk.FenceState("graphics", ring.ring, submitted=1, completed=0)]
        assert gpu.step().packet == "SignalFence" and gpu.fences[0].completed == 1 and fence.wait()
        assert buffer.map(np.uint32).tolist() == [7] * 3
        assert (gpu.rings[0].state, gpu.rings[0].read_pointer) == ("idle", before.write_pointer)
        assert gpu.step() is None


@BOTH_MODES
@pytest.mark.parametrize("user_mode", [False, True])
def test_a_stalled_ring_says_what_it_waits_for(timed, user_mode):
    with vk.Device(timed=timed) as device, device.pause() as gpu:
        line = device.create_semaphore(timeline=True, label="line")
        device.create_queue(vk.QueueFamily.COMPUTE, user_mode=user_mode, label="a\nb").submit(wait=(line, 2))
        assert gpu.step() is None
        ring = gpu.rings[1]
        assert (ring.state, ring.packet) == ("stalled", "WaitValue")
        assert ring.stalled_on == "Semaphore 'line' to reach 2 (it is at 0)" and "a\\nb" in repr(ring)
        line.signal(2)
        assert gpu.rings[1].state == "ready" and gpu.fences[1].completed == 0
        steps = list(gpu.steps())
        assert (steps[0].packet, steps[0].fields["value"], len(steps)) == ("WaitValue", 2, 2)
        assert "\n" not in str(steps[0]) + str(gpu.fences[1])


@BOTH_MODES
def test_a_secondary_buffer_shows_where_it_returns_to(timed):
    with vk.Device(timed=timed) as device, device.pause() as gpu:
        buffer = words(device, [0])
        with device.create_command_buffer(secondary=True).record() as inner, inner.debug_label("inner"):
            inner.fill_buffer(buffer, 1)
        with device.create_command_buffer().record() as outer:
            outer.execute_commands(inner)
        device.queue.submit(outer)
        call = gpu.step_until(packet="CallBuffer")
        assert gpu.rings[0].buffer_address == call.fields["address"] and gpu.rings[0].return_address > call.address
        assert gpu.step_until(command="inner").command_name == "fill_buffer"


@pytest.mark.parametrize("profile", PROFILES)
def test_dirty_lines_name_their_bytes_and_go_at_a_flush(profile):
    with vk.Device(gpu=profile, timed=True) as device:
        memory = device.allocate_memory(size=1 << 16, label="pool")
        buffer = device.create_buffer(size=1024, usage=ANY_USAGE, memory=None, label="placed")
        buffer.bind_memory(memory, 8192)
        fill = transfer_packets.FillBuffer(address=buffer.device_address + 100, length=72, value=1)
        drain = sync_packets.Drain(stages=Stages.ALL)
        with device.pause() as gpu:
            device.queue.submit_packets([fill, drain, drain, sync_packets.FlushCaches(caches=Caches.L2)])
            for _ in range(2):
                gpu.step_until(packet="Drain")
                found = [
                    (e.cache, e.resource, e.offset, e.address, e.dirty_bytes, e.dirty_sectors) for e in gpu.dirty_lines
                ]
                assert found == [
                    ("l2", "placed", 0, buffer.device_address, 28, (3,)),
                    ("l2", "placed", 128, buffer.device_address + 128, 44, (0, 1)),
                ]
            assert gpu.step().packet == "FlushCaches" and gpu.dirty_lines == []


def test_dirty_lines_of_managed_memory_are_found_in_vram():
    with vk.Device(timed=True) as device, device.pause() as gpu:
        buffer = device.create_buffer(size=1 << 18, usage=ANY_USAGE, managed=True, label="managed")
        fill = transfer_packets.FillBuffer(address=buffer.device_address + (1 << 17), length=128, value=1)
        device.queue.submit_packets([fill, sync_packets.Drain(stages=Stages.ALL)])
        gpu.step_until(packet="Drain")
        assert device.counters()["paging.faults"] == 1
        assert [(each.resource, each.offset) for each in gpu.dirty_lines] == [("managed", 1 << 17)]


def test_fast_mode_has_no_dirty_lines_even_after_timed_mode():
    with vk.Device(timed=True) as device:
        buffer = words(device, noise(64), memory=LOCAL)
        device.timed = False
        with device.pause() as gpu:
            device.queue.submit(copy(words(device, noise(64, 1)), buffer))
            assert gpu.step_until(packet="CopyBuffer") and gpu.dirty_lines == []
        assert np.array_equal(contents(buffer), noise(64, 1))


def test_step_until_takes_ids_names_labels_and_conditions(device):
    frame, _ = triangles(device, 4)
    with device.pause() as gpu:
        frame.submit()
        first = gpu.step_until(command="draw", packet="Draw")
        assert first.label == "turn 0"
        second = gpu.step_until(command="turn 1")
        assert (second.label, second.packet) == ("turn 1", "Draw")
        assert gpu.step_until(command=2 * second.command - first.command).label == "turn 2"
        assert gpu.step_until(lambda step: step.command is None).packet == "SignalFence"
        assert gpu.step_until(packet="Draw") is None
        for bad, message in [
            ({}, "give it a condition"),
            ({"condition": "Draw"}, "must be a function"),
            ({"packet": "Flush"}, "no packet 'Flush'.*FlushCaches"),
            ({"command": 1.5}, "command"),
        ]:
            with pytest.raises(vk.ValidationError, match=message):
                gpu.step_until(**bad)


@BOTH_MODES
def test_the_host_can_page_and_change_its_queues_between_any_two_packets(timed):
    with vk.Device(timed=timed) as device:
        frame, target = triangles(device, depth=True)
        frame.submit()
        expected = target.read()
        managed = device.create_buffer(size=4096, usage=ANY_USAGE, managed=True)
        with device.pause() as gpu:
            queues, steps = [], 0
            device.queue.submit(frame.commands)
            for steps, step in enumerate(gpu.steps()):
                managed.memory.prefetch()
                managed.map()
                if step.queue == "extra":
                    queues.pop(0).destroy()
                elif not queues and steps % 4 == 0:
                    queues.append(device.create_queue(vk.QueueFamily.COMPUTE, label="extra"))
                    queues[0].submit()
        assert device.counters()["paging.bytes_out"] > 4096 * steps > 4096 * 20
        assert np.array_equal(target.read(), expected) and device.stale_reads == []


def test_a_stepped_submission_is_measured():
    def measure(is_stepped):
        with vk.Device(timed=True) as device:
            frame, _ = triangles(device)
            with device.measure() as measurement:
                frame.submit()
                if is_stepped:
                    with device.pause() as gpu:
                        assert gpu.step_until(packet="SignalFence")
            return measurement.cycles

    assert measure(True) == measure(False) > 0


def test_the_documented_session_prints_what_the_page_shows(capsys):
    program, shown = re.findall(r"```\w+\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    exec(program, {})
    printed, shown = (re.sub(r"0x\w+|\d+", "N", each) for each in (capsys.readouterr().out, shown))
    assert printed.startswith(shown)
