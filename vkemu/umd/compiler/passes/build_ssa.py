"""Replaces variables with SSA values. Afterwards there is no `get` or `set`.

    block1: set 1, imm:0
    block2: set 2, imm:0            ->      block3: %0 = phi block1: 1, block2: 2
    block3: %0 = get imm:0

Blocks are in structured order, so one walk is enough: only a back edge comes from a block not yet
seen, and a header gets a phi for every variable that its loop sets. Later passes remove the phis
that turn out to be needless. A variable that was never set reads as zero.
"""

from vkemu.umd.compiler.ir import ZERO, Block, Operand, Phi, Shader, Value, resolve


def build_ssa(shader: Shader) -> None:
    last_read = _last_reads(shader)
    at_end: dict[Block, dict[int, Operand]] = {}
    loop_phis: dict[Block, dict[int, Phi]] = {}
    replacements: dict[Value, Operand] = {}
    for block in shader.blocks:
        current = _merge(block, at_end, last_read)
        if latch := block.latch:
            body = shader.blocks[block.index : latch.index + 1]
            changed = {each.immediate for part in body for each in part.instructions if each.op == "set"}
            entry = block.predecessors[0]
            loop_phis[latch] = {name: Phi(Value(), {entry: current.get(name, ZERO)}) for name in sorted(changed)}
            block.phis += loop_phis[latch].values()
            current |= {name: phi.result for name, phi in loop_phis[latch].items()}
        for instruction in block.instructions:
            if instruction.op == "set":
                current[instruction.immediate] = resolve(instruction.sources[0], replacements)
            elif instruction.op == "get":
                replacements[instruction.results[0]] = current.get(instruction.immediate, ZERO)
        block.instructions = [each for each in block.instructions if each.op not in ("get", "set")]
        for name, phi in loop_phis.get(block, {}).items():
            phi.incoming[block] = current.get(name, ZERO)
        at_end[block] = current
    shader.substitute(replacements)


def _last_reads(shader: Shader) -> dict[int, int]:
    """The block after which each variable is dead: that of its last read, or the end of the loops around it."""
    reach = list(range(len(shader.blocks)))
    for loop in shader.loops():
        reach[loop.first : loop.last + 1] = [loop.last] * (loop.last + 1 - loop.first)
    return {each.immediate: reach[b.index] for b in shader.blocks for each in b.instructions if each.op == "get"}


def _merge(block: Block, at_end: dict[Block, dict[int, Operand]], last_read: dict[int, int]) -> dict[int, Operand]:
    sources = [each for each in block.predecessors if each.index < block.index]
    if len(sources) == 1:
        return dict(at_end[sources[0]])
    merged: dict[int, Operand] = {}
    for name in sorted(
        {name for source in sources for name in at_end[source] if last_read.get(name, -1) >= block.index}
    ):
        incoming = {source: at_end[source].get(name, ZERO) for source in sources}
        merged[name] = incoming[sources[0]]
        if len(set(incoming.values())) > 1:
            merged[name] = result = Value()
            block.phis.append(Phi(result, incoming))
    return merged
