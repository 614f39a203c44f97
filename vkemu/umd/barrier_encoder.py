"""The packets of barriers, their changes of layout, and events. `barriers` says what each one needs.

Drain, FlushCaches, InvalidateCaches                                       most barriers
the release, ExpandSurface..., Drain(TRANSFER), the acquire                one that expands
the release, PostValue ... WaitValue, the acquire                          one that an event splits
"""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from vkemu.hw.spec.compression import slice_bytes
from vkemu.hw.spec.formats import LAYOUTS
from vkemu.hw.spec.packet import Packet
from vkemu.hw.spec.packets import WaitValue, WriteValue
from vkemu.hw.spec.profile import Profile
from vkemu.hw.spec.state import Surface
from vkemu.hw.spec.sync_packets import Drain, FlushCaches, Hold, InvalidateCaches, PostValue, Stages
from vkemu.hw.spec.tiling import padded_texels
from vkemu.trace import Tracer
from vkemu.umd.barriers import Masks, Needs, halves, joined
from vkemu.umd.compression import lower_transition
from vkemu.umd.packet_stream import Encoded, PacketStream, encoded
from vkemu.umd.vk import ImageLayout

_AFTER_EXPANSION = Needs(Stages.TRANSFER, holds=Hold.EVERYTHING)
_AT_ONCE = Needs(holds=Hold.EVERYTHING)
_MOST_RANGES = 64


class Transition(NamedTuple):
    surface: Surface
    slices: int  # From `surface` on, with each sample as one.
    old: ImageLayout
    new: ImageLayout

    @property
    def addresses(self) -> range:
        surface = self.surface
        texels = padded_texels(surface.width, surface.height)
        size = slice_bytes(texels, LAYOUTS[surface.format].size, surface.metadata)
        return range(surface.address, surface.address + self.slices * size)


class Barrier(NamedTuple):
    """All those of one command, or of one boundary between subpasses."""

    masks: Sequence[Masks]
    transitions: Sequence[Transition] = ()


class Footprint:
    """Some ranges of addresses. Too many become one that holds them all, so that recording stays quick."""

    def __init__(self) -> None:
        self.ranges: set[range] = set()

    def add(self, ranges: Iterable[range]) -> None:
        self.ranges.update(ranges)
        if len(self.ranges) > _MOST_RANGES:
            self.ranges = {range(min(each.start for each in self.ranges), max(each.stop for each in self.ranges))}

    def meets(self, ranges: Iterable[range]) -> bool:
        return any(one.start < other.stop and other.start < one.stop for one in ranges for other in self.ranges)


class LayoutChanges:
    """Vulkan keeps a queue's changes of layout in order, whatever their masks. One in the side queue could lag."""

    def __init__(self) -> None:
        self.all, self.lagging = Footprint(), Footprint()

    def extend(self, later: "LayoutChanges") -> bool:
        """Go on into another command buffer. Returns whether that must wait for the side queue first."""
        if must_wait := self.lagging.meets(later.all.ranges):
            self.lagging.ranges.clear()
        self.all.add(later.all.ranges)
        self.lagging.add(later.lagging.ranges)
        return must_wait


class BarrierEncoder(PacketStream):
    def __init__(self, profile: Profile, tracer: Tracer | None) -> None:
        super().__init__(tracer)
        self._profile, self.layout_changes = profile, LayoutChanges()
        self._released: dict[int, Needs] = {}  # By an event's address: what this buffer did when it last set it.

    def barrier(self, barrier: Barrier) -> None:
        self._lower(*self._halves(barrier.masks), barrier.transitions)

    def barrier_on_tile(self, masks: Sequence[Masks]) -> None:
        """In a tiler's pass, memory is coherent, and all that there is to do is to order each tile's work."""
        needs = joined(*self._halves(masks))
        if needs.holds is not Hold.NOTHING:
            self._emit_needs(Needs(needs.stages, holds=needs.holds))

    def drain(self, stages: Stages, holds: Hold = Hold.EVERYTHING) -> None:
        self._emit_needs(Needs(stages, holds=holds))

    def set_event(self, address: int, masks: Sequence[Masks]) -> None:
        """With no masks it waits for all earlier work, and leaves the caches to the wait."""
        release = self._released[address] = self._halves(masks)[0] if masks else Needs(Stages.ALL)
        self._emit_needs(release)
        self.emit(PostValue(address=address, value=1, holds=Hold.NOTHING))

    def reset_event(self, address: int) -> None:
        self._released.pop(address, None)
        self.emit(WriteValue(address=address, value=0))

    def wait_event(self, address: int, barrier: Barrier) -> None:
        """The event stands for the drain, so that work recorded since it was set can go on."""
        (release, acquire), done = self._halves(barrier.masks), self._released.get(address, Needs())
        # An invalidation at the set came too early for what is flushed only now.
        flush = release.flush & ~done.flush
        invalidate = release.invalidate if flush else release.invalidate & ~done.invalidate
        if address in self._released and acquire.holds is Hold.PIXELS:  # The set is ahead of it in the side queue.
            wait = Needs(Stages.SIDE_QUEUE, flush, invalidate)
        else:
            self.emit(WaitValue(address=address, value=1))
            wait = Needs(flush=flush, invalidate=invalidate, holds=Hold.EVERYTHING)
        self._lower(wait, acquire, barrier.transitions)

    def _before_call(self, secondary: "BarrierEncoder") -> None:
        self._released.clear()
        if self.layout_changes.extend(secondary.layout_changes):
            self._append_all(_packets(Needs(Stages.SIDE_QUEUE, holds=Hold.EVERYTHING)))

    def _halves(self, masks: Sequence[Masks]) -> tuple[Needs, Needs]:
        if len(masks) == 1:
            return halves(self._profile, masks[0])
        pairs = [halves(self._profile, each) for each in dict.fromkeys(masks)]
        return joined(*(each[0] for each in pairs)), joined(*(each[1] for each in pairs))

    def _lower(self, release: Needs, acquire: Needs, transitions: Sequence[Transition]) -> None:
        changes, changed = self.layout_changes, [each.addresses for each in transitions]
        expansions: list[Packet] = [packet for each in transitions for packet in lower_transition(self._profile, *each)]
        if changes.lagging.meets(changed):
            release = joined(release, Needs(Stages.SIDE_QUEUE))
        changes.all.add(changed)
        if expansions:
            self._emit_needs(joined(release, _AT_ONCE))
            self.emit_all(expansions)
            self._emit_needs(joined(_AFTER_EXPANSION, acquire))
            return
        needs = joined(release, acquire)
        self._emit_needs(needs)
        if needs.stages and needs.holds is not Hold.EVERYTHING:
            changes.lagging.add(changed)

    def _emit_needs(self, needs: Needs) -> None:
        self._append_all(_packets(needs))
        if needs.holds is Hold.EVERYTHING and Stages.SIDE_QUEUE in needs.stages:
            self.layout_changes.lagging.ranges.clear()

    def _append_all(self, packets: Iterable[Encoded]) -> None:
        for each in packets:
            self._append(each.packet, each.data)


@cache
def _packets(needs: Needs) -> list[Encoded]:
    stages, flush, invalidate, holds = needs
    packets: list[Packet] = []
    if stages:
        packets.append(Drain(stages=stages, holds=holds))
    if flush:
        packets.append(FlushCaches(caches=flush, holds=holds))
    if invalidate:
        packets.append(InvalidateCaches(caches=invalidate, holds=holds))
    return list(map(encoded, packets))
