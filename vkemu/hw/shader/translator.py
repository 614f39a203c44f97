"""Translates a shader binary to one host function that runs a wave: `function(core, lanes)`.

Each register becomes a variable, scalar or 32 lanes wide, and each basic block an LLVM block. The
host code follows the binary instruction for instruction, masks and all.

At a barrier or a call the function saves its live registers and returns the place after it. Called
again, it goes on from there. At the program's end it returns 0.
"""

import math
import struct
from collections.abc import Iterator
from contextlib import nullcontext

from vkemu.hw.jit.lanes import BOOL, F32, I32, I64, U32, U64, Kind, Value
from vkemu.hw.jit.routine import Reference, Routine, Variable, load
from vkemu.hw.records.shader_core import ShaderCore, Wave
from vkemu.hw.shader.alu import OPERATIONS
from vkemu.hw.shader.lane_instructions import KINDS, LaneInstructions
from vkemu.hw.shader.liveness import live_registers
from vkemu.hw.shader.matrix_instructions import MatrixInstructions
from vkemu.hw.shader.memory_instructions import MemoryInstructions
from vkemu.hw.shader.ray_instructions import traverse
from vkemu.hw.spec.binary import EXEC, File, Instruction, Operand, Program
from vkemu.hw.spec.limits import WAVE_LANES
from vkemu.hw.spec.opcode import WIDE_LETTERS, Pipe
from vkemu.hw.spec.registers import FaultKind
from vkemu.hw.spec.stages import RAY_STAGES
from vkemu.hw.spec.verifier import verify
from vkemu.hw.timing.steps import ShaderProbes

_SIGNED_BIT = Kind(1, signed=True)  # Widening it makes true all ones.
_SUSPENDING = "barrier", "call"


def translate(binary: bytes, *, is_timed: bool = False) -> str:
    """Raises ValueError if the binary is illegal."""
    program = Program.decode(binary)
    verify(program)
    return Translator(program, is_timed).run()


