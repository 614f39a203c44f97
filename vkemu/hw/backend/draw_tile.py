"""Draws, in order, every binned primitive that touches the worker's tile. Both back ends use this."""

from vkemu.hw.backend.blocks import blocks_between
from vkemu.hw.backend.shading import move_quad, report_to_queries
from vkemu.hw.geometry.binning import BinWords, bins_across, primitive_at
from vkemu.hw.jit.kernel import address_of, at, call, kernel, lowest_bit
from vkemu.hw.jit.vectors import prefetch, prefetch_lines
from vkemu.hw.records.draws import DepthPath, DrawState, Operation
from vkemu.hw.records.geometry import LISTED_BACKLOG, BinnedChunk, Primitive
from vkemu.hw.records.graphics import Batch, Worker
from vkemu.hw.records.pixels import DEFERRED_QUADS, TilePlane
from vkemu.hw.spec.limits import WAVE_QUADS
from vkemu.hw.spec.state import Rectangle
from vkemu.hw.work_item import work_for

_BACKLOG = 4 * WAVE_QUADS  # Quads that may wait before waves are launched.
_AHEAD = 6  # Primitives.


@kernel
def _overlaps(one: Rectangle, other: Rectangle) -> bool:
    return (one.left < other.right) & (other.left < one.right) & (one.top < other.bottom) & (other.top < one.bottom)


@kernel
def _claim(worker: Worker, plane: TilePlane, unread: int) -> None:
    """Make the touched blocks resident and dirty. Those in `unread` are about to be overwritten."""
    plane.resident |= unread
    if worker.tile.touched & ~plane.resident:
        call(worker.port.services.fill_blocks, worker, plane, worker.tile.touched)
    plane.dirty |= worker.tile.touched


@kernel
def _is_deferred(batch: Batch, state: DrawState) -> bool:
    is_counted = state.pipeline.counts_late and state.queries.occlusion
    return bool(batch.configuration.hidden_surface_removal and state.pipeline.is_deferrable and not is_counted)


@kernel
def _backlog(batch: Batch, state: DrawState) -> int:
    return DEFERRED_QUADS if _is_deferred(batch, state) else _BACKLOG


def pass_quads_on(worker: Worker, state: DrawState, draw_has_ended: int) -> int:
    """Ready the blocks that the draw's new quads need. Unless shading is deferred, shade the waves that are full."""
    tile, queue, pipeline = worker.tile, worker.queue, state.pipeline
    for index in range(pipeline.blend_count):
        plane = worker.planes[state.subpass.colors[pipeline.blend_targets[index]] - 1]
        _claim(worker, plane, tile.overwritten if pipeline.is_opaque else 0)
    tile.claimed |= tile.touched
    if pipeline.depth_path >= DepthPath.LATE_FOR_DEPTH_EXPORT.value:
        for aspect in range(2):
            address = tile.stencil if aspect else tile.depth
            if address:
                plane, dirty = at(address, TilePlane), at(address, TilePlane).dirty
                _claim(worker, plane, 0)
                plane.dirty = plane.dirty if pipeline.writes_aspects >> aspect & 1 else dirty
                plane.unmeasured |= tile.claimed
    tile.touched = tile.overwritten = 0
    report_to_queries(worker, state)
    if _is_deferred(at(worker.batch, Batch), state):
        if queue.count >= DEFERRED_QUADS:
            call(worker.shade_visible, worker, False)
            worker.draw = address_of(state)
            work_for(worker, state.draw.command)
    elif queue.count:
        end = call(worker.port.services.shade_quads, worker, state, 0, queue.count, not draw_has_ended)
        for quad in range(end, queue.count):
            move_quad(queue, quad, quad - end)
        queue.count -= end
    return 0


@kernel
def _plane_address(worker: Worker, number: int) -> int:
    return address_of(worker.planes[number - 1]) if number else 0


@kernel
def _change_draw(worker: Worker, batch: Batch, old: int, state: DrawState) -> None:
    tile = worker.tile
    if old:
        call(worker.port.services.pass_quads_on, worker, old, True)
        if worker.queue.count and not (_is_deferred(batch, state) and state.epoch == at(old, DrawState).epoch):
            call(worker.shade_visible, worker, True)
    elif batch.configuration.tiled:  # A tiler loads the whole tile before its first primitive.
        for index in range(batch.framebuffer.count):
            plane = worker.planes[index]
            worker.counters.tile_loaded += (tile.blocks & ~(plane.resident | plane.cleared | plane.undefined)) != 0
            call(worker.port.services.fill_blocks, worker, plane, tile.blocks)
    worker.draw = address_of(state)
    work_for(worker, state.draw.command)
    tile.depth, tile.stencil = (
        _plane_address(worker, state.subpass.depth),
        _plane_address(worker, state.subpass.stencil),
    )
    tile.claimed = 0


