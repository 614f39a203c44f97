"""Turns one command buffer's commands into packets."""

import math
import struct
from collections.abc import Sequence
from typing import NamedTuple

from vkemu.hw.spec import formats, packets, transfer_packets
from vkemu.hw.spec.limits import MAX_SURFACE_SIZE
from vkemu.hw.spec.packet import Packet
from vkemu.hw.spec.packets import USER_DATA_PACKET_WORDS
from vkemu.hw.spec.state import Attachment, BufferRange, Load, Rectangle, Surface, ViewportTransform
from vkemu.umd.arena import Piece
from vkemu.umd.barriers import lower_barrier
from vkemu.umd.compiler.interface import FIRST_PUSH_CONSTANT_WORD
from vkemu.umd.driver import UserDriver
from vkemu.umd.pipeline import BakedPipeline
from vkemu.umd.vk import PipelineStage


class Rect(NamedTuple):
    x: int
    y: int
    width: int
    height: int


class Viewport(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    min_depth: float = 0.0
    max_depth: float = 1.0


class BoundAttachment(NamedTuple):
    surface: Surface
    clear: Sequence[float] | None  # RGBA, or depth in the first place.


class CommandEncoder:
    def __init__(self, driver: UserDriver) -> None:
        self._driver, self._stream = driver, bytearray()
        self.command = 0  # The id that the next packets carry.
        self._viewport: Viewport | None = None
        self._scissor: Rect | None = None
        self._area = Rect(0, 0, 0, 0)
        self._window_is_stale = True

    def emit(self, packet: Packet) -> None:
        data = bytearray(packet.encode())
        struct.pack_into("<I", data, Packet.FIELDS["command"][0], self.command)
        if tracer := self._driver.tracer:
            detail = f"+{len(self._stream):#x} {type(packet).__name__} {packet.describe()}"
            tracer.record("umd", "packet", detail, self.command)
        self._stream += data

    def finish(self) -> Piece:
        return self._driver.commands.store(self._stream)

    def bind_pipeline(self, pipeline: BakedPipeline) -> None:
        for packet in pipeline.packets:
            self.emit(packet)

    def bind_vertex_buffer(self, binding: int, address: int, size: int) -> None:
        self.emit(packets.SetVertexBuffer(slot=binding, buffer=_buffer_range(address, size)))

    def bind_index_buffer(self, address: int, size: int, index_size: int) -> None:
        self.emit(packets.SetIndexBuffer(index_size=index_size, buffer=_buffer_range(address, size)))

    def bind_descriptor_set(self, index: int, descriptors: Piece) -> None:
        self.emit(packets.SetUserData(first=index, count=1, words=[descriptors.address]))

    def push_constants(self, offset: int, data: bytes) -> None:
        words = list(struct.unpack(f"<{len(data) // 4}I", data))
        for start in range(0, len(words), USER_DATA_PACKET_WORDS):
            part = words[start : start + USER_DATA_PACKET_WORDS]
            self.emit(
                packets.SetUserData(first=FIRST_PUSH_CONSTANT_WORD + offset // 4 + start, count=len(part), words=part)
            )

    def set_viewport(self, viewport: Viewport) -> None:
        self._viewport, self._window_is_stale = viewport, True

    def set_scissor(self, scissor: Rect) -> None:
        self._scissor, self._window_is_stale = scissor, True

    def begin_pass(self, area: Rect, colors: Sequence[BoundAttachment], depth: BoundAttachment | None) -> None:
        self._area, self._window_is_stale = area, True
        planes = [*colors, *filter(None, [depth])]
        for index, plane in enumerate(planes):
            self.emit(packets.SetAttachment(index=index, attachment=_attachment(plane)))
        self.emit(
            packets.BeginPass(
                area=_rectangle(area), count=len(planes), layers=1, view_mask=0, tile_width=32, tile_height=32
            )
        )
        slots = list(range(1, len(colors) + 1))
        self.emit(
            packets.BeginSubpass(samples=1, colors=slots, depth=len(planes) * bool(depth), stencil=0, view_mask=0)
        )

    def end_pass(self) -> None:
        self.emit(packets.EndPass())

    def draw(self, count: int, first: int, instances: int, first_instance: int, vertex_offset: int | None) -> None:
        """With a `vertex_offset`, the draw is indexed."""
        if self._window_is_stale:
            self._emit_window()
        self.emit(
            packets.Draw(
                indexed=vertex_offset is not None,
                count=count,
                first=first,
                vertex_offset=vertex_offset or 0,
                instance_count=instances,
                first_instance=first_instance,
                draw_index=0,
            )
        )

    def dispatch(self, groups: Sequence[int] = (), indirect: int = 0) -> None:
        self.emit(packets.Dispatch(indirect=indirect, groups=list(groups)))

    def barrier(self, source: PipelineStage, destination: PipelineStage) -> None:
        for packet in lower_barrier(source, destination):
            self.emit(packet)

    def copy_buffer(self, source: int, destination: int, size: int) -> None:
        self.emit(transfer_packets.CopyBuffer(source=source, destination=destination, length=size))

    def copy_surface(self, surface: Surface, region: Rect, linear: int, row_pitch: int, *, to_surface: bool) -> None:
        rectangle = _rectangle(region)
        self.emit(
            transfer_packets.CopySurface(
                surface=surface, rectangle=rectangle, linear=linear, row_pitch=row_pitch, to_surface=to_surface
            )
        )

    def _emit_window(self) -> None:
        """The hardware clips sideways only at its guard band, so the scissor must also keep draws in the viewport."""
        x, y, width, height, near, far = self._viewport or Viewport(*self._area)
        scale, offset = [width / 2, height / 2, far - near], [x + width / 2, y + height / 2, near]
        self.emit(packets.SetViewport(transform=ViewportTransform(scale=scale, offset=offset)))
        scissor = _rectangle(self._scissor or self._area)
        left, right, top, bottom = (
            min(max(math.ceil(edge - 0.5), 0), MAX_SURFACE_SIZE)
            for edge in (*sorted((x, x + width)), *sorted((y, y + height)))
        )
        both = Rectangle(
            left=max(left, scissor.left),
            top=max(top, scissor.top),
            right=min(right, scissor.right),
            bottom=min(bottom, scissor.bottom),
        )
        self.emit(packets.SetScissor(rectangle=both))
        self._window_is_stale = False


def _buffer_range(address: int, size: int) -> BufferRange:
    return BufferRange(address=address, size=min(max(size, 0), 0xFFFFFFFF))


def _rectangle(rect: Rect) -> Rectangle:
    edges = rect.x, rect.y, rect.x + rect.width, rect.y + rect.height
    left, top, right, bottom = (min(max(edge, 0), MAX_SURFACE_SIZE) for edge in edges)
    return Rectangle(left=left, top=top, right=right, bottom=bottom)


def _attachment(attachment: BoundAttachment) -> Attachment:
    surface, clear = attachment
    texel = b"" if clear is None else formats.pack(surface.format, clear).tobytes()
    load = Load.LOAD if clear is None else Load.CLEAR
    return Attachment(surface=surface, samples=1, load=load, store=True, clear_texel=list(texel))
