"""Graphics pipelines."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from vkemu.api.base import brief, whole_number
from vkemu.api.descriptors import PipelineLayout
from vkemu.api.image import format_layout
from vkemu.api.pipeline import Pipeline
from vkemu.api.render_pass import RenderPass
from vkemu.api.shader import EntryPoint, ShaderModule
from vkemu.hw.spec.binary import Stage
from vkemu.hw.spec.formats import Numeric
from vkemu.hw.spec.limits import MAX_VERTEX_ATTRIBUTES, MAX_VERTEX_BUFFERS
from vkemu.umd.compiler.interface import Interface
from vkemu.umd.pipeline_state import FixedState
from vkemu.umd.vk import Format

if TYPE_CHECKING:
    from vkemu.api.device import Device

_CALL = "create_graphics_pipeline"
_MAX_STRIDE = 0xFFFF


class GraphicsPipeline(Pipeline):
    def __init__(
        self,
        device: Device,
        stages: dict[Stage, ShaderModule | EntryPoint],
        render_pass: RenderPass,
        layout: PipelineLayout | None,
        fixed: FixedState,
        label: str | None,
    ) -> None:
        super().__init__(device, _CALL, stages, layout, label)
        self._formats = render_pass._formats
        self._vertex_bindings = [number for number, binding in enumerate(fixed.vertex_bindings) if binding.attributes]
        for problem in (
            *_vertex_problems(fixed, self._interfaces[Stage.VERTEX]),
            *_fragment_problems(self._interfaces, render_pass),
        ):
            device._report(f"{_CALL}: in {self}, {problem}")
        self._bake(fixed)


def _numeric_type(format: Format) -> str:
    return {Numeric.SINT: "int", Numeric.UINT: "uint"}.get(format_layout(format).numeric, "float")


def _vertex_problems(fixed: FixedState, shader: Interface) -> Iterator[str]:
    whole_number(_CALL, "the number of vertex bindings", len(fixed.vertex_bindings), 0, MAX_VERTEX_BUFFERS)
    formats: dict[int, Format] = {}
    for binding in fixed.vertex_bindings:
        whole_number(_CALL, "a stride", binding.stride, 0, _MAX_STRIDE)
        for attribute in binding.attributes:
            whole_number(_CALL, "an attribute's offset", attribute.offset, 0, _MAX_STRIDE)
            if (
                whole_number(_CALL, "an attribute's location", attribute.location, 0, MAX_VERTEX_ATTRIBUTES - 1)
                in formats
            ):
                yield f"two attributes have location {attribute.location}."
            formats[attribute.location] = attribute.format
    for location, kind in shader.inputs.items():
        if location not in formats:
            yield f"the vertex shader reads location {location}, which no attribute feeds. Add one to vertex_bindings."
        elif _numeric_type(formats[location]) != kind:
            yield f"the vertex shader reads location {location} as {kind}, but it has {brief(formats[location])}."


def _fragment_problems(interfaces: dict[Stage, Interface], render_pass: RenderPass) -> Iterator[str]:
    fragment = interfaces.get(Stage.FRAGMENT, Interface())
    for location, kind in fragment.inputs.items():
        if interfaces[Stage.VERTEX].outputs.get(location) != kind:
            yield f"the fragment shader reads a {kind} at location {location}, but the vertex shader writes none there."
    for location, format in enumerate(render_pass._color_formats):
        if fragment.outputs.get(location, _numeric_type(format)) != _numeric_type(format):
            yield (
                f"the fragment shader writes {fragment.outputs[location]} to location {location}, "
                f"which has {brief(format)}."
            )
