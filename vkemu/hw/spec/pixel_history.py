"""All that happened to one pixel."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TypeAlias, overload

from vkemu.trace import LONGEST_NAME, printable

# A colour's channels, a depth or a stencil value. None is what a tiler holds after a load op of DONT_CARE.
Texel: TypeAlias = tuple[float, ...] | float | None


class Fate(StrEnum):
    # Of load ops, and of clears and resolves.
    LOADED = "loaded"
    UNDEFINED = "undefined"
    CLEARED = "cleared"
    RESOLVED = "resolved"
    # Of fragments, in the order of the pipeline.
    REJECTED_BY_HIZ = "rejected by HiZ"
    FAILED_EARLY_BOUNDS = "failed early bounds"
    FAILED_EARLY_STENCIL = "failed early stencil"
    FAILED_EARLY_DEPTH = "failed early depth"
    HIDDEN = "hidden"  # By a tiler's hidden surface removal.
    DISCARDED = "discarded"
    MASKED = "masked"  # By a sample mask or alpha-to-coverage, or because no attachment takes its writes.
    FAILED_LATE_BOUNDS = "failed late bounds"
    FAILED_LATE_STENCIL = "failed late stencil"
    FAILED_LATE_DEPTH = "failed late depth"
    WRITTEN = "written"
    UNFINISHED = "unfinished"  # The ring faulted first.


@dataclass(frozen=True, kw_only=True)
class PixelEvent:
    """What became of some of the pixel's samples. Where a fragment's samples fared differently, it has several."""

    ring: int
    submission: int
    pass_command: int
    command: int
    label: str = ""
    layer: int
    fragment: int | None = None  # Counts the fragments of the history. This and the next two are None for the rest.
    primitive: int | None = None  # In its draw and instance.
    instance: int | None = None  # From the draw's first.
    samples: int  # A bit for each.
    depth: float | None = None
    fate: Fate
    wave: int | None = None  # Which of its command's fragment waves shaded it, and in which lane.
    lane: int | None = None
    outputs: Mapping[str, Texel] = field(default_factory=dict)  # These three are by the attachments' names.
    before: Mapping[str, Texel] = field(default_factory=dict)
    after: Mapping[str, Texel] = field(default_factory=dict)

    def __str__(self) -> str:
        return "  ".join(filter(None, self._cells(shows_layer=bool(self.layer), shows_samples=self.samples != 1)))

    def _cells(self, *, shows_layer: bool, shows_samples: bool) -> list[str]:
        primitive = "" if self.primitive is None else f"primitive {self.primitive}"
        samples = ",".join(str(each) for each in range(self.samples.bit_length()) if self.samples >> each & 1)
        return [
            f"#{self.command}",
            printable(self.label, LONGEST_NAME),
            f"layer {self.layer}" if shows_layer else "",
            "" if self.fragment is None else f"fragment {self.fragment}",
            primitive + (f" of instance {self.instance}" if self.instance else ""),
            f"samples {samples}" if shows_samples else "",
            "" if self.depth is None else f"z {self.depth:.6g}",
            self.fate,
            "; ".join(self._effects()),
        ]

    def _effects(self) -> Iterator[str]:
        if self.wave is not None:
            outputs = ", ".join(map(_text, self.outputs.values()))
            yield f"wave {self.wave} lane {self.lane}" + (f" gave {outputs}" if outputs else "")
        for name, after in self.after.items():
            is_changed = self.before.get(name, after) != after
            yield f"{name} {_text(self.before[name])} -> {_text(after)}" if is_changed else f"{name} {_text(after)}"


def _text(texel: Texel) -> str:
    if isinstance(texel, tuple):
        return f"({', '.join(str(each) if isinstance(each, int) else f'{each:.4g}' for each in texel)})"
    return "undefined" if texel is None else f"{texel:.6g}"


@dataclass(frozen=True)
class PixelHistory(Sequence[PixelEvent]):
    """A sequence of events, in the order in which they reached the pixel."""

    pixel: tuple[int, int]
    events: tuple[PixelEvent, ...] = field(repr=False)
    dropped: int = 0  # The fragments, clears and so on that came after the history was full.

    @overload
    def __getitem__(self, index: int) -> PixelEvent: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[PixelEvent]: ...
    def __getitem__(self, index: int | slice) -> PixelEvent | Sequence[PixelEvent]:
        return self.events[index]

    def __len__(self) -> int:
        return len(self.events)

    def __str__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        yield f"pixel {self.pixel[0]},{self.pixel[1]}" + (": no pass drew there" if not self.events else "")
        shown = {
            "shows_layer": any(each.layer for each in self),
            "shows_samples": any(each.samples > 1 for each in self),
        }
        rows, heading = [each._cells(**shown) for each in self], ""
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for event, row in zip(self, rows, strict=True):
            if heading != (own := f"pass #{event.pass_command}, in submission {event.submission} of ring {event.ring}"):
                yield (heading := own)
            yield "  " + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True) if width).rstrip()
        if self.dropped:
            yield f"and {self.dropped:,} more, which were not kept"
