"""A row of results as a line of CSV, such that a spreadsheet neither runs its text nor changes it unnoticed."""

import csv
import hashlib
import io
import json
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping

Cell = int | float | str | None
Row = dict[str, Cell]

_NUMBER = re.compile(r"[-+]?[0-9]{1,30}(?:\.[0-9]{1,30})?(?:[eE][-+]?[0-9]{1,3})?")
_FIGURES = re.compile(r"[-+]?[0-9][-+0-9.,'\s]*(?:[eE][-+]?[0-9]+)?")
_GROUP_MARK = re.compile(r"[.,'\s](?=[0-9]{3}(?![0-9]))")
_LIKE_A_FIGURE = re.compile(r"[\W_]*[0-9][\W0-9_]*(?:[eE][-+]?[0-9]+)?")  # 1/2 would become a date, and (3) -3.
DECIMAL_MARKS = ".,"
_SWITCHES = {"true": True, "false": False}
_MAX_TEXT = 2000


def cell_of(value: object) -> Cell:
    """What a value is once it is stored. Eight digits survive a spreadsheet, and a row must be one line."""
    if getattr(value, "shape", None) == () and hasattr(value, "item"):
        value = value.item()
    if value is None or (isinstance(value, int) and abs(value) < 1e30):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return _plainest(value if value.is_integer() else float(f"{value:.8g}"))
    printable = "".join(each if each.isprintable() else " " for each in str(value)[:_MAX_TEXT])
    return unicodedata.normalize("NFC", " ".join(printable.split())) or None


def _plainest(number: float) -> int | float:
    return int(number) if number.is_integer() and abs(number) < 1e15 else number


def encode(cell: Cell) -> str:
    if not isinstance(cell, str):
        return "" if cell is None else str(cell).lower()
    is_at_risk = cell.startswith(tuple("=+-@'")) or _LIKE_A_FIGURE.fullmatch(cell) or cell.lower() in _SWITCHES
    return f"'{cell}" if is_at_risk else cell


def decode(text: str, decimal_mark: str = ".") -> Cell:
    if (text := text.strip()).startswith("'"):
        return text[1:]
    if _FIGURES.fullmatch(text):
        whole, mark, fraction = text.partition(decimal_mark)
        if _NUMBER.fullmatch(number := _GROUP_MARK.sub("", whole) + "." * len(mark) + fraction):
            return int(number) if number.lstrip("+-").isdigit() else _plainest(float(number))
    return _SWITCHES.get(text.lower(), text or None)


def line_of(cells: Iterable[Cell]) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(map(encode, cells))
    return line.getvalue()


def digest_of(data: bytes) -> str:
    """It starts with a letter, so that no spreadsheet takes it for a number."""
    return f"h{hashlib.sha256(data).hexdigest()[:12]}"


def checksum(row: Mapping[str, Cell]) -> str:
    """Of the values, not of their spelling or of the columns' order."""
    filled = {name: cell for name, cell in row.items() if cell is not None and name != "check"}
    return digest_of(json.dumps(filled, sort_keys=True).encode())
