"""Shades fragments that are larger than a pixel.

Coverage, early Z and hidden surface removal have worked on quads of pixels, as they always do. Here those of one
primitive are gathered into quads of coarse fragments, and eight of these make a wave. After the shader, each lane's
outputs are spread to its pixels, which take the usual late tests and blending.
"""

import numpy as np

from vkemu.hw.backend.rate_attachment import rate_at
from vkemu.hw.backend.shading import move_quad, retire_sample, run_shader
from vkemu.hw.jit.kernel import address_of, at, call, kernel, zero_bytes
from vkemu.hw.memory.port import has_faulted
from vkemu.hw.records.draws import DrawState
from vkemu.hw.records.geometry import Primitive
from vkemu.hw.records.graphics import Worker
from vkemu.hw.records.pixels import SPARE_QUAD, CoarseWave, Depths, QuadQueue
from vkemu.hw.records.shader_core import Lanes
from vkemu.hw.spec.immediates import Slot, System
from vkemu.hw.spec.limits import MAX_SAMPLES, WAVE_QUADS
from vkemu.hw.spec.primitives import SAMPLE_PLACES
from vkemu.hw.spec.tiling import TILE_SIZE

_BLOCK = -TILE_SIZE & 0xFFFF | (-TILE_SIZE & 0xFFFF) << 16  # The bits of a position that say which.
_EVERY_SAMPLE = 0x11111111  # Of a quad's first pixel.
_PLACES = np.zeros((MAX_SAMPLES + 1, MAX_SAMPLES, 2), np.int64)
for _count, _places in SAMPLE_PLACES.items():
    _PLACES[_count, :_count] = _places


@kernel
def _gather(queue: QuadQueue, first: int, end: int, mask: int) -> int:
    """Bring up behind `first` the primitive's quads that share the bits of `mask` in their position. Returns their end.

    The rasteriser finishes a block before it starts another, so they are near.
    """
    primitive, position, last = queue.primitives[first], queue.positions[first], first + 1
    for quad in range(first + 1, end):
        difference = queue.positions[quad] ^ position
        if queue.primitives[quad] != primitive or difference & _BLOCK:
            break
        if not difference & mask:
            if quad != last:
                move_quad(queue, last, SPARE_QUAD)
                move_quad(queue, quad, last)
                move_quad(queue, SPARE_QUAD, quad)
            last += 1
    return last


@kernel
def _add_quad(worker: Worker, state: DrawState, wave: CoarseWave, end: int) -> None:
    """Add the coarse quad that the queue's next quad of pixels is in."""
    queue, first, quad = worker.queue, wave.end, wave.count
    rate = rate_at(worker, state, queue.positions[first])
    width_bits, height_bits = rate >> 2, rate & 3
    mask = ~((2 << width_bits) - 1 | (2 << height_bits) - 1 << 16)
    wave.primitives[quad], wave.positions[quad] = queue.primitives[first], queue.positions[first] & mask
    wave.rates[quad], wave.count, wave.end = rate, quad + 1, _gather(queue, first, end, mask)
    for member in range(first, wave.end):
        inside = queue.positions[member] & ~mask
        for pixel in range(4):
            column, row = (inside & 0xFFFF) + (pixel & 1) >> width_bits, (inside >> 16) + (pixel >> 1) >> height_bits
            lane = wave.sources[4 * (member - wave.first) + pixel] = 4 * quad + 2 * row + column
            wave.live |= (queue.alive[member] & _EVERY_SAMPLE << pixel != 0) << lane


@kernel
def first_pixel(wave: CoarseWave, lane: int) -> tuple[int, int]:
    corner, rate = wave.positions[lane >> 2], wave.rates[lane >> 2]
    return (corner & 0xFFFF) + ((lane & 1) << (rate >> 2)), (corner >> 16) + ((lane >> 1 & 1) << (rate & 3))


@kernel
def _covers(primitive: Primitive, x: int, y: int) -> bool:
    """The place is in sixteenths of a pixel."""
    outside = 0
    for index in range(3):
        edge = primitive.edges[index]
        outside |= edge.c + 16 * (edge.a * (x - 8) + edge.b * (y - 8))
    return outside >= 0


@kernel
def _centroid(state: DrawState, primitive: Primitive, left: int, top: int, rate: int) -> tuple[float, float]:
    """From the fragment's centre to its first covered sample, in fragments, unless all or none are covered.

    The queue cannot say which are: it has lost the hidden ones, and the back ends lose different ones.
    """
    width, height, samples = 1 << (rate >> 2), 1 << (rate & 3), state.subpass.samples
    covered, across, down = 0, 0.0, 0.0
    for pixel in range(width * height):
        for sample in range(samples):
            x = 16 * (pixel & width - 1) + _PLACES[samples, sample, 0]
            y = 16 * (pixel >> (rate >> 2)) + _PLACES[samples, sample, 1]
            if state.raster.sample_mask >> sample & 1 and _covers(primitive, 16 * left + x, 16 * top + y):
                if not covered:
                    across, down = x / (16 * width) - 0.5, y / (16 * height) - 0.5
                covered += 1
    return (0.0, 0.0) if covered == width * height * samples else (across, down)


@kernel
def _give_centroids(worker: Worker, state: DrawState, wave: CoarseWave) -> None:
    xs = at(address_of(worker.core.inputs[Slot.CENTROID.value]), Depths).lanes
    ys = at(address_of(worker.core.inputs[Slot.CENTROID.value + 1]), Depths).lanes
    for lane in range(4 * wave.count):
        left, top = first_pixel(wave, lane)
        primitive = at(worker.binned + wave.primitives[lane >> 2], Primitive)
        xs[lane], ys[lane] = _centroid(state, primitive, left, top, wave.rates[lane >> 2])


@kernel
def _run_wave(worker: Worker, state: DrawState, wave: CoarseWave) -> None:
    pipeline, system = state.pipeline, worker.core.system
    call(pipeline.interpolate_coarse, worker)
    if pipeline.finds_centroids:
        _give_centroids(worker, state, wave)
    run_shader(worker, state, wave.live, wave.count)
    wave.kept = system[System.LIVE.value]
    for first in range(wave.first, wave.end, WAVE_QUADS):
        call(pipeline.interpolate, worker, first, min(wave.end - first, WAVE_QUADS), 0)
        system[System.LIVE.value] = call(pipeline.spread, worker, first - wave.first)
        for sample in range(state.subpass.samples):
            retire_sample(worker, state, sample)


def shade_coarse(worker: Worker, state: DrawState, first: int, end: int, may_leave: int) -> int:
    """The body of `shade_quads`."""
    wave = worker.fragments.coarse
    while first < end and not has_faulted(worker.port):
        wave.first, wave.end, wave.count, wave.live = first, first, 0, 0
        while wave.count < WAVE_QUADS and wave.end < end:
            _add_quad(worker, state, wave, end)
        if may_leave and wave.count < WAVE_QUADS:
            end = first
        else:
            _run_wave(worker, state, wave)
            first = wave.end
    # Other draws never write this input, and must find 1x1 there.
    zero_bytes(address_of(worker.core.inputs[Slot.SHADING_RATE.value]), Lanes.SIZE)
    return end
