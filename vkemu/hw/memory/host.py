"""Large blocks of host memory that cost nothing until they are touched."""

import contextlib
import ctypes
import mmap
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkemu.errors import OutOfMemoryError
from vkemu.hw.spec.layout import Struct, round_up

_HUGE_PAGE = 2 << 20
_WORTH_RETURNING = 256 << 10


class HostMemory:
    """Zeroed bytes that never move. Any NumPy view of `bytes` keeps them alive.

    Call `commit` before touching a range: Windows, unlike the others, does not overcommit.
    """

    def __init__(self, size: int, *, huge_pages: bool = False) -> None:
        try:
            self._block = _reserve(size + _HUGE_PAGE, huge_pages)
        except OSError as error:
            raise OutOfMemoryError(
                f"the host cannot reserve {size >> 20} MiB of address space ({error.strerror}). "
                "Lower memory.vram_mib or memory.system_mib."
            ) from None
        whole = np.frombuffer(self._block, np.uint8)
        self.address = round_up(whole.ctypes.data, _HUGE_PAGE)
        self._start = self.address - whole.ctypes.data
        self.bytes: NDArray[np.uint8] = whole[self._start :][:size]

    def commit(self, offset: int, size: int) -> None:
        if sys.platform == "win32" and not _virtual_alloc(self.address + offset, size, _MEM_COMMIT):
            raise OutOfMemoryError(f"the host has no memory left for {size} bytes")

    def wipe(self, offset: int, size: int) -> None:
        """Zero a committed range. Linux can take its pages back instead, and then they cost nothing again."""
        first, end = round_up(offset, mmap.PAGESIZE), offset + size & -mmap.PAGESIZE
        if sys.platform == "linux" and end - first >= _WORTH_RETURNING:
            self._block.madvise(mmap.MADV_DONTNEED, self._start + first, end - first)
            pieces = [self.bytes[offset:first], self.bytes[end : offset + size]]
        else:
            pieces = [self.bytes[offset : offset + size]]
        for piece in pieces:
            if piece.any():  # Reading an untouched page does not commit it.
                piece[:] = 0


class HostStruct:
    """One struct in host memory. `fields` reads and writes it from Python."""

    def __init__(self, layout: type[Struct]) -> None:
        self.memory = HostMemory(layout.SIZE)
        self.memory.commit(0, layout.SIZE)
        self.address = self.memory.address
        self.fields: Any = self.memory.bytes.view(layout.dtype())[0]


if sys.platform == "win32":
    import weakref

    _MEM_COMMIT, _MEM_RESERVE, _MEM_RELEASE, _PAGE_READWRITE = 0x1000, 0x2000, 0x8000, 0x04
    _kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
    _kernel32.VirtualAlloc.restype = ctypes.c_void_p

    def _virtual_alloc(address: int, size: int, action: int) -> int:
        return _kernel32.VirtualAlloc(ctypes.c_void_p(address), ctypes.c_size_t(size), action, _PAGE_READWRITE) or 0

    def _reserve(size: int, huge_pages: bool) -> Any:
        address = _virtual_alloc(0, size, _MEM_RESERVE)
        if not address:
            raise ctypes.WinError(ctypes.get_last_error())
        block = (ctypes.c_ubyte * size).from_address(address)
        release = weakref.finalize(block, _kernel32.VirtualFree, ctypes.c_void_p(address), None, _MEM_RELEASE)
        release.atexit = False
        return block

else:

    def _reserve(size: int, huge_pages: bool) -> Any:
        # Without NORESERVE, Linux refuses a mapping larger than its RAM. Python names the flag from 3.13 on.
        no_reserve = getattr(mmap, "MAP_NORESERVE", 0x4000 if sys.platform == "linux" else 0)
        block = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | no_reserve)
        with contextlib.suppress(AttributeError, OSError):
            block.madvise(getattr(mmap, "MADV_HUGEPAGE" if huge_pages else "MADV_NOHUGEPAGE"))
        return block
