"""Routines that do what the usual ones do, and also leave notes in `Taps`. Each is compiled when it is first run."""

from collections.abc import Callable
from functools import cache, partial

from vkemu.hw.backend import late_tests
from vkemu.hw.jit import loader
from vkemu.hw.jit.lanes import I32, U32, Value
from vkemu.hw.jit.routine import Reference
from vkemu.hw.raster.scan import Scanner
from vkemu.hw.raster.stamps import Stamp
from vkemu.hw.records.draws import LateKey, ScanKey
from vkemu.hw.records.inspection import LoggedSteps, Taps, Verdict
from vkemu.hw.records.timing import Model
from vkemu.hw.shader.translator import Translator
from vkemu.hw.spec.binary import Instruction, Program
from vkemu.hw.spec.limits import WAVE_LANES
from vkemu.hw.spec.opcode import Pipe


def _taps(port: Reference) -> Reference:
    return Reference(Reference(port.probes, Model).taps, Taps)


def _note(notes: Reference, tested: Value, passes: list[Value], results: list[Value]) -> None:
    verdict = (results[0].view(U32) & 0) + Verdict.PASSED
    for failure, passed in reversed(list(zip((Verdict.BOUNDS, Verdict.STENCIL, Verdict.DEPTH), passes, strict=True))):
        verdict = passed.select(verdict, failure)
    for row, value in zip((notes.verdicts, notes.depths, notes.stencils), (verdict, *results), strict=True):
        row.lanes.assign(tested.select(value.view(U32), row.lanes.vector(0, value.width)))


class _NotingScanner(Scanner):
    """Notes the tests of `Taps.pixel`, in whichever lane has it."""

    def _test(self, sample: int, covered: Value, stamp: Stamp) -> Value:
        taps, x, y = _taps(self.worker.port), stamp.x, stamp.y
        is_wanted = x.equals(taps.pixel[0].view(I32)) & y.equals(taps.pixel[1].view(I32))
        self.witness = lambda tested, passes, results: _note(taps.notes[sample], tested & is_wanted, passes, results)
        if not any(size for _, size, _ in self.planes):
            self.witness(covered, [covered] * 3, [x & 0] * 2)
        return super()._test(sample, covered, stamp)


class _LoggingTranslator(Translator):
    def __init__(self, binary: bytes) -> None:
        super().__init__(Program.decode(binary), is_timed=True)
        self._places = {id(each): index for index, each in enumerate(self.instructions)}

    def _execute(self, instruction: Instruction) -> None:
        mask = self.exec.get()
        super()._execute(instruction)
        self._log(instruction, mask)

    def _leave_block(self, index: int) -> None:
        if self.instructions[index].opcode.pipe is Pipe.BRANCH:
            self._log(self.instructions[index], self.exec.get())
        super()._leave_block(index)

    def _log(self, instruction: Instruction, mask: Value) -> None:
        taps = _taps(self.core.port)
        step = Reference(taps.log, LoggedSteps).items[taps.logged.minimum(taps.log_room)]
        step.instruction, step.exec_mask, taps.logged = self._places[id(instruction)], mask, taps.logged + 1
        for index, register in enumerate(instruction.destinations):
            step.results[index].lanes.assign(self._read(register, WAVE_LANES))


def _load(title: str, key: bytes, generate: Callable[[], str]) -> int:
    return loader.load(loader.Recipe(f"{title} for inspection", __name__, key, generate))


@cache
def noting_scan(key: bytes) -> int:
    return _load("the scan routine", key, lambda: _NotingScanner(ScanKey.decode(key)).build())


@cache
def noting_late_tests(key: bytes) -> int:
    def witness_for(worker: Reference, sample: Value) -> Callable[[Value, list[Value], list[Value]], None]:
        return partial(_note, _taps(worker.port).notes[sample])

    return _load("the late tests routine", key, lambda: late_tests.generate(LateKey.decode(key), witness_for))


@cache
def logging_shader(binary: bytes) -> int:
    """The binary has been verified already."""
    return _load("a shader", binary, lambda: _LoggingTranslator(binary).run())
