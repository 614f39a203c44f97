"""The texture unit: level of detail, wrapping and filtering, as the Vulkan specification gives them.

There is a routine for each operation, format, shape and way of filtering.
"""

import itertools
from typing import NamedTuple

from vkemu.hw.jit import maths
from vkemu.hw.jit.lanes import F32, I32, Value
from vkemu.hw.memory import texels
from vkemu.hw.raster.depth import compare
from vkemu.hw.records.shader_core import TextureKey
from vkemu.hw.shader.texel_access import ImageRoutine, Level, generate_unfiltered
from vkemu.hw.spec.descriptors import Shape, Wrap
from vkemu.hw.spec.formats import Numeric
from vkemu.hw.spec.immediates import COMPARE, OFFSET, TEXTURE_MASK, Texture
from vkemu.hw.spec.limits import WAVE_LANES


def generate(key: TextureKey) -> str:
    return generate_unfiltered(key) if key.operation & TEXTURE_MASK >= Texture.LOAD else _Sampler(key).build()


class _Taps(NamedTuple):
    """The one or two texels along an axis, and the second one's weight."""

    places: list[Value]
    weight: Value


class _Sampler(ImageRoutine):
    def __init__(self, key: TextureKey) -> None:
        if key.shape is Shape.BUFFER:
            raise ValueError("a texel buffer cannot be sampled")
        super().__init__(key)
        self.filtering, self.operation = key.filtering, Texture(key.operation & TEXTURE_MASK)
        *self.coordinates, self.lod_argument, self.reference = (self.operand(index).view(F32) for index in range(5))
        self.offsets = self.operand(5)
        self.axes = range(3 if key.shape is Shape.VOLUME else 2)
        self.scales_late = self.layout.numeric is Numeric.UNORM and not key.operation & COMPARE

    def build(self) -> str:
        routine, entry = self.routine, self.entry
        self.core.samples = self.core.samples + 1
        if self.operation >= Texture.GATHER_R:
            self._gather()
            return routine.finish()
        lod = self._level_of_detail()
        clamped = lod.clamp(0, entry.last_level.to(F32))
        if self.filtering.mip_linear and not self.layout.is_integer:
            level = clamped.to(I32)
            fraction = clamped - level.to(F32)
            self.write(self._filter_level(level, lod))
            with routine.when(((fraction > 0) & self.active).any()):
                coarse = self._filter_level((level + 1).minimum(entry.last_level), lod)
                fine = [self.operand(index).view(F32) for index in range(4)]
                self.write([(fraction > 0).select(_lerp(a, b, fraction), a) for a, b in zip(fine, coarse, strict=True)])
        else:
            self.write(self._filter_level((clamped + 0.5).apply("ceil").to(I32) - 1, lod))
        return routine.finish()

    def _level_of_detail(self) -> Value:
        """One implicit level for each quad, from the differences between its pixels."""
        entry = self.entry
        lod: Value = self.lod_argument + entry.lod_bias
        if self.operation is Texture.BIAS:
            corner = [quad + lane for quad in range(0, WAVE_LANES, 4) for lane in (0, 0)]
            neighbours = [quad + lane for quad in range(0, WAVE_LANES, 4) for lane in (1, 2)]
            squares = self.routine.constant(
                0, F32, len(corner)
            )  # The x and the y footprint of each quad, side by side.
            for axis, side in zip(self.axes, (entry.width, entry.height, entry.slices), strict=False):
                step = (self.coordinates[axis].pick(neighbours) - self.coordinates[axis].pick(corner)) * side.to(F32)
                squares = step.fma(step, squares)
            longest = squares.pick(range(0, squares.width, 2)).maximum(squares.pick(range(1, squares.width, 2)))
            lod += (maths.log2(longest) * 0.5).pick([lane // 4 for lane in range(WAVE_LANES)])
        return lod.clamp(entry.min_lod, entry.max_lod)

    def _filter_level(self, number: Value, lod: Value) -> list[Value]:
        filters = self.filtering.magnify_linear, self.filtering.minify_linear
        magnify, minify = (bool(each) and not self.layout.is_integer for each in filters)
        linear = magnify if magnify == minify else (lod <= 0) if magnify else (lod > 0)
        level = self.level(number)
        taps = [self._taps(level, axis, linear) for axis in self.axes]
        colors = self._fetch(level, taps)
        for axis in taps:
            if len(axis.places) > 1:
                pairs = zip(colors[::2], colors[1::2], strict=True)
                colors = [[_lerp(a, b, axis.weight) for a, b in zip(*pair, strict=True)] for pair in pairs]
        return self._scaled(colors[0])

    def _gather(self) -> None:
        level = self.level(self.routine.constant(0, I32, WAVE_LANES))
        colors = self._fetch(level, [self._taps(level, axis, True) for axis in range(2)])
        self.write([self._scaled(colors[corner])[self.operation - Texture.GATHER_R] for corner in (2, 3, 1, 0)])

    def _scaled(self, color: list[Value]) -> list[Value]:
        scales = {each.component: texels.unorm_scale(each) for each in self.layout.channels if self.scales_late}
        return [value * scales[component] if component in scales else value for component, value in enumerate(color)]

    def _fetch(self, level: Level, taps: list[_Taps]) -> list[list[Value]]:
        """The texels at every combination of the places, with x changing fastest."""
        places = [each.places for each in taps]
        if self.key.shape is Shape.ARRAY:
            places.append([self.coordinates[2].apply("rint").clamp(0, (level.slices - 1).to(F32)).to(I32)])
        parts = [
            list(map(offset, each))
            for offset, each in zip((level.column, level.row, level.slice), places, strict=False)
        ]
        offsets = [sum(others, first) for first, *others in itertools.product(*reversed(parts))]
        fetched = self.window.gather_taps(offsets, self.layout.size, self.active)
        colors = [texels.unpack(self.layout, words, normalise=not self.scales_late) for words in fetched]
        if not self.key.operation & COMPARE or self.layout.is_integer:
            return colors
        reference = self.reference.clamp(0, 1) if self.layout.numeric is Numeric.UNORM else self.reference
        return [[compare(self.filtering.compare, reference, depth).to(I32).to(F32), *rest] for depth, *rest in colors]

    def _taps(self, level: Level, axis: int, linear: Value | bool) -> _Taps:
        """Wrap the coordinate into 0..1 first, so that at most one texel on each side is left to wrap.

        The clamp also tames NaN and infinity: whatever a lane holds, its texels are inside the level.
        """
        coordinate, wrap, size = (
            self.coordinates[axis],
            self.filtering.wrap[axis],
            (level.width, level.height, level.slices)[axis],
        )
        if self.key.operation & OFFSET:
            coordinate += (self.offsets << 24 - 8 * axis >> 24).to(F32) / size.to(F32)
        if wrap is Wrap.MIRRORED_REPEAT:  # That is repeating an image of twice the size.
            coordinate, size = coordinate * 0.5, size * 2
        if wrap is not Wrap.CLAMP_TO_EDGE:
            coordinate -= coordinate.apply("floor")
        position, last = coordinate.clamp(0, 1) * size.to(F32), size - 1
        places = [position.to(I32).minimum(last)]
        if linear is not False:
            position = position - 0.5 if linear is True else linear.select(position - 0.5, places[0].to(F32))
            floor = position.apply("floor")
            position, first, second = position - floor, floor.to(I32), floor.to(I32) + 1
            if wrap is Wrap.REPEAT:
                places = [(first < 0).select(last, first), (second > last).select(0, second)]
            else:
                places = [first.maximum(0), second.minimum(last)]
        if wrap is Wrap.MIRRORED_REPEAT:
            places = [place.minimum(last - place) for place in places]
        return _Taps(places, position)


def _lerp(a: Value, b: Value, weight: Value) -> Value:
    return (b - a).fma(weight, a)
