"""Runs each variant of the frame, and compares its picture with fast mode's."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import NamedTuple, TypeAlias

import numpy as np

from vkemu import api as vk
from vkemu.tools.labs import Bench

from .frame import Frame
from .variants import VARIANTS, minimal, none

EARLIER, NOW = 0.0, 1.0  # The times of two frames.


class Trial(NamedTuple):
    measurement: vk.Measurement
    wrong_pixels: int

    @property
    def cost(self) -> vk.BarrierCost:
        return sum((each.cycles for each in self.measurement.barriers), vk.BarrierCost())


Trials: TypeAlias = dict[str, dict[str, Trial]]  # By profile and variant.


def trials_on(bench: Bench, gpu: str) -> dict[str, Trial]:
    with bench.open(gpu, "barriers: the expected picture", timed=False) as device:
        frame = Frame(device)
        submit(frame, minimal, NOW)
        expected = frame.read_picture()
    found = {}
    for name, variant in VARIANTS.items():
        # Validation would refuse the frame that has no barriers. The table says what went wrong in it.
        with (
            bench.open(gpu, f"barriers: {name}", validate=variant is not none) as device,
            _unlogged() if variant is none else nullcontext(),
        ):
            frame = Frame(device)
            submit(frame, minimal, EARLIER)  # So that a stale read gets the frame before.
            with device.measure() as measurement:
                submit(frame, variant, NOW)
            found[name] = Trial(measurement, int(np.any(frame.read_picture() != expected, axis=-1).sum()))
    return found


def submit(frame: Frame, variant: Callable[[Frame, vk.CommandBuffer], None], time: float) -> None:
    frame.set_time(time)
    with frame.device.create_command_buffer(label="frame").record() as commands:
        variant(frame, commands)
    frame.device.queue.submit(commands).wait()


@contextmanager
def _unlogged() -> Iterator[None]:
    def refuse(_: logging.LogRecord) -> bool:
        return False

    logging.getLogger("vkemu").addFilter(refuse)
    try:
        yield
    finally:
        logging.getLogger("vkemu").removeFilter(refuse)
