"""Timed mode's cores, and the logs that they replay. Times are in cycles."""

from enum import IntEnum
from typing import Annotated

from vkemu.hw.records.common import Counters, Path, Probes, Word
from vkemu.hw.records.hierarchy import (
    COALESCER_LINES,
    LEVELS,
    SECTOR_BYTES,
    CoalescedLine,
    CoreTlb,
    Ledger,
    Stamp,
    Tally,
)
from vkemu.hw.spec.binary import REGISTERS_PER_FILE
from vkemu.hw.spec.immediates import MAX_OUTSTANDING
from vkemu.hw.spec.layout import I64, U8, U16, U32, Address, Struct
from vkemu.hw.spec.limits import MAX_CORES, MAX_WORKGROUP_LANES, WAVE_LANES
from vkemu.hw.spec.rings import EngineKind

NEVER = 1 << 52
QUANTUM = 32  # The cores take turns, each running this far. Requests within it queue as though they came together.
RATE_BITS = 16
LOG_PAGE_BYTES, LOG_PAGES = 512, 1 << 19
ROWS = 1 << 15
ITEMS_PER_CORE = 1 << 10
ACTIVE_JOBS = 64
SIMD_SLOTS = 64
GROUP_WAVES = MAX_WORKGROUP_LANES // WAVE_LANES
STALL_BITS = 3
EARLY_READS = 64


class TimedCounters(Struct):
    """Named as `Counters` are. Where an enum indexes a run of them, they are in its order."""

    stall_dependency: I64
    stall_memory: I64
    stall_texture: I64
    stall_shared: I64
    stall_barrier: I64
    stall_input: I64
    stall_traversal: I64
    stall_matrix: I64
    stall_pipe: I64
    scheduler_resident_waves: I64
    scheduler_eligible_waves: I64
    scheduler_issued_waves: I64
    scheduler_early_reads: I64
    pushback_vertex_fetch: I64
    pushback_set_up: I64
    pushback_raster: I64
    pushback_blend: I64
    pushback_tessellator: I64
    pushback_memory: I64
    pushback_wave_slots: I64
    memory_load_sectors: I64
    memory_store_sectors: I64
    memory_stale_sectors: I64
    lds_conflict_cycles: I64
    matrix_operations: I64
    tlb_misses: I64
    l0_hits: I64
    l0_misses: I64
    scalar_hits: I64
    scalar_misses: I64
    descriptor_hits: I64
    descriptor_misses: I64
    color_hits: I64
    color_misses: I64
    depth_hits: I64
    depth_misses: I64
    l2_hits: I64
    l2_misses: I64
    llc_hits: I64
    llc_misses: I64
    dram_read_bytes: I64
    dram_write_bytes: I64
    link_read_bytes: I64
    link_write_bytes: I64


class Reason(IntEnum):
    """Why a wave cannot issue. It rides in the low bits of the time at which it can."""

    DEPENDENCY = 0
    MEMORY = 1
    TEXTURE = 2
    SHARED = 3
    BARRIER = 4
    INPUT = 5
    TRAVERSAL = 6
    MATRIX = 7  # The unit is busy, or has yet to give a result.


class FixedUnit(IntEnum):
    VERTEX_FETCH = 0
    SET_UP = 1
    RASTER = 2
    BLEND = 3
    TESSELLATOR = 4


class CoreUnit(IntEnum):
    """What a memory instruction takes up in its core."""

    VECTOR = 0
    SCALAR = 1
    TEXTURE = 2
    SHARED = 3
    TRAVERSAL = 4


class Use(IntEnum):
    """The kinds of memory instruction, as `Probes.end_access` tells them apart."""

    LOAD = 0
    STORE = 1
    ATOMIC = 2
    SCALAR_LOAD = 3
    TEXTURE = 4
    RECORD = 5  # Of a ray, or its payload.
    TRAVERSAL = 6
    CALL = 7
    SHARED = 8
    SHARED_ATOMIC = 9
    CONSTANT = 10
    SCRATCH_LOAD = 11
    SCRATCH_STORE = 12


class Rate(Struct):
    """A unit that serves so much in a cycle. The first two are in cycles with RATE_BITS of fraction."""

    free: I64
    cost: I64
    latency: I64


class Kind(IntEnum):
    """Of a log's entry."""

    UNWRITTEN = 0
    LINK = 1  # The log goes on in the page at `value`.
    END = 2
    PROGRAM = 3  # A wave's `Timings` are at `value`. `amount` and `sectors[0]` are its `Marks`.
    BLOCK = 4  # It runs the basic block that starts at instruction `value`.
    ACCESS = 5  # `sectors`, after a delay of `value`. It takes `amount` of the `CoreUnit`.
    WORK = 6  # `amount` for a `FixedUnit`.
    LAUNCH = 7  # A wave with `amount` registers, whose log is at `value`.
    STORE = 8  # `sectors[0]` of them from `value` on, with the mask `amount`, down the `Path` in `unit`.
    GROUP = 9  # The next launches are of the `Group` at `value`.


