"""Coverage, HiZ and early Z: `routine(worker, primitive, left, top, right, bottom, blocks)`.

It takes a rectangle inside one region, and the mask of its blocks. Unless the rectangle is small, the
coarse rasteriser and HiZ first rule some out. The rest are walked in halves, a pixel to a lane, and the
quads that have a sample left are queued. Depth and stencil are written here, in primitive order.
"""

import operator
from functools import partial, reduce

from vkemu.hw.backend.quads import texel_address
from vkemu.hw.jit.lanes import BOOL, F32, I32, I64, U32, U64, Kind, Value, join
from vkemu.hw.jit.routine import Reference, Routine, load, store
from vkemu.hw.raster import depth
from vkemu.hw.raster.blocks import blocks_hidden, blocks_reached
from vkemu.hw.records.draws import DrawState, ScanKey
from vkemu.hw.records.geometry import Primitive
from vkemu.hw.records.graphics import Worker
from vkemu.hw.records.pixels import REGION_SIZE, TilePlane
from vkemu.hw.spec.formats import LAYOUTS
from vkemu.hw.spec.limits import SUBPIXEL_BITS, WAVE_LANES, WAVE_QUADS
from vkemu.hw.spec.primitives import SAMPLE_PLACES
from vkemu.hw.spec.tiling import TILE_SIZE, column_index, row_index

_HALF_HEIGHT = TILE_SIZE // 2
# The pixels of half a block, in the order that they have in memory.
_PIXELS = sorted(
    ((x, y) for x in range(TILE_SIZE) for y in range(_HALF_HEIGHT)),
    key=lambda pixel: column_index(pixel[0]) + row_index(pixel[1], TILE_SIZE),
)
_LANES_BEFORE = [  # By axis, for each place.
    [sum(1 << lane for lane, pixel in enumerate(_PIXELS) if pixel[axis] < place) for place in range(TILE_SIZE + 1)]
    for axis in (0, 1)
]
# Steps across a region add up to less than this, so an edge value beyond it keeps its sign throughout.
_FAR = 2 * REGION_SIZE << 23
_SMALL_AREA = TILE_SIZE * TILE_SIZE
# For each set of quads, its members in order, four bits each.
_MEMBERS = [
    sum(quad << 4 * rank for rank, quad in enumerate(quad for quad in range(WAVE_QUADS) if members >> quad & 1))
    for members in range(1 << WAVE_QUADS)
]


def generate(key: ScanKey) -> str:
    return Scanner(key).build()


