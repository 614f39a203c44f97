"""What the translator adds to a shader for timed mode: a table for the scheduler, and calls to the probes."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from vkemu.hw.jit.lanes import I32, Value
from vkemu.hw.jit.routine import Reference, Routine
from vkemu.hw.records.common import Path, Probes
from vkemu.hw.records.timing import Issue, Step, Timings, Use
from vkemu.hw.spec.binary import REGISTERS_PER_FILE, File, Instruction, Program
from vkemu.hw.spec.immediates import ATOMIC_SPACE_SHIFT, COUNTER_SHIFT, MAX_OUTSTANDING, SLOT_COUNT, Counter, Space
from vkemu.hw.spec.limits import MAX_SCRATCH_WORDS, MAX_SHARED_BYTES, WAVE_LANES
from vkemu.hw.spec.opcode import Pipe

_MEMORY_PIPES = Pipe.MEMORY, Pipe.TEXTURE, Pipe.SHARED, Pipe.TRAVERSAL
_PIPE_ISSUES = {Pipe.TRANSCENDENTAL: Issue.TRANSCENDENTAL, Pipe.WIDE: Issue.WIDE, Pipe.MATRIX: Issue.MATRIX}
_USES = {
    "load_buffer": Use.LOAD,
    "load_global": Use.LOAD,
    "store_buffer": Use.STORE,
    "store_global": Use.STORE,
    "load_shared": Use.SHARED,
    "store_shared": Use.SHARED,
    "load_record": Use.SHARED,
    "store_record": Use.SHARED,
    "load_constant": Use.CONSTANT,
    "atomic": Use.ATOMIC,
    "traverse": Use.TRAVERSAL,
    "reload": Use.SCRATCH_LOAD,
    "spill": Use.SCRATCH_STORE,
    "load_scratch": Use.SCRATCH_LOAD,
    "store_scratch": Use.SCRATCH_STORE,
}
_ALL_LANES = (1 << WAVE_LANES) - 1


def _is_vector(instruction: Instruction) -> bool:
    return any(each.file is File.VECTOR for each in instruction.destinations + instruction.sources)


def _issue_of(instruction: Instruction) -> Issue:
    name, pipe = instruction.opcode.name, instruction.opcode.pipe
    if pipe in _MEMORY_PIPES:
        return Issue.ACCESS
    if name in ("wait", "barrier", "call"):
        return Issue[name.upper()]
    return _PIPE_ISSUES.get(pipe, Issue.ALU) if _is_vector(instruction) else Issue.SCALAR


def _use_of(instruction: Instruction, *, has_rays: bool) -> Use:
    if has_rays and instruction.opcode.name.endswith("_scratch"):  # Nothing tells its records from its arrays.
        return Use.RECORD
    use = _USES.get(instruction.opcode.name, Use.TEXTURE if instruction.opcode.pipe is Pipe.TEXTURE else Use.RECORD)
    if use is Use.LOAD and all(each.file is not File.VECTOR for each in instruction.sources):
        return Use.SCALAR_LOAD
    return (
        Use.SHARED_ATOMIC if use is Use.ATOMIC and instruction.immediate >> ATOMIC_SPACE_SHIFT == Space.SHARED else use
    )


def _step_of(instruction: Instruction, ends_block: bool) -> Step:
    issue, read = _issue_of(instruction), [each for each in instruction.sources if each.file is not File.LITERAL]
    counter = Counter.SHARED if instruction.opcode.pipe is Pipe.SHARED else Counter.MEMORY
    return Step(
        issue=issue,
        ends_block=ends_block,
        latency=instruction.opcode.latency,
        counter=instruction.immediate >> COUNTER_SHIFT if issue is Issue.WAIT else counter,
        outstanding=instruction.immediate & MAX_OUTSTANDING,
        source_count=len(read),
        result_count=len(instruction.destinations),
        registers=[each.file * REGISTERS_PER_FILE + each.value for each in (*read, *instruction.destinations)],
    )


class ShaderProbes:
    def __init__(self, routine: Routine, core: Reference, program: Program, block_starts: Collection[int]) -> None:
        self._routine, self._core, self._probes = routine, core, Reference(core.port.probes, Probes)
        ends = {*block_starts, len(program.instructions)}
        steps = (_step_of(each, index in ends).encode() for index, each in enumerate(program.instructions, 1))
        has_fence = any(each.opcode.name == "fence" for each in program.instructions)
        self._has_rays = any(each.opcode.name == "traverse" for each in program.instructions)
        head = Timings(vector_registers=program.header.vector_registers, has_fence=has_fence, steps=[]).encode()
        self._timings = routine.embed(head[: Timings.FIELDS["steps"][0]] + b"".join(steps))

    def begin_wave(self, lanes: Value, resume: Value | int) -> None:
        self._routine.call(self._probes.begin_wave, self._core, self._timings, lanes, resume)

    def enter_block(self, start: int) -> None:
        self._routine.call(self._probes.enter_block, self._core, start)

    def end_wave(self, resume: Value) -> None:
        self._routine.call(self._probes.end_wave, self._core, resume)

    @contextmanager
    def access(self, instruction: Instruction, sources: list[Value], active: Value) -> Iterator[None]:
        """Around the code of an instruction that may be a memory access."""
        if instruction.opcode.pipe not in _MEMORY_PIPES:
            yield
            return
        core, use = self._core, _use_of(instruction, has_rays=self._has_rays)
        lanes: Value | int = active
        core.port.path = Path.SCALAR if use is Use.SCALAR_LOAD else Path.VECTOR
        yield
        if use >= Use.SCRATCH_LOAD:
            core.lane_offsets.assign((sources[0] & MAX_SCRATCH_WORDS - 1).view(I32).spread(WAVE_LANES))
            if instruction.opcode.name in ("spill", "reload"):  # A whole register, whatever the mask.
                lanes = _ALL_LANES if _is_vector(instruction) else 1
        elif use >= Use.SHARED:
            address = sources[use is Use.SHARED_ATOMIC]
            if instruction.opcode.name.endswith("_record"):  # An odd stride spreads one slot over all the banks.
                address = (sources[0] * (SLOT_COUNT | 1) + sources[1]) * 4
            core.lane_offsets.assign(
                (address if use is Use.CONSTANT else address & MAX_SHARED_BYTES - 1).view(I32).spread(WAVE_LANES)
            )
        self._routine.call(self._probes.end_access, core, use, lanes, max(len(instruction.destinations), 1))
