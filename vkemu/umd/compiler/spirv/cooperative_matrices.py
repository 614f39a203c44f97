"""SPV_KHR_cooperative_matrix. A lane's value is its fragment, as in `hw.spec.matrices`, but with halves unpacked.

The layout is the same for both widths, so whatever works element by element needs nothing from here.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from vkemu.errors import UnsupportedError
from vkemu.hw.spec.binary import Stage
from vkemu.hw.spec.descriptors import MAX_RESOURCE_BYTES
from vkemu.hw.spec.limits import WAVE_LANES
from vkemu.hw.spec.matrices import FRAGMENT_ELEMENTS, MATRIX_SIDE
from vkemu.umd.compiler.builder import Builder, Pair, Scalar, words
from vkemu.umd.compiler.ir import ZERO, Constant
from vkemu.umd.compiler.spirv.layouts import PACKED
from vkemu.umd.compiler.spirv.memory import MemoryPointer
from vkemu.umd.compiler.spirv.module import Op
from vkemu.umd.compiler.spirv.numbers import narrow, widen
from vkemu.umd.compiler.spirv.types import COOPERATIVE, NUMBERS, Type
from vkemu.umd.compiler.spirv.values import Handler, Values

_SCOPES = "cross-device", "device", "workgroup", "subgroup", "invocation", "queue family", "shader call"
_USES = "A", "B", "accumulator"
_ROW_MAJOR, _COLUMN_MAJOR = 0, 1
_FOUR_WORDS = Type("vector", (Type("uint"),), 4)
# No buffer holds a matrix with a longer stride, and with this one no offset wraps.
_LONGEST_STRIDE = (MAX_RESOURCE_BYTES - 4 * MATRIX_SIDE) // (MATRIX_SIDE - 1)


def matrix_type(values: Values, op: Op) -> Type:
    element, (scope, rows, columns, use) = values.type(op.operands[0]), map(values.constant, op.operands[1:5])
    if element.kind not in NUMBERS or scope >= len(_SCOPES) or use >= len(_USES):
        raise ValueError(f"there is no cooperative matrix of {element} with scope {scope} and use {use}")
    if _SCOPES[scope] != "subgroup":
        raise UnsupportedError(f"cooperative matrices of {_SCOPES[scope]} scope, rather than subgroup scope")
    if (rows, columns) != (MATRIX_SIDE, MATRIX_SIDE):
        raise UnsupportedError(f"cooperative matrices of {rows}x{columns}, rather than {MATRIX_SIDE}x{MATRIX_SIDE}")
    if element.kind != "float" or element.is_wide:
        raise UnsupportedError(f"cooperative matrices of {element}, rather than of float16 or float32")
    return Type(COOPERATIVE, (element,), FRAGMENT_ELEMENTS, use=_USES[use])


def _checked(type: Type) -> Type:
    if type.kind != COOPERATIVE:
        raise ValueError(f"a {type} is not a cooperative matrix")
    return type


def _need_whole_waves(b: Builder) -> None:
    if b.shader.stage is not Stage.COMPUTE:
        raise UnsupportedError(f"cooperative matrices in {b.shader.stage.a_shader}")
    if (lanes := math.prod(b.shader.interface.workgroup_size)) % WAVE_LANES:
        raise ValueError(f"a matrix needs whole subgroups of {WAVE_LANES}, but the workgroup has {lanes} invocations")


def _pack(b: Builder, halves: Sequence[Scalar]) -> list[Scalar]:
    return [b.pack_halves(*pair) for pair in zip(halves[::2], halves[1::2], strict=True)]


def _unpack(b: Builder, packed: Sequence[Scalar]) -> list[Scalar]:
    return [half for word in packed for half in (b.and_(word, 0xFFFF), b.shr(word, 16))]


def _transpose(b: Builder, fragment: Sequence[Scalar], bits: int) -> list[Scalar]:
    if bits == 16:
        return _unpack(b, b.emit("transpose_halves", *_pack(b, fragment), results=FRAGMENT_ELEMENTS // 2))
    low, high = _transpose(b, fragment, 16), _transpose(b, [b.shr(each, 16) for each in fragment], 16)
    return [b.pack_halves(*pair) for pair in zip(low, high, strict=True)]


class _InMemory:
    """A matrix there is 16 *runs* of neighbouring elements: its rows, or its columns."""

    def __init__(self, values: Values, type: Type, pointer: int, layout: int, stride: Sequence[int]) -> None:
        self._builder = b = values.builder
        _need_whole_waves(b)
        start, order = values.pointer(pointer), values.constant(layout)
        if not isinstance(start, MemoryPointer) or start.space not in ("buffer", "shared", "global"):
            raise ValueError("its pointer is not into a buffer or workgroup memory")
        if start.type.kind == "matrix" or start.type.scalar.kind not in NUMBERS:
            raise ValueError(f"it points to a {start.type}, not to a number or a vector")
        if order not in (_ROW_MAJOR, _COLUMN_MAJOR):
            raise UnsupportedError(f"the cooperative matrix layout {order}, rather than row-major or column-major")
        if not stride or values.data(stride[0]).type.kind not in ("int", "uint"):
            raise ValueError("it has no integer for its stride")
        self._element, unit = _checked(type).element, start.type.tight_bytes
        self.runs_are_lines = (order == _ROW_MAJOR) == (type.use == "A")
        if start.space == "global":
            self._stride = b.imul(Pair(*(*words(values.scalar(stride[0])), ZERO)[:2]), unit)
        else:
            self._stride = b.imul(b.umin(values.word(stride[0]), _LONGEST_STRIDE // unit), unit)
            start = replace(start, offset=b.umin(start.offset, MAX_RESOURCE_BYTES + 1))
        self._start, lane = start, b.lane_index()
        self._line = b.and_(lane, MATRIX_SIDE - 1)
        self._first_place = b.and_(b.shr(lane, 1), FRAGMENT_ELEMENTS)

    def _at(self, run: Scalar, position: Scalar, type: Type) -> MemoryPointer:
        b = self._builder
        within = b.iadd(b.imul(run, self._stride), b.imul(position, self._element.tight_bytes))
        return replace(self._start, type=type, offset=b.iadd(self._start.offset, within), layout=PACKED)

    def load_along(self) -> list[Scalar]:
        """Each lane reads half of a run, 16 bytes at a time."""
        b, pieces = self._builder, FRAGMENT_ELEMENTS * self._element.tight_bytes // _FOUR_WORDS.tight_bytes
        loaded = self._at(self._line, self._first_place, Type("array", (_FOUR_WORDS,), pieces)).load(b)
        return _unpack(b, loaded) if self._element.bits == 16 else loaded

    def across(self) -> Iterator[MemoryPointer]:
        """For each element of a fragment, pointers that together cover two whole runs."""
        pointer = self._at(self._first_place, self._line, self._element)
        yield pointer
        for _ in range(FRAGMENT_ELEMENTS - 1):
            pointer = replace(pointer, offset=self._builder.iadd(pointer.offset, self._stride))
            yield pointer


def _load(values: Values, op: Op) -> list[Scalar]:
    b, type = values.builder, values.type(op.type)
    source = _InMemory(values, type, op.operands[0], op.operands[1], op.operands[2:])
    if source.runs_are_lines:
        return source.load_along()
    if type.element.bits == 16:
        return _transpose(b, source.load_along(), 16)
    return [pointer.load(b)[0] for pointer in source.across()]


def _store(values: Values, op: Op) -> None:
    """A lane stores one word at most, so only stores across the runs fill whole sectors."""
    b, (type, fragment) = values.builder, values.data(op.operands[1])
    target = _InMemory(values, type, op.operands[0], op.operands[2], op.operands[3:])
    if target.runs_are_lines:
        fragment = _transpose(b, fragment, type.element.bits)
    for pointer, scalar in zip(target.across(), fragment, strict=True):
        pointer.store(b, [scalar])


def _multiply_add(values: Values, op: Op) -> list[Scalar]:
    b, (left, right, addend) = values.builder, map(values.data, op.operands[:3])
    _need_whole_waves(b)
    types = [_checked(each) for each in (left.type, right.type, addend.type, values.type(op.type))]
    if [each.use for each in types] != [*_USES, _USES[-1]]:
        raise ValueError("it needs an A, a B and an accumulator, and gives an accumulator")
    if any(op.operands[3:]):
        raise ValueError("only matrices of integers can be signed, or saturate")
    elements = [each.element for each in types]
    if [each.bits for each in elements] not in ([16, 16, 32, 32], [16] * 4):
        raise UnsupportedError("cooperative matrix products of {} times {}, plus {}, into {}".format(*elements))
    factors = *_pack(b, left.scalars), *_pack(b, right.scalars)
    floats = [widen(b, each, elements[2]) for each in addend.scalars]
    return [narrow(b, each, elements[3]) for each in b.emit("matrix_mad", *factors, *floats, results=len(floats))]


HANDLERS: dict[str, Handler] = {
    "CooperativeMatrixLoadKHR": _load,
    "CooperativeMatrixStoreKHR": _store,
    "CooperativeMatrixMulAddKHR": _multiply_add,
    "CooperativeMatrixLengthKHR": lambda values, op: [Constant(_checked(values.type(op.operands[0])).length)],
}
