"""Where an image's texels are, and the texture unit's operations that do not filter."""

from typing import NamedTuple

from vkemu.hw.jit.lanes import BOOL, I32, I64, U32, Value
from vkemu.hw.jit.routine import Routine, gather
from vkemu.hw.memory import texels
from vkemu.hw.memory.window import Window
from vkemu.hw.records.shader_core import ShaderCore, TextureEntry, TextureKey
from vkemu.hw.spec.descriptors import Shape
from vkemu.hw.spec.formats import LAYOUTS
from vkemu.hw.spec.immediates import NO_ADDRESS, Texture
from vkemu.hw.spec.limits import WAVE_LANES
from vkemu.hw.spec.tiling import column_index, padded_texels, row_index


class Level(NamedTuple):
    """One mip level for each lane. A texel's byte offset is the sum of its column's, its row's and its slice's."""

    width: Value
    height: Value
    slices: Value
    start: Value
    texel_size: int

    def column(self, x: Value) -> Value:
        offset: Value = column_index(x) * self.texel_size
        return offset

    def row(self, y: Value) -> Value:
        offset: Value = row_index(y, self.width) * self.texel_size + self.start
        return offset

    def slice(self, z: Value) -> Value:
        offset: Value = z * padded_texels(self.width, self.height) * self.texel_size
        return offset


class ImageRoutine:
    """`routine(core, entry, lanes)` takes its arguments from `core.operands`, and leaves its results there."""

    def __init__(self, key: TextureKey) -> None:
        self.key, self.layout = key, LAYOUTS[key.format]
        self.routine = Routine(ShaderCore, TextureEntry, int)
        self.core, self.entry, lanes = self.routine.arguments
        self.active = lanes.to(U32).view(BOOL)
        self.window = Window(self.routine, self.core.port, self.core, self.entry.address, self.entry.span)

    def operand(self, index: int) -> Value:
        value: Value = self.core.operands[index].lanes.vector().view(I32)
        return value

    def write(self, results: list[Value]) -> None:
        for index, result in enumerate(results):
            self.core.operands[index].lanes.assign(result.spread(WAVE_LANES))

    def level(self, number: Value) -> Level:
        """The numbers must be those of levels that exist."""
        entry = self.entry
        start = self.routine.variable(entry.level_offsets[number.lane(0)].spread(WAVE_LANES))
        with self.routine.when(number.differs(number.lane(0)).any()):
            start.set(gather(entry.level_offsets.host, number * 4, I32))
        width, height, depth = ((side >> number).maximum(1) for side in (entry.width, entry.height, entry.slices))
        slices = depth if self.key.shape is Shape.VOLUME else entry.slices.spread(WAVE_LANES)
        return Level(width, height, slices, start.get(), self.layout.size)


def generate_unfiltered(key: TextureKey) -> str:
    """Outside the image, a load gives zeros and a store does nothing."""
    unit, operation = ImageRoutine(key), Texture(key.operation)
    layout, last_level = unit.layout, unit.entry.last_level
    number = {Texture.LOAD: unit.operand(3), Texture.SIZE: unit.operand(0)}.get(
        operation, unit.routine.constant(0, I32, WAVE_LANES)
    )
    level = unit.level(number.clamp(0, last_level))
    if operation is Texture.SIZE:
        unit.write([level.width, level.height, level.slices, last_level + 1])
        return unit.routine.finish()

    x, y, z = (unit.operand(index) for index in range(3))
    inside = unit.active
    for coordinate, side in ((x, level.width), (y, level.height), (z, level.slices), (number, last_level + 1)):
        inside &= coordinate.view(U32) < side.view(U32)
    offsets = x * layout.size if key.shape is Shape.BUFFER else level.column(x) + level.row(y) + level.slice(z)
    if operation is Texture.LOAD:
        unit.write(texels.unpack(layout, unit.window.gather(offsets, layout.size, inside)))
    elif operation is Texture.STORE:
        color = [unit.operand(3 + component) for component in range(4)]
        unit.window.scatter(offsets, layout.size, texels.pack(layout, color), inside)
    else:
        address = inside.select(unit.entry.address + offsets.to(I64), NO_ADDRESS)
        unit.write([address.to(U32), (address >> 32).to(U32)])
    return unit.routine.finish()
