"""From a pipeline's state and the dynamic settings to the hardware's state packets.

The hardware specialises its routines by these bytes. So state that has no effect gets one spelling,
and pipelines that differ only in such state share their routines.
"""

from collections.abc import Callable
from typing import TypeAlias

from vkemu.hw.spec import packets, state
from vkemu.hw.spec.formats import TexelFormat
from vkemu.hw.spec.limits import MAX_LINE_WIDTH, MAX_VERTEX_ATTRIBUTES
from vkemu.hw.spec.packet import Packet
from vkemu.hw.spec.shading_rates import RateCombiner
from vkemu.umd.pipeline_state import Blend, DepthBias, FixedState, Settings, ShadingRate
from vkemu.umd.translate import to_hardware
from vkemu.umd.vk import BlendFactor, BlendOp, CompareOp, CullMode, FrontFace, LogicOp, StencilOp, VertexInputRate
from vkemu.umd.vk import DynamicState as Dynamic

Lowering: TypeAlias = Callable[[FixedState, Settings], Packet]

_NO_STENCIL = (CompareOp.ALWAYS, StencilOp.KEEP, StencilOp.KEEP, StencilOp.KEEP)


def _vertex_layout(fixed: FixedState, settings: Settings) -> Packet:
    unused = state.VertexAttribute(format=TexelFormat.NONE, buffer=0, per_instance=0, offset=0, stride=0)
    attributes = [unused] * MAX_VERTEX_ATTRIBUTES
    for number, binding in enumerate(fixed.vertex_bindings):
        for attribute in binding.attributes:
            attributes[attribute.location] = state.VertexAttribute(
                format=to_hardware(TexelFormat, attribute.format),
                buffer=number,
                per_instance=binding.input_rate == VertexInputRate.INSTANCE,
                offset=attribute.offset,
                stride=settings[Dynamic.VERTEX_INPUT_BINDING_STRIDE, number],
            )
    return packets.SetVertexLayout(layout=state.VertexLayout(attributes=attributes))


def _raster_state(fixed: FixedState, settings: Settings) -> Packet:
    bias = settings[Dynamic.DEPTH_BIAS, 0] if settings[Dynamic.DEPTH_BIAS_ENABLE, 0] else DepthBias()
    assembly = fixed.settings if fixed.stages and fixed.stages.has_mesh else settings
    return packets.SetRasterState(
        topology=to_hardware(state.Topology, assembly[Dynamic.PRIMITIVE_TOPOLOGY, 0]),
        restart=assembly[Dynamic.PRIMITIVE_RESTART_ENABLE, 0],
        discard=settings[Dynamic.RASTERIZER_DISCARD_ENABLE, 0],
        cull_front=CullMode.FRONT in settings[Dynamic.CULL_MODE, 0],
        cull_back=CullMode.BACK in settings[Dynamic.CULL_MODE, 0],
        front_is_clockwise=settings[Dynamic.FRONT_FACE, 0] is FrontFace.CLOCKWISE,
        fill=to_hardware(state.Fill, fixed.polygon_mode),
        clamp_depth=fixed.depth_clamp,
        sample_mask=(fixed.sample_mask | -1 << fixed.samples) & 0xFF,
        # The hardware shades a pixel once or at every sample, and Vulkan asks only for at least the fraction.
        per_sample=fixed.sample_shading * fixed.samples > 1,
        alpha_to_coverage=fixed.alpha_to_coverage,
        alpha_to_one=fixed.alpha_to_one,
        line_width=min(settings[Dynamic.LINE_WIDTH, 0], MAX_LINE_WIDTH),
        bias_constant=bias.constant_factor,
        bias_slope=bias.slope_factor,
        bias_clamp=bias.clamp,
    )


def rasterised_corners(fixed: FixedState, settings: Settings) -> int:
    """Of each primitive that leaves the last stage before the rasteriser."""
    if fixed.stages and fixed.stages.corners:
        return fixed.stages.corners
    name = settings[Dynamic.PRIMITIVE_TOPOLOGY, 0].name
    return 1 if "POINT" in name else 2 if "LINE" in name else 3


def tests_depth(fixed: FixedState, settings: Settings) -> bool:
    return fixed.formats.depth is not None and settings[Dynamic.DEPTH_TEST_ENABLE, 0]


def writes_depth(fixed: FixedState, settings: Settings) -> bool:
    return tests_depth(fixed, settings) and settings[Dynamic.DEPTH_WRITE_ENABLE, 0]


def tests_stencil(fixed: FixedState, settings: Settings) -> bool:
    return fixed.formats.stencil is not None and settings[Dynamic.STENCIL_TEST_ENABLE, 0]


def writes_stencil(fixed: FixedState, settings: Settings) -> bool:
    return any(any(_stencil_ops(fixed, settings, face)[1:]) for face in (0, 1))


def changes_stencil(fixed: FixedState, settings: Settings) -> bool:
    """Narrower than Vulkan's rule for read-only layouts: an op counts only if some fragment could come to it."""
    depth = settings[Dynamic.DEPTH_COMPARE_OP, 0] if tests_depth(fixed, settings) else CompareOp.ALWAYS
    has_faces = rasterised_corners(fixed, settings) == 3  # Points and lines all face front.
    culled = settings[Dynamic.CULL_MODE, 0] if has_faces else CullMode.BACK
    for face, side in enumerate((CullMode.FRONT, CullMode.BACK)):
        compare, on_fail, on_depth_fail, on_pass = _stencil_ops(fixed, settings, face)
        after_test = (on_depth_fail and depth is not CompareOp.ALWAYS) or (on_pass and depth is not CompareOp.NEVER)
        is_changed = (on_fail and compare is not CompareOp.ALWAYS) or (after_test and compare is not CompareOp.NEVER)
        if is_changed and side not in culled:
            return True
    return False


