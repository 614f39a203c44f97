"""Opens a command's devices as its options say, and writes what they ask for."""

import json
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import click

from vkemu.errors import Error, InputError
from vkemu.files import check_writable, write_whole
from vkemu.tools.inspecting import WaveOption, check_together, printed, request_for, view_of

if TYPE_CHECKING:
    from vkemu.api import Device
    from vkemu.hw.spec.inspection import Inspection
    from vkemu.trace import Event, Tracer

_PERFETTO_EVENTS, _RECENT_EVENTS = 400_000, 5000


@dataclass
class DeviceOptions:
    """As a context manager, it writes the counters of all the devices that were opened within it.

    Each device has its own trace, report and capture. After the first, their names are numbered.
    """

    gpu: str
    settings: dict[str, object] = field(default_factory=dict)
    threads: int | None = None
    no_validate: bool = False
    timed: bool = False
    pipeline_cache: Path | None = None
    counters: Path | None = None
    pixel: tuple[int, int] | None = None
    wave: WaveOption | None = None
    trace: bool = False
    trace_layers: list[str] | None = None
    trace_draw: int | str | None = None
    trace_depth: str | None = None
    perfetto: Path | None = None
    capture: Path | None = None
    report: Path | None = None
    title: str = "Frame"  # Of reports.
    _totals: Counter[str] = field(default_factory=Counter)
    _written: Counter[Path] = field(default_factory=Counter)

    @property
    def outputs(self) -> dict[str, Path]:
        paths = {
            "--counters": self.counters,
            "--perfetto": self.perfetto,
            "--report": self.report,
            "--capture": self.capture,
        }
        return {option: path for option, path in paths.items() if path is not None}

    def check_outputs(self, others: dict[str, str | None] | None = None) -> None:
        """With the command's own, by their options."""
        taken: dict[str, str] = {}
        for option, path in {**(others or {}), **self.outputs}.items():
            if path is not None and (first := taken.setdefault(os.path.realpath(path), option)) != option:
                raise InputError(f"{first} and {option} cannot both go to {path}")
        for path in self.outputs.values():
            check_writable(path)

    def __enter__(self) -> Self:
        self.check()
        return self

    def check(self) -> None:
        from vkemu.hw.spec.profile import load_profile
        from vkemu.tools.perfetto import check_perfetto

        load_profile(self.gpu, self.settings)  # A bad one is one error, not one for each file.
        self.check_outputs()
        check_together(self.pixel, self.wave)
        if self.perfetto:
            check_perfetto(self.perfetto)

    def __exit__(self, error_type: object, *_: object) -> None:
        if self.counters and error_type is None:
            write_counters(self.counters, self._totals)

    def new_device(self, **arguments: Any) -> "Device":
        from vkemu.api import Device

        return Device(
            gpu=self.gpu,
            settings=self.settings,
            threads=self.threads,
            validate=not self.no_validate,
            timed=self.timed,
            pipeline_cache=self.pipeline_cache or True,
            **arguments,
        )

    @contextmanager
    def open(self, *, is_watched: bool = True) -> Iterator["Device"]:
        """Unless it `is_watched`, the caller puts `watching` around one frame. An earlier error still gets a report."""
        capture = self.capture and self.next_path(self.capture)
        with ExitStack() as stack:
            device = stack.enter_context(self.new_device(tracer=stack.enter_context(self.tracing()), capture=capture))
            if capture:
                stack.callback(_finish_capture, device, capture)
            stack.callback(lambda: self.count(device.counters()))
            if is_watched:
                stack.enter_context(self.watching(device))
            begun = self._written.copy()
            try:
                yield device
            except Error:
                if self.report and not is_watched and self._written == begun:
                    with self.watching(device):
                        raise
                raise

    @property
    def watches(self) -> bool:
        return bool(self.report or self.pixel or self.wave)

    def watching(self, device: "Device") -> AbstractContextManager[object]:
        """Makes the report, the pixel's history and the wave's log of a block, however it ends."""
        if self.report:
            return printed(self._reporting(device, self.next_path(self.report)), self.wave)
        if self.watches:
            return printed(device.inspect(**request_for(self.pixel, self.wave)._asdict()), self.wave)
        return nullcontext()

    @contextmanager
    def _reporting(self, device: "Device", path: Path) -> Iterator["Inspection | None"]:
        from vkemu.tools.report.live import FrameReport

        wave = self.wave.choice if self.wave else None
        report = FrameReport(device, path, title=self.title, pixel=self.pixel, wave=wave)
        report._frame.wave_view = view_of(self.wave)
        with announcing(path), report:
            yield report.inspection

    @contextmanager
    def tracing(self) -> Iterator["Tracer | None"]:
        """The file is written however the block ends."""
        tracer = self.new_tracer(print_event)
        try:
            yield tracer
        finally:
            if tracer and self.perfetto:
                click.echo(write_trace(tracer, self.next_path(self.perfetto)), err=True)

    def new_tracer(self, printer: Callable[["Event"], None]) -> "Tracer | None":
        """None if no option needs one. With no file, a filter implies `--trace`."""
        from vkemu.trace import Tracer

        is_filtered = (self.trace_layers, self.trace_draw, self.trace_depth) != (None, None, None)
        prints = self.trace or (is_filtered and not self.perfetto)
        if not (prints or self.perfetto or self.report):
            return None
        return Tracer(
            printer if prints else None,
            limit=_PERFETTO_EVENTS if self.perfetto else _RECENT_EVENTS,
            layers=self.trace_layers,
            draw=self.trace_draw,
            depth=self.trace_depth or "pass",
        )

    def count(self, counters: Mapping[str, int]) -> None:
        self._totals.update(counters)

    def next_path(self, path: Path) -> Path:
        self._written[path] += 1
        return numbered(path, self._written[path])


def numbered(path: Path, number: int) -> Path:
    """The first keeps the name."""
    return path if number == 1 else path.with_stem(f"{path.stem}-{number}")


def write_counters(path: Path, totals: Mapping[str, int]) -> None:
    write_whole(path, json.dumps(totals, indent=2, sort_keys=True).encode() + b"\n")


def write_trace(tracer: "Tracer", path: Path) -> str:
    """Returns what to tell the user."""
    from vkemu.tools.perfetto import write_perfetto

    write_perfetto(tracer, path)
    return f"wrote {path}, without its first {tracer.dropped:,} events" if tracer.dropped else f"wrote {path}"


@contextmanager
def announcing(path: Path) -> Iterator[None]:
    """Say so if the block has written a file, as it may have even if it fails."""

    def version() -> int | None:
        return path.stat().st_mtime_ns if path.exists() else None

    before = version()
    try:
        yield
    finally:
        if version() != before:
            click.echo(f"wrote {path}", err=True)


def _finish_capture(device: "Device", path: Path) -> None:
    device.close()
    click.echo(f"wrote {path}", err=True)


def print_event(event: "Event") -> None:
    with suppress(OSError):  # As when the trace is piped to `head`.
        click.echo(event)
