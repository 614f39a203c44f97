"""Checks the rules at the head of `ir`."""

from collections.abc import Iterator

from vkemu.hw.spec.isa import OPCODES
from vkemu.umd.compiler.ir import PSEUDO_OPERATIONS, Block, Operand, Shader, Value, dominates


def faults(shader: Shader) -> list[str]:
    """Every rule that the shader breaks."""
    return list(_control_flow_faults(shader)) or list(_value_faults(shader))


def _control_flow_faults(shader: Shader) -> Iterator[str]:
    loops = shader.loops()
    for block in shader.blocks:
        name = f"block{block.index}"
        if len(block.successors) != (0 if block is shader.blocks[-1] else 1 if block.condition is None else 2):
            yield f"{name} has {len(block.successors)} successors"
        if block.latch and [each.index for each in block.predecessors] != [block.index - 1, block.latch.index]:
            yield f"{name} heads a loop, but is not entered from just the block before it and one latch"
        if (block.phis or block.latch) and any(len(each.successors) > 1 for each in block.predecessors):
            yield f"{name} has a critical edge"
        if any(set(phi.incoming) != set(block.predecessors) for phi in block.phis):
            yield f"{name} has a phi that does not match its predecessors"
    for loop in loops:
        for block in shader.blocks[loop.first + 1 : loop.last + 1]:
            if not all(map(loop.holds, block.predecessors)):
                yield f"block{block.index} is entered from outside its loop"


def _value_faults(shader: Shader) -> Iterator[str]:
    parent, defined = shader.dominators(), dict[Operand, Block]()

    def is_available(operand: Operand | None, block: Block) -> bool:
        return not isinstance(operand, Value) or (operand in defined and dominates(parent, defined[operand], block))

    for block in shader.blocks:
        defined |= {phi.result: block for phi in block.phis}
        for each in block.instructions:
            if each.op not in PSEUDO_OPERATIONS and len(each.sources) != len(OPCODES[each.op].sources):
                yield f"block{block.index}: {each.op} has {len(each.sources)} sources"
            for source in each.sources:
                if defined.get(source) is not block and not is_available(source, block):
                    yield f"block{block.index}: {each.op} uses a value that is not defined on every path to it"
            for result in each.results:
                if result in defined:
                    yield f"block{block.index}: {each.op} defines a value again"
                defined[result] = block
        leaving = [block.condition, *(phi.incoming[block] for target in block.successors for phi in target.phis)]
        if not all(is_available(operand, block) for operand in leaving):
            yield f"block{block.index} ends by using a value that is not defined on every path to it"
