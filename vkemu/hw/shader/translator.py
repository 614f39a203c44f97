"""Translates a shader binary to one host function that runs a wave: `function(core, exec)`.

Each register becomes a variable, scalar or 32 lanes wide, and each basic block an LLVM block. The
host code follows the binary instruction for instruction, masks and all.
"""

from vkemu.hw.jit.lanes import BOOL, F32, I32, I64, U32, Value
from vkemu.hw.jit.routine import Reference, Routine, Variable, gather, load
from vkemu.hw.records import Fault, ShaderCore
from vkemu.hw.shader import resources
from vkemu.hw.shader.alu import OPERATIONS
from vkemu.hw.shader.verifier import verify
from vkemu.hw.spec.binary import EXEC, File, Instruction, Operand, Program
from vkemu.hw.spec.isa import Pipe
from vkemu.hw.spec.limits import USER_DATA_WORDS, WAVE_LANES
from vkemu.hw.spec.registers import FaultKind

_KINDS = {"f": F32, "i": I32, "u": U32, "b": U32, "t": U32}
_FAULT_POLL_INTERVAL = 1 << 16  # Instructions between two looks at whether the engine has stopped.


def translate(binary: bytes) -> str:
    """Raises ValueError if the binary is illegal."""
    program = Program.decode(binary)
    verify(program)
    return _Translator(program).run()


class _Translator:
    def __init__(self, program: Program) -> None:
        self.instructions = program.instructions
        self.routine = Routine(ShaderCore, int)
        self.core, launched = self.routine.arguments
        self.registers: dict[Operand, Variable] = {EXEC: self.routine.variable(launched.to(U32))}
        self.exec_is_launch_mask = not any(EXEC in each.destinations for each in self.instructions)
        self.executed = self.routine.register(I64)
        self.next_check = self.routine.variable(self.core.instruction_budget.minimum(_FAULT_POLL_INTERVAL))
        self.exit = self.routine.block()

        starts = {0} | {each.target for each in self.instructions if each.target is not None}
        starts |= {index + 1 for index, each in enumerate(self.instructions[:-1]) if each.opcode.pipe is Pipe.BRANCH}
        self.blocks = {start: self.routine.block() for start in sorted(starts)}

    def run(self) -> str:
        builder, starts = self.routine.builder, list(self.blocks)
        builder.branch(self.blocks[0])
        for start, stop in zip(starts, [*starts[1:], len(self.instructions)], strict=True):
            builder.position_at_end(self.blocks[start])
            self.executed.set(self.executed.get() + (stop - start))
            for instruction in self.instructions[start:stop]:
                if instruction.opcode.pipe is not Pipe.BRANCH:
                    self._execute(instruction)
            self._leave_block(stop - 1)
        builder.position_at_end(self.exit)
        self.core.instructions = self.core.instructions + self.executed.get()
        return self.routine.finish()

    def _leave_block(self, index: int) -> None:
        builder, last = self.routine.builder, self.instructions[index]
        if last.target is not None and last.target <= index:
            self._check_for_hang()
        if last.opcode.name == "end":
            builder.branch(self.exit)
        elif last.target is None:
            builder.branch(self.blocks[index + 1])
        elif last.opcode.name == "jump":
            builder.branch(self.blocks[last.target])
        else:
            is_zero = self._read(last.sources[0]).equals(0)
            taken = is_zero if last.opcode.name == "jump_zero" else ~is_zero
            builder.cbranch(taken.llvm, self.blocks[last.target], self.blocks[index + 1])

    def _check_for_hang(self) -> None:
        routine, core, executed = self.routine, self.core, self.executed.get()
        with routine.when(executed > self.next_check.get(), rare=True):
            with routine.when(executed > core.instruction_budget):
                routine.call(core.port.services.report_fault, core.port, FaultKind.HANG, 0)
                routine.builder.branch(self.exit)
            with routine.when(Reference(core.port.fault, Fault).reports.differs(0)):
                routine.builder.branch(self.exit)
            self.next_check.set(core.instruction_budget.minimum(executed + _FAULT_POLL_INTERVAL))

    def _register(self, operand: Operand) -> Variable:
        if operand not in self.registers:
            self.registers[operand] = self.routine.register(U32, WAVE_LANES if operand.file is File.VECTOR else 1)
        return self.registers[operand]

    def _read(self, operand: Operand, width: int = 1) -> Value:
        if operand.file is File.LITERAL:
            return self.routine.constant(operand.value, U32, width)
        value = self._register(operand).get()
        return value.spread(max(width, value.width))

    def _execute(self, instruction: Instruction) -> None:
        opcode = instruction.opcode
        is_vector = any(source.file is File.VECTOR for source in instruction.sources)
        width = WAVE_LANES if is_vector and opcode.meaning else 1
        sources = [
            self._read(source, width).view(_KINDS[letter])
            for source, letter in zip(instruction.sources, opcode.sources, strict=True)
        ]
        if opcode.meaning:
            results = [OPERATIONS[opcode.name](*sources)]
        else:
            results = getattr(self, f"_{opcode.name}")(instruction, *sources) or []
        for destination, result in zip(instruction.destinations, results, strict=True):
            self._register(destination).set(-result.to(U32) if result.kind is BOOL else result.view(U32))

    @property
    def _exec(self) -> Value:
        return self.registers[EXEC].get()

    def _merge(self, instruction: Instruction, value: Value) -> list[Value]:
        return [self._exec.view(BOOL).select(value, self._read(instruction.destinations[0]))]

    def _ballot(self, instruction: Instruction, condition: Value) -> list[Value]:
        return [condition.differs(0).spread(WAVE_LANES).bits() & self._exec]

    def _quad_swizzle(self, instruction: Instruction, value: Value) -> list[Value]:
        lanes = [lane & ~3 | instruction.immediate >> 2 * (lane & 3) & 3 for lane in range(WAVE_LANES)]
        return [value.spread(WAVE_LANES).pick(lanes)]

    def _input(self, instruction: Instruction) -> list[Value]:
        return [self.core.inputs[instruction.immediate].lanes.vector()]

    def _export(self, instruction: Instruction, value: Value) -> None:
        slot = self.core.outputs[instruction.immediate].lanes
        value = value.spread(WAVE_LANES)
        slot.assign(value if self.exec_is_launch_mask else self._exec.view(BOOL).select(value, slot.vector()))

    def _discard(self, instruction: Instruction) -> None:
        self.core.discarded = self.core.discarded | self._exec

    def _load_user(self, instruction: Instruction, index: Value) -> list[Value]:
        offset = (index.minimum(USER_DATA_WORDS - 1) * 4).view(I32)
        base = self.core.user_data
        return [load(base + offset, U32) if index.width == 1 else gather(base, offset, U32)]

    def _load_buffer(self, instruction: Instruction, handle: Value, offset: Value) -> list[Value]:
        words = len(instruction.destinations)
        if handle.width == offset.width == 1:
            return resources.load_scalar(self.routine, self.core, handle, offset, words)
        return resources.load_vector(self.routine, self.core, self._exec, handle, offset.spread(WAVE_LANES), words)

    def _sample(self, instruction: Instruction, *sources: Value) -> list[Value]:
        return resources.sample(self.routine, self.core, self._exec, list(sources), instruction.immediate)
