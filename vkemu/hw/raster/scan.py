"""Coverage, HiZ and early Z: `routine(worker, primitive, left, top, right, bottom, blocks)`.

It takes a rectangle inside one region, and the mask of its blocks. A tiny one is a single stamp, of four quads or
eight. Of a large one, the coarse rasteriser and HiZ first rule some blocks out. The rest are walked in halves, and the
quads that have a sample left are queued. Depth and stencil are written here, in primitive order.
"""

import operator
from collections.abc import Sequence
from functools import partial, reduce
from typing import TypeAlias

from vkemu.hw.jit.lanes import BOOL, F32, I32, I64, U32, U64, Value, join
from vkemu.hw.jit.routine import Reference, Routine
from vkemu.hw.raster import depth
from vkemu.hw.raster.blocks import blocks_hidden, blocks_reached
from vkemu.hw.raster.stamps import HALF_HEIGHT, PIXELS, QUAD_SHIFTS, HalfBlock, Stamp, rows_of_quads
from vkemu.hw.records.draws import DrawState, ScanKey
from vkemu.hw.records.geometry import Primitive
from vkemu.hw.records.graphics import Worker
from vkemu.hw.records.pixels import REGION_SIZE, TilePlane
from vkemu.hw.spec.formats import LAYOUTS
from vkemu.hw.spec.limits import SUBPIXEL_BITS, WAVE_LANES, WAVE_QUADS
from vkemu.hw.spec.primitives import SAMPLE_PLACES
from vkemu.hw.spec.tiling import TILE_SIZE

Masks: TypeAlias = dict[int, Value]  # For each sample, a bit for each lane.

