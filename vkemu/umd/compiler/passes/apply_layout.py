"""Turns each use of a binding into the arithmetic that gives its descriptor's handle.

    %1 = descriptor %0, imm:3       ->      %2 = load_user SET
                                            %1 = %2 + OFFSET + min(%0, ELEMENTS - 1) * STRIDE

The clamp keeps a wild index on a descriptor of the right kind. In a heap or a runtime array, the last one is no
better than any other, so there a wild index gives a handle that faults when it is used.
"""

from collections.abc import Mapping

from vkemu.hw.spec.descriptors import DESCRIPTOR_SIZE, NO_DESCRIPTOR
from vkemu.umd.compiler.interface import Placement, Resource
from vkemu.umd.compiler.ir import Constant, Instruction, Operand, Shader, Value
from vkemu.umd.vk import DescriptorType


def apply_layout(shader: Shader, placements: Mapping[tuple[int, int], Placement]) -> None:
    for block in shader.blocks:
        lowered = []
        for instruction in block.instructions:
            if instruction.op == "descriptor":
                resource = shader.interface.resources[instruction.immediate]
                lowered += _lower(instruction, resource, placements[resource.set, resource.binding])
            else:
                lowered.append(instruction)
        block.instructions = lowered


def _lower(use: Instruction, resource: Resource, place: Placement) -> list[Instruction]:
    code: list[Instruction] = []

    def emit(op: str, *sources: Operand | int) -> Value:
        operands = [Constant(each) if isinstance(each, int) else each for each in sources]
        code.append(Instruction(op, [Value()], operands, line=use.line))
        return code[-1].results[0]

    start, index, is_checked = emit("load_user", resource.set), use.sources[0], place.is_heap or not resource.elements
    element = index if is_checked else emit("umin", index, place.elements - 1)
    # A sampler comes last in its element, which may be a combined descriptor.
    offset = place.offset + (place.stride - DESCRIPTOR_SIZE if resource.type is DescriptorType.SAMPLER else 0)
    handle = emit("iadd", start, emit("iadd", emit("imul", element, place.stride), offset))
    if is_checked:
        count: Value | int = place.elements
        if place.is_variable:
            count = emit("load_global", emit("iadd", start, place.offset - DESCRIPTOR_SIZE), 0)
        emit("select", emit("ult", index, count), handle, NO_DESCRIPTOR)
    code[-1].results = use.results
    return code
