"""The memory-mapped registers, each 64 bits wide, and the interrupts."""

from enum import IntEnum, IntFlag


class Register(IntEnum):
    KERNEL_PAGE_TABLE = 0x00  # Physical address of the root table through which the ring is read.
    RING_BASE = 0x08
    RING_SIZE = 0x10
    RING_READ_POINTER = 0x18  # Read-only. Both ring pointers count bytes and never wrap.
    DOORBELL = 0x20  # Writing the ring's write pointer here wakes the command processor.
    INTERRUPT_STATUS = 0x28  # Pending interrupts. Write a bit to clear it.
    FAULT_KIND = 0x30
    FAULT_CLIENT = 0x38
    FAULT_ADDRESS = 0x40
    FAULT_COMMAND = 0x48  # The id in the header of the packet at fault.
    ENGINE_RESET = 0x50  # After a fault: drop the current indirect buffer and go on with the ring.
    PARAMETER_BASE = 0x58  # A tiler's parameter buffer, in the kernel's address space and physically contiguous.
    PARAMETER_SIZE = 0x60  # It has PARAMETER_RESERVE bytes more than this.
    REQUESTED_PAGE = 0x68  # Read-only: the address that raised PAGE_REQUEST.


class Interrupt(IntFlag):
    FENCE = 1
    FAULT = 2  # The engine has halted, and the FAULT registers say why.
    PAGE_REQUEST = 4  # A unit waits for a page. If it is still missing when the handler returns, that is a fault.


class FaultKind(IntEnum):
    NONE = 0
    READ_PAGE_FAULT = 1
    WRITE_PAGE_FAULT = 2
    ILLEGAL_PACKET = 3
    PRIVILEGED_PACKET = 4
    ILLEGAL_STATE = 5
    ILLEGAL_SHADER = 6
    ILLEGAL_DESCRIPTOR = 7
    HANG = 8
    ABORTED = 9  # The host powered the device off under running work.
    DIVERGENT_BARRIER = 10
    HOST_FAILURE = 11  # The emulation itself could not go on, as when a unit does not compile.


class Client(IntEnum):
    """Who is using a memory port."""

    COMMAND_PROCESSOR = 0
    COPY_UNIT = 1
    GEOMETRY_UNIT = 2
    SHADER_CORE = 3
    PIXEL_BACK_END = 4
