"""What units and shaders call in timed mode, to log what they do and to count it for the right command."""

from vkemu.hw.jit.kernel import address_of, at, call, count_bits, kernel, lowest_bit, zero_bytes
from vkemu.hw.memory.caches import count_traffic
from vkemu.hw.memory.scratch import claim_scratch
from vkemu.hw.records.common import Counters, Word, Words
from vkemu.hw.records.graphics import Worker
from vkemu.hw.records.hierarchy import FENCED_WORKS, LEVELS, LINE_SECTORS, SECTOR_BYTES, Level
from vkemu.hw.records.shader_core import ShaderCore
from vkemu.hw.records.timing import (
    NEVER,
    ROWS,
    CoreUnit,
    FixedUnit,
    Group,
    Item,
    Job,
    Kind,
    Model,
    Row,
    Rows,
    Timings,
    Use,
)
from vkemu.hw.spec.immediates import System
from vkemu.hw.spec.limits import WAVE_LANES
from vkemu.hw.spec.sync_packets import Stages
from vkemu.hw.timing.launcher import allocated_registers
from vkemu.hw.timing.logs import append, start_log

_BANKS, _BILINEAR_TAPS = 32, 4


@kernel
def select_row(model: Model, command: int) -> None:
    rows, actor = at(model.rows, Rows), model.actor
    guess = (command * 16 + actor.stage + actor.work * 977) * 0x2545F4914F6CDD1D >> 40 & ROWS - 1
    row = rows.rows[rows.guesses[guess]]
    if not (
        0 < row.index < rows.count and row.command == command and row.stage == actor.stage and row.work == actor.work
    ):
        row = rows.rows[rows.count % ROWS]
        if rows.count < ROWS:
            row.index, row.command, row.stage, row.work, row.start = rows.count, command, actor.stage, actor.work, NEVER
            rows.guesses[guess], rows.count = rows.count, rows.count + 1
    model.row = address_of(row)


