"""Copies between buffers, and between a buffer and a tiled surface."""

from typing import Annotated

from vkemu.hw.jit.kernel import address_of, at, copy_bytes, kernel, share
from vkemu.hw.memory.port import has_faulted, read, write
from vkemu.hw.records.common import STAGING_BYTES
from vkemu.hw.records.graphics import CommandProcessor
from vkemu.hw.spec.layout import U32, Struct
from vkemu.hw.spec.packet import Header
from vkemu.hw.spec.tiling import TILE_SIZE, column_index, row_index
from vkemu.hw.spec.transfer_packets import CopyBuffer, CopySurface
from vkemu.hw.surfaces import element_size

share(column_index, row_index)

_STRIP_WIDTH = 256  # A row of tiles this wide, of the largest texels, fills half of the staging area.


class _Words(Struct):
    values: Annotated[list[U32], 0]


@kernel
def _copy_buffer(processor: CommandProcessor, packet: CopyBuffer) -> int:
    port, staging, done = processor.copy_port, address_of(processor.staging), 0
    while done < packet.length and not has_faulted(port):
        size = min(packet.length - done, STAGING_BYTES)
        read(port, packet.source + done, staging, size)
        if not has_faulted(port):
            write(port, packet.destination + done, staging, size)
        done += size
    processor.counters.copy_bytes += done
    return 1


@kernel
def _copy_strip(processor: CommandProcessor, packet: CopySurface, strip_x: int, strip_y: int) -> None:
    """Copy the part of the rectangle that lies in one short row of tiles."""
    port, surface, rectangle = processor.copy_port, packet.surface, packet.rectangle
    size, tiles = element_size(surface.format), address_of(processor.staging)
    line = tiles + STAGING_BYTES // 2
    left, right = max(strip_x, rectangle.left), min(strip_x + _STRIP_WIDTH, rectangle.right)
    strip = surface.address + (column_index(strip_x) + row_index(strip_y, surface.width)) * size
    strip_size = -(strip_x - right & -TILE_SIZE) * TILE_SIZE * size
    read(port, strip, tiles, strip_size)
    for y in range(max(strip_y, rectangle.top), min(strip_y + TILE_SIZE, rectangle.bottom)):
        linear = packet.linear + (y - rectangle.top) * packet.row_pitch + (left - rectangle.left) * size
        if packet.to_surface:
            read(port, linear, line, (right - left) * size)
        row = tiles + row_index(y - strip_y, 0) * size
        for x in range(left, right):
            in_tile, in_line = row + column_index(x - strip_x) * size, line + (x - left) * size
            destination, source = (in_tile, in_line) if packet.to_surface else (in_line, in_tile)
            if size == 4:
                at(destination, _Words).values[0] = at(source, _Words).values[0]
            else:
                copy_bytes(destination, source, size)
        if not packet.to_surface:
            write(port, linear, line, (right - left) * size)
        processor.counters.copy_bytes += (right - left) * size
    if packet.to_surface and not has_faulted(port):
        write(port, strip, tiles, strip_size)


@kernel
def _copy_surface(processor: CommandProcessor, packet: CopySurface) -> int:
    surface, rectangle = packet.surface, packet.rectangle
    is_inside = rectangle.left < rectangle.right <= surface.width and rectangle.bottom <= surface.height
    if not (is_inside and element_size(surface.format)):
        return 0
    for strip_y in range(rectangle.top & -TILE_SIZE, rectangle.bottom, TILE_SIZE):
        for strip_x in range(rectangle.left & -TILE_SIZE, rectangle.right, _STRIP_WIDTH):
            if not has_faulted(processor.copy_port):
                _copy_strip(processor, packet, strip_x, strip_y)
    return 1


def run_transfer(processor: CommandProcessor, packet: Header) -> int:
    """Returns 0 if the packet's values are illegal."""
    if packet.opcode == CopyBuffer.OPCODE:
        return _copy_buffer(processor, at(address_of(packet), CopyBuffer))
    return _copy_surface(processor, at(address_of(packet), CopySurface))
