"""4x4 matrices for column vectors. Clip space is Vulkan's: y points down, and depth runs from 0 to 1."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]


def normalised(vectors: ArrayLike) -> Array:
    """Vectors along the last axis, each scaled to a length of 1."""
    array = np.asarray(vectors, np.float64)
    return np.asarray(array / np.linalg.norm(array, axis=-1, keepdims=True))


def look_at(eye: ArrayLike, centre: ArrayLike) -> Array:
    """From a world with y up to a view with x right, y down and z forward."""
    forward = normalised(np.subtract(centre, eye))
    right = normalised(np.cross(forward, (0, 1, 0)))
    view = np.eye(4)
    view[:3, :3] = right, np.cross(forward, right), forward
    view[:3, 3] = -view[:3, :3] @ np.asarray(eye)
    return view


def perspective(degrees: float, aspect: float, near: float, far: float) -> Array:
    """From a view to clip space. `degrees` is the vertical field of view, and `aspect` is width over height."""
    zoom, depth = 1 / math.tan(math.radians(degrees) / 2), far / (far - near)
    return np.array([[zoom / aspect, 0, 0, 0], [0, zoom, 0, 0], [0, 0, depth, -near * depth], [0, 0, 1, 0]])


def orthographic(radius: float, far: float) -> Array:
    """From a view to clip space, for `radius` to each side of the axis and depths from 0 to `far`."""
    return np.diag([1 / radius, 1 / radius, 1 / far, 1])


def turn_about_y(angle: float) -> Array:
    """By an angle in radians, from the z axis towards the x axis."""
    cosine, sine = math.cos(angle), math.sin(angle)
    return np.array([[cosine, 0, sine, 0], [0, 1, 0, 0], [-sine, 0, cosine, 0], [0, 0, 0, 1]])


def std140(*members: ArrayLike) -> NDArray[np.float32]:
    """Lay out mat4 and vec4 members as GLSL does: matrices column by column."""
    return np.concatenate([np.asarray(member, np.float32).T.reshape(-1) for member in members])
