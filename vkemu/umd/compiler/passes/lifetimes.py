"""When each virtual register is live, and how to share places among lifetimes. Spilling and allocation use both.

A virtual register lives from its first mention in the list to its last, and throughout any loop that
it enters or leaves. That is coarse, but it stays right under masks: no instruction can write to the
inactive lanes of a register that waiting lanes still need.
"""

import heapq
from collections.abc import Mapping
from dataclasses import dataclass

from vkemu.hw.spec.binary import File
from vkemu.umd.compiler.ir import Value
from vkemu.umd.compiler.machine import Code, Label


@dataclass(slots=True)
class Lifetime:
    """Instruction n reads at time 2n and writes at 2n + 1, so a result can take a dying source's register."""

    start: int
    end: int
    copy_of: Value | None = None
    mentions: int = 1


def file_of(value: Value) -> File:
    return File.VECTOR if value.divergent else File.SCALAR


def find_lifetimes(code: Code) -> dict[Value, Lifetime]:
    lifetimes: dict[Value, Lifetime] = {}
    labels: dict[Label, int] = {}
    for position, item in enumerate(code):
        if isinstance(item, Label):
            labels[item] = 2 * position
            continue
        source = item.sources[0] if item.op == "mov" and isinstance(item.sources[0], Value) else None
        for time, locations in enumerate((item.sources, item.results), 2 * position):
            for value in locations:
                if not isinstance(value, Value):
                    continue
                if known := lifetimes.get(value):
                    known.end, known.mentions = time, known.mentions + 1
                else:
                    lifetimes[value] = Lifetime(time, time, source)

    around: list[list[range]] = [[] for _ in code]  # The loops at each position, inner ones first.
    for position, item in enumerate(code):
        target = None if isinstance(item, Label) or not item.sources else item.sources[-1]
        if isinstance(target, Label) and labels[target] < 2 * position:  # A loop ends at a jump back.
            for loops in around[labels[target] // 2 : position + 1]:
                loops.append(range(labels[target], 2 * position + 2))
    for lifetime in lifetimes.values():
        start, end = lifetime.start, lifetime.end
        for loop in around[start // 2] + around[end // 2]:
            if (start in loop) != (end in loop):
                lifetime.start, lifetime.end = min(lifetime.start, loop[0]), max(lifetime.end, loop[-1])
    return lifetimes


def assign_places(lifetimes: Mapping[Value, Lifetime]) -> dict[Value, int]:
    """Linear scan. It needs no more places than there are values live at once."""
    places: dict[Value, int] = {}
    free: set[int] = set()
    busy: list[tuple[int, int]] = []
    for value, lifetime in sorted(lifetimes.items(), key=lambda pair: pair[1].start):
        while busy and busy[0][0] < lifetime.start:
            free.add(heapq.heappop(busy)[1])
        source = places.get(lifetime.copy_of, -1) if lifetime.copy_of else -1  # Its place turns a copy into nothing.
        places[value] = source if source in free else min(free, default=len(busy))
        free.discard(places[value])
        heapq.heappush(busy, (lifetime.end, places[value]))
    return places
