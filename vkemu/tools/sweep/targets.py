"""What a sweep can run. A target is made and checked in the user's process, and measured in a worker's."""

import os
import runpy
import sys
import traceback
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vkemu.errors import Error, ExpectationError, InputError
from vkemu.hw.spec.profile import DEFAULT_PROFILE, Profile, load_profile
from vkemu.tools import glsl
from vkemu.tools.devices import DeviceOptions
from vkemu.tools.frame_files import FRAMES_PER_SECOND
from vkemu.tools.labs import Bench
from vkemu.tools.labs.catalogue import PROGRAM, Lab
from vkemu.tools.replay.settings import check_replayable, replay_profile
from vkemu.tools.sweep.grid import OWN_GPU
from vkemu.tools.sweep.inputs import Inputs, modules_beside
from vkemu.tools.tracebacks import failing_line

if TYPE_CHECKING:
    from vkemu import rhi
    from vkemu.api import Device
    from vkemu.tools.playback import Scene, Size

Settings = Mapping[str, object]
OWN_COLUMNS = "SWEEP_COLUMNS"  # The global of a Python script that has figures of its own.


@dataclass
class Measured:
    """One row."""

    counters: Settings = field(default_factory=dict)
    own: Settings = field(default_factory=dict)  # Columns that a lab or a script has named.
    note: str = ""  # The `reason` of a point that passes.


class Target(ABC):
    title: str  # With all the options that change what is measured. A file of results has only one.
    gpus: Sequence[str] = (DEFAULT_PROFILE,)  # Unless the user chooses. Empty if it brings its own.
    runs_users_code = False

    @abstractmethod
    def measure(self, path: Path, options: DeviceOptions) -> Iterator[Measured]:
        """`path` is the copy of its main input. Rows that come before an error are kept."""

    def check(self, profile: Profile | None, settings: Settings) -> None:
        """Raises InputError if the point could not run. No profile means the target's own."""
        if profile is None and self.gpus:
            raise InputError("only a capture or a Python script has a GPU of its own")
        (profile or _default_profile()).changed(settings)


@cache
def _default_profile() -> Profile:
    return load_profile(DEFAULT_PROFILE)


def _totals(devices: Sequence[tuple[int, Mapping[str, int]]]) -> dict[str, object]:
    """From each device's clock and counters."""
    totals = Counter[str]()
    for _, counters in devices:
        totals.update(counters)
    times = [counters["cycles"] / mhz for mhz, counters in devices if "cycles" in counters]
    first = {"cycles": totals["cycles"], "microseconds": sum(times)} if times else {}
    return first | dict(sorted(totals.items()))


def _counted(options: DeviceOptions, run: Callable[[Callable[[], AbstractContextManager["Device"]]], None]) -> Measured:
    devices = []

    @contextmanager
    def open_device() -> Iterator["Device"]:
        with options.new_device() as device:
            yield device
            devices.append((device.gpu._profile.clock_mhz, device.counters()))

    run(open_device)
    return Measured(_totals(devices))


@dataclass
class DemoTarget(Target):
    name: str
    create: "Callable[[str, rhi.Renderer, Size], Scene]"
    settings: Settings
    size: "Size"
    frames: int

    def __post_init__(self) -> None:
        self.title = f"demo {self.name} {self.size[0]}x{self.size[1]}"
        if self.frames > 1:
            self.title += f" {self.frames} frames"

    def measure(self, path: Path, options: DeviceOptions) -> Iterator[Measured]:
        from vkemu import rhi

        def run(open_device: Callable[[], AbstractContextManager["Device"]]) -> None:
            with open_device() as device:
                scene = self.create(self.name, rhi.Renderer(device), self.size)
                for frame in range(self.frames):
                    picture = scene.render(frame / FRAMES_PER_SECOND)
                picture._pixels()  # As `vkemu demo` does, so the two have the same counters.

        options.settings = {**self.settings, **options.settings}
        yield _counted(options, run)


class AmberTarget(Target):
    def __init__(self, path: Path, environment: str | None) -> None:
        self.title = f"script {path.name} {environment}" if environment else f"script {path.name}"
        self._environment = environment or "spv1.0"
        glsl.spirv_version(self._environment)

    def read(self, path: Path, others: Sequence[Path]) -> Inputs:
        from vkemu.tools.amber.parser import parse

        return Inputs.read(path, [*parse(path, self._environment).files, *others])

    def measure(self, path: Path, options: DeviceOptions) -> Iterator[Measured]:
        from vkemu.tools.amber import run_script

        yield _counted(options, lambda open_device: run_script(str(path), open_device, self._environment, {}))


