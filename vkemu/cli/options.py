"""The options of every command that runs a device."""

import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from vkemu.cli.inspecting import parse_pixel, parse_wave
from vkemu.trace import LAYERS, TraceDepth

Command = Callable[..., Any]


def is_given(name: str) -> bool:
    """Whether the user gave that option of the running command, even if with its default value."""
    return click.get_current_context().get_parameter_source(name) is not click.core.ParameterSource.DEFAULT


def parse_size(context: click.Context, parameter: click.Parameter, text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*([0-9]{1,5})\s*[xX×]\s*([0-9]{1,5})\s*", text)  # noqa: RUF001 - people paste the sign
    from vkemu.hw.spec.limits import MAX_SURFACE_SIZE

    if not match or not all(1 <= int(side) <= MAX_SURFACE_SIZE for side in match.groups()):
        raise click.BadParameter(
            f"{text!r} is not WIDTHxHEIGHT with sides from 1 to {MAX_SURFACE_SIZE}, such as 1280x720."
        )
    return int(match[1]), int(match[2])


def setting_value(text: str) -> object:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return text


def _parse_settings(context: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]) -> dict[str, object]:
    """Each gets its key's own name, so that it overrides a demo's or a lab's value for that."""
    from vkemu.hw.spec.profile import checked_setting

    settings: dict[str, object] = {}
    for pair in pairs:
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not equals:
            raise click.BadParameter(f"{pair!r} is not KEY=VALUE. `vkemu info` lists the keys.")
        settings.update([checked_setting(key, setting_value(text))])
    return settings


def profile_options(command: Command) -> Command:
    gpu = click.option(
        "--gpu", default="desktop", show_default=True, metavar="NAME|FILE.toml", help="The GPU's profile."
    )
    settings = click.option(
        "--set",
        "settings",
        multiple=True,
        metavar="KEY=VALUE",
        callback=_parse_settings,
        help="Override a key of the profile.",
    )
    return gpu(settings(command))


pipeline_cache_option = click.option(
    "--pipeline-cache", type=Path, metavar="FOLDER", help="Where to keep compiled shaders."
)
target_env_option = click.option(
    "--target-env", metavar="ENV", help="The SPIR-V version for GLSL and SPIR-V assembly, such as spv1.4."
)


def _parse_layers(context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> list[str] | None:
    layers = [each.strip().lower() for text in texts for each in text.split(",")]
    if unknown := [each for each in layers if each not in LAYERS]:
        raise click.BadParameter(f"{unknown[0]!r} is not one of {', '.join(LAYERS)}.")
    return layers or None


def _parse_draw(context: click.Context, parameter: click.Parameter, text: str | None) -> int | str | None:
    return int(match[1]) if text and (match := re.fullmatch(r"#?([0-9]{1,10})", text)) else text


def device_options(command: Command) -> Command:
    for option in (
        click.option("--capture", type=Path, metavar="FILE", help="Write what the GPU was given, for `vkemu replay`."),
        click.option("--report", type=Path, metavar="FILE.html", help="Write a report on the frame, in timed mode."),
        click.option("--perfetto", type=Path, metavar="FILE", help="Write the trace for ui.perfetto.dev."),
        click.option(
            "--trace-depth",
            type=click.Choice([each.name.lower() for each in TraceDepth], case_sensitive=False),
            help="How far down to trace.  [default: pass]",
        ),
        click.option(
            "--trace-draw", metavar="ID|LABEL", callback=_parse_draw, help="Trace one command, or one debug label."
        ),
        click.option(
            "--trace-layers",
            multiple=True,
            metavar=",".join(LAYERS),
            callback=_parse_layers,
            help="Trace only these layers.",
        ),
        click.option(
            "--wave",
            metavar="CHOICE",
            callback=parse_wave,
            help="Print one wave's instructions: STAGE[,command=ID][,number=N] or fragment=N|last, "
            "then [,lane=N][,as=int|uint|float|hex]. Its frame is timed.",
        ),
        click.option("--pixel", metavar="X,Y", callback=parse_pixel, help="Print a pixel's history, in timed mode."),
        click.option("--trace", is_flag=True, help="Print what each layer does."),
        click.option("--counters", type=Path, metavar="FILE.json", help="Write the hardware's event counts."),
        click.option("--timed", is_flag=True, help="Model caches, overlap and cycles. A missing barrier then shows."),
        click.option("--no-validate", is_flag=True, help="Do not check API calls."),
        click.option(
            "--threads", type=click.IntRange(1, 256), metavar="N", help="Host threads to use.  [default: all cores]"
        ),
        pipeline_cache_option,
        profile_options,
    ):
        command = option(command)
    return command
