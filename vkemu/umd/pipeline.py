"""A pipeline state object, baked: shader binaries in GPU memory, and the packets that bind it all."""

from collections.abc import Mapping

from vkemu.hw.spec import packets
from vkemu.hw.spec.binary import ShaderHeader, Stage
from vkemu.umd.arena import Piece
from vkemu.umd.driver import UserDriver
from vkemu.umd.packet_stream import Encoded, encoded
from vkemu.umd.pipeline_state import FixedState
from vkemu.umd.state_packets import LOWERINGS, Lowering


def upload_shader(driver: UserDriver, binary: bytes) -> Piece:
    piece = driver.shaders.store(binary)
    if driver.tracer:
        header = ShaderHeader.decode(binary)
        registers = f"{header.scalar_registers} scalar and {header.vector_registers} vector registers"
        detail = f"{header.stage.name.lower()}: {len(binary)} bytes at {piece.address:#x}, {registers}"
        driver.tracer.record("umd", "shader", detail)
    return piece


class BakedPipeline:
    """A compute pipeline has no fixed-function state."""

    def __init__(self, driver: UserDriver, binaries: Mapping[Stage, bytes], fixed: FixedState | None) -> None:
        self.binaries, self.fixed = binaries, fixed
        self._pieces = {stage: upload_shader(driver, binary) for stage, binary in binaries.items()}
        addresses = {stage: piece.address for stage, piece in self._pieces.items()}
        self.packets: list[Encoded]
        self.unbaked: list[Lowering] = []  # What makes the packets that depend on dynamic state.
        if fixed is None:
            self.packets = [encoded(packets.SetComputeShader(address=addresses[Stage.COMPUTE]))]
        else:
            assert fixed.stages
            shaders = encoded(fixed.stages.packet(addresses), replaces=packets.SetShaders)
            self.unbaked = [lower for lower, reads in LOWERINGS.items() if reads & fixed.dynamic]
            baked = [lower(fixed, fixed.settings) for lower in LOWERINGS if lower not in self.unbaked]
            self.packets = [shaders, *map(encoded, baked)]
