"""A SIMD's scheduler. It replays its resident waves' logs, and issues from the wave that has been ready longest.

Each cycle is counted once: as an issue, as a slow pipe's further cycle, or as a stall. A stall goes to the reason of
the wave that is the first to be ready again.
"""

from vkemu.hw.jit.kernel import address_of, at, call, kernel, lowest_bit
from vkemu.hw.records.common import Words
from vkemu.hw.records.timing import (
    EARLY_READS,
    NEVER,
    SIMD_SLOTS,
    STALL_BITS,
    Core,
    CoreUnit,
    Entry,
    Group,
    Issue,
    Item,
    Job,
    Kind,
    Model,
    Reason,
    Resident,
    Row,
    Rows,
    Simd,
    Simds,
    Step,
    Timings,
)
from vkemu.hw.spec.immediates import MAX_OUTSTANDING
from vkemu.hw.timing.launcher import unblock_launchers
from vkemu.hw.timing.logs import free_page, peek, skip

_STALL_MASK, _SLOT_BITS = (1 << STALL_BITS) - 1, SIMD_SLOTS.bit_length() - 1
_LAST_SLOT, _UNKNOWN = SIMD_SLOTS - 1, -1


@kernel
def _report_early_read(wave: Resident) -> None:
    row, rows = at(wave.row, Row), at(at(at(wave.item, Item).job, Job).rows, Rows)
    place = row.command << 32 | (wave.step - address_of(at(wave.timings, Timings).steps)) // Step.SIZE
    row.timed.scheduler_early_reads += 1
    for index in range(rows.early_read_count):
        if rows.early_reads[index] == place:
            return
    if rows.early_read_count < EARLY_READS:
        rows.early_reads[rows.early_read_count] = place
        rows.early_read_count += 1


@kernel
def _is_access(step: Step) -> bool:
    return Issue.ACCESS.value <= step.issue <= Issue.CALL.value


@kernel
def _ready_time(model: Model, wave: Resident, earliest: int) -> int:
    """When its next instruction can issue, with the reason in the low bits, as in `earliest`. Or _UNKNOWN."""
    while not wave.step:
        entry = peek(model, wave.log)
        if entry.kind == Kind.UNWRITTEN.value:
            return _UNKNOWN
        if entry.kind == Kind.END.value:
            wave.is_leaving = 1
            return max(earliest, wave.last_arrival)
        if entry.kind == Kind.PROGRAM.value:
            wave.timings, wave.marks.wave, wave.marks.shader = entry.value, entry.amount, entry.sectors[0]
        else:
            wave.step = address_of(at(wave.timings, Timings).steps[entry.value])
        skip(wave.log)
    step = at(wave.step, Step)
    if _is_access(step) and peek(model, wave.log).kind == Kind.UNWRITTEN.value:
        return _UNKNOWN
    for index in range(step.source_count):
        ready = wave.ready[step.registers[index]]
        earliest = max(earliest, ready)
        if ready < 0 and -ready >> 1 > wave.counters[-ready & 1].awaited:
            _report_early_read(wave)
    if step.issue == Issue.WAIT.value and not model.has_scoreboard:
        counter = wave.counters[step.counter]
        if counter.issued - step.outstanding > counter.awaited:
            counter.awaited = counter.issued - step.outstanding
            earliest = max(earliest, counter.times[counter.awaited & MAX_OUTSTANDING])
    return earliest


@kernel
def _join_queue(simd: Simd, slot: int, ready: int) -> None:
    place = simd.tail
    while place > simd.head and simd.queue[place - 1 & _LAST_SLOT] >> _SLOT_BITS + STALL_BITS > ready >> STALL_BITS:
        simd.queue[place & _LAST_SLOT] = simd.queue[place - 1 & _LAST_SLOT]
        place -= 1
    simd.queue[place & _LAST_SLOT], simd.tail = ready << _SLOT_BITS | slot, simd.tail + 1


@kernel
def _enqueue(model: Model, simd: Simd, slot: int, earliest: int) -> None:
    ready = _ready_time(model, at(simd.waves[slot], Resident), earliest)
    if ready == _UNKNOWN:
        simd.asleep |= 1 << slot
    else:
        _join_queue(simd, slot, ready)


def start_wave(model: Model, simd: Simd, slot: int, earliest: int) -> int:
    """One that has just been given its slot, or has been asleep."""
    simd.asleep &= ~(1 << slot)
    _enqueue(model, simd, slot, earliest)
    simd.wake = min(simd.wake, max(earliest >> STALL_BITS, simd.time))
    return 0


def wake_waves(model: Model, core: Core, owner: int, time: int, reason: int) -> int:
    """For the reason BARRIER, a group's waves that are at one. For any other, an item's others that are asleep."""
    is_barrier = reason == Reason.BARRIER.value
    for index in range(core.simd_count):
        simd = at(core.simds, Simds).simds[index]
        asleep = simd.asleep
        while asleep:
            slot, asleep = lowest_bit(asleep), asleep & asleep - 1
            wave = at(simd.waves[slot], Resident)
            if owner == (wave.group if is_barrier else wave.item) and wave.is_at_barrier == is_barrier:
                wave.is_at_barrier = 0
                call(model.units.start_wave, model, simd, slot, max(time, simd.time) << STALL_BITS | reason)
        core.wake = min(core.wake, simd.wake)
    return 0


