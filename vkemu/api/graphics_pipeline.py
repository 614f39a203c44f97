"""Graphics pipelines, and the rules that tie their state together."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from vkemu.api.base import brief, whole_number
from vkemu.api.descriptor_layouts import PipelineLayout
from vkemu.api.formats import format_features, format_layout
from vkemu.api.pipeline import Pipeline, pipeline_stage
from vkemu.api.pipeline_state import MAX_STRIDE
from vkemu.api.render_pass import SubpassFacts
from vkemu.api.shader import EntryPoint, ShaderModule
from vkemu.api.stage_rules import interface_problems, mode_problems, topology_problems
from vkemu.errors import UnsupportedError, ValidationError
from vkemu.hw.spec.binary import Stage
from vkemu.hw.spec.formats import Numeric
from vkemu.hw.spec.limits import MAX_VERTEX_ATTRIBUTES, MAX_VERTEX_BUFFERS
from vkemu.umd.compiler.interface import Interface
from vkemu.umd.pipeline_state import FixedState, Setting, Settings
from vkemu.umd.stage_state import ShaderStages
from vkemu.umd.state_packets import (
    changes_stencil,
    rasterised_corners,
    tests_depth,
    tests_stencil,
    writes_depth,
    writes_stencil,
)
from vkemu.umd.vk import (
    ColorComponent,
    DescriptorType,
    Format,
    FormatFeature,
    ImageAspect,
    PipelineStage,
    PolygonMode,
    TessellationDomainOrigin,
)
from vkemu.umd.vk import DynamicState as Dynamic

if TYPE_CHECKING:
    from vkemu.api.device import Device

_CALL = "create_graphics_pipeline"
_SWITCHES = (
    Dynamic.CULL_MODE,
    Dynamic.FRONT_FACE,
    Dynamic.DEPTH_BIAS_ENABLE,
    Dynamic.DEPTH_TEST_ENABLE,
    Dynamic.DEPTH_BOUNDS_TEST_ENABLE,
    Dynamic.STENCIL_TEST_ENABLE,
)
_STENCIL = Dynamic.STENCIL_OP, Dynamic.STENCIL_REFERENCE, Dynamic.STENCIL_COMPARE_MASK, Dynamic.STENCIL_WRITE_MASK


class GraphicsPipeline(Pipeline):
    def __init__(
        self,
        device: Device,
        stages: dict[Stage, ShaderModule | EntryPoint],
        subpass: SubpassFacts,
        has_inputs: bool,
        layout: PipelineLayout | None,
        fixed: FixedState,
        patches: tuple[int | None, TessellationDomainOrigin],
        is_robust: bool,
        label: str | None,
    ) -> None:
        super().__init__(device, _CALL, stages.items(), layout, is_robust, label)
        for problem in mode_problems(self._interfaces):
            raise ValidationError(f"{_CALL}: in {self}, {problem}")
        self._stages = ShaderStages(self._interfaces, *patches)
        self._geometry_stages = PipelineStage(sum(map(pipeline_stage, self._stages.before_raster)))
        fixed = dataclasses.replace(fixed, stages=self._stages)
        vertex, fragment = (self._interfaces.get(each, Interface()) for each in (Stage.VERTEX, Stage.FRAGMENT))
        if fragment.dual_source:  # Its location 1 is not for the second attachment.
            others = [dataclasses.replace(each, write_mask=ColorComponent(0)) for each in fixed.blends[1:]]
            fixed = dataclasses.replace(fixed, blends=[*fixed.blends[:1], *others])
        self._fixed, self._subpass = fixed, subpass.number
        self._vertex_bindings = [  # Those that the shader reads. The others need no buffer.
            number
            for number, binding in enumerate(fixed.vertex_bindings)
            if any(each.location in vertex.inputs for each in binding.attributes)
        ]
        self._factors = {  # The names of the blend factors in use.
            factor.name
            for each in fixed.blends
            if each.enable and fixed.logic_op is None
            for factor in (each.src_color, each.dst_color, each.src_alpha, each.dst_alpha)
        }
        problems = [
            *_vertex_problems(fixed, vertex),
            *interface_problems(self._interfaces, self._stages, fixed.formats.view_mask),
            *self._fragment_problems(fragment),
        ]
        if not has_inputs and any(each.type is DescriptorType.INPUT_ATTACHMENT for each in fragment.resources):
            problems.append(
                f"the fragment shader reads an input attachment, but {subpass.name} has no inputs. "
                "List it in Subpass(inputs=)."
            )
        if fixed.dynamic.isdisjoint((Dynamic.PRIMITIVE_TOPOLOGY, Dynamic.PRIMITIVE_RESTART_ENABLE)):
            problems += self._topology_problems(fixed.settings)
        elif self._stages.tessellated_corners:  # What is set later must be of the same class.
            problems += topology_problems(self._interfaces, self._stages, fixed.settings[Dynamic.PRIMITIVE_TOPOLOGY, 0])
        for problem in problems:
            device._report(f"{_CALL}: in {self}, {problem}")
        self._static_writes = self._written_aspects(fixed.settings)
        self._bake(fixed)

    def _fragment_problems(self, fragment: Interface) -> Iterator[str]:
        colors = self._fixed.formats.colors
        for location, format in enumerate(colors[:1] if fragment.dual_source else colors):
            if format and fragment.outputs.get(location, _numeric_type(format)) != _numeric_type(format):
                yield (
                    f"the fragment shader writes {fragment.outputs[location]} to location {location}, "
                    f"which has {brief(format)}. Declare the output as {_numeric_type(format)}."
                )
        if any("SRC1" in name for name in self._factors):
            if not fragment.dual_source:
                yield "blending has a second source, but the fragment shader has no output with index = 1. Add one."
            if any(colors[1:]):
                yield f"blending has a second source, which allows one colour attachment, not {len(colors)}. Use one."

    def _topology_problems(self, settings: Settings) -> Iterator[str]:
        topology, own = (each[Dynamic.PRIMITIVE_TOPOLOGY, 0] for each in (settings, self._fixed.settings))
        if settings[Dynamic.PRIMITIVE_RESTART_ENABLE, 0] and "LIST" in topology.name:
            yield f"primitive restart is on, but {brief(topology)} has nothing to restart. Use a strip or a fan."
        if topology.name.split("_")[0] != own.name.split("_")[0]:
            yield f"the topology is set to {brief(topology)}, but must be of the same class as its own, {brief(own)}."
        else:
            yield from topology_problems(self._interfaces, self._stages, topology)

    def _dynamic_problems(self, dynamic: Settings, settings: Settings) -> Iterator[str]:
        """Of a draw. `dynamic` is what has been set, and `settings` is that laid over the pipeline's own."""
        for state, _ in dynamic:
            if state not in self._fixed.dynamic:
                yield f"{brief(state)} is static, but was set after it was bound. Add that to its dynamic_state."
        for state, index in self._settings_in_use(settings):
            if state in self._fixed.dynamic and (state, index) not in dynamic:
                setter = f"set_{state.name.lower()}"
                if state is Dynamic.VERTEX_INPUT_BINDING_STRIDE:
                    setter = f"bind_vertex_buffers with strides, for binding {index}"
                elif state in _STENCIL:
                    setter += f" for the {'back' if index else 'front'} face"
                yield f"{brief(state)} is dynamic, but is not set. Call {setter}."
        if not self._stages.has_mesh:
            yield from self._topology_problems(settings)

    def _settings_in_use(self, settings: Settings) -> Iterator[Setting]:
        yield from ((Dynamic.VERTEX_INPUT_BINDING_STRIDE, binding) for binding in self._vertex_bindings)
        assembly = [] if self._stages.has_mesh else [Dynamic.PRIMITIVE_TOPOLOGY, Dynamic.PRIMITIVE_RESTART_ENABLE]
        states = [*assembly, Dynamic.RASTERIZER_DISCARD_ENABLE]
        if not settings[Dynamic.RASTERIZER_DISCARD_ENABLE, 0]:
            has_lines = rasterised_corners(self._fixed, settings) == 2
            conditions = {
                Dynamic.LINE_WIDTH: has_lines or self._fixed.polygon_mode is PolygonMode.LINE,
                Dynamic.DEPTH_BIAS: settings[Dynamic.DEPTH_BIAS_ENABLE, 0],
                Dynamic.DEPTH_WRITE_ENABLE: tests_depth(self._fixed, settings),
                Dynamic.DEPTH_COMPARE_OP: tests_depth(self._fixed, settings),
                Dynamic.DEPTH_BOUNDS: settings[Dynamic.DEPTH_BOUNDS_TEST_ENABLE, 0],
                Dynamic.BLEND_CONSTANTS: any("CONSTANT" in name for name in self._factors),
            }
            states += [*_SWITCHES, *(state for state, holds in conditions.items() if holds)]
            if tests_stencil(self._fixed, settings):
                yield from ((state, face) for state in _STENCIL for face in (0, 1))
        yield from ((state, 0) for state in states)

    @cached_property
    def _writes_color(self) -> bool:
        return Stage.FRAGMENT in self._interfaces and any(each.write_mask for each in self._fixed.blends)

    def _written_aspects(self, settings: Settings) -> tuple[ImageAspect, ImageAspect]:
        """Those that need a writable layout, and those of them that a draw could really change."""
        fixed, stencil = self._fixed, ImageAspect.STENCIL
        written = ImageAspect(ImageAspect.DEPTH * writes_depth(fixed, settings))
        if not writes_stencil(fixed, settings):
            return written, written
        return written | stencil, written | stencil if changes_stencil(fixed, settings) else written


