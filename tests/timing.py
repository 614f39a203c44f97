"""Short ways to run assembly in timed mode, and to see what it cost."""

from collections import Counter

import numpy as np
import pytest

import vkemu as vk
from tests.jobs import ANY_USAGE, CONCURRENT, dotted
from vkemu.umd.compiler.interface import FIRST_PUSH_CONSTANT_WORD

BOTH_MODES = pytest.mark.parametrize("timed", [False, True], ids=["fast", "timed"])
HOST = vk.MemoryProperty.HOST_VISIBLE | vk.MemoryProperty.HOST_COHERENT
MAPPED_VRAM = HOST | vk.MemoryProperty.DEVICE_LOCAL
TO_HOST = vk.MemoryBarrier(dst_stage=vk.PipelineStage.HOST, dst_access=vk.Access.HOST_READ)
FROM_HOST = vk.MemoryBarrier(src_stage=vk.PipelineStage.HOST, src_access=vk.Access.HOST_WRITE)
BETWEEN_DISPATCHES = vk.MemoryBarrier(
    src_stage=vk.PipelineStage.COMPUTE_SHADER,
    src_access=vk.Access.NONE,
    dst_stage=vk.PipelineStage.COMPUTE_SHADER,
    dst_access=vk.Access.NONE,
)


def timed_device(gpu="desktop", validate=True, **settings):
    """A setting's dot is two underscores."""
    return vk.Device(gpu=gpu, settings=dotted(settings), timed=True, validate=validate, hazards="ignore")


def parameter(device, key):
    return device.gpu._profile.parameters()[key]


def storage(device, data, memory=MAPPED_VRAM):
    data = np.zeros(data // 4, np.uint32) if isinstance(data, int) else np.asarray(data, np.uint32)
    return device.create_buffer(data=data, usage=ANY_USAGE, memory=memory, sharing_mode=CONCURRENT)


def cost(device, *submissions):
    """What the counters gain. Each submission is commands, or a queue and its commands."""
    before = device.counters()
    for each in submissions:
        queue, commands = each if isinstance(each, tuple) else (device.queue, each)
        queue.submit(commands)
    device.wait_idle()
    return Counter({name: total - before.get(name, 0) for name, total in device.counters().items()})


class Loop:
    """Runs `body` a given number of times. s0 is the buffer, v0 starts as 0, and v1 as 4 times the invocation."""

    def __init__(self, device, body, lanes=32, directives="", before=""):
        text = f"""
            .workgroup_size {lanes} 1 1
            .binding 0 0 storage_buffer 1 written
            .push_bytes 4
            {directives}
            load_user s0, 0
            load_user s1, {FIRST_PUSH_CONSTANT_WORD}
            load_system s2, group_x
            load_system s3, wave
            imul s2, s2, {lanes // 32}
            iadd s2, s2, s3
            shl s2, s2, 5
            lane_index v1
            iadd v1, v1, s2
            shl v1, v1, 2
            mov v0, 0
            mov s4, 0
            {before}
            again:
            {body}
            isub s1, s1, 1
            jump_nonzero s1, again
            end"""
        self.device, self.pipeline = device, device.create_compute_pipeline(device.create_shader_module(assembly=text))

    def record(self, commands, buffer, turns=1, groups=1):
        commands.bind_pipeline(self.pipeline)
        commands.bind_descriptor_sets(
            self.device.create_descriptor_set(self.pipeline.layout.set_layouts[0], {0: buffer})
        )
        commands.push_constants(np.uint32([turns]))
        commands.dispatch(groups)

    def commands(self, buffer=None, turns=1, groups=1):
        with self.device.create_command_buffer().record() as commands:
            self.record(commands, buffer or storage(self.device, 4096), turns, groups)
        return commands

    def __call__(self, *arguments, **options):
        return cost(self.device, self.commands(*arguments, **options))

    def cycles_per_turn(self, buffer=None, turns=64, groups=1):
        """From the difference between two runs, which takes out the start and the cold misses."""
        _, short, long = (self(buffer, each, groups)["cycles"] for each in (turns, turns, 2 * turns))
        return (long - short) / turns
