"""What numba kernels are written with: structs at raw addresses, and calls through addresses.

Inside a kernel, `at(address, SomeStruct)` is a reference whose fields read and write memory. Every
integer field reads as int64, so numba never mixes signed with unsigned (which gives a float), and
there are no arrays, so it counts no references. Indexing is unchecked, as in C.
"""

# mypy: allow-untyped-decorators, allow-subclassing-any

import inspect
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numba
from llvmlite import ir
from numba import types
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr, infer_global, signature
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_jitable,
    register_model,
    typeof_impl,
)

from vkemu.hw.jit.loader import ENTRY
from vkemu.hw.spec.layout import Array, Layout, Scalar, Struct

Function = TypeVar("Function", bound=Callable[..., Any])
Record = TypeVar("Record", bound=Struct)

_I64 = ir.IntType(64)
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "boundscheck": False}


def kernel(function: Function) -> Function:
    """Make a function callable from other kernels."""
    return cast(
        Function, numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True, **_OPTIONS)(function)
    )


def share(*functions: Callable[..., Any]) -> None:
    """Let kernels call plain functions of the specification."""
    for function in functions:
        if function not in _shared:
            _shared.add(function)
            register_jitable(**_OPTIONS)(function)


_shared: set[Callable[..., Any]] = set()


def unit_ir(function: Callable[..., int]) -> str:
    """Compile a unit's entry point, whose arguments are annotated as `int` or as structs."""
    annotations = [each.annotation for each in inspect.signature(function).parameters.values()]
    arguments = tuple(types.int64 if each is int else _Reference(each) for each in annotations)
    dispatcher: Any = kernel(function)
    dispatcher.compile(types.int64(*arguments))
    # numba's own C wrapper reports exceptions through Python. Units raise none, so this one just calls.
    name = dispatcher.overloads[arguments].fndesc.mangled_name
    parameters = ", ".join(f"i64 %argument{index}" for index in range(len(arguments)))
    return f"""{dispatcher.inspect_llvm(arguments)}
        define i64 @{ENTRY}({parameters}) nounwind {{
          %result = alloca i64
          %exception = alloca ptr
          call i32 @"{name}"(ptr %result, ptr %exception, {parameters}) alwaysinline
          %value = load i64, ptr %result
          ret i64 %value
        }}"""


class _Reference(types.Type):
    """The numba type of a struct or an array in memory. Its value is the address."""

    def __init__(self, layout: Any) -> None:
        self.layout = layout
        super().__init__(name=f"ref({_name(layout)})")


class _StructClass(types.Dummy):
    def __init__(self, layout: type[Struct]) -> None:
        self.layout = layout
        super().__init__(name=f"class({_name(layout)})")


def _name(layout: Layout) -> str:
    """numba takes types of one name for one type."""
    if isinstance(layout, Array):
        return f"{_name(layout.element)}[]"
    return layout.code if isinstance(layout, Scalar) else f"{layout.__module__}.{layout.__name__}"


register_model(_StructClass)(models.OpaqueModel)


@register_model(_Reference)
class _ReferenceModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: _Reference) -> None:
        super().__init__(manager, numba_type, _I64)


_typeof_class = typeof_impl.dispatch(type)


@typeof_impl.register(type)
def _typeof_struct_class(value: type, context: Any) -> Any:
    return _StructClass(value) if issubclass(value, Struct) else _typeof_class(value, context)


def _type_of(layout: Layout) -> Any:
    if isinstance(layout, Scalar):
        return types.float64 if layout.code in "fd" else types.int64
    return _Reference(layout)


def _stored_type(layout: Scalar) -> Any:
    return {"f": ir.FloatType(), "d": ir.DoubleType()}.get(layout.code) or ir.IntType(8 * layout.SIZE)


def _read(builder: Any, layout: Layout, address: Any) -> Any:
    if not isinstance(layout, Scalar):
        return address
    value = builder.load(builder.inttoptr(address, _stored_type(layout).as_pointer()), align=1)
    if layout.code in "fd":
        return builder.fpext(value, ir.DoubleType())
    return (builder.sext if layout.code.islower() else builder.zext)(value, _I64)


def _write(context: Any, builder: Any, layout: Layout, address: Any, value: Any, value_type: Any) -> None:
    if not isinstance(layout, Scalar):
        _copy(builder, address, value, _I64(layout.SIZE))
        return
    value = context.cast(builder, value, value_type, _type_of(layout))
    value = (builder.fptrunc if layout.code in "fd" else builder.trunc)(value, _stored_type(layout))
    builder.store(value, builder.inttoptr(address, _stored_type(layout).as_pointer()), align=1)


def _copy(builder: Any, destination: Any, source: Any, size: Any) -> None:
    pointer = ir.IntType(8).as_pointer()
    move = builder.module.declare_intrinsic("llvm.memmove", [pointer, pointer, _I64])
    addresses = [builder.inttoptr(each, pointer) for each in (destination, source)]
    builder.call(move, [*addresses, size, ir.IntType(1)(0)])


@infer_getattr
class _Fields(AttributeTemplate):
    key = _Reference

    def generic_resolve(self, reference: _Reference, name: str) -> Any:
        field = getattr(reference.layout, "FIELDS", {}).get(name)
        return _type_of(field[1]) if field else None


@lower_getattr_generic(_Reference)
def _get_field(context: Any, builder: Any, reference: _Reference, address: Any, name: str) -> Any:
    offset, layout = reference.layout.FIELDS[name]
    return _read(builder, layout, builder.add(address, _I64(offset)))


