"""Turns one command buffer's commands into packets."""

import struct
from collections.abc import Iterable, Sequence
from typing import Any

from vkemu.hw.spec import packets
from vkemu.hw.spec.packets import USER_DATA_PACKET_WORDS
from vkemu.hw.spec.shading_rates import RateCombiner
from vkemu.hw.spec.state import BufferRange
from vkemu.hw.spec.sync_packets import Hold, PostValue
from vkemu.umd.arena import Piece
from vkemu.umd.barrier_encoder import Barrier, BarrierEncoder
from vkemu.umd.barriers import Masks, stages_to_drain
from vkemu.umd.compiler.interface import FIRST_PUSH_CONSTANT_WORD
from vkemu.umd.driver import UserDriver
from vkemu.umd.packet_stream import encoded
from vkemu.umd.pass_lowering import Item, PassLowering, TileBarrier
from vkemu.umd.pass_plan import Group, Slots
from vkemu.umd.pipeline import BakedPipeline
from vkemu.umd.pipeline_state import Setting
from vkemu.umd.state_packets import LOWERINGS, Lowering
from vkemu.umd.vk import PipelineStage, QueryType
from vkemu.umd.window import Rect, Viewport, Window, further_window_packets, rectangle, window_packets

_FINE = encoded(packets.SetShadingRate(width_bits=0, height_bits=0, combiner=RateCombiner.KEEP))