_LANES_BEFORE = [  # By axis, for each place.
    [sum(1 << lane for lane, pixel in enumerate(PIXELS) if pixel[axis] < place) for place in range(TILE_SIZE + 1)]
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
        worker, routine, tests = self.worker, self.routine, key.tests
        self.draw, self.blocks = Reference(worker.draw, DrawState), routine.variable(blocks.view(U64))
        self.region = [each.to(I32) & -REGION_SIZE for each in rectangle[:2]]
        self.rectangle = [each.to(I32) - self.region[index % 2] for index, each in enumerate(rectangle)]
        self.places = {
            sample: (x - 8, y - 8)
            for sample, (x, y) in enumerate(SAMPLE_PLACES[key.samples])
            if key.sample_mask >> sample & 1
        }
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
        self.tested, self.touched, self.overwritten = (routine.register(U64) for _ in range(3))  # Blocks.
        self.witness: depth.Witness | None = None

    def _read_primitive(self) -> None:
        """Each way of scanning does this for itself, or LLVM would keep it all on the stack until then."""
        primitive = self.primitive
        self.edges = [self._edge(primitive.edges[index]) for index in range(3)]
        self.depth_plane = [primitive.depth.value, primitive.depth.dx, primitive.depth.dy, primitive.depth_bias]
        self.is_front = primitive.is_front.differs(0)
        origin_x, origin_y = depth.origin_of(primitive)
        self.from_origin = self.region[0] - origin_x, self.region[1] - origin_y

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
        across, down = (right + 1 >> 1) - (left >> 1), (bottom + 1 >> 1) - (top >> 1)
        with routine.either(across * down <= WAVE_QUADS) as (small, large):
            with small, routine.either(across * down <= WAVE_QUADS // 2) as ways:
                for way, quads in zip(ways, (WAVE_QUADS // 2, WAVE_QUADS), strict=True):
                    with way:
                        self._scan_small(rows_of_quads(routine, left & -2, top & -2, across, quads))
            with large:
                self._scan_blocks()

        for (plane, size, is_written), changed in zip(
            self.planes, (self.touched.get(), self.tested.get()), strict=True
        ):
            if size and is_written:
                plane.dirty, plane.unmeasured = plane.dirty | changed, plane.unmeasured | changed
        tile, counters = worker.tile, worker.counters
        tile.touched, tile.overwritten = tile.touched | self.touched.get(), tile.overwritten | self.overwritten.get()
        worker.queue.count = self.queued.get()
        counters.raster_pixels_covered = counters.raster_pixels_covered + self.covered.get()
        counters.raster_early_z_rejected = counters.raster_early_z_rejected + (self.covered.get() - self.passed.get())
        return routine.finish(self.passed.get())

    def _scan_small(self, stamp: Stamp) -> None:
        self._read_primitive()
        left, top, right, bottom = self.rectangle
        inside = ((stamp.x - left) | (right - 1 - stamp.x) | (stamp.y - top) | (bottom - 1 - stamp.y) >= 0).bits()
        covered = self._cover(inside, [(a * stamp.x + b * stamp.y, 0) for _, a, b in self.edges])
        passed = self._test_and_queue(stamp, covered)
        blocks = 1 << (stamp.quad_y & 56 | stamp.quad_x >> 3 & 7).to(U64)
        for total, lanes in ((self.tested, covered), (self.touched, passed)):
            total.set(self._quads_among(lanes).select(blocks, 0).fold(operator.or_))

    def _scan_blocks(self) -> None:
        self._read_primitive()
        routine, (_, top, _, bottom) = self.routine, self.rectangle
        slopes = [self._over_lanes(a, b) for _, a, b in self.edges]
        with routine.until_empty(self.blocks) as block:
            bit = 1 << block
            self.blocks.set(self.blocks.get() ^ bit)
            x, y = (block.to(I32) & 7) * TILE_SIZE, (block.to(I32) >> 3) * TILE_SIZE
            covered, passed, columns = self.covered.get(), self.passed.get(), self._lanes_between(0, x)
            with routine.count(y.maximum(top & -HALF_HEIGHT), (y + TILE_SIZE).minimum(bottom), HALF_HEIGHT) as half:
                steps = [(lanes, a * x + b * half) for lanes, (_, a, b) in zip(slopes, self.edges, strict=True)]
                lanes = self._cover(columns & self._lanes_between(1, half), steps)
                with routine.when(reduce(operator.or_, lanes.values()).differs(0)):
                    self._test_and_queue(HalfBlock(routine, x, half), lanes)
            passed = self.passed.get() - passed
            for total, holds in (
                (self.tested, self.covered.get().differs(covered)),
                (self.touched, passed.differs(0)),
                (self.overwritten, passed.equals(2 * WAVE_LANES * self.key.samples)),
            ):
                total.set(total.get() | holds.select(bit, 0))

    def _rule_blocks_out(self) -> None:
        self._read_primitive()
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
        x, y = (self.routine.constant([pixel[axis] for pixel in PIXELS[:16]], I32) for axis in (0, 1))
        left = a * x + b * y
        return join([left, left + a * PIXELS[16][0]])

    def _lanes_between(self, axis: int, first: Value) -> Value:
        """Those of the half block from there that the rectangle has, along one axis."""
        low, high = (self.rectangle[axis + side] - first for side in (0, 2))
        lanes_before = partial(self.routine.look_up, _LANES_BEFORE[axis], U32)
        return lanes_before(high.minimum(TILE_SIZE)) & ~lanes_before(low.maximum(0))

    def _cover(self, inside: Value, steps: Sequence[tuple[Value, Value | int]]) -> Masks:
        """`steps` lead each edge from the region's first pixel to the lanes', as a vector plus a scalar."""
        covered = {}
        for sample in self.places:
            values = (lanes + (edge[0][sample] + start) for edge, (lanes, start) in zip(self.edges, steps, strict=True))
            covered[sample] = (reduce(operator.or_, values) >= 0).bits() & inside
        return covered

    def _test_and_queue(self, stamp: Stamp, covered: Masks) -> Masks:
        passed = {sample: self._test(sample, lanes.view(BOOL), stamp).bits() for sample, lanes in covered.items()}
        for total, masks in ((self.covered, covered), (self.passed, passed)):
            total.set(sum((each.to(U32).apply("ctpop") for each in masks.values()), total.get()))
        if self.key.queues:
            self._queue(stamp, covered, passed)
        return passed

    def _test(self, sample: int, covered: Value, stamp: Stamp) -> Value:
        if not any(size for _, size, _ in self.planes):
            return covered
        zero = self.routine.constant(0, U32, stamp.lanes)
        stored = [stamp.read(plane, size, sample) if size else zero for plane, size, _ in self.planes]
        x, y = ((pixel + offset).to(F32) for pixel, offset in zip((stamp.x, stamp.y), self.from_origin, strict=True))
        z = depth.at_sample(self.depth_plane, x, y, self.key.samples, sample)
        passed, results = depth.run_tests(self.key.tests, self.draw, self.is_front, covered, z, stored, self.witness)
        for result, (plane, size, is_written) in zip(results, self.planes, strict=True):
            if size and is_written:
                stamp.write(plane, size, sample, result)
        return passed

    def _quads_among(self, masks: Masks) -> Value:
        any_sample = reduce(operator.or_, masks.values())
        lanes = self.routine.constant([15 << shift for shift in range(0, any_sample.kind.bits, 4)], U32)
        return (lanes & any_sample).differs(0)

    def _queue(self, stamp: Stamp, covered: Masks, passed: Masks) -> None:
        routine, queue, count = self.routine, self.worker.queue, self.queued.get()
        keep = self._quads_among(passed).bits()
        members = routine.look_up(_MEMBERS, U32, keep).spread(stamp.quads)
        shifts = (members >> routine.constant(QUAD_SHIFTS[: stamp.quads], U32) & 7) << 2

        def by_quad(masks: Masks) -> Value:
            nibbles = (
                (mask.to(U32).spread(stamp.quads) >> shifts & 15) << 4 * sample for sample, mask in masks.items()
            )
            return reduce(operator.or_, nibbles)

        x, y = stamp.places(shifts)
        queue.positions.assign(x + (y << 16) + (self.region[0] | self.region[1] << 16), count)
        queue.alive.assign(by_quad(passed), count)
        if self.key.samples > 1:
            queue.covered.assign(by_quad(covered), count)
        queue.primitives.assign((self.primitive.host - self.worker.binned).to(I32).spread(stamp.quads), count)
        self.queued.set(count + keep.apply("ctpop"))
