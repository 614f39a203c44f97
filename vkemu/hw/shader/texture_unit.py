"""The texture unit: level of detail, wrapping and filtering, as the Vulkan specification gives them.

There is a routine for each format and way of filtering: `routine(core, entry, lanes, lod_mode)` reads
u, v and the level of detail from `core.operands`, and leaves RGBA there.
"""

from typing import NamedTuple

from vkemu.hw.jit import maths
from vkemu.hw.jit.lanes import BOOL, F32, I32, U32, Value
from vkemu.hw.jit.routine import Routine, gather
from vkemu.hw.memory import texels
from vkemu.hw.memory.window import Window
from vkemu.hw.records import SampleKey, ShaderCore, TextureEntry
from vkemu.hw.spec.descriptors import Wrap
from vkemu.hw.spec.formats import LAYOUTS, Numeric
from vkemu.hw.spec.isa import LodMode
from vkemu.hw.spec.limits import WAVE_LANES
from vkemu.hw.spec.tiling import column_index, row_index


def generate(key: SampleKey) -> str:
    return _TextureUnit(key).build()


class _Taps(NamedTuple):
    """The two texels along one axis, and the second one's weight."""

    first: Value
    second: Value
    weight: Value


class _TextureUnit:
    def __init__(self, key: SampleKey) -> None:
        self.layout, self.filtering = LAYOUTS[key.format], key.filtering
        self.routine = Routine(ShaderCore, TextureEntry, int, int)
        self.core, self.entry, lanes, self.lod_mode = self.routine.arguments
        self.active = lanes.to(U32).view(BOOL)
        self.window = Window(self.routine, self.core.port, self.core, self.entry.address, self.entry.span)
        self.u, self.v, self.lod_argument = (self.core.operands[index].lanes.vector().view(F32) for index in range(3))

    def build(self) -> str:
        routine, entry = self.routine, self.entry
        self.core.samples = self.core.samples + 1
        lod = self._level_of_detail()
        clamped = lod.clamp(0, entry.last_level.to(F32))
        if self.filtering.mip_linear and not self.layout.is_integer:
            level = clamped.to(I32)
            fraction = clamped - level.to(F32)
            self._write(self._filter_level(level, lod))
            with routine.when(((fraction > 0) & self.active).any()):
                coarse = self._filter_level((level + 1).minimum(entry.last_level), lod)
                fine = [self.core.operands[index].lanes.vector().view(F32) for index in range(4)]
                self._write(
                    [(fraction > 0).select(_lerp(a, b, fraction), a) for a, b in zip(fine, coarse, strict=True)]
                )
        else:
            self._write(self._filter_level((clamped + 0.5).apply("ceil").to(I32) - 1, lod))
        return routine.finish()

    def _write(self, color: list[Value]) -> None:
        for index, component in enumerate(color):
            self.core.operands[index].lanes.assign(component)

    def _level_of_detail(self) -> Value:
        """One implicit level for each quad, from the differences between its pixels."""
        entry = self.entry
        lod = self.routine.variable(self.lod_argument + entry.lod_bias)
        with self.routine.when(self.lod_mode.equals(LodMode.BIAS)):
            corner = [quad + lane for quad in range(0, WAVE_LANES, 4) for lane in (0, 0)]
            neighbours = [quad + lane for quad in range(0, WAVE_LANES, 4) for lane in (1, 2)]
            du = (self.u.pick(neighbours) - self.u.pick(corner)) * entry.width.to(F32)
            dv = (self.v.pick(neighbours) - self.v.pick(corner)) * entry.height.to(F32)
            squares = du.fma(du, dv * dv)  # The x and the y footprint of each quad, side by side.
            longest = squares.pick(range(0, squares.width, 2)).maximum(squares.pick(range(1, squares.width, 2)))
            lod.set(lod.get() + (maths.log2(longest) * 0.5).pick([lane // 4 for lane in range(WAVE_LANES)]))
        return lod.get().clamp(entry.min_lod, entry.max_lod)

    def _level_offset(self, level: Value) -> Value:
        offsets = self.entry.level_offsets
        offset = self.routine.variable(offsets[level.lane(0)].spread(WAVE_LANES))
        with self.routine.when(level.differs(level.lane(0)).any()):
            offset.set(gather(offsets.host, level * 4, I32))
        return offset.get()

    def _filter_level(self, level: Value, lod: Value) -> list[Value]:
        filtering, layout = self.filtering, self.layout
        width, height = (
            (size.spread(WAVE_LANES) >> level).maximum(1) for size in (self.entry.width, self.entry.height)
        )
        base = self._level_offset(level)
        magnify, minify = (
            bool(each) and not layout.is_integer for each in (filtering.magnify_linear, filtering.minify_linear)
        )
        linear = None if magnify == minify else (lod <= 0) if magnify else (lod > 0)
        x = _taps(self.u, width, filtering.wrap[0], magnify or minify, linear)
        y = _taps(self.v, height, filtering.wrap[1], magnify or minify, linear)

        count = 2 if magnify or minify else 1
        columns = [column_index(each) * layout.size for each in (x.first, x.second)[:count]]
        rows = [row_index(each, width) * layout.size + base for each in (y.first, y.second)[:count]]
        taps = self.window.gather_taps([row + column for row in rows for column in columns], layout.size, self.active)
        color, *others = (texels.unpack(layout, words, normalise=False) for words in taps)
        if others:
            corners = zip(color, *others, strict=True)
            color = [_lerp(_lerp(a, b, x.weight), _lerp(c, d, x.weight), y.weight) for a, b, c, d in corners]
        if layout.numeric is Numeric.UNORM:
            for channel in layout.channels:
                color[channel.component] *= texels.unorm_scale(channel)
        return color


def _lerp(a: Value, b: Value, weight: Value) -> Value:
    return (b - a).fma(weight, a)


def _taps(coordinate: Value, size: Value, wrap: Wrap, ever_linear: bool, linear: Value | None) -> _Taps:
    """Wrap the coordinate into 0..1 first, so that at most one texel on each side is left to wrap.

    The clamp also tames NaN and infinity: whatever a lane holds, its texels are inside the level.
    """
    if wrap is Wrap.REPEAT:
        coordinate = coordinate - coordinate.apply("floor")
    elif wrap is Wrap.MIRRORED_REPEAT:
        coordinate = (coordinate * 0.5).apply("rint").fma(-2, coordinate).apply("fabs")
    position, last = coordinate.clamp(0, 1) * size.to(F32), size - 1
    nearest = position.to(I32).minimum(last)
    if not ever_linear:
        return _Taps(nearest, nearest, position)
    position = position - 0.5 if linear is None else linear.select(position - 0.5, nearest.to(F32))
    floor = position.apply("floor")
    first = floor.to(I32)
    second = first + 1
    if wrap is Wrap.REPEAT:
        return _Taps((first < 0).select(last, first), (second > last).select(0, second), position - floor)
    return _Taps(first.maximum(0), second.minimum(last), position - floor)
