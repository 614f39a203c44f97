"""What a parsed script consists of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from vkemu import api as vk
from vkemu.errors import InputError
from vkemu.hw.spec import formats
from vkemu.tools.amber.elements import Element, Struct
from vkemu.tools.amber.tokens import Number

MAX_BUFFER_BYTES = 1 << 30
GRAPHICS_STAGES = {  # By glslang's names. AmberScript's are those of the arguments of `create_graphics_pipeline`.
    "vert": "vertex",
    "tesc": "tessellation_control",
    "tese": "tessellation_evaluation",
    "geom": "geometry",
    "frag": "fragment",
}


def convert(numbers: Sequence[Number], dtype: np.dtype[np.generic]) -> NDArray[Any]:
    """Integers wrap, and halves are truncated, as in Amber."""
    if dtype.kind != "f":
        if real := [each for each in numbers if isinstance(each, float)]:
            raise InputError(f"{real[0]} is not an integer")
        return np.array([int(each) % (1 << 64) for each in numbers], np.uint64).astype(dtype)
    with np.errstate(over="ignore"):
        exact = np.array(
            [max(min(each, 1e308), -1e308) if isinstance(each, int) else each for each in numbers], np.float64
        )
        if dtype.itemsize == 2:
            exact = (exact.astype(np.float32).view(np.uint32) & 0xFFFFE000).view(np.float32).astype(np.float64)
        return exact.astype(dtype)


@dataclass(eq=False)
class Buffer:
    """A buffer or an image: AmberScript has one kind of object for both."""

    name: str
    element: Element
    size: tuple[int, ...] = ()  # Its sides, if it has any.
    mip_levels: int = 1
    samples: int = 1
    data: NDArray[np.uint8] = field(default_factory=lambda: np.zeros(0, np.uint8))
    smaller_levels: dict[int, NDArray[np.uint8]] = field(default_factory=dict)  # Those that a command has written.

    @property
    def count(self) -> int:
        return self.data.size // self.element.size

    def resize(self, count: int) -> None:
        if count * self.element.size > MAX_BUFFER_BYTES:
            raise InputError(f"{self.name} would be larger than {MAX_BUFFER_BYTES >> 20} MiB")
        old, self.data = self.data, np.zeros(count * self.element.size, np.uint8)
        self.data[: old.size] = old[: self.data.size]

    def components(self) -> list[NDArray[Any]]:
        """For each component, a view of it in every element."""
        data = self.data if self.count else np.zeros(self.element.size, np.uint8)
        if self.element.is_planar:
            return [
                np.ndarray(self.count, dtype, data, offset * self.count) for offset, dtype in self.element.components
            ]
        return [
            np.ndarray(self.count, dtype, data, offset, self.element.size) for offset, dtype in self.element.components
        ]

    def assign(self, numbers: Sequence[Number]) -> None:
        step = len(self.element.components)
        self.resize(max(self.count, -(-len(numbers) // step)))
        for index, view in enumerate(self.components()):
            view[: len(numbers[index::step])] = convert(numbers[index::step], view.dtype)

    def color_channels(self) -> list[int]:
        """Which of red, green, blue and alpha it has."""
        layout = formats.LAYOUTS[self._texel_format()]
        return [] if layout.is_depth or layout.is_stencil else sorted(each.component for each in layout.channels)

    def colors(self, *, decode_srgb: bool = True) -> NDArray[np.float64]:
        """Rows of RGBA. Depth is red."""
        name, views = self._texel_format().name, self.components()[: 1 if self.element.is_planar else None]
        texels = np.stack(views, -1).reshape(-1, (*self.size, max(self.count, 1))[0], len(views))
        return formats.unpack(formats.TexelFormat[name if decode_srgb else name.replace("SRGB", "UNORM")], texels)

    def _texel_format(self) -> formats.TexelFormat:
        name = self.element.format.name if self.element.format else ""
        if self.element.is_planar:
            name = name.removesuffix("_S8_UINT").replace("D24_UNORM", "X8_D24_UNORM_PACK32")
        if name not in formats.TexelFormat.__members__:
            raise vk.UnsupportedError(f"reading pixels of {name or self.name}")
        return formats.TexelFormat[name]


@dataclass(eq=False)
class Shader:
    name: str
    stage: str
    line: int
    environment: str
    spirv: Callable[[], bytes]  # Only the shaders that are attached get compiled.


class Attached(NamedTuple):
    shader: Shader
    entry_point: str
    specialization: dict[int, bytes]
    optimisations: Sequence[str] = ()  # Flags for spirv-opt.


class Geometry(NamedTuple):
    primitives: NDArray[np.float32]  # A row of nine for each triangle, or of six for each box.
    flags: vk.GeometryFlag


class Placed(NamedTuple):
    structure: "Structure"
    options: dict[str, Any]  # Arguments of `Instance`.


@dataclass(eq=False)
class Structure:
    name: str
    line: int
    is_top: bool
    geometries: list[Geometry] = field(default_factory=list)
    instances: list[Placed] = field(default_factory=list)


@dataclass
class Binding:
    type: vk.DescriptorType
    buffers: list[Buffer] = field(default_factory=list)
    samplers: list[dict[str, Any]] = field(default_factory=list)  # Arguments of `create_sampler`.
    dynamic_offsets: list[int] = field(default_factory=list)
    offsets: list[int] = field(default_factory=list)
    ranges: list[int] = field(default_factory=list)
    base_mip_level: int = 0
    structure: Structure | None = None


class Target(NamedTuple):
    buffer: Buffer
    level: int = 0


@dataclass
class FixedFunction:
    """What a pipeline's state blocks have set. The dictionaries are arguments of the API's classes."""

    polygon_mode: vk.PolygonMode = vk.PolygonMode.FILL
    patch_control_points: int = 3
    tests_depth: bool = False
    depth: dict[str, Any] = field(default_factory=lambda: {"compare_op": vk.CompareOp.ALWAYS, "write": False})
    depth_clamp: bool = False
    depth_bias: vk.DepthBias | None = None
    tests_stencil: bool = False
    stencil: dict[str, dict[str, Any]] = field(default_factory=lambda: {"front": {}, "back": {}})
    blend: dict[str, Any] = field(default_factory=dict)

    def arguments(self) -> dict[str, Any]:
        """For `create_graphics_pipeline`."""
        return {
            "polygon_mode": self.polygon_mode,
            "patch_control_points": self.patch_control_points,
            "depth_test": vk.DepthTest(**self.depth) if self.tests_depth else None,
            "depth_clamp": self.depth_clamp,
            "depth_bias": self.depth_bias,
            "stencil_test": [vk.StencilTest(**face) for face in self.stencil.values()] if self.tests_stencil else None,
            "blend": vk.Blend(**self.blend) if self.blend else None,
        }


@dataclass(eq=False)
class Pipeline:
    name: str
    kind: str
    line: int
    shaders: dict[str, Attached] = field(default_factory=dict)
    bindings: dict[tuple[int, int], Binding] = field(default_factory=dict)
    push_constants: Buffer | None = None
    size: tuple[int, int] = (250, 250)
    viewport: tuple[float, ...] | None = None
    colors: dict[int, Target] = field(default_factory=dict)
    depth: Target | None = None
    resolves: list[Target] = field(default_factory=list)
    vertices: list[tuple[Buffer, vk.VertexBinding]] = field(default_factory=list)
    indices: Buffer | None = None
    state: FixedFunction = field(default_factory=FixedFunction)
    groups: dict[str, dict[str, Attached]] = field(default_factory=dict)  # Each has arguments of `ShaderGroup`.
    tables: dict[str, list[str]] = field(default_factory=dict)
    libraries: list["Pipeline"] = field(default_factory=list)
    ray_options: dict[str, Any] = field(default_factory=dict)  # Arguments of `create_ray_tracing_pipeline`.

    def group_names(self) -> list[str]:
        return [*self.groups, *(name for library in self.libraries for name in library.group_names())]

    @property
    def attachments(self) -> list[Target]:
        colors = [self.colors[location] for location in sorted(self.colors)]
        return [*colors, *([self.depth] if self.depth else []), *self.resolves]


class Dispatch(NamedTuple):
    pipeline: Pipeline
    groups: list[int]


class Trace(NamedTuple):
    pipeline: Pipeline
    tables: dict[str, str]  # Their names, by the arguments of `trace_rays`.
    extent: list[int]


class Draw(NamedTuple):
    pipeline: Pipeline
    topology: vk.PrimitiveTopology
    corners: NDArray[np.float32] | None  # Of a rectangle or a grid, in place of the pipeline's vertices.
    indexed: bool = False
    first: int = 0
    vertex_count: int = 0
    first_instance: int = 0
    instance_count: int = 1


class Clear(NamedTuple):
    pipeline: Pipeline


class SetClearValue(NamedTuple):
    pipeline: Pipeline
    aspect: str
    value: Sequence[float] | float


class Repeat(NamedTuple):
    times: int
    commands: list["Command"]


class Command(NamedTuple):
    line: int
    action: "Action"


# A plain function works on the host's copies of the buffers: it is a COPY or an EXPECT.
Action: TypeAlias = Dispatch | Trace | Draw | Clear | SetClearValue | Repeat | Callable[[], None]


@dataclass
class Script:
    path: Path
    files: list[Path] = field(default_factory=list)  # The others that it reads.
    shaders: dict[str, Shader] = field(default_factory=dict)
    structs: dict[str, Struct] = field(default_factory=dict)
    buffers: dict[str, Buffer] = field(default_factory=dict)
    samplers: dict[str, dict[str, Any]] = field(default_factory=dict)
    structures: dict[str, Structure] = field(default_factory=dict)
    pipelines: dict[str, Pipeline] = field(default_factory=dict)
    commands: list[Command] = field(default_factory=list)
