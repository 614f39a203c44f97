"""Brings up a GPU, opens contexts on it, and answers its interrupts."""

import atexit
import contextlib
import itertools
import threading
import time
import weakref
from contextlib import AbstractContextManager
from functools import partial

from vkemu.errors import DeviceLostError, ValidationError
from vkemu.hw.gpu import Gpu
from vkemu.hw.spec.faults import Fault
from vkemu.hw.spec.inspection import Inspection, InspectionRequest
from vkemu.hw.spec.profile import Profile
from vkemu.hw.spec.registers import Activity, Interrupt, Register
from vkemu.hw.spec.rings import EngineKind
from vkemu.hw.workers import THREAD_PREFIX
from vkemu.kmd.context import Context
from vkemu.kmd.memory_manager import MemoryManager
from vkemu.kmd.pager import PAGING_RING
from vkemu.kmd.pause import Pause
from vkemu.kmd.recorder import Recorder
from vkemu.kmd.residency import Residency
from vkemu.kmd.waits import FOREVER, POLL_SECONDS, Change
from vkemu.trace import Tracer


class KernelDriver:
    """The GPU has threads only while it has a context."""

    def __init__(
        self, profile: Profile, *, threads: int | None = None, tracer: Tracer | None = None, captures: bool = False
    ) -> None:
        self.recorder = Recorder(profile, threads=threads, tracer=tracer) if captures else None
        self.gpu = self.recorder or Gpu(profile, threads=threads, tracer=tracer)
        self.memory = MemoryManager(self.gpu)
        self.residency, self.changed = Residency(self.memory), Change()
        self._contexts: list[Context] = []
        self._ring_numbers = itertools.count(PAGING_RING + 1)
        self._opening, self._serving = threading.Lock(), threading.Lock()
        self.gpu.interrupt_handler, self._is_unloaded = self._on_interrupt, False
        self.is_timed = False
        self.pause: Pause | None = None
        self.pausing = threading.Lock()  # Guards that.
        _loaded.add(self)

    @property
    def takes_turns(self) -> bool:
        """Whether the GPU runs only when the host has it `advance`."""
        return self.is_timed or self.recorder is not None

    def open_context(self) -> Context:
        with self._opening:
            self._contexts.append(Context(self))
            return self._contexts[-1]

    def close_context(self, context: Context) -> None:
        if self._is_unloaded:  # As from a `__del__` at exit, when other threads are frozen and may hold any lock.
            return
        context.lose("the device is closed")
        if (pause := self.pause) and pause.context is context:
            pause.release()
        if self._is_awaited_by_gpu:
            # The engines cannot stop until this thread has moved on.
            threading.Thread(target=context.close, daemon=True).start()
            return
        for number in list(context.rings):
            context.unmap_ring(number)
        with self._opening:
            if context in self._contexts:
                with contextlib.suppress(DeviceLostError):
                    self.memory.close_space(context.space)
                self._contexts.remove(context)
                if not self._contexts:
                    self.gpu.write_register(Register.POWER, 0)

    def unload(self) -> None:
        """Native code must not run on while the interpreter frees its memory."""
        with self._opening:
            for context in self._contexts:
                context.lose("the device is closed: the interpreter is exiting")
            self.gpu.write_register(Register.POWER, 0)
        self.memory.pager.fail("the device is closed: the interpreter is exiting")
        self._is_unloaded = True

    def set_timed(self, is_timed: bool) -> None:
        if self.pause:
            raise ValidationError("the GPU cannot change its mode while it is paused. Resume it first.")
        with self._opening, self.memory.settled():
            queues = [each.queue for context in self._contexts if not context.lost for each in context.rings.values()]
            if busy := [each.name for each in queues if each.fence_value < each.submitted]:
                raise ValidationError(f"the GPU can change its mode only when it is idle, but {busy[0]} has work.")
            for queue in queues:  # An engine writes the fence a moment before it is done.
                while self.gpu.read_register(Register.RING_ACTIVITY, queue.ring.number) & Activity.EXECUTING:
                    time.sleep(POLL_SECONDS)
            self.gpu.write_register(Register.TIMED, is_timed)
            self.is_timed = is_timed

    def set_tracer(self, tracer: Tracer | None) -> None:
        self.gpu.tracer = tracer

    def inspect(self, request: InspectionRequest, page_table: int) -> AbstractContextManager[Inspection]:
        return self.gpu.inspect(request, page_table)

    def advance(self, limit: int = FOREVER) -> bool:
        """If it takes turns, run the GPU to its next signal or to a cycle. Returns False if nothing can run."""
        if not self.takes_turns or self._is_awaited_by_gpu:
            return False
        is_alive = self.gpu.read_register(Register.ADVANCE, limit)
        self.collect_reports()
        return bool(is_alive)

    def pass_host_work(self, cycles: int) -> None:
        """In timed mode, the GPU runs for as long as the host is busy."""
        if self._is_awaited_by_gpu:
            raise ValidationError("a tracer's listener cannot spend the host's time: the GPU is waiting for it.")
        if self.is_timed:
            self.gpu.write_register(Register.HOST_WORK, cycles)
            self.collect_reports()

    @property
    def _is_awaited_by_gpu(self) -> bool:
        return self.memory.is_in_listener or threading.current_thread().name.startswith(THREAD_PREFIX)

    def collect_reports(self) -> None:
        for report in self.gpu.take_reports():
            if context := self._owner(report.ring):
                context.reports.append(report)

    def next_ring_number(self) -> int:
        return next(self._ring_numbers)

    def wake_waiters(self) -> None:
        with self.changed.lock:
            self.changed.notify_all()

    def _owner(self, ring: int) -> Context | None:
        return next((each for each in self._contexts.copy() if ring in each.rings), None)

    def _on_interrupt(self, cause: Interrupt, source: int) -> None:
        if self.recorder:
            self.recorder.show_host()
        if cause is Interrupt.PAGE_REQUEST:
            self._serve_requests()
        elif cause is Interrupt.FAULT:
            self._recover(EngineKind(source))
        elif source == PAGING_RING:
            self.memory.pager.on_interrupt()
        else:
            self._announce(source)

    def _announce(self, ring: int) -> None:
        if (context := self._owner(ring)) and (mapped := context.rings.get(ring)):
            queue = mapped.queue
            if self.gpu.tracer and queue.fence_value > queue.announced:
                context.trace("fence", f"submission {queue.fence_value} of {queue.name} is complete")
            queue.read_fence()
        self.wake_waiters()

    def _serve_requests(self) -> None:
        read = self.gpu.read_register
        with self._serving:
            while request := read(Register.PAGE_REQUEST):
                is_served = False
                try:
                    context = self._owner(read(Register.REQUEST_RING, request))
                    address = read(Register.REQUEST_ADDRESS, request)
                    if context and not context.lost:
                        if tracer := self.gpu.tracer:
                            place = self.memory.describe(context.space, address)
                            tracer.record("kmd", "page fault", place, read(Register.REQUEST_COMMAND, request))
                        is_served = self.memory.serve_request(context.space, address)
                finally:
                    self.gpu.write_register(Register.PAGE_REPLY, is_served, request)

    def _recover(self, engine: EngineKind) -> None:
        """Lose the guilty context, and reset the engine. The other rings have kept their state, and go on."""
        ring = self.gpu.read_register(Register.FAULT_RING, engine)
        guilty = self._contexts.copy() if engine is EngineKind.PAGING else list(filter(None, [self._owner(ring)]))
        if engine is EngineKind.PAGING:
            self.memory.pager.fail("device lost: the paging engine failed")
        reports = [(context, *self._describe_fault(context, engine)) for context in guilty]
        try:
            for context, reason, _ in reports:
                context.trace("fault", reason)
                lost = "every context" if engine is EngineKind.PAGING else f"only the context of ring {ring}"
                context.trace("reset", f"the {engine.name.lower()} engine; {lost} is lost")
        finally:
            for context, reason, command in reports:
                context.lose(reason, command)
            self.gpu.write_register(Register.ENGINE_RESET, 1, engine)

    def _describe_fault(self, context: Context, engine: EngineKind) -> tuple[str, int]:
        fault, place = Fault.read(self.gpu.read_register, engine), partial(self.memory.describe, context.space)
        name = context.name_command(fault.command)
        return fault.describe(self.gpu.profile.instruction_budget, name, place), fault.command


_loaded = weakref.WeakSet[KernelDriver]()


@atexit.register
def _unload_all() -> None:
    for driver in list(_loaded):
        driver.unload()
