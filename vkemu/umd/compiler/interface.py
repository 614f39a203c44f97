"""What a shader needs from the pipeline around it, and what it gives."""

from collections.abc import Iterable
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
    elements: int  # 0 for a runtime array.
    written: bool = False
    least_bytes: int = 0  # What a buffer block needs, with no elements in its runtime array.
    image: str = ""  # An image's kind, such as 2DArray, if the shader says.
    texels: str = ""  # And what it gives: float, int or uint.
    write_only: bool = False  # It is known never to be loaded from.


# A shader may take a combined descriptor's image or sampler by itself, as HLSL must.
HALVES_OF_COMBINED = DescriptorType.SAMPLED_IMAGE, DescriptorType.SAMPLER


def with_halves_combined(resources: Iterable[Resource]) -> list[Resource]:
    """The resources as a layout has to hold them: an image and a sampler that share a binding are one descriptor."""
    resources, combined = list(resources), DescriptorType.COMBINED_IMAGE_SAMPLER
    types: dict[tuple[int, int], set[DescriptorType]] = {}
    for each in resources:
        types.setdefault((each.set, each.binding), set()).add(each.type)
    shared = {place for place, own in types.items() if len(own) > 1 and own <= {combined, *HALVES_OF_COMBINED}}
    return [each._replace(type=combined) if (each.set, each.binding) in shared else each for each in resources]


class Placement(NamedTuple):
    """Where a binding's descriptors are, in bytes from the start of its set."""

    offset: int
    stride: int
    elements: int
    is_heap: bool = False  # An index past the end is an error, and is not clamped.
    is_variable: bool = False  # The set has its own number of elements, in a word one descriptor before them.


@dataclass
class Interface:
    """Only what the entry point uses. Locations map to their numeric type: float, int or uint.

    A location between two stages that has both int and uint components is "integer".
    """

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
    payload_bytes: int = 0
    attribute_bytes: int = 0
    modes: dict[str, int] = field(default_factory=dict)  # SPIR-V's execution modes for geometry; 1 if it has no number.
    patch_inputs: dict[int, str] = field(default_factory=dict)  # These three are not in `inputs` and `outputs`.
    patch_outputs: dict[int, str] = field(default_factory=dict)
    primitive_outputs: dict[int, str] = field(default_factory=dict)
    built_ins: set[str] = field(default_factory=set)  # Those that it writes; for a fragment shader, also reads.