class Translator:
    def __init__(self, program: Program, is_timed: bool) -> None:
        self.instructions = instructions = program.instructions
        self.routine = routine = Routine(ShaderCore, int)
        self.core, launched = routine.arguments
        self.launched, self.wave = launched.to(U32), Reference(self.core.wave, Wave)
        self.exec = routine.variable(self.launched)
        self.registers: dict[Operand, Variable] = {EXEC: self.exec}
        self.unsaved: dict[Operand, Value] = {}  # What the current block has written, and its variables lack.
        exec_changes = any(EXEC in each.destinations for each in instructions)
        self.lanes = LaneInstructions(routine, self.core, self.exec, exec_changes=exec_changes)
        self.memory = MemoryInstructions(routine, self.core, self.exec, program.constants)
        self.matrices = MatrixInstructions(routine)

        self.resumes = [index + 1 for index, each in enumerate(instructions) if each.opcode.name in _SUSPENDING]
        self.live = live_registers(instructions) if self.resumes else []
        self.is_ray_shader = program.header.stage in RAY_STAGES
        self.runs_in_parts = bool(self.resumes) or self.is_ray_shader
        self.spent = routine.register(I64)  # What counts towards a hang, besides this part's instructions.
        self.spent.set(self.wave.executed if self.runs_in_parts else 0)
        self.executed, self.place = routine.register(I64), routine.register(I64)
        self.faults = {kind: routine.builder.new_block() for kind in (FaultKind.HANG, FaultKind.DIVERGENT_BARRIER)}
        self.exit = routine.builder.new_block()

        starts = {0} | {each.target for each in instructions if each.target is not None}
        starts |= {index + 1 for index, each in enumerate(instructions[:-1]) if each.opcode.pipe is Pipe.BRANCH}
        self.blocks = {start: routine.builder.new_block() for start in sorted(starts)}
        self.probes = ShaderProbes(routine, self.core, program, starts) if is_timed else None

    def run(self) -> str:
        builder, starts = self.routine.builder, list(self.blocks)
        if self.probes:
            self.probes.begin_wave(self.launched, self.wave.resume if self.resumes and not self.is_ray_shader else 0)
        for place in self.resumes:
            with self.routine.when(self.wave.resume.equals(place)):
                for register, array, index in self._saved_at(place):
                    self._register(register).set(array.vector() if index is None else array[index])
                if self.is_ray_shader:
                    self.exec.set(self.wave.call.lanes.to(U32))
                builder.jump(self.blocks[place])
        builder.jump(self.blocks[0])
        for start, stop in zip(starts, [*starts[1:], len(self.instructions)], strict=True):
            builder.block = self.blocks[start]
            self.executed.set(self.executed.get() + (stop - start))
            if self.probes:
                self.probes.enter_block(start)
            for instruction in self.instructions[start:stop]:
                if instruction.opcode.pipe is not Pipe.BRANCH:
                    self._execute(instruction)
            for register, value in self.unsaved.items():
                self._register(register).set(value.view(U32))
            self.unsaved.clear()
            self._leave_block(stop - 1)
        for kind, block in self.faults.items():
            builder.block = block
            self.routine.call(self.core.port.services.report_fault, self.core.port, kind, 0)
            builder.jump(self.exit)
        builder.block = self.exit
        self.core.instructions = self.core.instructions + self.executed.get()
        if self.runs_in_parts:
            self.wave.resume, self.wave.executed = self.place.get(), self.spent.get() + self.executed.get()
        if self.probes and not self.is_ray_shader:
            self.probes.end_wave(self.place.get())
        return self.routine.finish(self.place.get())

    def _saved_at(self, place: int) -> Iterator[tuple[Operand, Reference, int | None]]:
        """Each live register, and where the wave keeps it. `exec` is whole at a barrier; a call's request has it."""
        for register in sorted(self.live[place] - {EXEC}):
            if register.file is File.VECTOR:
                yield register, self.wave.vectors[register.value].lanes, None
            else:
                yield register, self.wave.scalars, register.value

    def _leave_block(self, index: int) -> None:
        builder, last = self.routine.builder, self.instructions[index]
        if last.target is not None and last.target <= index:
            self._check_for_hang()
        if last.opcode.name in _SUSPENDING:
            self._suspend(last, index + 1)
        elif last.opcode.name == "end":
            builder.jump(self.exit)
        elif last.target is None:
            builder.jump(self.blocks[index + 1])
        elif last.opcode.name == "jump":
            builder.jump(self.blocks[last.target])
        else:
            is_zero = self._read(last.sources[0]).equals(0)
            taken = is_zero if last.opcode.name == "jump_zero" else ~is_zero
            builder.branch(taken.name, self.blocks[last.target], self.blocks[index + 1])

    def _suspend(self, instruction: Instruction, place: int) -> None:
        saved, request = list(self._saved_at(place)), self.wave.call
        if instruction.opcode.name == "call":
            request.stage, request.lanes = instruction.immediate, self.exec.get()
            request.saved_registers = sum(register.file is File.VECTOR for register, _, _ in saved)
            request.indices.assign(self._read(instruction.sources[0], WAVE_LANES))
        else:
            self._fault_if(self.exec.get().differs(self.launched), FaultKind.DIVERGENT_BARRIER)
        for register, array, index in saved:
            array.assign(self._read(register), index or 0)
        self.place.set(place)
        self.routine.builder.jump(self.exit)

    def _fault_if(self, condition: Value, kind: FaultKind) -> None:
        """All checks of a kind share one block at the exit: a call here would make LLVM spill the loop's registers."""
        self.routine.go_if(condition, self.faults[kind], rare=True)

    def _check_for_hang(self) -> None:
        """The budget is read afresh on each turn, because aborting the engine sets it to zero."""
        budget = load(self.core.host + ShaderCore.FIELDS["instruction_budget"][0], I64, volatile=True)
        self._fault_if(self.executed.get() + self.spent.get() > budget, FaultKind.HANG)

    def _register(self, operand: Operand) -> Variable:
        if operand not in self.registers:
            self.registers[operand] = self.routine.register(U32, WAVE_LANES if operand.file is File.VECTOR else 1)
        return self.registers[operand]

    def _read(self, operand: Operand, width: int = 1, kind: Kind = U32) -> Value:
        if operand.file is File.LITERAL:
            if kind is F32 and math.isfinite(number := struct.unpack("<f", operand.value.to_bytes(4, "little"))[0]):
                return self.routine.constant(number, F32, width)
            return self.routine.constant(operand.value, U32, width).view(kind)
        value = self.unsaved[operand] if operand in self.unsaved else self._register(operand).get()
        return (value if value.kind is kind else value.view(kind)).spread(max(width, value.width))

    def _write(self, register: Operand, value: Value) -> None:
        """A block stores only its last write to each register, which leaves less text for LLVM to read."""
        if register.file is File.EXEC:
            self.exec.set(value.view(U32))
        else:
            self.unsaved[register] = value.spread(WAVE_LANES if register.file is File.VECTOR else 1)

    def _typed_sources(self, instruction: Instruction) -> Iterator[Value]:
        is_vector = any(source.file is File.VECTOR for source in instruction.sources)
        width = WAVE_LANES if is_vector and instruction.opcode.meaning else 1
        sources = iter(instruction.sources)
        for letter in instruction.opcode.sources.replace("^", ""):
            if letter in WIDE_LETTERS:
                low, high = (self._read(next(sources), width).to(U64) for _ in range(2))
                yield (low | high << 32).view(KINDS[letter])
            else:
                yield self._read(next(sources), width, KINDS[letter])

    def _execute(self, instruction: Instruction) -> None:
        opcode, name = instruction.opcode, instruction.opcode.name
        if hasattr(self.memory, name):
            sources = list(map(self._read, instruction.sources))
            with self.probes.access(instruction, sources, self.exec.get()) if self.probes else nullcontext():
                results = getattr(self.memory, name)(instruction, *sources) or []
        elif name == "traverse":
            with self.probes.access(instruction, [], self.exec.get()) if self.probes else nullcontext():
                record = self._read(instruction.sources[0])
                results = [traverse(self.routine, self.core, instruction, record, self.exec.get(), self.spent)]
        elif hasattr(self.matrices, name):
            results = getattr(self.matrices, name)(*(self._read(each, WAVE_LANES) for each in instruction.sources))
        elif name == "merge":
            results = [
                self.exec.get().view(BOOL).select(*map(self._read, instruction.sources + instruction.destinations))
            ]
        elif opcode.meaning:
            results = [OPERATIONS[name.removesuffix("64")](*self._typed_sources(instruction))]
        else:
            results = getattr(self.lanes, name)(instruction, *self._typed_sources(instruction)) or []
        if results and results[0].kind.bits == 64:
            results = [results[0].view(U64).to(U32), (results[0].view(U64) >> 32).to(U32)]
        for destination, result in zip(instruction.destinations, results, strict=True):
            self._write(destination, result.to(_SIGNED_BIT).to(I32) if result.kind is BOOL else result)
