"""Vulkan's rasterisation and per-sample operations in plain NumPy, a primitive at a time, from the specification.

Positions are in pixels, and w is 1. Where a result hangs on rounding, the sample is marked as `unsure`.
"""

from dataclasses import dataclass, field

import numpy as np

import vkemu as vk

RESTART = -1
PLACES = {
    1: [(0.5, 0.5)],
    2: [(0.75, 0.75), (0.25, 0.25)],
    4: [(0.375, 0.125), (0.875, 0.375), (0.125, 0.625), (0.625, 0.875)],
    8: [
        *((0.5625, 0.3125), (0.4375, 0.6875), (0.8125, 0.5625), (0.3125, 0.1875)),
        *((0.1875, 0.8125), (0.0625, 0.4375), (0.6875, 0.9375), (0.9375, 0.0625)),
    ],
}
COMPARISONS = [
    *(lambda a, b: np.zeros_like(b, bool), np.less, np.equal, np.less_equal),
    *(np.greater, np.not_equal, np.greater_equal, lambda a, b: np.ones_like(b, bool)),
]
LOGIC = [
    *(lambda s, d: d & 0, lambda s, d: s & d, lambda s, d: s & ~d, lambda s, d: s | d & 0),
    *(lambda s, d: ~s & d, lambda s, d: d, lambda s, d: s ^ d, lambda s, d: s | d),
    *(lambda s, d: ~(s | d), lambda s, d: ~(s ^ d), lambda s, d: ~d, lambda s, d: s | ~d),
    *(lambda s, d: ~s | d & 0, lambda s, d: ~s | d, lambda s, d: ~(s & d), lambda s, d: ~(d & 0)),
]


@dataclass
class Draw:
    """A vertex is x, y, z, point size, then a flat colour, then a clip and a cull distance."""

    vertices: np.ndarray
    indices: np.ndarray
    shader: str  # plain, discard, depth or mask
    state: dict = field(default_factory=dict)


