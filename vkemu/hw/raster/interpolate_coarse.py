"""Gives the coarse wave its inputs, at the centre of each fragment: `routine(worker)`.

Neighbouring lanes are a whole fragment apart, so derivatives, and with them the level of detail, grow with its size.
"""

from vkemu.hw.backend.quads import lane_offsets, per_lane
from vkemu.hw.jit.lanes import F32, I32
from vkemu.hw.jit.routine import Routine
from vkemu.hw.raster.interpolate import give_sample, interpolate_quads
from vkemu.hw.records.draws import InterpolateKey
from vkemu.hw.records.graphics import Worker
from vkemu.hw.spec.immediates import Slot
from vkemu.hw.spec.limits import WAVE_QUADS


def generate(key: InterpolateKey) -> str:
    routine = Routine(Worker)
    (worker,) = routine.arguments
    wave = worker.fragments.coarse
    corners, rates = (per_lane(each.vector(0, WAVE_QUADS).view(I32)) for each in (wave.positions, wave.rates))
    worker.core.inputs[Slot.SHADING_RATE].lanes.assign(rates)
    give_sample(key, worker, 0)
    sides = rates >> 2, rates & 3
    pixels = [(corners >> 16 * axis & 0xFFFF) + (lane_offsets(routine, axis) << sides[axis]) for axis in (0, 1)]
    shift = [((1 << bits) - 1).to(F32) * 0.5 for bits in sides]
    interpolate_quads(routine, key, wave.primitives, (wave.count & 0, wave.count - 1), pixels, shift)
    return routine.finish()
