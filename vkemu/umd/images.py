"""Where an image's mip levels lie in its memory."""

from dataclasses import dataclass

from vkemu.hw.spec.descriptors import Shape
from vkemu.hw.spec.formats import LAYOUTS, TexelFormat
from vkemu.hw.spec.state import Surface
from vkemu.hw.spec.tiling import padded_texels

IMAGE_ALIGNMENT = 256


@dataclass(frozen=True)
class MipChain:
    format: TexelFormat
    width: int
    height: int
    slices: int  # The depth of a volume, or the layers of an array.
    shape: Shape
    levels: int

    def extent(self, level: int) -> tuple[int, int, int]:
        slices = max(self.slices >> level, 1) if self.shape is Shape.VOLUME else self.slices
        return max(self.width >> level, 1), max(self.height >> level, 1), slices

    def offset(self, level: int) -> int:
        """The bytes before a level. For the level after the last, that is the size of the image."""
        return sum(self._slice_size(each) * self.extent(each)[2] for each in range(level))

    def surface(self, address: int, level: int, slice: int = 0) -> Surface:
        width, height, _ = self.extent(level)
        address += self.offset(level) + slice * self._slice_size(level)
        return Surface(address=address, width=width, height=height, format=self.format)

    def _slice_size(self, level: int) -> int:
        return int(padded_texels(*self.extent(level)[:2])) * LAYOUTS[self.format].size
