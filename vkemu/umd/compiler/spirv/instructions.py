"""Translates every instruction of a function but its control flow, through one table of handlers."""

from collections.abc import Sequence

from vkemu.errors import UnsupportedError
from vkemu.umd.compiler.builder import Scalar
from vkemu.umd.compiler.spirv import (
    accesses,
    amplification,
    computations,
    cooperative_matrices,
    images,
    integer_dot,
    ray_queries,
    ray_tracing,
    subgroups,
)
from vkemu.umd.compiler.spirv.built_ins import is_helper
from vkemu.umd.compiler.spirv.module import Op
from vkemu.umd.compiler.spirv.types import Data
from vkemu.umd.compiler.spirv.values import Handler, Values


def translate_instruction(values: Values, op: Op) -> None:
    if op.name not in _HANDLERS:
        raise UnsupportedError(f"Op{op.name}")
    values.builder.precise = "NoContraction" in values.module.decorations.get((op.result, None), ())
    values.builder.wide = bool(op.type) and values.type(op.type).scalar.is_wide
    if (scalars := _HANDLERS[op.name](values, op)) is not None:
        values.define(op, scalars)


def _concatenate(values: Values, op: Op) -> list[Scalar]:
    parts = [values.data(id) for id in op.operands]
    values.builder.spend(sum(len(part.scalars) for part in parts) // 16)
    return values.type(op.type).assembled([scalar for part in parts for scalar in part.scalars])


def _copy(values: Values, op: Op) -> None:
    values.known[op.result], values.types[op.result] = values.anything(op.operands[0]), values.type(op.type)


def _locate(whole: Data, indices: Sequence[int]) -> slice:
    type, start = whole.type, 0
    for index in indices:
        type, before = type.member(index)
        start += before
    return slice(start, start + type.size)


def _extract(values: Values, op: Op) -> list[Scalar]:
    whole = values.data(op.operands[0])
    return whole.scalars[_locate(whole, op.operands[1:])]


def _insert(values: Values, op: Op) -> list[Scalar]:
    whole = values.data(op.operands[1])
    scalars = list(whole.scalars)
    scalars[_locate(whole, op.operands[2:])] = values.data(op.operands[0]).scalars
    return scalars


def _shuffle(values: Values, op: Op) -> list[Scalar]:
    both = values.data(op.operands[0]).scalars + values.data(op.operands[1]).scalars
    return [both[0 if index == 0xFFFFFFFF else index] for index in op.operands[2:]]


def _select(values: Values, op: Op) -> list[Scalar]:
    condition, if_true, if_false = map(values.data, op.operands)
    if condition.type.scalar.kind != "bool" or not if_true.type.matches(if_false.type):
        raise ValueError(f"it chooses between a {if_true.type} and a {if_false.type} by a {condition.type}")
    conditions = condition.scalars * (len(if_true.scalars) if len(condition.scalars) == 1 else 1)
    return [values.builder.select(*each) for each in zip(conditions, if_true.scalars, if_false.scalars, strict=True)]


def _extract_dynamic(values: Values, op: Op) -> list[Scalar]:
    b, (chosen, *others) = values.builder, values.data(op.operands[0]).scalars
    for position, scalar in enumerate(others, 1):
        chosen = b.select(b.ieq(values.word(op.operands[1]), position), scalar, chosen)
    return [chosen]


def _insert_dynamic(values: Values, op: Op) -> list[Scalar]:
    b, new, index = values.builder, values.scalar(op.operands[1]), values.word(op.operands[2])
    return [
        b.select(b.ieq(index, position), new, old) for position, old in enumerate(values.data(op.operands[0]).scalars)
    ]


def _note_line(values: Values, op: Op) -> None:
    values.builder.line = values.module.sources.line(*op.operands[:2]) if op.name == "Line" else None


def _demote(values: Values, op: Op) -> None:
    if values.builder.shader.stage.name != "FRAGMENT":
        raise ValueError("only a fragment shader can discard")
    values.builder.emit("discard")


_HANDLERS: dict[str, Handler] = {
    **accesses.HANDLERS,
    **amplification.HANDLERS,
    **computations.HANDLERS,
    **cooperative_matrices.HANDLERS,
    **images.HANDLERS,
    **integer_dot.HANDLERS,
    **ray_queries.HANDLERS,
    **ray_tracing.HANDLERS,
    **subgroups.HANDLERS,
    "CompositeConstruct": _concatenate,
    "CopyLogical": _concatenate,
    "SampledImage": _concatenate,
    "CopyObject": _copy,
    "ExpectKHR": _copy,
    "AssumeTrueKHR": lambda values, op: None,
    "CompositeExtract": _extract,
    "CompositeInsert": _insert,
    "VectorShuffle": _shuffle,
    "Select": _select,
    "VectorExtractDynamic": _extract_dynamic,
    "VectorInsertDynamic": _insert_dynamic,
    "Undef": lambda values, op: values.type(op.type).zeros(),
    "Line": _note_line,
    "NoLine": _note_line,
    "DemoteToHelperInvocation": _demote,
    "IsHelperInvocationEXT": lambda values, op: [is_helper(values.builder)],
    "LoopMerge": lambda values, op: None,  # The order of the blocks has already taken these two into account.
    "SelectionMerge": lambda values, op: None,
}
