"""A port, as numba kernels use it."""

from vkemu.hw.jit.kernel import at, call, kernel
from vkemu.hw.records.common import Fault, Port


@kernel
def read(port: Port, address: int, host: int, size: int) -> None:
    call(port.services.transfer, port, address, host, size, 0)


@kernel
def write(port: Port, address: int, host: int, size: int) -> None:
    call(port.services.transfer, port, address, host, size, 1)


@kernel
def report_fault(port: Port, kind: int, address: int) -> None:
    call(port.services.report_fault, port, kind, address)


@kernel
def has_faulted(port: Port) -> bool:
    return at(port.fault, Fault).reports != 0
