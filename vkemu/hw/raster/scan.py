"""Coverage and early Z: `routine(worker, primitive, left, top, right, bottom)`.

It walks the 8x4 blocks of a rectangle inside one region, a pixel to a lane, and queues the quads
that have a pixel left. Depth is tested and written here, in primitive order, before any shading.
"""

from vkemu.hw.backend.quads import attachment_window, pack_positions
from vkemu.hw.jit.lanes import F32, I32, I64, U32, Value
from vkemu.hw.jit.routine import Reference, Routine
from vkemu.hw.raster import depth
from vkemu.hw.records.graphics import REGION_SIZE, Batch, DepthKey, Primitive, Worker
from vkemu.hw.spec.formats import LAYOUTS
from vkemu.hw.spec.limits import MAX_COLOR_TARGETS, WAVE_QUADS
from vkemu.hw.spec.tiling import column_index, row_index

BLOCK_WIDTH, BLOCK_HEIGHT = 8, 4
# The block's pixels in the order that they have in memory.
_PIXELS = sorted(
    ((x, y) for x in range(BLOCK_WIDTH) for y in range(BLOCK_HEIGHT)),
    key=lambda pixel: column_index(pixel[0]) + row_index(pixel[1], BLOCK_WIDTH),
)
# Steps across a region add up to less than this, so an edge value beyond it keeps its sign throughout.
_FAR = 2 * REGION_SIZE << 23


def generate(key: DepthKey) -> str:
    routine = Routine(Worker, Primitive, int, int, int, int)
    worker, primitive, *rectangle = routine.arguments
    left, top, right, bottom = (each.to(I32) for each in rectangle)
    first_x, first_y = left & -BLOCK_WIDTH, top & -BLOCK_HEIGHT
    lane_x, lane_y = (routine.constant([pixel[axis] for pixel in _PIXELS], I32) for axis in (0, 1))

    edges = []
    for index in range(3):
        edge = primitive.edges[index]
        a, b = edge.a, edge.b
        start = (edge.c + a.to(I64) * first_x + b.to(I64) * first_y).clamp(-_FAR, _FAR - 1).to(I32)
        with routine.when(start + (a * (right - 1 - first_x)).maximum(0) + (b * (bottom - 1 - first_y)).maximum(0) < 0):
            routine.leave()
        edges.append((start + a * lane_x + b * lane_y, a, b))

    queued = routine.variable(worker.queue.count)
    covered_total, passed_total = routine.register(I32), routine.register(I32)
    early_z = _EarlyZ(routine, key, worker, primitive) if key.format else None
    with routine.count(first_y, bottom, BLOCK_HEIGHT) as block_y:
        y = lane_y + block_y
        outside_rows = (y - top) | (bottom - 1 - y)
        row = [(values + b * (block_y - first_y), a) for values, a, b in edges]
        with routine.count(first_x, right, BLOCK_WIDTH) as block_x:
            x = lane_x + block_x
            outside = outside_rows | (x - left) | (right - 1 - x)
            for values, a in row:
                outside |= values + a * (block_x - first_x)
            covered = outside >= 0
            with routine.when(covered.any()):
                passed = early_z.run(covered, block_x, block_y, x, y) if early_z else covered
                covered_total.set(covered_total.get() + covered.bits().apply("ctpop"))
                with routine.when(passed.any()):
                    passed_total.set(passed_total.get() + passed.bits().apply("ctpop"))
                    queued.set(_queue_quads(routine, worker, primitive, queued.get(), passed.bits(), block_x, block_y))

    worker.queue.count = queued.get()
    counters = worker.counters
    counters.raster_pixels_covered = counters.raster_pixels_covered + covered_total.get()
    counters.raster_early_z_rejected = counters.raster_early_z_rejected + (covered_total.get() - passed_total.get())
    return routine.finish()


class _EarlyZ:
    def __init__(self, routine: Routine, key: DepthKey, worker: Reference, primitive: Reference) -> None:
        self.routine, self.key = routine, key
        surface = Reference(worker.batch, Batch).framebuffer.depth.surface
        self.window, self.width = attachment_window(routine, worker, surface, MAX_COLOR_TARGETS), surface.width
        self.plane = primitive.depth.value, primitive.depth.dx, primitive.depth.dy
        self.origin_x, self.origin_y = depth.origin_of(primitive)

    def run(self, covered: Value, block_x: Value, block_y: Value, x: Value, y: Value) -> Value:
        size = LAYOUTS[self.key.format].size
        offset = (column_index(block_x) + row_index(block_y, self.width)) * size
        stored = self.window.load_block(offset, size)
        z = depth.evaluate_plane(*self.plane, (x - self.origin_x).to(F32), (y - self.origin_y).to(F32))
        passed, packed = depth.test(self.key, z, stored)
        passed &= covered
        if self.key.state.write:
            with self.routine.when(passed.any()):
                self.window.store_block(offset, size, passed.select(packed, stored))
        return passed


def _queue_quads(
    routine: Routine, worker: Reference, primitive: Reference, count: Value, mask: Value, block_x: Value, block_y: Value
) -> Value:
    coverage = mask.spread(WAVE_QUADS) >> routine.constant(range(0, 4 * WAVE_QUADS, 4), U32) & 15
    quad_x, quad_y = (routine.constant([pixel[axis] for pixel in _PIXELS[::4]], I32) for axis in (0, 1))
    keep = coverage.differs(0)
    worker.queue.positions.assign(pack_positions(quad_x + block_x, quad_y + block_y, coverage).compress(keep), count)
    worker.queue.primitives.assign((primitive.host - worker.batch).to(I32).spread(WAVE_QUADS), count)
    return count + keep.bits().apply("ctpop")
