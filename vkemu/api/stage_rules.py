"""Which shaders a graphics pipeline may have together, and what each must agree on with the next."""

from collections.abc import Collection, Iterator
from itertools import pairwise

from vkemu.api.base import brief
from vkemu.hw.spec.stages import Stage
from vkemu.umd.compiler.interface import Interface
from vkemu.umd.compiler.stage_limits import DOMAINS, GEOMETRY_INPUTS, TESSELLATION_MODES, corners
from vkemu.umd.stage_state import TESSELLATION_STAGES, Interfaces, ShaderStages
from vkemu.umd.vk import PrimitiveTopology

_NEEDS = {
    Stage.TESSELLATION_CONTROL: Stage.TESSELLATION_EVALUATION,
    Stage.TESSELLATION_EVALUATION: Stage.TESSELLATION_CONTROL,
    Stage.TASK: Stage.MESH,
}
_PRIMITIVES = {1: "points", 2: "lines", 3: "triangles", 4: "lines_adjacency", 6: "triangles_adjacency"}  # By vertices.
_REQUIRED_MODES = {"triangles, quads or isolines": [*DOMAINS], "the size of the output patch": ["OutputVertices"]}


def combination_problems(stages: Collection[Stage]) -> Iterator[str]:
    """With any of these there is no pipeline to make."""
    for stage, needed in _NEEDS.items():
        if stage in stages and needed not in stages:
            yield f"{stage.a_shader} needs {needed.a_shader}. Give {needed.name.lower()} too."
    if Stage.MESH in stages:
        for stage in (Stage.VERTEX, *TESSELLATION_STAGES, Stage.GEOMETRY):
            if stage in stages:
                yield f"a mesh shader takes the place of {stage.a_shader}. Leave one of them out."
    elif Stage.VERTEX not in stages:
        yield "there is no shader to make vertices. Give either vertex or mesh."


def mode_problems(interfaces: Interfaces) -> Iterator[str]:
    """With any of these the tessellator cannot be told what to do. The compiler has checked each shader alone."""
    if Stage.TESSELLATION_CONTROL not in interfaces:
        return
    shaders = [interfaces[each] for each in TESSELLATION_STAGES]
    for what, required in _REQUIRED_MODES.items():
        if not any(_spelled(each, required) for each in shaders):
            yield f"neither tessellation shader declares {what}. Add the execution mode {' or '.join(required)}."
    for names in TESSELLATION_MODES:
        control, evaluation = (_spelled(each, names) for each in shaders)
        if control and evaluation and control != evaluation:
            yield (
                f"the tessellation control shader declares {control}, but the evaluation shader {evaluation}. "
                "Declare it alike, or in one of them alone."
            )


def _spelled(shader: Interface, names: Collection[str]) -> str:
    modes = [(name, number) for name, number in shader.modes.items() if name in names]
    return " and ".join(f"{name} {number}" if name == "OutputVertices" else name for name, number in modes)


def interface_problems(interfaces: Interfaces, stages: ShaderStages, view_mask: int) -> Iterator[str]:
    for earlier, later in pairwise([*stages.before_raster, *interfaces.keys() & {Stage.FRAGMENT}]):
        yield from _location_problems(earlier, interfaces[earlier], later, interfaces[later])
    last, fragment = stages.before_raster[-1], interfaces.get(Stage.FRAGMENT, Interface())
    for location in sorted(stages.last.primitive_outputs.keys() & fragment.inputs.keys() - fragment.flat):
        yield (
            f"the mesh shader writes location {location} for each primitive, but the fragment shader interpolates it. "
            "Declare it perprimitiveEXT in both."
        )
    if last in (Stage.GEOMETRY, Stage.MESH) and "PrimitiveId" in fragment.built_ins - stages.last.built_ins:
        yield f"the fragment shader reads PrimitiveId, but the {last.words} shader does not write it. Write it there."
    if view_mask and last is not Stage.VERTEX and "Layer" in stages.last.built_ins:
        yield f"the {last.words} shader writes Layer, but with multiview the view chooses that. Use one or the other."
    if stages.has_mesh:
        yield from _payload_problems(interfaces.get(Stage.TASK), stages.last)


def _location_problems(earlier: Stage, writer: Interface, later: Stage, reader: Interface) -> Iterator[str]:
    usual, per_patch = writer.outputs | writer.primitive_outputs, writer.patch_outputs
    for place, reads, writes, others, each in (
        ("location", reader.inputs, usual, per_patch, "patch"),
        ("per-patch location", reader.patch_inputs, per_patch, usual, "vertex"),
    ):
        for location, kind in reads.items():
            if location not in writes:
                written = f"one for each {each}" if location in others else "none"
            elif writes[location] == kind or {kind, writes[location]} in ({"integer", "int"}, {"integer", "uint"}):
                continue
            else:
                written = _one(writes[location])
            yield (
                f"the {later.words} shader reads {_one(kind)} at {place} {location}, "
                f"but the {earlier.words} shader writes {written} there. Declare it alike in both."
            )


def _one(kind: str) -> str:
    return f"an {kind}" if kind.startswith("int") else f"a {kind}"


def _payload_problems(task: Interface | None, mesh: Interface) -> Iterator[str]:
    if mesh.payload_bytes > (task.payload_bytes if task else 0):
        given = f"the task shader's has {task.payload_bytes}" if task else "there is no task shader"
        fix = "Declare it alike in both" if task else "Give task too"
        yield f"the mesh shader reads a payload of {mesh.payload_bytes} bytes, but {given}. {fix}."


def topology_problems(interfaces: Interfaces, stages: ShaderStages, topology: PrimitiveTopology) -> Iterator[str]:
    has_patches = topology is PrimitiveTopology.PATCH_LIST
    if stages.tessellated_corners and not has_patches:
        yield f"tessellation takes patches, but the topology is {brief(topology)}. Use PrimitiveTopology.PATCH_LIST."
    elif has_patches and not stages.tessellated_corners:
        yield f"{brief(topology)} is for tessellation. Give tessellation_control and tessellation_evaluation."
    elif geometry := interfaces.get(Stage.GEOMETRY):
        taken = _PRIMITIVES[corners(geometry.modes, GEOMETRY_INPUTS)]
        if has_patches:
            source, made = "the tessellator", _PRIMITIVES[stages.tessellated_corners]
        else:
            shape = topology.name.split("_")[0].lower()
            source, made = brief(topology), f"{shape}s_adjacency" if "ADJACENCY" in topology.name else f"{shape}s"
        if taken != made:
            yield f"the geometry shader takes {taken}, but {source} makes {made}. Change one of them."
