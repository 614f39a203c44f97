"""How many waves does a core need, and what are they worth in registers?

While one wave waits for memory, a SIMD runs another. The first table gives it ever more waves, of a shader that has a
slow load and some quick ones in each step. With wait counters, loads return in order, so the quick ones wait for the
slow one; a scoreboard lets them by. The second caps the registers of a shader that wants many. More waves then fit, but
what is left over spills to memory: first the values that its loop leaves alone, and then those that it uses. The GPU
is cut to one core.

Try: are more waves worth their spills if memory is quick? Add `--set dram.latency=100`.
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vkemu import api as vk
from vkemu import rhi
from vkemu.tools.labs import Bench, Findings, Table, change

GPUS = ("desktop",)
WAVES, STEPS = 128, 48
WAVE_SLOTS, DEPENDENCIES, REGISTER_CAPS = (1, 2, 4, 8, 16), ("counters", "scoreboard"), (256, 128, 64, 32, 16)
VRAM = vk.MemoryProperty.DEVICE_LOCAL | vk.MemoryProperty.HOST_VISIBLE | vk.MemoryProperty.HOST_COHERENT


def make_links() -> NDArray[np.uint32]:
    """Each step takes a wave to a cache line that no wave has been to."""
    random = np.random.default_rng(1)
    lines = np.concatenate([WAVES * (step + 1) + random.permutation(WAVES) for step in range(STEPS)])
    return np.ravel(32 * lines[:, None] + np.arange(32)).astype(np.uint32)


def expected(links: NDArray[np.uint32]) -> dict[str, NDArray[np.uint32]]:
    place = np.arange(32 * WAVES, dtype=np.uint32)
    values, total = np.arange(128, dtype=np.uint32)[:, None] * place, np.zeros_like(place)
    for _ in range(STEPS):
        near = place + total
        for _ in range(6):
            near = links[near % 32] + 1
        total, place = total + near, links[place]
        values[:16] += place
    return {"chase": total + place, "crowded": (values ^ place).sum(axis=0, dtype=np.uint32)}


def stalled_on_memory(measured: vk.Measurement) -> int:
    """As a percentage. In each of its cycles, a SIMD either issues or stalls."""
    stalls = {name: cycles for name, cycles in measured.counters.items() if name.startswith("stall.")}
    return round(
        100 * stalls.get("stall.memory", 0) / (sum(stalls.values()) + measured.counters["scheduler.issued_waves"])
    )


def run(bench: Bench) -> Findings:
    links = make_links()
    for shader, answer in expected(links).items():
        bench.check_same("NumPy", answer, group=shader)

    def trial(gpu: str, shader: str, settings: dict[str, object]) -> tuple[dict[str, float | str], vk.Measurement]:
        with bench.open(gpu, f"{shader}, {settings}", defaults={"core.count": 1}, settings=settings) as device:
            kernel = rhi.Renderer(device).kernel(Path(__file__).with_name(f"{shader}.comp.spv"))
            chain = device.create_buffer(data=links, usage=vk.BufferUsage.STORAGE_BUFFER, memory=VRAM)
            results = device.create_buffer(size=128 * WAVES, usage=vk.BufferUsage.STORAGE_BUFFER, memory=VRAM)
            with device.measure() as measured:
                kernel.dispatch(WAVES, bindings={0: chain, 1: results}, push=np.uint32(STEPS))
            bench.check_same(f"{shader} on {gpu} with {settings}", results.map(np.uint32), group=shader)
            return kernel.pipeline.statistics(vk.ShaderStage.COMPUTE), measured

    hiding = Table(
        "Hiding latency, by the wave slots of a SIMD",
        ["dependencies", "gpu", "wave slots"],
        ["cycles", "% stalled on memory"],
    )
    columns = ["cycles", "registers", "waves a SIMD", "scratch bytes a lane", "instructions run"]
    spilling = Table("Trading registers for waves, by the cap on registers", ["gpu", "register cap"], columns)
    conclusions = []
    for gpu in bench.gpus:
        for kind in DEPENDENCIES:
            for slots in WAVE_SLOTS:
                _, measured = trial(gpu, "chase", {"core.dependencies": kind, "core.wave_slots": slots})
                hiding.add(kind, gpu, slots, measured.cycles, stalled_on_memory(measured))
        for cap in REGISTER_CAPS:
            compiled, measured = trial(gpu, "crowded", {"shader.vector_registers": cap})
            shape = (compiled[each] for each in ("vector_registers", "waves_per_simd", "scratch_bytes_per_lane"))
            spilling.add(gpu, cap, measured.cycles, *shape, measured.counters["shader.wave_instructions"])
        conclusions += conclude(gpu, hiding, spilling)
    return Findings([hiding, spilling], conclusions)


def conclude(gpu: str, hiding: Table, spilling: Table) -> list[str]:
    few, many = WAVE_SLOTS[0], WAVE_SLOTS[-1]
    counters, scoreboard = ({n: hiding[kind, gpu, n]["cycles"] for n in (few, many)} for kind in DEPENDENCIES)
    rows = [spilling[gpu, cap] for cap in REGISTER_CAPS]
    best, *_, worst = sorted(rows, key=lambda row: row["cycles"])
    gain = (
        ""
        if best is rows[0]
        else f" It takes {change(best['cycles'], rows[0]['cycles'])} cycles compared with the loosest."
    )
    return [
        f"On {gpu}, {few} wave slot takes "
        f"{change(counters[few], counters[many])} cycles, compared with {many}. In place of "
        f"wait counters, a scoreboard takes {change(scoreboard[few], counters[few])} cycles with {few}, and "
        f"{change(scoreboard[many], counters[many])} cycles with {many}.",
        f"On {gpu}, the best cap is {best['register cap']} registers, with {best['waves a SIMD']:g} waves a SIMD and "
        f"{best['scratch bytes a lane']} bytes of spills a lane.{gain} The worst, {worst['register cap']}, takes "
        f"{change(worst['cycles'], best['cycles'])} cycles compared with the best.",
    ]
