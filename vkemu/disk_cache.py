"""Compiled code on disk. A cache only ever saves time: no state of it is an error."""

import contextlib
import hashlib
import os
import re
import sys
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import platformdirs

_PACKAGE_PARENT = Path(__file__).resolve().parents[1]
_IMPORT = re.compile(r"^from (vkemu[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_DIGEST_BYTES = 32
_OWN_FILE = re.compile(r"[0-9a-f]{40}\.(bin|[0-9a-f]{16}\.part)")
MAX_FOLDER_BYTES = 256 << 20
_PRUNE_ONE_IN = 64  # Writes. Listing a full folder at each one would cost more than compiling.


def cache_folder() -> Path:
    return Path(os.environ.get("VKEMU_CACHE") or platformdirs.user_cache_dir("vkemu", appauthor=False))


def read(folder: Path, key: bytes) -> bytes | None:
    """The entry for `key`, if it is whole. LLVM would abort the process on a damaged object file."""
    try:
        entry = _path(folder, key).read_bytes()
    except OSError:
        return None
    digest, code = entry[:_DIGEST_BYTES], entry[_DIGEST_BYTES:]
    if digest != hashlib.sha256(key + code).digest():
        return None
    if _is_own(folder):
        with contextlib.suppress(OSError):
            os.utime(_path(folder, key))  # It has been used, which `prune` goes by.
    return code


def write(folder: Path, key: bytes, code: bytes) -> None:
    path = _path(folder, key)
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary = path.with_suffix(f".{os.urandom(8).hex()}.part")
        try:
            temporary.write_bytes(hashlib.sha256(key + code).digest() + code)
            os.replace(temporary, path)
        finally:
            temporary.unlink(missing_ok=True)
        if _is_own(folder) and int(path.stem, 16) % _PRUNE_ONE_IN == 0:
            prune(folder)


@contextlib.contextmanager
def claim(purpose: str, key: bytes, patience: float) -> Iterator[bool]:
    """Keep other processes from `key`. Gives False if one still has it after `patience` seconds.

    A claim ends with its process. Where there are no locks, as on Windows, every claim succeeds.
    """
    with contextlib.ExitStack() as stack:
        is_free, deadline = True, time.monotonic() + patience
        with contextlib.suppress(OSError):
            cache_folder().mkdir(parents=True, exist_ok=True)
            file = stack.enter_context(open(cache_folder() / f"{purpose}.lock", "ab"))
            offset = int.from_bytes(hashlib.sha256(key).digest()[:4]) >> 1  # The file stays empty.
            while not (is_free := _lock_byte(file.fileno(), offset)) and time.monotonic() < deadline:
                time.sleep(0.02)
        yield is_free


def _lock_byte(descriptor: int, offset: int) -> bool:
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, offset)
        except (BlockingIOError, PermissionError):
            return False
    return True


def prune(folder: Path) -> None:
    """Delete the entries that have gone unused longest, until the folder is within its bound.

    A reader takes an entry whole or compiles it again, so other processes may be using the folder meanwhile.
    """
    entries = []
    for path in folder.iterdir():
        with contextlib.suppress(OSError):
            if _OWN_FILE.fullmatch(path.name):
                status = path.stat()
                entries.append((status.st_mtime, status.st_size, path))
    total = 0
    for _, size, path in sorted(entries, reverse=True):
        if (total := total + size) > MAX_FOLDER_BYTES:
            with contextlib.suppress(OSError):
                path.unlink()


def _is_own(folder: Path) -> bool:
    """A pipeline cache that the user keeps elsewhere may be meant for shipping, and is never pruned."""
    return folder.parent == cache_folder()


def _path(folder: Path, key: bytes) -> Path:
    return folder / f"{hashlib.sha256(key).hexdigest()[:40]}.bin"


@cache
def source_digest(module: str) -> bytes:
    """A hash of a module and of all that it imports from vkemu, found without importing any of it.

    It is part of each key, so an edit or an upgrade never runs stale code, and recompiles only what it touches.
    """
    sources: dict[str, str] = {}
    pending = [module]
    while pending:
        name = pending.pop()
        if name not in sources and (text := _source(name)) is not None:
            sources[name] = text
            for parent, children in _IMPORT.findall(text):
                pending += [parent, *(f"{parent}.{child}" for child in re.findall(r"\b[a-z_]+\b", children))]
    return hashlib.sha256(repr(sorted(sources.items())).encode()).digest()


@cache
def _source(module: str) -> str | None:
    path = _PACKAGE_PARENT.joinpath(*module.split(".")).with_suffix(".py")
    return path.read_text(encoding="utf-8") if path.is_file() else None
