"""A graphics pipeline's fixed-function statements. A block changes only the settings that it names."""

from collections.abc import Callable

from vkemu import api as vk
from vkemu.tools.amber.parse_resources import SWITCH, lower_case
from vkemu.tools.amber.script import Pipeline, Script
from vkemu.tools.amber.tokens import Reader

_BLEND_OPS = lower_case(vk.BlendOp) | {
    "substract": vk.BlendOp.SUBTRACT,
    "reverse_substract": vk.BlendOp.REVERSE_SUBTRACT,
}
_BLEND_FACTORS = {
    "src_color": vk.BlendFactor.ONE,
    "src_alpha": vk.BlendFactor.ONE,
    "dst_color": vk.BlendFactor.ZERO,
    "dst_alpha": vk.BlendFactor.ZERO,
}
_STENCIL_OPS, _STENCIL_NUMBERS = ("FAIL_OP", "PASS_OP", "DEPTH_FAIL_OP"), ("COMPARE_MASK", "WRITE_MASK", "REFERENCE")


def _viewport(script: Script, reader: Reader, pipeline: Pipeline) -> None:
    corner, size = (reader.number(), reader.number()), (reader.expect("SIZE").number(), reader.number())
    depths: dict[str, float] = {"MIN_DEPTH": 0, "MAX_DEPTH": 1}
    while reader.peek():
        name = reader.keyword(*depths)
        depths[name] = reader.number()
    pipeline.viewport = *corner, *size, *depths.values()


def _polygon_mode(script: Script, reader: Reader, pipeline: Pipeline) -> None:
    pipeline.state.polygon_mode = reader.choice(lower_case(vk.PolygonMode))


def _patch_control_points(script: Script, reader: Reader, pipeline: Pipeline) -> None:
    pipeline.state.patch_control_points = reader.integer(1)


def _depth(script: Script, reader: Reader, pipeline: Pipeline) -> None:
    state = pipeline.state
    for _ in reader.block():
        match reader.keyword("TEST", "WRITE", "COMPARE_OP", "CLAMP", "BIAS", "BOUNDS"):
            case "TEST":
                state.tests_depth = reader.choice(SWITCH)
            case "WRITE":
                state.depth["write"] = reader.choice(SWITCH)
            case "COMPARE_OP":
                state.depth["compare_op"] = reader.choice(lower_case(vk.CompareOp))
            case "CLAMP":
                state.depth_clamp = reader.choice(SWITCH)
            case "BIAS":
                constant, clamp, slope = (reader.expect(each).number() for each in ("constant", "clamp", "slope"))
                state.depth_bias = vk.DepthBias(constant_factor=constant, slope_factor=slope, clamp=clamp)
            case _:  # Amber never turns the bounds test on.
                reader.expect("min").number()
                reader.expect("max").number()


def _stencil(script: Script, reader: Reader, pipeline: Pipeline) -> None:
    faces = reader.keyword("front", "back", "front_and_back").split("_and_")
    for _ in reader.block():
        name = reader.keyword("TEST", "COMPARE_OP", *_STENCIL_OPS, *_STENCIL_NUMBERS)
        if name == "TEST":
            pipeline.state.tests_stencil = reader.choice(SWITCH)
            continue
        if name in _STENCIL_NUMBERS:
            value = reader.integer(-(1 << 31)) % (1 << 32)
        elif name in _STENCIL_OPS:
            value = reader.choice(lower_case(vk.StencilOp))
        else:
            value = reader.choice(lower_case(vk.CompareOp))
        for face in faces:
            pipeline.state.stencil[face][name.lower()] = value


def _blend(script: Script, reader: Reader, pipeline: Pipeline) -> None:
    pipeline.state.blend = state = _BLEND_FACTORS | pipeline.state.blend
    names = {f"{each.upper()}_FACTOR": each for each in _BLEND_FACTORS}
    for _ in reader.block():
        name = reader.choice(names | {"COLOR_OP": "color_op", "ALPHA_OP": "alpha_op"})
        state[name] = reader.choice(_BLEND_OPS) if name.endswith("_op") else reader.choice(lower_case(vk.BlendFactor))


SETTINGS: dict[str, Callable[[Script, Reader, Pipeline], None]] = {
    "VIEWPORT": _viewport,
    "POLYGON_MODE": _polygon_mode,
    "PATCH_CONTROL_POINTS": _patch_control_points,
    "DEPTH": _depth,
    "STENCIL": _stencil,
    "BLEND": _blend,
}
