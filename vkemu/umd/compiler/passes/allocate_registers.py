"""Gives each virtual register a real one, and drops the copies that this makes needless. Spilling has made room.

%1 = fadd %0, %0
%2 = mov %1                     ->      fadd   v0, v0, v0
export %2                               export v0
"""

from collections.abc import Mapping

from vkemu.hw.spec.binary import File, Operand
from vkemu.umd.compiler.ir import Value
from vkemu.umd.compiler.machine import Code, Label, Location
from vkemu.umd.compiler.passes.lifetimes import Lifetime, assign_places, file_of


def allocate_registers(code: Code, lifetimes: Mapping[Value, Lifetime]) -> Code:
    registers: dict[Location, Location] = {}
    for file in (File.SCALAR, File.VECTOR):
        places = assign_places({value: lifetime for value, lifetime in lifetimes.items() if file_of(value) is file})
        registers |= {value: Operand(file, place) for value, place in places.items()}
    for item in code:
        if not isinstance(item, Label):
            item.results, item.sources = (
                [registers.get(each, each) for each in side] for side in (item.results, item.sources)
            )
    return [item for item in code if isinstance(item, Label) or item.op != "mov" or item.results != item.sources]
