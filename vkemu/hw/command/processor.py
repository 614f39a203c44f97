"""Fetches packets from the ring and from indirect buffers, and carries them out.

It is a state machine that can stop at any packet. When a packet needs the batch to run first, the
processor keeps holding that packet, and takes it up again on its next call.
"""

import numpy as np
from numpy.typing import NDArray

from vkemu.hw.command.routine_table import find_unit
from vkemu.hw.command.waits import run_signal
from vkemu.hw.jit.kernel import address_of, at, call, copy_bytes, kernel, zero_bytes
from vkemu.hw.memory.port import has_faulted, read, report_fault, write
from vkemu.hw.records.common import Port, Unit, Word
from vkemu.hw.records.graphics import (
    COPIED_BYTES_IN_WORK,
    PACKET_WORK,
    Batch,
    CommandProcessor,
    ContextRegisters,
    Outcome,
    Progress,
    Stop,
)
from vkemu.hw.spec import packets, rings
from vkemu.hw.spec.limits import MAX_ATTACHMENTS, MAX_GROUP_COUNT, MAX_VERTEX_BUFFERS, USER_DATA_WORDS
from vkemu.hw.spec.packet import FIRST_TRANSFER_OPCODE, FIRST_USER_OPCODE, PACKETS, Header, Packet
from vkemu.hw.spec.packets import USER_DATA_PACKET_WORDS
from vkemu.hw.spec.paging import ENTRY_SIZE, PHYSICAL
from vkemu.hw.spec.registers import FaultKind
from vkemu.hw.spec.shader_stages import MAX_VIEWPORTS
from vkemu.hw.spec.state import Topology
from vkemu.hw.spec.sync_packets import SYNC_PACKETS, Drain, PostValue

_SIZES = np.array([PACKETS[opcode].SIZE if opcode in PACKETS else -1 for opcode in range(256)], np.int64)
_VALUE_OFFSET = packets.WriteValue.FIELDS["value"][0]  # PostValue starts the same way.


def _among(*kinds: type[Packet]) -> NDArray[np.bool_]:
    return np.isin(np.arange(256), [kind.OPCODE for kind in kinds])


_DRAWING: tuple[type[Packet], ...] = (
    packets.Draw,
    packets.DrawIndirect,
    packets.DrawMeshTasks,
    packets.DrawMeshTasksIndirect,
)
_DRAWING += (packets.ClearRectangle,)
_IS_STATE = _among(packets.SetStages, packets.SetViewportAt, packets.SetShadingRate, packets.SetRateAttachment)
_IS_STATE[packets.SetShaders.OPCODE : packets.SetDispatchBase.OPCODE + 1] = True
_IS_PREDICATED = _among(*_DRAWING, packets.Dispatch)
_NEEDS_PASS = _among(*_DRAWING, packets.BeginSubpass, packets.ResolveAttachment)
_IS_WAIT = _among(packets.WaitValue, packets.WaitFence)
_IS_SIGNAL = _among(packets.SignalValue, packets.SignalFence)
_IS_CONTROL = _among(packets.InvalidateTlbs, packets.ReleaseSpace)
_FITS_RING, _FITS_BUFFER = _among(*rings.IN_RINGS), ~_among(*rings.ONLY_IN_RINGS)
_FITS_ENGINE = np.concatenate([_among(*rings.ENGINE_PACKETS[engine]) for engine in rings.EngineKind])
_IS_DRAIN, _IS_SYNC = _among(packets.WaitIdle, Drain), _among(packets.WaitIdle, *SYNC_PACKETS)
_IS_PIPELINED = _among(packets.Dispatch, packets.TraceRays, packets.SetAttachment, packets.BeginPass, packets.EndPass)
_IS_PASS_BARRIER = _IS_DRAIN | _among(packets.BeginSubpass, packets.ResolveAttachment)


@kernel
def _read_stream(processor: CommandProcessor, port: Port, host: int, size: int) -> None:
    if processor.buffer_address < processor.buffer_end:
        read(port, processor.buffer_address, host, size)
        return
    start = processor.read_pointer % processor.ring_size
    before_wrap = min(size, processor.ring_size - start)
    read(port, processor.ring_base + start, host, before_wrap)
    read(port, processor.ring_base, host + before_wrap, size - before_wrap)


