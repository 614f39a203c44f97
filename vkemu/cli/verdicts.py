"""Exit statuses, and the line that a command prints for each of its files."""

from collections.abc import Callable, Iterable

import click

from vkemu import errors

_STATUSES = {
    errors.ValidationError: (1, "FAIL"),
    errors.DeadlockError: (1, "FAIL"),
    errors.HazardError: (1, "FAIL"),
    errors.ExpectationError: (1, "FAIL"),
    errors.UnsupportedError: (3, "UNSUPPORTED"),
    errors.DeviceLostError: (4, "LOST"),
}


def verdict(error: BaseException) -> tuple[int, str]:
    return _STATUSES.get(type(error), (2, "ERROR"))


def for_each_file(paths: Iterable[str], action: Callable[[str], None]) -> int:
    """Go on after a failure, and return the highest status."""
    highest = 0
    for path in paths:
        try:
            action(path)
            click.echo(f"PASS {path}")
        except (errors.Error, MemoryError) as error:
            status, word = verdict(error)
            highest = max(highest, status)
            click.echo(f"{word} {path}: {' '.join(str(error).splitlines()) or 'the host is out of memory'}")
    return highest
