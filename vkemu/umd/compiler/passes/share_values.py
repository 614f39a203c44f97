"""Common-subexpression elimination: reuses a result that is known on every path.

    %1 = fmul %0, %0
    %2 = fmul %0, %0                ->      %3 = fadd %1, %1
    %3 = fadd %1, %2

Loads from memory that may change, and operations across lanes, are `ordered` and stay.
"""

from vkemu.umd.compiler.ir import HAS_EFFECT, Block, Instruction, Operand, Shader, Value, dominates, resolve


def share_values(shader: Shader) -> bool:
    parent = shader.dominators()
    seen: dict[tuple[object, ...], tuple[Block, Instruction]] = {}
    replacements: dict[Value, Operand] = {}
    for block in shader.blocks:
        kept = []
        for each in block.instructions:
            sources = (resolve(source, replacements) for source in each.sources)
            key = (each.op, each.immediate, each.precise, each.ordered, len(each.results), *sources)
            if not (each.op in HAS_EFFECT or each.ordered) and key in seen and dominates(parent, seen[key][0], block):
                replacements |= zip(each.results, seen[key][1].results, strict=True)
            else:
                seen[key] = block, each
                kept.append(each)
        block.instructions = kept
    shader.substitute(replacements)
    return bool(replacements)