@lower_setattr_generic(_Reference)
def _set_field(context: Any, builder: Any, typing: Any, arguments: Any, name: str) -> None:
    offset, layout = typing.args[0].layout.FIELDS[name]
    _write(context, builder, layout, builder.add(arguments[0], _I64(offset)), arguments[1], typing.args[1])


@infer_getattr
class _ClassConstants(AttributeTemplate):
    key = _StructClass

    def generic_resolve(self, struct: _StructClass, name: str) -> Any:
        return types.int64 if name.isupper() else None


@lower_getattr_generic(_StructClass)
def _get_class_constant(context: Any, builder: Any, struct: _StructClass, value: Any, name: str) -> Any:
    return _I64(getattr(struct.layout, name))


@infer_global(operator.getitem)
class _GetItem(AbstractTemplate):
    def generic(self, arguments: Any, keywords: Any) -> Any:
        if isinstance(arguments[0], _Reference):
            return signature(_type_of(arguments[0].layout.element), arguments[0], types.int64)
        return None


@infer_global(operator.setitem)
class _SetItem(AbstractTemplate):
    def generic(self, arguments: Any, keywords: Any) -> Any:
        if isinstance(arguments[0], _Reference):
            return signature(types.none, arguments[0], types.int64, _type_of(arguments[0].layout.element))
        return None


@lower_builtin(operator.getitem, _Reference, types.int64)
def _get_item(context: Any, builder: Any, typing: Any, arguments: Any) -> Any:
    element = typing.args[0].layout.element
    return _read(builder, element, builder.add(arguments[0], builder.mul(arguments[1], _I64(element.SIZE))))


@lower_builtin(operator.setitem, _Reference, types.int64, types.Any)
def _set_item(context: Any, builder: Any, typing: Any, arguments: Any) -> Any:
    element = typing.args[0].layout.element
    address = builder.add(arguments[0], builder.mul(arguments[1], _I64(element.SIZE)))
    _write(context, builder, element, address, arguments[2], typing.args[2])
    return context.get_dummy_value()


if TYPE_CHECKING:

    def at(address: int, layout: type[Record]) -> Record:
        """The struct at a host address."""

    def address_of(reference: object) -> int:
        """The host address of a struct or an array."""

    def call(function: int, *arguments: object) -> int:
        """Call a unit or a routine by its address."""

    def copy_bytes(destination: int, source: int, size: int) -> None:
        """Copy between host addresses."""

    def zero_bytes(destination: int, size: int) -> None:
        """Clear host memory."""

    def fetch_and_add(counter: object, amount: int) -> int:
        """Add atomically to the first 64 bits of a struct, and return what they held."""

    def swap_if_equal(address: int, size: int, expected: int, new: int) -> int:
        """Compare and swap 4 or 8 aligned bytes atomically. Returns what they held, extended by its sign."""

    def lowest_bit(bits: int) -> int:
        """The position of the lowest bit that is set."""

    def count_bits(bits: int) -> int:
        """How many bits are set."""

else:

    @intrinsic
    def at(typing_context, address, layout):
        return _Reference(layout.layout)(types.int64, layout), lambda context, builder, typing, values: values[0]

    @intrinsic
    def address_of(typing_context, reference):
        return types.int64(reference), lambda context, builder, typing, values: values[0]

    @intrinsic
    def call(typing_context, function, *arguments):
        def generate(context, builder, typing, values):
            passed = [builder.zext(builder.extract_value(values[1], index), _I64) for index in range(len(arguments))]
            pointer = builder.inttoptr(values[0], ir.FunctionType(_I64, [_I64] * len(passed)).as_pointer())
            return builder.call(pointer, passed)

        return types.int64(types.int64, types.StarArgTuple.from_types(arguments)), generate

    @intrinsic
    def copy_bytes(typing_context, destination, source, size):
        def generate(context, builder, typing, values):
            _copy(builder, *values)

        return types.none(types.int64, types.int64, types.int64), generate

    @intrinsic
    def zero_bytes(typing_context, destination, size):
        def generate(context, builder, typing, values):
            byte = ir.IntType(8)
            fill = builder.module.declare_intrinsic("llvm.memset", [byte.as_pointer(), _I64])
            builder.call(fill, [builder.inttoptr(values[0], byte.as_pointer()), byte(0), values[1], ir.IntType(1)(0)])

        return types.none(types.int64, types.int64), generate

    @intrinsic
    def fetch_and_add(typing_context, counter, amount):
        def generate(context, builder, typing, values):
            return builder.atomic_rmw("add", builder.inttoptr(values[0], _I64.as_pointer()), values[1], "seq_cst")

        return types.int64(counter, types.int64), generate

    @intrinsic
    def swap_if_equal(typing_context, address, size, expected, new):
        def generate(context, builder, typing, values):
            results = []
            with builder.if_else(builder.icmp_signed("==", values[1], _I64(4))) as branches:
                for branch, word in zip(branches, (ir.IntType(32), _I64), strict=True):
                    with branch:
                        pointer = builder.inttoptr(values[0], word.as_pointer())
                        pair = builder.cmpxchg(pointer, *(builder.trunc(each, word) for each in values[2:]), "seq_cst")
                        results.append((builder.sext(builder.extract_value(pair, 0), _I64), builder.block))
            held = builder.phi(_I64)
            for result in results:
                held.add_incoming(*result)
            return held

        return types.int64(*[types.int64] * 4), generate

    @intrinsic
    def lowest_bit(typing_context, bits):
        return types.int64(types.int64), lambda context, builder, typing, v: builder.cttz(v[0], ir.IntType(1)(0))

    @intrinsic
    def count_bits(typing_context, bits):
        return types.int64(types.int64), lambda context, builder, typing, values: builder.ctpop(values[0])
