"""Builds one vector routine: its arguments, control flow and host memory accesses."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir

from vkemu.hw.jit.lanes import BOOL, F32, I32, I64, U8, U16, U32, Kind, Operand, Value, constant, intrinsic
from vkemu.hw.jit.loader import ENTRY
from vkemu.hw.spec.layout import Layout, Scalar, Struct

_KINDS = {"B": U8, "H": U16, "I": U32, "i": I32, "q": I64, "f": F32}
_POINTER = ir.PointerType()


def _pointer(address: Value) -> Any:
    return address.builder.inttoptr(address.llvm, _POINTER)


def load(address: Value, kind: Kind, width: int = 1) -> Value:
    return Value(address.builder, address.builder.load(_pointer(address), align=1, typ=kind.llvm(width)), kind, width)


def store(address: Value, value: Value) -> None:
    address.builder.store(value.llvm, _pointer(address), align=1)


def gather(base: Value, offsets: Value, kind: Kind, mask: Value | None = None) -> Value:
    """Load from `base` plus a signed 32-bit byte offset for each lane. Lanes outside `mask` get zero."""
    builder, width = base.builder, offsets.width
    lanes = constant(builder, 1, BOOL, width) if mask is None else mask
    name, result = f"llvm.masked.gather.{kind.suffix(width)}.v{width}p0", kind.llvm(width)
    gathered = intrinsic(builder, name, result, _pointers(base, offsets), I32.llvm()(1), lanes.llvm, result(None))
    return Value(builder, gathered, kind, width)


def scatter(base: Value, offsets: Value, value: Value, mask: Value) -> None:
    """The inverse of `gather`. Where offsets repeat, the highest lane wins."""
    name = f"llvm.masked.scatter.{value.kind.suffix(value.width)}.v{value.width}p0"
    intrinsic(base.builder, name, ir.VoidType(), value.llvm, _pointers(base, offsets), I32.llvm()(1), mask.llvm)


def _pointers(base: Value, offsets: Value) -> Any:
    pointers = base.builder.gep(_pointer(base), [offsets.llvm], source_etype=U8.llvm())
    pointers.type = ir.VectorType(_POINTER, offsets.width)
    return pointers


class Reference:
    """A struct or an array in host memory. Reading a field emits a load, and assigning one a store.

    An array of numbers can also be read and written as a vector, with `vector` and `assign`.
    """

    host: Value
    _layout: Any

    def __init__(self, address: Value, layout: Layout) -> None:
        assert "host" not in getattr(layout, "FIELDS", ()), "that field would be hidden by the reference's own address"
        self.__dict__.update(host=address, _layout=layout)

    def __getattr__(self, name: str) -> Any:
        offset, layout = self._layout.FIELDS[name]
        return _read(self.host + offset, layout)

    def __setattr__(self, name: str, value: Operand) -> None:
        offset, layout = self._layout.FIELDS[name]
        _write(self.host + offset, layout, value)

    def __getitem__(self, index: Value | int) -> Any:
        return _read(self.element(index), self._layout.element)

    def __setitem__(self, index: Value | int, value: Operand) -> None:
        _write(self.element(index), self._layout.element, value)

    def element(self, index: Value | int) -> Value:
        """The address of an array's element."""
        size: int = self._layout.element.SIZE
        return self.host + (index.to(I64) if isinstance(index, Value) else index) * size

    def vector(self, first: Value | int = 0, width: int = 32) -> Value:
        return load(self.element(first), _KINDS[self._layout.element.code], width)

    def assign(self, value: Value, first: Value | int = 0) -> None:
        assert value.kind.bits == 8 * self._layout.element.SIZE
        store(self.element(first), value)


def _read(address: Value, layout: Layout) -> Value | Reference:
    if not isinstance(layout, Scalar):
        return Reference(address, layout)
    value = load(address, _KINDS[layout.code])
    return value.to(I32) if value.kind.bits < 32 else value


def _write(address: Value, layout: Scalar, value: Operand) -> None:
    kind = _KINDS[layout.code]
    store(address, value.to(kind) if isinstance(value, Value) else constant(address.builder, value, kind))


