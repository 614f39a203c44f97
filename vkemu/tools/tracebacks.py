"""Finds the line of a user's own program at which it failed."""

import traceback
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple


class Line(NamedTuple):
    file: str
    number: int | None


def failing_line(error: BaseException, is_users: Callable[[Path], bool]) -> Line | None:
    """The innermost that the error passed through, of those in the user's files."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if is_users(Path(frame.filename)):
            return Line(frame.filename, frame.lineno)
    return None
