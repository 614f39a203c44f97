"""Vulkan programs that run on whichever driver the loader gives them. Each line of input asks for one frame."""

import sys
import time

import numpy as np


def serve(device_name, prepare):
    """`prepare(name)` gives a workload. It has `record()`, which returns what runs a frame to its end, and `read()`.

    The line "NAME" is answered with the milliseconds of running and of recording. "NAME PATH" also saves the result.
    """
    workloads = {}
    print(device_name, flush=True)
    for line in sys.stdin:
        name, _, path = line.rstrip("\n").partition(" ")
        if name not in workloads:
            workloads = {name: prepare(name)}
        start = time.perf_counter()
        run, recorded = workloads[name].record(), time.perf_counter()
        run()
        seconds = time.perf_counter() - recorded, recorded - start
        if path:
            np.save(path, workloads[name].read())
        print(*(1000 * each for each in seconds), flush=True)
