"""The immediate-mode back end. It runs after every batch, on attachments that live in memory.

A worker owns one region at a time. Its colour and depth caches fetch a block when a fragment needs
it, and write back the blocks that changed.
"""

from vkemu.hw.backend.tiles import take_bin
from vkemu.hw.jit.kernel import address_of, at, call
from vkemu.hw.records.graphics import Batch, Worker
from vkemu.hw.records.pixels import REGION_SIZE


def run_immediate(worker: Worker) -> int:
    batch, services = at(worker.batch, Batch), worker.port.services
    worker.binned = address_of(batch.chunks[0].header)
    while True:
        left, top = take_bin(worker, batch)
        if left < 0:
            return 0
        call(services.open_tile, worker, left, top, REGION_SIZE, REGION_SIZE)
        call(services.draw_tile, worker)
        for index in range(batch.framebuffer.count):
            plane = worker.planes[index]
            if plane.dirty | plane.cleared:
                call(services.store_blocks, worker, plane, plane.dirty | plane.cleared)
