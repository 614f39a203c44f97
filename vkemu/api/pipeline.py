"""What all pipelines share: shaders, and a layout that fits them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from vkemu.api.base import DeviceObject, brief, member, switch, usable, whole_number
from vkemu.api.descriptor_layouts import DescriptorBinding, DescriptorSetLayout, PipelineLayout
from vkemu.api.shader import EntryPoint, ShaderModule
from vkemu.errors import ValidationError
from vkemu.hw.spec.binary import Program, Stage
from vkemu.hw.spec.occupancy import statistics
from vkemu.hw.spec.stages import RAY_STAGES
from vkemu.umd.compiler.assembly import disassemble
from vkemu.umd.compiler.emit import CompiledShader
from vkemu.umd.compiler.interface import (
    HALVES_OF_COMBINED,
    MAX_DESCRIPTOR_SETS,
    Interface,
    Resource,
    with_halves_combined,
)
from vkemu.umd.compiler.spirv.declarations import Specialization
from vkemu.umd.compiler.spirv.module import Module
from vkemu.umd.descriptors import SHADER_TYPES, inferred_sets
from vkemu.umd.pipeline import BakedPipeline
from vkemu.umd.pipeline_state import FixedState
from vkemu.umd.shaders import Placements, SpirvEntryPoint
from vkemu.umd.vk import DescriptorType, PipelineStage, ShaderStage

if TYPE_CHECKING:
    from vkemu.api.device import Device


class Origin(NamedTuple):
    """What a binary was compiled from. Assembly has no SPIR-V."""

    label: str
    spirv: bytes
    stage: Stage
    entry: str
    specialization: Specialization
    placements: Placements


class PipelineFeedback(NamedTuple):
    """How many of a pipeline's own SPIR-V shaders were compiled for it, and how many came from the pipeline cache."""

    compiled: int
    cached: int


def pipeline_stage(stage: Stage) -> PipelineStage:
    return PipelineStage.RAY_TRACING_SHADER if stage in RAY_STAGES else PipelineStage[f"{stage.name}_SHADER"]


