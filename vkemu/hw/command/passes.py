"""The packets of a pass: those that give it its shape, and those that draw in it."""

from typing import Annotated

from vkemu.hw.command.draws import count_groups
from vkemu.hw.command.routine_table import find
from vkemu.hw.command.viewports import aim, bound
from vkemu.hw.jit.kernel import address_of, at, call, copy_bytes, count_bits, kernel, zero_bytes
from vkemu.hw.memory.port import has_faulted, read
from vkemu.hw.records.common import Longs, RoutineKind
from vkemu.hw.records.draws import DrawState, Operation, ResolveKey
from vkemu.hw.records.geometry import SMALLEST_BIN_BITS
from vkemu.hw.records.graphics import Batch, CommandProcessor, Outcome
from vkemu.hw.records.pixels import REGION_BITS, REGION_SIZE
from vkemu.hw.spec import packets
from vkemu.hw.spec.formats import TexelFormat
from vkemu.hw.spec.layout import U32, Struct
from vkemu.hw.spec.limits import (
    MAX_ATTACHMENTS,
    MAX_COLOR_TARGETS,
    MAX_SAMPLES,
    MAX_SLICES,
    MAX_SURFACE_SIZE,
    MAX_VIEWS,
)
from vkemu.hw.spec.packet import Header
from vkemu.hw.spec.tiling import TILE_SIZE
from vkemu.hw.surfaces import is_depth, is_drawable


class _Arguments(Struct):
    words: Annotated[list[U32], 5]


@kernel
def _is_power_of_two(number: int, low: int, high: int) -> bool:
    return low <= number <= high and count_bits(number) == 1


@kernel
def _begin_pass(processor: CommandProcessor, batch: Batch, packet: packets.BeginPass) -> bool:
    area, sides = packet.area, (packet.tile_width, packet.tile_height)
    legal = (area.left < area.right <= MAX_SURFACE_SIZE) & (area.top < area.bottom <= MAX_SURFACE_SIZE)
    legal &= 1 <= packet.layers <= (MAX_VIEWS if packet.view_mask else MAX_SLICES)
    for side in sides:
        legal &= _is_power_of_two(side, TILE_SIZE, REGION_SIZE) or not batch.configuration.tiled
    for index in range(min(packet.count, MAX_ATTACHMENTS)):
        attachment = batch.attachments[index]
        legal &= is_drawable(attachment.surface) & _is_power_of_two(attachment.samples, 1, MAX_SAMPLES)
        legal &= (area.right <= attachment.surface.width) & (area.bottom <= attachment.surface.height)
    if not legal or packet.count > MAX_ATTACHMENTS:
        return False
    batch.framebuffer = packet
    batch.bin_bits = SMALLEST_BIN_BITS if batch.configuration.tiled and max(sides) < REGION_SIZE else REGION_BITS
    batch.pass_is_open, batch.renders = 1, 0
    processor.registers.in_pass = 1
    zero_bytes(address_of(processor.registers.state.subpass), packets.BeginSubpass.SIZE)
    return True


@kernel
def _begin_subpass(processor: CommandProcessor, batch: Batch, packet: packets.BeginSubpass) -> bool:
    for index in range(MAX_COLOR_TARGETS + 2):
        number = packet.colors[index] if index < MAX_COLOR_TARGETS else packet.stencil if index & 1 else packet.depth
        if number > batch.framebuffer.count or (number and batch.attachments[number - 1].samples != packet.samples):
            return False
    if packet.depth and not is_depth(batch.attachments[packet.depth - 1].surface.format):
        return False
    if packet.stencil and batch.attachments[packet.stencil - 1].surface.format != TexelFormat.S8_UINT.value:
        return False
    processor.registers.state.subpass = packet
    processor.registers.state.epoch += 1
    processor.registers.pipeline_is_bound = 0
    return _is_power_of_two(packet.samples, 1, MAX_SAMPLES)


