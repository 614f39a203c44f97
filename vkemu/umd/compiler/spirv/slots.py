"""Where the hardware keeps inputs and outputs: from locations and built-ins to slots."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from vkemu.errors import UnsupportedError
from vkemu.hw.spec.immediates import Slot
from vkemu.hw.spec.limits import MAX_DISTANCES, MAX_LOCATIONS
from vkemu.umd.compiler.spirv.module import enumerant
from vkemu.umd.compiler.spirv.types import NUMBERS, Decorations, Type
from vkemu.umd.compiler.stage_limits import check_distances

BuiltIns = Mapping[str, Sequence[int]]


def run(first: int, count: int) -> range:
    return range(first, first + count)


# Clip distances count up from the first slot, and cull distances down from the last. So a shader finds either kind
# without knowing how many of the other the stage before has.
_CLIP_SLOTS = run(Slot.DISTANCES, MAX_DISTANCES)
DISTANCES: BuiltIns = {"ClipDistance": _CLIP_SLOTS, "CullDistance": _CLIP_SLOTS[::-1]}
OF_A_VERTEX: BuiltIns = {"Position": run(Slot.POSITION, 4), "PointSize": [Slot.POINT_SIZE], **DISTANCES}
TARGETS: BuiltIns = {"Layer": [Slot.LAYER], "ViewportIndex": [Slot.VIEWPORT]}
PRIMITIVE_ID: BuiltIns = {"PrimitiveId": [Slot.PRIMITIVE_ID]}


class Part(NamedTuple):
    """Of a variable: a built-in, or a scalar or a vector that has a location."""

    type: Type
    decorations: Decorations
    built_in: str = ""
    slots: range = range(0)  # The first of each scalar, unless it is a built-in.

    def claim(self, kinds: dict[int, str], *, is_varying: bool = True) -> None:
        """Note the numeric type of its locations."""
        kind = self.type.scalar.kind
        for location in range(self.slots.start // 4, -(-self.slots.stop // 4)):
            is_mixed = is_varying and kinds.get(location, kind) != kind and "float" not in (kind, kinds[location])
            kinds[location] = "integer" if is_mixed else kind

    def slots_among(self, built_ins: BuiltIns) -> Sequence[int]:
        if (slots := built_ins.get(self.built_in)) is None:
            raise UnsupportedError(f"the built-in {self.built_in}")
        if self.built_in in DISTANCES:
            check_distances(self.type.size)
        elif self.type.size != len(slots) and self.built_in != "SampleMask":
            raise ValueError(f"the built-in {self.built_in} has the wrong type")
        return slots


def built_in_of(decorations: Decorations) -> str:
    return enumerant("BuiltIn", decorations["BuiltIn"][0]) if "BuiltIn" in decorations else ""


def parts_of(storage: str, type: Type, decorations: Decorations) -> Iterator[Part]:
    """In the order of the variable's scalars."""
    location = decorations.get("Location", (-1,))[0]

    def walk(type: Type, decorations: Decorations) -> Iterator[Part]:
        nonlocal location
        if name := built_in_of(decorations):
            if type.size != type.words:
                raise ValueError(f"the built-in {name} has the wrong type")
            yield Part(type, decorations, name)
        elif type.kind == "struct":
            for member, own in zip(type.children, type.member_decorations, strict=True):
                location = own.get("Location", (location,))[0]
                yield from walk(member, {**decorations, **own}) if member.size else ()
        elif type.kind in ("array", "matrix"):
            for _ in range(type.length if type.size else 0):
                yield from walk(type.element, decorations)
        else:
            first = 4 * location + decorations.get("Component", (0,))[0]
            if decorations.get("Index", (0,))[0]:  # The second source of blending takes the second target's place.
                if location:
                    raise UnsupportedError("dual-source blending into more than one target")
                first += 4
            end = first + type.words
            if location < 0 or end > 4 * MAX_LOCATIONS or type.scalar.kind not in NUMBERS:
                raise ValueError(f"an {storage.lower()} has no place among the {MAX_LOCATIONS} locations")
            location = -(-end // 4)
            yield Part(type, decorations, slots=range(first, end, type.scalar.words))

    return walk(type, decorations)
