"""Finds the boxes, edge functions and planes of `worker.triangles`, eight at a time: `routine(worker, first)`.

Those that may cover a sample become primitives, from the address `first` downwards. It returns their number.

Positions are in sub-pixels, 256 to a pixel, with y down. Pixel (x, y) has its centre at
(256 x + 128, 256 y + 128). A sample exactly on an edge belongs to the triangle only if that is a top
or a left edge, so triangles that share an edge cover each sample once.
"""

from functools import reduce

from vkemu.hw.jit.lanes import F32, F64, I32, I64, U32, Value, join
from vkemu.hw.jit.routine import Reference, Routine, store
from vkemu.hw.records.draws import DrawState
from vkemu.hw.records.geometry import HALF_PIXEL, PIXEL, SET_UP_LANES, Edge, Primitive
from vkemu.hw.records.graphics import Worker
from vkemu.hw.spec.limits import SUBPIXEL_BITS
from vkemu.hw.spec.primitives import SAMPLE_REACH

_AT = {name: offset for name, (offset, _) in Primitive.FIELDS.items()}


def generate_find_equations() -> str:
    routine = Routine(Worker, int)
    worker, first_address = routine.arguments
    triangles, state, kept = worker.triangles, Reference(worker.draw, DrawState), routine.register(I64)
    with routine.count(routine.constant(0, I64), triangles.count, SET_UP_LANES) as first:
        x, y, z, inverse_w, share_1, share_2 = (
            [getattr(triangles.corners[corner], name).vector(first, SET_UP_LANES) for corner in range(3)]
            for name in ("x", "y", "z", "inverse_w", "share_1", "share_2")
        )
        is_front, bias, number = (
            each.vector(first, SET_UP_LANES) for each in (triangles.is_front, triangles.bias, triangles.number)
        )
        area = _wide(x[1] - x[0]) * _wide(y[2] - y[0]) - _wide(x[2] - x[0]) * _wide(y[1] - y[0])
        (left, right), (top, bottom) = _extent(state, x, "left", "right"), _extent(state, y, "top", "bottom")
        origin, shares = _screen_shares(state, x, y, area)
        weights = ([share * w for share, w in zip(each, inverse_w, strict=True)] for each in (share_1, share_2))
        lines = {
            **{_AT["edges"] + edge * Edge.SIZE: _edge(x, y, edge, area > 0) for edge in range(3)},
            _AT["inverse_w"]: [*_plane(inverse_w, shares), origin],
            _AT["weight_1"]: [*_plane(next(weights), shares), is_front],
            _AT["weight_2"]: [*_plane(next(weights), shares), number],  # The caller has the last word to fill.
            _AT["depth"]: [*_plane(z, shares), bias],
            _AT["bounds"] - 4: [number, left | top << 16, right | bottom << 16, number],
        }
        is_used = routine.constant(range(SET_UP_LANES), I32) < (triangles.count - first).to(I32)
        visible = (is_used & area.differs(0) & (left < right) & (top < bottom)).bits().to(I64)
        addresses = []
        for lane in range(SET_UP_LANES):  # The next one overwrites one that is not visible.
            addresses.append(first_address - kept.get() * Primitive.SIZE)
            kept.set(kept.get() + (visible >> lane & 1))
        for offset, words in lines.items():
            by_field = join([each.view(U32) for each in words])
            by_lane = by_field.pick([word * SET_UP_LANES + lane for lane in range(SET_UP_LANES) for word in range(4)])
            for lane, address in enumerate(addresses):
                store(address + offset, by_lane.pick(range(4 * lane, 4 * lane + 4)))
    return routine.finish(kept.get())


def _wide(whole: Value) -> Value:
    """Doubles hold the products of two positions exactly."""
    return whole.to(F64)


def _extent(state: Reference, places: list[Value], low: str, high: str) -> tuple[Value, Value]:
    """Along one axis, the pixels whose samples it may cover."""
    reach = (state.subpass.samples > 1).to(I32) * (SAMPLE_REACH * PIXEL // 16)
    first = reduce(Value.minimum, places) + (HALF_PIXEL - 1 - reach) >> SUBPIXEL_BITS
    end = reduce(Value.maximum, places) + (HALF_PIXEL - 1 + reach) >> SUBPIXEL_BITS
    return first.maximum(getattr(state.bounds, low)), end.minimum(getattr(state.bounds, high))


def _edge(x: list[Value], y: list[Value], start: int, is_clockwise: Value) -> list[Value]:
    end = (start + 1) % 3
    a, b = (is_clockwise.select(each, -each) for each in (y[start] - y[end], x[end] - x[start]))
    is_top_or_left = 2 * a + (b > 0).to(I32) > 0
    c = a.to(I64) * (HALF_PIXEL - x[start]) + b.to(I64) * (HALF_PIXEL - y[start]) + (is_top_or_left.to(I32) - 1)
    return [c.to(I32), (c >> 32).to(I32), a, b]


def _screen_shares(state: Reference, x: list[Value], y: list[Value], area: Value) -> tuple[Value, list[list[Value]]]:
    """The origin, and the planes of the screen-space weights of vertices 1 and 2.

    Planes start from the primitive's own origin, so a pixel's values do not depend on who draws it. It is the nearest
    pixel that can be seen: far outside, 1/w can be so large that a plane loses its precision.
    """
    origin_x = (x[0] >> SUBPIXEL_BITS).clamp(state.visible.left, state.visible.right)
    origin_y = (y[0] >> SUBPIXEL_BITS).clamp(state.visible.top, state.visible.bottom)
    away_x, away_y = (_wide(at * PIXEL + HALF_PIXEL - own) / PIXEL for at, own in ((origin_x, x[0]), (origin_y, y[0])))
    scale = PIXEL / area
    slopes = [
        [_wide(each) * scale for each in pair] for pair in ((y[2] - y[0], x[0] - x[2]), (y[0] - y[1], x[1] - x[0]))
    ]
    return origin_x | origin_y << 16, [[dx * away_x + dy * away_y, dx, dy] for dx, dy in slopes]


def _plane(values: list[Value], shares: list[list[Value]]) -> list[Value]:
    rise_1, rise_2 = values[1] - values[0], values[2] - values[0]
    (start_1, *slopes_1), (start_2, *slopes_2) = shares
    slopes = (rise_1 * one + rise_2 * two for one, two in zip(slopes_1, slopes_2, strict=True))
    return [each.to(F32) for each in (values[0] + rise_1 * start_1 + rise_2 * start_2, *slopes)]
