"""The instructions that go through descriptors: buffer loads and samples."""

from collections.abc import Callable

from vkemu.hw.jit.lanes import BOOL, I32, I64, U32, Value
from vkemu.hw.jit.routine import Reference, Routine, load
from vkemu.hw.memory.window import Window
from vkemu.hw.records import DESCRIPTOR_CACHE_ENTRIES, BufferEntry, ShaderCore
from vkemu.hw.spec.descriptors import DESCRIPTOR_BITS
from vkemu.hw.spec.limits import WAVE_LANES


def generate_load_buffer() -> str:
    """The shared routine that loads `words` words for each lane, from `core.operands[0]` to `core.operands`."""
    routine = Routine(ShaderCore, BufferEntry, int, int, int)
    core, entry, handle, lanes, words = routine.arguments
    with routine.when(entry.tag.differs(core.item | handle)):
        routine.call(core.port.services.fill_buffer_entry, core, entry, handle)
    window = Window(routine, core.port, core, entry.address, entry.span)
    first, active = core.operands[0].lanes.vector(), lanes.to(U32).view(BOOL)
    size = entry.size.to(U32)
    with routine.count(routine.constant(0, I64), words) as word:
        end = (4 * word + 4).to(U32)
        inside = active & (end <= size) & (first <= size - end)
        core.operands[word].lanes.assign(window.gather((first + end - 4).view(I32), 4, inside)[0])
    return routine.finish()


def load_scalar(routine: Routine, core: Reference, handle: Value, offset: Value, words: int) -> list[Value]:
    """Uniform loads are so common that a hit is inlined: a call would spill every vector register."""
    entry = core.buffers[_cache_index(handle)]
    hit = entry.tag.equals(core.item | handle) & (offset.to(I64) + 4 * words <= entry.reach)
    source = routine.variable(entry.span + offset)
    with routine.when(~hit, rare=True):
        source.set(routine.call(core.port.services.load_uniform, core, entry, handle, offset, words))
    return [load(source.get() + 4 * index, U32) for index in range(words)]


def load_vector(
    routine: Routine, core: Reference, lanes: Value, handle: Value, offset: Value, words: int
) -> list[Value]:
    def access(group: Value, handles: list[Value]) -> None:
        core.operands[0].lanes.assign(offset)
        entry = core.buffers[_cache_index(handles[0])]
        routine.call(core.port.services.load_buffer, core, entry, handles[0], group, words)

    return _for_each_descriptor(routine, core, lanes, [handle], words, access)


def sample(routine: Routine, core: Reference, lanes: Value, sources: list[Value], lod_mode: int) -> list[Value]:
    def access(group: Value, handles: list[Value]) -> None:
        image, sampler = handles
        entry = core.textures[_cache_index(image)]
        with routine.when(entry.tag.differs(core.item | image) | entry.sampler.differs(sampler), rare=True):
            routine.call(core.port.services.fill_texture_entry, core, entry, image, sampler)
        for index, coordinate in enumerate(sources[2:]):
            core.operands[index].lanes.assign(coordinate.spread(WAVE_LANES))
        with routine.when(entry.routine.differs(0)):
            routine.call(entry.routine, core, entry, group, lod_mode)

    return _for_each_descriptor(routine, core, lanes, sources[:2], 4, access)


def _cache_index(handle: Value) -> Value:
    return handle >> DESCRIPTOR_BITS & DESCRIPTOR_CACHE_ENTRIES - 1


def _for_each_descriptor(
    routine: Routine,
    core: Reference,
    lanes: Value,
    handles: list[Value],
    count: int,
    access: Callable[[Value, list[Value]], None],
) -> list[Value]:
    """Run `access` once for each group of lanes that agree on the handles, and collect its results."""
    if all(handle.width == 1 for handle in handles):
        access(lanes, handles)
        return [core.operands[index].lanes.vector() for index in range(count)]
    vectors = [handle.spread(WAVE_LANES) for handle in handles]
    results = [routine.variable(routine.constant(0, U32, WAVE_LANES)) for _ in range(count)]
    pending = routine.variable(lanes)
    with routine.until_empty(pending) as leader:
        chosen = [vector.lane(leader) for vector in vectors]
        group = pending.get()
        for vector, handle in zip(vectors, chosen, strict=True):
            group &= vector.equals(handle).bits()
        access(group, chosen)
        for index, result in enumerate(results):
            result.set(group.view(BOOL).select(core.operands[index].lanes.vector(), result.get()))
        pending.set(pending.get() & ~group)
    return [result.get() for result in results]
