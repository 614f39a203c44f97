"""The geometry unit: turns a chunk's slices into shaded vertices, and hands primitives to set-up."""

from typing import Annotated

from vkemu.hw.geometry.binning import begin_chunk, bin_chunk, next_primitive
from vkemu.hw.geometry.indices import index_at, read_indices
from vkemu.hw.geometry.topology import corner_element
from vkemu.hw.jit.kernel import address_of, at, call, kernel
from vkemu.hw.memory.port import has_faulted
from vkemu.hw.queries import add_statistic
from vkemu.hw.records.common import Longs
from vkemu.hw.records.draws import DrawState
from vkemu.hw.records.geometry import CHUNK_LOAD, VERTEX_CACHE_ENTRIES, Chunk, Slice
from vkemu.hw.records.graphics import Batch, Worker
from vkemu.hw.spec.immediates import System
from vkemu.hw.spec.layout import U8, U32, Struct
from vkemu.hw.spec.limits import WAVE_LANES
from vkemu.hw.spec.registers import Client
from vkemu.hw.spec.state import Statistic, Topology
from vkemu.hw.work_item import begin_draw, begin_item, take_items


class Elements(Struct):
    """The staging area: a slice's vertex numbers, and its indices as read from memory."""

    vertices: Annotated[list[U32], 6 * CHUNK_LOAD]
    raw: Annotated[list[U8], 0]


@kernel
def fetch_elements(worker: Worker, state: DrawState, first: int, count: int) -> None:
    """Put the vertex numbers of the draw's elements `first` onwards at the start of the staging area."""
    staging, draw = at(address_of(worker.staging), Elements), state.draw
    first += draw.first
    if not draw.indexed:
        for element in range(count):
            staging.vertices[element] = first + element
        return
    raw, size, offset = address_of(staging.raw), state.indices.index_size, draw.vertex_offset
    read_indices(worker.port, state.indices, first, count, raw)
    for element in range(count):
        staging.vertices[element] = index_at(raw, size, element) + offset


@kernel
def assemble(worker: Worker, state: DrawState, piece: Slice) -> int:
    """Fill `worker.corners`, and `worker.vertices.index` with the vertices to shade. Returns their number."""
    elements, topology = at(address_of(worker.staging), Elements).vertices, state.raster.topology
    step, is_fan = state.pipeline.step, topology == Topology.TRIANGLE_FAN.value
    first, count = piece.start + piece.first * step, (piece.count - 1) * step + state.pipeline.span
    for _ in range(1 + is_fan):  # A fan's hub then replaces the first element.
        fetch_elements(worker, state, first, count)
        first, count = piece.start, 1
    if topology != Topology.TRIANGLE_LIST.value:
        for primitive in range(piece.count):
            for corner in range(3):
                element = primitive * step + corner_element(topology, piece.first + primitive, corner)
                worker.corners[3 * primitive + corner] = elements[0 if is_fan and corner == 2 else element]
        elements = worker.corners
    return reuse_vertices(worker, address_of(elements), 3 * piece.count)


@kernel
def reuse_vertices(worker: Worker, elements: int, count: int) -> int:
    """The cache needs no clearing: an entry counts only if the place that it names holds its vertex."""
    distinct, indices, cache = 0, worker.vertices.index, worker.vertex_cache
    for corner in range(count):
        vertex = at(elements, Longs).items[corner]
        line = (vertex + (vertex >> 11) * 613) & VERTEX_CACHE_ENTRIES - 1
        place = cache[line]
        if place >= distinct or indices[place] != vertex:
            place = distinct
            indices[place] = vertex
            cache[line] = place
            distinct += 1
        worker.corners[corner] = place
    return distinct


@kernel
def begin_slice(worker: Worker, state: DrawState, piece: Slice) -> None:
    begin_draw(worker, state)
    system, draw = worker.core.system, state.draw
    system[System.VIEW.value], system[System.DRAW_INDEX.value] = piece.view_index, draw.draw_index
    system[System.BASE_VERTEX.value] = draw.vertex_offset if draw.indexed else draw.first
    system[System.BASE_INSTANCE.value] = draw.first_instance


