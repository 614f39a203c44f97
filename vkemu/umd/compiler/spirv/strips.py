"""A geometry shader's output. It is kept in variables, and each EmitVertex stores them all to the next record."""

from collections.abc import Callable, Iterable

from vkemu.hw.spec.immediates import Slot
from vkemu.umd.compiler.builder import Builder, Scalar
from vkemu.umd.compiler.ir import TRUE, ZERO, Block, SourceLine


class Strips:
    def __init__(self, builder: Builder) -> None:
        self._builder, self._emissions = builder, list[tuple[Block, Scalar, SourceLine | None]]()
        self._count, self._cut = builder.new_variables(2)
        builder.set(self._count, ZERO)
        builder.set(self._cut, TRUE)

    def emit_vertex(self) -> None:
        """The records past its own are another lane's. It counts on, and the hardware faults at the total."""
        b = self._builder
        count = b.get(self._count)
        with b.either(b.ult(count, b.shader.interface.modes["OutputVertices"])):
            record = b.iadd(b.input(immediate=Slot.FIRST_OUTPUT), count)
            b.emit("store_record", record, Slot.CUT, b.get(self._cut))
            self._emissions.append((b.block, record, b.line))
        b.set(self._count, b.iadd(count, 1))
        b.set(self._cut, ZERO)

    def end_primitive(self) -> None:
        self._builder.set(self._cut, TRUE)

    def finish(self, outputs: Callable[[], Iterable[tuple[int, Scalar]]]) -> None:
        """Only now is it known which outputs the shader writes. `outputs` reads each slot's word."""
        b = self._builder
        for block, record, b.line in self._emissions:
            with b.at_end_of(block):
                for slot, word in outputs():
                    b.emit("store_record", record, slot, word)
        b.line = None
        b.emit("export", b.get(self._count), immediate=Slot.COUNTS)
