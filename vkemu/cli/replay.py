"""`vkemu replay`"""

from contextlib import ExitStack
from typing import Any

import click

from vkemu.cli.options import device_options, is_given
from vkemu.errors import InputError
from vkemu.files import check_png_path, write_png
from vkemu.tools.devices import DeviceOptions, announcing
from vkemu.tools.inspecting import printed, request_for, view_of
from vkemu.wording import plural

_SENSELESS = {
    "no_validate": "--no-validate: a replay makes no API calls",
    "pipeline_cache": "--pipeline-cache: a capture's shaders are compiled already",
    "capture": "--capture: it would be the same file",
}
time_limit_option = click.option(
    "--time-limit",
    type=click.FloatRange(0, min_open=True),
    default=600,
    show_default=True,
    metavar="SECONDS",
    help="Give up on a submission that takes the host this long.",
)


def chosen_gpu(gpu: str) -> str | None:
    """A capture has its own, so the default does not count."""
    return gpu if is_given("gpu") else None


def fit_help_to_captures(command: click.Command) -> click.Command:
    for option in (each for each in command.params if isinstance(each, click.Option)):
        option.hidden = option.name in _SENSELESS
        if option.name == "gpu":
            option.help, option.show_default = "The GPU's profile.  [default: the captured one]", False
    return command


@fit_help_to_captures
@click.command()
@click.argument("path", metavar="CAPTURE")
@click.option("-o", "--output", metavar="FILE.png", help="Where to write the picture.")
@time_limit_option
@device_options
def replay(path: str, output: str | None, time_limit: float, **options: Any) -> None:
    """Run a capture on the hardware alone, with no driver."""
    from vkemu.capture.file import read_capture
    from vkemu.tools.replay.replayer import Replay
    from vkemu.tools.replay.settings import replay_profile
    from vkemu.tools.report.replayed import reporting

    for name, objection in _SENSELESS.items():
        if options[name]:
            raise InputError(f"replay does not take {objection}")
    devices = DeviceOptions(**options)
    devices.timed |= devices.watches
    if devices.trace_layers and "hw" not in devices.trace_layers:
        raise InputError("--trace-layers: a replay has only the hw layer")
    if output is not None:
        check_png_path(output or ".")
    devices.check_outputs({"the capture": path, "the picture": output})
    capture = read_capture(path)
    profile = replay_profile(capture.profile, chosen_gpu(devices.gpu), devices.settings)
    with devices, devices.tracing() as tracer:
        run = Replay(
            capture, profile, timed=devices.timed, threads=devices.threads, tracer=tracer, time_limit=time_limit
        )
        with ExitStack() as stack:
            if devices.watches:
                request = request_for(devices.pixel, devices.wave, for_report=bool(devices.report))
                if devices.report:
                    stack.enter_context(announcing(devices.report))
                inspecting = (
                    reporting(run, request, devices.report, path, view_of(devices.wave))
                    if devices.report
                    else run.gpu.inspect(request)
                )
                labels = {command: name.path for command, name in run.names.items()}
                stack.enter_context(printed(inspecting, devices.wave, labels))
            run.run()
        devices.count(run.counters)
        cycles = f" in {run.counters['cycles']:,} cycles" if devices.timed else ""
        click.echo(f"replayed {len(run.submissions):,} {plural('submission', len(run.submissions))}{cycles}")
        if output:
            if (pixels := run.picture()) is None:
                raise InputError(f"{path} has no picture: no image was marked, and no pass drew to a colour attachment")
            write_png(output, pixels)
            click.echo(f"wrote {output} ({pixels.shape[1]}x{pixels.shape[0]})", err=True)
