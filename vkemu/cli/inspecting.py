"""The syntax of `--pixel` and `--wave`."""

import re
from typing import Any

import click

from vkemu.errors import ValidationError
from vkemu.tools.inspecting import WaveOption

_NUMBERS = "command", "number", "fragment", "lane"
_EXAMPLES = "such as vertex,command=12,number=3 or fragment=last,as=float"


def parse_pixel(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    from vkemu.hw.spec.limits import MAX_SURFACE_SIZE

    match = re.fullmatch(r"\s*([0-9]{1,5})\s*,\s*([0-9]{1,5})\s*", text)
    if not match or max(map(int, match.groups())) >= MAX_SURFACE_SIZE:
        raise click.BadParameter(f"{text!r} is not X,Y with each from 0 to {MAX_SURFACE_SIZE - 1}, such as 640,360.")
    return int(match[1]), int(match[2])


def parse_wave(context: click.Context, parameter: click.Parameter, text: str | None) -> WaveOption | None:
    if text is None:
        return None
    from vkemu.hw.spec.wave_log import WaveChoice, check_view

    given: dict[str, Any] = {}
    for part in text.lower().split(","):
        key, _, value = (each.strip() for each in part.rpartition("="))
        key = key or "stage"
        if key not in ("stage", "as", *_NUMBERS) or key in given:
            raise click.BadParameter(f"cannot take {part!r}. Give a stage or a fragment, {_EXAMPLES}.")
        if key in _NUMBERS and not (re.fullmatch(r"#?[0-9]{1,10}", value) or (key, value) == ("fragment", "last")):
            raise click.BadParameter(f"{key} must be a whole number, not {value!r}.")
        if key in _NUMBERS:
            given[key] = -1 if value == "last" else int(value.lstrip("#"))
        else:
            given[key] = value.replace("-", "_")
    lane, kind = given.pop("lane", None), given.pop("as", "auto")
    try:
        check_view(lane or 0, kind)
        return WaveOption(WaveChoice(**given), lane, kind)
    except ValidationError as error:
        raise click.BadParameter(str(error).removeprefix("WaveChoice: ")) from None
