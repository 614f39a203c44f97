"""The geometry unit: turns a chunk's slices into shaded vertices, and hands triangles to set-up."""

from typing import Annotated

from vkemu.hw.jit.kernel import address_of, at, call, fetch_and_add, kernel, zero_bytes
from vkemu.hw.memory.port import has_faulted, read
from vkemu.hw.records.graphics import VERTEX_CACHE_ENTRIES, Batch, Chunk, DrawState, Slice, Worker
from vkemu.hw.spec.immediates import System
from vkemu.hw.spec.layout import U8, U16, U32, Struct
from vkemu.hw.spec.limits import MAX_SURFACE_SIZE, WAVE_LANES
from vkemu.hw.spec.registers import Client
from vkemu.hw.spec.state import Topology
from vkemu.hw.work_item import begin_draw, begin_item


class _Indices(Struct):
    """The staging area: indices as read from memory, and widened."""

    wide: Annotated[list[U32], 4096]
    raw: Annotated[list[U8], 0]


class _ShortIndices(Struct):
    values: Annotated[list[U16], 0]


@kernel
def _fetch_indices(worker: Worker, state: DrawState, first: int, count: int, place: int) -> None:
    """Put the vertex numbers of the draw's elements `first` onwards at `place` onwards."""
    staging, draw = at(address_of(worker.staging), _Indices), state.draw
    first += draw.first
    if not draw.indexed:
        for element in range(count):
            staging.wide[place + element] = first + element
        return
    size, buffer = state.indices.index_size, state.indices.buffer
    raw = address_of(staging.raw)
    inside = max(min(count, (buffer.size >> size // 2) - first), 0)
    read(worker.port, buffer.address + first * size, raw, inside * size)
    zero_bytes(raw + inside * size, (count - inside) * size)
    short, long = at(raw, _ShortIndices).values, at(raw, _Indices).wide
    for element in range(count):
        staging.wide[place + element] = (short[element] if size == 2 else long[element]) + draw.vertex_offset


@kernel
def _assemble(worker: Worker, state: DrawState, piece: Slice) -> int:
    """Fill `worker.corners`, and `worker.vertices.index` with the vertices to shade. Returns their number."""
    elements, topology = at(address_of(worker.staging), _Indices).wide, state.raster.topology
    is_list = topology == Topology.TRIANGLE_LIST.value
    count = 3 * piece.count if is_list else piece.count + 2
    _fetch_indices(worker, state, 3 * piece.first if is_list else piece.first, count, 0)
    if topology == Topology.TRIANGLE_FAN.value:
        _fetch_indices(worker, state, 0, 1, 0)

    # The reuse cache needs no clearing: an entry counts only if the place that it names holds its vertex.
    distinct, indices, cache = 0, worker.vertices.index, worker.vertex_cache
    places = worker.corners if is_list else elements
    for element in range(count):
        vertex = elements[element]
        line = (vertex + (vertex >> 11) * 613) & VERTEX_CACHE_ENTRIES - 1
        place = cache[line]
        if place >= distinct or indices[place] != vertex:
            place = distinct
            indices[place] = vertex
            cache[line] = place
            distinct += 1
        places[element] = place
    if not is_list:
        is_fan = topology == Topology.TRIANGLE_FAN.value
        for triangle in range(piece.count):
            odd = (piece.first + triangle) & 1
            worker.corners[3 * triangle] = elements[triangle + 1 if is_fan else triangle]
            worker.corners[3 * triangle + 1] = elements[triangle + 2 if is_fan else triangle + 1 + odd]
            worker.corners[3 * triangle + 2] = elements[0 if is_fan else triangle + 2 - odd]
    return distinct


@kernel
def _run_slice(worker: Worker, batch: Batch, chunk: Chunk, piece: Slice) -> None:
    state = batch.draws[piece.draw]
    begin_draw(worker, state)
    pipeline, varyings = state.pipeline, address_of(chunk.varyings) + chunk.varying_bytes
    vertex_count = _assemble(worker, state, piece)
    for first in range(0, vertex_count, WAVE_LANES):
        if has_faulted(worker.port):
            return
        lanes = (1 << min(vertex_count - first, WAVE_LANES)) - 1
        call(pipeline.vertex_fetch, worker, first, lanes, state.draw.first_instance + piece.instance)
        worker.core.system[System.LIVE.value] = lanes
        call(pipeline.vertex_shader, worker.core, lanes)
        call(pipeline.vertex_export, worker, first, varyings + first * pipeline.vertex_stride)
        worker.counters.shader_waves += 1
    worker.counters.geometry_vertices_shaded += vertex_count
    worker.counters.geometry_triangles += piece.count
    call(worker.port.services.set_up_triangles, worker, chunk, piece)
    chunk.varying_bytes += vertex_count * pipeline.vertex_stride


def run_geometry(worker: Worker) -> int:
    """Take chunks until the batch has none left."""
    batch = at(worker.batch, Batch)
    while not has_faulted(worker.port):
        item = fetch_and_add(batch.next_item, 1)
        if item >= batch.chunk_count:
            break
        begin_item(worker, batch, Client.GEOMETRY_UNIT.value)
        chunk = batch.chunks[item]
        chunk.primitive_count = chunk.varying_bytes = 0
        chunk.bounds.left = chunk.bounds.top = MAX_SURFACE_SIZE
        chunk.bounds.right = chunk.bounds.bottom = 0
        for index in range(chunk.slice_count):
            _run_slice(worker, batch, chunk, chunk.slices[index])
    return 0
