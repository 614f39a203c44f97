"""The fixed-function tessellator. It can make any range of a patch's primitives without those before it.

A patch's points lie in *rows*, and a strip of triangles joins each row to the next one inwards.

- Triangles have three rows in each of their concentric rings. The innermost is a point or one triangle.
- Quads have four rows round the outside, and then those of the inner grid, by rising v.
- Isolines have a row for each line.

Rings run clockwise, with u to the right and v down. A corner belongs to the row that starts there.
"""

from vkemu.hw.geometry.edge_division import INNER, ONE, divide_edges, place_on, side_count
from vkemu.hw.jit.kernel import at, kernel
from vkemu.hw.records.tessellation import ROW_BITS, Corners, Tessellator
from vkemu.hw.spec.shader_stages import Domain

_GRID = 4  # The first row of a quad's inner grid.


@kernel
def _row_count(tessellator: Tessellator) -> int:
    domain, divisions = tessellator.patch.state.domain, tessellator.divisions
    if domain == Domain.TRIANGLES:
        return 3 * (divisions[INNER].segments // 2 + 1)
    return _GRID + divisions[INNER + 1].segments - 1 if domain == Domain.QUADS else divisions[1].segments


@kernel
def _measure_row(tessellator: Tessellator, row: int) -> tuple[int, int, int]:
    """Its segments, those of the row that it is joined to (negative if none), and how many primitives it has."""
    state, divisions = tessellator.patch.state, tessellator.divisions
    if state.domain == Domain.TRIANGLES:
        inside = divisions[INNER].segments - 2 * (row // 3 + 1)
        segments = divisions[row].segments if row < 3 else inside + 2
        points = segments + (segments == 0 and row % 3 == 0)
        unjoined = segments * (row % 3 == 0)
    elif state.domain != Domain.QUADS:
        segments, inside = divisions[0].segments, -1
        points, unjoined = segments + 1, segments
    elif row < _GRID:
        segments, inside = divisions[row].segments, divisions[INNER + row % 2].segments - 2
        points, unjoined = segments, 1 - row % 2
    else:
        segments = divisions[INNER].segments - 2
        inside = segments if row - _GRID < divisions[INNER + 1].segments - 2 else -1
        points, unjoined = segments + 1, 0
    return segments, inside, points if state.point_mode else unjoined if inside < 0 else segments + inside


@kernel
def _name_in_row(domain: int, row: int, segments: int, step: int) -> int:
    if step == segments:
        if domain == Domain.TRIANGLES:
            return row - row % 3 + (row + 1) % 3 * (segments > 0) << ROW_BITS
        if domain == Domain.QUADS and row < _GRID:
            return (row + 1) % _GRID << ROW_BITS
    return row << ROW_BITS | step


@kernel
def _name_inside(tessellator: Tessellator, row: int, inside: int, step: int) -> int:
    """Of a point in the row that `row` is joined to."""
    if tessellator.patch.state.domain == Domain.TRIANGLES:
        return _name_in_row(Domain.TRIANGLES.value, row + 3, inside, step)
    if row >= _GRID:
        return row + 1 << ROW_BITS | step
    across = tessellator.divisions[INNER + 1 - row % 2].segments - 2 if row in (1, 2) else 0
    along = step if row < 2 else inside - step
    return _GRID + along << ROW_BITS | across if row % 2 else _GRID + across << ROW_BITS | along


@kernel
def _name_corners(tessellator: Tessellator, row: int, segments: int, inside: int, index: int) -> tuple[int, int, int]:
    """Of one of a row's primitives."""
    state, here = tessellator.patch.state, row << ROW_BITS | index
    if state.point_mode:
        return here, here, here
    if side_count(state.domain) == 2:
        return here, here + 1, here
    if inside < 0:
        last = row + 2 if state.domain == Domain.TRIANGLES else 2 - row
        first, second, third = here, row + 1 << ROW_BITS, last << ROW_BITS
    else:
        # Each triangle takes a step along one of the two rows, so that they advance evenly.
        total = segments + inside
        step = (index * segments + total // 2) // total
        first = _name_in_row(state.domain, row, segments, step)
        if (index + 1) * segments + total // 2 >= (step + 1) * total:
            second = _name_in_row(state.domain, row, segments, step + 1)
        else:
            second = _name_inside(tessellator, row, inside, index - step + 1)
        third = _name_inside(tessellator, row, inside, index - step)
    return (first, second, third) if state.clockwise else (first, third, second)


@kernel
def _locate(tessellator: Tessellator, row: int, step: int) -> tuple[int, int, int]:
    domain, divisions = tessellator.patch.state.domain, tessellator.divisions
    if domain == Domain.TRIANGLES:
        # A ring's points lie square to those that the inner level would put on the patch's own edge.
        ring, side = row // 3, row % 3
        division = divisions[INNER if ring else side]
        inset = place_on(division, ring) // 3
        height, ahead = 2 * inset, place_on(division, ring + step) - inset if step else 2 * inset
        behind = ONE - height - ahead
        if side == 0:
            return ahead, height, behind
        return (behind, ahead, height) if side == 1 else (height, behind, ahead)
    if domain != Domain.QUADS:
        return place_on(divisions[0], step), place_on(divisions[1], row), 0
    if row >= _GRID:
        return place_on(divisions[INNER], step + 1), place_on(divisions[INNER + 1], row - _GRID + 1), 0
    along, across = place_on(divisions[row], step), ONE if row in (1, 2) else 0
    along = along if row < 2 else ONE - along
    return (across, along, 0) if row % 2 else (along, across, 0)


@kernel
def _find_point(tessellator: Tessellator, name: int, first_place: int) -> int:
    """Its place in `points`, to which it is added unless this call has made it already."""
    place = tessellator.places[name]
    if not (first_place <= place < tessellator.point_count and tessellator.names[place] == name):
        place = tessellator.point_count
        tessellator.places[name], tessellator.names[place], tessellator.point_count = place, name, place + 1
        coordinates = _locate(tessellator, name >> ROW_BITS, name % (1 << ROW_BITS))
        for axis in range(3):
            tessellator.points[axis].values[place] = coordinates[axis] / ONE
    return place


def count_tessellated(tessellator: Tessellator) -> int:
    """How many primitives the patch makes."""
    total = 0
    if divide_edges(tessellator):
        for row in range(_row_count(tessellator)):
            total += _measure_row(tessellator, row)[2]
    return total


def tessellate(tessellator: Tessellator, first: int, count: int, corners: int) -> int:
    """Add the points of a range of primitives to `points`, and write their places at `corners`. Returns how many
    primitives of the range the patch has."""
    if not divide_edges(tessellator):
        return 0
    first_place, places, made = tessellator.point_count, at(corners, Corners).places, 0
    for row in range(_row_count(tessellator)):
        segments, inside, primitives = _measure_row(tessellator, row)
        for index in range(max(first, 0), min(first + count, primitives)):
            names = _name_corners(tessellator, row, segments, inside, index)
            for corner in range(3):
                places[3 * made + corner] = _find_point(tessellator, names[corner], first_place)
            made += 1
        first -= primitives
        if first + count <= 0:
            break
    return made
