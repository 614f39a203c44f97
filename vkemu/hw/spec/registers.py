"""The memory-mapped registers, each 64 bits wide, and the interrupts."""

from enum import IntEnum, IntFlag


class Register(IntEnum):
    """A name in brackets is the index of a register that has many instances."""

    KERNEL_PAGE_TABLE = 0x00  # Physical address of the root table through which the kernel's rings are read.
    POWER = 0x01  # Writing 0 stops each engine once it has no work. A doorbell starts its engine again.
    MAP_RING = 0x02  # [ring] Write the physical address of a `RingDescriptor`, or 0 to abandon the ring's work.
    DOORBELL = 0x03  # [ring] Write the write pointer. Both ring pointers count bytes and never wrap.
    RING_ACTIVITY = 0x04  # [ring]
    POLL = 0x05  # Any write makes stalled rings compare their values now, not at their next poll.
    TIMED = 0x06  # Whether it is in timed mode. Write it only while every ring is idle.
    CLOCK = 0x07  # In timed mode: the cycle that the host has come to.
    ADVANCE = 0x08  # [cycle] A read runs it up to that cycle, or to a signal. It gives 0 if nothing can run.
    HOST_WORK = 0x09  # In timed mode: write the cycles that the host spends on its own work. The GPU runs for them.
    HOLD_SPACE = 0x10  # [page table] Any write pauses its work at the next batch, until a `ReleaseSpace` packet.
    SPACE_ACTIVITY = 0x11  # [page table] Of all its rings, at one instant.
    INVALIDATE_TLBS = 0x12  # Any write does what the packet does.
    PAGE_REQUEST = 0x20  # The number of the oldest request in the fault queue, or 0.
    REQUEST_RING = 0x21  # [request]
    REQUEST_ADDRESS = 0x22  # [request]
    REQUEST_COMMAND = 0x23  # [request]
    PAGE_REPLY = 0x24  # [request] Write 1 to have the access tried again, or 0 to make it a fault.
    FAULT_RING = 0x30  # [engine]
    FAULT_KIND = 0x31  # [engine]
    FAULT_CLIENT = 0x32  # [engine]
    FAULT_ADDRESS = 0x33  # [engine]
    FAULT_COMMAND = 0x34  # [engine] The id in the header of the packet at fault.
    ENGINE_RESET = 0x35  # [engine] Any write ends its halt. The ring at fault never runs again.


class Activity(IntFlag):
    EXECUTING = 1  # Units are at work, and may hold translations.
    READY = 2  # There are packets to run, and no wait in their way.


class Interrupt(IntEnum):
    """Each has its own vector, and comes with the number of its source."""

    FENCE = 0  # [ring]
    FAULT = 1  # [engine] It has halted, and its FAULT registers say why.
    PAGE_REQUEST = 2  # [ring] A unit is held until its request gets a reply.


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
    ABORTED = 9  # The ring was unmapped under running work.
    DIVERGENT_BARRIER = 10
    HOST_FAILURE = 11  # The emulation itself could not go on, as when a unit does not compile.
    ILLEGAL_STRUCTURE = 12
    ILLEGAL_RECORD = 13  # Of a shader binding table.
    RECURSION_TOO_DEEP = 14
    STACK_OVERFLOW = 15
    ILLEGAL_GEOMETRY = 16
    LACK_OF_ROOM = 17
    EXCESS_OUTPUT = 18
    EXCESS_WORKGROUPS = 19


class Client(IntEnum):
    """Who is using a memory port."""

    COMMAND_PROCESSOR = 0
    COPY_UNIT = 1
    GEOMETRY_UNIT = 2
    SHADER_CORE = 3
    PIXEL_BACK_END = 4
    STRUCTURE_BUILDER = 5
    SHADING_RATE_READER = 6  # It is in the back end, but does not see what is in the colour cache.
