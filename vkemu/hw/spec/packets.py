"""The packets that the command processor reads from the ring and from indirect buffers."""

from collections.abc import Iterator
from typing import Annotated

from vkemu.hw.spec import transfer_packets as transfer_packets
from vkemu.hw.spec.layout import F32, I32, I64, U8, U16, U32, Address, Bits
from vkemu.hw.spec.limits import MAX_COLOR_TARGETS
from vkemu.hw.spec.packet import PACKETS, Header, Packet
from vkemu.hw.spec.state import (
    BlendState,
    BufferRange,
    DepthState,
    Rectangle,
    Target,
    Topology,
    VertexLayout,
    ViewportTransform,
)

USER_DATA_PACKET_WORDS = 16


class RunBuffer(Packet, opcode=0x01):
    """Run an indirect buffer in a context's address space, from cleared state. Then return to the ring."""

    page_table: Address
    address: Address
    length: I64


class SignalFence(Packet, opcode=0x02):
    """Wait for all earlier work, write a 64-bit value, and raise the fence interrupt."""

    address: Address
    value: I64


class SetShaders(Packet, opcode=0x10):
    """Point at two shader binaries. With `fragment` 0, a draw writes only depth."""

    vertex: Address
    fragment: Address


class SetVertexLayout(Packet, opcode=0x11):
    """Say how vertex fetch turns buffers into the vertex shader's inputs."""

    layout: VertexLayout


class SetRasterState(Packet, opcode=0x12):
    """Say how vertices form triangles, which of those to cull, and how to test their depth."""

    topology: Topology
    cull_front: U8
    cull_back: U8
    front_is_clockwise: U8
    depth: DepthState


class SetBlendState(Packet, opcode=0x13):
    """Say how each colour target takes the fragment shader's output."""

    targets: Annotated[list[BlendState], MAX_COLOR_TARGETS]
    constant: Annotated[list[F32], 4]


class SetViewport(Packet, opcode=0x14):
    """Map clip space to the window."""

    transform: ViewportTransform


class SetScissor(Packet, opcode=0x15):
    """Keep draws inside a rectangle."""

    rectangle: Rectangle


class SetVertexBuffer(Packet, opcode=0x16):
    """Bind one vertex buffer. Attributes that lie outside it read as zero."""

    slot: U32
    buffer: BufferRange


class SetIndexBuffer(Packet, opcode=0x17):
    """Bind the index buffer. Indices that lie outside it read as zero."""

    index_size: U32
    buffer: BufferRange


class SetUserData(Packet, opcode=0x18):
    """Write `count` of the words that shaders read with `load_user`."""

    first: U16
    count: U16
    words: Annotated[list[Bits], USER_DATA_PACKET_WORDS]


class SetComputeShader(Packet, opcode=0x19):
    """Point at the binary that dispatches run."""

    address: Address


class BeginPass(Packet, opcode=0x20):
    """Bind the attachments, and clear `area` of those that ask for it."""

    area: Rectangle
    colors: Annotated[list[Target], MAX_COLOR_TARGETS]
    depth: Target


class EndPass(Packet, opcode=0x21):
    """Finish the pass's draws and unbind its attachments."""


class Draw(Packet, opcode=0x22):
    """Draw `count` vertices or indices from `first` on, once for each instance."""

    indexed: U32
    count: U32
    first: U32
    vertex_offset: I32
    instance_count: U32
    first_instance: U32


class WaitIdle(Packet, opcode=0x23):
    """Read no further packet until all earlier work has reached memory."""


class Dispatch(Packet, opcode=0x24):
    """Run workgroups. Unless `indirect` is 0, their three counts are read from that address."""

    indirect: Address
    groups: Annotated[list[U32], 3]


def parse(data: bytes) -> Iterator[Packet]:
    """Decode a stream of packets. Raises ValueError, with the offset, at the first bad one."""
    offset = 0
    while offset < len(data):
        header = Header.decode(data, offset)
        kind = PACKETS.get(header.opcode)
        if kind is None or header.size != kind.SIZE:
            raise ValueError(f"byte {offset}: no packet has opcode {header.opcode:#x} and size {header.size}")
        yield kind.decode(data, offset)
        offset += kind.SIZE
