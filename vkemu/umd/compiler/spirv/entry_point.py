"""Translates one entry point of a module."""

import math

from vkemu.errors import InputError, UnsupportedError
from vkemu.hw.spec.binary import Stage
from vkemu.hw.spec.limits import MAX_WORKGROUP_LANES
from vkemu.hw.spec.shader_stages import RECORD_STAGES
from vkemu.hw.spec.stages import WORKGROUP_STAGES
from vkemu.umd.compiler.builder import MAX_INSTRUCTIONS, Builder, words
from vkemu.umd.compiler.ir import WRITES_MEMORY, Constant, Shader
from vkemu.umd.compiler.spirv.capabilities import CAPABILITIES
from vkemu.umd.compiler.spirv.control_flow import Call, blaming
from vkemu.umd.compiler.spirv.declarations import Specialization, declare
from vkemu.umd.compiler.spirv.instructions import translate_instruction
from vkemu.umd.compiler.spirv.module import EntryPoint, Function, Module, Op, enumerant
from vkemu.umd.compiler.spirv.record_io import mesh_output_bytes
from vkemu.umd.compiler.spirv.usage import Usage, inlined_size
from vkemu.umd.compiler.spirv.values import Values
from vkemu.umd.compiler.spirv.written import narrow_written
from vkemu.umd.compiler.stage_limits import MESH_STAGES, check_mesh_workgroup, modes_of, set_modes
from vkemu.umd.compiler.validate import faults

STAGES = {
    "Vertex": Stage.VERTEX,
    "TessellationControl": Stage.TESSELLATION_CONTROL,
    "TessellationEvaluation": Stage.TESSELLATION_EVALUATION,
    "Geometry": Stage.GEOMETRY,
    "TaskEXT": Stage.TASK,
    "MeshEXT": Stage.MESH,
    "Fragment": Stage.FRAGMENT,
    "GLCompute": Stage.COMPUTE,
    "RayGenerationKHR": Stage.RAYGEN,
    "AnyHitKHR": Stage.ANY_HIT,
    "ClosestHitKHR": Stage.CLOSEST_HIT,
    "MissKHR": Stage.MISS,
    "IntersectionKHR": Stage.INTERSECTION,
    "CallableKHR": Stage.CALLABLE,
}


def translate(module: Module, stage: Stage, name: str, specialization: Specialization | None = None) -> Shader:
    entry, shader = _find(module, stage, name), Shader(stage)
    shader.interface.early_tests = "EarlyFragmentTests" in module.modes[entry.function]
    with blaming(entry.op):
        given = module.modes[entry.function]
        set_modes(shader, {name: (*given[name], 1)[0] for name in modes_of(stage) if name in given})
    builder = Builder(shader)
    values = Values(module, builder, Usage(module, entry))
    _declare_globals(values, specialization or {})
    if stage in WORKGROUP_STAGES:
        with blaming(entry.op):
            shader.interface.workgroup_size = _workgroup_size(values, given)
    if stage in MESH_STAGES:
        check_mesh_workgroup(shader)
    _declare_tables(values)
    if values.variables.zeroes_shared_memory:
        values.variables.zero_shared_memory()
    elif stage is Stage.MESH and any(each.op == "store_record" for each in shader.instructions()):
        builder.emit("barrier")  # Or a late wave's initialisers would undo an early wave's outputs.
    Call(values, module.functions[entry.function], None, depth=0).run([])
    builder.line = None
    values.variables.io.export_outputs()
    if stage in MESH_STAGES:
        shader.shared_bytes += mesh_output_bytes(shader) if stage is Stage.MESH else 0
        check_mesh_workgroup(shader)
    builder.jump(values.end)
    builder.start(values.end)
    shader.drop_unreachable_blocks()  # Such as those after a call that never returns.
    if broken := faults(shader):
        raise entry.op.error(f"its control flow is not structured, or a value is used too early ({broken[0]})")
    narrow_written(shader)
    if WRITES_MEMORY.union(["call"]).isdisjoint(each.op for each in shader.instructions()):
        for each in shader.instructions():
            each.ordered &= each.op not in ("load_buffer", "load_global", "load_image")
    return shader


def _find(module: Module, stage: Stage, name: str) -> EntryPoint:
    entry = next((each for each in module.entry_points if each.name == name and STAGES.get(each.model) is stage), None)
    if entry is None:
        present = ", ".join(f"{each.name!r} ({each.model})" for each in module.entry_points) or "none"
        raise InputError(f"the module has no {stage.words} entry point named {name!r}. It has {present}.")
    if missing := [each for each in module.capabilities if each not in CAPABILITIES]:
        raise UnsupportedError(f"the SPIR-V capability {missing[0]}")
    if not module.functions.get(entry.function, Function()).blocks:
        raise entry.op.error("the module has no body for it")
    if inlined_size(module, entry.function) > MAX_INSTRUCTIONS:
        raise UnsupportedError(f"shaders of more than {MAX_INSTRUCTIONS} instructions, once inlined")
    return entry


def _declare_globals(values: Values, specialization: Specialization) -> None:
    """A payload is placed before workgroup memory. A geometry stage has all the outputs that it lists, used or not."""
    stage, declarations = values.builder.shader.stage, values.module.declarations
    late = [op for op in declarations if stage in MESH_STAGES and _storage(op) == "Workgroup"]
    early = ("Output", "TaskPayloadWorkgroupEXT") if stage in RECORD_STAGES else ()
    for op in [op for op in declarations if not (late and _storage(op) == "Workgroup")] + late:
        with blaming(op):
            declare(values, op, specialization)
            if _storage(op) in early and op.result in values.usage.mentioned:
                values.pointer(op.result)


def _storage(op: Op) -> str:
    return enumerant("StorageClass", op.operands[0]) if op.name == "Variable" else ""


def _declare_tables(values: Values) -> None:
    """Private ones have waited until now, because what they hold may be declared after them."""
    for op in values.usage.constructed:
        with blaming(op):
            translate_instruction(values, op)
    for op in [op for id, op in values.unallocated.items() if id in values.usage.sources]:
        with blaming(op):
            values.pointer(op.result)


def _workgroup_size(values: Values, modes: dict[str, tuple[int, ...]]) -> tuple[int, ...]:
    """A constant that is the WorkgroupSize built-in overrides the execution modes."""
    size = modes.get("LocalSize") or tuple(map(values.constant, modes.get("LocalSizeId", ())))
    for op in values.module.declarations:
        if enumerant("BuiltIn", values.module.decorations[op.result, None].get("BuiltIn", (-1,))[0]) == "WorkgroupSize":
            size = tuple(
                low.bits for each in values.data(op.result).scalars if isinstance(low := words(each)[0], Constant)
            )
    if len(size) != 3 or not all(size):
        raise ValueError(f"its workgroup size is {size or 'not given'}")
    if math.prod(size) > MAX_WORKGROUP_LANES and values.builder.shader.stage is Stage.COMPUTE:
        raise UnsupportedError(f"workgroups of more than {MAX_WORKGROUP_LANES} invocations")
    return size
