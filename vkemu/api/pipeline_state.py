"""Checks the types in a pipeline's fixed-function state, and turns Vulkan's plain numbers into its enums."""

import dataclasses
from enum import Enum
from typing import Any, TypeVar

from vkemu.api.base import brief, instance, listed, member
from vkemu.errors import ValidationError
from vkemu.umd.pipeline_state import Blend, DepthTest, FixedState, VertexAttribute, VertexBinding

_CALL = "create_graphics_pipeline"
State = TypeVar("State")


def checked_state(fixed: FixedState) -> FixedState:
    bindings = [
        _with_enums(
            each, attributes=list(map(_with_enums, listed(_CALL, "attributes", each.attributes, VertexAttribute)))
        )
        for each in listed(_CALL, "vertex_bindings", fixed.vertex_bindings, VertexBinding)
    ]
    depth = (
        None if fixed.depth_test is None else _with_enums(instance(_CALL, "depth_test", fixed.depth_test, DepthTest))
    )
    blends = [_with_enums(instance(_CALL, "blend", each, Blend)) for each in fixed.blends]
    try:
        red, green, blue, alpha = map(float, fixed.blend_constants)
    except (TypeError, ValueError):
        raise ValidationError(
            f"{_CALL}: blend_constants must be four numbers, not {brief(fixed.blend_constants)}."
        ) from None
    return _with_enums(
        fixed, vertex_bindings=bindings, depth_test=depth, blends=blends, blend_constants=(red, green, blue, alpha)
    )


def _with_enums(state: State, **changes: object) -> State:
    record: Any = state
    for field in dataclasses.fields(record):
        if isinstance(field.type, type) and issubclass(field.type, Enum):
            changes[field.name] = member(_CALL, field.type, getattr(state, field.name))
    changed: State = dataclasses.replace(record, **changes)
    return changed
