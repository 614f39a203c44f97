"""The element types of AmberScript's buffers, and how they are laid out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vkemu import api as vk
from vkemu.errors import InputError

_SCALARS = {f"{kind}{bits}": f"<{kind[0]}{bits // 8}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)}
_SCALARS |= {"float16": "<f2", "float": "<f4", "double": "<f8"}
_PLAIN = re.compile(r"(?:vec([2-4])<(\w+)>|mat([2-4])x([2-4])<(\w+)>|(\w+))(\[\])?")


class Component(NamedTuple):
    offset: int
    dtype: np.dtype[np.generic]


@dataclass(frozen=True)
class Element:
    size: int
    components: tuple[Component, ...]
    alignment: int
    format: vk.Format | None = None
    is_planar: bool = False  # A buffer holds the first component of every element, and then the second.


class Member(NamedTuple):
    type: str
    offset: int | None


@dataclass(frozen=True)
class Struct:
    members: Sequence[Member]
    stride: int


def _vector(dtype: np.dtype[np.generic], rows: int, format: vk.Format | None, *, widened: bool = False) -> Element:
    size = dtype.itemsize * (4 if rows == 3 or widened else rows)
    return Element(size, tuple(Component(row * dtype.itemsize, dtype) for row in range(rows)), size, format)


def element_of(name: str, structs: dict[str, Struct], *, std140: bool = False) -> Element:
    if name in structs:
        return _struct(structs[name], structs, std140)
    if name in vk.Format.__members__ and name != "UNDEFINED":
        return _texel(vk.Format[name])
    match = _PLAIN.fullmatch(name)
    if not match or (scalar := match[2] or match[5] or match[6]) not in _SCALARS:
        raise InputError(f"there is no type {name!r}")
    dtype, rows, columns = np.dtype(_SCALARS[scalar]), int(match[1] or match[4] or 1), int(match[3] or 1)
    numeric = {"f": "SFLOAT", "i": "SINT", "u": "UINT"}[dtype.kind]
    format = vk.Format["".join(f"{letter}{8 * dtype.itemsize}" for letter in "RGBA"[:rows]) + f"_{numeric}"]
    column = _vector(dtype, rows, format, widened=std140 and (columns > 1 or bool(match[7])))
    components = tuple(
        Component(index * column.size + offset, dtype) for index in range(columns) for offset, _ in column.components
    )
    return Element(columns * column.size, components, column.size, format if columns == 1 else None)


def _texel(format: vk.Format) -> Element:
    if packed := re.search(r"PACK(\d+)$", format.name):
        return _vector(np.dtype(f"<u{int(packed[1]) // 8}"), 1, format)
    if depth := re.fullmatch(r"D(\d+)_(\w+)_S8_UINT", format.name):
        dtype = np.dtype({"16": "<u2", "24": "<u4", "32": "<f4"}[depth[1]])
        components = Component(0, dtype), Component(dtype.itemsize, np.dtype("u1"))
        return Element(dtype.itemsize + 1, components, 1, format, is_planar=True)
    packing, numeric, *more = format.name.split("_")
    widths = re.findall(r"\d+", packing)
    if more:
        raise vk.UnsupportedError(f"Format.{format.name}")
    kind = "f" if numeric == "SFLOAT" else "i" if numeric in ("SNORM", "SINT", "SSCALED") else "u"
    return _vector(np.dtype(f"<{kind}{int(widths[0]) // 8}"), len(widths), format)


def _struct(struct: Struct, structs: dict[str, Struct], std140: bool) -> Element:
    """Each member is padded to the largest alignment, and scalars that follow move into that padding."""
    members = [element_of(each.type, structs, std140=std140) for each in struct.members]
    alignment, components = max(each.alignment for each in members), list[Component]()
    used = end = 0
    for (name, offset), member in zip(struct.members, members, strict=True):
        if offset is None:
            fits_padding = name in _SCALARS and used + member.size <= end
            offset = used if fits_padding else end
        components += [Component(offset + each.offset, each.dtype) for each in member.components]
        used = offset + (
            member.size if name in structs else member.components[-1].offset + member.components[-1].dtype.itemsize
        )
        end = max(end, used if name in structs else offset + max(member.size, alignment if offset >= end else 0))
        if len(components) > 1 << 16:
            raise InputError("a struct has too many components")
    size = struct.stride or (-(-end // 16) * 16 if std140 else end)
    if size < used:
        raise InputError(f"a stride of {size} is less than the struct's {used} bytes")
    return Element(size, tuple(components), max(alignment, 16) if std140 else alignment)
