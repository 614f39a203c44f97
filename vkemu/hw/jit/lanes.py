"""Scalars and lane vectors that emit LLVM IR when used, so that generators read as arithmetic.

`a * b + c` on values emits two instructions. Python numbers and scalars spread to the other
operand's width. Arithmetic is strict IEEE, and gives the same bits on every host.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

from llvmlite import ir


@dataclass(frozen=True)
class Kind:
    bits: int
    signed: bool = False
    floating: bool = False

    def llvm(self, width: int = 1) -> Any:
        element = {32: ir.FloatType(), 64: ir.DoubleType()}[self.bits] if self.floating else ir.IntType(self.bits)
        return element if width == 1 else ir.VectorType(element, width)

    def suffix(self, width: int = 1) -> str:
        """How LLVM spells this type in an intrinsic's name."""
        return f"{f'v{width}' if width > 1 else ''}{'f' if self.floating else 'i'}{self.bits}"


BOOL, U8, U16, U32 = Kind(1), Kind(8), Kind(16), Kind(32)
I32, I64, F32 = Kind(32, signed=True), Kind(64, signed=True), Kind(32, signed=True, floating=True)
U64, F64 = Kind(64), Kind(64, signed=True, floating=True)

Operand: TypeAlias = "Value | int | float"


class _Splat(ir.Value):  # type: ignore[misc]
    """llvmlite would spell the number out for each lane, which is most of the time to print a module."""

    def __init__(self, vector: Any, element: Any) -> None:
        self.type, self._text = vector, f"splat ({element})"

    def get_reference(self) -> str:
        return self._text


def constant(builder: Any, value: float | Sequence[float], kind: Kind, width: int = 1) -> Value:
    """One number in every lane, or a number for each lane."""
    element = kind.llvm()

    def convert(number: float) -> Any:
        return element(float(number) if kind.floating else int(number) & (1 << kind.bits) - 1)

    if isinstance(value, Sequence):
        return Value(builder, ir.Constant(kind.llvm(len(value)), [convert(each) for each in value]), kind, len(value))
    if width == 1:
        return Value(builder, convert(value), kind)
    return Value(builder, _Splat(kind.llvm(width), convert(value)), kind, width)


