"""Binary layouts, declared once as annotated classes.

One declaration gives the encoder, the decoder, the printer, a NumPy dtype, and the field offsets
that numba kernels and vector routines use. Fields are little-endian and naturally aligned.
"""

import inspect
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from enum import EnumType, IntEnum, IntFlag
from functools import cache
from typing import Annotated, Any, ClassVar, Self, TypeAlias, cast, dataclass_transform, get_args

import numpy as np


@dataclass(frozen=True)
class Scalar:
    code: str  # As the `struct` module spells it.
    style: str = ""  # The format that prints it.
    enum: type[IntEnum] | type[IntFlag] | None = None

    @property
    def SIZE(self) -> int:  # noqa: N802 - named as on a Struct, so that callers need not tell them apart
        return struct.calcsize("<" + self.code)

    ALIGNMENT = SIZE


@dataclass(frozen=True)
class Array:
    element: "Layout"
    count: int

    @property
    def SIZE(self) -> int:  # noqa: N802
        return self.element.SIZE * self.count

    @property
    def ALIGNMENT(self) -> int:  # noqa: N802
        # Arrays that can hold a wave start on a host cache line, as vector code loads them whole.
        return 64 if self.SIZE % 128 == 0 else self.element.ALIGNMENT


Layout: TypeAlias = "Scalar | Array | type[Struct]"

U8 = Annotated[int, Scalar("B")]
U16 = Annotated[int, Scalar("H")]
U32 = Annotated[int, Scalar("I")]
I32 = Annotated[int, Scalar("i")]
I64 = Annotated[int, Scalar("q")]
F32 = Annotated[float, Scalar("f", "g")]
F64 = Annotated[float, Scalar("d", "g")]
Bits = Annotated[int, Scalar("I", "#x")]
Address = Annotated[int, Scalar("q", "#x")]


def round_up(value: int, step: int) -> int:
    return -(-value // step) * step


def layout_of(annotation: Any) -> Layout:
    """Read a field's annotation: `U32`, an enum (one byte), a struct, or `Annotated[list[T], count]`."""
    if isinstance(annotation, EnumType):
        return Scalar("B", enum=cast(type[IntEnum], annotation))
    if isinstance(annotation, type):
        return annotation
    kind, extra = get_args(annotation)
    return extra if isinstance(extra, Scalar) else Array(layout_of(get_args(kind)[0]), extra)


@dataclass_transform(kw_only_default=True)
class Struct:
    """A record of fixed size. Fields that are not given are zero, and so is the tail of a short array."""

    FIELDS: ClassVar[dict[str, tuple[int, Layout]]] = {}  # Each field's offset and layout.
    SIZE: ClassVar[int] = 0
    ALIGNMENT: ClassVar[int] = 1
    _FLAT: ClassVar[struct.Struct | None] = None  # Packs it in one call, if all its fields are numbers.

    def __init_subclass__(cls) -> None:
        cls.FIELDS = dict(cls.FIELDS)
        offset = cls.SIZE
        for name, annotation in inspect.get_annotations(cls).items():
            if name.islower():
                layout = layout_of(annotation)
                offset = round_up(offset, layout.ALIGNMENT)
                cls.FIELDS[name] = offset, layout
                cls.ALIGNMENT = max(cls.ALIGNMENT, layout.ALIGNMENT)
                offset += layout.SIZE
        cls.SIZE = round_up(offset, cls.ALIGNMENT)
        cls._FLAT = _flat_format(cls)

    def __init__(self, **values: Any) -> None:
        if not values.keys() <= self.FIELDS.keys():
            raise TypeError(f"{type(self).__name__} has no field {min(values.keys() - self.FIELDS.keys())}")
        self.__dict__.update(values)

    def encode(self) -> bytes:
        if self._FLAT:
            try:
                given = self.__dict__.get
                return self._FLAT.pack(*[given(name, 0) for name in self.FIELDS])
            except (struct.error, OverflowError):
                pass  # The general way says which field is at fault.
        data = bytearray(self.SIZE)
        _pack(type(self), self, data, 0)
        return bytes(data)

    @classmethod
    def decode(cls, data: bytes, offset: int = 0) -> Self:
        """Raises ValueError if the data is short, or an enum field holds none of its values."""
        if len(data) - offset < cls.SIZE:
            raise ValueError(f"{cls.__name__} takes {cls.SIZE} bytes, but only {len(data) - offset} are left")
        return cls(**{name: _unpack(layout, data, offset + at) for name, (at, layout) in cls.FIELDS.items()})

    @classmethod
    @cache
    def dtype(cls) -> np.dtype[np.void]:
        offsets, layouts = zip(*cls.FIELDS.values(), strict=True)
        formats = [_dtype(layout) for layout in layouts]
        return np.dtype({"names": list(cls.FIELDS), "formats": formats, "offsets": offsets, "itemsize": cls.SIZE})

    def describe(self, *, omit: tuple[str, ...] = ()) -> str:
        return " ".join(_describe_fields(self, omit))

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and isinstance(other, Struct) and other.encode() == self.encode()

    def __hash__(self) -> int:
        return hash(self.encode())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.describe()})"


