"""Orders each block so that loads start early, and independent work runs while they are on their way.

    %1 = load_buffer %0, 0                  %1 = load_buffer %0, 0
    %2 = fmul %1, %1                ->      %3 = load_buffer %0, 64
    %3 = load_buffer %0, 64                 %2 = fmul %1, %1

It is list scheduling within a window that slides over the original order. The window bounds how many
more values can be live at once. Effects and ordered instructions keep their order, except that loads
may pass one another.
"""

from vkemu.hw.spec.isa import OPCODES
from vkemu.hw.spec.opcode import Pipe
from vkemu.umd.compiler.ir import HAS_EFFECT, Instruction, Operand, Shader

WINDOW = 16
_LOADS = {
    name: each.latency
    for name, each in OPCODES.items()
    if each.results and each.pipe in (Pipe.MEMORY, Pipe.SHARED, Pipe.TEXTURE)
}


def schedule(shader: Shader) -> None:
    for block in shader.blocks:
        if any(each.op in _LOADS for each in block.instructions):
            block.instructions = _schedule_block(block.instructions)


def _dependencies(instructions: list[Instruction]) -> dict[Instruction, list[Instruction]]:
    producers: dict[Operand, Instruction] = {}
    needs: dict[Instruction, list[Instruction]] = {}
    last_effect: list[Instruction] = []
    readers: list[Instruction] = []  # The ordered instructions since then.
    for each in instructions:
        needs[each] = [producers[source] for source in each.sources if source in producers]
        if each.op in HAS_EFFECT:
            needs[each] += last_effect + readers
            last_effect, readers = [each], []
        elif each.ordered:
            needs[each] += last_effect
            readers.append(each)
        producers |= dict.fromkeys(each.results, each)
    return needs


def _schedule_block(instructions: list[Instruction]) -> list[Instruction]:
    needs, waiting = _dependencies(instructions), instructions[::-1]
    done_at: dict[Instruction, int] = {}  # In the new order.
    window: list[Instruction] = []
    clock = 0
    while waiting or window:
        while waiting and len(window) < WINDOW:
            window.append(waiting.pop())
        urgent: set[Instruction] = set()  # The window's loads, and what they need.
        for each in reversed(window):
            if each.op in _LOADS or each in urgent:
                urgent.update([each, *needs[each]])
        start = {
            each: max([clock, *(done_at[need] for need in needs[each])])
            for each in window
            if all(need in done_at for need in needs[each])
        }
        chosen = min(start, key=lambda each: (start[each], each not in urgent))
        window.remove(chosen)
        clock = start[chosen] + 1
        done_at[chosen] = start[chosen] + _LOADS.get(chosen.op, 1)
    return list(done_at)
