"""Keeps the tables that `core_taps` counts in: one for each shader binary."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vkemu.hw.inspection.splicing import Work, key_of
from vkemu.hw.records.graphics import Worker
from vkemu.hw.records.inspection import SHADER_MARKS, InstructionCounts, ShaderCounts
from vkemu.hw.records.shader_core import Wave
from vkemu.hw.spec.binary import Program, ShaderHeader
from vkemu.hw.spec.inspection import STALL_REASONS, ShaderProfile

_HEAD, _COLUMNS = ShaderCounts.FIELDS["instructions"][0] // 8, InstructionCounts.SIZE // 8
_WAVES, _LANES, _LENGTH = (ShaderCounts.FIELDS[name][0] // 8 for name in ("waves", "lanes", "length"))
MOST_COMMANDS = 1 << 16  # For each shader.


class _Table(NamedTuple):
    mark: int
    words: NDArray[np.int64]
    commands: dict[int, None]


def _running_routine(work: Work) -> int:
    if work.phase == "compute":
        return int(work.grid["shader"])
    if work.phase == "rays":  # Frame n has wave n - 1.
        wave = (int(work.core["wave"]) - work.worker_address - Worker.FIELDS["waves"][0]) // Wave.SIZE
        return int(work.worker["frames"][wave + 1]["routine"])
    if shader := int(work.worker["stage_work"]["shader"]):
        return shader
    return int(work.draw["pipeline"]["fragment_shader" if work.draws_pixels else "vertex_shader"])


class ShaderTables:
    def __init__(self, taps: Any) -> None:
        self._taps, self._tables = taps, dict[bytes, _Table]()

    def mark_running(self, work: Work) -> int:
        """Returns the mark of the shader that a wave is starting, or 0 if there is no room for another."""
        binary = key_of(work.untapped(_running_routine(work)))
        if binary not in self._tables:
            if (mark := len(self._tables) + 1) == SHADER_MARKS:
                return 0
            length = len(Program.decode(binary).instructions)
            words = np.zeros(_HEAD + length * _COLUMNS, np.int64)
            self._tables[binary], words[_LENGTH] = _Table(mark, words, {}), length
            self._taps["shaders"][mark] = words.ctypes.data
        table = self._tables[binary]
        if len(table.commands) < MOST_COMMANDS:
            table.commands[int(work.core["port"]["command"])] = None
        return table.mark

    def profiles(self) -> dict[bytes, ShaderProfile]:
        found = {}
        for binary, (_, words, commands) in list(self._tables.items()):
            *stalls, issues = words[_HEAD:].reshape(-1, _COLUMNS).T.copy()
            found[binary] = ShaderProfile(
                binary=binary,
                stage=ShaderHeader.decode(binary).stage,
                commands=tuple(sorted(commands)),
                waves=int(words[_WAVES]),
                lanes=int(words[_LANES]),
                issues=issues,
                stalls=dict(zip(STALL_REASONS, stalls, strict=True)),
            )
        return found
