"""Where an image's texels are, and the texture unit's operations that do not filter."""

import operator
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, reduce
from itertools import chain
from typing import NamedTuple

from vkemu.hw.jit.lanes import BOOL, I32, I64, U32, Value
from vkemu.hw.jit.lines import tabulated
from vkemu.hw.jit.routine import Routine, gather
from vkemu.hw.memory import texels
from vkemu.hw.memory.window import Window
from vkemu.hw.records.deltas import SURFACE_CACHE_BLOCKS
from vkemu.hw.records.pixels import REGION_SIZE
from vkemu.hw.records.shader_core import ShaderCore, TextureEntry, TextureKey
from vkemu.hw.shader.block_cache import read_compressed
from vkemu.hw.shader.block_map import COLUMNS, BlockMap
from vkemu.hw.shader.patches import Patches, load_texels, suits_patches
from vkemu.hw.spec.compression import BLOCK_TEXELS, CLEAR_TEXEL_BYTES, STATE_MASK, BlockState, slice_bytes
from vkemu.hw.spec.descriptors import Shape, Swizzle
from vkemu.hw.spec.formats import BLOCK_SIDE, LAYOUTS
from vkemu.hw.spec.immediates import NO_ADDRESS, Texture
from vkemu.hw.spec.limits import WAVE_LANES
from vkemu.hw.spec.tiling import TILE_SIZE, column_index, padded_texels, row_index, row_texels


class Level(NamedTuple):
    """One mip level for each lane."""

    number: Value
    width: Value
    height: Value
    slices: Value
    start: Value


class Place(NamedTuple):
    """One texel for each lane."""

    x: Value
    y: Value
    slice: Value | None = None


class Block(NamedTuple):
    """For each lane, the offsets of an 8x8 block, of its entry in the metadata, and of its slice's clear texel."""

    start: Value
    entry: Value
    clear_texel: Value


