"""The comparisons of EXPECT. A failure gives the place, and both values."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from vkemu.errors import ExpectationError, InputError
from vkemu.tools.amber.script import Buffer, convert
from vkemu.tools.amber.tokens import Number

RELATIONS = {"EQ": "", "NE": "other than ", "LT": "less than ", "LE": "at most ", "GT": "more than ", "GE": "at least "}
_PIXEL_TOLERANCE = 0.002


class Tolerance(NamedTuple):
    amount: float
    is_percentage: bool = False

    def __str__(self) -> str:
        return f" within {self.amount}{'%' if self.is_percentage else ''}"


def _holds(relation: str, actual: Number, expected: Number, tolerances: Sequence[Tolerance]) -> bool:
    if relation not in ("EQ", "NE"):
        return bool(getattr(operator, relation.lower())(actual, expected))
    allowed = 1e-8 * abs(expected) if isinstance(expected, float) else 0
    if tolerances:
        allowed = tolerances[0].amount * (abs(expected) / 100 if tolerances[0].is_percentage else 1)
    is_near = math.isfinite(expected) and abs(actual - expected) <= allowed
    return (actual == expected or is_near or (math.isnan(actual) and math.isnan(expected))) == (relation == "EQ")


def compare_values(
    buffer: Buffer, offset: int, relation: str, numbers: Sequence[Number], tolerances: Sequence[Tolerance]
) -> None:
    views, element = buffer.components(), buffer.element
    if offset % element.size:
        raise InputError(f"the offset {offset} is not a multiple of the element size of {buffer.name}, {element.size}")
    for position, number in enumerate(numbers):
        index, component = divmod(offset // element.size * len(views) + position, len(views))
        byte = index * element.size + element.components[component].offset
        if index >= buffer.count:
            raise ExpectationError(f"byte {byte} is past the end of {buffer.name}, which has {buffer.data.size}")
        actual = views[component][index]
        if actual.dtype == np.float16:
            actual = np.float32(0 if abs(actual) < np.finfo(np.float16).tiny else actual)
        is_whole = actual.dtype.kind != "f" and isinstance(number, float) and number.is_integer()
        (expected,) = convert([int(number) if is_whole else number], actual.dtype)
        if not _holds(relation, actual.item(), expected.item(), tolerances):
            wanted = f"{RELATIONS[relation]}{expected!s}{tolerances[0] if tolerances else ''}"
            raise ExpectationError(f"{buffer.name} at byte {byte} (element {index}) is {actual!s}, expected {wanted}")


def compare_pixels(
    buffer: Buffer, area: tuple[int, int, int, int], color: Sequence[float], tolerances: Sequence[Tolerance]
) -> None:
    x, y, width, height = area
    image, channels = buffer.colors(), [each for each in buffer.color_channels() if each < len(color)]
    if x + width > image.shape[1] or y + height > image.shape[0]:
        raise ExpectationError(f"the rectangle {area} leaves {buffer.name}, which is {image.shape[1]}x{image.shape[0]}")
    actual = image[y : y + height, x : x + width]
    limits = tolerances if len(tolerances) == 4 else [*tolerances, Tolerance(_PIXEL_TOLERANCE)][:1] * 4
    wrong = np.zeros(actual.shape[:2], bool)
    for channel in channels:
        limit = limits[channel]
        allowed = limit.amount * (abs(actual[..., channel]) / 100 if limit.is_percentage else 1)
        wrong |= ~(abs(actual[..., channel] - color[channel]) <= allowed)
    if wrong.any():
        row, column = np.argwhere(wrong)[0]
        got, wanted = (
            " ".join(f"{255 * values[each]:g}" for each in channels) for values in (actual[row, column], color)
        )
        raise ExpectationError(
            f"{buffer.name} at ({x + column}, {y + row}) is {got}, "
            f"expected {wanted}; {wrong.sum()} of {wrong.size} pixels differ"
        )


def _root_mean_square(first: Buffer, second: Buffer) -> float:
    return math.sqrt(np.mean((np.array(first.components(), float) - np.array(second.components(), float)) ** 2))


def _earth_movers(first: Buffer, second: Buffer) -> float:
    if [each.dtype for each in first.element.components] != [np.uint8] * 4:
        raise InputError(f"{first.name} does not have four unsigned 8-bit channels")
    a, b = (
        np.array([np.bincount(view, minlength=256).cumsum() for view in each.components()]) for each in (first, second)
    )
    return float(abs(a - b).sum(axis=1).max() / first.count / 256)


DISTANCES: dict[str, Callable[[Buffer, Buffer], float]] = {
    "EQ_BUFFER": lambda first, second: int(np.count_nonzero(first.data != second.data)),
    "RMSE_BUFFER": _root_mean_square,
    "EQ_HISTOGRAM_EMD_BUFFER": _earth_movers,
}


def compare_buffers(comparison: str, first: Buffer, second: Buffer, tolerance: float) -> None:
    if first.element != second.element or first.data.size != second.data.size or not first.count:
        raise InputError(
            f"{first.name} ({first.count} elements) and {second.name} ({second.count}) differ in type or size, "
            "or are empty"
        )
    if (distance := DISTANCES[comparison](first, second)) <= tolerance:
        return
    if comparison != "EQ_BUFFER":
        raise ExpectationError(
            f"{comparison} of {first.name} and {second.name} is {distance:g}, expected at most {tolerance}"
        )
    byte = int(np.flatnonzero(first.data != second.data)[0])
    index = min(byte // first.element.size, first.count - 1)
    a, b = (" ".join(str(view[index]) for view in each.components()) for each in (first, second))
    raise ExpectationError(
        f"{first.name} at byte {byte} (element {index}) is {a}, but {second.name} has {b}; {distance} bytes differ"
    )
