"""Removes what no effect or branch depends on, and shortens loads whose last words are unused."""

from collections.abc import Iterable

from vkemu.umd.compiler.ir import HAS_EFFECT, Operand, Shader, Value

_SHORTENED = ("load_buffer", "load_global", "load_shared", "load_constant")


def remove_dead_code(shader: Shader) -> bool:
    needs: dict[Value, Iterable[Operand]] = {}
    pending: list[Operand | None] = []
    for block in shader.blocks:
        needs |= {phi.result: phi.incoming.values() for phi in block.phis}
        pending.append(block.condition)
        for instruction in block.instructions:
            needs |= dict.fromkeys(instruction.results, instruction.sources)
            if instruction.op in HAS_EFFECT:
                pending += instruction.sources
    live: set[Value] = set()
    while pending:
        if isinstance(value := pending.pop(), Value) and value not in live:
            live.add(value)
            pending += needs[value]

    progress = False
    for block in shader.blocks:
        before = len(block.phis) + len(block.instructions)
        block.phis = [phi for phi in block.phis if phi.result in live]
        block.instructions = [
            each for each in block.instructions if each.op in HAS_EFFECT or not live.isdisjoint(each.results)
        ]
        progress |= len(block.phis) + len(block.instructions) < before
        for instruction in block.instructions:
            while instruction.op in _SHORTENED and instruction.results[-1] not in live:
                instruction.results.pop()
    return progress
