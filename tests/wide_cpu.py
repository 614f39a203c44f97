"""Runs `cpu_scenes` on the paths for AVX-512, with its permutations made of AVX2's, on a host that has only those."""

import runpy

from vkemu.hw.jit import lines, loader
from vkemu.hw.jit.lanes import join

# The generators see the first feature, and LLVM obeys the last.
MACHINE = loader.Machine(loader.host().triple, "x86-64-v3", "+avx512f,+avx2,-avx512f")


def pretend():
    native = lines._x86

    def narrowed(name, first, index, *second):
        if not name.startswith("avx512."):
            return native(name, first, index)
        halves = [half for line in (first, *second) for half in lines.parts_of(line, 8)]
        return join([lines.permute(halves, each) for each in lines.parts_of(index, 8)])

    loader.host, lines._x86 = lambda: MACHINE, narrowed


if __name__ == "__main__":
    pretend()
    runpy.run_module("tests.cpu_scenes", run_name="__main__")
