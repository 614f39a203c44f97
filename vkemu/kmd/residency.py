"""Decides what is in VRAM. Before a submission runs, what it lists is paged in, and other memory is evicted for it.

The GPU can reach system memory too, so an allocation that finds no room works from there. A list is thus only advice:
a wrong one costs time, but never data, because an address space is paused while any of its allocations moves.
"""

import itertools
import threading
from collections.abc import Collection, Iterator
from typing import NamedTuple

from vkemu.hw.spec.packets import InvalidateTlbs
from vkemu.hw.spec.transfer_packets import CopyBuffer
from vkemu.kmd.address_space import AddressSpace, Allocation, Placement
from vkemu.kmd.managed import Page
from vkemu.kmd.memory_manager import MemoryManager
from vkemu.kmd.physical import Heap, alignment_for
from vkemu.kmd.queues import KernelQueue
from vkemu.kmd.usage_trace import trace_usage


class _Tenant(NamedTuple):
    """Something in VRAM that could leave."""

    priority: float
    last_use: int
    start: int
    size: int
    item: Allocation | Page


class Residency:
    def __init__(self, memory: MemoryManager) -> None:
        self._memory, self._clock, self._moving = memory, itertools.count(1), threading.Lock()

    def prepare(self, space: AddressSpace, listed: Collection[Allocation], user: tuple[KernelQueue, int]) -> bool:
        """Make room for a submission, given as its queue and number. Returns whether any paging was started."""
        now = space.last_use = next(self._clock)
        for allocation in listed:
            allocation.last_use = now
        has_paged = bool(space.displaced) and not self._memory.is_in_listener and self._page_in(space, now)
        space.last_user = user
        for allocation in listed:
            allocation.last_user = user
        return has_paged

    def _page_in(self, space: AddressSpace, now: int) -> bool:
        memory = self._memory
        with self._moving:
            with memory.settled():
                wanted = [each for each in space.displaced if _last_use(each) >= now and not each.windows]
                if not wanted:
                    return False
                victims, incoming = self._plan(sorted(wanted, key=lambda each: (-each.priority, each.address)), now)
            if not incoming:
                return False
            whole = [each for each in victims if isinstance(each, Allocation)]
            for victim in whole:  # Work that was promised its memory gets it, unless it is stalled at a wait.
                if user := victim.space.last_user if victim.is_always_listed else victim.last_user:
                    user[0].drain(user[1])
            with memory.paused({space, *(each.space for each in whole)}):
                memory.managed.send_home(each for each in victims if isinstance(each, Page))
                for allocation in whole:
                    self._move(allocation, Heap.SYSTEM)
                memory.pager.settle()
                for allocation in incoming:
                    self._move(allocation, Heap.VRAM)
                memory.pager.queue([InvalidateTlbs()])
            return True

    def _plan(self, wanted: list[Allocation], now: int) -> tuple[list[Allocation | Page], list[Allocation]]:
        """What to evict and what to bring in. The lowest priority leaves first, and then the longest unused."""
        holes = self._memory.physical.holes[Heap.VRAM].copy()
        tenants = sorted(self._tenants(), key=lambda each: each[:3])
        victims, incoming = [], []
        for allocation in wanted:
            size, trial, tried = allocation.size, holes.copy(), []
            # What this submission uses gives way only to a higher priority.
            candidates = (each for each in tenants if each.last_use < now or each.priority < allocation.priority)
            while (start := trial.allocate(size, alignment_for(size))) is None and (tenant := next(candidates, None)):
                trial.free(tenant.start, tenant.size)
                tried.append(tenant)
            if start is not None:
                for tenant in tried:
                    if tenant.start < start + size and start < tenant.start + tenant.size:
                        holes.free(tenant.start, tenant.size)
                        tenants.remove(tenant)
                        victims.append(tenant.item)
                holes.take(start, size)
                incoming.append(allocation)
        return victims, incoming

    def _tenants(self) -> Iterator[_Tenant]:
        for page, place in self._memory.managed.resident.items():
            yield _Tenant(page.allocation.priority, _last_use(page.allocation), place, page.size, page)
        for space in self._memory.spaces:
            for each in space.allocations:
                if each.placement is Placement.LOCAL and each not in space.displaced and not each.windows:
                    assert each.physical is not None
                    yield _Tenant(each.priority, _last_use(each), each.physical, each.size, each)

    def _move(self, allocation: Allocation, heap: Heap) -> None:
        """It stays if there is no room, or if it has been freed or mapped since the plan was made."""
        memory, space, old, size = self._memory, allocation.space, allocation.physical, allocation.size
        if old is None or allocation.is_freed or allocation.windows or space.is_closed:
            return
        if (new := memory.physical.find(size, heap)) is None:
            return
        copy = CopyBuffer(source=old, destination=new, length=size)
        memory.pager.queue([copy, *space.tables.mapping(allocation.address, new, size)], [(old, size)])
        allocation.physical, is_eviction = new, heap is Heap.SYSTEM
        space.usage[memory.physical.heap_of(old)] -= size
        space.usage[heap] += size
        (space.displaced.add if is_eviction else space.displaced.discard)(allocation)
        space.counters["paging.bytes_out" if is_eviction else "paging.bytes_in"] += size
        if memory.gpu.tracer:
            detail = f"{allocation.label!r}, of priority {allocation.priority:g}: {size} bytes to {heap.value} {new:#x}"
            trace_usage(memory.gpu, space, "evict" if is_eviction else "page in", detail)


def _last_use(allocation: Allocation) -> int:
    return allocation.space.last_use if allocation.is_always_listed else allocation.last_use
