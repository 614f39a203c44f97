"""The comparison behind every fence, semaphore and event, and the signals that it waits for."""

from vkemu.hw.jit.kernel import address_of, at, call, kernel, swap_if_equal
from vkemu.hw.memory.port import write
from vkemu.hw.records.common import Word
from vkemu.hw.records.graphics import CommandProcessor
from vkemu.hw.spec.packets import SignalFence, SignalValue, WaitFence, WaitValue

_SIGN = -(1 << 63)
_VALUE_OFFSET = SignalValue.FIELDS["value"][0]


def has_arrived(processor: CommandProcessor) -> int:
    """Of the held wait: 1 if memory has its value, 0 if not yet, and -1 if its address cannot be polled."""
    wait = at(address_of(processor.packet), WaitValue)
    port = processor.kernel_port if wait.opcode == WaitFence.OPCODE else processor.fetch_port
    host = 0 if wait.address & 7 else call(port.services.span, port, wait.address, 8, 0)
    return int(at(host, Word).value ^ _SIGN >= wait.value ^ _SIGN) if host else -1


@kernel
def run_signal(processor: CommandProcessor, signal: SignalValue) -> None:
    """It never lowers a value: an earlier signal of its submission may have let another ring overtake it."""
    port = processor.kernel_port if signal.opcode == SignalFence.OPCODE else processor.fetch_port
    host = 0 if signal.address & 7 else call(port.services.span, port, signal.address, 8, 1)
    if not host:  # No ring can wait for this address. The write faults if it should.
        write(port, signal.address, address_of(signal) + _VALUE_OFFSET, 8)
        return
    seen = at(host, Word).value
    while seen ^ _SIGN < signal.value ^ _SIGN:
        found = swap_if_equal(host, 8, seen, signal.value)
        if found == seen:
            return
        seen = found
