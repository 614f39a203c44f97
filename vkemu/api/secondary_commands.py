"""Running secondary command buffers from a primary one."""

from __future__ import annotations

from typing import TYPE_CHECKING

from vkemu.api.pass_rules import format_difference
from vkemu.api.query_commands import QueryCommands
from vkemu.api.ray_commands import RayCommands
from vkemu.api.recording import command
from vkemu.errors import ValidationError
from vkemu.umd.arena import Piece

if TYPE_CHECKING:
    from vkemu.api.command_buffer import CommandBuffer

_CALL = "execute_commands"


class SecondaryCommands(RayCommands, QueryCommands):
    def _reset(self) -> None:
        super()._reset()
        self._executed: list[tuple[SecondaryCommands, Piece]] = []  # Each with the packets that it had then.

    @command()
    def execute_commands(self, *command_buffers: CommandBuffer) -> None:
        """They inherit the subpass, active queries and conditional rendering, and start with nothing bound or set.

        Afterwards, nothing is bound or set in this buffer either.
        """
        if self.secondary:
            raise ValidationError(f"{_CALL}: {self} is secondary itself. Run the others from a primary buffer.")
        for secondary, packets in [self._checked_secondary(each) for each in command_buffers]:
            self._encoder.call(secondary._encoder, packets)
            self._executed.append((secondary, packets))
            self._commands += secondary._commands
            self._used |= secondary._used
            self._ever_bound |= secondary._ever_bound
            self._query_uses += secondary._query_uses
            self._set_versions = secondary._set_versions | self._set_versions
            self._unbind()

    def _checked_secondary(self, given: object) -> tuple[SecondaryCommands, Piece]:
        secondary = self._use(_CALL, given, type(self))
        if not secondary.secondary:
            raise ValidationError(f"{_CALL}: {secondary} is primary. Create it with secondary=True.")
        if secondary._packets is None:
            raise ValidationError(
                f"{_CALL}: {secondary} {secondary._state.value}. Record it between begin() and end()."
            )
        self._check_inheritance(secondary)
        for what in self._unended.keys() & secondary._ever_begun:
            self.device._report(f"{_CALL}: {secondary} begins {what}, but that is active in {self}. End it first.")
        if self._subpass:
            self._note_writes(_CALL, secondary._written_aspects)
            for rect, layers in secondary._cleared:
                self._note_clear(_CALL, rect, layers)
            for accesses in {id(each.accesses): each.accesses for each in secondary._commands}.values():
                self._check_inputs(_CALL, accesses)
                self._check_tile_reads(_CALL, accesses)
        return secondary, secondary._packets

    def _check_inheritance(self, secondary: SecondaryCommands) -> None:
        inherited, actual = secondary._inherited, self._subpass
        if inherited is None and actual is None:
            return
        if inherited is None or actual is None:
            made_for, place = (each.name if each else "no render pass" for each in (inherited, actual))
            raise ValidationError(
                f"{_CALL}: {secondary} was begun for {made_for}, but {self} is in {place}. Begin it for that."
            )
        difference = format_difference(inherited.formats, actual.formats)
        if not difference and (inherited.number, inherited.slots.used()) != (actual.number, actual.slots.used()):
            difference = inherited.name
        if difference:
            raise ValidationError(
                f"{_CALL}: {secondary} does not fit {actual.name}: it was begun for {difference}. "
                "Record it for this subpass."
            )

    def _held(self) -> list[object]:
        """Memory of the driver's that the packets point at, which must outlast a new recording of this buffer."""
        return [self._encoder, self._ever_bound, self._executed]
