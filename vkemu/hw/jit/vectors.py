"""Vector operations for kernels. Their integers are all 64 bits wide, so their own loops would vectorise badly."""

# mypy: allow-untyped-decorators

from typing import TYPE_CHECKING, Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic

from vkemu.hw.jit.kernel import kernel

LINE_BYTES = 64
_I32, _I64 = ir.IntType(32), ir.IntType(64)


def _load(builder: Any, address: Any, vector: Any) -> Any:
    return builder.load(builder.inttoptr(address, vector.as_pointer()), align=1)


def _repeat(builder: Any, values: list[Any], width: int) -> Any:
    vector = ir.Constant(ir.VectorType(values[0].type, len(values)), None)
    for index, value in enumerate(values):
        vector = builder.insert_element(vector, value, _I32(index))
    order = ir.Constant(ir.VectorType(_I32, width), [lane % len(values) for lane in range(width)])
    return builder.shuffle_vector(vector, vector, order)


def _reduce(builder: Any, operation: str, vector: Any) -> Any:
    element = vector.type.element
    name = f"llvm.vector.reduce.{operation}.v{vector.type.count}{element}"
    return builder.call(get_or_insert_function(builder.module, ir.FunctionType(element, [vector.type]), name), [vector])


if TYPE_CHECKING:

    def fill_line(address: int, low: int, high: int) -> None:
        """Repeat two words through `LINE_BYTES`."""

    def line_differs(address: int, low: int, high: int) -> bool:
        """From what `fill_line` would write."""

    def prefetch(address: int) -> None:
        """Start to bring a line into the host's cache. Any address will do."""

    def extreme_shorts(address: int) -> tuple[int, int]:
        """The least and the greatest of 64 unsigned 16-bit numbers."""

    def extreme_longs(address: int, mask: int) -> tuple[int, int]:
        """The same of signed 32-bit ones, after the mask."""

else:
    _PAIR = types.UniTuple(types.int64, 2)

    @intrinsic
    def fill_line(typing_context, address, low, high):
        def generate(context, builder, typing, values):
            line = _repeat(builder, list(values[1:]), LINE_BYTES // 8)
            builder.store(line, builder.inttoptr(values[0], line.type.as_pointer()), align=1)

        return types.none(*[types.int64] * 3), generate

    @intrinsic
    def line_differs(typing_context, address, low, high):
        def generate(context, builder, typing, values):
            line = _repeat(builder, list(values[1:]), LINE_BYTES // 8)
            return _reduce(builder, "or", builder.icmp_signed("!=", line, _load(builder, values[0], line.type)))

        return types.boolean(*[types.int64] * 3), generate

    @intrinsic
    def prefetch(typing_context, address):
        def generate(context, builder, typing, values):
            pointer = builder.inttoptr(values[0], _I64.as_pointer())
            kind = ir.FunctionType(ir.VoidType(), [pointer.type, _I32, _I32, _I32])
            to_read, to_keep, of_data = _I32(0), _I32(3), _I32(1)
            builder.call(
                get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [pointer, to_read, to_keep, of_data]
            )

        return types.none(types.int64), generate

    @intrinsic
    def extreme_shorts(typing_context, address):
        def generate(context, builder, typing, values):
            numbers = _load(builder, values[0], ir.VectorType(ir.IntType(16), 64))
            ends = [builder.zext(_reduce(builder, each, numbers), _I64) for each in ("umin", "umax")]
            return context.make_tuple(builder, _PAIR, ends)

        return _PAIR(types.int64), generate

    @intrinsic
    def extreme_longs(typing_context, address, mask):
        def generate(context, builder, typing, values):
            masks = _repeat(builder, [builder.trunc(values[1], _I32)], 64)
            numbers = builder.and_(_load(builder, values[0], masks.type), masks)
            ends = [builder.sext(_reduce(builder, each, numbers), _I64) for each in ("smin", "smax")]
            return context.make_tuple(builder, _PAIR, ends)

        return _PAIR(types.int64, types.int64), generate


@kernel
def prefetch_lines(address: int, size: int) -> None:
    for offset in range(0, size, LINE_BYTES):
        prefetch(address + offset)
