"""A scenario is a function of a `Gpu`. It asserts what it knows, and returns what must match on every driver."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Scenario:
    function: Callable
    only_vkemu: str = ""  # Why lavapipe cannot run it.
    validated: bool = True  # Whether it runs under Khronos's layer, which copies structures and follows their pointers.
    says: tuple[str, ...] = ()  # A pattern for each line that vkemu must print. A valid program has none.
    tolerance: float = 0
    is_of_stages: bool = (
        False  # It needs a newer lavapipe, and must give the same bits on every profile and when timed.
    )


def scenario(function=None, **options):
    return Scenario(function, **options) if function else lambda function: Scenario(function, **options)


def scenarios_in(modules):
    """By "module.function"."""
    return {
        f"{module.rpartition('.')[2]}.{name}": each
        for module in modules
        for name, each in vars(importlib.import_module(module)).items()
        if isinstance(each, Scenario)
    }
