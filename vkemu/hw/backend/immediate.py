"""The immediate-mode back end. A worker owns one region of the attachments at a time, and draws
into it, in order, every primitive of the batch that was binned there."""

from vkemu.hw.backend.quads import COVERAGE_SHIFT
from vkemu.hw.jit.kernel import address_of, at, call, count_bits, fetch_and_add, kernel, lowest_bit
from vkemu.hw.memory.port import has_faulted
from vkemu.hw.records.graphics import REGION_BITS, REGION_SIZE, Batch, DrawState, Worker
from vkemu.hw.spec.immediates import System
from vkemu.hw.spec.limits import MAX_COLOR_TARGETS, WAVE_QUADS
from vkemu.hw.spec.registers import Client
from vkemu.hw.surfaces import surface_size
from vkemu.hw.work_item import begin_draw, begin_item


@kernel
def _run_wave(worker: Worker, first: int, quad_count: int) -> None:
    pipeline, counters, lanes = at(worker.draw, DrawState).pipeline, worker.counters, 0
    for quad in range(WAVE_QUADS):
        lanes |= (worker.queue.positions[first + quad] >> COVERAGE_SHIFT) << 4 * quad
    worker.core.system[System.LIVE.value] = lanes
    call(pipeline.interpolate, worker, first)
    call(pipeline.fragment_shader, worker.core, (1 << 4 * quad_count) - 1)
    counters.shader_waves += 1
    counters.raster_quads_shaded += quad_count
    counters.raster_fragments_shaded += count_bits(lanes)
    lanes = worker.core.system[System.LIVE.value]
    if pipeline.late_depth:
        lanes = call(pipeline.late_depth, worker, first, lanes)
    for target in range(pipeline.blend_count):
        call(pipeline.blends[target], worker, first, lanes)
    counters.backend_pixels_written += pipeline.blend_count * count_bits(lanes)


@kernel
def _drain(worker: Worker, everything: bool) -> None:
    """Run the queue's full waves, and with `everything` a last one that is not full."""
    queue, first = worker.queue, 0
    count = queue.count
    if not at(worker.draw, DrawState).pipeline.fragment_shader:
        count = 0
    elif everything and count:
        for spare in range(count, count + WAVE_QUADS):  # Idle lanes repeat the last quad, uncovered.
            queue.primitives[spare] = queue.primitives[count - 1]
            queue.positions[spare] = queue.positions[count - 1] & (1 << COVERAGE_SHIFT) - 1
    while count - first >= (1 if everything else WAVE_QUADS):
        if not has_faulted(worker.port):
            _run_wave(worker, first, min(count - first, WAVE_QUADS))
        first += WAVE_QUADS
    for quad in range(WAVE_QUADS):
        queue.primitives[quad] = queue.primitives[first + quad]
        queue.positions[quad] = queue.positions[first + quad]
    queue.count = max(count - first, 0)


@kernel
def _begin_region(worker: Worker, batch: Batch, left: int, top: int) -> None:
    begin_item(worker, batch, Client.PIXEL_BACK_END.value)
    port, framebuffer = worker.port, batch.framebuffer
    port.command = framebuffer.command
    area = framebuffer.area
    right, bottom = min(left + REGION_SIZE, area.right), min(top + REGION_SIZE, area.bottom)
    for index in range(MAX_COLOR_TARGETS + 1):
        target = framebuffer.colors[index] if index < MAX_COLOR_TARGETS else framebuffer.depth
        if target.surface.format:
            surface = target.surface
            worker.surfaces[index] = call(port.services.span, port, surface.address, surface_size(surface), 1)
            if batch.clear and target.clear:
                call(
                    port.services.clear_rectangle,
                    worker,
                    target,
                    max(left, area.left),
                    max(top, area.top),
                    right,
                    bottom,
                )


@kernel
def _draw_region(worker: Worker, batch: Batch, column: int, row: int) -> None:
    left, top = column << REGION_BITS, row << REGION_BITS
    right, bottom = left + REGION_SIZE, top + REGION_SIZE
    _begin_region(worker, batch, left, top)
    worker.draw = 0
    for chunk_index in range(batch.chunk_count):
        chunk = batch.chunks[chunk_index]
        box = chunk.bounds
        if box.left >= right or box.right <= left or box.top >= bottom or box.bottom <= top:
            continue
        for word in range((chunk.primitive_count + 63) >> 6):
            bits = chunk.bins[word].columns[column] & chunk.bins[word].rows[row]
            while bits:
                primitive = chunk.primitives[64 * word + lowest_bit(bits)]
                bits &= bits - 1
                state = batch.draws[primitive.draw]
                if address_of(state) != worker.draw:  # A wave has one draw's state, so it ends with the draw.
                    if worker.queue.count:
                        _drain(worker, True)
                    begin_draw(worker, state)
                box = primitive.bounds
                x0, y0, x1, y1 = max(box.left, left), max(box.top, top), min(box.right, right), min(box.bottom, bottom)
                call(state.pipeline.scan, worker, primitive, x0, y0, x1, y1)
                if worker.queue.count >= WAVE_QUADS:
                    _drain(worker, False)
    if worker.queue.count:
        _drain(worker, True)


def run_pixels(worker: Worker) -> int:
    """Take regions until the pass's area has none left."""
    batch = at(worker.batch, Batch)
    area = batch.framebuffer.area
    first_column, first_row = area.left >> REGION_BITS, area.top >> REGION_BITS
    columns = ((area.right - 1) >> REGION_BITS) + 1 - first_column
    rows = ((area.bottom - 1) >> REGION_BITS) + 1 - first_row
    while not has_faulted(worker.port):
        item = fetch_and_add(batch.next_item, 1)
        if item >= columns * rows:
            break
        _draw_region(worker, batch, first_column + item % columns, first_row + item // columns)
    return 0