class Scanner:
    def __init__(self, key: ScanKey) -> None:
        self.key, self.routine = key, Routine(Worker, Primitive, int, int, int, int, int)
        self.worker, self.primitive, *rectangle, blocks = self.routine.arguments
        worker, primitive, routine, tests = self.worker, self.primitive, self.routine, key.tests
        self.draw, self.blocks = Reference(worker.draw, DrawState), routine.variable(blocks.view(U64))
        self.region = [each.to(I32) & -REGION_SIZE for each in rectangle[:2]]
        self.rectangle = [each.to(I32) - self.region[index % 2] for index, each in enumerate(rectangle)]
        self.places = {
            sample: (x - 8, y - 8)
            for sample, (x, y) in enumerate(SAMPLE_PLACES[key.samples])
            if key.sample_mask >> sample & 1
        }
        self.edges = [self._edge(primitive.edges[index]) for index in range(3)]
        self.depth_plane = [primitive.depth.value, primitive.depth.dx, primitive.depth.dy, primitive.depth_bias]
        self.is_front = primitive.is_front.differs(0)
        origin_x, origin_y = depth.origin_of(primitive)
        self.from_origin = self.region[0] - origin_x, self.region[1] - origin_y
        # The depth and the stencil plane: its texel size if it is tested, and whether it is written.
        self.planes = [
            (
                Reference(worker.tile.depth, TilePlane),
                tests.depth_format and LAYOUTS[tests.depth_format].size,
                tests.state.write,
            ),
            (Reference(worker.tile.stencil, TilePlane), int(tests.has_stencil != 0), depth.changes_stencil(tests)),
        ]
        self.queued = routine.variable(worker.queue.count)
        self.covered, self.passed = routine.register(I32), routine.register(I32)
        self.witness: depth.Witness | None = None

    def _edge(self, edge: Reference) -> tuple[dict[int, Value], Value, Value]:
        """Its value at each sample of the region's first pixel. Steps are multiples of 256, so flooring is exact."""
        a, b = edge.a, edge.b
        shift = a.to(I64) * self.region[0] + b.to(I64) * self.region[1]
        starts = {
            sample: ((edge.c + (a * x + b * y).to(I64) * 16 >> SUBPIXEL_BITS) + shift).clamp(-_FAR, _FAR - 1).to(I32)
            for sample, (x, y) in self.places.items()
        }
        return starts, a, b

    def build(self) -> str:
        routine, worker = self.routine, self.worker
        if not self.places:
            return routine.finish()
        left, top, right, bottom = self.rectangle
        with routine.when((right - left) * (bottom - top) >= _SMALL_AREA):
            self._rule_blocks_out()
        candidates = self.blocks.get()
        for plane, size, _ in self.planes:
            if size:
                with routine.when((candidates & ~plane.resident).differs(0), rare=True):
                    routine.call(worker.port.services.fill_blocks, worker, plane, candidates)
        touched, overwritten, tested = (routine.register(U64) for _ in range(3))
        slopes = [self._over_lanes(a, b) for _, a, b in self.edges]
        with routine.until_empty(self.blocks) as block:
            bit = 1 << block
            self.blocks.set(self.blocks.get() ^ bit)
            x, y = (block.to(I32) & 7) * TILE_SIZE, (block.to(I32) >> 3) * TILE_SIZE
            covered, passed, columns = self.covered.get(), self.passed.get(), self._lanes_between(0, x)
            with routine.count(y.maximum(top & -_HALF_HEIGHT), (y + TILE_SIZE).minimum(bottom), _HALF_HEIGHT) as half:
                self._scan_half(x, half, columns, slopes)
            passed = self.passed.get() - passed
            tested.set(tested.get() | self.covered.get().differs(covered).select(bit, 0))
            touched.set(touched.get() | passed.differs(0).select(bit, 0))
            overwritten.set(overwritten.get() | passed.equals(2 * WAVE_LANES * self.key.samples).select(bit, 0))

        for (plane, size, is_written), changed in zip(self.planes, (touched.get(), tested.get()), strict=True):
            if size and is_written:
                plane.dirty, plane.unmeasured = plane.dirty | changed, plane.unmeasured | changed
        tile, counters = worker.tile, worker.counters
        tile.touched, tile.overwritten = tile.touched | touched.get(), tile.overwritten | overwritten.get()
        worker.queue.count = self.queued.get()
        counters.raster_pixels_covered = counters.raster_pixels_covered + self.covered.get()
        counters.raster_early_z_rejected = counters.raster_early_z_rejected + (self.covered.get() - self.passed.get())
        return routine.finish(self.passed.get())

    def _rule_blocks_out(self) -> None:
        routine, worker = self.routine, self.worker
        edges = [(reduce(Value.maximum, starts.values()), a, b) for starts, a, b in self.edges]
        reached = self.blocks.get() & blocks_reached(routine, edges)
        self.blocks.set(reached)
        if self.key.hiz:
            plane = self.planes[0][0]
            with routine.when((reached & plane.unmeasured).differs(0)):
                routine.call(worker.port.services.measure_depth, worker, plane, reached)
            hidden = reached & blocks_hidden(
                routine, self.key, self.draw, self.depth_plane, self.from_origin, plane.ranges
            )
            worker.counters.raster_hiz_blocks_rejected = worker.counters.raster_hiz_blocks_rejected + hidden.apply(
                "ctpop"
            )
            worker.tile.hidden = hidden
            self.blocks.set(reached ^ hidden)

    def _over_lanes(self, a: Value, b: Value) -> Value:
        """a x + b y at each lane's pixel. The two halves have one shape, so only one needs multiplying."""
        x, y = (self.routine.constant([pixel[axis] for pixel in _PIXELS[:16]], I32) for axis in (0, 1))
        left = a * x + b * y
        return join([left, left + a * _PIXELS[16][0]])

    def _lanes_between(self, axis: int, first: Value) -> Value:
        """Those of the half block from there that the rectangle has, along one axis."""
        low, high = (self.rectangle[axis + side] - first for side in (0, 2))
        lanes_before = partial(self.routine.look_up, _LANES_BEFORE[axis], U32)
        return lanes_before(high.minimum(TILE_SIZE)) & ~lanes_before(low.maximum(0))

    def _scan_half(self, first_x: Value, first_y: Value, columns: Value, slopes: list[Value]) -> None:
        routine, inside = self.routine, columns & self._lanes_between(1, first_y)
        lane_x, lane_y = (routine.constant([pixel[axis] for pixel in _PIXELS], I32) for axis in (0, 1))
        x, y = lane_x + first_x, lane_y + first_y
        outside = dict.fromkeys(self.places, lane_x & 0)
        for (starts, a, b), lanes in zip(self.edges, slopes, strict=True):
            here = a * first_x + b * first_y
            outside = {sample: value | lanes + (starts[sample] + here) for sample, value in outside.items()}
        covered = {sample: (value >= 0).bits() & inside for sample, value in outside.items()}
        with routine.when(reduce(operator.or_, covered.values()).differs(0)):
            passed = {
                sample: self._test(sample, lanes.view(BOOL), x, y, first_x, first_y).bits()
                for sample, lanes in covered.items()
            }
            for total, masks in ((self.covered, covered), (self.passed, passed)):
                total.set(sum((each.apply("ctpop") for each in masks.values()), total.get()))
            if self.key.queues:
                self._queue(first_x + self.region[0], first_y + self.region[1], covered, passed)

    def _test(self, sample: int, covered: Value, x: Value, y: Value, first_x: Value, first_y: Value) -> Value:
        if not any(size for _, size, _ in self.planes):
            return covered
        zero = self.routine.constant(0, U32, WAVE_LANES)
        addresses = [texel_address(plane, size, sample, first_x, first_y) for plane, size, _ in self.planes]
        stored = [  # Volatile, or LLVM would merge them into masked stores, which are slow on some hosts.
            load(address, Kind(8 * size), WAVE_LANES, volatile=True).to(U32) if size else zero
            for address, (_, size, _) in zip(addresses, self.planes, strict=True)
        ]
        x, y = ((pixel + offset).to(F32) for pixel, offset in zip((x, y), self.from_origin, strict=True))
        z = depth.at_sample(self.depth_plane, x, y, self.key.samples, sample)
        passed, results = depth.run_tests(self.key.tests, self.draw, self.is_front, covered, z, stored, self.witness)
        for address, result, (_, size, is_written) in zip(addresses, results, self.planes, strict=True):
            if size and is_written:
                store(address, result.to(Kind(8 * size)))
        return passed

    def _queue(self, x: Value, y: Value, covered: dict[int, Value], passed: dict[int, Value]) -> None:
        routine, queue, count = self.routine, self.worker.queue, self.queued.get()
        shifts = routine.constant(range(0, 4 * WAVE_QUADS, 4), U32)

        keep = ((reduce(operator.or_, passed.values()).spread(WAVE_QUADS) >> shifts) & 15).differs(0).bits()
        quads = routine.look_up(_MEMBERS, U32, keep).spread(WAVE_QUADS) >> shifts & 7

        def by_quad(masks: dict[int, Value]) -> Value:
            nibbles = ((mask.spread(WAVE_QUADS) >> (quads << 2) & 15) << 4 * sample for sample, mask in masks.items())
            return reduce(operator.or_, nibbles)

        corners = (quads & 1) << 1 | quads & 4 | (quads & 2) << 16  # As in `_PIXELS`.
        queue.positions.assign(corners + (x | y << 16), count)
        queue.alive.assign(by_quad(passed), count)
        if self.key.samples > 1:
            queue.covered.assign(by_quad(covered), count)
        queue.primitives.assign((self.primitive.host - self.worker.binned).to(I32).spread(WAVE_QUADS), count)
        self.queued.set(count + keep.apply("ctpop"))
