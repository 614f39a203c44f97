"""The instructions on pointers: loads, stores, access chains, atomics and barriers."""

from collections.abc import Sequence

from vkemu.errors import UnsupportedError
from vkemu.hw.spec.immediates import Atomic
from vkemu.hw.spec.stages import WORKGROUP_STAGES
from vkemu.umd.compiler.builder import Scalar, words
from vkemu.umd.compiler.spirv.copies import copy
from vkemu.umd.compiler.spirv.layouts import decoration
from vkemu.umd.compiler.spirv.memory import DescriptorPointer, MemoryPointer
from vkemu.umd.compiler.spirv.module import Op
from vkemu.umd.compiler.spirv.numbers import widen
from vkemu.umd.compiler.spirv.types import Data, Type
from vkemu.umd.compiler.spirv.values import Handler, Values

_WORKGROUP = 2
_SCOPES_BEYOND_WORKGROUP = (0, 1, 5)  # Cross-device, device and queue family.
_ACQUIRING, _RELEASING = 0x1A, 0x1C  # Acquire or Release, AcquireRelease, and SequentiallyConsistent.
_ATOMICS = {
    "Load": Atomic.LOAD,
    "Store": Atomic.EXCHANGE,
    "Exchange": Atomic.EXCHANGE,
    "CompareExchange": Atomic.COMPARE_EXCHANGE,
    "SMin": Atomic.IMIN,
    "SMax": Atomic.IMAX,
    **dict.fromkeys(("IAdd", "ISub", "IIncrement", "IDecrement"), Atomic.ADD),
    **{name: Atomic[name.upper()] for name in ("UMin", "UMax", "And", "Or", "Xor")},
}


def _load(values: Values, op: Op) -> Sequence[Scalar]:
    pointer = values.pointer(op.operands[0])
    if not pointer.type.matches(values.type(op.type)):
        raise ValueError(f"it loads a {values.type(op.type)} from a {pointer.type}")
    return pointer.load(values.builder)


def _store(values: Values, op: Op) -> None:
    if not values.is_table(op.operands[0]):
        values.store(values.pointer(op.operands[0]), values.data(op.operands[1]))


def _copy_memory(values: Values, op: Op) -> None:
    if not values.is_table(op.operands[0]):
        copy(values.builder, values.pointer(op.operands[0]), values.pointer(op.operands[1]))


def _index(values: Values, id: int, *, may_go_back: bool) -> Scalar:
    """SPIR-V calls all indices signed, yet glslang passes narrow unsigned ones as they are."""
    type = values.data(id).type
    if type.kind not in ("int", "uint"):
        raise ValueError(f"a {type} cannot be an index")
    return widen(values.builder, values.scalar(id), type, signed=may_go_back or type.kind == "int")


def _type_of_pointer(values: Values, id: int) -> Type:
    found = values.anything(id)
    return found.type if isinstance(found, Data) else values.types[id]


def _in_memory(values: Values, id: int) -> MemoryPointer:
    pointer = values.pointer(id)
    if isinstance(pointer, DescriptorPointer):
        return pointer.block(values.builder)
    if not isinstance(pointer, MemoryPointer):
        raise ValueError(f"%{id} does not point into memory")
    return pointer


def _stride(pointer: MemoryPointer, type: Type) -> int:
    layout = pointer.layout
    return decoration(type.decorations, "ArrayStride") if layout.explicit else layout.packed_bytes(pointer.type)


def _access_chain(values: Values, op: Op) -> None:
    pointer = values.pointer(op.operands[0])
    indices = [_index(values, id, may_go_back="Ptr" in op.name and not at) for at, id in enumerate(op.operands[1:])]
    if "Ptr" in op.name:  # The first index counts whole objects of the pointer's type.
        base, type = _in_memory(values, op.operands[0]), _type_of_pointer(values, op.operands[0])
        is_block = not type.decorations and base.type.kind == "struct" and base.layout.explicit
        pointer = base.advance(values.builder, indices.pop(0), 0 if is_block else _stride(base, type))
    for index in indices:
        pointer = pointer.step(values.builder, index)
    values.define_pointer(op, pointer)


def _pointer_difference(values: Values, op: Op) -> list[Scalar]:
    b, (first, second) = values.builder, (_in_memory(values, id) for id in op.operands)
    count = b.idiv(
        b.pair(b.isub(first.offset, second.offset)), _stride(first, _type_of_pointer(values, op.operands[0]))
    )
    return [count if values.type(op.type).is_wide else b.and_(words(count)[0], (1 << values.type(op.type).bits) - 1)]


def _atomic(values: Values, op: Op) -> list[Scalar] | None:
    """Every atomic is sequentially consistent. One that releases or acquires other memory needs a fence as well."""
    b, name, pointer = values.builder, op.name.removeprefix("Atomic"), values.pointer(op.operands[0])
    if pointer.type.bits < 32 or pointer.type.size != 1:
        raise UnsupportedError(f"atomics on a {pointer.type}")
    given = [values.scalar(id) for id in op.operands[4 if name == "CompareExchange" else 3 :]]
    value = given[0] if given else b.iadd(pointer.type.zeros()[0], {"IIncrement": 1, "IDecrement": -1}.get(name, 0))
    scope, semantics = map(values.constant, op.operands[1:3])
    if scope in _SCOPES_BEYOND_WORKGROUP and semantics & _RELEASING:
        b.emit("fence")
    old = pointer.atomic(
        b, _ATOMICS[name], b.isub(0, value) if name == "ISub" else value, given[-1] if given else value
    )
    if scope in _SCOPES_BEYOND_WORKGROUP and semantics & _ACQUIRING:
        b.emit("fence")
    return None if name == "Store" else [old]


def _barrier(values: Values, op: Op) -> None:
    """A wave's accesses happen in order, and a workgroup's waves share a core: smaller scopes need no fence.

    A patch's control invocations are all in one wave, so they need no barrier either.
    """
    *execution, memory, semantics = map(values.constant, op.operands)
    if memory in _SCOPES_BEYOND_WORKGROUP and semantics:
        values.builder.emit("fence")
    if execution == [_WORKGROUP] and values.builder.shader.stage in WORKGROUP_STAGES:
        values.builder.emit("barrier")


HANDLERS: dict[str, Handler] = {
    "Variable": Values.allocate,
    "Load": _load,
    "Store": _store,
    "CopyMemory": _copy_memory,
    **dict.fromkeys(("AccessChain", "InBoundsAccessChain", "PtrAccessChain", "InBoundsPtrAccessChain"), _access_chain),
    "ArrayLength": lambda values, op: [
        _in_memory(values, op.operands[0]).runtime_length(values.builder, op.operands[1])
    ],
    "PtrEqual": lambda values, op: [values.builder.ieq(*map(values.scalar, op.operands))],
    "PtrNotEqual": lambda values, op: [values.builder.ine(*map(values.scalar, op.operands))],
    "PtrDiff": _pointer_difference,
    **{f"Atomic{name}": _atomic for name in _ATOMICS},
    "ControlBarrier": _barrier,
    "MemoryBarrier": _barrier,
}
