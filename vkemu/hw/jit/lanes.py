"""Scalars and lane vectors that emit LLVM IR when used, so that generators read as arithmetic.

`a * b + c` on values emits two instructions. Python numbers and scalars spread to the other
operand's width. Arithmetic is strict IEEE, and gives the same bits on every host.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple, TypeAlias

from vkemu.hw.jit import loader
from vkemu.hw.jit.emitter import Emitter


class Kind(NamedTuple):
    bits: int
    signed: bool = False
    floating: bool = False

    def suffix(self, width: int = 1) -> str:
        """How LLVM spells this type in an intrinsic's name."""
        return f"{f'v{width}' if width > 1 else ''}{'f' if self.floating else 'i'}{self.bits}"


BOOL, U8, U16, U32, U64 = Kind(1), Kind(8), Kind(16), Kind(32), Kind(64)
I32, I64 = Kind(32, signed=True), Kind(64, signed=True)
F32, F64 = Kind(32, signed=True, floating=True), Kind(64, signed=True, floating=True)

Operand: TypeAlias = "Value | int | float"
_PREDICATES = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}


@cache
def llvm_type(kind: Kind, width: int = 1) -> str:
    element = {32: "float", 64: "double"}[kind.bits] if kind.floating else f"i{kind.bits}"
    return element if width == 1 else f"<{width} x {element}>"


def _literal(number: float, kind: Kind) -> str:
    if not kind.floating:
        bits = int(number) & (1 << kind.bits) - 1
        return str(bits - (bits >> kind.bits - 1 << kind.bits))
    # LLVM spells a float as the bits of the double that equals it.
    exact = number if kind.bits == 64 else struct.unpack("f", struct.pack("f", number))[0]
    return f"0x{struct.pack('>d', exact).hex()}"


@lru_cache(maxsize=1024)
def _vector_literal(numbers: tuple[float, ...], kind: Kind) -> str:
    return f"<{', '.join(f'{llvm_type(kind)} {_literal(number, kind)}' for number in numbers)}>"


def constant(builder: Emitter, value: float | Sequence[float], kind: Kind, width: int = 1) -> Value:
    """One number in every lane, or a number for each lane."""
    if not isinstance(value, (int, float)):
        return Value(builder, _vector_literal(tuple(value), kind), kind, len(value))
    text = _literal(value, kind)
    return Value(builder, text if width == 1 else f"splat ({llvm_type(kind)} {text})", kind, width)


def _arithmetic(integer: str, floating: str = "", *, swapped: bool = False) -> Callable[[Value, Operand], Value]:
    def emit(self: Value, other: Operand) -> Value:
        a, b = self.match(other)
        a, b = (b, a) if swapped else (a, b)
        return a.like(f"{floating if a.kind.floating else integer} {a}, {b.name}")

    return emit


def _comparison(symbol: str) -> Callable[[Value, Operand], Value]:
    def emit(self: Value, other: Operand) -> Value:
        a, b = self.match(other)
        if a.kind.floating:
            test = "fcmp u" if symbol == "!=" else "fcmp o"
        else:
            test = "icmp " if symbol in ("==", "!=") else "icmp s" if a.kind.signed else "icmp u"
        return a.like(f"{test}{_PREDICATES[symbol]} {a}, {b.name}", BOOL)

    return emit


