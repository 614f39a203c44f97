"""A port, as numba kernels use it."""

from vkemu.hw.jit.kernel import at, call, fetch_and_add, kernel
from vkemu.hw.records.common import Fault, Port, Tlb


@kernel
def read(port: Port, address: int, host: int, size: int) -> None:
    call(port.services.transfer, port, address, host, size, 0)


@kernel
def write(port: Port, address: int, host: int, size: int) -> None:
    call(port.services.transfer, port, address, host, size, 1)


@kernel
def give_back(port: Port) -> None:
    """End what the `borrow` service began."""
    tlb = at(port.tlb, Tlb)
    if tlb.is_lent:
        tlb.is_lent = 0
        fetch_and_add(tlb, -1)


@kernel
def report_fault(port: Port, kind: int, address: int) -> None:
    call(port.services.report_fault, port, kind, address)


@kernel
def has_faulted(port: Port) -> bool:
    return at(port.fault, Fault).reports != 0
