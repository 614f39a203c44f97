"""A tiler's hidden surface removal.

Early Z has run on all the tile's primitives so far, and their quads wait in the queue. Going
backwards through it, every sample that a later opaque quad will overwrite is dropped unshaded.
"""

from typing import Annotated

from vkemu.hw.backend.shading import draw_of, move_quad
from vkemu.hw.jit.kernel import address_of, at, call, count_bits, kernel, zero_bytes
from vkemu.hw.records.graphics import Worker
from vkemu.hw.records.pixels import DEFERRED_QUADS, REGION_PIXELS, REGION_SIZE
from vkemu.hw.spec.layout import U32, Struct

_QUADS_ACROSS = REGION_SIZE // 2


class _Overwritten(Struct):
    """For each quad of the region, the samples that are known to be overwritten."""

    masks: Annotated[list[U32], REGION_PIXELS // 4]


@kernel
def _remove_hidden(worker: Worker) -> int:
    """Moves the quads that are left to the end of the queue, and returns where they start."""
    queue, box, masks = worker.queue, worker.tile.box, at(address_of(worker.staging), _Overwritten).masks
    first_row = box.top % REGION_SIZE // 2
    rows = (box.bottom - 1) % REGION_SIZE // 2 + 1 - first_row
    zero_bytes(address_of(masks) + 4 * _QUADS_ACROSS * first_row, 4 * _QUADS_ACROSS * rows)
    start, primitive, opaque_mask, hidden = queue.count, -1, 0, 0
    for quad in range(queue.count - 1, -1, -1):
        if queue.primitives[quad] != primitive:
            primitive, opaque_mask = queue.primitives[quad], -draw_of(worker, quad).pipeline.is_opaque
        position, alive = queue.positions[quad], queue.alive[quad]
        place = (position >> 17 & _QUADS_ACROSS - 1) * _QUADS_ACROSS + (position >> 1 & _QUADS_ACROSS - 1)
        visible = alive & ~masks[place]
        masks[place] |= alive & opaque_mask
        hidden += count_bits(alive ^ visible)
        if visible:
            start -= 1
            move_quad(queue, quad, start)
            queue.alive[start] = visible
    worker.counters.tile_hidden_samples += hidden
    return start


def shade_visible(worker: Worker, must_empty: int) -> int:
    """Shade what is left of the queue, draw by draw. Unless it must be emptied, making room in it is enough."""
    queue = worker.queue
    first = _remove_hidden(worker) if worker.tile.may_hide else 0
    if not must_empty and queue.count - first < DEFERRED_QUADS // 2:
        for quad in range(first, queue.count):
            move_quad(queue, quad, quad - first)
        queue.count -= first
        return 0
    while first < queue.count:
        state, end = draw_of(worker, first), first + 1
        while end < queue.count and (
            queue.primitives[end] == queue.primitives[end - 1] or address_of(draw_of(worker, end)) == address_of(state)
        ):
            end += 1
        call(worker.port.services.shade_quads, worker, state, first, end, False)
        first = end
    queue.count = worker.tile.may_hide = 0
    return 0
