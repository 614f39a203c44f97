"""Brings up a GPU, takes submissions, and answers its interrupts.

The ring and the fence live in the kernel's own address space, where no user packet can reach them.
A submission's buffers run in the user's. Submissions are numbered from 1, and each ends with a packet
that writes its number to the fence and interrupts.
"""

import math
import threading
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from vkemu.errors import DeviceLostError
from vkemu.hw.gpu import Gpu
from vkemu.hw.spec.limits import PARAMETER_RESERVE
from vkemu.hw.spec.packet import Packet
from vkemu.hw.spec.packets import RunBuffer, SignalFence
from vkemu.hw.spec.profile import Profile
from vkemu.hw.spec.registers import Client, FaultKind, Interrupt, Register
from vkemu.kmd.address_space import AddressSpace
from vkemu.kmd.physical import Heap, PhysicalMemory
from vkemu.kmd.ring import Ring
from vkemu.trace import Tracer

RING_BYTES = 16 << 10
_PACKETS_PER_DOORBELL = 64  # Few enough to fit the ring together.
_WAIT_SLICE = 0.1  # Seconds. On Windows a longer wait would be deaf to Ctrl-C.


class IndirectBuffer(NamedTuple):
    address: int
    size: int


class KernelDriver:
    def __init__(self, profile: Profile, *, threads: int | None = None, tracer: Tracer | None = None) -> None:
        self._gpu, self._tracer = Gpu(profile, threads=threads, tracer=tracer), tracer
        self.memory = PhysicalMemory(self._gpu)
        kernel = AddressSpace(self.memory, tracer)
        self._gpu.write_register(Register.KERNEL_PAGE_TABLE, kernel.tables.root)
        self._ring = Ring(self._gpu, kernel.allocate(RING_BYTES, Heap.SYSTEM, "ring"), tracer)
        self._fence = kernel.allocate(8, Heap.SYSTEM, "fence")
        if profile.tiled:
            parameters = kernel.allocate(
                (profile.parameter_kib << 10) + PARAMETER_RESERVE, Heap.SYSTEM, "parameter buffer"
            )
            self._gpu.write_register(Register.PARAMETER_BASE, parameters.address)
            self._gpu.write_register(Register.PARAMETER_SIZE, profile.parameter_kib << 10)
        self.user_space = AddressSpace(self.memory, tracer)
        self._changed, self._submitting = threading.Condition(), threading.Lock()
        self._submitted = self._completed = 0
        self.lost: str | None = None  # Why the device takes no more work.
        self._gpu.interrupt_handler = self._on_interrupt

    @property
    def threads(self) -> int:
        return self._gpu.threads

    @property
    def completed(self) -> int:
        """The number of the last submission that has finished."""
        return self._completed

    def counters(self) -> dict[str, int]:
        return self._gpu.counters()

    def submit(self, buffers: Sequence[IndirectBuffer]) -> int:
        """Queue buffers, and return the submission's number. Waits only if the ring is full."""
        root = self.user_space.tables.root
        with self._submitting:
            packets: list[Packet] = [
                RunBuffer(page_table=root, address=each.address, length=each.size) for each in buffers
            ]
            packets.append(SignalFence(address=self._fence.address, value=self._submitted + 1))
            for first in range(0, len(packets), _PACKETS_PER_DOORBELL):
                self._push(packets[first : first + _PACKETS_PER_DOORBELL])
            self._submitted += 1
            return self._submitted

    def wait(self, submission: int, timeout: float | None = None) -> bool:
        """Returns False if the time ran out."""
        return self._wait_for(lambda: self._completed >= submission, timeout, _WAIT_SLICE)

    def wait_idle(self) -> None:
        self.wait(self._submitted)

    def close(self, *, wait: bool = True) -> None:
        with self._changed:
            self.lost = self.lost or "the device is closed"
            self._changed.notify_all()
        self._gpu.close(wait=wait)

    def _push(self, packets: Sequence[Packet]) -> None:
        self._wait_for(lambda: not self.lost and self._ring.has_room(packets), None, 0.001)  # No interrupt says so.
        self._ring.push(packets)

    def _wait_for(self, is_done: Callable[[], bool], timeout: float | None, interval: float) -> bool:
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        with self._changed:
            while not is_done():
                if self.lost:
                    raise DeviceLostError(self.lost)
                if not time.monotonic() < deadline:
                    return False
                self._changed.wait(min(deadline - time.monotonic(), interval))
        return True

    def _on_interrupt(self) -> None:
        causes = Interrupt(self._gpu.read_register(Register.INTERRUPT_STATUS))
        self._gpu.write_register(Register.INTERRUPT_STATUS, causes)
        if Interrupt.PAGE_REQUEST in causes:
            self.user_space.commit(self._gpu.read_register(Register.REQUESTED_PAGE))
            return
        completed = int(self._fence.bytes.view(np.int64)[0])
        fault = self._describe_fault() if Interrupt.FAULT in causes else None
        if self._tracer:
            self._tracer.record("kmd", "fault" if fault else "fence", fault or f"submission {completed} is complete")
        with self._changed:
            self._completed, self.lost = completed, self.lost or fault
            self._changed.notify_all()

    def _describe_fault(self) -> str:
        read = self._gpu.read_register
        kind, client = FaultKind(read(Register.FAULT_KIND)), Client(read(Register.FAULT_CLIENT))
        address, command = read(Register.FAULT_ADDRESS), read(Register.FAULT_COMMAND)
        what = f"{kind.name} in the {client.name}".lower().replace("_", " ")
        if kind is FaultKind.HANG:
            what += f": a wave ran more than {self._gpu.profile.instruction_budget} instructions"
        elif kind is FaultKind.DIVERGENT_BARRIER:
            what += ": only some of a workgroup's invocations came to a barrier"
        elif address or kind is not FaultKind.ILLEGAL_STATE:
            what += f" at address {address:#x} ({self.user_space.describe(address)})"
        if kind is FaultKind.ILLEGAL_DESCRIPTOR:
            what += ": it is unwritten, past the end of its array, or not of the kind that the shader takes"
        return f"device lost: {what}, in command #{command}"
