"""The demos. Each is a module with a `Demo` class, written on the public API."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING, Protocol

from vkemu.errors import InputError

if TYPE_CHECKING:
    from vkemu import rhi

DEMOS = {
    "knot": "a textured torus knot over a floor, with lights and a soft shadow",
    "triangle": "one triangle, small enough to follow with --trace",
    "shadows": "chess pieces in low sunlight: a shadow map, with percentage-closer filtering",
    "deferred": "coloured lamps by deferred shading, in two subpasses with a transient G-buffer",
    "bloom": "physically based metals and neon, with HDR bloom on the async compute queue",
    "city": "a GPU-driven city: compute culling, one indirect count draw, and a thousand bindless materials",
    "particles": "a spiral galaxy, whose stars a compute shader moves",
    "streaming": "an orbit of a planet whose textures take three times the GPU's memory",
    "terrain": "mountains and a lake, tessellated more finely the nearer they are",
    "meshlets": "mosaic shells whose tiles are meshlets, culled by a task shader and drawn by a mesh shader",
    "cornell": "a path-traced Cornell box with glass and a mirror, which gets cleaner with each frame",
    "sundial": "a rasterised scene whose soft shadows come from ray queries",
}
FRAMES = {"cornell": 64}  # How many make a good picture, where that is more than one.
DEFAULT_DEMO = "knot"


class Demo(Protocol):
    camera: "rhi.Camera"

    def render(self, time: float) -> "rhi.Texture":
        """Draw the frame at `time` seconds, and return the texture that holds it."""


def settings(name: str, size: tuple[int, int]) -> dict[str, object]:
    """What the demo wants of its GPU, unless the user sets it."""
    module = _module(name)
    return module.settings(size) if hasattr(module, "settings") else {}


def create(name: str, renderer: "rhi.Renderer", size: tuple[int, int]) -> Demo:
    demo: Demo = _module(name).Demo(renderer, size)
    return demo


def _module(name: str) -> ModuleType:
    if name not in DEMOS:
        raise InputError(f"there is no demo {name!r}. There are {', '.join(DEMOS)}.")
    return importlib.import_module(f"vkemu.demos.{name}")
