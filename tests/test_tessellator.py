"""The tessellator against the rules of the Vulkan specification's Tessellation chapter, over random levels."""

import importlib
import itertools
import math
from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from vkemu.hw.jit import loader
from vkemu.hw.library import native
from vkemu.hw.memory.host import HostStruct
from vkemu.hw.records.tessellation import Patch, Tessellator
from vkemu.hw.spec.shader_stages import Domain, Spacing, Tessellation

MODULE = "vkemu.hw.geometry.tessellator"
TRIANGLES, QUADS, ISOLINES = Domain
EQUAL, EVEN, ODD = Spacing
SIDES = {TRIANGLES: 3, QUADS: 4, ISOLINES: 2}
# For each outer level, the coordinate that is constant on its edge, its value there, and one that runs along it.
EDGES = {TRIANGLES: [(0, 0, 1), (1, 0, 2), (2, 0, 0)], QUADS: [(0, 0, 1), (1, 0, 0), (0, 1, 1), (1, 1, 0)]}
AWKWARD = [1e-30, 0.5, 1, 1 + 2**-23, 2, 2 + 2**-22, 3, 3 + 2**-22, 61 + 2**-18, 62 + 2**-18, 63, 63.5, 64, 1e9, np.inf]
ROUNDING = 3 * 2.0**-24

surfaces = pytest.mark.parametrize(("domain", "spacing"), list(itertools.product(EDGES, Spacing)))
all_modes = pytest.mark.parametrize(("domain", "spacing"), list(itertools.product(Domain, Spacing)))
spacings = pytest.mark.parametrize("spacing", Spacing)


class Mesh(NamedTuple):
    points: np.ndarray
    corners: np.ndarray

    @property
    def primitives(self):
        return self.points[self.corners]


@cache
def unit(name, argument_count):
    def generate():
        from vkemu.hw.jit.kernel import unit_ir

        return unit_ir(getattr(importlib.import_module(MODULE), name))

    return native(
        loader.load(loader.Recipe(f"the hardware's geometry.tessellator.{name}", MODULE, b"", generate)), argument_count
    )


@cache
def state():
    made = HostStruct(Tessellator)
    made.memory.bytes[:] = np.random.default_rng(0).integers(0, 4, Tessellator.SIZE)  # Scratch may hold anything.
    return made


def load_patch(domain, spacing, outer, inner, **modes):
    """Gives its count of primitives."""
    patch = Patch(state=Tessellation(domain=domain, spacing=spacing, **modes), outer=list(outer), inner=list(inner))
    state().memory.bytes[: Patch.SIZE] = np.frombuffer(patch.encode(), np.uint8)
    return unit("count_tessellated", 1)(state().address)


def make_range(first, count, start=0):
    fields, corners = state().fields, np.full((count + 1, 3), 1 << 20, np.uint32)
    fields["point_count"], earlier = start, fields["points"]["values"][:, :start].tobytes()
    assert unit("tessellate", 4)(state().address, first, count, corners.ctypes.data) == count
    points = fields["points"]["values"][:, start : fields["point_count"]].T.astype(float)
    assert (corners[-1] == 1 << 20).all() and fields["points"]["values"][:, :start].tobytes() == earlier
    assert_array_equal(np.unique(corners[:-1]), start + np.arange(len(points)))
    assert len(np.unique(keys(points))) == len(points)
    return Mesh(points, corners[:-1] - start)


def keys(points):
    return points[..., 0] + 1j * points[..., 1]


def tessellated(*patch, **modes):
    total = load_patch(*patch, **modes)
    every = np.concatenate([make_range(at, min(1024, total - at)).primitives for at in range(0, total, 1024)])
    _, firsts, corners = np.unique(keys(every).ravel(), return_index=True, return_inverse=True)
    return Mesh(every.reshape(-1, 3)[firsts], corners.reshape(-1, 3))


def random_levels(count, seed=0):
    """Outer and inner ones. Most are low, where the special cases are."""
    random = np.random.default_rng(seed)
    for _ in range(count):
        levels = random.uniform(0.1, random.choice([1.3, 2.5, 5, 12, 70]), 6)
        levels = np.where(random.random(6) < 0.1, random.choice(AWKWARD, 6), levels).astype(np.float32).tolist()
        yield levels[:4], levels[4:]


def clamped(level, spacing):
    return min(max(level, 2 if spacing is EVEN else 1), 63 if spacing is ODD else 64)


def segments(level, spacing):
    whole = math.ceil(clamped(level, spacing))
    return whole + (spacing is not EQUAL and whole % 2 != (spacing is ODD))


def effective(domain, spacing, outer, inner):
    """The levels that matter. An inner one is just over 1 if any is over 1."""
    outer, inner = outer[: SIDES[domain]], inner[: SIDES[domain] - 2]
    return outer, [max(each, 1 + 2**-23) for each in inner] if max(outer + inner) > 1 else inner


