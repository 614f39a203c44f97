"""Combines the samples of one block: `routine(source, result)` takes the block's first sample and a place for it."""

from functools import reduce

from vkemu.hw.backend.quads import join_words, split_words
from vkemu.hw.jit.lanes import I32, I64, Kind, Value
from vkemu.hw.jit.routine import Routine, load, store
from vkemu.hw.memory import texels
from vkemu.hw.records.draws import ResolveKey
from vkemu.hw.records.pixels import REGION_PIXELS
from vkemu.hw.spec.compression import BLOCK_TEXELS
from vkemu.hw.spec.formats import LAYOUTS
from vkemu.hw.spec.limits import WAVE_LANES
from vkemu.hw.spec.state import Resolve


def generate(key: ResolveKey) -> str:
    routine = Routine(int, int)
    source, result = routine.arguments
    layout = LAYOUTS[key.format]
    size, count = layout.size, 1 if key.mode is Resolve.SAMPLE_ZERO else key.samples
    with routine.count(routine.constant(0, I64), BLOCK_TEXELS * size, WAVE_LANES * size) as offset:
        kind, length = Kind(8 * min(size, 4)), WAVE_LANES * -(-size // 4)
        samples = [
            split_words(load(source + offset + sample * REGION_PIXELS * size, kind, length), size)
            for sample in range(count)
        ]
        words = samples[0]
        if key.mode is Resolve.AVERAGE and not layout.is_integer:
            colors = [texels.unpack(layout, each) for each in samples]
            words = texels.pack(layout, [mean(list(parts)) for parts in zip(*colors, strict=True)])
        elif key.mode in (Resolve.MIN, Resolve.MAX):  # For depth and stencil, which compare like their bits.
            values = [each[0].view(I32) & (1 << layout.channels[0].bits) - 1 for each in samples]
            words = [reduce(Value.minimum if key.mode is Resolve.MIN else Value.maximum, values), *words[1:]]
        store(result + offset, join_words(words, size))
    return routine.finish()


def mean(values: list[Value]) -> Value:
    """In pairs, so that equal samples give their own value, and nothing overflows."""
    while len(values) > 1:
        values = [a * 0.5 + b * 0.5 for a, b in zip(values[::2], values[1::2], strict=True)]
    return values[0]
