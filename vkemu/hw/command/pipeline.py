"""Chooses the routines for the current state, at the first draw after it has changed."""

from vkemu.hw.command.pixel_state import PixelKeys, bind_pixels
from vkemu.hw.command.routine_table import find, find_unit
from vkemu.hw.command.shaders import bind_shader
from vkemu.hw.geometry.planes import DEPTH_PLANES, FIRST_CLIP_DISTANCE, GUARD_PLANES
from vkemu.hw.geometry.topology import corner_count, span_of, step_of
from vkemu.hw.jit.kernel import address_of, at, call, count_bits, kernel, zero_bytes
from vkemu.hw.memory.port import has_faulted
from vkemu.hw.records.common import RoutineKind, Unit
from vkemu.hw.records.draws import (
    DrawState,
    ExportKey,
    Pipeline,
)
from vkemu.hw.records.graphics import CommandProcessor
from vkemu.hw.spec.binary import ShaderHeader, Stage
from vkemu.hw.spec.layout import Struct
from vkemu.hw.spec.limits import MAX_DISTANCES
from vkemu.hw.spec.state import Topology, VertexLayout


class _Keys(Struct):
    """The staging area."""

    export: ExportKey
    pixels: PixelKeys


@kernel
def _bind_geometry(processor: CommandProcessor, state: DrawState, key: ExportKey, header: ShaderHeader) -> None:
    """The header is of the last stage before the rasteriser. The key has the varyings already."""
    pipeline, port, stored = state.pipeline, processor.port, key.varyings
    key.point_size, key.layer, key.clamp_depth = (
        header.exports_point_size,
        header.exports_layer,
        state.raster.clamp_depth,
    )
    key.clip_distances = pipeline.clip_distances = min(header.clip_distances, MAX_DISTANCES)
    key.cull_distances = min(header.cull_distances, MAX_DISTANCES)
    pipeline.exports_layer = key.layer
    pipeline.clip_planes = GUARD_PLANES | (0 if key.clamp_depth else DEPTH_PLANES)
    pipeline.clip_planes |= (1 << key.clip_distances) - 1 << FIRST_CLIP_DISTANCE
    is_triangle = pipeline.corners == 3
    pipeline.weight = 1 if not is_triangle else 5 if state.raster.fill else 3 if key.clip_distances else 1
    set_up = Unit.SET_UP_TRIANGLES.value if is_triangle and not state.raster.fill else Unit.SET_UP_SHAPES.value
    pipeline.set_up = find_unit(processor, set_up)
    pipeline.vertex_stride = 16 * (count_bits(stored.locations) + (stored.identity != 0))
    pipeline.vertex_stride += 4 * MAX_DISTANCES if stored.distances else 0
    pipeline.vertex_export = find(port, RoutineKind.VERTEX_EXPORT.value, address_of(key), ExportKey.SIZE)
    layout = address_of(processor.registers.vertex_layout.layout)
    pipeline.vertex_fetch = find(port, RoutineKind.VERTEX_FETCH.value, layout, VertexLayout.SIZE)


def bind_pipeline(processor: CommandProcessor) -> int:
    shaders, state = processor.registers.shaders, processor.registers.state
    header, keys = at(address_of(processor.binary), ShaderHeader), at(address_of(processor.staging), _Keys)
    pipeline, topology, stored = state.pipeline, state.raster.topology, keys.export.varyings
    zero_bytes(address_of(pipeline), Pipeline.SIZE)
    zero_bytes(address_of(keys), _Keys.SIZE)
    zero_bytes(address_of(header), ShaderHeader.SIZE)
    if shaders.fragment and not state.raster.discard:
        pipeline.fragment_shader = bind_shader(processor, shaders.fragment, Stage.FRAGMENT.value)
    if has_faulted(processor.port):
        return 0
    stored.locations, stored.distances = header.varyings.locations, header.varyings.distances
    stored.identity = header.varyings.identity
    bind_pixels(processor, state, keys.pixels, header)
    pipeline.step, pipeline.span, pipeline.corners = step_of(topology), span_of(topology), corner_count(topology)
    if shaders.opcode or stored.identity or topology == Topology.PATCH_LIST.value:
        bind_stages = find_unit(processor, Unit.BIND_STAGES.value)
        if bind_stages:
            call(bind_stages, processor, stored)
    else:
        pipeline.vertex_shader = bind_shader(processor, shaders.vertex, Stage.VERTEX.value)
    if not has_faulted(processor.port):
        _bind_geometry(processor, state, keys.export, header)
    return 0
