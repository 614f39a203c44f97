"""Checks the rectangles that commands take."""

from collections.abc import Sequence

from vkemu.api.base import items, whole_number
from vkemu.errors import ValidationError
from vkemu.umd.window import Rect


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