@kernel
def _fetch(processor: CommandProcessor) -> None:
    header = at(address_of(processor.packet), Header)
    in_buffer = processor.buffer_address < processor.buffer_end
    port = processor.kernel_port if processor.is_kernel and not in_buffer else processor.fetch_port
    address = (
        processor.buffer_address if in_buffer else processor.ring_base + processor.read_pointer % processor.ring_size
    )
    left = processor.buffer_end - address if in_buffer else processor.write_pointer - processor.read_pointer
    _read_stream(processor, port, address_of(header), Header.SIZE)
    port.command = processor.port.command = processor.copy_port.command = header.command
    processor.packet_address = address
    opcode, size = header.opcode, header.size
    if opcode > 255 or size != _SIZES[opcode] or size > left:
        report_fault(port, FaultKind.ILLEGAL_PACKET.value, address)
        return
    _read_stream(processor, port, address_of(header), size)
    header.opcode = opcode  # Memory may have changed between the two reads.
    is_trusted = port.page_table == PHYSICAL if in_buffer else processor.is_kernel != 0
    fits = _FITS_BUFFER[opcode] if in_buffer else _FITS_RING[opcode]
    if opcode < FIRST_USER_OPCODE and not is_trusted:
        report_fault(port, FaultKind.PRIVILEGED_PACKET.value, address)
    elif not (fits and _FITS_ENGINE[256 * processor.engine + opcode]):
        report_fault(port, FaultKind.ILLEGAL_PACKET.value, address)
    elif in_buffer:
        processor.buffer_address += size
    else:
        processor.read_pointer += size
        processor.registers.in_pass = 0  # The end of a buffer ends its pass too.
    processor.next_draw = 0
    zero_bytes(address_of(processor.progress), Progress.SIZE)
    processor.holding = 1
    processor.counters.command_packets += 1


@kernel
def _set_state(processor: CommandProcessor, packet: int, opcode: int) -> bool:
    """Returns whether the packet's values are legal."""
    registers, state = processor.registers, processor.registers.state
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
    elif opcode == packets.SetDispatchBase.OPCODE:
        registers.dispatch_base = at(packet, packets.SetDispatchBase)
        base = registers.dispatch_base.groups
        if max(base[0], base[1], base[2]) > MAX_GROUP_COUNT:
            return False
    elif opcode == packets.SetViewport.OPCODE:
        state.viewport, registers.last_viewport = at(packet, packets.SetViewport).transform, 0
    elif opcode == packets.SetViewportAt.OPCODE:
        further = at(packet, packets.SetViewportAt)
        if not 0 < further.index < MAX_VIEWPORTS:
            return False
        registers.viewports[further.index], registers.last_viewport = further, further.index
    elif opcode == packets.SetScissor.OPCODE:
        registers.scissor = at(packet, packets.SetScissor).rectangle
    elif opcode == packets.SetQueries.OPCODE:
        state.queries = at(packet, packets.SetQueries)
    elif opcode == packets.SetPredicate.OPCODE:
        registers.predicate = at(packet, packets.SetPredicate)
    elif opcode == packets.CallBuffer.OPCODE:
        if processor.return_end:
            return False
        callee = at(packet, packets.CallBuffer)
        processor.return_address, processor.return_end = processor.buffer_address, processor.buffer_end
        processor.buffer_address, processor.buffer_end = callee.address, callee.address + callee.length
    else:
        registers.pipeline_is_bound = 0
        if opcode == packets.SetShaders.OPCODE:
            both = at(packet, packets.SetShaders)
            zero_bytes(address_of(registers.shaders), packets.SetStages.SIZE)
            registers.shaders.vertex, registers.shaders.fragment = both.vertex, both.fragment
        elif opcode == packets.SetStages.OPCODE:
            registers.shaders = at(packet, packets.SetStages)
        elif opcode == packets.SetVertexLayout.OPCODE:
            registers.vertex_layout = at(packet, packets.SetVertexLayout)
        elif opcode == packets.SetBlendState.OPCODE:
            registers.blend = at(packet, packets.SetBlendState)
            state.blend_constant = registers.blend.constant
        elif opcode == packets.SetShadingRate.OPCODE:
            state.shading_rate = at(packet, packets.SetShadingRate)
        elif opcode == packets.SetRateAttachment.OPCODE:
            state.rate_attachment = at(packet, packets.SetRateAttachment)
        elif opcode == packets.SetDepthStencil.OPCODE:
            state.depth_stencil = at(packet, packets.SetDepthStencil)
        else:
            state.raster = at(packet, packets.SetRasterState)
    return state.raster.topology <= Topology.PATCH_LIST.value