def _flat_format(kind: type[Struct]) -> struct.Struct | None:
    text, end = "<", 0
    for offset, layout in kind.FIELDS.values():
        if not isinstance(layout, Scalar):
            return None
        text, end = f"{text}{offset - end}x{layout.code}", offset + layout.SIZE
    return struct.Struct(f"{text}{kind.SIZE - end}x")


def _pack(layout: Layout, value: Any, data: bytearray, offset: int) -> None:
    if isinstance(layout, Scalar):
        struct.pack_into("<" + layout.code, data, offset, value)
    elif isinstance(layout, Array):
        if len(value) > layout.count:
            raise struct.error(f"{len(value)} elements do not fit an array of {layout.count}")
        if isinstance(layout.element, Scalar):
            struct.pack_into(f"<{len(value)}{layout.element.code}", data, offset, *value)
        else:
            for index, item in enumerate(value):
                _pack(layout.element, item, data, offset + index * layout.element.SIZE)
    else:
        for name, item in vars(value).items():
            at, field = layout.FIELDS[name]
            try:
                _pack(field, item, data, offset + at)
            except (struct.error, OverflowError) as error:
                raise ValueError(f"{layout.__name__}.{name} cannot hold {item!r}: {error}") from None


def _unpack(layout: Layout, data: bytes, offset: int) -> Any:
    if isinstance(layout, Scalar):
        (value,) = struct.unpack_from("<" + layout.code, data, offset)
        return layout.enum(value) if layout.enum else value
    if isinstance(layout, Array):
        return [_unpack(layout.element, data, offset + index * layout.element.SIZE) for index in range(layout.count)]
    return layout.decode(data, offset)


def _dtype(layout: Layout) -> np.dtype[Any]:
    if isinstance(layout, Scalar):
        return np.dtype("<" + layout.code)
    if isinstance(layout, Array):
        return np.dtype((_dtype(layout.element), (layout.count,)))
    return layout.dtype()


def _describe_fields(record: Struct, omit: tuple[str, ...]) -> Iterator[str]:
    for name, (_, layout) in record.FIELDS.items():
        if name in vars(record) and name not in omit:
            yield f"{name}={_describe(layout, getattr(record, name))}"


def _describe(layout: Layout, value: Any) -> str:
    if isinstance(layout, Scalar):
        return str(layout.enum(value).name or 0) if layout.enum else format(value + 0, layout.style)
    if isinstance(layout, Array):
        items = list(value)
        while items and not (any(items[-1].encode()) if isinstance(items[-1], Struct) else items[-1]):
            items.pop()  # An unused tail is noise.
        return "[" + ", ".join(_describe(layout.element, item) for item in items) + "]"
    return f"{{{value.describe()}}}"
