"""How much does a matrix unit speed up a product of matrices?

The naive shader loads two numbers for each multiplication. With tiles in workgroup memory, and a block of sums in each
invocation's registers, each number is loaded once for many. The matrix unit does 4,096 multiplications in one
instruction, so then the loads set the pace again, and the cure is the same: a wave that keeps four tiles of sums loads
half as much. The GPU is cut down to two cores, which so small a product can keep busy.

Try: does a matrix unit that is four times as fast help? Add `--set core.matrix_cycles=8`, and then try 512.
"""

from pathlib import Path

import numpy as np

from vkemu import api as vk
from vkemu import rhi
from vkemu.tools.labs import Bench, Findings, Table, change

GPUS = ("desktop",)
SIDE, CORES = 256, 2
VARIANTS = {  # The shader, and the width and height of a workgroup's part of the result.
    "naive": ("naive", 32, 8),
    "tiled": ("tiled", 64, 64),
    "matrix unit": ("unit", 16, 16),
    "matrix unit, 2x2 tiles": ("unit_blocks", 32, 32),
}
COLUMNS = "cycles", "multiplications per cycle", "instructions", "sectors loaded", "matrix operations"
COUNTERS = "shader.wave_instructions", "memory.load_sectors", "matrix.operations"
VRAM = vk.MemoryProperty.DEVICE_LOCAL | vk.MemoryProperty.HOST_VISIBLE | vk.MemoryProperty.HOST_COHERENT


def run(bench: Bench) -> Findings:
    # Sums of small whole numbers are exact, in any order.
    left, right = np.random.default_rng(1).integers(-9, 10, (2, SIDE, SIDE)).astype(np.float16)
    bench.check_same("NumPy", left.astype(np.float32) @ right.astype(np.float32))
    table, conclusions = Table(f"Multiplying {SIDE}x{SIDE} halves into floats", ["gpu", "variant"], COLUMNS), []
    for gpu in bench.gpus:
        for name, (shader, width, height) in VARIANTS.items():
            with bench.open(gpu, name, defaults={"core.count": CORES}) as device:
                path = Path(__file__).with_name(f"{shader}.comp.spv")
                kernel = rhi.Renderer(device).kernel(path, specialization={0: SIDE})
                a, b, c = (
                    device.create_buffer(data=data, usage=vk.BufferUsage.STORAGE_BUFFER, memory=VRAM, label=label)
                    for label, data in {"a": left, "b": right, "c": np.zeros((SIDE, SIDE), np.float32)}.items()
                )
                with device.measure() as measured:
                    kernel.dispatch(SIDE // width, SIDE // height, bindings={0: a, 1: b, 2: c})
                bench.check_same(f"{name} on {gpu}", c.read(np.float32).reshape(SIDE, SIDE))
            counts = (measured.counters.get(each, 0) for each in COUNTERS)
            table.add(gpu, name, measured.cycles, SIDE**3 // measured.cycles, *counts)

        naive, tiled, single, blocked = (table[gpu, name] for name in VARIANTS)
        conclusions += [
            f"On {gpu}, compared with the tiled shader, the naive one takes {change(naive['cycles'], tiled['cycles'])} "
            f"cycles, and the matrix unit {change(single['cycles'], tiled['cycles'])} cycles.",
            f"On {gpu}, with 2x2 tiles in each wave rather than one, the matrix unit's shader loads "
            f"{change(blocked['sectors loaded'], single['sectors loaded'])} sectors, and takes "
            f"{change(blocked['cycles'], single['cycles'])} cycles.",
        ]
    return Findings([table], conclusions)