@kernel
def _run_buffer(processor: CommandProcessor, packet: packets.RunBuffer) -> None:
    processor.buffer_address, processor.buffer_end = packet.address, packet.address + packet.length
    zero_bytes(address_of(processor.registers), ContextRegisters.SIZE)


@kernel
def _write_entries(processor: CommandProcessor, packet: packets.WriteEntries) -> None:
    entry = at(address_of(processor.staging), Word)
    for index in range(packet.count):
        entry.value = packet.first + index * packet.step
        write(processor.copy_port, packet.address + index * ENTRY_SIZE, address_of(entry), ENTRY_SIZE)


@kernel
def _is_zero(processor: CommandProcessor, address: int) -> bool:
    """Whether there is an address, and a 32-bit zero at it."""
    word = at(address_of(processor.staging), Word)
    word.value = address == 0
    read(processor.port, address, address_of(word), 4 if address else 0)
    return word.value == 0


@kernel
def _is_early(processor: CommandProcessor) -> bool:
    return processor.port.probes != 0 and not processor.is_due


@kernel
def _synchronise(processor: CommandProcessor, packet: int, opcode: int) -> int:
    """In fast mode, earlier work has finished by now and memory is coherent, so only a write is left to do."""
    if _is_early(processor):
        return Outcome.UNTIMED.value
    if opcode == PostValue.OPCODE:
        post, counters = at(packet, PostValue), processor.counters
        work = PACKET_WORK * counters.command_packets + counters.copy_bytes // COPIED_BYTES_IN_WORK
        post.value = processor.clock + work if post.clock else post.value
        write(processor.port, post.address, packet + _VALUE_OFFSET, 8)
    return Outcome.DONE.value


@kernel
def _run_outside_pass(processor: CommandProcessor, packet: int, opcode: int) -> int:
    """Returns an `Outcome`."""
    services, staging = processor.port.services, address_of(processor.staging)
    if not _IS_PIPELINED[opcode] and _is_early(processor):
        return Outcome.UNTIMED.value
    if opcode >= FIRST_TRANSFER_OPCODE:
        return call(services.run_transfer, processor, packet)
    if _IS_SYNC[opcode]:
        return _synchronise(processor, packet, opcode)
    if opcode == packets.Dispatch.OPCODE:
        return call(services.bind_dispatch, processor, packet)
    if opcode == packets.TraceRays.OPCODE:
        bind_rays = find_unit(processor, Unit.BIND_RAYS.value)
        return call(bind_rays, processor, packet) if bind_rays else 0
    if opcode == packets.ExpandSurface.OPCODE:
        return call(services.expand_surface, processor, packet)
    if opcode == packets.BeginPass.OPCODE:
        return call(services.run_pass_packet, processor, packet)
    if opcode == packets.SetAttachment.OPCODE:
        described = at(packet, packets.SetAttachment)
        if described.index >= MAX_ATTACHMENTS:
            return 0
        at(processor.batch, Batch).attachments[described.index] = described.attachment
    elif opcode == packets.RunBuffer.OPCODE:
        _run_buffer(processor, at(packet, packets.RunBuffer))
    elif opcode == packets.WriteEntries.OPCODE:
        _write_entries(processor, at(packet, packets.WriteEntries))
    elif _IS_SIGNAL[opcode]:
        run_signal(processor, at(packet, packets.SignalValue))
    elif opcode == packets.WriteValue.OPCODE:
        write(processor.fetch_port, at(packet, packets.WriteValue).address, packet + _VALUE_OFFSET, 8)
    elif opcode == packets.CopyValue.OPCODE:
        copy = at(packet, packets.CopyValue)
        length = 0 if _is_zero(processor, copy.condition) else min(copy.length, 8)
        read(processor.port, copy.source, staging, length)
        write(processor.port, copy.destination, staging, length)
    return 1


