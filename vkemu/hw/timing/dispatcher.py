"""Hands work items to the cores that have room, runs each as it is launched, and moves the clock."""

from vkemu.hw.jit.kernel import address_of, at, call, kernel, zero_bytes
from vkemu.hw.records.common import Fault, Longs
from vkemu.hw.records.graphics import CommandProcessor, Worker
from vkemu.hw.records.hierarchy import LEDGER_PAGES, Cache, CoreTlb, LedgerPage, Tally
from vkemu.hw.records.timing import (
    GROUP_WAVES,
    ITEMS_PER_CORE,
    LOG_PAGES,
    NEVER,
    QUANTUM,
    Core,
    Cores,
    Item,
    Job,
    Kind,
    Launcher,
    Model,
    Reason,
    Rows,
    Simds,
)
from vkemu.hw.spec.sync_packets import Stages
from vkemu.hw.timing.launcher import has_room
from vkemu.hw.timing.logs import append, free_page, start_log
from vkemu.hw.timing.probes import log_group, move_counters, select_row

_QUANTA_AT_ONCE = 1 << 14  # Python must get a turn now and then, to see whether it should stop.


@kernel
def _core(model: Model, index: int) -> Core:
    return at(model.cores, Cores).cores[index]


@kernel
def _is_waiting(job: Job) -> bool:
    has_budget = at(job.rows, Rows).instructions < job.yield_at
    return job.taken < job.items and has_budget and not at(job.fault, Fault).reports


@kernel
def _is_free(model: Model, launcher: Launcher) -> bool:
    return not launcher.item and launcher.time < model.now + QUANTUM


@kernel
def _has_share(model: Model, core: Core, job: Job) -> bool:
    """No job gets more than its share of the launchers: they would only queue for one unit, and leave the others idle.

    Nor does a core get more than its share of a job, only because the others' launchers were busy for a moment.
    """
    rivals = 0
    for index in range(model.job_count):
        other = at(model.jobs[index], Job)
        rivals += not other.core and other.launcher == job.launcher and _is_waiting(other)
    has_share = core.simd_count != 0 and job.launching * rivals < model.core_count
    return has_share and job.on_cores[core.index] * model.shader_cores < job.items


@kernel
def _fits(model: Model, core: Core, job: Job) -> bool:
    if not core.free_item and core.item_count == ITEMS_PER_CORE:
        return False
    if job.actor.stage == Stages.PIXEL.value and core.regions >= model.regions_per_core:
        return False
    if job.waves and core.launchers[1].group:  # The room that there seems to be has been promised.
        return False
    return has_room(model, core, max(job.waves, 1), job.registers, job.shared_bytes)


@kernel
def _open_item(model: Model, core: Core, job: Job) -> Item:
    item = at(core.free_item, Item) if core.free_item else core.items[core.item_count]
    core.free_item, core.item_count = item.next if core.free_item else 0, core.item_count + (not core.free_item)
    zero_bytes(address_of(item), Item.SIZE)
    item.job, item.time = address_of(job), model.now
    item.log.value = item.log_tail.value = start_log(model)
    item.stores.value = item.stores_tail.value = start_log(model)
    launcher = core.launchers[job.launcher]
    launcher.item, launcher.time = address_of(item), max(launcher.time, model.now)
    job.on_cores[core.index] += 1
    core.shared_bytes += job.shared_bytes
    core.regions += job.actor.stage == Stages.PIXEL.value
    job.taken, job.launching, job.in_flight = job.taken + 1, job.launching + 1, job.in_flight + 1
    model.core, model.item, model.rows, model.actor = address_of(core), address_of(item), job.rows, job.actor
    select_row(model, job.actor.command)
    return item


def run_item(model: Model, core: Core, job: Job) -> int:
    """Run the job's next item on the host, and leave its logs with the core."""
    item, model.pages_due, model.group_waves = _open_item(model, core, job), 0, 0
    if job.waves:
        log_group(model, job.waves, job.registers, 0)
    if job.core:
        call(job.unit, job.worker, 1)
        move_counters(model, at(job.worker, CommandProcessor).counters)
        call(model.units.log_tally, model, item.log_tail, 0, 0)
    else:
        worker = at(job.worker, Worker)
        worker.batch, worker.allowance, worker.port.command = job.batch, 1, job.actor.command
        call(job.unit, worker)
        model.wave_log = 0  # A wave of rays is many shaders, none of which ends its log.
        call(model.units.account, worker)
    for number in range(GROUP_WAVES):  # A fault leaves some unfinished too.
        if model.wave_logs[number].value:
            append(model, model.wave_logs[number], Kind.END.value)
            model.wave_logs[number].value = 0
    append(model, item.log_tail, Kind.END.value)
    item.pages_due = model.pages_due
    call(model.units.wake_waves, model, core, item, model.now, Reason.INPUT.value)
    model.has_news |= not _is_waiting(job)
    return 0


def begin_own_item(model: Model, job: Job) -> int:
    """For the command processor's own reads and writes."""
    item, model.pages_due = model.own_item, 0
    item.job, item.time, item.end, model.item = address_of(job), model.now, model.now, address_of(item)
    item.stores.value = item.stores_tail.value = start_log(model)
    return 0


