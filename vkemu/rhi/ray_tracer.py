"""A ray tracing pipeline with its binding tables, which is launched in one call."""

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias

from vkemu import api as vk
from vkemu.api.base import items, listed
from vkemu.rhi.bindings import Bindings
from vkemu.rhi.kernel import launch

Code: TypeAlias = bytes | str | os.PathLike[str]


@dataclass(frozen=True)
class HitGroup:
    """One record of the hit table. Its shaders read `data` as their `shaderRecordEXT` block."""

    closest_hit: Code | None = None
    _: KW_ONLY
    any_hit: Code | None = None
    intersection: Code | None = None
    data: Any = b""


class RayTracer:
    """A ray tracing `pipeline` with its binding `tables`, which is launched in one call."""

    def __init__(
        self,
        device: vk.Device,
        raygen: Code,
        miss: Sequence[Code],
        hit: Sequence[HitGroup],
        callable: Sequence[Code],
        **options: Any,
    ) -> None:
        modules: dict[int, vk.ShaderModule] = {}
        groups: list[vk.ShaderGroup] = []

        def add_group(**shaders: Code | None) -> int:
            given = {name: code for name, code in shaders.items() if code is not None}
            modules.update(
                {id(each): device.create_shader_module(each) for each in given.values() if id(each) not in modules}
            )
            groups.append(vk.ShaderGroup(**{name: modules[id(code)] for name, code in given.items()}))
            return len(groups) - 1

        records: dict[str, Sequence[Any]] = {
            "raygen": [add_group(raygen=raygen)],
            "miss": [add_group(miss=each) for each in items("ray_tracer", "miss", miss)],
            "hit": [
                (
                    add_group(closest_hit=each.closest_hit, any_hit=each.any_hit, intersection=each.intersection),
                    each.data,
                )
                for each in listed("ray_tracer", "hit", hit, HitGroup)
            ],
            "callable": [add_group(callable=each) for each in items("ray_tracer", "callable", callable)],
        }
        self.pipeline = device.create_ray_tracing_pipeline(groups, **options)
        self.tables: dict[str, Any] = {
            name: self.pipeline.create_binding_table(each, label=f"{name} table")
            for name, each in records.items()
            if each
        }

    def trace(
        self, width: int, height: int = 1, depth: int = 1, *, bindings: Bindings | None = None, push: Any = None
    ) -> vk.Fence:
        """Like `Kernel.dispatch`, with one invocation for each launch id."""
        return launch(
            "trace",
            self.pipeline,
            bindings,
            push,
            lambda commands: commands.trace_rays(width, height, depth, **self.tables),
        )