def expected_points(domain, spacing, outer, inner):
    """How many are on the outer edges, and how many within."""
    outer, inner = ([segments(each, spacing) for each in part] for part in effective(domain, spacing, outer, inner))
    if domain is QUADS:
        return sum(outer), (inner[0] - 1) * (inner[1] - 1)
    return sum(outer), sum(max(3 * each, 1) for each in range(inner[0] - 2, -1, -2))


def cuts(level, spacing):
    """Where an isoline is divided."""
    return tessellated(ISOLINES, spacing, [1, level], []).points[:, 0]


def areas(mesh):
    """The specification's `a`, halved: positive is clockwise. These products are exact."""
    first, second = (mesh.primitives[:, 1:] - mesh.primitives[:, :1]).transpose(1, 2, 0)
    return (first[0] * second[1] - first[1] * second[0]) / 2


def on_edge(domain, points, edge):
    axis, value, _ = EDGES[domain][edge]
    return points[..., axis] == value


def on_border(domain, points):
    return np.any([on_edge(domain, points, edge) for edge in range(SIDES[domain])], 0)


def as_set(primitives):
    return {frozenset(each) for each in keys(primitives).tolist()}


@surfaces
def test_triangles_cover_the_domain_once_with_one_winding(domain, spacing):
    for index, levels in enumerate(random_levels(60)):
        mesh = tessellated(domain, spacing, *levels, clockwise=index % 2)
        border, within = expected_points(domain, spacing, *levels)
        assert (len(mesh.points), len(mesh.corners)) == (border + within, border + 2 * within - 2), levels
        signed = areas(mesh) * (1 if index % 2 else -1)
        assert signed.min() > 0 and signed.sum() == (1 if domain is QUADS else 0.5), levels
        # With one winding, there is no gap or overlap if only the border's edges lack a twin that runs the other way.
        starts, ends = mesh.corners.ravel(), np.roll(mesh.corners, 1, 1).ravel()
        assert len(np.unique(starts << 16 | ends)) == len(starts)
        lone = ~np.isin(starts << 16 | ends, ends << 16 | starts)
        assert (
            lone.sum() == border
            and on_border(domain, mesh.points[starts[lone]] / 2 + mesh.points[ends[lone]] / 2).all()
        )


@all_modes
def test_coordinates_and_their_complements_are_exact(domain, spacing):
    for levels in random_levels(20, 1):
        points = tessellated(domain, spacing, *levels).points
        assert points.min() >= 0 and points.max() <= 1
        assert_array_equal(1 - points.astype(np.float32), 1 - points)
        assert (points.sum(1) == 1).all() if domain is TRIANGLES else not points[:, 2].any()


@spacings
def test_segments_have_the_lengths_that_the_spacing_asks_for(spacing):
    ratios = {}
    for level in sorted({*AWKWARD, *range(1, 65), *np.random.default_rng(2).uniform(1, 64, 300).astype("f4").tolist()}):
        places, count = cuts(level, spacing), segments(level, spacing)
        assert len(places) == count + 1 and places[0] == 0
        assert_array_equal(places, 1 - places[::-1])
        lengths = np.sort(np.diff(places))
        if spacing is EQUAL or clamped(level, spacing) == count:
            assert np.abs(lengths - 1 / count).max() <= ROUNDING
        else:
            assert lengths[0] == lengths[1] and np.ptp(lengths[2:]) <= ROUNDING
            ratios.setdefault(count, []).append((level, ratio := lengths[0] / lengths[-1]))
            assert ratio < (level - count + 2) / 2 + 1e-4  # So it vanishes as the level falls to count - 2.
    for rises in (np.diff(each, axis=0) for each in ratios.values()):
        assert (rises[:, 1] > rises[:, 0] / 8 - 64 * ROUNDING).all()


@surfaces
def test_an_outer_edge_depends_only_on_its_level(domain, spacing):
    for outer, inner in random_levels(25, 3):
        points = tessellated(domain, spacing, outer, inner).points
        for edge, (_, _, along) in enumerate(EDGES[domain]):
            assert_array_equal(np.sort(points[on_edge(domain, points, edge), along]), cuts(outer[edge], spacing))


