"""Records a model's draws. Pipelines and descriptor sets are made when a draw first needs them."""

from pathlib import Path
from typing import Any

from vkemu import api as vk
from vkemu import rhi
from vkemu.tools.models.model import AlphaMode, Part
from vkemu.tools.models.viewer.geometry import VERTEX_BINDINGS, Draw, Geometry
from vkemu.tools.models.viewer.surfaces import Descriptors, Surfaces, constants

_TOPOLOGIES = {
    1: vk.PrimitiveTopology.POINT_LIST,
    2: vk.PrimitiveTopology.LINE_LIST,
    3: vk.PrimitiveTopology.TRIANGLE_LIST,
}
_STATES: dict[AlphaMode, dict[str, Any]] = {
    AlphaMode.OPAQUE: {},
    AlphaMode.MASK: {"alpha_to_coverage": True, "alpha_to_one": True},
    AlphaMode.BLEND: {"blend": vk.Blend()},
}
_DYNAMIC = (
    vk.DynamicState.CULL_MODE,
    vk.DynamicState.FRONT_FACE,
    vk.DynamicState.LINE_WIDTH,
    vk.DynamicState.VERTEX_INPUT_BINDING_STRIDE,
)
_PIXELS_PER_LINE_WIDTH = 480


def shader(name: str) -> Path:
    return Path(__file__).with_name(f"{name}.spv")


class Painter:
    def __init__(self, geometry: Geometry, surfaces: Surfaces, lighting: dict[int, Any]) -> None:
        self._geometry, self._surfaces, self._lighting = geometry, surfaces, lighting
        self._device = geometry.indices.device
        self._vertex, self._fragment = (
            self._device.create_shader_module(shader(name)) for name in ("surface.vert", "surface.frag")
        )
        self._pipelines: dict[tuple[int, AlphaMode], vk.Pipeline] = {}
        self._sets: dict[Descriptors | None, vk.DescriptorSet] = {}

    def draw(self, frame: rhi.Pass, draws: list[Draw], indices: vk.Buffer | None = None) -> None:
        commands, before = frame.commands, dict[str, object]()

        def is_new(name: str, value: object) -> bool:
            old, before[name] = before.get(name), value
            return old != value

        commands.bind_index_buffer(indices or self._geometry.indices)
        commands.set_line_width(max(min(frame.framebuffer.size) / _PIXELS_PER_LINE_WIDTH, 1))
        for draw in draws:
            part, material = draw.part, draw.part.material
            pipeline = self._pipeline(frame.framebuffer.render_pass, part)
            if is_new("pipeline", pipeline):
                commands.bind_pipeline(pipeline)
            maps = self._surfaces.descriptors[material]
            if is_new("maps", maps):
                commands.bind_descriptor_sets(self._set(pipeline, None), self._set(pipeline, maps))
            if is_new("constants", (material, part.indices.shape[1], "normal" in part.attributes)):
                commands.push_constants(constants(part))
            if is_new("sides", material.is_double_sided):
                commands.set_cull_mode(vk.CullMode.NONE if material.is_double_sided else vk.CullMode.BACK)
            if is_new("winding", draw.is_mirrored):
                commands.set_front_face(vk.FrontFace.CLOCKWISE if draw.is_mirrored else vk.FrontFace.COUNTER_CLOCKWISE)
            if is_new("layout", draw.layout):
                self._geometry.bind(commands, draw.layout)
            commands.draw_indexed(
                part.indices.size,
                instance_count=draw.instances,
                first_index=draw.first_index,
                vertex_offset=draw.first_vertex,
                first_instance=draw.first_instance,
            )

    def _pipeline(self, render_pass: vk.RenderPass, part: Part) -> vk.Pipeline:
        """The passes of every size are compatible, so it serves them all."""
        corners, mode = key = part.indices.shape[1], part.material.alpha_mode
        if key not in self._pipelines:
            self._pipelines[key] = self._device.create_graphics_pipeline(
                vertex=self._vertex,
                fragment=self._fragment,
                render_pass=render_pass,
                vertex_bindings=VERTEX_BINDINGS,
                topology=_TOPOLOGIES[corners],
                depth_test=vk.DepthTest(compare_op=vk.CompareOp.LESS_OR_EQUAL, write=mode is not AlphaMode.BLEND),
                dynamic_state=_DYNAMIC,
                label=f"{mode.name} {_TOPOLOGIES[corners].name}".lower(),
                **_STATES[mode],
            )
        return self._pipelines[key]

    def _set(self, pipeline: vk.Pipeline, maps: Descriptors | None) -> vk.DescriptorSet:
        """Set 1 for a material's maps, or with None, set 0."""
        if maps not in self._sets:
            layout = pipeline.layout.set_layouts[maps is not None]
            self._sets[maps] = self._device.create_descriptor_set(
                layout, self._lighting if maps is None else dict(enumerate(maps))
            )
        return self._sets[maps]
