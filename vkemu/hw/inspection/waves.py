"""Stands around every shader of a work item: it numbers the waves, and lets others see them."""

import ctypes
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

from vkemu.hw.inspection.splicing import Native, Work, callable_at, key_of
from vkemu.hw.records.common import RoutineKind
from vkemu.hw.spec.binary import ShaderHeader
from vkemu.hw.spec.stages import RAY_STAGES, Stage

WaveNumbers = Counter[tuple[int, Stage]]  # By command and stage, how many have started.


@dataclass(eq=False)
class SeenWave:
    command: int
    stage: Stage
    number: int
    lanes: int
    instructions: int = 0
    mark: int = 0  # These three are timed mode's.
    start: int | None = None
    end: int | None = None


class Logger(Protocol):
    def consider(self, wave: SeenWave, slot: int) -> None: ...

    def wants(self, slot: int) -> bool: ...

    def run(self, binary: bytes, slot: int, core: int, lanes: int) -> int: ...


class WaveWatcher:
    """`instructions` gives a running total. `before_run` hears of a wave each time that it starts or goes on."""

    def __init__(
        self,
        work: Work,
        numbers: WaveNumbers,
        instructions: Callable[[], int],
        logger: Logger | None = None,
        before_run: Callable[[SeenWave], None] | None = None,
    ) -> None:
        self._work, self._numbers, self._instructions = work, numbers, instructions
        self._logger, self._before_run = logger, before_run
        self._under_way: dict[int, SeenWave] = {}  # By the address of their `Wave`.
        self.seen: list[SeenWave] = []  # In this item. The shaders that a wave of rays calls are part of it.

    @contextmanager
    def watching(self) -> Iterator[None]:
        work, self.seen = self._work, []
        with ExitStack() as taps:
            if work.phase == "rays":  # Their shaders are looked up as they are called.
                services = work.grid["fetch_port"]["services"]
                taps.enter_context(work.wrapped(services, "find_routine", self._wrap_search, 4))
            for record, name in self._shaders():
                taps.enter_context(work.wrapped(record, name, self._wrap_shader, 2))
            yield

    def _shaders(self) -> list[tuple[Any, str]]:
        """The fields that have their addresses."""
        work, staging = self._work, self._work.batch["staging"]
        if work.phase in ("rays", "binning"):
            return []
        if work.phase == "compute":
            return [(work.grid, "shader")]
        if work.draws_pixels:
            return [(work.pipelines, "fragment_shader")]
        return [(work.pipelines, "vertex_shader"), (staging["states"][: staging["state_count"]], "shaders")]

    def _wrap_search(self, address: int) -> Native:
        def find_routine(port: int, kind: int, key: int, size: int) -> int:
            routine = callable_at(address, 4)(port, kind, key, size)
            is_shader = kind in (RoutineKind.SHADER, RoutineKind.TIMED_SHADER)
            return self._work.tap_for(routine, self._wrap_shader, 2) if is_shader else routine

        return find_routine

    def _wrap_shader(self, address: int) -> Native:
        binary, real, core_fields = key_of(address), callable_at(address, 2), self._work.core
        stage, logger = ShaderHeader.decode(binary).stage, self._logger

        def run(core: int, lanes: int) -> int:
            slot = int(core_fields["wave"])
            if not ctypes.c_int64.from_address(slot).value:  # `Wave.resume`
                self._start(stage, slot, lanes)
            wave, before = self.seen[-1] if stage in RAY_STAGES else self._under_way[slot], self._instructions()
            if self._before_run:
                self._before_run(wave)
            place = logger.run(binary, slot, core, lanes) if logger and logger.wants(slot) else real(core, lanes)
            wave.instructions += self._instructions() - before
            return place

        return run

    def _start(self, stage: Stage, slot: int, lanes: int) -> None:
        command = int(self._work.core["port"]["command"])
        wave = self._under_way[slot] = SeenWave(command, stage, self._numbers[command, stage], lanes)
        self._numbers[command, stage] += 1
        if stage is Stage.RAYGEN or stage not in RAY_STAGES:
            self.seen.append(wave)
        if self._logger:
            self._logger.consider(wave, slot)
