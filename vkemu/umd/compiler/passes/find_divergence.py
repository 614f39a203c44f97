"""Uniformity analysis: finds the values on which a wave's lanes may disagree.

The rest are *uniform*: they get scalar registers, and branches on them need no mask. A value is
divergent if

1. it comes from the lane itself (an input, a sample), or from a divergent value;
2. it is a phi where paths meet that a divergent branch has split; or
3. it comes out of a loop that lanes leave in different turns.

The pass also records, for each divergent branch, the block where its lanes are together again.
"""

from vkemu.hw.spec.isa import OPCODES
from vkemu.hw.spec.opcode import Lanes
from vkemu.umd.compiler.ir import Block, Loop, Operand, Shader, Value

_PER_LANE = frozenset(name for name, opcode in OPCODES.items() if opcode.lanes is Lanes.VECTOR)
_FIRST_SOURCE_IS_SHARED_OUT = frozenset({"ballot", "read_lane"})  # They make one value from a divergent one.


def find_divergence(shader: Shader) -> None:
    home, joins = shader.definitions(), set[Block]()

    def diverges(operand: Operand, user: Block) -> bool:
        return isinstance(operand, Value) and (operand.divergent or leaves_divergent_loop(shader, home[operand], user))

    progress = True
    while progress:
        progress = False
        for block in shader.blocks:
            found = [
                phi.result
                for phi in block.phis
                for source, value in phi.incoming.items()
                if block in joins or diverges(value, source) or leaves_divergent_loop(shader, source, block)
            ]
            for value in found:
                progress, value.divergent = progress or not value.divergent, True
            for each in block.instructions:
                sources = each.sources[each.op in _FIRST_SOURCE_IS_SHARED_OUT :]
                if each.op in _PER_LANE or any(diverges(source, block) for source in sources):
                    for value in each.results:
                        progress, value.divergent = progress or not value.divergent, True
            if block.condition is not None and block not in shader.reconvergence and diverges(block.condition, block):
                shader.reconvergence[block] = _follow_paths(shader, block, joins)
                progress = True


def leaves_divergent_loop(shader: Shader, source: Block, target: Block) -> bool:
    return source is not target and not all(loop.holds(target) for loop in shader.divergent_loops.get(source, ()))


def _follow_paths(shader: Shader, branch: Block, joins: set[Block]) -> Block:
    """Follow both ways from a branch, earliest block first, until one block is left, and return it.

    Each pending block is labelled with the way that led there. Where two labels meet is a join.
    """
    pending = {target: target for target in branch.successors}
    while len(pending) > 1:
        block = min(pending, key=lambda each: each.index)
        label, targets = pending.pop(block), block.successors
        if targets[0].index <= block.index:
            loop, targets = Loop(targets[0].index, block.index), []
            if loop.holds(branch):  # Some lanes go round again while others have left: by any exit, later.
                body = shader.blocks[loop.first : loop.last + 1]
                for each in body:
                    shader.divergent_loops.setdefault(each, set()).add(loop)
                targets = [target for each in body for target in each.successors if not loop.holds(target)]
                joins.update(targets)
                pending |= {target: target for target in targets}
                continue
        for target in targets:
            if pending.setdefault(target, label) is not label:
                joins.add(target)
                pending[target] = target
    return next(iter(pending), shader.blocks[-1])
