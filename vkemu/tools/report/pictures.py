"""Encodes attachments and heat maps for the page, within a budget of bytes."""

import base64
import bisect
import io
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vkemu.errors import ValidationError
from vkemu.hw.spec.compression import BlockState
from vkemu.hw.spec.inspection import HeatMap, InspectedAttachment, InspectedLaunch, InspectedPass
from vkemu.tools.report.frame import Frame
from vkemu.tools.report.work import name_of
from vkemu.trace import LONGEST_NAME, printable

_BUDGET, _HEADLINE_BYTES, _LONGEST_SIDE = 4_500_000, 1_500_000, 1920  # Base 64 adds a third.
_MOST_PASSES = 120
_LEAST_TOP = 4  # So that a map of all ones does not look hot.
_STOPS = (12, 14, 24), (58, 28, 130), (176, 48, 124), (245, 125, 40), (252, 246, 170)
RAMP = np.stack(
    [np.interp(range(256), np.linspace(0, 255, len(_STOPS)), each) for each in zip(*_STOPS, strict=True)], -1
)
_BLOCKS = {"plain": (238, 138, 71), "cleared": (42, 50, 61), "constant": (77, 148, 232), "delta": (70, 181, 131)}
_KINDS = {"color": "colour", "depth": "depth attachment", "stencil": "stencil"}


class _Picture(NamedTuple):
    kind: str
    caption: str
    content: InspectedAttachment | HeatMap
    unit: str = ""


class Pictures:
    """`images` has each distinct one as a data URI. The others name them by their places there."""

    def __init__(self, frame: Frame) -> None:
        self._frame, self.images, self._addresses = frame, dict[str, int](), sorted(frame.resources)
        found = frame.inspection
        every: list[InspectedPass | InspectedLaunch] = [*found.passes, *found.launches] if found else []
        every.sort(key=lambda each: (each.ring, each.submission, each.command))
        shown = every if len(every) <= _MOST_PASSES else every[: _MOST_PASSES // 2] + every[-_MOST_PASSES // 2 :]
        self.left_out = len(every) - len(shown) + (found.dropped if found else 0)
        listed = [list(self._of(each)) for each in shown]
        self._bytes_left, self._count_left = _BUDGET, sum(map(len, listed))
        self.passes = [
            {
                "command": each.command,
                "name": name_of(frame, each.command) + ("" if each.is_complete else ", cut short"),
                "pictures": list(map(self._described, pictures)),
            }
            for each, pictures in zip(shown, listed, strict=True)
        ]

    @property
    def headline(self) -> str:
        """The picture that was given, or else the last pass's first colour attachment, or what that resolves to."""
        if self._frame.picture is not None:
            return _data_uri(checked_picture(self._frame.picture), _HEADLINE_BYTES)
        for drawn in reversed(self._frame.inspection.passes if self._frame.inspection else ()):
            colors = [each for each in drawn.attachments if each.name.startswith("color") and each.texels is not None]
            if colors:
                return _data_uri(min(colors, key=lambda each: each.samples).rgba8(), _HEADLINE_BYTES)
        return ""

    def _of(self, work: InspectedPass | InspectedLaunch) -> Iterator[_Picture]:
        maps = [("BVH steps", "", work.bvh_steps, "nodes")]
        if isinstance(work, InspectedPass):
            for each in work.attachments:
                if each.texels is not None:
                    yield _Picture(_KINDS[each.name.rstrip("0123456789")], self._caption(each), each)
            maps += [
                ("overdraw", "", work.overdraw, "fragments"),
                ("HiZ rejection", "", work.hiz_rejections, "primitives"),
                ("tile load", "", work.tile_cycles, "cycles"),
                *(("DCC state", self._label(each), each.compression, "") for each in work.attachments),
            ]
        yield from (
            _Picture(kind, caption, heat, unit) for kind, caption, heat, unit in maps if heat and heat.values.size
        )

    def _label(self, attachment: InspectedAttachment) -> str:
        at = bisect.bisect_right(self._addresses, attachment.address)
        return printable(self._frame.resources[self._addresses[at - 1]], LONGEST_NAME) if at else attachment.name

    def _caption(self, each: InspectedAttachment) -> str:
        samples = f", {each.samples} samples" if each.samples > 1 else ""
        caption = f"{self._label(each)}, {each.size[0]}x{each.size[1]}{samples}, {each.format.name}"
        return caption if each.is_stored else f"{caption}, never stored"

    def _described(self, picture: _Picture) -> dict[str, Any]:
        content, room = picture.content, self._bytes_left // self._count_left
        described: dict[str, Any] = {"kind": picture.kind, "caption": picture.caption, "unit": picture.unit}
        if isinstance(content, InspectedAttachment):
            uri, width = _data_uri(content.rgba8(), room), content.size[0]
        else:
            width = content.values.shape[1] * content.cell
            if picture.unit:
                described["top"] = top = max(int(content.values.max()), _LEAST_TOP)
                levels, palette = np.round(content.values * (255 / top)), RAMP
            else:
                levels, palette = np.minimum(content.values, BlockState.DELTA_1), np.array(list(_BLOCKS.values()))
                described |= {"names": list(_BLOCKS), "colors": css_colors(palette)}
            uri = _data_uri(levels.astype(np.uint8), room, palette)
        self._bytes_left, self._count_left = self._bytes_left - len(uri) * 3 // 4, self._count_left - 1
        return described | {"image": self.images.setdefault(uri, len(self.images)), "width": width}


def checked_picture(picture: object) -> NDArray[np.uint8]:
    if not (
        isinstance(picture, np.ndarray)
        and picture.dtype == np.uint8
        and picture.size
        and picture.shape[2:] in ((3,), (4,))
    ):
        raise ValidationError("FrameReport: picture must be an array of uint8, of shape (height, width, 3 or 4).")
    return picture


def css_colors(palette: NDArray[Any]) -> list[str]:
    return [f"#{bytes(each).hex()}" for each in palette.astype(np.uint8)]


def _data_uri(pixels: NDArray[np.uint8], room: int, palette: NDArray[Any] | None = None) -> str:
    """Whole and exact if that fits. Otherwise a picture turns lossy and then smaller, and a map keeps its peaks."""
    while True:
        if max(pixels.shape[:2]) <= _LONGEST_SIDE:
            image = Image.fromarray(pixels if palette is not None else pixels[..., :3])
            if palette is not None:
                image.putpalette(palette.astype(np.uint8).tobytes())
            for kind in ("png",) if palette is not None else ("png", "jpeg"):
                encoded = io.BytesIO()
                image.save(encoded, kind, quality=88, compress_level=3)
                if encoded.tell() <= room or max(pixels.shape[:2]) <= 32:
                    return f"data:image/{kind};base64,{base64.b64encode(encoded.getvalue()).decode()}"
        pixels = np.array(Image.fromarray(pixels).reduce(2)) if palette is None else _peaks(pixels)


def _peaks(levels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    for axis in (0, 1):
        levels = np.maximum.reduceat(levels, np.arange(0, levels.shape[axis], 2), axis)
    return levels
