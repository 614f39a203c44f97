"""What the instruction set says about one instruction."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Pipe(Enum):
    ALU = "alu"
    TRANSCENDENTAL = "transcendental"
    WIDE = "64-bit"
    CROSS_LANE = "cross-lane"
    ATTRIBUTE = "attribute"
    MEMORY = "memory"
    SHARED = "shared"
    TEXTURE = "texture"
    TRAVERSAL = "traversal"
    MATRIX = "matrix"
    CONTROL = "control"
    BRANCH = "branch"


class Lanes(Enum):
    """Which register file an instruction's results can be in."""

    EITHER = "either"  # Scalar only if the sources are.
    VECTOR = "vector"
    SCALAR = "scalar"


_DTYPES = {"f": "f4", "i": "i4", "u": "u4", "b": "u4", "d": "f8", "l": "i8", "q": "u8"}
WIDE_LETTERS = "dlq"


def spell_out(types: str) -> str:
    """A letter for each register: a 64-bit operand is its low word, then `^` for its high word."""
    return "".join(f"{letter}^" if letter in WIDE_LETTERS else letter for letter in types)


@dataclass(frozen=True, eq=False)
class Opcode:
    """Types: f float, i signed, u unsigned or raw bits, b boolean, t branch target; d, l, q are 64-bit f, i, u."""

    name: str
    number: int
    sources: str  # Spelt out, as are the results.
    results: str
    pipe: Pipe
    latency: int  # Cycles until a dependent instruction can issue; for memory, on a hit.
    summary: str
    meaning: Callable[..., Any] | None = None  # On NumPy arrays of the lettered types.
    exact: bool = True  # Whether the hardware gives `meaning` to the bit.
    immediates: Mapping[int, str] = field(default_factory=dict)  # The legal ones, and how they are spelt.
    lanes: Lanes = Lanes.EITHER
    short: bool = False  # It may have fewer destinations than `results`.
    effect: bool = False  # It changes more than its destinations.

    def evaluate(self, *words: NDArray[np.uint32]) -> list[NDArray[np.uint32]]:
        """The bits of each destination, for arrays of the sources' bits."""
        assert self.meaning
        typed = [
            np.stack(words[index : index + 1 + (letter in WIDE_LETTERS)], -1).view("<" + _DTYPES[letter])[..., 0]
            for index, letter in enumerate(self.sources)
            if letter != "^"
        ]
        with np.errstate(all="ignore"):
            result = np.asarray(self.meaning(*typed))
            result = -result.astype(np.int32) if self.results == "b" else result
            return list(result.astype("<" + _DTYPES[self.results[0]])[:, None].view(np.uint32).T)

    def __repr__(self) -> str:
        return self.name
