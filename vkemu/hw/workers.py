"""The host threads that run a batch. The engine's own thread is the first of them."""

import os
import threading
from collections.abc import Callable
from queue import SimpleQueue

from vkemu.hw.memory.host import HostStruct
from vkemu.hw.records.graphics import Worker

Unit = Callable[[int], int]


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workers:
    """Not a ThreadPoolExecutor: at exit that waits for running work before a device could abort it."""

    def __init__(self, count: int) -> None:
        self.states = [HostStruct(Worker) for _ in range(count)]
        self._orders: SimpleQueue[tuple[Unit, int] | None] = SimpleQueue()
        self._finished: SimpleQueue[int] = SimpleQueue()
        self._threads = [
            threading.Thread(target=self._serve, name="vkemu-worker", daemon=True) for _ in range(count - 1)
        ]
        for thread in self._threads:
            thread.start()

    def run(self, unit: Unit, items: int) -> None:
        """Run a unit on as many workers as there are items to share, and wait for them all."""
        others = self.states[1:items]
        for state in others:
            self._orders.put((unit, state.address))
        unit(self.states[0].address)
        for _ in others:
            self._finished.get()

    def close(self) -> None:
        for _ in self._threads:
            self._orders.put(None)
        for thread in self._threads:
            thread.join()

    def _serve(self) -> None:
        while order := self._orders.get():
            unit, state = order
            self._finished.put(unit(state))