class Pipeline(DeviceObject):
    """Compiled shaders with their `layout`. `feedback` says how many came from the pipeline cache."""

    def __init__(
        self,
        device: Device,
        call: str,
        shaders: Iterable[tuple[Stage, ShaderModule | EntryPoint]],
        layout: PipelineLayout | None,
        is_robust: bool,
        label: str | None,
        linked: Sequence[Pipeline] = (),
    ) -> None:
        super().__init__(device, label)
        self._call, self._is_robust = call, switch(call, "robust_buffer_access", is_robust)
        entries = [(stage, each if isinstance(each, EntryPoint) else EntryPoint(each)) for stage, each in shaders]
        modules = [usable(device, call, entry.module, ShaderModule) for _, entry in entries]
        self._sources = [(stage, entry, entry._source(stage)) for stage, entry in entries]
        self.feedback = PipelineFeedback(0, 0)
        self._origins: dict[bytes, Origin] = {key: origin for each in linked for key, origin in each._origins.items()}
        self._all_interfaces: list[Interface] = []
        for _, entry, source in self._sources:
            with entry.module._named_in_errors():
                self._all_interfaces.append(source.interface)
        staged = [(stage, each) for (stage, _), each in zip(entries, self._all_interfaces, strict=True)]
        self._interfaces = dict(staged)
        resources = [(resource, pipeline_stage(stage)) for stage, each in staged for resource in each.resources]
        self._resources: list[tuple[Resource, PipelineStage]] = list(
            dict.fromkeys(resources + [resource for each in linked for resource in each._resources])
        )
        sizes = [each.push_constant_size for each in self._all_interfaces]
        self._push_constant_size: int = max([0, *sizes, *(each._push_constant_size for each in linked)])
        self._may_read_doubles: bool = any(each._may_read_doubles for each in linked) or any(
            not isinstance(each._code, Module) or "Float64" in each._code.capabilities for each in modules
        )
        self.layout = self._infer_layout() if layout is None else usable(device, call, layout, PipelineLayout)
        self._check_layout()

    def disassemble(self, stage: ShaderStage) -> str:
        """One stage as assembly, which `create_shader_module` takes back."""
        return disassemble(self._compiled("disassemble", stage))

    def statistics(self, stage: ShaderStage) -> dict[str, float | str]:
        """One stage's size, registers, spills, workgroup memory and occupancy."""
        return self._statistics(self._compiled("statistics", stage).program)

    def _statistics(self, program: Program) -> dict[str, float | str]:
        return statistics(program, self.device._driver.compiler.profile)

    def _compiled(self, call: str, wanted: ShaderStage) -> CompiledShader:
        for stage, binary in self._baked.binaries.items():
            if stage.name == member(call, ShaderStage, wanted).name:
                return CompiledShader(Program.decode(binary), self._interfaces[stage])
        raise ValidationError(f"{call}: {self} has no {brief(wanted)}.")

    def _compile(self) -> list[bytes]:
        """In the order of its shaders."""
        sets, binaries = enumerate(self.layout.set_layouts), []
        placements = {(index, binding): place for index, each in sets for binding, place in each._placements.items()}
        while self._sources:  # Dropping each frees its IR.
            stage, entry, source = self._sources.pop(0)
            module = entry.module
            with module._named_in_errors():
                binaries.append(source.binary(placements))
            if isinstance(source, SpirvEntryPoint):
                compiled, cached = self.feedback
                self.feedback = PipelineFeedback(compiled + source.was_compiled, cached + (not source.was_compiled))
            spirv = module._code.binary if isinstance(module._code, Module) else b""
            self._origins[binaries[-1]] = Origin(
                str(module.label), spirv, stage, entry.name, entry._constants(), placements
            )
        return binaries

    def _bake(self, fixed: FixedState | None) -> None:
        binaries = sorted(zip(self._interfaces, self._compile(), strict=True))
        self._baked = BakedPipeline(self.device._driver, dict(binaries), fixed)

    def _infer_layout(self) -> PipelineLayout:
        """The bindings that the shaders use, and nothing else."""
        sets, layouts = inferred_sets(with_halves_combined(resource for resource, _ in self._resources)), []
        last = whole_number(self._call, "a shader's set number", max(sets, default=-1), -1, MAX_DESCRIPTOR_SETS - 1)
        for index in range(last + 1):
            bindings = [DescriptorBinding(number, *shape) for number, shape in sorted(sets.get(index, {}).items())]
            layouts.append(DescriptorSetLayout(self.device, bindings, f"set {index} of {self.label}"))
        return PipelineLayout(self.device, layouts, self._push_constant_size, self.label)

    def _check_layout(self) -> None:
        sets = self.layout.set_layouts
        for resource, _ in self._resources:
            shapes = sets[resource.set]._shapes if resource.set < len(sets) else {}
            kind, count = shapes[resource.binding][:2] if resource.binding in shapes else (None, 0)
            is_half = kind is DescriptorType.COMBINED_IMAGE_SAMPLER and resource.type in HALVES_OF_COMBINED
            if (
                kind is None
                or not (is_half or SHADER_TYPES.get(kind, kind) == resource.type)
                or count < resource.elements
            ):
                has = f"{count} of {brief(kind)}" if kind is not None else "nothing"
                raise ValidationError(
                    f"{self._call}: {resource.name!r} needs {resource.elements or 'an array'} of "
                    f"{brief(resource.type)} at set {resource.set}, "
                    f"binding {resource.binding}, but {self.layout} has {has} there."
                )
        if self._push_constant_size > self.layout.push_constant_size:
            self.device._report(
                f"{self._call}: the shaders read {self._push_constant_size} bytes of push constants, "
                f"but {self.layout} has {self.layout.push_constant_size}."
            )


class ComputePipeline(Pipeline):
    def __init__(
        self,
        device: Device,
        shader: ShaderModule | EntryPoint,
        layout: PipelineLayout | None,
        is_robust: bool,
        label: str | None,
    ) -> None:
        super().__init__(device, "create_compute_pipeline", [(Stage.COMPUTE, shader)], layout, is_robust, label)
        self.workgroup_size = self._interfaces[Stage.COMPUTE].workgroup_size
        self._bake(None)