class PythonTarget(Target):
    gpus, runs_users_code = (), True

    def __init__(self, path: Path) -> None:
        self.title = f"script {path.name}"

    def read(self, path: Path, others: Sequence[Path]) -> Inputs:
        return Inputs.read(path, [*modules_beside(path), *others], working_folder=Path.cwd())

    def measure(self, path: Path, options: DeviceOptions) -> Iterator[Measured]:
        from vkemu.api.imposing import Imposition, impose

        gpu = None if options.gpu == OWN_GPU.name else options.gpu
        imposition = Imposition(gpu, options.settings, options.timed, options.threads or 1)
        with impose(imposition):
            own = _run_python(path).get(OWN_COLUMNS, {})
        if not imposition.devices:
            raise InputError(f"{path} made no device")
        if not isinstance(own, Mapping):
            raise InputError(f"{path}: {OWN_COLUMNS} must be a dict of names and values")
        yield Measured(_totals([(mhz, counters()) for mhz, counters in imposition.devices]), own)


def _run_python(path: Path) -> dict[str, Any]:
    """As `python PATH` would. Returns its globals."""
    sys.argv = [str(path)]
    sys.path.insert(0, str(path.absolute().parent))
    try:
        return runpy.run_path(str(path), run_name="__main__")
    except (Error, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        if isinstance(error, SystemExit) and not error.code:  # It ended well, but `run_path` returned nothing.
            own = [
                frame for frame, _ in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == str(path)
            ]
            return own[0].f_globals
        line = failing_line(error, lambda file: file == path)
        message = f"{path}:{line.number if line else 1}: {type(error).__name__}: {error}".removesuffix(": ")
        if isinstance(error, AssertionError | SystemExit):
            raise ExpectationError(message) from None
        raise InputError(message) from None


class CaptureTarget(Target):
    gpus = ()

    def __init__(self, path: Path) -> None:
        from vkemu.capture.file import read_capture

        self.title, self._captured = f"capture {path.name}", read_capture(path).profile

    def check(self, profile: Profile | None, settings: Settings) -> None:
        check_replayable(self._captured, (profile or self._captured).changed(settings))

    def measure(self, path: Path, options: DeviceOptions) -> Iterator[Measured]:
        from vkemu.capture.file import read_capture
        from vkemu.tools.replay.replayer import Replay

        capture = read_capture(path)
        profile = replay_profile(
            capture.profile, None if options.gpu == OWN_GPU.name else options.gpu, options.settings
        )
        replay = Replay(capture, profile, timed=options.timed, threads=options.threads, time_limit=float("inf"))
        replay.run()
        yield Measured(_totals([(profile.clock_mhz, replay.counters)]))


class LabTarget(Target):
    def __init__(self, lab: Lab) -> None:
        self._name, self.runs_users_code = lab.name, not lab.is_built_in
        self.title = f"lab {lab.name if lab.is_built_in else Path(os.path.abspath(lab.folder)).name}"
        self.gpus = lab.own_gpus()  # This builds a copy's shaders, so the workers need no compiler.

    def read(self, lab: Lab, others: Sequence[Path]) -> Inputs:
        if lab.is_built_in:
            return Inputs()
        suffixes = {"py", "spv", "glsl", *glsl.STAGE_SUFFIXES}
        sources = [each for each in lab.folder.iterdir() if each.suffix[1:] in suffixes]
        return Inputs.read(lab.folder / PROGRAM, [*sources, *others], working_folder=Path.cwd())

    def measure(self, path: Path, options: DeviceOptions) -> Iterator[Measured]:
        lab = Lab(str(path) if self.runs_users_code else self._name)
        bench = Bench([options.gpu], options)
        for table in lab.run(bench).tables:
            for row in table.rows:
                own = {name: value for name, value in row.items() if (name, value) != ("gpu", options.gpu)}
                variant = table.label(row)
                if own.get("variant") == variant:
                    del own["variant"]
                heading = {"table": table.title, "variant": variant, "charted": table.chart}
                yield Measured(heading, own, "; ".join(bench.notes()))
        bench.raise_failures()