class Variable:
    """A value that control flow may change. LLVM turns it into SSA."""

    def __init__(self, slot: Any, example: Value) -> None:
        self._slot, self._example = slot, example

    def get(self) -> Value:
        return self._example.like(self._example.builder.load(self._slot))

    def set(self, value: Operand) -> None:
        self._example.builder.store(self._example.match(value)[1].llvm, self._slot)


class Routine:
    """One function of 64-bit arguments. Those declared as structs arrive as references."""

    def __init__(self, *parameters: type[Struct] | type[int]) -> None:
        self._module = ir.Module()
        function = ir.Function(self._module, ir.FunctionType(I64.llvm(), [I64.llvm()] * len(parameters)), ENTRY)
        function.attributes.add("nounwind")
        self._entry = ir.IRBuilder(function.append_basic_block())
        self._body = function.append_basic_block()
        self.builder = ir.IRBuilder(self._body)
        values = [Value(self.builder, argument, I64) for argument in function.args]
        self.arguments: list[Any] = [
            Reference(value, kind) if issubclass(kind, Struct) else value
            for value, kind in zip(values, parameters, strict=True)
        ]

    def finish(self, result: Value | int = 0) -> str:
        self.leave(result)
        self._entry.branch(self._body)
        return str(self._module)

    def leave(self, result: Value | int = 0) -> None:
        self.builder.ret(result.to(I64).llvm if isinstance(result, Value) else I64.llvm()(result))

    def constant(self, value: float | Sequence[float], kind: Kind, width: int = 1) -> Value:
        return constant(self.builder, value, kind, width)

    def variable(self, initial: Value) -> Variable:
        variable = self.register(initial.kind, initial.width)
        variable.set(initial)
        return variable

    def register(self, kind: Kind, width: int = 1) -> Variable:
        """A variable that is zero when the routine starts."""
        zero = self.constant(0, kind, width)
        slot = self._entry.alloca(kind.llvm(width))
        self._entry.store(zero.llvm, slot)
        return Variable(slot, zero)

    def call(self, function: Value, *arguments: Value | Reference | int) -> Value:
        values = [each.host if isinstance(each, Reference) else each for each in arguments]
        passed = [each.to(I64).llvm if isinstance(each, Value) else I64.llvm()(int(each)) for each in values]
        signature = ir.FunctionType(I64.llvm(), [I64.llvm()] * len(passed))
        return Value(
            self.builder, self.builder.call(self.builder.inttoptr(function.llvm, signature.as_pointer()), passed), I64
        )

    def block(self) -> Any:
        return self.builder.append_basic_block()

    @contextmanager
    def when(self, condition: Value, *, rare: bool = False) -> Iterator[None]:
        with self.builder.if_then(condition.llvm, likely=False if rare else None):
            yield

    @contextmanager
    def either(self, condition: Value, *, usual: bool = False) -> Iterator[tuple[Any, Any]]:
        """Gives two context managers, for the code when the condition holds and when it does not."""
        with self.builder.if_else(condition.llvm, likely=True if usual else None) as branches:
            yield branches

    @contextmanager
    def count(self, start: Value, stop: Value | int, step: int = 1) -> Iterator[Value]:
        """`for index in range(start, stop, step)`, except that the body runs at least once."""
        index, body, after = self.variable(start), self.block(), self.block()
        self.builder.branch(body)
        self.builder.position_at_end(body)
        yield index.get()
        index.set(index.get() + step)
        self.builder.cbranch((index.get() < stop).llvm, body, after)
        self.builder.position_at_end(after)

    @contextmanager
    def until_empty(self, pending: Variable) -> Iterator[Value]:
        """Repeat while the bit mask in `pending` is not zero. The body gets its lowest bit's position."""
        test, body, after = self.block(), self.block(), self.block()
        self.builder.branch(test)
        self.builder.position_at_end(test)
        self.builder.cbranch(pending.get().differs(0).llvm, body, after)
        self.builder.position_at_end(body)
        yield pending.get().lowest_bit()
        self.builder.branch(test)
        self.builder.position_at_end(after)
