"""Clears and resolves of a rectangle, on the chip."""

from vkemu.hw.backend.blocks import attachment_of, block_texels, fill_block, whole_blocks
from vkemu.hw.jit.kernel import address_of, at, call, copy_bytes, lowest_bit, share
from vkemu.hw.records.draws import DrawState
from vkemu.hw.records.graphics import Worker
from vkemu.hw.records.pixels import REGION_SIZE, TilePlane
from vkemu.hw.spec.compression import BLOCK_TEXELS
from vkemu.hw.spec.state import Rectangle
from vkemu.hw.spec.tiling import TILE_SIZE, column_index, row_index

share(column_index, row_index)


def put_blocks(worker: Worker, plane: TilePlane, blocks: int, box: Rectangle, texel: int) -> int:
    """Write the part of some blocks that is in a rectangle: with a texel, or if that is 0 with the draw's resolve."""
    attachment, size, services = attachment_of(worker, plane), plane.texel_size, worker.port.services
    whole, state = blocks & whole_blocks(attachment.surface, box), at(worker.draw, DrawState)
    if not texel:
        call(services.fill_blocks, worker, worker.planes[state.source], blocks)
    call(services.fill_blocks, worker, plane, blocks & ~whole)
    plane.resident |= blocks
    plane.dirty |= blocks
    plane.unmeasured |= blocks
    new = address_of(worker.staging)
    if texel:
        fill_block(new, texel, size)
    while blocks:
        block = lowest_bit(blocks)
        blocks &= blocks - 1
        if not texel:
            call(state.pipeline.resolve, block_texels(worker.planes[state.source], 0, block), new)
        left, top = (box.left & -REGION_SIZE) + (block & 7) * TILE_SIZE, (box.top & -REGION_SIZE) + (block & -8)
        for sample in range(attachment.samples):
            old = block_texels(plane, sample, block)
            if whole >> block & 1:
                copy_bytes(old, new, BLOCK_TEXELS * size)
                continue
            for y in range(max(box.top - top, 0), min(box.bottom - top, TILE_SIZE)):
                for x in range(max(box.left - left, 0), min(box.right - left, TILE_SIZE)):
                    offset = (column_index(x) + row_index(y, TILE_SIZE)) * size
                    copy_bytes(old + offset, new + offset, size)
    return 0
