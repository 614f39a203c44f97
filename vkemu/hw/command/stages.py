"""Checks the state of the stages that amplify geometry, binds their shaders, and lists what each hands on."""

import numpy as np

from vkemu.hw.command.routine_table import find_unit
from vkemu.hw.command.shaders import bind_shader
from vkemu.hw.jit.kernel import address_of, at, kernel, zero_bytes
from vkemu.hw.memory.port import has_faulted, report_fault
from vkemu.hw.records.common import Unit, Words
from vkemu.hw.records.draws import Pipeline
from vkemu.hw.records.graphics import CommandProcessor
from vkemu.hw.records.stages import TASK_HEADER_WORDS, SlotList, StageState
from vkemu.hw.spec import shader_stages as limits
from vkemu.hw.spec.binary import ShaderHeader, Varyings
from vkemu.hw.spec.immediates import Slot
from vkemu.hw.spec.limits import MAX_DISTANCES, MAX_LOCATIONS, WAVE_LANES
from vkemu.hw.spec.packets import SetStages
from vkemu.hw.spec.registers import FaultKind
from vkemu.hw.spec.shader_stages import PRE_RASTER_STAGES, Domain, Spacing
from vkemu.hw.spec.stages import Stage
from vkemu.hw.spec.state import Topology

_STAGES = np.array(PRE_RASTER_STAGES, np.int64)  # The packet has their addresses in this order.
_ADDRESSES = SetStages.FIELDS["vertex"][0]
_TASKS_IN_ITEM = 4


@kernel
def _is_legal(packet: SetStages, topology: int) -> bool:
    patches, most = packet.tessellation, packet.amplification
    legal = (packet.mesh != 0) == (packet.vertex == 0)
    legal &= (packet.control != 0) == (packet.evaluation != 0)
    if packet.mesh:
        legal &= packet.control | packet.geometry == 0
        legal &= (most.vertices <= limits.MAX_MESH_VERTICES) & (most.primitives <= limits.MAX_MESH_PRIMITIVES)
        legal &= most.payload_bytes <= limits.MAX_TASK_PAYLOAD_BYTES
    else:
        legal &= (packet.task == 0) & ((packet.control != 0) == (topology == Topology.PATCH_LIST.value))
    if packet.control:
        for count in (patches.input_vertices, patches.output_vertices):
            legal &= 1 <= count <= limits.MAX_PATCH_VERTICES
        legal &= (patches.domain <= Domain.ISOLINES.value) & (patches.spacing <= Spacing.FRACTIONAL_ODD.value)
    if packet.geometry:
        legal &= 1 <= most.invocations <= limits.MAX_GEOMETRY_INVOCATIONS
        legal &= most.vertices <= limits.MAX_GEOMETRY_VERTICES
    return legal and (1 <= most.corners <= 3 or not packet.geometry | packet.mesh)


@kernel
def _add(slots: SlotList, first: int, count: int) -> None:
    for slot in range(first, first + count):
        slots.slots[slots.count] = slot
        slots.count += 1


@kernel
def _add_locations(slots: SlotList, mask: int) -> None:
    for location in range(MAX_LOCATIONS):
        _add(slots, 4 * location, 4 * (mask >> location & 1))


@kernel
def _list_outputs(slots: SlotList, header: ShaderHeader, locations: int) -> None:
    slots.count = 0
    _add_locations(slots, header.outputs & locations)
    _add(slots, Slot.POSITION.value, 4)
    _add(slots, Slot.POINT_SIZE.value, header.exports_point_size != 0)
    _add(slots, Slot.DISTANCES.value, MAX_DISTANCES if header.clip_distances | header.cull_distances else 0)


@kernel
def _bind_shaders(processor: CommandProcessor, stages: StageState) -> None:
    """The last one's header is left in `processor.binary`."""
    header, addresses = (
        at(address_of(processor.binary), ShaderHeader),
        at(address_of(stages.packet) + _ADDRESSES, Words),
    )
    for index in range(len(_STAGES)):
        stage = _STAGES[index]
        if addresses.items[index] and not has_faulted(processor.port):
            stages.shaders[stage], needs = bind_shader(processor, addresses.items[index], stage), stages.needs[stage]
            needs.lanes, needs.registers = header.workgroup_lanes, header.vector_registers
            needs.shared_bytes = header.shared_bytes
            if stage == Stage.TESSELLATION_CONTROL.value:
                _list_outputs(stages.control_slots, header, -1)
            elif stage == Stage.VERTEX.value or stage == Stage.TESSELLATION_EVALUATION.value:
                slots = stages.vertex_slots if stage == Stage.VERTEX.value else stages.evaluation_slots
                _list_outputs(slots, header, -1)
                _add(slots, Slot.LAYER.value, header.exports_layer != 0)
                _add(slots, Slot.VIEWPORT.value, stages.packet.extras.viewport != 0)


