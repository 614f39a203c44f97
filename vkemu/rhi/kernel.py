"""A compute shader that is dispatched in one call."""

from collections.abc import Callable
from typing import Any

from vkemu import api as vk
from vkemu.rhi.bindings import Bindings, bind


def _prepare(commands: vk.CommandBuffer, pipeline: vk.Pipeline, bindings: Bindings | None, push: Any) -> None:
    commands.pipeline_barrier(vk.MemoryBarrier())
    commands.bind_pipeline(pipeline)
    bind(commands, pipeline, bindings or {})
    if push is not None:
        commands.push_constants(push)


def launch(
    verb: str, pipeline: vk.Pipeline, bindings: Bindings | None, push: Any, start: Callable[[vk.CommandBuffer], None]
) -> vk.Fence:
    with pipeline.device.create_command_buffer(label=f"{verb} {pipeline.label}").record() as commands:
        _prepare(commands, pipeline, bindings, push)
        start(commands)
        commands.pipeline_barrier(vk.MemoryBarrier(dst_stage=vk.PipelineStage.HOST, dst_access=vk.Access.HOST_READ))
    return pipeline.device.queue.submit(commands)


class Kernel:
    """A compute pipeline that is bound, dispatched and submitted in one call."""

    def __init__(self, pipeline: vk.ComputePipeline) -> None:
        self.pipeline = pipeline

    def dispatch(
        self, x: int, y: int = 1, z: int = 1, *, bindings: Bindings | None = None, push: Any = None
    ) -> vk.Fence:
        """Start that many workgroups after all earlier work. Once the fence signals, `map` shows what they wrote."""
        return launch("dispatch", self.pipeline, bindings, push, lambda commands: commands.dispatch(x, y, z))

    def record(
        self,
        commands: vk.CommandBuffer,
        x: int,
        y: int = 1,
        z: int = 1,
        *,
        bindings: Bindings | None = None,
        push: Any = None,
    ) -> None:
        """The same dispatch and its barrier, in a command buffer of yours, which may be for another queue."""
        _prepare(commands, self.pipeline, bindings, push)
        commands.dispatch(x, y, z)
