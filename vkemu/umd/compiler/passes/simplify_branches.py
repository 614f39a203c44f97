"""Takes branches whose way is known, drops blocks that are unreachable or empty, and joins neighbours.

    block0: if 0 go to block1 else block2
    block1: ...                                 ->      block0: (block2's instructions)
    block2: ...

Blocks are never reordered, so the list stays in structured order.
"""

from vkemu.umd.compiler.ir import ZERO, Block, Constant, Shader


def simplify_branches(shader: Shader) -> bool:
    before = sum(1 + len(block.successors) for block in shader.blocks)
    _skip_empty_blocks(shader)
    for block in shader.blocks:
        if block.condition is not None and (isinstance(block.condition, Constant) or len(set(block.successors)) == 1):
            block.successors, block.condition = [block.successors[block.condition == ZERO]], None
    shader.drop_unreachable_blocks()
    _join_neighbours(shader)
    return sum(1 + len(block.successors) for block in shader.blocks) < before


def _skip_empty_blocks(shader: Shader) -> None:
    """An edge into phis or into a loop keeps its own block."""
    shortcut: dict[Block, Block] = {}
    for block in reversed(shader.blocks):
        block.successors = [shortcut.get(target, target) for target in block.successors]
        if len(block.successors) == 1 and not (block.phis or block.instructions or block.latch):
            (target,) = block.successors
            if not (target.phis or target.latch):
                shortcut[block] = target


def _join_neighbours(shader: Shader) -> None:
    joined = shader.blocks[:1]
    for block in shader.blocks[1:]:
        last = joined[-1]
        if last.successors != [block] or len(block.predecessors) > 1 or block.phis:
            joined.append(block)
            continue
        last.instructions += block.instructions
        last.condition, last.successors = block.condition, block.successors
        for phi in (phi for target in block.successors for phi in target.phis):
            phi.incoming[last] = phi.incoming.pop(block)
    shader.blocks = joined
    shader.link()