class ImageRoutine:
    """`routine(core, entry, lanes)` takes its arguments from `core.operands`, and leaves its results there."""

    def __init__(self, key: TextureKey) -> None:
        self.key, self.layout = key, LAYOUTS[key.format]
        if self.layout.is_compressed and key.shape in (Shape.BUFFER, Shape.LINEAR):
            raise ValueError("a texel buffer or a linear image cannot be compressed")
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

    def swizzled(self, color: list[Value]) -> list[Value]:
        sources = [*color, color[0].match(0)[1], color[0].match(1)[1]]
        return [sources[Swizzle(each)] for each in self.key.swizzle]

    def level(self, number: Value) -> Level:
        """The numbers must be those of levels that exist."""
        entry = self.entry
        if self.key.has_one_level:
            sides = (
                each.spread(WAVE_LANES) for each in (entry.width, entry.height, entry.slices, entry.level_offsets[0])
            )
            return Level(number & 0, *sides)
        start = self.routine.variable(entry.level_offsets[number.lane(0)].spread(WAVE_LANES))
        with self.routine.when(number.differs(number.lane(0)).any()):
            start.set(gather(entry.level_offsets.host, number * 4, I32))
        width, height, depth = ((side >> number).maximum(1) for side in (entry.width, entry.height, entry.slices))
        slices = depth if self.key.shape is Shape.VOLUME else entry.slices.spread(WAVE_LANES)
        return Level(number, width, height, slices, start.get())

    def offsets(self, level: Level, places: Sequence[Place]) -> list[Value]:
        """Of each place's texel or block. It is the sum of its column's, its row's and its slice's."""
        size, shift = self.layout.size, self.layout.block_side.bit_length() - 1
        if self.key.shape is Shape.BUFFER:
            return [place.x * size for place in places]
        if self.key.shape is Shape.LINEAR:
            return [(place.x + place.y * row_texels(level.width)) * size for place in places]
        width, height = ((side + (1 << shift) - 1) >> shift for side in (level.width, level.height))
        texels_in_slice = padded_texels(width, height)
        slice_size = (
            slice_bytes(texels_in_slice, size, self.key.metadata) if self.key.metadata else texels_in_slice * size
        )
        row_of_tiles: Value = row_index(TILE_SIZE, width) * size

        @cache  # Neighbouring places share these.
        def column(x: Value) -> Value:
            in_tile = tabulated(lambda each: column_index(each) * size, x >> shift)
            return in_tile + (x >> shift & -TILE_SIZE) * (TILE_SIZE * size)

        @cache
        def row(y: Value) -> Value:
            in_tile = tabulated(lambda each: row_index(each, TILE_SIZE) * size, y >> shift)
            return in_tile + (y >> shift + 3) * row_of_tiles + level.start

        return [column(x) + row(y) + (0 if z is None else z * slice_size) for x, y, z in places]

    def _blocks(self, level: Level, places: Sequence[Place], offsets: list[Value]) -> Iterator[Block]:
        size, metadata, padded = self.layout.size, self.key.metadata, padded_texels(level.width, level.height)
        for place, offset in zip(places, offsets, strict=True):
            start = level.start + (0 if place.slice is None else place.slice * slice_bytes(padded, size, metadata))
            number, clear_texel = offset - start >> (BLOCK_TEXELS * size).bit_length() - 1, start + padded * size
            entry = clear_texel + CLEAR_TEXEL_BYTES + number * metadata
            yield Block(start + number * (BLOCK_TEXELS * size), entry, clear_texel)

    def _follow_metadata(self, level: Level, places: Sequence[Place], offsets: list[Value], mask: Value) -> list[Value]:
        """In a compressed block, the texel is elsewhere: it is the block's first, or the slice's clear texel."""
        routine, blocks = self.routine, list(self._blocks(level, places, offsets))
        found, is_found = [routine.register(I32, WAVE_LANES) for _ in places], routine.register(BOOL)

        def follow(states: Iterable[tuple[Value, Value]]) -> None:
            for result, offset, block, (is_plain, is_cleared) in zip(found, offsets, blocks, states, strict=True):
                result.set(is_plain.select(offset, is_cleared.select(block.clear_texel, block.start)))

        columns, rows = (side.lane(0) + 7 >> 3 for side in (level.width, level.height))
        clear_texel = blocks[0].clear_texel.lane(0)
        with routine.when(self.window.host.differs(0) & (columns >= COLUMNS) & mask.lane(0)):
            entries = self.window.host + clear_texel.to(I64) + CLEAR_TEXEL_BYTES
            near = BlockMap(entries, self.key.metadata, columns, rows, places[0].x.lane(0), places[0].y.lane(0))
            misses = [near.misses(x, y) for x, y, _ in places] + [
                each.clear_texel.differs(clear_texel) for each in blocks
            ]
            with routine.when(~(reduce(operator.or_, misses) & mask).any()):
                follow(near.look_up(x, y) for x, y, _ in places)
                is_found.set(1)
        with routine.when(~is_found.get()):
            states = [self.window.gather(each.entry, 4, mask)[0] & STATE_MASK for each in blocks]
            follow((each.equals(BlockState.PLAIN), each.equals(BlockState.CLEARED)) for each in states)
        return [each.get() for each in found]

    def _read_tap(self, level: Level, place: Place, offsets: Value, block: Block, mask: Value) -> list[Value]:
        """Through the surface cache. A square of blocks shares no slot, and each image, level and slice shifts it."""
        tap, size = self.core.surface_cache.tap, self.layout.size
        slots = (place.x >> 3) + (place.y >> 3) * 11 + level.number * 60 + self.entry.serial.to(I32) * 51
        tap.slots.assign(slots + (0 if place.slice is None else place.slice * 38) & SURFACE_CACHE_BLOCKS - 1)
        for array, lanes in zip((tap.blocks, tap.entries, tap.clear_texels), block, strict=True):
            array.assign(lanes)
        self.core.lane_offsets.assign(offsets)
        self.routine.call(self.entry.read_tap, self.core, self.entry, mask.bits())
        words = [tap.words.vector(WAVE_LANES * word) for word in range(size + 3 >> 2)]
        return [mask.select(word & (1 << min(8 * size, 32)) - 1, 0) for word in words]

    def read_bilinear(self, level: Level, places: Sequence[Place]) -> list[list[Value]]:
        """`read`, of the four places that two columns and two rows make."""
        key, routine, size = self.key, self.routine, self.layout.size
        if key.shape is not Shape.FLAT or self.layout.is_compressed or key.has_deltas or not suits_patches(size):
            return self.read(level, places)
        patches = Patches(routine, [places[0].x, places[1].x], [places[0].y, places[2].y])
        results = [[routine.register(U32, WAVE_LANES) for _ in range(0, size, 4)] for _ in places]
        misses = patches.misses() | level.number.differs(level.number.lane(0))

        def take(taps: list[list[Value]]) -> None:
            for result, word in zip(chain(*results), chain(*taps), strict=True):
                result.set(word)

        with routine.either(self.window.host.differs(0) & ~misses.any()) as (near, apart):
            with near:
                take(patches.taps(self._read_squares(level, patches)))
            with apart:
                take(self.read(level, places))
        return [[each.get() for each in words] for words in results]

    def _read_squares(self, level: Level, patches: Patches) -> list[list[Value]]:
        level, host, size = Level(*(each.pick([0] * 8) for each in level)), self.window.host, self.layout.size
        places = [Place(*patches.squares(level.width, level.height))]
        (offsets,) = self.offsets(level, places)
        squares = load_texels(host, offsets, size, 16)
        if not self.key.compressed:
            return squares
        (block,) = self._blocks(level, places, [offsets])
        states = gather(host, block.entry, U32) & STATE_MASK
        results = [[self.routine.variable(word) for word in words] for words in squares]
        with self.routine.when(states.differs(BlockState.PLAIN).any()):
            places_of_texels = states.equals(BlockState.CLEARED).select(block.clear_texel, block.start)
            repeated = load_texels(host, places_of_texels, size, 1)
            for square, words in enumerate(results):
                for result, texel in zip(words, repeated[square], strict=True):
                    result.set(states.lane(square).equals(BlockState.PLAIN).select(result.get(), texel))
        return [[each.get() for each in words] for words in results]

    def read(self, level: Level, places: Sequence[Place], inside: Value | None = None) -> list[list[Value]]:
        """The words of the texels, which `texels.unpack` takes. Every read of an image comes through here.

        Lanes that are not `inside` get zeros. Without that mask, the places of all lanes must be in the level.
        """
        offsets, mask = self.offsets(level, places), self.active if inside is None else inside
        if self.layout.is_compressed:
            last = BLOCK_SIDE - 1
            return [
                read_compressed(
                    self.window, self.entry, self.layout, level.number, at, x & last | (y & last) << 2, mask
                )
                for at, (x, y, _) in zip(offsets, places, strict=True)
            ]
        if self.key.has_deltas:
            taps = zip(places, offsets, self._blocks(level, places, offsets), strict=True)
            return [self._read_tap(level, *tap, mask) for tap in taps]
        if self.key.compressed:
            offsets = self._follow_metadata(level, places, offsets, mask)
        if inside is None:
            return self.window.gather_taps(offsets, self.layout.size, self.active)
        return [self.window.gather(each, self.layout.size, inside) for each in offsets]