def end_own_item(model: Model) -> int:
    """Its writes land at once. Returns when its accesses are done."""
    item, done = model.own_item, call(model.units.charge_tally, model, model.core, model.now)
    call(model.units.land_stores, model, model.core, item, NEVER)
    free_page(model, item.stores.value)
    item.job = 0
    return max(done, item.time, model.pages_due)


@kernel
def _feed(model: Model, core: Core) -> bool:
    """The most urgent jobs take turns. One that does not fit keeps its turn, or smaller items would starve it."""
    chosen, priority = -1, 0
    for turn in range(core.turn, core.turn + model.job_count):
        job = at(model.jobs[turn % model.job_count], Job)
        is_first = (chosen < 0 or job.priority > priority) and _is_free(model, core.launchers[job.launcher])
        if (
            is_first
            and _is_waiting(job)
            and (job.core == address_of(core) if job.core else _has_share(model, core, job))
        ):
            chosen, priority = turn % model.job_count, job.priority
    if chosen < 0 or not _fits(model, core, at(model.jobs[chosen], Job)):
        return False
    core.turn = chosen + 1
    call(model.units.run_item, model, core, at(model.jobs[chosen], Job))
    wake = call(model.units.run_launcher, model, core, model.now + QUANTUM)
    core.wake = min(core.wake, wake)
    return True


def run_cores(model: Model, limit: int) -> int:
    """Go to the next quantum in which anything happens, and run it. Returns 0 if there is none before the limit."""
    wake = NEVER
    for index in range(model.core_count):
        wake = min(wake, _core(model, index).wake)
    if wake >= limit:
        return 0
    model.now = max(model.now, wake)
    horizon = model.now + QUANTUM
    for index in range(model.core_count):
        core = _core(model, index)
        while core.wake < horizon:
            call(model.units.run_launcher, model, core, horizon)
            for number in range(core.simd_count):
                if at(core.simds, Simds).simds[number].wake < horizon:
                    call(model.units.run_simd, model, core, at(core.simds, Simds).simds[number], horizon)
            wake = call(model.units.run_launcher, model, core, horizon)
            wake = min(wake, call(model.units.finish_items, model, core, horizon) if core.finishing else NEVER)
            for number in range(core.simd_count):
                wake = min(wake, at(core.simds, Simds).simds[number].wake)
            core.wake = wake
    model.now = horizon
    return 1


def advance(model: Model, limit: int) -> int:
    """Run until there is news, or until the limit. Returns 0 if nothing is left to happen before that."""
    model.has_news = 0
    for _ in range(_QUANTA_AT_ONCE):
        index, passed_over = model.next_core, 0
        while model.job_count and passed_over < model.core_count:
            core, index = _core(model, index), (index + 1) % model.core_count
            passed_over += 1
            if (model.is_tiled or _is_free(model, core.launchers[0])) and _feed(model, core):
                model.next_core, passed_over = index, 0
        if model.has_news or model.now >= limit:
            break
        if not call(model.units.run_cores, model, limit):
            return 0
    return 1


def settle(model: Model) -> int:
    """Bring memory up to date at once, and forget all that was known of it. The host may then move or free any."""
    for index in range(model.core_count):
        core = _core(model, index)
        zero_bytes(address_of(core.tlb), CoreTlb.SIZE)
        for number in range(core.item_count):
            if core.items[number].job:
                call(model.units.land_stores, model, core, core.items[number], NEVER)
    if model.own_item.job:
        call(model.units.land_stores, model, model.core, model.own_item, NEVER)
    for index in range(model.cache_count):
        call(model.units.flush_cache, model, model.caches + index * Cache.SIZE)
        call(model.units.invalidate_cache, model, model.caches + index * Cache.SIZE)
    ledger = model.ledger
    for index in range(ledger.page_count):
        at(ledger.directory, Longs).items[at(ledger.pages + index * LedgerPage.SIZE, LedgerPage).frame] = 0
    ledger.page_count = 0
    return call(model.units.charge_tally, model, model.core, model.now)


def make_room(model: Model) -> int:
    """In the middle of an item, a pool has run low. Let the cores replay what there is, ahead of the item's end."""
    model.kept_tally = model.tally
    zero_bytes(address_of(model.tally), Tally.SIZE)
    if model.ledger.page_count == LEDGER_PAGES:
        call(model.units.settle, model)
    if model.log_pages_used > LOG_PAGES // 2:
        core, at(model.item, Item).pages_due = at(model.core, Core), model.pages_due
        call(model.units.land_stores, model, core, model.item, NEVER)
        call(model.units.wake_waves, model, core, model.item, model.now, Reason.INPUT.value)
        core.wake = min(core.wake, model.now)
        while model.log_pages_used > LOG_PAGES // 2 and call(model.units.run_cores, model, NEVER):
            pass
    model.tally, model.is_short = model.kept_tally, 0
    return 0


def count_empty_cycles(model: Model) -> int:
    """Of all SIMDs, until now."""
    for index in range(model.core_count):
        core = _core(model, index)
        for number in range(core.simd_count):
            simd = at(core.simds, Simds).simds[number]
            if not simd.count and simd.time < model.now:
                model.empty_cycles, simd.time = model.empty_cycles + model.now - simd.time, model.now
    return model.empty_cycles
