"""One wave's run, instruction by instruction."""

import numbers
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import overload

from vkemu.errors import ValidationError
from vkemu.hw.spec.limits import WAVE_LANES
from vkemu.hw.spec.stages import Stage
from vkemu.trace import LONGEST_NAME, printable

STAGE_NAMES = tuple(each.name.lower() for each in Stage)
VALUE_KINDS = "auto", "int", "uint", "float", "hex"
_KINDS_BY_LETTER = {"f": "float", "i": "int", "b": "int", "u": "auto"}  # Half of a 64-bit value is shown in hex.
_LIKELY_FLOATS = range(127 - 64, 127 + 32)  # Exponents.


def _is_count(value: object, least: int = 0) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool) and int(value) >= least


@dataclass(frozen=True)
class WaveChoice:
    """Either a `stage`, or a `fragment` of the pixel's history. The first wave that fits is the one.

    `number` counts the stage's waves in one run of a command. With no `command`, any will do. `fragment=-1` is the
    last fragment that was shaded.
    """

    stage: str | None = None
    _: KW_ONLY
    command: int | None = None
    number: int = 0
    fragment: int | None = None

    def __post_init__(self) -> None:
        if self.fragment is not None:
            if (self.stage, self.command, self.number) != (None, None, 0):
                raise ValidationError(
                    "WaveChoice: a fragment says which wave, so it takes no stage, command or number."
                )
            if not _is_count(self.fragment, -1):
                raise ValidationError(f"WaveChoice: fragment must be a whole number from -1 up, not {self.fragment!r}.")
        elif not isinstance(self.stage, str) or self.stage not in STAGE_NAMES:
            stages = ", ".join(STAGE_NAMES)
            raise ValidationError(f"WaveChoice: give a fragment, or a stage among {stages}; not {self.stage!r}.")
        for name, value in ("command", 0 if self.command is None else self.command), ("number", self.number):
            if not _is_count(value):
                raise ValidationError(f"WaveChoice: {name} must be a whole number from 0 up, not {value!r}.")


@dataclass(frozen=True, kw_only=True)
class WaveStep:
    """One instruction that the wave ran."""

    stage: str  # It changes at a ray shader's `call`.
    instruction: int  # Its place in its binary.
    text: str
    exec_mask: int  # As it was before.
    registers: Mapping[str, tuple[int, ...]]  # The bits that it wrote: a word for each lane, or one for a scalar.
    types: str = field(repr=False)  # The instruction set's letter for each of those.

    def values(self, lane: int, kind: str = "auto") -> dict[str, int | float | str]:
        """Its registers as one lane sees them. "auto" goes by the instruction, and guesses if that has no type."""
        check_view(lane, kind)
        return {name: _value(words[lane % len(words)], shown) for name, words, shown in self._typed(kind)}

    def _typed(self, kind: str) -> Iterator[tuple[str, tuple[int, ...], str]]:
        for (name, words), letter in zip(self.registers.items(), self.types, strict=False):
            is_mask = name == "exec" or self.text.startswith("ballot")
            yield name, words, "hex" if is_mask else _KINDS_BY_LETTER.get(letter, "hex") if kind == "auto" else kind

    def _line(self, lane: int | None, kind: str) -> str:
        active = [each for each in range(WAVE_LANES) if self.exec_mask >> each & 1 and lane in (None, each)]
        parts = []
        for name, words, shown in self._typed(kind):
            texts = [_text(_value(words[each], shown)) for each in (active if len(words) > 1 else [0])]
            if texts:
                parts.append(f"{name} = {texts[0] if len(set(texts)) == 1 else '[' + ' '.join(texts) + ']'}")
        idle = " " if active else "-"
        return f"{self.instruction:>5}  {self.exec_mask:08x}{idle} {self.text:<44} {'  '.join(parts)}".rstrip()

    def __str__(self) -> str:
        return self._line(None, "auto")


def check_view(lane: object, kind: object) -> None:
    if not (_is_count(lane) and lane in range(WAVE_LANES)):
        raise ValidationError(f"a wave's lanes are 0 to {WAVE_LANES - 1}, not {lane!r}.")
    if not isinstance(kind, str) or kind not in VALUE_KINDS:
        raise ValidationError(f"a register can be shown as {', '.join(VALUE_KINDS)}; not as {kind!r}.")


def _value(bits: int, kind: str) -> int | float | str:
    if kind == "float" or (kind == "auto" and bits >> 23 & 0xFF in _LIKELY_FLOATS):
        return float(struct.unpack("<f", bits.to_bytes(4, "little"))[0])
    return f"{bits:#010x}" if kind == "hex" else bits if kind == "uint" else bits - (bits >> 31 << 32)


def _text(value: float | str) -> str:
    return f"{value:.6g}f" if isinstance(value, float) else str(value)


@dataclass(frozen=True, kw_only=True)
class WaveLog(Sequence[WaveStep]):
    """A sequence of steps. A ray shader's includes those of the shaders that it calls."""

    command: int
    label: str = ""
    stage: str
    number: int
    lanes: int  # The mask that it started with.
    lane: int | None  # The fragment's, if it was chosen by one.
    steps: tuple[WaveStep, ...] = field(repr=False)
    dropped: int = 0  # The steps that came after the log was full.

    @overload
    def __getitem__(self, index: int) -> WaveStep: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[WaveStep]: ...
    def __getitem__(self, index: int | slice) -> WaveStep | Sequence[WaveStep]:
        return self.steps[index]

    def __len__(self) -> int:
        return len(self.steps)

    def text(self, lane: int | None = None, kind: str = "auto") -> str:
        """With the values of one lane, or else of all that are active."""
        check_view(0 if lane is None else lane, kind)
        return "\n".join(self._lines(lane, kind))

    def __str__(self) -> str:
        return self.text(self.lane)

    def _lines(self, lane: int | None, kind: str) -> Iterator[str]:
        title = f"{self.stage} wave {self.number} of #{self.command} {printable(self.label, LONGEST_NAME)}".rstrip()
        yield f"{title}: {len(self) + self.dropped:,} instructions" + (
            f", as lane {lane} saw them" if lane is not None else ""
        )
        stage = self.stage
        for step in self:
            if step.stage != stage:
                yield f"       in the {(stage := step.stage)} shader:"
            yield step._line(lane, kind)
        if self.dropped:
            yield f"and {self.dropped:,} more, which were not kept"
