"""Which inputs and outputs of the geometry stages are in records, and in which. `hw/spec/shader_stages.py` says why."""

from collections.abc import Callable
from typing import NamedTuple

from vkemu.hw.spec.immediates import Side, Slot
from vkemu.hw.spec.shader_stages import FIRST_PRIMITIVE_RECORD, MAX_PATCH_VERTICES
from vkemu.hw.spec.stages import Stage
from vkemu.umd.compiler.builder import Builder, Scalar
from vkemu.umd.compiler.ir import ZERO, Constant, Shader
from vkemu.umd.compiler.spirv.pointers import Pointer
from vkemu.umd.compiler.spirv.records import Place, RecordArrayPointer, RecordPointer
from vkemu.umd.compiler.spirv.slots import OF_A_VERTEX, PRIMITIVE_ID, TARGETS, BuiltIns, built_in_of, parts_of, run
from vkemu.umd.compiler.spirv.types import Decorations, Type
from vkemu.umd.compiler.stage_limits import GEOMETRY_INPUTS, MESH_OUTPUTS, corners

_LEVELS: BuiltIns = {"TessLevelOuter": run(Slot.OUTER_LEVELS, 4), "TessLevelInner": run(Slot.INNER_LEVELS, 2)}
_INDICES: BuiltIns = {
    f"Primitive{kind}IndicesEXT": run(Slot.INDICES, count)
    for count, kind in enumerate(("Point", "Line", "Triangle"), 1)
}
_BESIDE_INDICES: BuiltIns = {**TARGETS, **PRIMITIVE_ID, "CullPrimitiveEXT": [Slot.CULL]}
RECORD_BUILT_INS = frozenset({*OF_A_VERTEX, *_LEVELS, *_INDICES, *_BESIDE_INDICES})


class _Kind(NamedTuple):
    """Of record."""

    locations: str  # The field of the interface that lists them.
    built_ins: BuiltIns
    record_of: Callable[[Builder, Scalar], Scalar]
    length: Callable[[dict[str, int]], int] | None = None  # From the execution modes. None if it is not an array.
    decoration: str = ""  # What marks those of its variables that have locations.


def _after(slot: Slot) -> Callable[[Builder, Scalar], Scalar]:
    return lambda b, index: b.iadd(b.input(immediate=slot), index)


def _geometry_vertex(b: Builder, index: Scalar) -> Scalar:
    if isinstance(index, Constant):
        return b.input(immediate=Slot.VERTICES + index.bits)
    record = b.input(immediate=Slot.VERTICES)
    for corner in range(1, corners(b.shader.interface.modes, GEOMETRY_INPUTS)):
        record = b.select(b.ieq(index, corner), b.input(immediate=Slot.VERTICES + corner), record)
    return record


def _output_vertices(modes: dict[str, int]) -> int:
    return modes.get("OutputVertices", MAX_PATCH_VERTICES)  # A control shader may leave it to the evaluation shader.


_PATCH_VERTICES = _Kind("inputs", OF_A_VERTEX, _after(Slot.VERTICES), lambda modes: MAX_PATCH_VERTICES)
# The last of each is the vertices', which have every location that is not marked.
_KINDS: dict[tuple[Stage, str], tuple[_Kind, ...]] = {
    (Stage.TESSELLATION_CONTROL, "Input"): (_PATCH_VERTICES,),
    (Stage.TESSELLATION_CONTROL, "Output"): (
        _Kind("patch_outputs", _LEVELS, _after(Slot.PATCH), decoration="Patch"),
        _Kind("outputs", OF_A_VERTEX, _after(Slot.FIRST_OUTPUT), _output_vertices),
    ),
    (Stage.TESSELLATION_EVALUATION, "Input"): (
        _Kind("patch_inputs", _LEVELS, _after(Slot.PATCH), decoration="Patch"),
        _PATCH_VERTICES,
    ),
    (Stage.GEOMETRY, "Input"): (
        _Kind("inputs", OF_A_VERTEX, _geometry_vertex, lambda modes: corners(modes, GEOMETRY_INPUTS)),
    ),
    (Stage.MESH, "Output"): (
        _Kind(
            "primitive_outputs",
            {**_INDICES, **_BESIDE_INDICES},
            lambda b, index: b.iadd(index, FIRST_PRIMITIVE_RECORD),
            lambda modes: modes["OutputPrimitivesEXT"],
            "PerPrimitiveEXT",
        ),
        _Kind("outputs", OF_A_VERTEX, lambda b, index: index, _output_vertices),
    ),
}


def _kind_of(stage: Stage, storage: str, type: Type, decorations: Decorations) -> _Kind | None:
    while type.kind == "array":
        type = type.element
    everything = decorations, *type.member_decorations  # A block's decorations may be on its members.
    built_ins = set(map(built_in_of, everything)) - {""}
    for kind in _KINDS.get((stage, storage), ()):
        is_marked = not kind.decoration or any(kind.decoration in each for each in everything)
        if built_ins.intersection(kind.built_ins) if built_ins else is_marked:  # From HLSL, even TessCoord is Patch.
            return kind
    return None


def in_records(
    b: Builder, storage: str, type: Type, decorations: Decorations, written: dict[str, int]
) -> Pointer | None:
    """None if the variable is not in any. Stores keep `written` up to date."""
    if (kind := _kind_of(b.shader.stage, storage, type, decorations)) is None:
        return None
    if kind.length and not (type.kind == "array" and type.length):
        raise ValueError(f"that {storage.lower()} of {b.shader.stage.a_shader} must be an array")
    own, places = type.element if kind.length else type, list[Place]()
    b.spend(len(own.leaves) // 16)
    for part in parts_of(storage, own, decorations):
        if part.built_in and part.built_in not in kind.built_ins:
            places += (Place(None, leaf, part.built_in) for leaf in part.type.leaves)
            continue
        part.claim(getattr(b.shader.interface, kind.locations))
        slots = part.slots_among(kind.built_ins) if part.built_in else part.slots
        places += (Place(slots[at], leaf, part.built_in, at) for at, leaf in enumerate(part.type.leaves))
    side = Side[storage.upper()]
    if kind.length:
        count = min(type.length, kind.length(b.shader.interface.modes))
        return RecordArrayPointer(type, RecordPointer(own, side, places, written), count, kind.record_of)
    with b.at_entry():
        return RecordPointer(type, side, places, written, kind.record_of(b, ZERO))


def mesh_output_bytes(shader: Shader) -> int:
    """The room that a mesh workgroup's vertices and primitives take on its core."""
    interface, modes = shader.interface, shader.interface.modes
    vertex = 4 * (1 + len(interface.outputs)) + ("PointSize" in interface.built_ins)
    vertex += interface.clip_distances + interface.cull_distances
    primitive = 4 * len(interface.primitive_outputs) + corners(modes, MESH_OUTPUTS)
    primitive += len(interface.built_ins.intersection(_BESIDE_INDICES))
    return 4 * (vertex * modes["OutputVertices"] + primitive * modes["OutputPrimitivesEXT"])
