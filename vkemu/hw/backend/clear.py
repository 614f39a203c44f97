"""Carries out a pass's clear within one region."""

from vkemu.hw.jit.kernel import address_of, copy_bytes, share
from vkemu.hw.memory.port import write
from vkemu.hw.records.graphics import REGION_SIZE, Worker
from vkemu.hw.spec.state import Target
from vkemu.hw.spec.tiling import TILE_SIZE, column_index, row_index
from vkemu.hw.surfaces import texel_size

share(column_index, row_index)


def clear_rectangle(worker: Worker, target: Target, left: int, top: int, right: int, bottom: int) -> int:
    surface, pattern = target.surface, address_of(worker.staging)
    size = texel_size(surface.format)
    worker.counters.backend_pixels_cleared += (right - left) * (bottom - top)
    copy_bytes(pattern, address_of(target.clear_texel), size)
    filled = size
    while filled < REGION_SIZE * TILE_SIZE * size:
        copy_bytes(pattern + filled, pattern, filled)
        filled *= 2

    # The padding past the surface's edge may be written too, which makes its last tiles whole.
    right = -(-right & -TILE_SIZE) if right == surface.width else right
    bottom = -(-bottom & -TILE_SIZE) if bottom == surface.height else bottom
    y = top
    while y < bottom:
        row = surface.address + row_index(y, surface.width) * size
        if (left | right | y) % TILE_SIZE == 0 and y + TILE_SIZE <= bottom:
            write(worker.port, row + column_index(left) * size, pattern, (right - left) * TILE_SIZE * size)
            y += TILE_SIZE
        else:
            for x in range(left, right):
                write(worker.port, row + column_index(x) * size, pattern, size)
            y += 1
    return 0
