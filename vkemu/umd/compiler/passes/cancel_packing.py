"""Uses a word itself where its halves are put together again, as when a matrix is loaded and then multiplied.

%1 = and %0, 0xffff
%2 = shr %0, 16                 ->      export %0
%3 = pack_halves %1, %2
export %3
"""

from vkemu.umd.compiler.ir import Constant, Operand, Shader, Value


def cancel_packing(shader: Shader) -> None:
    low_halves: dict[Operand, Operand] = {}  # With the word that each is from.
    high_halves: dict[Operand, Operand] = {}
    replacements: dict[Value, Operand] = {}
    for each in shader.instructions():
        if each.op == "and" and each.sources[1] == Constant(0xFFFF):
            low_halves[each.results[0]] = each.sources[0]
        elif each.op == "shr" and each.sources[1] == Constant(16):
            high_halves[each.results[0]] = each.sources[0]
        elif each.op == "pack_halves":
            word = low_halves.get(each.sources[0])
            if word is not None and word is high_halves.get(each.sources[1]):
                replacements[each.results[0]] = word
    shader.substitute(replacements)
