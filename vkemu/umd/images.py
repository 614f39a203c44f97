"""Where an image's mip levels lie in its memory."""

from dataclasses import dataclass

from vkemu.hw.spec.formats import LAYOUTS, TexelFormat
from vkemu.hw.spec.state import Surface
from vkemu.hw.spec.tiling import padded_texels

IMAGE_ALIGNMENT = 256


@dataclass(frozen=True)
class MipChain:
    format: TexelFormat
    width: int
    height: int
    levels: int

    def extent(self, level: int) -> tuple[int, int]:
        return max(self.width >> level, 1), max(self.height >> level, 1)

    def offset(self, level: int) -> int:
        """The bytes before a level. For the level after the last, that is the size of the image."""
        return sum(padded_texels(*self.extent(each)) for each in range(level)) * LAYOUTS[self.format].size

    def surface(self, address: int, level: int) -> Surface:
        width, height = self.extent(level)
        return Surface(address=address + self.offset(level), width=width, height=height, format=self.format)
