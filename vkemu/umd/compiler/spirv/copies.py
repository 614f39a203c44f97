"""Copies large arrays in a loop. GLSL passes them by value, and as values they would fill the registers and spill."""

from collections.abc import Iterator, Mapping, Sequence

from vkemu.umd.compiler.builder import Builder
from vkemu.umd.compiler.ir import Constant
from vkemu.umd.compiler.spirv.arithmetic import BY_COMPONENT
from vkemu.umd.compiler.spirv.memory import MemoryPointer
from vkemu.umd.compiler.spirv.module import Function, Op
from vkemu.umd.compiler.spirv.pointers import Pointer
from vkemu.umd.compiler.spirv.records import RecordArrayPointer, RecordPointer
from vkemu.umd.compiler.spirv.types import Type

MOST_SCALARS_UNROLLED = 64
# What may come between the load and the store. None of it writes memory.
_FIND_THE_TARGET = frozenset({"Line", "NoLine", "Load", "AccessChain", "InBoundsAccessChain", *BY_COMPONENT})


def with_copies_joined(known: Mapping[int, object], function: Function, ops: Sequence[Op]) -> Iterator[Op]:
    """A block's instructions, in which a large load that goes straight to a store is an OpCopyMemory."""
    held: list[Op] = []  # The load, and any OpCopyLogical of it.
    for op in ops:
        type = known.get(op.type)
        is_large = isinstance(type, Type) and type.size > MOST_SCALARS_UNROLLED
        if (
            held
            and op.name in _FIND_THE_TARGET
            and not is_large
            and (op.name == "Line" or held[-1].result not in op.operands)
        ):
            yield op
        elif held and op.name == "Store" and op.operands[1] == held[-1].result:
            yield op._replace(name="CopyMemory", operands=(op.operands[0], held[0].operands[0]))
            held = []
        else:
            if not (held and op.name == "CopyLogical" and op.operands == (held[-1].result,)):
                yield from held
                held = []
            if is_large and (held or op.name == "Load") and function.mentions[op.result] == 1:
                held.append(op)
            else:
                yield from (*held, op)
                held = []
    yield from held


def copy(b: Builder, target: Pointer, source: Pointer) -> None:
    type = source.type
    if not (type.size > MOST_SCALARS_UNROLLED and _can_copy_in_parts(target, source)):
        b.spend(len(type.leaves) // 16)
        if not target.type.matches(type):
            raise ValueError(f"it puts a {type} where a {target.type} belongs")
        target.store(b, source.load(b))
    elif type.kind == "struct":
        for member in map(Constant, range(type.length)):
            copy(b, target.step(b, member), source.step(b, member))
    else:
        (counter,) = b.new_variables(1)
        b.set(counter, Constant(0))
        with b.loop(lambda: b.ult(b.get(counter), type.length)):
            index = b.get(counter)
            copy(b, target.step(b, index), source.step(b, index))
            b.set(counter, b.iadd(index, 1))


def _can_copy_in_parts(target: Pointer, source: Pointer) -> bool:
    """Two buffers may overlap, and so may two blocks of workgroup memory. Variables are the same or apart."""
    both = target, source
    return (
        all(isinstance(each, (MemoryPointer, RecordPointer, RecordArrayPointer)) for each in both)
        and (target.type.kind, target.type.length) == (source.type.kind, source.type.length)
        and not all(isinstance(each, MemoryPointer) and each.layout.explicit for each in both)
    )
