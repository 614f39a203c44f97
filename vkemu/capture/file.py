"""A capture's file, which docs/captures.md describes. Reading one checks every value, and runs nothing."""

import io
import json
import os
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

from vkemu import __version__
from vkemu.capture.log import (
    LOGGED_REGISTERS,
    MAX_WRITE_BYTES,
    Allocate,
    Capture,
    CommandName,
    Entry,
    Free,
    Picture,
    SetRegister,
    Wait,
    Write,
)
from vkemu.errors import InputError
from vkemu.files import write_whole
from vkemu.hw.spec.profile import Profile, stored_profile
from vkemu.hw.spec.registers import Register
from vkemu.hw.spec.state import Surface

VERSION = 1
_FORMAT = "vkemu capture"
_HEADER, _LOG, _NAMES, _BYTES = "capture.json", "log.json", "names.json", "bytes.bin"
_MOST_GROWTH, _SMALL_BYTES = 64, 1 << 20  # A member that inflates by more than both of these is a bomb.
_REGISTERS = {each.name: each for each in LOGGED_REGISTERS}
_ZIP_ERRORS = zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, OverflowError, RuntimeError


def write_capture(path: str | os.PathLike[str], capture: Capture) -> None:
    """The same capture gives the same bytes."""
    profile = capture.profile
    gpu = {"name": profile.name, "description": profile.description, "parameters": profile.parameters()}
    members = {
        _HEADER: json.dumps({"format": _FORMAT, "version": VERSION, "release": __version__, "gpu": gpu}, indent=1),
        _LOG: _lines([_row(each) for each in capture.log]),
        _NAMES: _lines([[command, *name] for command, name in capture.names.items()]),
    }
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, text in members.items():
            is_safe = not _is_bomb(len(text), len(zlib.compress(text.encode())) // 2)
            archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED if is_safe else zipfile.ZIP_STORED)
        archive.writestr(zipfile.ZipInfo(_BYTES), b"".join(each.packed for each in capture.log if type(each) is Write))
    write_whole(path, data.getvalue())


def read_capture(path: str | os.PathLike[str]) -> Capture:
    """Raises InputError, with the reason, for any file that is not a sound capture."""
    try:
        with open(path, "rb") as file:
            return _read(file)
    except InputError as error:
        raise InputError(f"{path} {error}") from None
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {str(path)[:300]}: {getattr(error, 'strerror', None) or error}") from None


def _lines(rows: list[list[Any]]) -> str:
    return "[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n"


def _row(entry: Entry) -> list[Any]:
    if isinstance(entry, Write):
        return ["write", entry.address, entry.size, len(entry.packed)]
    if isinstance(entry, SetRegister):
        return ["register", entry.register.name, entry.value, entry.instance]
    if isinstance(entry, Picture):
        return ["picture", entry.page_table, entry.surface.encode().hex()]
    return [type(entry).__name__.lower(), *entry]


def _is_bomb(size: int, compressed_size: int) -> bool:
    return size > max(_SMALL_BYTES, _MOST_GROWTH * compressed_size)


def _damaged(reason: str) -> InputError:
    return InputError(f"is damaged: {reason}")


def _read(file: io.BufferedReader) -> Capture:
    if file.read(4) != b"PK\3\4":
        raise InputError("is not a capture. Make one with --capture FILE.")
    file_size = file.seek(0, os.SEEK_END)
    try:
        with zipfile.ZipFile(file) as archive:
            if _HEADER not in archive.namelist():
                raise InputError(f"is not a capture: it is a zip with no {_HEADER}")
            profile = _profile(_json(archive, _HEADER, file_size))
            rows, names = (_json(archive, name, file_size) for name in (_LOG, _NAMES))
            data = _member(archive, _BYTES, file_size)
    except _ZIP_ERRORS as error:
        raise InputError(f"is damaged or cut short: {str(error) or 'it ends too soon'}") from None
    return Capture(profile, list(_entries(rows, data, sum(profile.heap_bytes))), dict(_names(names)))


