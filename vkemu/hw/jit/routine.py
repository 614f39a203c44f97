"""Builds one vector routine: its arguments, control flow and host memory accesses."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from vkemu.hw.jit.emitter import Block, Emitter
from vkemu.hw.jit.lanes import BOOL, F32, F64, I32, I64, U8, U16, U32, Kind, Operand, Value, constant, llvm_type
from vkemu.hw.jit.loader import ENTRY
from vkemu.hw.spec.layout import Layout, Scalar, Struct

_KINDS = {"B": U8, "H": U16, "I": U32, "i": I32, "q": I64, "f": F32, "d": F64}


def _pointer(address: Value) -> str:
    return address.builder.compute(f"inttoptr {address} to ptr")


def load(address: Value, kind: Kind, width: int = 1, *, volatile: bool = False) -> Value:
    return address.like(
        f"load {'volatile ' * volatile}{llvm_type(kind, width)}, ptr {_pointer(address)}, align 1", kind, width
    )


def store(address: Value, value: Value) -> None:
    address.builder.do(f"store {value}, ptr {_pointer(address)}, align 1")


def store_some(address: Value, value: Value, mask: Value) -> None:
    """The lanes outside `mask` touch nothing."""
    arguments = [(value.type, value.name), ("ptr", _pointer(address)), ("i32", "1"), (mask.type, mask.name)]
    name = f"masked.store.{value.kind.suffix(value.width)}.p0"
    address.builder.do(address.builder.intrinsic(name, "void", arguments))


def gather(base: Value, offsets: Value, kind: Kind, mask: Value | None = None) -> Value:
    """Load from `base` plus a signed 32-bit byte offset for each lane. Lanes outside `mask` get zero."""
    builder, width, type = base.builder, offsets.width, llvm_type(kind, offsets.width)
    arguments = _lane_arguments(base, offsets, constant(builder, 1, BOOL, width) if mask is None else mask)
    name = f"masked.gather.{kind.suffix(width)}.v{width}p0"
    return base.like(builder.intrinsic(name, type, [*arguments, (type, "zeroinitializer")]), kind, width)


def scatter(base: Value, offsets: Value, value: Value, mask: Value) -> None:
    """The inverse of `gather`. Where offsets repeat, the highest lane wins."""
    name = f"masked.scatter.{value.kind.suffix(value.width)}.v{value.width}p0"
    base.builder.do(
        base.builder.intrinsic(name, "void", [(value.type, value.name), *_lane_arguments(base, offsets, mask)])
    )


def _lane_arguments(base: Value, offsets: Value, mask: Value) -> list[tuple[str, str]]:
    """The pointers, their alignment, and the mask."""
    pointers = base.builder.compute(f"getelementptr i8, ptr {_pointer(base)}, {offsets}")
    return [(f"<{offsets.width} x ptr>", pointers), ("i32", "1"), (mask.type, mask.name)]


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
    """A value that control flow may change; zero when the routine starts. LLVM turns it into SSA."""

    def __init__(self, builder: Emitter, kind: Kind, width: int) -> None:
        self._builder, self._zero = builder, constant(builder, 0, kind, width)
        self._slot = builder.compute(f"alloca {self._zero.type}", builder.entry)
        builder.entry.lines.append(f"store {self._zero}, ptr {self._slot}")
        self._latest, self._latest_in = self._zero, builder.entry  # Within one block, it need not be loaded again.

    def get(self) -> Value:
        if self._latest_in is not self._builder.block:
            self._latest, self._latest_in = (
                self._zero.like(f"load {self._zero.type}, ptr {self._slot}"),
                self._builder.block,
            )
        return self._latest

    def set(self, value: Operand) -> None:
        self._latest, self._latest_in = self._zero.match(value)[1].view(self._zero.kind), self._builder.block
        self._builder.do(f"store {self._latest}, ptr {self._slot}")


class Loop(NamedTuple):
    start: Block
    end: Block


class Routine:
    """One function of 64-bit arguments. Those declared as structs arrive as references."""

    def __init__(self, *parameters: type[Struct] | type[int]) -> None:
        self.builder = Emitter()
        self._parameters = [Value(self.builder, f"%argument{index}", I64) for index in range(len(parameters))]
        self.arguments: list[Any] = [
            Reference(value, kind) if issubclass(kind, Struct) else value
            for value, kind in zip(self._parameters, parameters, strict=True)
        ]

    def finish(self, result: Value | int = 0) -> str:
        self.leave(result)
        return self.builder.module(ENTRY, (each.name for each in self._parameters))

    def leave(self, result: Value | int = 0) -> None:
        self.builder.close(f"ret {self._as_argument(result)}")

    def constant(self, value: float | Sequence[float], kind: Kind, width: int = 1) -> Value:
        return constant(self.builder, value, kind, width)

    def look_up(self, table: Sequence[int], kind: Kind, index: Value) -> Value:
        """The caller keeps the index in range."""
        type = llvm_type(kind)
        name = self.builder.table(type, [self.constant(each, kind).name for each in table])
        pointer = self.builder.compute(f"getelementptr {type}, ptr {name}, {index.to(U32).to(I64)}")
        return index.like(f"load {type}, ptr {pointer}", kind)

    def embed(self, content: bytes) -> Value:
        """The address of a read-only copy, which any block may use. It must not be empty."""
        address = self.builder.compute(f"ptrtoint ptr {self.builder.data(content)} to i64", self.builder.entry)
        return Value(self.builder, address, I64)

    def reserve(self, size: int) -> Value:
        """The address of so many bytes of the routine's stack, which any block may use."""
        slot = self.builder.compute(f"alloca [{size} x i8], align 64", self.builder.entry)
        return Value(self.builder, self.builder.compute(f"ptrtoint ptr {slot} to i64", self.builder.entry), I64)

    def variable(self, initial: Value) -> Variable:
        variable = self.register(initial.kind, initial.width)
        variable.set(initial)
        return variable

    def register(self, kind: Kind, width: int = 1) -> Variable:
        return Variable(self.builder, kind, width)

    def call(self, function: Value, *arguments: Value | Reference | int) -> Value:
        passed = ", ".join(str(self._as_argument(each)) for each in arguments)
        return function.like(f"call i64 {_pointer(function)}({passed})")

    def _as_argument(self, value: Value | Reference | int) -> Value:
        if isinstance(value, Reference):
            return value.host
        return value.to(I64) if isinstance(value, Value) else self.constant(value, I64)

    @contextmanager
    def _inside(self, block: Block, after: Block) -> Iterator[None]:
        self.builder.block = block
        yield
        self.builder.jump(after)
        self.builder.block = after

    @contextmanager
    def when(self, condition: Value, *, rare: bool = False) -> Iterator[None]:
        body, after = self.builder.new_block(), self.builder.new_block()
        self.builder.branch(condition.name, body, after, likely=False if rare else None)
        with self._inside(body, after):
            yield

    @contextmanager
    def either(self, condition: Value, *, usual: bool = False) -> Iterator[tuple[Any, Any]]:
        """Gives two context managers, for the code when the condition holds and when it does not."""
        if_true, if_false, after = (self.builder.new_block() for _ in range(3))
        self.builder.branch(condition.name, if_true, if_false, likely=True if usual else None)
        yield self._inside(if_true, after), self._inside(if_false, after)

    @contextmanager
    def loop(self) -> Iterator[Loop]:
        """Repeat the body until it goes to the loop's end."""
        loop = Loop(self.builder.new_block(), self.builder.new_block())
        self.builder.jump(loop.start)
        with self._inside(loop.start, loop.end):
            yield loop
            self.builder.jump(loop.start)

    def go_if(self, condition: Value, target: Block, *, rare: bool = False) -> None:
        onward = self.builder.new_block()
        self.builder.branch(condition.name, target, onward, likely=False if rare else None)
        self.builder.block = onward

    @contextmanager
    def count(self, start: Value, stop: Value | int, step: int = 1) -> Iterator[Value]:
        """`for index in range(start, stop, step)`, except that the body runs at least once."""
        index, body, after = self.variable(start), self.builder.new_block(), self.builder.new_block()
        self.builder.jump(body)
        with self._inside(body, after):
            yield index.get()
            index.set(index.get() + step)
            self.builder.branch((index.get() < stop).name, body, after)

    @contextmanager
    def until_empty(self, pending: Variable) -> Iterator[Value]:
        """Repeat while the bit mask in `pending` is not zero. The body gets its lowest bit's position."""
        test = self.builder.new_block()
        self.builder.jump(test)
        self.builder.block = test
        with self.when(pending.get().differs(0)):
            yield pending.get().lowest_bit()
            self.builder.jump(test)
