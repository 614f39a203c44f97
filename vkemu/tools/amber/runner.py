"""Carries out a script's commands, each to completion."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from vkemu import api as vk
from vkemu.tools.amber.script import (
    GRAPHICS_STAGES,
    Action,
    Attached,
    Buffer,
    Clear,
    Command,
    Dispatch,
    Draw,
    Pipeline,
    Repeat,
    Script,
    SetClearValue,
    Trace,
)
from vkemu.tools.amber.structures import build_structures
from vkemu.tools.amber.tokens import at_line
from vkemu.tools.amber.transfers import Images, Transfers, format_of, snapshot
from vkemu.tools.glsl import optimise_spirv

_PUSH_CONSTANT_BYTES = 256
_CORNERS = vk.VertexBinding(8, [vk.VertexAttribute(0, vk.Format.R32G32_SFLOAT)])


class Runner:
    def __init__(self, device: vk.Device, script: Script, picture: Buffer | None = None) -> None:
        """`picture` is the buffer that a capture's replay is to show."""
        self._device, self._picture = device, picture
        self._stages: dict[Pipeline, dict[str, vk.EntryPoint]] = {}
        self._layouts: dict[Pipeline, vk.PipelineLayout] = {}
        self._built: dict[object, vk.Pipeline] = {}
        self._clear_values: dict[Pipeline, dict[str, Any]] = defaultdict(
            lambda: {"color": [0, 0, 0, 0], "depth": 1, "stencil": 0}
        )
        self._vertices: dict[Pipeline, list[vk.Buffer]] = {}
        self._indices: dict[Pipeline, vk.Buffer] = {}
        self._ray_pipelines: dict[Pipeline, vk.RayTracingPipeline] = {}
        self._images, self._structures = Images(device, script), build_structures(device, script)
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
        elif isinstance(action, Trace):
            self._trace(action)
        elif isinstance(action, Clear):
            self._clear(action.pipeline)
        elif isinstance(action, Draw):
            self._draw(action)
        else:
            action()

    def _entry_point(self, attached: Attached) -> vk.EntryPoint:
        shader, name, constants, flags = attached
        spirv = shader.spirv()  # Its errors have the file and the line already.
        with at_line(shader.line):
            spirv = optimise_spirv(spirv, list(flags), shader.environment) if flags else spirv
            module = self._device.create_shader_module(spirv, label=shader.name)
        return vk.EntryPoint(module, name, specialization=constants)

    def _prepare(self, pipeline: Pipeline) -> None:
        device = self._device
        self._stages[pipeline] = {stage: self._entry_point(each) for stage, each in pipeline.shaders.items()}
        groups = [{name: self._entry_point(each) for name, each in group.items()} for group in pipeline.groups.values()]
        with at_line(pipeline.line):
            sets: list[list[vk.DescriptorBinding]] = [
                [] for _ in range(max((index + 1 for index, _ in pipeline.bindings), default=0))
            ]
            for (index, number), binding in pipeline.bindings.items():
                count = len(binding.buffers or binding.samplers) or 1
                sets[index].append(vk.DescriptorBinding(number, binding.type, count))
            set_layouts = [device.create_descriptor_set_layout(bindings) for bindings in sets]
            self._layouts[pipeline] = layout = device.create_pipeline_layout(
                set_layouts=set_layouts, push_constant_size=_PUSH_CONSTANT_BYTES, label=pipeline.name
            )
            if pipeline.kind == "compute":
                self._built[pipeline] = device.create_compute_pipeline(
                    self._stages[pipeline]["comp"], layout=layout, robust_buffer_access=True, label=pipeline.name
                )
            elif pipeline.kind == "raytracing":
                self._prepare_rays(pipeline, [vk.ShaderGroup(**each) for each in groups])
            elif pipeline.indices:
                self._indices[pipeline] = snapshot(device, pipeline.indices, vk.BufferUsage.INDEX_BUFFER)

    def _prepare_rays(self, pipeline: Pipeline, groups: list[vk.ShaderGroup]) -> None:
        """As in Vulkan, the sizes of payloads and attributes matter only to libraries and what links them."""
        is_linked = pipeline.libraries or pipeline.ray_options.get("library")
        self._ray_pipelines[pipeline] = self._device.create_ray_tracing_pipeline(
            groups,
            layout=self._layouts[pipeline],
            libraries=[self._ray_pipelines[each] for each in pipeline.libraries],
            robust_buffer_access=True,
            label=pipeline.name,
            **{name: each for name, each in pipeline.ray_options.items() if is_linked or not name.endswith("_size")},
        )

    def _trace(self, trace: Trace) -> None:
        pipeline, built, names = trace.pipeline, self._ray_pipelines[trace.pipeline], trace.pipeline.group_names()
        tables: dict[str, Any] = {
            kind: built.create_binding_table([names.index(each) for each in pipeline.tables[name]], label=name)
            for kind, name in trace.tables.items()
            if pipeline.tables[name] or kind == "raygen"
        }
        with self._submission() as (commands, transfers):
            self._bind(commands, transfers, pipeline, built)
            commands.pipeline_barrier(vk.MemoryBarrier())
            commands.trace_rays(*trace.extent, **tables)

    @contextmanager
    def _submission(self) -> Iterator[tuple[vk.CommandBuffer, Transfers]]:
        with self._device.create_command_buffer().record() as commands:
            transfers = Transfers(commands, self._images)
            yield commands, transfers
            transfers.record_read_back()
        self._device.queue.submit(commands).wait()
        transfers.mark_picture(self._picture)
        transfers.finish()

    def _bind(self, commands: vk.CommandBuffer, transfers: Transfers, pipeline: Pipeline, built: vk.Pipeline) -> None:
        sets, offsets = [self._device.create_descriptor_set(each) for each in built.layout.set_layouts], []
        for (index, number), binding in sorted(pipeline.bindings.items()):
            if binding.structure:
                sets[index].write(number, self._structures[binding.structure])
            transfers.write(sets[index], number, binding)
            offsets += binding.dynamic_offsets
        commands.bind_pipeline(built)
        commands.bind_descriptor_sets(*sets, dynamic_offsets=offsets)
        data = pipeline.push_constants.data if pipeline.push_constants else np.zeros(4, np.uint8)
        commands.push_constants(np.pad(data, (0, -data.size % 4)))

    def _framebuffer(self, transfers: Transfers, pipeline: Pipeline, load_op: vk.AttachmentLoadOp) -> vk.Framebuffer:
        general, views = vk.ImageLayout.GENERAL, [transfers.attachment(*each) for each in pipeline.attachments]
        attachments = [
            vk.Attachment(
                view.format, samples=view.image.samples, load_op=load_op, initial_layout=general, final_layout=general
            )
            for view in views
        ]
        in_sets = {buffer for binding in pipeline.bindings.values() for buffer in binding.buffers}
        references: list[vk.AttachmentReference | None] = [
            vk.AttachmentReference(index, general if each.buffer in in_sets else None)
            for index, each in enumerate(pipeline.attachments)
        ]
        count = len(pipeline.colors)
        resolves = references[len(references) - len(pipeline.resolves) :] + [None] * count
        subpass = vk.Subpass(
            colors=references[:count], depth_stencil=pipeline.depth and references[count], resolves=resolves[:count]
        )
        render_pass = self._device.create_render_pass(attachments, subpasses=[subpass], label=pipeline.name)
        return self._device.create_framebuffer(render_pass, views, label=pipeline.name)

    def _clear(self, pipeline: Pipeline) -> None:
        given = self._clear_values[pipeline]
        as_bits = np.float32(given["color"]).view(np.uint32).tolist()  # What Amber gives an integer attachment.
        values = [
            as_bits if "INT" in format_of(pipeline.colors[location].buffer).name else given["color"]
            for location in range(len(pipeline.colors))
        ]
        if pipeline.depth:
            values.append((given["depth"], given["stencil"]))
        with self._submission() as (commands, transfers):
            framebuffer = self._framebuffer(transfers, pipeline, vk.AttachmentLoadOp.CLEAR)
            commands.pipeline_barrier(vk.MemoryBarrier())
            commands.begin_render_pass(framebuffer, clear_values=values)
            commands.end_render_pass()

    def _graphics_pipeline(self, draw: Draw, render_pass: vk.RenderPass) -> vk.Pipeline:
        pipeline, key = draw.pipeline, (draw.pipeline, draw.topology, draw.corners is None)
        if key not in self._built:
            state = pipeline.state.arguments()
            if draw.topology is not vk.PrimitiveTopology.PATCH_LIST:  # Then any number of control points will do.
                del state["patch_control_points"]
            state |= {GRAPHICS_STAGES[stage]: each for stage, each in self._stages[pipeline].items()}
            self._built[key] = self._device.create_graphics_pipeline(
                render_pass=render_pass,
                layout=self._layouts[pipeline],
                vertex_bindings=[binding for _, binding in pipeline.vertices] if draw.corners is None else [_CORNERS],
                topology=draw.topology,
                robust_buffer_access=True,
                label=pipeline.name,
                **state,
            )
        return self._built[key]

    def _vertex_buffers(self, draw: Draw) -> list[vk.Buffer]:
        """As in Amber, a pipeline keeps the vertices that it had at its first draw."""
        pipeline, usage = draw.pipeline, vk.BufferUsage.VERTEX_BUFFER
        if draw.corners is not None:
            return [self._device.create_buffer(data=draw.corners, usage=usage)]
        if pipeline not in self._vertices:
            self._vertices[pipeline] = [snapshot(self._device, source, usage) for source, _ in pipeline.vertices]
        return self._vertices[pipeline]

    def _draw(self, draw: Draw) -> None:
        pipeline = draw.pipeline
        with self._submission() as (commands, transfers):
            framebuffer = self._framebuffer(transfers, pipeline, vk.AttachmentLoadOp.LOAD)
            self._bind(commands, transfers, pipeline, self._graphics_pipeline(draw, framebuffer.render_pass))
            commands.bind_vertex_buffers(*self._vertex_buffers(draw))
            if pipeline.viewport:
                *area, near, far = pipeline.viewport
                commands.set_viewport(*area, min_depth=near, max_depth=far)
            commands.pipeline_barrier(vk.MemoryBarrier())
            instances = {"instance_count": draw.instance_count, "first_instance": draw.first_instance}
            with commands.render_pass(framebuffer):
                if draw.indexed and pipeline.indices:
                    index_type = vk.IndexType[f"UINT{8 * pipeline.indices.element.size}"]
                    commands.bind_index_buffer(self._indices[pipeline], index_type=index_type)
                    commands.draw_indexed(draw.vertex_count, vertex_offset=draw.first, **instances)
                else:
                    commands.draw(draw.vertex_count, first_vertex=draw.first, **instances)
