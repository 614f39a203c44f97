"""Rectangles, and the packets for viewports and scissors."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from vkemu.hw.spec import packets
from vkemu.hw.spec.limits import MAX_SURFACE_SIZE
from vkemu.hw.spec.packet import Packet
from vkemu.hw.spec.state import Rectangle, ViewportTransform
from vkemu.umd.packet_stream import Encoded, encoded


class Rect(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    def contains(self, other: "Rect") -> bool:
        across = self.x <= other.x and other.x + other.width <= self.x + self.width
        return across and self.y <= other.y and other.y + other.height <= self.y + self.height


class Viewport(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    min_depth: float = 0.0
    max_depth: float = 1.0


class Window(NamedTuple):
    """Both are by index."""

    viewports: dict[int, Viewport]
    scissors: dict[int, Rect]


EVERYWHERE = Rect(0, 0, MAX_SURFACE_SIZE, MAX_SURFACE_SIZE)


def rectangle(rect: Rect) -> Rectangle:
    edges = rect.x, rect.y, rect.x + rect.width, rect.y + rect.height
    left, top, right, bottom = (min(max(edge, 0), MAX_SURFACE_SIZE) for edge in edges)
    return Rectangle(left=left, top=top, right=right, bottom=bottom)


@lru_cache(256)
def window_packets(viewport: Viewport | None, scissor: Rect | None, area: Rect | None) -> tuple[Encoded, ...]:
    """Both default to the pass's area. A secondary buffer does not know that, and keeps what its caller set."""
    viewport = viewport or (area and Viewport(*area))
    if not viewport:
        return (encoded(packets.SetScissor(rectangle=rectangle(scissor))),) if scissor else ()
    both = _within(viewport, scissor or area)
    return encoded(packets.SetViewport(transform=_transform(viewport))), encoded(packets.SetScissor(rectangle=both))


def further_window_packets(window: Window, area: Rect | None) -> Iterator[Packet]:
    """For the viewports after the first. In a secondary buffer, one that has not been set is empty."""
    for index in range(1, 1 + max([0, *window.viewports, *window.scissors])):
        viewport = window.viewports.get(index) or Viewport(*area or (0, 0, 0, 0))
        scissor = _within(viewport, window.scissors.get(index) or area)
        yield packets.SetViewportAt(index=index, transform=_transform(viewport), scissor=scissor)


def _transform(viewport: Viewport) -> ViewportTransform:
    x, y, width, height, near, far = viewport
    return ViewportTransform(scale=[width / 2, height / 2, far - near], offset=[x + width / 2, y + height / 2, near])


def _within(viewport: Viewport, scissor: Rect | None) -> Rectangle:
    """The hardware clips sideways only at its guard band, so the scissor must also keep draws in the viewport."""
    (x, y, width, height, _, _), given = viewport, rectangle(scissor or EVERYWHERE)
    left, right, top, bottom = (
        min(max(math.ceil(edge - 0.5), 0), MAX_SURFACE_SIZE)
        for edge in (*sorted((x, x + width)), *sorted((y, y + height)))
    )
    return Rectangle(
        left=max(left, given.left),
        top=max(top, given.top),
        right=min(right, given.right),
        bottom=min(bottom, given.bottom),
    )
