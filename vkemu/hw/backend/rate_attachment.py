"""Gives the shading rate at a pixel. A bin's texels of the attachment are read once, when the first is needed."""

from vkemu.hw.jit.kernel import address_of, at, kernel, share
from vkemu.hw.memory.port import read
from vkemu.hw.records.common import Path
from vkemu.hw.records.draws import DrawState, RatePath
from vkemu.hw.records.graphics import Batch, Worker
from vkemu.hw.spec.registers import Client
from vkemu.hw.spec.shading_rates import RATES
from vkemu.hw.spec.tiling import column_index, row_index
from vkemu.hw.surfaces import slice_size

share(column_index, row_index)


@kernel
def _texel(worker: Worker, state: DrawState, x: int, y: int) -> int:
    attachment, cache = state.rate_attachment, worker.fragments.rate_cache
    surface, column, row = attachment.surface, x >> attachment.texel_bits, y >> attachment.texel_bits
    layer = worker.tile.layer if attachment.layers > 1 else 0
    if column >= surface.width or row >= surface.height or layer >= attachment.layers:
        return 0
    # A bin is an aligned square, so its texels follow one another in Morton order.
    count = 1 << 2 * (at(worker.batch, Batch).bin_bits - attachment.texel_bits)
    index = int(column_index(column) + row_index(row, surface.width))
    address = surface.address + layer * slice_size(surface) + (index & -count)
    if cache.item != worker.core.item or cache.address != address or cache.count != count:
        port, cache.item, cache.address, cache.count = worker.port, worker.core.item, address, count
        port.client, port.path = Client.SHADING_RATE_READER.value, Path.L2.value
        read(port, address, address_of(cache.texels), count)
        port.client = Client.PIXEL_BACK_END.value
        worker.counters.backend_bytes_read += count
    return cache.texels[index & count - 1] & RATES - 1


@kernel
def rate_at(worker: Worker, state: DrawState, position: int) -> int:
    is_attached = state.pipeline.rate_path == RatePath.FROM_ATTACHMENT.value
    texel = _texel(worker, state, position & 0xFFFF, position >> 16) if is_attached else 0
    return state.pipeline.rates >> 4 * texel & RATES - 1
