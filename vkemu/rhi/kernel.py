"""A compute shader that is dispatched in one call."""

from typing import Any

from vkemu import api as vk
from vkemu.rhi.bindings import Bindings, bind


class Kernel:
    def __init__(self, pipeline: vk.ComputePipeline) -> None:
        self.pipeline = pipeline

    def dispatch(
        self, x: int, y: int = 1, z: int = 1, *, bindings: Bindings | None = None, push: Any = None
    ) -> vk.Fence:
        """Start that many workgroups after all earlier work. Once the fence signals, `map` shows what they wrote."""
        device = self.pipeline.device
        with device.create_command_buffer(label=f"dispatch {self.pipeline.label}").record() as commands:
            commands.pipeline_barrier(vk.MemoryBarrier())
            commands.bind_pipeline(self.pipeline)
            bind(commands, self.pipeline, bindings or {})
            if push is not None:
                commands.push_constants(push)
            commands.dispatch(x, y, z)
            commands.pipeline_barrier(vk.MemoryBarrier(dst_stage=vk.PipelineStage.HOST, dst_access=vk.Access.HOST_READ))
        return device.queue.submit(commands)
