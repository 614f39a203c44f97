"""One of a program's devices, followed from frame to frame, and the files that come of it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vkemu import api as vk
from vkemu.api.presenting.surface import ShownFrame
from vkemu.files import write_png
from vkemu.tools.devices import print_event, write_trace
from vkemu.tools.frame_files import frame_path
from vkemu.tools.inspecting import print_inspection, request_for, view_of
from vkemu.tools.programs.ledger import Ledger
from vkemu.tools.programs.plan import NO_END, Plan
from vkemu.wording import plural

if TYPE_CHECKING:
    from vkemu.tools.report.live import FrameReport

_STALL_CHECK_SECONDS = 0.05


class Watch:
    """The *chosen* frames are timed, counted, traced and saved: those of `--frames`, or else all.

    The *inspected* ones get the report, the pixel's history and the wave's log: the same, or else the first.
    A device with no swapchain has just one frame, so both start with the device. A swapchain may start them again.
    """

    def __init__(self, plan: Plan, ledger: Ledger, say: Callable[[str], None], on_error: Callable[[Any], None]) -> None:
        self._plan, self._options, self._ledger, self._say = plan, plan.devices, ledger, say
        self._chosen, self._inspected = plan.frames or range(NO_END), plan.frames or range(1)
        self.lock = threading.RLock()
        self._frame = self._first_inspected = 0
        self._has_swapchain = self._is_choosing = self._is_finished = False
        self._inspecting: ExitStack | None = None
        self._report: FrameReport | None = None
        self._inspection: vk.Inspection | None = None
        self._counters_before: dict[str, int] = {}
        self._last_frame: ShownFrame | None = None
        self._output: Path | None = None
        self._saved = 0
        self.device = self._options.new_device(capture=self._options.capture, on_error=on_error)
        if self.device._recorder:  # Its name is not known until the device proves to have any work.
            self.device._save_capture.detach()  # type: ignore[union-attr]
        self.device.tracer = self._tracer = self._options.new_tracer(self._print)
        self.device._swapchain_listeners.append(self._note_swapchain)
        self.device._frame_listeners.append(self._note_frame)
        self._begin()

    def finish(self, error: BaseException | None = None) -> None:
        """Write what is still to be written. With an `error`, it does not wait for the device's work."""
        with self.lock:
            if self._is_finished:
                return
            self._is_finished = True
            if not self._has_worked:
                self._ledger.note_idle_device()
            if (self._plan.writes_files or self._inspecting) and not (error or self._settle()):
                stalled = vk.DeadlockError("the program ended while its work was waiting for a signal")
                error = self.device._driver.context.lost or stalled
            if self._has_swapchain and self._chosen.start >= max(self._frame, 1):
                self._stop_inspecting(error)
                self._say(f"--frames starts at frame {self._chosen.start}, but only {self._frame} were presented")
            elif self._is_choosing:
                self._end(error)
            if self._options.capture and self.device._recorder and self._has_worked:
                with self._writing(self._options.capture) as path:
                    self.device._recorder.save(path)

    def _note_swapchain(self) -> None:
        with self.lock, self._going_on():
            is_first, self._has_swapchain = not self._has_swapchain, True
            if is_first and self._chosen.start and not self._is_finished:
                self._stop_inspecting(None if self._settle() else KeyboardInterrupt())
                self._is_choosing = False
                self._set_timed(timed=False)

    def _note_frame(self, frame: ShownFrame) -> None:
        with self.lock, self._going_on():
            if self._is_finished:
                return
            if self._is_choosing:
                self._keep(frame)
            self._frame += 1
            if self._inspecting and self._frame >= self._inspected.stop and self._settle():
                self._end_inspection(None)
                self._set_timed(timed=self._options.timed)
            if self._frame == self._chosen.start:
                self._begin()
            elif self._is_choosing and self._frame >= self._chosen.stop and self._settle():
                self._end(None)
                self.device.tracer = None
                self._set_timed(timed=False)

    def _begin(self) -> None:
        options, device = self._options, self.device
        self._is_choosing = True
        is_timed = self._set_timed(timed=bool(options.timed or options.watches or self._plan.frames))
        self._counters_before, self._first_inspected = device.counters(), self._frame
        if self._tracer:
            self._tracer.events.clear()
            self._tracer.dropped = 0
        if not (options.watches and is_timed):
            return
        self._inspecting = ExitStack()
        if options.report:
            from vkemu.tools.report.live import FrameReport

            wave = options.wave.choice if options.wave else None
            self._report = self._inspecting.enter_context(FrameReport(device, pixel=options.pixel, wave=wave))
            self._report._frame.wave_view = view_of(options.wave)
            self._inspection = self._report.inspection
        else:
            request = request_for(options.pixel, options.wave)
            self._inspection = self._inspecting.enter_context(device.inspect(**request._asdict()))

    def _end(self, error: BaseException | None) -> None:
        options, self._is_choosing = self._options, False
        if self._inspecting:
            self._end_inspection(error)
        if options.counters:
            with self._going_on():
                before = self._counters_before
                counted = {name: total - before.get(name, 0) for name, total in self.device.counters().items()}
                self._ledger.add_counters(options.counters, counted)
        if options.perfetto and self._tracer and self._has_worked:
            with self._going_on():
                self._say(write_trace(self._tracer, self._ledger.claim(options.perfetto)))
        if self._saved:
            self._say(f"wrote {self._saved} {plural('frame', self._saved)} as {self._output}")
        elif self._plan.output and self._last_frame and not self._plan.saves_each_frame:
            with self._writing(self._plan.output) as path:
                write_png(path, self._last_frame.opaque())
        elif self._plan.output and self._has_worked and not self._last_frame:
            self._say(f"a device presented no frame to save as {self._plan.output}")

    def _end_inspection(self, error: BaseException | None) -> None:
        report, inspection = self._report, self._inspection
        self._stop_inspecting(error)
        if not self._has_worked:  # Programs make devices just to ask what they can do.
            return
        if inspection:
            print_inspection(inspection, self._options.wave, err=True)
        if report and self._options.report:
            first, last = self._first_inspected, max(self._frame - 1, self._first_inspected)
            frames = f"frame {first}" if first == last else f"frames {first} to {last}"
            report._frame.title = f"{self._options.title}, {frames}" if self._frame else self._options.title
            report.picture = self._last_frame.opaque() if self._last_frame else None
            hint = "" if self._plan.frames else "; --frames picks others"
            with self._writing(self._options.report, f" ({frames}{hint})" if self._frame else "") as path:
                report.save(path)

    def _stop_inspecting(self, error: BaseException | None) -> None:
        inspecting, self._inspecting, self._report, self._inspection = self._inspecting, None, None, None
        if inspecting:
            with self._going_on():
                inspecting.__exit__(type(error) if error else None, error, None)

    def _keep(self, frame: ShownFrame) -> None:
        self._last_frame = frame
        if self._plan.output and self._plan.saves_each_frame:
            with self._going_on():
                self._output = self._output or self._ledger.claim(self._plan.output)
                write_png(frame_path(self._output, self._frame), frame.opaque())
                self._saved += 1

    def _set_timed(self, *, timed: bool) -> bool:
        """Returns whether the device is in that mode now."""
        if self.device.timed != timed:
            with self._going_on():
                if not self._settle():
                    raise vk.Error(f"frame {self._frame} keeps the last one's mode, as earlier work awaits a signal")
                self.device.timed = timed
        return self.device.timed == timed

    def _settle(self) -> bool:
        """Let the device's work end, if it can without the program. Hazard validation does not hear of this wait."""
        context = self.device._driver.context
        awaited = [(each._ring, each._ring.submitted) for each in self.device._queues.copy()]

        def is_over() -> bool:
            return all(ring.completed >= last for ring, last in awaited)

        with suppress(vk.DeviceLostError):  # The program's own calls tell of that.
            while not context.wait(is_over, "the frame's work", _STALL_CHECK_SECONDS) and not context.is_stalled:
                pass
        return is_over() and not context.lost

    @property
    def _has_worked(self) -> bool:
        device = self.device
        return any(each._ring.submitted for each in device._queues.copy()) or bool(
            device.counters().get("command.packets")
        )

    def _print(self, event: vk.Event) -> None:
        if self._is_choosing:
            print_event(event)

    @contextmanager
    def _writing(self, wanted: Path, remark: str = "") -> Iterator[Path]:
        with self._going_on():
            path = self._ledger.claim(wanted)
            yield path
            self._say(f"wrote {path}{remark}")

    @contextmanager
    def _going_on(self) -> Iterator[None]:
        """Our own failure is no reason to fail the program's call, or to lose the other files."""
        try:
            yield
        except vk.Error as error:
            self._say(str(error))