def generate_unfiltered(key: TextureKey) -> str:
    """Outside the image, a load gives zeros and a store does nothing."""
    unit, operation = ImageRoutine(key), Texture(key.operation)
    if operation is Texture.SIZE:
        return _query_size(unit)
    layout, entry, loads = unit.layout, unit.entry, operation in (Texture.LOAD, Texture.ATTACHMENT)
    if layout.is_compressed and not loads:
        raise ValueError("a compressed image cannot be written")
    x, y, z, level_or_sample = (unit.operand(index) for index in range(4))
    number, inside = unit.routine.constant(0, I32, WAVE_LANES), unit.active
    if operation is Texture.ATTACHMENT:
        on_chip = entry.is_on_chip.differs(0)
        x, y = (on_chip.select(each & REGION_SIZE - 1, each) for each in (x, y))
        z, level_or_sample = on_chip.select(0, unit.core.layer).spread(WAVE_LANES), z
    if loads and key.multisampled:
        inside &= _below(level_or_sample, entry.samples) & _below(z, entry.slices)
        z = z * entry.samples + level_or_sample
    elif loads:
        inside &= _below(level_or_sample, entry.last_level + 1)
        number = level_or_sample.clamp(0, entry.last_level)
    level, place = unit.level(number), Place(x, y, z)
    inside &= _below(x, level.width) & _below(y, level.height) & _below(z, level.slices)
    if loads:
        unit.write(unit.swizzled(texels.unpack(layout, *unit.read(level, [place], inside))))
        return unit.routine.finish()
    (offsets,) = unit.offsets(level, [place])
    if operation is Texture.STORE:
        color = [unit.operand(3 + component) for component in range(4)]
        unit.window.scatter(offsets, layout.size, texels.pack(layout, color), inside)
    else:
        address = inside.select(entry.address + offsets.to(I64), NO_ADDRESS)
        unit.write([address.to(U32), (address >> 32).to(U32)])
    return unit.routine.finish()


def _below(coordinate: Value, limit: Value) -> Value:
    """A negative coordinate is not."""
    return coordinate.view(U32) < limit.view(U32)


def _query_size(unit: ImageRoutine) -> str:
    entry = unit.entry
    level = unit.level(unit.operand(0).clamp(0, entry.last_level))
    if unit.key.multisampled:
        unit.write([level.width, level.height, entry.slices // entry.samples, entry.samples])
    else:
        layers = level.slices // 6 if unit.key.shape is Shape.CUBE_ARRAY else level.slices
        unit.write([level.width, level.height, layers, entry.last_level + 1])
    return unit.routine.finish()
