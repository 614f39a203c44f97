"""Moves values to scratch memory until those that are live at once fit the register files.

    %1 = fadd %0, %0                        %2 = fadd %0, %0
    ...                             ->      spill 7, %2
    export %1                               ...
                                            %3 = reload 7
                                            export %3

Where too many are live, the victim is the one that is mentioned least for the length of its life.
"""

from collections.abc import Mapping

from vkemu.errors import UnsupportedError
from vkemu.hw.spec.binary import File
from vkemu.hw.spec.limits import MAX_SCRATCH_WORDS
from vkemu.umd.compiler.ir import Constant, Shader, Value
from vkemu.umd.compiler.machine import Code, Label, Location, MachineInstruction
from vkemu.umd.compiler.passes.lifetimes import Lifetime, assign_places, file_of

RESERVED = 8  # For the operands of one instruction, if all of them are spilled. A few instructions need more.


def spill(shader: Shader, code: Code, lifetimes: Mapping[Value, Lifetime], limits: Mapping[File, int]) -> Code:
    """Gives back the same list if everything fits."""
    victims: dict[Value, Lifetime] = {}
    for file, limit in limits.items():
        own = {value: lifetime for value, lifetime in lifetimes.items() if file_of(value) is file}
        if _choose_victims(own, limit):
            victims |= _choose_victims(own, limit - max(RESERVED, _most_operands(code, own)))
    if not victims:
        return code
    slots = {value: Constant(shader.scratch_words + place) for value, place in assign_places(victims).items()}
    shader.scratch_words = max(slot.bits for slot in slots.values()) + 1
    if shader.scratch_words > MAX_SCRATCH_WORDS:
        raise UnsupportedError(f"more than {4 * MAX_SCRATCH_WORDS} bytes of private arrays and spills in an invocation")
    return [each for item in code for each in ([item] if isinstance(item, Label) else _rewrite(item, slots))]


def _most_operands(code: Code, among: Mapping[Value, Lifetime]) -> int:
    sides = (side for item in code if not isinstance(item, Label) for side in (item.sources, item.results))
    return max(len(among.keys() & side) for side in sides)


def _choose_victims(lifetimes: dict[Value, Lifetime], capacity: int) -> dict[Value, Lifetime]:
    victims, live = {}, list[Value]()
    for value, lifetime in sorted(lifetimes.items(), key=lambda pair: pair[1].start):
        live.append(value)
        if len(live) > capacity:
            live = [each for each in live if lifetimes[each].end >= lifetime.start]
        if len(live) > capacity:
            victim = max(live, key=lambda each: (lifetimes[each].end - lifetime.start) / lifetimes[each].mentions)
            live.remove(victim)
            victims[victim] = lifetimes[victim]
    return victims


def _rewrite(item: MachineInstruction, slots: Mapping[Value, Constant]) -> Code:
    read = item.sources + (item.results if item.op == "merge" else [])  # That one keeps some lanes of its result.
    spilled = [each for each in dict.fromkeys(item.sources + item.results) if isinstance(each, Value) and each in slots]
    stand_ins: dict[Location, Location] = {each: Value(divergent=each.divergent) for each in spilled}
    before = [
        MachineInstruction("reload", [stand_ins[each]], [slots[each]], line=item.line)
        for each in spilled
        if each in read
    ]
    after = [
        MachineInstruction("spill", [], [slots[each], stand_ins[each]], line=item.line)
        for each in spilled
        if each in item.results
    ]
    item.results, item.sources = ([stand_ins.get(each, each) for each in side] for side in (item.results, item.sources))
    return [*before, item, *after]
