"""Gives pixels the outputs of their coarse fragments: `routine(worker, first)`.

It serves eight quads of pixels, from the coarse wave's `first` on. Returns the lanes whose fragment was not discarded.
"""

from vkemu.hw.jit.lanes import I32, U32
from vkemu.hw.jit.routine import Routine, gather
from vkemu.hw.records.draws import SpreadKey
from vkemu.hw.records.graphics import Worker
from vkemu.hw.spec.immediates import Slot
from vkemu.hw.spec.limits import MAX_COLOR_TARGETS, WAVE_LANES


def generate(key: SpreadKey) -> str:
    routine = Routine(Worker, int)
    worker, first = routine.arguments
    wave, outputs = worker.fragments.coarse, worker.core.outputs
    slots = [slot for slot in range(4 * MAX_COLOR_TARGETS) if key.outputs >> slot // 4 & 1]
    slots += [Slot.DEPTH] * bool(key.exports_depth)
    with routine.when(first.equals(0)):
        for place, slot in enumerate(slots):
            wave.outputs.assign(outputs[slot].lanes.vector(), place * WAVE_LANES)
    sources = wave.sources.vector(4 * first)
    for place, slot in enumerate(slots):
        outputs[slot].lanes.assign(gather(wave.outputs.element(place * WAVE_LANES), sources.view(I32) << 2, U32))
    return routine.finish((wave.kept >> sources & 1).differs(0).bits())
