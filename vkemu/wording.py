"""Small helpers for the text that people read."""

from collections.abc import Sequence


def plural(noun: str, count: int) -> str:
    """The noun as it stands after that number."""
    return noun if count == 1 else f"{noun}s"


def aligned(rows: Sequence[Sequence[str]], are_numbers: Sequence[bool]) -> list[str]:
    """The lines of a table. Columns of numbers go to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.rjust if each else str.ljust for each in are_numbers]
    return [
        "  ".join(pad(cell, width) for cell, pad, width in zip(row, pads, widths, strict=True)).rstrip() for row in rows
    ]
