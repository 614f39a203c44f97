"""The event recorder, which every layer writes to and which imports none of them."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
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


class _ThreadState(threading.local):
    is_listening = False
    errors: list[BaseException] | None = None


class Tracer:
    """Keeps the latest `limit` events in `events`, and hands each to `listener` as it happens."""

    def __init__(self, listener: Callable[[Event], None] | None = None, *, limit: int = 100_000) -> None:
        self.events: deque[Event] = deque(maxlen=limit)
        self._listener = listener
        self._lock, self._thread = threading.RLock(), _ThreadState()

    @property
    def is_listening(self) -> bool:
        """Whether this thread is inside the listener. Then any other that records an event waits for it."""
        return self._thread.is_listening

    @property
    def puts_errors_off(self) -> bool:
        return self._thread.errors is not None

    def record(self, layer: str, name: str, detail: str = "", command: int = 0) -> None:
        event = Event(layer, name, detail, command)
        with self._lock:
            self.events.append(event)
            if self._listener:
                thread = self._thread
                was_listening, thread.is_listening = thread.is_listening, True
                try:
                    self._listener(event)
                except BaseException as error:
                    if thread.errors is None:
                        raise
                    thread.errors.append(error)
                finally:
                    thread.is_listening = was_listening

    @contextmanager
    def errors_put_off(self) -> Iterator[None]:
        """If the listener raises on this thread, the block goes on, and its end raises the first error."""
        if self.puts_errors_off:
            yield
            return
        errors = self._thread.errors = list[BaseException]()
        try:
            yield
        finally:
            self._thread.errors = None
        if errors:
            raise errors[0]
