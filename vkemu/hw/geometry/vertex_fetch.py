"""Vertex fetch: `routine(worker, first, lanes, instance)` fills the inputs of a wave of vertices."""

from vkemu.hw.jit.lanes import BOOL, I32, I64, U32
from vkemu.hw.jit.routine import Reference, Routine
from vkemu.hw.memory import texels
from vkemu.hw.memory.window import Window
from vkemu.hw.records.draws import DrawState
from vkemu.hw.records.graphics import Worker
from vkemu.hw.spec.descriptors import MAX_RESOURCE_BYTES
from vkemu.hw.spec.formats import LAYOUTS
from vkemu.hw.spec.immediates import Slot
from vkemu.hw.spec.limits import MAX_VERTEX_BUFFERS, WAVE_LANES
from vkemu.hw.spec.state import VertexLayout


def generate(key: VertexLayout) -> str:
    routine = Routine(Worker, int, int, int)
    worker, first, lanes, instance = routine.arguments
    port, core, draw = worker.port, worker.core, Reference(worker.draw, DrawState)
    vertex, instance = worker.vertices.index.vector(first), instance.to(U32).spread(WAVE_LANES)
    core.inputs[Slot.VERTEX_INDEX].lanes.assign(vertex)
    core.inputs[Slot.INSTANCE_INDEX].lanes.assign(instance)

    for location, attribute in enumerate(key.attributes):
        if not attribute.format:
            continue
        if attribute.buffer >= MAX_VERTEX_BUFFERS:
            raise ValueError(f"there is no vertex buffer {attribute.buffer}")
        layout, buffer = LAYOUTS[attribute.format], draw.vertex_buffers[attribute.buffer]
        size = buffer.size.minimum(MAX_RESOURCE_BYTES).to(I64)
        window = Window(
            routine, port, core, buffer.address, routine.call(port.services.span, port, buffer.address, size, 0)
        )

        # Compare indices, not offsets: a wild index times the stride could wrap back into the buffer.
        index, room = instance if attribute.per_instance else vertex, size - attribute.offset - layout.size
        inside = lanes.to(U32).view(BOOL) & (room >= 0)
        if attribute.stride:
            inside &= index <= room.to(U32) // attribute.stride
        words = window.gather((index * attribute.stride + attribute.offset).view(I32), layout.size, inside)
        for component, value in enumerate(texels.unpack(layout, words)):
            core.inputs[4 * location + component].lanes.assign(value)
    return routine.finish()
