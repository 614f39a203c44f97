"""Where an animation's frames go: the last to a PNG, each to a numbered PNG, or all to a GIF."""

import io
import os
import re
from itertools import pairwise
from pathlib import Path
from typing import Any

from vkemu.errors import InputError
from vkemu.files import check_png_path, check_writable, write_png, write_whole
from vkemu.wording import plural

FRAMES_PER_SECOND = 30
_FRAME_NUMBER = re.compile(r"%(0[1-9]d|d(?![A-Za-z]))")  # 50%darker.png is one picture.
_MAX_GIF_PIXELS = 1 << 31  # Its frames are held, at a byte for each pixel, until the last has come.


def within_folder(path: str) -> str:
    """A folder stands for numbered files in it."""
    return os.path.join(path, "frame%04d.png") if os.path.isdir(path) else path


def is_numbered(pattern: Path) -> bool:
    return bool(_FRAME_NUMBER.search(pattern.name))


def frame_path(pattern: Path, frame: int) -> Path:
    return pattern.with_name(_FRAME_NUMBER.sub(lambda match: match[0] % frame, pattern.name))


class FrameFiles:
    def __init__(self, path: str) -> None:
        path = within_folder(path)
        self.path, self._is_gif = Path(path), Path(path).suffix.lower() == ".gif"
        (check_writable if self._is_gif else check_png_path)(path or ".")
        self.takes_all = self._is_gif or is_numbered(self.path)
        self._count, self._held = 0, list[Any]()

    def check_room(self, frames: int, size: tuple[int, int]) -> None:
        if self._is_gif and frames * size[0] * size[1] > _MAX_GIF_PIXELS:
            raise InputError(
                f"{frames} frames of {size[0]}x{size[1]} are too many for a GIF. "
                "Make fewer or smaller ones, or write numbered PNGs, as with -o frame%04d.png"
            )

    def add(self, pixels: Any) -> None:
        """Rows of RGBA bytes. Unless it `takes_all`, give it only the last frame."""
        if self._is_gif:
            self._held.append(self._with_palette(pixels))
        else:
            write_png(frame_path(self.path, self._count), pixels)
        self._count += 1

    def finish(self) -> str:
        """Returns what was written."""
        if self._held:
            ends = [10 * round(100 * frame / FRAMES_PER_SECOND) for frame in range(self._count + 1)]  # In hundredths.
            durations, encoded = [end - start for start, end in pairwise(ends)], io.BytesIO()
            self._held[0].save(encoded, "GIF", save_all=True, append_images=self._held[1:], duration=durations, loop=0)
            write_whole(self.path, encoded.getvalue())
        return f"{self._count} {plural('frame', self._count)} as {self.path}" if self.takes_all else str(self.path)

    def _with_palette(self, pixels: Any) -> Any:
        from PIL import Image

        picture = Image.fromarray(pixels).convert("RGB")
        if self._held and picture.size != self._held[0].size:  # The window was resized.
            picture = picture.resize(self._held[0].size)
        return picture.quantize(palette=picture.quantize())  # Only a given palette is dithered.
