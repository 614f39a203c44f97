"""Carries out a script's commands, each to completion."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from vkemu import api as vk
from vkemu.tools.amber.script import Action, Clear, Command, Dispatch, Draw, Pipeline, Repeat, Script, SetClearValue
from vkemu.tools.amber.tokens import at_line
from vkemu.tools.amber.transfers import Transfers, format_of

_PUSH_CONSTANT_BYTES = 256
_CORNERS = vk.VertexBinding(8, [vk.VertexAttribute(0, vk.Format.R32G32_SFLOAT)])


class Runner:
    def __init__(self, device: vk.Device, script: Script) -> None:
        self._device = device
        self._stages: dict[Pipeline, dict[str, vk.EntryPoint]] = {}
        self._layouts: dict[Pipeline, vk.PipelineLayout] = {}
        self._built: dict[object, vk.Pipeline] = {}
        self._clear_values: dict[Pipeline, dict[str, Any]] = defaultdict(lambda: {"color": [0, 0, 0, 0], "depth": 1})
        for pipeline in script.pipelines.values():
            self._prepare(pipeline)

    def run(self, commands: Sequence[Command]) -> None:
        for line, action in commands:
            with at_line(line):
                self._perform(action)

    def _perform(self, action: Action) -> None:
        if isinstance(action, Repeat):
            for _ in range(action.times):
                self.run(action.commands)
        elif isinstance(action, SetClearValue):
            self._clear_values[action.pipeline][action.aspect] = action.value
        elif isinstance(action, Dispatch):
            with self._submission() as (commands, transfers):
                self._bind(commands, transfers, action.pipeline, self._built[action.pipeline])
                commands.pipeline_barrier(vk.MemoryBarrier())
                commands.dispatch(*action.groups)
        elif isinstance(action, Clear):
            self._clear(action.pipeline)
        elif isinstance(action, Draw):
            self._draw(action)
        else:
            action()

    def _prepare(self, pipeline: Pipeline) -> None:
        device, self._stages[pipeline] = self._device, {}
        for stage, (shader, name, constants) in pipeline.shaders.items():
            spirv = shader.spirv()  # Its errors have the file and the line already.
            with at_line(shader.line):
                module = device.create_shader_module(spirv, label=shader.name)
            self._stages[pipeline][stage] = vk.EntryPoint(module, name, specialization=constants)
        with at_line(pipeline.line):
            sets: list[list[vk.DescriptorBinding]] = [
                [] for _ in range(max((index + 1 for index, _ in pipeline.bindings), default=0))
            ]
            for (index, number), binding in pipeline.bindings.items():
                sets[index].append(vk.DescriptorBinding(number, binding.type, len(binding.buffers or binding.samplers)))
            set_layouts = [device.create_descriptor_set_layout(bindings) for bindings in sets]
            self._layouts[pipeline] = layout = device.create_pipeline_layout(
                set_layouts=set_layouts, push_constant_size=_PUSH_CONSTANT_BYTES, label=pipeline.name
            )
            if pipeline.kind == "compute":
                self._built[pipeline] = device.create_compute_pipeline(
                    self._stages[pipeline]["comp"], layout=layout, label=pipeline.name
                )

    @contextmanager
    def _submission(self) -> Iterator[tuple[vk.CommandBuffer, Transfers]]:
        with self._device.create_command_buffer().record() as commands:
            transfers = Transfers(commands)
            yield commands, transfers
            transfers.record_read_back()
        self._device.queue.submit(commands).wait()
        transfers.finish()

    def _bind(self, commands: vk.CommandBuffer, transfers: Transfers, pipeline: Pipeline, built: vk.Pipeline) -> None:
        sets, offsets = [self._device.create_descriptor_set(each) for each in built.layout.set_layouts], []
        for (index, number), binding in sorted(pipeline.bindings.items()):
            transfers.write(sets[index], number, binding)
            offsets += binding.dynamic_offsets
        commands.bind_pipeline(built)
        commands.bind_descriptor_sets(*sets, dynamic_offsets=offsets)
        if pipeline.push_constants:
            commands.push_constants(np.pad(data := pipeline.push_constants.data, (0, -data.size % 4)))

    def _framebuffer(self, transfers: Transfers, pipeline: Pipeline, load_op: vk.AttachmentLoadOp) -> vk.Framebuffer:
        general = vk.ImageLayout.GENERAL
        attachments = [
            vk.Attachment(format_of(each), load_op=load_op, initial_layout=general, final_layout=general)
            for each in pipeline.attachments
        ]
        views = [transfers.view(each) for each in pipeline.attachments]
        return self._device.create_framebuffer(self._device.create_render_pass(attachments), views)

    def _clear(self, pipeline: Pipeline) -> None:
        given = self._clear_values[pipeline]
        as_bits = (
            np.array(given["color"], np.float32).view(np.uint32).tolist()
        )  # What Amber gives an integer attachment.
        values = [
            given["depth"]
            if each is pipeline.depth
            else as_bits
            if format_of(each).name.endswith("INT")
            else given["color"]
            for each in pipeline.attachments
        ]
        with self._submission() as (commands, transfers):
            framebuffer = self._framebuffer(transfers, pipeline, vk.AttachmentLoadOp.CLEAR)
            commands.pipeline_barrier(vk.MemoryBarrier())
            commands.begin_render_pass(framebuffer, clear_values=values)
            commands.end_render_pass()

    def _graphics_pipeline(self, draw: Draw, render_pass: vk.RenderPass) -> vk.Pipeline:
        pipeline, key = draw.pipeline, (draw.pipeline, draw.topology, draw.corners is None)
        if key not in self._built:
            self._built[key] = self._device.create_graphics_pipeline(
                vertex=self._stages[pipeline]["vert"],
                fragment=self._stages[pipeline].get("frag"),
                render_pass=render_pass,
                layout=self._layouts[pipeline],
                vertex_bindings=[binding for _, binding in pipeline.vertices] if draw.corners is None else [_CORNERS],
                topology=draw.topology,
                depth_test=pipeline.depth_test,
                blend=pipeline.blend,
                label=pipeline.name,
            )
        return self._built[key]

    def _draw(self, draw: Draw) -> None:
        pipeline = draw.pipeline
        with self._submission() as (commands, transfers):
            framebuffer = self._framebuffer(transfers, pipeline, vk.AttachmentLoadOp.LOAD)
            self._bind(commands, transfers, pipeline, self._graphics_pipeline(draw, framebuffer.render_pass))
            if draw.corners is None:
                commands.bind_vertex_buffers(*(transfers.buffer(source) for source, _ in pipeline.vertices))
            else:
                commands.bind_vertex_buffers(
                    self._device.create_buffer(data=draw.corners, usage=vk.BufferUsage.VERTEX_BUFFER)
                )
            if pipeline.viewport:
                *area, near, far = pipeline.viewport
                commands.set_viewport(*area, min_depth=near, max_depth=far)
            commands.pipeline_barrier(vk.MemoryBarrier())
            instances = {"instance_count": draw.instance_count, "first_instance": draw.first_instance}
            with commands.render_pass(framebuffer):
                if draw.indexed and pipeline.indices:
                    if (name := f"UINT{8 * pipeline.indices.element.size}") not in vk.IndexType.__members__:
                        raise vk.UnsupportedError(f"indices of type {name}")
                    commands.bind_index_buffer(transfers.buffer(pipeline.indices), index_type=vk.IndexType[name])
                    commands.draw_indexed(draw.vertex_count, vertex_offset=draw.first, **instances)
                else:
                    commands.draw(draw.vertex_count, first_vertex=draw.first, **instances)
