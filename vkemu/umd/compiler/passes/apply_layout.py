"""Turns each use of a binding into the arithmetic that gives its descriptor's handle.

    %1 = descriptor %0, imm:3       ->      %2 = load_user SET
                                            %1 = %2 + OFFSET + min(%0, ELEMENTS - 1) * STRIDE

The clamp keeps a wild index on a descriptor of the right kind.
"""

from collections.abc import Mapping

from vkemu.umd.compiler.interface import Placement
from vkemu.umd.compiler.ir import Constant, Instruction, Shader, Value


def apply_layout(shader: Shader, placements: Mapping[tuple[int, int], Placement]) -> None:
    for block in shader.blocks:
        lowered = []
        for instruction in block.instructions:
            if instruction.op != "descriptor":
                lowered.append(instruction)
                continue
            resource = shader.interface.resources[instruction.immediate]
            place = placements[resource.set, resource.binding]
            start, element, scaled, offset = (Value() for _ in range(4))
            lowered += [
                Instruction("load_user", [start], [Constant(resource.set)]),
                Instruction("umin", [element], [instruction.sources[0], Constant(place.elements - 1)]),
                Instruction("imul", [scaled], [element, Constant(place.stride)]),
                Instruction("iadd", [offset], [scaled, Constant(place.offset)]),
                Instruction("iadd", instruction.results, [start, offset]),
            ]
            for each in lowered[-5:]:
                each.line = instruction.line
        block.instructions = lowered
