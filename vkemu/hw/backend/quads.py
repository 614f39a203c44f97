"""A wave's eight quads, and how they update an attachment on the chip."""

from collections.abc import Iterator
from contextlib import contextmanager

from vkemu.hw.jit.lanes import BOOL, I32, I64, U32, Kind, Value, join
from vkemu.hw.jit.routine import Reference, Routine, load, store
from vkemu.hw.records.pixels import REGION_PIXELS, REGION_SIZE
from vkemu.hw.spec.limits import WAVE_LANES, WAVE_QUADS
from vkemu.hw.spec.tiling import column_index, row_index


def per_lane(quads: Value) -> Value:
    return quads.pick([lane // 4 for lane in range(4 * quads.width)])


def lane_offsets(routine: Routine, axis: int, lanes: int = WAVE_LANES) -> Value:
    """Where each lane is in its quad."""
    return routine.constant([lane >> axis & 1 for lane in range(lanes)], I32)


def _lanes_of(quads: Value) -> Value:
    """From a bit for each quad to a bit for each lane."""
    spread = quads.to(U32)
    for shift, kept in ((12, 0x000F000F), (6, 0x03030303), (3, 0x11111111)):
        spread = (spread | spread << shift) & kept
    return spread * 15


def texel_index(x: Value, y: Value) -> Value:
    index: Value = column_index(x & REGION_SIZE - 1) + row_index(y & REGION_SIZE - 1, REGION_SIZE)
    return index


def split_words(texels: Value, size: int) -> list[Value]:
    """From texels in memory order to a vector for each of their 32-bit words."""
    count = -(-size // 4)
    return [texels.pick(range(index, texels.width, count)).to(U32) for index in range(count)]


def join_words(words: list[Value], size: int) -> Value:
    if len(words) == 1:
        return words[0].to(Kind(8 * size))
    order = [word * WAVE_LANES + lane for lane in range(WAVE_LANES) for word in range(len(words))]
    return join([word.view(U32) for word in words]).pick(order)


class Quads:
    def __init__(self, routine: Routine, worker: Reference, sample: Value) -> None:
        self._routine, self._spare = routine, worker.core.lane_data.host
        positions = worker.fragments.positions.vector(0, WAVE_QUADS).view(I32)
        self._indices = texel_index(positions, positions >> 16) + sample.to(I32) * REGION_PIXELS
        # Inside a large primitive, the quads follow one another in memory, and move as one vector.
        run = self._indices.lane(0) + routine.constant(range(0, WAVE_LANES, 4), I32)
        self._is_run = ~self._indices.differs(run).any()

    @contextmanager
    def in_order(self, lanes: Value) -> Iterator[Value]:
        """Quads at one position must retire in order. So they go in rounds, and the body gets each round's lanes.

        A round has every position's earliest quad that is still pending. Most waves need one.
        """
        routine, indices = self._routine, self._indices
        quad_bits = routine.constant([15 << 4 * quad for quad in range(WAVE_QUADS)], U32)
        predecessors = routine.register(U32, WAVE_QUADS)  # The lanes of earlier quads at each one's position.
        must_wait = routine.register(BOOL)
        with routine.when(~self._is_run):
            for quad in range(WAVE_QUADS - 1):
                earlier = routine.constant([15 << 4 * quad if other > quad else 0 for other in range(WAVE_QUADS)], U32)
                predecessors.set(predecessors.get() | indices.equals(indices.lane(quad)).select(earlier, 0))
            must_wait.set(predecessors.get().differs(0).any())

        pending = routine.variable(lanes.to(U32))
        with routine.until_empty(pending):
            now = routine.variable(pending.get())
            with routine.when(must_wait.get()):
                ready = (predecessors.get() & pending.get()).equals(0) & (quad_bits & pending.get()).differs(0)
                now.set(_lanes_of(ready.bits()) & pending.get())
            pending.set(pending.get() & ~now.get())
            yield now.get().view(BOOL)

    def read(self, plane: Reference, size: int) -> list[Value]:
        kind, length = Kind(8 * min(size, 4)), max(size, 4)
        data = self._routine.register(kind, WAVE_QUADS * length)
        with self._routine.either(self._is_run) as (as_one, one_by_one):
            with as_one:  # Volatile, or LLVM would merge this and the write into a masked store, which can be slow.
                data.set(load(self._address(plane, size, 0), kind, WAVE_QUADS * length, volatile=True))
            with one_by_one:
                data.set(join([load(self._address(plane, size, quad), kind, length) for quad in range(WAVE_QUADS)]))
        return split_words(data.get(), size)

    def write(self, plane: Reference, size: int, words: list[Value], lanes: Value) -> None:
        """Writes the whole of each quad that has one of the lanes. The other lanes must have what was read."""
        data, length = join_words(words, size), max(size, 4)
        with self._routine.either(self._is_run) as (as_one, one_by_one):
            with as_one:
                store(self._address(plane, size, 0), data)
            with one_by_one:
                for quad in range(WAVE_QUADS):
                    wanted = (lanes.bits() & 15 << 4 * quad).differs(0)
                    address = wanted.select(self._address(plane, size, quad), self._spare)
                    store(address, data.pick(range(quad * length, (quad + 1) * length)))

    def _address(self, plane: Reference, size: int, quad: int) -> Value:
        address: Value = plane.texels.host + self._indices.lane(quad).to(I64) * size
        return address
