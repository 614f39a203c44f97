"""Chooses the routines for the current state, at the first draw after it has changed."""

from vkemu.hw.jit.kernel import address_of, at, call, count_bits, kernel, zero_bytes
from vkemu.hw.memory.port import has_faulted, read, report_fault
from vkemu.hw.records.common import RoutineKind
from vkemu.hw.records.graphics import Batch, BlendKey, CommandProcessor, DepthKey, Pipeline
from vkemu.hw.spec.binary import ShaderHeader, Stage, Varyings
from vkemu.hw.spec.limits import MAX_COLOR_TARGETS, MAX_GROUP_COUNT, MAX_SHADER_BYTES
from vkemu.hw.spec.packets import Dispatch
from vkemu.hw.spec.registers import FaultKind
from vkemu.hw.spec.state import Compare, VertexLayout


@kernel
def _find(processor: CommandProcessor, kind: int, key: int, size: int) -> int:
    routine = call(processor.port.services.find_routine, processor.port, kind, key, size)
    if not routine:
        report_fault(processor.port, FaultKind.ILLEGAL_STATE.value, 0)
    return routine


@kernel
def _load_shader(processor: CommandProcessor, address: int, stage: int) -> int:
    """Read a binary into `processor.binary`, and return the routine that runs it."""
    port, header, routine = processor.port, at(address_of(processor.binary), ShaderHeader), 0
    read(port, address, address_of(header), ShaderHeader.SIZE)
    size = header.size
    if header.stage == stage and ShaderHeader.SIZE <= size <= MAX_SHADER_BYTES:
        read(port, address, address_of(header), size)
        if not has_faulted(port):
            routine = call(port.services.find_routine, port, RoutineKind.SHADER.value, header, size)
    if not routine:
        report_fault(port, FaultKind.ILLEGAL_SHADER.value, address)
    return routine


@kernel
def _bind_blends(processor: CommandProcessor, pipeline: Pipeline, outputs: int) -> None:
    key, targets = at(address_of(processor.staging), BlendKey), at(processor.batch, Batch).framebuffer.colors
    for target in range(MAX_COLOR_TARGETS):
        key.format = targets[target].surface.format
        key.target = target
        key.state = processor.registers.blend.targets[target]
        if key.format and key.state.write_mask and outputs >> target & 1:
            pipeline.blends[pipeline.blend_count] = _find(
                processor, RoutineKind.BLEND.value, address_of(key), BlendKey.SIZE
            )
            pipeline.blend_count += 1


def bind_pipeline(processor: CommandProcessor) -> int:
    registers, header = processor.registers, at(address_of(processor.binary), ShaderHeader)
    pipeline = registers.state.pipeline
    zero_bytes(address_of(pipeline), Pipeline.SIZE)
    pipeline.vertex_shader = _load_shader(processor, registers.shaders.vertex, Stage.VERTEX.value)
    if registers.shaders.fragment:
        pipeline.fragment_shader = _load_shader(processor, registers.shaders.fragment, Stage.FRAGMENT.value)
    else:
        zero_bytes(address_of(header), ShaderHeader.SIZE)
    if has_faulted(processor.port):
        return 0
    pipeline.varyings = header.varyings
    pipeline.vertex_stride = 16 * count_bits(header.varyings.locations)
    _bind_blends(processor, pipeline, header.outputs)

    depth = at(address_of(processor.staging), DepthKey)
    depth.format = at(processor.batch, Batch).framebuffer.depth.surface.format
    depth.state = registers.state.raster.depth
    depth.exported = header.exports_depth
    tests_depth = depth.format and (depth.state.write or depth.state.compare != Compare.ALWAYS.value)
    # Early Z would test a depth that is then replaced, skip a store, or write the depth of a discarded fragment.
    needs_shader = header.exports_depth or header.writes_memory or (header.discards and depth.state.write)
    is_late = tests_depth and needs_shader and not header.early_tests
    if is_late:
        pipeline.varyings.position = 1
        pipeline.late_depth = _find(processor, RoutineKind.LATE_DEPTH.value, address_of(depth), DepthKey.SIZE)
    if is_late or not tests_depth:
        zero_bytes(address_of(depth), DepthKey.SIZE)
    pipeline.scan = _find(processor, RoutineKind.SCAN.value, address_of(depth), DepthKey.SIZE)

    layout, varyings = address_of(registers.vertex_layout.layout), address_of(pipeline.varyings)
    pipeline.vertex_fetch = _find(processor, RoutineKind.VERTEX_FETCH.value, layout, VertexLayout.SIZE)
    pipeline.vertex_export = _find(processor, RoutineKind.VERTEX_EXPORT.value, varyings, Varyings.SIZE)
    pipeline.interpolate = _find(processor, RoutineKind.INTERPOLATE.value, varyings, Varyings.SIZE)
    return 0


def bind_dispatch(processor: CommandProcessor, packet: Dispatch) -> int:
    """Make the dispatch the batch's work. Returns 0 if its counts are illegal."""
    grid, registers = at(processor.batch, Batch).grid, processor.registers
    grid.groups = packet.groups
    if packet.indirect:
        read(processor.port, packet.indirect, address_of(grid.groups), 12)
    if max(grid.groups[0], grid.groups[1], grid.groups[2]) > MAX_GROUP_COUNT or registers.in_pass:
        return 0
    grid.shader = _load_shader(processor, registers.compute_shader, Stage.COMPUTE.value)
    grid.lanes = at(address_of(processor.binary), ShaderHeader).workgroup_lanes
    grid.command = packet.command
    grid.user_data = registers.state.user_data
    grid.group_count = 0 if has_faulted(processor.port) else grid.groups[0] * grid.groups[1] * grid.groups[2]
    processor.counters.command_dispatches += 1
    return 1
