"""Gives each global variable its storage, when the entry point first uses it."""

from collections.abc import Iterator

from vkemu.errors import UnsupportedError
from vkemu.hw.spec.binary import Stage
from vkemu.hw.spec.isa import Slot
from vkemu.hw.spec.limits import MAX_LOCATIONS
from vkemu.umd.compiler.builder import Builder
from vkemu.umd.compiler.interface import Resource
from vkemu.umd.compiler.spirv.module import enumerant
from vkemu.umd.compiler.spirv.pointers import (
    BlockPointer,
    Cell,
    CellPointer,
    DescriptorPointer,
    Pointer,
    scalar_offsets,
)
from vkemu.umd.compiler.spirv.types import MAX_SCALARS, SCALARS, Decorations, Type
from vkemu.umd.vk import DescriptorType

_BUILT_INS: dict[tuple[Stage, str], dict[str, int | None]] = {
    (Stage.VERTEX, "Input"): {"VertexIndex": Slot.VERTEX_INDEX, "InstanceIndex": Slot.INSTANCE_INDEX},
    # gl_PerVertex declares the last three whether or not they are used. Point size does nothing to
    # triangles, and a shader that uses the distances declares a capability that is refused.
    (Stage.VERTEX, "Output"): {
        "Position": Slot.POSITION,
        "PointSize": None,
        "ClipDistance": None,
        "CullDistance": None,
    },
    (Stage.FRAGMENT, "Input"): {"FragCoord": Slot.POSITION, "FrontFacing": Slot.FRONT_FACING},
    (Stage.FRAGMENT, "Output"): {"FragDepth": Slot.DEPTH},
}
_OPAQUE_TYPES = {
    "sampled_image": DescriptorType.COMBINED_IMAGE_SAMPLER,
    "image": DescriptorType.SAMPLED_IMAGE,
    "sampler": DescriptorType.SAMPLER,
}


def limited(type: Type) -> Type:
    if type.size > MAX_SCALARS:
        raise UnsupportedError(f"values and variables of more than {MAX_SCALARS} scalars")
    return type


class Variables:
    def __init__(self, builder: Builder) -> None:
        self._builder, self._interface = builder, builder.shader.interface
        self._exports: dict[int, int] = {}  # For each output slot, the variable that holds it.

    def local(self, type: Type) -> CellPointer:
        return CellPointer(
            type, [Cell("get", variable) for variable in self._builder.new_variables(limited(type).size)]
        )

    def allocate(self, name: str, storage: str, type: Type, decorations: Decorations) -> Pointer:
        if storage == "Private":
            return self.local(type)
        if storage == "PushConstant":
            self._interface.push_constant_size = max(scalar_offsets(limited(type)), default=-4) + 4
            return BlockPointer(type, None)
        if storage in ("Uniform", "UniformConstant", "StorageBuffer"):
            return self._resource(name, storage, type, decorations)
        if storage not in ("Input", "Output"):
            raise UnsupportedError(f"variables in {storage} storage")
        slots = list(self._slots(storage, limited(type), decorations, [decorations.get("Location", (-1,))[0]]))
        if storage == "Input":
            return CellPointer(type, [Cell("input", slot) for slot in slots if slot is not None])
        pointer = self.local(type)
        self._exports |= {
            slot: cell.number for slot, cell in zip(slots, pointer.cells, strict=True) if slot is not None
        }
        return pointer

    def export_outputs(self) -> None:
        for slot, variable in sorted(self._exports.items()):
            self._builder.emit("export", self._builder.get(variable), immediate=slot)

    def _resource(self, name: str, storage: str, type: Type, decorations: Decorations) -> Pointer:
        element, count = (type.element, type.length) if type.kind == "array" else (type, 1)
        if not count:
            raise UnsupportedError("runtime arrays of descriptors")
        if element.kind == "struct":
            is_storage = storage == "StorageBuffer" or "BufferBlock" in element.decorations
            kind = DescriptorType.STORAGE_BUFFER if is_storage else DescriptorType.UNIFORM_BUFFER
        elif element.kind in _OPAQUE_TYPES:
            kind = _OPAQUE_TYPES[element.kind]
        else:
            raise ValueError(f"the resource {name!r} is a {element.kind}")
        if not (decorations.get("DescriptorSet") and decorations.get("Binding")):
            raise ValueError(f"the resource {name!r} has no set and binding")
        resources = self._interface.resources
        resources.append(Resource(name, decorations["DescriptorSet"][0], decorations["Binding"][0], kind, count))
        return DescriptorPointer(type, len(resources) - 1)

    def _slots(self, storage: str, type: Type, decorations: Decorations, location: list[int]) -> Iterator[int | None]:
        """The slot of each scalar. `location` holds the next free location, and is moved on."""
        if "BuiltIn" in decorations:
            name, known = (
                enumerant("BuiltIn", decorations["BuiltIn"][0]),
                _BUILT_INS[self._builder.shader.stage, storage],
            )
            if name not in known:
                raise UnsupportedError(f"the built-in {name}")
            first = known[name]
            if first is not None and type.size != (4 if first == Slot.POSITION else 1):
                raise ValueError(f"the built-in {name} has the wrong type")
            yield from (None if first is None else first + index for index in range(type.size))
        elif type.kind == "struct":
            for member, own in zip(type.children, type.member_decorations, strict=True):
                location[0] = own.get("Location", location)[0]
                yield from self._slots(storage, member, {**decorations, **own}, location)
        elif type.kind in ("array", "matrix"):
            for _ in range(type.length if type.size else 0):
                yield from self._slots(storage, type.element, decorations, location)
        else:
            yield from self._claim(storage, type, decorations, location[0])
            location[0] += 1

    def _claim(self, storage: str, type: Type, decorations: Decorations, location: int) -> range:
        component = decorations.get("Component", (0,))[0]
        scalar = type.element if type.kind == "vector" else type
        if not 0 <= location < MAX_LOCATIONS or component + type.size > 4 or scalar.kind not in SCALARS:
            raise ValueError(f"an {storage.lower()} has no place among the {MAX_LOCATIONS} locations")
        if decorations.get("Index", (0,))[0]:
            raise UnsupportedError("dual-source blending")
        (self._interface.inputs if storage == "Input" else self._interface.outputs)[location] = scalar.kind
        if storage == "Input" and "Flat" in decorations:
            self._interface.flat.add(location)
        if storage == "Input" and "NoPerspective" in decorations:
            self._interface.no_perspective.add(location)
        return range(4 * location + component, 4 * location + component + type.size)
