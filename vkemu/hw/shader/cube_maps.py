"""Cube maps: which face a direction points at, and which texels lie over a face's edge."""

from collections.abc import Sequence

from vkemu.hw.jit.lanes import I32, Value
from vkemu.hw.shader.texel_access import Place


class Face:
    """The one that each lane's direction points at. It takes floats or integers."""

    def __init__(self, direction: Sequence[Value]) -> None:
        x, y, z = (each.maximum(-each) for each in direction)
        self._is_z = (z >= x) & (z >= y)
        self._is_y = ~self._is_z & (y >= x)
        self._is_x = ~(self._is_z | self._is_y)
        self._is_negative = self._by_axis(*direction) < 0
        self.number = self._is_z.to(I32) * 4 + self._is_y.to(I32) * 2 + self._is_negative.to(I32)

    def to_face(self, vector: Sequence[Value]) -> tuple[Value, Value, Value]:
        """A vector's parts along the face's rows, down its columns, and out of the cube."""
        x, y, z = vector
        across = self._by_axis(self._signed(-z), x, self._signed(x))
        return across, self._is_y.select(self._signed(z), -y), self._signed(self._by_axis(x, y, z))

    def from_face(self, across: Value, down: Value, out: Value) -> list[Value]:
        """The inverse of `to_face`."""
        return [
            self._by_axis(self._signed(out), across, self._signed(across)),
            self._is_y.select(self._signed(out), -down),
            self._signed(self._by_axis(-across, down, out)),
        ]

    def coordinates(self, direction: Sequence[Value]) -> list[Value]:
        """From 0 to 1 across and down the face."""
        *parts, out = self.to_face(direction)
        return [(part / out).fma(0.5, 0.5) for part in parts]

    def gradient(self, direction: Sequence[Value], step: Sequence[Value]) -> list[Value]:
        """How `coordinates` changes for a step of the direction, by the quotient rule."""
        (*parts, out), (*steps, out_step) = self.to_face(direction), self.to_face(step)
        scale = 0.5 / out
        return [(change - part / out * out_step) * scale for part, change in zip(parts, steps, strict=True)]

    def fold(self, x: Value, y: Value, side: Value) -> tuple[Place, Value]:
        """Where a texel that may be one step off the face really is, and whether it is off a corner, where none is.

        In half texels from the cube's centre, stepping over an edge is moving one out and one down the next face.
        """
        across, down = 2 * x + 1 - side, 2 * y + 1 - side
        off_x, off_y = (x < 0) | (x >= side), (y < 0) | (y >= side)
        reach = side - off_x.to(I32)
        point = self.from_face(across.clamp(-side, side), down.clamp(-reach, reach), side - (off_x | off_y).to(I32))
        face = Face(point)
        across, down, _ = face.to_face(point)
        return Place(across + side - 1 >> 1, down + side - 1 >> 1, face.number), off_x & off_y

    def _by_axis(self, if_x: Value, if_y: Value, if_z: Value) -> Value:
        return self._is_x.select(if_x, self._is_y.select(if_y, if_z))

    def _signed(self, value: Value) -> Value:
        return self._is_negative.select(-value, value)