def primitives(topology, indices):
    """Each one's indices, with the provoking vertex first."""
    for run in np.split(indices, np.flatnonzero(indices == RESTART)):
        v, name = run[run != RESTART], topology.name
        if name == "POINT_LIST":
            yield from v[:, None]
        elif name.startswith("LINE"):
            edge, step = (1, 4) if "ADJACENCY" in name else (0, 2)
            for i in range(0, len(v) - step + 1, step if "LIST" in name else 1):
                yield v[i + edge : i + edge + 2]
        elif "LIST" in name:
            step = 2 if "ADJACENCY" in name else 1
            for i in range(0, len(v) - 3 * step + 1, 3 * step):
                yield v[i : i + 3 * step : step]
        else:
            v = v[: len(v) // 2 * 2 : 2] if "ADJACENCY" in name else v
            for i in range(len(v) - 2):
                yield v[[i + 1, i + 2, 0] if "FAN" in name else [i, i + 1 + i % 2, i + 2 - i % 2]]


class Reference:
    def __init__(self, size, samples, depth_bits):
        shape = size[1], size[0], samples
        self.samples, self.depth_bits, self.passed = samples, depth_bits, 0
        self.color, self.bits = np.full((*shape, 4), 0.25), np.full((*shape, 4), 0x5A)
        self.depth, self.stencil, self.unsure = np.full(shape, 0.75), np.full(shape, 3), np.zeros(shape, bool)
        rows, columns, self.sample = np.indices(shape)
        self.pixel_sum = rows + columns
        self.points = np.stack([columns, rows], -1) + np.array(PLACES[samples])

    def draw(self, draw):
        state = draw.state
        for indices in primitives(state["topology"], draw.indices):
            corners = draw.vertices[indices]
            if (corners[:, 9] < 0).all():
                continue
            is_front, bias, shapes = True, 0, [corners]
            if len(corners) == 3:
                area = _cross(corners[1, :2] - corners[0, :2], corners[2, :2] - corners[0, :2])
                is_front = area > 0 if state["front_face"] == vk.FrontFace.CLOCKWISE else area < 0
                if state["cull_mode"] & (1 if is_front else 2):
                    continue
                bias = self._bias(corners, area, state["depth_bias"])
                if state["polygon_mode"] == vk.PolygonMode.LINE:
                    shapes = [corners[[i, (i + 1) % 3]] for i in range(3)]
                elif state["polygon_mode"] == vk.PolygonMode.POINT:
                    shapes = [np.array([[*each[:3], 1, *each[4:]]]) for each in corners]
            for shape in shapes:
                covered, weights, on_edge = self._cover(shape, state["line_width"])
                z, distance = weights @ shape[:, 2], weights @ shape[:, 8]
                limits = [distance] + ([] if state["depth_clamp"] else [z, 1 - z])
                for index, limit in enumerate(limits):
                    # A cut moves vertices by up to 1/512 of a pixel.
                    on_edge |= covered & (np.abs(limit) < 0.004 * np.ptp(shape[:, [8, 2, 2][index]]))
                if (
                    any((limit[covered] < 0).any() for limit in limits)
                    or (shape[:, 8] < 0).any()
                    or np.abs(shape[:, 2] - 0.5).max() > 0.5
                ):
                    on_edge |= self._cover(shape, state["line_width"], exact=False)[2]
                covered &= np.all(np.array(limits) >= 0, 0)
                self._shade(draw, covered, on_edge, z + bias, corners[0, 4:8], is_front, np.ptp(shape[:, 2]))

    def _bias(self, corners, area, bias):
        if not bias or not area:
            return 0
        slopes = np.linalg.solve(corners[1:, :2] - corners[0, :2], corners[1:, 2] - corners[0, 2])
        step = 2.0**-self.depth_bits if self.depth_bits else 2.0**-24
        total = np.abs(slopes).max() * bias.slope_factor + step * bias.constant_factor
        return min(total, bias.clamp) if bias.clamp > 0 else max(total, bias.clamp) if bias.clamp < 0 else total

    def _cover(self, shape, line_width, exact=True):
        """Which samples are inside, the vertices' weights at each, and which samples are too close to call."""
        offsets, nowhere = self.points - shape[0, :2], np.zeros(self.unsure.shape, bool)
        if len(shape) == 1:
            half = shape[0, 3] / 2
            return ((offsets >= -half) & (offsets < half)).all(-1), np.ones((*nowhere.shape, 1)), nowhere
        if len(shape) == 2:
            along = shape[1, :2] - shape[0, :2]
            length = np.hypot(*along) or np.nan
            t = np.nan_to_num(offsets @ along / length**2, nan=-1)
            margin = np.minimum(line_width / 2 - np.abs(_cross(along, offsets)) / length, np.minimum(t, 1 - t) * length)
            return margin > 0, np.stack([1 - t, t], -1), np.abs(margin) < 0.02
        area = _cross(shape[1, :2] - shape[0, :2], shape[2, :2] - shape[0, :2])
        covered, weights, margins = ~nowhere & (area != 0), [], []
        for first, second in ((1, 2), (2, 0), (0, 1)):
            edge = (shape[second, :2] - shape[first, :2]) * np.sign(area)
            value = _cross(edge, self.points - shape[first, :2])
            is_top_or_left = edge[1] < 0 or (edge[1] == 0 and edge[0] > 0)
            covered &= (value > 0) | ((value == 0) & is_top_or_left)
            weights.append(value / (abs(area) or 1))
            margins.append(value / (np.hypot(*edge) or 1))
        return covered, np.stack(weights, -1), (not exact and area != 0) & (np.abs(np.min(margins, 0)) < 0.02)

    def _shade(self, draw, covered, unsure, z, color, is_front, depth_spread):
        state, is_exact = draw.state, draw.shader == "depth" or not (depth_spread or draw.state["depth_bias"])
        covered = covered & (state["sample_mask"] >> self.sample & 1 == 1)
        if draw.shader == "discard":
            covered &= self.pixel_sum % 3 != 0
        elif draw.shader == "mask":
            covered &= (self.pixel_sum >> self.sample & 1) == 1
        elif draw.shader == "depth":
            z = np.full_like(z, color[0])
        if state["alpha_to_coverage"]:
            covered &= self.sample < np.ceil(color[3] * self.samples - 0.5)
        z, tolerance = np.clip(z, 0, 1), 1e-3
        if bounds := state["depth_bounds"]:
            unsure = unsure | covered & (np.abs(self.depth[..., None] - bounds).min(-1) < tolerance)
            covered &= (self.depth >= bounds[0]) & (self.depth <= bounds[1])
        depth, stencil = state["depth_test"], state["stencil_test"] and state["stencil_test"][not is_front]
        gap = np.abs(z - self.depth)
        deep_enough = COMPARISONS[depth.compare_op if depth else 7](z, self.depth)
        if depth:
            unsure = unsure | covered & (gap < tolerance) & ((gap > 0) | (not is_exact))
        passed = covered & deep_enough
        if stencil:
            passed &= self._test_stencil(stencil, covered, deep_enough)
        self.unsure |= unsure
        self.passed += passed.sum()
        if depth and depth.write:
            self.depth[passed] = z[passed]
        self._blend(state, passed, color)

    def _test_stencil(self, test, covered, deep_enough):
        old = self.stencil
        passed = COMPARISONS[test.compare_op](test.reference & test.compare_mask, old & test.compare_mask)
        results = (
            old,
            old * 0,
            old * 0 + test.reference,
            np.minimum(old + 1, 255),
            np.maximum(old - 1, 0),
            ~old,
            old + 1,
            old - 1,
        )
        new = np.select(
            [~passed, ~deep_enough], [results[test.fail_op], results[test.depth_fail_op]], results[test.pass_op]
        )
        self.stencil = np.where(covered, new & test.write_mask | old & ~test.write_mask, old)
        return passed

    def _blend(self, state, passed, color):
        blend, logic, old = state["blend"][0], state["logic_op"], self.color[passed]
        bits = (color * 255).astype(int)
        new = source = np.broadcast_to([*color[:3], 1 if state["alpha_to_one"] else color[3]], old.shape)
        if blend.enable and logic is None:
            new = blended(blend, source, old, np.array(state["blend_constants"]))
        written = blend.write_mask >> np.arange(4) & 1 == 1
        self.color[passed] = np.where(written, new, old)
        self.bits[passed] = LOGIC[3 if logic is None else logic](bits, self.bits[passed]) & 255


def blended(blend, source, destination, constant, second=None):
    def weight(factor):
        name = factor.name.removeprefix("ONE_MINUS_")
        if name == "SRC_ALPHA_SATURATE":
            return np.where([1, 1, 1, 0], np.minimum(source[..., 3:], 1 - destination[..., 3:]), 1)
        if name in ("ZERO", "ONE"):
            return float(name == "ONE")
        value = {"SRC": source, "SRC1": second, "DST": destination, "CONSTANT": constant}[name.split("_")[0]]
        value = value[..., 3:] if name.endswith("ALPHA") else value
        return value if name == factor.name else 1 - value

    def combine(source_factor, destination_factor, op):
        new, old = source * weight(source_factor), destination * weight(destination_factor)
        return [new + old, new - old, old - new, np.minimum(source, destination), np.maximum(source, destination)][op]

    color, alpha = (
        combine(blend.src_color, blend.dst_color, blend.color_op),
        combine(blend.src_alpha, blend.dst_alpha, blend.alpha_op),
    )
    return np.where([1, 1, 1, 0], color, alpha)


def _cross(a, b):
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