def _stencil_ops(fixed: FixedState, settings: Settings, face: int) -> tuple[CompareOp, StencilOp, StencilOp, StencilOp]:
    """The comparison, and what to do when it fails, when the depth test fails, and when both pass."""
    if not tests_stencil(fixed, settings):
        return _NO_STENCIL
    compare, *actions = settings[Dynamic.STENCIL_OP, face]
    on_fail, on_depth_fail, on_pass = actions if settings[Dynamic.STENCIL_WRITE_MASK, face] & 0xFF else _NO_STENCIL[1:]
    return compare, on_fail, on_depth_fail, on_pass


def _depth_stencil(fixed: FixedState, settings: Settings) -> Packet:
    faces, values = [], []
    for face in (0, 1):
        compare, *actions = _stencil_ops(fixed, settings, face)
        on_fail, on_depth_fail, on_pass = (to_hardware(state.StencilAction, each) for each in actions)
        faces.append(
            state.StencilActions(
                compare=to_hardware(state.Compare, compare),
                on_fail=on_fail,
                on_depth_fail=on_depth_fail,
                on_pass=on_pass,
            )
        )
        if tests_stencil(fixed, settings):
            values.append(
                state.StencilValues(
                    reference=settings[Dynamic.STENCIL_REFERENCE, face] & 0xFF,
                    compare_mask=settings[Dynamic.STENCIL_COMPARE_MASK, face] & 0xFF,
                    write_mask=settings[Dynamic.STENCIL_WRITE_MASK, face] & 0xFF,
                )
            )
    compare = settings[Dynamic.DEPTH_COMPARE_OP, 0] if tests_depth(fixed, settings) else CompareOp.ALWAYS
    test_bounds = fixed.formats.depth is not None and settings[Dynamic.DEPTH_BOUNDS_TEST_ENABLE, 0]
    tests = state.DepthStencilState(
        compare=to_hardware(state.Compare, compare),
        write=writes_depth(fixed, settings),
        test_bounds=test_bounds,
        faces=faces,
    )
    bounds = settings[Dynamic.DEPTH_BOUNDS, 0] if test_bounds else (0.0, 1.0)
    return packets.SetDepthStencil(state=tests, values=values, bounds=list(bounds))


def _blend_state(fixed: FixedState, settings: Settings) -> Packet:
    targets = [_target_state(blend, fixed.logic_op) for blend in fixed.blends]
    return packets.SetBlendState(targets=targets, constant=list(settings[Dynamic.BLEND_CONSTANTS, 0]))


def _target_state(blend: Blend, logic_op: LogicOp | None) -> state.BlendState:
    """A logic op turns blending off, even for formats that it does not apply to."""
    enable = bool(blend.enable and blend.write_mask and logic_op is None)

    def equation(source: BlendFactor, destination: BlendFactor, op: BlendOp) -> state.Equation:
        if not enable:
            source, destination, op = BlendFactor.ONE, BlendFactor.ZERO, BlendOp.ADD
        elif op in (BlendOp.MIN, BlendOp.MAX):
            source = destination = BlendFactor.ONE
        return state.Equation(
            source=to_hardware(state.Factor, source),
            destination=to_hardware(state.Factor, destination),
            combine=to_hardware(state.Combine, op),
        )

    return state.BlendState(
        enable=enable,
        write_mask=blend.write_mask & 0xF,
        color=equation(blend.src_color, blend.dst_color, blend.color_op),
        alpha=equation(blend.src_alpha, blend.dst_alpha, blend.alpha_op),
        logic=to_hardware(state.Logic, logic_op) if logic_op is not None and blend.write_mask else state.Logic.COPY,
    )


def _shading_rate(fixed: FixedState, settings: Settings) -> Packet:
    """Vulkan has sample shading force 1x1, even where its fraction asks for only one sample."""
    rate = ShadingRate() if fixed.sample_shading else settings[Dynamic.FRAGMENT_SHADING_RATE, 0]
    width_bits, height_bits = (side.bit_length() - 1 for side in rate.fragment_size)
    combiner = to_hardware(RateCombiner, rate.combiner_ops[1])
    return packets.SetShadingRate(width_bits=width_bits, height_bits=height_bits, combiner=combiner)


# Each packet's maker, and the dynamic state that it reads.
LOWERINGS: dict[Lowering, set[Dynamic]] = {
    _vertex_layout: {Dynamic.VERTEX_INPUT_BINDING_STRIDE},
    _raster_state: {
        Dynamic.PRIMITIVE_TOPOLOGY,
        Dynamic.PRIMITIVE_RESTART_ENABLE,
        Dynamic.RASTERIZER_DISCARD_ENABLE,
        Dynamic.CULL_MODE,
        Dynamic.FRONT_FACE,
        Dynamic.LINE_WIDTH,
        Dynamic.DEPTH_BIAS_ENABLE,
        Dynamic.DEPTH_BIAS,
    },
    _depth_stencil: {
        Dynamic.DEPTH_TEST_ENABLE,
        Dynamic.DEPTH_WRITE_ENABLE,
        Dynamic.DEPTH_COMPARE_OP,
        Dynamic.DEPTH_BOUNDS_TEST_ENABLE,
        Dynamic.DEPTH_BOUNDS,
        Dynamic.STENCIL_TEST_ENABLE,
        Dynamic.STENCIL_OP,
        Dynamic.STENCIL_REFERENCE,
        Dynamic.STENCIL_COMPARE_MASK,
        Dynamic.STENCIL_WRITE_MASK,
    },
    _blend_state: {Dynamic.BLEND_CONSTANTS},
    _shading_rate: {Dynamic.FRAGMENT_SHADING_RATE},
}
