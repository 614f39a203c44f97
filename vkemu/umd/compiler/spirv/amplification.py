"""The instructions by which geometry, task and mesh shaders make vertices, primitives and workgroups."""

from vkemu.errors import UnsupportedError
from vkemu.hw.spec.immediates import Slot
from vkemu.hw.spec.shader_stages import COUNTS_RECORD
from vkemu.hw.spec.stages import Stage
from vkemu.umd.compiler.spirv.built_ins import local_index
from vkemu.umd.compiler.spirv.module import Op
from vkemu.umd.compiler.spirv.strips import Strips
from vkemu.umd.compiler.spirv.values import Handler, Values


def _strips(values: Values, op: Op) -> Strips:
    if values.variables.io.strips is None:
        raise ValueError("only a geometry shader can do that")
    if any(map(values.constant, op.operands)):
        raise UnsupportedError("vertex streams other than 0")
    return values.variables.io.strips


def _set_counts(stage: Stage, how_many: int) -> Handler:
    def handler(values: Values, op: Op) -> None:
        """SPIR-V takes the operands from the workgroup's first invocation."""
        b = values.builder
        if b.shader.stage is not stage:
            raise ValueError(f"only {stage.a_shader} can do that")
        counts = [values.word(id) for id in op.operands[:how_many]]
        with b.either(b.ieq(local_index(b), 0)):
            for slot, count in enumerate(counts, Slot.COUNTS):
                b.emit("store_record", COUNTS_RECORD, slot, count)

    return handler


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(("EmitVertex", "EmitStreamVertex"), lambda values, op: _strips(values, op).emit_vertex()),
    **dict.fromkeys(("EndPrimitive", "EndStreamPrimitive"), lambda values, op: _strips(values, op).end_primitive()),
    "SetMeshOutputsEXT": _set_counts(Stage.MESH, 2),
    "EmitMeshTasksEXT": _set_counts(Stage.TASK, 3),
}
