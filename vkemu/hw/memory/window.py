"""A port, as vector routines use it.

When the MMU has vouched for a resource's whole span, lanes address it directly. Otherwise each lane
goes through the page tables by itself: slowly, with the same result, and faulting where it should.
"""

from dataclasses import dataclass

from vkemu.hw.jit.lanes import I32, U32, U64, Kind, Value, join
from vkemu.hw.jit.lines import LINE_BYTES, gather_words, scatter_words
from vkemu.hw.jit.routine import Reference, Routine, gather, load, scatter, store
from vkemu.hw.spec.limits import WAVE_LANES


@dataclass(frozen=True)
class Window:
    """A resource at a virtual address. The caller keeps its offsets inside the resource."""

    routine: Routine
    port: Reference
    core: Reference
    address: Value
    host: Value  # The span, or 0.
    buffer_size: Value | None = None  # Given for a buffer, where neighbouring lanes mostly want neighbouring words.

    def gather(self, offsets: Value, size: int, mask: Value) -> list[Value]:
        """Load `size` bytes for each lane of `mask`, as 32-bit words. The other lanes get zero."""
        return self._gather([offsets], size, mask, mask)[0]

    def gather_taps(self, taps: list[Value], size: int, mask: Value) -> list[list[Value]]:
        """Several gathers whose offsets are in range for every lane. Lanes outside `mask` get anything."""
        return self._gather(taps, size, mask, None)

    def _gather(self, taps: list[Value], size: int, mask: Value, direct_mask: Value | None) -> list[list[Value]]:
        kind, count = _pieces(size)
        results = [[self.routine.register(kind, WAVE_LANES) for _ in range(count)] for _ in taps]
        with self.routine.either(self.host.differs(0), usual=True) as (direct, by_port):
            with direct:
                for offsets, pieces in zip(taps, results, strict=True):
                    for piece, value in zip(pieces, self._load_pieces(offsets, size, direct_mask), strict=True):
                        piece.set(value)
            with by_port:
                for offsets, pieces in zip(taps, results, strict=True):
                    self._transfer(offsets, mask.bits(), size, write=False)
                    data = load(self.core.lane_data.host, kind, WAVE_LANES * count)
                    for index, piece in enumerate(pieces):
                        piece.set(data.pick(range(index, data.width, count)))
        return [_as_words([piece.get() for piece in pieces]) for pieces in results]

    def _load_pieces(self, offsets: Value, size: int, mask: Value | None) -> list[Value]:
        """A host's gather takes its time by the element, so words come in pairs where they can."""
        kind, count = _pieces(size)
        if size == 4 and self.buffer_size is not None:
            may_run_on = (offsets.view(U32) <= self.buffer_size - LINE_BYTES) & (self.buffer_size >= LINE_BYTES)
            return [gather_words(self.routine, self.host, offsets, mask, may_run_on)]
        if kind != U32 or size == 4:
            return [gather(self.host + size // count * index, offsets, kind, mask) for index in range(count)]
        pairs = [gather(self.host + start, offsets, U64, mask).view(U32) for start in range(0, size - 4, 8)]
        last = [gather(self.host + (size - 4), offsets, U32, mask)] if size % 8 else []
        return [pair.pick(range(word, pair.width, 2)) for pair in pairs for word in (0, 1)] + last

    def scatter(self, offsets: Value, size: int, words: list[Value], mask: Value) -> None:
        """The inverse of `gather`."""
        with self.routine.either(self.host.differs(0), usual=True) as (direct, by_port):
            with direct:
                for index, piece in enumerate(_as_pieces(words, size)):
                    if size == 4 and self.buffer_size is not None:
                        scatter_words(self.routine, self.host, offsets, piece, mask)
                    else:
                        scatter(self.host + piece.kind.bits // 8 * index, offsets, piece, mask)
            with by_port:
                store(self.core.lane_data.host, _interleave(words, size))
                self._transfer(offsets, mask.bits(), size, write=True)

    def _transfer(self, offsets: Value, lanes: Value, size: int, *, write: bool) -> None:
        self.core.lane_offsets.assign(offsets.to(I32))
        self.routine.call(self.port.services.transfer_lanes, self.port, self.core, self.address, lanes, size, write)


def _pieces(size: int) -> tuple[Kind, int]:
    """Texels move in the widest pieces that divide them, so no access strays past one of 3 or 6 bytes."""
    piece = min(size & -size, 4)
    return Kind(8 * piece), size // piece


def _as_words(pieces: list[Value]) -> list[Value]:
    words: list[Value] = []
    for index, piece in enumerate(pieces):
        shift = index * piece.kind.bits % 32
        words.append(words.pop() | piece.to(U32) << shift if shift else piece.to(U32))
    return words


def _as_pieces(words: list[Value], size: int) -> list[Value]:
    kind, _ = _pieces(size)
    return [(words[start // 32] >> start % 32).to(kind) for start in range(0, 8 * size, kind.bits)]


def _interleave(words: list[Value], size: int) -> Value:
    pieces = _as_pieces(words, size)
    if len(pieces) == 1:
        return pieces[0]
    order = [piece * WAVE_LANES + lane for lane in range(WAVE_LANES) for piece in range(len(pieces))]
    return join(pieces + pieces[: len(pieces) % 2]).pick(order)
