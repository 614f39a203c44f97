"""The points of a sweep: each GPU with each combination of the settings' values."""

import itertools
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from vkemu.errors import InputError
from vkemu.files import read_bytes
from vkemu.hw.spec.profile import DEFAULT_PROFILE, Profile, checked_setting, load_profile, profile_names, size_unit
from vkemu.hw.spec.sizes import parse_size, size_text
from vkemu.tools.sweep.cells import cell_of, digest_of

MAX_POINTS = 100_000
Value = int | str
Axes = Mapping[str, Sequence[Value]]


@dataclass(frozen=True)
class GpuChoice:
    """A profile, in a form that can go to another machine."""

    name: str
    profile: Profile | None = None
    file: bytes | None = None
    digest: str = ""  # Of what a file changes. Its comments do not count, nor do keys that a later release adds.


OWN_GPU = GpuChoice("own")  # That of the capture or of the Python script.


@dataclass(frozen=True)
class Point:
    gpu: str
    settings: tuple[tuple[str, Value], ...]  # In the order of their keys.

    def __str__(self) -> str:
        return " ".join([self.gpu, *(f"{key}={value_text(key, value)}" for key, value in self.settings)])


def value_text(key: str, value: Value) -> str:
    """As `--set` takes it."""
    if unit := size_unit(key):
        return size_text(int(value) * unit).replace(" ", "")
    return str(value).lower()


def choose_gpus(texts: Sequence[str]) -> dict[str, GpuChoice]:
    """By their names. Each text is a file, or a list with commas."""
    chosen: dict[str, GpuChoice] = {}
    for text in texts:
        is_one_file = text.lower().endswith(".toml") and Path(text).is_file()
        for gpu in map(_choose_gpu, [text] if is_one_file else map(str.strip, text.split(","))):
            if chosen.setdefault(gpu.name, gpu).digest != gpu.digest:
                raise InputError(f"--gpu: two different files are named {gpu.name}. Rename one.")
    return chosen


def _choose_gpu(text: str) -> GpuChoice:
    if not text:
        raise InputError("--gpu: a name in the list is empty")
    if text == OWN_GPU.name:
        return OWN_GPU
    profile = load_profile(text)
    if text in profile_names():
        return GpuChoice(text, profile)
    changes = sorted(profile.parameters().items() - load_profile(DEFAULT_PROFILE).parameters().items())
    name = str(cell_of(Path(text).with_suffix(".toml").name))
    return GpuChoice(name, profile, read_bytes(text, 1 << 20), digest_of(repr(changes).encode()))


def parse_axes(pairs: Sequence[str], read_value: Callable[[str], object]) -> Axes:
    """From `KEY=A,B,LOW..HIGH[:STEP|:xFACTOR]`. A key that comes again gets more values."""
    axes: dict[str, dict[Value, None]] = {}
    for pair in pairs:
        name, equals, text = (part.strip() for part in pair.partition("="))
        if not equals:
            raise InputError(f"--set: {pair!r} is not KEY=VALUE,VALUE. `vkemu info` lists the keys.")
        for item in map(str.strip, text.split(",")):
            if re.match(r"0[0-9]", item):
                raise InputError(f"--set {pair}: commas go between values, so write a number without them")
            for given in _range(name, item, read_value) if ".." in item else [read_value(item)]:
                key, value = checked_setting(name, given, "--set")
                axes.setdefault(key, {})[value] = None
    return {key: list(values) for key, values in axes.items()}


def _range(name: str, text: str, read_value: Callable[[str], object]) -> Iterator[object]:
    def refuse(why: str) -> InputError:
        return InputError(f"--set {name}={text}: {why}. A range is like 1..8, 100..500:100 or 256KiB..4MiB:x2.")

    def number(part: str) -> int:
        """In bytes, for a size."""
        if type(value := read_value(part.strip())) is int:
            return value * (unit or 1)
        if unit and (size := parse_size(part)) is not None and size.denominator == 1:
            return int(size)
        raise refuse(f"{part.strip()!r} is not a whole number")

    if not (match := re.fullmatch(r"([^:]+?)\.\.([^:]+)(?::\s*([x*]?)(.+))?", text)):
        raise refuse("this is no range")
    for end in match[1], match[2]:
        checked_setting(name, read_value(end.strip()), "--set")
    unit = size_unit(name)
    if unit and not match[4]:
        raise refuse("a range of sizes needs a step or a factor")
    low, high, step = number(match[1]), number(match[2]), number(match[4] or "1")
    if low > high:
        raise refuse("the low end comes first")
    values: Sequence[int]
    if match[3]:
        if type(factor := read_value(match[4])) is not int or factor < 2 or low < 1:
            raise refuse("a factor is a whole number from 2 up, and cannot start from 0")
        series = (low * factor**power for power in itertools.count())
        values = list(itertools.takewhile(lambda value: value <= high, series))
    elif step < 1:
        raise refuse("the step must be above 0")
    elif len(values := range(low, high + 1, step)) > MAX_POINTS:
        raise refuse(f"that is {len(values):,} values, and a sweep has at most {MAX_POINTS:,} points")
    return (size_text(each) if unit and each else each for each in values)


def points_of(gpus: Sequence[str], axes: Axes) -> list[Point]:
    if (count := len(gpus) * math.prod(map(len, axes.values()))) > MAX_POINTS:
        raise InputError(f"the grid has {count:,} points, and a sweep has at most {MAX_POINTS:,}")
    return [
        Point(gpu, tuple(sorted(zip(axes, values, strict=True))))
        for gpu in gpus
        for values in itertools.product(*axes.values())
    ]
