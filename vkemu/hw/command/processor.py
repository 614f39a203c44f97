"""Fetches packets from the ring and from indirect buffers, and carries them out.

It is a state machine that can stop at any packet. When a packet needs the batch to run first, the
processor keeps holding that packet, and takes it up again on its next call.
"""

import numpy as np

from vkemu.hw.command.draws import add_draw
from vkemu.hw.jit.kernel import address_of, at, call, copy_bytes, kernel, zero_bytes
from vkemu.hw.memory.port import has_faulted, read, report_fault, write
from vkemu.hw.records.graphics import Batch, CommandProcessor, ContextRegisters, Stop
from vkemu.hw.spec import packets
from vkemu.hw.spec.limits import MAX_COLOR_TARGETS, MAX_SURFACE_SIZE, MAX_VERTEX_BUFFERS, USER_DATA_WORDS
from vkemu.hw.spec.packet import FIRST_TRANSFER_OPCODE, FIRST_USER_OPCODE, PACKETS, Header
from vkemu.hw.spec.packets import USER_DATA_PACKET_WORDS
from vkemu.hw.spec.registers import FaultKind
from vkemu.hw.spec.state import Topology
from vkemu.hw.surfaces import contains

_SIZES = np.array([PACKETS[opcode].SIZE if opcode in PACKETS else -1 for opcode in range(256)], np.int64)
_FENCE_VALUE_OFFSET = packets.SignalFence.FIELDS["value"][0]


@kernel
def _read_stream(processor: CommandProcessor, host: int, size: int) -> None:
    if processor.buffer_address < processor.buffer_end:
        read(processor.port, processor.buffer_address, host, size)
        return
    start = processor.read_pointer % processor.ring_size
    before_wrap = min(size, processor.ring_size - start)
    read(processor.kernel_port, processor.ring_base + start, host, before_wrap)
    read(processor.kernel_port, processor.ring_base, host + before_wrap, size - before_wrap)


@kernel
def _fetch(processor: CommandProcessor) -> None:
    header = at(address_of(processor.packet), Header)
    in_buffer = processor.buffer_address < processor.buffer_end
    port = processor.port if in_buffer else processor.kernel_port
    address = (
        processor.buffer_address if in_buffer else processor.ring_base + processor.read_pointer % processor.ring_size
    )
    left = processor.buffer_end - address if in_buffer else processor.write_pointer - processor.read_pointer
    _read_stream(processor, address_of(header), Header.SIZE)
    port.command = processor.copy_port.command = header.command
    processor.packet_address = address
    size = header.size
    if header.opcode > 255 or size != _SIZES[header.opcode] or size > left:
        report_fault(port, FaultKind.ILLEGAL_PACKET.value, address)
        return
    _read_stream(processor, address_of(header), size)
    if in_buffer == (header.opcode < FIRST_USER_OPCODE):
        report_fault(port, FaultKind.PRIVILEGED_PACKET.value if in_buffer else FaultKind.ILLEGAL_PACKET.value, address)
    elif in_buffer:
        processor.buffer_address += size
    else:
        processor.read_pointer += size
    processor.next_instance = processor.next_triangle = 0
    processor.holding = 1
    processor.counters.command_packets += 1


@kernel
def _set_state(registers: ContextRegisters, packet: int, opcode: int) -> bool:
    """Returns whether the packet's values are legal."""
    state = registers.state
    if opcode == packets.SetUserData.OPCODE:
        data = at(packet, packets.SetUserData)
        if data.count > USER_DATA_PACKET_WORDS or data.first + data.count > USER_DATA_WORDS:
            return False
        copy_bytes(address_of(state.user_data) + 4 * data.first, address_of(data.words), 4 * data.count)
    elif opcode == packets.SetVertexBuffer.OPCODE:
        binding = at(packet, packets.SetVertexBuffer)
        if binding.slot >= MAX_VERTEX_BUFFERS:
            return False
        state.vertex_buffers[binding.slot] = binding.buffer
    elif opcode == packets.SetIndexBuffer.OPCODE:
        state.indices = at(packet, packets.SetIndexBuffer)
    elif opcode == packets.SetComputeShader.OPCODE:
        registers.compute_shader = at(packet, packets.SetComputeShader).address
    elif opcode == packets.SetViewport.OPCODE:
        state.viewport = at(packet, packets.SetViewport).transform
    elif opcode == packets.SetScissor.OPCODE:
        registers.scissor = at(packet, packets.SetScissor).rectangle
    else:
        registers.pipeline_is_bound = 0
        if opcode == packets.SetShaders.OPCODE:
            registers.shaders = at(packet, packets.SetShaders)
        elif opcode == packets.SetVertexLayout.OPCODE:
            registers.vertex_layout = at(packet, packets.SetVertexLayout)
        elif opcode == packets.SetBlendState.OPCODE:
            registers.blend = at(packet, packets.SetBlendState)
            state.blend_constant = registers.blend.constant
        else:
            state.raster = at(packet, packets.SetRasterState)
    return state.raster.topology <= Topology.TRIANGLE_FAN.value


