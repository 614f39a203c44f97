"""The event recorder, which every layer writes to and which imports none of them."""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

__all__ = ["Event", "Tracer"]


@dataclass(frozen=True, slots=True)
class Event:
    """One thing that happened in one layer."""

    layer: str  # api, umd, kmd or hw
    name: str
    detail: str
    command: int  # The id of the recorded command that caused it, or 0.

    def __str__(self) -> str:
        indent = "  " * ("api", "umd", "kmd", "hw").index(self.layer)
        command = f"#{self.command}" if self.command else ""
        return f"{self.layer:<3} {command:>5} {indent}{self.name} {self.detail}".rstrip()


class Tracer:
    """Keeps the latest `limit` events in `events`, and hands each to `listener` as it happens."""

    def __init__(self, listener: Callable[[Event], None] | None = None, *, limit: int = 100_000) -> None:
        self.events: deque[Event] = deque(maxlen=limit)
        self._listener = listener
        self._lock = threading.RLock()

    def record(self, layer: str, name: str, detail: str = "", command: int = 0) -> None:
        event = Event(layer, name, detail, command)
        with self._lock:
            self.events.append(event)
            if self._listener:
                self._listener(event)
