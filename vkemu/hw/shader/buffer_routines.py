"""The two routines that all shaders share for buffers: `routine(core, entry, handle, lanes, size)`.

Offsets come in `core.operands[0]`. A store's value comes in the next one, and a load's words go back from the first on.
"""

from vkemu.hw.jit.lanes import BOOL, I32, I64, U32, Value
from vkemu.hw.jit.routine import Routine
from vkemu.hw.memory.window import Window
from vkemu.hw.records.shader_core import BufferEntry, ShaderCore


class _Access:
    def __init__(self, *, write: bool) -> None:
        self.routine = routine = Routine(ShaderCore, BufferEntry, int, int, int)
        self.core, entry, handle, lanes, self.size = routine.arguments
        with routine.when(entry.tag.differs(self.core.item | handle)):
            routine.call(self.core.port.services.fill_buffer_entry, self.core, entry, handle)
        self._limit: Value = entry.size.to(U32)
        span = entry.writable_span if write else entry.span
        self.window = Window(routine, self.core.port, self.core, entry.address, span, self._limit)
        self.offsets: Value = self.core.operands[0].lanes.vector()
        self._active: Value = lanes.to(U32).view(BOOL)

    def inside(self, end: Value | int) -> Value:
        """The active lanes whose first `end` bytes are in the buffer."""
        return self._active & (self._limit >= end) & (self.offsets <= self._limit - end)


def generate_load_buffer() -> str:
    access = _Access(write=False)
    routine, results = access.routine, access.core.operands
    for size in (1, 2):
        with routine.when(access.size.equals(size), rare=True):
            results[0].lanes.assign(access.window.gather(access.offsets.view(I32), size, access.inside(size))[0])
            routine.leave()
    with routine.count(routine.constant(0, I64), access.size >> 2) as word:
        start = (4 * word).to(U32)
        results[word].lanes.assign(
            access.window.gather((access.offsets + start).view(I32), 4, access.inside(start + 4))[0]
        )
    return routine.finish()


def generate_store_buffer() -> str:
    access = _Access(write=True)
    for size in (4, 2, 1):
        with access.routine.when(access.size.equals(size)):
            value = access.core.operands[1].lanes.vector()
            access.window.scatter(access.offsets.view(I32), size, [value], access.inside(size))
            access.routine.leave()
    return access.routine.finish()