@kernel
def _list_exports(stages: StageState, header: ShaderHeader, wanted: Varyings) -> None:
    packet, own = stages.packet, stages.primitive_slots
    _list_outputs(stages.exported_slots, header, wanted.locations)
    _add_locations(own, packet.extras.primitive_outputs & wanted.locations if packet.mesh else 0)
    _add(own if packet.mesh else stages.exported_slots, Slot.LAYER.value, header.exports_layer != 0)
    _add(stages.exported_slots if packet.geometry else own, Slot.PRIMITIVE_ID.value, wanted.identity != 0)


@kernel
def _bind_tessellation(processor: CommandProcessor, stages: StageState, pipeline: Pipeline) -> None:
    patches, units = stages.packet.tessellation, stages.units
    _add_locations(stages.patch_slots, stages.packet.extras.patch_outputs)
    _add(stages.patch_slots, Slot.OUTER_LEVELS.value, 6)
    stages.ring_words = 1 + stages.patch_slots.count + patches.output_vertices * stages.control_slots.count
    in_wave = WAVE_LANES // patches.output_vertices
    stages.members = in_wave * ((WAVE_LANES + in_wave - 1) // in_wave)
    pipeline.step = pipeline.span = patches.input_vertices
    pipeline.corners = 1 if patches.point_mode else 2 if patches.domain == Domain.ISOLINES.value else 3
    units.run_first_stage = find_unit(processor, Unit.RUN_CONTROL.value)
    units.count_tessellated = find_unit(processor, Unit.COUNT_TESSELLATED.value)
    units.tessellate = find_unit(processor, Unit.TESSELLATE.value)


def bind_stages(processor: CommandProcessor, wanted: Varyings) -> int:
    """`wanted` is what the fragment shader reads."""
    stages, state = processor.stages, processor.registers.state
    zero_bytes(address_of(stages), StageState.SIZE)
    stages.packet = processor.registers.shaders
    packet, pipeline, most = stages.packet, state.pipeline, stages.packet.amplification
    if not _is_legal(packet, state.raster.topology):
        report_fault(processor.port, FaultKind.ILLEGAL_STATE.value, processor.packet_address)
    _bind_shaders(processor, stages)
    if has_faulted(processor.port):
        return 0
    _list_exports(stages, at(address_of(processor.binary), ShaderHeader), wanted)
    stages.invocations = stages.primitives_each = stages.least_weight = 1
    pipeline.vertex_shader, runner = stages.shaders[Stage.VERTEX.value], Unit.RUN_VERTEX_SLICE.value
    if packet.control:
        _bind_tessellation(processor, stages, pipeline)
        runner = Unit.RUN_PATCH_SLICE.value
    if packet.geometry:
        pipeline.corners, stages.invocations = most.corners, most.invocations
        stages.primitives_each = max(most.vertices - most.corners + 1, 1)
        stages.least_weight = (max(most.vertices, 3 if packet.control else pipeline.span) + 2) // 3  # For its records.
        stages.units.run_geometry_shader = find_unit(processor, Unit.RUN_GEOMETRY_SHADER.value)
    if packet.mesh:
        pipeline.corners, pipeline.step, pipeline.span = most.corners, 1, 1
        stages.primitives_each, runner = most.primitives, Unit.RUN_MESH_SLICE.value
    if packet.task:
        stages.ring_words, stages.members = TASK_HEADER_WORDS + (most.payload_bytes + 3) // 4, _TASKS_IN_ITEM
        stages.units.run_first_stage = find_unit(processor, Unit.RUN_TASKS.value)
    stages.units.export_primitives = find_unit(processor, Unit.EXPORT_PRIMITIVES.value)
    pipeline.run_slice = find_unit(processor, runner)
    processor.stage_strip = find_unit(processor, Unit.STAGE_STRIP.value)
    return 0
