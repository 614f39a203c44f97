"""What a shader needs from the pipeline around it, and what it gives."""

from dataclasses import dataclass, field
from typing import NamedTuple

from vkemu.umd.vk import DescriptorType

MAX_DESCRIPTOR_SETS = 8
# User data holds the handle of each descriptor set, and then the push constants.
FIRST_PUSH_CONSTANT_WORD = MAX_DESCRIPTOR_SETS


class Resource(NamedTuple):
    name: str
    set: int
    binding: int
    type: DescriptorType
    elements: int
    written: bool = False
    least_bytes: int = 0  # What a buffer block needs, with no elements in its runtime array.


class Placement(NamedTuple):
    """Where a binding's descriptors are, in bytes from the start of its set."""

    offset: int
    stride: int
    elements: int


@dataclass
class Interface:
    """Only what the entry point uses. Locations map to their numeric type: float, int or uint."""

    resources: list[Resource] = field(default_factory=list)
    push_constant_size: int = 0
    inputs: dict[int, str] = field(default_factory=dict)
    outputs: dict[int, str] = field(default_factory=dict)
    flat: set[int] = field(default_factory=set)
    no_perspective: set[int] = field(default_factory=set)
    early_tests: bool = False
    per_sample: bool = False
    dual_source: bool = False  # Output location 1 is the second source of target 0's blending.
    clip_distances: int = 0  # How many it writes. Clip distance i is in slot `distance<i>`,
    cull_distances: int = 0  # and cull distance i in slot `distance<7 - i>`.
    workgroup_size: tuple[int, ...] = ()
