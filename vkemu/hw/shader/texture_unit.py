"""The texture unit's filtering, as the Vulkan specification gives it.

There is a routine for each operation, format, shape and way of filtering. From the outside in, a sample is probes
along an anisotropic footprint, two levels for each probe, and up to eight texels for each level.
"""

import itertools
import operator
from collections.abc import Sequence
from functools import reduce
from typing import TypeAlias

from vkemu.hw.jit.lanes import F32, I32, Value
from vkemu.hw.memory import texels
from vkemu.hw.raster.depth import compare
from vkemu.hw.records.shader_core import TextureKey
from vkemu.hw.shader import footprint
from vkemu.hw.shader.cube_maps import Face
from vkemu.hw.shader.texel_access import ImageRoutine, Level, Place, generate_unfiltered
from vkemu.hw.shader.wrapping import find_taps, straddle
from vkemu.hw.spec.descriptors import MAX_LOD_BIAS, Border, Reduction, Shape
from vkemu.hw.spec.formats import Numeric
from vkemu.hw.spec.immediates import COMPARE, OFFSET, TEXTURE_MASK, Texture
from vkemu.hw.spec.limits import WAVE_LANES

Color: TypeAlias = list[Value]


def generate(key: TextureKey) -> str:
    return generate_unfiltered(key) if key.operation & TEXTURE_MASK >= Texture.LOAD else _Sampler(key).build()


