"""The MMU: the page-table walk, and the port operations that are built on it.

The walk is three dependent loads, which is cheaper than keeping a TLB right, so there is none here.
"""

from vkemu.hw.jit.kernel import address_of, at, call, copy_bytes, fetch_and_add, kernel, lowest_bit, zero_bytes
from vkemu.hw.records.common import Fault, Port, Word
from vkemu.hw.records.shader_core import ShaderCore
from vkemu.hw.spec import paging
from vkemu.hw.spec.limits import WAVE_LANES
from vkemu.hw.spec.registers import FaultKind


@kernel
def _entry(port: Port, table: int, index: int) -> int:
    """Entry `index` of the table that another entry points to; 0 if that one is not valid."""
    address = (table & paging.FRAME_MASK) + index * paging.ENTRY_SIZE
    if not table & paging.VALID or address >= port.memory_size:
        return 0
    return at(port.memory + address, Word).value


@kernel
def _walk(port: Port, address: int, write: int) -> tuple[int, int]:
    """The host address, and how many bytes from there on are contiguous. Both are 0 on a page fault."""
    if address >> paging.ADDRESS_BITS:
        return 0, 0
    middle = _entry(port, port.page_table | paging.VALID, address >> paging.ROOT_SHIFT)
    page = _entry(port, middle, address >> paging.LARGE_PAGE_BITS & paging.TABLE_ENTRIES - 1)
    offset = address & paging.LARGE_PAGE_SIZE - 1
    if not page & paging.LARGE:
        page = _entry(port, page, offset >> paging.PAGE_BITS)
        offset &= paging.PAGE_SIZE - 1
    frame = page & paging.FRAME_MASK
    length = min((page >> paging.RUN_SHIFT) << paging.PAGE_BITS, port.memory_size - frame) - offset
    if not page & paging.VALID or (write and not page & paging.WRITABLE) or length <= 0:
        return 0, 0
    return port.memory + frame + offset, length


@kernel
def _report(port: Port, kind: int, address: int) -> None:
    fault = at(port.fault, Fault)
    if fetch_and_add(fault, 1) == 0:
        fault.kind = kind
        fault.client = port.client
        fault.address = address
        fault.command = port.command


@kernel
def _transfer(port: Port, address: int, host: int, size: int, write: int) -> None:
    while size > 0:
        memory, length = _walk(port, address, write)
        if not memory and not at(port.fault, Fault).reports:
            call(port.request_page, address)
            memory, length = _walk(port, address, write)
        if not memory:
            _report(port, FaultKind.WRITE_PAGE_FAULT.value if write else FaultKind.READ_PAGE_FAULT.value, address)
            if not write:
                zero_bytes(host, size)
            return
        length = min(length, size)
        copy_bytes(memory if write else host, host if write else memory, length)
        address += length
        host += length
        size -= length


def report_fault(port: Port, kind: int, address: int) -> int:
    _report(port, kind, address)
    return 0


def span(port: Port, address: int, size: int, write: int) -> int:
    """The host address of a whole range, good until the work item ends. 0 means: use `transfer`."""
    memory, length = _walk(port, address, write)
    return memory if size <= length else 0


def transfer(port: Port, address: int, host: int, size: int, write: int) -> int:
    """Copy between memory and the unit's own storage. A page fault is reported, and reads as zero."""
    _transfer(port, address, host, size, write)
    return 0


def transfer_lanes(port: Port, core: ShaderCore, base: int, mask: int, size: int, write: int) -> int:
    """`transfer` for each lane in `mask`, between `base + core.lane_offsets` and `core.lane_data`."""
    data = address_of(core.lane_data)
    if not write:
        zero_bytes(data, WAVE_LANES * 16)
    while mask:
        lane = lowest_bit(mask)
        mask &= mask - 1
        _transfer(port, base + core.lane_offsets[lane], data + lane * size, size, write)
    return 0
