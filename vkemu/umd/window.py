"""Rectangles, and the packets for the viewport and the scissor."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from vkemu.hw.spec import packets
from vkemu.hw.spec.limits import MAX_SURFACE_SIZE
from vkemu.hw.spec.packet import Packet
from vkemu.hw.spec.state import Rectangle, ViewportTransform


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


EVERYWHERE = Rect(0, 0, MAX_SURFACE_SIZE, MAX_SURFACE_SIZE)


def rectangle(rect: Rect) -> Rectangle:
    edges = rect.x, rect.y, rect.x + rect.width, rect.y + rect.height
    left, top, right, bottom = (min(max(edge, 0), MAX_SURFACE_SIZE) for edge in edges)
    return Rectangle(left=left, top=top, right=right, bottom=bottom)


def window_packets(viewport: Viewport | None, scissor: Rect | None, area: Rect | None) -> Iterator[Packet]:
    """Both default to the pass's area. A secondary buffer does not know that, and keeps what its caller set.

    The hardware clips sideways only at its guard band, so the scissor must also keep draws in the viewport.
    """
    viewport = viewport or (area and Viewport(*area))
    if not (viewport or scissor):
        return
    both = rectangle(scissor or area or EVERYWHERE)
    if viewport:
        x, y, width, height, near, far = viewport
        scale, offset = [width / 2, height / 2, far - near], [x + width / 2, y + height / 2, near]
        yield packets.SetViewport(transform=ViewportTransform(scale=scale, offset=offset))
        left, right, top, bottom = (
            min(max(math.ceil(edge - 0.5), 0), MAX_SURFACE_SIZE)
            for edge in (*sorted((x, x + width)), *sorted((y, y + height)))
        )
        both = Rectangle(
            left=max(left, both.left),
            top=max(top, both.top),
            right=min(right, both.right),
            bottom=min(bottom, both.bottom),
        )
    yield packets.SetScissor(rectangle=both)