class CommandEncoder(BarrierEncoder):
    """State that a draw needs is emitted at the draw, so that setting it many times costs one packet."""

    def __init__(self, driver: UserDriver) -> None:
        super().__init__(driver.compiler.profile, driver.tracer)
        self._driver = driver
        self._area: Rect | None = None
        self._slots: Slots | None = None  # Of the subpass, if it is inside one.
        self._counters = {QueryType.OCCLUSION: 0, QueryType.PIPELINE_STATISTICS: 0}
        self._query_packets: list[int] = []  # Where each SetQueries is.
        self._ended_in_pass: list[int] = []  # The words that will say that those queries are available.
        self._timestamps: list[int] = []  # The addresses of those that wait for the end of a tiler's pass.
        self._called: list[Piece] = []
        self._forget_state()

    def _forget_state(self) -> None:
        self._latched = {_FINE.latch: _FINE.data}  # Every buffer starts so, and most never need the packet.
        self._pipeline: BakedPipeline | None = None
        self.dynamic: dict[Setting, Any] = {}  # What has been set, and no pipeline has overwritten since.
        self.settings: dict[Setting, Any] = {}  # What a draw would use.
        self._stale: set[Lowering] = set()
        self._forget_window()

    def _forget_window(self) -> None:
        self._window, self._static_window = Window({}, {}), Window({}, {})  # The pipeline's own come first.
        self._chooses_viewport = False
        self._window_is_stale = True

    def finish(self) -> Piece:
        return self._store(self._stream)

    def _store(self, stream: bytearray) -> Piece:
        piece = self._driver.commands.store(stream)
        self.link_events(self._driver.context.space.tables.root, piece.address)
        return piece

    # Bindings and state

    def bind_pipeline(self, pipeline: BakedPipeline) -> None:
        for state in pipeline.packets:
            self.emit_state(state)
        if fixed := pipeline.fixed:
            self.dynamic = {key: value for key, value in self.dynamic.items() if key[0] in fixed.dynamic}
            self._pipeline, self._stale = pipeline, set(pipeline.unbaked)
            self.settings = {**fixed.settings, **self.dynamic}
            chooses = fixed.stages is not None and fixed.stages.chooses_viewport
            if fixed.window != self._static_window or chooses != self._chooses_viewport:
                self._static_window, self._chooses_viewport, self._window_is_stale = fixed.window, chooses, True

    def set_dynamic(self, setting: Setting, value: object) -> None:
        self.dynamic[setting] = value
        if self._pipeline and self._pipeline.fixed and setting[0] in self._pipeline.fixed.dynamic:
            self.settings[setting] = value
            self._stale.update(lower for lower in self._pipeline.unbaked if setting[0] in LOWERINGS[lower])

    def set_viewport(self, viewport: Viewport, index: int = 0) -> None:
        self._window.viewports[index], self._window_is_stale = viewport, True

    def set_scissor(self, scissor: Rect, index: int = 0) -> None:
        self._window.scissors[index], self._window_is_stale = scissor, True

    def set_viewports(self, viewports: dict[int, Viewport]) -> None:
        self._window, self._window_is_stale = self._window._replace(viewports=viewports), True

    def set_scissors(self, scissors: dict[int, Rect]) -> None:
        self._window, self._window_is_stale = self._window._replace(scissors=scissors), True

    def bind_vertex_buffer(self, binding: int, address: int, size: int) -> None:
        self.emit(packets.SetVertexBuffer(slot=binding, buffer=_buffer_range(address, size)))

    def bind_index_buffer(self, address: int, size: int, index_size: int) -> None:
        self.emit_state(encoded(packets.SetIndexBuffer(index_size=index_size, buffer=_buffer_range(address, size))))

    def bind_descriptor_set(self, index: int, descriptors: Piece) -> None:
        self.emit(packets.SetUserData(first=index, count=1, words=[descriptors.address]))

    def push_constants(self, offset: int, data: bytes) -> None:
        words = list(struct.unpack(f"<{len(data) // 4}I", data))
        for start in range(0, len(words), USER_DATA_PACKET_WORDS):
            part = words[start : start + USER_DATA_PACKET_WORDS]
            self.emit(
                packets.SetUserData(first=FIRST_PUSH_CONSTANT_WORD + offset // 4 + start, count=len(part), words=part)
            )

    # Render passes

    def begin_subpass(self, lowering: PassLowering, index: int, samples: int | None) -> None:
        """A subpass with no attachments has no `samples`: each draw's pipeline says."""
        group = lowering.plan.group_of(index)
        if self._tracer and index == group.subpasses[0] and lowering.plan.profile.tiled:
            self._trace_group(group)
        self._emit_around_draws(lowering.before_subpass(index))
        self._area, self._window_is_stale = lowering.area, True
        self.continue_subpass(lowering.plan.slots(index))
        self._latched.pop(packets.BeginSubpass.OPCODE, None)
        self._emit_subpass(samples or 1)

    def continue_subpass(self, slots: Slots) -> None:
        """Start a secondary buffer that will be called inside a subpass."""
        self._slots = slots

    def end_subpass(self, lowering: PassLowering, index: int) -> None:
        self._slots = None
        self._emit_around_draws(lowering.after_subpass(index))

    def clear_rectangle(self, slot: int, rect: Rect, layers: range, texel: list[int]) -> None:
        self.emit(
            packets.ClearRectangle(
                attachment=slot - 1,
                first_layer=layers.start,
                layers=len(layers),
                rectangle=rectangle(rect),
                texel=texel,
            )
        )

    def _emit_subpass(self, samples: int) -> None:
        assert self._slots
        colors, depth, stencil, view_mask = self._slots
        packet = packets.BeginSubpass(
            samples=samples, colors=list(colors), depth=depth, stencil=stencil, view_mask=view_mask
        )
        self.emit_state(encoded(packet))

    def _emit_around_draws(self, lowered: Iterable[Item]) -> None:
        for item in lowered:
            if isinstance(item, Barrier):
                self.barrier(item)
            elif isinstance(item, TileBarrier):
                self.barrier_on_tile(item.masks)
            else:
                self.emit(item)
                if isinstance(item, packets.EndPass):
                    self._finish_queries()

    def _trace_group(self, group: Group) -> None:
        assert self._tracer
        first, last = group.subpasses[0], group.subpasses[-1]
        if group.cause:
            self._tracer.record("umd", "split", f"subpass {first} leaves the tile: {group.cause}", self.command)
        if last > first:
            self._tracer.record("umd", "merge", f"subpasses {first} to {last} stay on the tile", self.command)
        detail = f"{group.tile[0]}x{group.tile[1]} pixels, for {group.color_bits} bits of colour in each sample"
        self._tracer.record("umd", "tile", detail, self.command)

    # Work

    def draw(
        self, count: int, first: int, instances: int, first_instance: int, vertex_offset: int | None, index: int = 0
    ) -> None:
        """With a `vertex_offset`, the draw is indexed. `index` numbers the draws of one command."""
        self._emit_draw_state()
        self.emit(
            packets.Draw(
                indexed=vertex_offset is not None,
                count=count,
                first=first,
                vertex_offset=vertex_offset or 0,
                instance_count=instances,
                first_instance=first_instance,
                draw_index=index,
            )
        )

    def draw_indirect(self, address: int, count: int, stride: int, count_address: int, *, indexed: bool) -> None:
        self._emit_draw_state()
        self.emit(
            packets.DrawIndirect(
                address=address, count_address=count_address, count=count, stride=stride, indexed=indexed
            )
        )

    def draw_mesh_tasks(self, groups: Sequence[int]) -> None:
        self._emit_draw_state()
        self.emit(packets.DrawMeshTasks(groups=list(groups)))

    def draw_mesh_tasks_indirect(self, address: int, count: int, stride: int, count_address: int) -> None:
        self._emit_draw_state()
        self.emit(
            packets.DrawMeshTasksIndirect(address=address, count_address=count_address, count=count, stride=stride)
        )

    def _emit_draw_state(self) -> None:
        assert self._pipeline and self._pipeline.fixed and self._slots
        fixed = self._pipeline.fixed
        if self._stale:
            for lower in self._pipeline.unbaked:
                if lower in self._stale:
                    self.emit_state(encoded(lower(fixed, self.settings)))
            self._stale.clear()
        if self._window_is_stale:
            self._emit_window()
        if fixed.formats.samples is None and not self._slots.used():
            self._emit_subpass(fixed.samples)

    def _emit_window(self) -> None:
        own, given = self._static_window, self._window
        viewports, scissors = own.viewports or given.viewports, own.scissors or given.scissors
        for state in window_packets(viewports.get(0), scissors.get(0), self._area):
            self.emit_state(state)
        if self._chooses_viewport:
            for packet in further_window_packets(Window(viewports, scissors), self._area):
                self.emit(packet)
                self._latched.pop(packets.SetViewport.OPCODE, None)  # It takes one to bring the count back to 1.
        self._window_is_stale = False

    def dispatch(self, groups: Sequence[int] = (), indirect: int = 0, base: Sequence[int] = ()) -> None:
        """A base is rare, so it is taken back at once, and no other dispatch has to think of it."""
        if any(base):
            self.emit(packets.SetDispatchBase(groups=list(base)))
        self.emit(packets.Dispatch(indirect=indirect, groups=list(groups)))
        if any(base):
            self.emit(packets.SetDispatchBase(groups=[0, 0, 0]))

    def barrier_in_pass(self, masks: Sequence[Masks]) -> None:
        if self._profile.tiled:
            self.barrier_on_tile(masks)
        else:
            self.barrier(Barrier(masks))

    def call(self, secondary: "CommandEncoder", stored: Piece) -> None:
        """Run a finished secondary buffer. As in Vulkan, no binding or setting crosses the call in either direction."""
        if secondary._query_packets and any(self._counters.values()):
            stored = secondary._store(secondary._with_inherited(self._counters))
        self._forget_window()
        if self._slots:
            self._emit_window()
        self.emit_state(_FINE)
        self._before_call(secondary)
        self.emit(packets.CallBuffer(address=stored.address, length=stored.size))
        self._called.append(stored)
        self._ended_in_pass += secondary._ended_in_pass
        self._timestamps += secondary._timestamps
        self._forget_state()
        self._latched[_FINE.latch] = secondary._latched[_FINE.latch]

    # Queries and conditional rendering

    def set_predicate(self, address: int, *, inverted: bool = False) -> None:
        self.emit(packets.SetPredicate(address=address, inverted=inverted))

    def begin_query(self, kind: QueryType, counters: int) -> None:
        self._point_query(kind, counters)

    def end_query(self, kind: QueryType, availability: Sequence[int]) -> None:
        """A tiler has counted nothing until its pass ends, so only then can a query be available."""
        self._point_query(kind, 0)
        if self._slots:
            self._ended_in_pass += availability
        else:
            self._make_available(availability)

    def write_timestamp(self, stage: PipelineStage, address: int, availability: Sequence[int]) -> None:
        """A tiler draws nothing until its pass ends, so no earlier time would mean anything."""
        if self._slots and self._profile.tiled:
            self._timestamps.append(address)
            self._ended_in_pass += availability
            return
        stages = stages_to_drain(stage)
        holds = Hold.NOTHING if stages else Hold.EVERYTHING
        self.drain(stages, holds)
        self.emit(PostValue(address=address, clock=1, holds=holds))
        self.emit_all(PostValue(address=each, value=1, holds=holds) for each in availability)

    def _finish_queries(self) -> None:
        if self._timestamps:
            self.drain(stages_to_drain(PipelineStage.ALL_GRAPHICS), Hold.NOTHING)
            self.emit_all(PostValue(address=each, clock=1, holds=Hold.NOTHING) for each in self._timestamps)
        self._make_available(self._ended_in_pass)
        self._timestamps, self._ended_in_pass = [], []

    def _point_query(self, kind: QueryType, counters: int) -> None:
        self._counters[kind] = counters
        self._query_packets.append(len(self._stream))
        occlusion, statistics = self._counters.values()
        self.emit(packets.SetQueries(occlusion=occlusion, statistics=statistics))

    def _make_available(self, addresses: Iterable[int]) -> None:
        self.emit_all(packets.WriteValue(address=address, value=1) for address in addresses)

    def _with_inherited(self, counters: dict[QueryType, int]) -> bytearray:
        """A copy of the packets. One SetQueries has both kinds, so this buffer's would stop its caller's query."""
        stream, (occlusion, statistics) = self._stream.copy(), counters.values()
        for offset in self._query_packets:
            packet = packets.SetQueries.decode(bytes(stream[offset : offset + packets.SetQueries.SIZE]))
            packet.occlusion, packet.statistics = packet.occlusion or occlusion, packet.statistics or statistics
            stream[offset : offset + packet.SIZE] = packet.encode()
        return stream


def _buffer_range(address: int, size: int) -> BufferRange:
    return BufferRange(address=address, size=min(max(size, 0), 0xFFFFFFFF))
