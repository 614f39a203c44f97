"""Sets two captures side by side, and tries whether the faster stays so on other memory systems."""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from vkemu.capture.log import Capture
from vkemu.hw.spec.inspection import InspectionRequest
from vkemu.hw.spec.profile import Profile
from vkemu.tools.replay.costs import Cost, Costs, Gap, Work, costs_of
from vkemu.tools.replay.replayer import DEFAULT_TIME_LIMIT, Replay
from vkemu.tools.replay.settings import replay_profile

_Key = TypeVar("_Key", Work, Gap)
_BANDWIDTHS, _LATENCIES = ("dram.bytes_per_cycle", "link.bytes_per_cycle"), ("dram.latency", "link.latency")
_MOST = dict.fromkeys(_BANDWIDTHS, 1 << 16) | dict.fromkeys(_LATENCIES, 1 << 20)
VARIATIONS = {
    "half the bandwidth": (_BANDWIDTHS, 0.5),
    "twice the bandwidth": (_BANDWIDTHS, 2.0),
    "half the latency": (_LATENCIES, 0.5),
    "twice the latency": (_LATENCIES, 2.0),
}


@dataclass
class Side:
    """One capture, measured."""

    profile: Profile
    counters: Mapping[str, int]
    costs: Costs
    picture: NDArray[np.uint8] | None
    varied_cycles: dict[str, int]  # For each of VARIATIONS.

    @property
    def cycles(self) -> int:
        return self.counters.get("cycles", 0)

    @classmethod
    def measure(
        cls, capture: Capture, profile: Profile, *, varies: bool = True, time_limit: float = DEFAULT_TIME_LIMIT
    ) -> Self:
        def prepared(on: Profile) -> Replay:
            return Replay(capture, on, timed=True, threads=1, time_limit=time_limit)

        replay = prepared(profile)
        with replay.gpu.inspect(InspectionRequest(heat_maps=False, shaders=False)) as found:
            replay.run()
        side = cls(profile, dict(replay.counters), costs_of(replay.submissions, replay.names), replay.picture(), {})
        drawn = {(each.ring, each.submission, each.command): each.attachments for each in found.passes}
        for cost in side.costs.work.values():
            submission, command = cost.runs[-1]
            cost.attachments = drawn.get((submission.ring, submission.number, command), [])
        for name, (keys, factor) in VARIATIONS.items() if varies else ():
            values = profile.parameters()
            settings = {key: min(max(round(int(values[key]) * factor), 1), _MOST[key]) for key in keys}
            varied = prepared(replay_profile(profile, None, settings))
            varied.run()
            side.varied_cycles[name] = varied.counters["cycles"]
        return side


class Row(NamedTuple):
    """A cost is None where a capture has no such pass or barrier."""

    name: str
    first: Cost | None
    second: Cost | None

    @property
    def differing_pixels(self) -> int | None:
        """After the pass's last run, in the attachments that both have alike. None if there are none."""
        ours, theirs = (
            {(each.name, each.format, each.size): each.texels for each in cost.attachments} if cost else {}
            for cost in (self.first, self.second)
        )
        masks = [
            (one.view(np.uint8) != other.view(np.uint8)).any((0, 1, 4))
            for key, one in ours.items()
            if one is not None and (other := theirs.get(key)) is not None and one.shape == other.shape
        ]
        return max((int(each.sum()) for each in masks), default=None)


class PictureDifference(NamedTuple):
    pixels: int
    largest: int  # In any channel, of 255.
    box: tuple[int, int, int, int]  # The left, top, right and bottom pixels that differ.

    @classmethod
    def of(cls, first: NDArray[np.uint8], second: NDArray[np.uint8]) -> Self | None:
        """They have one size. None if they are the same."""
        distance = (np.maximum(first, second) - np.minimum(first, second)).max(-1)
        columns, rows = (np.flatnonzero(distance.any(axis)).tolist() for axis in (0, 1))
        if not rows:
            return None
        return cls(int(np.count_nonzero(distance)), int(distance.max()), (columns[0], rows[0], columns[-1], rows[-1]))


def matched_rows(first: Costs, second: Costs) -> tuple[list[Row], list[Row]]:
    """Of the work, and of the barriers. Barriers match if they are at the same side of work that does."""
    pairs = list(_pair_work(list(first.work), list(second.work)))
    places = {each: index for index, pair in enumerate(pairs) for each in enumerate(pair) if each[1]}
    gaps: dict[tuple[int, int], list[Gap | None]] = {}
    for which, costs in enumerate((first, second)):
        for gap in costs.barriers:
            place = places.get((which, gap.work), len(pairs)), ("before", "inside", "after").index(gap.side)
            gaps.setdefault(place, [None, None])[which] = gap
    return (
        [_row(pair, first.work, second.work) for pair in pairs],
        [_row(gaps[place], first.barriers, second.barriers) for place in sorted(gaps)],
    )


def _row(keys: Sequence[_Key | None], first: Mapping[_Key, Cost], second: Mapping[_Key, Cost]) -> Row:
    name = " / ".join(dict.fromkeys(str(each) for each in keys if each))
    return Row(name, first[keys[0]] if keys[0] else None, second[keys[1]] if keys[1] else None)


def _pair_work(first: list[Work], second: list[Work]) -> Iterator[tuple[Work | None, Work | None]]:
    """Equal names match wherever they are. Of the others, those of one kind match if they are in the same place."""
    common = set(first) & set(second)
    for _, start, end, other_start, other_end in difflib.SequenceMatcher(None, first, second, False).get_opcodes():
        others = [each for each in second[other_start:other_end] if each not in common]
        for each in first[start:end]:
            if each in common:
                yield each, each
            elif (index := next((at for at, other in enumerate(others) if other.kind == each.kind), None)) is None:
                yield each, None
            else:
                yield from ((None, skipped) for skipped in others[:index])
                yield each, others[index]
                del others[: index + 1]
        yield from ((None, each) for each in others)
