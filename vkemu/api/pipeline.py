"""Graphics pipelines."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from vkemu.api.base import DeviceObject, brief, usable, whole_number
from vkemu.api.descriptors import DescriptorBinding, DescriptorSetLayout, PipelineLayout
from vkemu.api.image import format_layout
from vkemu.api.render_pass import RenderPass
from vkemu.api.shader import EntryPoint, ShaderModule
from vkemu.errors import ValidationError
from vkemu.hw.spec.binary import Stage
from vkemu.hw.spec.formats import Numeric
from vkemu.hw.spec.limits import MAX_VERTEX_ATTRIBUTES, MAX_VERTEX_BUFFERS
from vkemu.umd.compiler.interface import MAX_DESCRIPTOR_SETS, Interface, Resource
from vkemu.umd.pipeline import BakedPipeline
from vkemu.umd.pipeline_state import FixedState
from vkemu.umd.vk import Format, PipelineStage, ShaderStage

if TYPE_CHECKING:
    from vkemu.api.device import Device

_CALL = "create_graphics_pipeline"
_MAX_STRIDE = 0xFFFF


class Pipeline(DeviceObject):
    def __init__(
        self,
        device: Device,
        stages: dict[Stage, ShaderModule | EntryPoint],
        render_pass: RenderPass,
        layout: PipelineLayout | None,
        fixed: FixedState,
        label: str | None,
    ) -> None:
        super().__init__(device, label)
        self._formats = usable(device, _CALL, render_pass, RenderPass)._formats
        entries = {stage: each if isinstance(each, EntryPoint) else EntryPoint(each) for stage, each in stages.items()}
        for entry in entries.values():
            usable(device, _CALL, entry.module, ShaderModule)
        shaders = [entry._translate(stage) for stage, entry in entries.items()]
        interfaces = {shader.stage: shader.interface for shader in shaders}
        self._resources = [
            (resource, PipelineStage[f"{stage.name}_SHADER"])
            for stage, each in interfaces.items()
            for resource in each.resources
        ]
        push_size = max(each.push_constant_size for each in interfaces.values())
        self.layout = self._infer_layout(push_size) if layout is None else usable(device, _CALL, layout, PipelineLayout)
        self._vertex_bindings = [number for number, binding in enumerate(fixed.vertex_bindings) if binding.attributes]
        self._push_constant_size = push_size

        self._check_layout()
        for problem in (
            *_vertex_problems(fixed, interfaces[Stage.VERTEX]),
            *_fragment_problems(interfaces, render_pass),
        ):
            device._report(f"{_CALL}: in {self}, {problem}")
        placements = {
            (index, binding): place
            for index, set_layout in enumerate(self.layout.set_layouts)
            for binding, place in set_layout._placements.items()
        }
        self._baked = BakedPipeline(device._driver, shaders, placements, fixed)

    def disassemble(self, stage: ShaderStage) -> str:
        """The machine code of one stage."""
        for each, program in self._baked.programs.items():
            if each.name == stage.name:
                return program.listing()
        raise ValidationError(f"disassemble: {self} has no {brief(stage)}.")

    def _infer_layout(self, push_size: int) -> PipelineLayout:
        """The bindings that the shaders use, and nothing else."""
        resources: list[Resource] = sorted(
            (resource for resource, _ in self._resources), key=lambda each: each.elements
        )
        last = whole_number(
            _CALL,
            "a shader's set number",
            max((each.set for each in resources), default=-1),
            -1,
            MAX_DESCRIPTOR_SETS - 1,
        )
        sets: list[dict[int, DescriptorBinding]] = [{} for _ in range(last + 1)]
        for each in resources:
            sets[each.set][each.binding] = DescriptorBinding(each.binding, each.type, each.elements)
        layouts = [
            DescriptorSetLayout(
                self.device, [bindings[key] for key in sorted(bindings)], f"set {index} of {self.label}"
            )
            for index, bindings in enumerate(sets)
        ]
        return PipelineLayout(self.device, layouts, push_size, self.label)

    def _check_layout(self) -> None:
        sets = self.layout.set_layouts
        for resource, _ in self._resources:
            kind, count = (sets[resource.set]._shapes if resource.set < len(sets) else {}).get(
                resource.binding, (None, 0)
            )
            if kind != resource.type or count < resource.elements:
                has = f"{count} of {brief(kind)}" if kind is not None else "nothing"
                raise ValidationError(
                    f"{_CALL}: {resource.name!r} needs {resource.elements} of {brief(resource.type)} at set "
                    f"{resource.set}, "
                    f"binding {resource.binding}, but {self.layout} has {has} there."
                )
        if self._push_constant_size > self.layout.push_constant_size:
            self.device._report(
                f"{_CALL}: the shaders read {self._push_constant_size} bytes of push constants, "
                f"but {self.layout} has {self.layout.push_constant_size}."
            )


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
