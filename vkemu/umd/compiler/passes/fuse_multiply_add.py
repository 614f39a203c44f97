"""Fuses a multiplication into the addition that takes it, unless either is `precise`.

    %2 = fmul %0, %1
    %4 = fadd %2, %3                ->      %4 = fma %0, %1, %3

It does so even if the product has other uses. Then rounding depends only on the expression, and two
shaders that compute a position alike get the same bits.
"""

from vkemu.umd.compiler.ir import Instruction, Operand, Shader


def fuse_multiply_add(shader: Shader) -> None:
    products: dict[Operand, Instruction] = {}
    for instruction in shader.instructions():
        if instruction.precise:
            continue
        if instruction.op == "fmul":
            products[instruction.results[0]] = instruction
        elif instruction.op == "fadd":
            left, right = instruction.sources
            product, addend = (right, left) if right in products else (left, right)
            if product in products:
                instruction.op, instruction.sources = "fma", [*products[product].sources, addend]
