"""The commands that bind what draws, dispatches and rays use."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from vkemu.api.accesses import ResourceAccess
from vkemu.api.base import as_bytes, items, member, whole_number
from vkemu.api.bind_points import EVERY_POINT, BindPoints, points_of
from vkemu.api.descriptor_layouts import MAX_PUSH_CONSTANT_BYTES
from vkemu.api.descriptors import DescriptorSet
from vkemu.api.graphics_pipeline import GraphicsPipeline
from vkemu.api.pipeline import Pipeline
from vkemu.api.ray_pipeline import RayTracingPipeline
from vkemu.api.recording import Recording, command
from vkemu.errors import ValidationError
from vkemu.umd.arena import Piece, Uploads
from vkemu.umd.compiler.interface import MAX_DESCRIPTOR_SETS
from vkemu.umd.vk import PipelineBindPoint, ShaderStage


class BindCommands(Recording):
    def _reset(self) -> None:
        super()._reset()
        self._set_copies = Uploads(self.device._driver.descriptors)  # Those that dynamic offsets make.
        self._ever_bound: set[Piece | Uploads] = {self._set_copies}
        self._pipelines_bound: dict[int, Pipeline] = {}  # By command.
        self._unbind()

    def _unbind(self) -> None:
        self._graphics: GraphicsPipeline | None = None
        self._compute: Pipeline | None = None
        self._ray_tracing: RayTracingPipeline | None = None
        self._stack_size: int | None = None
        self._points = BindPoints(self._encoder)
        self._checked: dict[str, tuple[ResourceAccess, ...]] = {}  # By command, until a binding changes.

    @command()
    def bind_pipeline(self, pipeline: Pipeline) -> None:
        self._pipelines_bound[self._encoder.command] = self._use("bind_pipeline", pipeline, Pipeline)
        self._checked = {}
        if isinstance(pipeline, RayTracingPipeline):  # It has no state packets: each launch says all.
            if pipeline.is_library:
                self.device._report(f"bind_pipeline: {pipeline} is a library. Bind a pipeline that links it.")
            self._ray_tracing = pipeline
            return
        self._encoder.bind_pipeline(pipeline._baked)
        if isinstance(pipeline, GraphicsPipeline):
            self._graphics = pipeline
        else:
            self._compute = pipeline

    @command()
    def bind_descriptor_sets(
        self,
        *sets: DescriptorSet,
        first_set: int = 0,
        dynamic_offsets: Sequence[int] = (),
        bind_point: PipelineBindPoint | None = None,
    ) -> None:
        """For one `bind_point`, or by default for all.

        `dynamic_offsets` has one for each dynamic descriptor, in the order of set, binding and element.
        """
        call, offsets = "bind_descriptor_sets", list(items("bind_descriptor_sets", "dynamic_offsets", dynamic_offsets))
        first_set = whole_number(call, "first_set", first_set, 0, MAX_DESCRIPTOR_SETS - len(sets))
        points = EVERY_POINT if bind_point is None else (member(call, PipelineBindPoint, bind_point),)
        bound = [self._use(call, each, DescriptorSet)._bind(call, offsets, self._set_copies) for each in sets]
        if offsets:
            self.device._report(f"{call}: {len(offsets)} of the dynamic offsets have no dynamic descriptor.")
        for index, each in enumerate(bound, first_set):
            self._set_versions.setdefault(each.set, each.set._version)
            self._ever_bound.add(each.set._memory)
            self._points.bind_set(points, index, each)
        self._checked = {}

    @command()
    def push_constants(self, data: Any, *, offset: int = 0, stages: ShaderStage | None = None) -> None:
        """Set push constants from bytes or an array: for the bind points of some `stages`, or by default for all."""
        call = "push_constants"
        words, offset = as_bytes(call, data).tobytes(), whole_number(call, "offset", offset)
        if offset % 4 or len(words) % 4 or offset + len(words) > MAX_PUSH_CONSTANT_BYTES:
            raise ValidationError(
                f"{call}: bytes {offset}..{offset + len(words)} must start and end on multiples of 4, "
                f"up to {MAX_PUSH_CONSTANT_BYTES}."
            )
        points = EVERY_POINT if stages is None else points_of(member(call, ShaderStage, stages))
        if not points:
            raise ValidationError(f"{call}: stages is empty. Name those that read the constants, or leave it out.")
        are_doubles = isinstance(data, (np.ndarray, np.generic)) and data.dtype == np.float64
        if self._points.push(points, offset, words, are_doubles=are_doubles):
            self._checked = {}

    def _shader_accesses(self, call: str, pipeline: Pipeline) -> Iterator[ResourceAccess]:
        """The pipeline's bind point is loaded."""
        report, loaded = self.device._report, self._points.loaded
        if pipeline._push_constant_size and not loaded.pushed_bytes:
            report(f"{call}: {pipeline} reads push constants, but none are set. Call push_constants first.")
        if loaded.double_bytes & (1 << pipeline._push_constant_size) - 1 and not pipeline._may_read_doubles:
            report(
                f"{call}: the push constants came from a float64 array, but {pipeline} has no doubles. "
                "Push an array of np.float32."
            )
        for resource, stage in pipeline._resources:
            bound, wanted = loaded.sets.get(resource.set), pipeline.layout.set_layouts[resource.set]
            if bound is None or bound.set.layout._shapes != wanted._shapes:
                found = f"{bound.set} has another layout" if bound else "no set is bound there"
                report(
                    f"{call}: {pipeline} reads {resource.name!r} from set {resource.set}, but {found}. "
                    f"Bind one of {wanted}."
                )
            else:
                for access in bound.accesses(call, resource, stage, self._used):
                    if len(access.part) < resource.least_bytes and not pipeline._is_robust:
                        report(
                            f"{call}: {pipeline} reads {resource.least_bytes} bytes of {resource.name!r}, but binding "
                            f"{resource.binding} of {bound.set} has {len(access.part)} bytes of {access.resource}. "
                            "Bind a larger range, or create the pipeline with robust_buffer_access=True."
                        )
                    yield access
