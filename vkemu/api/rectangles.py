"""Checks the rectangles that commands take."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from vkemu.api.base import brief, items, real_number, whole_number
from vkemu.errors import ValidationError
from vkemu.hw.spec.limits import MAX_SURFACE_SIZE
from vkemu.hw.spec.shader_stages import MAX_VIEWPORTS
from vkemu.umd.window import Rect, Viewport

if TYPE_CHECKING:
    from vkemu.api.device import Device


def checked_rect(call: str, rect: Sequence[int] | None, size: tuple[int, int], owner: object) -> Rect:
    """A rectangle inside something of a size; by default, the whole of it."""
    given = (0, 0, *size) if rect is None else items(call, "a rectangle (x, y, width, height)", rect, 4)
    x, y, width, height = (whole_number(call, "each of x, y, width and height", each) for each in given)
    if not (width and height and x + width <= size[0] and y + height <= size[1]):
        raise ValidationError(
            f"{call}: the rectangle {x, y, width, height} is empty or leaves {owner} ({size[0]}x{size[1]}). "
            "Give one that lies inside it."
        )
    return Rect(x, y, width, height)


def checked_viewport(device: "Device", call: str, given: Sequence[float]) -> Viewport:
    numbers = items(call, "a viewport", given)
    if len(numbers) not in (4, 6):
        raise ValidationError(
            f"{call}: a viewport is (x, y, width, height), with or without two depths, not {brief(given)}."
        )
    viewport = Viewport(*(real_number(call, "each argument", each) for each in numbers))
    if not all(abs(each) <= 2 * MAX_SURFACE_SIZE for each in viewport) or viewport.width <= 0:
        raise ValidationError(
            f"{call}: {viewport} must have a positive width, and no number beyond {2 * MAX_SURFACE_SIZE}."
        )
    if not all(0 <= each <= 1 for each in viewport[4:]):
        device._report(f"{call}: the depths {numbers[4]} and {numbers[5]} must be from 0 to 1.")
    return viewport


def checked_scissor(call: str, given: Sequence[int]) -> Rect:
    """It may be empty, and may leave the framebuffer."""
    numbers = items(call, "a scissor", given, 4)
    return Rect(*(whole_number(call, "each of x, y, width and height", each) for each in numbers))


def checked_viewports(device: "Device", call: str, given: Sequence[Sequence[float]]) -> dict[int, Viewport]:
    return {index: checked_viewport(device, call, each) for index, each in _numbered(call, "viewports", given)}


def checked_scissors(call: str, given: Sequence[Sequence[int]]) -> dict[int, Rect]:
    return {index: checked_scissor(call, each) for index, each in _numbered(call, "scissors", given)}


def _numbered(call: str, name: str, given: object) -> Iterable[tuple[int, Any]]:
    contents = items(call, name, given)
    whole_number(call, f"the number of {name}", len(contents), 1, MAX_VIEWPORTS)
    return enumerate(contents)
