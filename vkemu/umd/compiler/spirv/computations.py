"""Applies the recipes of `arithmetic` and `glsl_std`: checks and widens the operands, and narrows the result."""

import re
from collections.abc import Sequence

from vkemu.errors import UnsupportedError
from vkemu.umd.compiler.builder import Scalar
from vkemu.umd.compiler.spirv import arithmetic, bit_recipes, glsl_std, numbers
from vkemu.umd.compiler.spirv.interpolants import interpolate
from vkemu.umd.compiler.spirv.module import Op, enumerant
from vkemu.umd.compiler.spirv.types import Data, Type
from vkemu.umd.compiler.spirv.values import Handler, Values

_CORE = arithmetic.BY_COMPONENT | bit_recipes.BY_COMPONENT, arithmetic.WHOLE | bit_recipes.WHOLE
_GLSL = glsl_std.BY_COMPONENT | bit_recipes.GLSL_BY_COMPONENT, glsl_std.WHOLE | bit_recipes.GLSL_WHOLE
_TAKES_INTEGERS = re.compile(r"[ISU][A-Z]|Shift|Bit|Not$|Find|Unpack(?!Double)|PackDouble|Convert[SU]ToF")
_TAKES_BOOLEANS = re.compile(r"Logical|Any$|All$")
_IS_SIGNED = re.compile(r"S[A-Z]|ShiftRightArithmetic|FindSMsb|Ldexp|Convert(SToF|FToS)")
_GIVES_BOOLEANS = re.compile(r".*(Equal|Than)$|Is[A-Z]")
_MIXES_TYPES = re.compile(
    r"Shift|BitField|BitCount|Find|Ldexp|Refract|Frexp|Modf|.*[pP]ack|.*Convert|.*(Carry|Borrow|Extended)$"
)
_ROUND_TOWARDS_ZERO = (1,)


def _class_of(type: Type) -> tuple[str, int]:
    return type.scalar.kind.replace("uint", "int"), type.scalar.bits


def _check_types(name: str, operands: Sequence[Data], result: Type) -> None:
    wanted = "int" if _TAKES_INTEGERS.match(name) else "bool" if _TAKES_BOOLEANS.match(name) else "float"
    first = _class_of(operands[0].type)
    if first[0] != wanted:
        raise ValueError(f"it works on {wanted}s, not on a {operands[0].type}")
    if name.startswith(("Ldexp", "Shift")) and _class_of(operands[1].type)[0] != "int":
        raise ValueError(f"its second operand is a {operands[1].type}, not an int")
    if _MIXES_TYPES.match(name):
        return
    if other := next((each.type for each in operands if _class_of(each.type) != first), None):
        raise ValueError(f"it mixes a {operands[0].type} with a {other}")
    if _class_of(result) != (("bool", 32) if _GIVES_BOOLEANS.match(name) else first):
        raise ValueError(f"it cannot make a {result} from a {operands[0].type}")


def _apply(values: Values, name: str, ids: Sequence[int], result: Type, *, is_glsl: bool) -> list[Scalar]:
    b, (by_component, whole), signed = values.builder, _GLSL if is_glsl else _CORE, bool(_IS_SIGNED.match(name))
    if name not in by_component and name not in whole:
        raise UnsupportedError(f"GLSL.std.450's {name}")
    operands = [values.data(id) for id in ids]
    _check_types(name, operands, result)
    operands = [
        Data(type, [numbers.widen(b, x, type.scalar, signed=signed) for x in scalars]) for type, scalars in operands
    ]
    if name in whole:
        scalars = whole[name](b, *operands)
    else:
        spread = [each.scalars * len(result.leaves) if len(each.scalars) == 1 else each.scalars for each in operands]
        scalars = [by_component[name](b, *column) for column in zip(*spread, strict=True)]
    if name.startswith(("BitCount", "Find")) and result.scalar.is_wide:
        scalars = list(map(b.pair, scalars))
    return [numbers.narrow(b, x, leaf) for x, leaf in zip(scalars, result.leaves, strict=True)]


def _extended(values: Values, op: Op) -> list[Scalar]:
    instruction_set = values.module.instruction_sets.get(op.operands[0], f"%{op.operands[0]}")
    result = values.type(op.type)
    if instruction_set != "GLSL.std.450":
        raise UnsupportedError(f"the instruction set {instruction_set}")
    name, ids = enumerant(instruction_set, op.operands[1]), op.operands[2:]
    if name.startswith("InterpolateAt"):
        return interpolate(values.builder, name, values.pointer(ids[0]), [values.data(id) for id in ids[1:]])
    if name not in ("Modf", "Frexp"):
        return _apply(values, name, ids, result, is_glsl=True)
    pointer = values.pointer(ids[1])  # These two give their second result through it.
    both = _apply(values, f"{name}Struct", ids[:1], Type("struct", (result, pointer.type), 2), is_glsl=True)
    pointer.store(values.builder, both[result.size :])
    return both[: result.size]


def _convert(values: Values, op: Op) -> list[Scalar]:
    b, data, target = values.builder, values.data(op.operands[0]), values.type(op.type).scalar
    if "Ptr" not in op.name:
        _check_types(op.name, [data], target)
    if values.module.decorations[op.result, None].get("FPRoundingMode") == _ROUND_TOWARDS_ZERO and target.bits == 16:
        return [numbers.half_towards_zero(b, x) for x in data.scalars]
    return [
        numbers.convert(b, x, data.type.scalar, target, signed=bool(_IS_SIGNED.match(op.name))) for x in data.scalars
    ]


def _core(values: Values, op: Op) -> list[Scalar]:
    return _apply(values, op.name, op.operands, values.type(op.type), is_glsl=False)


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys([*_CORE[0], *_CORE[1]], _core),
    **{f"Convert{pair}": _convert for pair in ("FToU", "FToS", "SToF", "UToF", "PtrToU", "UToPtr")},
    **{f"{kind}Convert": _convert for kind in "FSU"},
    "Bitcast": lambda values, op: numbers.bitcast(values.builder, values.data(op.operands[0]), values.type(op.type)),
    "ExtInst": _extended,
}