def _member(archive: zipfile.ZipFile, name: str, file_size: int) -> bytes:
    if name not in archive.namelist():
        raise _damaged(f"it has no {name}")
    info = archive.getinfo(name)
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or info.flag_bits & 1:
        raise _damaged(f"{name} is encrypted, or compressed with something other than deflate")
    if _is_bomb(info.file_size, min(info.compress_size, file_size)):
        raise InputError(f"is refused: {name} would grow from {info.compress_size:,} bytes to {info.file_size:,}")
    with archive.open(info) as member:
        return member.read(info.file_size + 1)  # With no size, zipfile inflates it all before it looks at the header's.


def _json(archive: zipfile.ZipFile, name: str, file_size: int) -> Any:
    data = _member(archive, name, file_size)
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise _damaged(f"{name} is not JSON ({error})") from None


def _profile(header: Any) -> Profile:
    if not isinstance(header, dict) or header.get("format") != _FORMAT:
        raise InputError(f"is not a capture: its {_HEADER} is some other program's")
    if type(version := header.get("version")) is not int or version < 1:
        raise _damaged("it has no version")
    if version > VERSION:
        raise InputError(
            f"is from a newer release, vkemu {header.get('release')!r:.40}. Its format has version {version}, "
            f"and vkemu {__version__} reads up to {VERSION}. Upgrade vkemu."
        )
    match header.get("gpu"):
        case {"name": str(name), "description": str(description), "parameters": dict(parameters)}:
            try:
                return stored_profile(name, description, parameters)
            except InputError as error:
                raise _damaged(f"its GPU has a bad {error}") from None
    raise _damaged("it does not describe its GPU")


def _entries(rows: Any, data: bytes, memory_size: int) -> Iterator[Entry]:
    if not isinstance(rows, list):
        raise _damaged(f"{_LOG} is not a list")
    packed = io.BytesIO(data)
    for number, row in enumerate(rows):
        try:
            yield _entry(row, packed, memory_size)
        except ValueError as error:
            raise _damaged(f"entry {number} of its log: {error}") from None
    if packed.read(1):
        raise _damaged(f"{_BYTES} has more than its log uses")


def _entry(row: Any, packed: io.BytesIO, memory_size: int) -> Entry:
    if isinstance(row, list) and not all(0 <= each < 1 << 62 for each in row if isinstance(each, int)):
        raise ValueError("a number is out of range")
    match row:
        case ["allocate" | "free" | "write", int(address), int(size), *_] if address + size > memory_size:
            raise ValueError(f"{size} bytes at {address:#x} are outside the GPU's memory")
        case ["allocate", int(address), int(size)]:
            return Allocate(address, size)
        case ["free", int(address), int(size)]:
            return Free(address, size)
        case ["write", int(address), int(size), int(length)] if size <= MAX_WRITE_BYTES:
            data = packed.read(length)
            if len(data) < length:
                raise ValueError(f"{_BYTES} ends too soon")
            return Write(address, size, data)
        case ["register", str(name), int(value), int(instance)] if name in _REGISTERS:
            return SetRegister(Register[name], value, instance)
        case ["wait", int(ring), int(read_pointer)]:
            return Wait(ring, read_pointer)
        case ["picture", int(page_table), str(surface)]:
            return Picture(page_table, Surface.decode(bytes.fromhex(surface)))
    raise ValueError("it is of no known form")


def _names(rows: Any) -> Iterator[tuple[int, CommandName]]:
    for row in rows if isinstance(rows, list) else [None]:
        match row:
            case [
                int(command),
                str(call),
                str(buffer),
                str(label),
                str() | None as render_pass,
                str() | None as pipeline,
            ]:
                yield command, CommandName(call, buffer, label, render_pass, pipeline)
            case _:
                raise _damaged(f"{_NAMES} has something that is not a command's name")
