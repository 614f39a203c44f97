"""The two ends of a work item on its core.

The launcher takes one item at a time through its log: fixed-function work, fetches, and waves. Whichever of those has
no room holds up the rest, and so pushes back on all that feeds it. Once the waves have ended, the item's stores land.

A tiler's cores have a second launcher for geometry, so that its waits for fixed-function units hold up no tile.
"""

from vkemu.hw.jit.kernel import address_of, at, call, kernel, lowest_bit
from vkemu.hw.records.common import Fault, Words
from vkemu.hw.records.timing import (
    NEVER,
    STALL_BITS,
    Core,
    Entry,
    Group,
    Item,
    Job,
    Kind,
    Launcher,
    Model,
    Reason,
    Resident,
    Row,
    Simd,
    Simds,
    TimedCounters,
)
from vkemu.hw.spec.sync_packets import Stages
from vkemu.hw.timing.logs import free_page, peek, row_of, skip
from vkemu.hw.timing.rates import reserve

_PUSHBACKS = TimedCounters.FIELDS["pushback_vertex_fetch"][0]  # By `FixedUnit`.


@kernel
def allocated_registers(model: Model, wanted: int) -> int:
    return min(-(-max(wanted, 1) // model.register_step) * model.register_step, model.simd_registers)


@kernel
def has_room(model: Model, core: Core, waves: int, registers: int, shared_bytes: int) -> bool:
    registers, room, residents = allocated_registers(model, registers), 0, 0
    for index in range(core.simd_count):
        simd = at(core.simds, Simds).simds[index]
        room += max(min(model.wave_slots - simd.count, (model.simd_registers - simd.registers) // registers), 0)
        residents += simd.count
    has_memory = not core.shared_bytes or core.shared_bytes + shared_bytes <= model.shared_bytes
    return has_memory and (room >= waves or not residents)


@kernel
def _choose_simd(model: Model, core: Core, registers: int, must_fit: bool) -> int:
    """The emptiest that has room, or 0. A workgroup that is too large for any core is let into an empty one."""
    chosen, least = 0, NEVER
    for index in range(core.simd_count):
        simd = at(core.simds, Simds).simds[index]
        is_full = simd.count >= model.wave_slots or simd.registers + registers > model.simd_registers
        load = simd.count + is_full * (1 << 20)
        if load < least and not (is_full and must_fit):
            chosen, least = address_of(simd), load
    return chosen


@kernel
def _launch_wave(model: Model, core: Core, launcher: Launcher, item: Item, entry: Entry, row: Row) -> bool:
    registers = allocated_registers(model, entry.amount)
    chosen = _choose_simd(model, core, registers, not launcher.group)
    if not chosen:
        return False
    simd = at(chosen, Simd)
    slot = lowest_bit(~simd.slots)
    wave, time = at(simd.waves[slot], Resident), max(launcher.time, simd.time)
    if not simd.count:
        model.empty_cycles, simd.time = model.empty_cycles + time - simd.time, time
    wave.log.value, wave.item, wave.row, wave.registers = entry.value, address_of(item), address_of(row), registers
    wave.step = wave.is_leaving = wave.is_at_barrier = wave.last_arrival = 0
    wave.launched, wave.group = time, launcher.group
    if launcher.group:
        at(wave.group, Group).unlaunched -= 1
        launcher.group *= at(wave.group, Group).unlaunched > 0
    for counter in range(2):
        wave.counters[counter].awaited = wave.counters[counter].issued
    simd.count, simd.registers, simd.slots = simd.count + 1, simd.registers + registers, simd.slots | 1 << slot
    reason = Reason.MEMORY.value if item.pages_due > max(time, item.ready) else Reason.INPUT.value
    call(model.units.start_wave, model, simd, slot, max(time, item.ready, item.pages_due) << STALL_BITS | reason)
    core.wake, launcher.time = min(core.wake, simd.wake), launcher.time + 1
    return True


@kernel
def _launch(model: Model, core: Core, launcher: Launcher, horizon: int) -> int:
    while launcher.item and not launcher.is_blocked:
        item, time = at(launcher.item, Item), launcher.time
        entry = peek(model, item.log)
        if time >= horizon or entry.kind == Kind.UNWRITTEN.value:
            return time if entry.kind else NEVER
        row = row_of(at(item.job, Job).rows, entry)
        if entry.kind == Kind.WORK.value:
            launcher.time = reserve(model, model.fixed_units[entry.unit], entry.amount, time)
            at(address_of(row.timed) + _PUSHBACKS, Words).items[entry.unit] += launcher.time - time
        elif entry.kind == Kind.ACCESS.value:
            item.ready = max(item.ready, call(model.units.charge, model, core, entry, max(time, item.pages_due)))
            launcher.time, row.end = model.accepted, max(row.end, item.ready)
            row.timed.pushback_memory += launcher.time - time
        elif entry.kind == Kind.END.value:
            free_page(model, item.log.value)
            at(item.job, Job).launching -= 1
            launcher.item, launcher.time, item.time = 0, time + 1, max(item.time, item.ready, item.pages_due, time)
            if not item.waves:
                item.next, core.finishing = core.finishing, address_of(item)
                core.wake = min(core.wake, item.time)
            return NEVER
        elif entry.kind == Kind.GROUP.value:
            group, is_promised = at(entry.value, Group), at(item.job, Job).waves != 0
            if not (is_promised or has_room(model, core, group.waves, group.registers, group.shared_bytes)):
                launcher.is_blocked = 1
                break
            launcher.group, core.shared_bytes = entry.value, core.shared_bytes + group.shared_bytes
        elif not _launch_wave(model, core, launcher, item, entry, row):
            launcher.is_blocked = 1
            break
        row.start, row.end = min(row.start, time), max(row.end, launcher.time)
        skip(item.log)
    return NEVER


@kernel
def _holds_workgroup(launcher: Launcher) -> bool:
    return launcher.group != 0 or (launcher.item != 0 and at(at(launcher.item, Item).job, Job).waves != 0)


def run_launcher(model: Model, core: Core, horizon: int) -> int:
    """Returns when one of the core's can go on. Geometry goes first, unless a workgroup has been promised the room."""
    wake, first = NEVER, 0 if _holds_workgroup(core.launchers[0]) else model.is_tiled
    for turn in range(1 + model.is_tiled):
        launcher = core.launchers[first ^ turn]
        wake = min(wake, _launch(model, core, launcher, horizon))
        if _holds_workgroup(launcher):
            break
    return wake


def land_stores(model: Model, core: Core, item: Item, horizon: int) -> int:
    """Land what the item has stored so far, as fast as the path takes it. Returns 0 if the horizon comes first."""
    job, own_row = at(item.job, Job), model.row
    entry, item.last_store = peek(model, item.stores), 0
    while entry.kind and item.time < horizon:
        row = row_of(job.rows, entry)
        model.row = address_of(row)
        if not at(job.fault, Fault).reports:  # Or its memory may be another's by now.
            call(model.units.land_store, model, core, entry, job.actor.work)
        item.end = max(item.end, call(model.units.charge_tally, model, core, item.time))
        row.start, row.end, item.time = min(row.start, item.time), max(row.end, item.end), model.accepted
        skip(item.stores)
        entry = peek(model, item.stores)
    model.row = own_row
    return int(not entry.kind)


@kernel
def unblock_launchers(core: Core, time: int) -> int:
    """Returns the cycles that they have waited."""
    waited = 0
    for index in range(2):
        launcher = core.launchers[index]
        if launcher.is_blocked:
            waited += max(time - launcher.time, 0)
            launcher.is_blocked, launcher.time = 0, max(launcher.time, time)
    return waited


@kernel
def _waits_for_memory(model: Model, core: Core) -> bool:
    """Whether geometry's launcher may, for a workgroup within a chunk."""
    launcher = core.launchers[model.is_tiled]
    return launcher.is_blocked != 0 and at(at(launcher.item, Item).log.value, Entry).kind == Kind.GROUP.value


@kernel
def _complete(model: Model, core: Core, item: Item) -> None:
    job = at(item.job, Job)
    free_page(model, item.stores.value)
    job.on_cores[core.index] -= 1
    core.shared_bytes -= job.shared_bytes
    core.regions -= job.actor.stage == Stages.PIXEL.value
    job.in_flight, job.end = job.in_flight - 1, max(job.end, item.time)
    model.has_news |= not job.in_flight and (job.taken >= job.items or at(job.fault, Fault).reports != 0)
    item.job, item.next, core.free_item = 0, core.free_item, address_of(item)


def finish_items(model: Model, core: Core, horizon: int) -> int:
    """Go on with those whose waves have ended. Returns when there is more to do."""
    address, wake, core.finishing = core.finishing, NEVER, 0
    while address:
        item = at(address, Item)
        address = item.next
        if item.time < horizon and call(model.units.land_stores, model, core, item, horizon):
            item.time = max(item.time, item.end)
            if item.time < horizon:
                if at(item.job, Job).shared_bytes and _waits_for_memory(model, core):
                    unblock_launchers(core, item.time)
                    wake = min(wake, item.time)
                _complete(model, core, item)
                continue
        item.next, core.finishing, wake = core.finishing, address_of(item), min(wake, item.time)
    return wake
