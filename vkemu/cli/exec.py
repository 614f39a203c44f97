"""`vkemu exec`"""

import os
import re
import shutil
import sys
from pathlib import Path
from typing import Any

import click

from vkemu.cli.options import device_options
from vkemu.errors import InputError, UnsupportedError
from vkemu.files import check_png_path
from vkemu.tools.frame_files import within_folder


def _parse_frames(context: click.Context, parameter: click.Parameter, text: str | None) -> range | None:
    if text is None:
        return None
    from vkemu.tools.programs.plan import NO_END

    if match := re.fullmatch(r"\s*([0-9]{1,12})\s*", text):
        return range(int(match[1]), int(match[1]) + 1)
    if not (match := re.fullmatch(r"\s*([0-9]{0,12})\s*:\s*([0-9]{0,12})\s*", text)):
        raise click.BadParameter(f"{text!r} is not A:B or one frame's number. 2:5 means frames 2, 3 and 4.")
    if not (frames := range(int(match[1] or 0), int(match[2] or NO_END))):
        raise click.BadParameter(f"{text!r} has no frames, as B is left out. 2:5 means frames 2, 3 and 4.")
    return frames


def _find(program: str) -> str:
    if path := shutil.which(program):
        return path
    if os.sep in program:
        reason = "it is not an executable file" if os.path.exists(program) else "there is no such file"
    elif os.path.isfile(program):
        reason = f"it is not on the PATH. Did you mean ./{program}?"
    else:
        reason = "it is not on the PATH"
    raise InputError(f"cannot run {program}: {reason}")


@click.command("exec", context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, metavar="-- PROGRAM [ARG...]")
@click.option(
    "-o",
    "--output",
    metavar="FILE.png",
    help="Save the last presented frame; or each one, to a folder or a name such as frame%04d.png.",
)
@click.option(
    "--frames",
    metavar="A:B",
    callback=_parse_frames,
    help="Time, report, count, trace and save only frames A to B-1, counted from 0. The rest run in fast mode.",
)
@device_options
def exec_program(command: tuple[str, ...], output: str | None, frames: range | None, **options: Any) -> None:
    """Run a Vulkan program, unchanged, with vkemu as its driver. The exit status is the program's."""
    if sys.platform != "linux":
        raise UnsupportedError("`vkemu exec` on systems other than Linux")
    from vkemu.icd.manifest import environment
    from vkemu.tools.devices import DeviceOptions
    from vkemu.tools.programs import launch, plan

    path = _find(command[0])
    if output is not None:
        output = within_folder(output)
        check_png_path(output or ".")
    devices = DeviceOptions(**options, title=os.path.basename(command[0]))
    devices.check_outputs({"the program": path, "-o": output})
    devices.check()
    launch.launch(path, command, plan.Plan(devices, frames, Path(output) if output else None), environment())