def _numeric_type(format: Format) -> str:
    return {Numeric.SINT: "int", Numeric.UINT: "uint"}.get(format_layout(format).numeric, "float")


def _vertex_problems(fixed: FixedState, shader: Interface) -> Iterator[str]:
    whole_number(_CALL, "the number of vertex bindings", len(fixed.vertex_bindings), 0, MAX_VERTEX_BUFFERS)
    formats: dict[int, Format] = {}
    for binding in fixed.vertex_bindings:
        for attribute in binding.attributes:
            whole_number(_CALL, "an attribute's offset", attribute.offset, 0, MAX_STRIDE)
            location = whole_number(_CALL, "an attribute's location", attribute.location, 0, MAX_VERTEX_ATTRIBUTES - 1)
            if location in formats:
                yield f"two attributes have location {location}. Give each its own."
            if FormatFeature.VERTEX_BUFFER not in format_features(attribute.format).buffer:
                raise UnsupportedError(f"vertex attributes of {brief(attribute.format)}")
            formats[location] = attribute.format
    for location, kind in shader.inputs.items():
        if location not in formats:
            yield f"the vertex shader reads location {location}, which no attribute feeds. Add one to vertex_bindings."
        elif _numeric_type(formats[location]) != kind:
            yield (
                f"the vertex shader reads location {location} as {kind}, but it has {brief(formats[location])}. "
                "Change one of them."
            )
