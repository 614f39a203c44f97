"""A camera that orbits what it looks at."""

import math
from dataclasses import KW_ONLY, dataclass

import numpy as np

from vkemu.rhi.transforms import Array, look_at, perspective

Point = tuple[float, float, float]
_STEEPEST = math.radians(89)  # Straight down, no way would be up.


@dataclass
class Camera:
    """The world's y is up. `degrees` is the vertical field of view. `orbit` goes no lower than the pitch `lowest`."""

    eye: Point
    centre: Point = (0.0, 0.0, 0.0)
    _: KW_ONLY
    degrees: float = 34
    near: float = 0.5
    far: float = 200
    lowest: float = -_STEEPEST  # The least angle above the centre that orbiting reaches, as over a floor.

    @property
    def distance(self) -> float:
        """From the eye to the centre."""
        return math.dist(self.eye, self.centre)

    @property
    def yaw(self) -> float:
        """In radians about y, from the z axis."""
        return math.atan2(self.eye[0] - self.centre[0], self.eye[2] - self.centre[2])

    @property
    def pitch(self) -> float:
        """In radians above the centre."""
        x, y, z = np.subtract(self.eye, self.centre)
        return math.atan2(y, math.hypot(x, z))

    def orbit(self, yaw: float, pitch: float = 0) -> None:
        """Move round the centre by these angles."""
        self._place(self.yaw + yaw, min(max(self.pitch + pitch, self.lowest), _STEEPEST), self.distance)

    def zoom(self, factor: float) -> None:
        """Come `factor` times closer. The centre stays well between the near and the far plane."""
        self._place(self.yaw, self.pitch, min(max(self.distance / factor, 2 * self.near), self.far / 2))

    def matrix(self, size: tuple[int, int]) -> Array:
        """From the world to clip space, for a picture of that size."""
        return perspective(self.degrees, size[0] / size[1], self.near, self.far) @ look_at(self.eye, self.centre)

    def _place(self, yaw: float, pitch: float, distance: float) -> None:
        (x, y, z), flat = self.centre, distance * math.cos(pitch)
        self.eye = x + flat * math.sin(yaw), y + distance * math.sin(pitch), z + flat * math.cos(yaw)
