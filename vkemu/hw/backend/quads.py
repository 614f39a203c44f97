"""A wave's eight quads, and how they update an attachment."""

from collections.abc import Callable

from vkemu.hw.jit.lanes import BOOL, I32, U32, Value
from vkemu.hw.jit.routine import Reference, Routine
from vkemu.hw.memory.window import Window
from vkemu.hw.spec.limits import WAVE_LANES, WAVE_QUADS
from vkemu.hw.spec.tiling import column_index, row_index

COORDINATE_BITS = 14
COVERAGE_SHIFT = 2 * COORDINATE_BITS
_COORDINATE_MASK = (1 << COORDINATE_BITS) - 1


def pack_positions(x: Value, y: Value, coverage: Value) -> Value:
    return x.view(U32) | y.view(U32) << COORDINATE_BITS | coverage << COVERAGE_SHIFT


def attachment_window(routine: Routine, worker: Reference, surface: Reference, index: int) -> Window:
    return Window(routine, worker.port, worker.core, surface.address, worker.surfaces[index])


def _per_lane(quads: Value) -> Value:
    return quads.pick([lane // 4 for lane in range(WAVE_LANES)])


class Quads:
    def __init__(self, routine: Routine, worker: Reference, first: Value) -> None:
        self._routine = routine
        positions = worker.queue.positions.vector(first, WAVE_QUADS).view(I32)
        self.x, self.y = positions & _COORDINATE_MASK, positions >> COORDINATE_BITS & _COORDINATE_MASK

    def pixels(self) -> tuple[Value, Value]:
        across, down = ([lane >> axis & 1 for lane in range(WAVE_LANES)] for axis in (0, 1))
        constant = self._routine.constant
        return _per_lane(self.x) + constant(across, I32), _per_lane(self.y) + constant(down, I32)

    def update(
        self, window: Window, width: Value, size: int, lanes: Value, change: Callable[[list[Value], Value], list[Value]]
    ) -> None:
        """Read the quads' texels, and write back `change(texels, lanes)` to those lanes.

        Quads at one position must retire in order. So they go in rounds: in each, every position's
        earliest quad that is still pending. Most waves need one round.
        """
        routine = self._routine
        offsets = (column_index(self.x) + row_index(self.y, width)) * size
        quad_bits = routine.constant([15 << 4 * quad for quad in range(WAVE_QUADS)], U32)
        predecessors = routine.constant(0, U32, WAVE_QUADS)  # The lanes of earlier quads at each one's position.
        for quad in range(WAVE_QUADS - 1):
            earlier = routine.constant([15 << 4 * quad if other > quad else 0 for other in range(WAVE_QUADS)], U32)
            predecessors |= offsets.equals(offsets.lane(quad)).select(earlier, 0)

        pending = routine.variable(lanes)
        with routine.until_empty(pending):
            ready = (predecessors & pending.get()).equals(0) & (quad_bits & pending.get()).differs(0)
            now = _per_lane(ready).bits() & pending.get()
            old = window.load_runs(offsets, size)
            new = [now.view(BOOL).select(*pair) for pair in zip(change(old, now), old, strict=True)]
            window.store_runs(offsets, size, new, ready.bits().to(U32))
            pending.set(pending.get() & ~now)
