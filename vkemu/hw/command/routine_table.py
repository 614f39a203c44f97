"""Finds the vector routine for a piece of state, without leaving native code unless it is new."""

from vkemu.hw.jit.kernel import address_of, at, call, kernel
from vkemu.hw.memory.port import report_fault
from vkemu.hw.records.common import ROUTINE_TABLE_SLOTS, Bytes, Port, RoutineEntry, RoutineKind, RoutineTable
from vkemu.hw.records.graphics import CommandProcessor
from vkemu.hw.spec.registers import FaultKind

_FNV_PRIME = 0x100000001B3
_UNIT_KEY = CommandProcessor.FIELDS["unit_key"][0]


def find_routine(port: Port, kind: int, key: int, size: int) -> int:
    """The routine's address, or 0 if the key is illegal. The table is open-addressed and never full."""
    table, wanted = at(port.services.routine_table, RoutineTable), at(key, Bytes).items
    digest = kind
    for index in range(size):
        digest = (digest ^ wanted[index]) * _FNV_PRIME
    slot = (digest >> 24) & ROUTINE_TABLE_SLOTS - 1
    while table.slots[slot]:
        entry = at(table.slots[slot], RoutineEntry)
        if entry.kind == kind and entry.key_size == size:
            stored, difference = at(table.slots[slot] + RoutineEntry.SIZE, Bytes).items, 0
            for index in range(size):
                difference |= stored[index] ^ wanted[index]
            if not difference:
                return entry.function
        slot = (slot + 1) & ROUTINE_TABLE_SLOTS - 1
    return call(port.services.build_routine, kind, key, size, slot)


@kernel
def find(port: Port, kind: int, key: int, size: int) -> int:
    """`find_routine` for fixed-function state, where an illegal key is a fault."""
    routine = call(port.services.find_routine, port, kind, key, size)
    if not routine:
        report_fault(port, FaultKind.ILLEGAL_STATE.value, 0)
    return routine


@kernel
def find_unit(processor: CommandProcessor, unit: int) -> int:
    processor.unit_key = unit
    return find(processor.port, RoutineKind.UNIT.value, address_of(processor) + _UNIT_KEY, 1)
