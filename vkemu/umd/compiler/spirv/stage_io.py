"""A shader's inputs and outputs: from locations and built-ins to the hardware's slots."""

from collections.abc import Iterator

from vkemu.errors import UnsupportedError
from vkemu.hw.spec.binary import Stage
from vkemu.hw.spec.immediates import Slot
from vkemu.hw.spec.limits import MAX_LOCATIONS
from vkemu.umd.compiler.builder import Builder, words
from vkemu.umd.compiler.spirv.built_ins import COMPUTED, HelperFlag
from vkemu.umd.compiler.spirv.module import enumerant
from vkemu.umd.compiler.spirv.pointers import Cell, CellPointer, Pointer
from vkemu.umd.compiler.spirv.types import NUMBERS, Decorations, Type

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


class StageIo:
    def __init__(self, builder: Builder) -> None:
        self._builder, self._interface = builder, builder.shader.interface
        self._exports: dict[int, Cell] = {}
        self._next_location = 0

    def allocate(self, storage: str, type: Type, decorations: Decorations) -> Pointer:
        builder, built_in = self._builder, enumerant("BuiltIn", decorations.get("BuiltIn", (-1,))[0])
        if built_in == "HelperInvocation":
            return HelperFlag(type)
        if compute := COMPUTED.get(built_in):
            with builder.at_entry():
                pointer = CellPointer.fresh(builder, type)
                pointer.store(builder, compute(builder))
            return pointer
        if any(leaf.bits < 32 for leaf in type.leaves):
            raise UnsupportedError("the SPIR-V capability StorageInputOutput16")
        self._next_location = decorations.get("Location", (-1,))[0]
        slots = list(self._slots(storage, type, decorations))
        if storage == "Input":
            return CellPointer(
                type, [Cell(slot or 0, leaf, True) for slot, leaf in zip(slots, type.leaves, strict=True)]
            )
        pointer = CellPointer.fresh(builder, type)
        self._exports |= {slot: cell for slot, cell in zip(slots, pointer.cells, strict=True) if slot is not None}
        return pointer

    def export_outputs(self) -> None:
        for slot, cell in sorted(self._exports.items(), key=lambda pair: pair[0]):
            for index, word in enumerate(words(cell.read(self._builder))):
                self._builder.emit("export", word, immediate=slot + index)

    def _slots(self, storage: str, type: Type, decorations: Decorations) -> Iterator[int | None]:
        """The first slot of each scalar."""
        if "BuiltIn" in decorations:
            name = enumerant("BuiltIn", decorations["BuiltIn"][0])
            known = _BUILT_INS.get((self._builder.shader.stage, storage), {})
            if name not in known:
                raise UnsupportedError(f"the built-in {name}")
            first = known[name]
            if first is not None and not type.size == type.words == (4 if first == Slot.POSITION else 1):
                raise ValueError(f"the built-in {name} has the wrong type")
            yield from (None if first is None else first + index for index in range(type.size))
        elif type.kind == "struct":
            for member, own in zip(type.children, type.member_decorations, strict=True):
                self._next_location = own.get("Location", (self._next_location,))[0]
                yield from self._slots(storage, member, {**decorations, **own})
        elif type.kind in ("array", "matrix"):
            for _ in range(type.length if type.size else 0):
                yield from self._slots(storage, type.element, decorations)
        else:
            yield from self._claim(storage, type, decorations)

    def _claim(self, storage: str, type: Type, decorations: Decorations) -> range:
        first = 4 * self._next_location + decorations.get("Component", (0,))[0]
        end = first + type.words
        if first < 0 or end > 4 * MAX_LOCATIONS or type.scalar.kind not in NUMBERS:
            raise ValueError(f"an {storage.lower()} has no place among the {MAX_LOCATIONS} locations")
        if decorations.get("Index", (0,))[0]:
            raise UnsupportedError("dual-source blending")
        self._next_location = -(-end // 4)
        for location in range(first // 4, self._next_location):
            (self._interface.inputs if storage == "Input" else self._interface.outputs)[location] = type.scalar.kind
            if storage == "Input" and "Flat" in decorations:
                self._interface.flat.add(location)
            if storage == "Input" and "NoPerspective" in decorations:
                self._interface.no_perspective.add(location)
        return range(first, end, type.scalar.words)
