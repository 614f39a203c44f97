"""Linear-scan register allocation, for the scalar and the vector file.

A virtual register lives from its first mention in the list to its last, and throughout any loop that
it enters or leaves. That is coarse, but it stays right under masks: no instruction can write to the
inactive lanes of a register that waiting lanes still need.
"""

import heapq
from collections.abc import Mapping
from dataclasses import dataclass

from vkemu.errors import UnsupportedError
from vkemu.hw.spec.binary import File, Operand
from vkemu.umd.compiler.ir import Value
from vkemu.umd.compiler.machine import Code, Label


@dataclass
class _Lifetime:
    """Instruction n reads at time 2n and writes at 2n + 1, so a result can take a dying source's register."""

    start: int
    end: int
    copy_of: Value | None = None


def allocate_registers(code: Code, limits: Mapping[File, int]) -> dict[Value, Operand]:
    assigned: dict[Value, Operand] = {}
    free = {file: set(range(limit)) for file, limit in limits.items()}
    busy: list[tuple[int, Operand]] = []
    for value, lifetime in sorted(_lifetimes(code).items(), key=lambda pair: pair[1].start):
        while busy and busy[0][0] < lifetime.start:
            _, register = heapq.heappop(busy)
            free[register.file].add(register.value)
        file = File.VECTOR if value.divergent else File.SCALAR
        if not free[file]:
            raise UnsupportedError(f"shaders that need more than {limits[file]} {file.name.lower()} registers at once")
        # Taking the source's register turns a copy into nothing.
        source = assigned.get(lifetime.copy_of) if lifetime.copy_of else None
        number = source.value if source and source.file is file and source.value in free[file] else min(free[file])
        free[file].remove(number)
        assigned[value] = Operand(file, number)
        heapq.heappush(busy, (lifetime.end, assigned[value]))
    return assigned


def _lifetimes(code: Code) -> dict[Value, _Lifetime]:
    lifetimes: dict[Value, _Lifetime] = {}
    labels: dict[Label, int] = {}
    for position, item in enumerate(code):
        if isinstance(item, Label):
            labels[item] = 2 * position
            continue
        source = item.sources[0] if item.op == "mov" and isinstance(item.sources[0], Value) else None
        for time, locations in enumerate((item.sources, item.results), 2 * position):
            for value in locations:
                if isinstance(value, Value):
                    lifetimes.setdefault(value, _Lifetime(time, time, source)).end = time

    for position, item in enumerate(code):  # A loop ends at a jump back; inner ones come first.
        target = None if isinstance(item, Label) or not item.sources else item.sources[-1]
        if isinstance(target, Label) and labels[target] < 2 * position:
            first, last = labels[target], 2 * position + 1
            for lifetime in lifetimes.values():
                if (first <= lifetime.start <= last) != (first <= lifetime.end <= last):
                    lifetime.start, lifetime.end = min(lifetime.start, first), max(lifetime.end, last)
    return lifetimes
