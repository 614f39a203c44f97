"""Command buffers: dispatches, and the commands that they inherit."""

from __future__ import annotations

from collections.abc import Sequence

from vkemu.api.accesses import ResourceAccess
from vkemu.api.barrier_commands import BarrierCommands
from vkemu.api.barriers import MemoryBarrier, Visibility, stage_barrier
from vkemu.api.base import items, whole_number
from vkemu.api.buffer import Buffer
from vkemu.api.recording import command
from vkemu.api.secondary_commands import SecondaryCommands
from vkemu.api.structure_commands import StructureCommands
from vkemu.api.submission_order import Summary
from vkemu.api.transfer_commands import TransferCommands
from vkemu.errors import ValidationError
from vkemu.hw.spec.limits import MAX_GROUP_COUNT
from vkemu.umd.vk import PipelineBindPoint, PipelineStage


class CommandBuffer(SecondaryCommands, StructureCommands, TransferCommands, BarrierCommands):
    """Needs no pool. Image layouts are not arguments of commands: submission checks that each is a legal one."""

    @command()
    def pipeline_barrier(self, *barriers: MemoryBarrier) -> None:
        """Inside a render pass, the subpass must depend on itself, and no layout can change."""
        (self._barrier_in_pass if self._subpass else self._barrier_outside_pass)("pipeline_barrier", barriers)

    @command()
    def barrier(self, after: PipelineStage, before: PipelineStage, visibility: Visibility = Visibility.DEVICE) -> None:
        """A `pipeline_barrier` with no access masks: later work's `before` stages wait for earlier work's `after`."""
        barriers = [stage_barrier("barrier", after, before, visibility)]
        (self._barrier_in_pass if self._subpass else self._barrier_outside_pass)("barrier", barriers)

    @command(in_pass=False)
    def dispatch(self, x: int, y: int = 1, z: int = 1, *, base: Sequence[int] | None = None) -> None:
        """Run that many workgroups. Their ids start at `base`, which is (x, y, z), or by default at 0."""
        groups = [whole_number("dispatch", "each count", each, 0, MAX_GROUP_COUNT) for each in (x, y, z)]
        firsts = [
            whole_number("dispatch", f"the base of {count} groups", first, 0, MAX_GROUP_COUNT - count)
            for first, count in zip(() if base is None else items("dispatch", "base", base, 3), groups, strict=False)
        ]
        self._accesses = self._dispatch_accesses("dispatch")
        self._encoder.dispatch(groups, base=firsts)

    @command(in_pass=False)
    def dispatch_indirect(self, buffer: Buffer, *, offset: int = 0) -> None:
        """The three counts are 32-bit words in the buffer, read when the command runs."""
        call = "dispatch_indirect"
        address, counts = self._indirect(call, buffer, offset, 12)
        self._accesses = (counts, *self._dispatch_accesses(call))
        self._encoder.dispatch(indirect=address)

    def _finish(self) -> None:
        """Submission has one thread for each queue, and recording any number, so this is not left for it."""
        super()._finish()
        if not self.secondary:
            self._summarise()

    def _summarise(self) -> Summary:
        self._summary = self._summary or Summary.of(str(self), self._commands, self._query_uses, self.device)
        return self._summary

    def _dispatch_accesses(self, call: str) -> tuple[ResourceAccess, ...]:
        if self._compute is None:
            raise ValidationError(f"{call}: no compute pipeline is bound in {self}. Call bind_pipeline first.")
        self._points.load(PipelineBindPoint.COMPUTE)
        if call not in self._checked:
            self._checked[call] = tuple(self._shader_accesses(call, self._compute))
        return self._checked[call]
