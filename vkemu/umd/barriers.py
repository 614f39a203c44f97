"""Lowers a barrier to packets.

Memory is coherent, so access masks call for nothing, and `compression` lowers the changes of layout.
What is left is the execution dependency.
"""

from vkemu.hw.spec.packet import Packet
from vkemu.hw.spec.packets import WaitIdle
from vkemu.umd.vk import PipelineStage

_NOTHING_TO_WAIT_FOR = PipelineStage.TOP_OF_PIPE | PipelineStage.HOST
_NOTHING_TO_HOLD_BACK = PipelineStage.BOTTOM_OF_PIPE | PipelineStage.HOST  # The fence waits for everything anyway.


def lower_barrier(source: PipelineStage, destination: PipelineStage) -> list[Packet]:
    return [WaitIdle()] if source & ~_NOTHING_TO_WAIT_FOR and destination & ~_NOTHING_TO_HOLD_BACK else []
