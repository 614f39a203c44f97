"""What follows from a draw's viewport and scissor."""

from vkemu.hw.jit.kernel import kernel
from vkemu.hw.records.draws import DrawState
from vkemu.hw.spec.limits import MAX_SURFACE_SIZE
from vkemu.hw.spec.state import Rectangle


@kernel
def bound(state: DrawState, rectangle: Rectangle, area: Rectangle) -> None:
    state.bounds.left, state.bounds.right = max(rectangle.left, area.left), min(rectangle.right, area.right)
    state.bounds.top, state.bounds.bottom = max(rectangle.top, area.top), min(rectangle.bottom, area.bottom)


@kernel
def _viewport_pixels(state: DrawState, axis: int) -> tuple[int, int]:
    """The first and the last. A NaN gives pixel 0."""
    centre, reach, last = state.viewport.offset[axis], abs(state.viewport.scale[axis]), MAX_SURFACE_SIZE - 1.0
    low, high = centre - reach, centre + reach
    return int(min(low, last)) if low > 0 else 0, int(min(high, last)) if high > 0 else 0


@kernel
def aim(state: DrawState, scissor: Rectangle, area: Rectangle) -> None:
    bound(state, scissor, area)
    state.visible.left, state.visible.right = _viewport_pixels(state, 0)
    state.visible.top, state.visible.bottom = _viewport_pixels(state, 1)
    near, far = state.viewport.offset[2], state.viewport.offset[2] + state.viewport.scale[2]
    state.depth_range[0] = max(0.0, min(near, far)) if state.raster.clamp_depth else 0.0
    state.depth_range[1] = min(1.0, max(near, far)) if state.raster.clamp_depth else 1.0