def concentric_points(places):
    """The specification's construction, in an equilateral triangle in the complex plane."""
    outline, found = np.exp(2j * np.pi * np.arange(3) / 3), []
    for ring in range(1, (len(places) + 1) // 2):
        for start, end in zip(outline, np.roll(outline, 1), strict=True):
            # The perpendiculars of two edges meet on the line that halves their angle of 60 degrees.
            inwards = -1j * (end - start) * places[ring] * math.tan(math.pi / 6)
            found.append(start + (end - start) * places[ring:-ring] + inwards)
    return (1 + 2 * (np.concatenate(found)[:, None] / outline).real) / 3


@surfaces
def test_inner_points_are_where_the_specification_constructs_them(domain, spacing):
    for outer, inner in random_levels(15, 4):
        outer[0], inner = 2, [min(each, 20) for each in inner]
        points = tessellated(domain, spacing, outer, inner).points
        found = keys(points[~on_border(domain, points)])
        places = [cuts(each, spacing) for each in effective(domain, spacing, outer, inner)[1]]
        wanted = places[0][1:-1, None] + 1j * places[1][1:-1] if domain is QUADS else keys(concentric_points(*places))
        distances = np.abs(found[:, None] - wanted.ravel())
        assert max(distances.min(0).max(), distances.min(1).max()) < 2 * ROUNDING


@surfaces
def test_triangles_depend_only_on_the_levels_beside_them(domain, spacing):
    for index, ((outer, inner), (others, _)) in enumerate(itertools.pairwise(random_levels(13, 5))):
        inner, edge = [min(max(inner[0], 1.5), 20), min(inner[1], 20)], index % SIDES[domain]
        others[edge], kept = outer[edge], []
        for clockwise, levels in enumerate((outer, others)):
            every = tessellated(domain, spacing, levels, inner, clockwise=clockwise).primitives
            stay = on_edge(domain, every, edge) | ~on_border(domain, every)
            is_corner = sum(on_edge(domain, every, each) for each in range(SIDES[domain])) == 2
            # One that touches the border only at a corner may belong to either edge there.
            kept.append(as_set(every[stay.all(1) & ~(is_corner.any(1) & (on_border(domain, every).sum(1) == 1))]))
        assert kept[0] and kept[0] == kept[1]


@spacings
def test_isolines_are_evenly_spread_and_leave_out_the_last(spacing):
    for outer, inner in random_levels(25, 7):
        found, lines = tessellated(ISOLINES, spacing, outer, inner).primitives, segments(outer[0], EQUAL)
        places, found = cuts(outer[1], spacing), found.reshape(lines, segments(outer[1], spacing), 3, 3)
        assert (found[..., 0] == np.transpose([places[:-1], places[1:], places[:-1]])).all()
        assert_allclose(found[..., 1].T, np.broadcast_to(np.arange(lines) / lines, found.shape[2::-1]), atol=ROUNDING)


@all_modes
def test_point_mode_makes_each_point_once(domain, spacing):
    for levels in random_levels(15, 8):
        points = tessellated(domain, spacing, *levels, point_mode=1)
        assert (points.corners == points.corners[:, :1]).all() and len(points.corners) == len(points.points)
        assert_array_equal(points.points, tessellated(domain, spacing, *levels).points)


@all_modes
def test_any_range_gives_the_same_primitives_after_any_earlier_points(domain, spacing):
    random = np.random.default_rng(9)
    for index, levels in enumerate([([64] * 4, [64] * 2)] * 2 + list(random_levels(8, 9))):
        whole = tessellated(domain, spacing, *levels, point_mode=index % 2).primitives
        for first in random.integers(0, len(whole), 4).tolist():
            count = int(random.integers(1, min(len(whole) - first, 900) + 1))
            for start in (0, int(random.integers(1, 300))):
                assert_array_equal(make_range(first, count, start).primitives, whole[first : first + count])


@all_modes
def test_only_an_outer_level_that_matters_discards_a_patch(domain, spacing):
    usual = load_patch(domain, spacing, [3] * 4, [1, 1])
    for level in (0, -0.0, -1, -np.inf, np.nan):
        assert load_patch(domain, spacing, [3] * 4, [level] * 2) == usual > 0
        for edge in range(4):
            outer = [level if each == edge else 3 for each in range(4)]
            assert load_patch(domain, spacing, outer, [1, 1]) == (0 if edge < SIDES[domain] else usual)


@pytest.mark.parametrize(
    ("patch", "count"),
    [
        ((TRIANGLES, EQUAL, [1, 1, 1, 9], [1, 9]), 1),
        ((TRIANGLES, ODD, [1, 1, 1], [1]), 1),
        ((TRIANGLES, EVEN, [1, 1, 1], [1]), 6),
        ((TRIANGLES, EQUAL, [2, 1, 1], [1]), 4),
        ((TRIANGLES, ODD, [2, 1, 1], [1]), 9),
        ((QUADS, EQUAL, [1] * 4, [1, 1]), 2),
        ((QUADS, EQUAL, [1] * 4, [1, 2]), 4),
        ((QUADS, ODD, [1] * 4, [1, 2]), 10),
        ((QUADS, EQUAL, [np.inf] * 4, [np.inf] * 2), 2 * 64 * 64),
    ],
)
def test_the_lowest_and_the_highest_levels(patch, count):
    assert load_patch(*patch) == count
