"""SPIR-V's types, and its values as flat lists of scalars.

A scalar of 8 or 16 bits is a word that holds its bits, with zeros above. One of 64 bits is a pair.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import NamedTuple

from vkemu.errors import UnsupportedError
from vkemu.hw.spec.layout import round_up
from vkemu.hw.spec.rays import RECORD_WORDS
from vkemu.umd.compiler.builder import Pair, Scalar
from vkemu.umd.compiler.ir import ZERO

Decorations = Mapping[str, tuple[int, ...]]
NUMBERS = ("int", "uint", "float")
COOPERATIVE = "cooperative matrix"  # Its constituents are the elements that one lane has.
COMPOSITES = ("vector", "matrix", COOPERATIVE, "array", "struct")
MAX_SCALARS = 1 << 16


class ImageTraits(NamedTuple):
    dimension: str  # 1D, 2D, 3D, Cube, Buffer or SubpassData
    arrayed: bool
    storage: bool
    multisampled: bool
    texels: str  # float, int or uint

    @property
    def name(self) -> str:
        """As GLSL's types end, such as 2DMSArray."""
        return self.dimension + ("MS" if self.multisampled else "") + ("Array" if self.arrayed else "")


@dataclass(eq=False)
class Type:
    """`kind` is in NUMBERS or COMPOSITES, or is bool, pointer, image, sampler, sampled_image, ray_query or void.

    Or it is structure: an acceleration structure, whose value is its address.
    """

    kind: str
    children: tuple[Type, ...] = ()  # A struct's members, or the one type of the elements, pointee or image.
    length: int = 0  # Of a composite. 0 for a runtime array.
    _: KW_ONLY
    bits: int = 32
    decorations: Decorations = field(default_factory=dict)
    member_decorations: tuple[Decorations, ...] = ()
    storage: str = ""  # Of a pointer.
    image: ImageTraits | None = None
    use: str = ""  # Of a cooperative matrix: A, B or accumulator.
    size: int = field(init=False)  # In scalars. An image or a sampler is one, its handle, and so is a pointer.
    words: int = field(init=False)
    depth: int = field(init=False)

    def __post_init__(self) -> None:
        if self.kind in COMPOSITES:
            repeats = 1 if self.kind == "struct" else self.length
            self.size, self.words = (
                repeats * sum(getattr(each, measure) for each in self.children) for measure in ("size", "words")
            )
            self.depth = 1 + max((child.depth for child in self.children), default=0)
        else:
            self.size, self.depth = {"void": 0, "sampled_image": 2}.get(self.kind, 1), 1
            self.words = RECORD_WORDS if self.kind == "ray_query" else self.size * (2 if self.is_wide else 1)

    @property
    def is_wide(self) -> bool:
        return self.bits == 64

    @property
    def element(self) -> Type:
        if not self.children or self.kind == "struct":
            raise ValueError(f"a {self.kind} has no elements")
        return self.children[0]

    @cached_property
    def holds_query(self) -> bool:
        return any(each.holds_query for each in self.children) if self.kind in COMPOSITES else self.kind == "ray_query"

    @cached_property
    def scalar(self) -> Type:
        """What a vector or a matrix is made of; any other type itself."""
        return self.element.scalar if self.kind in ("vector", "matrix", COOPERATIVE) else self

    @cached_property
    def leaves(self) -> list[Type]:
        """The type of each scalar."""
        if self.size > MAX_SCALARS:
            raise UnsupportedError(f"values of more than {MAX_SCALARS} scalars")
        if self.kind not in COMPOSITES or not self.size:
            return [self] * self.size
        return [leaf for child in self.children for leaf in child.leaves] * (
            1 if self.kind == "struct" else self.length
        )

    @cached_property
    def alignment(self) -> int:
        """Of its widest scalar, in bytes."""
        return max((each.alignment for each in self.children), default=1) if self.kind in COMPOSITES else self.bits // 8

    @cached_property
    def tight_offsets(self) -> list[int]:
        """Where a struct's members start if each is just aligned, and then where the last one ends."""
        starts, end = [], 0
        for member in self.children:
            starts.append(round_up(end, member.alignment))
            end = starts[-1] + member.tight_bytes
        return [*starts, end]

    @cached_property
    def tight_bytes(self) -> int:
        if self.kind == "struct":
            return round_up(self.tight_offsets[-1], self.alignment)
        return self.length * self.element.tight_bytes if self.kind in COMPOSITES else self.size * self.bits // 8

    def assembled(self, parts: list[Scalar]) -> list[Scalar]:
        """From its constituents' scalars. A cooperative matrix is made from one, which fills it."""
        return parts * self.length if self.kind == COOPERATIVE else parts

    def zeros(self) -> list[Scalar]:
        return [Pair(ZERO, ZERO) if leaf.is_wide else ZERO for leaf in self.leaves]

    def matches(self, other: Type) -> bool:
        """Whether the two hold the same scalars."""
        return self is other or [(each.kind, each.bits) for each in self.leaves] == [
            (each.kind, each.bits) for each in other.leaves
        ]

    def member(self, index: int, measure: str = "size") -> tuple[Type, int]:
        """A constituent's type, and how many scalars (or words) come before it."""
        if not 0 <= index < self.length:
            raise ValueError(f"a {self.kind} of {self.length} has no constituent {index}")
        if self.kind == "struct":
            return self.children[index], sum(getattr(member, measure) for member in self.children[:index])
        return self.element, index * getattr(self.element, measure)

    def __str__(self) -> str:
        if self.kind in ("vector", "matrix", "array"):
            return f"{self.kind} of {self.length} {self.element}"
        if self.kind == COOPERATIVE:
            return f"{self.kind} of {self.element}"
        return self.kind + (str(self.bits) if self.kind in NUMBERS else "")


class Data(NamedTuple):
    type: Type
    scalars: list[Scalar]

    def columns(self) -> list[list[Scalar]]:
        rows = self.type.element.size
        return [self.scalars[start : start + rows] for start in range(0, len(self.scalars), rows)]
