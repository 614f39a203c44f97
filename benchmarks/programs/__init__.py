"""Vulkan programs that run on whichever driver the loader gives them. Each line of input asks for one frame."""

import sys
import time

import numpy as np


def serve(device_name, prepare):
    """`prepare(name)` gives a workload. It has `record()`, which returns what runs a frame to its end, and `read()`.

    The line "NAME" is answered with the frame's milliseconds, and "NAME PATH" saves its result there.
    """
    workloads = {}
    print(device_name, flush=True)
    for line in sys.stdin:
        name, _, path = line.rstrip("\n").partition(" ")
        if name not in workloads:
            workloads = {name: prepare(name)}
        run, start = workloads[name].record(), time.perf_counter()
        run()
        taken = 1000 * (time.perf_counter() - start)
        if path:
            np.save(path, workloads[name].read())
        print(taken, flush=True)
