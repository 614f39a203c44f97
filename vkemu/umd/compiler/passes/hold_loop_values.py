"""Keeps, for each lane, the value that it had when it left a divergent loop.

The loop goes on for other lanes, and its instructions overwrite inactive lanes freely. So a value
that is used after the loop gets a copy that heeds the mask, and later uses take the copy:

    loop:   %1 = iadd %0, 1                 loop:   %1 = iadd %0, 1
                                    ->              %2 = merge %1
    after:  export %1                       after:  export %2
"""

from vkemu.umd.compiler.ir import Block, Instruction, Operand, Shader, Value
from vkemu.umd.compiler.passes.find_divergence import leaves_divergent_loop


def hold_loop_values(shader: Shader) -> None:
    home, held = shader.definitions(), dict[Value, Value]()

    def use(operand: Operand, user: Block) -> Operand:
        if isinstance(operand, Value) and leaves_divergent_loop(shader, home[operand], user):
            return held.setdefault(operand, Value(divergent=True))
        return operand

    for block in shader.blocks:
        for phi in block.phis:
            phi.incoming = {source: use(value, source) for source, value in phi.incoming.items()}
        for instruction in block.instructions:
            instruction.sources = [use(source, block) for source in instruction.sources]
        if block.condition is not None:
            block.condition = use(block.condition, block)
    for value, copy in held.items():
        home[value].instructions.append(Instruction("merge", [copy], [value]))
