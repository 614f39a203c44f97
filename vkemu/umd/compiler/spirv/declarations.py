"""Translates a module's types, constants and global variables."""

from collections.abc import Mapping

import numpy as np

from vkemu.errors import InputError, UnsupportedError
from vkemu.hw.spec.binary import Stage
from vkemu.umd.compiler.builder import Pair, Scalar, from_words
from vkemu.umd.compiler.ir import TRUE, ZERO
from vkemu.umd.compiler.spirv.cooperative_matrices import matrix_type
from vkemu.umd.compiler.spirv.instructions import translate_instruction
from vkemu.umd.compiler.spirv.module import Op, enumerant
from vkemu.umd.compiler.spirv.types import MAX_SCALARS, Data, ImageTraits, Type
from vkemu.umd.compiler.spirv.values import PRIVATE, Values

MAX_TYPE_DEPTH = 64
Specialization = Mapping[int, int | float | bytes]  # Bytes are the constant's own, as Vulkan passes them.


def declare(values: Values, op: Op, specialization: Specialization) -> None:
    if op.name == "TypeForwardPointer":
        values.known[op.operands[0]] = Type("pointer", bits=64, storage=enumerant("StorageClass", op.operands[1]))
    elif op.name == "TypePointer" and op.result in values.known:  # Structs may already refer to it.
        values.type(op.result).children = (values.type(op.operands[1]),)
        values.type(op.result).decorations = values.module.decorations[op.result, None]
    elif op.name.startswith("Type"):
        values.known[op.result] = type = _make_type(values, op)
        if type.depth > MAX_TYPE_DEPTH:
            raise UnsupportedError(f"types nested more than {MAX_TYPE_DEPTH} deep")
    elif op.name == "Variable":
        values.unallocated[op.result] = op
        # An initialiser runs first, and private storage outlives any call: neither can wait for the first use.
        storage = enumerant("StorageClass", op.operands[0])
        # A fragment shader may read what the vertex shader only declares.
        is_varying = (storage, values.builder.shader.stage) == ("Output", Stage.VERTEX) and _has_location(values, op)
        is_early = storage in PRIVATE or is_varying or len(op.operands) > 1
        if is_early and op.result in values.usage.mentioned and op.result not in values.usage.sources:
            values.pointer(op.result)
    elif op.name == "SpecConstantOp":
        translate_instruction(
            values, op._replace(name=enumerant("Op", op.operands[0]).split()[0], operands=op.operands[1:])
        )
    elif op.name.endswith("ConstantComposite") and (type := values.type(op.type)).size > MAX_SCALARS:
        # It is too large to compute with, but it may fill a table.
        values.known[op.result] = data = Data(type, _make_constant(values, op, None))
        if len(data.scalars) != type.size:
            raise ValueError(f"it does not give a {type}")
    else:
        identifier = values.module.decorations[op.result, None].get("SpecId")
        values.define(op, _make_constant(values, op, specialization.get(identifier[0]) if identifier else None))


def _has_location(values: Values, variable: Op) -> bool:
    members = values.type(variable.type).element.member_decorations
    return any("Location" in each for each in (values.module.decorations[variable.result, None], *members))


def _make_type(values: Values, op: Op) -> Type:
    operands, decorations = op.operands, values.module.decorations[op.result, None]
    match op.name.removeprefix("Type"):
        case "Void" | "Function":
            return Type("void")
        case "Bool" | "Sampler" as name:
            return Type(name.lower())
        case "Int" | "Float" as name:
            if operands[0] not in (8, 16, 32, 64)[name == "Float" :]:
                raise ValueError(f"no {name.lower()} has {operands[0]} bits")
            return Type("float" if name == "Float" else "int" if operands[1] else "uint", bits=operands[0])
        case "Vector" | "Matrix" as name:
            element = values.type(operands[0])
            if not 2 <= operands[1] <= 4 or element.depth != (1 if name == "Vector" else 2) or not element.size:
                raise ValueError(f"there is no {name.lower()} of {operands[1]} {element}")
            return Type(name.lower(), (element,), operands[1])
        case "CooperativeMatrixKHR":
            return matrix_type(values, op)
        case "Array" | "RuntimeArray":
            length = values.constant(operands[1]) if op.name == "TypeArray" else 0
            return Type("array", (values.type(operands[0]),), length, decorations=decorations)
        case "Struct":
            members = tuple(values.module.decorations[op.result, index] for index in range(len(operands)))
            return Type(
                "struct",
                tuple(map(values.type, operands)),
                len(operands),
                decorations=decorations,
                member_decorations=members,
            )
        case "Pointer":
            storage = enumerant("StorageClass", operands[0])
            return Type("pointer", (values.type(operands[1]),), bits=64, storage=storage, decorations=decorations)
        case "Image":
            dimension = enumerant("Dim", operands[1])
            if dimension not in ("1D", "2D", "3D", "Cube", "Buffer", "SubpassData"):
                raise UnsupportedError(f"{dimension} images")
            arrayed, multisampled, texels = bool(operands[3]), bool(operands[4]), values.type(operands[0]).kind
            return Type("image", image=ImageTraits(dimension, arrayed, operands[5] == 2, multisampled, texels))
        case "AccelerationStructureKHR":
            return Type("structure", bits=64)
        case "RayQueryKHR":
            return Type("ray_query")
        case "SampledImage":
            return Type("sampled_image", image=values.type(operands[0]).image)
    raise UnsupportedError(f"Op{op.name}")


def _make_constant(values: Values, op: Op, given: float | bytes | None) -> list[Scalar]:
    type = values.type(op.type)
    match op.name.removeprefix("Spec"):
        case "Constant":
            literal = op.operands[0] | (op.operands[1] << 32 if type.is_wide else 0)
            return [
                from_words(
                    Pair.of((literal if given is None else _bits(given, type)) & (1 << type.bits) - 1)[: type.words]
                )
            ]
        case "ConstantTrue" | "ConstantFalse" as name:
            if given is None:
                return [TRUE if name == "ConstantTrue" else ZERO]
            is_true = any(given) if isinstance(given, bytes) else given
            return [TRUE if is_true else ZERO]
        case "ConstantComposite":
            values.builder.spend(sum(len(values.data(id).scalars) for id in op.operands) // 32)
            return type.assembled([scalar for id in op.operands for scalar in values.data(id).scalars])
        case "ConstantNull" | "Undef":
            return type.zeros()
    raise UnsupportedError(f"Op{op.name}")


def _bits(given: float | bytes, type: Type) -> int:
    """A Python number is converted to the constant's own type."""
    if isinstance(given, bytes):
        return int.from_bytes(given, "little")
    if type.kind == "float":
        with np.errstate(over="ignore"):
            return int.from_bytes(np.array(given, f"<f{type.bits // 8}").tobytes(), "little")
    if not isinstance(given, int):
        raise InputError(f"a specialisation constant of type {type} cannot be {given}")
    return given