@kernel
def _attempt(processor: CommandProcessor, packet: int, opcode: int) -> int:
    batch, registers = at(processor.batch, Batch), processor.registers
    if _IS_STATE[opcode]:
        return int(_set_state(processor, packet, opcode))
    predicate = registers.predicate
    if (
        _IS_PREDICATED[opcode]
        and predicate.address
        and _is_zero(processor, predicate.address) != (predicate.inverted != 0)
    ):
        processor.counters.command_predicated += 1
        return Outcome.DONE.value
    if opcode == packets.EndPass.OPCODE:
        registers.in_pass = 0
    if registers.in_pass:
        # Immediate mode finishes what came before. A tiler only bins it, and keeps the order within each tile.
        must_finish = _IS_DRAIN[opcode] or not batch.configuration.tiled
        if _IS_PASS_BARRIER[opcode] and must_finish and batch.chunk_count | batch.staging.count:
            return Outcome.HELD.value
        if _IS_DRAIN[opcode]:
            registers.state.epoch += 1
            if not batch.configuration.tiled and not batch.renders:
                return Outcome.HELD.value
        if _IS_SYNC[opcode]:
            return _synchronise(processor, packet, opcode)
        return call(processor.port.services.run_pass_packet, processor, packet) if _NEEDS_PASS[opcode] else 0
    if batch.pass_is_open:
        batch.is_closing = 1
        return Outcome.HELD.value
    return 0 if _NEEDS_PASS[opcode] else _run_outside_pass(processor, packet, opcode)


@kernel
def _execute(processor: CommandProcessor) -> int:
    """Carry out the held packet. Returns BUDGET if there is no reason to stop."""
    opcode = at(address_of(processor.packet), Header).opcode
    batch = at(processor.batch, Batch)
    if _IS_WAIT[opcode] and (processor.registers.in_pass or not batch.pass_is_open):
        if _is_early(processor):
            return Stop.CLOCK.value
        outcome = call(processor.port.services.has_arrived, processor)
        if outcome == 0:
            return Stop.WAIT.value
        outcome = Outcome.DONE.value if outcome > 0 else Outcome.ILLEGAL.value
    else:
        outcome = _attempt(processor, address_of(processor.packet), opcode)
    if outcome >= Outcome.HELD.value:
        return Stop.BATCH.value if outcome == Outcome.HELD.value else Stop.CLOCK.value
    if outcome == Outcome.ILLEGAL.value:
        report_fault(processor.port, FaultKind.ILLEGAL_STATE.value, processor.packet_address)
    processor.holding = processor.is_due = 0
    if batch.grid.group_count or (processor.is_preemptible and batch.chunk_count | batch.staging.count):
        return Stop.BATCH.value
    return Stop.SIGNAL.value if _IS_SIGNAL[opcode] else Stop.CONTROL.value if _IS_CONTROL[opcode] else Stop.BUDGET.value


def run_commands(processor: CommandProcessor, budget: int) -> int:
    """Run at most `budget` packets, and return the reason for stopping."""
    stop = Stop.BUDGET.value
    while budget > 0 and stop == Stop.BUDGET.value and not has_faulted(processor.port):
        if not processor.holding:
            if processor.return_end and processor.buffer_address >= processor.buffer_end:
                processor.buffer_address, processor.buffer_end = processor.return_address, processor.return_end
                processor.return_end = 0
            ring_is_empty = processor.read_pointer >= processor.write_pointer
            if ring_is_empty and processor.buffer_address >= processor.buffer_end:
                return Stop.IDLE.value
            _fetch(processor)
        if not has_faulted(processor.port):
            stop = _execute(processor)
        budget -= 1
    return Stop.FAULT.value if has_faulted(processor.port) else stop
