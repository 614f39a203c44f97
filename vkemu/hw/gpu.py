"""The device as a kernel driver sees it: memory, registers, a doorbell and an interrupt line."""

import atexit
import threading
import weakref
from collections.abc import Callable

from vkemu.hw.engine import Engine
from vkemu.hw.memory.host import HostMemory
from vkemu.hw.records.graphics import Stop
from vkemu.hw.spec.profile import Profile
from vkemu.hw.spec.registers import Interrupt, Register
from vkemu.hw.workers import available_cores
from vkemu.trace import Tracer

_PROCESSOR_FIELDS = {
    Register.RING_BASE: "ring_base",
    Register.RING_SIZE: "ring_size",
    Register.RING_READ_POINTER: "read_pointer",
    Register.DOORBELL: "write_pointer",
}
_FAULT_FIELDS = {
    Register.FAULT_KIND: "kind",
    Register.FAULT_CLIENT: "client",
    Register.FAULT_ADDRESS: "address",
    Register.FAULT_COMMAND: "command",
}


class Gpu:
    """Physical memory is VRAM, then system memory. The device's threads call `interrupt_handler`."""

    def __init__(self, profile: Profile, *, threads: int | None = None, tracer: Tracer | None = None) -> None:
        self.profile, self.threads, self._tracer = profile, threads or available_cores(), tracer
        self.memory = HostMemory(profile.vram_mib + profile.system_mib << 20, huge_pages=True)
        self.interrupt_handler: Callable[[], None] = lambda: None
        self._engine = Engine(profile, self.memory, self.threads, tracer, self._request_page)
        self._requesting, self._requested_page = threading.Lock(), 0
        self._changed = threading.Condition()
        self._doorbell = 0
        self._pending = Interrupt(0)
        self._awake = self._halted = self._closed = False
        self._thread = threading.Thread(target=self._run, name="vkemu-engine", daemon=True)
        self._thread.start()
        _powered.add(self)

    def read_register(self, register: Register) -> int:
        if register is Register.INTERRUPT_STATUS:
            return self._pending
        if register is Register.REQUESTED_PAGE:
            return self._requested_page
        if register in _FAULT_FIELDS:
            return int(self._engine.fault[_FAULT_FIELDS[register]])
        return int(self._engine.processor[_PROCESSOR_FIELDS[register]]) if register in _PROCESSOR_FIELDS else 0

    def write_register(self, register: Register, value: int) -> None:
        with self._changed:
            if register is Register.DOORBELL:
                self._doorbell = value
            elif register is Register.INTERRUPT_STATUS:
                self._pending &= ~Interrupt(value)
            elif register is Register.ENGINE_RESET and self._halted and not self._closed:
                self._engine.reset()
                self._halted = False
            elif register is Register.KERNEL_PAGE_TABLE:
                self._engine.processor["kernel_port"]["page_table"] = value
                self._engine.parameters["port"]["page_table"] = value
            elif register in (Register.PARAMETER_BASE, Register.PARAMETER_SIZE):
                self._engine.parameters["address" if register is Register.PARAMETER_BASE else "size"] = value
            elif register in (Register.RING_BASE, Register.RING_SIZE):
                self._engine.processor[_PROCESSOR_FIELDS[register]] = value
            if register in (Register.DOORBELL, Register.ENGINE_RESET):
                self._awake = True
                self._changed.notify()

    def counters(self) -> dict[str, int]:
        return self._engine.counters()

    def close(self, *, wait: bool = True) -> None:
        """Power off, abandoning any work that is running. With `wait`, the threads are gone on return."""
        with self._changed:
            self._closed = True
            self._engine.abort()
            self._changed.notify()
        if wait and threading.current_thread() is not self._thread:
            self._thread.join()

    def _run(self) -> None:
        while self._wait_for_doorbell():
            while (stop := self._engine.run()) is Stop.FENCE:
                self._interrupt(Interrupt.FENCE)
            if stop is Stop.FAULT and not self._closed:
                self._halted = True
                self._interrupt(Interrupt.FAULT)
        self._engine.close()

    def _wait_for_doorbell(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or (self._awake and not self._halted))
            self._awake = False
            self._engine.processor["write_pointer"] = self._doorbell
            return not self._closed

    def _request_page(self, address: int) -> None:
        with self._requesting:
            self._requested_page = address
            self._interrupt(Interrupt.PAGE_REQUEST)

    def _interrupt(self, cause: Interrupt) -> None:
        with self._changed:
            self._pending |= cause
        if self._tracer:
            self._tracer.record("hw", "interrupt", str(cause.name))
        self.interrupt_handler()


_powered = weakref.WeakSet[Gpu]()


@atexit.register
def _power_all_off() -> None:
    """Native code must not run on while the interpreter frees its memory."""
    for gpu in list(_powered):
        gpu.close()
