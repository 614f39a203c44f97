"""What a worker does whenever it takes a chunk, a region or a workgroup, and whenever it comes to another draw."""

from vkemu.hw.jit.kernel import address_of, kernel, zero_bytes
from vkemu.hw.records.draws import DrawState
from vkemu.hw.records.graphics import Batch, Worker
from vkemu.hw.records.shader_core import DESCRIPTOR_CACHE_ENTRIES, BufferEntry, TextureEntry


@kernel
def begin_item(worker: Worker, batch: Batch, client: int) -> None:
    """Point the ports at the batch's address space, and void every translation that is cached."""
    core = worker.core
    worker.port.client = client
    worker.port.page_table = core.port.page_table = batch.page_table
    core.layer = core.plane_count = 0
    core.item += 1 << 32
    if core.item < 0:  # Item numbers start again, so old tags could match.
        core.item = 1 << 32
        zero_bytes(address_of(core.buffers), DESCRIPTOR_CACHE_ENTRIES * BufferEntry.SIZE)
        zero_bytes(address_of(core.textures), DESCRIPTOR_CACHE_ENTRIES * TextureEntry.SIZE)


@kernel
def begin_draw(worker: Worker, state: DrawState) -> None:
    worker.draw = address_of(state)
    worker.core.wave = address_of(worker.waves[0])
    worker.waves[0].resume = worker.waves[0].executed = 0
    worker.core.user_data = address_of(state.user_data)
    worker.port.command = worker.core.port.command = state.draw.command
