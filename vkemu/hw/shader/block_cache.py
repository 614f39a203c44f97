"""Reads compressed textures. Memory holds only their blocks; the texture unit keeps those that it last decoded."""

from vkemu.hw.jit.lanes import BOOL, I32, U32, Value
from vkemu.hw.jit.routine import Reference, gather
from vkemu.hw.memory.window import Window
from vkemu.hw.records.shader_core import CACHED_BLOCKS, DecodedBlock
from vkemu.hw.spec.formats import FormatLayout
from vkemu.hw.spec.limits import WAVE_LANES

_PER_LEVEL = CACHED_BLOCKS // 2  # Trilinear filtering reads an odd and an even level, so each has half of the cache.


def read_compressed(
    window: Window, entry: Reference, layout: FormatLayout, level: Value, offsets: Value, texel: Value, mask: Value
) -> list[Value]:
    """The words of texel 0 to 15 of the blocks at `offsets`. Lanes outside `mask` get zeros.

    Each turn serves the lanes that hit, and then decodes one block that was missed. So lanes can share a slot.
    """
    routine, cache = window.routine, entry.block_cache
    slots = offsets >> layout.size.bit_length() - 1 & _PER_LEVEL - 1 | (level & 1) * _PER_LEVEL
    tags, places = offsets + 1, slots * DecodedBlock.SIZE + texel * 8
    count = layout.channels[-1].shift // 32 + 1
    words = [routine.variable(routine.constant(0, U32, WAVE_LANES)) for _ in range(count)]
    pending = routine.variable(mask.bits())
    with routine.until_empty(pending):
        hit = gather(cache.tags.host, slots * 4, I32).equals(tags) & pending.get().view(BOOL)
        for index, word in enumerate(words):
            word.set(word.get() | gather(cache.blocks.host + 4 * index, places, U32, hit))
        pending.set(pending.get() & ~hit.bits())
        with routine.when(pending.get().differs(0)):
            lane = pending.get().lowest_bit()
            slot, decoder = slots.lane(lane), window.core.block_decoder
            address = entry.address + offsets.lane(lane)
            routine.call(window.port.services.transfer, window.port, address, decoder.data, layout.size, False)
            routine.call(entry.decode_block, decoder, cache.blocks[slot], entry.format)
            cache.tags[slot] = tags.lane(lane)
    return [word.get() for word in words]
