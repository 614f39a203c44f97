"""BUFFER, IMAGE, STRUCT and SAMPLER."""

import math
from collections.abc import Callable, Container
from enum import Enum
from typing import Any, TypeVar

import numpy as np

from vkemu import api as vk
from vkemu.files import read_bytes, read_text
from vkemu.hw.spec.limits import MAX_SAMPLES
from vkemu.tools.amber.elements import Element, Member, Struct, element_of
from vkemu.tools.amber.script import MAX_BUFFER_BYTES, Buffer, Script, convert
from vkemu.tools.amber.tokens import Number, Reader

Named = TypeVar("Named", bound=Enum)
SWITCH = {"on": True, "off": False}
_MOST_SAMPLES_IN_VULKAN = 64


def lower_case(kind: type[Named]) -> dict[str, Named]:
    return {name.lower(): each for name, each in kind.__members__.items()}


def new_name(reader: Reader, taken: Container[str]) -> str:
    if (name := reader.word()) in taken:
        raise reader.error(f"{name} is declared twice")
    return name


def buffer_named(script: Script, reader: Reader) -> Buffer:
    return reader.choice(script.buffers, "the name of a buffer")


def _element(script: Script, reader: Reader) -> Element:
    name, std140 = reader.word("a type"), reader.accept("STD140")
    reader.accept("STD430")
    return element_of(name, script.structs, std140=std140)


def _buffer(script: Script, reader: Reader) -> None:
    """BUFFER and IMAGE differ only in which of the options they usually have."""
    name, element, sides, levels, count = new_name(reader, script.buffers), None, dict[str, int](), 1, 0
    dimensions, samples = 0, 1
    while reader.peek() and reader.peek() not in ("DATA", "FILL", "SERIES_FROM", "FILE"):
        match option := reader.word():
            case "DATA_TYPE" | "FORMAT":
                element = _element(script, reader)
            case "WIDTH" | "HEIGHT" | "DEPTH":
                sides[option] = reader.integer(1)
            case "DIM_1D" | "DIM_2D" | "DIM_3D":
                dimensions = int(option[4])
            case "SIZE":
                count = reader.integer()
            case "MIP_LEVELS":
                levels = reader.integer(1)
            case "SAMPLES":
                samples = reader.integer(1, _MOST_SAMPLES_IN_VULKAN)
                if samples > MAX_SAMPLES:
                    raise vk.UnsupportedError(f"{samples} samples")
            case _:
                raise reader.error(f"unexpected {option!r}")
    if element is None:
        raise reader.error(f"{name} needs a DATA_TYPE or a FORMAT")
    implied_dimensions = max(len(sides), 2) if sides else 0
    size = tuple(sides.get(side, 1) for side in ("WIDTH", "HEIGHT", "DEPTH")[: dimensions or implied_dimensions])
    script.buffers[name] = buffer = Buffer(name, element, size, levels, samples)
    buffer.resize(math.prod(size) if size else count)
    _initialise(script, reader, buffer)
    if size and buffer.count != math.prod(size):
        raise reader.error(f"{name} has {math.prod(size)} texels, but data for {buffer.count}")


def _initialise(script: Script, reader: Reader, buffer: Buffer) -> None:
    if reader.accept("DATA"):
        buffer.assign(reader.numbers_to_end())
    elif reader.accept("FILE"):
        is_text, path = reader.choice({"TEXT": True, "BINARY": False}), script.path.parent / reader.word()
        script.files.append(path)
        if is_text:
            buffer.assign(_numbers_in(read_text(path, MAX_BUFFER_BYTES), path.name))
        else:
            buffer.data = np.frombuffer(read_bytes(path, MAX_BUFFER_BYTES), np.uint8).copy()
    elif reader.peek():
        is_series = reader.choice({"FILL": False, "SERIES_FROM": True})
        numbers = [reader.number(), reader.expect("INC_BY").number() if is_series else 0]
        for view in buffer.components():
            # Amber does not convert here: a number of the other kind counts as zero.
            own = [each if isinstance(each, float) == (view.dtype.kind == "f") else 0 for each in numbers]
            if view.dtype.kind == "f" and is_series:
                view[:] = convert(np.cumsum([own[0]] + [own[1]] * buffer.count)[:-1].tolist(), view.dtype)
            else:
                first, step = convert(own, view.dtype)[:, None]
                view[:] = first + step * np.arange(buffer.count).astype(view.dtype) if is_series else first


def _numbers_in(text: str, name: str) -> list[Number]:
    reader, numbers = Reader(text), list[Number]()
    try:
        while reader.next_line():
            numbers += reader.numbers()
    except vk.InputError as error:
        raise vk.InputError(f"in {name}, {error}") from None
    return numbers


def _struct(script: Script, reader: Reader) -> None:
    name, stride, members = new_name(reader, script.structs), reader.option("STRIDE", 0), []
    for _ in reader.block():
        type, _member_name = reader.word("a type"), reader.word()
        element_of(type, script.structs)
        members.append(Member(type, reader.integer() if reader.accept("OFFSET") else None))
    if not members or len(script.structs) >= 100:
        raise reader.error(f"{name} has no members" if not members else "there are too many structs")
    script.structs[name] = Struct(members, stride)


def _sampler(script: Script, reader: Reader) -> None:
    name, nearest = new_name(reader, script.samplers), vk.Filter.NEAREST
    options: dict[str, Any] = {
        "mag_filter": nearest,
        "min_filter": nearest,
        "mipmap_mode": vk.SamplerMipmapMode.NEAREST,
        "max_lod": 1.0,
    }
    while reader.peek():
        match option := reader.word():
            case "MAG_FILTER" | "MIN_FILTER":
                options[option.lower()] = reader.choice(lower_case(vk.Filter))
            case "ADDRESS_MODE_U" | "ADDRESS_MODE_V" | "ADDRESS_MODE_W":
                options[option.lower()] = reader.choice(lower_case(vk.SamplerAddressMode))
            case "MIN_LOD" | "MAX_LOD":
                options[option.lower()] = reader.number()
            case "COMPARE_OP":
                options["compare_op"] = reader.choice(lower_case(vk.CompareOp))
            case "COMPARE":
                reader.choice(SWITCH)  # The shader's instruction decides whether to compare.
            case "BORDER_COLOR":
                options["border_color"] = reader.choice(lower_case(vk.BorderColor))
            case "UNNORMALIZED_COORDS":
                options |= {"unnormalized_coordinates": True, "min_lod": 0.0, "max_lod": 0.0}
            case _:
                raise reader.error(f"unexpected {option!r}")
    script.samplers[name] = options | {"label": name}


STATEMENTS: dict[str, Callable[[Script, Reader], None]] = {
    "BUFFER": _buffer,
    "IMAGE": _buffer,
    "STRUCT": _struct,
    "SAMPLER": _sampler,
}
