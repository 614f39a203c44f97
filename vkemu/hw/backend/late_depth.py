"""Late Z, for shaders that discard or export depth: `routine(worker, first, lanes)` returns the lanes that pass."""

from vkemu.hw.backend.quads import Quads, attachment_window
from vkemu.hw.jit.lanes import U32, Value
from vkemu.hw.jit.routine import Reference, Routine
from vkemu.hw.raster import depth
from vkemu.hw.records.graphics import Batch, DepthKey, Worker
from vkemu.hw.spec.formats import LAYOUTS
from vkemu.hw.spec.immediates import Slot
from vkemu.hw.spec.limits import MAX_COLOR_TARGETS


def generate(key: DepthKey) -> str:
    routine = Routine(Worker, int, int)
    worker, first, lanes = routine.arguments
    surface = Reference(worker.batch, Batch).framebuffer.depth.surface
    z = (worker.core.outputs[Slot.DEPTH] if key.exported else worker.core.inputs[Slot.POSITION + 2]).lanes.vector()
    survivors = routine.register(U32)

    def test(stored: list[Value], now: Value) -> list[Value]:
        passed, packed = depth.test(key, z, stored[0])
        survivors.set(survivors.get() | passed.bits() & now)
        return [passed.select(packed, stored[0])] if key.state.write else stored

    window = attachment_window(routine, worker, surface, MAX_COLOR_TARGETS)
    Quads(routine, worker, first).update(window, surface.width, LAYOUTS[key.format].size, lanes.to(U32), test)
    return routine.finish(survivors.get())
