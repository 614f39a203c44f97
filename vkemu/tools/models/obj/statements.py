"""Splits an OBJ file into its statements, and reads those of one kind together, so that millions are quick."""

import re
import warnings
from collections import defaultdict
from typing import NoReturn

import numpy as np

from vkemu.errors import InputError
from vkemu.files import decode_text
from vkemu.tools.models.model import Array

_RUN = re.compile(rb"(\S+)[^\n]*+\n(?:[ \t]*+\1[ \t][^\n]*+\n)*+")  # Lines that start with the same word.
_CONTINUED = re.compile(rb"^[ \t]*+(?:v[tn]?|[flp])[ \t](?:[^\n\\#]*+\\[ \t]*+\n)++[^\n]*+", re.MULTILINE)
_WINDOWS_NAN = re.compile(rb"1\.#(?:IND|INF|[QS]NAN)\d*")  # As Visual C++ printed the normal of a face with no area.
_BULK = b"v", b"vt", b"vn", b"f", b"l", b"p"
_SPACE, _SLASH, _NEWLINE = b" /\n"


class Statements:
    """All of one keyword, with their `offsets` in the file: that of the run of lines which each is in."""

    def __init__(self, file: bytes, keyword: bytes, runs: list[tuple[int, int]]) -> None:
        self._file = file
        lengths = np.array([file.count(b"\n", start, end) for start, end in runs], np.int64)
        self.offsets = np.array([start for start, _ in runs], np.int64).repeat(lengths)
        text = b"".join([b"\n", *(file[start:end] for start, end in runs)]).replace(b"\n" + keyword, b"\n")
        if b"#" in text:
            text = re.sub(rb"#[^\n]*", b"", _WINDOWS_NAN.sub(b"nan", text))
        self._text = re.sub(rb"\n[ \t]+" + keyword, b"\n", text) if keyword in text else text

    def __len__(self) -> int:
        return len(self.offsets)

    def fail(self, row: int, problem: str) -> NoReturn:
        start = int(self.offsets[row])
        line = self._file.count(b"\n", 0, start) + 1 + row - int(np.searchsorted(self.offsets, start))
        text = self._file.split(b"\n", line)[line - 1].decode().strip()[:80]
        raise InputError(f"line {line}: {problem}: {text!r}")

    def rows(self, least: int, width: int) -> tuple[Array, Array]:
        """The first `width` numbers of each, padded with zeros, and how many each has."""
        numbers, starts = self._numbers(self._text, np.float64)
        firsts = np.searchsorted(starts, _line_starts(self._text))
        counts = np.diff(firsts)
        if (is_short := counts < least).any():
            self.fail(int(is_short.argmax()), f"this needs {least} numbers")
        return _table(numbers, counts, width), counts

    def corners(self) -> tuple[Array, Array]:
        """Rows of v, vt and vn as they are written, with 0 for none, and how many corners each statement has."""
        text = self._text.replace(b"//", b"/0/")
        numbers, starts = self._numbers(text.replace(b"/", b" "), np.int64)
        firsts = np.flatnonzero(np.frombuffer(text, np.uint8)[starts] != _SLASH)
        corners = _table(numbers, np.diff(firsts, append=len(numbers)), 3).T
        return corners, np.diff(np.searchsorted(starts[firsts], _line_starts(text)))

    def _numbers(self, text: bytes, kind: type[np.generic]) -> tuple[Array, Array]:
        """With the offset of the space before each."""
        is_word = np.frombuffer(text, np.uint8) > _SPACE
        starts = np.flatnonzero(is_word[1:] > is_word[:-1])
        numbers = _parsed(text, kind) if len(starts) else np.zeros(0, kind)
        if numbers is None or len(numbers) != len(starts):
            lines, low, high = _line_starts(text), 0, len(self)
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if _is_sound(text[lines[low] : lines[middle]], kind) else (low, middle)
            self.fail(low, f"this must have only {'whole ' if kind is np.int64 else ''}numbers")
        return numbers, starts


def _table(numbers: Array, counts: Array, width: int) -> Array:
    """A row for each count, with the next so many numbers, cut or padded to `width`."""
    if (counts == width).all():
        return numbers.reshape(-1, width)
    table, firsts = np.zeros((len(counts), width), numbers.dtype), np.cumsum(counts) - counts
    for column in range(min(width, counts.max())):
        table[:, column] = np.where(counts > column, numbers.take(firsts + column, mode="clip"), 0)
    return table


def _line_starts(text: bytes) -> Array:
    return np.flatnonzero(np.frombuffer(text, np.uint8) == _NEWLINE)


def _parsed(text: bytes, kind: type[np.generic]) -> Array | None:
    try:
        with warnings.catch_warnings(action="error"):  # Older NumPy only warns, and gives what it had by then.
            return np.fromstring(text, kind, sep=" ")
    except (ValueError, DeprecationWarning):
        return None


def _is_sound(text: bytes, kind: type[np.generic]) -> bool:
    return text.isspace() or ((numbers := _parsed(text, kind)) is not None and len(numbers) == len(text.split()))


def split_statements(data: bytes) -> tuple[dict[str, Statements], dict[str, list[tuple[int, str]]]]:
    """By keyword: those of numbers, and the others, each with its offset and the rest of its line."""
    file = decode_text(data).replace("\xa0", " ").encode() + b"\n"
    if b"\\" in file and re.search(rb"\\[ \t]*\n", file):
        # The newlines move to the end, so that later lines keep their numbers.
        file = _CONTINUED.sub(lambda each: re.sub(rb"\\[ \t]*\n", b" ", each[0]) + b"\n" * each[0].count(b"\n"), file)
    runs: dict[bytes, list[tuple[int, int]]] = {keyword: [] for keyword in _BULK}
    others = defaultdict[str, list[tuple[int, str]]](list)
    for run in _RUN.finditer(file):
        if (keyword := run[1]) in runs:
            runs[keyword].append(run.span())
        elif not keyword.startswith(b"#"):
            rests = (line.strip().removeprefix(keyword).strip() for line in run[0].splitlines())
            others[keyword.decode().lower()] += [(run.start(), each.decode()) for each in rests]
    return {keyword.decode(): Statements(file, keyword, each) for keyword, each in runs.items()}, others
