"""The depth test, which early and late Z share."""

from vkemu.hw.jit.lanes import BOOL, F32, I32, Value, constant
from vkemu.hw.jit.routine import Reference
from vkemu.hw.memory import texels
from vkemu.hw.records.graphics import DepthKey
from vkemu.hw.spec.formats import LAYOUTS
from vkemu.hw.spec.state import Compare

_TESTS = {
    Compare.LESS: Value.__lt__,
    Compare.EQUAL: Value.equals,
    Compare.LESS_OR_EQUAL: Value.__le__,
    Compare.GREATER: Value.__gt__,
    Compare.NOT_EQUAL: Value.differs,
    Compare.GREATER_OR_EQUAL: Value.__ge__,
}


def evaluate_plane(value: Value, dx: Value, dy: Value, x: Value, y: Value) -> Value:
    """A plane at pixel offsets from the primitive's origin. Every unit does it this way, to get the same bits."""
    return x.fma(dx, y.fma(dy, value))


def origin_of(primitive: Reference) -> tuple[Value, Value]:
    origin = primitive.origin.view(I32)
    return origin & 0xFFFF, origin >> 16


def test(key: DepthKey, depth: Value, stored: Value) -> tuple[Value, Value]:
    """Which lanes pass, and their depth as the attachment stores it.

    Depths are never negative, so even as floats they compare like their bits.
    """
    if not LAYOUTS[key.format].is_depth:
        raise ValueError(f"{key.format.name} is not a depth format")
    (packed,) = texels.pack(LAYOUTS[key.format], [depth.view(F32).clamp(0, 1)])
    return compare(key.state.compare, packed.view(I32), stored.view(I32)), packed


def compare(how: Compare, new: Value, stored: Value) -> Value:
    return _TESTS[how](new, stored) if how in _TESTS else constant(new.builder, how is Compare.ALWAYS, BOOL, new.width)