def intrinsic(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    function = builder.module.globals.get(name)
    if function is None:
        function = ir.Function(builder.module, ir.FunctionType(result, [each.type for each in arguments]), name)
    return builder.call(function, arguments)


@lru_cache(maxsize=1024)
def _lane_order(lanes: tuple[int, ...]) -> Any:
    return ir.Constant(I32.llvm(len(lanes)), list(lanes))


def _arithmetic(integer: str, floating: str = "", *, swapped: bool = False) -> Callable[[Value, Operand], Value]:
    def emit(self: Value, other: Operand) -> Value:
        a, b = self.match(other)
        a, b = (b, a) if swapped else (a, b)
        return a.like(getattr(self.builder, floating if a.kind.floating else integer)(a.llvm, b.llvm))

    return emit


def _comparison(symbol: str) -> Callable[[Value, Operand], Value]:
    def emit(self: Value, other: Operand) -> Value:
        a, b = self.match(other)
        if a.kind.floating:
            compare = self.builder.fcmp_unordered if symbol == "!=" else self.builder.fcmp_ordered
        else:
            compare = self.builder.icmp_signed if a.kind.signed else self.builder.icmp_unsigned
        return Value(self.builder, compare(symbol, a.llvm, b.llvm), BOOL, a.width)

    return emit


class Value:
    __slots__ = ("builder", "kind", "llvm", "width")

    def __init__(self, builder: Any, llvm: Any, kind: Kind, width: int = 1) -> None:
        self.builder, self.llvm, self.kind, self.width = builder, llvm, kind, width

    def like(self, llvm: Any) -> Value:
        return Value(self.builder, llvm, self.kind, self.width)

    def match(self, other: Operand) -> tuple[Value, Value]:
        """Both operands at one width. Of two integers, the narrower is widened."""
        if not isinstance(other, Value):
            return self, constant(self.builder, other, self.kind, self.width)
        assert self.kind.floating == other.kind.floating, "convert between integers and floats explicitly"
        kind, width = other.kind if other.kind.bits > self.kind.bits else self.kind, max(self.width, other.width)
        return self.to(kind).spread(width), other.to(kind).spread(width)

    __add__ = __radd__ = _arithmetic("add", "fadd")
    __sub__, __rsub__ = _arithmetic("sub", "fsub"), _arithmetic("sub", "fsub", swapped=True)
    __mul__ = __rmul__ = _arithmetic("mul", "fmul")
    __truediv__, __rtruediv__ = _arithmetic("", "fdiv"), _arithmetic("", "fdiv", swapped=True)
    __and__ = __rand__ = _arithmetic("and_")
    __or__ = __ror__ = _arithmetic("or_")
    __xor__ = _arithmetic("xor")
    __lshift__, __rlshift__ = _arithmetic("shl"), _arithmetic("shl", swapped=True)
    __lt__, __le__, __gt__, __ge__ = (_comparison(symbol) for symbol in ("<", "<=", ">", ">="))
    equals, differs = _comparison("=="), _comparison("!=")

    def __rshift__(self, other: Operand) -> Value:
        return _arithmetic("ashr" if self.kind.signed else "lshr")(self, other)

    def __floordiv__(self, other: Operand) -> Value:
        """Integer division towards zero. The caller rules out the divisors that trap."""
        return _arithmetic("sdiv" if self.kind.signed else "udiv")(self, other)

    def __neg__(self) -> Value:
        return self.like(self.builder.fneg(self.llvm)) if self.kind.floating else 0 - self

    def __invert__(self) -> Value:
        return self ^ -1

    def __bool__(self) -> bool:
        raise TypeError("a generated value has no truth yet: use `Routine.when` or `Value.select`")

    def apply(self, name: str, *others: Operand) -> Value:
        """An LLVM intrinsic whose operands and result have one type, such as `floor` or `fma`."""
        first = self.spread(max(each.width for each in (self, *others) if isinstance(each, Value)))
        operands = [first.llvm, *(first.match(each)[1].llvm for each in others)]
        name = f"llvm.{name}.{first.kind.suffix(first.width)}"
        return first.like(intrinsic(self.builder, name, first.llvm.type, *operands))

    def fma(self, factor: Operand, addend: Operand) -> Value:
        return self.apply("fma", factor, addend)

    def select(self, if_true: Operand, if_false: Operand) -> Value:
        if isinstance(if_true, Value):
            a, b = if_true.match(if_false)
        else:
            assert isinstance(if_false, Value)
            b, a = if_false.match(if_true)
        a, b = a.spread(max(a.width, self.width)), b.spread(max(a.width, self.width))
        return a.like(self.builder.select(self.llvm, a.llvm, b.llvm))

    def minimum(self, other: Operand) -> Value:
        """Gives `other` where this is NaN, and so does `maximum`."""
        return (self < other).select(self, other)

    def maximum(self, other: Operand) -> Value:
        return (self > other).select(self, other)

    def clamp(self, low: Operand, high: Operand) -> Value:
        return self.maximum(low).minimum(high)

    def to(self, kind: Kind) -> Value:
        """Convert the number. A float must be in the integer's range, so clamp it first."""
        if kind.floating and not self.kind.floating:
            convert = self.builder.sitofp if self.kind.signed else self.builder.uitofp
        elif self.kind.floating and not kind.floating:
            convert = self.builder.fptosi if kind.signed else self.builder.fptoui
        elif kind.bits == self.kind.bits:
            return Value(self.builder, self.llvm, kind, self.width)
        elif kind.floating:
            convert = self.builder.fptrunc if kind.bits < self.kind.bits else self.builder.fpext
        elif kind.bits < self.kind.bits:
            convert = self.builder.trunc
        else:
            convert = self.builder.sext if self.kind.signed else self.builder.zext
        return Value(self.builder, convert(self.llvm, kind.llvm(self.width)), kind, self.width)

    def view(self, kind: Kind) -> Value:
        """The same bits as another kind. The width changes to hold them."""
        width = self.kind.bits * self.width // kind.bits
        return Value(self.builder, self.builder.bitcast(self.llvm, kind.llvm(width)), kind, width)

    def spread(self, width: int) -> Value:
        """A scalar in every lane."""
        if self.width == width:
            return self
        assert self.width == 1
        return self.pick([0] * width)

    def pick(self, lanes: Sequence[int], second: Value | None = None) -> Value:
        """A vector of the given lanes. Numbers past this vector's width pick from `second`."""
        vector = self.llvm
        if self.width == 1:
            vector = self.builder.bitcast(vector, ir.VectorType(vector.type, 1))
        order = _lane_order(tuple(lanes))
        shuffled = self.builder.shuffle_vector(vector, vector if second is None else second.llvm, order)
        return Value(self.builder, shuffled, self.kind, len(lanes))

    def lane(self, index: Value | int) -> Value:
        position = index.llvm if isinstance(index, Value) else I32.llvm()(index)
        return Value(self.builder, self.builder.extract_element(self.llvm, position), self.kind)

    def bits(self) -> Value:
        """A vector of booleans as an integer, with lane 0 in bit 0."""
        return self.view(Kind(self.width))

    def any(self) -> Value:
        return self.bits().differs(0)

    def all(self) -> Value:
        return self.bits().equals(-1)

    def lowest_bit(self) -> Value:
        """The position of the lowest bit that is set; the number of bits if none is."""
        return self._count_zeros("cttz")

    def leading_zeros(self) -> Value:
        return self._count_zeros("ctlz")

    def _count_zeros(self, name: str) -> Value:
        name = f"llvm.{name}.{self.kind.suffix(self.width)}"
        return self.like(intrinsic(self.builder, name, self.llvm.type, self.llvm, BOOL.llvm()(0)))

    def compress(self, keep: Value) -> Value:
        """The lanes to keep, moved to the front in order; the rest are zero."""
        name = f"llvm.experimental.vector.compress.{self.kind.suffix(self.width)}"
        return self.like(intrinsic(self.builder, name, self.llvm.type, self.llvm, keep.llvm, self.llvm.type(None)))


def join(parts: Sequence[Value]) -> Value:
    """Vectors of one width end to end. Their number is a power of two."""
    while len(parts) > 1:
        parts = [low.pick(range(2 * low.width), high) for low, high in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]
