"""Which registers a binary may still read, so that a wave saves only those at a barrier."""

from collections.abc import Sequence

from vkemu.hw.spec.binary import File, Instruction, Operand


def live_registers(instructions: Sequence[Instruction]) -> list[frozenset[Operand]]:
    """The registers that are live before each instruction."""
    live = [frozenset[Operand]()] * (len(instructions) + 1)
    changed = True
    while changed:
        changed = False
        for index in reversed(range(len(instructions))):
            each = instructions[index]
            after = live[index + 1] if each.opcode.name not in ("jump", "end") else frozenset()
            if each.target is not None:
                after |= live[each.target]
            if each.opcode.name != "merge":  # That one keeps some lanes of its destination.
                after = after.difference(each.destinations)
            before = after.union(source for source in each.sources if source.file is not File.LITERAL)
            changed, live[index] = changed or before != live[index], before
    return live
