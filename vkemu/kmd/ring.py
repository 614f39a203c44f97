"""The ring buffer through which the kernel driver feeds the command processor."""

from collections.abc import Sequence

import numpy as np

from vkemu.hw.gpu import Gpu
from vkemu.hw.spec.packet import Packet
from vkemu.hw.spec.registers import Register
from vkemu.kmd.address_space import Allocation
from vkemu.trace import Tracer


class Ring:
    def __init__(self, gpu: Gpu, storage: Allocation, tracer: Tracer | None) -> None:
        self._gpu, self._storage, self._tracer = gpu, storage, tracer
        self._write_pointer = 0
        gpu.write_register(Register.RING_BASE, storage.address)
        gpu.write_register(Register.RING_SIZE, storage.size)

    def has_room(self, packets: Sequence[Packet]) -> bool:
        unread = self._write_pointer - self._gpu.read_register(Register.RING_READ_POINTER)
        return unread + sum(packet.SIZE for packet in packets) <= self._storage.size

    def push(self, packets: Sequence[Packet]) -> None:
        """Write packets for which there is room, and ring the doorbell."""
        for packet in packets:
            if self._tracer:
                offset = self._write_pointer % self._storage.size
                self._tracer.record("kmd", "ring", f"+{offset:#x} {type(packet).__name__} {packet.describe()}")
            places = np.arange(self._write_pointer, self._write_pointer + packet.SIZE) % self._storage.size
            self._storage.bytes[places] = np.frombuffer(packet.encode(), np.uint8)
            self._write_pointer += packet.SIZE
        if self._tracer:
            self._tracer.record("kmd", "doorbell", f"write pointer {self._write_pointer:#x}")
        self._gpu.write_register(Register.DOORBELL, self._write_pointer)