@kernel
def _draw_primitive(worker: Worker, state: DrawState, primitive: Primitive, backlog: int) -> None:
    tile, box, pipeline = worker.tile, primitive.bounds, state.pipeline
    left, top = max(box.left, tile.box.left), max(box.top, tile.box.top)
    right, bottom = min(box.right, tile.box.right), min(box.bottom, tile.box.bottom)
    blocks = blocks_between(left, top, right, bottom)
    if state.operation:
        tile.part.left, tile.part.top, tile.part.right, tile.part.bottom = left, top, right, bottom
        texel = address_of(state.texel) if state.operation == Operation.CLEAR.value else 0
        worker.counters.backend_pixels_cleared += (right - left) * (bottom - top) * (texel != 0)
        call(worker.port.services.put_blocks, worker, worker.planes[state.destination], blocks, tile.part, texel)
        return
    tile.may_hide |= pipeline.is_opaque & (worker.queue.count > 0)
    passed = call(pipeline.scan, worker, primitive, left, top, right, bottom, blocks)
    worker.parameters_read += Primitive.SIZE + 3 * pipeline.vertex_stride * (passed != 0)
    worker.passed_samples += 0 if pipeline.counts_late else passed
    if worker.queue.count >= backlog:
        call(worker.port.services.pass_quads_on, worker, state, False)


@kernel
def _list_primitives(worker: Worker, chunk: BinnedChunk, bits: int, count: int) -> int:
    """Append the chunk's primitives that are in the tile's bin to `worker.listed`. Returns its new length."""
    box = worker.tile.box
    words, length = at(address_of(chunk) + chunk.bins, BinWords).words, (chunk.primitive_count + 63) >> 6
    column = (box.left >> bits) - (chunk.bounds.left >> bits)
    row = (box.top >> bits) - (chunk.bounds.top >> bits) + bins_across(chunk, bits)
    first = address_of(primitive_at(chunk, 0)) - worker.binned
    for word in range(length):
        binned = words[column * length + word] & words[row * length + word]
        while binned:
            worker.listed[count] = first - (64 * word + lowest_bit(binned)) * Primitive.SIZE
            binned, count = binned & binned - 1, count + 1
    return count


@kernel
def _draw_listed(worker: Worker, batch: Batch, count: int, current: int) -> int:
    """`current` is the address of the latest draw's state, and so is the result."""
    tile, backlog = worker.tile, _backlog(batch, at(current, DrawState)) if current else 0
    for index in range(-_AHEAD, count):
        # Another core may have written them. Their misses are then served while earlier ones are drawn.
        prefetch_lines(worker.binned + worker.listed[min(index + _AHEAD, count - 1)], Primitive.SIZE)
        if index < 0:
            continue
        primitive = at(worker.binned + worker.listed[index], Primitive)
        if primitive.layer != tile.layer or not _overlaps(primitive.bounds, tile.box):
            continue
        state = batch.draws[primitive.draw]
        if address_of(state) != current:  # A wave has one draw's state, so it ends with the draw.
            _change_draw(worker, batch, current, state)
            current, backlog = address_of(state), _backlog(batch, state)
        prefetch(address_of(primitive) + primitive.vertices[2])
        _draw_primitive(worker, state, primitive, backlog)
    return current


def draw_tile(worker: Worker) -> int:
    batch, tile = at(worker.batch, Batch), worker.tile
    address, current, count = worker.binned, 0, 0
    for chunks_left in range(batch.binned_count - 1, -1, -1):
        chunk = at(address, BinnedChunk)
        address += chunk.next
        if _overlaps(chunk.bounds, tile.box):
            count = _list_primitives(worker, chunk, batch.bin_bits, count)
        if count > (LISTED_BACKLOG if chunks_left else 0):
            current, count = _draw_listed(worker, batch, count, current), 0
    if current:
        call(worker.port.services.pass_quads_on, worker, current, True)
    if worker.queue.count:
        call(worker.shade_visible, worker, True)
    tile.may_hide = 0
    work_for(worker, batch.framebuffer.command)
    return 0
