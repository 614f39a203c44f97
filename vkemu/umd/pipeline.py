"""A pipeline state object, baked: shader binaries in GPU memory, and the packets that bind it all."""

from collections.abc import Mapping

from vkemu.hw.spec import packets, state
from vkemu.hw.spec.binary import ShaderHeader, Stage
from vkemu.hw.spec.formats import TexelFormat
from vkemu.hw.spec.limits import MAX_VERTEX_ATTRIBUTES
from vkemu.hw.spec.packet import Packet
from vkemu.umd.driver import UserDriver
from vkemu.umd.pipeline_state import Blend, DepthTest, FixedState
from vkemu.umd.translate import to_hardware
from vkemu.umd.vk import BlendFactor, BlendOp, CompareOp, CullMode, FrontFace, VertexInputRate


class BakedPipeline:
    """A compute pipeline has no fixed-function state."""

    def __init__(self, driver: UserDriver, binaries: Mapping[Stage, bytes], fixed: FixedState | None) -> None:
        self.binaries = binaries
        self._pieces = {stage: driver.shaders.store(binary) for stage, binary in binaries.items()}
        addresses = {stage: piece.address for stage, piece in self._pieces.items()}
        self.packets: list[Packet]
        if fixed is None:
            self.packets = [packets.SetComputeShader(address=addresses[Stage.COMPUTE])]
        else:
            shaders = packets.SetShaders(vertex=addresses[Stage.VERTEX], fragment=addresses.get(Stage.FRAGMENT, 0))
            self.packets = [
                shaders,
                _vertex_layout(fixed),
                _raster_state(fixed),
                _depth_state(fixed),
                _blend_state(fixed),
            ]
        if driver.tracer:
            for stage, binary in binaries.items():
                header = ShaderHeader.decode(binary)
                registers = f"{header.scalar_registers} scalar and {header.vector_registers} vector registers"
                driver.tracer.record(
                    "umd", "shader", f"{stage.name.lower()}: {len(binary)} bytes at {addresses[stage]:#x}, {registers}"
                )


def _vertex_layout(fixed: FixedState) -> Packet:
    unused = state.VertexAttribute(format=TexelFormat.NONE, buffer=0, per_instance=0, offset=0, stride=0)
    attributes = [unused] * MAX_VERTEX_ATTRIBUTES
    for number, binding in enumerate(fixed.vertex_bindings):
        for attribute in binding.attributes:
            attributes[attribute.location] = state.VertexAttribute(
                format=to_hardware(TexelFormat, attribute.format),
                buffer=number,
                per_instance=binding.input_rate == VertexInputRate.INSTANCE,
                offset=attribute.offset,
                stride=binding.stride,
            )
    return packets.SetVertexLayout(layout=state.VertexLayout(attributes=attributes))


def _depth_state(fixed: FixedState) -> Packet:
    depth, keep = fixed.depth_test or DepthTest(compare_op=CompareOp.ALWAYS, write=False), state.StencilAction.KEEP
    face = state.StencilActions(compare=state.Compare.ALWAYS, on_fail=keep, on_depth_fail=keep, on_pass=keep)
    compare = to_hardware(state.Compare, depth.compare_op)
    tests = state.DepthStencilState(compare=compare, write=bool(depth.write), test_bounds=False, faces=[face, face])
    return packets.SetDepthStencil(state=tests, values=[], bounds=[0, 1])


def _raster_state(fixed: FixedState) -> Packet:
    return packets.SetRasterState(
        topology=to_hardware(state.Topology, fixed.topology),
        cull_front=CullMode.FRONT in fixed.cull_mode,
        cull_back=CullMode.BACK in fixed.cull_mode,
        front_is_clockwise=fixed.front_face == FrontFace.CLOCKWISE,
        sample_mask=0xFF,
        line_width=1.0,
    )


def _blend_state(fixed: FixedState) -> Packet:
    return packets.SetBlendState(targets=list(map(_target_state, fixed.blends)), constant=list(fixed.blend_constants))


def _target_state(blend: Blend) -> state.BlendState:
    def equation(source: BlendFactor, destination: BlendFactor, op: BlendOp) -> state.Equation:
        if not blend.enable:  # One spelling for "off", so that such pipelines share a routine.
            source, destination, op = BlendFactor.ONE, BlendFactor.ZERO, BlendOp.ADD
        return state.Equation(
            source=to_hardware(state.Factor, source),
            destination=to_hardware(state.Factor, destination),
            combine=to_hardware(state.Combine, op),
        )

    return state.BlendState(
        enable=bool(blend.enable),
        write_mask=blend.write_mask,
        color=equation(blend.src_color, blend.dst_color, blend.color_op),
        alpha=equation(blend.src_alpha, blend.dst_alpha, blend.alpha_op),
        logic=state.Logic.COPY,
    )