@kernel
def _begin_pass(processor: CommandProcessor, packet: packets.BeginPass) -> bool:
    area, batch, clear = packet.area, at(processor.batch, Batch), 0
    if processor.registers.in_pass or area.left >= area.right or area.top >= area.bottom:
        return False
    if max(area.right, area.bottom) > MAX_SURFACE_SIZE:
        return False
    for index in range(MAX_COLOR_TARGETS + 1):
        target = packet.colors[index] if index < MAX_COLOR_TARGETS else packet.depth
        if target.surface.format:
            if not contains(target.surface, area):
                return False
            clear |= target.clear
    batch.framebuffer = packet
    batch.clear = clear
    processor.registers.in_pass = 1
    processor.registers.pipeline_is_bound = 0
    return True


@kernel
def _run_buffer(processor: CommandProcessor, packet: packets.RunBuffer) -> None:
    processor.port.page_table = processor.copy_port.page_table = packet.page_table
    at(processor.batch, Batch).page_table = packet.page_table
    processor.buffer_address, processor.buffer_end = packet.address, packet.address + packet.length
    zero_bytes(address_of(processor.registers), ContextRegisters.SIZE)


@kernel
def _execute(processor: CommandProcessor) -> int:
    """Carry out the held packet. Returns BUDGET if there is no reason to stop."""
    packet, batch, registers = address_of(processor.packet), at(processor.batch, Batch), processor.registers
    opcode, services, legal = at(packet, Header).opcode, processor.port.services, True
    if opcode == packets.Draw.OPCODE:
        draw, index_size = at(packet, packets.Draw), registers.state.indices.index_size
        legal = registers.in_pass != 0 and (draw.indexed == 0 or index_size == 2 or index_size == 4)
        if legal and not add_draw(processor, draw):
            return Stop.BATCH.value
        processor.counters.command_draws += 1
    elif packets.SetShaders.OPCODE <= opcode <= packets.SetComputeShader.OPCODE:
        legal = _set_state(registers, packet, opcode)
    elif batch.draw_count or batch.clear:  # Every other packet comes after the work before it.
        return Stop.BATCH.value
    elif opcode == packets.BeginPass.OPCODE:
        legal = _begin_pass(processor, at(packet, packets.BeginPass))
    elif opcode == packets.EndPass.OPCODE:
        registers.in_pass = 0
    elif opcode == packets.Dispatch.OPCODE:
        legal = call(services.bind_dispatch, processor, packet) != 0
    elif opcode >= FIRST_TRANSFER_OPCODE:
        legal = call(services.run_transfer, processor, packet) != 0
    elif opcode == packets.RunBuffer.OPCODE:
        _run_buffer(processor, at(packet, packets.RunBuffer))
    elif opcode == packets.SignalFence.OPCODE:
        write(processor.kernel_port, at(packet, packets.SignalFence).address, packet + _FENCE_VALUE_OFFSET, 8)
    if not legal:
        report_fault(processor.port, FaultKind.ILLEGAL_STATE.value, processor.packet_address)
    processor.holding = 0
    if batch.grid.group_count:
        return Stop.BATCH.value
    return Stop.FENCE.value if opcode == packets.SignalFence.OPCODE else Stop.BUDGET.value


def run_commands(processor: CommandProcessor, budget: int) -> int:
    """Run at most `budget` packets, and return the reason for stopping."""
    stop = Stop.BUDGET.value
    while budget > 0 and stop == Stop.BUDGET.value and not has_faulted(processor.port):
        if not processor.holding:
            ring_is_empty = processor.read_pointer >= processor.write_pointer or processor.ring_size <= 0
            if ring_is_empty and processor.buffer_address >= processor.buffer_end:
                return Stop.IDLE.value
            _fetch(processor)
        if not has_faulted(processor.port):
            stop = _execute(processor)
        budget -= 1
    return Stop.FAULT.value if has_faulted(processor.port) else stop
