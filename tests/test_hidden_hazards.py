"""Accesses by pointer or through a heap, which only timed mode can check."""

import re

import numpy as np
import pytest

import vkemu as vk
from tests.computing import source
from tests.jobs import words
from tests.studio import PROFILES, RGBA, Layout, Studio, attachment, paint

Access = vk.Access
DECLARATIONS = """
#extension GL_EXT_nonuniform_qualifier : require
layout(buffer_reference) buffer Words { uint at[]; };
layout(push_constant) uniform Push { Words pointer; };
layout(binding = 1) buffer Heap { uint at[]; } heap[];"""
PLACES = {"pointer": "pointer.at[i]", "heap": "heap[nonuniformEXT(i & 1)].at[i]"}


@pytest.fixture
def studio(glsl):
    with vk.Device(timed=True, hazards="raise") as device:
        yield Studio(device, glsl)


def kernel(studio, body, declarations, descriptor, pointer=0):
    """A step that dispatches it, with an output of its own."""
    device, text = studio.device, source(body, declarations=declarations, out_=np.uint32([0]))
    pipeline = device.create_compute_pipeline(device.create_shader_module(studio.glsl("comp", text)))

    def step(commands):
        commands.bind_pipeline(pipeline)
        layout, given = pipeline.layout.set_layouts[0], {0: words(device, np.zeros(32), "out"), 1: [descriptor] * 2}
        commands.bind_descriptor_sets(device.create_descriptor_set(layout, {key: given[key] for key in layout._shapes}))
        commands.push_constants(np.uint64([pointer]))
        commands.dispatch(1)

    return step


def access(studio, way, verb, buffer):
    if way == "copy":
        out = words(studio.device, np.zeros(32))
        return lambda commands: commands.copy_buffer(*(buffer, out)[:: 1 if verb == "read" else -1])
    body = f"out_[i] = {PLACES[way]};" if verb == "read" else f"{PLACES[way]} = i + 1; out_[i] = 0;"
    return kernel(studio, body, DECLARATIONS, buffer, buffer.device_address if way == "pointer" else 0)


def recorded(device, *steps):
    with device.create_command_buffer(label="frame").record() as commands:
        for step in steps:
            step(commands)
    return commands


def complaint(device, *steps):
    """It comes from the wait, and only once."""
    fence = device.queue.submit(recorded(device, *steps))
    with pytest.raises(vk.HazardError) as caught:
        fence.wait()
    assert fence.wait()
    return str(caught.value)


def fix_in(message):
    code = re.search(r"commands\.pipeline_barrier\(.*", message)[0]
    return lambda commands: exec(code, {"vk": vk, "commands": commands})


@pytest.mark.parametrize("verbs", [("write", "read"), ("read", "write"), ("write", "write")])
@pytest.mark.parametrize("ways", [("pointer", "pointer"), ("heap", "heap"), ("copy", "heap"), ("pointer", "copy")])
def test_a_hazard_is_flagged_until_it_has_the_barrier_that_is_offered(studio, ways, verbs):
    device, buffer = studio.device, words(studio.device, np.zeros(32), "shared")
    before, after = (access(studio, way, verb, buffer) for way, verb in zip(ways, verbs, strict=True))
    message = complaint(device, before, after)
    assert message.startswith(f"wait: {verbs[1]} after {verbs[0]} hazard") and "Buffer 'shared'" in message
    assert re.findall(r"\((\w+) in CommandBuffer 'frame'", message) == [
        "copy_buffer" if way == "copy" else "dispatch" for way in ways[::-1]
    ]
    assert device.queue.submit(recorded(device, before, fix_in(message), after)).wait()


def test_only_the_barriers_between_the_two_count(studio):
    device, buffer, other = studio.device, *(words(studio.device, np.zeros(32)) for _ in range(2))
    write, read = (access(studio, "pointer", verb, buffer) for verb in ("write", "read"))

    def barrier(given):
        return lambda commands: commands.pipeline_barrier(given)

    whole = barrier(vk.MemoryBarrier())
    assert "Nothing makes it wait" in complaint(device, whole, write, read, whole)
    assert "No barrier has the write" in complaint(device, write, barrier(vk.BufferBarrier(other)), read)
    assert "No barrier has this access" in complaint(
        device, write, barrier(vk.MemoryBarrier(dst_access=Access.INDEX_READ)), read
    )
    assert device.queue.submit(
        recorded(device, write), recorded(device, barrier(vk.BufferBarrier(buffer)), read)
    ).wait()
    # The read stands between the two writes, so the second need only wait for it.
    for_reads = barrier(vk.MemoryBarrier(dst_access=Access.SHADER_READ))
    only_wait = barrier(vk.MemoryBarrier(src_access=Access.NONE, dst_access=Access.NONE))
    assert device.queue.submit(recorded(device, write, for_reads, read, only_wait, write)).wait()


@pytest.mark.parametrize("link", ["semaphore", "host", None])
def test_another_queue_needs_a_semaphore_or_the_hosts_wait(studio, link):
    device, buffer, done = studio.device, words(studio.device, np.zeros(32)), studio.device.create_semaphore()
    write, read = (recorded(device, access(studio, "heap", verb, buffer)) for verb in ("write", "read"))
    fence = device.queue.submit(write, signal=done)
    assert link != "host" or fence.wait()
    device.compute_queue.submit(read, wait=[done] * (link == "semaphore"))
    if link:
        device.wait_idle()
    else:
        with pytest.raises(vk.HazardError, match="different queues"):
            device.wait_idle()


@pytest.mark.parametrize("gpu", PROFILES)
def test_a_bindless_texture_that_was_just_drawn(glsl, gpu):
    with vk.Device(gpu=gpu, timed=True, hazards="raise") as device:
        studio = Studio(device, glsl)
        view = studio.view(RGBA, "scene", vk.ImageUsage.COLOR_ATTACHMENT | vk.ImageUsage.SAMPLED)
        render_pass = device.create_render_pass([attachment(RGBA, final_layout=Layout.SHADER_READ_ONLY_OPTIMAL)])
        framebuffer = device.create_framebuffer(render_pass, [view])
        textures = "#extension GL_EXT_nonuniform_qualifier : require\nlayout(binding = 1) uniform texture2D heap[];"
        sample = kernel(
            studio, "out_[i] = uint(texelFetch(heap[nonuniformEXT(i & 1)], ivec2(i), 0).x);", textures, view
        )

        def draw(commands):
            with commands.render_pass(framebuffer):
                commands.bind_pipeline(studio.pipeline(framebuffer))
                paint(commands)

        message = complaint(device, draw, sample)
        assert "read after write" in message and "Image 'scene'" in message and "SHADER_SAMPLED_READ" in message
        assert device.queue.submit(recorded(device, draw, fix_in(message), sample)).wait()
        # The pass's implied dependency has made the colour available, so this chains to it.
        chained = vk.MemoryBarrier(src_access=Access.NONE)
        assert device.queue.submit(
            recorded(device, draw, lambda commands: commands.pipeline_barrier(chained), sample)
        ).wait()


@pytest.mark.parametrize(("hazards", "count"), [("warn", 1), ("ignore", 0)])
def test_it_is_a_warning_unless_hazards_are_ignored(glsl, caplog, hazards, count):
    with vk.Device(timed=True, hazards=hazards) as device:
        buffer = words(device, np.zeros(32))
        steps = [access(Studio(device, glsl), "pointer", verb, buffer) for verb in ("write", "read")]
        for _ in range(2):
            device.queue.submit(recorded(device, *steps)).wait()
    assert sum("read after write hazard" in each for each in caplog.messages) == count
