"""The instructions that reach memory or the texture unit, as host code. A method has its instruction's name."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from vkemu.hw.jit.lanes import BOOL, I32, I64, U32, Kind, Value, constant
from vkemu.hw.jit.lines import LINE_BYTES, gather_words, scatter_words
from vkemu.hw.jit.routine import Reference, Routine, Variable, gather, load, scatter, store
from vkemu.hw.records.shader_core import DESCRIPTOR_CACHE_ENTRIES, Lanes, Wave
from vkemu.hw.records.stages import RECORDS, Column
from vkemu.hw.spec.binary import File, Instruction
from vkemu.hw.spec.descriptors import DESCRIPTOR_BITS
from vkemu.hw.spec.immediates import SLOT_COUNT, Side, System, Texture
from vkemu.hw.spec.limits import MAX_SCRATCH_WORDS, MAX_SHARED_BYTES, WAVE_LANES
from vkemu.hw.spec.rays import MAX_PAYLOAD_WORDS


def _cache_index(handle: Value) -> Value:
    return handle >> DESCRIPTOR_BITS & DESCRIPTOR_CACHE_ENTRIES - 1


def _size(instruction: Instruction) -> int:
    """The bytes that each lane loads or stores. The immediate is the width, unless that is whole words."""
    return instruction.immediate or 4 * max(len(instruction.destinations), 1)


def _kind(instruction: Instruction) -> Kind:
    return Kind(8 * (instruction.immediate or 4))


def _load_from_host(routine: Routine, instruction: Instruction, base: Value, offset: Value) -> list[Value]:
    """The caller bounds the offset for every lane, and `LINE_BYTES` can be read from there."""
    offset, kind, starts = offset.view(I32), _kind(instruction), range(0, _size(instruction), 4)
    if offset.width == 1:
        return [load(base + offset + start, kind).to(U32) for start in starts]
    if _size(instruction) == 4:
        return [gather_words(routine, base, offset, None, None)]
    return [gather(base + start, offset, kind).to(U32) for start in starts]


def _record_offsets(record: Value, slot: Value) -> Value:
    return (slot.minimum(SLOT_COUNT - 1) * Column.SIZE + record.minimum(RECORDS - 1) * 4).view(I32)


class _Rows(NamedTuple):
    """Words that are private to each lane. Their numbers wrap."""

    first: Value
    length: int

    def row(self, word: Value) -> Value:
        return self.first + (word & self.length - 1).to(I64) * Lanes.SIZE

    def offsets(self, word: Value) -> Value:
        rows: Value = (word & self.length - 1) * Lanes.SIZE
        return rows.view(I32) + constant(word.builder, range(0, Lanes.SIZE, 4), I32)


class MemoryInstructions:
    def __init__(self, routine: Routine, core: Reference, exec_mask: Variable, constants: bytes) -> None:
        self._routine, self._core, self._exec, self._constants = routine, core, exec_mask, constants

    def load_buffer(self, instruction: Instruction, handle: Value, offset: Value) -> list[Value]:
        routine, core, size = self._routine, self._core, _size(instruction)
        if handle.width > 1 or offset.width > 1:
            return self._buffer_call("load_buffer", instruction, self._exec.get(), handle, [offset])
        # Uniform loads are so common that a hit is inlined: a call would spill every vector register.
        entry = core.buffers[_cache_index(handle)]
        hit = entry.tag.equals(core.item | handle) & (offset.to(I64) + size <= entry.reach)
        source = routine.variable(entry.span + offset)
        with routine.when(~hit, rare=True):
            source.set(routine.call(core.port.services.load_uniform, core, entry, handle, offset, size))
        return [load(source.get() + start, _kind(instruction)).to(U32) for start in range(0, size, 4)]

    def store_buffer(self, instruction: Instruction, handle: Value, offset: Value, value: Value) -> None:
        self._buffer_call("store_buffer", instruction, self._storing(), handle, [offset, value])

    def load_global(self, instruction: Instruction, low: Value, high: Value) -> list[Value]:
        is_scalar = low.width == high.width == 1
        self._put([low, high])
        lanes = 1 if is_scalar else self._exec.get()
        self._routine.call(self._core.port.services.access_global, self._core, lanes, _size(instruction), False)
        return [each.lane(0) if is_scalar else each for each in self._take(len(instruction.destinations))]

    def store_global(self, instruction: Instruction, *sources: Value) -> None:
        self._put(sources)
        self._routine.call(
            self._core.port.services.access_global, self._core, self._storing(), _size(instruction), True
        )

    def load_shared(self, instruction: Instruction, address: Value) -> list[Value]:
        return _load_from_host(self._routine, instruction, self._core.shared.host, address & MAX_SHARED_BYTES - 1)

    def load_constant(self, instruction: Instruction, address: Value) -> list[Value]:
        return _load_from_host(self._routine, instruction, self._constant_data, address.minimum(len(self._constants)))

    def store_shared(self, instruction: Instruction, address: Value, value: Value) -> None:
        offsets, value = (address & MAX_SHARED_BYTES - 1).view(I32).spread(WAVE_LANES), value.spread(WAVE_LANES)
        shared, active = self._core.shared.host, self._exec.get().view(BOOL)
        if instruction.immediate:
            scatter(shared, offsets, value.to(_kind(instruction)), active)
        else:
            scatter_words(self._routine, shared, offsets, value, active)

    def load_scratch(self, instruction: Instruction, word: Value) -> list[Value]:
        rows = self._rows(instruction)
        if word.width == 1:
            return [load(rows.row(word), U32, WAVE_LANES)]
        return [gather(rows.first, rows.offsets(word), U32)]

    def store_scratch(self, instruction: Instruction, word: Value, value: Value) -> None:
        rows, active, value = self._rows(instruction), self._exec.get().view(BOOL), value.spread(WAVE_LANES)
        if word.width == 1:
            row = rows.row(word)
            store(row, active.select(value, load(row, U32, WAVE_LANES)))
        else:
            scatter(rows.first, rows.offsets(word), value, active)

    load_ray = load_payload = load_scratch
    store_ray = store_payload = store_scratch

    def load_record(self, instruction: Instruction, record: Value, slot: Value) -> list[Value]:
        records, offsets = self._core.records[instruction.immediate], _record_offsets(record, slot)
        return [
            load(records + offsets, U32)
            if offsets.width == 1
            else gather_words(self._routine, records, offsets, None, None)
        ]

    def store_record(self, instruction: Instruction, record: Value, slot: Value, value: Value) -> None:
        offsets, value = _record_offsets(record, slot).spread(WAVE_LANES), value.spread(WAVE_LANES)
        scatter_words(self._routine, self._core.records[Side.OUTPUT], offsets, value, self._exec.get().view(BOOL))

    def reload(self, instruction: Instruction, word: Value) -> list[Value]:
        width = WAVE_LANES if instruction.destinations[0].file is File.VECTOR else 1
        return [load(self._rows(instruction).row(word), U32, width)]

    def spill(self, instruction: Instruction, word: Value, value: Value) -> None:
        store(self._rows(instruction).row(word), value)

    def atomic(self, instruction: Instruction, *sources: Value) -> list[Value]:
        self._put(sources)
        words = len(instruction.destinations)
        self._routine.call(
            self._core.port.services.run_atomic, self._core, self._storing(), instruction.immediate, 4 * words
        )
        return self._take(words)

    def fence(self, instruction: Instruction) -> None:
        self._routine.builder.do("fence seq_cst")

    def sample(self, instruction: Instruction, *sources: Value) -> list[Value]:
        return self._texture_call(instruction, instruction.immediate, sources[:2], sources[2:])

    sample_clamped = sample_gradient = sample

    def load_image(self, instruction: Instruction, image: Value, *sources: Value) -> list[Value]:
        return self._texture_call(instruction, Texture.LOAD, [image], sources)

    def load_attachment(self, instruction: Instruction, image: Value, *sources: Value) -> list[Value]:
        return self._texture_call(instruction, Texture.ATTACHMENT, [image], sources)

    def store_image(self, instruction: Instruction, image: Value, *sources: Value) -> None:
        self._texture_call(instruction, Texture.STORE, [image], sources)

    def image_address(self, instruction: Instruction, image: Value, *sources: Value) -> list[Value]:
        return self._texture_call(instruction, Texture.ADDRESS, [image], sources)

    def image_size(self, instruction: Instruction, image: Value, level: Value) -> list[Value]:
        return self._texture_call(instruction, Texture.SIZE, [image], [level])

    def _storing(self) -> Value:
        """Helper lanes store nothing."""
        live: Value = self._core.system[System.LIVE]
        return self._exec.get() & live

    @cached_property
    def _constant_data(self) -> Value:
        """Zeros follow it, for the loads that are out of range."""
        return self._routine.embed(self._constants + bytes(LINE_BYTES))

    def _rows(self, instruction: Instruction) -> _Rows:
        if instruction.opcode.name.endswith("_payload"):
            return _Rows(self._core.payload.host, MAX_PAYLOAD_WORDS)
        is_own = not instruction.opcode.name.endswith("_ray")
        return _Rows(Reference(self._core.wave, Wave).scratch.host if is_own else self._core.ray, MAX_SCRATCH_WORDS)

    def _put(self, operands: Sequence[Value]) -> None:
        for index, operand in enumerate(operands):
            self._core.operands[index].lanes.assign(operand.spread(WAVE_LANES))

    def _take(self, count: int) -> list[Value]:
        return [self._core.operands[index].lanes.vector() for index in range(count)]

    def _buffer_call(
        self, name: str, instruction: Instruction, lanes: Value, handle: Value, operands: list[Value]
    ) -> list[Value]:
        def access(group: Value, handles: Sequence[Value]) -> None:
            self._put(operands)
            function, entry = getattr(self._core.port.services, name), self._core.buffers[_cache_index(handles[0])]
            self._routine.call(function, self._core, entry, handles[0], group, _size(instruction))

        return self._for_each_descriptor(lanes, [handle], len(instruction.destinations), access)

    def _texture_call(
        self, instruction: Instruction, operation: int, handles: Sequence[Value], operands: Sequence[Value]
    ) -> list[Value]:
        routine, core = self._routine, self._core

        def access(group: Value, chosen: Sequence[Value]) -> None:
            image, use = chosen[0], routine.constant(operation << 32, I64) | (chosen[1] if len(chosen) > 1 else 0)
            entry = core.textures[_cache_index(image + (operation * 7 << DESCRIPTOR_BITS))]
            with routine.when(entry.tag.differs(core.item | image) | entry.sampler.differs(use), rare=True):
                routine.call(core.port.services.fill_texture_entry, core, entry, image, use)
            self._put(operands)
            with routine.when(entry.routine.differs(0)):
                routine.call(entry.routine, core, entry, group)

        lanes = self._storing() if operation == Texture.STORE else self._exec.get()
        return self._for_each_descriptor(lanes, handles, len(instruction.destinations), access)

    def _for_each_descriptor(
        self, lanes: Value, handles: Sequence[Value], count: int, access: Callable[[Value, Sequence[Value]], None]
    ) -> list[Value]:
        """Run `access` once for each group of lanes that agree on the handles, and collect its results."""
        routine = self._routine
        if all(handle.width == 1 for handle in handles):
            access(lanes, handles)
            return self._take(count)
        vectors = [handle.spread(WAVE_LANES) for handle in handles]
        results = [routine.variable(routine.constant(0, U32, WAVE_LANES)) for _ in range(count)]
        pending = routine.variable(lanes)
        with routine.until_empty(pending) as leader:
            chosen = [vector.lane(leader) for vector in vectors]
            group = pending.get()
            for vector, handle in zip(vectors, chosen, strict=True):
                group &= vector.equals(handle).bits()
            access(group, chosen)
            for result, loaded in zip(results, self._take(count), strict=True):
                result.set(group.view(BOOL).select(loaded, result.get()))
            pending.set(pending.get() & ~group)
        return [result.get() for result in results]
