"""Runs one program of the worksheet on a device of the checker's, and notes what happened."""

import contextlib
import logging
import multiprocessing
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkemu import api as vk
from vkemu import errors
from vkemu.files import read_text
from vkemu.tools.tracebacks import Line, failing_line
from vkemu.tools.worksheet.exercises import PROGRAM, build_shaders

_PACKAGE = "exercise"
_SETTINGS = {"shader.instruction_budget": 200_000}  # An endless loop in a shader is found at once.


@dataclass
class Attempt:
    picture: NDArray[np.uint8] | None  # None if nothing wrote it.
    counters: dict[str, int]
    mistakes: list[str]  # Broken rules and hazards.
    stale_reads: list[str]


class _TimedDevice(vk.Device):
    """Work in fast mode would take no cycles, and read nothing stale."""

    @property
    def timed(self) -> bool:
        return True

    @timed.setter
    def timed(self, timed: bool) -> None:
        if not timed:
            raise errors.ValidationError("the checker's device must stay in timed mode.")


def attempt(folder: Path, gpu: str, report: Path | None = None) -> Attempt:
    """Whatever stops the program becomes one of vkemu's errors, with the program's line."""
    mistakes: list[errors.ValidationError] = []
    build_shaders(folder)
    with (
        _TimedDevice(gpu=gpu, settings=_SETTINGS, timed=True, on_error=mistakes.append) as device,
        _located(folder),
        _unlogged(),
    ):
        with _reporting(device, report, folder), _imported(folder) as names:
            if not callable(names.get("draw")):
                raise errors.InputError(f"{PROGRAM} has no function `draw`.")
            image = names["draw"](device)
            device.wait_idle()
        counters = device.counters()
        picture = _read(device, image)
        return Attempt(picture, counters, list(map(str, mistakes)), list(map(str, device.stale_reads)))


def attempt_apart(folder: Path, gpu: str, report: Path | None, seconds: float) -> Attempt:
    """In a process of its own, since a student's program may never end, or end the process."""
    context = multiprocessing.get_context("spawn")
    answers, sender = context.Pipe(duplex=False)
    process = context.Process(target=_answer, args=(sender, folder, gpu, report), daemon=True)
    process.start()
    sender.close()
    try:
        if not answers.poll(seconds):
            raise errors.ExpectationError(
                f"it had not ended after {seconds:g} s. Look for an endless loop or wait, or raise --time-limit."
            )
        answer = answers.recv()
    except EOFError:
        process.join(1)
        raise errors.InputError(f"it ended the whole process, with status {process.exitcode}.") from None
    finally:
        process.kill()
        process.join()
        answers.close()
    if isinstance(answer, Attempt):
        return answer
    raise _error(*answer)


def _answer(sender: Connection, folder: Path, gpu: str, report: Path | None) -> None:
    os.dup2(2, 1)  # What the program prints stays apart from the verdicts.
    sys.stdout = sys.stderr
    try:
        sender.send(attempt(folder, gpu, report))
    except (errors.Error, MemoryError) as error:
        sender.send((type(error), str(error)))
    except KeyboardInterrupt:
        pass  # The checker has it too.


def _error(kind: type[Exception], message: str) -> Exception:
    """With just that message, whatever the kind's own arguments are."""
    error = kind.__new__(kind)
    error.args = (message,)
    return error


@contextlib.contextmanager
def _imported(folder: Path) -> Iterator[dict[str, Any]]:
    """The program's names. Its folder is a package meanwhile, so that it can import the kit."""
    spec = ModuleSpec(_PACKAGE, None, is_package=True)
    spec.submodule_search_locations = [str(folder.absolute())]
    sys.modules[_PACKAGE] = module_from_spec(spec)
    sys.modules[f"{_PACKAGE}.program"] = program = module_from_spec(ModuleSpec(f"{_PACKAGE}.program", None))
    program.__file__ = str(folder.absolute() / PROGRAM)
    try:
        exec(compile(read_text(folder / PROGRAM), program.__file__, "exec"), vars(program))
        yield vars(program)
    finally:
        for name in [each for each in sys.modules if each.partition(".")[0] == _PACKAGE]:
            del sys.modules[name]


@contextlib.contextmanager
def _located(folder: Path) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        line = _students_line(error, folder.absolute())
        place = f"{Path(line.file).name}:{line.number}: " if line else ""
        message = error.msg if isinstance(error, SyntaxError) and error.filename else str(error)
        if isinstance(error, errors.Error):
            kind = next(each for each in type(error).__mro__ if each.__module__ == errors.__name__)
            raise _error(kind, place + message) from None
        raise errors.InputError(f"{place}{type(error).__name__}: {message}".removesuffix(": ")) from None


def _students_line(error: BaseException, folder: Path) -> Line | None:
    """The program's own line says more than that of the kit which it called."""
    if isinstance(error, SyntaxError) and error.filename:
        return Line(error.filename, error.lineno) if Path(error.filename).parent == folder else None
    in_program = failing_line(error, lambda file: file == folder / PROGRAM)
    return in_program or failing_line(error, lambda file: file.parent == folder)


@contextlib.contextmanager
def _unlogged() -> Iterator[None]:
    """The verdict has the stale reads, so they need not be logged too."""
    logger = logging.getLogger("vkemu")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def _reporting(device: vk.Device, path: Path | None, folder: Path) -> contextlib.AbstractContextManager[object]:
    if path is None:
        return contextlib.nullcontext()
    from vkemu.tools.report.live import FrameReport

    return FrameReport(device, path, title=folder.absolute().name)


def _read(device: vk.Device, image: object) -> NDArray[np.uint8] | None:
    """From whichever layout the program left it in."""
    if not isinstance(image, vk.Image) or image.device is not device:
        raise errors.ExpectationError("`draw` must return its picture, as an Image of the device that it was given.")
    if (
        image.format is not vk.Format.R8G8B8A8_UNORM
        or image.samples != 1
        or vk.ImageUsage.TRANSFER_SRC not in image.usage
    ):
        raise errors.ExpectationError(f"`draw` returned {image}, but the picture must come from the kit's `new_image`.")
    layout = next((each for each, parts in image._layouts.items() if parts & 1), vk.ImageLayout.UNDEFINED)
    if layout is vk.ImageLayout.UNDEFINED:
        return None
    width, height = image.size[:2]
    rows = device.create_buffer(size=4 * width * height, usage=vk.BufferUsage.TRANSFER_DST, label="read-back")
    with device.create_command_buffer(label="the checker's read-back").record() as commands:
        commands.pipeline_barrier(
            vk.ImageBarrier(image, old_layout=layout, new_layout=vk.ImageLayout.TRANSFER_SRC_OPTIMAL)
        )
        commands.copy_image_to_buffer(image, rows, layer_count=1)
        commands.pipeline_barrier(vk.MemoryBarrier(dst_stage=vk.PipelineStage.HOST, dst_access=vk.Access.HOST_READ))
    device.queue.submit(commands).wait()
    return rows.read(np.uint8).reshape(height, width, 4)
