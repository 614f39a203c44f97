"""SPV_KHR_ray_query. A query is a ray's record in scratch memory, and the shader drives the traversal unit itself."""

from functools import partial

from vkemu.hw.spec.immediates import Traversal
from vkemu.hw.spec.rays import FRONT_FACE, Found, Progress
from vkemu.umd.compiler.builder import Pair, Scalar, words
from vkemu.umd.compiler.spirv.memory import MemoryPointer
from vkemu.umd.compiler.spirv.module import Op
from vkemu.umd.compiler.spirv.ray_records import Record
from vkemu.umd.compiler.spirv.values import Handler, Values

_OF_THE_RAY = {"RayTMin": "t_min", "RayFlags": "flags", "WorldRayOrigin": "origin", "WorldRayDirection": "direction"}
_OF_A_HIT = {
    "T": "t",
    "InstanceCustomIndex": "instance.custom_index",
    "InstanceId": "instance.index",
    "InstanceShaderBindingTableRecordOffset": "instance.table_offset",
    "GeometryIndex": "geometry",
    "PrimitiveIndex": "primitive",
    "ObjectRayOrigin": "object.origin",
    "ObjectRayDirection": "object.direction",
    "ObjectToWorld": "object_to_world",
    "WorldToObject": "world_to_object",
}


def _query(values: Values, op: Op) -> Record:
    pointer = values.pointer(op.operands[0])
    if not isinstance(pointer, MemoryPointer) or (pointer.type.kind, pointer.space) != ("ray_query", "scratch"):
        raise ValueError(f"%{op.operands[0]} does not point to a ray query")
    return Record(values.builder, "scratch", values.builder.shr(pointer.offset, 2))


def _hit(values: Values, op: Op) -> str:
    return "committed" if values.constant(op.operands[1]) else "candidate"


def _generate(values: Values, op: Op) -> None:
    query = _query(values, op)
    query.store("candidate.t", values.word(op.operands[1]))
    query.commit(0)


def _type(values: Values, op: Op) -> list[Scalar]:
    """A candidate's types count from the triangle."""
    hit = _hit(values, op)
    first = Found.TRIANGLE if hit == "candidate" else 0
    return [values.builder.isub(_query(values, op).word(f"{hit}.found"), int(first))]


def _of_the_ray(path: str, values: Values, op: Op) -> list[Scalar]:
    return _query(values, op).load(path)


def _of_a_hit(what: str, values: Values, op: Op) -> list[Scalar]:
    return _query(values, op).describe(_hit(values, op), what)


def _as_structure(values: Values, op: Op) -> list[Scalar]:
    return [Pair(*(word for each in values.data(op.operands[0]).scalars for word in words(each)))]


_QUERIES: dict[str, Handler] = {
    "Initialize": lambda values, op: _query(values, op).begin([values.data(id).scalars for id in op.operands[1:]]),
    "Proceed": lambda values, op: [values.builder.ine(_query(values, op).traverse(Traversal.QUERY), Found.NOTHING)],
    "Terminate": lambda values, op: _query(values, op).store("progress", Progress.DONE),
    "ConfirmIntersection": lambda values, op: _query(values, op).commit(2),
    "GenerateIntersection": _generate,
    "GetIntersectionType": _type,
    "GetIntersectionBarycentrics": lambda values, op: _query(values, op).load(f"{_hit(values, op)}.attributes", 2),
    "GetIntersectionFrontFace": lambda values, op: [values.builder.ieq(*_of_a_hit("kind", values, op), FRONT_FACE)],
    "GetIntersectionCandidateAABBOpaque": lambda values, op: [
        values.builder.ine(_query(values, op).word("candidate.is_opaque"), 0)
    ],
    **{f"Get{name}": partial(_of_the_ray, path) for name, path in _OF_THE_RAY.items()},
    **{f"GetIntersection{name}": partial(_of_a_hit, what) for name, what in _OF_A_HIT.items()},
}
HANDLERS: dict[str, Handler] = {
    "ConvertUToAccelerationStructureKHR": _as_structure,
    **{f"RayQuery{name}KHR": handler for name, handler in _QUERIES.items()},
}