class _Sampler(ImageRoutine):
    def __init__(self, key: TextureKey) -> None:
        if key.shape is Shape.BUFFER or key.multisampled:
            raise ValueError("a texel buffer or a multisampled image cannot be sampled")
        super().__init__(key)
        self.filtering, self.operation = key.filtering, Texture(key.operation & TEXTURE_MASK)
        *place, self.lod_argument, self.reference = (self.operand(index).view(F32) for index in range(5))
        self.packed_offsets = self.operand(5)
        self.is_cube, self.filters = key.shape in (Shape.CUBE, Shape.CUBE_ARRAY), not self.layout.is_integer
        self.coordinates = place if self.is_cube or key.shape is Shape.VOLUME else place[:2]
        self.first_slice = self._first_slice(place[2])
        # Filtering is linear, so UNORM texels can stay whole numbers until the end.
        is_narrow = self.layout.numeric is Numeric.UNORM and all(each.bits <= 16 for each in self.layout.channels)
        self.scales_late = is_narrow and not key.operation & COMPARE

    def build(self) -> str:
        self.core.samples = self.core.samples + 1
        if Texture.GATHER_R <= self.operation <= Texture.GATHER_A:
            self.write(self._gather())
            return self.routine.finish()
        gradients = self._gradients()
        wanted, probes = self._level_of_detail(gradients)
        least = {Texture.CLAMPED_BIAS: self.operand(6).view(F32), Texture.GRADIENT: self.lod_argument}
        lod = wanted.maximum(least[self.operation]) if self.operation in least else wanted
        lod = lod.clamp(self.entry.min_lod, self.entry.max_lod)
        if self.operation is Texture.QUERY_LOD:
            self.write([self._level_of(lod), wanted])
        else:
            color = self._filter_probes(gradients, probes, lod) if probes else self._filter(self.coordinates, lod)
            self.write(self._finished(color))
        return self.routine.finish()

    def _first_slice(self, third_coordinate: Value) -> Value | None:
        if self.key.shape is Shape.ARRAY:
            return third_coordinate.apply("rint").clamp(0, (self.entry.slices - 1).to(F32)).to(I32)
        if self.key.shape is Shape.CUBE_ARRAY:  # A cube takes no offsets, so its layer comes in their place.
            layer = self.packed_offsets.view(F32)
            return layer.apply("rint").clamp(0, (self.entry.slices // 6 - 1).to(F32)).to(I32) * 6
        return None

    def _gradients(self) -> list[list[Value]]:
        if self.operation is Texture.GRADIENT:
            axes = range(len(self.coordinates))
            return [[self.operand(first + axis).view(F32) for axis in axes] for first in (6, 9)]
        return footprint.quad_gradients(self.coordinates)

    def _level_of_detail(self, gradients: list[list[Value]]) -> tuple[Value, footprint.Probes | None]:
        """Before its clamps."""
        entry, operation = self.entry, self.operation
        bias = (
            entry.lod_bias + self.lod_argument if operation in (Texture.BIAS, Texture.CLAMPED_BIAS) else entry.lod_bias
        )
        bias = bias.clamp(-MAX_LOD_BIAS, MAX_LOD_BIAS)
        if operation is Texture.LOD:
            return self.lod_argument + bias, None
        sides = [each.to(F32) for each in (entry.width, entry.height, entry.slices)][: len(self.coordinates)]
        if self.is_cube:
            face = Face(self.coordinates)
            gradients, sides = [face.gradient(self.coordinates, each) for each in gradients], sides[:2]
        if self.filtering.anisotropic and self.filters:
            lod, probes = footprint.anisotropic_lod(gradients, sides, entry.max_anisotropy)
            return lod + bias, probes
        if self.is_cube or operation is Texture.GRADIENT:
            return footprint.isotropic_lod(gradients, sides) + bias, None
        squares = footprint.quad_squares(self.coordinates, sides)
        if operation is Texture.QUERY_LOD or self.key.has_one_level:
            return footprint.quad_lod(squares) + bias, None
        # Any level of detail up to 0 gives the same texels. A magnified wave need not wait for a logarithm to say so.
        wanted = self.routine.variable(bias)
        with self.routine.when((~(squares <= 1)).any() | (~(bias <= 0)).any()):
            wanted.set(footprint.quad_lod(squares) + bias)
        return wanted.get(), None

    def _level_of(self, lod: Value) -> Value:
        """With a fraction, if two levels are blended."""
        level = lod.clamp(0, self.entry.last_level.to(F32))
        return level if self.filtering.mip_linear and self.filters else (level + 0.5).apply("ceil") - 1

    def _filter_probes(self, gradients: list[list[Value]], probes: footprint.Probes, lod: Value) -> Color:
        """The wave goes round until the lane that has the most probes is done."""
        routine = self.routine
        axis = [probes.along_x.select(*steps) for steps in zip(*gradients, strict=True)]
        taken, pending = routine.variable(routine.constant(0, F32)), routine.variable(self.active.bits())
        result = [routine.register(F32, WAVE_LANES) for _ in range(4)]
        with routine.until_empty(pending):
            index = taken.get()
            along = (index + 0.5) / probes.number - 0.5
            probe = self._filter([along.fma(*pair) for pair in zip(axis, self.coordinates, strict=True)], lod)
            weight = (probes.number > index).select(1 / (index + 1), 0)  # That keeps a running mean.
            for total, value in zip(result, probe, strict=True):
                total.set(
                    index.equals(0).select(
                        value, (weight > 0).select(self._mix(total.get(), value, weight), total.get())
                    )
                )
            taken.set(index + 1)
            pending.set((self.active & (probes.number > index + 1)).bits())
        return [total.get() for total in result]

    def _filter(self, coordinates: Sequence[Value], lod: Value) -> Color:
        level = self._level_of(lod)
        fine = level.to(I32)
        color = self._filter_level(coordinates, fine, lod)
        if self.key.has_one_level or not (self.filtering.mip_linear and self.filters):
            return color
        fraction, result = level - fine.to(F32), [self.routine.variable(each) for each in color]
        with self.routine.when(((fraction > 0) & self.active).any()):
            coarse = self._filter_level(coordinates, (fine + 1).minimum(self.entry.last_level), lod)
            for total, a, b in zip(result, color, coarse, strict=True):
                total.set((fraction > 0).select(self._mix(a, b, fraction), a))
        return [total.get() for total in result]

    def _filter_level(self, coordinates: Sequence[Value], number: Value, lod: Value) -> Color:
        filters = self.filtering.magnify_linear, self.filtering.minify_linear
        magnify, minify = (bool(each) and self.filters for each in filters)
        linear = magnify if magnify == minify else (lod <= 0) if magnify else (lod > 0)
        colors, weights = self._texels_around(coordinates, self.level(number), linear)
        for weight in weights if linear is not False else ():
            pairs = zip(colors[::2], colors[1::2], strict=True)
            colors = [[self._mix(a, b, weight) for a, b in zip(*pair, strict=True)] for pair in pairs]
        return colors[0]

    def _mix(self, a: Value, b: Value, weight: Value) -> Value:
        if self.filtering.reduction is Reduction.WEIGHTED_AVERAGE:
            return (b - a).fma(weight, a)
        return (weight > 0).select(a.minimum(b) if self.filtering.reduction is Reduction.MIN else a.maximum(b), a)

    def _gather(self) -> Color:
        if self.key.shape is Shape.VOLUME:
            raise ValueError("a volume cannot be gathered from")
        colors, _ = self._texels_around(self.coordinates, self.level(self.routine.constant(0, I32, WAVE_LANES)), True)
        if self.key.operation & COMPARE:
            return [colors[corner][0] for corner in (2, 3, 1, 0)]
        return [self._finished(colors[corner])[self.operation - Texture.GATHER_R] for corner in (2, 3, 1, 0)]

    def _finished(self, color: Color) -> Color:
        scales = {each.component: texels.unorm_scale(each) for each in self.layout.channels if self.scales_late}
        return self.swizzled([value * scales[part] if part in scales else value for part, value in enumerate(color)])

    def _texels_around(
        self, coordinates: Sequence[Value], level: Level, linear: Value | bool
    ) -> tuple[list[Color], list[Value]]:
        """With x changing fastest; and for each axis, the weight of its second texel."""
        if self.is_cube:
            return self._texels_on_cube(coordinates, level, linear)
        axes, sides, normalised = [], (level.width, level.height, level.slices), not self.filtering.unnormalised
        for axis, coordinate in enumerate(coordinates):
            offset = self.packed_offsets << 24 - 8 * axis >> 24 if self.key.operation & OFFSET else None
            wrap = self.filtering.wrap[axis]
            axes.append(find_taps(coordinate, sides[axis], wrap, linear, offset, normalised=normalised))
        places, borders = [], []
        for backwards in itertools.product(range(len(axes[0].places)), repeat=len(axes)):
            taps = list(zip(axes, reversed(backwards), strict=True))
            x, y, *z = (axis.places[tap] for axis, tap in taps)
            places.append(Place(x, y, z[0] if z else self.first_slice))
            borders.append([axis.in_border[tap] for axis, tap in taps if axis.in_border])
        colors = [self._with_border(*pair) for pair in zip(self._read_colors(level, places), borders, strict=True)]
        return list(map(self._compared, colors)), [axis.weight for axis in axes]

    def _texels_on_cube(
        self, direction: Sequence[Value], level: Level, linear: Value | bool
    ) -> tuple[list[Color], list[Value]]:
        """Seamless: taps go over the face's edges, and one off a corner is the mean of the three that meet there."""
        face, side = Face(direction), level.width
        across, down = (
            straddle(each.clamp(0, 1 - 2.0**-24) * side.to(F32), linear) for each in face.coordinates(direction)
        )
        folded = [face.fold(x, y, side) for y in down.places for x in across.places]
        places = [place for place, _ in folded]
        if self.first_slice is not None:
            places = [Place(x, y, self.first_slice + number) for x, y, number in places if number is not None]
        colors = list(map(self._compared, self._read_colors(level, places)))
        if linear is not False and self.filters:
            for part in range(4):
                real = [off.select(0, color[part]) for color, (_, off) in zip(colors, folded, strict=True)]
                mean = reduce(operator.add, real) / 3
                for color, (_, off) in zip(colors, folded, strict=True):
                    color[part] = off.select(mean, color[part])
        return colors, [across.weight, down.weight]

    def _read_colors(self, level: Level, places: list[Place]) -> list[Color]:
        read = self.read_bilinear if len(places) == 4 else self.read
        return [texels.unpack(self.layout, words, normalise=not self.scales_late) for words in read(level, places)]

    def _with_border(self, color: Color, outside: list[Value]) -> Color:
        """The border stands in only for the channels that the format has."""
        border = self.filtering.border
        for channel in self.layout.channels if outside else ():
            is_one = border is Border.OPAQUE_WHITE or (border is Border.OPAQUE_BLACK and channel.component == 3)
            value = is_one * ((1 << channel.bits) - 1 if self.scales_late else 1)
            color[channel.component] = reduce(operator.or_, outside).select(value, color[channel.component])
        return color

    def _compared(self, color: Color) -> Color:
        if not (self.key.operation & COMPARE and self.filters):
            return color
        reference = self.reference.clamp(0, 1) if self.layout.numeric is Numeric.UNORM else self.reference
        return [compare(self.filtering.compare, reference, color[0]).to(I32).to(F32), *color[1:]]
