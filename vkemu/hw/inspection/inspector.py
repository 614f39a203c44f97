"""Timed mode's inspection unit. It is shown each job, and taps those that an inspection or the trace wants."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from vkemu.errors import ValidationError
from vkemu.hw.inspection.album import Album
from vkemu.hw.inspection.events import name_next_item, record_item
from vkemu.hw.inspection.history import History
from vkemu.hw.inspection.pixel_watcher import PixelWatcher
from vkemu.hw.inspection.recorders import Recorder
from vkemu.hw.inspection.shader_counts import ShaderTables
from vkemu.hw.inspection.splicing import Callbacks, Work, callable_at, replaced, view
from vkemu.hw.inspection.wave_logger import WaveLogger
from vkemu.hw.inspection.waves import SeenWave, WaveNumbers, WaveWatcher
from vkemu.hw.library import library
from vkemu.hw.memory.host import HostStruct
from vkemu.hw.records.graphics import GEOMETRY_PHASES
from vkemu.hw.records.inspection import Taps
from vkemu.hw.records.timing import Core
from vkemu.hw.spec.inspection import Findings, InspectedLaunch, InspectedPass, Inspection, InspectionRequest
from vkemu.trace import TraceDepth

if TYPE_CHECKING:
    from vkemu.hw.timing.jobs import PendingJob
    from vkemu.hw.timing.ring import TimedRing
    from vkemu.hw.timing.timeline import Timeline

_CORE_TAPS = "run_simd", "finish_items"  # These see items long after they ran, so they stay in between.


class Session:
    """One inspection, while it is open. One that *follows* a pixel or a wave can run beside one that *records*."""

    def __init__(self, request: InspectionRequest, page_table: int | None, taps: Any) -> None:
        self.request, self.page_table, self.album = request, page_table, Album(request.memory_mib << 20)
        self.shaders = ShaderTables(taps) if request.shaders else None
        self.history = History(request.pixel) if request.pixel else None
        self.logger = WaveLogger(request.wave, taps) if request.wave else None
        self.follows, self.keeps_passes = bool(request.pixel or request.wave), request.attachments or request.heat_maps
        self.records, self.is_open = self.keeps_passes or request.shaders, True

    def findings(self) -> Findings:
        entries = list(self.album.entries)
        return Findings(
            passes=tuple(each for each in entries if isinstance(each, InspectedPass)),
            launches=tuple(each for each in entries if isinstance(each, InspectedLaunch)),
            shaders=self.shaders.profiles() if self.shaders else {},
            pixel_history=self.history.finish() if self.history else None,
            wave_log=self.logger.log() if self.logger else None,
            dropped=self.album.dropped,
        )


class _Run(NamedTuple):
    """What the jobs of one pass, dispatch or launch share."""

    work: int
    numbers: WaveNumbers
    recorder: Recorder | None


class Inspector:
    """The timeline's lock guards it."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline, self.model = timeline, timeline.model.fields
        self._sessions: list[Session] = []
        self._tables: ShaderTables | None = None  # Waves can outlast an inspection, and still count in these.
        self._runs: dict[int, _Run] = {}  # Each ring's latest.
        self._items: dict[int, tuple[TimedRing, Callable[[int], object]]] = {}  # Who waits for each one's end.
        self._waves: dict[int, SeenWave] = {}  # By their marks.
        self._marks, self._is_connected = itertools.count(), False

    @cached_property
    def taps(self) -> Any:
        self._struct, self._callbacks = HostStruct(Taps), Callbacks(lambda: None)
        taps, self.model["taps"] = self._struct.fields, self._struct.address
        taps["real"] = self.model["units"]
        taps["wave_ended"] = self._callbacks.address_of(self._wave_ended, 3)
        taps["item_ended"] = self._callbacks.address_of(self._item_ended, 2)
        return taps

    @contextmanager
    def inspecting(self, request: InspectionRequest, page_table: int | None) -> Iterator[Inspection]:
        with self._timeline.lock:
            found, session = Inspection(), Session(request, page_table, self.taps)
            if any((each.follows and session.follows) or (each.records and session.records) for each in self._sessions):
                raise ValidationError("inspect: this GPU is being inspected already. One block can ask for everything.")
            if session.shaders:
                self.taps["shaders"] = self.taps["uses"] = 0
                self._tables = session.shaders
            self._sessions.append(session)
            self._runs = {}
        try:
            yield found
        finally:  # Without the lock: after Ctrl-C, a wave may keep that until its device is closed.
            self._sessions.remove(session)
            session.is_open, self._runs = False, {}
            found._findings = session.findings()

    def watch(self, ring: TimedRing, job: PendingJob, phase: str) -> None:
        """A job has been made. If it is wanted, its items will run through `_TappedJob.run_item`."""
        context, tracer = ring.context, ring.context.trace.tracer
        sessions = [each for each in self._sessions.copy() if each.page_table in (None, context.page_table)]
        depth = tracer.filter.depth if tracer else TraceDepth.CALL
        if sessions or depth >= TraceDepth.TILE:
            work = Work(phase, context.batch.fields, ring.workers.first, context.fault)
            run, number = self._runs.get(context.number), job.work
            if not run or run.work != number:
                place = context.number, context.submissions_ended + 1
                keeper = next((each for each in sessions if each.keeps_passes), None)
                recorder = Recorder(keeper.request, keeper.album, self.taps, *place) if keeper else None
                self._runs = {each: self._runs[each] for each in self._runs.keys() & self._timeline.rings.keys()}
                run = self._runs[context.number] = _Run(number, WaveNumbers(), recorder)
            job.taps = _TappedJob(self, ring, job.fields, work, run, sessions, depth)
        elif self._is_connected and not (self._sessions or self._items):
            for name in _CORE_TAPS:
                self.model["units"][name] = self.taps["real"][name]
            self._is_connected, self._runs = False, {}

    def connect(self) -> None:
        if not self._is_connected:
            self._is_connected = True
            for name in _CORE_TAPS:
                self.model["units"][name] = library().unit(f"tap_{name}")

    def mark(self, wave: SeenWave) -> None:
        """So that the scheduler says when it starts and ends."""
        if not wave.mark:
            wave.mark = next(self._marks) % 0xFFFFFFFF + 1
            self._waves[wave.mark] = wave
        self.model["marks"]["wave"] = wave.mark

    def await_item(self, ring: TimedRing, on_end: Callable[[int], object]) -> None:
        self._items[int(self.model["item"])] = ring, on_end

    def cut_short(self, ring: TimedRing) -> None:
        """It has faulted. What it still has in the cores ends now, as far as anyone will hear."""
        for item in [item for item, (owner, _) in self._items.items() if owner is ring]:
            self._item_ended(item, int(self.model["now"]))

    def _wave_ended(self, mark: int, start: int, end: int) -> None:
        if wave := self._waves.pop(mark, None):
            wave.start, wave.end = start, end

    def _item_ended(self, item: int, end: int) -> None:
        if item in self._items:
            self._items.pop(item)[1](end)


