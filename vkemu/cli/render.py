"""`vkemu render`"""

import itertools
import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vkemu.cli.playing import playback_for, playback_options
from vkemu.errors import InputError
from vkemu.tools.frame_files import frame_path, is_numbered
from vkemu.tools.playback import Playback, Stage

if TYPE_CHECKING:
    from vkemu import rhi

Prepare = Callable[["rhi.Renderer"], Stage]
_SHADER_SUFFIXES = ".frag", ".glsl", ".fs"
_MOST_NAMED = 8


@click.command()
@click.argument("file", type=Path)
@playback_options
def render(file: Path, **options: Any) -> None:
    """Draw a model (.gltf, .glb or .obj) or a Shadertoy shader (.frag) to a PNG, or show it in a window."""
    is_shader = file.suffix.lower() in _SHADER_SUFFIXES
    prepare, sources = _shader(file, options["window"]) if is_shader else _model(file)
    stem = file.stem.replace("%", "_")  # Or it could be taken for a frame's number.
    names = (Path(f"{stem}{'-render' * tries}.png") for tries in itertools.count())
    playback = playback_for(file.name, str(next(each for each in names if not _is_among(each, sources))), **options)
    for path in _outputs(playback, sources):
        if _is_among(path, sources):
            raise InputError(f"cannot write {path}: it is one of the files of {file}")
    playback.run(prepare)


def _shader(file: Path, reloads: bool) -> tuple[Prepare, set[Path]]:
    from vkemu.tools.shadertoy import ShaderFile, Toy

    shader = ShaderFile(file)
    return partial(Toy, file=shader, reloads=reloads), shader.files


def _model(file: Path) -> tuple[Prepare, set[Path]]:
    from vkemu.tools.models import READERS, load_model
    from vkemu.tools.models.viewer import Viewer

    if file.suffix.lower() not in READERS:
        raise InputError(
            f"cannot render {file}: its name must end in one of {', '.join([*READERS, *_SHADER_SUFFIXES])}"
        )
    model = load_model(file)
    if names := list(dict.fromkeys(model.passed_over)):
        more = f"; and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
        click.echo(f"{file}: passing over {'; '.join(names[:_MOST_NAMED])}{more}", err=True)
    return partial(Viewer, model=model), model.files


def _outputs(playback: Playback, sources: set[Path]) -> list[Path]:
    """Of numbered frames, only those whose numbers are in the name of a source."""
    paths = list(playback.devices.outputs.values())
    if playback.files and is_numbered(pattern := playback.files.path):
        numbers = {int(digits) for each in sources for digits in re.findall("[0-9]+", each.name)}
        return paths + [frame_path(pattern, each) for each in numbers]
    return [*paths, playback.files.path] if playback.files else paths


def _is_among(path: Path, sources: set[Path]) -> bool:
    return os.path.exists(path) and any(os.path.exists(each) and os.path.samefile(path, each) for each in sources)
