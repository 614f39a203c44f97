"""Draws, dispatches and rays each have their own descriptor sets and push constants. The hardware has one of each."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache

from vkemu.api.descriptor_layouts import MAX_PUSH_CONSTANT_BYTES
from vkemu.api.descriptors import BoundSet
from vkemu.umd.encoder import CommandEncoder
from vkemu.umd.vk import PipelineBindPoint, ShaderStage

_DRAWING = int(ShaderStage.ALL_GRAPHICS | ShaderStage.TASK | ShaderStage.MESH)
_STAGES = {
    PipelineBindPoint.GRAPHICS: _DRAWING,
    PipelineBindPoint.COMPUTE: int(ShaderStage.COMPUTE),
    PipelineBindPoint.RAY_TRACING: ShaderStage.ALL - _DRAWING - ShaderStage.COMPUTE,
}
EVERY_POINT = tuple(PipelineBindPoint)


@cache
def points_of(stages: ShaderStage) -> tuple[PipelineBindPoint, ...]:
    return tuple(point for point in EVERY_POINT if int(stages) & _STAGES[point])


@dataclass(eq=False)
class Bindings:
    """What one bind point has."""

    sets: dict[int, BoundSet] = field(default_factory=dict)
    constants: bytearray = field(default_factory=lambda: bytearray(MAX_PUSH_CONSTANT_BYTES))
    pushed_bytes: int = 0  # A mask of the push constants that are set,
    double_bytes: int = 0  # and of those that came from float64 arrays.


class BindPoints:
    """They share one `Bindings` until a command tells them apart. Going from one to another loads what differs."""

    def __init__(self, encoder: CommandEncoder) -> None:
        self._encoder, self.loaded = encoder, Bindings()
        self._shared, self._is_split = self.loaded, False
        self._of = dict.fromkeys(EVERY_POINT, self._shared)

    def load(self, point: PipelineBindPoint) -> None:
        old, new = self.loaded, self._of[point]
        if new is old:
            return
        for index, bound in new.sets.items():
            if old.sets.get(index) is not bound:
                self._encoder.bind_descriptor_set(index, bound.memory)
        if new.pushed_bytes and (new.pushed_bytes, new.constants) != (old.pushed_bytes, old.constants):
            self._encoder.push_constants(0, bytes(new.constants[: new.pushed_bytes.bit_length()]))
        self.loaded = new

    def bind_set(self, points: tuple[PipelineBindPoint, ...], index: int, bound: BoundSet) -> None:
        for each in self._to_change(points):
            each.sets[index] = bound
        self._encoder.bind_descriptor_set(index, bound.memory)

    def push(self, points: tuple[PipelineBindPoint, ...], offset: int, data: bytes, *, are_doubles: bool) -> bool:
        """Returns whether that changes which of the constants are doubles."""
        mask, has_changed = (1 << len(data)) - 1 << offset, False
        for each in self._to_change(points):
            each.constants[offset : offset + len(data)] = data
            each.pushed_bytes |= mask
            doubles = each.double_bytes & ~mask | mask * are_doubles
            has_changed, each.double_bytes = has_changed or doubles != each.double_bytes, doubles
        self._encoder.push_constants(offset, data)
        return has_changed

    def _to_change(self, points: tuple[PipelineBindPoint, ...]) -> Iterable[Bindings]:
        """Those of the points and of no other. One of them is loaded."""
        if points is EVERY_POINT and not self._is_split:
            return (self._shared,)
        self._is_split = True
        for point in points:
            if (shared := self._of[point]) is self._shared:
                self._of[point] = replace(shared, sets=dict(shared.sets), constants=shared.constants.copy())
        changed = {self._of[point] for point in points}
        if self.loaded not in changed:
            self.load(points[0])
        return changed
