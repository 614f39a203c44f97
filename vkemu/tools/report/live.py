"""Reports on a running device."""

import html
import os
from contextlib import ExitStack
from typing import Any, Self

from vkemu import api as vk
from vkemu.api.base import instance
from vkemu.api.hazards.advice import Hazard
from vkemu.api.measuring.measurement import Meter
from vkemu.api.measuring.run import read_run
from vkemu.files import check_writable, write_whole
from vkemu.hw.spec.reports import Report
from vkemu.kmd.physical import Heap
from vkemu.kmd.queues import RingQueue
from vkemu.tools.report.frame import Frame, Named, Remark, Tap
from vkemu.tools.report.page import page_of
from vkemu.tools.report.spirv_shaders import sources_of

_MOST_HAZARDS = 1000
_SECONDS_AFTER_ERROR = 1.0  # Work may be waiting for a signal that the program never came to.


class FrameReport:
    """Watches what a device does in a `with` block, in timed mode. Then `save` it, or let a notebook show it.

    With a `path`, the block's end saves it, even after an error. `picture` may be set to rows of RGBA bytes, to head
    the page in place of the last pass's attachment. `pixel` and `wave` are as for `Device.inspect`.
    """

    def __init__(
        self,
        device: vk.Device,
        path: str | os.PathLike[str] | None = None,
        *,
        title: str = "Frame",
        pixel: tuple[int, int] | None = None,
        wave: vk.WaveChoice | None = None,
    ) -> None:
        self._device, self._path = instance("FrameReport", "device", device, vk.Device), path
        if path is not None:
            check_writable(path)
        self._frame = Frame(instance("FrameReport", "title", title, str), device.gpu._profile)
        self._hazards: dict[str, None] = {}
        self._pipelines: dict[vk.Pipeline, None] = {}
        self._undo: ExitStack | None = None
        self._has_ended, self._inspecting = False, device.inspect(pixel=pixel, wave=wave)
        self.picture: Any = None

    def __enter__(self) -> Self:
        if self._undo:
            raise vk.ValidationError("FrameReport: each covers one `with` block. Make another.")
        device, space = self._device, self._device._driver.context.space
        with ExitStack() as undo:
            if device._driver.context.lost:  # All that there is to show is what led to that.
                self._frame.events += device.tracer.select(depth="pass") if device.tracer else ()
            else:
                self._frame.inspection = undo.enter_context(self._inspecting)  # It sees to timed mode.
            if device.tracer is None:
                device.tracer = vk.Tracer(limit=0)
                undo.callback(_untrace, device)
            for listeners, listener in (
                (device.tracer.taps, Tap(self._frame, device.tracer, space.tables.root)),
                (device._order.hazard_listeners, self._note_hazard),
                (device._report_listeners, self._note_objects),
            ):
                undo.enter_context(_listening(listeners, listener))
            self._frame.resident, self._meter = (space.usage[Heap.VRAM], space.usage[Heap.SYSTEM]), Meter(device)
            undo.callback(self._meter.stop)
            self._undo = undo.pop_all()
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        assert self._undo
        failure = None
        try:
            if error is None or isinstance(error, Exception):  # After Ctrl-C, nobody wants to wait.
                self._meter.wait(_SECONDS_AFTER_ERROR if error else None)
        except BaseException as raised:
            failure = raised
        cause = error or failure
        self._undo.__exit__(None if cause is None else type(cause), cause, None)
        self._finish(cause)
        if failure and not error:
            raise failure

    @property
    def inspection(self) -> vk.Inspection | None:
        """What the page's pictures and shaders come from. None if the device was lost before the block."""
        return self._frame.inspection

    def save(self, path: str | os.PathLike[str]) -> None:
        write_whole(path, self._page().encode())

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 900px; border: 0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self._page())}"></iframe>'

    def _page(self) -> str:
        if not self._has_ended:
            raise vk.ValidationError("FrameReport: there is no report until its `with` block has ended.")
        self._frame.picture = self.picture
        return page_of(self._frame)

    def _note_hazard(self, hazard: Hazard) -> None:
        if len(self._hazards) < _MOST_HAZARDS:
            self._hazards[str(hazard)] = None
        else:
            self._frame.has_more_hazards |= str(hazard) not in self._hazards

    def _note_objects(self, ring: RingQueue, report: Report) -> None:
        for queue in filter(lambda each: each._ring is ring, self._device._queues.copy()):
            self._frame.queues[report.ring] = str(queue.label)
            for number, work in queue._in_flight.copy():
                for each in work.objects if number == report.submission else ():
                    if isinstance(each, vk.Pipeline):
                        self._pipelines[each] = None
                    elif isinstance(each, vk.Image) and each.memory:
                        self._frame.resources[each.memory._allocation.address + each.memory_offset] = str(each.label)

    def _finish(self, error: BaseException | None) -> None:
        frame, run = self._frame, read_run(self._meter.captured)
        results = self._meter.results(run, advises=error is None)
        error = error or self._device._driver.context.lost
        frame.error = "" if error is None else str(error) or type(error).__name__
        for submitted in run:
            for each in submitted.commands:
                frame.names[each.command.id] = Named(each.command.name, each.command.label, str(each.pipeline or ""))
            for one in submitted.passes:
                first = one.commands[0].command.id
                frame.names[first] = frame.names[first]._replace(render_pass=str(one.name))
        for barrier in results.barriers:
            frame.names[barrier.command] = frame.names[barrier.command]._replace(asked=barrier.asked)
        if self._device._hazards != "ignore" or results.stale_reads:
            frame.hazards = [Remark("hazard", each) for each in self._hazards]
            frame.hazards += [Remark("stale read", str(each)) for each in results.stale_reads]
        if error is None:
            frame.advice = [
                Remark(each.kind, each.message, each.code, each.cycles, each.bytes) for each in results.advice
            ]
        frame.sources = sources_of(self._pipelines, frame.inspection.shaders if frame.inspection else ())
        self._pipelines, self._has_ended = {}, True
        if self._path is not None:
            self.save(self._path)


def _listening(listeners: Any, listener: object) -> ExitStack:
    listeners.append(listener)
    undo = ExitStack()
    undo.callback(listeners.remove, listener)
    return undo


def _untrace(device: vk.Device) -> None:
    """Setting `device.tracer` would wait, and after an error some work may never end."""
    device._driver.tracer = None
    device.gpu._kernel.set_tracer(device.gpu._tracer)
