"""Checks fixed-function state, for pipelines and for the commands that set it."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from typing import Any, TypeVar

from vkemu.api.base import instance, items, listed, member, real_number, switch, whole_number
from vkemu.api.formats import format_features
from vkemu.api.shading_rates import checked_rate
from vkemu.errors import ValidationError
from vkemu.umd.pipeline_state import (
    Blend,
    DepthBias,
    DepthTest,
    RenderingFormats,
    Setting,
    StencilTest,
    VertexAttribute,
    VertexBinding,
)
from vkemu.umd.vk import CompareOp, CullMode, FormatFeature, FrontFace, PrimitiveTopology, StencilOp
from vkemu.umd.vk import DynamicState as Dynamic

MAX_STRIDE = 0xFFFF
_CALL = "create_graphics_pipeline"
State = TypeVar("State")


def _bias(call: str, value: Any) -> DepthBias:
    numbers = vars(instance(call, "depth_bias", value, DepthBias))
    return DepthBias(**{name: real_number(call, name, number) for name, number in numbers.items()})


def _reals(call: str, name: str, value: Any, count: int, *limits: float) -> tuple[float, ...]:
    return tuple(real_number(call, f"each of {name}", each, *limits) for each in items(call, name, value, count))


def _stencil_ops(call: str, value: Any) -> tuple[object, ...]:
    return member(call, CompareOp, value[0]), *(member(call, StencilOp, each) for each in value[1:])


_CHECKS: dict[Dynamic, Callable[[str, Any], object]] = {  # The other settings are switches.
    Dynamic.PRIMITIVE_TOPOLOGY: lambda call, value: member(call, PrimitiveTopology, value),
    Dynamic.VERTEX_INPUT_BINDING_STRIDE: lambda call, value: whole_number(call, "a stride", value, 0, MAX_STRIDE),
    Dynamic.CULL_MODE: lambda call, value: member(call, CullMode, value),
    Dynamic.FRONT_FACE: lambda call, value: member(call, FrontFace, value),
    Dynamic.LINE_WIDTH: lambda call, value: real_number(call, "the line width", value, 0),
    Dynamic.DEPTH_BIAS: _bias,
    Dynamic.DEPTH_COMPARE_OP: lambda call, value: member(call, CompareOp, value),
    Dynamic.DEPTH_BOUNDS: lambda call, value: _reals(call, "depth_bounds", value, 2, 0, 1),
    Dynamic.STENCIL_OP: _stencil_ops,
    Dynamic.STENCIL_REFERENCE: lambda call, value: whole_number(call, "a stencil reference", value),
    Dynamic.STENCIL_COMPARE_MASK: lambda call, value: whole_number(call, "a stencil compare mask", value),
    Dynamic.STENCIL_WRITE_MASK: lambda call, value: whole_number(call, "a stencil write mask", value),
    Dynamic.BLEND_CONSTANTS: lambda call, value: _reals(call, "blend_constants", value, 4),
    Dynamic.FRAGMENT_SHADING_RATE: checked_rate,
}


def checked_setting(call: str, state: Dynamic, value: object) -> object:
    return _CHECKS[state](call, value) if state in _CHECKS else switch(call, state.name.lower(), value)


def depth_stencil_settings(
    depth_test: DepthTest | None,
    depth_bounds: Sequence[float] | None,
    stencil_test: StencilTest | Sequence[StencilTest] | None,
) -> Iterator[tuple[Setting, object]]:
    """Unchecked. A test that is off has its defaults, which apply if it is turned on dynamically."""
    depth = DepthTest() if depth_test is None else instance(_CALL, "depth_test", depth_test, DepthTest)
    yield (Dynamic.DEPTH_TEST_ENABLE, 0), depth_test is not None
    yield (Dynamic.DEPTH_WRITE_ENABLE, 0), depth.write
    yield (Dynamic.DEPTH_COMPARE_OP, 0), depth.compare_op
    yield (Dynamic.DEPTH_BOUNDS_TEST_ENABLE, 0), depth_bounds is not None
    yield (Dynamic.DEPTH_BOUNDS, 0), (0.0, 1.0) if depth_bounds is None else depth_bounds
    yield (Dynamic.STENCIL_TEST_ENABLE, 0), stencil_test is not None
    both = StencilTest() if stencil_test is None else stencil_test
    for face, given in enumerate(items(_CALL, "stencil_test", both, 2) if isinstance(both, Sequence) else [both] * 2):
        test = instance(_CALL, "stencil_test", given, StencilTest)
        yield (Dynamic.STENCIL_OP, face), (test.compare_op, test.fail_op, test.depth_fail_op, test.pass_op)
        yield (Dynamic.STENCIL_REFERENCE, face), test.reference
        yield (Dynamic.STENCIL_COMPARE_MASK, face), test.compare_mask
        yield (Dynamic.STENCIL_WRITE_MASK, face), test.write_mask


def checked_bindings(bindings: Sequence[VertexBinding]) -> list[VertexBinding]:
    return [
        _with_enums(
            each, attributes=list(map(_with_enums, listed(_CALL, "attributes", each.attributes, VertexAttribute)))
        )
        for each in listed(_CALL, "vertex_bindings", bindings, VertexBinding)
    ]


def checked_blends(blend: Blend | Sequence[Blend] | None, formats: RenderingFormats) -> list[Blend]:
    """One for each slot. Formats that cannot be blended take fragments as they are."""
    count = len(formats.colors)
    given = blend if isinstance(blend, Sequence) else [Blend(enable=False) if blend is None else blend] * count
    if len(given) != count:
        raise ValidationError(f"{_CALL}: blend has {len(given)} states, for {count} colour attachments. Give one each.")
    blends = []
    for format, each in zip(formats.colors, given, strict=True):
        state = _with_enums(instance(_CALL, "blend", each, Blend))
        can_blend = format is not None and FormatFeature.COLOR_ATTACHMENT_BLEND in format_features(format).image
        enable, write_mask = switch(_CALL, "enable", state.enable) and can_blend, state.write_mask
        blends.append(
            dataclasses.replace(state, enable=enable, write_mask=write_mask if format else type(write_mask)(0))
        )
    return blends


def _with_enums(state: State, **changes: object) -> State:
    """Turns Vulkan's plain numbers into its enums."""
    record: Any = state
    for field in dataclasses.fields(record):
        if isinstance(field.type, type) and issubclass(field.type, Enum):
            changes[field.name] = member(_CALL, field.type, getattr(state, field.name))
    changed: State = dataclasses.replace(record, **changes)
    return changed
