"""AmberScript's text, as lines of tokens."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar

from vkemu import errors

Choice = TypeVar("Choice")
Number = int | float

_NUMBER = r"0x[0-9a-fA-F]+|-?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|(?i:nan)\b"
_TOKEN = re.compile(rf'#.*|"[^"]*"|{_NUMBER}|[^\s,]+')


def number_of(token: str) -> Number | None:
    if not re.fullmatch(_NUMBER, token) or len(token) > 1000:
        return None
    return int(token, 16) if "x" in token else int(token) if token.lstrip("-").isdigit() else float(token)


def split(line: str) -> list[str]:
    return [token for token in _TOKEN.findall(line) if not token.startswith("#")]


@contextmanager
def at_line(number: int) -> Iterator[None]:
    """Adds the line to any error that does not have one yet."""
    try:
        yield
    except errors.Error as error:
        if not str(error).startswith("line "):
            error.args = (f"line {number}: {error}",)
        raise


class Reader:
    def __init__(self, text: str) -> None:
        self._lines, self._tokens = text.split("\n"), list[str]()  # The current line's, last first.
        self.line = 0

    def error(self, problem: str) -> errors.InputError:
        return errors.InputError(f"line {self.line}: {problem}")

    def next_line(self) -> bool:
        """Move to the next line that has tokens. The current one must have none left."""
        if self._tokens:
            raise self.error(f"unexpected {self._tokens[-1]!r}")
        tokens: list[str] = []
        while (not tokens or tokens[-1] == "\\") and self.line < len(self._lines):
            tokens[-1:] = split(self._lines[self.line])
            self.line += 1
        self._tokens = tokens[::-1]
        return bool(tokens)

    def peek(self) -> str:
        return self._tokens[-1] if self._tokens else ""

    def word(self, what: str = "a name") -> str:
        if not self._tokens:
            raise self.error(f"the line ends where {what} should be")
        return self._tokens.pop().strip('"')

    def accept(self, keyword: str) -> bool:
        return self.peek() == keyword and bool(self._tokens.pop())

    def expect(self, keyword: str) -> "Reader":
        self.keyword(keyword)
        return self

    def keyword(self, *keywords: str, what: str = "") -> str:
        return self.choice(dict(zip(keywords, keywords, strict=True)), what)

    def choice(self, choices: Mapping[str, Choice], what: str = "") -> Choice:
        what = what or " or ".join(choices)
        token = self.word(what)
        if token not in choices:
            raise self.error(f"expected {what}, not {token!r}")
        return choices[token]

    def number(self) -> Number:
        token = self.word("a number")
        if (value := number_of(token)) is None:
            raise self.error(f"expected a number, not {token!r}")
        return value

    def integer(self, low: int = 0, high: int = 0xFFFFFFFF) -> int:
        if not isinstance(value := self.number(), int) or not low <= value <= high:
            raise self.error(f"expected a whole number from {low} to {high}, not {value}")
        return value

    def option(self, keyword: str, default: int) -> int:
        return self.integer() if self.accept(keyword) else default

    def numbers(self) -> list[Number]:
        """As many as follow on this line."""
        found = []
        while number_of(self.peek()) is not None:
            found.append(self.number())
        return found

    def block(self) -> Iterator[None]:
        """Stops at each line up to END."""
        start = self.line
        while self.next_line():
            if self.accept("END"):
                return
            yield
        raise errors.InputError(f"line {start}: this block has no END")

    def numbers_to_end(self) -> list[Number]:
        found = self.numbers()
        if not self.accept("END"):
            for _ in self.block():
                found += [self.number(), *self.numbers()]
                if self.accept("END"):
                    break
        return found

    def raw_to_end(self) -> str:
        """The text from the next line up to the word END."""
        if self._tokens:
            raise self.error(f"unexpected {self._tokens[-1]!r}")
        for index in range(self.line, len(self._lines)):
            if end := re.search(r"\bEND\b", self._lines[index]):
                text = "\n".join([*self._lines[self.line : index], self._lines[index][: end.start()]])
                self.line, self._tokens = index + 1, split(self._lines[index][end.end() :])[::-1]
                return text
        raise self.error("this shader has no END")
