"""Words a hazard: the two commands, what is missing between them, and the code that would supply it."""

from enum import Flag
from typing import NamedTuple

from vkemu.api.hazards.barrier_log import Lack
from vkemu.api.hazards.history import Record
from vkemu.api.hazards.steps import Order
from vkemu.umd.barriers import COLOR_ACCESSES, DEPTH_ACCESSES
from vkemu.umd.vk import Access, PipelineStage

_HOST = int(PipelineStage.HOST)
_IN_PLACE = COLOR_ACCESSES | DEPTH_ACCESSES | Access.INPUT_ATTACHMENT_READ  # These keep to a fragment's own pixel.


class Hazard(NamedTuple):
    earlier: Record
    later: Record
    stages: int  # Where the later access may happen.
    lack: Lack | None  # None if they are on different queues, or one is the host's and it has not waited.

    @property
    def identity(self) -> tuple[object, ...]:
        """The same for a mistake that each frame records anew."""
        return tuple((each.stage, each.access, each.actor.partition("(")[2].partition(" ")[0]) for each in self[:2])

    def __str__(self) -> str:
        earlier, later = self.earlier, self.later
        kind = f"{'write' if later.writes else 'read'} after {'write' if earlier.writes else 'read'}"
        shared = "it" if earlier.target == later.target else earlier.target
        cause = f"{self.lack.value.capitalize()}. " if self.lack and not self._samples_its_target else ""
        return (
            f"{kind} hazard: {later.actor} {_verb(later)} {later.target}, and {earlier.actor} {_verb(earlier)} "
            f"{shared} before. {cause}{self.fix}"
        )

    @property
    def _is_in_one_subpass(self) -> bool:
        earlier, later = self.earlier, self.later
        return earlier.run == later.run and later.subpass is not None and earlier.subpass == later.subpass

    @property
    def _samples_its_target(self) -> bool:
        is_sampled = (self.earlier.access | self.later.access) & Access.SHADER_SAMPLED_READ
        return self._is_in_one_subpass and (self.earlier.actor == self.later.actor or bool(is_sampled))

    @property
    def fix(self) -> str:
        earlier, later = self.earlier, self.later
        if self.lack is None:
            if later.order is Order.DISPLAY:
                return (
                    "No barrier holds the display back. Have the present wait for a semaphore that this work signals."
                )
            if earlier.order is Order.DISPLAY:
                return "The image is not free until its acquire has signalled. Wait for that semaphore or fence."
            if later.stage == _HOST:
                return "The host has not waited for that work. Wait for its fence first."
            return (
                "They are on different queues. Give the earlier submission signal=semaphore, and the later one "
                "wait=semaphore, with semaphore = device.create_semaphore()."
            )
        if self.lack is Lack.SEMAPHORE:
            if later.inside:
                return "Give the barrier or the dependency that changes the layout a src_stage from wait_stages."
            return f"Add {flags_as_code(PipelineStage(self.stages))} to wait_stages."
        # After a read there is nothing to make visible, so the stages are enough.
        src_access, dst_access = (earlier.access, _with_companions(later.access)) if earlier.writes else (0, 0)
        source = _masks("src", earlier.stage or PipelineStage.ALL_COMMANDS, src_access)
        destination = _masks("dst", self.stages, dst_access)
        both, accesses = f"{source}, {destination}", earlier.access | later.access
        if self._samples_its_target:
            return "A draw cannot sample what it renders to. Sample a copy, or read it as an input attachment."
        if self.lack is Lack.EVENT:
            return f"Give both set_event and wait_event a barrier with {source}."
        if later.inside:
            return f"Give the barrier or the dependency that changes the layout {source}."
        if earlier.inside and earlier.order is Order.LOAD and earlier.run == later.run and later.subpass:
            return f"Give the dependency that changes the layout {destination}."
        if earlier.run == later.run and earlier.subpass and later.subpass and earlier.subpass[0] == later.subpass[0]:
            by_region = f"by_region={self._is_in_one_subpass or Access(accesses) in _IN_PLACE}"
            dependency = f"vk.SubpassDependency({earlier.subpass[1]}, {later.subpass[1]}, {both}, {by_region})"
            if earlier.subpass != later.subpass:
                return f"Give the pass {dependency}"
            return f"Give the pass {dependency}, and record between them: {_barrier(both)}"
        place = "after the write" if later.stage == _HOST else "before the pass" if later.subpass else "between them"
        return f"Record {place}: {_barrier(both)}"


def _with_companions(access: int) -> int:
    """A pass that loads goes on to write, and a shader that stores may load too, as may a build."""
    if access & Access.ACCELERATION_STRUCTURE_WRITE:
        return access | Access.ACCELERATION_STRUCTURE_READ
    if access & Access.SHADER_STORAGE_WRITE:
        return access | Access.SHADER_STORAGE_READ
    return next((each for each in (COLOR_ACCESSES, DEPTH_ACCESSES) if each & access), access)


def _verb(record: Record) -> str:
    return "changes the layout of" if record.inside else "writes" if record.writes else "reads"


def _barrier(masks: str) -> str:
    return f"commands.pipeline_barrier(vk.MemoryBarrier({masks}))"


def _masks(side: str, stages: int, accesses: int) -> str:
    return f"{side}_stage={flags_as_code(PipelineStage(stages))}, {side}_access={flags_as_code(Access(accesses))}"


def flags_as_code(flags: Flag) -> str:
    return " | ".join(f"vk.{type(flags).__name__}.{name}" for name in [each.name for each in flags] or ["NONE"])