@kernel
def _pass_barrier_if_full(model: Model, core: Core, group: Group) -> None:
    if 0 < group.waves <= group.at_barrier:
        group.at_barrier = 0
        call(model.units.wake_waves, model, core, group, group.barrier_time, Reason.BARRIER.value)


@kernel
def _retire(model: Model, core: Core, simd: Simd, slot: int) -> None:
    wave, time = at(simd.waves[slot], Resident), simd.time
    item, row = at(wave.item, Item), at(wave.row, Row)
    simd.count, simd.registers, simd.slots = simd.count - 1, simd.registers - wave.registers, simd.slots & ~(1 << slot)
    free_page(model, wave.log.value)
    row.timed.scheduler_resident_waves += time - wave.launched
    row.end, item.time, item.waves = max(row.end, time), max(item.time, time), item.waves - 1
    row.timed.pushback_wave_slots += unblock_launchers(core, time)
    if wave.group:
        group = at(wave.group, Group)
        group.waves -= 1
        _pass_barrier_if_full(model, core, group)  # Only after a fault can a wave end while others wait.
        if not group.waves:
            core.shared_bytes -= group.shared_bytes
            free_page(model, wave.group)
    if not item.waves and core.launchers[0].item != address_of(item) != core.launchers[1].item:
        item.next, core.finishing = core.finishing, address_of(item)


@kernel
def _access(model: Model, core: Core, wave: Resident, step: Step, time: int) -> int:
    """What its results' registers are to say."""
    entry = at(wave.log.value, Entry)
    skip(wave.log)
    reason = Reason.TEXTURE.value if entry.unit == CoreUnit.TEXTURE.value else Reason.MEMORY.value
    reason = Reason.SHARED.value if entry.unit == CoreUnit.SHARED.value else reason
    reason = Reason.TRAVERSAL.value if entry.unit == CoreUnit.TRAVERSAL.value else reason
    arrival = call(model.units.charge, model, core, entry, time) << STALL_BITS | reason
    wave.last_arrival = max(wave.last_arrival, arrival)
    if model.has_scoreboard or not step.result_count:
        return arrival
    counter = wave.counters[step.counter]  # Loads of one kind come back in order.
    arrival = max(arrival, counter.times[counter.issued & MAX_OUTSTANDING])
    counter.issued += 1
    counter.times[counter.issued & MAX_OUTSTANDING] = arrival
    return -(counter.issued << 1 | step.counter)


@kernel
def _issue(model: Model, core: Core, simd: Simd, slot: int, ready: int) -> None:
    wave, time = at(simd.waves[slot], Resident), simd.time
    step, counters = at(wave.step, Step), at(wave.row, Row).timed
    cycles = model.issue_cycles[step.issue]
    result = time + max(step.latency, cycles) << STALL_BITS
    if _is_access(step):
        result = _access(model, core, wave, step, time)
    elif step.issue == Issue.MATRIX.value:
        simd.matrix_free = time + model.matrix_cycles
        result = max(time + step.latency, simd.matrix_free) << STALL_BITS | Reason.MATRIX.value
        counters.matrix_operations += 1
    for index in range(step.source_count, step.source_count + step.result_count):
        wave.ready[step.registers[index]] = result
    counters.scheduler_issued_waves += 1
    counters.scheduler_eligible_waves += time + cycles - ready
    counters.stall_pipe += cycles - 1
    simd.time, wave.step = time + cycles, 0 if step.ends_block else wave.step + Step.SIZE
    if step.issue == Issue.BARRIER.value:
        group = at(wave.group, Group)
        simd.asleep, wave.is_at_barrier = simd.asleep | 1 << slot, 1
        group.at_barrier, group.barrier_time = group.at_barrier + 1, max(group.barrier_time, simd.time)
        _pass_barrier_if_full(model, core, group)
    else:
        _enqueue(model, simd, slot, max(simd.time << STALL_BITS, result * (step.issue == Issue.CALL.value)))


@kernel
def next_in_line(simd: Simd) -> tuple[int, int, int]:
    """The slot of the wave that is first in the queue, when it is ready, and the `Reason` why not before."""
    first = simd.queue[simd.head & _LAST_SLOT]
    return first & _LAST_SLOT, first >> _SLOT_BITS + STALL_BITS, first >> _SLOT_BITS & _STALL_MASK


@kernel
def take_turn(model: Model, core: Core, simd: Simd, horizon: int) -> bool:
    """The wave that is next in line issues, retires, or queues for the matrix unit. False if the horizon is first."""
    (slot, ready, reason), time = next_in_line(simd), simd.time
    start, wave = max(ready, time), at(simd.waves[slot], Resident)
    if start >= horizon:
        simd.wake = start
        return False
    at(address_of(at(wave.row, Row).timed), Words).items[reason] += start - time
    simd.time, simd.head = start, simd.head + 1
    if wave.is_leaving:
        _retire(model, core, simd, slot)
    elif start < simd.matrix_free and at(wave.step, Step).issue == Issue.MATRIX.value:
        _join_queue(simd, slot, simd.matrix_free << STALL_BITS | Reason.MATRIX.value)
    else:
        _issue(model, core, simd, slot, ready)
    return True


def run_simd(model: Model, core: Core, simd: Simd, horizon: int) -> int:
    while simd.head < simd.tail:
        if not take_turn(model, core, simd, horizon):
            return 0
    simd.wake = NEVER
    return 0
