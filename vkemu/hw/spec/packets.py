"""The packets that the command processor reads from the ring and from indirect buffers."""

from collections.abc import Iterator
from typing import Annotated

from vkemu.hw.spec import sync_packets as sync_packets
from vkemu.hw.spec import transfer_packets as transfer_packets
from vkemu.hw.spec.formats import TexelFormat
from vkemu.hw.spec.layout import F32, I32, I64, U8, U16, U32, Address, Bits
from vkemu.hw.spec.limits import MAX_COLOR_TARGETS
from vkemu.hw.spec.packet import PACKETS, Header, Packet
from vkemu.hw.spec.rays import Table, TableRange
from vkemu.hw.spec.shader_stages import Amplification, Extras, Tessellation
from vkemu.hw.spec.shading_rates import RateCombiner
from vkemu.hw.spec.state import (
    Attachment,
    BlendState,
    BufferRange,
    DepthStencilState,
    Fill,
    Rectangle,
    Resolve,
    StencilValues,
    Surface,
    Topology,
    VertexLayout,
    ViewportTransform,
)

USER_DATA_PACKET_WORDS = 16


class SignalFence(Packet, opcode=0x01):
    """`SignalValue`, in the kernel's address space."""

    address: Address
    value: I64
    interrupt: U32 = 0
    ends_submission: U32 = 0


class WaitFence(Packet, opcode=0x02):
    """`WaitValue`, in the kernel's address space."""

    address: Address
    value: I64


class WriteEntries(Packet, opcode=0x03):
    """Write `count` page-table entries: `first`, `first` + `step`, and so on."""

    address: Address
    first: I64
    step: I64
    count: U16


class InvalidateTlbs(Packet, opcode=0x04):
    """Empty every TLB, and wait for the accesses that were using one."""


class ReleaseSpace(Packet, opcode=0x05):
    """Undo one write to the HOLD_SPACE register."""

    page_table: Address


class SetShaders(Packet, opcode=0x10):
    """Point at two shader binaries, and leave out every other stage. With `fragment` 0, a draw writes only depth."""

    vertex: Address
    fragment: Address


class SetVertexLayout(Packet, opcode=0x11):
    """Say how vertex fetch turns buffers into the vertex shader's inputs."""

    layout: VertexLayout


class SetRasterState(Packet, opcode=0x12):
    """Say how vertices form primitives, and which samples those cover. Lines are rectangles."""

    topology: Topology
    restart: U8  # An index of all ones ends a strip or a fan.
    discard: U8  # Stop after the vertex shader.
    cull_front: U8
    cull_back: U8
    front_is_clockwise: U8
    fill: Fill
    clamp_depth: U8  # To the viewport's range, in place of clipping.
    sample_mask: U8
    per_sample: U8  # Shade each sample, whether or not the shader asks for that.
    alpha_to_coverage: U8
    alpha_to_one: U8
    line_width: F32
    bias_constant: F32
    bias_slope: F32
    bias_clamp: F32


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


class SetDepthStencil(Packet, opcode=0x1A):
    """Say how to test and change depth and stencil."""

    state: DepthStencilState
    values: Annotated[list[StencilValues], 2]  # Front, then back.
    bounds: Annotated[list[F32], 2]


class SetQueries(Packet, opcode=0x1B):
    """Have later work add its passing samples to one 64-bit counter, and its `Statistic`s to eleven. 0 is neither."""

    occlusion: Address
    statistics: Address


class SetPredicate(Packet, opcode=0x1C):
    """Skip draws, dispatches and `ClearRectangle` if a 32-bit word is zero, or with `inverted` if not. 0 ends that."""

    address: Address
    inverted: U32


class CallBuffer(Packet, opcode=0x1D):
    """Run another buffer with the current state, and come back. It cannot call a third."""

    address: Address
    length: I64


class SetDispatchBase(Packet, opcode=0x1E):
    """Have dispatches number their workgroups from here on."""

    groups: Annotated[list[U32], 3]


class SetAttachment(Packet, opcode=0x1F):
    """Describe one attachment of the next pass."""

    index: U32
    attachment: Attachment


class BeginPass(Packet, opcode=0x20):
    """Start on attachments 0 to `count` - 1. Only a tiler heeds the tile's sides, which are 8, 16, 32 or 64."""

    area: Rectangle
    count: U16
    layers: U16
    view_mask: Bits  # Unless it is 0, only these layers are loaded and stored.
    tile_width: U8
    tile_height: U8


class EndPass(Packet, opcode=0x21):
    """Finish the pass's draws, and store its attachments."""


class Draw(Packet, opcode=0x22):
    """Draw `count` vertices or indices from `first` on, once for each instance."""

    indexed: U32
    count: U32
    first: U32
    vertex_offset: I32
    instance_count: U32
    first_instance: U32
    draw_index: U32


