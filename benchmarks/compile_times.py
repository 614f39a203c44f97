"""Times a shader from SPIR-V to its first finished dispatch, and a second creation through the pipeline cache."""

import os
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

import vkemu as vk
from vkemu import rhi
from vkemu.tools.glsl import compile_glsl_text
from vkemu.umd.compiler.spirv.module import Module


def shader(steps, seed):
    """Vector arithmetic with a load, a branch or a loop every few statements."""
    statements = [
        "a = a * b.yzwx + vec4({0}); b = max(b - a * {0}, vec4(-9.0));",
        "b += data[(i + {1}u) & 63u] * {0};",
        "if (a.x > {0}) {{ a = normalize(a + b); }} else {{ b = fract(b * {0}); }}",
        "for (uint k = 0u; k < (i & 3u); k++) {{ a.xy += sin(b.zw) * {0}; }}",
    ]
    numbers = np.random.default_rng(seed).uniform(0, 1, steps)
    body = "\n".join(statements[step % 4].format(f"{number:.6f}", step) for step, number in enumerate(numbers))
    text = f"""#version 450
    layout(local_size_x = 64) in;
    layout(binding = 0) buffer Data {{ vec4 data[]; }};
    void main() {{ uint i = gl_GlobalInvocationID.x; vec4 a = data[i], b = a.wzyx; {body} data[i] = a + b; }}"""
    return compile_glsl_text(text, "comp", "spv1.3", Path("timed.comp"))


def timed(action, *arguments):
    """In processor time, so that other work on the machine counts for little."""
    start = time.process_time()
    action(*arguments)
    return time.process_time() - start


def main():
    with tempfile.TemporaryDirectory() as folder, vk.Device(pipeline_cache=folder) as device:
        renderer = rhi.Renderer(device)
        os.environ["VKEMU_CACHE"] = folder  # The hardware has loaded; from here on nothing is found on disk.

        def first_run(binary):
            renderer.kernel(binary).dispatch(1, bindings={0: renderer.buffer(bytes(1024))}).wait()

        first_run(shader(4, 0))
        print("SPIR-V instructions  machine instructions  to runnable s  pipeline ms  cached ms  ratio")
        for steps, repeats in ((30, 9), (306, 3)):
            binary = shader(steps, 0)
            other = device.create_shader_module(binary)
            runnable = statistics.median(timed(first_run, shader(steps, 1 + seed)) for seed in range(repeats))
            cold, cached = (timed(device.create_compute_pipeline, other) for _ in range(2))
            count = sum(len(block) for each in Module(binary).functions.values() for block in each.blocks.values())
            machine = device.create_compute_pipeline(other).statistics(vk.ShaderStage.COMPUTE)["instructions"]
            times = f"{runnable:>15.2f}{1000 * cold:>13.1f}{1000 * cached:>11.2f}{cold / cached:>7.0f}"
            print(f"{count:>19}{machine:>22}{times}")


if __name__ == "__main__":
    main()