class Value:
    __slots__ = ("_viewed", "builder", "kind", "name", "type", "width")

    def __init__(self, builder: Emitter, name: str, kind: Kind, width: int = 1) -> None:
        self.builder, self.name, self.kind, self.width = builder, name, kind, width
        self.type = llvm_type(kind, width)
        self._viewed: Value | None = None  # What this is the bits of, so that viewing it back costs nothing.

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def like(self, instruction: str, kind: Kind | None = None, width: int | None = None) -> Value:
        """The result of an instruction. It has this value's kind and width, unless others are given."""
        return Value(self.builder, self.builder.compute(instruction), kind or self.kind, width or self.width)

    def match(self, other: Operand) -> tuple[Value, Value]:
        """Both operands at one width. Of two integers, the narrower is widened."""
        if not isinstance(other, Value):
            return self, constant(self.builder, other, self.kind, self.width)
        if self.type == other.type:
            return self, other
        assert self.kind.floating == other.kind.floating, "convert between integers and floats explicitly"
        kind, width = other.kind if other.kind.bits > self.kind.bits else self.kind, max(self.width, other.width)
        return self.to(kind).spread(width), other.to(kind).spread(width)

    __add__ = __radd__ = _arithmetic("add", "fadd")
    __sub__, __rsub__ = _arithmetic("sub", "fsub"), _arithmetic("sub", "fsub", swapped=True)
    __mul__ = __rmul__ = _arithmetic("mul", "fmul")
    __truediv__, __rtruediv__ = _arithmetic("", "fdiv"), _arithmetic("", "fdiv", swapped=True)
    __and__ = __rand__ = _arithmetic("and")
    __or__ = __ror__ = _arithmetic("or")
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
        return self.like(f"fneg {self}") if self.kind.floating else 0 - self

    def __invert__(self) -> Value:
        return self ^ -1

    def __bool__(self) -> bool:
        raise TypeError("a generated value has no truth yet: use `Routine.when` or `Value.select`")

    def _intrinsic(self, name: str, *others: Value) -> Value:
        arguments = [(each.type, each.name) for each in (self, *others)]
        return self.like(self.builder.intrinsic(f"{name}.{self.kind.suffix(self.width)}", self.type, arguments))

    def apply(self, name: str, *others: Operand) -> Value:
        """An LLVM intrinsic whose operands and result have one type, such as `floor` or `fma`."""
        first = self.spread(max(each.width for each in (self, *others) if isinstance(each, Value)))
        return first._intrinsic(name, *(first.match(each)[1] for each in others))

    def fma(self, factor: Operand, addend: Operand) -> Value:
        return self.apply("fma", factor, addend)

    def select(self, if_true: Operand, if_false: Operand) -> Value:
        if isinstance(if_true, Value):
            a, b = if_true.match(if_false)
        else:
            assert isinstance(if_false, Value)
            b, a = if_false.match(if_true)
        a, b = a.spread(max(a.width, self.width)), b.spread(max(a.width, self.width))
        return a.like(f"select {self}, {a}, {b}")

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
            convert = "sitofp" if self.kind.signed else "uitofp"
        elif self.kind.floating and not kind.floating:
            convert = "fptosi" if kind.signed else "fptoui"
        elif kind.bits == self.kind.bits:
            return self.view(kind)
        elif kind.floating:
            convert = "fptrunc" if kind.bits < self.kind.bits else "fpext"
        else:
            convert = "trunc" if kind.bits < self.kind.bits else "sext" if self.kind.signed else "zext"
        return self.like(f"{convert} {self} to {llvm_type(kind, self.width)}", kind)

    def view(self, kind: Kind) -> Value:
        """The same bits as another kind. The width changes to hold them."""
        width = self.kind.bits * self.width // kind.bits
        source, type = self if self._viewed is None else self._viewed, llvm_type(kind, width)
        if type in (self.type, source.type):
            viewed = Value(self.builder, self.name if type == self.type else source.name, kind, width)
        elif kind is BOOL and self.width == 1 and width <= 32 and "+avx512f" not in loader.host().features:
            # With no mask registers, LLVM may take a bitcast apart bit by bit.
            viewed = (self.to(U32) & constant(self.builder, [1 << lane for lane in range(width)], U32)).differs(0)
        else:
            viewed = self.like(f"bitcast {source} to {type}", kind, width)
        viewed._viewed = source
        return viewed

    def spread(self, width: int) -> Value:
        """A scalar in every lane."""
        if self.width == width:
            return self
        assert self.width == 1
        type = llvm_type(self.kind, width)
        first = self.builder.compute(f"insertelement {type} poison, {self}, i32 0")
        return self.like(f"shufflevector {type} {first}, {type} poison, <{width} x i32> zeroinitializer", width=width)

    def pick(self, lanes: Sequence[int], second: Value | None = None) -> Value:
        """A vector of the given lanes. Numbers past this vector's width pick from `second`."""
        order = constant(self.builder, lanes, I32)
        return self.like(f"shufflevector {self}, {self if second is None else second}, {order}", width=len(lanes))

    def lane(self, index: Value | int) -> Value:
        return self.like(f"extractelement {self}, {index if isinstance(index, Value) else f'i32 {index}'}", width=1)

    def bits(self) -> Value:
        """A vector of booleans as an integer, with lane 0 in bit 0."""
        return self.view(Kind(self.width))

    def fold(self, combine: Callable[[Value, Value], Value]) -> Value:
        """All the lanes into one, by halves."""
        if self.width == 1:
            return self
        halves = (range(first, first + self.width // 2) for first in (0, self.width // 2))
        return combine(*(self.pick(half) if len(half) > 1 else self.lane(half[0]) for half in halves)).fold(combine)

    def any(self) -> Value:
        return self.bits().differs(0)

    def lowest_bit(self) -> Value:
        """The position of the lowest bit that is set; the number of bits if none is."""
        return self._intrinsic("cttz", constant(self.builder, 0, BOOL))

    def leading_zeros(self) -> Value:
        return self._intrinsic("ctlz", constant(self.builder, 0, BOOL))


def join(parts: Sequence[Value]) -> Value:
    """Vectors of one width end to end. Their number is a power of two."""
    while len(parts) > 1:
        parts = [low.pick(range(2 * low.width), high) for low, high in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]