class WaitIdle(Packet, opcode=0x23):
    """`Drain` every stage, and then flush and invalidate every cache."""


class Dispatch(Packet, opcode=0x24):
    """Run workgroups. Unless `indirect` is 0, their three counts are read from that address."""

    indirect: Address
    groups: Annotated[list[U32], 3]


class BeginSubpass(Packet, opcode=0x25):
    """Say which attachments the next draws write. Each is its index plus 1, or 0 for none."""

    samples: U8
    colors: Annotated[list[U8], MAX_COLOR_TARGETS]
    depth: U8
    stencil: U8
    view_mask: Bits  # Unless it is 0, each draw runs once for each of these layers.


class DrawIndirect(Packet, opcode=0x26):
    """Make `count` draws from Vulkan's records in memory; fewer, if a word at `count_address` says so."""

    address: Address
    count_address: Address
    count: U32
    stride: U32
    indexed: U32


class ClearRectangle(Packet, opcode=0x27):
    """Fill part of an attachment, given by its index. With a view mask, that says the layers."""

    attachment: U8
    first_layer: U16
    layers: U16
    rectangle: Rectangle
    texel: Annotated[list[U8], 16]


class ResolveAttachment(Packet, opcode=0x28):
    """Combine one attachment's samples into another of the same format, over the area and the subpass's layers."""

    source: U8
    destination: U8
    mode: Resolve


class ExpandSurface(Packet, opcode=0x29):
    """Write out the compressed blocks of some slices, and zero their metadata. With `discard`, only zero it."""

    surface: Surface
    slices: U32
    discard: U32


class WriteValue(Packet, opcode=0x2A):
    """Outside a pass: write 64 bits once all earlier work has finished. Later work goes on meanwhile."""

    address: Address
    value: I64


class CopyValue(Packet, opcode=0x2B):
    """Outside a pass: copy up to 8 bytes, unless `condition` is the address of a 32-bit zero."""

    source: Address
    destination: Address
    condition: Address
    length: U32


class WaitValue(Packet, opcode=0x2C):
    """Stall the ring until the unsigned 64 bits at `address`, which cannot be in managed memory, reach `value`."""

    address: Address
    value: I64


class SignalValue(Packet, opcode=0x2D):
    """In a ring: drain every stage, flush every cache, raise 64 bits to `value`, and if asked interrupt."""

    address: Address
    value: I64
    interrupt: U32 = 0
    ends_submission: U32 = 0


class RunBuffer(Packet, opcode=0x2E):
    """In a ring: run an indirect buffer from cleared state. The first after a signal invalidates caches and TLBs."""

    address: Address
    length: I64


class TraceRays(Packet, opcode=0x2F):
    """Run the first table's shader for each launch id. Unless `indirect` is 0, the extent is read from there."""

    indirect: Address
    extent: Annotated[list[U32], 3]
    registers: U32  # Vector ones for each wave: what the largest shader and its payload need.
    recursion_depth: U32
    stack_bytes: U32  # For each lane.
    ray_flags: Bits  # Added to those of every ray that is traced.
    tables: Annotated[list[TableRange], len(Table)]


class SetStages(Packet, opcode=0x34):
    """`SetShaders`, with the other stages. Each that is 0 is absent. There is a vertex or a mesh shader, not both."""

    vertex: Address = 0
    control: Address = 0
    evaluation: Address = 0
    geometry: Address = 0
    task: Address = 0
    mesh: Address = 0
    fragment: Address = 0
    tessellation: Tessellation
    amplification: Amplification
    extras: Extras


class SetViewportAt(Packet, opcode=0x35):
    """Set a viewport and its scissor, from 1 on, and make it the last. `SetViewport` makes the first the last."""

    index: U32
    transform: ViewportTransform
    scissor: Rectangle


class SetShadingRate(Packet, opcode=0x36):
    """Have up to 4x4 pixels share one run of the fragment shader. The sides are two to these powers."""

    width_bits: U8
    height_bits: U8
    combiner: RateCombiner


class SetRateAttachment(Packet, opcode=0x37):
    """Take rates from an uncompressed R8_UINT surface, unless its address is 0. Outside it, they are 1x1."""

    surface: Surface = Surface(address=0, width=0, height=0, format=TexelFormat.NONE)
    layers: U16 = 0  # If it has only one, that serves every layer of the pass.
    texel_bits: U8 = 0  # A texel stands for a square of pixels, whose side is two to this power: 8, 16 or 32.


class DrawMeshTasks(Packet, opcode=0x38):
    """Run task workgroups, or mesh workgroups if there is no task shader."""

    groups: Annotated[list[U32], 3]


class DrawMeshTasksIndirect(Packet, opcode=0x39):
    """`DrawIndirect`, where each record is the three counts of `DrawMeshTasks`."""

    address: Address
    count_address: Address
    count: U32
    stride: U32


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