class Entry(Struct):
    kind: U8
    unit: U8
    row: U16
    amount: U32
    value: I64
    sectors: Annotated[list[U16], LEVELS]


class Issue(IntEnum):
    """How an instruction issues. The first four have a number of cycles in `Model.issue_cycles`."""

    SCALAR = 0
    ALU = 1
    TRANSCENDENTAL = 2
    WIDE = 3
    ACCESS = 4
    CALL = 5  # An access too, which the wave waits for.
    WAIT = 6
    BARRIER = 7
    MATRIX = 8  # In one cycle, once the SIMD's matrix unit is free.


class Step(Struct):
    """What the scheduler knows of one instruction."""

    issue: U8
    ends_block: U8
    latency: U8
    counter: U8
    outstanding: U8  # How many loads a wait leaves on their way.
    source_count: U8
    result_count: U8
    registers: Annotated[list[U16], 24]  # Sources, then results. Scalars come first, then vectors, then `exec`.


class Timings(Struct):
    vector_registers: I64
    has_fence: I64
    steps: Annotated[list[Step], 0]


class Arrivals(Struct):
    """A wait counter."""

    issued: I64
    awaited: I64
    times: Annotated[list[I64], MAX_OUTSTANDING + 1]


class Marks(Struct):
    """By which the inspection unit knows a wave again when its log is replayed. Both are 0 if it does not care."""

    wave: I64
    shader: I64


class Group(Struct):
    """A workgroup: waves that start together, and meet at barriers. It has a page of the logs' pool to itself."""

    waves: I64  # That have not ended.
    unlaunched: I64
    registers: I64
    shared_bytes: I64  # 0 if it is a whole item, which then holds them.
    at_barrier: I64
    barrier_time: I64


class Resident(Struct):
    """A wave in its slot."""

    log: Word
    step: Address  # 0 between blocks.
    timings: Address
    item: Address
    group: Address
    row: Address
    registers: I64
    launched: I64
    last_arrival: I64
    is_leaving: I64
    is_at_barrier: I64
    marks: Marks
    last_issued: I64  # Kept only under inspection.
    counters: Annotated[list[Arrivals], 2]
    # When each register is ready. Less than 0, it is the negated number and counter of the load that fills it.
    ready: Annotated[list[I64], 2 * REGISTERS_PER_FILE + 1]


class Simd(Struct):
    time: I64  # Every cycle before this has been counted.
    wake: I64
    matrix_free: I64  # When its matrix unit can start another product.
    count: I64
    registers: I64  # In use.
    slots: I64  # A bit for each that has a wave.
    asleep: I64  # Those whose wave is at a barrier, or at the end of a log that is still being written.
    head: I64  # The others are in a circular queue, soonest first, as their ready time, its `Reason` and their slot.
    tail: I64
    queue: Annotated[list[I64], SIMD_SLOTS]
    waves: Annotated[list[Address], SIMD_SLOTS]


class Row(Struct):
    """What one command did in one stage."""

    index: I64
    command: I64
    stage: I64
    work: I64
    start: I64
    end: I64
    counters: Counters
    timed: TimedCounters


class Rows(Struct):
    """A ring's, for the current submission. Row 0 has what belongs to no command, and what does not fit."""

    count: I64
    instructions: I64  # Ever.
    early_read_count: I64
    early_reads: Annotated[list[I64], EARLY_READS]  # The command << 32 | the instruction.
    guesses: Annotated[list[U16], ROWS]
    rows: Annotated[list[Row], ROWS]


class Job(Struct):
    """One phase of a batch, or a transfer: work items that `unit` runs one at a time."""

    unit: Address
    worker: Address  # For a transfer, the command processor.
    batch: Address
    fault: Address
    rows: Address
    core: Address  # A transfer runs on its engine's copy unit.
    actor: Stamp
    priority: I64  # Its ring's.
    launcher: I64  # Which of a core's.
    items: I64
    taken: I64
    launching: I64
    in_flight: I64
    yield_at: I64  # It pauses once its ring has run so many instructions.
    waves: I64  # These three are of a workgroup.
    registers: I64
    shared_bytes: I64
    end: I64
    on_cores: Annotated[list[U16], MAX_CORES + len(EngineKind)]  # How many of its items each has.


