"""The instructions that look across lanes or at the wave's surroundings. A method has its instruction's name."""

from vkemu.hw.jit.lanes import BOOL, F32, F64, I32, I64, U32, U64, Value, join
from vkemu.hw.jit.lines import line_words, parts_of, permute
from vkemu.hw.jit.routine import Reference, Routine, Variable, gather, load
from vkemu.hw.shader.alu import OPERATIONS
from vkemu.hw.spec.binary import Instruction
from vkemu.hw.spec.immediates import Scan, System
from vkemu.hw.spec.isa import OPCODES
from vkemu.hw.spec.limits import USER_DATA_WORDS, WAVE_LANES

KINDS = {"f": F32, "i": I32, "u": U32, "b": U32, "t": U32, "d": F64, "l": I64, "q": U64}
_LANES = range(WAVE_LANES)


class LaneInstructions:
    def __init__(self, routine: Routine, core: Reference, exec_mask: Variable, *, exec_changes: bool) -> None:
        self._routine, self._core, self._exec, self._exec_changes = routine, core, exec_mask, exec_changes

    def ballot(self, instruction: Instruction, condition: Value) -> list[Value]:
        return [condition.differs(0).spread(WAVE_LANES).bits() & self._exec.get()]

    def quad_swizzle(self, instruction: Instruction, value: Value) -> list[Value]:
        return [
            value.spread(WAVE_LANES).pick([lane & ~3 | instruction.immediate >> 2 * (lane & 3) & 3 for lane in _LANES])
        ]

    def read_lane(self, instruction: Instruction, value: Value, lane: Value) -> list[Value]:
        lane &= WAVE_LANES - 1
        if value.width == 1 or lane.width == 1:
            return [value if value.width == 1 else value.lane(lane)]
        return [self._read_lanes(value, lane)]

    def _read_lanes(self, value: Value, lanes: Value) -> Value:
        if width := line_words():
            return join([permute(parts_of(value, width), part) for part in parts_of(lanes, width)])
        row = self._core.operands[0].lanes
        row.assign(value)
        return gather(row.host, (lanes * 4).view(I32), U32)

    def lane_index(self, instruction: Instruction) -> list[Value]:
        return [self._routine.constant(_LANES, U32)]

    def scan(self, instruction: Instruction, value: Value, identity: Value) -> list[Value]:
        """In five steps: a butterfly for reductions, and shifts by 1, 2, 4, 8 and 16 for prefixes."""
        name, mode = Scan.decode(instruction.immediate)
        kind, combine = KINDS[OPCODES[name + ("64" if value.kind.bits == 64 else "")].sources[0]], OPERATIONS[name]
        identity = identity.view(kind).spread(WAVE_LANES)
        total = self._exec.get().view(BOOL).select(value.view(kind), identity)

        def shifted(step: int) -> Value:
            return total.pick([lane - step if lane >= step else WAVE_LANES + lane for lane in _LANES], identity)

        for step in (1, 2, 4, 8, 16):
            if not mode.isdigit():
                total = combine(shifted(step), total)
            elif step < int(mode):
                total = combine(*(total.pick([lane & ~step | side for lane in _LANES]) for side in (0, step)))
        return [shifted(1) if mode == "exclusive" else total]

    scan64 = scan

    def input(self, instruction: Instruction) -> list[Value]:
        return [self._core.inputs[instruction.immediate].lanes.vector()]

    def export(self, instruction: Instruction, value: Value) -> None:
        slot, value = self._core.outputs[instruction.immediate].lanes, value.spread(WAVE_LANES)
        slot.assign(self._exec.get().view(BOOL).select(value, slot.vector()) if self._exec_changes else value)

    def discard(self, instruction: Instruction) -> None:
        self._core.system[System.LIVE] = self._core.system[System.LIVE] & ~self._exec.get()

    def load_user(self, instruction: Instruction, index: Value) -> list[Value]:
        offset, base = (index.minimum(USER_DATA_WORDS - 1) * 4).view(I32), self._core.user_data
        return [load(base + offset, U32) if index.width == 1 else gather(base, offset, U32)]

    def load_system(self, instruction: Instruction) -> list[Value]:
        return [self._core.system[instruction.immediate]]

    def wait(self, instruction: Instruction) -> None:
        """Here a load has finished before the next instruction starts, so there is never anything to wait for."""
