"""The execution modes of the geometry stages, and what the hardware can take of each stage."""

import math

from vkemu.errors import UnsupportedError
from vkemu.hw.spec import shader_stages as limits
from vkemu.hw.spec.limits import MAX_DISTANCES, MAX_SHARED_BYTES
from vkemu.hw.spec.shader_stages import Domain, Spacing
from vkemu.hw.spec.stages import Stage
from vkemu.umd.compiler.ir import Shader

MESH_STAGES = Stage.TASK, Stage.MESH
# How many vertices each kind of primitive has.
GEOMETRY_INPUTS = {"InputPoints": 1, "InputLines": 2, "Triangles": 3}
GEOMETRY_INPUTS |= {"InputLinesAdjacency": 4, "InputTrianglesAdjacency": 6}
GEOMETRY_OUTPUTS = {"OutputPoints": 1, "OutputLineStrip": 2, "OutputTriangleStrip": 3}
MESH_OUTPUTS = {"OutputPoints": 1, "OutputLinesEXT": 2, "OutputTrianglesEXT": 3}
DOMAINS = {"Triangles": Domain.TRIANGLES, "Quads": Domain.QUADS, "Isolines": Domain.ISOLINES}
SPACINGS = {
    "SpacingEqual": Spacing.EQUAL,
    "SpacingFractionalEven": Spacing.FRACTIONAL_EVEN,
    "SpacingFractionalOdd": Spacing.FRACTIONAL_ODD,
}
WINDINGS = {"VertexOrderCw": True, "VertexOrderCcw": False}

TESSELLATION_MODES = (*DOMAINS,), (*SPACINGS,), (*WINDINGS,), ("PointMode",), ("OutputVertices",)
# A shader has one mode of each group. A tessellation shader may leave any to the other.
_GROUPS: dict[Stage, tuple[tuple[str, ...], ...]] = {
    Stage.TESSELLATION_CONTROL: TESSELLATION_MODES,
    Stage.TESSELLATION_EVALUATION: TESSELLATION_MODES,
    Stage.GEOMETRY: ((*GEOMETRY_INPUTS,), (*GEOMETRY_OUTPUTS,), ("OutputVertices",), ("Invocations",)),
    Stage.MESH: ((*MESH_OUTPUTS,), ("OutputVertices",), ("OutputPrimitivesEXT",)),
}
_MOST = {
    (Stage.TESSELLATION_CONTROL, "OutputVertices"): (limits.MAX_PATCH_VERTICES, "vertices in a patch"),
    (Stage.TESSELLATION_EVALUATION, "OutputVertices"): (limits.MAX_PATCH_VERTICES, "vertices in a patch"),
    (Stage.GEOMETRY, "OutputVertices"): (limits.MAX_GEOMETRY_VERTICES, "output vertices"),
    (Stage.GEOMETRY, "Invocations"): (limits.MAX_GEOMETRY_INVOCATIONS, "invocations"),
    (Stage.MESH, "OutputVertices"): (limits.MAX_MESH_VERTICES, "output vertices"),
    (Stage.MESH, "OutputPrimitivesEXT"): (limits.MAX_MESH_PRIMITIVES, "output primitives"),
}


def modes_of(stage: Stage) -> list[str]:
    return [name for group in _GROUPS.get(stage, ()) for name in group]


def corners(modes: dict[str, int], kinds: dict[str, int]) -> int:
    """Of the one of `kinds` that is among the modes."""
    return next(count for name, count in kinds.items() if name in modes)


def set_modes(shader: Shader, given: dict[str, int]) -> None:
    """Raises ValueError if they make no sense, and UnsupportedError if they ask too much."""
    stage = shader.stage
    modes = shader.interface.modes = ({"Invocations": 1} if stage is Stage.GEOMETRY else {}) | given
    if foreign := sorted(modes.keys() - modes_of(stage)):
        raise ValueError(f"{stage.a_shader} has no execution mode {foreign[0]}")
    for group in _GROUPS.get(stage, ()):
        if len(chosen := [name for name in group if name in modes]) > 1:
            raise ValueError(f"the execution modes {chosen[0]} and {chosen[1]} contradict each other")
        if not chosen and _GROUPS[stage] is not TESSELLATION_MODES:
            raise ValueError(f"{stage.a_shader} needs the execution mode {' or '.join(group)}")
    for name, number in modes.items():
        if not number:
            raise ValueError(f"the execution mode {name} must be at least 1")
        if (stage, name) in _MOST:
            _check(stage, number, *_MOST[stage, name])


def check_distances(count: int) -> None:
    if count > MAX_DISTANCES:
        raise UnsupportedError(f"more than {MAX_DISTANCES} clip and cull distances")


def check_mesh_workgroup(shader: Shader) -> None:
    stage, interface = shader.stage, shader.interface
    _check(stage, math.prod(interface.workgroup_size), limits.MAX_MESH_LANES, "invocations in a workgroup")
    _check(stage, interface.payload_bytes, limits.MAX_TASK_PAYLOAD_BYTES, "bytes of payload")
    parts = "payload, workgroup memory and outputs" if stage is Stage.MESH else "payload and workgroup memory"
    _check(stage, shader.shared_bytes, MAX_SHARED_BYTES, f"bytes of {parts}")


def _check(stage: Stage, number: int, most: int, things: str) -> None:
    if number > most:
        raise UnsupportedError(f"{stage.a_shader} with {number} {things} (the limit is {most})")
