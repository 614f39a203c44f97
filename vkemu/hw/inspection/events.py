"""The trace's events for work items and waves."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vkemu.hw.inspection.splicing import Native, Work, replaced, view
from vkemu.hw.inspection.waves import SeenWave, WaveNumbers, WaveWatcher
from vkemu.hw.records.common import Fault
from vkemu.hw.records.stages import StageState
from vkemu.hw.ring_trace import RingTrace
from vkemu.hw.workers import Workers
from vkemu.trace import Event, TraceDepth


class ItemName(NamedTuple):
    name: str
    detail: str
    data: dict[str, int]


def name_next_item(work: Work) -> ItemName | None:
    """None for one that has nothing to do."""
    number = work.next_item
    if work.draws_pixels:
        if not (place := work.next_bin()):
            return None
        left, top, right, bottom, layer = place
        detail = f"{right - left}x{bottom - top} at {left},{top}" + (f" in layer {layer}" if layer else "")
        data = dict(zip(("left", "top", "right", "bottom", "layer"), place, strict=True))
        return ItemName("tile" if work.phase == "tiles" else "region", detail, data)
    if work.is_dispatch:
        width, height, _ = work.grid["groups"].tolist()
        group = {"x": number % width, "y": number // width % height, "z": number // (width * height)}
        name = "workgroup" if work.phase == "compute" else "ray group"
        return ItemName(name, ",".join(map(str, group.values())), group)
    if work.phase == "amplification":
        staging = work.batch["staging"]
        piece = staging["slices"][staging["first_stages"][number]]
        first, count = int(piece["first"]), int(piece["count"])
        name = "tasks" if _stages_of(work.batch, piece)["packet"]["task"] else "patches"
        return ItemName(name, f"{count} from {first} on", {"first": first, "count": count})
    number += int(work.batch["parameters"]["first_chunk"]) * (work.phase == "binning")
    chunk = work.batch["chunks"][number]
    if work.phase == "binning":
        count = int(chunk["header"]["primitive_count"])
        return ItemName("parameters", f"of chunk {number}: {count} primitives", {"chunk": number, "primitives": count})
    slices = chunk["slices"][: chunk["slice_count"]]
    parts = Counter[str]()
    for piece in slices if work.batch["staging"]["state_count"] else ():
        parts[_parts_of(work.batch, piece)] += int(piece["count"])
    parts = parts or Counter(primitives=int(slices["count"].sum()))
    detail = ", ".join(f"{count} {name}" for name, count in parts.items())
    return ItemName("chunk", f"{number}: {detail}", {"chunk": number, **_as_data(parts)})


def _stages_of(batch: Any, piece: Any) -> Any:
    """The `StageState` of a slice's draw, if it has one."""
    address = int(batch["draws"][piece["draw"]]["pipeline"]["stages"])
    return view(address, StageState)[0] if address else None


def _parts_of(batch: Any, piece: Any) -> str:
    """What a slice in a chunk counts."""
    if (stages := _stages_of(batch, piece)) is None:
        return "primitives"
    packet = stages["packet"]
    return "mesh workgroups" if packet["mesh"] else "geometry invocations" if packet["geometry"] else "primitives"


def _as_data(counts: Counter[str]) -> dict[str, int]:
    return {name.replace(" ", "_"): count for name, count in counts.items()}


def record_amplification(trace: RingTrace, batch: Any) -> None:
    """What the distributor finds in the ring, for each command whose control or task shaders have just run."""
    staging, totals = batch["staging"], defaultdict[int, Counter[str]](Counter)
    for piece in staging["slices"][staging["first_stages"][: staging["first_stage_count"]]]:
        stages, count = _stages_of(batch, piece), int(piece["count"])
        given, made = ("tasks", "mesh workgroups") if stages["packet"]["task"] else ("patches", "primitives")
        asked = staging["ring"][piece["ring"] :: stages["ring_words"]][:count]
        totals[int(batch["draws"][piece["draw"]]["draw"]["command"])].update({given: count, made: int(asked.sum())})
    for command, counts in totals.items():
        detail = " become ".join(f"{count} {name}" for name, count in counts.items())
        trace.record("distributor", detail, command, data=_as_data(counts))


def record_item(
    trace: RingTrace, item: ItemName, command: int, run: int | None, waves: Sequence[SeenWave], **more: Any
) -> None:
    """In timed mode, `more` has its `core`, `start` and `end`."""
    core = {"core": more.pop("core")} if "core" in more else {}

    def when(start: int | None, end: int | None) -> str:
        return f", on core {core['core']} from cycle {start} to {end}" if core else ""

    detail = item.detail + when(more.get("start"), more.get("end"))
    event = trace.record(item.name, detail, command, run=run, depth=TraceDepth.TILE, data=item.data | core, **more)
    for wave in waves:
        start, end = (more.get("end") if each is None else each for each in (wave.start, wave.end))
        counts = {"number": wave.number, "lanes": wave.lanes.bit_count(), "instructions": wave.instructions}
        detail = f"{wave.stage.name.lower()} {wave.number}: {counts['lanes']} lanes, {wave.instructions} instructions"
        links: dict[str, Any] = {"cause": event, "source": trace.work_of(wave.command, run), "depth": TraceDepth.WAVE}
        trace.record("wave", detail + when(start, end), wave.command, start=start, end=end, data=counts | core, **links)


class FastItems:
    """In fast mode, hands a phase's items to one worker one at a time, so that each can have its event."""

    def __init__(self, trace: RingTrace, workers: Workers, batch: Any) -> None:
        self._trace, self._workers, self._batch = trace, workers, batch
        self._cause: Event | None = None
        self._numbers = WaveNumbers()

    def run(self, phase: str, unit: Native, items: int, depth: TraceDepth) -> NDArray[np.int64]:
        worker = self._workers.first
        work = Work(phase, self._batch, worker, view(int(worker.fields["port"]["fault"]), Fault)[0])
        if (cause := self._trace.work_of(work.command)) is not self._cause:
            self._cause, self._numbers = cause, WaveNumbers()
        waves = WaveWatcher(work, self._numbers, lambda: int(work.core["instructions"]))
        try:
            for _ in range(items):
                item, since = name_next_item(work), tracer.now() if (tracer := self._trace.tracer) else None
                with ExitStack() as taps:
                    taps.enter_context(replaced(work.worker, "allowance", 1))
                    taps.enter_context(replaced(work.grid, "share", 1))
                    if depth >= TraceDepth.WAVE:
                        taps.enter_context(waves.watching())
                    unit(work.worker_address)
                if item:
                    record_item(self._trace, item, work.command, None, waves.seen, since=since)
                if work.has_faulted() or (work.is_dispatch and work.core["instructions"] >= work.worker["yield_at"]):
                    break
        finally:
            counted = self._workers.collect(1)
        return counted