class Item(Struct):
    """A workgroup, a chunk, a region, a tile or a transfer, from its launch until its stores have landed."""

    job: Address  # 0 if this record is free.
    next: Address  # Among the free ones, or among those that are finishing.
    log: Word  # The two ends of what its launch takes.
    log_tail: Word
    stores: Word
    stores_tail: Word
    last_store: Address
    waves: I64  # That have not ended.
    ready: I64  # When all that it has asked of memory so far has come.
    pages_due: I64  # When the last of the pages that it touches has.
    time: I64
    end: I64


class Launcher(Struct):
    item: Address
    group: Address  # While its waves are being launched.
    time: I64
    is_blocked: I64  # Until a wave or an item ends.


class Core(Struct):
    """A shader core. A copy unit is one too, with no SIMDs."""

    wake: I64
    index: I64
    simds: Address
    simd_count: I64
    launchers: Annotated[list[Launcher], 2]  # The second is for a tiler's geometry alone.
    finishing: Address
    shared_bytes: I64  # In use, as are the regions.
    regions: I64
    turn: I64
    scratch_turn: I64
    rates: Annotated[list[Rate], len(CoreUnit)]
    paths: Annotated[list[Address], len(Path)]  # The first cache on each.
    descriptor_latency: I64
    tlb: CoreTlb
    free_item: Address
    item_count: I64  # That have ever been used.
    items: Annotated[list[Item], ITEMS_PER_CORE]


class Cores(Struct):
    cores: Annotated[list[Core], 0]


class Simds(Struct):
    simds: Annotated[list[Simd], 0]


class Units(Probes):
    """Timed mode's address table."""

    load_sector: Address
    store_sector: Address
    flush_cache: Address
    invalidate_cache: Address
    find_dirty_bytes: Address
    publish_bytes: Address
    find_translation: Address
    open_ledger_page: Address
    note_read: Address
    note_write: Address
    record_finding: Address
    access_sector: Address
    access_scratch: Address
    land_store: Address
    append_entry: Address
    log_tally: Address
    charge: Address
    charge_tally: Address
    make_room: Address
    settle: Address
    run_item: Address
    run_cores: Address
    run_launcher: Address
    run_simd: Address
    finish_items: Address
    land_stores: Address
    start_wave: Address
    wake_waves: Address


class Model(Struct):
    units: Units
    now: I64
    has_news: I64  # A job has launched its last item, or finished.
    is_short: I64  # Of pages, for logs or for the ledger.
    empty_cycles: I64
    paging_done: I64
    frames_due: Address  # For each frame of memory, when the paging engine's latest copy to it arrives.

    # From the profile.
    memory: Address
    system_start: I64
    link_start: I64  # The same, unless memory is unified.
    shader_cores: I64
    core_count: I64  # With the copy units, which come last.
    cores: Address
    wave_slots: I64
    simd_registers: I64
    register_step: I64
    shared_bytes: I64
    shared_step: I64
    regions_per_core: I64
    has_scoreboard: I64
    is_tiled: I64
    tlb_entries: I64
    tlb_miss_cycles: I64
    issue_cycles: Annotated[list[I64], len(Issue)]
    matrix_cycles: I64
    levels: Annotated[list[Rate], LEVELS]
    fixed_units: Annotated[list[Rate], len(FixedUnit)]
    cache_count: I64
    caches: Address  # Each comes before those below it. The last level is not counted.

    # What is running now.
    actor: Stamp
    core: Address
    item: Address
    rows: Address
    row: Address
    wave_log: Address  # 0 between waves.
    group_waves: I64  # Those of a workgroup that have yet to end.
    marks: Marks
    taps: Address  # The inspection unit's state.
    access: I64
    tally: Tally
    asked: I64  # The sectors that the coalescer has asked L0 for, in this access.
    resource: I64  # Where the latest translation starts.
    pages_due: I64  # The item's, so far.
    scratch: I64  # The wave's.
    wave_logs: Annotated[list[Word], GROUP_WAVES]
    wave_scratch: Annotated[list[I64], GROUP_WAVES]
    nowhere: Annotated[list[U8], SECTOR_BYTES]  # Stands for scratch's bytes in memory.
    sector: Annotated[list[U8], SECTOR_BYTES]
    spare_entry: Entry
    kept_tally: Tally
    accepted: I64
    own_item: Item  # The command processor's, which has only stores.
    node_tests: I64  # In this access, as is the next.
    ray_times: Annotated[list[I64], WAVE_LANES]
    bank_loads: Annotated[list[I64], WAVE_LANES]
    bank_words: Annotated[list[U32], WAVE_LANES * WAVE_LANES]
    coalescer: Annotated[list[CoalescedLine], COALESCER_LINES]

    log_pool: Address
    log_pages_used: I64
    log_pages_ever_used: I64
    free_log_page: Address
    next_core: I64
    job_count: I64
    jobs: Annotated[list[Address], ACTIVE_JOBS]
    ledger: Ledger
