"""Random commands and barriers, against a search for Vulkan's dependency chains. It shares no code with vkemu."""

import random
from typing import NamedTuple

import numpy as np
import pytest

import vkemu as vk
from tests.jobs import words

WORDS = 16
STAGES = ["DRAW_INDIRECT", "COMPUTE_SHADER", "COPY", "CLEAR"]
NAMED = {name: {name} for name in [*STAGES, "TOP_OF_PIPE", "BOTTOM_OF_PIPE"]}
NAMED |= {"ALL_TRANSFER": {"COPY", "CLEAR"}, "ALL_COMMANDS": set(NAMED)}
ORDER = {("DRAW_INDIRECT", "COMPUTE_SHADER")} | {(each, each) for each in NAMED}
ORDER |= {pair for each in NAMED["ALL_COMMANDS"] for pair in (("TOP_OF_PIPE", each), (each, "BOTTOM_OF_PIPE"))}
WRITES, READS = (
    {"TRANSFER_WRITE", "SHADER_STORAGE_WRITE"},
    {"TRANSFER_READ", "SHADER_STORAGE_READ", "INDIRECT_COMMAND_READ"},
)
ACCESSES = {name: {name} for name in sorted(WRITES | READS)} | {
    "MEMORY_READ": READS,
    "MEMORY_WRITE": WRITES,
    "NONE": set(),
}
ACCESSES |= {"SHADER_READ": {"SHADER_STORAGE_READ"}, "SHADER_WRITE": {"SHADER_STORAGE_WRITE"}}


class Use(NamedTuple):
    stage: str
    access: str
    part: range


class Barrier(NamedTuple):
    source: str
    source_access: str
    destination: str
    destination_access: str
    part: range

    def waits_for(self, stage):
        return any((stage, each) in ORDER for each in NAMED[self.source])

    def held_back(self):
        return {later for earlier, later in ORDER if earlier in NAMED[self.destination]}


def is_ordered(first, barriers, second, word):
    """Tries every chain. A state is the stages that a chain holds back, and whether it has flushed the write."""
    states = {(frozenset([first.stage]), False)}
    for each in barriers:
        for stages, is_flushed in list(states):
            if any(map(each.waits_for, stages)):
                covers = word in each.part
                is_flushed |= (
                    covers and first.stage in NAMED[each.source] and first.access in ACCESSES[each.source_access]
                )
                shows = (
                    covers
                    and second.stage in NAMED[each.destination]
                    and second.access in ACCESSES[each.destination_access]
                )
                if (is_flushed and shows) if first.access in WRITES else second.stage in each.held_back():
                    return True
                states.add((frozenset(each.held_back()), is_flushed))
    return False


def is_hazard(history, use):
    for word in use.part:
        uses = [(index, each) for index, each in enumerate(history) if isinstance(each, Use) and word in each.part]
        last_write = max((index for index, each in uses if each.access in WRITES), default=-1)
        reads = [(index, each) for index, each in uses if index > last_write]
        rivals = reads if reads and use.access in WRITES else [pair for pair in uses if pair[0] == last_write]
        for index, each in rivals:
            if not is_ordered(each, [step for step in history[index:] if isinstance(step, Barrier)], use, word):
                return True
    return False


@pytest.mark.parametrize("seed", range(12))
def test_the_validator_agrees_with_the_search(glsl, seed):
    pick, history, verdicts = random.Random(seed).choice, [], []
    with vk.Device(hazards="raise") as device:
        buffer = words(device, np.zeros(WORDS))
        reader, writer, idle = (
            device.create_compute_pipeline(device.create_shader_module(glsl("comp", text)))
            for text in (
                "layout(binding = 0) buffer B { uint b; }; shared uint s; void main() { s = b; }",
                "layout(binding = 0) buffer B { uint b; }; void main() { b = 0; }",
                "void main() {}",
            )
        )

        def dispatch(commands, pipeline, offset, size):
            commands.bind_pipeline(pipeline)
            bound = {0: vk.BufferRange(buffer, offset, size)}
            commands.bind_descriptor_sets(device.create_descriptor_set(pipeline.layout.set_layouts[0], bound))
            commands.dispatch(1)

        actions = {
            ("CLEAR", "TRANSFER_WRITE"): lambda c, at, size: c.fill_buffer(buffer, 0, offset=at, size=size),
            ("COPY", "TRANSFER_WRITE"): lambda c, at, size: c.copy_buffer(
                words(device, np.zeros(size // 4)), buffer, dst_offset=at
            ),
            ("COPY", "TRANSFER_READ"): lambda c, at, size: c.copy_buffer(
                buffer, words(device, np.zeros(WORDS)), src_offset=at, size=size
            ),
            ("COMPUTE_SHADER", "SHADER_STORAGE_READ"): lambda c, at, size: dispatch(c, reader, at, size),
            ("COMPUTE_SHADER", "SHADER_STORAGE_WRITE"): lambda c, at, size: dispatch(c, writer, at, size),
            ("DRAW_INDIRECT", "INDIRECT_COMMAND_READ"): lambda c, at, _: (
                c.bind_pipeline(idle),
                c.dispatch_indirect(buffer, offset=at),
            ),
        }
        for _ in range(300):
            start = pick(range(0, WORDS, 4))
            part = range(start, pick(range(start + 4, WORDS + 1, 4)))
            with device.create_command_buffer().record() as commands:
                if pick([0, 1, 1]):
                    stages, accesses = [*NAMED, "ALL_COMMANDS"], [*ACCESSES, *["MEMORY_READ", "MEMORY_WRITE"] * 4]
                    step = Barrier(
                        pick(stages), pick(accesses), pick(stages), pick(accesses), pick([part, range(WORDS)])
                    )
                    masks = {"src_stage": vk.PipelineStage[step.source], "src_access": vk.Access[step.source_access]}
                    masks |= {
                        "dst_stage": vk.PipelineStage[step.destination],
                        "dst_access": vk.Access[step.destination_access],
                    }
                    ranged = vk.BufferBarrier(buffer, offset=4 * start, size=4 * len(part), **masks)
                    commands.pipeline_barrier(ranged if step.part is part else vk.MemoryBarrier(**masks))
                else:
                    stage, access = pick(list(actions))
                    step = Use(stage, access, part[:3] if stage == "DRAW_INDIRECT" else part)
                    actions[stage, access](commands, 4 * start, 4 * len(part))
            try:
                device.queue.submit(commands)
                is_refused = False
            except vk.HazardError:
                is_refused = True
            if isinstance(step, Use):
                assert is_refused == is_hazard(history, step), (history[-12:], step)
                verdicts.append(is_refused)
            history += [] if is_refused else [step]
    assert 10 < sum(verdicts) < len(verdicts) - 10