@kernel
def _operate(processor: CommandProcessor, batch: Batch, header: Header) -> int:
    """Send a clear or a resolve down the pipeline, as one point for each layer."""
    state, area = processor.operation, batch.framebuffer.area
    zero_bytes(address_of(state), DrawState.SIZE)
    state.subpass.view_mask = processor.registers.state.subpass.view_mask
    state.draw.command, state.draw.count, state.pipeline.weight = header.command, 1, 1
    state.pipeline.step = state.pipeline.span = 1
    first_layer, layers = 0, batch.framebuffer.layers
    if header.opcode == packets.ClearRectangle.OPCODE:
        clear = at(address_of(header), packets.ClearRectangle)
        state.operation, state.destination, state.texel = Operation.CLEAR.value, clear.attachment, clear.texel
        first_layer, layers = min(clear.first_layer, MAX_SLICES), min(clear.layers, MAX_SLICES)
        bound(state, clear.rectangle, area)
    else:
        resolve = at(address_of(header), packets.ResolveAttachment)
        state.operation, state.source, state.destination = Operation.RESOLVE.value, resolve.source, resolve.destination
        state.bounds = area
    if max(state.source, state.destination) >= batch.framebuffer.count:
        return Outcome.ILLEGAL.value
    if state.operation == Operation.RESOLVE.value:
        key, source = at(address_of(processor.staging), ResolveKey), batch.attachments[state.source]
        key.format, key.samples = source.surface.format, source.samples
        key.mode = at(address_of(header), packets.ResolveAttachment).mode
        if key.format != batch.attachments[state.destination].surface.format:
            return Outcome.ILLEGAL.value
        state.pipeline.resolve = find(processor.port, RoutineKind.RESOLVE.value, address_of(key), ResolveKey.SIZE)
    state.draw.first_instance, state.draw.instance_count = (0, 1) if state.subpass.view_mask else (first_layer, layers)
    if state.bounds.left >= state.bounds.right or state.bounds.top >= state.bounds.bottom:
        return Outcome.DONE.value
    return Outcome.DONE.value if call(processor.port.services.add_draw, processor, state) else Outcome.HELD.value


@kernel
def _read_arguments(processor: CommandProcessor, packet: packets.DrawIndirect, is_mesh: bool) -> None:
    """The two indirect packets start the same way."""
    words, draw = at(address_of(processor.staging), _Arguments).words, processor.registers.state.draw
    draw.command, draw.indexed, draw.draw_index = packet.command, 0 if is_mesh else packet.indexed, processor.next_draw
    address = packet.address + processor.next_draw * packet.stride
    read(processor.port, address, address_of(words), 12 if is_mesh else 20 if draw.indexed else 16)
    draw.count, draw.instance_count, draw.first = words[0], words[1], words[2]
    draw.vertex_offset, draw.first_instance = (words[3], words[4]) if draw.indexed else (0, words[3])


@kernel
def _describe_meshes(processor: CommandProcessor, counts: int) -> None:
    """As a draw of one element for each workgroup."""
    draw = processor.registers.state.draw
    copy_bytes(address_of(processor.stages.groups), counts, 12)
    draw.count, draw.instance_count = count_groups(processor.port, at(counts, Longs)), 1
    draw.indexed = draw.first = draw.first_instance = 0


@kernel
def _draw(processor: CommandProcessor, batch: Batch, header: Header) -> int:
    registers, port, count, opcode = processor.registers, processor.port, 1, header.opcode
    state, indirect = registers.state, at(address_of(header), packets.DrawIndirect)
    is_mesh, counts = opcode >= packets.DrawMeshTasks.OPCODE, address_of(processor.staging)
    is_indirect = opcode == packets.DrawIndirect.OPCODE or opcode == packets.DrawMeshTasksIndirect.OPCODE
    if is_indirect:
        limit = at(address_of(processor.staging), _Arguments).words
        limit[0] = indirect.count
        read(port, indirect.count_address, address_of(limit), 4 if indirect.count_address else 0)
        count = min(indirect.count, limit[0])
    elif is_mesh:
        state.draw.command, state.draw.draw_index = header.command, 0
        counts = address_of(at(address_of(header), packets.DrawMeshTasks).groups)
    else:
        copy_bytes(address_of(state.draw), address_of(header), packets.Draw.SIZE)
    aim(state, registers.scissor, batch.framebuffer.area)
    if not registers.pipeline_is_bound:
        call(port.services.bind_pipeline, processor)
        registers.pipeline_is_bound = 1
    if is_mesh != (registers.shaders.mesh != 0):
        return Outcome.ILLEGAL.value
    while processor.next_draw < count and not has_faulted(port):
        if is_indirect:
            _read_arguments(processor, indirect, is_mesh)
        if is_mesh:
            _describe_meshes(processor, counts)
        if state.draw.indexed and not _is_power_of_two(state.indices.index_size, 1, 4):
            return Outcome.ILLEGAL.value
        if not call(port.services.add_draw, processor, state):
            return Outcome.HELD.value
        processor.next_draw += 1
        processor.counters.command_draws += 1
        processor.counters.command_indirect_draws += is_indirect
    return Outcome.DONE.value


def run_pass_packet(processor: CommandProcessor, header: Header) -> int:
    batch, opcode, packet = at(processor.batch, Batch), header.opcode, address_of(header)
    if opcode == packets.BeginPass.OPCODE:
        legal = _begin_pass(processor, batch, at(packet, packets.BeginPass))
    elif opcode == packets.BeginSubpass.OPCODE:
        legal = _begin_subpass(processor, batch, at(packet, packets.BeginSubpass))
    elif not processor.registers.state.subpass.samples:
        legal = False
    elif opcode == packets.ClearRectangle.OPCODE or opcode == packets.ResolveAttachment.OPCODE:
        return _operate(processor, batch, header)
    else:
        return _draw(processor, batch, header)
    return Outcome.DONE.value if legal else Outcome.ILLEGAL.value