@kernel
def shade_vertices(worker: Worker, state: DrawState, piece: Slice, first: int, vertex_count: int) -> None:
    """One wave of them."""
    lanes = (1 << min(vertex_count - first, WAVE_LANES)) - 1
    call(state.pipeline.vertex_fetch, worker, first, lanes, state.draw.first_instance + piece.instance)
    worker.core.system[System.LIVE.value] = lanes
    call(state.pipeline.vertex_shader, worker.core, lanes)
    worker.counters.shader_waves += 1


@kernel
def count_inputs(worker: Worker, state: DrawState, piece: Slice, vertex_count: int) -> None:
    worker.counters.geometry_vertices_shaded += vertex_count
    if state.queries.statistics:
        port, queries, step = worker.port, state.queries, state.pipeline.step
        elements = piece.count * step + (0 if piece.first else state.pipeline.span - step)
        add_statistic(port, queries, Statistic.INPUT_ASSEMBLY_VERTICES.value, elements)
        add_statistic(port, queries, Statistic.INPUT_ASSEMBLY_PRIMITIVES.value, piece.count)
        add_statistic(port, queries, Statistic.VERTEX_SHADER_INVOCATIONS.value, vertex_count)


@kernel
def set_up_slice(worker: Worker, state: DrawState, chunk: Chunk, piece: Slice, vertex_count: int) -> None:
    """Its vertices have been exported."""
    counters, pipeline = worker.counters, state.pipeline
    counters.geometry_points += piece.count * (pipeline.corners == 1)
    counters.geometry_lines += piece.count * (pipeline.corners == 2)
    counters.geometry_triangles += piece.count * (pipeline.corners == 3)
    if state.raster.discard:
        counters.geometry_primitives_culled += piece.count
        return
    before, culled = chunk.header.primitive_count, counters.geometry_primitives_culled
    clipped = call(pipeline.set_up, worker, chunk, piece)
    add_statistic(worker.port, state.queries, Statistic.CLIPPING_INVOCATIONS.value, piece.count)
    add_statistic(worker.port, state.queries, Statistic.CLIPPING_PRIMITIVES.value, clipped)
    counters.geometry_vertices_exported += vertex_count
    counters.geometry_primitives_binned += piece.count - (counters.geometry_primitives_culled - culled)
    if chunk.header.primitive_count > before:
        chunk.varying_bytes += vertex_count * pipeline.vertex_stride


@kernel
def _run_slice(worker: Worker, state: DrawState, chunk: Chunk, piece: Slice) -> None:
    begin_slice(worker, state, piece)
    pipeline, varyings = state.pipeline, address_of(chunk.varyings) + chunk.varying_bytes
    if pipeline.run_slice:
        call(pipeline.run_slice, worker, chunk, piece)
        return
    vertex_count = assemble(worker, state, piece)
    for first in range(0, vertex_count, WAVE_LANES):
        if has_faulted(worker.port):
            return
        shade_vertices(worker, state, piece, first, vertex_count)
        call(pipeline.vertex_export, worker, first, varyings + first * pipeline.vertex_stride)
    count_inputs(worker, state, piece, vertex_count)
    set_up_slice(worker, state, chunk, piece, vertex_count)


def run_geometry(worker: Worker) -> int:
    """Take chunks until the batch has none left."""
    batch = at(worker.batch, Batch)
    while not has_faulted(worker.port):
        item = take_items(worker, batch, 1)
        if item >= batch.chunk_count:
            break
        begin_item(worker, batch, Client.GEOMETRY_UNIT.value)
        chunk = batch.chunks[item]
        begin_chunk(chunk)
        for index in range(chunk.slice_count):
            piece = chunk.slices[index]
            state = batch.draws[piece.draw]
            if state.operation:
                rectangle = next_primitive(chunk)
                rectangle.bounds, rectangle.draw = state.bounds, piece.draw
                rectangle.layer = piece.view_index + state.draw.first_instance + piece.instance
                chunk.header.primitive_count += 1
            else:
                _run_slice(worker, state, chunk, piece)
        bin_chunk(chunk, batch.bin_bits)
    return 0
