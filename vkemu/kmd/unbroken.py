"""Keeps a move of memory whole. One that stopped half-way would lose bytes, or leave an address space paused."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator

from vkemu.errors import ValidationError
from vkemu.trace import Tracer


def listener_refusal() -> ValidationError:
    return ValidationError(
        "a tracer's listener cannot allocate, map or submit while memory is moving, or move any: "
        "paging would wait for the listener. Do it after the listener returns."
    )


@contextlib.contextmanager
def unbroken(tracer: Tracer | None) -> Iterator[Callable[[], None]]:
    """Ctrl-C, and what the tracer's listener raises, take effect after the block.

    It gives a function that answers Ctrl-C sooner, to call where that is safe.
    """
    if tracer and tracer.is_listening:
        raise listener_refusal()
    with _signal_put_off() as answer, tracer.errors_put_off() if tracer else contextlib.nullcontext():
        yield answer


@contextlib.contextmanager
def _signal_put_off() -> Iterator[Callable[[], None]]:
    handler, caught = signal.getsignal(signal.SIGINT), list[int]()
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield lambda: None
        return

    def answer() -> None:
        if caught:
            caught.clear()
            handler(signal.SIGINT, None)

    signal.signal(signal.SIGINT, lambda number, _: caught.append(number))
    try:
        yield answer
    finally:
        signal.signal(signal.SIGINT, handler)
        answer()
