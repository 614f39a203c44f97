"""Long and random use of the kernel driver loses no byte, never deadlocks, and leaks nothing."""

import gc
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import vkemu as vk
from tests.jobs import ENDLESS, LOCAL, Job, contents, copy, noise, stirred, words
from vkemu.hw.spec.transfer_packets import CopyBuffer

KINDS = [{"memory": LOCAL}] * 3 + [{"managed": True}, {}, {"memory": LOCAL | vk.MemoryProperty.HOST_VISIBLE}]


class Program:
    """A device that does random things, beside a model of what its buffers should hold."""

    def __init__(self, gpu, glsl, random):
        self.gpu, self.glsl, self.random, self.losses, self.moved = gpu, glsl, random, 0, 0
        self.start()

    def start(self):
        device = self.device = vk.Device(gpu=self.gpu, priority=int(self.random.integers(2)))
        self.queues = [device.queue, device.compute_queue, device.create_queue(user_mode=True, polled=True)]
        self.job, self.line = Job(device, self.glsl), device.create_semaphore(timeline=True)
        self.model, self.step = {}, 0

    def pick(self, choices):
        return list(choices)[self.random.integers(len(choices))]

    def submit(self, queue, commands):
        self.step += 1
        queue.submit(commands, wait=(self.line, self.step - 1), signal=(self.line, self.step))

    def allocate(self):
        data = noise(int(self.random.choice([1000, 50_000, 300_000, 550_000])), int(self.random.integers(1000)))
        buffer = words(self.device, data, **self.pick(KINDS))
        buffer.memory.priority, self.model[buffer] = self.pick([0.2, 0.5, 0.5, 0.8]), data

    def drop(self):
        del self.model[self.pick(self.model)]

    def compute(self):
        buffer, k = self.pick(self.model), int(self.random.integers(99))
        self.submit(self.pick(self.queues), self.job(buffer, k, groups=30))
        self.model[buffer] = np.concatenate([stirred(self.model[buffer][:960], k), self.model[buffer][960:]])

    def transfer(self):
        source, destination = sorted((self.pick(self.model) for _ in range(2)), key=lambda each: each.size)
        if source is not destination:
            self.submit(self.device.transfer_queue, copy(source, destination))
            self.model[destination] = np.concatenate([self.model[source], self.model[destination][source.size // 4 :]])

    def prefetch(self):
        if (memory := self.pick(self.model).memory).managed:
            memory.prefetch()

    def verify(self, buffers=None):
        assert self.line.wait(self.step, 120)
        for buffer in buffers or [self.pick(self.model)]:
            is_mapped = buffer.memory._is_visible and self.random.random() < 0.7
            assert np.array_equal(buffer.map(np.uint32) if is_mapped else contents(buffer), self.model[buffer])

    def crash(self):
        """With other work of its own in flight."""
        with pytest.raises(vk.DeviceLostError, match=r"hang|page fault"):
            if self.random.random() < 0.5:
                endless = Job(self.device, self.glsl, ENDLESS)(words(self.device, [0, 0]))
                self.pick(self.queues).submit(endless).wait(120)
            self.pick(self.queues).submit_packets([CopyBuffer(length=4)]).wait(120)
        self.losses += 1
        self.stop()
        self.start()

    def stop(self):
        self.moved += self.device.counters()["paging.bytes_out"]
        self.device.close()

    def run(self, steps):
        actions = [self.compute] * 12 + [self.transfer] * 6 + [self.verify, self.prefetch] * 3 + [self.drop] * 2
        for _ in range(steps):
            self.pick([self.allocate] if len(self.model) < 6 else [*actions, self.crash])()
        self.verify(list(self.model))
        self.stop()


@pytest.mark.parametrize("seed", range(4))
def test_random_allocation_eviction_submission_and_faults(glsl, seed):
    settings = {"memory.vram_mib": 6, "shader.instruction_budget": 50_000, "scheduler.time_slice": 300}
    gpu = vk.Gpu(("desktop", "legacy")[seed % 2], settings=settings | {"scheduler.ring_kib": 1})
    programs = [Program(gpu, glsl, np.random.default_rng([seed, index])) for index in range(3)]
    Job(programs[0].device, glsl, ENDLESS)  # The fixture is not for threads to race in.
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda each: each.run(200), programs))
    assert sum(each.losses for each in programs) > 3 and sum(each.moved for each in programs) > 20 << 20
    del programs
    gc.collect()
    with vk.Device(gpu=gpu) as device:
        for heap, (budget, _) in zip(device.memory_heaps, device.memory_budget(), strict=True):
            assert budget > heap.size - (200 << 10)


LEAKS = """
import gc, os, threading, numpy as np, vkemu as vk
from tests.jobs import LOCAL, contents, copy, noise, words

def state():
    gc.collect(), gc.collect()  # The first runs finalisers, which let go of more.
    device.memory_budget()
    gc.collect()
    mib = int(open("/proc/self/statm").read().split()[1]) >> 8
    return mib, len(os.listdir("/proc/self/task")), len(gc.get_objects())

def submit(count):
    for _ in range(count):
        step = line.value + 1
        device.transfer_queue.submit(copy(one, other), signal=(line, step))
        device.queue.submit(wait=(line, step)).wait()

def make_devices(count, gpu):
    for _ in range(count):
        with vk.Device(gpu=gpu) as made:
            contents(words(made, noise(300_000), managed=True))
            made.compute_queue.submit(copy(words(made, noise(300_000), memory=LOCAL), words(made, noise(300_000))))

device = vk.Device()
one, other, line = words(device, [1]), words(device, [2]), device.create_semaphore(timeline=True)
alone, sharing = (lambda count, gpu=gpu: make_devices(count, gpu) for gpu in ("desktop", device.gpu))
for action, count in (submit, 5000), (alone, 100), (sharing, 100):
    action(count // 10)
    before = state()
    action(count)
    print(*(after - before for before, after in zip(before, state())))
"""


def test_many_submissions_and_devices_leak_no_memory_or_threads():
    lines = subprocess.run(
        [sys.executable, "-c", LEAKS], capture_output=True, text=True, check=True
    ).stdout.splitlines()
    assert len(lines) == 3
    for mib, threads, objects in (map(int, line.split()) for line in lines):
        assert mib < 24 and threads == 0 and objects < 500
