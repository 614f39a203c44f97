"""The built-ins and the storage classes that only the shaders of a ray tracing pipeline have."""

from collections.abc import Callable
from dataclasses import dataclass

from vkemu.errors import UnsupportedError
from vkemu.hw.spec.immediates import Slot, System
from vkemu.hw.spec.rays import MAX_ATTRIBUTE_BYTES, MAX_PAYLOAD_WORDS
from vkemu.hw.spec.stages import RAY_STAGES, Stage
from vkemu.umd.compiler.builder import Builder, Pair, Scalar
from vkemu.umd.compiler.ir import ZERO, Constant
from vkemu.umd.compiler.spirv.layouts import IN_WORDS
from vkemu.umd.compiler.spirv.memory import MemoryPointer
from vkemu.umd.compiler.spirv.pointers import CellPointer, Pointer
from vkemu.umd.compiler.spirv.ray_records import Record, locate
from vkemu.umd.compiler.spirv.types import Type

OUTGOING = "RayPayloadKHR", "CallableDataKHR"  # These are private until a call copies them to the payload registers.
_HITS = {Stage.ANY_HIT: "candidate", Stage.INTERSECTION: "candidate", Stage.CLOSEST_HIT: "committed"}
_OF_THE_RAY = {
    "WorldRayOriginKHR": "origin",
    "WorldRayDirectionKHR": "direction",
    "RayTminKHR": "t_min",
    "RayTmaxKHR": "committed.t",
    "IncomingRayFlagsKHR": "flags",
}
_OF_THE_HIT = {
    "PrimitiveId": "primitive",
    "RayGeometryIndexKHR": "geometry",
    "InstanceId": "instance.index",
    "InstanceCustomIndexKHR": "instance.custom_index",
    "HitKindKHR": "kind",
    "ObjectRayOriginKHR": "object.origin",
    "ObjectRayDirectionKHR": "object.direction",
    "ObjectToWorldKHR": "object_to_world",
    "WorldToObjectKHR": "world_to_object",
}


@dataclass(frozen=True)
class _BuiltIn(Pointer):
    """It is read where it is used, and so takes no register across a call."""

    read: Callable[[Record], list[Scalar]]

    def load(self, builder: Builder) -> list[Scalar]:
        return self.read(Record(builder, "ray"))

    def step(self, builder: Builder, index: Scalar) -> Pointer:
        whole = CellPointer.fresh(builder, self.type)
        whole.store(builder, self.load(builder))
        return whole.step(builder, index)


def ray_built_in(stage: Stage, name: str, type: Type) -> Pointer | None:
    if name == "LaunchIdKHR":
        return _BuiltIn(type, lambda ray: [ray.builder.input(immediate=Slot.LAUNCH_ID + axis) for axis in range(3)])
    if name == "LaunchSizeKHR":
        sizes = range(System.GROUP_COUNT_X, System.GROUP_COUNT_Z + 1)
        return _BuiltIn(type, lambda ray: [ray.builder.load_system(immediate=each) for each in sizes])
    if (name, stage) == ("RayTmaxKHR", Stage.ANY_HIT):
        return _BuiltIn(type, lambda ray: ray.load("candidate.t"))
    has_ray = stage in _HITS or stage is Stage.MISS
    if name == "CullMaskKHR" and has_ray:
        return _BuiltIn(type, lambda ray: [ray.builder.and_(ray.word("cull_mask"), 0xFF)])
    if name in _OF_THE_RAY and has_ray:
        return _BuiltIn(type, lambda ray: ray.load(_OF_THE_RAY[name]))
    if name in _OF_THE_HIT and stage in _HITS:
        return _BuiltIn(type, lambda ray: ray.describe(_HITS[stage], _OF_THE_HIT[name]))
    return None


def payload_registers(builder: Builder, type: Type, *, is_ray: bool) -> MemoryPointer:
    if type.words > MAX_PAYLOAD_WORDS:
        raise UnsupportedError(f"payloads and callable data of more than {MAX_PAYLOAD_WORDS} words")
    interface = builder.shader.interface
    if is_ray:
        interface.payload_bytes = max(interface.payload_bytes, type.tight_bytes)
    builder.shader.payload_words = max(builder.shader.payload_words, type.words)
    return MemoryPointer(type, "payload", ZERO, IN_WORDS)


def allocate(builder: Builder, storage: str, type: Type) -> Pointer | None:
    stage = builder.shader.stage
    if storage in ("IncomingRayPayloadKHR", "IncomingCallableDataKHR") and stage in RAY_STAGES:
        return payload_registers(builder, type, is_ray=storage == "IncomingRayPayloadKHR")
    if storage == "HitAttributeKHR" and stage in _HITS:
        if type.tight_bytes > MAX_ATTRIBUTE_BYTES or type.words > MAX_ATTRIBUTE_BYTES:
            raise UnsupportedError(f"hit attributes of more than {MAX_ATTRIBUTE_BYTES} bytes")
        interface = builder.shader.interface
        interface.attribute_bytes = max(interface.attribute_bytes, type.tight_bytes)
        return MemoryPointer(type, "ray", Constant(4 * locate(f"{_HITS[stage]}.attributes").start), IN_WORDS)
    if storage == "ShaderRecordBufferKHR" and stage in RAY_STAGES:
        with builder.at_entry():
            parts = [builder.emit("input", results=1, immediate=Slot.SHADER_RECORD + at, ordered=True) for at in (0, 1)]
        return MemoryPointer(type, "global", Pair(*parts[0], *parts[1]), is_constant=True)
    return None
