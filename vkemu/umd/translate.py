"""From Vulkan's enums to the hardware's. Where the hardware has a value, it has Vulkan's name for it."""

from enum import IntEnum
from typing import TypeVar

from vkemu.errors import UnsupportedError

Hardware = TypeVar("Hardware", bound=IntEnum)


def to_hardware(kind: type[Hardware], value: IntEnum) -> Hardware:
    if value.name not in kind.__members__:
        raise UnsupportedError(f"{type(value).__name__}.{value.name}")
    return kind[value.name]
