"""Works out what is known at compile time, and drops operations and phis that change nothing.

    %1 = iadd 3, 4
    %2 = imul %0, 1                 ->      %3 = iadd %0, 7
    %3 = iadd %2, %1

No rule changes a result's bits: `x * 0.0` and `x + 0.0` stay, because of NaN and of -0.
"""

from vkemu.umd.compiler.builder import fold
from vkemu.umd.compiler.ir import TRUE, ZERO, Constant, Instruction, Operand, Shader, Value, resolve

# The operand that leaves the other as it is, and whether it may come first too.
_IDENTITIES = {
    "iadd": (ZERO, True),
    "or": (ZERO, True),
    "xor": (ZERO, True),
    "and": (TRUE, True),
    "imul": (Constant(1), True),
    "fmul": (Constant.of(1.0), True),
    "isub": (ZERO, False),
    "shl": (ZERO, False),
    "shr": (ZERO, False),
    "fdiv": (Constant.of(1.0), False),
}


def fold_constants(shader: Shader) -> bool:
    replacements: dict[Value, Operand] = {}
    for block in shader.blocks:
        for phi in block.phis:
            distinct = {resolve(value, replacements) for value in phi.incoming.values()} - {phi.result}
            if len(distinct) <= 1:
                replacements[phi.result] = distinct.pop() if distinct else ZERO
        block.phis = [phi for phi in block.phis if phi.result not in replacements]
        for instruction in block.instructions:
            instruction.sources = [resolve(source, replacements) for source in instruction.sources]
            if (same := _simplify(instruction)) is not None:
                replacements[instruction.results[0]] = same
            elif known := fold(instruction.op, instruction.sources):
                replacements |= zip(instruction.results, known, strict=True)
        block.instructions = [
            each for each in block.instructions if not (each.results and each.results[0] in replacements)
        ]
    shader.substitute(replacements)
    return bool(replacements)


def _simplify(instruction: Instruction) -> Operand | None:
    op, sources = instruction.op, instruction.sources
    if op == "select" and (isinstance(sources[0], Constant) or sources[1] == sources[2]):
        return sources[2] if sources[0] == ZERO else sources[1]
    if op in _IDENTITIES:
        identity, commutes = _IDENTITIES[op]
        if sources[1] == identity:
            return sources[0]
        if commutes and sources[0] == identity:
            return sources[1]
    return None