class _TappedJob:
    def __init__(
        self,
        inspector: Inspector,
        ring: TimedRing,
        job: Any,
        work: Work,
        run: _Run,
        sessions: list[Session],
        depth: TraceDepth,
    ) -> None:
        self._inspector, self._ring, self._job, self._work = inspector, ring, job, work
        self._sessions, self._recorder, self._depth = sessions, run.recorder, depth
        self._run, self._unit = run.work, callable_at(int(job["unit"]), 1)
        logger, history = next(((each.logger, each.history) for each in sessions if each.follows), (None, None))
        self._logger = logger
        self._waves = self._pixel = None
        if logger or history or depth >= TraceDepth.WAVE:
            mark = inspector.mark if depth >= TraceDepth.WAVE else None
            self._waves = WaveWatcher(work, run.numbers, self._instructions, logger, mark)
        if history and self._waves:
            place = {"ring": ring.context.number, "submission": ring.context.submissions_ended + 1}
            self._pixel = PixelWatcher(work, history, inspector.taps, self._waves, logger, **place)
        self._name_shader = self._open_steps = 0
        if tables := next((each.shaders for each in sessions if each.shaders), None):
            self._name_shader = work.address_of(partial(tables.mark_running, work), 0)
        if run.recorder:
            self._open_steps = work.address_of(partial(run.recorder.open_steps, work), 0)
        job["unit"] = work.address_of(self.run_item, 1)

    def _instructions(self) -> int:
        return int(self._ring.books.fields["instructions"] + self._work.core["instructions"])

    def run_item(self, worker: int) -> None:
        inspector, work, model = self._inspector, self._work, self._inspector.model
        if not all(each.is_open for each in self._sessions):  # An inspection ended before its work did.
            self._unit(worker)
            return
        taps, is_last, start = inspector.taps, bool(self._job["taken"] >= self._job["items"]), int(model["now"])
        inspector.connect()
        name = name_next_item(work) if self._depth >= TraceDepth.TILE else None
        taps["name_shader"], taps["open_steps"] = self._name_shader, self._open_steps
        with ExitStack() as stack:  # A later tap calls an earlier one.
            stack.enter_context(replaced(model, "marks", (0, 0)))
            if self._name_shader:
                stack.enter_context(replaced(model["units"], "begin_wave", library().unit("tap_begin_wave")))
            if self._waves:
                stack.enter_context(self._waves.watching())
            if self._pixel:
                stack.enter_context(self._pixel.watching())
            if self._recorder:
                stack.enter_context(self._recorder.watching(work, is_last=is_last))
            self._unit(worker)
        if self._logger:
            self._logger.end_item()
        if self._recorder and self._recorder.entry:
            self._recorder.entry.is_complete = is_last and not work.has_faulted() and work.phase not in GEOMETRY_PHASES
        count_cycles = self._recorder and self._recorder.on_item_end
        waves = self._waves.seen if self._waves and self._depth >= TraceDepth.WAVE else []
        core, trace = int(view(int(model["core"]), Core)[0]["index"]), self._ring.context.trace

        def on_end(end: int) -> None:
            if count_cycles:
                count_cycles(end - start)
            if name and trace.tracer:
                record_item(trace, name, work.command, self._run, waves, core=core, start=start, end=end)

        if name or count_cycles:
            inspector.await_item(self._ring, work.guarded(on_end))
