"""What paging costs. The paging engine moves the bytes at once, and this works out when each page would have come."""

from vkemu.hw.engine import Engine
from vkemu.hw.records.hierarchy import SECTOR_BYTES, Level
from vkemu.hw.spec.paging import PAGE_SIZE
from vkemu.hw.spec.profile import Profile
from vkemu.hw.spec.transfer_packets import CopyBuffer
from vkemu.hw.timing.model import TimingModel


class PagingClock:
    """The kernel driver waits for the paging engine between its steps, so faults and paging buffers take turns."""

    def __init__(self, profile: Profile, model: TimingModel) -> None:
        self._profile, self._model = profile, model

    @property
    def done(self) -> int:
        """The cycle at which all the paging so far will have ended."""
        return int(self._model.fields["paging_done"])

    def begin_fault(self) -> None:
        """The driver takes its time before it can start any copy."""
        self._model.fields["paging_done"] = max(self.done, self._model.now) + self._profile.fault_cycles

    def end_fault(self) -> None:
        self._model.fields["pages_due"] = self.done

    def run(self, engine: Engine) -> None:
        """Run what the paging engine has been given. Memory has just been settled."""
        (ring,), copies = engine.rings, list[CopyBuffer]()

        def note_copy() -> None:
            if ring.processor["packet"][0] == CopyBuffer.OPCODE and isinstance(packet := ring.packet, CopyBuffer):
                copies.append(packet)

        ring.after_packet = note_copy
        try:
            engine.run_until_idle()
        finally:
            ring.after_packet = None
        start = time = max(self.done, self._model.now)
        for copy in copies:
            time = self._charge(copy, time)
        if copies and ring.trace.tracer:
            size, now, end = sum(each.length for each in copies), self._model.now, self.done
            detail = f"{size} bytes from cycle {start} to {end}" + (f", queued at {now}" if start > now else "")
            # It starts as it is queued: an event that starts in the future would put a viewer's clocks out of order.
            ring.trace.record("paging", detail, start=now, end=end, data={"bytes": size})

    def _charge(self, copy: CopyBuffer, start: int) -> int:
        """It takes up DRAM, and one way of the link. Returns when the next copy can start."""
        model, profile = self._model.fields, self._profile
        tally, model["tally"] = model["tally"].copy(), 0
        link = Level.LINK_IN if copy.source >= model["link_start"] else Level.LINK_OUT
        model["tally"]["sectors"][[Level.DRAM, link]] = copy.length // SECTOR_BYTES
        served, model["tally"] = self._model.now + self._model.charge_tally(), tally
        sent = start + copy.length // min(profile.link_rate, profile.dram_rate)
        model["paging_done"] = max(self.done, served, sent + profile.link_latency)
        self._model.frames_due[copy.destination // PAGE_SIZE :][: -(-copy.length // PAGE_SIZE)] = self.done
        return sent
