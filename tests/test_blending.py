"""Every blend factor and operation, against the specification's tables."""

import numpy as np
import pytest

import vkemu as vk
from tests.drawing import FLOATS, draw

SOURCE, DESTINATION, CONSTANT = np.array([(0.9, 0.2, 0.5, 0.7), (0.1, 0.6, 0.8, 0.4), (0.3, 0.25, 0.65, 0.15)])
SATURATED = min(SOURCE[3], 1 - DESTINATION[3])
FACTORS = [0, 1]
for _term in (SOURCE, DESTINATION, SOURCE[3], DESTINATION[3], CONSTANT, CONSTANT[3]):
    FACTORS += [_term, 1 - _term]
FACTORS.append(np.array([SATURATED] * 3 + [1]))


def expected(source_factor, destination_factor, op):
    new, old = SOURCE * FACTORS[source_factor], DESTINATION * FACTORS[destination_factor]
    return [new + old, new - old, old - new, np.minimum(SOURCE, DESTINATION), np.maximum(SOURCE, DESTINATION)][op]


@pytest.mark.parametrize("first", range(len(FACTORS)))
@pytest.mark.parametrize("format", [FLOATS, vk.Format.R8G8B8A8_UNORM])
def test_blend_equation(renderer, glsl, first, format):
    factors = [vk.BlendFactor((first + step) % len(FACTORS)) for step in (0, 4, 7, 13)]
    ops = vk.BlendOp(first % (3 if format is FLOATS else 5)), vk.BlendOp((first + 1) % (3 if format is FLOATS else 5))
    blend = vk.Blend(
        src_color=factors[0],
        dst_color=factors[1],
        color_op=ops[0],
        src_alpha=factors[2],
        dst_alpha=factors[3],
        alpha_op=ops[1],
    )
    corners = [(-1, -1, 0, 1), (3, -1, 0, 1), (-1, 3, 0, 1)]
    state = {"blend": blend, "blend_constants": CONSTANT, "clear": DESTINATION, "format": format}
    pixel = draw(renderer, glsl, corners, [SOURCE] * 3, size=(2, 2), **state)[1, 1]
    wanted = np.append(expected(*factors[:2], ops[0])[:3], expected(*factors[2:], ops[1])[3])
    assert pixel == (
        pytest.approx(wanted, abs=1e-6) if format is FLOATS else pytest.approx(wanted.clip(0, 1) * 255, abs=1)
    )
