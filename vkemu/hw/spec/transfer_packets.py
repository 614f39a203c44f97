"""The packets that the command processor hands to the copy unit."""

from vkemu.hw.spec.layout import I64, U32, Address
from vkemu.hw.spec.packet import Packet
from vkemu.hw.spec.state import Rectangle, Surface


class CopyBuffer(Packet, opcode=0x40):
    """Copy bytes."""

    source: Address
    destination: Address
    length: I64


class CopySurface(Packet, opcode=0x41):
    """Copy a rectangle between a tiled surface and rows of texels, in either direction."""

    surface: Surface
    rectangle: Rectangle
    linear: Address
    row_pitch: U32
    to_surface: U32
