"""A queue whose ring and fence are the program's own memory. Submitting to it never enters the kernel driver.

So nothing checks its packets but the hardware, and nothing is paged in for them.
"""

from collections.abc import Collection, Sequence

from vkemu.hw.spec.packets import RunBuffer, SignalValue, WaitValue
from vkemu.kmd.address_space import Allocation
from vkemu.kmd.dma_buffer import DmaBuffer
from vkemu.kmd.queues import RingQueue, Value


class UserQueue(RingQueue):
    FENCE_PACKET = SignalValue

    def check(self, address: int, size: int) -> DmaBuffer:
        return DmaBuffer(RunBuffer(address=address, length=size), packets=0)

    def make_resident(self, listed: Collection[Allocation]) -> None:
        """Memory stays where it is, and the GPU reaches it there."""

    def submit(self, buffers: Sequence[DmaBuffer], waits: Sequence[Value] = (), signals: Sequence[Value] = ()) -> None:
        self._push([WaitValue(**each.fields) for each in waits], buffers, signals)
