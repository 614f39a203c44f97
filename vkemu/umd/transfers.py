"""Turns copies, blits, resolves and clears into packets for the copy unit."""

from collections.abc import Sequence
from typing import NamedTuple

from vkemu.hw.spec import formats, transfer_packets
from vkemu.hw.spec.descriptors import Filtering, ImageDescriptor, SamplerDescriptor, Shape, Tag, Wrap
from vkemu.hw.spec.formats import LAYOUTS, RAW_FORMATS, TexelFormat
from vkemu.hw.spec.state import Rectangle
from vkemu.hw.spec.transfer_packets import UPDATE_BYTES
from vkemu.umd.descriptors import describe_image
from vkemu.umd.encoder import CommandEncoder
from vkemu.umd.images import MipChain


class Box(NamedTuple):
    """In texels. Only a blit's sizes can be negative."""

    x: int
    y: int
    z: int
    width: int
    height: int
    depth: int

    def upright(self) -> "Box":
        corner = [min(start, start + size) for start, size in zip(self[:3], self[3:], strict=True)]
        return Box(*corner, *map(abs, self[3:]))

    def overlaps(self, other: "Box") -> bool:
        """Both are upright."""
        return all(-self[axis + 3] < self[axis] - other[axis] < other[axis + 3] for axis in range(3))


class Region(NamedTuple):
    """A box in one level of one plane. Unless the plane is a volume, z counts layers."""

    chain: MipChain
    address: int
    level: int
    box: Box

    @property
    def rectangle(self) -> Rectangle:
        """In blocks, if the format is compressed."""
        (x, y, _, width, height, _), side = self.box, LAYOUTS[self.chain.format].block_side
        return Rectangle(left=x // side, top=y // side, right=-(-(x + width) // side), bottom=-(-(y + height) // side))

    @property
    def slices(self) -> range:
        return range(self.box.z * self.chain.samples, (self.box.z + self.box.depth) * self.chain.samples)

    def describe(self, format: TexelFormat, shape: Shape = Shape.ARRAY) -> ImageDescriptor:
        slices = range(1) if shape is Shape.VOLUME else self.slices
        return describe_image(self.chain, self.address, format, shape, range(self.level, self.level + 1), slices)

    def describe_raw(self) -> ImageDescriptor:
        """Each sample is a layer, and each element is its bits."""
        descriptor = self.describe(RAW_FORMATS[LAYOUTS[self.chain.format].size])
        descriptor.samples = 1
        return descriptor


def copy_buffer(encoder: CommandEncoder, source: int, destination: int, size: int) -> None:
    encoder.emit(transfer_packets.CopyBuffer(source=source, destination=destination, length=size))


def fill_buffer(encoder: CommandEncoder, address: int, size: int, value: int) -> None:
    encoder.emit(transfer_packets.FillBuffer(address=address, length=size, value=value))


def update_buffer(encoder: CommandEncoder, address: int, data: bytes) -> None:
    """The data travels in the packets."""
    for start in range(0, len(data), UPDATE_BYTES):
        part = list(data[start : start + UPDATE_BYTES])
        encoder.emit(transfer_packets.UpdateBuffer(address=address + start, length=len(part), data=part))


def copy_rows(
    encoder: CommandEncoder, region: Region, linear: int, row_pitch: int, slice_pitch: int, *, to_image: bool
) -> None:
    """Between an image, and rows of its elements at the address `linear`."""
    if region.chain.is_linear:
        _copy_linear_rows(encoder, region, linear, row_pitch, to_image=to_image)
        return
    for index, slice in enumerate(region.slices):
        surface = region.chain.surface(region.address, region.level, slice)
        surface.compressed = region.chain.is_copied_compressed and not to_image
        encoder.emit(
            transfer_packets.CopySurface(
                surface=surface,
                rectangle=region.rectangle,
                linear=linear + index * slice_pitch,
                row_pitch=row_pitch,
                to_surface=to_image,
            )
        )


def _copy_linear_rows(encoder: CommandEncoder, region: Region, linear: int, row_pitch: int, *, to_image: bool) -> None:
    """Both sides are plain bytes. Rows with no gaps between them go as one."""
    box, own_pitch, texel = region.box, region.chain.row_pitch, LAYOUTS[region.chain.format].size
    start, length, rows = region.address + box.y * own_pitch + box.x * texel, box.width * texel, box.height
    if length == own_pitch == row_pitch:
        length, rows = length * rows, 1
    for row in range(rows):
        in_image, in_buffer = start + row * own_pitch, linear + row * row_pitch
        source, destination = (in_buffer, in_image) if to_image else (in_image, in_buffer)
        copy_buffer(encoder, source, destination, length)


def clear(encoder: CommandEncoder, region: Region, color: Sequence[float]) -> None:
    """The whole of each of the region's slices."""
    texel = list(formats.pack(region.chain.format, color).tobytes())
    for slice in region.slices:
        surface = region.chain.surface(region.address, region.level, slice)
        encoder.emit(transfer_packets.ClearSurface(surface=surface, texel=texel))


def copy_image(encoder: CommandEncoder, source: Region, destination: Region, *, resolve: bool) -> None:
    """Integers have no mean, so they resolve to sample 0."""
    averaged = source.chain.samples if resolve and not LAYOUTS[source.chain.format].is_integer else 1
    read, written = (
        each.describe(each.chain.format) if resolve else each.describe_raw() for each in (source, destination)
    )
    encoder.emit(
        transfer_packets.CopyImage(
            source=read,
            destination=written,
            rectangle=destination.rectangle,
            source_x=source.rectangle.left,
            source_y=source.rectangle.top,
            samples=averaged,
        )
    )


def blit_image(encoder: CommandEncoder, source: Region, destination: Region, *, linear: bool) -> None:
    step = [read / written for read, written in zip(source.box[3:], destination.box[3:], strict=True)]
    # The hardware always writes forwards. Where the destination runs backwards, start at the source's far end.
    origin = [
        float(start + size if written < 0 else start)
        for start, size, written in zip(source.box[:3], source.box[3:], destination.box[3:], strict=True)
    ]
    if not source.chain.is_volume:
        origin[2], step[2] = -0.5, 1.0  # Layers are at whole numbers, from the descriptor's first.
    source, destination = (each._replace(box=each.box.upright()) for each in (source, destination))
    edges = [Wrap.CLAMP_TO_EDGE] * 3
    filtering = Filtering(magnify_linear=linear, minify_linear=linear, mip_linear=0, wrap=edges, unnormalised=1)
    encoder.emit(
        transfer_packets.BlitImage(
            source=source.describe(source.chain.format, Shape.VOLUME if source.chain.is_volume else Shape.ARRAY),
            sampler=SamplerDescriptor(tag=Tag.SAMPLER, filtering=filtering),
            destination=destination.describe(destination.chain.format),
            rectangle=destination.rectangle,
            origin=origin,
            step=step,
        )
    )