@kernel
def move_counters(model: Model, counters: Counters) -> None:
    totals, counted = at(address_of(at(model.row, Row).counters), Words).items, at(address_of(counters), Words).items
    for index in range(Counters.SIZE // 8):
        totals[index] += counted[index]
    zero_bytes(address_of(counters), Counters.SIZE)


@kernel
def _log_work(model: Model, unit: int, amount: int) -> None:
    if amount:
        entry = append(model, at(model.item, Item).log_tail, Kind.WORK.value)
        entry.unit, entry.amount = unit, amount


def account(worker: Worker) -> int:
    """Log what the fixed-function units have done since the last call, and go on with the port's command."""
    model, counters, core = at(worker.port.probes, Model), worker.counters, worker.core
    _log_work(
        model, FixedUnit.SET_UP.value, counters.geometry_points + counters.geometry_lines + counters.geometry_triangles
    )
    _log_work(model, FixedUnit.TESSELLATOR.value, counters.tessellation_points)
    _log_work(model, FixedUnit.BLEND.value, counters.backend_pixels_written)
    _log_work(model, FixedUnit.RASTER.value, counters.raster_pixels_covered + counters.raster_hiz_blocks_rejected)
    if model.is_tiled:  # The parameter buffer is in system memory, and streams past the caches.
        count_traffic(model, model.system_start, -(-counters.tile_parameter_bytes // SECTOR_BYTES), True)
        count_traffic(model, model.system_start, -(-worker.parameters_read // SECTOR_BYTES), False)
    anything = model.tally.delay
    for level in range(LEVELS):
        anything |= model.tally.sectors[level]
    if anything:
        call(model.units.log_tally, model, at(model.item, Item).log_tail, CoreUnit.VECTOR.value, 0)
    counters.shader_wave_instructions, counters.texture_wave_samples = core.instructions, core.samples
    at(model.rows, Rows).instructions += core.instructions
    core.instructions = core.samples = worker.parameters_read = 0
    move_counters(model, counters)
    if at(model.row, Row).command != worker.port.command:
        select_row(model, worker.port.command)
    if model.is_short:
        call(model.units.make_room, model)
    return 0


@kernel
def log_launch(model: Model, number: int, registers: int) -> None:
    """Start the log of one of the item's waves."""
    item, log = at(model.item, Item), start_log(model)
    entry = append(model, item.log_tail, Kind.LAUNCH.value)
    entry.value, entry.amount, model.wave_logs[number].value = log, registers, log
    model.wave_scratch[number] = claim_scratch(model, allocated_registers(model, registers))
    item.waves += 1


@kernel
def log_group(model: Model, waves: int, registers: int, shared_bytes: int) -> None:
    group = at(start_log(model), Group)
    zero_bytes(address_of(group), Group.SIZE)
    group.waves = group.unlaunched = model.group_waves = waves
    group.registers, group.shared_bytes = registers, shared_bytes
    append(model, at(model.item, Item).log_tail, Kind.GROUP.value).value = address_of(group)
    for number in range(waves):
        log_launch(model, number, registers)


def begin_group(worker: Worker, waves: int, registers: int, shared_bytes: int) -> int:
    model = at(worker.port.probes, Model)
    call(model.units.account, worker)
    log_group(model, waves, registers, -(-shared_bytes // model.shared_step) * model.shared_step)
    return 0


def begin_wave(core: ShaderCore, timings: Timings, lanes: int, resumes: int) -> int:
    """A workgroup's waves have their logs already, for they are launched together."""
    model = at(core.port.probes, Model)
    job, number = at(at(model.item, Item).job, Job), 0
    if model.group_waves:
        number = core.system[System.WAVE.value]
    else:
        call(model.units.account, job.worker)
        _log_work(model, FixedUnit.VERTEX_FETCH.value, count_bits(lanes) * (job.actor.stage == Stages.VERTEX.value))
        log_launch(model, 0, timings.vector_registers)
    model.wave_log, model.access, model.asked = address_of(model.wave_logs[number]), model.access + 1, 0
    model.scratch = model.wave_scratch[number]
    if timings.has_fence:
        model.ledger.releasing[job.actor.work % FENCED_WORKS] = job.actor.work
    if not resumes:
        entry = append(model, model.wave_logs[number], Kind.PROGRAM.value)
        entry.value, entry.amount, entry.sectors[0] = address_of(timings), model.marks.wave, model.marks.shader
    return 0


def end_wave(core: ShaderCore, will_resume: int) -> int:
    model = at(core.port.probes, Model)
    if not will_resume:
        append(model, at(model.wave_log, Word), Kind.END.value)
        at(model.wave_log, Word).value = 0
        model.group_waves -= model.group_waves > 0
    model.wave_log = 0
    return 0


def enter_block(core: ShaderCore, start: int) -> int:
    model = at(core.port.probes, Model)
    append(model, at(model.wave_log, Word), Kind.BLOCK.value).value = start
    if model.is_short:
        call(model.units.make_room, model)
    return 0


@kernel
def _bank_rounds(model: Model, core: ShaderCore, lanes: int, words: int, broadcasts: bool) -> tuple[int, int]:
    """The most words that one bank must serve, and how many all must. The addresses are in `core.lane_offsets`."""
    loads, seen, distinct, rounds = model.bank_loads, model.bank_words, 0, 0
    zero_bytes(address_of(loads), 8 * _BANKS)
    while lanes:
        first = core.lane_offsets[lowest_bit(lanes)] >> 2 & 0x3FFFFFFF
        lanes &= lanes - 1
        for word in range(first, first + words):
            bank, is_repeat = word % _BANKS, False
            for other in range(loads[bank] * broadcasts):
                is_repeat |= seen[bank * WAVE_LANES + other] == word
            if not is_repeat:
                seen[bank * WAVE_LANES + loads[bank]] = word
                loads[bank] += 1
                distinct, rounds = distinct + 1, max(rounds, loads[bank])
    return rounds, distinct


def end_access(core: ShaderCore, use: int, lanes: int, words: int) -> int:
    """Log a memory instruction that has just run. `lanes` and `words` are for those that use no port."""
    model, unit, amount = at(core.port.probes, Model), CoreUnit.VECTOR.value, 0
    counters = at(model.row, Row).timed
    if use == Use.LOAD.value:
        counters.memory_load_sectors += model.asked
    elif use == Use.SCALAR_LOAD.value:
        unit = CoreUnit.SCALAR.value
    elif use == Use.TEXTURE.value:
        unit, amount = CoreUnit.TEXTURE.value, WAVE_LANES * max(-(-model.tally.taps // _BILINEAR_TAPS), 1)
    elif use >= Use.SCRATCH_LOAD.value:
        call(model.units.access_scratch, model, core, lanes, use == Use.SCRATCH_STORE.value)
    elif use == Use.RECORD.value:
        model.tally.sectors[Level.CORE.value] = LINE_SECTORS
    elif use == Use.CALL.value:  # Besides reading handles, it saves `words` registers, and later restores them.
        model.tally.sectors[Level.CORE.value] += 2 * words * LINE_SECTORS
    elif use == Use.TRAVERSAL.value:  # Its rays go side by side, and it ends with the slowest.
        unit, amount, model.node_tests = CoreUnit.TRAVERSAL.value, model.node_tests, 0
        for lane in range(WAVE_LANES):
            model.tally.delay, model.ray_times[lane] = max(model.tally.delay, model.ray_times[lane]), 0
    elif use == Use.CONSTANT.value:  # The scalar cache serves one address at a time.
        unit, amount = CoreUnit.SCALAR.value, _bank_rounds(model, core, lanes, 1, True)[1] * SECTOR_BYTES
    elif use >= Use.SHARED.value:
        amount, distinct = _bank_rounds(model, core, lanes, words, use == Use.SHARED.value)
        unit = CoreUnit.SHARED.value
        counters.lds_conflict_cycles += amount + -distinct // _BANKS
    call(model.units.log_tally, model, model.wave_log, unit, amount)
    model.access, model.asked = model.access + 1, 0
    if model.is_short:
        call(model.units.make_room, model)
    return 0
