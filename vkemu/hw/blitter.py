"""The copy unit's work between two images: `routine(processor, packet)` returns 0 if the packet is illegal.

It has a texture unit of its own. So it converts and filters exactly as a shader's would, a wave of 8x4 texels at a
time, and the descriptors in the packet get the same checks.
"""

from vkemu.hw.backend.resolve import mean
from vkemu.hw.jit.lanes import F32, I32, I64, U8, U32, Value
from vkemu.hw.jit.routine import Reference, Routine, load, store
from vkemu.hw.records.common import Fault, Port
from vkemu.hw.records.graphics import CommandProcessor
from vkemu.hw.spec.descriptors import HANDLE_LIMIT
from vkemu.hw.spec.immediates import Texture
from vkemu.hw.spec.limits import MAX_SAMPLES, WAVE_LANES
from vkemu.hw.spec.packet import Header
from vkemu.hw.spec.transfer_packets import BlitImage, CopyImage

_WAVE_WIDTH, _WAVE_HEIGHT = 8, 4


def generate(key: Header) -> str:
    return _Blitter(BlitImage if key.opcode == BlitImage.OPCODE else CopyImage).build()


class _Blitter:
    def __init__(self, kind: type[BlitImage] | type[CopyImage]) -> None:
        self.kind, self.routine = kind, Routine(CommandProcessor, kind)
        self.processor, self.packet = self.routine.arguments
        self.core = self.processor.copy_core
        self.source, self.destination = self.core.textures[0], self.core.textures[1]

    def build(self) -> str:
        routine, box, destination = self.routine, self.packet.rectangle, self.destination
        self._bind()
        left, top, right, bottom = box.left, box.top, box.right, box.bottom
        self._require((left < right) & (right <= destination.width) & (top < bottom) & (bottom <= destination.height))
        columns = routine.constant([lane % _WAVE_WIDTH for lane in range(WAVE_LANES)], I32)
        rows = routine.constant([lane // _WAVE_WIDTH for lane in range(WAVE_LANES)], I32)
        with (
            routine.count(routine.constant(0, I32), destination.slices) as z,
            routine.count(top, bottom, _WAVE_HEIGHT) as first_row,
        ):
            self._require(Reference(self.core.port.fault, Fault).reports.equals(0))
            with routine.count(left, right, _WAVE_WIDTH) as first_column:
                x, y = columns + first_column, rows + first_row
                lanes = ((x < right) & (y < bottom)).bits()
                color = (self._filter if self.kind is BlitImage else self._load)([x - left, y - top, z], lanes)
                self._run(destination, [x, y, z, *color], lanes)
        written = (right - left).to(I64) * (bottom - top) * destination.slices * destination.element_size
        self.processor.counters.copy_bytes = self.processor.counters.copy_bytes + written
        return routine.finish(1)

    def _require(self, condition: Value) -> None:
        with self.routine.when(~condition, rare=True):
            self.routine.leave(0)

    def _bind(self) -> None:
        """A descriptor's handle is its address, so here it is a place in the packet."""
        core, address = self.core, self.processor.packet_address
        self._require((address >= 0) & (address < HANDLE_LIMIT - self.kind.SIZE))
        store(core.port.host, load(self.processor.copy_port.host, U8, Port.SIZE))
        handles = {name: address + offset for name, (offset, _) in self.kind.FIELDS.items()}
        reading = handles["sampler"] | Texture.LOD << 32 if self.kind is BlitImage else Texture.LOAD << 32
        fill = core.port.services.fill_texture_entry
        self.routine.call(fill, core, self.source, handles["source"], reading)
        self.routine.call(fill, core, self.destination, handles["destination"], Texture.STORE << 32)
        self._require(self.source.routine.differs(0) & self.destination.routine.differs(0))

    def _run(self, entry: Reference, operands: list[Value], lanes: Value) -> list[Value]:
        for index, operand in enumerate(operands):
            self.core.operands[index].lanes.assign(operand.spread(WAVE_LANES))
        self.routine.call(entry.routine, self.core, entry, lanes)
        return [self.core.operands[index].lanes.vector().view(F32) for index in range(4)]

    def _filter(self, place: list[Value], lanes: Value) -> list[Value]:
        origin, step = self.packet.origin, self.packet.step
        coordinates = [(each.to(F32) + 0.5).fma(step[axis], origin[axis]) for axis, each in enumerate(place)]
        return self._run(self.source, [*coordinates, self.routine.constant(0, F32)], lanes)

    def _load(self, place: list[Value], lanes: Value) -> list[Value]:
        routine, packet = self.routine, self.packet
        place = [place[0] + packet.source_x, place[1] + packet.source_y, place[2]]

        def mean_of(samples: range) -> list[Value]:
            colors = [self._run(self.source, [*place, routine.constant(each, U32)], lanes) for each in samples]
            return [mean(list(parts)) for parts in zip(*colors, strict=True)]

        results = [routine.variable(each) for each in mean_of(range(1))]
        for half in (1 << bit for bit in range(MAX_SAMPLES.bit_length() - 1)):  # The same pairs as in a pass's resolve.
            with routine.when(packet.samples > half):
                for result, value in zip(results, mean_of(range(half, 2 * half)), strict=True):
                    result.set(mean([result.get(), value]))
        return [result.get() for result in results]
