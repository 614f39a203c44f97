"""Variable-rate shading in plain NumPy, a triangle at a time, from the Vulkan specification.

A vertex is x and y in pixels, z, w and one value. The fragment shader is `SHADER`.
"""

import numpy as np

import vkemu as vk
from tests.reference_rasteriser import PLACES

Op = vk.FragmentShadingRateCombinerOp
SUPPORTED = (4, 4), (4, 2), (2, 4), (2, 2), (2, 1), (1, 2), (1, 1)
OFFSET = 0.25, -0.375
SHADER = f"""
#extension GL_EXT_fragment_shading_rate : require
layout(constant_id = 0) const bool IS_LATE = false;
layout(location = 0) in vec4 value;
layout(location = 1) centroid in float inside;
layout(location = 0) out vec4 values;
layout(location = 1) out vec4 places;
void main() {{
    values = vec4(value.x, dFdxFine(value.x), dFdyFine(value.x), inside);
    places = vec4(gl_FragCoord.xy, gl_ShadingRateEXT, interpolateAtOffset(value, vec2{OFFSET}).x);
    if (IS_LATE && int(gl_FragCoord.x + 2 * gl_FragCoord.y) % 5 == 0) discard;
}}"""


def clamped(size):
    fitting = (each for each in SUPPORTED if each[0] <= size[0] and each[1] <= size[1])
    return max(fitting, key=lambda each: (each[0] * each[1], -sum(each)))


def combined(size, op, texel):
    own, other = np.array(clamped(size)), np.array(clamped((2 ** (texel // 4 & 3), 2 ** (texel & 3))))
    return clamped([own, other, np.minimum(own, other), np.maximum(own, other), own * other][op])


def _weights(corners, points):
    """In screen space."""
    inverse = np.linalg.inv(np.column_stack([corners[:, :2], np.ones(3)]))
    return points @ inverse[:2] + inverse[2]


def _value(corners, points):
    over_w = _weights(corners, points) / corners[:, 3]
    return over_w @ corners[:, 4] / over_w.sum(-1)


class Reference:
    """`texels` has the attachment's value for each pixel."""

    def __init__(self, texels, samples, is_late):
        self.texels, self.is_late, self.places = texels, is_late, np.array(PLACES[samples])
        self.colors, self.depth = np.zeros((*texels.shape, samples, 8)), np.ones((*texels.shape, samples))
        self.pixels = np.stack(np.indices(texels.shape)[::-1], -1)
        self.passed = self.invocations = 0

    def draw(self, triangles, size, op):
        sizes = np.array([combined(size, op, texel) for texel in range(16)])[self.texels & 15]
        for corners in triangles:
            weights = _weights(corners, self.pixels[:, :, None] + self.places)
            depth, firsts = weights @ corners[:, 2], self.pixels // sizes * sizes
            passed = (weights > 0).all(-1) & (depth < self.depth)
            self.invocations += len(np.unique(firsts[passed.any(-1)], axis=0))
            if self.is_late:
                passed &= ((firsts + sizes / 2) @ (1, 2) // 1 % 5 != 0)[..., None]
            self.passed += passed.sum()
            self.depth[passed] = depth[passed]
            where = passed.any(-1)
            outputs = self._shade(corners, firsts[where], sizes[where])
            self.colors[where] = np.where(passed[where][..., None], outputs[:, None], self.colors[where])

    def _shade(self, corners, firsts, sizes):
        centres, slopes = firsts + sizes / 2, []
        for step in sizes * (1, 0), sizes * (0, 1):
            before = centres - step * (firsts // sizes % 2)
            slopes.append(_value(corners, before + step) - _value(corners, before))
        points = centres, self._centroids(corners, firsts, sizes), centres + OFFSET
        value, inside, shifted = (_value(corners, each) for each in points)
        return np.column_stack([value, *slopes, inside, centres, np.log2(sizes) @ (4, 1), shifted])

    def _centroids(self, corners, firsts, sizes):
        """Vulkan allows any covered place. vkemu's is the centre if all is covered, or else the first sample."""
        pixels = np.repeat([(x, y) for y in range(4) for x in range(4)], len(self.places), 0)
        points = firsts[:, None] + pixels + np.tile(self.places, (16, 1))
        is_own = (pixels < sizes[:, None]).all(-1)
        covered = is_own & (_weights(corners, points) > 0).all(-1)
        first = points[np.arange(len(points)), covered.argmax(-1)]
        return np.where((covered == is_own).all(-1, keepdims=True), firsts + sizes / 2, first)
